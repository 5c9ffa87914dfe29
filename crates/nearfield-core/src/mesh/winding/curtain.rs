//! Exact winding numbers of an open mesh, from its boundary alone.
//!
//! The curtain is the boundary extruded to z = -infinity, and it closes the mesh. The winding
//! number of the two together is the count of crossings along +z, which never meets the curtain.
//! The mesh's own is that count less the curtain's solid angle: a sum over the boundary alone.
//!
//! Half the solid angle of the strip under an edge is the argument of a complex number. These are
//! multiplied, and half turns are counted, so one arctangent serves the whole boundary. The
//! products run in [`RUNS`] fixed runs, which makes the result the same bits on every device.

use std::f64::consts::PI;

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8, u64x8};

use crate::geometry::Vec3;
use crate::geometry::elementary::upper_angle;

/// The number of runs that the boundary is cut into.
pub const RUNS: usize = 8;
/// The steps between two rescalings of a product; each grows it by less than a factor of three.
pub const RESCALE_STEPS: usize = 256;
/// An angle this close to a half turn is one, so that a winding number of just 0.5 reads as that.
pub const SNAP: f64 = 1.0 / (1u64 << 40) as f64;
/// A vertex straight above or below the query is moved aside by this share of its distance, the
/// same way as [`crate::geometry::crossing`] breaks that tie.
pub const NUDGE: f64 = -SNAP * SNAP;

/// The boundary of a mesh, as runs of vertices with one run in each lane.
#[derive(Default)]
pub struct BoundaryLoops {
    /// For each step the x, y and z of each run's vertex.
    pub steps: Vec<[[f64; RUNS]; 3]>,
    /// For each step a bit a run: whether an edge leads from the previous vertex to this one.
    pub joined: Vec<u8>,
}

impl BoundaryLoops {
    /// Each loop is given by its vertices, with none twice.
    pub(crate) fn new<L: Iterator<Item = Vec3>>(loops: impl Iterator<Item = L>) -> Self {
        let mut path = Vec::new();
        for vertices in loops {
            let first = path.len();
            path.extend(vertices.enumerate().map(|(at, vertex)| (vertex, at > 0)));
            path.push((path[first].0, true));
        }
        if path.is_empty() {
            return Self::default();
        }
        let run_length = (path.len() - 1).div_ceil(RUNS);
        let mut boundary =
            Self { steps: vec![[[0.0; RUNS]; 3]; run_length + 1], joined: vec![0; run_length + 1] };
        for (step, [x, y, z]) in boundary.steps.iter_mut().enumerate() {
            for run in 0..RUNS {
                let (vertex, joined) = *path.get(run * run_length + step).unwrap_or(&path[0]);
                [x[run], y[run], z[run]] = vertex.to_array();
                boundary.joined[step] |= u8::from(joined) << run;
            }
        }
        boundary
    }

    /// Whether the mesh is closed.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// The winding number at `point`, given the signed count of crossings above it.
    #[inline(always)]
    pub fn winding_number<S: Simd>(&self, simd: S, point: Vec3, crossings: i32) -> f64 {
        if self.is_empty() {
            return crossings.into();
        }
        self.less_curtain(simd, point, crossings)
    }

    #[inline(never)]
    fn less_curtain<S: Simd>(&self, simd: S, point: Vec3, crossings: i32) -> f64 {
        simd.vectorize(
            #[inline(always)]
            || self.curtain_angle(simd, point).taken_from(crossings),
        )
    }

    /// Half the solid angle of the curtain under each run.
    #[inline(always)]
    fn curtain_angle<S: Simd>(&self, simd: S, point: Vec3) -> Angle<S> {
        let (mut total, mut previous) =
            (Angle::zero(simd), Vertex::new(simd, &self.steps[0], point));
        for step in 1..self.steps.len() {
            let vertex = Vertex::new(simd, &self.steps[step], point);
            let joined = mask64x8::from_bitmask(simd, self.joined[step].into());
            total = total.plus(previous.angle_to(vertex, joined).rescaled());
            if step % RESCALE_STEPS == 0 {
                total = total.rescaled();
            }
            previous = vertex;
        }
        total
    }
}

/// Adds half the solid angle of the curtain under a triangle's edges, in each lane.
#[inline(always)]
pub(super) fn add_triangles<S: Simd>(
    simd: S,
    total: Angle<S>,
    [a, b, c]: &[[[f64; RUNS]; 3]; 3],
    point: Vec3,
) -> Angle<S> {
    let (a, b, c) =
        (Vertex::new(simd, a, point), Vertex::new(simd, b, point), Vertex::new(simd, c, point));
    let all = mask64x8::splat(simd, true);
    let first_two = a.angle_to(b, all).rescaled().plus(b.angle_to(c, all).rescaled());
    total.plus(first_two.plus(c.angle_to(a, all).rescaled())).rescaled()
}

