//! The first rows of a file, the table that they form under a separator, and the best separator.

use nearfield_core::runtime::memory::bytes_of;
use nearfield_core::runtime::shortage::require;

use super::cells::{self, Cell, Separator};
use super::names;
use super::numbers::{self, is_number};
use super::summary::Statistic;
use super::units::{Declared, Measure};
use crate::formats::MAX_COLUMNS;
use crate::{Input, Result, room};

const MAX_ROWS: usize = 1000;
const MAX_BYTES: usize = 1 << 20;

/// A line that is not blank.
pub(super) struct Line {
    pub(super) number: u64,
    /// Without the comment sign, and a word such as `Columns:` after it.
    pub(super) text: Vec<u8>,
    /// That word.
    pub(super) lead_in: Vec<u8>,
    pub(super) is_comment: bool,
}

/// Passes over the lines that the user has asked to.
pub(super) fn skip_lines(input: &mut Input) -> Result<()> {
    while input.line_number() < input.options().skip_lines && input.next_line()? {}
    Ok(())
}

pub(super) fn read(input: &mut Input) -> Result<Vec<Line>> {
    let mut lines: Vec<Line> = Vec::new();
    let (mut rows, mut bytes) = (0, 0);
    skip_lines(input)?;
    while rows < MAX_ROWS && bytes < MAX_BYTES && cells::next_row(input)? {
        let comment = cells::comment(input.line());
        let text = comment.map_or(input.line(), names::without_lead_in);
        if text.contains(&0) {
            return Err(input.fault("the file holds binary data where text was expected; UTF-16 needs a byte-order mark"));
        }
        if cells::is_blank(text)
            || (comment.is_some() && (lines.len() >= MAX_ROWS || text.len() > 1 << 16))
        {
            continue;
        }
        room::admit(text.len(), "the first rows")?;
        let number = input.line_number();
        let lead_in = comment.map_or(Vec::new(), |whole| whole[..whole.len() - text.len()].into());
        lines.push(Line { number, text: text.to_vec(), lead_in, is_comment: comment.is_some() });
        if comment.is_none() {
            rows += 1;
            bytes += text.len();
        }
    }
    // Their cells are copied as names and as words.
    room::admit(8 * bytes, "the first rows")?;
    Ok(lines)
}

pub(super) struct Row<'a> {
    pub(super) line: &'a Line,
    pub(super) cells: Vec<Cell<'a>>,
    /// How many of the cells are numbers.
    pub(super) numbers: usize,
    separator: Separator,
}

impl<'a> Row<'a> {
    fn new(line: &'a Line, separator: Separator) -> Self {
        let cells: Vec<_> = separator.split(&line.text).take(MAX_COLUMNS + 1).collect();
        require(bytes_of(&cells), format_args!("the cells of the first rows"));
        // Split at its commas, `1,250 300,5` seems to hold a number with a space between thousands.
        let is_split_number = |cell: &Cell| {
            separator == Separator::Byte(b',') && !cell.quoted && cell.text.contains(&b' ')
        };
        let numbers =
            cells.iter().filter(|cell| numbers::is_number(cell.text) && !is_split_number(cell));
        Self { line, numbers: numbers.count(), cells, separator }
    }

    fn names_axes(&self) -> bool {
        self.cells.len() >= 3 && !names::find_axes(&self.names()).contains(&None)
    }

    /// The cells as the names of columns. Blanks split `X [m]`, so a bracket is joined to its name
    /// again.
    pub(super) fn names(&self) -> Vec<String> {
        let is_open = |name: &str| name.rfind(['(', '[']) > name.rfind([')', ']']);
        let mut names: Vec<String> = Vec::new();
        let mut joined = 0;
        for name in self.cells.iter().map(|cell| cell.to_str()) {
            match names.last_mut() {
                Some(last)
                    if self.separator == Separator::Blanks
                        && (name.starts_with(names::OPENING_BRACKETS)
                            || ((1..4).contains(&joined) && is_open(last))) =>
                {
                    *last += &format!(" {name}");
                    joined += 1;
                }
                _ => {
                    names.push(name.trim().to_owned());
                    joined = 0;
                }
            }
        }
        names
    }

