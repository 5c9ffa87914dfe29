//! Finds the entries of a path that hold no pose. To skip one might pass a path that collides.

use serde_json::Value;

use crate::formats::text::cells;
use crate::formats::text::matrix::{Cell, is_data, json_matrices, split};
use crate::{Fault, Place, Result, excerpt};

/// The numbers of the shortest pose.
const LEAST_CELLS: usize = 12;
/// What programs write for a value that they lack.
const BLANKS: [&str; 9] =
    ["na", "n/a", "<na>", "null", "none", "nil", "missing", "undefined", "nat"];
/// A spreadsheet's errors, which start as a comment does.
const FAILURES: [&str; 6] = ["#N/A", "#VALUE!", "#DIV/0!", "#NUM!", "#REF!", "#NAME?"];
/// Words in the key of a list that is meant as a path.
const PATH_WORDS: [&str; 4] = ["path", "pose", "traject", "waypoint"];

/// Whether two names differ at most in their numbers.
fn are_alike(first: &str, second: &str) -> bool {
    let letters = |text| str::chars(text).filter(|c| c.is_alphabetic());
    letters(first).eq(letters(second))
}

fn count_poses(value: &Value) -> usize {
    json_matrices(value).iter().filter(|list| matches!(list.1.len(), 12 | 16)).count()
}

/// Each entry that stands beside a pose must hold one too.
pub(super) fn check_json(whole: &Value) -> Result<()> {
    check_entries(whole, false)
}

fn check_entries(value: &Value, is_entry: bool) -> Result<()> {
    let fault = |name: String, item: &Value| {
        let found = excerpt(item.to_string());
        Err(Fault::content(format!("{name} has no matrix of 16 or 12 numbers: {found}")))
    };
    match value {
        Value::Array(items) => {
            let counts = Vec::from_iter(items.iter().map(count_poses));
            let total: usize = counts.iter().sum();
            for (at, (item, count)) in items.iter().zip(counts).enumerate() {
                // An entry may be a time or a name, and then its matrix.
                let is_label = is_entry && total == 1 && (item.is_number() || item.is_string());
                if count > 0 {
                    check_entries(item, true)?;
                } else if total > 0 && !is_label {
                    return fault(format!("entry {at} of the path, counted from 0,"), item);
                }
            }
        }
        Value::Object(items) => {
            let (full, empty): (Vec<_>, Vec<_>) =
                items.iter().partition(|(_, item)| count_poses(item) > 0);
            let Some((first, _)) = full.first() else { return Ok(()) };
            for (key, item) in empty {
                let is_list = item.get(0).is_some_and(|own| own.is_object() || own.is_array());
                let is_path = PATH_WORDS.iter().any(|word| key.to_lowercase().contains(word));
                let is_among_entries = full.len() > 1 && (item.is_object() || item.is_null());
                if are_alike(key, first) || is_among_entries || (is_list && is_path && !is_entry) {
                    return fault(format!("the entry {}", excerpt(key)), item);
                }
            }
            full.into_iter().try_for_each(|(_, item)| check_entries(item, false))?;
        }
        _ => {}
    }
    Ok(())
}

/// Of a key that an object has twice, the parser keeps only the last value.
pub(super) fn check_repeated_keys(text: &str, whole: &Value) -> Result<()> {
    if text.matches(':').count() > whole.to_string().matches(':').count() {
        let cause = "an object of the JSON has a key twice; put the poses in a list";
        return Err(Fault::content(cause));
    }
    Ok(())
}

/// A line of text that is neither a row of numbers nor a comment.
struct Remark<'a> {
    text: &'a str,
    line: u64,
    /// How many numbers of the path come before it.
    after: usize,
}

/// The lines that may be titles.
pub(super) struct Remarks<'a>(Vec<Remark<'a>>);

fn no_pose(text: &str, line: u64) -> Fault {
    Place::Line(line).fault(format!(
        "{} stands where a pose may be missing; give the pose, or remove the line, or start it \
         with \"# \" if it is a remark",
        excerpt(text)
    ))
}

