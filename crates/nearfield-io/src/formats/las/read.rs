//! Streams point records into columns.

use super::compression::Decompressor;
use super::dimension::{self, Dimension, Storage};
use super::grid::{Axis, Grid};
use super::header::{ENCODING, EXTERNAL_WAVEFORMS, POINTS_START};
use super::origin::Origin;
use super::section::Section;
use crate::formats::{MAX_COLUMNS, Notes, OpenCloud, PointSource, counted};
use crate::{
    Attribute, Chunk, Colours, Fault, Input, Metadata, Number, Place, Result, ScalarType,
    make_names_unique, room,
};

/// The integers of x, y and z, as attributes, where float64 is too coarse to give them back.
pub(super) const STORED_AXES: [&str; 3] = ["stored_x", "stored_y", "stored_z"];
/// Records become columns in blocks that stay in the cache.
const BLOCK_BYTES: usize = 1 << 15;
const READ_BYTES: usize = 1 << 20;
/// A copy that failed leaves zeros in whole sectors of a disk.
const SECTOR_BYTES: usize = 512;
/// The byte of a record whose low bits are the return number.
const RETURN_BYTE: usize = 14;

pub(super) enum Records {
    Plain(Section),
    Compressed(Box<Decompressor>),
}

struct Points {
    records: Records,
    stride: usize,
    grid: Grid,
    dimensions: Vec<Dimension>,
    /// The records that were fetched last, and how many of their bytes have been decoded.
    batch: Vec<u8>,
    taken: usize,
    decoded: u64,
    count: u64,
    /// Whether the header rules out records that are all zeros, as lost returns may be in other files.
    forbids_zeros: bool,
}

pub(crate) fn open(input: Input) -> Result<OpenCloud> {
    let (file, length) = input.into_file()?;
    let file = Section::whole(file, length);
    let mut notes = Notes::default();
    let mut origin = Origin::read(&file, &mut notes)?;
    let count = origin.header.point_count();
    let stride = origin.header.record_bytes();
    let dimensions = dimensions(&mut origin)?;
    let grid = origin.header.grid();
    let records = match origin.header.is_compressed() {
        true => Records::Compressed(Decompressor::open(&file, &origin)?.into()),
        false => Records::Plain(plain_records(&file, &origin, &mut notes)?),
    };
    if origin.header.get(ENCODING) & EXTERNAL_WAVEFORMS != 0 {
        notes.leave_out("the waveforms, which are in a .wdp file that must be copied beside it");
    }

    let mut attributes: Vec<_> = dimensions.iter().map(|d| d.attribute.clone()).collect();
    if let Some(Colours { columns, .. }) =
        Colours::find(&attributes[..dimension::standard(origin.header.format()).len()])
    {
        let full = full_colour(&records, stride, columns.map(|at| dimensions[at].offset))?;
        for (channel, column) in columns.into_iter().enumerate() {
            attributes[column] = Attribute::colour(channel, ScalarType::U16, full);
        }
    }
    let batch = Vec::new();
    let forbids_zeros = match &records {
        // Some writers count returns that they do not number, so the first record must agree.
        Records::Plain(section) if count > 0 => {
            let first = section.part(section.range.start, stride as u64, "the points")?;
            origin.header.excludes_zero_record()
                || origin.header.numbers_all_returns() && first.into_bytes()?[RETURN_BYTE] & 7 != 0
        }
        _ => false,
    };
    let points = Points {
        records,
        stride,
        grid,
        dimensions,
        batch,
        taken: 0,
        decoded: 0,
        count,
        forbids_zeros,
    };
    let gps_time = origin.header.gps_time();
    let metadata = Metadata { gps_time, ..Metadata::new(origin.crs.clone(), origin) };
    Ok(OpenCloud { attributes, metadata, notes, source: Box::new(points) })
}

/// All the dimensions. Their names are made distinct, also in `origin`, for a writer to find.
fn dimensions(origin: &mut Origin) -> Result<Vec<Dimension>> {
    let mut all = dimension::standard(origin.header.format());
    if !origin.header.grid().iter().all(Axis::is_invertible) {
        all.extend((0..3).map(|axis| Dimension {
            attribute: Attribute::field(STORED_AXES[axis], ScalarType::I32),
            offset: 4 * axis,
            storage: Storage::Plain,
        }));
    }
    let extras = origin.extras.iter().flat_map(|extra| &extra.dimensions);
    let mut attributes: Vec<_> = all.iter().chain(extras).map(|d| d.attribute.clone()).collect();
    if attributes.len() > MAX_COLUMNS {
        return Err(Fault::unsupported(format!("a point has more than {MAX_COLUMNS} values")));
    }
    make_names_unique(&mut attributes);
    let mut start = dimension::record_bytes(origin.header.format());
    for extra in &mut origin.extras {
        for dimension in &mut extra.dimensions {
            dimension.attribute = attributes[all.len()].clone();
            all.push(Dimension { offset: start + dimension.offset, ..dimension.clone() });
        }
        start += extra.size;
    }
    Ok(all)
}

