//! The types of values, and their bytes.

/// The type of an attribute's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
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
    /// `i64`
    I64,
    /// `u64`
    U64,
    /// `f32`
    F32,
    /// `f64`
    F64,
    /// A string, such as a cell of a text file that does not hold a number.
    Text,
}

impl ScalarType {
    /// From the narrowest integer to the widest, then the floats.
    pub(crate) const NUMBERS: [Self; 10] = {
        use ScalarType::*;
        [U8, I8, U16, I16, U32, I32, I64, U64, F32, F64]
    };

    /// `Int`, `UInt` or `Float`, from which the formats derive their names for a numeric type.
    pub(crate) fn family(self) -> &'static str {
        match self.integer_range() {
            Some((0, _)) => "UInt",
            Some(_) => "Int",
            None => "Float",
        }
    }

    /// The family and the bits, as in `UInt16`.
    pub(crate) fn sized_name(self) -> String {
        format!("{}{}", self.family(), 8 * self.size())
    }

    /// The bytes of a number. Text has no fixed size, and gives 0.
    pub(crate) fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
            Self::Text => 0,
        }
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Decodes the start of `bytes`: exactly, except for 64-bit integers beyond 2^53. Text gives
    /// NaN.
    #[inline(always)]
    pub(crate) fn decode(self, bytes: &[u8], big_endian: bool) -> f64 {
        match self {
            Self::I8 => i8::get(bytes, big_endian).to_f64(),
            Self::U8 => u8::get(bytes, big_endian).to_f64(),
            Self::I16 => i16::get(bytes, big_endian).to_f64(),
            Self::U16 => u16::get(bytes, big_endian).to_f64(),
            Self::I32 => i32::get(bytes, big_endian).to_f64(),
            Self::U32 => u32::get(bytes, big_endian).to_f64(),
            Self::I64 => i64::get(bytes, big_endian).to_f64(),
            Self::U64 => u64::get(bytes, big_endian).to_f64(),
            Self::F32 => f32::get(bytes, big_endian).to_f64(),
            Self::F64 => f64::get(bytes, big_endian),
            Self::Text => f64::NAN,
        }
    }

    /// The lowest and the highest value of an integer type.
    pub(crate) fn integer_range(self) -> Option<(i128, i128)> {
        let bits = 8 * self.size();
        match self {
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Some((0, (1 << bits) - 1)),
            Self::F32 | Self::F64 | Self::Text => None,
            _ => Some((-1 << (bits - 1), (1 << (bits - 1)) - 1)),
        }
    }
}

/// What code that serves every numeric column needs from a value.
pub(crate) trait Number: Copy {
    /// Decodes the start of `bytes`.
    fn get(bytes: &[u8], big_endian: bool) -> Self;

    /// Encodes at the start of `bytes`, little endian.
    fn put(self, bytes: &mut [u8]);

    /// Exact, except for 64-bit integers beyond 2^53.
    fn to_f64(self) -> f64;

    /// As the operator `as`.
    fn from_f64(value: f64) -> Self;
}

macro_rules! numbers {
    ($($number:ty),+) => {$(
        impl Number for $number {
            #[inline(always)]
            fn get(bytes: &[u8], big_endian: bool) -> Self {
                let mut array = [0; size_of::<Self>()];
                array.copy_from_slice(&bytes[..size_of::<Self>()]);
                if big_endian { Self::from_be_bytes(array) } else { Self::from_le_bytes(array) }
            }

            #[inline(always)]
            fn put(self, bytes: &mut [u8]) {
                bytes[..size_of::<Self>()].copy_from_slice(&self.to_le_bytes());
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }
        }
    )+};
}
numbers!(i8, u8, i16, u16, i32, u32, i64, u64, f32, f64);
