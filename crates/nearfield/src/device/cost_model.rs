//! What a call is expected to cost on each of any number of devices.
//!
//! The fastest device takes over once the time that it would have saved, over this call and the
//! earlier ones, exceeds the cost of getting it ready. So one small job never pays to start CUDA,
//! and a stream of chunks loses at most that cost.

/// Fewer queries say little of the cost of many.
const MIN_MEASURED_QUERIES: usize = 1 << 16;
/// The share of a measured cost above the first guess that each call on another device forgets.
const DECAY: f64 = 1.0 / 32.0;

/// What an index holds.
#[derive(Clone, Copy)]
#[cfg_attr(
    not(any(feature = "cuda", feature = "vulkan")),
    expect(dead_code, reason = "only a GPU has an upload")
)]
pub enum Workload {
    Mesh { faces: usize },
    Cloud { points: usize },
    Field,
}

/// A device's rough costs for one index, in seconds.
#[derive(Clone, Copy, Default)]
pub struct Costs {
    /// Of a plain query. It is replaced by what is measured.
    pub query: f64,
    pub call: f64,
    /// Of copying back a byte of long rows.
    pub byte: f64,
    /// Of getting the index onto the device, once that is open.
    pub upload: f64,
}

/// The size of a call.
#[derive(Clone, Copy, Default)]
pub struct Load {
    /// The plain queries that cost as much.
    pub queries: usize,
    /// The bytes of long rows.
    pub bytes: usize,
    /// The seconds that one core of the host would first spend on a BVH.
    pub pending_build: f64,
}

struct Estimate {
    first_guess: Costs,
    query: f64,
    /// The time that this device would have saved so far.
    forgone: f64,
}

impl Estimate {
    fn overhead(&self, load: Load) -> f64 {
        self.first_guess.call + load.bytes as f64 * self.first_guess.byte
    }
}

pub struct CostModel(Vec<Estimate>);

impl CostModel {
    pub fn new(devices: impl Iterator<Item = Costs>) -> Self {
        let estimate =
            |costs: Costs| Estimate { first_guess: costs, query: costs.query, forgone: 0.0 };
        Self(devices.map(estimate).collect())
    }

    /// The device for a call. `setup` gives the seconds that one needs to get ready, which are
    /// infinite if it cannot.
    pub fn choose(&mut self, load: Load, setup: impl Fn(usize) -> f64) -> usize {
        let seconds = |device: usize| {
            load.queries as f64 * self.0[device].query + self.0[device].overhead(load)
        };
        let usable = (0..self.0.len()).filter(|&device| setup(device).is_finite());
        let fastest =
            usable.clone().min_by(|&a, &b| seconds(a).total_cmp(&seconds(b))).unwrap_or(0);
        let total = |device| seconds(device) + setup(device);
        let others = usable.filter(|&device| device != fastest);
        let Some(rival) = others.min_by(|&a, &b| total(a).total_cmp(&total(b))) else {
            return fastest;
        };
        let saving = seconds(rival) - seconds(fastest);
        self.0[fastest].forgone += saving;
        if self.0[fastest].forgone + setup(rival) >= setup(fastest) { fastest } else { rival }
    }

    /// Replaces a device's first guesses, once it has been timed.
    pub fn revise(&mut self, device: usize, costs: Costs) {
        (self.0[device].first_guess, self.0[device].query) = (costs, costs.query);
    }

    /// Learns from a call on a device that was ready. What was learnt of the others decays, so
    /// that one slow call does not bar a device for good.
    pub fn record(&mut self, load: Load, device: usize, seconds: f64) {
        if load.queries < MIN_MEASURED_QUERIES {
            return;
        }
        for (number, estimate) in self.0.iter_mut().enumerate() {
            if number == device {
                estimate.query = (seconds - estimate.overhead(load)).max(0.0) / load.queries as f64;
            } else {
                estimate.query -= DECAY * (estimate.query - estimate.first_guess.query).max(0.0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CPU: Costs = Costs { query: 100e-9, call: 0.0, byte: 0.0, upload: 0.0 };
    const GPU: Costs = Costs { query: 4e-9, call: 100e-6, byte: 0.1e-9, upload: 0.0 };
    const COLD: [f64; 2] = [0.0, 0.5];
    const READY: [f64; 2] = [0.0, 0.0];

    fn model() -> CostModel {
        CostModel::new([CPU, GPU].into_iter())
    }

    fn load(queries: usize) -> Load {
        Load { queries, ..Load::default() }
    }

    fn on_gpu(model: &mut CostModel, load: Load, setup: [f64; 2]) -> bool {
        model.choose(load, |device| setup[device]) == 1
    }

    #[test]
    fn one_call_starts_a_gpu_only_if_it_repays_the_start() {
        assert!(!on_gpu(&mut model(), load(1_000_000), COLD));
        assert!(on_gpu(&mut model(), load(10_000_000), COLD));
    }

    #[test]
    fn a_stream_of_chunks_moves_to_the_gpu_and_small_calls_never_do() {
        let model = &mut model();
        assert_eq!((0..100).position(|_| on_gpu(model, load(1_000_000), COLD)), Some(5));
        assert!(!on_gpu(model, load(100), READY));
    }

    #[test]
    fn small_calls_stay_on_the_gpu_until_they_have_repaid_the_hosts_bvh() {
        let model = &mut model();
        assert_eq!(
            (0..100).position(|_| !on_gpu(model, load(1), [10.5 * GPU.call, 0.0])),
            Some(10)
        );
    }

    #[test]
    fn a_gpu_that_proves_slow_or_has_much_to_copy_loses_calls_for_a_while() {
        let model = &mut model();
        let load = load(1_000_000);
        assert!(!on_gpu(model, Load { bytes: 2_000_000_000, ..load }, READY));
        assert!(on_gpu(model, load, READY));
        model.record(load, 1, 0.2);
        let returns = |_| {
            model.record(load, 0, 0.1);
            on_gpu(model, load, READY)
        };
        assert_eq!((0..100).position(returns), Some(22));
    }

    #[test]
    fn a_gpu_that_is_timed_as_slower_than_the_cpu_never_gets_a_call() {
        let (model, load) = (&mut model(), load(10_000_000));
        assert!(on_gpu(model, load, COLD));
        model.revise(1, Costs { query: 2.0 * CPU.query, ..GPU });
        for _ in 0..100 {
            assert!(!on_gpu(model, load, READY));
            model.record(load, 0, 1.0);
        }
    }

    #[test]
    fn of_three_devices_the_best_ready_one_serves_until_the_fastest_has_repaid_its_start() {
        let mut model = CostModel::new([CPU, Costs { query: 14e-9, ..GPU }, GPU].into_iter());
        let mut choose = |setup: [f64; 3]| model.choose(load(1_000_000), |device| setup[device]);
        assert_eq!(choose([0.0, f64::INFINITY, f64::INFINITY]), 0);
        assert_eq!([(); 4].map(|()| choose([0.0, 0.0, 0.035])), [1, 1, 1, 2]);
    }
}
