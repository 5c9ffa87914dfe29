//! Reads the matrices of a path, in the forms in which `matrix` reads one.

mod missing;

use std::io::Read;
use std::path::Path;

use serde_json::{Deserializer, Value};

use super::matrix::{
    Cell, Entry, Matrix, ends_transform, is_data, is_json_object, json_entries, json_matrices,
    read_text, table, to_rows, values,
};
use crate::formats::numpy::{Header, is_npy, tuple};
use crate::{
    Error, Fault, HeldInput, Input, Place, Result, TextOptions, excerpt, read_matrix, room,
};

const MAX_BYTES: usize = 1 << 26;
const SHAPE: &str = "a pose is four or three rows of four numbers, or one row of 16 or 12";

/// The affine matrices in a file of text, JSON or NumPy's: at least one. Their numbers are finite.
pub fn read_matrices(path: &Path) -> Result<Vec<Matrix>, Error> {
    let held = HeldInput::new(path)?;
    let several = || match read_text(path, MAX_BYTES)? {
        Some(text) if is_json_object(&text) => in_json(&text),
        Some(text) => {
            serde_json::from_str(&text).map_or(Ok(()), |list| missing::check_json(&list))?;
            in_text(&with_rows_closed(&text))
        }
        None => in_array(Input::open(path, &TextOptions::default())?),
    };
    let found = several().map_err(|fault| fault.in_file(path));
    held.check_unchanged()?;
    found?.map_or_else(|| Ok(vec![read_matrix(path)?]), Ok)
}

/// `None` leaves a file that has no more than one matrix to [`read_matrix`].
type Several = Result<Option<Vec<Matrix>>>;

/// The entries are of poses with `len` numbers each; if that is unknown, the fourth row tells.
fn cut(entries: &[Entry], len: Option<usize>) -> Several {
    let row = |first: usize| Vec::from_iter(entries[first..first + 4].iter().map(|entry| entry.0));
    let ends = |first: usize| first + 16 <= entries.len() && ends_transform(&row(first + 12));
    let is_whole = ends(0) || ends(16) || !entries.len().is_multiple_of(12);
    let len = len.unwrap_or(if is_whole { 16 } else { 12 });
    let pose = |(pose, own): (usize, &[Entry])| {
        let cut_short = format!("the file is cut short: it has {} of {len} numbers", own.len());
        let rows = if own.len() == len { to_rows(own) } else { Err(Fault::content(cut_short)) };
        rows.map_err(|fault| fault.and(format!("this is pose {pose}, counted from 0")))
    };
    entries.chunks(len).enumerate().map(pose).collect::<Result<_>>().map(Some)
}

fn in_array(mut input: Input) -> Several {
    if !is_npy(input.peek(8)?) {
        return Ok(None);
    }
    let (mut file, length) = input.into_file()?;
    let header = Header::of_file(&mut file)?;
    header.check_length(length)?;
    let len = match header.shape[..] {
        [3 | 4, 4] => return Ok(None),
        [1..=u64::MAX, rows @ (3 | 4), 4] => Some(Some(4 * rows as usize)),
        [1..=u64::MAX, len @ (12 | 16)] => Some(Some(len as usize)),
        [5..=u64::MAX, 4] => Some(None),
        _ => None,
    };
    let Some((len, element)) = len.zip(header.numbers()) else {
        let shape = tuple(&header.shape);
        return Err(Fault::content(format!("poses are numbers of shape (n, 4, 4), not {shape}")));
    };
    let shape = Vec::from_iter(header.shape.iter().map(|&length| length as usize));
    let (count, mut bytes, mut stored) = (shape.iter().product(), Vec::new(), Vec::new());
    room::resize(&mut bytes, count * element.size)?;
    file.read_exact(&mut bytes)?;
    element.decode(&bytes, &mut stored);
    let in_fortran_order = |at: usize| {
        let step = |(rest, place), &length| (rest / length, place * length + rest % length);
        shape.iter().rev().fold((at, 0), step).1
    };
    let entry = |at| Entry(stored[if header.is_fortran { in_fortran_order(at) } else { at }], None);
    cut(&Vec::from_iter((0..count).map(entry)), len)
}

