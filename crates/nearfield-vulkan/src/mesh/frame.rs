//! The float32 space of some faces, and the margins that make a rejection in it safe.
//!
//! A shift and a scale by a power of two bring the faces within 1 of the origin. A ray's direction
//! is 1 or -1 on its major axis, so a depth along the ray needs no quotient. The host moves its
//! start up to the faces, to within 4 of the origin, or knows that it misses.
//!
//! In units of 2^-23, with every step rounded the worse way: a corner's offset from the start errs
//! by 6, its depth by 4, and the offset less depth times slope by 17 in all. The float64 test may
//! itself be off by 4 more, or else the ray is not traced. [`FACE_MARGIN`] is 32, and also widens
//! the boxes.

use nearfield_core::geometry::{Bounds, Ray, SHORTEST_LENGTH, Vec3};

use crate::structure::Space;
use crate::trace::{NO_CUTOFF, Segment};

/// The most that a corner is off, as a ray sees it.
pub const FACE_MARGIN: f64 = 1.0 / (1 << 18) as f64;
/// A little more than any coordinate of a face.
const EDGE: f64 = 1.0625;
/// The share of its start's distance by which the float64 test may move a hit.
const BLUR: f64 = 64.0 * f64::EPSILON;

#[derive(Clone, Copy)]
pub struct Frame {
    space: Space,
}

/// How a ray relates to the faces of a frame.
pub enum Aim {
    Miss,
    /// It starts so far away that float64 itself may see it hit any of them.
    Anywhere,
    Along(Approach),
}

/// A ray's segment in a frame, and how to convert distances to its depths.
#[derive(Clone, Copy)]
pub struct Approach {
    pub segment: Segment,
    /// The distance along the ray at which the segment starts, and that of a unit of depth.
    skipped: f64,
    unit: f64,
}

impl Frame {
    pub fn new(bounds: Bounds) -> Self {
        Self { space: Space::around(bounds, |extent| extent.max(SHORTEST_LENGTH)) }
    }

    pub fn position(&self, point: Vec3) -> Vec3 {
        self.space.position(point)
    }

    /// For the part of a ray from `min_distance` on.
    pub fn aim(&self, ray: &Ray, min_distance: f64) -> Aim {
        let start = self.position(ray.origin);
        self.along(start, ray.direction, min_distance, BLUR * start.max_abs())
    }

    /// For the crossings along +z, whose test has exact signs however far the point is.
    pub fn aim_upwards(&self, point: Vec3) -> Aim {
        self.along(self.position(point), Vec3::AXES[2], 0.0, 0.0)
    }

    fn along(&self, start: Vec3, direction: Vec3, min_distance: f64, blur: f64) -> Aim {
        let major = direction.major_axis();
        let steepest = direction.max_abs();
        let slopes = direction / steepest;
        let depth = start.to_array()[major] * slopes.to_array()[major];
        let min_depth = min_distance * (steepest * self.space.scale);
        let skipped = (-EDGE - depth).max(min_depth);
        let depth = depth + min_depth;
        let mut moved = (start + slopes * skipped).to_array();
        moved[major] = depth.max(-EDGE) * slopes.to_array()[major];
        // It has at most twice the edge to go, at slopes of at most 1.
        if depth > EDGE + blur || Vec3::from(moved).max_abs() > 3.0 * EDGE + 2.0 * blur {
            return Aim::Miss;
        }
        if blur > FACE_MARGIN / 8.0 {
            return Aim::Anywhere;
        }
        let origin = Vec3::from(moved).to_f32();
        let direction = slopes.to_f32();
        // Rounding may bring a second slope to 1. Depths are to be those of the major axis.
        let mut direction = direction.map(|slope| slope.clamp((-1f32).next_up(), 1f32.next_down()));
        direction[major] = slopes.to_array()[major] as f32;
        let segment = Segment { origin, span: 4.0, direction, cutoff: NO_CUTOFF };
        let unit = 1.0 / (steepest * self.space.scale);
        Aim::Along(Approach { segment, skipped: skipped * unit, unit })
    }
}

impl Approach {
    /// The depth of a hit at this distance. Its error is within a key's margin.
    pub fn depth(&self, distance: f64) -> f64 {
        (distance - self.skipped) / self.unit
    }
}
