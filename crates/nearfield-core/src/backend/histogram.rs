//! Summary statistics and a fine histogram of values. `kernels/histogram.cu` repeats the sums
//! operation for operation.
//!
//! Values are summed a tile at a time, in a fixed order, so that the sums are the same bits on
//! every device. Bins are counts, which no order changes.

use bytemuck::{Pod, Zeroable};

/// The values of a tile.
pub const HISTOGRAM_TILE: usize = 4096;
/// Value `i` of a tile goes to the partial sums of lane `i % LANES`.
const LANES: usize = 32;
/// The leading mantissa bits that tell fine bins apart: a bin spans under 0.1% of its values.
pub const FINE_BITS: u32 = 10;
/// The fine bins of one sign and exponent.
pub const PAGE: usize = 1 << FINE_BITS;
/// The signs and exponents.
pub const PAGES: usize = 1 << 12;
const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - 1 - FINE_BITS;

/// The sums over the finite values of one tile.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct TileSums {
    /// The first value. Offsets from it keep the deviation accurate however large the mean.
    pub pivot: f64,
    pub offsets: f64,
    pub offsets_sq: f64,
    pub positive_sum: f64,
    pub negative_sum: f64,
    pub min: f64,
    pub max: f64,
    pub count: u32,
    pub positives: u32,
    pub negatives: u32,
    /// The values under the lower limit, and over the upper one.
    pub below: u32,
    pub above: u32,
    pub padding: u32,
}

impl TileSums {
    /// Of at most [`HISTOGRAM_TILE`] values.
    pub fn of(values: &[f64], [lower, upper]: [f64; 2]) -> Self {
        // Adding zero turns -0 into 0.
        let pivot = values.iter().find(|value| value.is_finite()).map_or(0.0, |value| value + 0.0);
        let mut tile = Self { pivot, min: f64::INFINITY, max: f64::NEG_INFINITY, ..Self::zeroed() };
        let mut lanes = [[0.0; 4]; LANES];
        for row in values.chunks(LANES) {
            for (sums, value) in lanes.iter_mut().zip(row).filter(|(_, value)| value.is_finite()) {
                let value = value + 0.0;
                let offset = value - pivot;
                let positive = if value > 0.0 { value } else { 0.0 };
                let terms = [offset, offset * offset, positive, value - positive];
                *sums = std::array::from_fn(|i| sums[i] + terms[i]);
                tile.min = if value < tile.min { value } else { tile.min };
                tile.max = if value > tile.max { value } else { tile.max };
                tile.count += 1;
                tile.positives += u32::from(value > 0.0);
                tile.negatives += u32::from(value < 0.0);
                tile.below += u32::from(value < lower);
                tile.above += u32::from(value > upper);
            }
        }
        for half in [16, 8, 4, 2, 1] {
            for lane in 0..half {
                lanes[lane] = std::array::from_fn(|i| lanes[lane][i] + lanes[lane + half][i]);
            }
        }
        [tile.offsets, tile.offsets_sq, tile.positive_sum, tile.negative_sum] = lanes[0];
        tile
    }
}

/// A log-linear histogram: how many finite values fall into each of 2^22 bins. Only the pages in
/// use take memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FineBins(Vec<Option<Box<[u64; PAGE]>>>);

impl Default for FineBins {
    fn default() -> Self {
        Self(vec![None; PAGES])
    }
}

impl FineBins {
    /// Counts the finite ones of some values.
    pub fn add(&mut self, values: impl Iterator<Item = f64>) {
        for value in values.filter(|value| value.is_finite()) {
            let bin = bin_of(value + 0.0);
            self.page(bin / PAGE)[bin % PAGE] += 1;
        }
    }

    /// Adds the counts of other bins.
    pub fn merge(&mut self, other: &Self) {
        other.used().for_each(|(bin, count)| self.page(bin / PAGE)[bin % PAGE] += count);
    }

    /// The counts of a page. Pages and their bins are numbered from the lowest values up.
    pub fn page(&mut self, number: usize) -> &mut [u64; PAGE] {
        self.0[number].get_or_insert_with(|| Box::new([0; PAGE]))
    }

    /// The value and the count of each bin that is not empty, lowest first. The value is the end
    /// that is nearer to zero, so that round numbers stand for themselves.
    pub fn counts(&self) -> impl Iterator<Item = (f64, u64)> {
        self.used().map(|(bin, count)| (value_of(bin), count))
    }

    /// The [`counts`](Self::counts) of some values. Sorting a few is quicker than reading all bins.
    pub fn counts_of(values: impl ExactSizeIterator<Item = f64>) -> Vec<(f64, u64)> {
        if values.len() > 4 * PAGE {
            let mut bins = Self::default();
            bins.add(values);
            return bins.counts().collect();
        }
        let finite = values.filter(|value| value.is_finite());
        let mut bins: Vec<u32> = finite.map(|value| bin_of(value + 0.0) as u32).collect();
        bins.sort_unstable();
        bins.chunk_by(u32::eq).map(|same| (value_of(same[0] as usize), same.len() as u64)).collect()
    }

    /// The value of the bin that holds the value of this rank, counted from zero.
    pub fn at_rank(&self, rank: u64) -> Option<f64> {
        let mut seen = 0;
        self.counts().find_map(|(value, count)| {
            seen += count;
            (seen > rank).then_some(value)
        })
    }

    /// The number and the count of each bin that is not empty, lowest first.
    pub fn used(&self) -> impl Iterator<Item = (usize, u64)> {
        let pages = self.0.iter().enumerate();
        let used = pages.filter_map(|(page, counts)| Some((page * PAGE, counts.as_deref()?)));
        used.flat_map(|(first, counts)| (first..).zip(counts.iter().copied()))
            .filter(|bin| bin.1 > 0)
    }
}

/// The leading bits of a number, changed so that they sort as the numbers do.
fn bin_of(value: f64) -> usize {
    let bits = value.to_bits();
    let ordered = if value.is_sign_negative() { !bits } else { bits | 1 << 63 };
    (ordered >> DROPPED_BITS) as usize
}

fn value_of(bin: usize) -> f64 {
    let ordered = (bin as u64) << DROPPED_BITS;
    let bits = if ordered >> 63 == 1 { ordered ^ 1 << 63 } else { !ordered };
    f64::from_bits(bits >> DROPPED_BITS << DROPPED_BITS)
}