/// The matrices of a list, of a list of objects, or of JSON Lines. Other keys would leave their
/// order in doubt.
fn in_json(text: &str) -> Several {
    let lines: Result<Vec<Value>, _> = Deserializer::from_str(text).into_iter().collect();
    let mut lines =
        lines.map_err(|error| Fault::content(format!("the JSON is damaged: {error}")))?;
    let whole = if lines.len() == 1 { lines.remove(0) } else { Value::Array(lines) };
    missing::check_json(&whole)?;
    let lists = json_matrices(&whole);
    let mut matrices = lists.iter().filter(|list| matches!(list.1.len(), 12 | 16));
    let Some((key, _)) = matrices.next() else {
        return Err(Fault::content(format!("the JSON has no matrix: {SHAPE}")));
    };
    if let Some((other, _)) = matrices.find(|list| list.0 != *key) {
        let cause = format!("the JSON has matrices under {key} and {other}; save one alone");
        return Err(Fault::content(cause));
    }
    missing::check_repeated_keys(text, &whole)?;
    let pose = |(pose, (_, leaves)): (usize, &(String, Vec<_>))| {
        let rows = match leaves.len() {
            12 | 16 => json_entries(leaves).and_then(|entries| to_rows(&entries)),
            len => Err(Fault::content(format!("{SHAPE}, but a list under {key} has {len}"))),
        };
        rows.map_err(|fault| fault.and(format!("this is pose {pose}, counted from 0")))
    };
    lists
        .iter()
        .filter(|list| list.0 == *key)
        .enumerate()
        .map(pose)
        .collect::<Result<_>>()
        .map(Some)
}

/// Moves up the closing brackets that indented JSON has on lines of their own. Lines keep their numbers.
fn with_rows_closed(text: &str) -> String {
    let mut closed = String::with_capacity(text.len());
    for line in text.lines() {
        match line.trim_start().starts_with(']') {
            true => closed.insert_str(closed.trim_end().len(), line.trim()),
            false => closed += line,
        }
        closed.push('\n');
    }
    closed
}

fn in_text(text: &str) -> Several {
    // Commas are within numbers if something else separates these into rows that fit.
    let fit = |lines: &[Vec<Cell>]| {
        let rows = lines.iter().filter(|row| matches!(row.len(), 4 | 12 | 16));
        rows.flatten().filter(|cell| cell.is_number()).count()
    };
    let [split, unsplit] = [true, false].map(|splits_commas| table(text, splits_commas));
    let mut lines = if fit(&unsplit) > fit(&split) { unsplit } else { split };
    // Each pose may have a title.
    lines.retain(|cells| is_data(cells));
    let cells = lines.concat();
    let remarks = missing::Remarks::of(text, &cells)?;
    if cells.len() < 24 || read_as_one(&lines) {
        return remarks.check_titles(cells.len(), 1).map(|()| None);
    }
    let is_gap = |line: &str| line.trim().trim_end_matches(',') == "...";
    if let Some((_, number)) = text.lines().zip(1..).find(|(line, _)| is_gap(line)) {
        let cause = "NumPy has left poses out of its print; save them with numpy.save";
        return Err(Place::Line(number).fault(cause));
    }
    // Between brackets, a row may be wrapped over several lines.
    let has_brackets = text.contains(['[', '{']) && cells[cells.len() - 1].ends_row;
    let rows: Vec<&[Cell]> = match has_brackets {
        true => cells.split_inclusive(|cell| cell.ends_row).collect(),
        false => lines.iter().map(Vec::as_slice).collect(),
    };
    let width = rows[0].len();
    if let Some(row) = rows.iter().find(|row| row.len() != width || !matches!(width, 4 | 12 | 16)) {
        let found = Vec::from_iter(row.iter().map(|cell| cell.text)).join(" ");
        let cause = format!("{SHAPE}, but this row has {}: {}", row.len(), excerpt(found));
        return Err(row[0].place().fault(cause));
    }
    if has_brackets && text.matches('[').count() > text.matches(']').count() {
        let cause = "the file is cut short: a bracket is not closed";
        return Err(cells[cells.len() - 1].place().fault(cause));
    }
    let entries = values(&cells)?.into_iter().zip(&cells).map(|(at, &cell)| Entry(at, Some(cell)));
    let poses = cut(&Vec::from_iter(entries), (width > 4).then_some(width))?;
    remarks.check_titles(cells.len(), poses.as_ref().map_or(1, Vec::len))?;
    Ok(poses)
}

/// Whether it is a single column, in which decimal commas have been taken for separators.
fn read_as_one(lines: &[Vec<Cell>]) -> bool {
    matches!(lines.len(), 12 | 16) && lines.iter().all(|cells| cells.len() <= 2)
}
