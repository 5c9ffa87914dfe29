//! The two stages of a search: float32 lists the faces that could matter, and float64 decides.

use crate::memory::prefetch;
use crate::surface::Surface;

/// The queries that are listed before any is decided, so that their faces load meanwhile.
const GROUP: usize = 16;
/// A group ends early at this many faces, which bounds the memory when many nearly tie.
const GROUP_FACES: usize = 1024;

/// For each of `count` queries in turn, `list` appends faces and `decide` later gets them.
#[inline(always)]
pub fn list_then_decide(
    surface: &Surface,
    count: usize,
    mut list: impl FnMut(usize, &mut Vec<u32>),
    mut decide: impl FnMut(usize, &[u32]),
) {
    let (mut faces, mut first) = (Vec::new(), 0);
    while first < count {
        let (mut ends, mut listed) = ([0; GROUP + 1], 0);
        faces.clear();
        while listed < GROUP && first + listed < count && faces.len() < GROUP_FACES {
            list(first + listed, &mut faces);
            for &face in faces[ends[listed]..].iter().take(4) {
                prefetch(&surface.faces[face as usize]);
            }
            listed += 1;
            ends[listed] = faces.len();
        }
        for (at, range) in (first..).zip(ends[..=listed].windows(2)) {
            decide(at, &faces[range[0]..range[1]]);
        }
        first += listed;
    }
}
