//! Neighbours as text: a line for each pair, or for each count.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use super::{NeighborLayout, NeighborSink};
use crate::writer::AtomicFile;

const BLOCK_BYTES: usize = 1 << 18;
/// The usual lengths of a line.
const PAIR_BYTES: u128 = 34;
const COUNT_BYTES: u128 = 10;

struct CsvSink {
    text: BufWriter<File>,
    layout: NeighborLayout,
    query: u64,
}

pub(super) fn create(
    output: &mut AtomicFile,
    layout: NeighborLayout,
) -> io::Result<Box<dyn NeighborSink>> {
    let mut text = BufWriter::with_capacity(BLOCK_BYTES, output.file().try_clone()?);
    text.write_all(match layout {
        NeighborLayout::Counts => b"query,count\n",
        _ => b"query,rank,index,distance\n",
    })?;
    Ok(Box::new(CsvSink { text, layout, query: 0 }))
}

impl CsvSink {
    #[inline]
    fn cell(&mut self, text: &str, end: u8) -> io::Result<()> {
        self.text.write_all(text.as_bytes())?;
        self.text.write_all(&[end])
    }
}

impl NeighborSink for CsvSink {
    fn bytes_for(&self, queries: u64, pairs: u128) -> u128 {
        match self.layout {
            NeighborLayout::Counts => u128::from(queries) * COUNT_BYTES,
            _ => pairs * PAIR_BYTES,
        }
    }

    fn write_row(&mut self, distance: &[f64], index: &[i64]) -> io::Result<()> {
        let mut query_digits = itoa::Buffer::new();
        let mut digits = itoa::Buffer::new();
        let query = query_digits.format(self.query);
        for (rank, (&distance, &index)) in distance.iter().zip(index).enumerate() {
            self.cell(query, b',')?;
            self.cell(digits.format(rank), b',')?;
            self.cell(digits.format(index), b',')?;
            self.cell(zmij::Buffer::new().format(distance), b'\n')?;
        }
        self.query += 1;
        Ok(())
    }

    fn write_count(&mut self, count: u64) -> io::Result<()> {
        let mut digits = itoa::Buffer::new();
        self.cell(digits.format(self.query), b',')?;
        self.query += 1;
        self.cell(digits.format(count), b'\n')
    }

    fn finish(mut self: Box<Self>, _: &mut File) -> io::Result<()> {
        self.text.flush()
    }
}
