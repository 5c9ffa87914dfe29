//! Parses the header with its numeric types, and checks its counts against the length of the file.

use super::remarks::{PART_PROPERTY, Remarks};
use crate::formats::{MAX_COLUMNS, printed};
use crate::token::{self, decode};
use crate::{Fault, Input, Place, Result, ScalarType, excerpt};

#[derive(Clone, Copy)]
pub(super) enum Encoding {
    Ascii,
    Binary { big_endian: bool },
}

pub(super) struct Header {
    pub(super) encoding: Encoding,
    pub(super) elements: Vec<Element>,
    pub(super) remarks: Remarks,
}

pub(super) struct Element {
    pub(super) name: String,
    pub(super) count: u64,
    pub(super) properties: Vec<Property>,
    pub(super) declared_at: Place,
}

pub(super) struct Property {
    pub(super) name: String,
    pub(super) scalar: Scalar,
    /// The type of the length, if the property is a list.
    pub(super) length: Option<Scalar>,
}

impl Property {
    pub(super) fn lists_corners(&self) -> bool {
        self.length.is_some() && self.name.to_lowercase().starts_with("vertex_ind")
    }

    pub(super) fn is_part(&self) -> bool {
        self.length.is_none() && self.name == PART_PROPERTY
    }
}

impl Element {
    pub(super) fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub(super) fn holds_faces(&self) -> bool {
        self.count > 0 && (self.is("face") || self.is("tristrips"))
    }

    /// The size of a binary record whose lists are empty.
    pub(super) fn min_record_bytes(&self) -> usize {
        self.properties.iter().map(|property| property.length.unwrap_or(property.scalar).size).sum()
    }

    /// The positions of x, y and z among the properties.
    pub(super) fn axes(&self) -> Result<[usize; 3]> {
        let find = |axis: &str| {
            let is_axis = |p: &Property| p.length.is_none() && p.name.eq_ignore_ascii_case(axis);
            let found = self.properties.iter().position(is_axis);
            found.ok_or_else(|| {
                self.declared_at.fault(format!("the vertices have no property {axis}"))
            })
        };
        Ok([find("x")?, find("y")?, find("z")?])
    }
}

impl Header {
    /// Leaves `input` at the first record.
    pub(super) fn read(input: &mut Input) -> Result<Self> {
        let lines_end_in_cr = matches!(input.peek(5)?, [_, _, _, b'\r', next] if *next != b'\n');
        input.next_line_unless(|line| line.trim_ascii().is_empty())?;
        if !input.line().trim_ascii().eq_ignore_ascii_case(b"ply") {
            return Err(input.fault("a PLY file must start with the line \"ply\""));
        }
        let header = Self::read_declarations(input)?;
        if let Encoding::Binary { .. } = header.encoding {
            if !lines_end_in_cr {
                input.finish_line_end()?;
            }
            header.check_binary_length(input)?;
        }
        Ok(header)
    }

    fn read_declarations(input: &mut Input) -> Result<Self> {
        let mut encoding = None;
        let mut elements: Vec<Element> = Vec::new();
        let mut declarations = 0;
        let mut remarks = Remarks::default();
        while input.next_line()? {
            let place = input.line_place();
            let line = decode(input.line());
            let words: Vec<_> = line.split_ascii_whitespace().collect();
            let malformed =
                || place.fault(format!("{} is not a PLY header line", excerpt(input.line())));
            match words[..] {
                ["format", "ascii", ..] => encoding = Some(Encoding::Ascii),
                ["format", order @ ("binary_little_endian" | "binary_big_endian"), ..] => {
                    encoding = Some(Encoding::Binary { big_endian: order == "binary_big_endian" })
                }
                ["element", name, count] => {
                    let count = count.parse().map_err(|_| malformed())?;
                    let name = name.into();
                    elements.push(Element {
                        name,
                        count,
                        properties: Vec::new(),
                        declared_at: place,
                    });
                    declarations += 1;
                }
                ["property", ref declaration @ ..] => {
                    let property = parse_property(declaration).map_err(|fault| fault.at(place))?;
                    elements.last_mut().ok_or_else(malformed)?.properties.push(property);
                    declarations += 1;
                }
                ["end_header"] => {
                    let encoding =
                        encoding.ok_or_else(|| place.fault("the header has no \"format\" line"))?;
                    return Ok(Self { encoding, elements, remarks });
                }
                ["comment" | "obj_info", _, ..] => remarks.add(&line),
                ["format" | "element", ..] => return Err(malformed()),
                // Some programs write remarks without the word `comment`.
                [first, ..]
                    if !first.starts_with(|c: char| c.is_ascii_alphabetic() || c == '#') =>
                {
                    return Err(malformed());
                }
                _ => {}
            }
            if input.offset() > Remarks::MAX_BYTES {
                let cause = format!("the header is longer than {} MiB", Remarks::MAX_BYTES >> 20);
                return Err(Fault::unsupported(cause).at(place));
            }
            if declarations > MAX_COLUMNS {
                let cause =
                    format!("the header declares more than {MAX_COLUMNS} elements and properties");
                return Err(Fault::unsupported(cause).at(place));
            }
        }
        Err(input.fault("the file is cut short: \"end_header\" is missing"))
    }

