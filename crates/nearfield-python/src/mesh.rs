//! The index over a triangle mesh.

use std::num::NonZeroUsize;
use std::sync::Arc;

use nearfield::gpu_arrays::{AllHitArrays, ClosestArrays, HitArrays};
use nearfield::{Closest, DistanceOptions, FacingOptions, InsertOptions, MeshIndex, RayOptions};
use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{FaceArray, PointArray, admit, counts, fields, index_rows, rows};
use crate::gpu::{Answer, Given, allocate, nth};
use crate::parts::Division;
use crate::signals::interruptible;
use crate::{index_options, raise};

pub fn distance_options(sign: &str, max_distance: Option<f64>) -> PyResult<DistanceOptions> {
    Ok(DistanceOptions::default().sign(sign.parse().map_err(raise)?).max_distance(max_distance))
}

fn closest_fields(py: Python<'_>, closest: Closest) -> Answer<'_> {
    let features: Vec<i8> = closest.feature.into_iter().map(|feature| feature as i8).collect();
    Ok(fields!(py,
        distance: closest.distance.into_pyarray(py),
        point: rows(py, closest.point)?,
        face: closest.face.into_pyarray(py),
        barycentric: rows(py, closest.barycentric)?,
        normal: rows(py, closest.normal)?,
        feature: features.into_pyarray(py),
        on_boundary: closest.on_boundary.into_pyarray(py),
        gradient: rows(py, closest.gradient)?,
    )
    .into_any())
}

#[pyclass(frozen, name = "MeshIndex", module = "nearfield._nearfield")]
pub struct PyMeshIndex(pub Arc<MeshIndex>);

#[pymethods]
impl PyMeshIndex {
    /// On a GPU, `given` has the faces too.
    #[new]
    fn new(
        py: Python<'_>,
        given: Given<'_>,
        faces: Option<FaceArray<'_>>,
        division: Division,
        device: &str,
        threads: Option<NonZeroUsize>,
    ) -> PyResult<Self> {
        let options = index_options(device, threads)?;
        let index = match given {
            Given::Gpu(gpu) => gpu
                .start(&[])?
                .run_with_faces(Some(1), |at| MeshIndex::from_gpu(at.mesh(), options)),
            Given::Host(arrays) => {
                let vertices = nth(&arrays, 0)?.view()?;
                let faces = nth(faces.as_slice(), 0)?.to_rows(vertices.len()).map_err(raise)?;
                interruptible(py, || MeshIndex::with_options(vertices, &faces, options))
            }
        };
        Ok(Self(index?.with_parts(division.parts, division.tessellation).map_err(raise)?.into()))
    }

    fn division(&self) -> Division {
        Division { parts: self.0.parts().clone(), tessellation: self.0.tessellation() }
    }

    fn moved(&self, py: Python<'_>, given: Given<'_>) -> PyResult<Self> {
        let index = match given {
            Given::Gpu(gpu) => gpu.start(&[])?.run(|at| self.0.moved_on_gpu(at.points(0))),
            Given::Host(arrays) => {
                let vertices = nth(&arrays, 0)?.view()?;
                interruptible(py, || self.0.moved(vertices))
            }
        };
        Ok(Self(index?.into()))
    }

    /// The constructor's arrays, for a pickle. A vertex that no face uses comes back as zeros.
    fn input<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let [vertex_count, face_count] = self.0.counts();
        let (mut vertices, faces) = interruptible(py, || Ok((self.0.vertices(), self.0.faces())))?;
        let unused = if vertices.len() < vertex_count { 24 * vertex_count } else { 0 };
        admit(unused + size_of_val(faces)).map_err(raise)?;
        vertices.reserve_exact(vertex_count - vertices.len());
        vertices.resize(vertex_count, [0.0; 3]);
        Ok(fields!(py,
            vertices: rows(py, vertices)?,
            faces: PyArray1::from_slice(py, faces.as_flattened()).reshape([face_count, 3])?,
        ))
    }

    fn distance<'py>(
        &self,
        py: Python<'py>,
        given: Given<'py>,
        sign: &str,
        max_distance: Option<f64>,
    ) -> Answer<'py> {
        let options = distance_options(sign, max_distance)?;
        given.per_point(
            py,
            |points, out| self.0.distance_on_gpu(points, options, out),
            |points| self.0.distance(points, options),
        )
    }

    fn closest<'py>(
        &self,
        py: Python<'py>,
        given: Given<'py>,
        sign: &str,
        max_distance: Option<f64>,
    ) -> Answer<'py> {
        let options = distance_options(sign, max_distance)?;
        match given {
            Given::Gpu(gpu) => {
                let n = gpu.rows;
                let (call, out) = allocate!(
                    gpu,
                    ClosestArrays {
                        distance: [n],
                        point: [n, 3],
                        face: [n],
                        barycentric: [n, 3],
                        normal: [n, 3],
                        feature: [n],
                        on_boundary: [n],
                        gradient: [n, 3],
                    }
                );
                call.fill(|at| self.0.closest_on_gpu(at.points(0), options, out))
            }
            Given::Host(arrays) => {
                let points = nth(&arrays, 0)?.view()?;
                closest_fields(py, interruptible(py, || self.0.closest(points, options))?)
            }
        }
    }

    fn closest_facing<'py>(
        &self,
        py: Python<'py>,
        points: PointArray<'py>,
        normals: PointArray<'py>,
        max_angle: f64,
        max_distance: Option<f64>,
    ) -> Answer<'py> {
        let options = FacingOptions::default().max_angle(max_angle).max_distance(max_distance);
        let (points, normals) = (points.view()?, normals.view()?);
        closest_fields(py, interruptible(py, || self.0.closest_facing(points, normals, options))?)
    }

    fn winding_number<'py>(
        &self,
        py: Python<'py>,
        given: Given<'py>,
        tolerance: Option<f64>,
    ) -> Answer<'py> {
        given.per_point(
            py,
            |points, out| self.0.winding_number_on_gpu(points, tolerance, out),
            |points| self.0.winding_number_within(points, tolerance),
        )
    }

    fn contains<'py>(&self, py: Python<'py>, given: Given<'py>) -> Answer<'py> {
        given.per_point(
            py,
            |points, out| self.0.contains_on_gpu(points, out),
            |points| self.0.contains(points),
        )
    }

    fn raycast<'py>(&self, py: Python<'py>, given: Given<'py>, min_distance: f64) -> Answer<'py> {
        let options = RayOptions::default().min_distance(min_distance);
        match given {
            Given::Gpu(gpu) => {
                let n = gpu.rows;
                let (call, out) = allocate!(
                    gpu,
                    HitArrays {
                        distance: [n],
                        point: [n, 3],
                        face: [n],
                        barycentric: [n, 3],
                        normal: [n, 3],
                    }
                );
                call.fill(|at| self.0.raycast_on_gpu([at.points(0), at.points(1)], options, out))
            }
            Given::Host(arrays) => {
                let origins = nth(&arrays, 0)?.view()?;
                let directions = nth(&arrays, 1)?.view()?;
                let hits = interruptible(py, || self.0.raycast_with(origins, directions, options))?;
                Ok(fields!(py,
                    distance: hits.distance.into_pyarray(py),
                    point: rows(py, hits.point)?,
                    face: hits.face.into_pyarray(py),
                    barycentric: rows(py, hits.barycentric)?,
                    normal: rows(py, hits.normal)?,
                )
                .into_any())
            }
        }
    }

    fn raycast_all<'py>(
        &self,
        py: Python<'py>,
        given: Given<'py>,
        min_distance: f64,
    ) -> Answer<'py> {
        let options = RayOptions::default().min_distance(min_distance);
        match given {
            Given::Gpu(gpu) => {
                let counted = gpu
                    .start(&[])?
                    .run(|at| self.0.raycast_all_on_gpu([at.points(0), at.points(1)], options))?;
                let n = counted.entries();
                let (call, out) = allocate!(
                    gpu,
                    AllHitArrays {
                        offsets: [gpu.rows + 1],
                        distance: [n],
                        point: [n, 3],
                        face: [n],
                        barycentric: [n, 3],
                        normal: [n, 3],
                    }
                );
                call.fill(|_| Ok(counted.fill(out)?))
            }
            Given::Host(arrays) => {
                let origins = nth(&arrays, 0)?.view()?;
                let directions = nth(&arrays, 1)?.view()?;
                let hits = interruptible(py, || self.0.raycast_all(origins, directions, options))?;
                Ok(fields!(py,
                    offsets: counts(py, hits.offsets),
                    distance: hits.distance.into_pyarray(py),
                    point: rows(py, hits.point)?,
                    face: hits.face.into_pyarray(py),
                    barycentric: rows(py, hits.barycentric)?,
                    normal: rows(py, hits.normal)?,
                )
                .into_any())
            }
        }
    }

    fn description<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let mesh = interruptible(py, || Ok(self.0.description()))?;
        Ok(fields!(py,
            triangles: mesh.triangles,
            distinct_vertices: mesh.distinct_vertices,
            min: <(f64, f64, f64)>::from(mesh.min),
            max: <(f64, f64, f64)>::from(mesh.max),
            area: mesh.area,
            closed: mesh.closed,
            inside_out: mesh.inside_out,
            shells: mesh.shells,
            boundary_edges: mesh.boundary_edges,
            non_manifold_edges: mesh.non_manifold_edges,
            degenerate_faces: mesh.degenerate_faces,
            repeated_faces: mesh.repeated_faces,
            turned_faces: mesh.turned_faces,
            solid: mesh.solid,
            solids: mesh.solids,
            sheets: mesh.sheets,
            cracks: mesh.cracks,
            holes: mesh.holes,
            self_intersecting: mesh.self_intersecting,
        ))
    }

    fn face_count(&self) -> usize {
        self.0.counts()[1]
    }

    fn is_closed(&self, py: Python<'_>) -> PyResult<bool> {
        interruptible(py, || Ok(self.0.outline().closed))
    }

    fn bounds(&self) -> [[f64; 3]; 2] {
        self.0.bounds()
    }

    fn sign_rule(&self, py: Python<'_>, sign: &str) -> PyResult<&'static str> {
        interruptible(py, || Ok(self.0.sign_rule(sign.parse()?).name()))
    }

    fn sign_summary(&self, py: Python<'_>, sign: &str) -> PyResult<String> {
        interruptible(py, || Ok(self.0.sign_summary(sign.parse()?)))
    }

    fn warnings(&self, py: Python<'_>, sign: &str) -> PyResult<Vec<String>> {
        interruptible(py, || Ok(self.0.warnings(sign.parse()?)))
    }

    fn device(&self) -> &'static str {
        self.0.device().name()
    }

    fn memory_bytes(&self) -> usize {
        self.0.memory_bytes()
    }
}

#[pyfunction]
pub fn insert_points<'py>(
    py: Python<'py>,
    vertices: PointArray<'py>,
    faces: FaceArray<'py>,
    points: PointArray<'py>,
    snap: Option<f64>,
    device: &str,
    threads: Option<NonZeroUsize>,
) -> PyResult<Bound<'py, PyDict>> {
    let options =
        InsertOptions::default().snap(snap).index_options(index_options(device, threads)?);
    let (vertices, points) = (vertices.view()?, points.view()?);
    let faces = faces.to_rows(vertices.len()).map_err(raise)?;
    let mesh = interruptible(py, || nearfield::insert_points(vertices, &faces, points, options))?;
    Ok(fields!(py,
        vertices: rows(py, mesh.vertices)?,
        faces: index_rows(py, &mesh.faces)?,
        vertex: mesh.vertex.into_pyarray(py),
        changed_faces: PyArray1::from_iter(py, mesh.changed_faces.into_iter().map(i64::from)),
        snap: mesh.snap,
    ))
}
