//! `nearfield render`.

use nearfield::Error;
use nearfield::picture::{RenderJob, RenderOptions, RenderReport};
use serde_json::json;

use crate::arguments::Shared;
use crate::progress::watch_counting;
use crate::render_arguments::Render;
use crate::report::{Report, figure};

pub fn run(arguments: Render, shared: &Shared) -> Result<Report, Error> {
    let mut job = RenderJob::new(arguments.sources, arguments.output);
    job.overwrite = arguments.force;
    job.text = arguments.text.into();
    job.color_by = arguments.color_by.unwrap_or_default();
    (job.color_map, job.range) = (arguments.color_map, arguments.range);
    (job.view, job.eye, job.target) = (arguments.view, arguments.eye, arguments.target);
    job.up = arguments.up.unwrap_or(job.up);
    job.zoom = arguments.zoom.unwrap_or(job.zoom);
    job.orthographic = arguments.orthographic;
    let defaults = RenderOptions::default();
    let (width, height) = arguments.size.unwrap_or((defaults.width, defaults.height));
    job.options = defaults
        .size(width, height)
        .background(arguments.background.unwrap_or(defaults.background))
        .antialias(arguments.antialias)
        .point_size(arguments.point_size)
        .device(shared.device)
        .threads(shared.threads);

    let RenderReport { camera, range, device, warnings, .. } =
        job.run(watch_counting("pixels", true))?;
    let json = json!({
        "width": width, "height": height, "eye": camera.eye, "target": camera.target,
        "field_of_view": camera.field_of_view, "range": range, "device": device.name(),
        "warnings": warnings,
    });
    let mut report = Report::new(json, warnings);
    report.line("size", format!("{width} x {height}"));
    if let Some([low, high]) = range {
        report.line("range", format!("{} to {}", figure(low), figure(high)));
    }
    report.line("device", device);
    report.line("output", job.output.display());
    Ok(report)
}
