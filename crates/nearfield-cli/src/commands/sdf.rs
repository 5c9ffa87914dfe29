//! `nearfield sdf` and `nearfield surface`, and what is said of a grid.

use std::path::Path;

use nearfield::field::{Grid, GridLayout, SampleOptions, SurfaceOptions};
use nearfield::{Error, SdfContents, SdfJob, SdfReport, SurfaceJob, SurfaceReport};
use serde_json::json;

use crate::arguments::Shared;
use crate::arguments::field::{Sdf, Surface};
use crate::progress::watch_field;
use crate::report::{self, Report, figure, figure_like};

const REQUIRED: &str = "the grammar requires a source or an expression";

pub fn sdf(arguments: Sdf, shared: &Shared) -> Result<Report, Error> {
    let source = arguments.field.source(arguments.source, arguments.text.into()).expect(REQUIRED);
    let mut job = SdfJob::new(source, arguments.output);
    (job.overwrite, job.index_options) = (arguments.force, shared.index_options());
    job.resolution = arguments.sampling.resolution();
    let usual = SampleOptions::default();
    let options =
        usual.near(arguments.near.unwrap_or(usual.near)).seed(arguments.seed.unwrap_or(usual.seed));
    job.contents = match (arguments.samples, arguments.band) {
        (Some(count), _) => SdfContents::Training(count, options.spread(arguments.spread)),
        (None, Some(width)) if arguments.sparse => SdfContents::Band(width),
        (None, Some(width)) => SdfContents::Clamped(width),
        (None, None) => SdfContents::Dense,
    };

    let SdfReport { layout, region, count, undefined, range, device, warnings, .. } =
        job.run(watch_field(&job.source))?;
    let json = json!({
        "count": count, "undefined": undefined, "min": range.map(|range| range[0]),
        "max": range.map(|range| range[1]), "box": [region.min, region.max], "device": device.name(),
        "warnings": warnings,
    });
    let mut report = Report::new(json, warnings);
    layout.into_iter().for_each(|layout| describe(&mut report, layout));
    report.line("values", report::count(count));
    describe_values(&mut report, undefined, range);
    report.line("device", device);
    report.line("output", job.output.display());
    Ok(report)
}

pub fn surface(arguments: Surface, shared: &Shared) -> Result<Report, Error> {
    let source = arguments.field.source(arguments.source, arguments.text.into()).expect(REQUIRED);
    let mut job = SurfaceJob::new(source, arguments.output);
    (job.overwrite, job.index_options) = (arguments.force, shared.index_options());
    job.resolution = arguments.sampling.resolution();
    job.options = SurfaceOptions::default().level(arguments.level).cap(!arguments.no_cap);

    let SurfaceReport { layout, level, vertices, triangles, device, warnings, .. } =
        job.run(watch_field(&job.source))?;
    let json = json!({
        "level": level, "vertices": vertices, "triangles": triangles, "device": device.name(),
        "warnings": warnings,
    });
    let mut report = Report::new(json, warnings);
    describe(&mut report, layout);
    report.line("level", level);
    report.line("vertices", report::count(vertices));
    report.line("triangles", report::count(triangles));
    report.line("device", device);
    report.line("output", job.output.display());
    Ok(report)
}

/// `nearfield info` on a grid.
pub fn info(file: &Path) -> Result<Report, Error> {
    let grid = Grid::read(file)?;
    let (values, range) = (grid.values(), grid.range());
    let undefined = values.iter().filter(|value| value.is_nan()).count();
    let json = json!({
        "kind": "grid", "count": values.len(), "undefined": undefined,
        "min": range.map(|range| range[0]), "max": range.map(|range| range[1]), "warnings": grid.warnings(),
    });
    let mut report = Report::new(json, grid.warnings().to_vec());
    report.line("kind", "grid");
    describe(&mut report, grid.layout());
    report.line("values", report::count(values.len()));
    describe_values(&mut report, undefined, range);
    Ok(report)
}

fn describe_values(report: &mut Report, undefined: usize, range: Option<[f64; 2]>) {
    if undefined > 0 {
        report.line("undefined", format!("{} that are NaN", report::count(undefined)));
    }
    range.into_iter().for_each(|range| report.line("range", report::span(range)));
}

fn describe(report: &mut Report, GridLayout { origin, spacing, shape }: GridLayout) {
    (report.json["shape"], report.json["origin"]) = (json!(shape), json!(origin));
    report.json["spacing"] = json!(spacing);
    report.line("shape", shape.map(|len| len.to_string()).join(" x "));
    report.line("origin", origin.map(|start| figure_like(start, spacing[0])).join(", "));
    let is_cubic = spacing == [spacing[0]; 3];
    report.line("spacing", spacing.map(figure)[..if is_cubic { 1 } else { 3 }].join(", "));
}
