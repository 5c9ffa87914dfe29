//! The index over a point cloud.

use std::num::NonZeroUsize;

use nearfield::gpu_arrays::{NearestArrays, PairArrays, WithinArrays};
use nearfield::{
    Cell, CloudDistanceOptions, CloudIndex, NormalOptions, Orientation, Queries, Radius,
};
use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat};

use crate::arrays::{PointArray, copy, counts, fields, rows};
use crate::gpu::{Answer, Column, Given, allocate, nth};
use crate::signals::interruptible;
use crate::{index_options, raise};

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

/// One radius, or a copy of one for each query, which no other thread can change.
pub enum Radii {
    Same(f64),
    Each(Vec<f64>),
}

impl<'py> FromPyObject<'_, 'py> for Radii {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if given.is_instance_of::<PyFloat>() {
            return given.extract().map(Self::Same);
        }
        copy(&given.extract::<PyReadonlyArray1<'_, f64>>()?).map(Self::Each)
    }
}

impl Radii {
    fn view(&self) -> Radius<'_> {
        match self {
            Self::Same(radius) => (*radius).into(),
            Self::Each(radii) => radii.into(),
        }
    }
}

/// The lattice vectors, and which of them are periodic.
type GivenCell = ([[f64; 3]; 3], [bool; 3]);

fn shifts<'py>(py: Python<'py>, shift: Vec<[i32; 3]>, shape: &[usize]) -> Answer<'py> {
    Ok(shift.into_flattened().into_pyarray(py).reshape(shape)?.into_any())
}

#[pyclass(frozen, name = "CloudIndex", module = "nearfield._nearfield")]
pub struct PyCloudIndex(pub CloudIndex);

impl PyCloudIndex {
    fn shift_column<'a>(&self, shape: &'a [usize]) -> Option<Column<'a>> {
        self.0.cell().map(|_| ("shift", shape, "int32"))
    }
}

#[pymethods]
impl PyCloudIndex {
    #[new]
    #[pyo3(signature = (given, device, threads, cell = None))]
    fn new(
        py: Python<'_>,
        given: Given<'_>,
        device: &str,
        threads: Option<NonZeroUsize>,
        cell: Option<GivenCell>,
    ) -> PyResult<Self> {
        let cell = cell
            .map(|(vectors, periodic)| Cell::new(vectors, periodic))
            .transpose()
            .map_err(raise)?;
        let options = index_options(device, threads)?;
        match given {
            Given::Gpu(gpu) => {
                gpu.start(&[])?.run(|at| CloudIndex::from_gpu(at.points(0), cell, options))
            }
            Given::Host(arrays) => {
                let points = nth(&arrays, 0)?.view()?;
                interruptible(py, || match cell {
                    Some(cell) => CloudIndex::periodic(points, cell, options),
                    None => CloudIndex::with_options(points, options),
                })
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
        radius: Option<Radii>,
        exclude_self: bool,
    ) -> Answer<'py> {
        let radius = radius.as_ref().map_or(f64::INFINITY.into(), Radii::view);
        match given {
            Given::Gpu(gpu) => {
                let n = gpu.rows;
                let shape = [n, k, 3];
                let (call, out) = allocate!(
                    gpu,
                    NearestArrays { distance: [n, k], index: [n, k], count: [n] },
                    self.shift_column(&shape)
                );
                // SAFETY: the column has this type, and is taken once.
                let shift = self.0.cell().map(|_| unsafe { call.column("shift") });
                call.fill(|at| {
                    self.0.nearest_on_gpu(at.queries(exclude_self), k, radius, out, shift)
                })
            }
            Given::Host(arrays) => {
                let queries = queries_of(&arrays, exclude_self)?;
                let found = interruptible(py, || self.0.nearest_within(queries, k, radius))?;
                let shape = [found.count.len(), k];
                let fields = fields!(py,
                    distance: found.distance.into_pyarray(py).reshape(shape)?,
                    index: found.index.into_pyarray(py).reshape(shape)?,
                    count: counts(py, found.count),
                );
                if self.0.cell().is_some() {
                    fields.set_item("shift", shifts(py, found.shift, &[shape[0], k, 3])?)?;
                }
                Ok(fields.into_any())
            }
        }
    }

    fn within<'py>(
        &self,
        py: Python<'py>,
        given: Given<'py>,
        radius: Radii,
        exclude_self: bool,
    ) -> Answer<'py> {
        let radius = radius.view();
        match given {
            Given::Gpu(gpu) => {
                let counted = gpu
                    .start(&[])?
                    .run(|at| self.0.within_on_gpu(at.queries(exclude_self), radius))?;
                let entries = counted.entries();
                let shape = [entries, 3];
                let (call, out) = allocate!(
                    gpu,
                    WithinArrays { offsets: [gpu.rows + 1], index: [entries], distance: [entries] },
                    self.shift_column(&shape)
                );
                // SAFETY: the column has this type, and is taken once.
                let shift = self.0.cell().map(|_| unsafe { call.column("shift") });
                call.fill(|_| Ok(counted.fill(out, shift)?))
            }
            Given::Host(arrays) => {
                let queries = queries_of(&arrays, exclude_self)?;
                let found = interruptible(py, || self.0.within(queries, radius))?;
                let shape = [found.index.len(), 3];
                let fields = fields!(py,
                    offsets: counts(py, found.offsets),
                    index: found.index.into_pyarray(py),
                    distance: found.distance.into_pyarray(py),
                );
                if self.0.cell().is_some() {
                    fields.set_item("shift", shifts(py, found.shift, &shape)?)?;
                }
                Ok(fields.into_any())
            }
        }
    }

    fn pairs<'py>(
        &self,
        py: Python<'py>,
        given: Given<'py>,
        radius: f64,
        full: bool,
    ) -> Answer<'py> {
        match given {
            Given::Gpu(gpu) => {
                let counted =
                    gpu.start(&[])?.run(|at| self.0.pairs_on_gpu(at.stream, radius, full))?;
                let n = counted.pairs();
                let (call, out) = allocate!(
                    gpu,
                    PairArrays { first: [n], second: [n], distance: [n], shift: [n, 3] }
                );
                call.fill(|at| Ok(counted.fill(at.stream, out)?))
            }
            Given::Host(_) => {
                let found = interruptible(py, || self.0.pairs(radius, full))?;
                let shape = [found.len(), 3];
                Ok(fields!(py,
                    first: found.first.into_pyarray(py),
                    second: found.second.into_pyarray(py),
                    distance: found.distance.into_pyarray(py),
                    shift: shifts(py, found.shift, &shape)?,
                )
                .into_any())
            }
        }
    }

    fn count_within<'py>(
        &self,
        py: Python<'py>,
        given: Given<'py>,
        radius: Radii,
        exclude_self: bool,
    ) -> Answer<'py> {
        let radius = radius.view();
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
