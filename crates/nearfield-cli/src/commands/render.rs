//! `nearfield render`.

use std::path::PathBuf;

use nearfield::picture::{RenderJob, RenderOptions, RenderReport};
use nearfield::{Error, TextOptions};
use serde_json::json;

use crate::arguments::Shared;
use crate::arguments::field::is_expression;
use crate::arguments::render::Render;
use crate::progress::watch_counting;
use crate::report::{Report, span};

pub fn run(arguments: Render, shared: &Shared) -> Result<Report, Error> {
    let (mut sources, options, text) =
        (arguments.sources, arguments.field, TextOptions::from(arguments.text));
    let is_field =
        |first: &PathBuf| arguments.level.is_some() || options.are_given() || is_expression(first);
    let first = (options.expression.is_none() && sources.first().is_some_and(is_field))
        .then(|| sources.remove(0));
    let is_formula = |source: &&PathBuf| {
        is_expression(source) && source.to_string_lossy().contains(['(', '*', '+', '^'])
    };
    if let Some(late) = sources.iter().find(is_formula) {
        return Err(Error::Argument(format!(
            "there is no file {}; an expression must be the first source, and there can be only one",
            late.display()
        )));
    }
    let mut job = RenderJob::new(sources, arguments.output);
    (job.field, job.level) = (options.source(first, text.clone()), arguments.level);
    job.overwrite = arguments.force;
    job.text = text;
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
        .index_options(shared.index_options());

    let RenderReport { camera, range, device, warnings, .. } =
        job.run(watch_counting("pixels", true))?;
    let json = json!({
        "width": width, "height": height, "eye": camera.eye, "target": camera.target,
        "field_of_view": camera.field_of_view, "range": range, "device": device.name(),
        "warnings": warnings,
    });
    let mut report = Report::new(json, warnings);
    report.line("size", format!("{width} x {height}"));
    if let Some(range) = range {
        report.line("range", span(range));
    }
    report.line("device", device);
    report.line("output", job.output.display());
    Ok(report)
}
