//! The public header block.

use std::marker::PhantomData;

use super::dimension;
use super::grid::{Axis, Grid};
use super::section::Section;
use crate::formats::Notes;
use crate::{Fault, GpsTime, Number, Place, Result, Span};

pub(super) const SIGNATURE: &[u8] = b"LASF";

/// The offset and the type of a field.
pub(super) struct Field<T>(pub(super) usize, PhantomData<T>);

const fn at<T>(offset: usize) -> Field<T> {
    Field(offset, PhantomData)
}

pub(super) const ENCODING: Field<u16> = at(6);
const MAJOR_VERSION: Field<u8> = at(24);
pub(super) const MINOR_VERSION: Field<u8> = at(25);
const SYSTEM: usize = 26;
const SOFTWARE: usize = 58;
const HEADER_BYTES: Field<u16> = at(94);
pub(super) const POINTS_START: Field<u32> = at(96);
pub(super) const VLR_COUNT: Field<u32> = at(100);
pub(super) const FORMAT: Field<u8> = at(104);
pub(super) const RECORD_BYTES: Field<u16> = at(105);
const LEGACY_COUNT: Field<u32> = at(107);
const LEGACY_RETURNS: usize = 111;
const SCALES: usize = 131;
const OFFSETS: usize = 155;
/// The highest and then the lowest value of each axis.
const BOUNDS: usize = 179;
pub(super) const WAVEFORM_START: Field<u64> = at(227);
pub(super) const EVLR_START: Field<u64> = at(235);
pub(super) const EVLR_COUNT: Field<u32> = at(243);
const COUNT: Field<u64> = at(247);
const RETURNS: usize = 255;
const MAX_TIME: Field<f64> = at(375);
const MIN_TIME: Field<f64> = at(383);
const TIME_OFFSET: Field<u16> = at(391);

/// Bits of [`ENCODING`].
const STANDARD_TIME: u16 = 1;
const HAS_TIME_OFFSET: u16 = 1 << 6;
pub(super) const EXTERNAL_WAVEFORMS: u16 = 1 << 2;
pub(super) const CRS_IS_WKT: u16 = 1 << 4;
/// The bit of [`FORMAT`] that marks LAZ. Early versions set the one below it.
pub(super) const COMPRESSED: u8 = 1 << 7;

/// The size of the header in each minor version.
const SIZES: [usize; 6] = [227, 227, 227, 235, 375, 393];

/// The header's bytes, with any that a program has added.
#[derive(Clone, Debug)]
pub(super) struct Header(pub(super) Vec<u8>);

impl Header {
    /// An empty header of LAS 1.4.
    pub(super) fn new() -> Self {
        let mut header = Self(vec![0; SIZES[4]]);
        for (offset, text) in [(0, SIGNATURE), (SYSTEM, b"OTHER"), (SOFTWARE, b"nearfield")] {
            header.0[offset..][..text.len()].copy_from_slice(text);
        }
        header.set(MAJOR_VERSION, 1);
        header.raise_to(4);
        header
    }

    pub(super) fn read(file: &Section) -> Result<Self> {
        let start = Self(file.part(0, SIZES[0] as u64, "the header")?.into_bytes()?);
        if !start.0.starts_with(SIGNATURE) {
            return Err(Place::Byte(0).fault("a LAS file must start with \"LASF\""));
        }
        let place = |offset: usize| Place::Byte(offset as u64);
        let (major, minor) = (start.get(MAJOR_VERSION), start.get(MINOR_VERSION));
        let Some(&needed) = SIZES.get(usize::from(minor)).filter(|_| major == 1) else {
            let cause = format!("LAS {major}.{minor} is not read; save it as LAS 1.0 to 1.5");
            return Err(Fault::unsupported(cause).at(place(MAJOR_VERSION.0)));
        };
        let size = start.get(HEADER_BYTES);
        // Some programs write LAS 1.3 with the header of 1.2.
        if usize::from(size) < if minor == 3 { SIZES[2] } else { needed } {
            let cause = format!("the header has {size} bytes, and LAS 1.{minor} needs {needed}");
            return Err(place(HEADER_BYTES.0).fault(cause));
        }
        let header = Self(file.part(0, size.into(), "the header")?.into_bytes()?);

        let format = header.format();
        let size = header.record_bytes();
        if format > dimension::LAST_FORMAT {
            let cause = format!("point format {format} is not one of 0 to 10");
            return Err(Fault::unsupported(cause).at(place(FORMAT.0)));
        }
        let needed = dimension::record_bytes(format);
        if size < needed {
            let cause = format!("a point has {size} bytes, and format {format} needs {needed}");
            return Err(place(RECORD_BYTES.0).fault(cause));
        }
        if !header.grid().iter().all(Axis::is_valid) {
            return Err(place(SCALES).fault("a scale is zero, or a scale or offset is not finite"));
        }
        Ok(header)
    }

