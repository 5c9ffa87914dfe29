//! Reads the 4 x 4 matrix of a transform, as people type it and as programs print it.

use std::path::Path;

use serde_json::Value;

use super::cells;
use super::numbers::{self, Notation};
use crate::formats::Head;
use crate::formats::numpy::is_npz;
use crate::{Chunk, CloudReader, DecimalMark, Error, Fault, HeldInput, Input, Place, Result};
use crate::{TextOptions, excerpt, token};

const MAX_BYTES: usize = 1 << 20;
const SHAPE: &str = "a transform is four rows of four numbers, or three such rows";
const LAST_ROW: [f64; 4] = [0.0, 0.0, 0.0, 1.0];
const MAX_NOISE: f64 = 1e-6;

pub(super) type Matrix = [[f64; 4]; 4];

/// The rows of the affine matrix in a file of text, JSON or NumPy's. Its numbers are finite.
pub fn read_matrix(path: &Path) -> Result<[[f64; 4]; 4], Error> {
    let held = HeldInput::new(path)?;
    let text = read_text(path, MAX_BYTES);
    held.check_unchanged()?;
    let text = text.map_err(|fault| fault.in_file(path))?;
    let entries = match &text {
        Some(text) if is_json_object(text) => in_json(text),
        Some(text) => in_text(text),
        None => in_array(CloudReader::open(path)?.read(5)?.unwrap_or_default()),
    };
    entries.and_then(|entries| to_rows(&entries)).map_err(|fault| fault.in_file(path))
}

/// With LF for every line end. `None` for a binary file.
pub(super) fn read_text(path: &Path, max_bytes: usize) -> Result<Option<String>> {
    let mut input = Input::open(path, &TextOptions::default())?;
    let head = Head::of(&mut input)?;
    if is_npz(head.bytes) {
        let cause = "it is an archive of NumPy arrays; save the matrices alone, with numpy.save";
        return Err(Fault::content(cause));
    }
    if !head.is_text() {
        return Ok(None);
    }
    match input.peek(max_bytes)? {
        all if all.len() == max_bytes => Err(Fault::content(format!("{SHAPE}; this file is long"))),
        all => Ok(Some(token::decode(all).replace("\r\n", "\n").replace('\r', "\n"))),
    }
}

/// A number of the matrix, with its cell if it has one.
pub(super) struct Entry<'a>(pub f64, pub Option<Cell<'a>>);

/// Whether four numbers are the last row. A matrix that was inverted in float32 has some noise there.
pub(super) fn ends_transform(row: &[f64]) -> bool {
    row.iter().zip(LAST_ROW).all(|(value, expected)| (value - expected).abs() <= MAX_NOISE)
}

pub(super) fn to_rows(entries: &[Entry]) -> Result<Matrix> {
    let mut rows = [LAST_ROW; 4];
    for (at, &Entry(value, cell)) in entries.iter().enumerate() {
        let problem = match at.checked_sub(12) {
            _ if !value.is_finite() => "is not finite",
            Some(column) if (value - LAST_ROW[column]).abs() > MAX_NOISE => {
                "is in the last row, which must be 0 0 0 1; if the shift is there and not in the \
                 last column, save the transpose"
            }
            _ => {
                rows[at / 4][at % 4] = value;
                continue;
            }
        };
        let bare = || Fault::content(format!("{} {problem}", in_matrix(value, at)));
        return Err(cell.map_or_else(bare, |cell| cell.fault(problem)));
    }
    let is_rotation = |stride: usize| {
        let row = |row: usize| &rows.as_flattened()[row * stride..][..3];
        let dot = |a, b| row(a).iter().zip(row(b)).map(|(a, b)| a * b).sum::<f64>();
        (0..9).all(|at| (dot(at / 3, at % 3) - f64::from(at / 3 == at % 3)).abs() < 1e-3)
    };
    if entries.len() == 12 && is_rotation(3) && !is_rotation(4) {
        let cause = "the numbers are a 3 x 3 rotation and then a shift; end each row of the \
                     rotation with its part of the shift";
        return Err(entries[9].1.map_or(Fault::content(cause), |cell| cell.place().fault(cause)));
    }
    Ok(rows)
}

