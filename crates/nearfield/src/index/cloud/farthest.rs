//! Farthest point sampling.

use nearfield_core::runtime::memory::large_zeroed;

use super::CloudIndex;
use crate::base::memory::within_memory;
use crate::base::{Error, ensure};
use crate::device::arrays::{ArrayError, DeviceSlice, DeviceStream};

impl CloudIndex {
    /// Farthest point sampling: the indices of `count` points. The first is `start`, and each of the
    /// others is the point that is farthest from all those before it. A periodic index
    /// measures to the nearest image.
    ///
    /// Squared distances are compared, and a tie goes to the lowest index. No index comes twice, and
    /// a point that is not finite is never chosen. It is an error if `start` is such a point, or if
    /// the cloud has fewer than `count` finite points.
    ///
    /// ```
    /// let line = [0.0, 1.0, 2.0, 3.0, 4.0].map(|x| [x, 0.0, 0.0]);
    /// assert_eq!(nearfield::CloudIndex::new(&line)?.farthest(4, 0)?, [0, 4, 2, 1]);
    /// # Ok::<(), nearfield::Error>(())
    /// ```
    pub fn farthest(&self, count: usize, start: usize) -> Result<Vec<i64>, Error> {
        self.check_samples(count, start)?;
        self.samples(count, start)
    }

    #[doc(hidden)]
    pub fn farthest_on_gpu(
        &self,
        stream: DeviceStream,
        count: usize,
        start: usize,
        out: DeviceSlice<i64>,
    ) -> Result<(), ArrayError> {
        self.check_samples(count, start)?;
        self.placed.farthest_into(stream, count, start, out)
    }

    fn samples(&self, count: usize, start: usize) -> Result<Vec<i64>, Error> {
        within_memory(|| {
            let mut samples = large_zeroed(count);
            self.placed.farthest(start, &mut samples)?;
            Ok(samples)
        })
    }

    fn check_samples(&self, count: usize, start: usize) -> Result<(), Error> {
        let (len, finite) = (self.len(), self.finite());
        let kind = if finite < len { "finite points" } else { "points" };
        ensure!(count <= finite, "count must be at most the cloud's {finite} {kind}, not {count}");
        // An empty sample of an empty cloud has nowhere to start.
        ensure!(start < len.max(1), "start must be below the cloud's {len} points, not {start}");
        if finite < len && count > 0 {
            let next = self.samples(1, start)?[0];
            ensure!(
                next == start as i64,
                "start must name a finite point, such as {next}, but point {start} is not finite"
            );
        }
        Ok(())
    }
}
