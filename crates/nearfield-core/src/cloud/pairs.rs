//! The pairs of a cloud that are within a radius.

use super::cell::Shift;
use crate::runtime::memory::large_zeroed;
use crate::runtime::shortage::{self, Shortage};

/// The bytes of a pair.
pub const PAIR_BYTES: usize = 36;

/// The pairs within a radius, sorted by `first`, then `second`, then `shift`.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Pairs {
    /// The place of one point in the cloud.
    pub first: Vec<i64>,
    /// The place of the other.
    pub second: Vec<i64>,
    /// The distances, which are not squared.
    pub distance: Vec<f64>,
    /// The lattice vectors that lead from the second point to its image. Zero with no cell.
    pub shift: Vec<Shift>,
}

impl Pairs {
    /// The number of pairs.
    pub fn len(&self) -> usize {
        self.first.len()
    }

    /// Whether there is no pair.
    pub fn is_empty(&self) -> bool {
        self.first.is_empty()
    }

    /// Room for so many, if they fit.
    #[doc(hidden)]
    pub fn zeroed(len: usize) -> Result<Self, Shortage> {
        admit_pairs(len as u128 * PAIR_BYTES as u128, "the", len as u128)?;
        shortage::catch(|| Self {
            first: large_zeroed(len),
            second: large_zeroed(len),
            distance: large_zeroed(len),
            shift: large_zeroed(len),
        })
    }
}

/// Fails unless there is room for the `bytes` of some pairs. `article` says how well their `count`
/// is known.
pub fn admit_pairs(bytes: u128, article: &str, count: u128) -> Result<(), Shortage> {
    shortage::admit(bytes, format_args!("{article} {count} pairs"))
        .map_err(|_| too_many(article, count))
}

/// The refusal of so many pairs.
pub fn too_many(article: &str, count: u128) -> Shortage {
    let bytes = count.saturating_mul(PAIR_BYTES as u128);
    let Shortage(cause) = Shortage::new(bytes, format_args!("{article} {count} pairs"));
    Shortage(format!("{cause}; choose a smaller radius, or count them with count_within"))
}

/// Counting pairs that cannot fit could take hours, so samples of `len` rows are counted first.
/// `count_every` gives the neighbours, both ways, of every so many rows, and `fits` judges bytes.
pub fn refuse_by_samples<E: From<Shortage>>(
    len: usize,
    is_full: bool,
    mut count_every: impl FnMut(usize) -> Result<u64, E>,
    mut fits: impl FnMut(u128) -> Result<bool, E>,
) -> Result<(), E> {
    /// Smaller clouds are counted in no time.
    const MIN_SAMPLED_ROWS: usize = 1 << 14;
    // A stride, and by how much so thin a sample could overrate the whole.
    let samples = [(len / 64, 256), (251, 2)];
    for (stride, doubt) in samples.into_iter().filter(|_| len >= MIN_SAMPLED_ROWS) {
        let sampled = u128::from(count_every(stride)?);
        let count = (sampled * len as u128 / len.div_ceil(stride) as u128) >> u32::from(!is_full);
        if !fits(count * PAIR_BYTES as u128 / doubt)? {
            return Err(too_many("about", count).into());
        }
    }
    Ok(())
}
