//! Writes LAZ chunks on all threads, and their table.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

use laz::laszip::{ChunkTable, ChunkTableEntry};
use laz::record::{
    LayeredPointRecordCompressor, RecordCompressor, SequentialPointRecordCompressor,
};
use laz::{LazItemRecordBuilder, LazItemType, LazVlr};
use rayon::prelude::*;

use super::header::Header;
use super::record::{LASZIP, Record};
use super::{catch_panic, dimension};
use crate::cloud::Number;
use crate::error::Result;

/// Where the VLR lists its items, each as a type, a size and a version of two bytes.
const ITEMS: usize = 34;

/// The usual settings for the points of a header.
pub(super) fn items_for(header: &Header) -> io::Result<LazVlr> {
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
        Ok(encoder.box_into_inner())
    }
}
