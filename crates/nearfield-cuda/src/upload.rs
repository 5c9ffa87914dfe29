//! A prepared mesh, copied to the card in the layout that the kernels read.

use nearfield_core::backend::DeviceError;
use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::memory::collect_large;
use nearfield_core::order::Grid;
use nearfield_core::surface::rim::RUNS;
use nearfield_core::surface::{Face, Surface};
use nearfield_core::tree::{Block, WIDTH};
use rayon::prelude::*;

use crate::card::Current;
use crate::memory::DeviceBuffer;

/// A block turned so that a thread reads its lane in four loads, and a team reads adjacent memory.
type Rows = [[[u32; 4]; WIDTH]; 4];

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
    face_count: u32,
    rim_length: u32,
    padding: u32,
}

/// The arrays on the card that a [`SurfaceView`] points to.
struct Arrays {
    rows: DeviceBuffer<Rows>,
    anchors: DeviceBuffer<[f32; 4]>,
    faces: DeviceBuffer<Face>,
    pseudonormals: DeviceBuffer<Vec3>,
    rim_steps: DeviceBuffer<[[f64; RUNS]; 3]>,
    rim_joined: DeviceBuffer<u8>,
}

/// A mesh on the card.
pub struct DeviceSurface {
    pub view: SurfaceView,
    _arrays: Arrays,
}

fn rows(block: &Block) -> Rows {
    std::array::from_fn(|row| {
        std::array::from_fn(|lane| match block.frame.get(row) {
            Some(axis) => std::array::from_fn(|i| axis[i][lane].to_bits()),
            None => std::array::from_fn(|i| {
                block.shape.get(i).map_or(block.links[lane], |column| column[lane].to_bits())
            }),
        })
    })
}

impl DeviceSurface {
    /// Copies a mesh, with the current thread pool's help.
    pub fn new(current: &Current, surface: &Surface) -> Result<Self, DeviceError> {
        let blocks = &surface.tree.blocks;
        let anchor = |&Block { anchor: [x, y, z], slack, .. }: &Block| [x, y, z, slack];
        let arrays = Arrays {
            rows: DeviceBuffer::from_slice(current, &collect_large(blocks.par_iter().map(rows)))?,
            anchors: DeviceBuffer::from_slice(
                current,
                &blocks.iter().map(anchor).collect::<Vec<_>>(),
            )?,
            faces: DeviceBuffer::from_slice(current, &surface.faces)?,
            pseudonormals: DeviceBuffer::from_slice(current, &surface.pseudonormals)?,
            rim_steps: DeviceBuffer::from_slice(current, &surface.rim.steps)?,
            rim_joined: DeviceBuffer::from_slice(current, &surface.rim.joined)?,
        };
        let spread = surface.faces.iter().step_by((surface.faces.len() / 256) | 1);
        let corners: Vec<Vec3> = spread.flat_map(|face| face.triangle.corners).collect();
        let grid = Grid::over(Bounds::trimmed(&corners, Grid::OUTLIERS));
        let view = SurfaceView {
            rows: arrays.rows.address,
            anchors: arrays.anchors.address,
            faces: arrays.faces.address,
            pseudonormals: arrays.pseudonormals.address,
            rim_steps: arrays.rim_steps.address,
            rim_joined: arrays.rim_joined.address,
            local_origin: surface.tree.space.origin,
            local_scale: surface.tree.space.scale,
            min: surface.bounds.min,
            max: surface.bounds.max,
            diagonal: surface.diagonal,
            grid_origin: grid.origin,
            grid_scale: grid.scale,
            first_leaf: surface.tree.first_leaf,
            face_count: surface.faces.len() as u32,
            rim_length: surface.rim.steps.len() as u32,
            padding: 0,
        };
        Ok(Self { view, _arrays: arrays })
    }
}
