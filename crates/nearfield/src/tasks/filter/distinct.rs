//! Finds the duplicates in a whole cloud, at little cost where there are none.

use foldhash::{HashMap, HashMapExt};
use nearfield_core::runtime::cancel::polled;

use crate::base::random::scrambled;
use crate::base::{Error, Vec3, memory};

/// Adding zero turns -0 into 0.
fn bits(point: Vec3) -> [u64; 3] {
    point.to_array().map(|at| (at + 0.0).to_bits())
}

/// Leaves the first of the points at each place, in their order. Gives each point's row among those.
pub fn keep_distinct(points: &mut Vec<Vec3>) -> Result<Vec<u32>, Error> {
    memory::require_for(points.len(), 8, "points");
    // A Bloom filter with both bits in one word. Only what it has seen before can be a duplicate.
    let words = points.len() / 4 + 1;
    let slot = |point: Vec3| {
        let hash = bits(point).into_iter().fold(0, |hash, at| scrambled(hash ^ at ^ at >> 32));
        (
            (((hash >> 32) * words as u64) >> 32) as usize,
            1 << (hash >> 20 & 63) | 1 << (hash >> 26 & 63),
        )
    };
    let mut filters = vec![[0_u64; 2]; words];
    let mut repeats = 0;
    for (word, mask) in polled(points.iter()).map(|&point| slot(point)) {
        let [seen, repeated] = &mut filters[word];
        if *seen & mask == mask {
            repeats += usize::from(*repeated & mask != mask);
            *repeated |= mask;
        }
        *seen |= mask;
    }

    memory::require_for(repeats, 96, "duplicates");
    let mut firsts = HashMap::with_capacity(repeats);
    let mut places = memory::rows(points.len(), 1)?;
    let mut len = 0;
    for row in polled(0..points.len()) {
        let point = points[row];
        let (word, mask) = slot(point);
        let may_repeat = filters[word][1] & mask == mask;
        let place = if may_repeat { *firsts.entry(bits(point)).or_insert(len) } else { len };
        places.push(place);
        if place == len {
            points[len as usize] = point;
            len += 1;
        }
    }
    points.truncate(len as usize);
    Ok(places)
}
