//! The values in a point record after x, y and z: where they are, and how they are stored. Extra
//! bytes are those that a file adds to its point format, each with a descriptor.

use super::grid::Axis;
use super::text_in;
use crate::cloud::ScalarType::{F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
use crate::formats::Notes;
use crate::{Attribute, Column, Number, ScalarType, Span, excerpt};

pub(super) const LAST_FORMAT: u8 = 10;
pub(super) const RETURN_BYTE: usize = 14;
const POSITION_BYTES: usize = 12;

#[derive(Clone, Debug)]
pub(super) struct Dimension {
    pub(super) attribute: Attribute,
    pub(super) offset: usize,
    pub(super) storage: Storage,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Storage {
    /// In the attribute's type.
    Plain,
    /// In some bits of one byte.
    Bits { shift: u8, width: u8 },
    /// A float64, as an integer of this type with a scale and an offset.
    Scaled(ScalarType, Axis),
}

/// A name, and a type or a number of bits.
type Part = (&'static str, Result<ScalarType, u8>);

const LEGACY_CORE: &[Part] = &[
    ("intensity", Ok(U16)),
    ("return_number", Err(3)),
    ("number_of_returns", Err(3)),
    ("scan_direction_flag", Err(1)),
    ("edge_of_flight_line", Err(1)),
    ("classification", Err(5)),
    ("synthetic", Err(1)),
    ("key_point", Err(1)),
    ("withheld", Err(1)),
    ("scan_angle_rank", Ok(I8)),
    ("user_data", Ok(U8)),
    ("point_source_id", Ok(U16)),
];
const CORE: &[Part] = &[
    ("intensity", Ok(U16)),
    ("return_number", Err(4)),
    ("number_of_returns", Err(4)),
    ("synthetic", Err(1)),
    ("key_point", Err(1)),
    ("withheld", Err(1)),
    ("overlap", Err(1)),
    ("scanner_channel", Err(2)),
    ("scan_direction_flag", Err(1)),
    ("edge_of_flight_line", Err(1)),
    ("classification", Ok(U8)),
    ("user_data", Ok(U8)),
    ("scan_angle", Ok(I16)),
    ("point_source_id", Ok(U16)),
];
const TIME: &[Part] = &[("gps_time", Ok(F64))];
const COLOUR: &[Part] = &[("red", Ok(U16)), ("green", Ok(U16)), ("blue", Ok(U16))];
const INFRARED: &[Part] = &[("nir", Ok(U16))];
const WAVEFORM: &[Part] = &[
    ("wavepacket_index", Ok(U8)),
    ("wavepacket_offset", Ok(U64)),
    ("wavepacket_size", Ok(U32)),
    ("return_point_wave_location", Ok(F32)),
    ("x_t", Ok(F32)),
    ("y_t", Ok(F32)),
    ("z_t", Ok(F32)),
];
const FORMATS: [&[&[Part]]; LAST_FORMAT as usize + 1] = [
    &[LEGACY_CORE],
    &[LEGACY_CORE, TIME],
    &[LEGACY_CORE, COLOUR],
    &[LEGACY_CORE, TIME, COLOUR],
    &[LEGACY_CORE, TIME, WAVEFORM],
    &[LEGACY_CORE, TIME, COLOUR, WAVEFORM],
    &[CORE, TIME],
    &[CORE, TIME, COLOUR],
    &[CORE, TIME, COLOUR, INFRARED],
    &[CORE, TIME, WAVEFORM],
    &[CORE, TIME, COLOUR, INFRARED, WAVEFORM],
];

/// The dimensions of a point format, under the names that laspy gives them.
pub(super) fn standard(format: u8) -> Vec<Dimension> {
    let mut bit = 8 * POSITION_BYTES;
    let place = |&(name, size): &Part| {
        let offset = bit / 8;
        let shift = (bit % 8) as u8;
        bit += size.map_or_else(usize::from, |kind| 8 * kind.size());
        let storage = size.map_or_else(|width| Storage::Bits { shift, width }, |_| Storage::Plain);
        Dimension { attribute: Attribute::field(name, size.unwrap_or(U8)), offset, storage }
    };
    FORMATS[usize::from(format)].iter().copied().flatten().map(place).collect()
}

/// The size of a record that has no extra bytes.
pub(super) fn record_bytes(format: u8) -> usize {
    standard(format).last().map_or(0, |last| last.offset + last.attribute.kind.size())
}

impl Dimension {
    /// Appends this value of each record to a column of the attribute's type.
    pub(super) fn decode(&self, records: &[u8], stride: usize, column: &mut Column) {
        match (self.storage, column) {
            (Storage::Bits { shift, width }, Column::U8(values)) => {
                let bytes = records.chunks_exact(stride).map(|record| record[self.offset]);
                values.extend(bytes.map(|byte| byte >> shift & ((1 << width) - 1)));
            }
            (Storage::Scaled(kind, axis), Column::F64(scaled)) => {
                let mut stored = Column::with_capacity(kind, 0);
                stored.gather(records, stride, self.offset, false);
                let values = (0..).map_while(|row| stored.number(row));
                scaled.extend(values.map(|value| axis.value(value)));
            }
            (_, column) => column.gather(records, stride, self.offset, false),
        }
    }

    /// Puts the values from row `first`, which must fit, into records that are still zero there.
    pub(super) fn encode(&self, column: &Column, first: usize, records: &mut [u8], stride: usize) {
        let rows = first..first + records.len() / stride;
        let values = rows.map(|row| column.number(row).unwrap_or_default());
        let mut stored;
        match (self.storage, column) {
            (Storage::Bits { shift, .. }, Column::U8(values)) => {
                for (record, value) in records.chunks_exact_mut(stride).zip(&values[first..]) {
                    record[self.offset] |= value << shift;
                }
                return;
            }
            (Storage::Plain, _) if column.kind() == self.attribute.kind => {
                return column.scatter(first, records, stride, self.offset);
            }
            (Storage::Scaled(kind, axis), _) => {
                stored = Column::with_capacity(kind, 0);
                stored.extend_numbers(values.map(|value| axis.steps(value) as f64));
                return stored.scatter(0, records, stride, self.offset);
            }
            _ => stored = Column::with_capacity(self.attribute.kind, 0),
        }
        stored.extend_numbers(values);
        self.encode(&stored, 0, records, stride);
    }

    /// Whether a column of this type and span can be stored without a change.
    pub(super) fn holds(&self, kind: ScalarType, span: Span) -> bool {
        let is_exact = span.min >= -(2f64.powi(53)) && span.max <= 2f64.powi(53);
        match (self.storage, self.attribute.kind.integer_range()) {
            _ if kind == ScalarType::Text => false,
            (Storage::Bits { width, .. }, _) => {
                span.is_whole_within(0.0, f64::from((1 << width) - 1))
            }
            _ if kind == self.attribute.kind => true,
            (_, Some((low, high))) => is_exact && span.is_whole_within(low as f64, high as f64),
            (_, None) => self.attribute.kind == F64 && (is_exact || kind.is_float()),
        }
    }

    /// Whether these values of a scaled dimension are all ones that it can store.
    pub(super) fn has_steps_for(&self, column: &Column) -> bool {
        let Storage::Scaled(kind, axis) = self.storage else { return true };
        let (low, high) = kind.integer_range().unwrap_or_default();
        (0..).map_while(|row| column.number(row)).all(|value| {
            let steps = axis.steps(value);
            (low..=high).contains(&steps.into()) && axis.value(steps as f64) == value
        })
    }
}

pub(super) const DESCRIPTOR_BYTES: usize = 192;
/// A name ends in a NUL within its 32 bytes.
pub(super) const NAME_BYTES: usize = 31;

const TYPE: usize = 2;
const OPTIONS: usize = 3;
const NAME: usize = 4;
const SCALES: usize = 112;
const OFFSETS: usize = 136;
/// Bits of the options.
const HAS_NO_DATA: u8 = 1;
const HAS_MIN_AND_MAX: u8 = 0b110;
const HAS_SCALE: u8 = 1 << 3;
const HAS_OFFSET: u8 = 1 << 4;

/// The types 1 to 10. Those from 11 are pairs of them, and from 21 triples; 0 is bare bytes.
const TYPES: [ScalarType; 10] = [U8, I8, U16, I16, U32, I32, U64, I64, F32, F64];

/// One descriptor, with its values. Their offsets count from the first of them.
#[derive(Clone, Debug)]
pub(super) struct Extra {
    pub(super) descriptor: [u8; DESCRIPTOR_BYTES],
    pub(super) dimensions: Vec<Dimension>,
    pub(super) size: usize,
    /// Whether the file has the descriptor, or only the bytes.
    pub(super) is_described: bool,
}

impl Extra {
    /// A descriptor for one scalar. `None` for text.
    pub(super) fn new(name: &str, kind: ScalarType) -> Option<Self> {
        let code = TYPES.iter().position(|&known| known == kind)? + 1;
        Self::parse(descriptor(name, code as u8, 0), &mut Notes::default())
    }

    pub(super) fn name(&self) -> String {
        text_in(&self.descriptor[NAME..][..32]).into()
    }

    /// Whether the descriptor declares a no-data value.
    pub(super) fn marks_gaps(&self) -> bool {
        self.descriptor[TYPE] != 0 && self.descriptor[OPTIONS] & HAS_NO_DATA != 0
    }

    /// Clears the declared minimum and maximum, for values that may have changed.
    pub(super) fn forget_extremes(&mut self) {
        if self.descriptor[TYPE] != 0 {
            self.descriptor[OPTIONS] &= !HAS_MIN_AND_MAX;
        }
    }

    /// `None` for a type that has no meaning.
    fn parse(descriptor: [u8; DESCRIPTOR_BYTES], notes: &mut Notes) -> Option<Self> {
        let code = usize::from(descriptor[TYPE]);
        let options = descriptor[OPTIONS];
        let (kind, count, options) = match code {
            0 => (U8, usize::from(options), 0),
            1..=30 => (TYPES[(code - 1) % 10], code.div_ceil(10), options),
            _ => return None,
        };
        let size = count * kind.size();
        let mut extra = Self { descriptor, dimensions: Vec::new(), size, is_described: true };
        for i in 0..count {
            let setting = |bit: u8, at: usize| {
                (options & bit != 0).then(|| f64::get(&descriptor[at + 8 * i..], false))
            };
            let axis = Axis {
                scale: setting(HAS_SCALE, SCALES).unwrap_or(1.0),
                offset: setting(HAS_OFFSET, OFFSETS).unwrap_or(0.0),
            };
            let name = match (extra.name(), count) {
                (name, 1) => name,
                (name, _) => format!("{name}[{i}]"),
            };
            let (shown, storage) = match axis {
                Axis { scale: 1.0, offset: 0.0 } => (kind, Storage::Plain),
                _ if !kind.is_float() && kind.size() <= 4 && axis.is_invertible() => {
                    (F64, Storage::Scaled(kind, axis))
                }
                // Scaling could not be undone exactly, and the stored values must stay.
                Axis { scale, offset } => {
                    let name = excerpt(&name);
                    notes.warn(&format!(
                        "{name} is read as stored, without its scale of {scale} and offset of {offset}"
                    ));
                    (kind, Storage::Plain)
                }
            };
            let attribute = Attribute::field(name, shown);
            extra.dimensions.push(Dimension { attribute, offset: i * kind.size(), storage });
        }
        Some(extra)
    }
}

fn descriptor(name: &str, code: u8, options: u8) -> [u8; DESCRIPTOR_BYTES] {
    let mut descriptor = [0; DESCRIPTOR_BYTES];
    (descriptor[TYPE], descriptor[OPTIONS]) = (code, options);
    descriptor[NAME..][..name.len()].copy_from_slice(name.as_bytes());
    descriptor
}

/// What the `size` extra bytes of each point are. Those that nothing describes are bare bytes.
pub(super) fn describe(descriptors: &[u8], size: usize, notes: &mut Notes) -> Vec<Extra> {
    let parsed = descriptors.as_chunks().0.iter().map(|&bytes| Extra::parse(bytes, notes));
    let fits = |all: &Vec<Extra>| all.iter().map(|extra| extra.size).sum::<usize>() <= size;
    let mut extras = parsed.collect::<Option<Vec<_>>>().filter(fits).unwrap_or_else(|| {
        notes.warn("the description of the extra bytes does not fit the points, and is left out");
        Vec::new()
    });
    extras.retain(|extra| extra.size > 0);
    let bare = size - extras.iter().map(|extra| extra.size).sum::<usize>();
    for start in (0..bare).step_by(255) {
        let name = if start == 0 { "ExtraBytes".into() } else { format!("ExtraBytes{start}") };
        let bytes = Extra::parse(descriptor(&name, 0, (bare - start).min(255) as u8), notes);
        extras.extend(bytes.map(|extra| Extra { is_described: false, ..extra }));
    }
    extras
}