/// A vertex relative to the query. It projects stereographically to `(x, y) * factor / weight`.
#[derive(Clone, Copy)]
struct Vertex<S: Simd> {
    x: f64x8<S>,
    y: f64x8<S>,
    factor: f64x8<S>,
    weight: f64x8<S>,
}

impl<S: Simd> Vertex<S> {
    #[inline(always)]
    fn new(simd: S, [x, y, z]: &[[f64; RUNS]; 3], point: Vec3) -> Self {
        let x = f64x8::load_array_ref(simd, x) - point.x;
        let y = f64x8::load_array_ref(simd, y) - point.y;
        let z = f64x8::load_array_ref(simd, z) - point.z;
        let x = (x.simd_eq(0.0) & y.simd_eq(0.0)).select(z.abs() * NUDGE, x);
        let radius_sq = x * x + y * y;
        // The weight is length - z. Above the query that cancels, and equals radius^2 / sum.
        let (sum, above) = ((radius_sq + z * z).sqrt() + z.abs(), z.simd_gt(0.0));
        let one = f64x8::splat(simd, 1.0);
        Self { x, y, factor: above.select(sum, one), weight: above.select(radius_sq, sum) }
    }

    /// Half the solid angle of the strip under the edge to `next`, or zero where not `joined`.
    #[inline(always)]
    fn angle_to(self, next: Self, joined: mask64x8<S>) -> Angle<S> {
        let product = self.y * next.x;
        let area =
            self.x.mul_add_precise(next.y, -product) + (-self.y).mul_add_precise(next.x, product);
        let tie_break = self.y.simd_eq(next.y).select(next.x - self.x, self.y - next.y);
        let side = area.simd_eq(0.0).select(tie_break, area);

        let factor = self.factor * next.factor;
        let re = self.weight * next.weight + factor * (self.x * next.x + self.y * next.y);
        let im = factor * area.abs();
        // A query on the edge itself sees no angle.
        let counts = joined & !(re.simd_eq(0.0) & im.simd_eq(0.0));
        let zero = f64x8::splat(re.token(), 0.0);
        let clockwise = counts & side.simd_lt(0.0);
        Angle {
            re: counts.select(clockwise.select(-re, re), zero + 1.0),
            im: counts.select(im, zero),
            half_turns: clockwise.select(zero - 1.0, zero),
        }
    }
}

/// Some half turns, plus the argument of a complex number whose `im` has no sign bit.
#[derive(Clone, Copy)]
pub(super) struct Angle<S: Simd> {
    re: f64x8<S>,
    im: f64x8<S>,
    half_turns: f64x8<S>,
}

impl<S: Simd> Angle<S> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        let zero = f64x8::splat(simd, 0.0);
        Self { re: zero + 1.0, im: zero, half_turns: zero }
    }

    /// The winding number: `crossings` less the curtains' angles in all the lanes.
    #[inline(always)]
    pub fn taken_from(self, crossings: i32) -> f64 {
        let mut total = self.rescaled();
        total = total.plus(total.rotated::<4>());
        total = total.plus(total.rotated::<2>());
        let Self { re, im, half_turns } = total.plus(total.rotated::<1>());
        let snaps = im[0] <= SNAP * re[0].abs();
        let rest = if snaps { f64::from(re[0] < 0.0) } else { upper_angle(im, re)[0] / PI };
        0.5 * ((2.0 * f64::from(crossings) - half_turns[0]) - rest)
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        let re = self.re * other.re - self.im * other.im;
        let im = self.re * other.im + self.im * other.re;
        // The sign bit also catches two exact half turns, whose product has an `im` of -0.0.
        let (wraps, half_turns) = (im.is_sign_negative(), self.half_turns + other.half_turns);
        Self {
            re: wraps.select(-re, re),
            im: im.abs(),
            half_turns: wraps.select(half_turns + 1.0, half_turns),
        }
    }

    /// The same angle, scaled by a power of two so that the larger part lies from 1 to 2.
    #[inline(always)]
    fn rescaled(self) -> Self {
        let exponent = self.re.abs().max(self.im).to_bits() & (0x7ff << 52);
        let scale = f64x8::from_bits(u64x8::splat(exponent.token(), 0x7fe << 52) - exponent);
        Self { re: self.re * scale, im: self.im * scale, ..self }
    }

    #[inline(always)]
    fn rotated<const BY: usize>(self) -> Self {
        Self {
            re: self.re.rotate_elements_left::<BY>(),
            im: self.im.rotate_elements_left::<BY>(),
            half_turns: self.half_turns.rotate_elements_left::<BY>(),
        }
    }
}
