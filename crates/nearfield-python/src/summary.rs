//! Statistics and verdicts.

use std::num::NonZeroUsize;

use nearfield::inspection::Check;
use nearfield::{Statistics, Tolerance};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::fields;
use crate::{index_options, raise};

#[derive(FromPyObject)]
pub enum Limits {
    Symmetric(f64),
    Both(f64, f64),
}

fn tolerance(limits: Option<Limits>) -> PyResult<Option<Tolerance>> {
    let checked = limits.map(|limits| match limits {
        Limits::Symmetric(limit) => Tolerance::symmetric(limit),
        Limits::Both(lower, upper) => Tolerance::new(lower, upper),
    });
    checked.transpose().map_err(raise)
}

pub fn check(py: Python<'_>, check: Option<Check>) -> PyResult<Option<Bound<'_, PyDict>>> {
    let Some(check) = check else { return Ok(None) };
    Ok(Some(fields!(py,
        tolerance: (check.tolerance.lower, check.tolerance.upper),
        within: check.within,
        above: check.above,
        below: check.below,
        total: check.total,
        share: check.share(),
        required: check.required,
        passed: check.passed,
        cause: check.cause,
    )))
}

#[pyclass(frozen, name = "Statistics", module = "nearfield._nearfield")]
pub struct PyStatistics(pub Statistics);

#[pymethods]
impl PyStatistics {
    #[new]
    fn new(
        py: Python<'_>,
        values: PyReadonlyArray1<'_, f64>,
        device: &str,
        threads: Option<NonZeroUsize>,
        limits: Option<Limits>,
    ) -> PyResult<Self> {
        let values = values.as_slice()?;
        let options = index_options(device, threads)?;
        let mut statistics = Statistics::with_tolerance(tolerance(limits)?);
        py.detach(|| statistics.add_on(values, options)).map_err(raise)?;
        Ok(Self(statistics))
    }

    #[staticmethod]
    fn from_words(words: Vec<u64>) -> PyResult<Self> {
        Statistics::from_words(&words).map(Self).map_err(raise)
    }

    fn to_words(&self) -> Vec<u64> {
        self.0.to_words()
    }

    fn merged(&self, other: &Self) -> Self {
        let mut both = self.0.clone();
        both.merge(&other.0);
        Self(both)
    }

    /// So many of the values within the tolerance count as below and above it instead.
    fn counting_as_out(&self, counts: [u64; 2]) -> Self {
        let mut counted = self.0.clone();
        counted.count_as_out(counts);
        Self(counted)
    }

    fn check<'py>(
        &self,
        py: Python<'py>,
        beyond: u64,
        left_out: u64,
        required: Option<f64>,
    ) -> PyResult<Option<Bound<'py, PyDict>>> {
        let found = Check::new(&self.0, beyond, required);
        check(py, found.map(|found| found.unless_most_are_unmeasured(left_out)))
    }

    fn figures<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        Ok(fields!(py,
            count: self.0.count(),
            min: self.0.min(),
            max: self.0.max(),
            mean: self.0.mean(),
            rms: self.0.rms(),
            std: self.0.std(),
            positive_mean: self.0.positive_mean(),
            negative_mean: self.0.negative_mean(),
        ))
    }

    fn percentile(&self, percent: f64) -> f64 {
        self.0.percentile(percent)
    }

    fn histogram(&self, bars: usize) -> Vec<(f64, f64, u64)> {
        self.0.histogram(bars).into_iter().map(|bin| (bin.low, bin.high, bin.count)).collect()
    }
}
