//! Streams rows into chunks, by the layout of the first rows.

use super::cells::{self, Separator};
use super::layout::{Layout, Target};
use super::numbers::{self, Notation};
use super::summary::{Running, Statistic};
use super::{plain, sample};
use crate::formats::{Notes, OpenCloud, PointSource, counted};
use crate::{Chunk, Column, DecimalMark, Fault, Input, Metadata, Place, Result, excerpt};

/// The bounds of the text that is parsed at once. It grows for as long as the rows are plain.
const FIRST_BLOCK_BYTES: usize = 1 << 12;
const MAX_BLOCK_BYTES: usize = 1 << 22;
/// After a row that is not bare numbers, this many are read row by row.
const SLOW_PATH_ROWS: u64 = 256;

struct Rows {
    input: Input,
    layout: Layout,
    /// Rows of only separators since the last point. They count once another point follows.
    empty_rows: u64,
    /// The current line is a point that has not been pushed yet.
    is_at_point: bool,
    /// Whether a row with a comment sign has been reported as left out, and as read.
    has_warned: [bool; 2],
    is_pts: bool,
    running: Running,
    /// The line of the latest point.
    last_line: u64,
    /// That of the latest row that sums up others.
    summary_line: u64,
    count: Option<Count>,
    /// The points so far, and how many there will be when plain rows are next tried.
    points: u64,
    plain_from: u64,
    block_bytes: usize,
    buffers: Vec<Vec<f64>>,
}

pub(crate) fn open(mut input: Input) -> Result<OpenCloud> {
    let extension = input.extension();
    let layout = Layout::infer(&sample::read(&mut input)?, input.options(), &extension)?;
    let count =
        layout.count.map(|(line, declared)| Count { place: Place::Line(line), declared, start: 0 });
    let mut input = input.rewind()?;
    sample::skip_lines(&mut input)?;
    Ok(OpenCloud {
        attributes: layout.attributes.clone(),
        metadata: Metadata { crs: layout.crs.clone(), ..Metadata::default() },
        notes: Notes { warnings: layout.warnings.clone(), unread: Vec::new() },
        source: Box::new(Rows {
            input,
            plain_from: if plain::suits(&layout) { 1 } else { u64::MAX },
            layout,
            is_pts: extension == "pts",
            running: Running::EMPTY,
            last_line: 0,
            summary_line: 0,
            count,
            points: 0,
            block_bytes: FIRST_BLOCK_BYTES,
            buffers: Vec::new(),
            empty_rows: 0,
            is_at_point: false,
            has_warned: [false; 2],
        }),
    })
}

