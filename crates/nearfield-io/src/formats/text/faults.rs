//! Explains a row that does not fit the layout, and names the option that would settle it.

use super::cells::Separator;
use super::layout::{Layout, Target};
use super::numbers::{self, Notation};
use crate::error::{Fault, Result};
use crate::input::Input;
use crate::options::DecimalMark;
use crate::token::excerpt;

/// The current line of the input, which does not fit the layout.
pub(super) struct BadRow<'a> {
    pub(super) input: &'a Input,
    pub(super) layout: &'a Layout,
    /// The number of points before this row.
    pub(super) points: u64,
}

impl BadRow<'_> {
    /// A title with numbers in it passes for a point, and the fault shows in it or right below.
    fn title_advice(&self) -> Option<String> {
        let option = self.input.options().spell("skip-lines");
        (self.points <= 1 && self.layout.header_line.is_none())
            .then(|| format!("; if the first row is a title, {option} passes over it"))
    }

    #[cold]
    pub(super) fn wrong_width(&self) -> Fault {
        let line = self.input.line();
        let expected = self.layout.targets.len();
        let found = self.layout.separator.split(line).count();
        let model = if self.layout.header_line.is_some() { "the header" } else { "the first row" };
        let spell = |option| self.input.options().spell(option);
        let advice = self.title_advice().unwrap_or_else(|| match self.points {
            0 if found == expected + 1 && line.starts_with(b"\"") => format!(
                "; if the header lacks the first column, give {} and {}",
                spell("skip-lines"),
                spell("columns")
            ),
            0 if found > expected && self.layout.separator == Separator::Byte(b',') => {
                "; decimal commas need quotes, or another separator".into()
            }
            0 => format!("; {} names what separates the cells", spell("separator")),
            _ => String::new(),
        });
        self.input.fault(format!(
            "expected {expected} values as in {model}, found {found}: {}{advice}",
            excerpt(line)
        ))
    }

    #[cold]
    pub(super) fn not_a_number(&self, text: &[u8], position: usize) -> Fault {
        let Notation { mark, is_grouped } = self.layout.notation;
        let problem = match (numbers::is_ungrouped_number(text), mark) {
            (true, DecimalMark::Point) => "has a comma, but the file's decimal mark is a point",
            (true, DecimalMark::Comma) => "has a point, but the file's decimal mark is a comma",
            (false, _) if numbers::is_number(text) && !is_grouped => "has thousands separators",
            (false, _) => "is not a number",
        };
        let Layout { targets, header_line, .. } = self.layout;
        let options = self.input.options();
        let advice = if numbers::is_number(text) && !is_grouped {
            format!("; {} settles how it is read", options.spell("decimal"))
        } else if !matches!(targets[position], Target::Axis(_)) {
            self.label_advice()
        } else if targets.len() > 3 && header_line.is_none() && options.columns.is_none() {
            let title = self.title_advice().unwrap_or_default();
            format!("; {} says which columns are x, y and z{title}", options.spell("columns"))
        } else {
            self.title_advice().unwrap_or_default()
        };
        let text = excerpt(text);
        let number = position + 1;
        self.input.fault(format!("{text} in column {number} {problem}{advice}"))
    }

    /// Refuses an integer whose float64, `value`, is another number.
    #[cold]
    pub(super) fn check_digits(&self, position: usize, value: f64) -> Result<()> {
        let cell = self.layout.separator.split(self.input.line()).nth(position);
        let text = cell.map(|cell| cell.text).unwrap_or_default();
        if !numbers::is_long_integer(text) || format!("{value:.0}").as_bytes() == text {
            return Ok(());
        }
        let text = excerpt(text);
        let number = position + 1;
        let advice = self.label_advice();
        let cause = format!("{text} in column {number} has more digits than float64 holds{advice}");
        Err(self.input.fault(cause))
    }

    fn label_advice(&self) -> String {
        format!("; {} reads a column as text", self.input.options().spell("labels"))
    }
}
