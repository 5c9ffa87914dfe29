//! The float32 space of a BVH, and the error bounds that make culling in it conservative.
//!
//! Let u = 2^-24, d the true distance from the query to a lane's geometry, and R the largest
//! distance from the block's anchor to that geometry. The query is then within d + R of the anchor.
//!
//! | Step | Error, at most |
//! |---|---|
//! | `(high - anchor) + low` | 2u (d + R), and 4u^2 of the anchor's length |
//! | Three rounded axes, three dot products, fused or not, and their offsets | 9u (d + 2R) |
//! | A triangle's rounded shape, and its nearest point by a quotient good to 4u | 5u d + 33u R |
//! | Or: fitting a box to float32 corners, and subtracting its half sizes | u d + 28u R |
//! | The sum of squares | 2u d |
//!
//! The total is below 18u d + 53u R. A root and the few roundings of a cut-off add 6u d; the float64
//! routines err some 10^8 times less. So a float32 distance is within `32u d + 64u R` of the float64
//! one, on either side. The first term is [`GROWTH`] and the second is [`LocalSpace::slack`].
//!
//! A ray that starts at x from the anchor reaches the geometry within x + R. By the same steps each
//! of its coordinates there errs by less than `16u (x + R)`: [`RAY_MARGIN`] and the slack cover it.

use crate::geometry::{Bounds, SHORTEST_LENGTH, Vec3};

const ROUNDING: f64 = 1.0 / (1u64 << 24) as f64;
/// The factor that covers the error in proportion to a distance.
pub const GROWTH: f32 = (1.0 + 32.0 * ROUNDING) as f32;
/// The share of a ray's distance from a block by which its boxes are widened.
pub const RAY_MARGIN: f32 = (32.0 * ROUNDING) as f32;
/// The smallest slope of a ray. It is so far below the rounding error that it may stand for zero.
pub const MIN_RAY_SLOPE: f32 = 1.0 / (1u64 << 40) as f32;
/// The largest local coordinate of a query. Sums of squares stay finite below it.
pub const FARTHEST: f64 = (1u64 << 60) as f64;
/// A local distance that no query within [`FARTHEST`] exceeds.
pub const UNBOUNDED: f32 = (4.0 * FARTHEST) as f32;
/// The binary logarithm of a mesh's size in local units, rounded down.
pub const LOCAL_SIZE_BITS: i32 = 24;

/// A shift and a scale by a power of two, which bring a mesh into float32's range.
#[derive(Clone, Copy, Debug)]
pub struct LocalSpace {
    /// The point of the input that becomes the origin.
    pub origin: Vec3,
    /// Local units for one unit of the input.
    pub scale: f64,
}

/// A position in local space, as a float32 and its rounding error.
#[derive(Clone, Copy, Debug)]
pub struct LocalPoint {
    high: [f32; 3],
    low: [f32; 3],
}

impl LocalSpace {
    /// The space for a mesh within `bounds`, whose bulk lies about `origin`.
    pub fn new(origin: Vec3, bounds: Bounds) -> Self {
        let size = bounds.size().max_abs().max(SHORTEST_LENGTH);
        Self { origin, scale: libm::scalbn(1.0, LOCAL_SIZE_BITS - libm::ilogb(size)) }
    }

    /// A position of the input, in local space.
    #[inline(always)]
    pub fn position(&self, point: Vec3) -> Vec3 {
        (point - self.origin) * self.scale
    }

    /// A local distance that is no smaller than this distance of the input, or [`UNBOUNDED`].
    #[inline(always)]
    pub fn bound(&self, distance: f64) -> f32 {
        ((distance * self.scale) as f32 * GROWTH).min(UNBOUNDED)
    }

    /// The error that does not grow with distance, for geometry within `reach` of `anchor`. It
    /// includes the lengths whose squares underflow, in float32 and in float64.
    pub fn slack(&self, anchor: Vec3, reach: f64) -> f64 {
        let underflow = 1.0 / FARTHEST + 8.0 * SHORTEST_LENGTH * self.scale;
        64.0 * ROUNDING * (reach + ROUNDING * anchor.length()) + underflow
    }
}

impl LocalPoint {
    /// The origin of local space.
    pub const ORIGIN: Self = Self { high: [0.0; 3], low: [0.0; 3] };

    /// Splits a local position; `None` beyond [`FARTHEST`].
    #[inline(always)]
    pub fn new(position: Vec3) -> Option<Self> {
        let high = position.to_f32();
        (position.max_abs() <= FARTHEST)
            .then(|| Self { high, low: (position - high.into()).to_f32() })
    }

    /// The float32 and its rounding error.
    #[inline(always)]
    pub fn parts(&self) -> [[f32; 3]; 2] {
        [self.high, self.low]
    }

    /// The position relative to a block's anchor.
    #[inline(always)]
    pub fn relative_to(&self, anchor: &[f32; 3]) -> [f32; 3] {
        let axis = |i: usize| (self.high[i] - anchor[i]) + self.low[i];
        [axis(0), axis(1), axis(2)]
    }
}
