//! The cost model, which says when scheduling, partitioning or one more structure pays.

use nearfield_core::geometry::Vec3;

use crate::gpu::Call;

/// Rough costs in seconds, as on an H100 or on two cores.
#[derive(Clone, Copy)]
pub struct Costs {
    /// A box that a ray meets, if its neighbours in the launch meet the same ones.
    hit: f64,
    /// A box that a lone ray meets, while the launch waits for it.
    lone_hit: f64,
    /// A structure, however small, and its launch.
    structure: f64,
    /// A box in a structure.
    item: f64,
    /// The host's threads.
    threads: f64,
}

// For a query on one of the host's threads: sorting it, planning for it alone, giving it a radius
// of its own, and the part of settling it during which the GPU traces others.
const SORT: f64 = 40e-9;
const PLAN_ALONE: f64 = 1e-6;
const ESTIMATE: f64 = 600e-9;
const SETTLE: f64 = 700e-9;
/// For a candidate, on such a thread.
const CANDIDATE: f64 = 30e-9;
/// The structures that partitioning is likely to add. They repeat each box about once.
const MORE_STRUCTURES: f64 = 4.0;

impl Costs {
    pub fn of(call: Call<'_>) -> Self {
        Self::new(call.context.info.is_software(), rayon::current_num_threads())
    }

    fn new(is_software: bool, threads: usize) -> Self {
        let threads = threads as f64;
        match is_software {
            true => Self { hit: 100e-9, lone_hit: 0.5e-6, structure: 2e-3, item: 0.5e-6, threads },
            false => Self { hit: 0.06e-9, lone_hit: 1e-6, structure: 1e-3, item: 4e-9, threads },
        }
    }

    /// Whether to sort queries, from some pairs of consecutive ones and the distance at which two
    /// no longer meet the same boxes. The least gain is that they can be planned together.
    pub fn scheduling_pays(pairs: &[[Vec3; 2]], reach: f64) -> bool {
        let jumps = pairs.iter().filter(|[a, b]| (*a - *b).max_abs() > reach).count();
        jumps as f64 * PLAN_ALONE > pairs.len() as f64 * SORT
    }

    /// Whether to give each of some `queries` its own radius, from the boxes that each meets on
    /// average with the given radius, and with its own.
    pub fn partitioning_pays(&self, queries: usize, sites: usize, [given, own]: [f64; 2]) -> bool {
        let queries = queries as f64;
        let boxes = (queries * own).min(sites as f64);
        let building = MORE_STRUCTURES * self.structure + boxes * self.item;
        let waiting = |hits: f64| {
            (queries * (hits * self.hit - SETTLE / self.threads)).max(hits * self.lone_hit)
        };
        waiting(given) - waiting(own) > queries * ESTIMATE / self.threads + building
    }

    /// Whether to build a structure that saves so many hits. Hits due to float32's rounding
    /// cannot be rejected, and so cost the host as well.
    pub fn structure_pays(&self, hits: f64, is_blur: bool) -> bool {
        let listing = if is_blur { self.hit + CANDIDATE / self.threads } else { 0.0 };
        hits * (self.hit + listing) > self.structure
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queries_are_sorted_unless_they_are_in_order() {
        let pairs = |step: f64| [[Vec3::ZERO, Vec3::new(step, 0.0, 0.0)]; 50];
        assert!(Costs::scheduling_pays(&pairs(2.0), 1.0));
        assert!(!Costs::scheduling_pays(&pairs(0.5), 1.0) && !Costs::scheduling_pays(&[], 1.0));
    }

    #[test]
    fn partitioning_needs_a_radius_that_holds_far_too_much() {
        let pays = |queries, hits| Costs::new(false, 16).partitioning_pays(queries, 1 << 20, hits);
        assert!(pays(1 << 20, [8000.0, 200.0]));
        assert!(!pays(1 << 20, [150.0, 130.0]) && !pays(100, [2000.0, 200.0]));
        assert!(pays(100, [1e6, 200.0]));
    }
}
