//! The broad phase for large triangle fans.
//!
//! The boxes of a fan's faces all meet at its hub, so a BVH of them rules out none there. Seen from
//! the hub, though, a fan is only the line of its far edges, and another face is a wedge.

use super::triangles::CONTACT;
use crate::bvh::boxes::BoxBvh;
use crate::geometry::{Bounds, Vec3};
use crate::mesh::Stitched;
use crate::runtime::prelude::*;

/// A vertex with more faces than this is the hub of a large fan.
const LARGE_FAN: usize = 128;

/// The faces about a hub.
pub struct Fan {
    hub: Vec3,
    /// How far a face's corner is from there at most, across a crack.
    blur: f64,
    bounds: Bounds,
    /// Over the far edges, relative to the hub. The items are faces.
    bvh: BoxBvh,
}

/// The large fans of the faces that take part. A face with several hubs is in the first one's.
pub fn find(mesh: Stitched<'_>, takes_part: impl Fn(usize) -> bool + Sync) -> Vec<Fan> {
    let stars = mesh.stars();
    let is_hub = |&vertex: &u32| stars.of(vertex as usize).len() > LARGE_FAN;
    let fan = |vertex: u32| {
        let star = stars.of(vertex as usize);
        let hub = mesh.position(star[0] as usize);
        let mut blur = 0f64;
        let mut items = Vec::new();
        for (face, at) in star.iter().map(|&corner| (corner as usize / 3, corner as usize % 3)) {
            if takes_part(face)
                && mesh.corners().0[face].into_iter().position(|at| is_hub(&at)) == Some(at)
            {
                let [own, b, c] =
                    [0, 1, 2].map(|i| mesh.triangles[face].corners[(at + i) % 3] - hub);
                blur = blur.max(own.length());
                items.push((Bounds::around([b, c]), face as u32));
            }
        }
        let around = items.iter().fold(Bounds::around([Vec3::ZERO]), |all, item| all.union(item.0));
        let bounds = Bounds { min: around.min + hub, max: around.max + hub };
        Fan { hub, blur, bounds, bvh: BoxBvh::new(items) }
    };
    (0..stars.vertex_count() as u32).into_par_iter().filter(is_hub).map(fan).collect()
}

impl Fan {
    pub fn faces(&self) -> impl IndexedParallelIterator<Item = u32> {
        self.bvh.items.par_iter().map(|item| item.1)
    }

    fn slack(&self) -> f64 {
        self.blur + 4.0 * CONTACT * self.bounds.size().max_abs()
    }

    /// Calls `found` with the faces that a triangle may touch.
    fn near(&self, corners: [Vec3; 3], found: impl Fn(u32)) {
        let [a, b, c] = corners.map(|corner| corner - self.hub);
        let normal = (b - a).cross(c - a).unit_or_zero();
        let size = self.bounds.size().length();
        let height = normal.dot(a);
        let slack = self.slack() + 4.0 * CONTACT * (b - a).max_abs().max((c - a).max_abs());
        // Each plane has the wedge on its positive side. The last is the triangle's own.
        let mut planes = Vec::with_capacity(4);
        if height.abs() > 2.0 * slack {
            // A point of the fan within the slack of the triangle is this far from the hub at least.
            let spread = slack * (1.0 + size / (height.abs() - slack));
            let inwards =
                |from: Vec3, to: Vec3| from.cross(to - from).unit_or_zero() * height.signum();
            planes.extend([(a, b), (b, c), (c, a)].map(|(from, to)| (inwards(from, to), -spread)));
            planes.push((normal * height.signum(), height.abs() - slack));
        } else {
            // In the hub's plane, the triangle is beyond each edge that has the hub clearly outside.
            for (from, to) in [(a, b), (b, c), (c, a)] {
                let inwards = normal.cross(to - from).unit_or_zero();
                let offset = inwards.dot(from) - slack;
                if offset > slack {
                    let spread = slack * (1.0 + size / offset);
                    let ends = [a, b, c].map(|corner| normal.cross(corner).unit_or_zero());
                    for side in ends.into_iter().flat_map(|side| [side, -side]) {
                        if [a, b, c].iter().all(|corner| side.dot(*corner) >= -slack) {
                            planes.push((side, -2.0 * spread));
                        }
                    }
                    planes.push((inwards, offset));
                    break;
                }
            }
        }
        self.bvh.descend(&mut |bounds, items| {
            let (centre, half) = (bounds.centre(), bounds.size() * 0.5);
            let reaches = planes.iter().all(|&(axis, offset)| {
                let along = Vec3::from(axis.to_array().map(f64::abs)).dot(half);
                axis.dot(centre) + along >= offset
            });
            if reaches && items.len() == 1 {
                found(self.bvh.items[items.start].1);
            }
            reaches
        });
    }
}

