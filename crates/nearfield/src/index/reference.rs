//! What a cloud is held against.

use super::{CloudDistanceOptions, CloudIndex, DistanceOptions, MeshIndex, Sign, area};
use crate::base::sample::Reservoir;
use crate::base::{Bounds, Error, Points, Vec3};
use crate::device::{Device, IndexOptions};

/// A mesh or a cloud. A borrowed index converts into it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Reference<'a> {
    /// A mesh.
    Mesh(&'a MeshIndex),
    /// A cloud.
    Cloud(&'a CloudIndex),
}

impl<'a> From<&'a MeshIndex> for Reference<'a> {
    fn from(mesh: &'a MeshIndex) -> Self {
        Self::Mesh(mesh)
    }
}

impl<'a> From<&'a CloudIndex> for Reference<'a> {
    fn from(cloud: &'a CloudIndex) -> Self {
        Self::Cloud(cloud)
    }
}

impl Reference<'_> {
    /// The device that answered the latest query.
    pub(crate) fn device(self) -> Device {
        match self {
            Self::Mesh(mesh) => mesh.device(),
            Self::Cloud(cloud) => cloud.device(),
        }
    }

    /// Those that its index was built with.
    pub(crate) fn options(self) -> IndexOptions {
        match self {
            Self::Mesh(mesh) => mesh.options(),
            Self::Cloud(cloud) => cloud.options(),
        }
    }

    /// The unsigned distances; NaN beyond `max_distance`.
    pub(crate) fn distances(
        self,
        points: Points<'_>,
        max_distance: Option<f64>,
    ) -> Result<Vec<f64>, Error> {
        let unsigned = DistanceOptions { sign: Sign::None, max_distance };
        let to_nearest = CloudDistanceOptions { max_distance, plane: None };
        match self {
            Self::Mesh(mesh) => mesh.distance(points, unsigned),
            Self::Cloud(cloud) => cloud.distance(points, to_nearest),
        }
    }

    /// Refuses a cloud that has nothing to measure to.
    pub(crate) fn check(self, role: &str) -> Result<Self, Error> {
        match self {
            Self::Cloud(cloud) if cloud.finite() == 0 => {
                Err(Error::Unfit(format!("{role} has no finite point")))
            }
            Self::Cloud(cloud) => cloud.check_open("this task").map(|()| self),
            _ => Ok(self),
        }
    }

    pub(crate) fn bounds(self) -> Result<Bounds, Error> {
        Ok(match self {
            Self::Mesh(mesh) => mesh.surface().bounds,
            Self::Cloud(cloud) => cloud.bounds()?,
        })
    }

    /// Up to `count` points on it, in random order.
    pub(crate) fn sample(self, count: usize) -> Result<Vec<Vec3>, Error> {
        let mut picks = Reservoir::new(count);
        match self {
            Self::Mesh(mesh) => picks.add(area::spread(mesh.surface(), count)?),
            Self::Cloud(cloud) => picks.add(cloud.points()?.iter().copied()),
        }
        Ok(picks.into_points())
    }
}
