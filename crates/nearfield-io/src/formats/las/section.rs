//! A range of a file that several threads read.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use crate::{Place, Result, SharedFile};

/// The bytes that are still to be read. Positions count from the start of the file.
#[derive(Clone, Debug)]
pub(super) struct Section {
    file: SharedFile,
    pub(super) range: Range<u64>,
}

impl Section {
    pub(super) fn whole(file: File, length: u64) -> Self {
        Self { file: SharedFile::new(file), range: 0..length }
    }

    /// A range within this one. `what` names its content, for the error if it reaches past the end.
    pub(super) fn part(&self, start: u64, length: u64, what: &str) -> Result<Self> {
        match start.checked_add(length).filter(|&end| end <= self.range.end) {
            Some(end) => Ok(Self { file: self.file.clone(), range: start..end }),
            None => Err(Place::Byte(self.range.end)
                .fault(format!("the file is cut short: it ends before the end of {what}"))),
        }
    }

    pub(super) fn len(&self) -> u64 {
        self.range.end.saturating_sub(self.range.start)
    }

    pub(super) fn into_bytes(mut self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.len() as usize];
        self.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

impl Read for Section {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.len().min(out.len() as u64) as usize;
        self.file.read_at(self.range.start, &mut out[..count])?;
        self.range.start += count as u64;
        Ok(count)
    }
}

impl Seek for Section {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.range.start = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(step) => self.range.start.saturating_add_signed(step),
            SeekFrom::End(step) => self.range.end.saturating_add_signed(step),
        };
        Ok(self.range.start)
    }
}
