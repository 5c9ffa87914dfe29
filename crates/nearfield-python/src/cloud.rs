//! The index over a point cloud.

use std::num::NonZeroUsize;

use nearfield::gpu_arrays::{NearestArrays, WithinArrays};
use nearfield::{CloudDistanceOptions, CloudIndex, NormalOptions, Orientation, Queries};
use numpy::{IntoPyArray, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{PointArray, counts, fields, rows};
use crate::gpu::{Answer, Given, allocate, nth};
use crate::index_options;
use crate::signals::interruptible;

/// The given points, or else the cloud's own.
fn queries_of<'a>(arrays: &'a [PointArray<'_>], exclude_self: bool) -> PyResult<Queries<'a>> {
    let own = if exclude_self { Queries::OWN_EXCLUDING_SELF } else { Queries::OWN };
    arrays.first().map_or(Ok(own), |points| points.view().map(Queries::from))
}

pub fn orientation(viewpoint: Option<[f64; 3]>, axis: Option<[f64; 3]>) -> PyResult<Orientation> {
    match (viewpoint, axis) {
        (None, None) => Ok(Orientation::default()),
        (Some(point), None) => Ok(Orientation::Viewpoint(point)),
        (None, Some(axis)) => Ok(Orientation::Axis(axis)),
        (Some(_), Some(_)) => Err(PyValueError::new_err("give viewpoint or axis, not both")),
    }
}

#[pyclass(frozen, name = "CloudIndex", module = "nearfield._nearfield")]
pub struct PyCloudIndex(pub CloudIndex);

#[pymethods]
impl PyCloudIndex {
    #[new]
    fn new(
        py: Python<'_>,
        given: Given<'_>,
        device: &str,
        threads: Option<NonZeroUsize>,
    ) -> PyResult<Self> {
        let options = index_options(device, threads)?;
        match given {
            Given::Gpu(gpu) => {
                gpu.start(&[])?.run(|at| CloudIndex::from_gpu(at.points(0), options))
            }
            Given::Host(arrays) => {
                let points = nth(&arrays, 0)?.view()?;
                interruptible(py, || CloudIndex::with_options(points, options))
            }
        }
        .map(Self)
    }

    /// The cloud's own points, on the GPU of an exchange that has none.
    fn points<'py>(&self, given: Given<'py>) -> Answer<'py> {
        let Given::Gpu(gpu) = given else { return Err(PyValueError::new_err("expected a GPU")) };
        gpu.single(&[self.0.len(), 3], |at, out| self.0.points_on_gpu(at.stream, out))
    }

    fn nearest<'py>(
        &self,
        py: Python<'py>,
        given: Given<'py>,
        k: usize,
        radius: Option<f64>,
        exclude_self: bool,
    ) -> Answer<'py> {
        match given {
            Given::Gpu(gpu) => {
                let n = gpu.rows;
                let (call, out) =
                    allocate!(gpu, NearestArrays { distance: [n, k], index: [n, k], count: [n] });
                call.fill(|at| self.0.nearest_on_gpu(at.queries(exclude_self), k, radius, out))
            }
            Given::Host(arrays) => {
                let queries = queries_of(&arrays, exclude_self)?;
                let found = interruptible(py, || self.0.nearest(queries, k, radius))?;
                let shape = [found.count.len(), k];
                Ok(fields!(py,
                    distance: found.distance.into_pyarray(py).reshape(shape)?,
                    index: found.index.into_pyarray(py).reshape(shape)?,
                    count: counts(py, found.count),
                )
                .into_any())
            }
        }
    }

    fn within<'py>(
        &self,
        py: Python<'py>,
        given: Given<'py>,
        radius: f64,
        exclude_self: bool,
    ) -> Answer<'py> {
        match given {
            Given::Gpu(gpu) => {
                let counted = gpu
                    .start(&[])?
                    .run(|at| self.0.within_on_gpu(at.queries(exclude_self), radius))?;
                let entries = counted.entries();
                let (call, out) = allocate!(
                    gpu,
                    WithinArrays { offsets: [gpu.rows + 1], index: [entries], distance: [entries] }
                );
                call.fill(|_| Ok(counted.fill(out)?))
            }
            Given::Host(arrays) => {
                let queries = queries_of(&arrays, exclude_self)?;
                let found = interruptible(py, || self.0.within(queries, radius))?;
                Ok(fields!(py,
                    offsets: counts(py, found.offsets),
                    index: found.index.into_pyarray(py),
                    distance: found.distance.into_pyarray(py),
                )
                .into_any())
            }
        }
    }

    fn count_within<'py>(
        &self,
        py: Python<'py>,
        given: Given<'py>,
        radius: f64,
        exclude_self: bool,
    ) -> Answer<'py> {
        match given {
            Given::Gpu(gpu) => gpu.single(&[gpu.rows], |at, out| {
                self.0.count_within_on_gpu(at.queries(exclude_self), radius, out)
            }),
            Given::Host(arrays) => {
                let queries = queries_of(&arrays, exclude_self)?;
                Ok(counts(py, interruptible(py, || self.0.count_within(queries, radius))?)
                    .into_any())
            }
        }
    }

    fn normals<'py>(
        &self,
        py: Python<'py>,
        given: Given<'py>,
        k: usize,
        radius: Option<f64>,
        viewpoint: Option<[f64; 3]>,
        axis: Option<[f64; 3]>,
    ) -> Answer<'py> {
        let options =
            NormalOptions::default().k(k).radius(radius).orientation(orientation(viewpoint, axis)?);
        match given {
            Given::Gpu(gpu) => gpu.single(&[gpu.rows, 3], |at, out| {
                self.0.normals_on_gpu(at.queries(false), options, out)
            }),
            Given::Host(arrays) => {
                let queries = queries_of(&arrays, false)?;
                Ok(rows(py, interruptible(py, || self.0.normals(queries, options))?)?.into_any())
            }
        }
    }

    fn distance<'py>(
        &self,
        py: Python<'py>,
        given: Given<'py>,
        max_distance: Option<f64>,
        plane: Option<usize>,
    ) -> Answer<'py> {
        let options = CloudDistanceOptions::default().max_distance(max_distance).plane(plane);
        given.per_point(
            py,
            |points, out| self.0.distance_on_gpu(points, options, out),
            |points| self.0.distance(points, options),
        )
    }

    fn input<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        Ok(fields!(py, points: rows(py, interruptible(py, || self.0.to_points())?)?))
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn device(&self) -> &'static str {
        self.0.device().name()
    }

    fn memory_bytes(&self) -> usize {
        self.0.memory_bytes()
    }
}
