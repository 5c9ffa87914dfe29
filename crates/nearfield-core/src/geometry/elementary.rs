//! SIMD sine, cosine, exponential, logarithm and arctangent, with the same bits on every device.
//!
//! Each reduces its argument and sums a Taylor series, by plain operations in a fixed order that
//! elementary.cuh repeats. They err by under four units in the last place.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, LOG2_E, PI, SQRT_2};

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u64x8};

/// Sines and cosines of larger arguments are left to each device's library.
pub const LARGEST_ANGLE: f64 = 1e6;
/// Pi / 2 in three parts. The first two have 33 bits, so their multiples are exact.
pub const QUARTER_TURN: [f64; 3] =
    [1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21];
/// The logarithm of 2 in two parts, the first of 32 bits.
pub const LN_2: [f64; 2] = [0.6931471803691238, 1.9082149292705877e-10];
/// The arctangents of 1/4, 2/4, 3/4 and 1.
pub const ARCTANGENTS: [f64; 4] =
    [0.24497866312686414, 0.4636476090008061, 0.6435011087932844, FRAC_PI_4];
/// Adding this to a small whole number leaves that number in the lowest bits.
const SHIFT: f64 = (1u64 << 52) as f64;

/// 1 / n! for each n.
pub const BY_FACTORIAL: [f64; 18] = {
    let (mut table, mut factorial, mut n) = ([1.0; 18], 1.0, 1);
    while n < table.len() {
        factorial *= n as f64;
        table[n] = 1.0 / factorial;
        n += 1;
    }
    table
};

/// The sum of `coefficient(n) * x^n` for n below `TERMS`.
#[inline(always)]
fn series<S: Simd, const TERMS: usize>(
    x: f64x8<S>,
    coefficient: impl Fn(usize) -> f64,
) -> f64x8<S> {
    let mut sum = f64x8::splat(x.token(), coefficient(TERMS - 1));
    for n in (0..TERMS - 1).rev() {
        sum = sum * x + coefficient(n);
    }
    sum
}

/// Applies a scalar function to each lane.
#[inline(always)]
pub fn each<S: Simd>(x: f64x8<S>, function: impl Fn(f64) -> f64) -> f64x8<S> {
    f64x8::load_array(x.token(), x.to_array().map(function))
}

/// The sine of `x` plus 0 or 1 `quarters` of a turn.
#[inline(always)]
fn turned_sine<S: Simd>(x: f64x8<S>, quarters: f64, beyond: fn(f64) -> f64) -> f64x8<S> {
    let count = (x * FRAC_2_PI).round_ties_even();
    let rest = ((x - count * QUARTER_TURN[0]) - count * QUARTER_TURN[1]) - count * QUARTER_TURN[2];
    let square = -(rest * rest);
    let sine = rest + rest * square * series::<S, 8>(square, |n| BY_FACTORIAL[2 * n + 3]);
    let cosine = series::<S, 9>(square, |n| BY_FACTORIAL[2 * n]);
    let quadrant = (count + (quarters + 1.5 * SHIFT)).to_bits();
    let value = (quadrant & 1).simd_eq(0).select(sine, cosine);
    let value = (quadrant & 2).simd_eq(0).select(value, -value);
    let is_large = x.abs().simd_gt(LARGEST_ANGLE);
    if is_large.any_true() { is_large.select(each(x, beyond), value) } else { value }
}

/// The sine.
#[inline(always)]
pub fn sin<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    turned_sine(x, 0.0, libm::sin)
}

/// The cosine.
#[inline(always)]
pub fn cos<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    turned_sine(x, 1.0, libm::cos)
}

/// Two to the power of a whole number from -1022 to 1023.
#[inline(always)]
fn power_of_two<S: Simd>(exponent: f64x8<S>) -> f64x8<S> {
    f64x8::from_bits((exponent + (SHIFT + 1023.0)).to_bits() << 52)
}

/// The exponential.
#[inline(always)]
pub fn exp<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let limit = f64x8::splat(x.token(), 750.0);
    let x = x.simd_gt(limit).select(limit, x.simd_lt(-limit).select(-limit, x));
    let count = (x * LOG2_E).round_ties_even();
    let rest = (x - count * LN_2[0]) - count * LN_2[1];
    let half = (count * 0.5).floor();
    series::<S, 14>(rest, |n| BY_FACTORIAL[n]) * power_of_two(half) * power_of_two(count - half)
}

