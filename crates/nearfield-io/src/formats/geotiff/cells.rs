//! The values of a TIFF's first band, with the holes of its masks and of the tiles that it lacks.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use nearfield_core::runtime::cancel;
use nearfield_core::runtime::shortage::grow;
use tiff_reader::source::TiffSource;
use tiff_reader::{ByteOrder, ExtraSample, Ifd, OpenOptions, TiffError, TiffFile};

use crate::formats::model::{guarded, on_pool};
use crate::raster::{Values, sidecar};
use crate::{Fault, Input, Result, SharedFile, TextOptions, room};

const SUBFILE_TYPE: u16 = 254;
const LERC: u16 = 34_887;
pub(super) const IS_OVERVIEW: u32 = 1;
pub(super) const IS_MASK: u32 = 4;
/// Whole rows of tiles or strips are decoded at once, of about this many cells.
const WINDOW_CELLS: usize = 1 << 22;

struct Source {
    file: SharedFile,
    length: u64,
}

impl TiffSource for Source {
    fn len(&self) -> u64 {
        self.length
    }

    fn read_exact_at(&self, offset: u64, len: usize) -> Result<Vec<u8>, TiffError> {
        let (needed, available) = (len as u64, self.length.saturating_sub(offset));
        if needed > available {
            return Err(TiffError::Truncated { offset, needed, available });
        }
        let mut bytes = vec![0; len];
        self.file
            .read_at(offset, &mut bytes)
            .map_err(|error| TiffError::Io(error, String::new()))?;
        Ok(bytes)
    }
}

pub(super) fn fault(error: TiffError) -> Fault {
    match error {
        TiffError::Io(error, _) => error.into(),
        TiffError::Truncated { .. } | TiffError::OffsetOutOfBounds { .. } => {
            Fault::content("the file is cut short")
        }
        TiffError::UnsupportedCompression(_)
        | TiffError::UnsupportedPredictor(_)
        | TiffError::UnsupportedBitsPerSample(_)
        | TiffError::UnsupportedSampleFormat(_) => Fault::unsupported(format!(
            "{error}; save it anew, as `gdal_translate -ot Float32 -co COMPRESS=DEFLATE` does"
        )),
        _ => damaged(error.to_string()),
    }
}

fn damaged(cause: String) -> Fault {
    Fault::content(format!("the TIFF is damaged: {cause:.200}"))
}

/// Reads the tags of all its images.
pub(super) fn open(path: &Path) -> Result<TiffFile> {
    let (file, length) = Input::open(path, &TextOptions::default())?.into_file()?;
    let source = Arc::new(Source { file: SharedFile::new(file), length });
    // No block is read twice, and the room for each is checked before it is decoded.
    let options = OpenOptions {
        block_cache_bytes: 0,
        decode_output_bytes: usize::MAX,
        ..OpenOptions::default()
    };
    guarded(|| TiffFile::from_source_with_options(source, options)).map_err(damaged)?.map_err(fault)
}

pub(super) fn subfile_type(ifd: &Ifd) -> u32 {
    ifd.tag(SUBFILE_TYPE).and_then(|tag| tag.value.as_u32()).unwrap_or(0)
}

/// Also tells whether a tile or a strip is not stored.
pub(super) fn read(path: &Path, tiff: &TiffFile, ifd: &Ifd) -> Result<(Values, bool)> {
    let heights = Plane::new(tiff, ifd, 0)?;
    let RasterSize { columns, rows } = heights.size;
    let cells = columns.saturating_mul(rows);
    let too_large = |_| room::too_large(&format!("{columns} by {rows} cells"));
    let mut values =
        if heights.fits_single { Values::Single(Vec::new()) } else { Values::Double(Vec::new()) };
    match &mut values {
        Values::Single(all) => grow(all, cells).map_err(too_large)?,
        Values::Double(all) => grow(all, cells).map_err(too_large)?,
    }
    heights.for_each_window(|window| match &mut values {
        Values::Single(all) => all.extend(window.map(|value| value as f32)),
        Values::Double(all) => all.extend(window),
    })?;
    let mut clear = |cells: Range<usize>| match &mut values {
        Values::Single(all) => all[cells].fill(f32::NAN),
        Values::Double(all) => all[cells].fill(f64::NAN),
    };

    let absent = heights.absent_blocks();
    let [width, height] = heights.block;
    for &block in &absent {
        let across = columns.div_ceil(width);
        let (left, top) = (block % across * width, block / across * height);
        for row in top..rows.min(top + height) {
            clear(row * columns + left..row * columns + columns.min(left + width));
        }
    }

    let beside = sidecar::mask(path)
        .map(|path| open(&path).map_err(|fault| Fault::content(fault.in_file(&path).to_string())));
    let beside = beside.transpose()?;
    for mask in masks(tiff, ifd, beside.as_ref())? {
        if mask.size != heights.size {
            return Err(Fault::content("the raster's mask has another size than the raster"));
        }
        let mut cell = 0;
        mask.for_each_window(|window| {
            for value in window {
                if value == 0.0 {
                    clear(cell..cell + 1);
                }
                cell += 1;
            }
        })?;
    }
    Ok((values, !absent.is_empty()))
}

