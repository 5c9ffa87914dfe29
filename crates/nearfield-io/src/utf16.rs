//! Presents UTF-16 text, which Excel and PowerShell write, as UTF-8.

use std::io::{self, Cursor, Read};

/// Turns two bytes into a code unit, in one byte order.
pub(crate) type UnitDecoder = fn([u8; 2]) -> u16;

/// The byte order in which `head` is UTF-16 text, with or without a byte-order mark.
pub(crate) fn detect(head: &[u8]) -> Option<UnitDecoder> {
    let pairs = head.as_chunks().0;
    [u16::from_le_bytes as UnitDecoder, u16::from_be_bytes].into_iter().find(|decode| {
        let units = || pairs.iter().map(|&pair| decode(pair));
        let marked = units().next() == Some(0xfeff);
        let mostly_ascii = units().filter(|&unit| unit < 0x80).count() * 2 > pairs.len();
        // A binary STL may have a UTF-16 header, but control codes follow it.
        (marked || mostly_ascii) && units().all(|unit| unit >= u16::from(b'\t'))
    })
}

pub(crate) struct Utf16Reader<R> {
    source: R,
    decode: UnitDecoder,
    /// Bytes that do not yet make a whole character.
    undecoded: Vec<u8>,
    decoded: Cursor<String>,
}

impl<R: Read> Utf16Reader<R> {
    pub(crate) fn new(source: R, decode: UnitDecoder) -> Self {
        Self { source, decode, undecoded: Vec::new(), decoded: Cursor::default() }
    }

    fn decode_block(&mut self) -> io::Result<()> {
        const BLOCK: usize = 1 << 16;
        let at_end =
            self.source.by_ref().take(BLOCK as u64).read_to_end(&mut self.undecoded)? < BLOCK;
        let mut pairs = self.undecoded.as_chunks().0;
        if let [whole @ .., last] = pairs
            && !at_end
            && (0xd800..0xdc00).contains(&(self.decode)(*last))
        {
            pairs = whole;
        }
        let units = pairs.iter().map(|&pair| (self.decode)(pair));
        let text = char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER));
        self.decoded = Cursor::new(text.collect());
        self.undecoded.drain(..2 * pairs.len());
        Ok(())
    }
}

impl<R: Read> Read for Utf16Reader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.decoded.position() == self.decoded.get_ref().len() as u64 {
            self.decode_block()?;
        }
        self.decoded.read(out)
    }
}
