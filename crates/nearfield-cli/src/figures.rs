//! Statistics and verdicts, as text and as JSON.

use nearfield::inspection::Check;
use nearfield::{HistogramBin, Statistics};
use serde_json::{Map, Value, json};

use crate::report::{Report, count, figure, figure_like};

const BARS: usize = 12;
const LONGEST_BAR: u64 = 36;
const PERCENTILES: [u8; 7] = [1, 5, 25, 50, 75, 95, 99];

/// The keys of some statistics, and then those of `more`.
pub fn json(statistics: &Statistics, more: Value) -> Value {
    let bin = |bin: &HistogramBin| json!({"low": bin.low, "high": bin.high, "count": bin.count});
    let percentile =
        |percent: u8| (percent.to_string(), statistics.percentile(percent.into()).into());
    let own = json!({
        "count": statistics.count(),
        "min": statistics.min(),
        "max": statistics.max(),
        "mean": statistics.mean(),
        "rms": statistics.rms(),
        "std": statistics.std(),
        "positive_mean": statistics.positive_mean(),
        "negative_mean": statistics.negative_mean(),
        "percentiles": Map::from_iter(PERCENTILES.map(percentile)),
        "histogram": statistics.histogram(BARS).iter().map(bin).collect::<Vec<_>>(),
    });
    joined(own, more)
}

fn joined(mut first: Value, second: Value) -> Value {
    if let (Value::Object(keys), Value::Object(more)) = (&mut first, second) {
        keys.extend(more);
    }
    first
}

impl Report {
    /// Adds the figures and the histogram to the text, if anything was measured.
    pub fn statistics(&mut self, statistics: &Statistics) {
        if statistics.count() == 0 {
            return;
        }
        self.text.push('\n');
        self.line("min", figure(statistics.min()));
        self.line("max", figure(statistics.max()));
        self.line("mean", figure(statistics.mean()));
        self.line("rms", figure(statistics.rms()));
        self.line("std", figure(statistics.std()));
        // They are right to about three digits.
        let rough = |value: f64| figure_like(value, 100.0 * value);
        let percentiles =
            [5.0, 50.0, 95.0].map(|at| format!("{at}%: {}", rough(statistics.percentile(at))));
        self.line("percentiles", percentiles.join(", "));
        self.text += &format!(
            "\n{}",
            draw(&statistics.histogram(BARS), statistics.max() - statistics.min())
        );
    }

    /// Adds a verdict to the text and the JSON, and to the exit status if it is a failure.
    pub fn check(&mut self, check: Option<Check>) {
        let share =
            |part: fn(&Check) -> u64| check.map(|check| part(&check) as f64 / check.total as f64);
        let keys = json!({
            "tolerance": check.map(|check| [check.tolerance.lower, check.tolerance.upper]),
            "within": check.map(|check| check.within),
            "above": check.map(|check| check.above),
            "below": check.map(|check| check.below),
            "share_within": share(|check| check.within),
            "share_above": share(|check| check.above),
            "share_below": share(|check| check.below),
            "required": check.and_then(|check| check.required),
            "passed": check.and_then(|check| check.passed),
        });
        self.json = joined(self.json.take(), keys);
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
        check
            .area_percent()
            .into_iter()
            .for_each(|area| self.line("by area", format!("{area} within")));
        if let Some(passed) = check.passed {
            self.line("verdict", if passed { "passed" } else { "failed" });
            self.failed_check = (!passed).then(|| check.to_string());
        }
    }
}

fn draw(histogram: &[HistogramBin], range: f64) -> String {
    let most = histogram.iter().map(|bin| bin.count).max().unwrap_or(1);
    let edges =
        |bin: &HistogramBin| [bin.low, bin.high].map(|edge| figure_like(edge, 10.0 * range));
    let width = histogram.iter().flat_map(edges).map(|edge| edge.len()).max().unwrap_or(0);
    let count_width = count(most).to_string().len();
    let line = |bin: &HistogramBin| {
        let ([low, high], values) = (edges(bin), count(bin.count).to_string());
        let bar = "#".repeat((bin.count * LONGEST_BAR).div_ceil(most) as usize);
        format!("{low:>width$} to {high:>width$}  {values:>count_width$} {bar}")
            .trim_end()
            .to_owned()
            + "\n"
    };
    histogram.iter().map(line).collect()
}