    /// The number of cells up to the last one that is filled.
    pub(super) fn filled_width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.text.is_empty()).map_or(0, |last| last + 1)
    }

    /// Whether this is a point, sound or damaged, rather than a title.
    fn looks_like_data(&self) -> bool {
        let starts_with_number =
            self.cells.first().is_some_and(|cell| numbers::is_number(cell.text));
        let has_fractions =
            || self.cells.len() == 3 && self.cells.iter().any(|cell| numbers::has_mark(cell.text));
        !self.line.is_comment
            && (self.numbers >= 3 || (self.numbers == 2 && (starts_with_number || has_fractions())))
    }

    /// The unit that each cell is, bare or in brackets.
    pub(super) fn units(&self) -> impl Iterator<Item = Option<Measure>> {
        self.cells.iter().map(|cell| Measure::named(&names::words(&cell.to_str())))
    }

    /// Whether it is a row of units, in which some cells may be blank or a dash.
    pub(super) fn is_units(&self) -> bool {
        if self.numbers > 0 || self.cells.len() < 3 {
            return false;
        }
        let units = self.units().flatten().count();
        units >= 3 || (units > 0 && self.has_only_units())
    }

    pub(super) fn has_only_units(&self) -> bool {
        let words = self.cells.iter().filter(|cell| !names::words(&cell.to_str()).is_empty());
        words.count() == self.units().flatten().count()
    }

    /// Whether it is a header such as `X Y Z [mm]`, whose unit stands apart.
    pub(super) fn has_one_unit(&self) -> bool {
        matches!(&self.cells[..], [_, _, z, _] if z.text.len() == 1) && self.names().len() == 3
    }

    /// Whether its first filled cell is a word such as `Total`.
    fn is_summary(&self) -> bool {
        let first = self.cells.iter().find(|cell| !cell.text.is_empty());
        first.is_some_and(|cell| Statistic::labelled(cell.text, false).is_some())
    }
}

pub(super) struct Table<'a> {
    pub(super) separator: Separator,
    /// Rows above the data that are neither comments nor the header.
    pub(super) titles: Vec<Row<'a>>,
    /// A row that names x, y and z.
    pub(super) header: Option<Row<'a>>,
    pub(super) data: Vec<Row<'a>>,
}

impl<'a> Table<'a> {
    pub(super) fn new(lines: &'a [Line], separator: Separator) -> Self {
        let mut rows: Vec<_> = lines.iter().map(|line| Row::new(line, separator)).collect();
        let is_point = |row: &Row| row.looks_like_data() && !row.names_axes();
        let first_point = rows.iter().position(is_point).unwrap_or(rows.len());
        // A comment may mention x, y and z in passing, so it must also be as wide as the data.
        let fits = |row: &Row| {
            rows.get(first_point).is_none_or(|point| row.names().len() == point.cells.len())
        };
        let above = || rows[..first_point].iter();
        let header = above()
            .rposition(|row| !row.line.is_comment && row.names_axes())
            .or_else(|| above().rposition(|row| row.names_axes() && fits(row)));

        let mut data = rows.split_off(header.map_or(first_point, |at| at + 1));
        let header = header.and_then(|_| rows.pop());
        data.retain(|row| !row.line.is_comment);
        rows.retain(|row| !row.line.is_comment);
        // Under the header there may be units, a ruler or the number of points.
        let is_caption = |row: &&Row| {
            let is_ruler = row.line.text.iter().all(|byte| b"-=+|:,; \t".contains(byte));
            row.is_units()
                || is_ruler
                || (row.cells.len() == 1 && row.numbers == 1 && data.len() > 1)
        };
        let captions = data.iter().take(2).take_while(is_caption).count();
        rows.extend(data.drain(..captions));
        // Totals say nothing of the columns above them.
        while data.len() > 1 && data.pop_if(|row| row.is_summary()).is_some() {}
        Self { separator, titles: rows, header, data }
    }

