//! The counts of a normal estimation.

use crate::device::Device;
use crate::tasks::declared::results;

results! {
    /// The outcome of a [`NormalsJob`](crate::NormalsJob).
    pub struct NormalsReport {
        /// The points that have a normal.
        pub count: u64,
        /// The points that are not finite. Their normals are NaN.
        pub skipped: u64,
        /// The points whose neighbours determine no plane. Their normals are NaN.
        pub degenerate: u64,
        /// The device that searched for the most points.
        pub device: Device,
        /// What the user should know.
        pub warnings: Vec<String>,
    }
}
