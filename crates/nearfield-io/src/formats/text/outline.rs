//! Reads the outline of a region of the map: GeoJSON, WKT, or a table of corners.

use std::path::Path;

use serde_json::Value;

use super::cells::{self, Cell, Separator};
use super::names;
use super::numbers::{self, Notation};
use super::summary::Statistic;
use crate::formats::Head;
use crate::{DecimalMark, Error, Fault, HeldInput, Input, Place, Result, TextOptions};
use crate::{excerpt, token};

const MAX_BYTES: usize = 1 << 26;
const FORMATS: &str =
    "an outline is GeoJSON, WKT, or text with the x and y of a corner in each row";

type Ring = Vec<[f64; 2]>;
/// Polygons, each with its outer ring and its holes.
type Polygons = Vec<Vec<Ring>>;

/// The rings of each polygon in a file. Heights are left out.
pub fn read_outline(path: &Path) -> Result<Polygons, Error> {
    let held = HeldInput::new(path)?;
    let text = read_text(path);
    held.check_unchanged()?;
    text.and_then(|text| parse(&text)).map_err(|fault| fault.in_file(path))
}

/// As [`read_outline`], from text that errors call `name`.
pub fn parse_outline(text: &str, name: &str) -> Result<Polygons, Error> {
    parse(text).map_err(|fault| fault.in_file(name.as_ref()))
}

fn read_text(path: &Path) -> Result<String> {
    let mut input = Input::open(path, &TextOptions::default())?;
    if !Head::of(&mut input)?.is_text() {
        return Err(Fault::unsupported(format!("{FORMATS}, but this file is binary")));
    }
    match input.peek(MAX_BYTES)? {
        all if all.len() == MAX_BYTES => Err(Fault::content("an outline must be under 64 MiB")),
        all => Ok(token::decode(all).replace("\r\n", "\n").replace('\r', "\n")),
    }
}

fn parse(text: &str) -> Result<Polygons> {
    let text = text.trim_end_matches(['\u{1a}', '\0']);
    let mut shapes = Shapes::default();
    if text.trim_start().starts_with(['{', '[']) {
        let damaged = |error| Fault::content(format!("the JSON is damaged: {error}"));
        // GeoJSON's newline-delimited form has a feature in each line.
        for value in serde_json::Deserializer::from_str(text).into_iter() {
            shapes.add_geojson(&value.map_err(damaged)?)?;
        }
    } else if text.trim_start().starts_with('<') {
        return Err(Fault::unsupported(format!("{FORMATS}, but this file is XML")));
    } else if !shapes.add_wkt(text)? {
        return Ok(vec![vec![table(text)?]]);
    }
    shapes.into_polygons()
}

#[derive(Default)]
struct Shapes {
    polygons: Polygons,
    lines: Vec<Ring>,
}

impl Shapes {
    /// A boundary from CAD is a closed line. Beside polygons, lines are taken for decoration.
    fn into_polygons(mut self) -> Result<Polygons> {
        self.polygons.retain(|rings| !rings.is_empty());
        if self.polygons.is_empty() {
            let closed = self.lines.into_iter().filter(|line| line.len() > 3);
            let closed = closed.filter(|line| line.first() == line.last());
            self.polygons.extend(closed.map(|line| vec![line]));
        }
        match self.polygons.is_empty() {
            true => Err(Fault::content("it holds no polygon and no closed line")),
            false => Ok(self.polygons),
        }
    }

    fn add(&mut self, kind: &str, coordinates: &Value) -> Result<()> {
        let rings = |value| list(value, |ring| list(ring, corner));
        match kind.to_lowercase().as_str() {
            "polygon" => self.polygons.push(rings(coordinates)?),
            "multipolygon" => self.polygons.extend(list(coordinates, rings)?),
            "linestring" | "linearring" => self.lines.push(list(coordinates, corner)?),
            "multilinestring" => self.lines.extend(rings(coordinates)?),
            _ => {}
        }
        Ok(())
    }

    fn add_geojson(&mut self, value: &Value) -> Result<()> {
        match (value, value["type"].as_str()) {
            (Value::Array(_), _) if value[0][0].is_number() => {
                self.polygons.push(vec![list(value, corner)?]);
                Ok(())
            }
            (Value::Array(items), _) => items.iter().try_for_each(|item| self.add_geojson(item)),
            (_, Some(kind)) if !value["coordinates"].is_null() => {
                self.add(kind, &value["coordinates"])
            }
            _ => ["features", "geometry", "geometries"]
                .into_iter()
                .filter_map(|key| value.get(key))
                .try_for_each(|inner| self.add_geojson(inner)),
        }
    }

