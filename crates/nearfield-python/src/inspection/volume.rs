//! The task `volume`.

use std::path::PathBuf;

use nearfield::front_end::{self, VolumeFiles};
use nearfield::inspection::VolumeOptions;

use super::{Call, Found};
use crate::declared;

pub(super) fn volume<'py>(call: &Call<'py>) -> Found<'py> {
    let options = call.options::<VolumeOptions>()?.polygon(declared::polygon(&call.keywords)?);
    let options = options.report(call.report.is_some());
    let epochs = [call.input(0)?, call.input(1)?];
    let output = call.keyword::<Option<PathBuf>>("output")?;
    let classes = call.keyword::<Option<Vec<u8>>>("classes")?;
    let transform = call.transform()?;
    let before_parts = call.keyword::<Vec<String>>("before_parts")?;
    let after_parts = call.keyword::<Vec<String>>("after_parts")?;
    let files = VolumeFiles {
        output: output.as_deref(),
        classes: classes.as_deref(),
        transform: transform.as_ref(),
        parts: [&before_parts, &after_parts],
    };
    call.run(|pipeline| front_end::volume(pipeline, epochs, &options, files))
}