fn plain_records(file: &Section, origin: &Origin, notes: &mut Notes) -> Result<Section> {
    let start = u64::from(origin.header.get(POINTS_START));
    let stride = origin.header.record_bytes() as u64;
    let count = origin.header.point_count();
    let held = (origin.points_end - start) / stride;
    if held < count || (count == 0 && held > 0) {
        let problem = if held < count { "is cut short" } else { "was not finished" };
        return Err(Place::Byte(start + held.min(count) * stride).fault(format!(
            "the file {problem}: its header declares {}, and it holds {held}",
            counted(count, "point")
        )));
    }
    if held > count {
        notes.warn(&format!(
            "byte {}: what follows the {} that the header declares is left out; it has room for {} more",
            start + count * stride,
            counted(count, "point"),
            held - count
        ));
    }
    file.part(start, count * stride, "the points")
}

impl Points {
    /// Fills `batch`, if points are left. LAZ takes `wanted` as a hint.
    fn fetch(&mut self, wanted: usize, notes: &mut Notes) -> Result<()> {
        match &mut self.records {
            Records::Compressed(decompressor) => {
                decompressor.next_batch(wanted, &mut self.batch, notes)
            }
            Records::Plain(section) => {
                let length = section.len().min(READ_BYTES.next_multiple_of(self.stride) as u64);
                room::resize(&mut self.batch, length as usize)?;
                std::io::Read::read_exact(section, &mut self.batch)?;
                self.check_not_zeroed()
            }
        }
    }

    fn check_not_zeroed(&self) -> Result<()> {
        let run = SECTOR_BYTES.next_multiple_of(self.stride).max(2 * self.stride);
        let is_zeroed = |records: &[u8]| records.iter().all(|&byte| byte == 0);
        match self.batch.chunks_exact(run).position(is_zeroed).filter(|_| self.forbids_zeros) {
            Some(at) => Err(Fault::content(format!(
                "the file is damaged: the records from about point {} are all zeros, which its \
                 header rules out; it may not have been copied or downloaded in full",
                self.decoded + (at * run / self.stride) as u64
            ))),
            None => Ok(()),
        }
    }
}

impl PointSource for Points {
    fn fill(&mut self, chunk: &mut Chunk, wanted: usize, notes: &mut Notes) -> Result<()> {
        while chunk.points.len() < wanted && self.decoded < self.count {
            let missing = wanted - chunk.points.len();
            if self.taken == self.batch.len() {
                self.fetch(missing, notes)?;
                self.taken = 0;
            }
            // A batch grows with the threads, and a chunk must not grow with it.
            let rest = &self.batch[self.taken..];
            let records = &rest[..missing.saturating_mul(self.stride).min(rest.len())];
            for block in records.chunks(BLOCK_BYTES.next_multiple_of(self.stride)) {
                chunk.points.extend(block.chunks_exact(self.stride).map(|record| {
                    [0, 1, 2].map(|i| self.grid[i].value(i32::get(&record[4 * i..], false)))
                }));
                for (dimension, column) in self.dimensions.iter().zip(&mut chunk.columns) {
                    dimension.decode(block, self.stride, column);
                }
            }
            self.taken += records.len();
            self.decoded += (records.len() / self.stride) as u64;
        }
        Ok(())
    }

    fn progress(&self) -> f64 {
        self.decoded as f64 / self.count.max(1) as f64
    }
}

/// The depth of the colours is decided by this many samples, spread evenly through the file.
const COLOUR_SAMPLES: u64 = 16;
const POINTS_PER_SAMPLE: u64 = 1024;

/// The value of a full channel: LAS asks for 16 bits, but many files have 8.
/// `offsets` are those of the channels in a record.
fn full_colour(records: &Records, stride: usize, offsets: [usize; 3]) -> Result<u16> {
    for place in 0..COLOUR_SAMPLES {
        let sample = match records {
            Records::Compressed(decompressor) => {
                decompressor.sample(place, COLOUR_SAMPLES, POINTS_PER_SAMPLE)?
            }
            Records::Plain(section) => {
                let stride = stride as u64;
                let count = section.len() / stride;
                let length = POINTS_PER_SAMPLE.min(count) * stride;
                let first =
                    (count.saturating_sub(POINTS_PER_SAMPLE) * place).div_ceil(COLOUR_SAMPLES - 1);
                let start = section.range.start + first * stride;
                section.part(start, length, "the points")?.into_bytes()?
            }
        };
        if sample.chunks_exact(stride).any(|record| offsets.iter().any(|&at| record[at + 1] != 0)) {
            return Ok(u16::MAX);
        }
    }
    Ok(255)
}
