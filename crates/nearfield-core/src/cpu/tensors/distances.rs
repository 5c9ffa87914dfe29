//! The distances to a batch of meshes, and their gradients: twins of the kernels in gradients.cu.
//!
//! The closest point minimises the distance, so its sliding over the mesh adds nothing to the first
//! derivative: a corner's gradient is the point's, reversed, times the corner's weight.

use std::sync::Arc;

use super::CpuBatches;
use super::views::{direction_of, place, term_of};
use crate::backend::batch::{
    BatchError, DistanceBatch, DistanceGradients, Jacobian, Measured, Meshes, ON_MESH, PROBE_STEP,
    RefitState,
};
use crate::backend::{DeviceResult, Found, NO_FACE, Search, SurfaceBackend};
use crate::cpu::Cpu;
use crate::geometry::{FACE, Points, Vec3};
use crate::mesh::surface::MeshError;
use crate::mesh::{Need, SignMethod, Surface};
use crate::runtime::prelude::*;

/// Fewer rows are not worth a parallel task.
const MIN_TASK_ROWS: usize = 1024;

/// The mesh of an item, without its padding. An error counts faces as the rows do.
unsafe fn surface_of(
    meshes: &Meshes,
    item: usize,
    earlier: Option<&Arc<Surface>>,
) -> Result<Arc<Surface>, MeshError> {
    let vertex_count = meshes.vertex_count as usize;
    let rows = || {
        // SAFETY: the caller answers for the arrays.
        let row = |face| (face, unsafe { meshes.faces.integers(item, face) });
        let all = (0..meshes.face_count as usize).map(row);
        all.filter(|(_, indices)| meshes.is_padded == 0 || *indices != [-1; 3])
    };
    let mut faces = large_vec(meshes.face_count as usize);
    for (face, indices) in rows() {
        if let Some(&index) = indices.iter().find(|&&index| index as usize >= vertex_count) {
            let index = index.into();
            return Err(MeshError::IndexOutOfRange { face, index, vertices: vertex_count });
        }
        faces.push(indices.map(|index| index as u32));
    }
    // SAFETY: as above.
    let vertices = unsafe { meshes.vertices.points(item, vertex_count) };
    let built = Surface::like(earlier.map(Arc::as_ref), vertices, &faces);
    built.map(Arc::new).map_err(|error| match error {
        MeshError::UnusableVertex { face, vertex } => {
            MeshError::UnusableVertex { face: rows().nth(face).map_or(face, |row| row.0), vertex }
        }
        other => other,
    })
}

impl CpuBatches {
    pub(super) unsafe fn measure_items(
        &self,
        meshes: &Meshes,
        batch: &DistanceBatch,
        search: Search,
        earlier: Option<&RefitState>,
    ) -> Result<Measured, BatchError> {
        let earlier = earlier.and_then(|state| state.downcast_ref::<Vec<Arc<Surface>>>());
        let build = |item| {
            // SAFETY: the caller answers for the arrays.
            let surface =
                unsafe { surface_of(meshes, item, earlier.and_then(|all| all.get(item))) };
            let surface = surface.map_err(|error| BatchError::Mesh { item, error })?;
            surface.prepare(Need::Signs(search.sign), self.threads)?;
            surface.prepare(Need::Bvh, self.threads)?;
            Ok(Cpu::new(surface, self.threads, self.simd))
        };
        // The first fault is reported, whichever thread was first.
        let built: Vec<_> = (0..meshes.items as usize).into_par_iter().map(build).collect();
        let cpus = built.into_iter().collect::<Result<Vec<_>, BatchError>>()?;
        let all: Vec<_> = cpus.iter().map(|cpu| (cpu as _, &*cpu.surface)).collect();
        // SAFETY: as above.
        unsafe { self.distances_to(&all, batch, search) }?;
        let surfaces: Vec<_> = cpus.into_iter().map(|cpu| cpu.surface).collect();
        let flaws = surfaces.iter().map(|surface| surface.flaws(search.sign, self.threads));
        Ok(Measured { flaws: flaws.collect::<Result<_, _>>()?, state: Some(Arc::new(surfaces)) })
    }

    /// Measures each item against its mesh, or all against the one.
    ///
    /// # Safety
    /// The batch's arrays must be on the host.
    pub unsafe fn distances_to(
        &self,
        meshes: &[(&dyn SurfaceBackend, &Surface)],
        batch: &DistanceBatch,
        search: Search,
    ) -> DeviceResult<()> {
        let rows = batch.points.rows as usize;
        let search = Search { faces: batch.jacobian.directions != 0, ..search };
        // SAFETY: the caller answers for the arrays, and each item has rows of its own.
        let measure = |item: usize| unsafe {
            let (mesh, points) = (meshes[item % meshes.len()], batch.points.item(item));
            let found = mesh.0.nearest(points, search)?;
            let padding = batch.points.length(item).map_or(f64::NAN, |_| 0.0);
            let distances = found.distance.iter().chain(std::iter::repeat(&padding));
            (item * rows..)
                .zip(distances)
                .take(rows)
                .for_each(|(at, &d)| batch.distance.set(at, d));
            if search.faces {
                self.describe(mesh, points, &found, search, batch.jacobian, item * rows, rows)?;
            }
            Ok(())
        };
        // The first item builds what all would build of a mesh that they share.
        let alone = usize::from(meshes.len() == 1).min(batch.items as usize);
        self.threads.run(|| {
            (0..alone).try_for_each(measure)?;
            (alone..batch.items as usize).into_par_iter().try_for_each(measure)
        })?
    }

