//! The binary section of a scan: packets that each carry a piece of every field's stream of bits.

use nearfield_core::runtime::shortage::grow;

use super::field::{Encoding, Field};
use super::pages::{PageReader, PageWriter, logical, physical, place};
use crate::{Number, Result};

const SECTION_HEADER: usize = 32;
const PACKET_HEADER: usize = 6;
const MAX_PACKET_BYTES: usize = 1 << 16;
const DATA_PACKET: u8 = 1;
/// The most codes that wait for a packet. Constant fields would never fill one.
const MAX_PENDING_CODES: usize = 1 << 18;

/// Where the packets of a scan lie, in logical offsets.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Section {
    pub(super) start: u64,
    pub(super) end: u64,
}

impl Section {
    /// Reads the header at a logical offset within the file.
    pub(super) fn read(pages: &mut PageReader, at: u64) -> Result<Self> {
        let mut header = [0; SECTION_HEADER];
        pages.read(at, &mut header)?;
        let start = logical(u64::get(&header[16..], false));
        let end = at.saturating_add(u64::get(&header[8..], false));
        if header[0] != 1 || start < at || start > end || end > pages.length() {
            return Err(place(at).fault("the header of a scan's points is damaged"));
        }
        Ok(Self { start, end })
    }
}

#[derive(Default)]
struct Stream {
    bytes: Vec<u8>,
    bits_taken: usize,
}

pub(super) struct Unpacker {
    unread: Section,
    streams: Vec<Stream>,
    pub(super) records_left: u64,
}

impl Unpacker {
    pub(super) fn new(section: Section, records: u64, fields: usize) -> Self {
        let streams = (0..fields).map(|_| Stream::default()).collect();
        Self { unread: section, streams, records_left: records }
    }

    pub(super) fn position(&self) -> u64 {
        self.unread.start
    }

    /// For each field, the codes of the next records: at least one and at most `max_records`.
    pub(super) fn next(
        &mut self,
        pages: &mut PageReader,
        fields: &[Field],
        max_records: usize,
    ) -> Result<Vec<Vec<u64>>> {
        let count = loop {
            let ready = self.streams.iter().zip(fields).filter_map(|(stream, field)| {
                (8 * stream.bytes.len() - stream.bits_taken).checked_div(field.encoding.bits())
            });
            match ready.fold(self.records_left.min(max_records as u64) as usize, usize::min) {
                0 => self.read_packet(pages, fields)?,
                count => break count,
            }
        };
        self.records_left -= count as u64;
        let streams = self.streams.iter_mut().zip(fields);
        Ok(streams.map(|(stream, field)| stream.take(count, field.encoding.bits())).collect())
    }

    fn read_packet(&mut self, pages: &mut PageReader, fields: &[Field]) -> Result<()> {
        let at = self.unread.start;
        let mut start = [0; 4];
        if self.unread.end - at < 4 {
            let cause = format!("the scan ends {} records early", self.records_left);
            return Err(place(at).fault(cause));
        }
        pages.read(at, &mut start)?;
        let length = usize::from(u16::get(&start[2..], false)) + 1;
        let damaged = |cause| place(at).fault(format!("the packet is damaged: {cause}"));
        if length % 4 != 0 || length as u64 > self.unread.end - at {
            return Err(damaged("its length is impossible"));
        }
        self.unread.start += length as u64;
        match start[0] {
            DATA_PACKET => {}
            // An index, or padding.
            0 | 2 => return Ok(()),
            _ => return Err(damaged("its type is unknown")),
        }
        let mut packet = vec![0; length];
        pages.read(at, &mut packet)?;
        let (header, mut data) = packet
            .split_at_checked(PACKET_HEADER + 2 * fields.len())
            .filter(|(header, _)| usize::from(u16::get(&header[4..], false)) == fields.len())
            .ok_or_else(|| damaged("it does not have a stream for each field"))?;
        let sizes = header[PACKET_HEADER..].as_chunks().0.iter().map(|&s| u16::from_le_bytes(s));
        for ((stream, field), size) in self.streams.iter_mut().zip(fields).zip(sizes) {
            let piece = data.split_off(..size.into());
            let piece = piece.ok_or_else(|| damaged("its streams are longer than it is"))?;
            if field.encoding.bits() > 0 {
                stream.append(piece);
            }
        }
        Ok(())
    }
}

impl Stream {
    fn append(&mut self, piece: &[u8]) {
        // A stream may run far ahead of the others, and must not be moved for every packet.
        if self.bits_taken / 8 >= self.bytes.len() / 2 {
            self.bytes.drain(..self.bits_taken / 8);
            self.bits_taken %= 8;
        }
        self.bytes.extend_from_slice(piece);
    }

