//! What a command has to say, for people and for programs.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};
use std::path::Path;

use serde_json::Value;

/// The significant digits of a measured figure in text.
const DIGITS: i32 = 5;

pub struct Report {
    pub json: Value,
    pub text: String,
    pub warnings: Vec<String>,
    /// The verdict, if a check that was asked for did not hold.
    pub failed_check: Option<String>,
}

impl Report {
    pub fn new(json: Value, warnings: Vec<String>) -> Self {
        Self { json, text: String::new(), warnings, failed_check: None }
    }

    /// Adds a labelled line to the text.
    pub fn line(&mut self, label: &str, value: impl Display) {
        writeln!(self.text, "{label:<11} {value}").expect("a string takes any text");
    }

    /// Adds a line for the points that are not finite, if there are any.
    pub fn skipped(&mut self, points: u64) {
        self.some("skipped", points, "that are not finite");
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

    /// Adds a line for a file, if one was written.
    pub fn file(&mut self, label: &str, path: Option<&Path>) {
        path.into_iter().for_each(|path| self.line(label, path.display()));
    }

    pub fn print(&self, as_json: bool) -> io::Result<()> {
        for warning in &self.warnings {
            // A closed standard error must not cost the result.
            let _ = writeln!(io::stderr(), "warning: {warning}");
        }
        let mut out = io::stdout().lock();
        if as_json { writeln!(out, "{}", self.json) } else { write!(out, "{}", self.text) }?;
        out.flush()
    }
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
