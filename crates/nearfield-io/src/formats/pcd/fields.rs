//! The fields of a point, and which coordinate or attributes each becomes.

use crate::cloud::{Attribute, CHANNELS, ScalarType};
use crate::error::{Fault, Result};
use crate::formats::MAX_COLUMNS;

/// Where red, green, blue and alpha lie among the bytes of a packed colour.
pub(super) const CHANNEL_BYTES: [usize; 4] = [2, 1, 0, 3];
pub(super) const PADDING: &str = "_";
/// A field's name is repeated for each of its values.
const MAX_NAME_BYTES: usize = 1 << 20;

pub(super) struct Field {
    pub(super) name: String,
    pub(super) kind: ScalarType,
    pub(super) count: usize,
    pub(super) target: Target,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Target {
    Nothing,
    Axis(usize),
    /// A column for each value, from this one.
    Columns(usize),
    /// From this column, one for each of so many channels of a packed colour.
    Channels(usize, usize),
}

impl Field {
    pub(super) fn bytes(&self) -> usize {
        self.count * self.kind.size()
    }

    fn packed_channels(&self) -> Option<usize> {
        let is_packed = |name: &&str| self.name.eq_ignore_ascii_case(name);
        let name = ["rgb", "rgba"].into_iter().find(is_packed)?;
        (self.count == 1 && self.kind.size() == 4).then_some(name.len())
    }
}

/// A comment which says that `rgb` only repeats deeper colours, for viewers.
pub(super) struct CopiedColours {
    pub(super) names: [String; 3],
    pub(super) full: u16,
}

impl CopiedColours {
    const START: &str = "# rgb is an 8-bit copy of ";

    pub(super) fn parse(line: &str) -> Option<Self> {
        let (names, full) = line.strip_prefix(Self::START)?.split_once(", which run to ")?;
        let names: Vec<_> = names.splitn(3, ' ').map(String::from).collect();
        let full = full.trim().parse().ok().filter(|&full| full > 0)?;
        Some(Self { names: names.try_into().ok()?, full })
    }

    pub(super) fn line(&self) -> String {
        format!("{}{}, which run to {}\n", Self::START, self.names.join(" "), self.full)
    }
}

/// Sets the target of each field, and gives the attributes.
pub(super) fn assign(
    fields: &mut [Field],
    copied: Option<CopiedColours>,
) -> Result<Vec<Attribute>> {
    let single = |fields: &[Field], name: &str| {
        fields.iter().position(|field| field.count == 1 && field.name == name)
    };
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
        let position = single(fields, name)
            .or_else(|| single(fields, &name.to_uppercase()))
            .ok_or_else(|| Fault::content(format!("the points have no field {name}")))?;
        fields[position].target = Target::Axis(axis);
    }
    let deep = copied.and_then(|CopiedColours { names, full }| {
        let [red, green, blue] = names.map(|name| single(fields, &name));
        Some(([red?, green?, blue?], full))
    });

    let mut attributes = Vec::new();
    let mut name_bytes = 0usize;
    for (position, field) in fields.iter_mut().enumerate() {
        let is_copy = deep.is_some() && field.name == "rgb";
        if field.target != Target::Nothing || field.name == PADDING || is_copy {
            continue;
        }
        let first = attributes.len();
        let channels = field.packed_channels();
        if 3 + first + channels.unwrap_or(field.count) >= MAX_COLUMNS {
            return Err(Fault::unsupported(format!("a point has {MAX_COLUMNS} values or more")));
        }
        name_bytes = name_bytes.saturating_add(field.name.len().saturating_mul(field.count));
        if name_bytes > MAX_NAME_BYTES {
            let limit = MAX_NAME_BYTES >> 20;
            return Err(Fault::unsupported(format!("the names take more than {limit} MiB")));
        }
        if let Some(channels) = channels {
            field.target = Target::Channels(first, channels);
            attributes.extend((0..3).map(|at| Attribute::colour(at, ScalarType::U8, 255)));
            attributes.extend((channels == 4).then(|| Attribute::new("alpha", ScalarType::U8)));
            continue;
        }
        field.target = Target::Columns(first);
        let name = field.name.clone();
        let kind = field.kind;
        if let Some((positions, full)) = deep
            && let Some(channel) = positions.iter().position(|&at| at == position)
        {
            attributes.push(Attribute { name, ..Attribute::colour(channel, kind, full) });
        } else if field.count != 1 {
            let part = |index| Attribute::field(format!("{name}[{index}]"), kind);
            attributes.extend((0..field.count).map(part));
        } else if CHANNELS.iter().any(|channel| name.eq_ignore_ascii_case(channel)) {
            attributes.push(Attribute::new(name, kind));
        } else {
            attributes.push(Attribute::field(name, kind));
        }
    }
    Ok(attributes)
}
