//! Farthest point sampling.

use nearfield_core::backend::farthest::Chart;
use nearfield_core::cloud::cell::Cell;

use super::knn::BvhView;
use super::*;

/// The buckets into which a round deals the points.
pub const BUCKETS: usize = 128;

// The host only allocates these.
pub type Key = [u64; 2];
pub type Buckets = [Key; BUCKETS];

modules! {
    /// Rounds that each take many samples from a short list.
    #[allow(clippy::module_inception)]
    mod sampling {
        use Buckets {}
        use Chart { axes, periods, factor, margin }
        struct Standing {
            floor, best: Key;
            round, taken, listed, is_done: u32;
        }
        struct Sampling {
            standings, gaps, maxima, lists, starts, counts, samples: Address;
            start, count, leaves, blocks: u32;
        }
        struct PeriodicSpace {
            cell: Cell;
            chart: Chart;
            points: Address;
        }
        fn place_points(space: PeriodicSpace, len: u32, places: Address);
        fn sample_periodic(bvh: BvhView, sampling: Sampling, space: PeriodicSpace, steps: u32,
            rounds: u32);
        fn sample_farthest(bvh: BvhView, sampling: Sampling, steps: u32, rounds: u32);
    }
}
