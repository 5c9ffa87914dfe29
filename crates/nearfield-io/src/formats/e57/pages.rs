//! The file header, and pages that each end in a checksum.
//!
//! A file gives physical offsets. Logical ones, which are used in memory, skip the checksums.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;

use crate::{Fault, Number, Place, Result, SharedFile};

pub(crate) const SIGNATURE: &[u8] = b"ASTM-E57";
const HEADER_BYTES: usize = 48;
const PAGE: usize = 1024;
const PAYLOAD: usize = PAGE - 4;
const PAGES_AT_ONCE: u64 = 128;

pub(super) fn physical(logical: u64) -> u64 {
    logical + logical / PAYLOAD as u64 * 4
}

pub(super) fn logical(physical: u64) -> u64 {
    physical - physical / PAGE as u64 * 4
}

pub(super) fn place(logical: u64) -> Place {
    Place::Byte(physical(logical))
}

pub(super) struct PageReader {
    file: SharedFile,
    pages: u64,
    /// The payload of the pages that were checked last, and its logical offset.
    window: Vec<u8>,
    window_start: u64,
    pub(super) xml: Range<u64>,
}

impl PageReader {
    pub(super) fn open(file: SharedFile) -> Result<Self> {
        let length = file.length()?;
        let mut header = vec![0; length.min(HEADER_BYTES as u64) as usize];
        file.read_at(0, &mut header)?;
        if !header.starts_with(&SIGNATURE[..header.len().min(SIGNATURE.len())]) {
            return Err(Place::Byte(0).fault("an E57 file starts with \"ASTM-E57\""));
        }
        if header.len() < HEADER_BYTES {
            return Err(Place::Byte(length).fault("the file is cut short in its header"));
        }
        let version = u32::get(&header[8..], false);
        let [declared, xml_offset, xml_length, page] =
            [16, 24, 32, 40].map(|at| u64::get(&header[at..], false));
        if version != 1 {
            let cause = format!("E57 version {version} is not read, only version 1");
            return Err(Fault::unsupported(cause).at(Place::Byte(8)));
        }
        if page != PAGE as u64 {
            return Err(Place::Byte(40).fault(format!("the page size is {page}, not {PAGE}")));
        }
        if declared > length {
            let cause = format!("the file is cut short: its header gives {declared} bytes");
            return Err(Place::Byte(length).fault(cause));
        }
        let xml = logical(xml_offset)..logical(xml_offset).saturating_add(xml_length);
        let mut reader =
            Self { file, pages: length / page, window: Vec::new(), window_start: 0, xml };
        reader.read(0, &mut header)?;
        if reader.xml.end > reader.length() {
            let cause = format!("{xml_length} bytes of XML at {xml_offset} lie outside the file");
            return Err(Place::Byte(24).fault(cause));
        }
        Ok(reader)
    }

    /// The logical length.
    pub(super) fn length(&self) -> u64 {
        self.pages * PAYLOAD as u64
    }

    pub(super) fn read(&mut self, mut at: u64, mut to: &mut [u8]) -> Result<()> {
        if at.saturating_add(to.len() as u64) > self.length() {
            return Err(place(self.length()).fault("the file is cut short"));
        }
        while !to.is_empty() {
            if !(self.window_start..self.window_start + self.window.len() as u64).contains(&at) {
                self.load(at / PAYLOAD as u64, (at + to.len() as u64).div_ceil(PAYLOAD as u64))?;
            }
            let from = &self.window[(at - self.window_start) as usize..];
            let count = from.len().min(to.len());
            to[..count].copy_from_slice(&from[..count]);
            (at, to) = (at + count as u64, &mut to[count..]);
        }
        Ok(())
    }

