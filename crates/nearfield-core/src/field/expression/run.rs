//! Runs the steps of an expression on blocks of points, in SIMD. field.cu repeats each step.

use fearless_simd::prelude::*;
use fearless_simd::{Level, f64x8};

use super::{Op, Program, SNAP_REACH, Step};
use crate::geometry::elementary::{atan2, cos, each, exp, ln, sin};

/// The points that go through each step together.
const BLOCK: usize = 128;

type Slot = [f64; BLOCK];

impl Program {
    /// `leaves` holds the values of the first leaf at all the points, then those of the second.
    pub(super) fn run(&self, level: Level, points: &[[f64; 3]], leaves: &[f64], out: &mut [f64]) {
        let mut stack = vec![[0.0; BLOCK]; self.height];
        for (first, out) in (0..).step_by(BLOCK).zip(out.chunks_mut(BLOCK)) {
            let mut top = 0;
            let count = out.len();
            for &step in &self.steps {
                top -= step.op.operands();
                let slots = &mut stack[top..];
                let which = step.number as usize;
                match step.op {
                    Op::Number => slots[0].fill(step.number),
                    Op::Coordinate => {
                        let slots = slots[0].iter_mut().zip(&points[first..]);
                        slots.for_each(|(slot, point)| *slot = point[which]);
                    }
                    Op::Leaf => slots[0][..count]
                        .copy_from_slice(&leaves[which * points.len() + first..][..count]),
                    _ => dispatch!(level, simd => apply(simd, step, slots, count)),
                }
                top += 1;
            }
            for (out, &value) in out.iter_mut().zip(&stack[0]) {
                *out = if value.is_nan() { f64::NAN } else { value };
            }
        }
    }
}

/// Replaces the first `count` values of the first slot by the result of a step.
#[inline(always)]
fn apply<S: Simd>(simd: S, step: Step, slots: &mut [Slot], count: usize) {
    let zero = f64x8::splat(simd, 0.0);
    let (one, nan) = (zero + 1.0, zero + f64::NAN);
    macro_rules! map {
        (|$($name:ident),+| $value:expr) => {
            for at in (0..count).step_by(8) {
                let mut operands = slots.iter();
                $(let Some($name) = operands.next() else { return };
                let $name = f64x8::from_slice(simd, &$name[at..at + 8]);)+
                slots[0][at..at + 8].copy_from_slice(&$value.to_array());
            }
        };
    }
    match step.op {
        Op::Number | Op::Coordinate | Op::Leaf => {}
        Op::Negate => map!(|a| -a),
        Op::Abs => map!(|a| a.abs()),
        Op::Sign => map!(|a| a.simd_gt(0.0).select(one, a.simd_lt(0.0).select(-one, a))),
        Op::Floor => map!(|a| a.floor()),
        Op::Round => map!(|a| (a - a.floor()).simd_ge(0.5).select(a.floor() + 1.0, a.floor())),
        Op::Snap => map!(|a| {
            let whole = (a + 0.5).floor();
            (a - whole).abs().simd_le(whole.abs() * SNAP_REACH).select(whole, a)
        }),
        Op::Sqrt => map!(|a| a.sqrt()),
        Op::WholePower => map!(|a| whole_power(a, step.number as u32)),
        Op::Exp => map!(|a| exp(a)),
        Op::Ln => map!(|a| ln(a)),
        Op::Sin => map!(|a| sin(a)),
        Op::Cos => map!(|a| cos(a)),
        Op::Tan => map!(|a| sin(a) / cos(a)),
        Op::Asin => map!(|a| atan2(a, ((one - a) * (one + a)).sqrt())),
        Op::Acos => map!(|a| atan2(((one - a) * (one + a)).sqrt(), a)),
        Op::Tanh => map!(|a| each(a, libm::tanh)),
        Op::Add => map!(|a, b| a + b),
        Op::Multiply => map!(|a, b| a * b),
        Op::Divide => map!(|a, b| a / b),
        Op::Modulo => map!(|a, b| f64x8::from_fn(simd, |lane| modulo(a[lane], b[lane]))),
        Op::Power => map!(|a, b| f64x8::from_fn(simd, |lane| libm::pow(a[lane], b[lane]))),
        Op::Min => map!(|a, b| a.simd_lt(b).select(a, b.simd_le(a).select(b, nan))),
        Op::Max => map!(|a, b| a.simd_gt(b).select(a, b.simd_ge(a).select(b, nan))),
        Op::Atan2 => map!(|a, b| atan2(a, b)),
        Op::SmoothMin => map!(|a, b, width| {
            let least = a.simd_lt(b).select(a, b.simd_le(a).select(b, nan));
            let overlap = width - (a - b).abs();
            let least =
                overlap.simd_gt(0.0).select(least - overlap / width * overlap * 0.25, least);
            width.is_nan().select(nan, least)
        }),
    }
}

/// The exact remainder, moved to the side of `b`.
#[inline(always)]
fn modulo(a: f64, b: f64) -> f64 {
    let rest = a % b;
    if rest != 0.0 && (rest < 0.0) != (b < 0.0) { rest + b } else { rest.copysign(b) }
}

/// By squaring, from the highest bit of a positive `exponent` down.
#[inline(always)]
pub fn whole_power<T: Copy + std::ops::Mul<Output = T>>(base: T, exponent: u32) -> T {
    let mut power = base;
    for bit in (0..exponent.ilog2()).rev() {
        power = power * power;
        if exponent >> bit & 1 != 0 {
            power = power * base;
        }
    }
    power
}