/// Names an entry that has no cell.
fn in_matrix(value: impl ToString, at: usize) -> String {
    let value = excerpt(value.to_string().trim_matches('"'));
    format!("{value} in row {}, column {}", at / 4 + 1, at % 4 + 1)
}

/// An array of four columns is read as points with one attribute.
fn in_array(chunk: Chunk) -> Result<Vec<Entry<'static>>> {
    let ([last], 3 | 4) = (&chunk.columns[..], chunk.points.len()) else {
        return Err(Fault::content(SHAPE));
    };
    let row = |(at, &[x, y, z]): (usize, &[f64; 3])| [x, y, z, last.number(at).unwrap_or(f64::NAN)];
    Ok(chunk.points.iter().enumerate().flat_map(row).map(|value| Entry(value, None)).collect())
}

pub(super) fn is_json_object(text: &str) -> bool {
    let inside = text.trim_start_matches(|c: char| c == '[' || c.is_whitespace()).strip_prefix('{');
    inside.is_some_and(|inside| inside.trim_start().starts_with('"'))
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// The lists of numbers, or of rows of four numbers, each with its key.
pub(super) fn json_matrices(whole: &Value) -> Vec<(String, Vec<&Value>)> {
    fn find<'a>(key: &str, value: &'a Value, found: &mut Vec<(String, Vec<&'a Value>)>) {
        let row = |row: &'a Value| row.as_array().filter(|row| row.len() == 4);
        match value {
            Value::Array(items) => {
                let rows: Option<Vec<_>> = items.iter().map(row).collect();
                let leaves: Vec<_> = match rows {
                    Some(rows) => rows.into_iter().flatten().collect(),
                    None => items.iter().collect(),
                };
                let is_flat = matches!(leaves.len(), 12 | 16)
                    || !leaves.iter().any(|v| v.is_array() || v.is_object());
                if is_flat && leaves.iter().any(|v| number(v).is_some()) {
                    found.push((excerpt(key), leaves));
                } else {
                    items.iter().for_each(|item| find(key, item, found));
                }
            }
            Value::Object(items) => items.iter().for_each(|(key, item)| find(key, item, found)),
            _ => {}
        }
    }
    let mut found = Vec::new();
    find("", whole, &mut found);
    found
}

pub(super) fn json_entries(leaves: &[&Value]) -> Result<Vec<Entry<'static>>> {
    let entry = |(at, value): (usize, &&Value)| {
        let fault = || Fault::content(format!("{} is not a number", in_matrix(value, at)));
        number(value).map(|value| Entry(value, None)).ok_or_else(fault)
    };
    leaves.iter().enumerate().map(entry).collect()
}

/// The one matrix in an object, under any key.
fn in_json(text: &str) -> Result<Vec<Entry<'static>>> {
    let whole = serde_json::from_str(text)
        .map_err(|error| Fault::content(format!("the JSON is damaged: {error}")))?;
    let mut found = json_matrices(&whole);
    found.retain(|(_, leaves)| matches!(leaves.len(), 12 | 16));
    match &found[..] {
        [(_, leaves)] => json_entries(leaves),
        [] => Err(Fault::content(format!("the JSON has no matrix: {SHAPE}"))),
        [(first, _), (second, _), ..] => Err(Fault::content(format!(
            "the JSON has matrices under {first} and {second}; save one alone"
        ))),
    }
}

#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    pub text: &'a str,
    pub line: u64,
    /// Its place in the line, from 1.
    number: usize,
    /// A closing bracket follows, or MATLAB's semicolon.
    pub ends_row: bool,
}

impl Cell<'_> {
    pub fn is_number(&self) -> bool {
        numbers::is_number(self.text.as_bytes())
    }

    pub fn place(&self) -> Place {
        Place::Line(self.line)
    }

    fn fault(&self, problem: &str) -> Fault {
        self.place().fault(format!("{} in cell {} {problem}", excerpt(self.text), self.number))
    }
}

