//! The counts of a conversion.

use crate::tasks::declared::results;

results! {
    /// The outcome of a [`ConvertJob`](crate::ConvertJob).
    pub struct ConvertReport {
        /// The finite points, or vertices, that went to the output.
        pub points: u64,
        /// The points that are not finite. They keep their rows where the format allows.
        pub skipped: u64,
        /// The points that were left out for their class.
        pub other_classes: u64,
        /// The faces of the output, if it is a mesh.
        pub triangles: Option<u64>,
        /// What the user should know.
        pub warnings: Vec<String>,
    }
}
