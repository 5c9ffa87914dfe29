//! The back end behind each device.

use nearfield_core::backend::NeighborBackend;
use nearfield_core::brute::BruteCloud;
use nearfield_core::threads::Threads;

use crate::{Device, Error, Points};

pub struct Engine(BruteCloud);

impl Engine {
    pub fn new(points: Points<'_>, _: Device, threads: Threads) -> Result<Self, Error> {
        Ok(Self(BruteCloud { points: (0..points.len()).map(|i| points.at(i)).collect(), threads }))
    }

    pub fn device(&self) -> Device {
        Device::Brute
    }

    pub fn backend(&self) -> &dyn NeighborBackend {
        &self.0
    }
}