    /// The cells of one column, in the rows that reach it.
    pub(super) fn column(&self, position: usize) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.data.iter().filter_map(move |row| Some(row.cells.get(position)?.text))
    }

    /// Whether the first rows of a short table are labelled x, y and z.
    pub(super) fn has_axes_as_rows(&self) -> bool {
        let rows = self.data.iter().filter_map(|row| row.cells.first());
        let labels: Vec<String> = rows.map(|cell| cell.to_str().into()).collect();
        labels.len() <= 16 && names::find_axes(&labels).iter().all(|at| at.is_some_and(|at| at < 4))
    }

    /// The comments above the data, from the last, each split in every way.
    pub(super) fn comments<'b>(
        &self,
        lines: &'b [Line],
    ) -> impl Iterator<Item = Row<'b>> + use<'b> {
        let first = self.data.first().map_or(0, |row| row.line.number);
        let above = lines.iter().rev().filter(move |line| line.is_comment && line.number < first);
        above.flat_map(|line| Separator::ALL.map(|separator| Row::new(line, separator)))
    }

    /// Looks further for a header: a row of words that does not name the axes, or a comment with
    /// another separator. Either is as wide as the data.
    pub(super) fn find_other_header(&mut self, lines: &'a [Line]) {
        let Some(first) = self.data.first().filter(|_| self.header.is_none()) else { return };
        let width = first.filled_width();
        let is_words = |row: &Row| {
            row.numbers == 0
                && row.filled_width() == width
                && Declared::in_remark(row.line).is_none()
        };
        let last = self.titles.iter().rposition(|row| !row.is_units());
        let words = last.filter(|&at| is_words(&self.titles[at])).map(|at| self.titles.remove(at));
        let fits = |row: &Row| row.names().len() == width && row.names_axes();
        self.header = words.or_else(|| self.comments(lines).find(fits));
    }
}

/// Where several fit equally well, the earliest of [`Separator::ALL`] wins.
pub(super) fn best_table(lines: &[Line]) -> Table<'_> {
    let [first, others @ ..] = Separator::ALL;
    let first = Table::new(lines, first);
    let ranked = others.into_iter().fold((rank(&first), first), |best, separator| {
        let table = Table::new(lines, separator);
        Some((rank(&table), table)).filter(|other| other.0 > best.0).unwrap_or(best)
    });
    ranked.1
}

/// A score for a separator; the highest wins. Blanks would find more numbers in `GCP
/// 7<tab>1<tab>2<tab>3`, so a separator that explains every row comes first. One width tells tabs
/// that separate from tabs that align.
fn rank(table: &Table) -> (bool, bool, usize, bool) {
    let numbers = table.data.iter().map(|row| row.numbers).sum();
    let has_header = table.header.is_some() && (numbers > 0 || table.data.is_empty());
    let has_one_width = table.data.iter().all(|row| row.cells.len() == table.data[0].cells.len());
    let explains_all = has_one_width
        && table.separator != Separator::Blanks
        && table.data.iter().any(|row| row.numbers >= 3)
        && !table.data.iter().flat_map(|row| &row.cells).any(hides_numbers)
        && !(table.separator == Separator::Byte(b',') && table.data.iter().any(has_two_commas));
    (has_header, explains_all, numbers, has_one_width)
}

/// Whether a cell holds a run of numbers that another separator would split.
fn hides_numbers(cell: &Cell) -> bool {
    let words = cell.text.split(|byte| b" \t,;|".contains(byte)).filter(|word| !word.is_empty());
    !cell.quoted
        && !is_number(cell.text)
        && words.clone().zip(words.skip(1)).any(|(a, b)| is_number(a) && is_number(b))
}

/// Whether some commas stand before a blank and others between digits, as in `1,5, 2,5`.
fn has_two_commas(row: &Row) -> bool {
    let mut triples = row.line.text.windows(3);
    triples.clone().any(|bytes| matches!(bytes, [b'0'..=b'9', b',', b' ']))
        && triples.any(|bytes| matches!(bytes, [b'0'..=b'9', b',', b'0'..=b'9']))
}
