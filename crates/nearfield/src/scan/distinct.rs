//! Finds the duplicates in a whole cloud, at little cost where there are none.

use foldhash::{HashMap, HashMapExt};
use nearfield_core::runtime::cancel::polled;
use nearfield_core::runtime::parallel::*;

use crate::base::random::scrambled;
use crate::base::{Error, Threads, Vec3, memory};

/// Adding zero turns -0 into 0.
#[inline(always)]
fn bits(Vec3 { x, y, z }: Vec3) -> [u64; 3] {
    [(x + 0.0).to_bits(), (y + 0.0).to_bits(), (z + 0.0).to_bits()]
}

#[inline(always)]
fn hash(point: Vec3) -> u32 {
    let mixed = |hash: u64, bits: u64| scrambled(hash ^ bits ^ bits >> 32);
    let [x, y, z] = bits(point);
    (mixed(mixed(mixed(0, x), y), z) >> 32) as u32
}

/// Leaves the first of the points at each place, in their order. Gives the row of each of the others,
/// and the new row of its first.
pub fn keep_distinct(points: &mut Vec<Vec3>, threads: Threads) -> Result<Vec<[u32; 2]>, Error> {
    memory::require_for(points.len(), 8, "points");
    let hashes: Vec<u32> =
        threads.run(|| points.par_iter().with_min_len(4096).map(|&point| hash(point)).collect())?;
    // Two Bloom filters, of what is seen and of what is seen again, with a hash's bits in one word.
    let words = points.len() / 4 + 1;
    let slot = |hash: u32| {
        let mask =
            1 << (hash & 63) | 1 << (hash >> 6 & 63) | 1 << (hash.wrapping_mul(0x9e37_79b9) >> 26);
        (((u64::from(hash) * words as u64) >> 32) as usize, mask)
    };
    let mut filters = vec![[0_u64; 2]; words];
    let mut repeats = 0;
    for &hash in &hashes {
        let (word, mask) = slot(hash);
        let [seen, repeated] = &mut filters[word];
        if *seen & mask == mask {
            repeats += usize::from(*repeated & mask != mask);
            *repeated |= mask;
        }
        *seen |= mask;
    }

    memory::require_for(repeats, 96, "duplicates");
    let mut firsts = HashMap::with_capacity(repeats);
    let mut duplicates = Vec::new();
    for (row, &hash) in polled(hashes.iter().enumerate()) {
        let (word, mask) = slot(hash);
        let place = row - duplicates.len();
        if filters[word][1] & mask == mask {
            let first = *firsts.entry(bits(points[row])).or_insert(place as u32);
            if first as usize != place {
                memory::push(&mut duplicates, [row as u32, first]);
                continue;
            }
        }
        if place < row {
            points[place] = points[row];
        }
    }
    points.truncate(hashes.len() - duplicates.len());
    Ok(duplicates)
}

/// The values of all the rows, from those of the distinct ones.
pub fn with_duplicates<'a, T: Copy>(
    values: &'a [T],
    duplicates: &'a [[u32; 2]],
) -> impl Iterator<Item = T> + 'a {
    let mut passed = 0;
    (0..values.len() + duplicates.len()).map(move |row| match duplicates.get(passed) {
        Some(&[own, first]) if own as usize == row => {
            passed += 1;
            values[first as usize]
        }
        _ => values[row - passed],
    })
}
