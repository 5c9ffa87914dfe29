//! Esri's ASCII grid: lines of a keyword and a value, and then the heights from the north-west on.

use nearfield_core::runtime::cancel;
use nearfield_core::runtime::shortage::grow;

use super::choice::has_keyword;
use super::{Head, MeshReader, OpenCloud};
use crate::raster::sidecar::{self, Overrides};
use crate::raster::{Coding, Raster, RasterLayout, Values, mesh};
use crate::token::{decode, number};
use crate::{Crs, Fault, Input, Result, excerpt};

pub(super) const MESH: MeshReader =
    MeshReader { has_faces: |_| Ok(true), read_mesh: |input| mesh::triangulate(read(input)?) };

const KEYWORDS: [&str; 12] = [
    "ncols",
    "nrows",
    "xllcorner",
    "yllcorner",
    "xllcenter",
    "yllcenter",
    "cellsize",
    "dx",
    "dy",
    "xdim",
    "ydim",
    "nodata_value",
];
/// The format's own default.
const NO_DATA: f64 = -9999.0;

pub(super) fn recognises(head: &Head) -> bool {
    has_keyword(head, "ncols") && has_keyword(head, "nrows")
}

pub(super) fn open(input: Input) -> Result<OpenCloud> {
    let crs = crs(&input, &Overrides::beside(input.path())?)?;
    Ok(mesh::open(input, crs, read))
}

fn crs(input: &Input, overrides: &Overrides) -> Result<Option<Crs>> {
    overrides.crs_over(sidecar::projection(input.path())?, None)
}

pub(super) fn read(mut input: Input) -> Result<Raster> {
    let header = Header::read(&mut input)?;
    let layout = header.layout()?;
    let mark = header.text("nodata_value");
    let RasterLayout { columns, rows, .. } = layout;
    let mut values = Vec::new();
    // A value takes two bytes or more, so the header cannot ask for more than the file backs.
    grow(&mut values, layout.cells().min(input.remaining() as usize / 2))?;
    loop {
        cancel::poll();
        for word in header.words(input.line()) {
            let value = decimal(word).or_else(|| (Some(word) == mark).then_some(f64::NAN));
            let value =
                value.ok_or_else(|| input.fault(format!("{} is not a number", excerpt(word))))?;
            if values.len() == layout.cells() {
                return Err(input.fault(format!("there are more heights than {columns} by {rows}")));
            }
            grow(&mut values, 1)?;
            values.push(value);
        }
        if !input.next_line_unless(is_remark)? {
            break;
        }
    }
    if values.len() < layout.cells() {
        let count = values.len();
        return Err(input.fault(format!(
            "the file is cut short: it has {count} of {columns} by {rows} heights"
        )));
    }
    let overrides = Overrides::beside(input.path())?;
    if mark.is_none() {
        values.iter_mut().filter(|value| **value == NO_DATA).for_each(|value| *value = f64::NAN);
    }
    let no_data = mark.map(|mark| decimal(mark).unwrap_or(f64::NAN));
    let coding = overrides.coding_over(Coding { no_data, ..Coding::default() });
    Raster::new(layout, crs(&input, &overrides)?, Values::Double(values), coding)
}

fn is_remark(line: &[u8]) -> bool {
    matches!(line.trim_ascii(), [] | [b'#', ..])
}

/// ArcGIS writes the decimal mark of its user's language.
fn decimal(word: &[u8]) -> Option<f64> {
    number(word).or_else(|| sidecar::value(&decode(word)).ok())
}

#[derive(Default)]
struct Header {
    values: Vec<(&'static str, Vec<u8>)>,
    /// A spreadsheet has saved the file, with commas between its cells.
    has_commas: bool,
}

impl Header {
    /// Leaves the input at the first line of heights.
    fn read(input: &mut Input) -> Result<Self> {
        let mut header = Self::default();
        while input.next_line_unless(is_remark)? {
            let line = input.line().trim_ascii_start();
            let start = line.iter().skip_while(|&&byte| byte == b'"');
            let word = start.take_while(|byte| byte.is_ascii_alphabetic() || **byte == b'_');
            let word: String = word.map(|byte| char::from(byte.to_ascii_lowercase())).collect();
            let word = word.replace("centre", "center");
            let Some(&key) =
                KEYWORDS.iter().find(|&&key| key == word || key == format!("{word}_value"))
            else {
                return Ok(header);
            };
            header.has_commas |= matches!(key, "ncols" | "nrows") && line.contains(&b',');
            let mut words = header.words(line).skip(1);
            let (Some(value), None) = (words.next().map(<[u8]>::to_vec), words.next()) else {
                return Err(input.fault(format!("{key} takes one value")));
            };
            drop(words);
            if header.text(key).is_some() {
                return Err(input.fault(format!("{key} is given twice")));
            }
            header.values.push((key, value));
        }
        Err(input.fault("the file is cut short: it has no heights"))
    }

    fn words<'a>(&self, line: &'a [u8]) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let has_commas = self.has_commas;
        let is_gap = move |byte: &u8| match byte {
            b',' => has_commas,
            // DOS ends a file with the last of these.
            _ => byte.is_ascii_whitespace() || b";:=\"\x1a".contains(byte),
        };
        line.split(is_gap).filter(|word| !word.is_empty())
    }

    fn text(&self, key: &str) -> Option<&[u8]> {
        self.values.iter().find(|entry| entry.0 == key).map(|entry| &entry.1[..])
    }

    /// The first of these keys that is there, with its value.
    fn number(&self, keys: &[&'static str]) -> Result<(&'static str, f64)> {
        let found = keys.iter().find_map(|&key| Some((key, self.text(key)?)));
        let (key, text) =
            found.ok_or_else(|| Fault::content(format!("the grid's header has no {}", keys[0])))?;
        let is_size = !key.contains("ll") || key == "cellsize";
        let is_valid = |value: &f64| match key {
            "ncols" | "nrows" => {
                (1.0..=f64::from(u32::MAX)).contains(value) && value.fract() == 0.0
            }
            _ => value.is_finite() && (*value > 0.0 || !is_size),
        };
        let invalid = || Fault::content(format!("the grid's {key} cannot be {}", excerpt(text)));
        Ok((key, decimal(text).filter(is_valid).ok_or_else(invalid)?))
    }

    fn layout(&self) -> Result<RasterLayout> {
        let (columns, rows) = (self.number(&["ncols"])?.1, self.number(&["nrows"])?.1);
        let width = self.number(&["cellsize", "dx", "xdim"])?.1;
        let height = self.number(&["cellsize", "dy", "ydim"])?.1;
        let centre = |keys, size: f64| {
            let (key, value) = self.number(keys)?;
            Ok::<_, Fault>(if key.ends_with("corner") { value + size / 2.0 } else { value })
        };
        let west = centre(&["xllcorner", "xllcenter"], width)?;
        let south = centre(&["yllcorner", "yllcenter"], height)?;
        Ok(RasterLayout {
            columns: columns as usize,
            rows: rows as usize,
            origin: [west, south + (rows - 1.0) * height],
            column_step: [width, 0.0],
            row_step: [0.0, -height],
        })
    }
}
