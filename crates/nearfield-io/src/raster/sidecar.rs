//! The files beside a raster: its coordinate system (`.prj`), its placement (a world file), its mask
//! (`.msk`), and what GDAL and ArcGIS note without rewriting it (`.aux.xml`).

use std::path::{Path, PathBuf};

use super::Coding;
use crate::formats::xml::{self, Node};
use crate::token::number;
use crate::{Crs, Fault, Input, Result, TextOptions, Unit, Units, excerpt};

const PROJECTION: &[&str] = &["prj"];
const WORLD: &[&str] = &["tfw", "tifw", "tiffw", "wld"];
const NOTES: &str = "aux.xml";
const MASK: &str = "msk";
/// What programs write for a band's unit if they know none.
const UNSTATED_UNITS: [&str; 11] = [
    "",
    "-",
    "1",
    "n/a",
    "none",
    "unknown",
    "undefined",
    "unspecified",
    "unitless",
    "elevation",
    "height",
];
const METRES_ABOVE_DATUM: [&str; 8] =
    ["masl", "mamsl", "maod", "mod", "mahd", "mnn", "mnhn", "mnap"];

/// The centre of the first cell, the step to the next column, and that to the next row.
pub(crate) type Placement = [[f64; 2]; 3];

/// Those that a raster has.
pub(crate) fn all(input: Input) -> Result<Vec<PathBuf>> {
    let path = input.path();
    let found = [instead(path, PROJECTION), instead(path, WORLD), after(path, NOTES), mask(path)];
    Ok(found.into_iter().flatten().collect())
}

/// The file that has one of these extensions in place of the raster's.
fn instead(raster: &Path, extensions: &[&str]) -> Option<PathBuf> {
    let is_packed = raster.extension().is_some_and(|it| it.eq_ignore_ascii_case("gz"));
    let raster = if is_packed { raster.with_extension("") } else { raster.into() };
    extensions.iter().find_map(|extension| after(&raster.with_extension(""), extension))
}

/// The file that has this extension, in either case, after a whole name.
fn after(path: &Path, extension: &str) -> Option<PathBuf> {
    let named = |extension: String| {
        let mut name = path.as_os_str().to_owned();
        name.push(format!(".{extension}"));
        PathBuf::from(name)
    };
    [extension.into(), extension.to_uppercase()].map(named).into_iter().find(|it| it.is_file())
}

pub(crate) fn mask(raster: &Path) -> Option<PathBuf> {
    after(raster, MASK)
}

/// Those that would change the meaning of a raster that is newly written at this path. Notes that
/// hold only statistics, as a GIS leaves them, do not.
pub(crate) fn overruling(raster: &Path) -> impl Iterator<Item = PathBuf> {
    let is_silent = |it: Overrides| {
        let Coding { no_data, scale, offset } = it.coding;
        it.crs.is_none() && it.placement.is_none() && no_data.or(scale).or(offset).is_none()
    };
    let notes = after(raster, NOTES).filter(|_| !Overrides::beside(raster).is_ok_and(is_silent));
    notes.into_iter().chain(mask(raster))
}

/// Parses the text of a file, if there is one.
fn parse<T>(path: Option<PathBuf>, parse: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
    let Some(path) = path else { return Ok(None) };
    let read = || parse(&xml::text_of(&mut Input::open(&path, &TextOptions::default())?)?);
    read().map(Some).map_err(|fault| Fault::content(fault.in_file(&path).to_string()))
}

/// The coordinate system in the `.prj` file.
pub(crate) fn projection(raster: &Path) -> Result<Option<Crs>> {
    Ok(parse(instead(raster, PROJECTION), |text| Ok(arc_info(text).or_else(|| Crs::new(text))))?
        .flatten())
}

/// ArcInfo's lines of a keyword and a value, which came before WKT. Only the units are taken.
fn arc_info(text: &str) -> Option<Crs> {
    let value = |key: &str| {
        let mut lines = text.lines().map(str::split_whitespace);
        lines.find_map(|mut words| words.next()?.eq_ignore_ascii_case(key).then(|| words.next())?)
    };
    // Its feet are survey feet.
    let unit = |key| match value(key)? {
        name if name.eq_ignore_ascii_case("feet") => Some(Unit::US_FOOT),
        name => Unit::named(name),
    };
    if value("projection")?.eq_ignore_ascii_case("geographic") {
        return Crs::new("+proj=longlat");
    }
    let horizontal = unit("units")?;
    Some(Crs::local(Units { horizontal, vertical: unit("zunits").unwrap_or(horizontal) }))
}

