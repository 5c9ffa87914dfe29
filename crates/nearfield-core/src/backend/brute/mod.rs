//! The brute-force reference, which defines the answers: every query against every face or point.

mod clearance;
mod cloud;
mod farthest;
mod images;
mod mesh;

use rayon::iter::FromParallelIterator;

use super::DeviceResult;
use crate::runtime::prelude::*;
pub use cloud::BruteCloud;
pub use mesh::BruteForce;

/// Answers each of `len` rows on the threads.
fn each_row<T: Send, C: FromParallelIterator<T> + Send>(
    threads: Threads,
    len: usize,
    answer: impl Fn(usize) -> T + Send + Sync,
) -> DeviceResult<C> {
    threads.run(|| (0..len).into_par_iter().with_checkpoints().map(answer).collect())
}
