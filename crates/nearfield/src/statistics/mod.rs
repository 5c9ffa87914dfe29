//! Statistics of a stream of distances, in constant memory.

pub mod check;
pub(crate) mod numbers;

use nearfield_core::backend::histogram::{FineBins, HISTOGRAM_TILE, PAGE, PAGES, TileSums};

pub use check::Check;

use crate::base::{Error, check_not_negative, debug_summary, ensure};
use crate::device::IndexOptions;

/// Values are outliers beyond this many times the width of the middle 90% from it.
const FENCE: f64 = 1.5;
/// A narrower range, as a share of its values, would show only rounding errors.
const MIN_RANGE: f64 = 1e-3;

/// The range of acceptable values. Both ends belong to it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tolerance {
    /// The lowest value; may be minus infinity.
    pub lower: f64,
    /// The highest value; may be infinity.
    pub upper: f64,
}

impl Tolerance {
    /// From `lower` to `upper`.
    pub fn new(lower: f64, upper: f64) -> Result<Self, Error> {
        Self { lower, upper }.check()
    }

    /// From `-limit` to `limit`.
    pub fn symmetric(limit: f64) -> Result<Self, Error> {
        check_not_negative("tolerance", Some(limit))?;
        Self::new(0.0 - limit, limit)
    }

    /// Whether a value is within it. NaN never is.
    pub fn contains(self, value: f64) -> bool {
        self.lower <= value && value <= self.upper
    }

    /// The larger magnitude of its finite limits.
    pub(crate) fn reach(self) -> f64 {
        [self.lower, self.upper]
            .into_iter()
            .filter(|limit| limit.is_finite())
            .fold(0.0, |reach, limit| reach.max(limit.abs()))
    }

    /// The thickest wall that is thin for it, so that a point may be within it of the wrong face.
    pub(crate) fn thin_wall(self) -> f64 {
        10.0 * self.reach()
    }

    /// With one limit, that one's distance from zero.
    pub(crate) fn half_width(self) -> f64 {
        Some(0.5 * (self.upper - self.lower))
            .filter(|half| half.is_finite())
            .unwrap_or(self.reach())
    }

    /// The error to which curved faces are cut for it: a tenth of its half width, unless that is zero.
    #[doc(hidden)]
    pub fn tessellation(self) -> Option<f64> {
        Some(self.half_width() / 10.0).filter(|error| error.is_normal())
    }

    /// How far a value is beyond the nearer limit: negative within.
    pub(crate) fn excess(self, value: f64) -> f64 {
        (self.lower - value).max(value - self.upper)
    }

    pub(crate) fn check(self) -> Result<Self, Error> {
        let Self { lower, upper } = self;
        let rises = lower <= upper && lower < f64::INFINITY && upper > f64::NEG_INFINITY;
        ensure!(
            rises,
            "tolerance must be a lower limit and then an upper one, not {lower} and {upper}"
        );
        Ok(self)
    }
}

impl std::fmt::Display for Tolerance {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self { lower, upper: f64::INFINITY } => write!(formatter, "{lower} or more"),
            Self { lower: f64::NEG_INFINITY, upper } => write!(formatter, "{upper} or less"),
            Self { lower, upper } => write!(formatter, "{lower} to {upper}"),
        }
    }
}

/// A summary of values that depends neither on how they were cut into chunks, nor on the device.
///
/// With no value, every figure but the counts is NaN.
///
/// ```
/// use nearfield::{Statistics, Tolerance};
///
/// let mut statistics = Statistics::with_tolerance(Tolerance::symmetric(1.0)?);
/// statistics.add(&[-2.0, 0.5, 1.0, f64::NAN]);
/// assert_eq!((statistics.below(), statistics.within(), statistics.above()), (1, 2, 0));
/// assert_eq!(statistics.percentile(50.0), 0.5);
/// # Ok::<(), nearfield::Error>(())
/// ```
#[derive(Clone)]
pub struct Statistics {
    tolerance: Option<Tolerance>,
    /// Values are summed in tiles of fixed length, so that chunks and devices round alike.
    whole_tiles: Sums,
    /// The values of the tile that is not yet whole.
    pending: Vec<f64>,
    bins: FineBins,
    /// If the values are those of a mesh's vertices.
    faces: Option<FaceSums>,
}