impl Rows {
    /// Moves to the next row that is a point, counting the empty rows before it. False at the end.
    #[inline]
    fn next_point(&mut self, notes: &mut Notes) -> Result<bool> {
        while cells::next_row(&mut self.input)? {
            let line = self.input.line();
            let number = self.input.line_number();
            if number <= self.layout.last_heading_line {
                continue;
            }
            if cells::is_blank(line) {
                let is_in_table =
                    self.layout.header_line.is_some() || number > self.layout.first_data_line;
                self.empty_rows += u64::from(is_in_table && self.has_empty_cells());
            } else if cells::comment(line).is_some() {
                if self.is_labelled_point(&mut notes.warnings) {
                    return Ok(true);
                }
            } else if let Some(count) = &mut self.count
                && let Some(declared) = numbers::point_count(line)
            {
                count.check(self.points, self.is_pts, notes)?;
                *count = Count { place: Place::Line(number), declared, start: self.points };
                notes.leave_out("the division into scans");
            } else if number >= self.layout.first_data_line
                && self.layout.header_line.as_deref()
                    != Some(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line))
            {
                return Ok(true);
            }
        }
        self.count.take().map_or(Ok(()), |count| count.check(self.points, self.is_pts, notes))?;
        if self.running.ends_in_sum() {
            let cause = "the row is the total of those above it, and no point; remove it";
            return Err(Place::Line(self.last_line).fault(cause));
        }
        Ok(false)
    }

    /// Reads a block of rows at once, as far as they are bare numbers.
    fn push_plain_rows(&mut self, chunk: &mut Chunk) -> Result<()> {
        let text = self.input.peek_lines(self.block_bytes)?;
        let before = chunk.points.len();
        let length = plain::parse(text, &self.layout, &mut self.buffers, chunk)?;
        let rows = (chunk.points.len() - before) as u64;
        self.points += rows;
        let grown = MAX_BLOCK_BYTES.min(4 * self.block_bytes);
        self.block_bytes = if length < text.len() { FIRST_BLOCK_BYTES } else { grown };
        if length < text.len() || length == 0 {
            self.plain_from = self.points + SLOW_PATH_ROWS;
        }
        self.input.pass_lines(length, rows);
        if rows > 0 {
            self.running.add(&chunk.points[before..]);
            self.last_line = self.input.line_number();
        }
        Ok(())
    }

    /// Whether a blank line is a row of cells. A few tabs may be mere indentation.
    fn has_empty_cells(&self) -> bool {
        let width = self.layout.separator.split(self.input.line()).count();
        match self.layout.separator {
            Separator::Blanks | Separator::Byte(b'\t') => width >= self.layout.targets.len(),
            Separator::Byte(_) | Separator::CommaSpace => width > 1,
        }
    }

    /// Whether a comment is a row with a label such as `#1`. Either reading of such a row is
    /// reported.
    #[cold]
    fn is_labelled_point(&mut self, warnings: &mut Vec<String>) -> bool {
        let Layout { separator, ref targets, .. } = self.layout;
        let line = self.input.line();
        let mut cells = separator.split(line);
        let fits = targets.iter().all(|target| {
            cells.next().is_some_and(|cell| {
                !matches!(target, Target::Axis(_)) || numbers::is_number(cell.text)
            })
        });
        if !fits || cells.any(|cell| !cell.text.is_empty()) {
            return false;
        }
        let is_point = matches!(targets[0], Target::Text { .. })
            && !cells::comment(line).is_some_and(|text| text.starts_with(b" "));
        if !std::mem::replace(&mut self.has_warned[usize::from(is_point)], true) {
            let reading = if is_point { "read as points" } else { "left out" };
            let place = self.input.line_place();
            let text = excerpt(line);
            warnings.push(format!(
                "rows that start with a comment sign are {reading}, from {place}: {text}"
            ));
        }
        is_point
    }

    /// Pushes the current row, unless it holds totals or the like. Returns whether it did.
    #[inline]
    fn push_point(&mut self, chunk: &mut Chunk, notes: &mut Notes) -> Result<bool> {
        let row = chunk.points.len();
        let pushed = self.push_row(chunk);
        let is_below_summary = self.summary_line > self.last_line;
        let is_suspect = |column: &Column| {
            let Column::Text(texts) = column else { return false };
            let is_label =
                |text: &str| Statistic::labelled(text.as_bytes(), is_below_summary).is_some();
            texts.get(row).is_some_and(is_label)
        };
        if self.running.is_following()
            && (pushed.is_err() || chunk.columns.iter().any(is_suspect))
            && self.is_summary(chunk.points.get(row).copied())?
        {
            chunk.truncate(row);
            self.summary_line = self.input.line_number();
            if notes.warnings.len() < 10 {
                let (place, text) = (self.input.line_place(), excerpt(self.input.line()));
                notes.warn(&format!("{place} sums up other rows and is left out: {text}"));
            }
            return Ok(false);
        }
        pushed?;
        self.running.add(&chunk.points[row..]);
        self.last_line = self.input.line_number();
        Ok(true)
    }

    /// Whether a label such as `Total` makes the current row no point. `point` is `None` if the row
    /// does not fit the layout.
    #[cold]
    fn is_summary(&mut self, point: Option<[f64; 3]>) -> Result<bool> {
        let cells = self.layout.separator.split(self.input.line());
        let mut filled = cells.enumerate().filter(|(_, cell)| !cell.text.is_empty()).peekable();
        let first = filled.peek().map(|(at, _)| *at);
        let labelled = |text| Statistic::labelled(text, self.summary_line > self.last_line);
        let label = filled.find_map(|(at, cell)| Some((at, cell, labelled(cell.text)?)));
        let Some((position, cell, statistic)) = label else { return Ok(false) };
        let leads = Some(position) == first;
        let Some(point) = point else { return Ok(leads) };
        match statistic {
            // Behind the numbers, a word such as `mean` may describe a point.
            _ if !leads => Ok(statistic == Statistic::Sum
                && self.points > 1
                && point.iter().all(|value| value.is_finite())
                && self.running.gives(statistic, point)),
            _ if self.running.gives(statistic, point) => Ok(true),
            Statistic::Extreme => Ok(false),
            _ if self.layout.labels.contains(&position) => Ok(false),
            _ => Err(self.input.fault(format!(
                "{} may name a point or sum up other rows; remove the row, or keep it with {}",
                excerpt(cell.text),
                self.input.options().spell("labels")
            ))),
        }
    }

    #[inline]
    fn push_row(&self, chunk: &mut Chunk) -> Result<()> {
        let Layout { separator, notation, ref targets, .. } = self.layout;
        let mut cells = separator.split(self.input.line());
        let mut point = [0.0; 3];
        for (position, &target) in targets.iter().enumerate() {
            let mut number = || -> Result<f64> {
                if notation.mark == DecimalMark::Point
                    && let Some(value) = cells.next_plain_number()
                {
                    return Ok(value);
                }
                let text = cells.next().ok_or_else(|| self.row().wrong_width())?.text;
                notation
                    .parse_or_missing(text)
                    .ok_or_else(|| self.row().not_a_number(text, position))
            };
            match target {
                Target::Axis(axis) => point[axis] = number()?,
                Target::Number { column } => {
                    let value = number()?;
                    if value.abs() >= numbers::MAX_EXACT_INTEGER {
                        self.row().check_digits(position, value)?;
                    }
                    chunk.columns[column].push_number(value)
                }
                Target::Text { column } => {
                    let cell = cells.next().ok_or_else(|| self.row().wrong_width())?;
                    if cell.is_unclosed() {
                        return Err(self.input.fault("a quoted cell does not end"));
                    }
                    if let Column::Text(texts) = &mut chunk.columns[column] {
                        texts.push(&cell.to_str());
                    }
                }
            }
        }
        if cells.any(|cell| !cell.text.is_empty()) {
            return Err(self.row().wrong_width());
        }
        chunk.points.push(point);
        Ok(())
    }

    fn row(&self) -> BadRow<'_> {
        BadRow { input: &self.input, layout: &self.layout, points: self.points }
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
            if self.points >= self.plain_from && !self.is_at_point {
                self.push_plain_rows(chunk)?;
                continue;
            }
            if !self.is_at_point && !self.next_point(notes)? {
                break;
            }
            // Empty rows above a row of totals only set it off.
            if self.empty_rows > 0 && !self.is_at_point {
                let mut trial = Chunk::with_capacity(&self.layout.attributes, 1);
                let _ = self.push_row(&mut trial);
                if self.is_summary(trial.points.pop())? {
                    self.empty_rows = 0;
                }
            }
            self.is_at_point = self.empty_rows > 0;
            if self.is_at_point {
                self.empty_rows -= 1;
                push_empty_row(chunk);
            } else if !self.push_point(chunk, notes)? {
                continue;
            }
            self.points += 1;
        }
        Ok(())
    }

    fn progress(&self) -> f64 {
        self.input.progress()
    }
}

