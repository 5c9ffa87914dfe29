//! The error bounds that make float32 culling conservative in a cloud's BVH.
//!
//! Nearby queries share an anchor. Each coordinate is subtracted from it in float64 and then
//! rounded to float32. That keeps the order of numbers, so a box is never farther than its points.
//!
//! Let u = 2^-24, d a true distance, and a the query's distance from the anchor. Rounding the query
//! errs by u a, the point by u (a + d), their difference by u d, and the squares by 2u d. Squares
//! that underflow lose less than 2^-62. So a float32 distance is within `4u d + 2u a + 2^-62` of
//! the float64 one, whose own error is 10^8 times less.
//!
//! If a point has the float32 distance x, then any that float64 finds as near has a float32 distance
//! below `x (1 + 9u) + s`, with `s = 5u a + 2^-60`. As `(y + s)^2 <= y^2 (1 + e) + s^2 (1 + 1 / e)`
//! for any e, its square is below `x^2 GROWTH + a^2 SLACK + FLOOR`, with e = 2^-14 and room for the
//! roundings of that sum. The same holds where x is a float64 radius.

/// The factor on a squared distance.
pub const GROWTH: f32 = 1.0 + 1.0 / (1 << 13) as f32;
/// The factor on a query's squared distance from the anchor.
pub const SLACK: f32 = 1.0 / (1 << 27) as f32;
/// The least margin.
pub const FLOOR: f32 = 1.0 / (1u128 << 104) as f32;
/// Queries farther than this from the anchor are left to float64, so that no square overflows.
pub const FARTHEST: f64 = (1u64 << 60) as f64;
