//! Streams rows into chunks, by the layout of the first rows.

use super::cells::{self, DecimalMark, Separator};
use super::layout::{Layout, Target};
use super::sample;
use crate::cloud::{Chunk, Column};
use crate::error::{Fault, Result};
use crate::formats::{Notes, OpenCloud, PointSource};
use crate::input::Input;
use crate::token::excerpt;

struct Rows {
    input: Input,
    layout: Layout,
    /// Rows of only separators since the last point. They count once another point follows.
    empty_rows: u64,
    /// The current line is a point that has not been pushed yet.
    is_at_point: bool,
    /// Whether a row with a comment sign has been reported as left out, and as read.
    has_warned: [bool; 2],
}

pub(super) fn open(mut input: Input) -> Result<OpenCloud> {
    let layout = Layout::infer(&sample::read(&mut input)?)?;
    Ok(OpenCloud {
        attributes: layout.attributes.clone(),
        metadata: Default::default(),
        notes: Notes { warnings: layout.warnings.clone(), unread: Vec::new() },
        source: Box::new(Rows {
            input: input.rewind()?,
            layout,
            empty_rows: 0,
            is_at_point: false,
            has_warned: [false; 2],
        }),
    })
}

impl Rows {
    /// Moves to the next row that is a point, counting the empty rows before it. False at the end.
    #[inline]
    fn next_point(&mut self, warnings: &mut Vec<String>) -> Result<bool> {
        while self.input.next_line()? {
            let (line, number) = (self.input.line(), self.input.line_number());
            if number <= self.layout.last_heading_line {
                continue;
            }
            if cells::is_blank(line) {
                let is_in_table =
                    self.layout.header_line.is_some() || number > self.layout.first_data_line;
                self.empty_rows += u64::from(is_in_table && self.has_empty_cells());
            } else if cells::comment(line).is_some() {
                if self.is_labelled_point(warnings) {
                    return Ok(true);
                }
            } else if number >= self.layout.first_data_line
                && self.layout.header_line.as_deref()
                    != Some(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a blank line is a row of cells. A few tabs may be mere indentation.
    fn has_empty_cells(&self) -> bool {
        let width = self.layout.separator.split(self.input.line()).count();
        match self.layout.separator {
            Separator::Blanks | Separator::Byte(b'\t') => width >= self.layout.targets.len(),
            Separator::Byte(_) => width > 1,
        }
    }

    /// Whether a comment is a row with a label such as `#1`. Either reading of such a row is reported.
    #[cold]
    fn is_labelled_point(&mut self, warnings: &mut Vec<String>) -> bool {
        let Layout { separator, ref targets, .. } = self.layout;
        let line = self.input.line();
        let mut cells = separator.split(line);
        let fits = targets.iter().all(|target| {
            cells.next().is_some_and(|cell| {
                !matches!(target, Target::Axis(_)) || cells::is_number(cell.text)
            })
        });
        if !fits || cells.any(|cell| !cell.text.is_empty()) {
            return false;
        }
        let is_point = matches!(targets[0], Target::Text { .. })
            && !cells::comment(line).is_some_and(|text| text.starts_with(b" "));
        if !std::mem::replace(&mut self.has_warned[usize::from(is_point)], true) {
            let reading = if is_point { "read as points" } else { "left out" };
            let (place, text) = (self.input.line_place(), excerpt(line));
            warnings.push(format!(
                "rows that start with a comment sign are {reading}, from {place}: {text}"
            ));
        }
        is_point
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

fn push_empty_row(chunk: &mut Chunk) {
    chunk.points.push([f64::NAN; 3]);
    for column in &mut chunk.columns {
        match column {
            Column::Text(texts) => texts.push(""),
            numbers => numbers.push_number(f64::NAN),
        }
    }
}

impl PointSource for Rows {
    fn fill(&mut self, chunk: &mut Chunk, wanted: usize, notes: &mut Notes) -> Result<()> {
        while chunk.points.len() < wanted {
            if !self.is_at_point && !self.next_point(&mut notes.warnings)? {
                break;
            }
            self.is_at_point = self.empty_rows > 0;
            if self.is_at_point {
                self.empty_rows -= 1;
                push_empty_row(chunk);
            } else {
                self.push_row(chunk)?;
            }
        }
        Ok(())
    }

    fn progress(&self) -> f64 {
        self.input.progress()
    }
}