/// The bands that are zero where there is no data: an alpha band, and a mask within or beside the file.
fn masks<'a>(
    tiff: &'a TiffFile,
    ifd: &'a Ifd,
    beside: Option<&'a TiffFile>,
) -> Result<Vec<Plane<'a>>> {
    let extras = ifd.extra_samples().map_err(fault)?;
    let is_alpha = |it: &ExtraSample| {
        matches!(it, ExtraSample::AssociatedAlpha | ExtraSample::UnassociatedAlpha)
    };
    let first_extra = usize::from(ifd.samples_per_pixel()).saturating_sub(extras.len());
    let alpha = extras.iter().position(is_alpha).map(|at| (tiff, ifd, first_extra + at));
    let within =
        tiff.ifds().iter().find(|it| subfile_type(it) & (IS_MASK | IS_OVERVIEW) == IS_MASK);
    let within = within.map(|mask| (tiff, mask, 0));
    let beside = beside.and_then(|file| Some((file, file.ifds().first()?, 0)));
    let all = alpha.into_iter().chain(within).chain(beside);
    all.map(|(tiff, ifd, band)| Plane::new(tiff, ifd, band)).collect()
}

#[derive(Clone, Copy, PartialEq)]
struct RasterSize {
    columns: usize,
    rows: usize,
}

/// One band of one image.
struct Plane<'a> {
    tiff: &'a TiffFile,
    ifd: &'a Ifd,
    band: usize,
    size: RasterSize,
    /// The width and the height of a tile or a strip.
    block: [usize; 2],
    sample_bytes: usize,
    decode: fn(&[u8]) -> f64,
    /// Whether float32 holds each value exactly.
    fits_single: bool,
}

impl<'a> Plane<'a> {
    fn new(tiff: &'a TiffFile, ifd: &'a Ifd, band: usize) -> Result<Self> {
        let samples = ifd.raster_layout().map_err(fault)?;
        macro_rules! from {
            ($type:ty) => {
                |bytes| {
                    bytes.first_chunk().map_or(f64::NAN, |it| <$type>::from_ne_bytes(*it) as f64)
                }
            };
        }
        let kind = (samples.sample_format, samples.bytes_per_sample);
        let decode: fn(&[u8]) -> f64 = match kind {
            (1, 1) => from!(u8),
            (1, 2) => from!(u16),
            (1, 4) => from!(u32),
            (1, 8) => from!(u64),
            (2, 1) => from!(i8),
            (2, 2) => from!(i16),
            (2, 4) => from!(i32),
            (2, 8) => from!(i64),
            (3, 4) => from!(f32),
            (3, 8) => from!(f64),
            (3, _) => {
                return Err(fault(TiffError::UnsupportedBitsPerSample(samples.bits_per_sample)));
            }
            (format, _) => return Err(fault(TiffError::UnsupportedSampleFormat(format))),
        };
        // libtiff swaps the bytes before LERC takes them for numbers, which loses some of them.
        if ifd.compression() == LERC && tiff.byte_order() == ByteOrder::BigEndian && kind.1 > 1 {
            return Err(Fault::unsupported(
                "LERC compression in a big-endian TIFF does not keep the values reliably; save it \
                 anew, as `gdal_translate -co COMPRESS=DEFLATE` does",
            ));
        }
        let size = RasterSize { columns: samples.width, rows: samples.height };
        let block = match ifd.tile_width().zip(ifd.tile_height()) {
            Some((width, height)) => [width as usize, height as usize],
            None => [size.columns, size.rows.min(ifd.rows_per_strip() as usize)],
        };
        if block.contains(&0) || size.columns == 0 || size.rows == 0 {
            return Err(damaged("it has no cells".into()));
        }
        let fits_single = kind.1 <= 2 || kind == (3, 4);
        let plane =
            Self { tiff, ifd, band, size, block, sample_bytes: kind.1, decode, fits_single };
        match plane.block_lengths().count() < plane.blocks() {
            true => Err(damaged(format!(
                "it lists too few blocks for {} by {} cells",
                size.columns, size.rows
            ))),
            false => Ok(plane),
        }
    }

    fn blocks(&self) -> usize {
        self.size
            .columns
            .div_ceil(self.block[0])
            .saturating_mul(self.size.rows.div_ceil(self.block[1]))
    }

    /// The stored bytes of each tile or strip. Those of the first band come first.
    fn block_lengths(&self) -> impl Iterator<Item = u64> {
        let offsets = self.ifd.tile_offsets().or_else(|| self.ifd.strip_offsets());
        let lengths = self.ifd.tile_byte_counts().or_else(|| self.ifd.strip_byte_counts());
        let blocks = offsets.into_iter().flatten().zip(lengths.into_iter().flatten());
        blocks.map(|(offset, length)| if offset == 0 { 0 } else { length })
    }

    /// The decoder fills these with zeros.
    fn absent_blocks(&self) -> Vec<usize> {
        let lengths = self.block_lengths().take(self.blocks()).enumerate();
        lengths.filter(|&(_, length)| length == 0).map(|(block, _)| block).collect()
    }

    /// Gives all values, row by row.
    fn for_each_window(&self, mut take: impl FnMut(&mut dyn Iterator<Item = f64>)) -> Result<()> {
        let (RasterSize { columns, rows }, [width, height]) = (self.size, self.block);
        let step = (WINDOW_CELLS / columns).max(1).next_multiple_of(height);
        // The window, and the blocks that cover it with all their bands, packed and unpacked.
        let bytes_each = self.sample_bytes * (1 + 2 * usize::from(self.ifd.samples_per_pixel()));
        let cells =
            step.min(rows.next_multiple_of(height)).saturating_mul(columns.next_multiple_of(width));
        room::admit(cells.saturating_mul(bytes_each), "the blocks of the raster")?;
        for top in (0..rows).step_by(step) {
            cancel::poll();
            let (Self { tiff, ifd, band, .. }, count) = (self, step.min(rows - top));
            let read = || tiff.read_band_window_bytes_from_ifd(ifd, *band, top, 0, count, columns);
            let bytes = on_pool(|| guarded(read).map_err(damaged)?.map_err(fault))?;
            take(&mut bytes.chunks_exact(self.sample_bytes).map(self.decode));
        }
        Ok(())
    }
}