/// The cells of a line, without the brackets and the code around them.
pub(super) fn split(line: &str, number: u64, splits_commas: bool) -> Vec<Cell<'_>> {
    let is_break = |c: char| c.is_ascii_whitespace() || "[]{}();|\"=\u{1a}".contains(c);
    let mut cells: Vec<Cell> = Vec::new();
    let mut rest = line;
    while let Some(first) = rest.chars().next()
        && cells::comment(rest.as_bytes()).is_none()
    {
        let enclosed = |close: char| Some(rest[1..].split_once(close)?.0);
        let (text, length) = match first {
            '"' => enclosed('"').map_or(("", 1), |text| (text, text.len() + 2)),
            // An accountant's `(5)` must not pass for 5.
            '(' if !line[..line.len() - rest.len()].ends_with(char::is_alphanumeric) => {
                let lone = enclosed(')').filter(|text| numbers::is_number(text.as_bytes()));
                lone.map_or(("", 1), |text| (&rest[..text.len() + 2], text.len() + 2))
            }
            _ if is_break(first) || first == ',' => ("", 1),
            _ => {
                let end = rest.find(|c| is_break(c) || (c == ',' && splits_commas));
                let text = &rest[..end.unwrap_or(rest.len())];
                (text.trim_end_matches(',').trim(), text.len())
            }
        };
        rest = &rest[length..];
        let cell = Cell { text, line: number, number: 0, ends_row: false };
        match first {
            // `dtype=float32` ends NumPy's print, and `T =` starts a statement.
            '=' if cells.iter().any(|cell| cell.ends_row) => {
                cells.pop();
                break;
            }
            '=' | '[' if !cells.iter().any(Cell::is_number) => cells.clear(),
            ']' | '}' | ';' => cells.last_mut().into_iter().for_each(|last| last.ends_row = true),
            _ if matches!(text, "" | "...") || (rest.starts_with('(') && !cell.is_number()) => {}
            _ => cells.push(cell),
        }
    }
    cells.iter_mut().zip(1..).for_each(|(cell, number)| cell.number = number);
    cells
}

/// Whether a line is a row of numbers, be it damaged, and not a title or a remark.
pub(super) fn is_data(cells: &[Cell]) -> bool {
    let numbers = cells.iter().filter(|cell| cell.is_number()).count();
    numbers == cells.len() || numbers > 3 || (numbers == 3 && cells.len() == 4)
}

/// The lines of the matrix, without the titles above and the remarks below it.
pub(super) fn table(text: &str, splits_commas: bool) -> Vec<Vec<Cell<'_>>> {
    let lines = text.lines().zip(1..);
    let mut lines: Vec<_> = lines.map(|(line, at)| split(line, at, splits_commas)).collect();
    lines.retain(|cells| !cells.is_empty());
    let is_data = |cells: &Vec<Cell>| is_data(cells);
    lines.truncate(lines.iter().rposition(is_data).map_or(0, |last| last + 1));
    lines.drain(..lines.iter().position(is_data).unwrap_or(0));

    // pandas and R number the columns and the rows.
    let counts = |texts: Vec<&str>, from: usize| {
        texts.into_iter().zip(from..).all(|(text, count)| text == count.to_string())
    };
    if let [first, second, ..] = &lines[..]
        && (lines.len() >= 5 || second.len() > 4)
        && matches!(first.len(), 4 | 12 | 16)
        && counts(first.iter().map(|cell| cell.text).collect(), 0)
    {
        lines.remove(0);
    }
    let firsts = || lines.iter().map(|cells| cells[0].text).collect();
    let is_label = |cell: &Cell| !cell.is_number() && cell.text.contains(char::is_alphabetic);
    if lines.iter().all(|cells| matches!(cells.len(), 5 | 13 | 17))
        && (lines.iter().all(|cells| is_label(&cells[0]))
            || ((lines.len() > 2 || (lines.len() == 2 && lines[0].len() > 5))
                && (counts(firsts(), 0) || counts(firsts(), 1))))
    {
        lines.iter_mut().for_each(|cells| drop(cells.drain(..1)));
    }
    lines
}

