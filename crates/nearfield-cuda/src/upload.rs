//! A prepared mesh, copied to the card in the layout that the kernels read.

use nearfield_core::backend::DeviceError;
use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::order::Grid;
use nearfield_core::surface::rim::RUNS;
use nearfield_core::surface::{Face, Surface};

use crate::card::Current;
use crate::memory::DeviceBuffer;
use crate::tree::DeviceTree;

/// The layout of `Surface` in surface.cuh.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SurfaceView {
    rows: u64,
    anchors: u64,
    faces: u64,
    pseudonormals: u64,
    rim_steps: u64,
    rim_joined: u64,
    local_origin: Vec3,
    local_scale: f64,
    min: Vec3,
    max: Vec3,
    diagonal: f64,
    grid_origin: Vec3,
    grid_scale: f64,
    first_leaf: u32,
    pub face_count: u32,
    rim_length: u32,
    padding: u32,
}

/// The arrays on the card that a [`SurfaceView`] points to.
struct Arrays {
    faces: DeviceBuffer<Face>,
    pseudonormals: DeviceBuffer<Vec3>,
    rim_steps: DeviceBuffer<[[f64; RUNS]; 3]>,
    rim_joined: DeviceBuffer<u8>,
}

/// A mesh on the card.
pub struct DeviceSurface {
    pub view: SurfaceView,
    _arrays: Arrays,
    _tree: DeviceTree,
}

impl SurfaceView {
    pub fn with_tree(self, DeviceTree { rows, anchors, first_leaf }: &DeviceTree) -> Self {
        Self { rows: rows.address, anchors: anchors.address, first_leaf: *first_leaf, ..self }
    }
}

impl DeviceSurface {
    /// Copies a mesh, with the current thread pool's help. Any stream may use it at once.
    pub fn new(current: &Current, surface: &Surface) -> Result<Self, DeviceError> {
        let arrays = Arrays {
            faces: DeviceBuffer::copy_of(current, &surface.faces)?,
            pseudonormals: DeviceBuffer::copy_of(current, &surface.pseudonormals)?,
            rim_steps: DeviceBuffer::copy_of(current, &surface.rim.steps)?,
            rim_joined: DeviceBuffer::copy_of(current, &surface.rim.joined)?,
        };
        let spread = surface.faces.iter().step_by((surface.faces.len() / 256) | 1);
        let corners: Vec<Vec3> = spread.flat_map(|face| face.triangle.corners).collect();
        let grid = Grid::over(Bounds::trimmed(&corners, Grid::OUTLIERS));
        let view = SurfaceView {
            rows: 0,
            anchors: 0,
            faces: arrays.faces.address,
            pseudonormals: arrays.pseudonormals.address,
            rim_steps: arrays.rim_steps.address,
            rim_joined: arrays.rim_joined.address,
            local_origin: surface.space.origin,
            local_scale: surface.space.scale,
            min: surface.bounds.min,
            max: surface.bounds.max,
            diagonal: surface.diagonal,
            grid_origin: grid.origin,
            grid_scale: grid.scale,
            first_leaf: 0,
            face_count: surface.faces.len() as u32,
            rim_length: surface.rim.steps.len() as u32,
            padding: 0,
        };
        let built = if surface.has_heaps { None } else { DeviceTree::build(current, &view)? };
        let tree = built.map_or_else(|| DeviceTree::upload(current, surface.tree()), Ok)?;
        Ok(Self { view: view.with_tree(&tree), _arrays: arrays, _tree: tree })
    }
}
