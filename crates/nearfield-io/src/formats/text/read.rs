//! Streams rows into chunks, by the layout of the first rows.

use super::cells::{self, DecimalMark};
use super::layout::{Layout, Target};
use super::sample;
use crate::cloud::{Chunk, Column};
use crate::error::{Fault, Result};
use crate::formats::{OpenCloud, PointSource};
use crate::input::Input;
use crate::token::excerpt;

struct Rows {
    input: Input,
    layout: Layout,
}

pub(super) fn open(mut input: Input) -> Result<OpenCloud> {
    let layout = Layout::infer(&sample::read(&mut input)?)?;
    Ok(OpenCloud {
        attributes: layout.attributes.clone(),
        warnings: layout.warnings.clone(),
        source: Box::new(Rows { input: input.rewind()?, layout }),
    })
}

impl Rows {
    #[inline]
    fn is_at_point(&self) -> bool {
        let line = self.input.line();
        self.input.line_number() >= self.layout.first_data_line
            && !cells::is_blank(line)
            && cells::comment(line).is_none()
            && self.layout.header_line.as_deref()
                != Some(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line))
    }

    #[inline]
    fn push_row(&self, chunk: &mut Chunk) -> Result<()> {
        let Layout { separator, decimal_mark, ref targets, .. } = self.layout;
        let mut cells = separator.split(self.input.line());
        let mut point = [0.0; 3];
        for (position, &target) in targets.iter().enumerate() {
            let mut number = || -> Result<f64> {
                if decimal_mark == DecimalMark::Point
                    && let Some(value) = cells.next_plain_number()
                {
                    return Ok(value);
                }
                let text = cells.next().ok_or_else(|| self.wrong_width())?.text;
                decimal_mark.parse_or_missing(text).ok_or_else(|| self.not_a_number(text, position))
            };
            match target {
                Target::Axis(axis) => point[axis] = number()?,
                Target::Number { column } => chunk.columns[column].push_number(number()?),
                Target::Text { column } => {
                    let cell = cells.next().ok_or_else(|| self.wrong_width())?;
                    if cell.is_unclosed() {
                        return Err(self.input.line_place().fault(
                            "a quoted cell does not end on its line; remove the line break",
                        ));
                    }
                    if let Column::Text(texts) = &mut chunk.columns[column] {
                        texts.push(&cell.to_str());
                    }
                }
            }
        }
        if cells.any(|cell| !cell.text.is_empty()) {
            return Err(self.wrong_width());
        }
        chunk.points.push(point);
        Ok(())
    }

    #[cold]
    fn wrong_width(&self) -> Fault {
        let line = self.input.line();
        let (expected, found) =
            (self.layout.targets.len(), self.layout.separator.split(line).count());
        let model = if self.layout.header_line.is_some() { "the header" } else { "the first row" };
        self.input.line_place().fault(format!(
            "expected {expected} values as in {model}, found {found}: {}",
            excerpt(line)
        ))
    }

    #[cold]
    fn not_a_number(&self, text: &[u8], position: usize) -> Fault {
        let is_grouped = text
            .iter()
            .filter(|byte| !b"-+.,' ".contains(byte) && byte.is_ascii())
            .all(u8::is_ascii_digit)
            && text.iter().filter(|byte| byte.is_ascii_digit()).count() > 3;
        let problem = match (cells::is_number(text), self.layout.decimal_mark) {
            (true, DecimalMark::Point) => "has a comma, but the file's decimal mark is a point",
            (true, DecimalMark::Comma) => "has a point, but the file's decimal mark is a comma",
            (false, _) if is_grouped => {
                "is not a number; save the file without thousands separators"
            }
            (false, _) => "is not a number",
        };
        self.input.line_place().fault(format!(
            "{} in column {} {problem}",
            excerpt(text),
            position + 1
        ))
    }
}

impl PointSource for Rows {
    fn fill(&mut self, chunk: &mut Chunk, max_points: usize, _: &mut Vec<String>) -> Result<()> {
        while chunk.points.len() < max_points && self.input.next_line()? {
            if self.is_at_point() {
                self.push_row(chunk)?;
            }
        }
        Ok(())
    }

    fn progress(&self) -> f64 {
        self.input.progress()
    }
}
