//! The change at each core point, and its summary.

use crate::device::Device;
use crate::report::HtmlReport;
use crate::statistics::Statistics;
use crate::tasks::declared::{Output, results};

results! {
    /// The summary of a change.
    pub struct ChangeReport {
        /// Of the distances that were measured.
        pub statistics: Statistics,
        /// Of their levels of detection.
        pub level_of_detection: Statistics => median,
        /// The distances that exceed their level of detection.
        pub significant: u64,
        /// The core points that are not finite.
        pub skipped: u64,
        /// The core points that have no normal.
        pub degenerate: u64,
        /// The core points whose cylinder holds no point of one epoch.
        pub beyond: u64,
        /// The radii that were used for the normals.
        pub normal_radius: Vec<f64> => Output::list,
        /// The radius that was used for the cylinders.
        pub cylinder_radius: f64,
        /// How far they reached to either side.
        pub max_distance: f64,
        /// The device that measured the most core points.
        pub device: Device,
        /// What the user should know.
        pub warnings: Vec<String>,
    }
}

results! {
    /// The outcome of [`change`](super::change): one row a core point, with NaN where a value could
    /// not be measured. Pairs are for the epoch before, and after.
    pub struct Change {
        /// The mean position along the normal after, less that before.
        pub distance: Vec<f64>,
        /// 1.96 (sqrt(s1^2 / n1 + s2^2 / n2) + the registration error). It needs two points of each
        /// epoch.
        pub level_of_detection: Vec<f64>,
        /// Whether the distance's magnitude exceeds that level.
        pub significant: Vec<bool>,
        /// The standard deviations s1 and s2 along the normal, with n - 1 in the divisor.
        pub spread: Vec<[f64; 2]>,
        /// The points n1 and n2 in the cylinder.
        pub count: Vec<[u64; 2]>,
        /// The unit normal.
        pub normal: Vec<[f64; 3]>,
        /// The statistics, the counts, and the sizes that were used.
        pub summary: ChangeReport => Output::inline,
        /// The page, if it was asked for.
        pub report: Option<HtmlReport>,
    }
}

fn median(statistics: Statistics) -> Output {
    statistics.percentile(50.0).into()
}
