//! Writes arrays one after another into a ZIP64 archive, uncompressed.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::{dtype, header};
use crate::cloud::ScalarType;

pub(crate) struct Archive<'a>(ZipWriter<FailsOnce<'a>>);

impl<'a> Archive<'a> {
    /// Writes a whole archive, of the arrays that `fill` starts.
    pub(crate) fn write<E: From<io::Error>>(
        file: &'a mut File,
        fill: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut archive = Self(ZipWriter::new(FailsOnce { file, has_failed: false }));
        if let Err(error) = fill(&mut archive) {
            // Dropped, it would try to finish, and print its failure.
            std::mem::forget(archive);
            return Err(error);
        }
        archive.0.finish().map(drop).map_err(|error| io::Error::from(error).into())
    }

    /// Starts an array of numbers. Its values go to the writer, little endian and in C order.
    pub(crate) fn numbers(
        &mut self,
        name: &str,
        kind: ScalarType,
        shape: &[u64],
    ) -> io::Result<&mut dyn Write> {
        self.array(name, &dtype::code(kind, 0), shape)
    }

    pub(crate) fn array(
        &mut self,
        name: &str,
        descr: &str,
        shape: &[u64],
    ) -> io::Result<&mut dyn Write> {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        self.0.start_file(format!("{name}.npy"), options.large_file(true))?;
        self.0.write_all(&header::encode(descr, shape))?;
        Ok(&mut self.0)
    }
}

/// After a failure to finish, a `ZipWriter` tries again, and prints what goes wrong then. The file
/// is discarded anyway, so writes after the first failure only move the position.
struct FailsOnce<'a> {
    file: &'a mut File,
    has_failed: bool,
}

impl Write for FailsOnce<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.has_failed {
            true => self.file.seek_relative(bytes.len() as i64)?,
            false => self.file.write_all(bytes).inspect_err(|_| self.has_failed = true)?,
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for FailsOnce<'_> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}