    /// Writes `rows` rows of the Jacobian, from row `first` on.
    #[allow(clippy::too_many_arguments)]
    unsafe fn describe(
        &self,
        (backend, surface): (&dyn SurfaceBackend, &Surface),
        points: Points<'_>,
        found: &Found,
        search: Search,
        jacobian: Jacobian,
        first: usize,
        rows: usize,
    ) -> DeviceResult<()> {
        let direction_at = |row: usize| place::<Vec3>(jacobian.directions, first + row);
        let step = PROBE_STEP * surface.bounds.min.max_abs().max(surface.bounds.max.max_abs());
        let is_signed = search.sign != SignMethod::Unsigned;
        let on_mesh_within = if is_signed { ON_MESH * step } else { 0.0 };
        // It gives the face, feature and closest point of a row that is on the mesh.
        let write = |row: usize| {
            let (mut direction, mut corners, mut weights) = (Vec3::ZERO, [0; 3], [0.0; 3]);
            let mut on_mesh = None;
            if let Some(&face) = found.face.get(row).filter(|&&face| face != NO_FACE) {
                let (triangle, point) = (&surface.triangles[face as usize], points.at(row));
                let (feature, distance) = (triangle.closest(point).feature, found.distance[row]);
                let at;
                (at, weights) = triangle.closest_point(point, feature);
                corners = surface.faces[face as usize];
                // Over a face the normal is the direction, and near it the offset is mostly rounding.
                let (way, height) = match feature {
                    FACE => (triangle.normal, (point - at).dot(triangle.normal)),
                    _ => (direction_of(point - at), (point - at).max_abs()),
                };
                if distance.abs() > on_mesh_within && height != 0.0 {
                    direction = if (distance < 0.0) == (height < 0.0) { way } else { -way };
                } else if is_signed {
                    on_mesh = Some((row, face, feature, at));
                }
            }
            // SAFETY: the caller answers for the arrays.
            unsafe {
                direction_at(row).write(direction);
                if jacobian.corners != 0 {
                    place::<[u32; 3]>(jacobian.corners, first + row).write(corners);
                    place::<[f64; 3]>(jacobian.weights, first + row).write(weights);
                }
            }
            on_mesh
        };
        let all = (0..rows).into_par_iter().with_min_len(MIN_TASK_ROWS).with_checkpoints();
        let on_mesh: Vec<_> = all.filter_map(write).collect();
        if on_mesh.is_empty() {
            return Ok(());
        }
        surface.prepare(Need::Normals, self.threads)?;
        let normal =
            |face, feature| surface.normals().of_feature(&surface.triangles, face, feature);
        let probes = collect_large(on_mesh.par_iter().map(|&(_, face, feature, at)| {
            [at + normal(face, feature) * step, at - normal(face, feature) * step]
        }));
        let probing = Search { max_distance: f64::INFINITY, faces: false, ..search };
        let probed = backend.nearest(Vec3::as_rows(probes.as_flattened()).into(), probing)?;
        for (&(row, face, feature, _), sides) in on_mesh.iter().zip(probed.distance.chunks(2)) {
            let falls = search.sign != SignMethod::Normal && sides[0] < 0.0 && sides[1] > 0.0;
            // SAFETY: as above.
            unsafe {
                direction_at(row).write(normal(face, feature) * if falls { -1.0 } else { 1.0 })
            };
        }
        Ok(())
    }
}

pub unsafe fn add_gradients(batch: &DistanceGradients, item: usize) {
    let Jacobian { directions, corners, weights } = batch.jacobian;
    for row in 0..batch.rows as usize {
        let at = item * batch.rows as usize + row;
        // SAFETY: the caller answers for the arrays.
        unsafe {
            let direction = place::<Vec3>(directions, at).read();
            if direction == Vec3::ZERO {
                continue;
            }
            let term = term_of(direction, batch.slope.number(item, row, 0));
            batch.of_points.add(item * batch.point_step as usize + row, term);
            for corner in (3 * at..3 * at + 3).filter(|_| batch.of_vertices.start != 0) {
                let vertex = place::<u32>(corners, corner).read() as usize;
                let weight = place::<f64>(weights, corner).read();
                if weight != 0.0 {
                    batch
                        .of_vertices
                        .add(item * batch.vertex_step as usize + vertex, term * -weight);
                }
            }
        }
    }
}
