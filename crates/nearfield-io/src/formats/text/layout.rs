//! Works out from the first rows what each column means.

use super::cells::{self, DecimalMark, Separator};
use super::names;
use super::sample::{Line, Row, Table};
use crate::cloud::{Attribute, Role, ScalarType};
use crate::error::{Fault, Place, Result};
use crate::formats::MAX_COLUMNS;
use crate::token::excerpt;

#[derive(Clone, Copy)]
pub(super) enum Target {
    Axis(usize),
    Number { column: usize },
    Text { column: usize },
}

pub(super) struct Layout {
    pub(super) separator: Separator,
    pub(super) decimal_mark: DecimalMark,
    /// Where each cell of a row goes.
    pub(super) targets: Vec<Target>,
    pub(super) first_data_line: u64,
    /// The last line of the header and the titles, or 0.
    pub(super) last_heading_line: u64,
    /// The header as written, which joined files repeat.
    pub(super) header_line: Option<Vec<u8>>,
    pub(super) attributes: Vec<Attribute>,
    pub(super) warnings: Vec<String>,
}

impl Layout {
    pub(super) fn infer(lines: &[Line]) -> Result<Self> {
        let mut table = best_table(lines);
        if table.header.is_none() {
            let Some(first) = table.data.first() else { return Err(no_points(&table)) };
            // A row of words as wide as the data is a header too, though it does not name the axes.
            table.header = table
                .titles
                .pop_if(|row| row.numbers == 0 && row.filled_width() == first.filled_width());
        }
        let names = column_names(&table)?;
        let axes = choose_axes(&table, &names)?;
        let mut warnings = Vec::new();
        if let Some(Row { line, .. }) = table.titles.first() {
            let (count, text) = (table.titles.len(), excerpt(&line.text));
            warnings.push(match count {
                1 => format!("line {} is not a point and is left out: {text}", line.number),
                _ => format!(
                    "{count} lines above the points are left out, from line {}: {text}",
                    line.number
                ),
            });
        }
        if table.header.is_none()
            && names.len() > axes[2] + 1
            && numbers_rows(&table, axes[0], names.len())
        {
            warnings.push(format!(
                "column {} is read as x, though it looks like point numbers; a header would settle it",
                axes[0] + 1
            ));
        }
        let decimal_mark = choose_decimal_mark(&table, axes, &mut warnings);

        let headings = table.header.iter().chain(&table.titles);
        let last_heading_line = headings.map(|row| row.line.number).max().unwrap_or(0);
        // If every row looks like a comment, the first column may hold labels such as `#1`.
        let has_only_comments = table.data.is_empty()
            && lines.last().is_some_and(|line| line.number > last_heading_line);
        let colours = names::find_colours(&names)
            .and_then(|at| Some((at, full_colour(&table, at, decimal_mark)?)));

        let mut attributes = Vec::new();
        let mut targets = Vec::new();
        for (position, name) in names.into_iter().enumerate() {
            if let Some(axis) = axes.iter().position(|&at| at == position) {
                targets.push(Target::Axis(axis));
                continue;
            }
            let column = attributes.len();
            let is_label = position == 0 && has_only_comments;
            let (target, kind) = match !is_label && holds_numbers(&table, position, decimal_mark) {
                true => (Target::Number { column }, ScalarType::F64),
                false => (Target::Text { column }, ScalarType::Text),
            };
            targets.push(target);
            let channel = colours
                .and_then(|(at, full)| Some((at.iter().position(|&at| at == position)?, full)));
            let role = match channel {
                Some((channel, full)) => Role::Colour { channel, full: full.into() },
                None if names::is_colour_or_normal(&name) => Role::Declared,
                None => Role::Field,
            };
            let name = if name.is_empty() { format!("column {}", position + 1) } else { name };
            attributes.push(Attribute { name, kind, role });
        }
        Ok(Self {
            separator: table.separator,
            decimal_mark,
            targets,
            first_data_line: table.data.first().map_or(u64::MAX, |row| row.line.number),
            last_heading_line,
            header_line: table.header.map(|row| row.line.text.clone()),
            attributes,
            warnings,
        })
    }
}

/// Of separators that find as many numbers, the first that gives rows of one width wins. That tells
/// tabs which align columns from tabs which separate empty cells.
fn best_table(lines: &[Line]) -> Table<'_> {
    let rank = |table: &Table| {
        (table.score(), table.data.iter().all(|row| row.cells.len() == table.data[0].cells.len()))
    };
    let [first, others @ ..] = Separator::ALL;
    others.into_iter().fold(Table::new(lines, first), |best, separator| {
        let table = Table::new(lines, separator);
        if rank(&table) > rank(&best) { table } else { best }
    })
}

fn no_points(table: &Table) -> Fault {
    match table.titles.first() {
        Some(Row { line, .. }) => Place::Line(line.number)
            .fault(format!("expected rows of x, y and z, found {}", excerpt(&line.text))),
        None => Fault::content("the file has no points"),
    }
}

/// The cells of one column, in the rows that reach it.
fn column<'a>(table: &'a Table, position: usize) -> impl Iterator<Item = &'a [u8]> + Clone {
    table.data.iter().filter_map(move |row| Some(row.cells.get(position)?.text))
}

