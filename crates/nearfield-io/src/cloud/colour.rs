//! Finds the colour among the attributes, and converts it between depths.

use super::{Attribute, Column, Role, ScalarType};

pub(crate) const CHANNELS: [&str; 3] = ["red", "green", "blue"];

/// Three attributes that form a colour.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Colours {
    /// The positions of red, green and blue.
    pub(crate) columns: [usize; 3],
    /// The value of a full channel: 1, 255 or 65,535.
    pub(crate) full: u16,
}

impl Colours {
    /// By what the reader found, or else by name, with the range that is usual for the type.
    pub(crate) fn find(attributes: &[Attribute]) -> Option<Self> {
        let find = |channel: usize| {
            let by_role =
                |a: &Attribute| matches!(a.role, Role::Colour { channel: c, .. } if c == channel);
            let by_name = |a: &Attribute| {
                let name = a.name.strip_prefix("diffuse_").unwrap_or(&a.name);
                a.kind != ScalarType::Text && name.eq_ignore_ascii_case(CHANNELS[channel])
            };
            attributes.iter().position(by_role).or_else(|| attributes.iter().position(by_name))
        };
        let columns = [find(0)?, find(1)?, find(2)?];
        let red = &attributes[columns[0]];
        let full = match (red.role, red.kind) {
            (Role::Colour { full, .. }, _) => full,
            (_, ScalarType::F32 | ScalarType::F64) => 1,
            (_, ScalarType::U16) => u16::MAX,
            _ => 255,
        };
        Some(Self { columns, full })
    }

    /// The range that colours up to `highest` are most likely in. Fractions may round past 1.
    pub(crate) fn full_for(highest: f64, has_fractions: bool) -> Option<u16> {
        match highest {
            ..2.0 if has_fractions => Some(1),
            ..=255.0 => Some(255),
            ..=65_535.0 => Some(u16::MAX),
            _ => None,
        }
    }

    /// A value at 8 bits, clipped to the range. Sixteen bits are cut, which undoes both of the
    /// factors that programs widen by, 256 and 257.
    #[inline]
    pub(crate) fn byte(self, value: f64) -> u8 {
        match self.full {
            u16::MAX => (value / 256.0) as u8,
            full => (value * 255.0 / f64::from(full)).round() as u8,
        }
    }

    /// Whether [`byte`](Self::byte) keeps all of a value, give or take its printed digits.
    #[inline]
    pub(crate) fn fits_byte(self, value: f64) -> bool {
        let byte = f64::from(self.byte(value));
        match self.full {
            u16::MAX => value == byte * 256.0 || value == byte * 257.0,
            full => (value * 255.0 / f64::from(full) - byte).abs() < 1e-3,
        }
    }
}

/// The colours among named columns, at 8 bits. Their values tell their range. All black counts as
/// none, as many LAS files have room for a colour and leave it empty.
pub fn colours_of<'a>(named: impl Iterator<Item = (&'a str, &'a Column)>) -> Option<Vec<[u8; 3]>> {
    let (attributes, columns): (Vec<_>, Vec<_>) =
        named.map(|(name, column)| (Attribute::new(name, column.kind()), column)).unzip();
    let found = Colours::find(&attributes)?;
    let channels = found.columns.map(|column| columns[column]);
    let colour = |row| channels.map(|channel| channel.number(row).unwrap_or(0.0));
    let rows = 0..channels[0].len();
    let highest = rows.clone().flat_map(colour).fold(0.0, f64::max);
    let full =
        Colours::full_for(highest, channels[0].kind().is_float()).filter(|_| highest > 0.0)?;
    let colours = Colours { full, ..found };
    Some(rows.map(|row| colour(row).map(|value| colours.byte(value))).collect())
}
