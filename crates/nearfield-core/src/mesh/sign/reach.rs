//! Finds each face's reach: the distance within which the winding number crosses no half-integer.
//!
//! What a hole adds to the number is the solid angle of a surface that spans it. A small hole's is
//! bounded by its area, once a ball about it is kept out of reach. The large holes' share is
//! estimated at the middle of some faces, and the Biot-Savart law bounds its gradient from there: an
//! edge adds at most its length over 4 pi times its squared distance.

use std::f64::consts::PI;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use fearless_simd::Level;

use super::Side;
use crate::bvh::mesh::OrientedBox;
use crate::cpu::{SimdLevel, all_faces_within};
use crate::geometry::{Bounds, Vec3};
use crate::mesh::winding::patches::Patches;
use crate::mesh::{Edge, Goal, SOLIDS, Stitched, Surface, Winding};
use crate::runtime::prelude::*;

/// The most edges of a small hole.
const MAX_SMALL_HOLE_EDGES: usize = 16;
/// The most that one small hole adds beyond the ball about it.
const SMALL_SHARE: f64 = 0.08;
/// How closely the share of the large holes is estimated.
const TOLERANCE: f64 = 0.02;
/// A flaw is bounded once for all that lies in a ball, if it is this many radii from its centre.
const FAR_RADII: f64 = 3.0;

#[derive(Clone, Copy)]
struct Ball {
    centre: Vec3,
    radius: f64,
}

impl Ball {
    fn around(points: impl Iterator<Item = Vec3> + Clone) -> Self {
        let centre = Bounds::around(points.clone()).centre();
        let radius_sq = points.map(|point| (point - centre).length_sq()).fold(0.0, f64::max);
        Self { centre, radius: radius_sq.sqrt() }
    }

    /// A ball about the same faces whose centre is within this one, which holds them too.
    fn holding(self, inner: Self) -> Self {
        if (inner.centre - self.centre).length() <= self.radius { inner } else { self }
    }
}

/// A part of the boundary. Lengths and areas are divided by 4 pi.
#[derive(Clone, Copy)]
enum Flaw {
    /// An edge of a large hole.
    Edge { ball: Ball, length: f64 },
    /// A small hole, or the band between a crack's edge and where it lies once that is closed. No
    /// point within reach comes nearer to its ball than the `clearance`.
    Hole { ball: Ball, area: f64, clearance: f64 },
}

impl Flaw {
    /// `on_mesh` is a point of a face at its border.
    fn hole(corners: &[Vec3], on_mesh: Vec3) -> Self {
        let fan = corners
            .windows(2)
            .map(|ends| (ends[0] - corners[0]).cross(ends[1] - corners[0]).length());
        let area = fan.sum::<f64>() / (8.0 * PI);
        let ball = Ball::around(corners.iter().copied().chain([on_mesh]));
        Self::Hole { ball, area, clearance: (area / SMALL_SHARE).sqrt().max(0.25 * ball.radius) }
    }
}

/// Bounds on what some flaws add to the winding number about a ball.
#[derive(Clone, Copy)]
struct Sums {
    /// A bound on the large holes' gradient at its centre, and the least distance to their edges.
    slope: f64,
    gap: f64,
    /// A bound on what the small holes add at any point whose closest face is in it.
    small: f64,
}

impl Sums {
    /// Adds a flaw at this `distance` from the centre. The slope and the gap hold within `spread` of it.
    #[inline(always)]
    fn add(&mut self, flaw: &Flaw, distance: f64, radius: f64, spread: f64) {
        match *flaw {
            Flaw::Edge { ball, length } => {
                let gap = distance - ball.radius - spread;
                (self.slope, self.gap) = (self.slope + length / (gap * gap), self.gap.min(gap));
            }
            Flaw::Hole { ball, area, clearance } => {
                // A point is no farther from its closest face than from the hole's border.
                let gap = clearance.max(0.5 * (distance - radius - 3.0 * ball.radius));
                self.small += area / (gap * gap).max(f64::MIN_POSITIVE);
            }
        }
    }

    /// How far from the centre the large holes' share changes by less than `margin`.
    fn radius(self, margin: f64) -> f64 {
        if margin > 0.0 && self.gap > 0.0 { margin / (self.slope + margin / self.gap) } else { 0.0 }
    }
}

struct BvhDescent<'a> {
    surface: &'a Surface,
    large_holes: Patches,
    level: Level,
    reaches: &'a [AtomicU16],
}