/// A name for each column, empty where there is none. Separators at the ends of rows add no column.
fn column_names(table: &Table) -> Result<Vec<String>> {
    let (mut names, place) = match &table.header {
        Some(header) => (header.names(table.separator), Place::Line(header.line.number)),
        None => {
            (vec![String::new(); table.data[0].cells.len()], Place::Line(table.data[0].line.number))
        }
    };
    if names.len() > MAX_COLUMNS {
        return Err(
            Fault::unsupported(format!("the row has more than {MAX_COLUMNS} columns")).at(place)
        );
    }
    let filled = table.data.iter().map(Row::filled_width).max().unwrap_or(0);
    while names.len() > filled.max(3) && names.last().is_some_and(String::is_empty) {
        names.pop();
    }
    Ok(names)
}

/// The columns that the header names, or without one the first three that hold numbers.
fn choose_axes(table: &Table, names: &[String]) -> Result<[usize; 3]> {
    if let Some(header) = &table.header {
        return match names::find_axes(names) {
            [Some(x), Some(y), Some(z)] => Ok([x, y, z]),
            [None | Some(0), None | Some(1), None | Some(2)]
                if names.len() == 3 && table.data[0].numbers == 3 =>
            {
                Ok([0, 1, 2])
            }
            found => {
                let axis = ["x", "y", "z"][found.iter().position(Option::is_none).unwrap_or(0)];
                let cause =
                    format!("the header names no {axis} column; call the coordinates x, y and z");
                Err(Place::Line(header.line.number).fault(cause))
            }
        };
    }
    // Only labels in front are passed over: a gap after the first number is a damaged coordinate.
    let x = (0..names.len())
        .find(|&position| column(table, position).any(cells::is_number))
        .unwrap_or(0);
    let mut filled =
        (x..names.len()).filter(|&position| column(table, position).any(|text| !text.is_empty()));
    match (filled.next(), filled.next(), filled.next()) {
        (Some(x), Some(y), Some(z)) if table.separator == Separator::Byte(b'\t') => Ok([x, y, z]),
        _ if x + 3 <= names.len() => Ok([x, x + 1, x + 2]),
        _ => {
            let line = table.data[0].line;
            Err(Place::Line(line.number)
                .fault(format!("a point needs x, y and z, but the row is {}", excerpt(&line.text))))
        }
    }
}

/// Whether a column runs 1, 2, 3 from any start, or rises with gaps while the later ones do not.
fn numbers_rows(table: &Table, position: usize, width: usize) -> bool {
    let rising = |position| {
        let integers =
            column(table, position).map(|text| str::from_utf8(text).ok()?.parse::<u64>().ok());
        integers
            .collect::<Option<Vec<_>>>()
            .filter(|run| run.len() >= 3 && run.is_sorted_by(|a, b| a < b))
    };
    rising(position).is_some_and(|run| {
        run.windows(2).all(|pair| pair[1] - pair[0] == 1)
            || (position + 1..width).any(|other| rising(other).is_none())
    })
}

/// The value of a full channel: 255 for whole numbers, 1 for fractions, and `None` for other data.
fn full_colour(table: &Table, positions: [usize; 3], decimal_mark: DecimalMark) -> Option<u8> {
    let texts = positions.iter().flat_map(|&position| column(table, position));
    let values = texts.filter_map(|text| decimal_mark.parse(text)).filter(|value| !value.is_nan());
    let full = if values.clone().all(|value| value.fract() == 0.0) { 255 } else { 1 };
    let fits = positions.iter().all(|&position| holds_numbers(table, position, decimal_mark))
        && values.into_iter().all(|value| (0.0..=f64::from(full)).contains(&value));
    fits.then_some(full)
}

/// The first coordinate with a decimal mark sets it for the file; failing that, any other number.
fn choose_decimal_mark(table: &Table, axes: [usize; 3], warnings: &mut Vec<String>) -> DecimalMark {
    let coordinates =
        table.data.iter().flat_map(|row| axes.iter().filter_map(|&axis| row.cells.get(axis)));
    let all = table.data.iter().flat_map(|row| &row.cells);
    let is_marked =
        |text: &&[u8]| text.iter().any(|byte| b".,".contains(byte)) && cells::is_number(text);
    let mut marked = coordinates.chain(all).map(|cell| cell.text).filter(is_marked).peekable();
    let Some(&example) = marked.peek().filter(|text| text.contains(&b',')) else {
        return DecimalMark::Point;
    };
    if marked.all(may_group_thousands) {
        warnings.push(format!(
            "commas are read as decimal marks, not between thousands, as in {}",
            excerpt(example)
        ));
    }
    DecimalMark::Comma
}

fn may_group_thousands(text: &[u8]) -> bool {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    matches!(digits, [b'1'..=b'9', between @ .., b',', _, _, _] if between.len() <= 2)
}

/// A column is kept as text where a float64 would change it: `007`, or a serial number of 19 digits.
fn holds_numbers(table: &Table, position: usize, decimal_mark: DecimalMark) -> bool {
    let is_code = |text: &[u8]| {
        let is_inexact = || {
            str::from_utf8(text)
                .ok()
                .and_then(|t| t.parse::<u128>().ok())
                .is_none_or(|n| n > 1 << 53)
        };
        text.len() > 1 && text.iter().all(u8::is_ascii_digit) && (text[0] == b'0' || is_inexact())
    };
    let mut texts = column(table, position);
    let has_values = table.data.is_empty() || texts.clone().any(|text| !text.is_empty());
    has_values && texts.all(|text| decimal_mark.parse_or_missing(text).is_some() && !is_code(text))
}
