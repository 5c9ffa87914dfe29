//! Farthest point sampling.
//!
//! A point's *gap* is its least squared distance to the samples so far. The next sample is the
//! finite point with the largest gap of those that are not samples yet, and of several the one with
//! the lowest index.

use super::arrays::{DeviceSlice, DeviceStream};
use super::{DeviceError, DeviceResult};

/// Samples a cloud. The first sample is the first finite point from `start` on, or if there is none
/// the first of all. Once no finite point is left, the indices are `NO_POINT`.
pub trait FarthestBackend: Send + Sync {
    /// Fills `samples` with indices.
    fn farthest(&self, start: usize, samples: &mut [i64]) -> DeviceResult<()>;

    /// The same into an array of `count` indices on the back end's GPU.
    fn farthest_into(
        &self,
        _stream: DeviceStream,
        _count: usize,
        _start: usize,
        _samples: DeviceSlice<i64>,
    ) -> DeviceResult<()> {
        Err(DeviceError::unsupported("only cuda fills the arrays of a GPU"))
    }
}
