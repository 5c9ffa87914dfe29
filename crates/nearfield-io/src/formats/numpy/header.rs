//! The start of an NPY file: a signature, a version, and a dictionary of type, order and shape.

use std::io::Read;

use super::dtype::{Budget, Class, Dtype, Element};
use super::literal::{Literal, tuple};
use crate::{Number, Place, Result};

pub(super) const SIGNATURE: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: u64 = 16 << 20;
/// NumPy's own limit.
const MAX_DIMENSIONS: usize = 64;

pub(crate) struct Header {
    pub(super) dtype: Dtype,
    pub(crate) shape: Vec<u64>,
    pub(crate) is_fortran: bool,
    /// Where the values start.
    pub(crate) length: u64,
}

impl Header {
    pub(super) fn read(file: &mut impl Read, budget: &mut Budget) -> Result<Self, String> {
        let mut take = |count: u64| {
            let mut bytes = Vec::new();
            file.by_ref().take(count).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
            let is_whole = bytes.len() as u64 == count;
            is_whole.then_some(bytes).ok_or_else(|| String::from("the file is cut short"))
        };
        let start = take(8)?;
        let (length_bytes, text_bytes) = match start.strip_prefix(SIGNATURE) {
            Some([1, _]) => (2, u16::get(&take(2)?, false).into()),
            Some([2 | 3, _]) => (4, u32::get(&take(4)?, false).into()),
            Some([major, minor]) => return Err(format!("version {major}.{minor} is not read")),
            _ => return Err("the signature of NPY is missing".into()),
        };
        if text_bytes > MAX_HEADER_BYTES {
            return Err(format!("it is longer than {} MiB", MAX_HEADER_BYTES >> 20));
        }
        let bytes = take(text_bytes)?;
        let text = match start[SIGNATURE.len()] {
            3 => String::from_utf8(bytes).map_err(|_| "it is not UTF-8")?,
            _ => bytes.into_iter().map(char::from).collect(),
        };

        let entries = Literal::parse(&text)?;
        let dtype = Dtype::parse(entries.get("descr").ok_or("it gives no type")?, budget)?;
        let shape = entries.get("shape").and_then(Literal::shape);
        let shape = shape.filter(|s| s.len() <= MAX_DIMENSIONS).ok_or("it gives no shape")?;
        let Some(&Literal::Bool(is_fortran)) = entries.get("fortran_order") else {
            return Err("it gives no order".into());
        };
        Ok(Self { dtype, shape, is_fortran, length: 8 + length_bytes + text_bytes })
    }

    /// Reads the header of an NPY file.
    pub(crate) fn of_file(file: &mut impl Read) -> Result<Self> {
        Self::read(file, &mut Budget::default())
            .map_err(|cause| Place::Byte(0).fault(format!("the header cannot be read: {cause}")))
    }

    /// Checks that an NPY file of this length holds the array, and warns of what follows it.
    pub(crate) fn check_length(&self, length: u64) -> Result<Option<String>> {
        let Some(rest) = length.checked_sub(self.file_bytes()) else {
            let shape = tuple(&self.shape);
            let cause = format!("the file is cut short: it ends within an array of shape {shape}");
            return Err(Place::Byte(length).fault(cause));
        };
        // `numpy.save` can be called again on an open file, and `numpy.load` reads one array.
        Ok((rest > 0).then(|| format!("the {rest} bytes after the array are not read")))
    }

    /// The type of an array of integers, floats or booleans.
    pub(crate) fn numbers(&self) -> Option<Element> {
        self.dtype.plain().filter(|element| element.is_real() || element.class == Class::Bool)
    }

    pub(super) fn holds_objects(&self) -> bool {
        self.dtype.fields.iter().any(|field| field.element.class == Class::Object)
    }

    /// The length of the whole NPY file, or `u64::MAX` if it is beyond that.
    pub(super) fn file_bytes(&self) -> u64 {
        product(&self.shape).saturating_mul(self.dtype.size as u64).saturating_add(self.length)
    }
}

pub(super) fn product(shape: &[u64]) -> u64 {
    shape.iter().fold(1, |product, &length| product.saturating_mul(length))
}

/// The header of an array in C order. Its length does not depend on the first dimension, so it
/// can be written again when that is known.
pub(crate) fn encode(descr: &str, shape: &[u64]) -> Vec<u8> {
    let text = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {}, }}", tuple(shape));
    let room = shape.first().map_or(0, |rows| u64::MAX.to_string().len() - rows.to_string().len());
    let padded = |before: usize| (before + text.len() + room + 1).next_multiple_of(64) - before;
    let mut bytes = SIGNATURE.to_vec();
    match u16::try_from(padded(10)) {
        Ok(length) => bytes.extend([1, 0].into_iter().chain(length.to_le_bytes())),
        Err(_) => bytes.extend([2, 0].into_iter().chain((padded(12) as u32).to_le_bytes())),
    }
    let end = bytes.len() + padded(bytes.len());
    bytes.extend_from_slice(text.as_bytes());
    bytes.resize(end - 1, b' ');
    bytes.push(b'\n');
    bytes
}