/// What lies between the vertices of a mesh. The order is that of the stored words.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct FaceSums {
    pub min: f64,
    pub max: f64,
    pub area: f64,
    /// What of it is not within the tolerance: above zero if any point is not.
    pub area_out: f64,
}

/// A bar of a histogram.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct HistogramBin {
    /// Its lower edge.
    pub low: f64,
    /// Its upper edge.
    pub high: f64,
    /// The values between them.
    pub count: u64,
}

impl Default for Statistics {
    fn default() -> Self {
        Self::with_tolerance(None)
    }
}

impl Statistics {
    /// An empty summary that also counts the values within, above and below a tolerance.
    pub fn with_tolerance(tolerance: impl Into<Option<Tolerance>>) -> Self {
        Self {
            tolerance: tolerance.into(),
            whole_tiles: Sums { min: f64::NAN, max: f64::NAN, mean: f64::NAN, ..Sums::default() },
            pending: Vec::new(),
            bins: FineBins::default(),
            faces: None,
        }
    }

    /// Adds values, skipping those that are not finite.
    pub fn add(&mut self, mut values: &[f64]) {
        self.bins.add(values.iter().copied());
        while let Some((rest, later)) = values.split_at_checked(HISTOGRAM_TILE - self.pending.len())
        {
            self.pending.extend_from_slice(rest);
            self.whole_tiles = self.sums();
            values = later;
            self.pending.clear();
        }
        self.pending.extend_from_slice(values);
    }

    /// As [`add`](Self::add), with the same result, but on the GPU if `options` name CUDA. It is
    /// not chosen otherwise, as the copy costs about what the CPU's work does.
    pub fn add_on(&mut self, values: &[f64], options: IndexOptions) -> Result<(), Error> {
        let histogram = options.device.backend()?.histogram()?;
        let head = values.len().min((HISTOGRAM_TILE - self.pending.len()) % HISTOGRAM_TILE);
        let (head, rest) = values.split_at(head);
        let (tiles, tail) = rest.split_at(rest.len() / HISTOGRAM_TILE * HISTOGRAM_TILE);
        let sums = histogram(tiles, self.limits(), &mut self.bins, options.pool())?;
        self.add(head);
        self.whole_tiles = sums.into_iter().map(Sums::from).fold(self.whole_tiles, Sums::merged);
        self.add(tail);
        Ok(())
    }

    /// As [`add_on`](Self::add_on), but falls back to the CPU if the device has no histogram.
    pub(crate) fn add_for_job(&mut self, values: &[f64], on: IndexOptions) -> Result<(), Error> {
        if on.device.backend()?.histogram().is_ok() {
            return self.add_on(values, on);
        }
        self.add(values);
        Ok(())
    }

    /// Takes in the values of another summary. Only the means and the deviation can differ, by
    /// rounding, from adding them one by one. If the two tolerances differ, the result has none.
    pub fn merge(&mut self, other: &Self) {
        self.whole_tiles = self.whole_tiles.merged(other.sums());
        self.bins.merge(&other.bins);
        self.tolerance.take_if(|own| Some(*own) != other.tolerance);
        other.faces.into_iter().for_each(|faces| self.add_faces(faces));
    }

    /// Widens the extremes. No other figure changes.
    pub(crate) fn add_faces(&mut self, faces: FaceSums) {
        self.faces = Some(self.faces.map_or(faces, |own| FaceSums {
            min: own.min.min(faces.min),
            max: own.max.max(faces.max),
            area: own.area + faces.area,
            area_out: own.area_out + faces.area_out,
        }));
    }