    fn take(&mut self, count: usize, bits: usize) -> Vec<u64> {
        let first = self.bits_taken;
        let mask = ((1_u128 << bits) - 1) as u64;
        self.bits_taken += count * bits;
        let code = |row| {
            let at = first + row * bits;
            let rest = &self.bytes[at / 8..];
            let window = rest.first_chunk().copied().unwrap_or_else(|| {
                let mut padded = [0; 16];
                padded[..rest.len()].copy_from_slice(rest);
                padded
            });
            (u128::from_le_bytes(window) >> (at % 8)) as u64 & mask
        };
        (0..count).map(code).collect()
    }
}

pub(super) struct Packer {
    /// The logical offset of the section.
    pub(super) offset: u64,
    widths: Vec<usize>,
    /// For each field, the bits that do not fill a byte yet, and their number.
    carries: Vec<(u128, usize)>,
    /// For each field, the codes that do not fill a packet yet.
    pending: Vec<Vec<u64>>,
    records_per_packet: usize,
    /// The records that are in no packet yet.
    pub(super) records_left: u64,
}

impl Packer {
    pub(super) fn start(
        pages: &mut PageWriter,
        encodings: &[Encoding],
        records: u64,
    ) -> Result<Self> {
        let widths: Vec<_> = encodings.iter().map(|encoding| encoding.bits()).collect();
        // Each stream takes its size and up to two partly filled bytes.
        let room = MAX_PACKET_BYTES - PACKET_HEADER - 4 * widths.len();
        let max_records =
            (8 * room / widths.iter().sum::<usize>().max(1)).min(MAX_PENDING_CODES / widths.len());
        let mut packer = Self {
            offset: pages.position,
            carries: vec![(0, 0); widths.len()],
            pending: vec![Vec::new(); widths.len()],
            widths,
            // Eight records end on a byte. Some readers fail on a packet that completes no record.
            records_per_packet: max_records - if max_records < 8 { 0 } else { max_records % 8 },
            records_left: records,
        };
        pages.write(&[0; SECTION_HEADER])?;
        if records == 0 {
            // libE57Format looks for a packet even in an empty scan.
            packer.write_packet(pages, encodings.iter().map(|_| &[][..]), 0)?;
        }
        Ok(packer)
    }

    /// Appends records, given as the codes of each field.
    pub(super) fn write(&mut self, pages: &mut PageWriter, codes: &[Vec<u64>]) -> Result<()> {
        let mut pending = std::mem::take(&mut self.pending);
        let mut first = 0;
        for (pending, codes) in pending.iter_mut().zip(codes) {
            grow(pending, codes.len())?;
            pending.extend(codes);
        }
        loop {
            let count = self.records_left.min(self.records_per_packet as u64) as usize;
            if count == 0 || first + count > pending[0].len() {
                break;
            }
            self.write_packet(pages, pending.iter().map(|codes| &codes[first..][..count]), count)?;
            first += count;
        }
        // A finished scan gives its memory back, since a file may have thousands.
        if self.records_left > 0 {
            pending.iter_mut().for_each(|codes| drop(codes.drain(..first)));
            self.pending = pending;
        }
        Ok(())
    }

    fn write_packet<'a>(
        &mut self,
        pages: &mut PageWriter,
        streams: impl Iterator<Item = &'a [u64]>,
        records: usize,
    ) -> Result<()> {
        self.records_left -= records as u64;
        let mut packet = vec![0; PACKET_HEADER + 2 * self.widths.len()];
        for (field, codes) in streams.enumerate() {
            let start = packet.len();
            let (mut held, mut count) = self.carries[field];
            for &code in codes {
                held |= u128::from(code) << count;
                count += self.widths[field];
                if count >= 64 {
                    packet.extend_from_slice(&(held as u64).to_le_bytes());
                    (held, count) = (held >> 64, count - 64);
                }
            }
            let bytes = if self.records_left == 0 { count.div_ceil(8) } else { count / 8 };
            packet.extend_from_slice(&held.to_le_bytes()[..bytes]);
            self.carries[field] = (held >> (8 * bytes), count % 8);
            ((packet.len() - start) as u16).put(&mut packet[PACKET_HEADER + 2 * field..]);
        }
        packet.resize(packet.len().next_multiple_of(4), 0);
        packet[0] = DATA_PACKET;
        ((packet.len() - 1) as u16).put(&mut packet[2..]);
        (self.widths.len() as u16).put(&mut packet[4..]);
        pages.write(&packet)
    }

    /// The header of the section, if it ends at this logical offset.
    pub(super) fn header(&self, end: u64) -> Vec<u8> {
        let words = [1, end - self.offset, physical(self.offset + SECTION_HEADER as u64), 0];
        words.map(u64::to_le_bytes).concat()
    }
}