    /// Whether this version of the format has a field.
    pub(super) fn has<T>(&self, field: &Field<T>) -> bool {
        let size = SIZES[usize::from(self.0[MINOR_VERSION.0]).min(SIZES.len() - 1)];
        field.0 + size_of::<T>() <= size.min(self.0.len())
    }

    /// Zero for a field that this version lacks.
    pub(super) fn get<T: Number + Default>(&self, field: Field<T>) -> T {
        if self.has(&field) { T::get(&self.0[field.0..], false) } else { T::default() }
    }

    /// Does nothing to a field that this version lacks.
    pub(super) fn set<T: Number>(&mut self, field: Field<T>, value: T) {
        if self.has(&field) {
            value.put(&mut self.0[field.0..]);
        }
    }

    /// Puts the fields of a later version before any bytes that a program has added.
    pub(super) fn raise_to(&mut self, minor: u8) {
        let own = self.get(MINOR_VERSION);
        if own >= minor {
            return;
        }
        let added = self.0.split_off(SIZES[usize::from(own)].min(self.0.len()));
        let is_blank = added.iter().all(|&byte| byte == 0);
        self.0.resize(SIZES[usize::from(minor)], 0);
        self.0.extend(added.into_iter().filter(|_| !is_blank).take(60_000));
        self.set(MINOR_VERSION, minor);
        self.set(HEADER_BYTES, self.0.len() as u16);
    }

    pub(super) fn format(&self) -> u8 {
        self.get(FORMAT) & 0x3f
    }

    pub(super) fn is_compressed(&self) -> bool {
        self.get(FORMAT) != self.format()
    }

    pub(super) fn record_bytes(&self) -> usize {
        self.get(RECORD_BYTES).into()
    }

    pub(super) fn point_count(&self) -> u64 {
        Some(self.get(COUNT)).filter(|&count| count > 0).unwrap_or(self.get(LEGACY_COUNT).into())
    }

    /// Decides between two counts that disagree. The specification gives the legacy count
    /// precedence, but it may have overflowed, or the size of the points may bear out the other.
    pub(super) fn settle_count(&mut self, points_end: u64, notes: &mut Notes) {
        let [legacy, count] = [self.get(LEGACY_COUNT).into(), self.get(COUNT)];
        if legacy == 0 || count == 0 || legacy == count || count > u32::MAX.into() {
            return;
        }
        let bytes = points_end.saturating_sub(self.get(POINTS_START).into());
        let is_borne_out = !self.is_compressed() && bytes / self.record_bytes() as u64 == count;
        let taken = if is_borne_out { count } else { legacy };
        notes.warn(&format!(
            "the header's point count is {count} and its legacy count {legacy}; {taken} is taken"
        ));
        self.set(COUNT, taken);
    }

    /// `None` if the points have no time.
    pub(super) fn gps_time(&self) -> Option<GpsTime> {
        dimension::time_offset(self.format())?;
        Some(match self.get(ENCODING) {
            bits if bits & HAS_TIME_OFFSET != 0 && self.has(&TIME_OFFSET) => {
                GpsTime::Offset(self.get(TIME_OFFSET))
            }
            bits if bits & STANDARD_TIME != 0 => GpsTime::Adjusted,
            _ => GpsTime::Week,
        })
    }

    pub(super) fn set_gps_time(&mut self, kind: GpsTime) {
        let (bits, offset) = match kind {
            _ if self.gps_time() == Some(kind) => return,
            GpsTime::Week => (0, 0),
            GpsTime::Adjusted => (STANDARD_TIME, 0),
            GpsTime::Offset(offset) => {
                self.raise_to(5);
                (STANDARD_TIME | HAS_TIME_OFFSET, offset)
            }
        };
        self.set(ENCODING, self.get(ENCODING) & !(STANDARD_TIME | HAS_TIME_OFFSET) | bits);
        self.set(TIME_OFFSET, offset);
    }