impl BvhDescent<'_> {
    /// Settles the faces below a block. `far` holds at any centre within `outer`, for all the flaws
    /// but the `near` ones.
    fn settle(&self, block: u32, outer: Ball, near: &[Flaw], far: Sums) {
        checkpoint();
        let bvh = self.surface.bvh();
        let space = self.surface.space;
        let node = &bvh.blocks[block as usize];
        let is_leaf = block >= bvh.first_leaf;
        let lane = |(lane, link): (usize, u32)| {
            let ball = if is_leaf {
                Ball::around(self.surface.triangles[link as usize].corners.into_iter())
            } else {
                let bounds = OrientedBox::of(node, lane);
                let rounding = 1e-5 * (bounds.centre - node.anchor.into()).length();
                let centre = space.origin + bounds.centre / space.scale;
                let radius = (1.001 * bounds.radius() + rounding) / space.scale;
                Ball { centre, radius: radius + 8.0 * f64::EPSILON * centre.max_abs() }
            };
            let ball = outer.holding(ball);
            let distance = |flaw: &Flaw| {
                let (Flaw::Edge { ball: own, .. } | Flaw::Hole { ball: own, .. }) = flaw;
                ((own.centre - ball.centre).length(), own.radius)
            };
            let mut sums = far;
            near.iter().for_each(|flaw| sums.add(flaw, distance(flaw).0, ball.radius, 0.0));
            let wanted = if is_leaf {
                0.0
            } else if link >= bvh.first_leaf {
                0.75
            } else {
                0.5
            };
            if let Some(reach) = self.reach(ball, sums, wanted) {
                let settle = &mut |face: u32| self.reaches[face as usize].store(reach, Relaxed);
                return if is_leaf { settle(link) } else { bvh.for_each_face(link, settle) };
            }
            if !is_leaf {
                let mut far = far;
                let mut still_near = Vec::with_capacity(near.len().min(256));
                for flaw in near {
                    match distance(flaw) {
                        (distance, radius) if distance - radius > FAR_RADII * ball.radius => {
                            far.add(flaw, distance, ball.radius, ball.radius);
                        }
                        _ => still_near.push(*flaw),
                    }
                }
                self.settle(link, ball, &still_near, far);
            }
        };
        if node.links[0] < bvh.first_leaf && !is_leaf || near.len() > 4096 {
            node.used_links().collect::<Vec<_>>().into_par_iter().enumerate().for_each(lane);
        } else {
            node.used_links().enumerate().for_each(lane);
        }
    }

    /// The reach of the faces in a ball, if that is more than the `wanted` share of its radius.
    fn reach(&self, ball: Ball, sums: Sums, wanted: f64) -> Option<u16> {
        let beyond = |margin: f64| {
            Some(sums.radius(margin - sums.small) - ball.radius)
                .filter(|&reach| reach > wanted * ball.radius)
        };
        let mut reach = beyond(0.5 - TOLERANCE)?;
        if !self.large_holes.roots.is_empty() {
            let goal = Goal::Within(TOLERANCE);
            let number = dispatch!(self.level, simd => self.large_holes.number(simd, SOLIDS, ball.centre, 0, goal));
            reach = beyond(0.5 - TOLERANCE - (number - number.round()).abs())?;
        }
        Some(farthest(self.surface).min(Side::reach(reach * self.surface.space.scale)))
    }
}

/// The largest reach. From far enough away all faces tie, and the nearest says nothing.
fn farthest(surface: &Surface) -> u16 {
    Side::reach(surface.diagonal * surface.space.scale)
}

/// The flaws of the solids, and what spans their large holes.
fn flaws(mesh: Stitched<'_>, winding: &Winding) -> (Vec<Flaw>, Patches) {
    let weights = &winding.weights;
    let of_solids = |mut edges: Vec<Edge>| {
        edges.retain(|edge| weights[edge.face()].group == SOLIDS);
        edges
    };
    let on_mesh = |corner: usize| mesh.triangles[corner / 3].corners[corner % 3];
    let (mut flaws, mut large) = (Vec::new(), Vec::new());
    if !mesh.seams.is_empty() {
        for edge in of_solids(mesh.topology.boundary(weights)) {
            let [from, to] = [edge.start(), edge.reversed().start()];
            let band = [on_mesh(from), on_mesh(to), mesh.position(to), mesh.position(from)];
            flaws.extend(
                (band[0] != band[3] || band[1] != band[2]).then(|| Flaw::hole(&band, band[0])),
            );
        }
    }
    let loops = mesh.loops(&of_solids(mesh.boundary(weights)), weights);
    for edges in loops.iter() {
        let corners: Vec<Vec3> = edges.iter().map(|edge| mesh.position(edge.start())).collect();
        if edges.len() <= MAX_SMALL_HOLE_EDGES {
            flaws.push(Flaw::hole(&corners, on_mesh(edges[0].start())));
            continue;
        }
        for (&from, &to) in corners.iter().zip(corners.iter().cycle().skip(1)) {
            let ball = Ball::around([from, to].into_iter());
            flaws.push(Flaw::Edge { ball, length: ball.radius / (2.0 * PI) });
        }
        large.push(edges);
    }
    (flaws, Patches::spanning(mesh, large.into_iter(), weights))
}

/// The reach of each face.
pub fn reaches(surface: &Surface, winding: &Winding) -> Vec<AtomicU16> {
    let is_closed = winding.boundary_edges(SOLIDS) == 0;
    let start = if is_closed { farthest(surface) } else { 0 };
    let reaches = collect_large(surface.triangles.par_iter().map(|_| AtomicU16::new(start)));
    if is_closed {
        return reaches;
    }
    let (flaws, large_holes) = flaws(surface.stitched(), winding);
    let level = SimdLevel::for_building();
    let everywhere = Ball { centre: surface.bounds.centre(), radius: f64::INFINITY };
    let nothing = Sums { slope: 0.0, gap: f64::INFINITY, small: 0.0 };
    BvhDescent { surface, large_holes, level, reaches: &reaches }
        .settle(0, everywhere, &flaws, nothing);

    flaws.par_iter().with_checkpoints().for_each(|flaw| {
        let Flaw::Hole { ball, clearance, .. } = *flaw else { return };
        let kept_out = ball.radius + clearance;
        let limit = |face: u32| {
            let distance = surface.triangles[face as usize].closest(ball.centre).distance;
            let reach = Side::reach((distance - kept_out).max(0.0) * surface.space.scale);
            reaches[face as usize].fetch_min(reach, Relaxed);
            true
        };
        dispatch!(level, simd => all_faces_within(simd, surface, ball.centre, 2.0 * kept_out + ball.radius, limit));
    });
    reaches
}
