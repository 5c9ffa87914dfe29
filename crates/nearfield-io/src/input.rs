//! Input files: buffered for lines or bytes without copying, or shared between threads.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::formats::extension_of;
use crate::{Fault, HeldInput, ModelOptions, Place, Result, TextOptions, room};

const BLOCK_BYTES: usize = 1 << 18;
pub(crate) const MAX_LINE_BYTES: usize = 64 << 20;

pub(crate) struct Input {
    path: PathBuf,
    options: TextOptions,
    /// How the file is read if it is a mesh.
    pub(crate) model: ModelOptions,
    file: File,
    /// The file without a byte-order mark, and as UTF-8 if that mark was UTF-16's.
    source: Box<dyn Read + Send>,
    /// The length of the file.
    length: u64,
    buffer: Vec<u8>,
    /// The position of `buffer[0]` in `source`.
    buffer_offset: u64,
    unread: Range<usize>,
    line: Range<usize>,
    line_number: u64,
    /// The last line ended in CR, so an LF that comes next belongs to it.
    after_cr: bool,
}

impl Input {
    pub(crate) fn open(path: &Path, options: &TextOptions) -> Result<Self> {
        let file = HeldInput::hold(path, &mut || true)?.open_unpacked()?;
        Self::from_start(path.into(), options.clone(), file)
    }

    /// Starts again from the first byte.
    pub(crate) fn rewind(self) -> Result<Self> {
        Ok(Self { model: self.model, ..Self::from_start(self.path, self.options, self.file)? })
    }

    /// Starts again from the first byte, for a binary format whose start may look like a
    /// byte-order mark.
    pub(crate) fn rewind_as_binary(self) -> Result<Self> {
        let input = self.rewind()?;
        Ok(Self { source: Box::new(input.file.try_clone()?), ..input })
    }

