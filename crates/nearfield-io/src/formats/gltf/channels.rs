//! Encodes the columns of a mesh as the vertex attributes that glTF allows.

use std::collections::HashSet;

use crate::cloud::{Chunk, Column, Number, ScalarType};
use crate::mesh::{Palette, Shading};
use crate::token::excerpt;
use crate::writer::{Losses, Schema};

/// How far from 1 the length of a normal may be. Khronos's validator allows a little more.
const UNIT_TOLERANCE: f64 = 5e-4;

/// An attribute with its rows, each padded to a multiple of four bytes.
pub(super) struct Channel {
    pub(super) name: String,
    pub(super) kind: ScalarType,
    pub(super) width: usize,
    pub(super) is_normalized: bool,
    pub(super) bytes: Vec<u8>,
}

impl Channel {
    /// `values` are the rows end to end, and fit `kind`.
    pub(super) fn new(
        name: &str,
        kind: ScalarType,
        width: usize,
        values: impl Iterator<Item = f64>,
    ) -> Self {
        let mut bytes = Vec::new();
        for (at, value) in values.enumerate() {
            let mut word = [0; 4];
            match kind {
                ScalarType::F32 => (value as f32).put(&mut word),
                // In little endian, the narrower integers are the first bytes of this one.
                _ => (value as i32).put(&mut word),
            }
            bytes.extend_from_slice(&word[..kind.size()]);
            if at % width == width - 1 {
                bytes.resize(bytes.len().next_multiple_of(4), 0);
            }
        }
        Self { name: name.to_owned(), kind, width, is_normalized: false, bytes }
    }
}

/// Everything but the positions.
pub(super) fn encode(schema: &Schema, vertices: &Chunk, losses: &mut Losses) -> Vec<Channel> {
    let count = vertices.points.len();
    let mut shading = Shading::find(schema, vertices);
    let mut channels = Vec::from_iter(shading.palette(losses).map(|it| colour(&it, count, losses)));

    let normals = || (0..count).map_while(|row| shading.normal(row));
    let is_unit = |[x, y, z]: [f64; 3]| (x.hypot(y).hypot(z) - 1.0).abs() <= UNIT_TOLERANCE;
    if shading.has_normal() && normals().all(is_unit) {
        if !normals().flatten().all(is_float32) {
            losses.add("the digits of the normals beyond float32");
        }
        channels.push(Channel::new("NORMAL", ScalarType::F32, 3, normals().flatten()));
    } else {
        shading = shading.without_normal();
    }

    let mut names = HashSet::new();
    for (attribute, column) in shading.others() {
        match stored_kind(column) {
            Some(kind) if !attribute.name.is_empty() && names.insert(&attribute.name) => {
                let values = (0..).map_while(|row| column.number(row));
                if !values.clone().all(is_float32) {
                    let name = excerpt(attribute.name.as_bytes());
                    losses.add(format!("the digits of {name} beyond float32"));
                }
                channels.push(Channel::new(&format!("_{}", attribute.name), kind, 1, values));
            }
            _ => losses.add_attribute(attribute),
        }
    }
    channels
}

fn colour(palette: &Palette, count: usize, losses: &mut Losses) -> Channel {
    let (kind, full) = if palette.fits(255) {
        (ScalarType::U8, 255.0)
    } else if palette.fits(u16::MAX) {
        (ScalarType::U16, f64::from(u16::MAX))
    } else {
        if !palette.all(is_float32) {
            losses.add("the digits of the colours beyond float32");
        }
        (ScalarType::F32, 1.0)
    };
    let width = if palette.has_alpha() { 4 } else { 3 };
    let fractions = (0..count).flat_map(|row| palette.fractions(row).into_iter().take(width));
    let values = fractions.map(|it| if kind.is_float() { it } else { (it * full).round() });
    Channel { is_normalized: !kind.is_float(), ..Channel::new("COLOR_0", kind, width, values) }
}

/// glTF has no wider integers for attributes, and forbids floats that are not finite.
fn stored_kind(column: &Column) -> Option<ScalarType> {
    let mut values = (0..).map_while(|row| column.number(row));
    match column.kind() {
        kind @ (ScalarType::I8 | ScalarType::U8 | ScalarType::I16 | ScalarType::U16) => Some(kind),
        ScalarType::Text => None,
        ScalarType::I64 | ScalarType::U64 => {
            // Beyond 2^53, the value has been rounded on its way here.
            let is_exact = |value: f64| is_float32(value) && value.abs() < (1u64 << 53) as f64;
            values.all(is_exact).then_some(ScalarType::F32)
        }
        ScalarType::F64 => {
            values.all(|value| (value as f32).is_finite()).then_some(ScalarType::F32)
        }
        _ => values.all(is_float32).then_some(ScalarType::F32),
    }
}

fn is_float32(value: f64) -> bool {
    value.is_finite() && f64::from(value as f32) == value
}
