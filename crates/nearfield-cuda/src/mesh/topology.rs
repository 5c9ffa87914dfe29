//! The connectivity of a batch of meshes, and what kind each is, worked out on the GPU: see
//! topology.cu. The host reads a few counts, and of an open mesh its free edges.

use std::sync::{Arc, OnceLock};

use bytemuck::Zeroable;
use nearfield_core::geometry::{Bounds, Triangle, Vec3};
use nearfield_core::mesh::sign::open_shell::{FreeBoundary, FreeEdge, ShellSums, Uniform};
use nearfield_core::mesh::sign::{CLOSURE_SAMPLES, Links};
use nearfield_core::runtime::threads::Threads;

use super::geometry::{Geometry, table};
use super::signs::Stars;
use super::upload::DevicePatches;
use crate::constants::SUMMED_FACES;
use crate::driver::{Current, DeviceBuffer, Result, launch};
use crate::kernels::topology::{Census, Senses, TopologyView};
use crate::kernels::triangles::Outline;

/// A mesh with more free edges, and one more for every [`FACES_PER_FREE_EDGE`] faces, is mostly border.
const FEW_FREE_EDGES: usize = 1024;
const FACES_PER_FREE_EDGE: usize = 8;

/// Everything that follows from which corners coincide.
pub struct DeviceTopology {
    corners: DeviceBuffer<[u32; 3]>,
    across: DeviceBuffer<[u32; 3]>,
    shells: DeviceBuffer<u32>,
    vertex_count: u32,
    census: Vec<Census>,
    pub stars: OnceLock<Stars>,
}

impl DeviceTopology {
    /// Welds the vertices. The `earlier` topology serves if no vertices have parted or met since.
    pub fn new(
        current: &Current,
        geometry: &Geometry,
        earlier: Option<&Arc<Self>>,
    ) -> Result<Arc<Self>> {
        let (items, vertex_count) = (geometry.items, geometry.view.vertex_count);
        let (faces, vertices) = (geometry.view.face_count as usize, vertex_count as usize);
        let earlier = earlier.filter(|own| {
            (own.census.len(), own.shells.len, own.vertex_count)
                == (items, items * faces, vertex_count)
        });
        let mut new = Self {
            corners: DeviceBuffer::pooled(current, items * faces)?,
            across: DeviceBuffer::pooled(current, items * faces)?,
            shells: DeviceBuffer::pooled(current, items * faces)?,
            vertex_count,
            census: Vec::new(),
            stars: OnceLock::new(),
        };
        let census = DeviceBuffer::<Census>::filled(current, items, 0)?;
        let view = TopologyView { census: census.address, ..new.view(geometry) };
        let given = geometry.faces.address;
        // SAFETY: each array has a part for each item, and each table more slots than keys.
        unsafe {
            let uses = DeviceBuffer::<u32>::filled(current, items * vertices, 0xff)?;
            let slots = DeviceBuffer::<u32>::pooled(current, items * vertices)?;
            let (positions, _kept) = table(current, items, vertices.min(3 * faces))?;
            launch!(current, topology::use_vertices, 3 * faces, for items; view, given, uses.address)?;
            launch!(current, topology::enter_vertices, vertices, for items; view, uses.address, positions, slots.address)?;
            launch!(current, topology::weld_corners, 3 * faces, for items;
                view, given, positions, slots.address, earlier.map_or(0, |own| own.corners.address))?;
        }
        if let Some(earlier) = earlier
            && census.read(current)?.iter().all(|census| census.has_changed == 0)
        {
            return Ok(earlier.clone());
        }
        // SAFETY: as above.
        unsafe {
            let (edges, _kept) = table(current, items, 3 * faces)?;
            launch!(current, topology::enter_edges, 3 * faces, for items; view, edges)?;
            launch!(current, topology::pair_edges, faces, for items; view, edges)?;
            launch!(current, topology::unite_faces, faces, for items; view)?;
            launch!(current, topology::label_faces, faces, for items; view)?;
        }
        new.census = census.read(current)?;
        Ok(Arc::new(new))
    }

    pub fn view(&self, geometry: &Geometry) -> TopologyView {
        TopologyView {
            triangles: geometry.view.triangles,
            corners: self.corners.address,
            across: self.across.address,
            shells: self.shells.address,
            face_count: geometry.view.face_count,
            vertex_count: self.vertex_count,
            ..TopologyView::zeroed()
        }
    }
}

