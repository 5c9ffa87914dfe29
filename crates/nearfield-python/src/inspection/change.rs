//! The task `change`.

use std::path::PathBuf;

use nearfield::front_end;
use nearfield::inspection::ChangeOptions;

use super::{Call, Found};
use crate::cloud::orientation;

pub(super) fn change<'py>(call: &Call<'py>) -> Found<'py> {
    let (viewpoint, axis) = (call.keyword("viewpoint")?, call.keyword("axis")?);
    let options = call.options::<ChangeOptions>()?.orientation(orientation(viewpoint, axis)?);
    let options = options.face_scanners(axis.is_none()).report(call.report.is_some());
    let epochs = [call.input(0)?, call.input(1)?];
    let core = call.optional_input(2)?;
    let output = call.keyword::<Option<PathBuf>>("output")?;
    call.run(|pipeline| front_end::change(pipeline, epochs, core, &options, output.as_deref()))
}
