//! What a command has to say, for people and for programs.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use nearfield::declared::Output;
use nearfield::field::GridLayout;
use nearfield::front_end::printable;
use nearfield::inspection::Check;
use nearfield::{HistogramBin, Statistics};
use serde_json::{Map, Value, json};

/// The significant digits of a measured figure in text.
const DIGITS: i32 = 5;
/// The most bins of a histogram.
const BINS: usize = 12;
const LONGEST_BAR: u64 = 36;
const PERCENTILES: [u8; 7] = [1, 5, 25, 50, 75, 95, 99];

#[derive(Default)]
pub struct Report {
    /// Its `warnings` also go to standard error.
    json: Map<String, Value>,
    pub text: String,
    /// The verdict, if a check that was asked for did not hold.
    pub failed_check: Option<String>,
}

impl Report {
    /// Adds the fields of a task's result to the JSON.
    pub fn with(mut self, result: impl Into<Output>) -> Self {
        self.keys(to_json(result.into()));
        self
    }

    pub fn key(&mut self, name: &str, value: impl Into<Value>) {
        self.json.insert(name.into(), value.into());
    }

    /// Adds the keys of a JSON object.
    pub fn keys(&mut self, object: Value) {
        if let Value::Object(keys) = object {
            self.json.extend(keys);
        }
    }

    /// Adds a labelled line to the text.
    pub fn line(&mut self, label: &str, value: impl Display) {
        self.text += &printable(&format!("{label:<11} {value}"));
        self.text.push('\n');
    }

    /// Adds a line for the points that are withheld or not finite, if there are any.
    pub fn skipped(&mut self, points: u64) {
        self.some("skipped", points, "that are withheld or not finite");
    }

    /// Adds a line for the points that `--classes` has left out, if there are any.
    pub fn other_classes(&mut self, points: u64) {
        self.some("left out", points, "of other classes");
    }

    /// Adds a line for the points that were not measured for a reason, if there are any.
    pub fn some(&mut self, label: &str, points: u64, reason: &str) {
        if points > 0 {
            self.line(label, format!("{} {reason}", count(points)));
        }
    }

    /// Adds the tiles that were left out, each with its message, if there are any.
    pub fn failed_tiles(&mut self, failed: &[(PathBuf, String)]) {
        if failed.is_empty() {
            return;
        }
        self.text.push('\n');
        failed.iter().for_each(|(path, _)| self.line("failed tile", path.display()));
        let record =
            |(path, error): &(PathBuf, _)| json!({"path": path.to_string_lossy(), "error": error});
        self.key("failed_tiles", Vec::from_iter(failed.iter().map(record)));
    }

    /// Adds a line for a file, if one was written.
    pub fn file(&mut self, label: &str, path: Option<&Path>) {
        path.into_iter().for_each(|path| self.line(label, path.display()));
    }

    /// Adds a grid's layout to the text and the JSON.
    pub fn layout(&mut self, GridLayout { origin, spacing, shape }: GridLayout) {
        self.keys(json!({"shape": shape, "origin": origin, "spacing": spacing}));
        self.line("shape", shape.map(|len| len.to_string()).join(" x "));
        self.line("origin", origin.map(|start| figure_like(start, spacing[0])).join(", "));
        let is_cubic = spacing == [spacing[0]; 3];
        self.line("spacing", spacing.map(figure)[..if is_cubic { 1 } else { 3 }].join(", "));
    }

    /// Adds the number and the range of a field's samples to the text and the JSON.
    pub fn samples(&mut self, samples: usize, undefined: usize, range: Option<[f64; 2]>) {
        let [min, max] = [0, 1].map(|end| range.map(|range| range[end]));
        self.keys(json!({"count": samples, "undefined": undefined, "min": min, "max": max}));
        self.line("values", count(samples));
        self.some("undefined", undefined as u64, "that are NaN");
        if let Some(range) = range {
            self.line("range", span(range));
        }
    }

    /// Adds the figures and the histogram to the text, if anything was measured.
    pub fn statistics(&mut self, statistics: &Statistics) {
        if statistics.min().is_nan() {
            return;
        }
        self.text.push('\n');
        self.line("min", figure(statistics.min()));
        self.line("max", figure(statistics.max()));
        // A mesh may have values only between its vertices.
        if statistics.count() == 0 {
            return;
        }
        self.line("mean", figure(statistics.mean()));
        self.line("rms", figure(statistics.rms()));
        self.line("std", figure(statistics.std()));
        // Percentiles are right to about three digits.
        let rough = |value: f64| figure_like(value, 100.0 * value);
        let percentiles =
            [5.0, 50.0, 95.0].map(|at| format!("{at}%: {}", rough(statistics.percentile(at))));
        self.line("percentiles", percentiles.join(", "));
        self.text.push('\n');
        self.text += &draw(&statistics.bulk_histogram(BINS));
    }

    /// Adds a verdict to the text, and to the exit status if it is a failure.
    pub fn check(&mut self, check: Option<Check>) {
        let Some(check) = check else { return };
        self.text.push('\n');
        self.line("tolerance", check.tolerance);
        let unmeasured = check.total - check.within - check.above - check.below;
        for (label, part, shows) in [
            ("within", check.within, true),
            ("above", check.above, check.tolerance.upper.is_finite()),
            ("below", check.below, check.tolerance.lower.is_finite()),
            ("beyond", unmeasured, unmeasured > 0),
        ] {
            if shows {
                self.line(label, format!("{} ({})", count(part), check.percent(part)));
            }
        }
        if let Some(area) = check.area_percent() {
            self.line("by area", format!("{area} within"));
        }
        if let Some(passed) = check.passed {
            self.line("verdict", if passed { "passed" } else { "failed" });
            self.failed_check = (!passed).then(|| format!("failed: {check}"));
        }
    }

