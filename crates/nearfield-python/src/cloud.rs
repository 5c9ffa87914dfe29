//! The index over a point cloud.

use std::num::NonZeroUsize;

use nearfield::{CloudDistanceOptions, CloudIndex, NormalOptions, Orientation, Queries};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{PointArray, counts, fields, rows};
use crate::index_options;
use crate::signals::attend;

/// The given points, or else the cloud's own.
fn queries_of<'a>(given: Option<&'a PointArray<'_>>, exclude_self: bool) -> PyResult<Queries<'a>> {
    match (given, exclude_self) {
        (None, false) => Ok(Queries::OWN),
        (None, true) => Ok(Queries::OWN_EXCLUDING_SELF),
        (Some(points), false) => Ok(points.view()?.into()),
        (Some(_), true) => Err(no_self_to_exclude()),
    }
}

pub fn no_self_to_exclude() -> PyErr {
    PyValueError::new_err(
        "exclude_self needs queries=None: only the cloud's own points have an index in it",
    )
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
        points: PointArray<'_>,
        device: &str,
        threads: Option<NonZeroUsize>,
    ) -> PyResult<Self> {
        let (points, options) = (points.view()?, index_options(device, threads)?);
        attend(py, || CloudIndex::with_options(points, options)).map(Self)
    }

    fn nearest<'py>(
        &self,
        py: Python<'py>,
        queries: Option<PointArray<'py>>,
        k: usize,
        radius: Option<f64>,
        exclude_self: bool,
    ) -> PyResult<Bound<'py, PyDict>> {
        let queries = queries_of(queries.as_ref(), exclude_self)?;
        let found = attend(py, || self.0.nearest(queries, k, radius))?;
        let shape = [found.count.len(), k];
        Ok(fields!(py,
            distance: found.distance.into_pyarray(py).reshape(shape)?,
            index: found.index.into_pyarray(py).reshape(shape)?,
            count: counts(py, found.count),
        ))
    }

    fn within<'py>(
        &self,
        py: Python<'py>,
        queries: Option<PointArray<'py>>,
        radius: f64,
        exclude_self: bool,
    ) -> PyResult<Bound<'py, PyDict>> {
        let queries = queries_of(queries.as_ref(), exclude_self)?;
        let found = attend(py, || self.0.within(queries, radius))?;
        Ok(fields!(py,
            offsets: counts(py, found.offsets),
            index: found.index.into_pyarray(py),
            distance: found.distance.into_pyarray(py),
        ))
    }

    fn count_within<'py>(
        &self,
        py: Python<'py>,
        queries: Option<PointArray<'py>>,
        radius: f64,
        exclude_self: bool,
    ) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let queries = queries_of(queries.as_ref(), exclude_self)?;
        Ok(counts(py, attend(py, || self.0.count_within(queries, radius))?))
    }

    fn normals<'py>(
        &self,
        py: Python<'py>,
        queries: Option<PointArray<'py>>,
        k: usize,
        radius: Option<f64>,
        viewpoint: Option<[f64; 3]>,
        axis: Option<[f64; 3]>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let queries = queries_of(queries.as_ref(), false)?;
        let options =
            NormalOptions::default().k(k).radius(radius).orientation(orientation(viewpoint, axis)?);
        rows(py, attend(py, || self.0.normals(queries, options))?)
    }

    fn distance<'py>(
        &self,
        py: Python<'py>,
        points: PointArray<'py>,
        max_distance: Option<f64>,
        plane: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let points = points.view()?;
        let options = CloudDistanceOptions::default().max_distance(max_distance).plane(plane);
        Ok(attend(py, || self.0.distance(points, options))?.into_pyarray(py))
    }

    fn input<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        Ok(fields!(py, points: rows(py, attend(py, || self.0.to_points())?)?))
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