    /// Takes every geometry in the text, which may be a table with a column of WKT. False if it has none.
    fn add_wkt(&mut self, text: &str) -> Result<bool> {
        const KINDS: [&str; 6] =
            ["polygon", "multipolygon", "linestring", "multilinestring", "linearring", "point"];
        const CURVED: [&str; 4] =
            ["curvepolygon", "multisurface", "compoundcurve", "circularstring"];
        let mut has_any = false;
        for (line, number) in text.split('\n').zip(1..) {
            if cells::comment(line.as_bytes()).is_some() {
                continue;
            }
            for word in line.split(|c: char| !c.is_ascii_alphabetic()) {
                let start = word.as_ptr().addr() - text.as_ptr().addr();
                let is_blank_or_axis = |c: char| c.is_whitespace() || "ZMzm".contains(c);
                let kind = word.trim_end_matches(['Z', 'M', 'z', 'm']).to_lowercase();
                if !KINDS.contains(&&*kind) && !CURVED.contains(&&*kind) {
                    continue;
                }
                let mut rest = text[start + word.len()..].trim_start_matches(is_blank_or_axis);
                let is_list = rest.strip_prefix('(').is_some_and(|inside| {
                    kind != "point" || !inside.trim_start().starts_with(char::is_alphabetic)
                });
                if !is_list {
                    continue;
                }
                let place = Place::Line(number);
                if CURVED.contains(&&*kind) {
                    return Err(place.fault(format!("{word} has arcs; save it as a POLYGON")));
                }
                let added = wkt_list(&mut rest, 3).and_then(|list| self.add(&kind, &list));
                added.map_err(|fault| fault.at(place))?;
                has_any = true;
            }
        }
        Ok(has_any)
    }
}

fn list<'a, T>(value: &'a Value, item: impl Fn(&'a Value) -> Result<T>) -> Result<Vec<T>> {
    let misfit = || format!("expected a list of corners, found {}", excerpt(value.to_string()));
    value.as_array().ok_or_else(|| Fault::content(misfit()))?.iter().map(item).collect()
}

fn corner(value: &Value) -> Result<[f64; 2]> {
    let misfit = || format!("expected a corner's x and y, found {}", excerpt(value.to_string()));
    let found = value[0].as_f64().zip(value[1].as_f64());
    found.map(Into::into).ok_or_else(|| Fault::content(misfit()))
}

/// Takes a position, or a list in brackets of at most `depth` levels, as GeoJSON nests them.
fn wkt_list(rest: &mut &str, depth: usize) -> Result<Value> {
    *rest = rest.trim_start();
    let Some(inside) = rest.strip_prefix('(').filter(|_| depth > 0) else {
        let (position, after) = rest.split_at(rest.find([',', ')']).unwrap_or(rest.len()));
        *rest = after;
        let number = |word: &str| {
            let misfit = || Fault::content(format!("{} is not a number", excerpt(word)));
            token::number(word.as_bytes()).map(Value::from).ok_or_else(misfit)
        };
        let words = position.split_whitespace().filter(|word| !word.eq_ignore_ascii_case("empty"));
        return words.map(number).collect();
    };
    *rest = inside;
    let mut items = Vec::new();
    loop {
        items.push(wkt_list(rest, depth - 1)?);
        match rest.trim_start().split_at_checked(1) {
            Some((",", after)) => *rest = after,
            Some((")", after)) => {
                *rest = after;
                return Ok(items.into());
            }
            _ => return Err(Fault::content("the WKT is damaged: a bracket is not closed")),
        }
    }
}

struct Row<'a> {
    line: &'a str,
    number: u64,
    cells: Vec<Cell<'a>>,
}

impl Row<'_> {
    fn numbers(&self) -> impl Iterator<Item = usize> {
        (0..self.cells.len()).filter(|&at| numbers::is_number(self.cells[at].text))
    }

    fn is_corner(&self) -> bool {
        cells::comment(self.line.as_bytes()).is_none() && self.numbers().count() >= 2
    }

    /// Whether its first filled cell is a word such as `Total`.
    fn is_summary(&self) -> bool {
        let first = self.cells.iter().find(|cell| !cell.text.is_empty());
        first.is_some_and(|cell| Statistic::labelled(cell.text, false).is_some())
    }

    /// The columns that it names x and y.
    fn axes(&self) -> Option<[usize; 2]> {
        let names = self.cells.iter().map(|cell| cell.to_str().into_owned());
        // Blanks split `X [m]` in two.
        let names: Vec<_> =
            names.filter(|name| !name.starts_with(names::OPENING_BRACKETS)).collect();
        let [x, y, _] =
            if names == ["", "0", "1"] { [1, 2, 3].map(Some) } else { names::find_axes(&names) };
        Some([x?, y?])
    }

    fn fault(&self, cause: String) -> Fault {
        Place::Line(self.number).fault(cause)
    }
}

fn rows(text: &str, separator: Separator) -> Vec<Row<'_>> {
    let lines = text.lines().zip(1..).filter(|(line, _)| !cells::is_blank(line.as_bytes()));
    Vec::from_iter(lines.map(|(line, number)| {
        let text = cells::comment(line.as_bytes()).map_or(line.as_bytes(), names::without_lead_in);
        Row { line, number, cells: separator.split(text).collect() }
    }))
}

