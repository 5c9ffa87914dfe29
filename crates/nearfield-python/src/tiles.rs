//! Several files as one input.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use nearfield::Tiles;
use pyo3::prelude::*;

use crate::raise;

/// A path that stands for several while this lives.
#[pyclass(frozen, module = "nearfield._nearfield")]
struct TileList(Tiles);

#[pymethods]
impl TileList {
    #[new]
    fn new(py: Python<'_>, paths: Vec<PathBuf>) -> PyResult<Self> {
        py.detach(|| Tiles::new(paths)).map(Self).map_err(raise)
    }

    fn __fspath__(&self) -> &OsStr {
        self.0.as_ref()
    }
}

/// The path and the message of each tile that was left out.
type Failures = Vec<(OsString, String)>;

/// What `work` returns, and the tiles that it has left out.
#[pyfunction]
fn skipping_failed_tiles(work: Bound<'_, PyAny>) -> PyResult<(Bound<'_, PyAny>, Failures)> {
    let (done, failed) = Tiles::skipping_failed(|| work.call0());
    Ok((done?, failed.into_iter().map(|tile| (tile.path.into(), tile.error.to_string())).collect()))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<TileList>()?;
    module.add_function(wrap_pyfunction!(skipping_failed_tiles, module)?)
}