fn in_text(text: &str) -> Result<Vec<Entry<'_>>> {
    let is_factor = |line: &str| {
        line.trim().strip_suffix('*').is_some_and(|rest| numbers::is_number(rest.as_bytes()))
    };
    if let Some((line, number)) = text.lines().zip(1..).find(|(line, _)| is_factor(line)) {
        return Err(Place::Line(number).fault(format!(
            "under the factor {}, MATLAB shows too few digits; save the matrix with writematrix",
            excerpt(line)
        )));
    }
    // Commas are within numbers if something else separates these into rows that fit.
    let fit = |lines: &[Vec<Cell>]| {
        let is_column = matches!(lines.len(), 12 | 16) && lines.iter().all(|row| row.len() == 1);
        let rows = lines.iter().filter(|row| is_column || matches!(row.len(), 4 | 12 | 16));
        rows.flatten().filter(|cell| cell.is_number()).count()
    };
    let [split, unsplit] = [true, false].map(|splits_commas| table(text, splits_commas));
    let lines = if fit(&unsplit) > fit(&split) { unsplit } else { split };
    let cells = lines.concat();
    let values = values(&cells)?;
    let (Some(first), Some(last)) = (cells.first(), cells.last()) else {
        return Err(Fault::content(format!("{SHAPE}, but the file has none")));
    };

    // Between brackets, a row may be wrapped over several lines.
    let span = || text.lines().take(last.line as usize).skip(first.line as usize - 1);
    let has_brackets = span().any(|line| line.contains(['[', '{'])) && last.ends_row;
    let rows: Vec<&[Cell]> = match has_brackets {
        true => cells.split_inclusive(|cell| cell.ends_row).collect(),
        false => lines.iter().map(Vec::as_slice).collect(),
    };
    let is_flat = rows.len() == 1 || rows.len() == cells.len();
    if let Some(row) = rows.iter().find(|row| row.len() != 4).filter(|_| !is_flat) {
        let found = Vec::from_iter(row.iter().map(|cell| cell.text)).join(" ");
        let cause = format!("{SHAPE}, but this row has {}: {}", row.len(), excerpt(found));
        return Err(row[0].place().fault(cause));
    }
    if !matches!(cells.len(), 12 | 16) {
        let cause = format!("{SHAPE}, but the file has {} numbers", cells.len());
        return Err(cells.get(16).unwrap_or(last).place().fault(cause));
    }
    let code = || text.lines().filter(|line| cells::comment(line.as_bytes()).is_none());
    let count = |sign| code().map(|line| line.matches(sign).count()).sum::<usize>();
    if count('[') > count(']') {
        return Err(last.place().fault("the file is cut short: a bracket is not closed"));
    }
    Ok(values.into_iter().zip(cells).map(|(value, cell)| Entry(value, Some(cell))).collect())
}

/// The first number that can be read in only one way sets the decimal mark.
pub(super) fn values(cells: &[Cell]) -> Result<Vec<f64>> {
    let last_mark = |cell: &Cell| cell.text.chars().rfind(|c| matches!(c, '.' | ','));
    let is_ambiguous =
        |cell: &Cell| numbers::may_group_thousands(cell.text.replace('.', ",").as_bytes());
    let clear = cells.iter().filter(|cell| cell.is_number() && !is_ambiguous(cell));
    let (mark, other) = match clear.filter_map(last_mark).next() {
        Some(',') => (DecimalMark::Comma, '.'),
        _ => (DecimalMark::Point, ','),
    };
    let value = |cell: &Cell| match (Notation { mark, is_grouped: true }).parse(cell.text.as_ref())
    {
        Some(_) if is_ambiguous(cell) && cell.text.contains(other) => Err(cell.fault(
            "may have a decimal mark or a mark between thousands; write decimal points, and \
             nothing between thousands",
        )),
        Some(value) => Ok(value),
        None if cell.is_number() => Err(cell.fault("has another decimal mark than the others")),
        None => Err(cell.fault("is not a number")),
    };
    cells.iter().map(value).collect()
}
