//! The host's side of the device `auto`, whose BVH can wait until a call needs it.

use std::sync::{Arc, OnceLock};

use nearfield_core::backend::{DeviceError, NeighborBackend};
use nearfield_core::cpu::{CpuCloud, SimdLevel};
use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::cancel::Checkpoints;
use nearfield_core::runtime::memory::collect_large;
use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::{CudaCloud, Gpu};
use rayon::prelude::*;

use super::auto::Load;
use crate::base::Points;

/// The seconds that one core needs for a point of the BVH.
const BVH_A_POINT: f64 = 100e-9;
/// A smaller BVH is built before a GPU could answer.
const MIN_TO_WAIT: usize = 1 << 15;

pub struct HostCloud {
    pub len: usize,
    pub finite: usize,
    pub threads: Threads,
    simd: SimdLevel,
    /// Empty if the BVH was built at once.
    copy: Vec<Vec3>,
    bvh: OnceLock<Arc<CpuCloud>>,
}

impl HostCloud {
    /// Where a GPU is open, it may answer every call, and so the points are only copied.
    pub fn new(points: Points<'_>, threads: Threads) -> Result<Self, DeviceError> {
        let (len, simd) = (points.len(), SimdLevel::chosen()?);
        if len < MIN_TO_WAIT || !Gpu::is_open() {
            let bvh = Arc::new(CpuCloud::new(points, threads, simd)?);
            let finite = bvh.finite();
            return Ok(Self { len, finite, threads, simd, copy: Vec::new(), bvh: bvh.into() });
        }
        let (copy, finite) = threads.run(|| {
            let copy =
                collect_large((0..len).into_par_iter().with_checkpoints().map(|at| points.at(at)));
            let finite =
                copy.par_iter().with_checkpoints().filter(|point| point.is_finite()).count();
            (copy, finite)
        })?;
        Ok(Self { len, finite, threads, simd, copy, bvh: OnceLock::new() })
    }

    #[inline]
    pub fn bvh(&self) -> Result<&Arc<CpuCloud>, DeviceError> {
        self.bvh.get().map_or_else(|| self.build_bvh(), Ok)
    }

    /// Built outside the lock, whose holder a forked child would wait for in vain.
    #[cold]
    fn build_bvh(&self) -> Result<&Arc<CpuCloud>, DeviceError> {
        let bvh = CpuCloud::new(Vec3::as_rows(&self.copy).into(), self.threads, self.simd)?;
        Ok(self.bvh.get_or_init(|| Arc::new(bvh)))
    }

    pub fn points(&self) -> Result<Vec<Vec3>, DeviceError> {
        if self.copy.is_empty() { self.bvh()?.points() } else { Ok(self.copy.clone()) }
    }

    pub fn upload(&self) -> Result<CudaCloud, DeviceError> {
        let upload = |points: &[Vec3]| CudaCloud::new(Vec3::as_rows(points).into(), self.threads);
        if self.copy.is_empty() { upload(&self.points()?) } else { upload(&self.copy) }
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(self.copy.as_slice()) + self.bvh.get().map_or(0, |bvh| bvh.memory_bytes())
    }

    /// A call that costs as much as so many plain queries.
    pub fn load(&self, points: usize) -> Load {
        let unbuilt = self.bvh.get().map_or(self.len as f64 * BVH_A_POINT, |_| 0.0);
        Load { unbuilt, ..points.into() }
    }
}
