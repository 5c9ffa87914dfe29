//! Reads and writes LAZ chunks on all threads. The `laz` crate trusts the sizes in a file, so the
//! chunk table and each chunk are checked here first.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom, Write};

use laz::laszip::{ChunkTable, ChunkTableEntry};
use laz::record::{
    LayeredPointRecordCompressor, LayeredPointRecordDecompressor, RecordCompressor,
    RecordDecompressor, SequentialPointRecordCompressor, SequentialPointRecordDecompressor,
};
use laz::{LazItem, LazItemRecordBuilder, LazItemType, LazVlr};
use rayon::prelude::*;

use super::header::{Header, POINTS_START};
use super::origin::Origin;
use super::record::{LASZIP, Record};
use super::section::Section;
use super::{catch_panic, check_code_start, dimension};
use crate::formats::{Notes, counted};
use crate::{Fault, Number, Place, Result, room};

/// The limit on the decoded records that are held at once. A larger chunk is decoded in parts, on
/// one thread.
const BATCH_BYTES: u64 = 32 << 20;
/// The LASzip compressor type of early versions, which has no chunks.
const UNCHUNKED: u16 = 1;
/// The bytes that an encoder may write after its last point.
const SPARE_BYTES: u64 = 8;

/// What the arithmetic models of one chunk take, at most. Each extra byte of a record has its own.
fn coder_bytes(record_bytes: usize) -> usize {
    (2 << 20) + (12 << 10) * record_bytes
}

type Decoder = Box<dyn RecordDecompressor<BufReader<Section>> + Send + Sync>;

struct LazChunk {
    bytes: Section,
    /// The points that have not been decoded.
    points: u64,
    decoder: Option<Decoder>,
}

pub(super) struct Decompressor {
    items: Vec<LazItem>,
    stride: u64,
    chunks: VecDeque<LazChunk>,
}

impl Decompressor {
    pub(super) fn open(file: &Section, origin: &Origin) -> Result<Self> {
        let header = &origin.header;
        let invalid = |cause: &str| Place::Byte(header.0.len() as u64).fault(cause);
        let record = origin.laszip.as_ref();
        let settings =
            &record.ok_or_else(|| invalid("the file is compressed, but has no LASzip VLR"))?.data;
        let vlr = LazVlr::from_buffer(settings)
            .map_err(|cause| invalid(&format!("the LASzip VLR cannot be read: {cause}")))?;
        let expected = items_for(header)?;
        let shape = |item: &LazItem| (item.item_type(), item.size(), item.version() >= 3);
        if !vlr.items().iter().map(shape).eq(expected.items().iter().map(shape)) {
            return Err(invalid("the LASzip VLR does not fit the point format"));
        }

        let start = u64::from(header.get(POINTS_START));
        let count = header.point_count();
        let mut data = file.part(start, origin.points_end - start, "the points")?;
        let sizes = match u16::get(settings, false) {
            UNCHUNKED => vec![(count, data.len())],
            _ if count == 0 && data.len() < 24 => Vec::new(),
            _ => read_chunk_table(file, &mut data, &vlr, header.record_bytes(), count)?,
        };
        let mut chunks = VecDeque::new();
        for (number, (points, length)) in (1..).zip(sizes) {
            let bytes = data.part(data.range.start, length, "").map_err(|_| {
                let cause = format!("the file is damaged: chunk {number} reaches past the points");
                Place::Byte(data.range.start).fault(cause)
            })?;
            data.range.start += length;
            chunks.extend((points > 0).then_some(LazChunk { bytes, points, decoder: None }));
        }
        Ok(Self { items: vlr.items().clone(), stride: header.record_bytes() as u64, chunks })
    }