    fn check_binary_length(&self, input: &Input) -> Result<()> {
        let mut left = input.remaining();
        for element in &self.elements {
            let needed = element.count.saturating_mul(element.min_record_bytes() as u64);
            left = left.checked_sub(needed).ok_or_else(|| {
                let Element { name, count, .. } = element;
                let end = Place::Byte(input.offset() + input.remaining());
                end.fault(format!("the file is cut short: it ends before the {count} {name} records that it declares"))
            })?;
        }
        Ok(())
    }

    /// The position of the vertex element.
    pub(super) fn vertices(&self) -> Result<usize> {
        let found = self.elements.iter().position(|element| element.is("vertex"));
        found.ok_or_else(|| Fault::content("the header declares no \"vertex\" element"))
    }
}

fn parse_property(words: &[&str]) -> Result<Property> {
    let scalar = |name: &str| {
        Scalar::named(name)
            .ok_or_else(|| Fault::unsupported(format!("{} is not a PLY type", excerpt(name))))
    };
    let (length, kind, name) = match words {
        ["list", length, kind, name @ ..] if !name.is_empty() => {
            (Some(scalar(length)?), kind, name)
        }
        [kind, name @ ..] if !name.is_empty() && *kind != "list" => (None, kind, name),
        _ => return Err(Fault::content("a property needs a type and a name")),
    };
    Ok(Property { name: name.join(" "), scalar: scalar(kind)?, length })
}

#[derive(Clone, Copy)]
pub(super) struct Scalar {
    pub(super) kind: ScalarType,
    pub(super) size: usize,
    pub(super) name: &'static str,
    sized_name: &'static str,
}

const SCALARS: [Scalar; 10] = [
    Scalar { kind: ScalarType::I8, size: 1, name: "char", sized_name: "int8" },
    Scalar { kind: ScalarType::U8, size: 1, name: "uchar", sized_name: "uint8" },
    Scalar { kind: ScalarType::I16, size: 2, name: "short", sized_name: "int16" },
    Scalar { kind: ScalarType::U16, size: 2, name: "ushort", sized_name: "uint16" },
    Scalar { kind: ScalarType::I32, size: 4, name: "int", sized_name: "int32" },
    Scalar { kind: ScalarType::U32, size: 4, name: "uint", sized_name: "uint32" },
    // Not in the specification, but trimesh and others write them for NumPy's default integer.
    Scalar { kind: ScalarType::I64, size: 8, name: "long", sized_name: "int64" },
    Scalar { kind: ScalarType::U64, size: 8, name: "ulong", sized_name: "uint64" },
    Scalar { kind: ScalarType::F32, size: 4, name: "float", sized_name: "float32" },
    DOUBLE,
];
pub(super) const DOUBLE: Scalar =
    Scalar { kind: ScalarType::F64, size: 8, name: "double", sized_name: "float64" };

impl Scalar {
    pub(super) fn named(name: &str) -> Option<Self> {
        SCALARS.into_iter().find(|scalar| scalar.name == name || scalar.sized_name == name)
    }

    /// `None` for a type that PLY cannot store.
    pub(super) fn of(kind: ScalarType) -> Option<Self> {
        SCALARS.into_iter().find(|scalar| scalar.kind == kind)
    }

    /// Whether it has values that no float64 holds.
    #[inline(always)]
    pub(super) fn is_wide(self) -> bool {
        matches!(self.kind, ScalarType::I64 | ScalarType::U64)
    }

    /// Decodes the start of `bytes`, exactly unless the type [is wide](Self::is_wide).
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
        let integer_in_range = |min: i128, max: i128| {
            printed::integer(word).filter(|v| (min..=max).contains(v)).map(|v| v as f64)
        };
        match self.kind {
            ScalarType::I8 => integer_in(i8::MIN.into(), i8::MAX.into()),
            ScalarType::U8 => integer_in(0.0, u8::MAX.into()),
            ScalarType::I16 => integer_in(i16::MIN.into(), i16::MAX.into()),
            ScalarType::U16 => integer_in(0.0, u16::MAX.into()),
            ScalarType::I32 => integer_in(i32::MIN.into(), i32::MAX.into()),
            ScalarType::U32 => integer_in(0.0, u32::MAX.into()),
            ScalarType::I64 => integer_in_range(i64::MIN.into(), i64::MAX.into()),
            ScalarType::U64 => integer_in_range(0, u64::MAX.into()),
            ScalarType::F32 => printed::single(word).map(f64::from),
            _ => token::number(word),
        }
    }
}
