//! The compiled part of the Python package. `python/nearfield` checks and converts the arguments,
//! and documents them.

mod arrays;
mod batches;
mod clearance;
mod cloud;
mod declared;
mod dlpack;
mod farthest;
mod field;
mod files;
mod gpu;
mod grid;
mod inspection;
mod mesh;
mod parts;
mod picture;
mod signals;
mod spatial;
mod summary;
mod tile;
mod tiles;
mod units;

use std::ffi::OsString;
use std::num::NonZeroUsize;

use nearfield::{Error, FileErrorKind, IndexOptions, NormalOptions};
use pyo3::exceptions::{PyFileExistsError, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

fn raise(error: Error) -> PyErr {
    match error {
        Error::Device(message) => PyRuntimeError::new_err(message),
        Error::Memory(_) => PyMemoryError::new_err(error.to_string()),
        Error::Cancelled => signals::raised(),
        Error::File(error) => match error.kind() {
            FileErrorKind::Os(kind) => std::io::Error::new(kind, error.to_string()).into(),
            FileErrorKind::Exists => {
                PyFileExistsError::new_err(format!("{error}; overwrite=True replaces it"))
            }
            _ => PyValueError::new_err(error.to_string()),
        },
        other => PyValueError::new_err(other.to_string()),
    }
}

fn index_options(device: &str, threads: Option<NonZeroUsize>) -> PyResult<IndexOptions> {
    Ok(IndexOptions::default().device(device.parse().map_err(raise)?).threads(threads))
}

#[pyfunction]
fn devices(py: Python<'_>) -> Vec<(&'static str, bool, String)> {
    let all = py.detach(nearfield::devices).into_iter();
    all.map(|status| (status.device.name(), status.available, status.description)).collect()
}

/// Runs the `nearfield` command, which takes over the process.
#[pyfunction]
fn command(py: Python<'_>, words: Vec<OsString>) -> u8 {
    py.detach(|| nearfield_cli::run(words))
}

#[pymodule]
fn _nearfield(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // Every call needs it, and an import in a call that is short of memory fails obscurely.
    module.py().import("threading")?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("NORMAL_K", NormalOptions::default().k)?;
    module.add("LARGEST_COORDINATE", nearfield::LARGEST_COORDINATE)?;
    module.add("CUDA_HEADER", nearfield::field::CudaField::HEADER)?;
    module.add("TASKS", inspection::tasks(module.py())?)?;
    module.add_class::<summary::PyStatistics>()?;
    module.add_class::<inspection::PyTask>()?;
    module.add_class::<cloud::PyCloudIndex>()?;
    module.add_class::<mesh::PyMeshIndex>()?;
    module.add_class::<field::PyField>()?;
    module.add_class::<grid::PyGrid>()?;
    module.add_class::<picture::PyLayer>()?;
    module.add_class::<picture::PyPicture>()?;
    module.add_class::<files::CloudReader>()?;
    module.add_class::<files::CloudWriter>()?;
    module.add_class::<files::Metadata>()?;
    module.add_function(wrap_pyfunction!(files::read, module)?)?;
    module.add_function(wrap_pyfunction!(files::write_mesh, module)?)?;
    module.add_function(wrap_pyfunction!(mesh::insert_points, module)?)?;
    module.add_function(wrap_pyfunction!(grid::marching_cubes, module)?)?;
    module.add_function(wrap_pyfunction!(picture::render, module)?)?;
    module.add("GpuMemoryError", module.py().get_type::<gpu::GpuMemoryError>())?;
    module.add_function(wrap_pyfunction!(gpu::gpu_stream, module)?)?;
    module.add("MAX_ITEMS", nearfield::batches::MAX_ITEMS)?;
    module.add_class::<batches::PyRefitState>()?;
    module.add_function(wrap_pyfunction!(batches::batch_neighbors, module)?)?;
    module.add_function(wrap_pyfunction!(batches::batch_neighbor_gradients, module)?)?;
    module.add_function(wrap_pyfunction!(batches::batch_farthest, module)?)?;
    module.add_function(wrap_pyfunction!(batches::batch_count_edges, module)?)?;
    module.add_function(wrap_pyfunction!(batches::batch_fill_edges, module)?)?;
    module.add_function(wrap_pyfunction!(batches::admit_edges, module)?)?;
    module.add_function(wrap_pyfunction!(batches::batch_distances, module)?)?;
    module.add_function(wrap_pyfunction!(batches::batch_distance_gradients, module)?)?;
    module.add_function(wrap_pyfunction!(batches::keep_with_graph, module)?)?;
    module.add_function(wrap_pyfunction!(tile::read_reference, module)?)?;
    module.add_function(wrap_pyfunction!(tile::companions, module)?)?;
    module.add_function(wrap_pyfunction!(tile::printable, module)?)?;
    module.add_function(wrap_pyfunction!(tile::check_tiles, module)?)?;
    module.add_function(wrap_pyfunction!(tile::tolerance_in, module)?)?;
    module.add_function(wrap_pyfunction!(tile::is_model, module)?)?;
    module.add_function(wrap_pyfunction!(tile::tessellation_for, module)?)?;
    module.add_function(wrap_pyfunction!(parts::tessellation_number, module)?)?;
    module.add_function(wrap_pyfunction!(tile::measure_tile, module)?)?;
    module.add_function(wrap_pyfunction!(units::declaration, module)?)?;
    module.add_function(wrap_pyfunction!(units::read_declaration, module)?)?;
    module.add_function(wrap_pyfunction!(units::reconcile, module)?)?;
    module.add_function(wrap_pyfunction!(units::metres_in, module)?)?;
    module.add_function(wrap_pyfunction!(units::unit_of, module)?)?;
    module.add_function(wrap_pyfunction!(units::is_geographic, module)?)?;
    module.add_function(wrap_pyfunction!(units::marks_withheld, module)?)?;
    module.add_function(wrap_pyfunction!(units::find_normal, module)?)?;
    module.add_function(wrap_pyfunction!(tile::needs_sides, module)?)?;
    module.add_function(wrap_pyfunction!(tile::sample_sides, module)?)?;
    module.add_function(wrap_pyfunction!(tile::count_wrong_sides, module)?)?;
    clearance::register(module)?;
    farthest::register(module)?;
    spatial::register(module)?;
    tiles::register(module)?;
    module.add_function(wrap_pyfunction!(command, module)?)?;
    module.add_function(wrap_pyfunction!(devices, module)?)
}
