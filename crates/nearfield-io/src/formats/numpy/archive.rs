//! NPZ archives. Arrays are written one after another, as ZIP64 and uncompressed. Those that are
//! read are checked, and made ready for reading side by side.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::array::{Array, Layout};
use super::dtype::{self, Budget};
use super::header::{self, Header};
use super::literal::tuple;
use crate::formats::{MAX_COLUMNS, Notes};
use crate::token::decode;
use crate::{ErrorKind, Fault, Place, Result, ScalarType, excerpt};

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

/// The highest compression ratio that deflate can reach.
pub(crate) const MAX_DEFLATE_RATIO: u64 = 1032;

pub(crate) struct Member {
    /// Without `.npy`.
    pub(super) name: String,
    pub(crate) header: Header,
    index: usize,
}

impl Member {
    pub(crate) fn named<'a>(members: &'a [Self], name: &str) -> Option<&'a Self> {
        members.iter().find(|member| member.name == name)
    }

    pub(crate) fn subject(&self) -> String {
        subject(&self.name)
    }
}

fn subject(name: &str) -> String {
    format!("the array {}", excerpt(name))
}

pub(crate) struct Zip {
    /// It shares its position with `file`, so both seek before they read, and neither buffers.
    archive: ZipArchive<File>,
    file: Arc<File>,
    length: u64,
    /// A temporary file for deflated arrays, which cannot be read by seeking.
    unpacked: Option<Arc<File>>,
}

impl Zip {
    pub(crate) fn open(file: File, length: u64) -> Result<Self> {
        let archive = ZipArchive::new(file.try_clone()?)
            .map_err(|error| fault("the archive", Place::Byte(length), error))?;
        if archive.len() > MAX_COLUMNS {
            let cause = format!("the archive holds more than {MAX_COLUMNS} files");
            return Err(Fault::unsupported(cause));
        }
        Ok(Self { archive, file: file.into(), length, unpacked: None })
    }

    /// Reads the header of each array, and checks its shape against the archive.
    pub(crate) fn members(&mut self, notes: &mut Notes) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        let mut budget = Budget::default();
        for index in 0..self.archive.len() {
            let (name, place) = self.entry(index)?;
            let Some(name) = name.strip_suffix(".npy") else {
                notes.leave_out(&format!("the file {}", excerpt(name)));
                continue;
            };
            let subject = subject(name);
            let mut content =
                self.archive.by_index(index).map_err(|e| fault(&subject, place, e))?;
            let header = Header::read(&mut content, &mut budget).map_err(|cause| {
                place.fault(format!("the header of {subject} cannot be read: {cause}"))
            })?;
            let is_stored = content.compression() == CompressionMethod::Stored;
            let packed = content.compressed_size().min(self.length);
            let max_bytes = packed.saturating_mul(if is_stored { 1 } else { MAX_DEFLATE_RATIO });
            let size = content.size();
            if size > max_bytes || (size != header.file_bytes() && !header.holds_objects()) {
                let shape = tuple(&header.shape);
                return Err(place.fault(format!("the size of {subject} is not that of {shape}")));
            }
            members.push(Member { name: name.into(), header, index });
        }
        Ok(members)
    }

    pub(super) fn place(&self, member: &Member) -> Result<Place> {
        Ok(self.entry(member.index)?.1)
    }

    fn entry(&self, index: usize) -> Result<(String, Place)> {
        let entry = (self.archive.by_index_data(index))
            .map_err(|error| fault("the archive", Place::Byte(self.length), error))?;
        Ok((decode(entry.name_raw()).into_owned(), Place::Byte(entry.header_start())))
    }

    /// Passes `read` a function that fills a buffer with the next bytes of an array's values. The
    /// checksum is tested once it has taken them all.
    pub(crate) fn stream<T>(
        &mut self,
        member: &Member,
        read: impl FnOnce(&mut dyn FnMut(&mut [u8]) -> Result<()>) -> Result<T>,
    ) -> Result<T> {
        let place = self.place(member)?;
        let corrupt = |error: ZipError| fault(&member.subject(), place, error);
        let unread = |error: io::Error| corrupt(error.into());
        let mut content = self.archive.by_index(member.index).map_err(corrupt)?;
        let mut header = content.by_ref().take(member.header.length);
        io::copy(&mut header, &mut io::sink()).map_err(unread)?;
        let result = read(&mut |bytes| content.read_exact(bytes).map_err(unread))?;
        match content.read(&mut [0]).map_err(unread)? {
            0 => Ok(result),
            _ => Err(unread(io::Error::other("it has the wrong size"))),
        }
    }

    /// Goes through an array once, to test its checksum and to unpack it if it is deflated.
    pub(super) fn array(&mut self, member: &Member, layout: Layout) -> Result<Array> {
        let place = self.place(member)?;
        let corrupt = |error: ZipError| fault(&member.subject(), place, error);
        let mut content = self.archive.by_index(member.index).map_err(corrupt)?;
        let in_place =
            content.data_start().filter(|_| content.compression() == CompressionMethod::Stored);
        let (file, start) = match (in_place, &mut self.unpacked) {
            (Some(start), _) => (self.file.clone(), start),
            (None, Some(file)) => (file.clone(), (&**file).seek(SeekFrom::End(0))?),
            (None, none) => (none.insert(tempfile::tempfile().map_err(no_room)?.into()).clone(), 0),
        };
        let mut block = vec![0; 1 << 18];
        let mut left = member.header.file_bytes();
        loop {
            let count = content.read(&mut block).map_err(|error| corrupt(error.into()))?;
            match left.checked_sub(count as u64) {
                Some(0) if count == 0 => {
                    return Ok(Array::new(file, start, &member.header, layout));
                }
                Some(rest) if count > 0 => left = rest,
                _ => return Err(corrupt(io::Error::other("it has the wrong size").into())),
            }
            if in_place.is_none() {
                (&*file).write_all(&block[..count]).map_err(no_room)?;
            }
        }
    }
}

pub(crate) fn fault(subject: &str, place: Place, error: ZipError) -> Fault {
    let cause = match error {
        // A seek to a corrupt offset is refused as invalid input.
        ZipError::Io(error)
            if error.raw_os_error().is_some() && error.kind() != io::ErrorKind::InvalidInput =>
        {
            return Fault::from(error).at(place);
        }
        ZipError::Io(error) => error.to_string(),
        ZipError::InvalidArchive(cause) => cause.into_owned(),
        other => return Fault::unsupported(format!("{subject} is not read: {other}")).at(place),
    };
    place.fault(format!("{subject} is cut short or corrupt: {cause}"))
}

fn no_room(error: io::Error) -> Fault {
    let folder = std::env::temp_dir();
    let cause = format!("its arrays cannot be unpacked in {}: {error}", folder.display());
    Fault::new(ErrorKind::Os(error.kind()), cause)
}
