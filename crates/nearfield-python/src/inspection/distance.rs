//! The task `distance`.

use nearfield::front_end;
use nearfield::inspection::DeviationOptions;

use super::{Call, Found};

pub(super) fn distance<'py>(call: &Call<'py>) -> Found<'py> {
    let options = call.options::<DeviationOptions>()?.report(call.report.is_some());
    let [cloud, reference] = [call.input(0)?, call.input(1)?];
    call.run(|pipeline| front_end::distance(pipeline, cloud, reference, &options, None, &[]))
}