/// What closes a mesh that is open.
pub struct Border {
    pub patches: DevicePatches,
    /// Both ends of each free edge.
    pub ends: DeviceBuffer<[Vec3; 2]>,
}

/// Meshes that are manifold and consistently oriented, and have no cracks. Each face then counts once
/// for a winding number, and none is turned.
pub struct Regular {
    pub topology: Arc<DeviceTopology>,
    /// Only a batch of one may be open.
    pub border: Option<Border>,
    /// For each mesh. `None` if the host must tell the pieces of some mesh apart.
    pub kinds: Option<Vec<Uniform>>,
}

impl Regular {
    /// `None` for any other meshes.
    pub fn new(
        current: &Current,
        geometry: &Geometry,
        topology: &Arc<DeviceTopology>,
        outlines: &[Outline],
        threads: Threads,
    ) -> Result<Option<Self>> {
        let (items, faces) = (geometry.items, geometry.view.face_count as usize);
        let census = &topology.census;
        let free_edges: usize = census.iter().map(|census| census.free_edges as usize).sum();
        let max_free_edges =
            if items == 1 { FEW_FREE_EDGES + faces / FACES_PER_FREE_EDGE } else { 0 };
        if census.iter().any(|census| census.is_irregular != 0)
            || free_edges > max_free_edges
            || topology.vertex_count >= Links::NEIGHBOR
        {
            return Ok(None);
        }
        let view = topology.view(geometry);
        let sums = DeviceBuffer::<ShellSums>::filled(current, items * faces, 0)?;
        // SAFETY: there are sums for each face, as each may be the first of a shell.
        unsafe {
            launch!(current, topology::measure_shells, faces.div_ceil(32 * SUMMED_FACES) * 32, for items; view, sums.address)
        }?;
        let topology = topology.clone();
        if free_edges == 0 {
            let senses = DeviceBuffer::<Senses>::filled(current, items, 0)?;
            // SAFETY: as above.
            unsafe {
                launch!(current, topology::judge_shells, faces, for items; view, sums.address, senses.address)
            }?;
            let kind = |(senses, census): (Senses, &Census)| {
                let inside_out = senses.inward == census.shells;
                (inside_out || senses.outward == census.shells)
                    .then_some(Uniform::Solids { inside_out })
            };
            let kinds = senses.read(current)?.into_iter().zip(census).map(kind).collect();
            return Ok(Some(Self { topology, border: None, kinds }));
        }

        let edges = DeviceBuffer::<FreeEdge>::pooled(current, free_edges)?;
        let areas = DeviceBuffer::<f64>::pooled(current, faces)?;
        let listed = DeviceBuffer::<u32>::filled(current, 1, 0)?;
        let samples = DeviceBuffer::<[Triangle; CLOSURE_SAMPLES]>::filled(current, 1, 0)?;
        // SAFETY: the edges have been counted.
        unsafe {
            launch!(current, topology::list_free_edges, 3 * faces; view, edges.address, listed.address, areas.address)?;
            launch!(current, topology::sample_faces, 1 => 1024; view, areas.address, samples.address)?;
        }
        // The first face is its shell's first, unless it is padding. Its sums are then zeros.
        let (edges, samples, sums) =
            (edges.read(current)?, samples.read(current)?, sums.value(current, 0)?);
        let bounds = Bounds { min: outlines[0].min, max: outlines[0].max };
        let (gpu, stream) = (current.gpu, current.callers_stream);
        let is_one_shell = census[0].shells == 1 && sums.area > 0.0;
        threads.run(|| {
            let Some(boundary) = FreeBoundary::new(edges) else { return Ok(None) };
            let kind = is_one_shell.then(|| boundary.classify(sums, bounds, &samples[0])).flatten();
            let current = gpu.enter_on(stream)?;
            let border = Border {
                patches: DevicePatches::new(&current, &boundary.patches())?,
                ends: DeviceBuffer::copy_of(&current, &boundary.ends())?,
            };
            Ok(Some(Self { topology, border: Some(border), kinds: kind.map(|kind| vec![kind]) }))
        })?
    }
}