    pub fn print(&self, as_json: bool) -> io::Result<()> {
        let warnings = self.json.get("warnings").and_then(Value::as_array);
        for warning in warnings.into_iter().flatten().filter_map(Value::as_str) {
            // A closed standard error must not cost the result.
            let _ = writeln!(io::stderr(), "warning: {}", printable(warning));
        }
        let mut out = io::stdout().lock();
        if as_json {
            writeln!(out, "{}", escape_controls(&json!(self.json).to_string()))?;
        } else {
            write!(out, "{}", self.text)?;
        }
        out.flush()
    }
}

/// JSON lets strings hold the control characters from DEL on, and terminals obey some of them.
fn escape_controls(json: &str) -> String {
    let escape = |c: char| match c.is_control() {
        true => format!("\\u{:04x}", u32::from(c)),
        false => c.into(),
    };
    json.chars().map(escape).collect()
}

fn to_json(output: Output) -> Value {
    match output {
        Output::None | Output::Omitted | Output::Array(..) | Output::Page(_) => Value::Null,
        Output::Flag(flag) => flag.into(),
        Output::Count(count) => count.into(),
        Output::Number(number) => number.into(),
        Output::Text(text) => text.into(),
        Output::Tuple(numbers) => numbers.into(),
        Output::List(items) => items.into_iter().map(to_json).collect(),
        Output::Transform(transform) => transform.rows().into(),
        Output::Statistics(statistics) => statistics_json(&statistics),
        Output::Check(check) => check_json(check),
        Output::Record(fields) | Output::Inline(fields) => {
            let mut record = Report::default();
            for (name, field) in fields {
                match field {
                    Output::Array(..) | Output::Page(_) => {}
                    Output::Statistics(_) | Output::Check(_) => record.keys(to_json(field)),
                    _ => record.key(name, to_json(field)),
                }
            }
            record.json.into()
        }
    }
}

fn statistics_json(statistics: &Statistics) -> Value {
    let bin = |bin: &HistogramBin| json!({"low": bin.low, "high": bin.high, "count": bin.count});
    let percentile =
        |percent: u8| (percent.to_string(), statistics.percentile(percent.into()).into());
    json!({
        "count": statistics.count(),
        "min": statistics.min(),
        "max": statistics.max(),
        "mean": statistics.mean(),
        "rms": statistics.rms(),
        "std": statistics.std(),
        "positive_mean": statistics.positive_mean(),
        "negative_mean": statistics.negative_mean(),
        "percentiles": Map::from_iter(PERCENTILES.map(percentile)),
        "histogram": statistics.histogram(BINS).iter().map(bin).collect::<Vec<_>>(),
    })
}

/// With no tolerance, every key is null.
fn check_json(check: Option<Check>) -> Value {
    let share =
        |part: fn(&Check) -> u64| check.map(|check| part(&check) as f64 / check.total as f64);
    json!({
        "tolerance": check.map(|check| [check.tolerance.lower, check.tolerance.upper]),
        "within": check.map(|check| check.within),
        "above": check.map(|check| check.above),
        "below": check.map(|check| check.below),
        "share_within": share(|check| check.within),
        "share_above": share(|check| check.above),
        "share_below": share(|check| check.below),
        "required": check.and_then(|check| check.required),
        "passed": check.and_then(|check| check.passed),
        "cause": check.and_then(|check| check.cause),
    })
}

fn draw(histogram: &[HistogramBin]) -> String {
    let narrowest = histogram.iter().map(|bin| bin.high - bin.low).fold(f64::INFINITY, f64::min);
    let range = narrowest * histogram.len() as f64;
    let fullest = histogram.iter().map(|bin| bin.count).max().unwrap_or(1);
    let edges =
        |bin: &HistogramBin| [bin.low, bin.high].map(|edge| figure_like(edge, 10.0 * range));
    let width = histogram.iter().flat_map(edges).map(|edge| edge.len()).max().unwrap_or(0);
    let count_width = count(fullest).to_string().len();
    let line = |bin: &HistogramBin| {
        let [low, high] = edges(bin);
        let values = count(bin.count).to_string();
        let bar = "#".repeat((bin.count * LONGEST_BAR).div_ceil(fullest) as usize);
        let line = format!("{low:>width$} to {high:>width$}  {values:>count_width$} {bar}");
        format!("{}\n", line.trim_end())
    };
    histogram.iter().map(line).collect()
}

pub fn yes_or_no(is_so: bool) -> &'static str {
    if is_so { "yes" } else { "no" }
}

/// A count with commas between the thousands.
pub fn count(value: impl TryInto<u64>) -> impl Display {
    indicatif::HumanCount(value.try_into().unwrap_or(u64::MAX))
}

/// A number to five significant digits.
pub fn figure(value: f64) -> String {
    figure_like(value, value)
}

/// The ends of a range, with enough digits to tell them apart.
pub fn span([low, high]: [f64; 2]) -> String {
    let end = |value: f64| {
        figure_like(value, if low < high { value.abs().min(high - low) } else { value })
    };
    format!("{} to {}", end(low), end(high))
}

/// A number to the precision that gives `scale` five significant digits.
pub fn figure_like(value: f64, scale: f64) -> String {
    if scale == 0.0 || !scale.is_finite() {
        return value.to_string();
    }
    match scale.abs().log10().floor() as i32 {
        exponent @ -5..=9 => format!("{value:.*}", (DIGITS - 1 - exponent).max(0) as usize),
        _ => format!("{value:.*e}", DIGITS as usize - 1),
    }
}

/// A position, to the precision that gives `size` five significant digits.
pub fn place(point: [f64; 3], size: f64) -> String {
    point.map(|at| figure_like(at, size)).join(", ")
}
