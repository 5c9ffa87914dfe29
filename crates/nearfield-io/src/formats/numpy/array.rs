//! An array in a file, seen as one record for each point.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use super::dtype::MAX_RECORD_BYTES;
use super::header::{Header, product};
use crate::formats::MAX_COLUMNS;
use crate::room;

/// How the dimensions of an array divide into points and the items of each.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// The points form a grid, which is read row by row. A list has a width of 1.
    height: u64,
    width: u64,
    /// The length of the last dimension, unless that belongs to the points.
    pub(super) items: Option<usize>,
}

impl Layout {
    /// With the first `dimensions` for the points. At most two are, and at most one is left.
    pub(super) fn new(header: &Header, dimensions: usize) -> Option<Self> {
        let (points, rest) = header.shape.split_at_checked(dimensions)?;
        let items = match *rest {
            [] => None,
            [items] if (1..MAX_COLUMNS as u64).contains(&items) => Some(items as usize),
            _ => return None,
        };
        let bytes = items.unwrap_or(1) as u64 * header.dtype.size as u64;
        let (height, width) = (points.first().unwrap_or(&1), points.get(1).unwrap_or(&1));
        let layout = Self { height: *height, width: *width, items };
        (dimensions <= 2 && bytes <= MAX_RECORD_BYTES as u64).then_some(layout)
    }

    pub(super) fn points(self) -> u64 {
        product(&[self.height, self.width])
    }
}

pub(super) struct Array {
    file: Arc<File>,
    /// Where the values start in the file, which has been checked to hold them all.
    start: u64,
    item_bytes: usize,
    is_fortran: bool,
    pub(super) layout: Layout,
}

impl Array {
    /// The header stands at `start`.
    pub(super) fn new(file: Arc<File>, start: u64, header: &Header, layout: Layout) -> Self {
        let item_bytes = header.dtype.size;
        let is_fortran = header.is_fortran;
        Self { file, start: start + header.length, item_bytes, is_fortran, layout }
    }

    /// The bytes of a record. Empty strings take none, and get one so that records can be counted.
    pub(super) fn stride(&self) -> usize {
        (self.layout.items.unwrap_or(1) * self.item_bytes).max(1)
    }

    /// Replaces `records` with those of these points.
    pub(super) fn read(&self, points: Range<u64>, records: &mut Vec<u8>) -> crate::Result<()> {
        let stride = self.stride();
        let size = self.item_bytes;
        room::resize(records, (points.end - points.start) as usize * stride)?;
        if size == 0 {
            return Ok(());
        }
        if !self.is_fortran {
            return Ok(self.read_at(points.start * stride as u64, records)?);
        }
        // The first index runs fastest, so each column of the grid is one run for each item.
        let Layout { height, width, items } = self.layout;
        let mut run = Vec::new();
        let step = usize::try_from(width).unwrap_or(usize::MAX);
        for item in 0..items.unwrap_or(1) {
            for (skipped, point) in points.clone().take(step).enumerate() {
                room::resize(&mut run, (points.end - point).div_ceil(width) as usize * size)?;
                let index = point / width + height * (point % width + width * item as u64);
                self.read_at(index * size as u64, &mut run)?;
                let places = records.chunks_exact_mut(stride).skip(skipped).step_by(step);
                for (record, value) in places.zip(run.chunks_exact(size)) {
                    record[item * size..][..size].copy_from_slice(value);
                }
            }
        }
        Ok(())
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let mut file = &*self.file;
        file.seek(SeekFrom::Start(self.start + offset))?;
        file.read_exact(bytes)
    }
}