impl<'a> Remarks<'a> {
    /// Refuses rows of blanks. The `numbers` are those of the path.
    pub fn of(text: &'a str, numbers: &[Cell]) -> Result<Self> {
        let (mut remarks, mut header, mut empty_cells) = (Vec::new(), None, 0);
        let first_row = numbers.first().and_then(|cell| {
            Some(split(text.lines().nth(cell.line as usize - 1)?, cell.line, true).first()?.text)
        });
        let label = first_row.filter(|text| text.parse::<f64>().is_err());
        for (text, line) in text.lines().zip(1..).filter(|_| !numbers.is_empty()) {
            let after = numbers.partition_point(|cell| cell.line < line);
            if numbers.get(after).is_some_and(|cell| cell.line == line) {
                empty_cells = 0;
                continue;
            }
            let own = split(text, line, true);
            let separators = text.matches([',', ';', '\t']).count();
            let is_comment = cells::comment(text.trim_start().as_bytes()).is_some();
            // A spreadsheet saves the blank line between two matrices as one row of empty cells.
            if own.is_empty() && separators >= 3 && !is_comment {
                empty_cells += separators + 1;
            }
            let is_blank = |cell: &Cell| BLANKS.contains(&&*cell.text.to_lowercase());
            let is_sign = |cell: &Cell| matches!(cell.text, "-" | "--" | "?" | ".");
            let is_labelled = |cell: &Cell| label.is_some_and(|label| are_alike(label, cell.text));
            let is_setting = after == 0
                && matches!(&own[..], [name, _] if !is_blank(name) && !name.is_number())
                && !PATH_WORDS.iter().any(|word| text.to_lowercase().contains(word));
            if empty_cells >= LEAST_CELLS
                || FAILURES.iter().any(|failure| text.trim_start().starts_with(failure))
                || (own.last().is_some_and(is_blank) && !is_setting)
                || (own.len() > 3 && own[1..].iter().all(is_sign))
                || (own.len() == 1 && separators + 1 >= LEAST_CELLS && is_labelled(&own[0]))
            {
                return Err(no_pose(text, line));
            }
            if own.len() >= LEAST_CELLS && after == 0 {
                header = Some(text);
            }
            if !is_data(&own) && header != Some(text) {
                remarks.push(Remark { text, line, after });
            }
        }
        Ok(Self(remarks))
    }

    /// Text between poses is a title, or a note below a pose, only if every pose has as much.
    pub fn check_titles(&self, numbers: usize, poses: usize) -> Result<()> {
        let len = (numbers / poses).max(1);
        let gap = |pose: usize| {
            let start = |after| self.0.partition_point(|remark| remark.after < after);
            &self.0[start(pose * len)..start(pose * len + 1)]
        };
        let is_numbered = |remark: &Remark| remark.text.contains(char::is_numeric);
        let has_twin = |remark: &Remark, among: &[Remark]| {
            among.iter().any(|own| own.line != remark.line && are_alike(own.text, remark.text))
        };
        let (above, below) = (gap(0), gap(poses));
        let usual = (1..poses).map(gap).min_by_key(|gap| gap.len()).unwrap_or_default();
        let within = self.0.iter().find(|remark| poses > 1 && remark.after % len != 0);
        let surplus = (1..poses).find_map(|pose| gap(pose).iter().rev().nth(usual.len()));
        let lone = usual.first().filter(|_| above.len() + below.len() < usual.len());
        let title = above.last().filter(|&title| is_numbered(title));
        let first = title.and_then(|title| {
            let twin = |own: &&Remark| is_numbered(own) && are_alike(own.text, title.text);
            above[..above.len() - usual.len().clamp(1, above.len())].iter().find(twin)
        });
        let last = below.iter().find(|&remark| match poses {
            1 => is_numbered(remark) && has_twin(remark, above),
            _ => !has_twin(remark, usual) || above.len() >= usual.len() && has_twin(remark, above),
        });
        let stray = within.or(surplus).or(lone).or(first).or(last);
        stray.map_or(Ok(()), |remark| Err(no_pose(remark.text, remark.line)))
    }
}
