//! Coordinate reference systems: what kind a file declares, and in which units. Nothing is
//! reprojected.
//!
//! A [`Crs`] is its text, since that is all that most formats hold. Every spelling of it is parsed
//! into one [`Definition`], which answers the questions.

mod compare;
mod definition;
mod epsg;
pub(crate) mod geokeys;
mod names;
mod proj_string;
mod projection;
mod unit;
mod unlisted;
mod wkt;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

pub(crate) use definition::{Definition, Horizontal, Kind, Label, Vertical};
pub use unit::{Unit, Units};

/// A coordinate reference system: well-known text (WKT), `EPSG:25832`, `EPSG:25832+7837`, a PROJ
/// string or a name.
#[derive(Clone)]
pub struct Crs {
    text: String,
    is_wkt: bool,
    definition: Arc<Definition>,
}

impl Crs {
    /// `None` for a text that is blank.
    pub fn new(text: &str) -> Option<Self> {
        let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\0' || c == '\u{feff}');
        (!matches!(text, "" | "''" | "\"\"")).then(|| Self::parse(text.into()))
    }

    fn parse(text: String) -> Self {
        let from_wkt = wkt::read(&text);
        let is_wkt = from_wkt.is_some();
        let definition = from_wkt
            .map(epsg::complete)
            .or_else(|| epsg::read(&text))
            .or_else(|| proj_string::read(&text))
            .unwrap_or_else(|| Horizontal::named(&text, None).into());
        Self { text, is_wkt, definition: definition.into() }
    }

    /// A system of which only the units are known, such as those in the header of a text file.
    pub fn local(units: Units) -> Self {
        let horizontal = Horizontal::named("Local", Some(Kind::Local)).in_unit(units.horizontal);
        let vertical = Vertical::default().in_unit(units.vertical);
        let vertical = (units.vertical != units.horizontal).then_some(vertical);
        Self::defined_as(&Definition { vertical, ..horizontal.into() })
    }

    /// A system, or none, with the units that its file gives beside it.
    pub(crate) fn in_units(
        system: Option<Self>,
        horizontal: Option<Unit>,
        vertical: Option<Unit>,
    ) -> Option<Self> {
        let Some(system) = system else {
            let horizontal = horizontal?;
            return Some(Self::local(Units {
                horizontal,
                vertical: vertical.unwrap_or(horizontal),
            }));
        };
        let mut own = Definition { label: Label::default(), ..system.definition().clone() };
        if let Some(unit) = horizontal {
            own.horizontal = Some(own.horizontal.unwrap_or_default().in_unit(unit));
        }
        if let Some(unit) =
            vertical.filter(|&unit| own.units().is_some_and(|it| it.vertical != unit))
        {
            own.vertical = Some(own.vertical.unwrap_or_default().in_unit(unit));
        }
        Some(if own.units() == system.units() { system } else { Self::defined_as(&own) })
    }

    /// The system whose text is the WKT of `definition`.
    pub(crate) fn defined_as(definition: &Definition) -> Self {
        Self::parse(wkt::write(definition))
    }

    /// The units of length that it declares. Heights with no unit of their own share that of x and
    /// y. `None` if x and y are angles, or their unit is not known.
    pub fn units(&self) -> Option<Units> {
        self.definition.units()
    }

    /// The unit that it declares for heights in particular, whether or not x and y have one.
    pub fn vertical_unit(&self) -> Option<Unit> {
        self.definition.vertical.as_ref()?.unit
    }

    /// Whether x and y are angles.
    pub fn is_geographic(&self) -> bool {
        self.definition.kind() == Some(Kind::Geographic)
    }

    /// Whether it declares units and no place, as those of [`Crs::local`] do.
    pub fn is_local(&self) -> bool {
        let Definition { horizontal, vertical, .. } = &*self.definition;
        self.units().is_some()
            && horizontal.as_ref().is_some_and(Horizontal::is_anonymous)
            && vertical.as_ref().is_none_or(|vertical| vertical.datum.is_blank())
    }

    /// The text that defines it.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The EPSG code of its horizontal part, if it names one.
    pub fn epsg(&self) -> Option<u32> {
        self.definition.horizontal.as_ref()?.label.code
    }

    /// Whether the same coordinates, once they are in the same units, are declared to be different
    /// places. A part that one of the two leaves open is no difference.
    pub fn differs_from(&self, other: &Self) -> bool {
        self.text != other.text && compare::differ(&self.definition, &other.definition)
    }

    pub(crate) fn is_wkt(&self) -> bool {
        self.is_wkt
    }

    pub(crate) fn definition(&self) -> &Definition {
        &self.definition
    }

    /// Whether WKT can be given for it. That takes more than the code of a system that is not known.
    pub(crate) fn has_wkt(&self) -> bool {
        let is_bare =
            |system: &Horizontal| system.label.code.is_some() && system.geodetic.is_none();
        self.is_wkt || !self.definition.horizontal.as_ref().is_some_and(is_bare)
    }

    pub(crate) fn to_wkt(&self) -> Cow<'_, str> {
        if self.is_wkt { self.text.as_str().into() } else { wkt::write(&self.definition).into() }
    }
}

impl PartialEq for Crs {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Crs {}

impl fmt::Debug for Crs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Crs").field(&self.text).finish()
    }
}

/// The name and the code, on one short line. A local system is shown as its unit.
impl fmt::Display for Crs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Units { horizontal, vertical }) = self.units().filter(|_| self.is_local()) {
            return match horizontal == vertical {
                true => write!(f, "{horizontal}"),
                false => write!(f, "{horizontal} with heights in {vertical}"),
            };
        }
        let name = if self.is_wkt { self.definition.name() } else { self.text.clone() };
        let name: String = name.chars().filter(|c| !c.is_control()).take(100).collect();
        match self.epsg() {
            Some(code) if self.is_wkt => write!(f, "{name} (EPSG:{code})"),
            _ => f.write_str(&name),
        }
    }
}
