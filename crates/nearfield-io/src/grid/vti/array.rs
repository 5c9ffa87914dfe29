//! Reads the values of an array. Ascii is numbers between blanks. Binary is a header of counts and
//! then the bytes, perhaps in zlib blocks, and all perhaps in base64.

use std::io::{self, BufRead, Cursor, Read, Take};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::read::ZlibDecoder;

use crate::formats::numpy::{Element, MAX_DEFLATE_RATIO};
use crate::grid::{nodes, values};
use crate::token::number;
use crate::{Fault, Number, Place, Result, ScalarType, excerpt};

#[derive(Clone, Copy)]
pub(super) struct Storage {
    pub(super) kind: ScalarType,
    pub(super) big_endian: bool,
    /// The counts of the header have 64 bits, and not 32.
    pub(super) has_long_counts: bool,
    pub(super) is_base64: bool,
    pub(super) is_compressed: bool,
}

/// `source` stands at `start` in the file, and may go on beyond the array.
pub(super) fn read_binary(
    source: Take<impl BufRead + 'static>,
    start: u64,
    storage: Storage,
    shape: [usize; 3],
) -> Result<Vec<f64>> {
    let place = Place::Byte(start);
    let corrupt = |error: io::Error| match (error.raw_os_error(), error.kind()) {
        (Some(_), _) => Fault::from(error).at(place),
        (_, io::ErrorKind::UnexpectedEof) => place.fault("the array is cut short"),
        _ => place.fault(format!("the array is corrupt: {error}")),
    };
    let mut bytes = open(source, storage, shape).map_err(corrupt)?;
    let element = Element::number(storage.kind, storage.big_endian);
    let mut fill = |block: &mut [u8]| bytes.read_exact(block).map_err(corrupt);
    let values =
        values::collect(shape, true, |count, to| values::decode(element, &mut fill, count, to))?;
    // Reading to the end tests the checksum of the last block.
    match bytes.read(&mut [0]).map_err(corrupt)? {
        0 => Ok(values),
        _ => Err(corrupt(io::Error::other("it is longer than its header says"))),
    }
}

/// Checks the header against the shape and the file, and gives the bytes of the values.
fn open(
    source: Take<impl BufRead + 'static>,
    storage: Storage,
    shape: [usize; 3],
) -> io::Result<Box<dyn Read>> {
    let room = source.limit();
    let mut source: Box<dyn Read> = match storage.is_base64 {
        true => Box::new(Base64 { source, text: Vec::new(), decoded: Cursor::default() }),
        false => Box::new(source),
    };
    let mut count = || -> io::Result<u64> {
        let mut bytes = [0; 8];
        if storage.has_long_counts {
            source.read_exact(&mut bytes).map(|()| u64::get(&bytes, storage.big_endian))
        } else {
            source.read_exact(&mut bytes[..4]).map(|()| u32::get(&bytes, storage.big_endian).into())
        }
    };
    let needed = nodes(shape).saturating_mul(storage.kind.size() as u128);
    let check = |declared: u128, max_bytes: u128| match declared == needed {
        true if needed <= max_bytes => Ok(()),
        true => Err(io::Error::from(io::ErrorKind::UnexpectedEof)),
        false => Err(io::Error::other(format!(
            "it declares {declared} bytes, and the shape {shape:?} needs {needed}"
        ))),
    };
    if !storage.is_compressed {
        let length = count()?;
        check(length.into(), room.into())?;
        return Ok(Box::new(source.take(length)));
    }
    let (blocks, full, partial) = (count()?, count()?, count()?);
    let sizes = (0..blocks).map(|_| count()).collect::<io::Result<Vec<_>>>()?;
    let packed = sizes.iter().fold(0, |sum: u64, &size| sum.saturating_add(size)).min(room);
    let last = if partial == 0 { full } else { partial };
    let declared =
        blocks.checked_sub(1).map(|n| u128::from(n) * u128::from(full) + u128::from(last));
    check(declared.unwrap_or(0), u128::from(packed) * u128::from(MAX_DEFLATE_RATIO))?;
    let mut sizes = sizes.into_iter();
    let block = ZlibDecoder::new(source.take(sizes.next().unwrap_or(0)));
    Ok(Box::new(Blocks { block, sizes }))
}

