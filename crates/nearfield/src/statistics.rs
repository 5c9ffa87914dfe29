//! Statistics of a stream of distances, in constant memory.

/// The leading mantissa bits that tell fine bins apart: a bin spans under 0.1% of its values.
const FINE_BITS: u32 = 10;
const PAGE: usize = 1 << FINE_BITS;
/// One page of fine bins for each sign and exponent.
const PAGES: usize = 1 << 12;
const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - 1 - FINE_BITS;

/// A summary of values that does not depend on how they were cut into chunks.
///
/// With no value, every figure but the count is NaN.
#[derive(Clone)]
pub struct Statistics {
    count: u64,
    min: f64,
    max: f64,
    mean: f64,
    /// The sum of the squared deviations from the mean.
    deviations_sq: f64,
    pages: Vec<Option<Box<[u64; PAGE]>>>,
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

/// A number's bits, changed so that they sort as the numbers do.
fn ordered_bits(value: f64) -> u64 {
    if value.is_sign_negative() { !value.to_bits() } else { value.to_bits() | 1 << 63 }
}

/// The end of a fine bin that is nearer to zero, so that round numbers stand for themselves.
fn fine_value(bin: usize) -> f64 {
    let ordered = (bin as u64) << DROPPED_BITS;
    let bits = if ordered >> 63 == 1 { ordered ^ 1 << 63 } else { !ordered };
    f64::from_bits(bits >> DROPPED_BITS << DROPPED_BITS)
}

impl Default for Statistics {
    fn default() -> Self {
        let (min, max, pages) = (f64::NAN, f64::NAN, vec![None; PAGES]);
        Self { count: 0, min, max, mean: 0.0, deviations_sq: 0.0, pages }
    }
}

impl Statistics {
    /// Takes in the finite ones of some values.
    pub fn add(&mut self, values: &[f64]) {
        for &value in values.iter().filter(|value| value.is_finite()) {
            self.count += 1;
            (self.min, self.max) = (self.min.min(value), self.max.max(value));
            // Welford's update, which keeps the deviation accurate however large the mean.
            let deviation = value - self.mean;
            self.mean += deviation * (self.count as f64).recip();
            self.deviations_sq += deviation * (value - self.mean);
            *self.fine_bin((ordered_bits(value) >> DROPPED_BITS) as usize) += 1;
        }
    }

    /// Takes in the values of another summary. Only the mean and the deviations can differ, by
    /// rounding, from adding them one by one.
    pub fn merge(&mut self, other: &Self) {
        if other.count == 0 {
            return;
        }
        let (before, gap) = (self.count as f64, other.mean - self.mean);
        self.count += other.count;
        let share = other.count as f64 / self.count as f64;
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        self.mean += gap * share;
        self.deviations_sq += other.deviations_sq + gap * gap * before * share;
        other.fine_bins().for_each(|(bin, count)| *self.fine_bin(bin) += count);
    }

    /// The number of values.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The lowest value.
    pub fn min(&self) -> f64 {
        self.min
    }

    /// The highest value.
    pub fn max(&self) -> f64 {
        self.max
    }

    /// The mean.
    pub fn mean(&self) -> f64 {
        if self.count == 0 { f64::NAN } else { self.mean }
    }

    /// The population standard deviation.
    pub fn std(&self) -> f64 {
        (self.deviations_sq / self.count as f64).sqrt()
    }

    /// The root of the mean square.
    pub fn rms(&self) -> f64 {
        self.mean().hypot(self.std())
    }

    /// Up to `bars` bins of equal width from the lowest value to the highest. A value within 0.1%
    /// of an edge may count for the bin beyond it, so none is narrower than 1% of the values.
    pub fn histogram(&self, bars: usize) -> Vec<HistogramBin> {
        if self.count == 0 || bars == 0 {
            return Vec::new();
        }
        let (range, narrowest) = (self.max - self.min, 0.01 * self.max.abs().max(self.min.abs()));
        let bars = ((range / narrowest) as usize).clamp(1, bars);
        let edge =
            |i: usize| if i == bars { self.max } else { self.min + range * i as f64 / bars as f64 };
        let mut bins: Vec<HistogramBin> =
            (0..bars).map(|i| HistogramBin { low: edge(i), high: edge(i + 1), count: 0 }).collect();
        for (fine, count) in self.fine_bins() {
            let bar = ((fine_value(fine) - self.min) / range * bars as f64) as usize;
            bins[bar.min(bars - 1)].count += count;
        }
        bins
    }

    fn fine_bin(&mut self, bin: usize) -> &mut u64 {
        &mut self.pages[bin / PAGE].get_or_insert_with(|| Box::new([0; PAGE]))[bin % PAGE]
    }

    /// The fine bins that hold values, lowest first, with their counts.
    fn fine_bins(&self) -> impl Iterator<Item = (usize, u64)> {
        let pages = self.pages.iter().enumerate();
        let used = pages.filter_map(|(page, counts)| Some((page * PAGE, counts.as_deref()?)));
        used.flat_map(|(first, counts)| (first..).zip(counts.iter().copied()))
            .filter(|bin| bin.1 > 0)
    }
}

impl std::fmt::Debug for Statistics {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = formatter.debug_struct("Statistics");
        fields.field("count", &self.count).field("min", &self.min).field("max", &self.max);
        fields.field("mean", &self.mean()).field("std", &self.std()).finish()
    }
}
