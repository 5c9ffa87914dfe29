//! What inputs declare about their coordinates, as plain values that can be pickled.

use std::path::PathBuf;

use nearfield::{Crs, Declaration, Declared, TextOptions, Unit, UnitOptions, Units};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::{declared, raise};

/// The package's `Declaration`: the coordinate system, the metres in the horizontal and in the
/// vertical unit, and the scanners.
#[derive(Clone, FromPyObject, IntoPyObject)]
pub struct Plain(Option<String>, Option<(f64, f64)>, Vec<[f64; 3]>);

impl From<Declaration> for Plain {
    fn from(Declaration { crs, units, scanners, .. }: Declaration) -> Self {
        let metres = units.map(|units| (units.horizontal.metres(), units.vertical.metres()));
        Self(crs.map(|crs| crs.text().into()), metres, scanners)
    }
}

impl From<Plain> for Declaration {
    fn from(Plain(crs, metres, scanners): Plain) -> Self {
        let units = metres.and_then(|(horizontal, vertical)| {
            let [horizontal, vertical] = [horizontal, vertical].map(Unit::from_metres);
            Some(Units { horizontal: horizontal?, vertical: vertical? })
        });
        Self { format: None, crs: crs.as_deref().and_then(Crs::new), units, scanners }
    }
}

/// That of a coordinate system.
#[pyfunction]
pub fn declaration(crs: Option<&str>) -> Plain {
    Declaration::from(crs.and_then(Crs::new)).into()
}

#[pyfunction]
pub fn read_declaration(py: Python<'_>, path: PathBuf) -> PyResult<Plain> {
    let read = py.detach(|| Declaration::read(&path, &TextOptions::default()));
    Ok(read.map_err(raise)?.into())
}

/// The metres in the unit of measuring, and the factors for x, y and z of each named input.
#[pyfunction]
pub fn reconcile(
    inputs: Vec<(PathBuf, Plain)>,
    keywords: Bound<'_, PyDict>,
    fixed: Option<f64>,
) -> PyResult<(Option<f64>, Vec<[f64; 3]>)> {
    let options: UnitOptions = declared::options(&keywords)?;
    let inputs: Vec<_> = inputs.into_iter().map(|(name, own)| (name, own.into())).collect();
    let inputs: Vec<_> = inputs.iter().map(|(name, own)| Declared::unedited(name, own)).collect();
    let found = options.reconcile(&inputs, fixed.and_then(Unit::from_metres)).map_err(raise)?;
    let factors = found.stretches.iter().map(|stretch| stretch.apply([1.0; 3])).collect();
    Ok((found.unit.map(Unit::metres), factors))
}

#[pyfunction]
pub fn metres_in(unit: &str) -> PyResult<f64> {
    Ok(unit.parse::<Unit>().map_err(PyValueError::new_err)?.metres())
}

/// The symbol of the unit of so many metres, and the text of a system that has only this unit.
#[pyfunction]
pub fn unit_of(metres: f64) -> Option<(String, String)> {
    Unit::from_metres(metres).map(|unit| (unit.to_string(), Crs::local(unit.into()).text().into()))
}

#[pyfunction]
pub fn is_geographic(crs: &str) -> bool {
    Crs::new(crs).is_some_and(|crs| crs.is_geographic())
}

#[pyfunction]
pub fn marks_withheld(name: &str) -> bool {
    nearfield::marks_withheld(name)
}

/// The places of a normal's three parts among the names of some attributes that are floats.
#[pyfunction]
pub fn find_normal(names: Vec<String>) -> Option<[usize; 3]> {
    nearfield::front_end::find_normal(&names)
}
