//! The parts of a mesh, and the options that choose among them, as plain values.

use nearfield::{ModelOptions, Part, Parts, Unit};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays::copy;

/// A part's name, type, GUID and storey.
type Labels = (String, Option<String>, Option<String>, Option<String>);

/// The package's `Division`: the parts, each face's, whether they are bodies, and the tessellation.
#[derive(Clone, Default)]
pub struct Division {
    pub parts: Parts,
    pub tessellation: Option<f64>,
}

impl<'py> FromPyObject<'_, 'py> for Division {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        type Fields<'py> = (Vec<Labels>, Option<PyReadonlyArray1<'py, u32>>, bool, Option<f64>);
        let (labels, face_part, are_bodies, tessellation): Fields<'py> = given.extract()?;
        let part = |(name, kind, guid, storey): Labels| {
            let mut part = Part::named(name);
            (part.kind, part.guid, part.storey) = (kind, guid, storey);
            part
        };
        let face_part = face_part.as_ref().map(copy).transpose()?.unwrap_or_default();
        let mut parts = Parts::new(labels.into_iter().map(part).collect(), face_part);
        parts.are_bodies = are_bodies;
        Ok(Self { parts, tessellation })
    }
}

impl<'py> IntoPyObject<'py> for Division {
    type Target = PyTuple;
    type Output = Bound<'py, PyTuple>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let Parts { list, face_part, are_bodies, .. } = self.parts;
        let face_part = (!list.is_empty()).then(|| PyArray1::from_vec(py, face_part));
        let labels = list.into_iter().map(|part| (part.name, part.kind, part.guid, part.storey));
        (Vec::from_iter(labels), face_part, are_bodies, self.tessellation).into_pyobject(py)
    }
}

/// The package's `Choice`: the patterns of the parts to read and to leave out, and the tessellation.
#[derive(Clone, FromPyObject)]
pub struct Choice(Vec<String>, Vec<String>, Option<Tessellation>);

/// A number, or a text such as `0.01mm`.
#[derive(Clone, Copy)]
struct Tessellation(f64, Option<Unit>);

impl<'py> FromPyObject<'_, 'py> for Tessellation {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        given.extract::<String>().map_or_else(|_| Ok(Self(given.extract()?, None)), |it| parse(&it))
    }
}

fn parse(text: &str) -> PyResult<Tessellation> {
    let malformed = || Err(format!("tessellation must be a length such as '0.01mm', not '{text}'"));
    let length = Unit::split_length(text).unwrap_or_else(malformed);
    length.map(|(number, unit)| Tessellation(number, unit)).map_err(PyValueError::new_err)
}

/// The number in a tessellation that is given as text, for the package to check.
#[pyfunction]
pub fn tessellation_number(text: &str) -> PyResult<f64> {
    Ok(parse(text)?.0)
}

impl From<Choice> for ModelOptions {
    fn from(Choice(parts, skip_parts, tessellation): Choice) -> Self {
        let mut options = Self::default();
        options.parts = parts;
        options.skip_parts = skip_parts;
        options.tessellation = tessellation.map(|it| it.0);
        options.tessellation_unit = tessellation.and_then(|it| it.1);
        options.spelling = Some(|name| format!("the argument `{name}`"));
        options
    }
}
