//! The nearest face: float32 shortlists the faces that could be it, and float64 picks one.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::shortlists::list_then_decide;
use super::walk::{Stack, Visitor, lanes, walk};
use super::winding::winding_number;
use super::{far, scores};
use crate::backend::{NO_FACE, Search, is_inside};
use crate::geometry::{Foot, Vec3};
use crate::surface::Surface;
use crate::tree::local::{GROWTH, LocalPoint};
use crate::tree::{Block, NO_LINK};

/// The state of a run of queries. Each starts at the leaf that was best for the one before.
struct Shortlist<'a> {
    surface: &'a Surface,
    max_distance: f64,
    stack: Stack,
    best_leaf: u32,
}

/// The search for one query, in local units.
struct Nearest<'a> {
    point: LocalPoint,
    /// No less than the distance to the nearest face.
    upper: f32,
    /// No more than the distance to any face that is listed.
    lower: f32,
    faces: &'a mut Vec<u32>,
    first_face: usize,
    first_leaf: u32,
    best_leaf: u32,
}

impl<S: Simd> Visitor<S> for Nearest<'_> {
    #[inline(always)]
    fn score(&self, simd: S, node: &Block) -> f32x16<S> {
        scores::box_distance_sq(simd, node, &self.point)
    }

    #[inline(always)]
    fn cutoff(&self) -> f32 {
        (self.upper * GROWTH).powi(2)
    }

    #[inline(always)]
    fn skips(&self, block: u32) -> bool {
        block == self.first_leaf
    }

    #[inline(always)]
    fn visit(&mut self, simd: S, block: u32, leaf: &Block) {
        let distance_sq = scores::triangle_distance_sq(simd, leaf, &self.point);
        if distance_sq.simd_gt((self.upper * GROWTH + leaf.slack).powi(2)).all_true() {
            return;
        }
        let least = distance_sq.reduce_min().sqrt();
        let upper = (least + leaf.slack) * GROWTH;
        if upper < self.upper {
            (self.upper, self.best_leaf) = (upper, block);
        }
        if upper < self.lower {
            self.faces.truncate(self.first_face);
        }
        self.lower = self.lower.min((least - leaf.slack) * (2.0 - GROWTH));
        for lane in lanes(distance_sq, (self.upper * GROWTH + leaf.slack).powi(2)) {
            self.faces.push(leaf.links[lane]);
        }
    }
}

impl<'a> Shortlist<'a> {
    fn new(surface: &'a Surface, max_distance: f64) -> Self {
        Self { surface, max_distance, stack: Stack::new(), best_leaf: NO_LINK }
    }

    /// Appends every face that may be the nearest to `point` and within reach.
    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, point: Vec3, faces: &mut Vec<u32>) {
        let tree = &self.surface.tree;
        let local = LocalPoint::new(tree.space.position(point));
        let Some(point) = local.filter(|_| !far::is_far(self.surface, point)) else {
            return far::list(simd, self.surface, point, self.max_distance, faces);
        };
        let upper = tree.space.bound(self.max_distance);
        let (first_face, first_leaf) = (faces.len(), self.best_leaf);
        let (lower, best_leaf) = (f32::INFINITY, first_leaf);
        let mut nearest = Nearest { point, upper, lower, faces, first_face, first_leaf, best_leaf };
        if let Some(leaf) = tree.blocks.get(first_leaf as usize) {
            nearest.visit(simd, first_leaf, leaf);
        }
        walk(simd, tree, &mut self.stack, &mut nearest);
        self.best_leaf = nearest.best_leaf;
    }
}

/// The nearest of the faces that float64 has tried for a point; of equals, the lowest.
#[derive(Clone, Copy)]
pub struct Best {
    face: u32,
    foot: Foot,
}

impl Best {
    pub const NONE: Self =
        Self { face: NO_FACE, foot: Foot { distance: f64::INFINITY, feature: 0 } };

    #[inline(always)]
    pub fn consider(&mut self, face: u32, foot: Foot) {
        if (foot.distance, face) < (self.foot.distance, self.face) {
            *self = Self { face, foot };
        }
    }

    /// The signed distance and the face, if that is within reach.
    #[inline(always)]
    pub fn answer<S: Simd>(
        self,
        simd: S,
        surface: &Surface,
        point: Vec3,
        search: Search,
    ) -> Option<(f64, u32)> {
        let Self { face, foot } = self;
        if face == NO_FACE || foot.distance > search.max_distance {
            return None;
        }
        let negative = surface.is_negative(search.sign, point, face, foot);
        let negative = negative.unwrap_or_else(|| is_inside(winding_number(simd, surface, point)));
        Some((if negative { -foot.distance } else { foot.distance }, face))
    }
}

/// Passes `found` the position, signed distance and face of each of a run of usable points that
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
    let mut shortlist = Shortlist::new(surface, search.max_distance);
    // A point where many faces nearly tie is costly, and tends to come many times over.
    let is_repeat = |at: usize| at > 0 && points[at] == points[at - 1];
    let mut answer = None;
    list_then_decide(
        surface,
        points.len(),
        #[inline(always)]
        |at, faces| {
            if !is_repeat(at) {
                shortlist.add(simd, points[at], faces);
            }
        },
        #[inline(always)]
        |at, faces| {
            if !is_repeat(at) {
                let mut best = Best::NONE;
                for &face in faces {
                    best.consider(face, surface.faces[face as usize].triangle.foot(points[at]));
                }
                answer = best.answer(simd, surface, points[at], search);
            }
            if let Some((distance, face)) = answer {
                found(at, distance, face);
            }
        },
    );
}