    /// The share of a mesh's area that is within the tolerance: under 1 if any point is not.
    pub(crate) fn area_share(&self) -> Option<f64> {
        let FaceSums { area, area_out, .. } = self.tolerance.and(self.faces)?;
        Some(if area_out > 0.0 {
            (1.0 - area_out / area).clamp(0.0, 1f64.next_down())
        } else {
            1.0
        })
    }

    /// Counts so many of the values that are within the tolerance as below and above it instead.
    #[doc(hidden)]
    pub fn count_as_out(&mut self, [below, above]: [u64; 2]) {
        let below = below.min(self.within());
        let above = above.min(self.within() - below);
        let sums = self.sums();
        self.pending.clear();
        self.whole_tiles = Sums { below: sums.below + below, above: sums.above + above, ..sums };
    }

    /// The number of values.
    pub fn count(&self) -> u64 {
        self.sums().count
    }

    /// The lowest value. Of a mesh that was measured, it may lie between the vertices.
    pub fn min(&self) -> f64 {
        self.faces.iter().fold(self.sums().min, |min, faces| min.min(faces.min))
    }

    /// The highest value. Of a mesh that was measured, it may lie between the vertices.
    pub fn max(&self) -> f64 {
        self.faces.iter().fold(self.sums().max, |max, faces| max.max(faces.max))
    }

    /// The mean.
    pub fn mean(&self) -> f64 {
        self.sums().mean
    }

    /// The mean of the values above zero; NaN if there is none.
    pub fn positive_mean(&self) -> f64 {
        let sums = self.sums();
        sums.positive_sum / sums.positives as f64
    }

    /// The mean of the values below zero; NaN if there is none.
    pub fn negative_mean(&self) -> f64 {
        let sums = self.sums();
        sums.negative_sum / sums.negatives as f64
    }

    /// The population standard deviation.
    pub fn std(&self) -> f64 {
        let sums = self.sums();
        (sums.deviations_sq / sums.count as f64).sqrt()
    }

    /// The root of the mean square.
    pub fn rms(&self) -> f64 {
        self.mean().hypot(self.std())
    }

    /// The tolerance that values are counted against.
    pub fn tolerance(&self) -> Option<Tolerance> {
        self.tolerance
    }

    /// The number of values within the tolerance: all, if there is none.
    pub fn within(&self) -> u64 {
        self.count() - self.above() - self.below()
    }

    /// The number of values above the tolerance.
    pub fn above(&self) -> u64 {
        self.tolerance.map_or(0, |_| self.sums().above)
    }

    /// The number of values below the tolerance.
    pub fn below(&self) -> u64 {
        self.tolerance.map_or(0, |_| self.sums().below)
    }

    /// The value that `percent` of the values lie below, interpolated between the two nearest as
    /// NumPy does. Each of those is right to 0.1%. NaN unless `percent` is from 0 to 100.
    pub fn percentile(&self, percent: f64) -> f64 {
        let Sums { count, min, max, .. } = self.sums();
        if count == 0 || !(0.0..=100.0).contains(&percent) {
            return f64::NAN;
        }
        let place = (count - 1) as f64 * percent / 100.0;
        let [low, high] = [place.floor(), place.ceil()].map(|rank| match rank as u64 {
            0 => min,
            rank if rank + 1 >= count => max,
            rank => self.bins.at_rank(rank).map_or(max, |value| value.clamp(min, max)),
        });
        low + (high - low) * place.fract()
    }

    /// Up to `bins` bins of equal width from the lowest value to the highest. A value within 0.1%
    /// of an edge may count for the bin beyond it, so none is narrower than 1% of the values.
    pub fn histogram(&self, bins: usize) -> Vec<HistogramBin> {
        self.histogram_between([self.min(), self.max()], bins)
    }

