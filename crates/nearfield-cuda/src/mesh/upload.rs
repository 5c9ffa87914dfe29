//! A prepared mesh, copied to the GPU in the layout that the kernels read. The triangles and their
//! BVH go at once, and each other part with the first call that needs it.

use std::sync::{Arc, OnceLock};

use bytemuck::Zeroable;
use nearfield_core::bvh::order::Grid;
use nearfield_core::geometry::{Bounds, Triangle, Vec3};
use nearfield_core::mesh::sign::{Links, Side, SignMethod, Signer};
use nearfield_core::mesh::surface::{Need, Surface};
use nearfield_core::mesh::winding::curtain::RUNS;
use nearfield_core::mesh::winding::patches::{Node, Pack};
use nearfield_core::mesh::winding::{Question, Weight, Winding};
use nearfield_core::runtime::threads::Threads;

use super::bvh::DeviceBvh;
use crate::driver::{Current, DeviceBuffer, Gpu, Result};
use crate::kernels::SurfaceView;

struct DeviceWinding {
    weights: DeviceBuffer<Weight>,
    roots: DeviceBuffer<u32>,
    nodes: DeviceBuffer<Node>,
    packs: DeviceBuffer<Pack>,
}

struct DeviceBoundary {
    weights: DeviceBuffer<Weight>,
    steps: DeviceBuffer<[[f64; RUNS]; 3]>,
    joined: DeviceBuffer<u8>,
}

/// A mesh on the GPU.
pub struct DeviceSurface {
    pub host: Arc<Surface>,
    /// The view of the triangles and the BVH alone.
    pub view: SurfaceView,
    gpu: &'static Gpu,
    threads: Threads,
    _triangles: DeviceBuffer<Triangle>,
    _bvh: DeviceBvh,
    normals: OnceLock<(DeviceBuffer<Links>, DeviceBuffer<Vec3>)>,
    fronts: OnceLock<DeviceBuffer<Vec3>>,
    sides: OnceLock<DeviceBuffer<Side>>,
    boundary: OnceLock<DeviceBoundary>,
    /// For the winding numbers of the mesh's pieces, and for those of the whole mesh.
    windings: [OnceLock<DeviceWinding>; 2],
}

impl SurfaceView {
    pub(crate) fn with_bvh(self, DeviceBvh { rows, anchors, first_leaf }: &DeviceBvh) -> Self {
        Self { rows: rows.address, anchors: anchors.address, first_leaf: *first_leaf, ..self }
    }
}

impl DeviceSurface {
    /// Copies a mesh, with the current thread pool's help. Any stream may use it at once.
    pub fn new(current: &Current, surface: &Arc<Surface>, threads: Threads) -> Result<Self> {
        let triangles = DeviceBuffer::copy_of(current, &surface.triangles)?;
        let spread = surface.triangles.iter().step_by((surface.triangles.len() / 256) | 1);
        let corners: Vec<Vec3> = spread.flat_map(|triangle| triangle.corners).collect();
        let grid = Grid::over(Bounds::trimmed(&corners, Grid::OUTLIERS));
        let view = SurfaceView {
            triangles: triangles.address,
            local_origin: surface.space.origin,
            local_scale: surface.space.scale,
            min: surface.bounds.min,
            max: surface.bounds.max,
            diagonal: surface.diagonal,
            grid_origin: grid.origin,
            grid_scale: grid.scale,
            face_count: surface.triangles.len() as u32,
            ..SurfaceView::zeroed()
        };
        let has_duplicates = !surface.is_duplicate.is_empty();
        let built = if has_duplicates { None } else { DeviceBvh::build(current, &view)? };
        let bvh = built.map_or_else(|| DeviceBvh::upload(current, surface.bvh()), Ok)?;
        Ok(Self {
            host: surface.clone(),
            view: view.with_bvh(&bvh),
            gpu: current.gpu,
            threads,
            _triangles: triangles,
            _bvh: bvh,
            normals: OnceLock::new(),
            fronts: OnceLock::new(),
            sides: OnceLock::new(),
            boundary: OnceLock::new(),
            windings: Default::default(),
        })
    }

