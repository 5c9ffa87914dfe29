//! What a back end can offer. Each method that it leaves out refuses, as a named device never
//! falls back to the CPU. The batch queries themselves are traits of `nearfield_core::backend`.

pub(super) use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

// What the signatures name, so that a back end imports it with the traits.
pub(super) use nearfield_core::backend::arrays::{
    CloudArrayBackend, DeviceMeshes, DevicePoints, DeviceStream, FieldArrayBackend,
    MeshArrayBackend,
};
pub(super) use nearfield_core::backend::batch::{BatchBackend, BatchError, RefitState};
pub(super) use nearfield_core::backend::clearance::ClearanceBackend;
pub(super) use nearfield_core::backend::farthest::FarthestBackend;
use nearfield_core::backend::histogram::{FineBins, TileSums};
use nearfield_core::backend::icp::{Fit, HostFit, Target};
pub(super) use nearfield_core::backend::{
    DeviceError, FieldBackend, ImageBackend, NeighborBackend, RayBackend, SurfaceBackend,
};
pub(super) use nearfield_core::cloud::cell::Cell;
use nearfield_core::cpu::CpuCloud;
pub(super) use nearfield_core::field::Field;
use nearfield_core::field::grid::Lattice;
use nearfield_core::field::marching_cubes::Contour;
use nearfield_core::field::marching_cubes::sparse::Blocks;
use nearfield_core::field::point_mls::PointMls;
pub(super) use nearfield_core::mesh::surface::Surface;
use nearfield_core::picture::View;
use nearfield_core::picture::splat::BallSize;

pub(super) use super::Device;
use super::arrays::ARRAY_DEVICE;
pub(super) use super::cost_model::{Costs, Workload};
pub(super) use crate::base::{Error, Points, Threads, Vec3};

/// The result of a call on a device.
pub type Outcome<T> = Result<T, DeviceError>;

pub(super) fn refuse<T>(device: Device, what: &str) -> Outcome<T> {
    Err(DeviceError::unsupported(format!(
        "{device}: {what} is not offered on this device; use auto, cpu or cuda"
    )))
}

const ARRAYS: &str = "a query on a GPU's arrays";

/// Where an index is built: on which of a back end's GPUs, and with which host threads.
#[derive(Clone, Copy)]
pub struct Site {
    pub gpu: usize,
    pub threads: Threads,
}

/// One kind of device.
pub trait Backend: Sync {
    fn device(&self) -> Device;

    /// A line on each such device of this machine: an error if asking for the kind does not use it.
    fn list(&self) -> Outcome<Vec<Result<String, String>>>;

    /// Starts the driver.
    fn open(&self) -> Outcome<()> {
        Ok(())
    }

    /// Whether this machine has no such device, so that `auto` may look for another on its GPU.
    fn is_absent(&self) -> bool {
        false
    }

    /// Starts it for `auto`, and says whether that may use it. Its `costs` may then be measured ones.
    fn audition(&self, _: Workload, _: Threads) -> bool {
        self.open().is_ok()
    }

    /// The seconds that [`Backend::audition`] would still take.
    fn start_seconds(&self, _: Workload) -> f64 {
        0.0
    }

    /// First guesses for `auto`, which never picks a back end that gives none.
    fn costs(&self, _: Workload, _: Threads) -> Option<Costs> {
        None
    }

    /// If another device may answer every call, `is_standby` lets costly preparation wait.
    /// A mesh that has moved may start from an `earlier` [`Mesh::refit_state`], of any back end.
    fn mesh(
        &self,
        surface: &Arc<Surface>,
        earlier: Option<&RefitState>,
        site: Site,
        is_standby: bool,
    ) -> Outcome<Box<dyn Mesh>>;

    fn mesh_from_arrays(&self, _: DeviceMeshes, _: Threads) -> Result<Box<dyn Mesh>, BatchError> {
        Ok(refuse(self.device(), ARRAYS)?)
    }

    /// `is_standby` is as for a mesh.
    fn cloud(&self, points: Points<'_>, site: Site, is_standby: bool) -> Outcome<Box<dyn Cloud>>;

    /// For a cell that has a periodic axis.
    fn periodic_cloud(&self, _: Points<'_>, _: Cell, _: Site) -> Outcome<Box<dyn Cloud>> {
        refuse(self.device(), "a periodic cell")
    }

    fn cloud_from_arrays(&self, _: DevicePoints, _: Cell, _: Threads) -> Outcome<Box<dyn Cloud>> {
        refuse(self.device(), ARRAYS)
    }

    /// The handle of the stream that the owner of device arrays must have wait for its own.
    fn stream(&self, _gpu: usize) -> Outcome<usize> {
        refuse(self.device(), ARRAYS)
    }

    fn batches(&self, _: DeviceStream, _: Threads) -> Outcome<Box<dyn BatchBackend>> {
        refuse(self.device(), ARRAYS)
    }

    fn keep_with_graph(&self, _: DeviceStream, _: Box<dyn Any + Send>) -> Outcome<()> {
        refuse(self.device(), ARRAYS)
    }

    fn field(&self, _: &Arc<dyn Field>, _: Site) -> Outcome<Box<dyn Evaluator>> {
        refuse(self.device(), "a field")
    }

    fn marching_cubes(&self) -> Outcome<MarchingCubes> {
        refuse(self.device(), "marching cubes")
    }

    fn point_mls(&self) -> Outcome<SamplePointMls> {
        refuse(self.device(), "a reconstruction")
    }

    fn splats(&self, _points: &Arc<Vec<[f64; 3]>>, _: Threads) -> Outcome<Splats> {
        refuse(self.device(), "a picture of a cloud")
    }

    fn histogram(&self) -> Outcome<Histogram> {
        refuse(self.device(), "a summary of values")
    }
}

/// A mesh on one device.
pub trait Mesh: SurfaceBackend + RayBackend {
    /// `None` is a refusal, to which the placement adds the device's name.
    fn clearance(&self) -> Option<&dyn ClearanceBackend> {
        None
    }