    /// As [`histogram`](Self::histogram) for the bulk of the values, with one more bin at each end
    /// where there are outliers.
    #[doc(hidden)]
    pub fn bulk_histogram(&self, bins: usize) -> Vec<HistogramBin> {
        let Sums { min, max, .. } = self.sums();
        let [low, high] = self.usual_range(0.1);
        let is_near = |gap: f64| gap <= 0.5 * (high - low);
        let low = if is_near(low - min) { min } else { low };
        let high = if is_near(max - high) { max } else { high };
        let mut bars = self.histogram_between([low, high], bins);
        let last = bars.len().saturating_sub(1);
        if high < max {
            let count = (self.count() - self.count_below(high.next_up())).min(bars[last].count);
            bars[last].count -= count;
            bars.push(HistogramBin { low: high, high: max, count });
        }
        if min < low {
            let count = self.count_below(low).min(bars[0].count);
            bars[0].count -= count;
            bars.insert(0, HistogramBin { low: min, high: low, count });
        }
        bars
    }

    /// A rising range that leaves out the percentage `tail` of the values at each end, and outliers
    /// even if they are more.
    pub(crate) fn usual_range(&self, tail: f64) -> [f64; 2] {
        let without = |tail: f64| [tail, 100.0 - tail].map(|rank| self.percentile(rank));
        let [low, high] = without(tail);
        let [first, last] = without(5.0);
        let fence = if first < last { FENCE * (last - first) } else { f64::INFINITY };
        let Sums { min, max, .. } = self.sums();
        let margin = if min.is_normal() { 0.5 * min.abs() } else { 1.0 };
        let ranges = [[low.max(first - fence), high.min(last + fence)], [min, max]];
        let shows = |[low, high]: &[f64; 2]| high - low > MIN_RANGE * low.abs().max(high.abs());
        ranges.into_iter().find(shows).unwrap_or([min - margin, max + margin])
    }

    /// Values beyond the two ends count for the outermost bins.
    fn histogram_between(&self, [min, max]: [f64; 2], bins: usize) -> Vec<HistogramBin> {
        if self.count() == 0 || bins == 0 {
            return Vec::new();
        }
        let range = max - min;
        let narrowest = 0.01 * max.abs().max(min.abs());
        let bars = ((range / narrowest) as usize).clamp(1, bins);
        let edge = |i: usize| if i == bars { max } else { min + range * i as f64 / bars as f64 };
        let mut bins: Vec<HistogramBin> =
            (0..bars).map(|i| HistogramBin { low: edge(i), high: edge(i + 1), count: 0 }).collect();
        for (value, count) in self.bins.counts() {
            let bar = ((value - min) / range * bars as f64) as usize;
            bins[bar.min(bars - 1)].count += count;
        }
        bins
    }

    /// The number of values below `limit`. One within 0.1% of it may count for the wrong side.
    pub(crate) fn count_below(&self, limit: f64) -> u64 {
        self.bins.counts().take_while(|&(value, _)| value < limit).map(|(_, count)| count).sum()
    }

    fn limits(&self) -> [f64; 2] {
        self.tolerance.map_or([f64::NEG_INFINITY, f64::INFINITY], |own| [own.lower, own.upper])
    }

    fn sums(&self) -> Sums {
        self.whole_tiles.merged(TileSums::of(&self.pending, self.limits()).into())
    }
}

/// A summary as 64-bit words, which the Python package pickles and stores.
///
/// Format 1: the number 1; the two limits, NaN if there are none; the 11 fields of `Sums`; and then
/// the number and the count of each fine bin that is not empty. Floats are given by their bits.
const FORMAT: u64 = 1;
/// Format 2: the number 2, the 4 fields of `FaceSums`, and then all of format 1.
const FORMAT_WITH_FACES: u64 = 2;

#[doc(hidden)]
impl Statistics {
    pub fn to_words(&self) -> Vec<u64> {
        let [lower, upper] = self.tolerance.map_or([f64::NAN; 2], |own| [own.lower, own.upper]);
        let sums: [u64; 11] = bytemuck::cast(self.sums());
        let bins = self.bins.used().flat_map(|(bin, count)| [bin as u64, count]);
        let faces = self.faces.into_iter().flat_map(|faces| {
            [FORMAT_WITH_FACES].into_iter().chain(bytemuck::cast::<_, [u64; 4]>(faces))
        });
        faces.chain([FORMAT, lower.to_bits(), upper.to_bits()]).chain(sums).chain(bins).collect()
    }

