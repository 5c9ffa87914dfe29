//! The distances both ways, and the metrics that follow from them.

use crate::device::Device;
use crate::report::HtmlReport;
use crate::statistics::Statistics;
use crate::tasks::declared::results;

results! {
    /// The unsigned distances from one shape to the other.
    pub struct Direction {
        /// Of a cloud's points; or of a mesh's samples, and its farthest point. So their highest is
        /// the directed Hausdorff distance. Their tolerance ends at the threshold.
        pub statistics: Statistics,
        /// The point that is farthest.
        pub farthest: [f64; 3],
        /// No point is farther than this. For a cloud it is the highest distance, and for a mesh
        /// within 0.01% of that, unless wide parts are all about as far.
        pub bound: f64,
        /// The points that are not finite.
        pub skipped: u64,
    }
}

impl Direction {
    /// The share of the distances that are within the threshold.
    pub fn share(&self) -> f64 {
        self.statistics.within() as f64 / self.statistics.count() as f64
    }
}

results! {
    /// The outcome of [`compare`](super::compare).
    pub struct Comparison {
        /// From the first shape to the second.
        pub a_to_b: Direction,
        /// From the second shape to the first.
        pub b_to_a: Direction,
        /// The threshold of the shares.
        pub threshold: f64,
        /// The device that measured the most points.
        pub device: Device,
        /// What the user should know.
        pub warnings: Vec<String>,
        /// The page, if it was asked for.
        pub report: Option<HtmlReport>,
    }
    methods: hausdorff, hausdorff_bound, chamfer, f_score, precision, recall
}

impl Comparison {
    /// The highest distance of a point of either shape from the other.
    pub fn hausdorff(&self) -> f64 {
        self.a_to_b.statistics.max().max(self.b_to_a.statistics.max())
    }

    /// What the true Hausdorff distance cannot exceed.
    pub fn hausdorff_bound(&self) -> f64 {
        self.a_to_b.bound.max(self.b_to_a.bound)
    }

    /// The mean of the two mean distances, which are not squared.
    pub fn chamfer(&self) -> f64 {
        0.5 * (self.a_to_b.statistics.mean() + self.b_to_a.statistics.mean())
    }

    /// The share of the first shape that is within the threshold of the second.
    pub fn precision(&self) -> f64 {
        self.a_to_b.share()
    }

    /// The share of the second shape that is within the threshold of the first.
    pub fn recall(&self) -> f64 {
        self.b_to_a.share()
    }

    /// The harmonic mean of precision and recall; zero if both are.
    pub fn f_score(&self) -> f64 {
        let precision = self.precision();
        let recall = self.recall();
        if precision + recall > 0.0 { 2.0 * precision * recall / (precision + recall) } else { 0.0 }
    }
}