    pub(super) fn grid(&self) -> Grid {
        [0, 8, 16]
            .map(|i| Axis { scale: self.get(at(SCALES + i)), offset: self.get(at(OFFSETS + i)) })
    }

    pub(super) fn set_grid(&mut self, grid: Grid) {
        for (i, axis) in grid.into_iter().enumerate() {
            self.set(at(SCALES + 8 * i), axis.scale);
            self.set(at(OFFSETS + 8 * i), axis.offset);
        }
    }

    /// Whether the bounds are set, and leave out the place of a record that is all zeros.
    pub(super) fn excludes_zero_record(&self) -> bool {
        let ends = [0, 16, 32].map(|i| [8, 0].map(|end| self.get::<f64>(at(BOUNDS + i + end))));
        let excludes = |([min, max], axis): ([f64; 2], Axis)| {
            min - axis.offset > axis.scale.abs() || axis.offset - max > axis.scale.abs()
        };
        ends.iter().any(|[min, max]| min < max) && ends.into_iter().zip(self.grid()).any(excludes)
    }

    /// Whether the counts by return add up to all the points, so that none has the return number 0.
    pub(super) fn numbers_all_returns(&self) -> bool {
        let legacy = (0..5).map(|i| u64::from(self.get::<u32>(at(LEGACY_RETURNS + 4 * i))));
        let extended = (0..15).map(|i| self.get::<u64>(at(RETURNS + 8 * i)));
        [legacy.sum(), extended.fold(0, u64::saturating_add)].contains(&self.point_count())
    }

    /// Sets the counts and the bounds.
    pub(super) fn set_totals(&mut self, totals: &Totals) -> Result<()> {
        let fits_legacy = u32::try_from(totals.count).is_ok();
        if !fits_legacy && !self.has(&COUNT) {
            return Err(Fault::unsupported("LAS before 1.4 holds fewer than 2^32 points"));
        }
        // Old readers must find no points in a file that they would misread.
        let has_legacy = fits_legacy && (self.format() <= 5 || !self.has(&COUNT));
        let legacy = |count: u64| if has_legacy { count as u32 } else { 0 };
        self.set(COUNT, totals.count);
        self.set(LEGACY_COUNT, legacy(totals.count));
        for (i, &count) in totals.by_return[1..].iter().enumerate() {
            self.set(at(RETURNS + 8 * i), count);
            if i < 5 {
                self.set(at(LEGACY_RETURNS + 4 * i), legacy(count));
            }
        }
        for (i, axis) in self.grid().into_iter().enumerate() {
            let [a, b] = [totals.min[i], totals.max[i]].map(|stored| axis.value(stored));
            let (max, min) = if totals.count == 0 { (0.0, 0.0) } else { (a.max(b), a.min(b)) };
            self.set(at(BOUNDS + 16 * i), max);
            self.set(at(BOUNDS + 16 * i + 8), min);
        }
        let [first, last] = totals.times.ends().unwrap_or_default();
        self.set(MIN_TIME, first);
        self.set(MAX_TIME, last);
        Ok(())
    }
}

/// What the header says about the points.
pub(super) struct Totals {
    count: u64,
    by_return: [u64; 16],
    min: [i32; 3],
    max: [i32; 3],
    /// Of the times that are not zero, if the header has a place for them.
    times: Span,
}

impl Totals {
    pub(super) const EMPTY: Self = Self {
        count: 0,
        by_return: [0; 16],
        min: [i32::MAX; 3],
        max: [i32::MIN; 3],
        times: Span::EMPTY,
    };

    pub(super) fn add(&mut self, records: &[u8], header: &Header) {
        let return_mask = if header.format() <= 5 { 7 } else { 15 };
        for record in records.chunks_exact(header.record_bytes()) {
            self.count += 1;
            self.by_return[usize::from(record[dimension::RETURN_BYTE] & return_mask)] += 1;
            for axis in 0..3 {
                let stored = i32::get(&record[4 * axis..], false);
                self.min[axis] = self.min[axis].min(stored);
                self.max[axis] = self.max[axis].max(stored);
            }
        }
        if header.has(&MAX_TIME)
            && let Some(offset) = dimension::time_offset(header.format())
        {
            let time = |record: &[u8]| f64::get(&record[offset..], false);
            let times = records.chunks_exact(header.record_bytes()).map(time);
            times.filter(|&time| time != 0.0).for_each(|time| self.times.add(time));
        }
    }
}