pub(crate) fn world_file(raster: &Path) -> Result<Option<Placement>> {
    parse(instead(raster, WORLD), |text| {
        let [a, d, b, e, x, y] = six_numbers(text.replace(',', ".").split_whitespace())?;
        Ok([[x, y], [a, d], [b, e]])
    })
}

fn six_numbers<'a>(words: impl Iterator<Item = &'a str>) -> Result<[f64; 6]> {
    let numbers = words.map(value).collect::<Result<Vec<_>>>()?;
    let count = numbers.len();
    numbers
        .try_into()
        .map_err(|_| Fault::content(format!("a placement has 6 numbers, not {count}")))
}

pub(crate) fn value(text: &str) -> Result<f64> {
    let parsed = number(text.trim().replace(',', ".").as_bytes());
    parsed.ok_or_else(|| Fault::content(format!("{} is not a number", excerpt(text))))
}

/// What an `.aux.xml` file says of the raster and its first band. It overrules the raster's own.
#[derive(Default)]
pub(crate) struct Overrides {
    pub(crate) crs: Option<Crs>,
    pub(crate) placement: Option<Placement>,
    pub(crate) coding: Coding,
    pub(crate) unit: Option<String>,
}

impl Overrides {
    pub(crate) fn beside(raster: &Path) -> Result<Self> {
        Ok(parse(after(raster, NOTES), Self::parse)?.unwrap_or_default())
    }

    fn parse(text: &str) -> Result<Self> {
        let mut found = Self::default();
        let mut band = None;
        xml::visit(text, &[], |node: &Node| {
            match node.path {
                [_, "SRS"] => found.crs = Crs::new(node.text),
                [_, "GeoTransform"] => {
                    let [x, a, b, y, d, e] = six_numbers(node.text.split(','))?;
                    found.placement =
                        Some([[x + (a + b) / 2.0, y + (d + e) / 2.0], [a, d], [b, e]]);
                }
                [_, "PAMRasterBand"] => {
                    let own =
                        band.take().filter(|_| node.attribute("band").is_some_and(|it| it == "1"));
                    if let Some(own) = own {
                        (found.coding, found.unit) = own;
                    }
                }
                [_, "PAMRasterBand", name] => {
                    let (coding, unit): &mut (Coding, _) = band.get_or_insert_default();
                    match *name {
                        "NoDataValue" => coding.no_data = Some(value(node.text)?),
                        "Scale" => coding.scale = Some(value(node.text)?),
                        "Offset" => coding.offset = Some(value(node.text)?),
                        "UnitType" => *unit = Some(node.text.to_owned()),
                        _ => {}
                    }
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(found)
    }

    pub(crate) fn coding_over(&self, own: Coding) -> Coding {
        let Coding { no_data, scale, offset } = self.coding;
        Coding {
            no_data: no_data.or(own.no_data),
            scale: scale.or(own.scale),
            offset: offset.or(own.offset),
        }
    }

    /// The coordinate system, with heights in the unit that the band names.
    pub(crate) fn crs_over(&self, own: Option<Crs>, own_unit: Option<&str>) -> Result<Option<Crs>> {
        let crs = self.crs.clone().or(own);
        let declared = crs.as_ref().and_then(Crs::units).map(|units| units.vertical);
        let unit = self.unit.as_deref().or(own_unit).map(height_unit).transpose()?.flatten();
        Ok(Crs::in_units(crs, None, unit.map(|unit| unit.or_survey_foot(declared))))
    }
}

/// A band's unit is free text, such as "Feet (US survey)" or "m a.s.l.".
fn height_unit(text: &str) -> Result<Option<Unit>> {
    let lower = text.trim().to_lowercase();
    if UNSTATED_UNITS.contains(&lower.as_str()) {
        return Ok(None);
    }
    let words = || lower.split(|letter: char| !letter.is_alphabetic() && letter != '/');
    let of_word = |word: &str| match word {
        "in" => None,
        _ if METRES_ABOVE_DATUM.contains(&word) => Some(Unit::METRE),
        _ => Unit::named(word),
    };
    let is_survey = words().any(|word| matches!(word, "us" | "survey" | "ussurvey"));
    let in_words = words().find_map(of_word);
    let in_words = in_words.map(|unit| unit.or_survey_foot(is_survey.then_some(Unit::US_FOOT)));
    let unit = Unit::named(text).or_else(|| Unit::from_epsg_name(text.trim())).or(in_words);
    unit.map(Some).ok_or_else(|| {
        Fault::content(format!(
            "its values are in {}, which is no known unit of length; if they are heights, name \
             their unit, as `gdal_edit -units m` does",
            excerpt(text)
        ))
    })
}
