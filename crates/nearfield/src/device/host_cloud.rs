//! The host's side of the device `auto`, whose tree can wait until a call needs it.

use std::sync::{Arc, OnceLock};

use nearfield_core::backend::{DeviceError, NeighborBackend};
use nearfield_core::cpu::{CpuCloud, SimdLevel};
use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::cancel::Stoppable;
use nearfield_core::runtime::memory::collect_large;
use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::{Card, CudaCloud};
use rayon::prelude::*;

use super::auto::Load;
use crate::base::Points;

/// The seconds that one core needs for a point of the tree.
const TREE_A_POINT: f64 = 100e-9;
/// A smaller tree is built before a card could answer.
const LEAST_TO_WAIT: usize = 1 << 15;

pub struct HostCloud {
    pub len: usize,
    pub usable: usize,
    pub threads: Threads,
    simd: SimdLevel,
    /// Empty if the tree was built at once.
    copy: Vec<Vec3>,
    tree: OnceLock<Arc<CpuCloud>>,
}

impl HostCloud {
    /// Where a card is open, it may answer every call, and so the points are only copied.
    pub fn new(points: Points<'_>, threads: Threads) -> Result<Self, DeviceError> {
        let (len, simd) = (points.len(), SimdLevel::chosen()?);
        if len < LEAST_TO_WAIT || !Card::is_open() {
            let tree = Arc::new(CpuCloud::new(points, threads, simd)?);
            let usable = tree.usable();
            return Ok(Self { len, usable, threads, simd, copy: Vec::new(), tree: tree.into() });
        }
        let (copy, usable) = threads.run(|| {
            let copy = collect_large((0..len).into_par_iter().stoppable().map(|at| points.at(at)));
            let usable = copy.par_iter().stoppable().filter(|point| point.is_usable()).count();
            (copy, usable)
        })?;
        Ok(Self { len, usable, threads, simd, copy, tree: OnceLock::new() })
    }

    #[inline]
    pub fn tree(&self) -> Result<&Arc<CpuCloud>, DeviceError> {
        self.tree.get().map_or_else(|| self.build_tree(), Ok)
    }

    /// Built outside the lock, whose holder a forked child would wait for in vain.
    #[cold]
    fn build_tree(&self) -> Result<&Arc<CpuCloud>, DeviceError> {
        let tree = CpuCloud::new(Vec3::as_rows(&self.copy).into(), self.threads, self.simd)?;
        Ok(self.tree.get_or_init(|| Arc::new(tree)))
    }

    pub fn points(&self) -> Result<Vec<Vec3>, DeviceError> {
        if self.copy.is_empty() { self.tree()?.points() } else { Ok(self.copy.clone()) }
    }

    pub fn upload(&self) -> Result<CudaCloud, DeviceError> {
        let upload = |points: &[Vec3]| CudaCloud::new(Vec3::as_rows(points).into(), self.threads);
        if self.copy.is_empty() { upload(&self.points()?) } else { upload(&self.copy) }
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(self.copy.as_slice()) + self.tree.get().map_or(0, |tree| tree.memory_bytes())
    }

    /// A call that costs as much as so many plain queries.
    pub fn load(&self, points: usize) -> Load {
        let unbuilt = self.tree.get().map_or(self.len as f64 * TREE_A_POINT, |_| 0.0);
        Load { unbuilt, ..points.into() }
    }
}
