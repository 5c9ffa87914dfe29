//! The values of one attribute.

use std::ops::Range;

use nearfield_core::runtime::shortage::grow;

use super::{Number, ScalarType};

/// The values of one attribute, one for each point.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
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
    /// Values of [`ScalarType::I64`].
    I64(Vec<i64>),
    /// Values of [`ScalarType::U64`].
    U64(Vec<u64>),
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
            Column::I64($numbers) => $on_numbers,
            Column::U64($numbers) => $on_numbers,
            Column::F32($numbers) => $on_numbers,
            Column::F64($numbers) => $on_numbers,
            Column::Text($texts) => $on_texts,
        }
    };
}
pub(crate) use match_column;

/// Writes the methods that name each variant.
macro_rules! by_variant {
    ($($variant:ident),+) => {
        pub(crate) fn with_capacity(kind: ScalarType, capacity: usize) -> Self {
            match kind {
                $(ScalarType::$variant => Self::$variant(Vec::with_capacity(capacity)),)+
                ScalarType::Text => Self::Text(Texts::default()),
            }
        }

        /// The type of the values.
        pub fn kind(&self) -> ScalarType {
            match self {
                $(Self::$variant(_) => ScalarType::$variant,)+
                Self::Text(_) => ScalarType::Text,
            }
        }

        /// Appends rows of a column of the same type.
        pub(crate) fn extend_from(&mut self, other: &Self, rows: Range<usize>) {
            match (self, other) {
                $((Self::$variant(to), Self::$variant(from)) => to.extend_from_slice(&from[rows]),)+
                (Self::Text(to), Self::Text(from)) => {
                    rows.filter_map(|row| from.get(row)).for_each(|text| to.push(text))
                }
                _ => unreachable!("the columns are of one attribute"),
            }
        }
    };
}

impl Column {
    by_variant!(I8, U8, I16, U16, I32, U32, I64, U64, F32, F64);

    /// The number of values.
    pub fn len(&self) -> usize {
        match_column!(self, numbers => numbers.len(), texts => texts.ends.len())
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The value in `row` as a float64, which rounds only 64-bit integers beyond 2^53. `None` for
    /// text, and past the end.
    #[inline]
    pub fn number(&self, row: usize) -> Option<f64> {
        match_column!(self, numbers => numbers.get(row).map(|number| number.to_f64()), _ => None)
    }

    /// Appends a column of the same type.
    #[doc(hidden)]
    pub fn append(&mut self, other: &Self) {
        self.extend_from(other, 0..other.len());
    }

    /// Appends a value that is known to fit the column's type.
    #[inline]
    pub(crate) fn push_number(&mut self, value: f64) {
        match_column!(self,
            numbers => numbers.push(Number::from_f64(value)),
            texts => texts.push(&value.to_string())
        )
    }

    /// Appends values that are known to fit the column's type. Each iterator type is compiled once
    /// for every column type.
    #[inline]
    pub(crate) fn extend_numbers(&mut self, values: impl Iterator<Item = f64>) {
        fn extend<T: Number>(numbers: &mut Vec<T>, values: impl Iterator<Item = f64>) {
            numbers.extend(values.map(T::from_f64));
        }
        match_column!(self,
            numbers => extend(numbers, values),
            texts => values.for_each(|value| texts.push(&value.to_string()))
        )
    }

    /// Appends the number at `offset` in each record of `stride` bytes, bit for bit.
    pub(crate) fn gather(
        &mut self,
        records: &[u8],
        stride: usize,
        offset: usize,
        big_endian: bool,
    ) {
        fn extend<'a, T: Number>(to: &mut Vec<T>, from: impl Iterator<Item = &'a [u8]>, big: bool) {
            to.extend(from.map(|bytes| T::get(bytes, big)));
        }
        let values = records.chunks_exact(stride).map(|record| &record[offset..]);
        match_column!(self, numbers => extend(numbers, values, big_endian), _ => {})
    }

    /// Puts the numbers from row `first` at `offset` in each record of `stride` bytes, little
    /// endian.
    pub(crate) fn scatter(&self, first: usize, records: &mut [u8], stride: usize, offset: usize) {
        let places = records.chunks_exact_mut(stride).map(|record| &mut record[offset..]);
        match_column!(self,
            numbers => places.zip(&numbers[first..]).for_each(|(place, number)| number.put(place)),
            _ => {}
        )
    }

    /// Copies the numbers to one coordinate of `points`.
    pub(crate) fn copy_to_axis(&self, points: &mut [[f64; 3]], axis: usize) {
        match_column!(self,
            numbers => points.iter_mut().zip(numbers).for_each(|(to, n)| to[axis] = n.to_f64()),
            _ => {}
        )
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        match_column!(self, numbers => numbers.truncate(len), texts => {
            texts.ends.truncate(len);
            texts.joined.truncate(texts.ends.last().map_or(0, |&end| end));
        })
    }

    pub(crate) fn retain(&mut self, keep: &[bool]) {
        let mut flags = keep.iter();
        let mut is_kept = || flags.next() == Some(&true);
        match_column!(self,
            numbers => numbers.retain(|_| is_kept()),
            texts => *texts = texts.iter().filter(|_| is_kept()).collect()
        )
    }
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
        // No reader knows beforehand how long its texts are, so their room is checked here.
        // SAFETY: only the capacity changes.
        let grown = grow(unsafe { self.joined.as_mut_vec() }, text.len());
        grown.and_then(|()| grow(&mut self.ends, 1)).unwrap_or_else(|shortage| shortage.raise());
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

impl<T: AsRef<str>> FromIterator<T> for Texts {
    fn from_iter<I: IntoIterator<Item = T>>(strings: I) -> Self {
        let mut texts = Self::default();
        strings.into_iter().for_each(|text| texts.push(text.as_ref()));
        texts
    }
}
