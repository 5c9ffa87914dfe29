//! Units of length.

use std::fmt;
use std::str::FromStr;

/// A unit of length. It is parsed from a symbol or a name, and displayed as its symbol.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unit {
    metres: f64,
}

/// The length in metres, and the names in lower case without blanks. The first is the symbol.
const NAMED: [(f64, &[&str]); 12] = [
    (1.0, &["m", "metre", "meter"]),
    (1e-3, &["mm", "millimetre", "millimeter"]),
    (1e-2, &["cm", "centimetre", "centimeter"]),
    (1e-1, &["dm", "decimetre", "decimeter"]),
    (1e3, &["km", "kilometre", "kilometer"]),
    (1e-6, &["um", "µm", "μm", "micrometre", "micrometer", "micron"]),
    (1e-9, &["nm", "nanometre", "nanometer"]),
    (0.0254, &["in", "inch", "inches"]),
    (25.4e-6, &["mil", "thou"]),
    (0.3048, &["ft", "foot", "feet", "ift", "internationalfoot", "internationalfeet"]),
    (
        1200.0 / 3937.0,
        &[
            "us-ft",
            "usft",
            "ftus",
            "sft",
            "ussft",
            "footus",
            "feetus",
            "usfoot",
            "usfeet",
            "surveyfoot",
            "surveyfeet",
            "ussurveyfoot",
            "ussurveyfeet",
        ],
    ),
    (0.9144, &["yd", "yard"]),
];

/// EPSG's code, its name, and the length in metres.
const EPSG: [(u16, &str, f64); 20] = [
    (9001, "metre", 1.0),
    (9002, "foot", 0.3048),
    (9003, "US survey foot", 1200.0 / 3937.0),
    (1025, "millimetre", 1e-3),
    (1033, "centimetre", 1e-2),
    (9036, "kilometre", 1e3),
    (9096, "yard", 0.9144),
    (9014, "fathom", 1.8288),
    (9097, "chain", 20.1168),
    (9098, "link", 0.201_168),
    (9005, "Clarke's foot", 0.304_797_265_4),
    (9037, "Clarke's yard", 0.914_391_796_2),
    (9039, "Clarke's link", 0.201_166_195_164),
    (9031, "German legal metre", 1.000_013_596_5),
    (9040, "British yard (Sears 1922)", 0.914_398_414_616_029),
    (9041, "British foot (Sears 1922)", 0.304_799_471_538_676),
    (9042, "British chain (Sears 1922)", 20.116_765_121_552_6),
    (9080, "Indian foot", 0.304_799_510_248_147),
    (9084, "Indian yard", 0.914_398_530_744_441),
    (9094, "Gold Coast foot", 0.304_799_710_181_509),
];

impl Unit {
    /// The metre.
    pub const METRE: Self = Self { metres: 1.0 };
    /// The international foot.
    pub const FOOT: Self = Self { metres: 0.3048 };
    /// The US survey foot, which is longer by two millionths.
    pub const US_FOOT: Self = Self { metres: 1200.0 / 3937.0 };

    /// `None` unless the length is positive. One that is a named unit but for rounding is that unit.
    pub fn from_metres(metres: f64) -> Option<Self> {
        let is_near = |own: &f64, tolerance: f64| (metres / own - 1.0).abs() < tolerance;
        let common = NAMED.iter().map(|named| named.0).find(|own| is_near(own, 5e-7));
        let named = common.or(EPSG.iter().map(|row| row.2).find(|own| is_near(own, 1e-12)));
        (metres > 0.0 && metres.is_normal()).then_some(Self { metres: named.unwrap_or(metres) })
    }

    pub(crate) fn named(text: &str) -> Option<Self> {
        let name = text.to_lowercase().replace([' ', '_', '-', '.'], "");
        let singular = name.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(&name);
        let is_named = |names: &[&str]| names.contains(&name.as_str()) || names.contains(&singular);
        NAMED.iter().find(|(_, names)| is_named(names)).map(|&(metres, _)| Self { metres })
    }

    /// The number and the unit of a length such as `0.1` or `0.1mm`. `None` without a number.
    #[doc(hidden)]
    pub fn split_length(text: &str) -> Option<Result<(f64, Option<Self>), String>> {
        let text = text.trim();
        let split = |end: usize| Some((text.get(..end)?.parse().ok()?, text[end..].trim()));
        let (number, unit) = (1..=text.len()).rev().find_map(split)?;
        Some((!unit.is_empty()).then(|| unit.parse()).transpose().map(|unit| (number, unit)))
    }

    /// A plain "foot" beside a system in survey feet means those.
    pub(crate) fn or_survey_foot(self, beside: Option<Self>) -> Self {
        if self == Self::FOOT && beside == Some(Self::US_FOOT) { Self::US_FOOT } else { self }
    }

    pub(crate) fn from_epsg(code: u16) -> Option<Self> {
        EPSG.iter().find(|row| row.0 == code).map(|row| Self { metres: row.2 })
    }

    pub(crate) fn from_epsg_name(name: &str) -> Option<Self> {
        EPSG.iter().find(|row| row.1.eq_ignore_ascii_case(name)).map(|row| Self { metres: row.2 })
    }

    pub(crate) fn epsg(self) -> Option<u16> {
        EPSG.iter().find(|row| row.2 == self.metres).map(|row| row.0)
    }

    pub(crate) fn epsg_name(self) -> String {
        let row = EPSG.iter().find(|row| row.2 == self.metres);
        row.map_or_else(|| self.to_string(), |row| row.1.into())
    }

    /// Its length in metres.
    pub fn metres(self) -> f64 {
        self.metres
    }

    /// How many of `other` this unit is: the factor that turns lengths in it into lengths in
    /// `other`. The ratio of two named units is rounded only once, so a foot is exactly 12 inches.
    pub fn per(self, other: Self) -> f64 {
        self.ticks() / other.ticks()
    }

    /// The length in 1/3937 nm, of which every named unit is a whole number.
    fn ticks(self) -> f64 {
        let ticks = self.metres * 3937e9;
        if NAMED.iter().any(|named| named.0 == self.metres) { ticks.round() } else { ticks }
    }
}

impl FromStr for Unit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::named(text).ok_or_else(|| {
            let symbols = NAMED.map(|(_, names)| names[0]).join(", ");
            format!("{text:?} is no unit of length; those known are {symbols}")
        })
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match NAMED.iter().find(|named| named.0 == self.metres) {
            Some((_, names)) => f.write_str(names[0]),
            None => write!(f, "{} m", self.metres),
        }
    }
}

/// The units of a file's coordinates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Units {
    /// Of x and y.
    pub horizontal: Unit,
    /// Of z.
    pub vertical: Unit,
}

impl From<Unit> for Units {
    fn from(unit: Unit) -> Self {
        Self { horizontal: unit, vertical: unit }
    }
}

/// One unit, or that of x and y and that of z, as in `m,ft`.
impl FromStr for Units {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (horizontal, vertical) = text.split_once(',').unwrap_or((text, text));
        Ok(Self { horizontal: horizontal.parse()?, vertical: vertical.parse()? })
    }
}

impl fmt::Display for Units {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.horizontal)?;
        if self.vertical == self.horizontal { Ok(()) } else { write!(f, ",{}", self.vertical) }
    }
}
