//! Works out from the first rows what each column means.

use super::cells::Separator;
use super::numbers::{self, Notation};
use super::sample::{Line, Row, Table};
use super::{axes, names};
use crate::cloud::{Attribute, CHANNELS, Colours, Role, ScalarType};
use crate::error::{Fault, Place, Result};
use crate::formats::MAX_COLUMNS;
use crate::options::{DecimalMark, TextOptions};
use crate::token::excerpt;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    Axis(usize),
    Number { column: usize },
    Text { column: usize },
}

pub(super) struct Layout {
    pub(super) separator: Separator,
    pub(super) notation: Notation,
    /// Where each cell of a row goes.
    pub(super) targets: Vec<Target>,
    pub(super) first_data_line: u64,
    /// The last line of the header and the titles, or 0.
    pub(super) last_heading_line: u64,
    /// The header as written, which joined files repeat.
    pub(super) header_line: Option<Vec<u8>>,
    /// The line and the number, if the count of the points stands right above them.
    pub(super) count: Option<(u64, u64)>,
    pub(super) attributes: Vec<Attribute>,
    pub(super) warnings: Vec<String>,
}

impl Layout {
    pub(super) fn infer(lines: &[Line], options: &TextOptions, is_pts: bool) -> Result<Self> {
        let mut table = match options.separator {
            Some(b' ') => Table::new(lines, Separator::Blanks),
            Some(byte) => Table::new(lines, Separator::Byte(byte)),
            None => best_table(lines),
        };
        let headings = table.header.iter().chain(&table.titles);
        let last_heading_line = headings.map(|row| row.line.number).max().unwrap_or(0);
        let count = table
            .titles
            .last()
            .and_then(|row| Some((row.line.number, numbers::point_count(&row.line.text)?)));
        table.titles.pop_if(|_| count.is_some());
        if table.header.is_none() {
            let Some(first) = table.data.first() else { return Err(no_points(&table, options)) };
            // A row of words as wide as the data is a header too, though it does not name the axes.
            table.header = table
                .titles
                .pop_if(|row| row.numbers == 0 && row.filled_width() == first.filled_width());
        }
        let mut names = column_names(&table)?;
        let axes = match &options.columns {
            Some(columns) => axes::given(&table, &names, columns, options)?,
            None => axes::choose(&table, &names, options)?,
        };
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
            && options.columns.is_none()
            && names.len() > axes[2] + 1
            && axes::numbers_rows(&table, axes[0], names.len())
        {
            warnings.push(format!(
                "column {} is read as x, though it looks like point numbers; {} settles it",
                axes[0] + 1,
                options.spell("columns")
            ));
        }
        let mark =
            options.decimal.unwrap_or_else(|| choose_mark(&table, axes, options, &mut warnings));
        let notation = Notation { mark, is_grouped: options.decimal.is_some() };
        if table.header.is_none() && axes == [0, 1, 2] && (is_pts || count.is_some()) {
            name_as_pts(&table, &mut names, notation);
        }

        // If every row looks like a comment, the first column may hold labels such as `#1`.
        let has_only_comments = table.data.is_empty()
            && lines.last().is_some_and(|line| line.number > last_heading_line);
        let colours = names::find_colours(&names)
            .and_then(|at| Some((at, full_colour(&table, at, notation)?)));

        let mut attributes = Vec::new();
        let mut targets = Vec::new();
        for (position, name) in names.into_iter().enumerate() {
            if let Some(axis) = axes.iter().position(|&at| at == position) {
                targets.push(Target::Axis(axis));
                continue;
            }
            let column = attributes.len();
            let is_label = position == 0 && has_only_comments;
            let (target, kind) = match !is_label && holds_numbers(&table, position, notation) {
                true => (Target::Number { column }, ScalarType::F64),
                false => (Target::Text { column }, ScalarType::Text),
            };
            targets.push(target);
            let channel = colours
                .and_then(|(at, full)| Some((at.iter().position(|&at| at == position)?, full)));
            let role = match channel {
                Some((channel, full)) => Role::Colour { channel, full },
                None if CHANNELS.contains(&name.to_lowercase().as_str()) => Role::Declared,
                None => Attribute::field(&name, kind).role,
            };
            let name = if name.is_empty() { format!("column {}", position + 1) } else { name };
            attributes.push(Attribute { name, kind, role });
        }
        Ok(Self {
            separator: table.separator,
            notation,
            count,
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

fn no_points(table: &Table, options: &TextOptions) -> Fault {
    match table.titles.first() {
        Some(Row { line, .. }) => Place::Line(line.number).fault(format!(
            "expected rows of x, y and z, found {}; {} names what parts the cells",
            excerpt(&line.text),
            options.spell("separator")
        )),
        None => Fault::content("the file has no points"),
    }
}

/// The cells of one column, in the rows that reach it.
pub(super) fn column<'a>(
    table: &'a Table,
    position: usize,
) -> impl Iterator<Item = &'a [u8]> + Clone {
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

/// PTS has no header: after x, y and z come an intensity, a colour in bytes, or both.
fn name_as_pts(table: &Table, names: &mut [String], notation: Notation) {
    let last = names.len() - 1;
    let has_colour = full_colour(table, [last - 2, last - 1, last], notation) == Some(255);
    let known: &[&str] = match names.len() {
        4 => &["intensity"],
        6 if has_colour => &CHANNELS,
        7 if has_colour => &["intensity", "red", "green", "blue"],
        _ => &[],
    };
    names[3..].iter_mut().zip(known).for_each(|(name, &known)| *name = known.into());
}

/// The value of a full channel, or `None` for data that is no colour.
fn full_colour(table: &Table, positions: [usize; 3], notation: Notation) -> Option<u16> {
    let texts = positions.iter().flat_map(|&position| column(table, position));
    let values = texts.filter_map(|text| notation.parse(text)).filter(|value| !value.is_nan());
    let has_fractions = values.clone().any(|value| value.fract() != 0.0);
    let fits = positions.iter().all(|&position| holds_numbers(table, position, notation))
        && values.clone().all(|value| value >= 0.0 && (value <= 1.0 || !has_fractions));
    Colours::full_for(values.fold(0.0, f64::max), has_fractions).filter(|_| fits)
}

/// The first coordinate with a decimal mark sets it for the file; failing that, any other number.
fn choose_mark(
    table: &Table,
    axes: [usize; 3],
    options: &TextOptions,
    warnings: &mut Vec<String>,
) -> DecimalMark {
    let coordinates =
        table.data.iter().flat_map(|row| axes.iter().filter_map(|&axis| row.cells.get(axis)));
    let all = table.data.iter().flat_map(|row| &row.cells);
    let is_marked = |text: &&[u8]| {
        text.iter().any(|byte| b".,".contains(byte)) && numbers::is_ungrouped_number(text)
    };
    let mut marked = coordinates.chain(all).map(|cell| cell.text).filter(is_marked).peekable();
    let Some(&example) = marked.peek().filter(|text| text.contains(&b',')) else {
        return DecimalMark::Point;
    };
    if marked.all(may_group_thousands) {
        warnings.push(format!(
            "commas are read as decimal marks, not between thousands, as in {}; {} settles it",
            excerpt(example),
            options.spell("decimal")
        ));
    }
    DecimalMark::Comma
}

fn may_group_thousands(text: &[u8]) -> bool {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    matches!(digits, [b'1'..=b'9', between @ .., b',', _, _, _] if between.len() <= 2)
}

/// A column is kept as text where a float64 would change it: `007`, or a serial number of 19 digits.
fn holds_numbers(table: &Table, position: usize, notation: Notation) -> bool {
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
    has_values && texts.all(|text| notation.parse_or_missing(text).is_some() && !is_code(text))
}