    pub fn from_words(words: &[u64]) -> Result<Self, Error> {
        let cause = "the statistics are damaged, or come from a later release of nearfield";
        Self::read(words).ok_or_else(|| Error::Argument(cause.into()))
    }

    fn read(words: &[u64]) -> Option<Self> {
        let Some(words) = words.strip_prefix(&[FORMAT_WITH_FACES]) else {
            return Self::read_values(words);
        };
        let (&faces, rest) = words.split_first_chunk::<4>()?;
        Some(Self { faces: Some(bytemuck::cast(faces)), ..Self::read_values(rest)? })
    }

    fn read_values(words: &[u64]) -> Option<Self> {
        let (limits, rest) = words.strip_prefix(&[FORMAT])?.split_first_chunk::<2>()?;
        let (&sums, bins) = rest.split_first_chunk::<11>()?;
        let [lower, upper] = limits.map(f64::from_bits);
        let mut statistics = Self::with_tolerance(Tolerance::new(lower, upper).ok());
        statistics.whole_tiles = bytemuck::cast(sums);
        let Sums { count, min, max, below, above, .. } = statistics.whole_tiles;
        let (bins, remainder) = bins.as_chunks::<2>();
        let mut unbinned = count;
        for &[bin, count] in bins {
            let bin = usize::try_from(bin).ok().filter(|&bin| bin < PAGES * PAGE)?;
            unbinned = unbinned.checked_sub(count)?;
            statistics.bins.page(bin / PAGE)[bin % PAGE] += count;
        }
        let is_valid =
            unbinned == 0 && (count == 0 || min <= max) && below.checked_add(above)? <= count;
        (is_valid && remainder.is_empty()).then_some(statistics)
    }
}

debug_summary!(Statistics, |all| count: all.count(), min: all.min(), max: all.max(),
    mean: all.mean(), std: all.std());

/// The running moments and counts of some values. Their order is that of the stored words.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Sums {
    min: f64,
    max: f64,
    mean: f64,
    /// The sum of the squared deviations from the mean.
    deviations_sq: f64,
    positive_sum: f64,
    negative_sum: f64,
    count: u64,
    positives: u64,
    negatives: u64,
    below: u64,
    above: u64,
}

impl Sums {
    /// The pairwise update of mean and variance, after Chan, Golub and LeVeque.
    fn merged(self, other: Self) -> Self {
        if self.count == 0 || other.count == 0 {
            return if other.count == 0 { self } else { other };
        }
        let count = self.count + other.count;
        let gap = other.mean - self.mean;
        let share = other.count as f64 / count as f64;
        let between = gap * gap * self.count as f64 * share;
        Self {
            count,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            mean: self.mean + gap * share,
            deviations_sq: self.deviations_sq + other.deviations_sq + between,
            positive_sum: self.positive_sum + other.positive_sum,
            negative_sum: self.negative_sum + other.negative_sum,
            positives: self.positives + other.positives,
            negatives: self.negatives + other.negatives,
            below: self.below + other.below,
            above: self.above + other.above,
        }
    }
}

impl From<TileSums> for Sums {
    fn from(tile: TileSums) -> Self {
        let mean_offset = tile.offsets / f64::from(tile.count);
        let deviations_sq = tile.offsets_sq - tile.offsets * mean_offset;
        Self {
            count: tile.count.into(),
            min: tile.min,
            max: tile.max,
            mean: tile.pivot + mean_offset,
            deviations_sq: if deviations_sq < 0.0 { 0.0 } else { deviations_sq },
            positive_sum: tile.positive_sum,
            negative_sum: tile.negative_sum,
            positives: tile.positives.into(),
            negatives: tile.negatives.into(),
            below: tile.below.into(),
            above: tile.above.into(),
        }
    }
}
