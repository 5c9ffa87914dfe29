//! The distances, and their summary.

use crate::device::Device;
use crate::index::{MeshDescription, Sign};
use crate::report::HtmlReport;
use crate::statistics::{Check, Statistics};
use crate::tasks::declared::{Output, results};

results! {
    /// The outcome of a [`DistanceJob`](crate::DistanceJob), and the summary of a
    /// [`distance`](crate::inspection::distance).
    pub struct DistanceReport {
        /// The distances that were measured.
        pub statistics: Statistics,
        /// The points that are not finite.
        pub skipped: u64,
        /// The points beyond the cut-off.
        pub beyond: u64,
        /// The points that were left out as their closest point is on a free edge.
        pub boundary: u64,
        /// The verdict, if there is a tolerance.
        pub check: Option<Check>,
        /// The points that were left out for their class.
        pub other_classes: u64,
        /// The device that measured the most points.
        pub device: Device,
        /// The rule that gave the signs: [`Sign::Auto`] only if no simpler rule is equivalent.
        pub sign: Sign,
        /// How the signs were decided, in one line for people.
        pub sign_summary: String,
        /// The reference, if it is a mesh. The description's optional fields are left empty.
        pub mesh: Option<MeshDescription> => Output::omitted,
        /// The finite points of the reference, if it is a cloud.
        pub reference_points: Option<u64> => Output::omitted,
        /// What the user should know.
        pub warnings: Vec<String>,
    }
}

results! {
    /// The outcome of [`distance`](super::distance).
    pub struct Deviation {
        /// The distance of each point; NaN where it was not measured.
        pub distance: Vec<f64>,
        /// The statistics, the counts and the verdict.
        pub summary: DistanceReport => Output::inline,
        /// The page, if it was asked for.
        pub report: Option<HtmlReport>,
    }
}