    /// Copies a part on its first use. If another thread was first, its copy serves as well.
    fn part<'a, T: Send>(
        &self,
        cell: &'a OnceLock<T>,
        copy: impl FnOnce(&Current) -> Result<T> + Send,
    ) -> Result<&'a T> {
        if let Some(part) = cell.get() {
            return Ok(part);
        }
        let part = self.gpu.work(self.threads, |current| {
            let part = copy(current)?;
            current.finish().map(|()| part)
        })?;
        Ok(cell.get_or_init(|| part))
    }

    /// A view with the pseudonormals as well.
    pub fn with_normals(&self, view: SurfaceView) -> Result<SurfaceView> {
        self.host.prepare(Need::Normals, self.threads)?;
        let normals = self.host.normals();
        let (links, table) = self.part(&self.normals, |current| {
            let links = DeviceBuffer::copy_of(current, &normals.links)?;
            Ok((links, DeviceBuffer::copy_of(current, &normals.table)?))
        })?;
        Ok(SurfaceView { links: links.address, pseudonormals: table.address, ..view })
    }

    /// The normals of [`Surface::fronts`].
    pub fn fronts(&self) -> Result<&DeviceBuffer<Vec3>> {
        self.host.prepare(Need::Fronts, self.threads)?;
        let normals = &self.host.fronts().normals;
        self.part(&self.fronts, |current| DeviceBuffer::copy_of(current, normals))
    }

    fn with_winding(&self, view: SurfaceView, winding: &Winding) -> Result<SurfaceView> {
        let copy = self.part(&self.windings[usize::from(winding.is_whole)], |current| {
            Ok(DeviceWinding {
                weights: DeviceBuffer::copy_of(current, &winding.weights)?,
                roots: DeviceBuffer::copy_of(current, &winding.patches.roots)?,
                nodes: DeviceBuffer::copy_of(current, &winding.patches.nodes)?,
                packs: DeviceBuffer::copy_of(current, &winding.patches.packs)?,
            })
        })?;
        Ok(SurfaceView {
            weights: copy.weights.address,
            patch_roots: copy.roots.address,
            patch_nodes: copy.nodes.address,
            patch_packs: copy.packs.address,
            group_count: copy.roots.len as u32,
            ..view
        })
    }

    /// The view that signs distances by a method, and the method that the kernels are to use.
    pub fn for_signs(&self, method: SignMethod) -> Result<(SurfaceView, SignMethod)> {
        self.host.prepare(Need::Signs(method), self.threads)?;
        Ok(match self.host.signer(method) {
            Signer::Unsigned => (self.view, SignMethod::Unsigned),
            Signer::Normal(_) => (self.with_normals(self.view)?, SignMethod::Normal),
            Signer::Winding(winding) => {
                (self.with_winding(self.view, winding)?, SignMethod::Winding)
            }
            Signer::Sides(_, sides, winding) => {
                let sides =
                    self.part(&self.sides, |current| DeviceBuffer::copy_of(current, &sides.faces))?;
                let view = self.with_winding(self.with_normals(self.view)?, winding)?;
                (SurfaceView { sides: sides.address, ..view }, SignMethod::Auto)
            }
        })
    }

    /// The view that answers a question about winding numbers.
    pub fn for_question(&self, question: Question<'_>) -> Result<SurfaceView> {
        let exact = match question {
            Question::Exact(exact) => exact,
            Question::Bounded(winding, _) => return self.with_winding(self.view, winding),
        };
        let copy = self.part(&self.boundary, |current| {
            Ok(DeviceBoundary {
                weights: DeviceBuffer::copy_of(current, &exact.weights)?,
                steps: DeviceBuffer::copy_of(current, &exact.loops.steps)?,
                joined: DeviceBuffer::copy_of(current, &exact.loops.joined)?,
            })
        })?;
        Ok(SurfaceView {
            weights: copy.weights.address,
            boundary_steps: copy.steps.address,
            boundary_joined: copy.joined.address,
            boundary_length: copy.steps.len as u32,
            ..self.view
        })
    }
}
