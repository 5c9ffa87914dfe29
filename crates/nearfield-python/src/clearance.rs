//! Mesh against mesh.

use nearfield::Clearance;
use numpy::{IntoPyArray, PyReadonlyArray3};
use pyo3::prelude::*;

use crate::arrays::{fields, rows};
use crate::gpu::Answer;
use crate::mesh::PyMeshIndex;
use crate::signals::interruptible;

type Matrix = [[f64; 4]; 4];
/// The fields of a `Clearance`, in their order.
type Fields = (f64, [f64; 3], [f64; 3], i64, i64, bool);

#[pyfunction]
fn clearance(
    py: Python<'_>,
    index: &PyMeshIndex,
    other: &PyMeshIndex,
    transform: Option<Matrix>,
    surfaces_only: bool,
) -> PyResult<Fields> {
    let Clearance { distance, point, other_point, face, other_face, intersects, .. } =
        interruptible(py, || index.0.clearance_with(&other.0, transform, surfaces_only))?;
    Ok((distance, point, other_point, face, other_face, intersects))
}

/// The `transforms` are (n, 4, 4), in C order.
#[pyfunction]
fn clearance_along<'py>(
    py: Python<'py>,
    index: &PyMeshIndex,
    other: &PyMeshIndex,
    transforms: PyReadonlyArray3<'py, f64>,
    surfaces_only: bool,
) -> Answer<'py> {
    let transforms: &[Matrix] = transforms.as_slice()?.as_chunks().0.as_chunks().0;
    let found =
        interruptible(py, || index.0.clearance_along_with(&other.0, transforms, surfaces_only))?;
    macro_rules! column {
        ($field:ident) => {
            Vec::from_iter(found.iter().map(|row| row.$field))
        };
    }
    Ok(fields!(py,
        distance: column!(distance).into_pyarray(py),
        point: rows(py, column!(point))?,
        other_point: rows(py, column!(other_point))?,
        face: column!(face).into_pyarray(py),
        other_face: column!(other_face).into_pyarray(py),
        intersects: column!(intersects).into_pyarray(py),
    )
    .into_any())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(clearance, module)?)?;
    module.add_function(wrap_pyfunction!(clearance_along, module)?)
}