/// The rows under the separator that makes the most of them corners.
fn best_rows(text: &str) -> Vec<Row<'_>> {
    // Split at its commas, `1,5 2,5` has a cell of two numbers, and `1,5, 2,5` has two kinds of gap.
    let is_clean = |row: &Row, separator| {
        let hides_numbers = |cell: &Cell| {
            let words = cell.text.split(|byte| b" \t;|".contains(byte));
            !cell.quoted && words.filter(|word| numbers::is_number(word)).count() > 1
        };
        let has_two_commas = separator == Separator::Byte(b',')
            && row.line.trim().contains(", ")
            && row
                .line
                .split(", ")
                .any(|cell| numbers::has_mark(cell.as_bytes()) && cell.contains(','));
        !row.cells.iter().any(hides_numbers) && !has_two_commas
    };
    let score = |&separator: &Separator| {
        let rows = rows(text, separator);
        let corners = rows.iter().filter(|row| row.is_corner() && is_clean(row, separator));
        let widths = Vec::from_iter(corners.map(|row| row.cells.len()));
        (widths.len(), widths.windows(2).all(|pair| pair[0] == pair[1]))
    };
    rows(text, Separator::ALL.into_iter().rev().max_by_key(score).unwrap_or(Separator::Blanks))
}

/// A corner in each row, under any titles and a header.
fn table(text: &str) -> Result<Ring> {
    let mut above = best_rows(text);
    let Some(first) = above.iter().position(Row::is_corner) else {
        return Err(Fault::content(format!("{FORMATS}, but this file has no such row")));
    };
    let mut rows = above.split_off(first);
    rows.retain(|row| cells::comment(row.line.as_bytes()).is_none());
    while rows.len() > 1 && rows.pop_if(|row| row.is_summary()).is_some() {}
    let header = above.iter().rposition(|row| row.axes().is_some());
    // A first corner that is damaged must not pass for a title.
    let is_damaged = |row: &&Row| {
        cells::comment(row.line.as_bytes()).is_none()
            && row.cells.len() == rows[0].cells.len()
            && row.numbers().any(|at| rows[0].numbers().any(|own| own == at))
    };
    if let Some(row) = above[header.map_or(0, |at| at + 1)..].iter().find(is_damaged) {
        return Err(row.fault(format!("expected x and y, found {}", excerpt(row.line))));
    }
    let axes = header.and_then(|at| above[at].axes()).map_or_else(|| unnamed_axes(&rows), Ok)?;

    let coordinates = || rows.iter().flat_map(|row| axes.map(|at| (row, row.cells.get(at))));
    let marked = || {
        let texts = coordinates().filter_map(|(row, cell)| Some((row, cell?.text)));
        texts.filter(|(_, text)| numbers::has_mark(text))
    };
    let mark = match marked().find(|(_, text)| numbers::is_ungrouped_number(text)) {
        Some((row, text))
            if !row.line.contains(';')
                && marked().all(|(_, text)| numbers::may_group_thousands(text)) =>
        {
            return Err(row.fault(format!(
                "the comma in {} may be a decimal mark or stand between thousands; write decimal \
                 points, and nothing between thousands",
                excerpt(text)
            )));
        }
        Some((_, text)) if text.contains(&b',') => DecimalMark::Comma,
        _ => DecimalMark::Point,
    };
    let value = |(row, cell): (&Row, Option<&Cell>)| {
        let value = cell.and_then(|cell| Notation { mark, is_grouped: false }.parse(cell.text));
        let is_grouped = value.is_none() && cell.is_some_and(|cell| numbers::is_number(cell.text));
        let form =
            if is_grouped { " with one decimal mark and nothing between thousands" } else { "" };
        let misfit = || row.fault(format!("expected x and y{form}, found {}", excerpt(row.line)));
        value.filter(|value| value.is_finite()).ok_or_else(misfit)
    };
    let values: Vec<f64> = coordinates().map(value).collect::<Result<_>>()?;
    Ok(values.as_chunks().0.into())
}

/// The first two columns of numbers.
fn unnamed_axes(rows: &[Row]) -> Result<[usize; 2]> {
    let columns = Vec::from_iter(rows[0].numbers());
    let first = |row: &Row| numbers::in_any_notation(row.cells.get(columns[0])?.text);
    let follows = |pair: &[Row]| first(&pair[0]).map(|count| count + 1.0) == first(&pair[1]);
    // The last row may repeat the first.
    let is_closed = rows.len() > 3 && first(&rows[0]) == first(&rows[rows.len() - 1]);
    let open = &rows[..rows.len() - usize::from(is_closed)];
    // Surveyors put the northing after a point's number as often as the easting.
    if columns.len() > 2 && open.windows(2).all(follows) {
        let cause = "the first column seems to number the corners; add a header that names x and y";
        return Err(rows[0].fault(cause.into()));
    }
    if let Some(row) = rows.iter().find(|row| row.numbers().count() > columns.len().max(3)) {
        return Err(row.fault(format!("expected one corner, found {}", excerpt(row.line))));
    }
    Ok([columns[0], columns[1]])
}