    /// The first `max_records` records of the chunk at step `place` of `places` even steps, or none
    /// if an earlier step has that chunk. Call it before any batch. Damage is left for reading to
    /// report.
    pub(super) fn sample(&self, place: u64, places: u64, max_records: u64) -> Result<Vec<u8>> {
        let number =
            |place: u64| (self.chunks.len().saturating_sub(1) as u64 * place).div_ceil(places - 1);
        let is_new = place == 0 || number(place) != number(place - 1);
        let Some(chunk) = self.chunks.get(number(place) as usize).filter(|_| is_new) else {
            return Ok(Vec::new());
        };
        room::admit(chunk.decoder_bytes(&self.items, self.stride), "the buffers for reading LAZ")?;
        let mut copy = LazChunk { bytes: chunk.bytes.clone(), points: chunk.points, decoder: None };
        let mut records = vec![0; (chunk.points.min(max_records) * self.stride) as usize];
        let decoded = copy.decode(&self.items, self.stride, &mut records);
        Ok(decoded.map(|()| records).unwrap_or_default())
    }

    /// Decodes about `wanted` records into `batch`, and at least one if any are left.
    pub(super) fn next_batch(
        &mut self,
        wanted: usize,
        batch: &mut Vec<u8>,
        notes: &mut Notes,
    ) -> Result<()> {
        let max_records = BATCH_BYTES / self.stride;
        let threads = rayon::current_num_threads();
        let mut counts = Vec::new();
        let mut total = 0;
        for chunk in &self.chunks {
            let is_enough = total >= wanted as u64 && counts.len() >= threads;
            if is_enough || (total > 0 && chunk.points > max_records - total) {
                break;
            }
            counts.push(chunk.points.min(max_records));
            total += chunk.points.min(max_records);
        }
        let bytes = (total * self.stride) as usize;
        let chunks = self.chunks.iter().take(counts.len());
        let coders: usize = chunks.map(|chunk| chunk.decoder_bytes(&self.items, self.stride)).sum();
        let growth = bytes.saturating_sub(batch.capacity());
        room::admit(growth + coders, "the buffers for reading LAZ")?;
        batch.reserve_exact(bytes.saturating_sub(batch.len()));
        batch.resize(bytes, 0);
        let mut rest = &mut batch[..];
        let parts =
            counts.iter().filter_map(|count| rest.split_off_mut(..(count * self.stride) as usize));
        let work: Vec<_> = self.chunks.iter_mut().zip(parts).collect();
        let decode =
            |(chunk, records): (&mut LazChunk, _)| chunk.decode(&self.items, self.stride, records);
        // Collected, so that the first fault in the file is the one that is reported.
        let outcomes: Vec<_> = work.into_par_iter().with_max_len(1).map(decode).collect();
        outcomes.into_iter().collect::<Result<()>>()?;
        while let Some(chunk) = self.chunks.front().filter(|chunk| chunk.points == 0) {
            // Before LAS 1.4, only the header counts the points of the last chunk.
            let source = chunk.decoder.as_ref().map(|decoder| decoder.get());
            let left =
                source.map_or(0, |source| source.buffer().len() as u64 + source.get_ref().len());
            if self.chunks.len() == 1 && self.items[0].version() < 3 && left > SPARE_BYTES {
                let place = Place::Byte(chunk.bytes.range.end - left);
                notes.warn(&format!("{place}: {left} bytes follow the points that the header declares, and are left out"));
            }
            self.chunks.pop_front();
        }
        Ok(())
    }
}

impl LazChunk {
    /// What a decoder has yet to take. That of LAS 1.4 holds the layers of the whole chunk.
    fn decoder_bytes(&self, items: &[LazItem], stride: u64) -> usize {
        let is_layered = items[0].version() >= 3 && self.decoder.is_none();
        coder_bytes(stride as usize) + if is_layered { self.bytes.len() as usize } else { 0 }
    }

    fn decode(&mut self, items: &Vec<LazItem>, stride: u64, records: &mut [u8]) -> Result<()> {
        let place = Place::Byte(self.bytes.range.start);
        let outcome = catch_panic(|| {
            let decoder = match self.decoder.take() {
                Some(decoder) => self.decoder.insert(decoder),
                None => self.decoder.insert(self.start(items, stride)?),
            };
            decoder.decompress_many(records)
        });
        self.points -= records.len() as u64 / stride;
        outcome.map_err(|error| {
            let cause = "the compressed points that start here are cut short or damaged";
            match error.kind() {
                _ if error.raw_os_error().is_some() => Fault::from(error).at(place),
                io::ErrorKind::Other => place.fault(format!("{cause}: {error}")),
                _ => place.fault(cause),
            }
        })
    }