/// Zlib streams, one after another.
struct Blocks {
    block: ZlibDecoder<Take<Box<dyn Read>>>,
    /// The packed sizes of those that are left.
    sizes: std::vec::IntoIter<u64>,
}

impl Read for Blocks {
    fn read(&mut self, to: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.block.read(to)?;
            if count > 0 || to.is_empty() {
                return Ok(count);
            }
            let Some(size) = self.sizes.next() else { return Ok(0) };
            // The decoder is reset only by a change of its source.
            let nothing: Box<dyn Read> = Box::new(io::empty());
            let mut rest = self.block.reset(nothing.take(0));
            io::copy(&mut rest, &mut io::sink())?;
            rest.set_limit(size);
            *self.block.get_mut() = rest;
        }
    }
}

/// Decodes up to the next tag. Writers may pad the header on its own, so padding ends nothing.
struct Base64<R> {
    source: R,
    /// Without blanks, and not yet decoded.
    text: Vec<u8>,
    decoded: Cursor<Vec<u8>>,
}

impl<R: BufRead> Read for Base64<R> {
    fn read(&mut self, to: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.decoded.read(to)?;
            if count > 0 || to.is_empty() {
                return Ok(count);
            }
            while self.text.len() < 4 {
                let bytes = self.source.fill_buf()?;
                let length = memchr::memchr(b'<', bytes).unwrap_or(bytes.len());
                if length == 0 {
                    return Ok(0);
                }
                self.text.extend(bytes[..length].iter().filter(|b| !b.is_ascii_whitespace()));
                self.source.consume(length);
            }
            let whole = &self.text[..self.text.len() / 4 * 4];
            let end = memchr::memchr(b'=', whole).map_or(whole.len(), |at| at / 4 * 4 + 4);
            let bytes = STANDARD.decode(&whole[..end]);
            self.decoded = Cursor::new(bytes.map_err(|_| io::Error::other("it is not base64"))?);
            self.text.drain(..end);
        }
    }
}

/// More than the longest float64 without an exponent.
const MAX_WORD_BYTES: usize = 2048;

/// `text` stands at `start` in the file.
pub(super) fn read_ascii(
    text: Take<impl BufRead>,
    start: u64,
    kind: ScalarType,
    shape: [usize; 3],
) -> Result<Vec<f64>> {
    let miscount = |how: &str| {
        Place::Byte(start).fault(format!("the array has {how} values than the shape {shape:?}"))
    };
    // Each number but the last takes a digit and a blank.
    if nodes(shape) > text.limit().div_ceil(2).into() {
        return Err(miscount("fewer"));
    }
    let mut bytes = text.bytes();
    let mut word = Vec::new();
    let mut position = start;
    let mut next = || -> Result<Option<f64>> {
        word.clear();
        let mut place = Place::Byte(position);
        for byte in &mut bytes {
            position += 1;
            match byte? {
                blank if blank.is_ascii_whitespace() && word.is_empty() => {
                    place = Place::Byte(position);
                }
                blank if blank.is_ascii_whitespace() => break,
                _ if word.len() == MAX_WORD_BYTES => {
                    return Err(place.fault("a number is too long"));
                }
                byte => word.push(byte),
            }
        }
        let fault = || place.fault(format!("{} is not a number", excerpt(&word)));
        (!word.is_empty()).then(|| number(&word).ok_or_else(fault)).transpose()
    };
    let values = values::collect(shape, true, |count, values| {
        for _ in 0..count {
            let value = next()?.ok_or_else(|| miscount("fewer"))?;
            // So that the same array gives the same values as text and as binary.
            values.push(if kind == ScalarType::F32 { f64::from(value as f32) } else { value });
        }
        Ok(())
    })?;
    next()?.map_or(Ok(values), |_| Err(miscount("more")))
}
