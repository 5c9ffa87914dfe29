//! Closest points of queries far from their faces, such as a lost return at the origin of a map.
//!
//! A float32 distance errs in proportion to itself, so from far away it rules out no face. Here the
//! distance D to each block's anchor is taken in float64 instead. With n the direction from there to
//! the query, no point x of the block is nearer than `D - n . (x - anchor)`. That second term is as
//! small as the block, and so is its float32 error, which the block's slack covers.

use fearless_simd::prelude::*;

use super::decision::Best;
use crate::bvh::mesh::{Block, GROWTH, LocalPoint, WIDTH};
use crate::cpu::scores::{self, Shape};
use crate::geometry::Vec3;
use crate::mesh::Surface;

/// A query is far beyond this many diagonals of the mesh's box.
const FAR_DIAGONALS: f64 = 16.0;
/// It is far from a leaf beyond this many times its slack, which is 4,096 times its size.
const FAR_SLACKS: f32 = (1u32 << 30) as f32;

/// The search of one query. Lengths are in local units.
struct Far<'a> {
    surface: &'a Surface,
    point: Vec3,
    position: Vec3,
    local: Option<LocalPoint>,
    /// The distance beyond which no face matters.
    cutoff: f64,
    best: Best,
}

impl Far<'_> {
    #[inline(always)]
    fn offer(&mut self, face: u32) {
        let closest = self.surface.triangles[face as usize].closest(self.point);
        self.cutoff = self.cutoff.min(closest.distance * self.surface.space.scale);
        self.best.consider(face, closest);
    }

    /// A lower bound for each lane; infinite for one that is not in use.
    #[inline(always)]
    fn lower_bounds<S: Simd>(&self, simd: S, block: &Block, shape: Shape) -> [f64; WIDTH] {
        let offset = self.position - block.anchor.into();
        let distance = offset.length();
        let direction = if distance > 0.0 { offset / distance } else { Vec3::AXES[0] };
        let reach = scores::reach_along(simd, block, shape, direction.to_f32()) + block.slack;
        let reach = (-scores::if_used(simd, block, -reach)).to_array();
        // Near a large box, the plain distance to it is the better bound.
        let plain = match &self.local {
            Some(local) if shape == Shape::Box => {
                (scores::box_distance_sq(simd, block, local).sqrt() * (2.0 - GROWTH)).to_array()
            }
            _ => [0.0; WIDTH],
        };
        let (start, mut bounds) = (distance * (1.0 - 32.0 * f64::EPSILON), [0.0; WIDTH]);
        for (lane, bound) in bounds.iter_mut().enumerate() {
            let (along, plain) = (start - f64::from(reach[lane]), f64::from(plain[lane]));
            *bound = if plain > along { plain } else { along };
        }
        bounds
    }

    /// Visits the lanes of a block that can matter, lowest bound first.
    fn descend<S: Simd>(&mut self, simd: S, index: u32) {
        let bvh = self.surface.bvh();
        let block = &bvh.blocks[index as usize];
        let is_leaf = index >= bvh.first_leaf;
        simd.vectorize(
            #[inline(always)]
            || {
                let shape = if is_leaf { Shape::Triangle } else { Shape::Box };
                let mut bounds = self.lower_bounds(simd, block, shape);
                loop {
                    let lower = |a: usize, b: usize| if bounds[b] < bounds[a] { b } else { a };
                    let lane = (1..WIDTH).fold(0, lower);
                    let bound = std::mem::replace(&mut bounds[lane], f64::INFINITY);
                    if bound > self.cutoff || bound == f64::INFINITY {
                        return;
                    } else if is_leaf {
                        self.offer(block.links[lane]);
                    } else {
                        self.descend(simd, block.links[lane]);
                    }
                }
            },
        );
    }
}

/// Whether float32 can hardly tell a leaf's faces apart from this local distance.
#[inline(always)]
pub fn is_remote(distance: f32, leaf: &Block) -> bool {
    distance > FAR_SLACKS * leaf.slack
}

/// Whether a point is so far from the whole mesh that no float32 traversal need begin.
#[inline(always)]
pub fn is_far(surface: &Surface, point: Vec3) -> bool {
    (point - surface.bounds.centre()).max_abs() > FAR_DIAGONALS * surface.diagonal
}

/// The nearest face of a far point, unless that is beyond `max_distance`.
#[inline(never)]
pub fn nearest<S: Simd>(simd: S, surface: &Surface, point: Vec3, max_distance: f64) -> Best {
    let space = surface.space;
    let distance = (point - surface.bounds.centre()).length();
    let rounding = 32.0 * f64::EPSILON * distance;
    if distance - surface.diagonal - rounding > max_distance {
        return Best::NONE;
    }
    let position = space.position(point);
    let cutoff = max_distance * space.scale;
    let local = LocalPoint::new(position);
    let mut far = Far { surface, point, position, local, cutoff, best: Best::NONE };
    if rounding > surface.diagonal {
        // Even float64 can hardly tell one face from another.
        (0..surface.triangles.len() as u32).for_each(|face| far.offer(face));
    } else {
        far.descend(simd, 0);
    }
    far.best
}
