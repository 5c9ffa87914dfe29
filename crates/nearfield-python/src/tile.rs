//! Measures one file of many against an index that they share.

use std::path::PathBuf;

use nearfield::inspection::Reference;
use nearfield::{Crs, DistanceJob};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::fields;
use crate::inspection::{DeviationSettings, Index};
use crate::raise;
use crate::signals::attend;
use crate::summary::PyStatistics;

/// The reference comes with its name for messages, and with its coordinate system.
#[pyfunction]
pub fn measure_tile<'py>(
    py: Python<'py>,
    tile: PathBuf,
    output: PathBuf,
    reference: (Index<'py>, PathBuf, Option<String>),
    settings: DeviationSettings,
    extras: Vec<String>,
) -> PyResult<Bound<'py, PyDict>> {
    let (index, name, crs) = reference;
    let (options, reference) = (settings.options()?, index.reference());
    let mut job = DistanceJob::new(tile, name);
    job.output = Some(output);
    job.extras = extras.iter().map(|name| name.parse()).collect::<Result<_, _>>().map_err(raise)?;
    job.options = options;
    job.index_options = match reference {
        Reference::Mesh(mesh) => mesh.options(),
        Reference::Cloud(cloud) => cloud.options(),
        _ => job.index_options,
    };
    let crs = crs.as_deref().and_then(Crs::new);
    let done = attend(py, || job.run_against(reference, crs, nearfield::unobserved))?;
    Ok(fields!(py,
        statistics: PyStatistics(done.statistics),
        skipped: done.skipped,
        beyond: done.beyond,
        boundary: done.boundary,
        warnings: done.warnings,
    ))
}
