//! The task `filter`.

use nearfield::front_end;
use nearfield::inspection::{FilterOptions, FilterPlaces, Outliers};
use pyo3::prelude::*;

use super::{Call, Found, PyTask};
use crate::{declared, raise};

pub(super) fn task(py: Python<'_>) -> PyResult<PyTask> {
    // The filter's keywords are those of two declarations.
    let mut filter = PyTask::new::<FilterOptions>(py, filter)?;
    filter.plain =
        |keywords| declared::plain::<Outliers>(&declared::plain::<FilterOptions>(keywords)?);
    filter.defaults.bind(py).update(declared::defaults::<Outliers>(py)?.as_mapping())?;
    Ok(filter)
}

fn filter<'py>(call: &Call<'py>) -> Found<'py> {
    let outliers = call.keyword::<bool>("outliers")?.then_some(call.options::<Outliers>()?);
    let options =
        call.options::<FilterOptions>()?.outliers(outliers).index_options(call.index_options()?);
    let limits = call.keyword::<Option<Vec<f64>>>("box")?;
    let places = FilterPlaces::default()
        .bounds(limits.as_deref().map(FilterPlaces::corners).transpose().map_err(raise)?)
        .polygon(declared::polygon(&call.keywords)?)
        .viewpoints(call.keyword::<Vec<[f64; 3]>>("viewpoint")?);
    let cloud = call.input(0)?;
    let reference = call.optional_input(1)?;
    call.run(|pipeline| front_end::filter(pipeline, cloud, reference, &options, &places))
}
