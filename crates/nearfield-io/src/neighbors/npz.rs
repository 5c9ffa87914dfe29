//! Neighbours as NumPy arrays in an NPZ archive.
//!
//! An archive takes one array after another, and an array's header needs its shape. So each array
//! waits in a temporary file until the last query is done.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, IntoInnerError, Seek, Write};

use super::{NeighborLayout, NeighborSink};
use crate::cloud::ScalarType;
use crate::formats::numpy::Archive;
use crate::writer::AtomicFile;

const BLOCK_BYTES: usize = 1 << 18;
/// Every value is a float64 or an int64.
const VALUE_BYTES: u128 = 8;

struct NpzSink {
    layout: NeighborLayout,
    distance: Spool,
    index: Spool,
    /// The counts, or the offsets.
    per_query: Spool,
}

/// The values of an array so far.
struct Spool {
    file: BufWriter<File>,
    len: u64,
}

pub(super) fn create(
    output: &mut AtomicFile,
    layout: NeighborLayout,
) -> io::Result<Box<dyn NeighborSink>> {
    let spool = || -> io::Result<_> {
        Ok(Spool { file: BufWriter::with_capacity(BLOCK_BYTES, output.scratch_file()?), len: 0 })
    };
    let mut sink = NpzSink { layout, distance: spool()?, index: spool()?, per_query: spool()? };
    if layout == NeighborLayout::Within {
        sink.per_query.push(0u64.to_le_bytes())?;
    }
    Ok(Box::new(sink))
}

impl NeighborSink for NpzSink {
    fn bytes_for(&self, queries: u64, pairs: u128) -> u128 {
        let (queries, entries) = match self.layout {
            NeighborLayout::Nearest(k) => (queries.into(), u128::from(queries) * k as u128),
            NeighborLayout::Within => (queries.into(), pairs),
            NeighborLayout::Counts => (queries.into(), 0),
        };
        // An array is there twice while it is copied into the archive.
        let values = entries.saturating_mul(2).saturating_add(queries);
        values.saturating_add(entries.max(queries)).saturating_mul(VALUE_BYTES)
    }

    fn write_row(&mut self, distance: &[f64], index: &[i64]) -> io::Result<()> {
        distance.iter().try_for_each(|value| self.distance.push(value.to_le_bytes()))?;
        index.iter().try_for_each(|value| self.index.push(value.to_le_bytes()))?;
        let NeighborLayout::Nearest(k) = self.layout else {
            return self.per_query.push(self.index.len.to_le_bytes());
        };
        for _ in index.len()..k {
            self.distance.push(f64::INFINITY.to_le_bytes())?;
            self.index.push((-1i64).to_le_bytes())?;
        }
        self.write_count(index.len() as u64)
    }

    fn write_count(&mut self, count: u64) -> io::Result<()> {
        self.per_query.push(count.to_le_bytes())
    }

    fn finish(self: Box<Self>, file: &mut File) -> io::Result<()> {
        Archive::write(file, |archive| self.store_all(archive))
    }
}

impl NpzSink {
    fn store_all(self, archive: &mut Archive) -> io::Result<()> {
        let Self { layout, distance, index, per_query } = self;
        let shape = match layout {
            NeighborLayout::Nearest(k) => Some(vec![per_query.len, k as u64]),
            NeighborLayout::Within => Some(vec![index.len]),
            NeighborLayout::Counts => None,
        };
        if let Some(shape) = shape {
            distance.store(archive, "distance", ScalarType::F64, &shape)?;
            index.store(archive, "index", ScalarType::I64, &shape)?;
        }
        let name = if layout == NeighborLayout::Within { "offsets" } else { "count" };
        let shape = [per_query.len];
        per_query.store(archive, name, ScalarType::I64, &shape)
    }
}

impl Spool {
    #[inline]
    fn push(&mut self, value: [u8; 8]) -> io::Result<()> {
        self.len += 1;
        self.file.write_all(&value)
    }

    fn store(
        self,
        archive: &mut Archive,
        name: &str,
        kind: ScalarType,
        shape: &[u64],
    ) -> io::Result<()> {
        let mut values = self.file.into_inner().map_err(IntoInnerError::into_error)?;
        values.rewind()?;
        let array = archive.numbers(name, kind, shape)?;
        io::copy(&mut BufReader::with_capacity(BLOCK_BYTES, values), array).map(drop)
    }
}