    fn start(&self, items: &Vec<LazItem>, stride: u64) -> io::Result<Decoder> {
        let source = BufReader::with_capacity(1 << 16, self.bytes.clone());
        let mut decoder: Decoder = if items[0].version() >= 3 {
            self.check_layers(items, stride as usize)?;
            Box::new(LayeredPointRecordDecompressor::new(source))
        } else {
            self.check_code_at(stride)?;
            Box::new(SequentialPointRecordDecompressor::new(source))
        };
        decoder.set_fields_from(items).map_err(io::Error::other)?;
        Ok(decoder)
    }

    /// A chunk of LAS 1.4 starts with a record, the number of points, and the size of each layer.
    fn check_layers(&self, items: &[LazItem], stride: usize) -> io::Result<()> {
        let layers = items.iter().map(|item| match item.item_type() {
            LazItemType::Point14 => 9,
            LazItemType::RGBNIR14 => 2,
            LazItemType::Byte14(count) => count.into(),
            _ => 1,
        });
        let mut head = vec![0; stride + 4 * (1 + layers.sum::<usize>())];
        self.bytes.clone().read_exact(&mut head)?;
        let mut numbers = head[stride..].chunks(4).map(|bytes| u64::from(u32::get(bytes, false)));
        let mut offset = head.len() as u64;
        let is_sound = numbers.next() == Some(self.points)
            && offset + numbers.clone().sum::<u64>() <= self.bytes.len();
        if !is_sound {
            return Err(io::ErrorKind::InvalidData.into());
        }
        for size in numbers.filter(|&size| size > 0) {
            self.check_code_at(offset)?;
            offset += size;
        }
        Ok(())
    }

    /// Checks the start of the arithmetic code at this offset in the chunk.
    fn check_code_at(&self, offset: u64) -> io::Result<()> {
        let mut code = self.bytes.clone();
        code.range.start += offset;
        check_code_start(code)
    }
}

/// The point and byte counts of each chunk, checked against the file and its header. Narrows `data`
/// to the chunks.
fn read_chunk_table(
    file: &Section,
    data: &mut Section,
    vlr: &LazVlr,
    stride: usize,
    count: u64,
) -> Result<Vec<(u64, u64)>> {
    let offset_at = |at: u64| -> Result<i64> {
        Ok(i64::get(&file.part(at, 8, "the points")?.into_bytes()?, false))
    };
    // A writer that could not seek puts the offset at the end of the file.
    let table = match offset_at(data.range.start)? {
        -1 => offset_at(file.range.end - 8)?,
        offset => offset,
    };
    let place = Place::Byte(data.range.start);
    data.range.start += 8;
    let Some(table) = u64::try_from(table).ok().filter(|&table| table >= data.range.start) else {
        return Err(place.fault("the file was not finished: it has no table of its chunks"));
    };
    let head = file.part(table, 8, "the points")?.into_bytes()?;
    let place = Place::Byte(table);
    let chunks = u64::from(u32::get(&head[4..], false));
    data.range.end = table;
    // A chunk starts with a whole record. Some writers add an empty one.
    if chunks > data.len() / stride as u64 + 1 {
        return Err(place.fault(format!("the file is too short for {chunks} chunks")));
    }
    let bytes =
        file.part(table, (file.range.end - table).min(64 + 16 * chunks), "")?.into_bytes()?;
    let is_variable = vlr.uses_variable_size_chunks();
    let entries = check_code_start(if chunks > 0 { &bytes[8..] } else { &[] })
        .and_then(|()| catch_panic(|| ChunkTable::read(&mut Cursor::new(&bytes), is_variable)))
        .map_err(|_| place.fault("the table of chunks is cut short or damaged"))?;

    let mut left = count;
    let mut sizes = Vec::new();
    for entry in &entries {
        let points =
            if is_variable { entry.point_count } else { left.min(vlr.chunk_size().into()) };
        if points > left || (points == 0 && entry.byte_count > 256 + 5 * stride as u64) {
            let cause =
                format!("the chunks hold more than the header's {}", counted(count, "point"));
            return Err(place.fault(cause));
        }
        left -= points;
        sizes.push((points, entry.byte_count));
    }
    match left {
        0 => Ok(sizes),
        _ => Err(place.fault(format!(
            "the header declares {}, and the chunks hold at most {}",
            counted(count, "point"),
            count - left
        ))),
    }
}