/// The natural logarithm.
#[inline(always)]
pub fn ln<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let zero = f64x8::splat(x.token(), 0.0);
    let is_tiny = x.simd_lt(f64::MIN_POSITIVE);
    let bits: u64x8<S> = is_tiny.select(x * SHIFT, x).to_bits();
    let exponent = f64x8::from_bits((bits >> 52) | SHIFT.to_bits()) - (SHIFT + 1023.0);
    let exponent = is_tiny.select(exponent - 52.0, exponent);
    let fraction = f64x8::from_bits((bits & ((1 << 52) - 1)) | 1f64.to_bits());
    let is_high = fraction.simd_gt(SQRT_2);
    let exponent = is_high.select(exponent + 1.0, exponent);
    let excess = is_high.select(fraction * 0.5, fraction) - 1.0;
    // ln(1 + e) = 2 artanh(r) with r = e / (2 + e), and 2r = e - r e.
    let ratio = excess / (excess + 2.0);
    let square = ratio * ratio;
    let tail = square * series::<S, 10>(square, |n| 2.0 / (2 * n + 3) as f64);
    let value = exponent * LN_2[0] + ((excess - ratio * (excess - tail)) + exponent * LN_2[1]);
    let edge = x.simd_eq(0.0).select(zero - f64::INFINITY, x.sqrt());
    (x.simd_gt(0.0) & x.simd_lt(f64::INFINITY)).select(value, edge)
}

/// The angle of (x, y) for `y >= 0`, where the larger magnitude lies from 1e-290 to 1e300.
#[inline(always)]
pub fn upper_angle<S: Simd>(y: f64x8<S>, x: f64x8<S>) -> f64x8<S> {
    let (zero, is_steep) = (f64x8::splat(x.token(), 0.0), y.simd_gt(x.abs()));
    let (short, long) = (is_steep.select(x.abs(), y), is_steep.select(y, x.abs()));
    let (mut slope, mut base) = (zero, zero);
    for (n, arctangent) in ARCTANGENTS.into_iter().enumerate() {
        let is_past = short.simd_gt(long * (0.25 * n as f64 + 0.125));
        slope = is_past.select(zero + 0.25 * (n + 1) as f64, slope);
        base = is_past.select(zero + arctangent, base);
    }
    let rest = (short - slope * long) / (long + slope * short);
    let square = -(rest * rest);
    let angle =
        base + (rest + rest * square * series::<S, 8>(square, |n| 1.0 / (2 * n + 3) as f64));
    let angle = is_steep.select(-angle + FRAC_PI_2, angle);
    x.is_sign_negative().select(-angle + PI, angle)
}

/// The angle of (x, y), from -pi to pi.
#[inline(always)]
pub fn atan2<S: Simd>(y: f64x8<S>, x: f64x8<S>) -> f64x8<S> {
    let (zero, up, along) = (f64x8::splat(x.token(), 0.0), y.abs(), x.abs());
    let (one, long) = (zero + 1.0, up.simd_gt(along).select(up, along));
    let scale = long.simd_gt(1e290).select(one / SHIFT, one);
    let scale = long.simd_lt(1e-280).select(one * (SHIFT * SHIFT * SHIFT), scale);
    let is_endless = long.simd_eq(f64::INFINITY);
    let up = is_endless.select(up.simd_eq(long).select(one, zero), up * scale);
    let along = is_endless.select(along.simd_eq(long).select(one, zero), along * scale);
    let angle = upper_angle(up, long.simd_eq(0.0).select(one, along).copysign(x)).copysign(y);
    (x.is_nan() | y.is_nan()).select(zero + f64::NAN, angle)
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;

    use super::*;

    fn arguments() -> impl Iterator<Item = f64> {
        let edges = [0.0, 1.0, PI, FRAC_PI_2, 5e-324, 709.7, 745.0, f64::MAX, f64::INFINITY];
        let near = (0..40_000).map(|n| f64::from(n) * 3.1e-4);
        let wide = (-7000..7000).map(|n| 1.107f64.powi(n));
        edges.into_iter().chain(near).chain(wide).flat_map(|x| [x, -x]).chain([f64::NAN])
    }

    fn assert_close(found: f64, expected: f64, what: std::fmt::Arguments<'_>) {
        let ulp = expected.abs().next_up() - expected.abs();
        let same = found == expected || (found.is_nan() && expected.is_nan());
        assert!(same || (found - expected).abs() < 4.0 * ulp, "{what}: {found}, not {expected}");
    }

    #[test]
    fn they_are_within_four_units_of_the_library() {
        dispatch!(Level::new(), simd => for x in arguments() {
            let lanes = f64x8::splat(simd, x);
            assert_close(sin(lanes)[0], libm::sin(x), format_args!("sin {x}"));
            assert_close(cos(lanes)[0], libm::cos(x), format_args!("cos {x}"));
            assert_close(exp(lanes)[0], libm::exp(x), format_args!("exp {x}"));
            assert_close(ln(lanes)[0], libm::log(x), format_args!("ln {x}"));
            for y in [0.0, -0.0, 1.0, -3.7, 1e-310, 1e308, f64::INFINITY, f64::NAN] {
                let found = atan2(f64x8::splat(simd, y), lanes)[0];
                assert_close(found, libm::atan2(y, x), format_args!("atan2 {y} {x}"));
            }
        });
    }
}