    /// Reads no page that is not asked for, so damage to an image does not matter.
    fn load(&mut self, first: u64, end: u64) -> Result<()> {
        let mut bytes = vec![0; (end - first).min(PAGES_AT_ONCE) as usize * PAGE];
        self.file.read_at(first * PAGE as u64, &mut bytes)?;
        self.window.clear();
        self.window_start = first * PAYLOAD as u64;
        for (number, page) in (first..).zip(bytes.as_chunks::<PAGE>().0) {
            if checksum(&page[..PAYLOAD]) != page[PAYLOAD..] {
                let cause = "the page is damaged: its checksum does not match";
                return Err(Place::Byte(number * PAGE as u64).fault(cause));
            }
            self.window.extend_from_slice(&page[..PAYLOAD]);
        }
        Ok(())
    }
}

pub(super) struct PageWriter<'a> {
    file: &'a mut File,
    /// Payload that has not been written, from the start of a page.
    pending: Vec<u8>,
    pub(super) position: u64,
    /// A hash of the pages that have been written.
    digest: u128,
}

impl<'a> PageWriter<'a> {
    pub(super) fn new(file: &'a mut File) -> Self {
        Self { file, pending: vec![0; HEADER_BYTES], position: HEADER_BYTES as u64, digest: 0 }
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.pending.extend_from_slice(bytes);
        self.position += bytes.len() as u64;
        let mut pages = Vec::with_capacity(self.pending.len() / PAYLOAD * PAGE);
        for payload in self.pending.as_chunks::<PAYLOAD>().0 {
            let sum = checksum(payload);
            pages.extend_from_slice(payload);
            pages.extend_from_slice(&sum);
            self.digest = sum.into_iter().fold(self.digest, mix);
        }
        self.pending.drain(..pages.len() / PAGE * PAYLOAD);
        Ok(self.file.write_all(&pages)?)
    }

    /// An identifier that follows from the bytes so far, so that equal clouds give equal files.
    pub(super) fn guid(&self) -> String {
        let hash = self.pending.iter().copied().chain([0xff; 16]).fold(self.digest, mix);
        let hex = format!("{hash:032x}");
        let parts = [&hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..]];
        format!("{{{}-{}-8{}-a{}-{}}}", parts[0], parts[1], parts[2], parts[3], parts[4])
    }

    /// Appends the XML, and fills in the header and `patches`: bytes with their logical offsets.
    pub(super) fn finish(mut self, xml: &str, mut patches: Vec<(u64, Vec<u8>)>) -> Result<()> {
        let xml_offset = physical(self.position);
        self.write(xml.as_bytes())?;
        self.write(&vec![0; (PAYLOAD - self.pending.len()) % PAYLOAD])?;
        let sizes = [physical(self.position), xml_offset, xml.len() as u64, PAGE as u64];
        let version = [1, 0, 0, 0, 0, 0, 0, 0];
        patches
            .push((0, [SIGNATURE, &version, sizes.map(u64::to_le_bytes).as_flattened()].concat()));
        for (at, bytes) in patches {
            let (first, skipped) = (at / PAYLOAD as u64, (at % PAYLOAD as u64) as usize);
            let mut pages = vec![[0; PAGE]; (skipped + bytes.len()).div_ceil(PAYLOAD)];
            self.file.seek(SeekFrom::Start(first * PAGE as u64))?;
            self.file.read_exact(pages.as_flattened_mut())?;
            let payload = pages.iter_mut().flat_map(|page| &mut page[..PAYLOAD]);
            payload.skip(skipped).zip(bytes).for_each(|(to, byte)| *to = byte);
            for page in &mut pages {
                let sum = checksum(&page[..PAYLOAD]);
                page[PAYLOAD..].copy_from_slice(&sum);
            }
            self.file.seek(SeekFrom::Start(first * PAGE as u64))?;
            self.file.write_all(pages.as_flattened())?;
        }
        Ok(())
    }
}

/// A step of the 128-bit FNV-1a hash.
fn mix(hash: u128, byte: u8) -> u128 {
    (hash ^ u128::from(byte)).wrapping_mul((1 << 88) + 0x13b)
}

fn checksum(payload: &[u8]) -> [u8; 4] {
    crc32c::crc32c(payload).to_be_bytes()
}