/// The line of a PTS file that says how many points the current scan has.
struct Count {
    place: Place,
    declared: u64,
    /// The points of the file before it.
    start: u64,
}

impl Count {
    /// Ends the scan after `end` points of the file. Outside PTS the number may be a title.
    fn check(&self, end: u64, is_pts: bool, notes: &mut Notes) -> Result<()> {
        let declared = counted(self.declared, "point");
        let held = end - self.start;
        if held < self.declared && is_pts {
            let cause = format!("the file is cut short: it declares {declared}, and {held} follow");
            return Err(self.place.fault(cause));
        }
        if held != self.declared && notes.warnings.len() < 10 {
            notes.warn(&format!("{} seems to declare {declared}, but {held} follow", self.place));
        }
        Ok(())
    }
}

/// The current line of the input, which does not fit the layout. Its faults name the option that
/// would settle it.
struct BadRow<'a> {
    input: &'a Input,
    layout: &'a Layout,
    /// The number of points before this row.
    points: u64,
}

impl BadRow<'_> {
    /// A title with numbers in it passes for a point, and the fault shows in it or right below.
    fn title_advice(&self) -> Option<String> {
        let option = self.input.options().spell("skip-lines");
        (self.points <= 1 && self.layout.header_line.is_none())
            .then(|| format!("; if the first row is a title, {option} passes over it"))
    }

    #[cold]
    fn wrong_width(&self) -> Fault {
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
    fn not_a_number(&self, text: &[u8], position: usize) -> Fault {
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
    fn check_digits(&self, position: usize, value: f64) -> Result<()> {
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
