//! Points and their attributes, stored by column.

/// The type of an attribute's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ScalarType {
    /// `i8`
    I8,
    /// `u8`
    U8,
    /// `i16`
    I16,
    /// `u16`
    U16,
    /// `i32`
    I32,
    /// `u32`
    U32,
    /// `f32`
    F32,
    /// `f64`
    F64,
    /// A string, from a column of a text file that does not hold numbers.
    Text,
}

/// The name and type of a value that every point has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attribute {
    /// The name, as its file spells it.
    pub name: String,
    /// The type of its [`Column`].
    pub kind: ScalarType,
    pub(crate) role: Role,
}

/// What a format that stores types needs to know about an attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Its name and type are kept.
    Declared,
    /// A column of a text file, which is spelled like a computed field.
    Field,
    /// A computed part of a normal, which viewers find by its bare name.
    Normal,
    /// The channel with this PLY name, from 0 to `full`.
    Colour { channel: &'static str, full: u8 },
}

pub(crate) const CHANNELS: [&str; 3] = ["red", "green", "blue"];

impl Attribute {
    /// An attribute of this name and type.
    pub fn new(name: impl Into<String>, kind: ScalarType) -> Self {
        Self { name: name.into(), kind, role: Role::Declared }
    }

    /// The fields `nx`, `ny` and `nz`. They replace a normal in any spelling.
    pub fn normal() -> [Self; 3] {
        ["nx", "ny", "nz"]
            .map(|name| Self { role: Role::Normal, ..Self::new(name, ScalarType::F64) })
    }

    /// The axis, from 0, if the name is that of a part of a normal, such as `nx` or `normal_x`.
    pub fn normal_axis(&self) -> Option<usize> {
        let name = self.name.to_lowercase().replace(['_', ' '], "");
        let is_along = |axis| matches!(name.strip_suffix(axis), Some("n" | "normal"));
        ['x', 'y', 'z'].into_iter().position(is_along)
    }
}

/// The values of one attribute, one for each point.
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// Values of [`ScalarType::I8`].
    I8(Vec<i8>),
    /// Values of [`ScalarType::U8`].
    U8(Vec<u8>),
    /// Values of [`ScalarType::I16`].
    I16(Vec<i16>),
    /// Values of [`ScalarType::U16`].
    U16(Vec<u16>),
    /// Values of [`ScalarType::I32`].
    I32(Vec<i32>),
    /// Values of [`ScalarType::U32`].
    U32(Vec<u32>),
    /// Values of [`ScalarType::F32`].
    F32(Vec<f32>),
    /// Values of [`ScalarType::F64`].
    F64(Vec<f64>),
    /// Values of [`ScalarType::Text`].
    Text(Texts),
}

/// Matches a column, compiling the first arm once for each numeric type.
macro_rules! match_column {
    ($column:expr, $numbers:ident => $on_numbers:expr, $texts:pat => $on_texts:expr) => {
        match $column {
            Column::I8($numbers) => $on_numbers,
            Column::U8($numbers) => $on_numbers,
            Column::I16($numbers) => $on_numbers,
            Column::U16($numbers) => $on_numbers,
            Column::I32($numbers) => $on_numbers,
            Column::U32($numbers) => $on_numbers,
            Column::F32($numbers) => $on_numbers,
            Column::F64($numbers) => $on_numbers,
            Column::Text($texts) => $on_texts,
        }
    };
}
pub(crate) use match_column;

impl Column {
    fn with_capacity(kind: ScalarType, capacity: usize) -> Self {
        match kind {
            ScalarType::I8 => Self::I8(Vec::with_capacity(capacity)),
            ScalarType::U8 => Self::U8(Vec::with_capacity(capacity)),
            ScalarType::I16 => Self::I16(Vec::with_capacity(capacity)),
            ScalarType::U16 => Self::U16(Vec::with_capacity(capacity)),
            ScalarType::I32 => Self::I32(Vec::with_capacity(capacity)),
            ScalarType::U32 => Self::U32(Vec::with_capacity(capacity)),
            ScalarType::F32 => Self::F32(Vec::with_capacity(capacity)),
            ScalarType::F64 => Self::F64(Vec::with_capacity(capacity)),
            ScalarType::Text => Self::Text(Texts::default()),
        }
    }

