//! Decodes LZF a piece at a time. A copy of a decoder goes on from the same place.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use crate::{Place, Result};

/// How far back a reference can reach.
const WINDOW_BYTES: usize = 1 << 13;
const READ_BYTES: usize = 1 << 14;
/// A control byte and the longest run of literals.
const MAX_TOKEN_BYTES: usize = 33;
/// A token of 3 bytes gives at most 264.
pub(super) const MAX_RATIO: u64 = 88;

#[derive(Clone)]
pub(super) struct Decoder {
    /// The part of the file that is not in `input` yet.
    unread: Range<u64>,
    input: Vec<u8>,
    consumed: usize,
    /// The window, and then what has not been given out.
    output: Vec<u8>,
    given: usize,
}

impl Decoder {
    pub(super) fn new(block: Range<u64>) -> Self {
        Self { unread: block, input: Vec::new(), consumed: 0, output: Vec::new(), given: 0 }
    }

    pub(super) fn take(&mut self, file: &mut File, count: usize) -> Result<&[u8]> {
        self.slide();
        while self.output.len() < self.given + count {
            if self.input.len() - self.consumed < MAX_TOKEN_BYTES && !self.unread.is_empty() {
                self.refill(file)?;
            }
            self.decode_token().map_err(|cause| self.place().fault(cause))?;
        }
        self.given += count;
        Ok(&self.output[self.given - count..self.given])
    }

    pub(super) fn skip(&mut self, file: &mut File, mut count: u64) -> Result<()> {
        while count > 0 {
            count -= self.take(file, count.min(1 << 18) as usize)?.len() as u64;
        }
        self.slide();
        Ok(())
    }

    pub(super) fn expect_end(&self) -> Result<()> {
        let is_drained = self.unread.is_empty() && self.consumed == self.input.len();
        match is_drained && self.given == self.output.len() {
            true => Ok(()),
            false => Err(self.place().fault("the compressed data holds more than it declares")),
        }
    }

    fn place(&self) -> Place {
        Place::Byte(self.unread.start - (self.input.len() - self.consumed) as u64)
    }

    fn slide(&mut self) {
        let stale = self.given.saturating_sub(WINDOW_BYTES);
        self.output.drain(..stale);
        self.given -= stale;
    }

    #[cold]
    fn refill(&mut self, file: &mut File) -> Result<()> {
        self.input.drain(..std::mem::take(&mut self.consumed));
        let count = (self.unread.end - self.unread.start).min(READ_BYTES as u64);
        let kept = self.input.len();
        self.input.resize(kept + count as usize, 0);
        file.seek(SeekFrom::Start(self.unread.start))?;
        self.unread.start += count;
        Ok(file.read_exact(&mut self.input[kept..])?)
    }

    /// The top 3 bits of the first byte are 0 for literals, or else the length of a reference,
    /// which the next byte extends if they are all set.
    #[inline]
    fn decode_token(&mut self) -> Result<(), &'static str> {
        const ENDS: &str = "the compressed data ends before its points do";
        let (length, high, low, token_bytes) = match self.input[self.consumed..] {
            [control @ ..0x20, ref rest @ ..] => {
                let literals = rest.get(..=control.into()).ok_or(ENDS)?;
                self.output.extend_from_slice(literals);
                self.consumed += 1 + literals.len();
                return Ok(());
            }
            [control @ 0x20..0xe0, low, ..] => (usize::from(control >> 5) + 2, control, low, 2),
            [control @ 0xe0..=0xff, more, low, ..] => (usize::from(more) + 9, control, low, 3),
            _ => return Err(ENDS),
        };
        let distance = usize::from(u16::from_be_bytes([high & 0x1f, low])) + 1;
        let start = (self.output.len().checked_sub(distance))
            .ok_or("the compressed data is corrupt: it refers to bytes before its start")?;
        // A reference may overlap its own output, which then repeats.
        let end = self.output.len() + length;
        while self.output.len() < end {
            let count = (self.output.len() - start).min(end - self.output.len());
            self.output.extend_from_within(start..start + count);
        }
        self.consumed += token_bytes;
        Ok(())
    }
}
