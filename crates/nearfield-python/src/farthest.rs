//! Farthest point sampling of an index.

use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::cloud::PyCloudIndex;
use crate::gpu::{Answer, Given};
use crate::signals::interruptible;

/// `given` has no arrays, and only says where the result is to be.
#[pyfunction]
fn farthest<'py>(
    py: Python<'py>,
    cloud: &PyCloudIndex,
    given: Given<'py>,
    count: usize,
    start: usize,
) -> Answer<'py> {
    let cloud = &cloud.0;
    match given {
        // A count that is too large is to be named, and not to exhaust the memory first.
        Given::Gpu(gpu) => gpu.single(&[count.min(cloud.len())], |at, out| {
            cloud.farthest_on_gpu(at.stream, count, start, out)
        }),
        Given::Host(_) => {
            Ok(interruptible(py, || cloud.farthest(count, start))?.into_pyarray(py).into_any())
        }
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(farthest, module)?)
}
