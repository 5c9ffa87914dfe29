//! The names of the values that points carry, and what they mean.

use std::collections::HashSet;

use super::ScalarType;

/// The name and type of a value that every point has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attribute {
    /// The name, as its file spells it.
    pub name: String,
    /// The type of its [`Column`](super::Column).
    pub kind: ScalarType,
    pub(crate) role: Role,
}

/// What a writer needs to know about an attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Its name is kept as it is: a property of a PLY file, or a normal.
    Declared,
    /// A value that viewers should show as a scalar field.
    Field,
    /// A computed part of a normal, which viewers find by its bare name.
    Normal,
    /// Red, green or blue, counted from 0. Its values run from 0 to `full`.
    Colour { channel: usize, full: u16 },
}

impl Attribute {
    /// An attribute of this name and type.
    pub fn new(name: impl Into<String>, kind: ScalarType) -> Self {
        Self { name: name.into(), kind, role: Role::Declared }
    }

    /// An attribute of any format but PLY. Viewers find normals and `alpha` by their bare names.
    pub(crate) fn field(name: impl Into<String>, kind: ScalarType) -> Self {
        let plain = Self::new(name, kind);
        let is_known = plain.normal_axis().is_some() || plain.name.eq_ignore_ascii_case("alpha");
        Self { role: if is_known { Role::Declared } else { Role::Field }, ..plain }
    }

    /// `red`, `green` or `blue`, with values from 0 to `full`.
    pub(crate) fn colour(channel: usize, kind: ScalarType, full: u16) -> Self {
        Self { role: Role::Colour { channel, full }, ..Self::new(super::CHANNELS[channel], kind) }
    }

    /// The fields `nx`, `ny` and `nz`. They replace a normal in any spelling.
    pub fn normal() -> [Self; 3] {
        ["nx", "ny", "nz"]
            .map(|name| Self { role: Role::Normal, ..Self::new(name, ScalarType::F64) })
    }

    /// What the spellings of a name have in common: `scalar_GPS_time` and `GpsTime` give `gpstime`.
    pub fn key(&self) -> String {
        let name = self.name.strip_prefix("scalar_").unwrap_or(&self.name);
        name.to_lowercase().replace(['_', ' ', '-'], "")
    }

    /// The axis, from 0, if the name is that of a part of a normal, such as `nx` or `normal_x`.
    pub fn normal_axis(&self) -> Option<usize> {
        let key = self.key();
        let is_along = |axis| matches!(key.strip_suffix(axis), Some("n" | "normal"));
        ['x', 'y', 'z'].into_iter().position(is_along)
    }

    /// The positions of the three parts of a normal, if all are there as floats.
    pub fn find_normal(attributes: &[Self]) -> Option<[usize; 3]> {
        let find = |axis| {
            attributes.iter().position(|a| a.kind.is_float() && a.normal_axis() == Some(axis))
        };
        Some([find(0)?, find(1)?, find(2)?])
    }
}

/// Numbers the attributes whose name is taken by a coordinate or by an earlier attribute.
pub(crate) fn make_names_unique(attributes: &mut [Attribute]) {
    let mut taken = HashSet::from(["x", "y", "z"].map(String::from));
    for (position, attribute) in attributes.iter_mut().enumerate() {
        let stem = attribute.name.clone();
        // Counting up from 2 each time would be quadratic in a header of equal names.
        let mut numbers = (2..10).chain(position + 10..);
        while !taken.insert(attribute.name.clone()) {
            attribute.name = format!("{stem}_{}", numbers.next().unwrap_or_default());
        }
    }
}
