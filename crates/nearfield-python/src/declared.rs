//! Converts the options and results that the engine declares, from and to Python.
//!
//! ```text
//! let options: CompareOptions = declared::options(&keywords)?;
//! declared::result(py, inspection::compare(a, b, &options, unobserved)?)
//! ```
//!
//! - [`options`] reads a dictionary of keywords as the user gave them. One that is missing keeps
//!   its default, and one that the options do not declare is ignored. Fields that are declared
//!   without `=> { ... }`, such as `report`, `transform`, `orientation`, `outliers` and
//!   `index_options`, are the caller's to set. `Outliers` can be read from the same dictionary.
//! - [`plain`] gives the keywords as built-in values, for a record or a report's command.
//! - [`defaults`] gives the defaults, for the signatures.
//! - [`result`] gives a dictionary of all the fields, of which Python's class takes its own. A
//!   `summary` is merged into it, and any other record is a dictionary in turn. Arrays are moved,
//!   not copied.

use std::path::PathBuf;

use nearfield::Polygon;
use nearfield::declared::{Array, Kind, Options, Output, Setting, Value};
use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};

use crate::arrays::counts;
use crate::raise;
use crate::summary::{PyStatistics, check};

pub fn options<O: Options>(keywords: &Bound<'_, PyDict>) -> PyResult<O> {
    let mut options = O::default();
    for setting in O::settings() {
        if let Some(given) = keywords.get_item(setting.name)? {
            (setting.set)(&mut options, value_of(&setting, &given)?).map_err(raise)?;
        }
    }
    Ok(options)
}

/// A copy of the keywords, in which those that `O` declares have been converted.
pub fn plain<'py, O: Options>(keywords: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyDict>> {
    let plain = keywords.copy()?;
    for setting in O::settings() {
        if let Some(given) = keywords.get_item(setting.name)? {
            plain.set_item(setting.name, built_in(keywords.py(), value_of(&setting, &given)?)?)?;
        }
    }
    Ok(plain)
}

pub fn defaults<O: Options>(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    let defaults = PyDict::new(py);
    for setting in O::settings() {
        defaults.set_item(setting.name, built_in(py, (setting.get)(&O::default()))?)?;
    }
    Ok(defaults)
}

/// The keyword `polygon`, as the package's `as_polygon` gives it.
pub fn polygon(keywords: &Bound<'_, PyDict>) -> PyResult<Option<Polygon>> {
    let Some(given) = keywords.get_item("polygon")?.filter(|given| !given.is_none()) else {
        return Ok(None);
    };
    let polygon = if given.is_instance_of::<PyDict>() {
        given.py().import("json")?.call_method1("dumps", (given,))?.extract::<String>()?.parse()
    } else if given.is_instance_of::<PyList>() {
        Polygon::new(vec![given.extract()?])
    } else {
        Polygon::read(given.extract::<PathBuf>()?)
    };
    polygon.map(Some).map_err(raise)
}

/// The package's own conversions word the errors, so that all its functions refuse alike.
fn value_of<O>(setting: &Setting<O>, given: &Bound<'_, PyAny>) -> PyResult<Value> {
    let name = setting.name;
    let numbers = given.py().import("nearfield._numbers")?;
    let numpy = given.py().import("numpy")?;
    let real = |number: &Bound<'_, PyAny>| -> PyResult<f64> {
        numbers.call_method1("real", (number, name))?.extract()
    };
    Ok(match setting.kind {
        _ if given.is_none() && setting.is_optional => Value::None,
        Kind::Flag => Value::Flag(given.is_truthy()?),
        Kind::Whole(least, most) => {
            Value::Whole(numbers.call_method1("whole", (given, name, least, most))?.extract()?)
        }
        Kind::Tolerance | Kind::Text if given.is_instance_of::<PyString>() => {
            Value::Name(given.extract()?)
        }
        Kind::Text => {
            return Err(PyTypeError::new_err(format!("{name} must be text, not {given:?}")));
        }
        Kind::Tolerance if numpy.call_method1("iterable", (given,))?.is_truthy()? => {
            let form = "one number, or a lower and an upper limit";
            let ends = numbers.call_method1("several", (given, name, form, 2))?;
            Value::Range(real(&ends.get_item(0)?)?, real(&ends.get_item(1)?)?)
        }
        Kind::Number | Kind::Share | Kind::Tolerance => Value::Number(real(given)?),
        Kind::Numbers if given.is_none() => Value::Numbers(Vec::new()),
        Kind::Numbers => {
            let items = numpy.call_method1("ravel", (given,))?.call_method0("tolist")?;
            Value::Numbers(items.try_iter()?.map(|item| real(&item?)).collect::<PyResult<_>>()?)
        }
        Kind::Name(names) => Value::Name(given.extract().map_err(|_| {
            PyTypeError::new_err(format!(
                "{name} must be one of {}, not {given:?}",
                names.join(", ")
            ))
        })?),
    })
}

fn built_in(py: Python<'_>, value: Value) -> PyResult<Bound<'_, PyAny>> {
    match value {
        Value::None => Ok(py.None().into_bound(py)),
        Value::Flag(flag) => flag.into_bound_py_any(py),
        Value::Whole(count) => count.into_bound_py_any(py),
        Value::Number(number) => number.into_bound_py_any(py),
        Value::Numbers(numbers) => numbers.into_bound_py_any(py),
        Value::Range(lower, upper) => (lower, upper).into_bound_py_any(py),
        Value::Name(name) => name.into_bound_py_any(py),
    }
}

pub fn result(py: Python<'_>, result: impl Into<Output>) -> PyResult<Bound<'_, PyAny>> {
    match result.into() {
        Output::None | Output::Omitted | Output::Page(_) => Ok(py.None().into_bound(py)),
        Output::Flag(flag) => flag.into_bound_py_any(py),
        Output::Count(count) => count.into_bound_py_any(py),
        Output::Number(number) => number.into_bound_py_any(py),
        Output::Text(text) => text.into_bound_py_any(py),
        Output::Tuple(numbers) => Ok(PyTuple::new(py, numbers)?.into_any()),
        Output::List(items) => {
            let list = PyList::empty(py);
            items.into_iter().try_for_each(|item| list.append(self::result(py, item)?))?;
            Ok(list.into_any())
        }
        Output::Record(fields) | Output::Inline(fields) => {
            let record = PyDict::new(py);
            for (name, field) in fields {
                record.set_item(name, self::result(py, field)?)?;
            }
            Ok(record.into_any())
        }
        Output::Array(array, width) => {
            let flat = match array {
                Array::Numbers(values) => values.into_pyarray(py).into_any(),
                Array::Counts(values) => counts(py, values).into_any(),
                Array::Flags(values) => values.into_pyarray(py).into_any(),
                Array::Codes(values) => values.into_pyarray(py).into_any(),
            };
            if width == 1 { Ok(flat) } else { flat.call_method1("reshape", (-1, width)) }
        }
        Output::Transform(transform) => {
            let flat = PyArray1::from_slice(py, transform.rows().as_flattened());
            Ok(flat.reshape([4, 4])?.into_any())
        }
        Output::Statistics(statistics) => PyStatistics(*statistics).into_bound_py_any(py),
        Output::Check(verdict) => check(py, verdict)?.into_bound_py_any(py),
    }
}
