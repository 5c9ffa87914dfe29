//! The reference of an alignment, on the device that does its steps.

use nearfield_core::backend::icp::{Fit, HostFit, Target};
use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::CudaTarget;

use crate::base::Error;

pub enum Pairing<'a> {
    Host(Target<'a>, Threads),
    Gpu(CudaTarget<'a>),
}

impl Pairing<'_> {
    /// Puts some points beside the reference.
    pub fn fit<'a>(&'a self, points: &'a [Vec3]) -> Result<Box<dyn Fit + 'a>, Error> {
        Ok(match self {
            Self::Host(target, threads) => Box::new(HostFit::new(*target, points, *threads)),
            Self::Gpu(target) => Box::new(target.fit(points)?),
        })
    }
}
