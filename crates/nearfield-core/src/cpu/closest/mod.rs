//! Closest-point queries on a mesh: float32 lists the candidate faces, and float64 picks one.
//!
//! The traversals of a group are [`interleaved`], from entry nodes that nearby queries share, or
//! else run as [`single`] queries. The samples of a grid share a [`packet`] traversal, and a
//! [`far`] query has a search of its own. All end in a float64 [`decision`]. A [`facing`] query
//! counts only the faces that agree with its normal.

mod decision;
mod facing;
mod far;
mod interleaved;
mod packet;
mod single;

use fearless_simd::{Level, Simd};

use super::traversal::set_bits;
use crate::backend::Search;
use crate::bvh::mesh::LocalPoint;
use crate::geometry::Vec3;
use crate::mesh::Surface;
use decision::Pairs;
pub use facing::nearest_facing;
use interleaved::{EntryNode, GROUP, QUERIES_PER_ENTRY, Traversals};
pub use packet::nearest_together;

/// Fewer queries than this are traversed one by one.
const MIN_INTERLEAVED: usize = 12;

/// Passes `found` the position, signed distance and face of each of a run of finite points that
/// has a face within reach.
pub fn nearest_faces(
    level: Level,
    surface: &Surface,
    points: &[Vec3],
    search: Search,
    found: &mut dyn FnMut(usize, f64, u32),
) {
    dispatch!(level, simd => search_run(simd, surface, points, search, found));
}

#[inline(always)]
fn search_run<S: Simd>(
    simd: S,
    surface: &Surface,
    points: &[Vec3],
    search: Search,
    found: &mut dyn FnMut(usize, f64, u32),
) {
    let bvh = surface.bvh();
    let mut answer = None;
    let mut farthest = f32::INFINITY;
    let upper = bvh.space.bound(search.max_distance);
    let signer = surface.signer(search.sign);
    let mut traversals = (points.len() >= MIN_INTERLEAVED).then(|| Traversals::new(bvh));
    // A point where many faces nearly tie is costly, and tends to come many times over.
    let is_repeat = |at: usize| at > 0 && points[at] == points[at - 1];
    for (first, group) in (0..).step_by(GROUP).zip(points.chunks(GROUP)) {
        let (mut pairs, mut begun, mut far_queries) = (Pairs::new(surface, group), 0, 0);
        let mut entries = [EntryNode::ROOT; GROUP / QUERIES_PER_ENTRY];
        if farthest < f32::INFINITY {
            for (entry, tile) in entries.iter_mut().zip(group.chunks(QUERIES_PER_ENTRY)) {
                *entry = EntryNode::find(simd, bvh, tile, farthest);
            }
        }
        for (query, &point) in group.iter().enumerate().filter(|(at, _)| !is_repeat(first + at)) {
            let local = LocalPoint::new(bvh.space.position(point));
            match (local.filter(|_| !far::is_far(surface, point)), &mut traversals) {
                (Some(local), Some(traversals)) => {
                    traversals.begin(query, local, upper, entries[query / QUERIES_PER_ENTRY]);
                    begun |= 1 << query;
                }
                (Some(local), None)
                    if single::list(simd, bvh, (query, local, upper), &mut pairs) => {}
                _ => far_queries |= 1 << query,
            }
        }
        if let Some(traversals) = &mut traversals {
            let given_up = traversals.run(simd, begun, &mut pairs);
            farthest = 0.0;
            for query in set_bits(begun) {
                let (point, upper) = (traversals.points[query], traversals.upper[query]);
                farthest = if upper > farthest { upper } else { farthest };
                if (given_up >> query & 1 != 0
                    || !entries[query / QUERIES_PER_ENTRY].settles(upper))
                    && !single::list(simd, bvh, (query, point, upper), &mut pairs)
                {
                    far_queries |= 1 << query;
                }
            }
        }
        for query in set_bits(far_queries) {
            pairs.best[query] = far::nearest(simd, surface, group[query], search.max_distance);
        }
        pairs.decide(simd);
        pairs.best[..group.len()].iter().for_each(|best| signer.prefetch(best.face()));
        for (at, (best, &point)) in (first..).zip(pairs.best.iter().zip(group)) {
            if !is_repeat(at) {
                answer = best.answer(simd, surface, point, search, signer);
            }
            if let Some((distance, face)) = answer {
                found(at, distance, face);
            }
        }
    }
}
