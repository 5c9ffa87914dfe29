//! A summary as 64-bit words, which the Python package pickles and stores.
//!
//! Format 1: the number 1; the two limits, NaN if there are none; the 11 fields of `Sums`; and then
//! the number and the count of each fine bin that is not empty. Floats are given by their bits.

use nearfield_core::backend::histogram::{PAGE, PAGES};

use super::{Statistics, Sums, Tolerance};
use crate::base::Error;

const FORMAT: u64 = 1;

#[doc(hidden)]
impl Statistics {
    pub fn to_words(&self) -> Vec<u64> {
        let [lower, upper] = self.tolerance.map_or([f64::NAN; 2], |own| [own.lower, own.upper]);
        let sums: [u64; 11] = bytemuck::cast(self.sums());
        let bins = self.bins.used().flat_map(|(bin, count)| [bin as u64, count]);
        [FORMAT, lower.to_bits(), upper.to_bits()].into_iter().chain(sums).chain(bins).collect()
    }

    pub fn from_words(words: &[u64]) -> Result<Self, Error> {
        let cause = "the statistics are damaged, or come from a later release of nearfield";
        Self::read(words).ok_or_else(|| Error::Argument(cause.into()))
    }

    fn read(words: &[u64]) -> Option<Self> {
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
