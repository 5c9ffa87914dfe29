//! Queries on arrays that stay on a CUDA GPU. The package makes the arrays of the results.

use std::num::NonZeroUsize;

use nearfield::gpu_arrays::{CountedRows, GpuBytes, GpuQueries};
use nearfield::{CloudDistanceOptions, CloudIndex, NormalOptions};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::cloud::{PyCloudIndex, no_self_to_exclude, orientation};
use crate::dlpack::{self, Capsule, points};
use crate::field::PyField;
use crate::mesh::{PyMeshIndex, distance_options};
use crate::signals::attend;
use crate::{index_options, raise};

/// The GPU, the address and the bytes of an array in C order that the package has made for a result.
type Place = (usize, u64, usize);

fn columns<const N: usize>(places: &[Place]) -> PyResult<[GpuBytes<'_>; N]> {
    let column = |&(gpu, start, len): &Place| {
        // SAFETY: the package keeps the array for the call, and no one else has seen it yet.
        Ok(unsafe { GpuBytes::new(dlpack::gpu(gpu)?, start, len) })
    };
    let columns: Vec<_> = places.iter().map(column).collect::<PyResult<_>>()?;
    columns.try_into().map_err(|_| PyValueError::new_err(format!("expected {N} arrays")))
}

/// Runs a call that fills the `results`, under the name `$columns`.
macro_rules! fill {
    ($py:expr, $results:expr, |$columns:ident| $call:expr) => {{
        let $columns = columns(&$results)?;
        attend($py, || $call)
    }};
}

fn unknown(query: &str) -> PyErr {
    PyValueError::new_err(format!("there is no query '{query}' of so many arrays"))
}

/// The stream that a producer must have wait for its arrays.
#[pyfunction]
pub fn gpu_stream(number: usize) -> PyResult<usize> {
    dlpack::gpu(number)?.stream_handle().map_err(|error| raise(error.into()))
}

#[pyfunction]
pub fn cloud_from_gpu(
    py: Python<'_>,
    given: Capsule<'_>,
    device: &str,
    threads: Option<NonZeroUsize>,
) -> PyResult<PyCloudIndex> {
    let (points, options) = (points(&given)?, index_options(device, threads)?);
    attend(py, || CloudIndex::from_gpu(points, options)).map(PyCloudIndex)
}

/// `limit` is a distance's cut-off, or a winding number's tolerance.
#[pyfunction]
pub fn mesh_on_gpu(
    py: Python<'_>,
    given: Vec<Capsule<'_>>,
    results: Vec<Place>,
    mesh: &PyMeshIndex,
    query: &str,
    sign: &str,
    limit: Option<f64>,
) -> PyResult<()> {
    let (mesh, options) = (&*mesh.0, distance_options(sign, limit)?);
    match (query, &given.iter().map(points).collect::<PyResult<Vec<_>>>()?[..]) {
        ("distance", &[at]) => fill!(py, results, |to| mesh.distance_on_gpu(at, options, to)),
        ("closest", &[at]) => fill!(py, results, |to| mesh.closest_on_gpu(at, options, to)),
        ("winding_number", &[at]) => {
            fill!(py, results, |to| mesh.winding_number_on_gpu(at, limit, to))
        }
        ("contains", &[at]) => fill!(py, results, |to| mesh.contains_on_gpu(at, to)),
        ("raycast", &[at, way]) => fill!(py, results, |to| mesh.raycast_on_gpu(at, way, to)),
        _ => Err(unknown(query)),
    }
}

/// What any query on a cloud may ask for.
#[derive(FromPyObject)]
pub struct CloudSettings {
    gpu: usize,
    k: Option<usize>,
    radius: Option<f64>,
    exclude_self: bool,
    viewpoint: Option<[f64; 3]>,
    axis: Option<[f64; 3]>,
}

/// The rows of `within` between its two halves.
#[pyclass(name = "CountedRows", module = "nearfield._nearfield", frozen)]
pub struct PyCountedRows(CountedRows);

#[pymethods]
impl PyCountedRows {
    fn entries(&self) -> usize {
        self.0.entries
    }

    /// The second half, on the index of the first.
    fn fill(&self, py: Python<'_>, results: Vec<Place>, cloud: &PyCloudIndex) -> PyResult<()> {
        fill!(py, results, |to| cloud.0.within_on_gpu(&self.0, to))
    }
}

/// With no array `given`, the cloud searches itself. `rows` is the first half of `within`.
#[pyfunction]
pub fn cloud_on_gpu(
    py: Python<'_>,
    given: Vec<Capsule<'_>>,
    results: Vec<Place>,
    cloud: &PyCloudIndex,
    query: &str,
    settings: CloudSettings,
) -> PyResult<Option<PyCountedRows>> {
    let CloudSettings { gpu, k, radius, exclude_self, viewpoint, axis } = settings;
    let (cloud, given) = (&cloud.0, given.first().map(points).transpose()?);
    let queries = match given {
        Some(_) if exclude_self => return Err(no_self_to_exclude()),
        Some(points) => (points.gpu, GpuQueries::Given(points)),
        None => (dlpack::gpu(gpu)?, GpuQueries::Own { exclude_self }),
    };
    match (query, given, k, radius) {
        ("nearest", _, Some(k), _) => {
            fill!(py, results, |to| cloud.nearest_on_gpu(queries, k, radius, to))
        }
        ("count_within", .., Some(radius)) => {
            fill!(py, results, |to| cloud.count_within_on_gpu(queries, radius, to))
        }
        ("rows", .., Some(radius)) => {
            let counted = attend(py, || cloud.count_rows_on_gpu(queries, radius))?;
            return Ok(Some(PyCountedRows(counted)));
        }
        ("normals", _, Some(k), _) => {
            let options = NormalOptions::default()
                .k(k)
                .radius(radius)
                .orientation(orientation(viewpoint, axis)?);
            fill!(py, results, |to| cloud.normals_on_gpu(queries, options, to))
        }
        ("distance", Some(points), ..) => {
            let options = CloudDistanceOptions::default().max_distance(radius).plane(k);
            fill!(py, results, |to| cloud.distance_on_gpu(points, options, to))
        }
        _ => Err(unknown(query)),
    }
    .map(|()| None)
}

#[pyfunction]
pub fn field_on_gpu(
    py: Python<'_>,
    given: [Capsule<'_>; 1],
    results: Vec<Place>,
    field: &PyField,
) -> PyResult<()> {
    let (points, values) = (points(&given[0])?, columns(&results)?);
    field.run(py, |sampler| sampler.values_on_gpu(points, values))
}