    /// The type of the values.
    pub fn kind(&self) -> ScalarType {
        match self {
            Self::I8(_) => ScalarType::I8,
            Self::U8(_) => ScalarType::U8,
            Self::I16(_) => ScalarType::I16,
            Self::U16(_) => ScalarType::U16,
            Self::I32(_) => ScalarType::I32,
            Self::U32(_) => ScalarType::U32,
            Self::F32(_) => ScalarType::F32,
            Self::F64(_) => ScalarType::F64,
            Self::Text(_) => ScalarType::Text,
        }
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        match_column!(self, numbers => numbers.len(), texts => texts.ends.len())
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The value in `row`, widened without loss. `None` for text, and past the end.
    #[inline]
    pub fn number(&self, row: usize) -> Option<f64> {
        match_column!(self, numbers => widen(numbers, row), _ => None)
    }

    /// Appends a value that is known to fit the column's type.
    #[inline]
    pub(crate) fn push_number(&mut self, value: f64) {
        self.extend_numbers(std::iter::once(value));
    }

    /// Appends values that are known to fit the column's type.
    #[inline]
    pub(crate) fn extend_numbers(&mut self, values: impl Iterator<Item = f64>) {
        match self {
            Self::I8(numbers) => numbers.extend(values.map(|value| value as i8)),
            Self::U8(numbers) => numbers.extend(values.map(|value| value as u8)),
            Self::I16(numbers) => numbers.extend(values.map(|value| value as i16)),
            Self::U16(numbers) => numbers.extend(values.map(|value| value as u16)),
            Self::I32(numbers) => numbers.extend(values.map(|value| value as i32)),
            Self::U32(numbers) => numbers.extend(values.map(|value| value as u32)),
            Self::F32(numbers) => numbers.extend(values.map(|value| value as f32)),
            Self::F64(numbers) => numbers.extend(values),
            Self::Text(texts) => values.for_each(|value| texts.push(&value.to_string())),
        }
    }
}

fn widen<T: Copy + Into<f64>>(numbers: &[T], row: usize) -> Option<f64> {
    numbers.get(row).map(|&number| number.into())
}

/// A list of strings that share one allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Texts {
    joined: String,
    ends: Vec<usize>,
}

impl Texts {
    /// Appends a string.
    pub fn push(&mut self, text: &str) {
        self.joined.push_str(text);
        self.ends.push(self.joined.len());
    }

    /// The string in `row`, or `None` past the end.
    pub fn get(&self, row: usize) -> Option<&str> {
        let end = *self.ends.get(row)?;
        let start = row.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        Some(&self.joined[start..end])
    }

    /// The strings in order.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..).map_while(|row| self.get(row))
    }
}

/// Consecutive points of a cloud.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chunk {
    /// The positions, non-finite ones included.
    pub points: Vec<[f64; 3]>,
    /// One column for each attribute, in order, each as long as `points`.
    pub columns: Vec<Column>,
}

impl Chunk {
    pub(crate) fn with_capacity(attributes: &[Attribute], capacity: usize) -> Self {
        let columns = attributes.iter().map(|a| Column::with_capacity(a.kind, capacity)).collect();
        Self { points: Vec::with_capacity(capacity), columns }
    }
}

/// Numbers the attributes whose name is taken by a coordinate or by an earlier attribute.
pub(crate) fn make_names_unique(attributes: &mut [Attribute]) {
    let mut taken = std::collections::HashSet::from(["x", "y", "z"].map(String::from));
    for attribute in attributes {
        let stem = attribute.name.clone();
        let mut number = 1;
        while !taken.insert(attribute.name.clone()) {
            number += 1;
            attribute.name = format!("{stem}_{number}");
        }
    }
}
