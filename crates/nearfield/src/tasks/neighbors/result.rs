//! The counts of a neighbour search.

use crate::device::Device;
use crate::tasks::declared::results;

results! {
    /// The outcome of a [`NeighborsJob`](crate::NeighborsJob).
    pub struct NeighborsReport {
        /// The finite points of the cloud.
        pub points: u64,
        /// The points of the cloud that are not finite.
        pub skipped: u64,
        /// The queries, finite or not.
        pub queries: u64,
        /// The queries that found nothing.
        pub empty: u64,
        /// The neighbours of all the queries together.
        pub pairs: u64,
        /// The device that answered the most queries.
        pub device: Device,
        /// What the user should know.
        pub warnings: Vec<String>,
    }
}
