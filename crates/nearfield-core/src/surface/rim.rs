//! The part of a winding number that comes from a mesh being open.
//!
//! Hang a curtain from the unbalanced edges down to z = -infinity, and the mesh is closed. The
//! winding number of the two together is the count of crossings along +z, which never meets the
//! curtain. The mesh's own is that count less the curtain's solid angle: a sum over the rim alone,
//! with nothing approximated.
//!
//! Half the solid angle of the strip under an edge is the argument of a complex number. These are
//! multiplied, and half turns are counted, so one arctangent serves the whole rim. The products run
//! in [`RUNS`] fixed runs, which makes the result the same bits on every device.

use std::f64::consts::PI;

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8, u64x8};

use crate::elementary::upper_angle;
use crate::geometry::{Bounds, Vec3};

/// The number of runs that the rim is cut into.
pub const RUNS: usize = 8;
/// The steps between two rescalings of a product; each grows it by less than a factor of three.
pub const RESCALE_STEPS: usize = 256;
/// An angle this close to a half turn is one, so that a winding number of just 0.5 reads as that.
pub const SNAP: f64 = 1.0 / (1u64 << 40) as f64;
/// A vertex straight above or below the query is moved aside by this share of its distance, the
/// same way as [`crate::geometry::crossing`] breaks that tie.
pub const NUDGE: f64 = -SNAP * SNAP;

/// The unbalanced edges of a mesh, as runs of vertices that are walked side by side.
#[derive(Default)]
pub struct Rim {
    /// For each step the x, y and z of each run's vertex.
    pub steps: Vec<[[f64; RUNS]; 3]>,
    /// For each step a bit a run: whether an edge leads from the previous vertex to this one.
    pub joined: Vec<u8>,
}

impl Rim {
    /// Chains directed edges, of which as many enter as leave each vertex.
    pub(super) fn new(mut edges: Vec<(u32, u32)>, position: impl Fn(u32) -> Vec3) -> Self {
        if edges.is_empty() {
            return Self::default();
        }
        edges.sort_unstable();
        // The edges that leave a vertex are used in order, and counted at the first of them.
        let mut used = vec![0u32; edges.len()];
        let mut leave = |vertex: u32| {
            let first = edges.partition_point(|edge| edge.0 < vertex);
            let edge = edges.get(first + *used.get(first)? as usize).filter(|e| e.0 == vertex)?;
            used[first] += 1;
            Some(edge.1)
        };
        let mut path = Vec::new();
        for &(start, _) in &edges {
            let mut next = leave(start);
            path.extend(next.map(|_| (start, false)));
            while let Some(vertex) = next {
                path.push((vertex, true));
                next = leave(vertex);
            }
        }

        let run_length = (path.len() - 1).div_ceil(RUNS);
        let mut rim =
            Self { steps: vec![[[0.0; RUNS]; 3]; run_length + 1], joined: vec![0; run_length + 1] };
        for (step, [x, y, z]) in rim.steps.iter_mut().enumerate() {
            for run in 0..RUNS {
                let (vertex, joined) = *path.get(run * run_length + step).unwrap_or(&path[0]);
                [x[run], y[run], z[run]] = position(vertex).to_array();
                rim.joined[step] |= u8::from(joined) << run;
            }
        }
        rim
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
        let (re, im, angle, half_turns) = simd.vectorize(
            #[inline(always)]
            || {
                let Angle { re, im, half_turns } = self.curtain_angle(simd, point);
                (re[0], im[0], upper_angle(im, re)[0], half_turns[0])
            },
        );
        let rest = if im <= SNAP * re.abs() { f64::from(re < 0.0) } else { angle / PI };
        0.5 * ((2.0 * f64::from(crossings) - half_turns) - rest)
    }

    /// A bound on the gradient of the curtain's winding number within a box: by the Biot-Savart law,
    /// each edge's length over 4 pi times its squared distance. Infinite if the curtain may cut it.
    #[inline(always)]
    pub fn steepness<S: Simd>(&self, simd: S, bounds: Bounds) -> f64 {
        self.gradient_bound::<S, true>(simd, bounds)
    }

    /// The same bound for the mesh's own winding number, within a box that no face cuts.
    #[inline(always)]
    pub fn steepness_off_faces<S: Simd>(&self, simd: S, bounds: Bounds) -> f64 {
        self.gradient_bound::<S, false>(simd, bounds)
    }

    #[inline(always)]
    fn gradient_bound<S: Simd, const CURTAIN: bool>(&self, simd: S, bounds: Bounds) -> f64 {
        let (zero, min, max) =
            (f64x8::splat(simd, 0.0), bounds.min.to_array(), bounds.max.to_array());
        let mut sum = zero;
        for (ends, &joined) in self.steps.windows(2).zip(self.joined.iter().skip(1)) {
            let (mut length_sq, mut gap_sq, mut cuts) =
                (zero, zero, mask64x8::splat(simd, CURTAIN));
            for axis in 0..3 {
                let from = f64x8::load_array_ref(simd, &ends[0][axis]);
                let to = f64x8::load_array_ref(simd, &ends[1][axis]);
                let (past, short) = (from.min(to) - max[axis], -from.max(to) + min[axis]);
                let gap = past.max(short).max(0.0);
                cuts &= if axis == 2 { short.simd_le(0.0) } else { gap.simd_eq(0.0) };
                (length_sq, gap_sq) = (length_sq + (to - from) * (to - from), gap_sq + gap * gap);
            }
            let term = cuts.select(zero + f64::INFINITY, length_sq.sqrt() / gap_sq);
            sum += mask64x8::from_bitmask(simd, joined.into()).select(term, zero);
        }
        sum.reduce_sum() / (4.0 * PI)
    }

    /// Half the curtain's solid angle, in every lane.
    #[inline(always)]
    fn curtain_angle<S: Simd>(&self, simd: S, point: Vec3) -> Angle<S> {
        let zero = f64x8::splat(simd, 0.0);
        let none = Angle { re: zero + 1.0, im: zero, half_turns: zero };
        let (mut total, mut previous) = (none, Vertex::new(simd, &self.steps[0], point));
        for step in 1..self.steps.len() {
            let vertex = Vertex::new(simd, &self.steps[step], point);
            let joined = mask64x8::from_bitmask(simd, self.joined[step].into());
            total = total.plus(previous.angle_to(vertex, joined).rescaled());
            if step % RESCALE_STEPS == 0 {
                total = total.rescaled();
            }
            previous = vertex;
        }
        total = total.rescaled();
        total = total.plus(total.rotated::<4>());
        total = total.plus(total.rotated::<2>());
        total.plus(total.rotated::<1>())
    }
}

/// A vertex as seen from the query. It projects stereographically to `(x, y) * factor / weight`.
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
struct Angle<S: Simd> {
    re: f64x8<S>,
    im: f64x8<S>,
    half_turns: f64x8<S>,
}

impl<S: Simd> Angle<S> {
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
