//! Picks the colour and the normal out of the columns, for formats that know them by their place.

use crate::{Attribute, Chunk, Colours, Column, Losses, ScalarType, Schema};

/// The attributes that a writer has a place of their own for.
pub(crate) struct Shading<'a> {
    attributes: &'a [Attribute],
    columns: &'a [Column],
    colours: Option<Colours>,
    /// Its position, and its value where it is opaque.
    alpha: Option<(usize, u16)>,
    normal: Option<[usize; 3]>,
}

/// The colours of all vertices.
pub(crate) struct Palette<'a> {
    /// Red, green, blue and perhaps alpha, each with its full value.
    channels: Vec<(&'a Column, f64)>,
}

impl<'a> Shading<'a> {
    pub(crate) fn find(schema: &'a Schema, vertices: &'a Chunk) -> Self {
        let attributes = &schema.attributes[..];
        let colours = schema.colours;
        let alpha = colours.and_then(|colours| {
            let position = attributes.iter().position(|a| a.name.eq_ignore_ascii_case("alpha"))?;
            let full = match attributes[position].kind {
                kind if kind == attributes[colours.columns[0]].kind => colours.full,
                ScalarType::U8 => 255,
                ScalarType::U16 => u16::MAX,
                ScalarType::F32 | ScalarType::F64 => 1,
                _ => return None,
            };
            Some((position, full))
        });
        let normal = Attribute::find_normal(attributes);
        Self { attributes, columns: &vertices.columns, colours, alpha, normal }
    }

    pub(crate) fn without_alpha(self) -> Self {
        Self { alpha: None, ..self }
    }

    pub(crate) fn without_normal(self) -> Self {
        Self { normal: None, ..self }
    }

    /// Reports values that do not fit the range of their channel.
    pub(crate) fn palette(&self, losses: &mut Losses) -> Option<Palette<'a>> {
        let Colours { columns, full } = self.colours?;
        let channels = columns.map(|position| (position, full)).into_iter().chain(self.alpha);
        let channels = channels.map(|(position, full)| (&self.columns[position], f64::from(full)));
        let palette = Palette { channels: channels.collect() };
        let is_in_range = |&(column, full): &(&Column, f64)| {
            (0..).map_while(|row| column.number(row)).all(|value| (0.0..=full).contains(&value))
        };
        if !palette.channels.iter().all(is_in_range) {
            losses.add("colours that are missing or out of range, which are clipped");
        }
        Some(palette)
    }

    pub(crate) fn has_normal(&self) -> bool {
        self.normal.is_some()
    }

    pub(crate) fn normal(&self, row: usize) -> Option<[f64; 3]> {
        Some(self.normal?.map(|position| self.columns[position].number(row).unwrap_or(f64::NAN)))
    }

    /// The attributes that are neither colour nor normal.
    pub(crate) fn others(&self) -> impl Iterator<Item = (&'a Attribute, &'a Column)> {
        let is_other = |position: usize| {
            let triples =
                self.colours.map(|colours| colours.columns).into_iter().chain(self.normal);
            !triples.flatten().chain(self.alpha.map(|alpha| alpha.0)).any(|used| used == position)
        };
        let all = self.attributes.iter().zip(self.columns).enumerate();
        all.filter_map(move |(position, pair)| is_other(position).then_some(pair))
    }
}

impl Palette<'_> {
    pub(crate) fn has_alpha(&self) -> bool {
        self.channels.len() == 4
    }

    /// Red, green, blue and alpha, clipped to the range from 0 to 1.
    pub(crate) fn fractions(&self, row: usize) -> [f64; 4] {
        let mut fractions = [1.0; 4];
        for (fraction, (column, full)) in fractions.iter_mut().zip(&self.channels) {
            let value = column.number(row).filter(|value| !value.is_nan()).unwrap_or(0.0);
            *fraction = (value / full).clamp(0.0, 1.0);
        }
        fractions
    }

    /// Whether `holds` is true of every fraction.
    pub(crate) fn all(&self, holds: impl Fn(f64) -> bool) -> bool {
        (0..self.channels[0].0.len()).all(|row| self.fractions(row).into_iter().all(&holds))
    }

    /// Whether whole numbers from 0 to `full` keep every value.
    pub(crate) fn fits(&self, full: u16) -> bool {
        let full = f64::from(full);
        self.all(|fraction| (fraction * full).round() / full == fraction)
    }
}