    /// A pairing that stays on the device. With none, only the search is the device's.
    fn pairing(&self) -> Option<AnyPairing<'_>> {
        None
    }

    fn arrays(&self) -> Outcome<&dyn MeshArrayBackend> {
        refuse(ARRAY_DEVICE, ARRAYS)
    }

    /// What it has beyond the surface that a moved mesh can start from.
    fn refit_state(&self) -> Option<RefitState> {
        None
    }

    /// The same faces on vertices that are on its GPU.
    fn moved(&self, _vertices: DevicePoints) -> Result<Box<dyn Mesh>, BatchError> {
        Ok(refuse(ARRAY_DEVICE, ARRAYS)?)
    }

    /// The seconds that one core would spend on a BVH before a query for closest points, or by rays.
    fn pending_build(&self, _for_rays: bool) -> f64 {
        0.0
    }

    /// The bytes that it holds on the host, besides the surface.
    fn host_bytes(&self) -> usize {
        0
    }
}

/// A cloud on one device.
pub trait Cloud: Send + Sync {
    fn neighbors(&self) -> Outcome<&dyn NeighborBackend>;

    /// `None` is a refusal, to which the placement adds the device's name.
    fn images(&self) -> Option<&dyn ImageBackend> {
        None
    }

    /// As for `images`.
    fn farthest(&self) -> Outcome<Option<&dyn FarthestBackend>> {
        Ok(None)
    }

    /// For the cloud's own `points` and their `normals`. By default only the search is the device's.
    fn pairing<'a>(
        &'a self,
        points: &'a [Vec3],
        normals: &'a [Vec3],
        threads: Threads,
    ) -> Outcome<AnyPairing<'a>> {
        Ok(Box::new(HostPairing(Target::Cloud(self.neighbors()?, points, normals), threads)))
    }

    fn arrays(&self) -> Outcome<&dyn CloudArrayBackend> {
        refuse(ARRAY_DEVICE, ARRAYS)
    }

    /// The CPU's BVH, if this is it.
    fn host_bvh(&self) -> Outcome<Option<Arc<CpuCloud>>> {
        Ok(None)
    }

    /// The seconds that one core would spend on a BVH before a query.
    fn pending_build(&self) -> f64 {
        0.0
    }

    /// These three are as in [`NeighborBackend`], but need no pending build.
    fn points(&self) -> Outcome<Cow<'_, [Vec3]>> {
        self.neighbors()?.points().map(Cow::Owned)
    }

    fn finite(&self) -> usize {
        self.neighbors().map_or(0, NeighborBackend::finite)
    }

    fn memory_bytes(&self) -> usize {
        self.neighbors().map_or(0, NeighborBackend::memory_bytes)
    }
}

/// A field on one device.
pub trait Evaluator: FieldBackend {
    fn arrays(&self) -> Outcome<&dyn FieldArrayBackend> {
        refuse(ARRAY_DEVICE, ARRAYS)
    }
}

/// The reference of ICP, on the device that does its steps.
pub trait Pairing {
    /// Puts the points to be aligned beside the reference.
    fn fit<'a>(&'a self, points: &'a [Vec3]) -> Outcome<Box<dyn Fit + 'a>>;
}

pub type AnyPairing<'a> = Box<dyn Pairing + 'a>;

/// A device searches, and the host sums the normal equations.
pub(super) struct HostPairing<'a>(pub Target<'a>, pub Threads);

impl Pairing for HostPairing<'_> {
    fn fit<'a>(&'a self, points: &'a [Vec3]) -> Outcome<Box<dyn Fit + 'a>> {
        Ok(Box::new(HostFit::new(self.0, points, self.1)))
    }
}

/// The surface of a grid's values at a level. `cap` closes it at the faces of the grid.
pub type MarchingCubes =
    fn(Lattice, values: &[f64], level: f64, cap: bool, Threads) -> Result<Contour, Error>;

/// The values of the blocks that a field of oriented points reaches.
pub type SamplePointMls = fn(&PointMls, Threads) -> Outcome<Blocks>;

/// Draws a cloud as balls, and gives the key of the ball in front at each pixel.
pub type Splats = Box<dyn Fn(&View, BallSize, Threads) -> Outcome<Vec<u64>> + Send + Sync>;

/// The sums of each whole tile of `values`, against two limits. It adds the values to `bins`.
pub type Histogram =
    fn(values: &[f64], limits: [f64; 2], bins: &mut FineBins, Threads) -> Outcome<Vec<TileSums>>;
