//! The pairs of a cloud that are within a radius.

use super::cell::Shift;
use crate::runtime::memory::{large_vec, large_zeroed};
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

    /// So many zeros, if they fit.
    #[doc(hidden)]
    pub fn zeroed(len: usize) -> Result<Self, Shortage> {
        Self::allocate(len, || Self {
            first: large_zeroed(len),
            second: large_zeroed(len),
            distance: large_zeroed(len),
            shift: large_zeroed(len),
        })
    }

    /// Empty columns with room for so many, if they fit. Unless it `has_shifts`, those are zeros.
    pub(crate) fn with_room(len: usize, has_shifts: bool) -> Result<Self, Shortage> {
        Self::allocate(len, || Self {
            first: large_vec(len),
            second: large_vec(len),
            distance: large_vec(len),
            shift: if has_shifts { large_vec(len) } else { large_zeroed(len) },
        })
    }

    fn allocate(len: usize, columns: impl FnOnce() -> Self) -> Result<Self, Shortage> {
        admit_pairs(len as u128 * PAIR_BYTES as u128, "the", len as u128)?;
        keep_for_reuse(2 * len * PAIR_BYTES);
        shortage::catch(columns)
    }
}

/// A simulation asks for its pairs at each step. glibc hands freed memory back to the system if it
/// is over twice the largest block that it has seen freed, and faulting the four arrays in again
/// takes longer than finding the pairs. So it is shown one block as large as all, never touched.
fn keep_for_reuse(bytes: usize) {
    /// glibc learns nothing from a larger block.
    const MAX_KEPT_BYTES: usize = 31 << 20;
    let mut block = Vec::<u8>::new();
    _ = block.try_reserve_exact(if bytes < 8 * MAX_KEPT_BYTES {
        bytes.min(MAX_KEPT_BYTES)
    } else {
        0
    });
    drop(std::hint::black_box(block));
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
    // A stride, and by how much so thin a sample could overrate the whole.
    for (stride, doubt) in
        [(len / 64, 256), ((len / 16).min(251), 2)].into_iter().filter(|own| own.0 > 1)
    {
        let sampled = u128::from(count_every(stride)?);
        let count = (sampled * len as u128 / len.div_ceil(stride) as u128) >> u32::from(!is_full);
        if !fits(count * PAIR_BYTES as u128 / doubt)? {
            return Err(too_many("about", count).into());
        }
    }
    Ok(())
}