/// Where the VLR lists its items, each as a type, a size and a version of two bytes.
const ITEMS: usize = 34;

/// The usual settings for the points of a header.
fn items_for(header: &Header) -> io::Result<LazVlr> {
    let extra_bytes = (header.record_bytes() - dimension::record_bytes(header.format())) as u16;
    let items = LazItemRecordBuilder::default_for_point_format_id(header.format(), extra_bytes);
    Ok(LazVlr::from_laz_items(items.map_err(io::Error::other)?))
}

pub(super) struct Compressor {
    vlr: LazVlr,
    chunk_bytes: usize,
    table: ChunkTable,
}

impl Compressor {
    pub(super) fn new(header: &Header) -> Result<Self> {
        let vlr = items_for(header)?;
        let chunk_bytes = vlr.chunk_size() as usize * header.record_bytes();
        Ok(Self { vlr, chunk_bytes, table: ChunkTable::default() })
    }

    pub(super) fn record(&self) -> Result<Record> {
        let mut data = Vec::new();
        self.vlr.write_to(&mut data)?;
        // The crate calls its coding of waveform packets version 2, which LASzip knows only as 1.
        for (i, item) in self.vlr.items().iter().enumerate() {
            if item.item_type() == LazItemType::WavePacket13 {
                1u16.put(&mut data[ITEMS + 6 * i + 4..]);
            }
        }
        Ok(Record::new(LASZIP, "LASzip settings", data))
    }

    /// Writes and removes the whole chunks at the start of `records`.
    pub(super) fn write_whole_chunks(
        &mut self,
        file: &mut File,
        records: &mut Vec<u8>,
    ) -> Result<()> {
        let length = records.len() - records.len() % self.chunk_bytes;
        self.write(file, &records[..length])?;
        records.drain(..length);
        Ok(())
    }

    /// Writes the last records and the table, whose offset goes to `points_start`.
    pub(super) fn finish(
        &mut self,
        file: &mut File,
        records: &[u8],
        points_start: u64,
    ) -> Result<()> {
        self.write(file, records)?;
        let offset = file.stream_position()?;
        let mut table = Vec::new();
        self.table.write_to(&mut table, &self.vlr)?;
        file.write_all(&table)?;
        file.seek(SeekFrom::Start(points_start))?;
        file.write_all(&offset.to_le_bytes())?;
        file.seek(SeekFrom::End(0))?;
        Ok(())
    }

    fn write(&mut self, file: &mut File, records: &[u8]) -> Result<()> {
        let chunks = records.par_chunks(self.chunk_bytes).with_max_len(1);
        // A chunk's layers are held beside its bytes, and noise does not shrink.
        let record_bytes = self.chunk_bytes / self.vlr.chunk_size() as usize;
        let coder = coder_bytes(record_bytes) + 3 * self.chunk_bytes.min(records.len());
        let coders = chunks.len().min(rayon::current_num_threads());
        room::admit(records.len() + coders * coder, "the buffers for writing LAZ")?;
        for bytes in chunks.map(|chunk| self.encode(chunk)).collect::<io::Result<Vec<_>>>()? {
            file.write_all(&bytes)?;
            let point_count = self.vlr.chunk_size().into();
            self.table.push(ChunkTableEntry { point_count, byte_count: bytes.len() as u64 });
        }
        Ok(())
    }

    fn encode(&self, records: &[u8]) -> io::Result<Vec<u8>> {
        let mut encoder: Box<dyn RecordCompressor<Vec<u8>>> = match self.vlr.items()[0].version() {
            3.. => Box::new(LayeredPointRecordCompressor::new(Vec::new())),
            _ => Box::new(SequentialPointRecordCompressor::new(Vec::new())),
        };
        encoder.set_fields_from(self.vlr.items()).map_err(io::Error::other)?;
        catch_panic(|| encoder.compress_many(records))?;
        encoder.done()?;
        let mut bytes = encoder.box_into_inner();
        bytes.shrink_to_fit();
        Ok(bytes)
    }
}