    /// The first bytes as the file stores them. Reading goes on where it was.
    pub(crate) fn stored_start(&mut self, count: usize) -> Result<Vec<u8>> {
        let position = self.file.stream_position()?;
        let mut start = Vec::new();
        self.file.rewind()?;
        (&self.file).take(count as u64).read_to_end(&mut start)?;
        self.file.seek(SeekFrom::Start(position))?;
        Ok(start)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The name of the file in lower case, without `.gz`.
    pub(crate) fn name(&self) -> String {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.strip_suffix(".gz").map(str::to_owned).unwrap_or(name)
    }

    /// The extension of [`name`](Self::name).
    pub(crate) fn extension(&self) -> String {
        extension_of(self.name().as_ref())
    }

    pub(crate) fn options(&self) -> &TextOptions {
        &self.options
    }

    /// The file itself at its first byte, and its length, for a format that seeks.
    pub(crate) fn into_file(mut self) -> Result<(File, u64)> {
        self.file.rewind()?;
        let length = self.file.metadata()?.len();
        Ok((self.file, length))
    }

    fn from_start(path: PathBuf, options: TextOptions, mut file: File) -> Result<Self> {
        file.rewind()?;
        let mut decoder = DecodeReaderBytesBuilder::new();
        let source = Box::new(decoder.utf8_passthru(true).strip_bom(true).build(file.try_clone()?));
        let length = file.metadata()?.len();
        Ok(Self {
            path,
            options,
            model: ModelOptions::default(),
            file,
            source,
            length,
            buffer: vec![0; BLOCK_BYTES],
            buffer_offset: 0,
            unread: 0..0,
            line: 0..0,
            line_number: 0,
            after_cr: false,
        })
    }

    /// Reads more of the source behind the unread bytes. False at its end.
    #[cold]
    fn refill(&mut self) -> Result<bool> {
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.buffer_offset += self.unread.start as u64;
            self.unread = 0..self.unread.len();
        }
        if self.unread.end == self.buffer.len() {
            room::resize(&mut self.buffer, 2 * self.unread.end)?;
        }
        loop {
            match self.source.read(&mut self.buffer[self.unread.end..]) {
                Ok(count) => {
                    self.unread.end += count;
                    return Ok(count > 0);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(Fault::from(error).at(Place::Byte(self.offset()))),
            }
        }
    }

    /// The next `count` bytes, or all that are left, without consuming them.
    #[inline]
    pub(crate) fn peek(&mut self, count: usize) -> Result<&[u8]> {
        while self.unread.len() < count && self.refill()? {}
        Ok(&self.buffer[self.unread.start..][..count.min(self.unread.len())])
    }

    /// Consumes exactly `count` bytes.
    #[inline]
    pub(crate) fn take(&mut self, count: usize) -> Result<&[u8]> {
        let found = self.peek(count)?.len();
        if found < count {
            return Err(Place::Byte(self.offset() + found as u64).fault("the file is cut short"));
        }
        self.unread.start += count;
        Ok(&self.buffer[self.unread.start - count..self.unread.start])
    }

    /// Moves to the next line, which ends in LF, CR LF, CR or the end of the file. False if none is
    /// left.
    #[inline]
    pub(crate) fn next_line(&mut self) -> Result<bool> {
        self.finish_line_end()?;
        let mut searched = 0;
        let (length, ending) = loop {
            let unread = &self.buffer[self.unread.clone()];
            if let Some(at) = memchr::memchr2(b'\n', b'\r', &unread[searched..]) {
                self.after_cr = unread[searched + at] == b'\r';
                break (searched + at, 1);
            }
            searched = unread.len();
            if searched >= MAX_LINE_BYTES {
                let cause = format!("the line is longer than {} MiB", MAX_LINE_BYTES >> 20);
                return Err(Place::Line(self.line_number + 1).fault(cause));
            }
            if !self.refill()? {
                break (searched, 0);
            }
        };
        self.line = self.unread.start..self.unread.start + length;
        self.unread.start += length + ending;
        let found = length + ending > 0;
        self.line_number += u64::from(found);
        Ok(found)
    }

    /// Moves to the next line that is not passed over. False if none is left.
    #[inline]
    pub(crate) fn next_line_unless(&mut self, is_passed: impl Fn(&[u8]) -> bool) -> Result<bool> {
        while self.next_line()? {
            if !is_passed(self.line()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Looks at the current line and `more` bytes, and takes as the line the length that `measure`
    /// gives, if any. The line's number becomes that of its last part.
    pub(crate) fn extend_line(
        &mut self,
        more: usize,
        measure: fn(&[u8]) -> Option<usize>,
    ) -> Result<()> {
        let own = self.line.len();
        self.unread.start = self.line.start;
        let text = self.peek(own + more)?;
        // A line that runs to the end of the view may go on beyond it.
        let length = measure(text).filter(|&length| length < own + more).unwrap_or(own);
        let line = &text[..length];
        let ending = text.get(length).copied();
        let breaks = memchr::memchr2_iter(b'\n', b'\r', line)
            .filter(|&at| !line[at..].starts_with(b"\r\n"))
            .count();
        self.line = self.unread.start..self.unread.start + length;
        self.unread.start += length + usize::from(ending.is_some());
        self.after_cr = ending == Some(b'\r');
        self.line_number += breaks as u64;
        Ok(())
    }

    /// Consumes the LF of a CR LF pair, which `next_line` leaves because it may be binary data.
    #[inline]
    pub(crate) fn finish_line_end(&mut self) -> Result<()> {
        if std::mem::take(&mut self.after_cr) && self.peek(1)? == b"\n" {
            self.unread.start += 1;
        }
        Ok(())
    }

    /// The lines that end in LF within the next `count` bytes, without consuming them.
    pub(crate) fn peek_lines(&mut self, count: usize) -> Result<&[u8]> {
        self.finish_line_end()?;
        let bytes = self.peek(count)?;
        Ok(&bytes[..memchr::memrchr(b'\n', bytes).map_or(0, |at| at + 1)])
    }

    /// Consumes `lines` of those that `peek_lines` gave, which take `length` bytes.
    pub(crate) fn pass_lines(&mut self, length: usize, lines: u64) {
        self.unread.start += length;
        self.line_number += lines;
    }

    /// The current line, valid until the next call that reads.
    #[inline]
    pub(crate) fn line(&self) -> &[u8] {
        &self.buffer[self.line.clone()]
    }

    pub(crate) fn line_number(&self) -> u64 {
        self.line_number
    }

    pub(crate) fn line_place(&self) -> Place {
        Place::Line(self.line_number)
    }

    /// A fault in the current line.
    pub(crate) fn fault(&self, cause: impl Into<String>) -> Fault {
        self.line_place().fault(cause)
    }

    /// The number of bytes consumed.
    pub(crate) fn offset(&self) -> u64 {
        self.buffer_offset + self.unread.start as u64
    }

    /// The number of bytes not yet consumed. After a byte-order mark it may be too high.
    pub(crate) fn remaining(&self) -> u64 {
        self.length.saturating_sub(self.offset())
    }

    /// The share of the file that has been consumed. Decoding may have changed its length.
    pub(crate) fn progress(&self) -> f64 {
        let stored = (&self.file).stream_position().unwrap_or(0);
        let decoded = self.buffer_offset + self.unread.end as u64;
        let consumed = self.offset() as f64 * (stored as f64 / decoded.max(1) as f64);
        (consumed / self.length.max(1) as f64).min(1.0)
    }
}

/// An open file that several readers share, each at its own position.
#[derive(Clone, Debug)]
pub(crate) struct SharedFile(Arc<Mutex<File>>);

impl SharedFile {
    pub(crate) fn new(file: File) -> Self {
        Self(Arc::new(Mutex::new(file)))
    }

    fn lock(&self) -> MutexGuard<'_, File> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn length(&self) -> io::Result<u64> {
        Ok(self.lock().metadata()?.len())
    }

    pub(crate) fn read_at(&self, offset: u64, to: &mut [u8]) -> io::Result<()> {
        let mut file = self.lock();
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(to)
    }
}