/// Calls `found` with each pair of faces of different fans that share no vertex and may touch.
pub fn candidates(mesh: Stitched<'_>, fans: &[Fan], found: &(impl Fn(u32, u32) + Sync)) {
    let all = BoxBvh::new(fans.iter().map(|fan| fan.bounds).zip(0..).collect());
    let corners = |face: u32| mesh.corners().0[face as usize];
    fans.par_iter().enumerate().for_each(|(number, own)| {
        all.descend(&mut |bounds, items| {
            let other = all.items[items.start].1 as usize;
            let slack = own.slack() + fans[other].blur + 4.0 * CONTACT * bounds.size().max_abs();
            let is_near = bounds.gap_sq(own.bounds) <= slack * slack;
            if is_near && items.len() == 1 && other > number {
                own.faces().with_checkpoints().for_each(|face| {
                    let triangle = mesh.triangles[face as usize].corners;
                    if Bounds::around(triangle).gap_sq(bounds) <= slack * slack {
                        fans[other].near(triangle, |near| {
                            if !corners(near).iter().any(|vertex| corners(face).contains(vertex)) {
                                found(face, near);
                            }
                        });
                    }
                });
            }
            is_near
        });
    });
}

/// Calls `found` with each pair of faces of a star, with their corners at its vertex, whose
/// directions from there may overlap.
pub fn in_star(
    mesh: Stitched<'_>,
    star: &[(usize, usize)],
    found: impl Fn((usize, usize), (usize, usize)),
) {
    let arc = |&(face, at): &(usize, usize)| {
        let [hub, b, c] = [0, 1, 2].map(|i| mesh.triangles[face].corners[(at + i) % 3]);
        let [b, c] = [b, c].map(|corner| (corner - hub).unit_or_zero());
        // An arc of the unit sphere bulges from its chord by less than this.
        let bulge = Vec3::new(1.0, 1.0, 1.0) * (0.25 * (c - b).length_sq() + 4.0 * CONTACT);
        let chord = Bounds::around([b, c]);
        Bounds { min: chord.min - bulge, max: chord.max + bulge }
    };
    let bvh = BoxBvh::new(star.iter().map(arc).zip(0..).collect());
    // Faces on one edge all overlap and are no pairs, so runs with the same busiest edge are skipped.
    let spoke = |&(_, item): &(Bounds, u32)| {
        let (face, at) = star[item as usize];
        let ends = [1, 2].map(|i| mesh.corners().0[face][(at + i) % 3]);
        ends.into_iter().max_by_key(|&end| mesh.stars().of(end as usize).len())
    };
    let (spokes, mut run_ends): (Vec<_>, _) = (bvh.items.iter().map(spoke).collect(), Vec::new());
    for run in spokes.chunk_by(|a, b| a == b) {
        let end = run_ends.len() + run.len();
        run_ends.resize(end, end);
    }
    for (at, &(own, first)) in bvh.items.iter().enumerate() {
        checkpoint();
        bvh.descend(&mut |bounds, items| {
            let shares_edge =
                spokes[items.start] == spokes[at] && items.end <= run_ends[items.start];
            let overlaps = items.start < at && !shares_edge && bounds.gap_sq(own) == 0.0;
            if overlaps && items.len() == 1 {
                found(star[first as usize], star[bvh.items[items.start].1 as usize]);
            }
            overlaps
        });
    }
}
