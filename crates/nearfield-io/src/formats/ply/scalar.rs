//! The numeric types of PLY: their names, sizes and encodings.

use crate::cloud::ScalarType;
use crate::token;

#[derive(Clone, Copy)]
pub(super) struct Scalar {
    pub(super) kind: ScalarType,
    pub(super) size: usize,
    pub(super) name: &'static str,
    sized_name: &'static str,
}

const SCALARS: [Scalar; 8] = [
    Scalar { kind: ScalarType::I8, size: 1, name: "char", sized_name: "int8" },
    Scalar { kind: ScalarType::U8, size: 1, name: "uchar", sized_name: "uint8" },
    Scalar { kind: ScalarType::I16, size: 2, name: "short", sized_name: "int16" },
    Scalar { kind: ScalarType::U16, size: 2, name: "ushort", sized_name: "uint16" },
    Scalar { kind: ScalarType::I32, size: 4, name: "int", sized_name: "int32" },
    Scalar { kind: ScalarType::U32, size: 4, name: "uint", sized_name: "uint32" },
    Scalar { kind: ScalarType::F32, size: 4, name: "float", sized_name: "float32" },
    Scalar { kind: ScalarType::F64, size: 8, name: "double", sized_name: "float64" },
];

impl Scalar {
    pub(super) fn named(name: &str) -> Option<Self> {
        SCALARS.into_iter().find(|scalar| scalar.name == name || scalar.sized_name == name)
    }

    /// `None` for a type that PLY cannot store.
    pub(super) fn of(kind: ScalarType) -> Option<Self> {
        SCALARS.into_iter().find(|scalar| scalar.kind == kind)
    }

    /// Decodes the start of `bytes`. Every PLY type fits a float64 exactly.
    #[inline(always)]
    pub(super) fn decode(self, bytes: &[u8], big_endian: bool) -> f64 {
        self.kind.decode(bytes, big_endian)
    }

    /// Parses an ascii value, which must fit the type. A `float` is rounded to float32.
    #[inline]
    pub(super) fn parse(self, word: &[u8]) -> Option<f64> {
        let integer_in = |min: f64, max: f64| {
            token::number(word).filter(|&v| (min..=max).contains(&v) && v as i64 as f64 == v)
        };
        match self.kind {
            ScalarType::I8 => integer_in(i8::MIN.into(), i8::MAX.into()),
            ScalarType::U8 => integer_in(0.0, u8::MAX.into()),
            ScalarType::I16 => integer_in(i16::MIN.into(), i16::MAX.into()),
            ScalarType::U16 => integer_in(0.0, u16::MAX.into()),
            ScalarType::I32 => integer_in(i32::MIN.into(), i32::MAX.into()),
            ScalarType::U32 => integer_in(0.0, u32::MAX.into()),
            ScalarType::F32 => fast_float2::parse::<f32, _>(word)
                .ok()
                .map(f64::from)
                .or_else(|| token::number(word)),
            _ => token::number(word),
        }
    }
}
