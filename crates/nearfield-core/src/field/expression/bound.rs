//! The range of an expression over a box, by interval arithmetic.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use super::run::whole_power;
use super::{Op, Program, Step};
use crate::field::{Interval, Region};
use crate::geometry::elementary::LARGEST_ANGLE;

/// Far more than the relative error of any function, on any device.
const ROUNDING: f64 = 1e-13;

impl Program {
    pub(super) fn bound(
        &self,
        region: Region,
        leaf: impl Fn(usize) -> Interval,
        stack: &mut Vec<Interval>,
    ) -> Interval {
        stack.clear();
        for &step in &self.steps {
            let top = stack.len() - step.op.operands();
            let which = step.number as usize;
            let range = match step.op {
                Op::Number => Interval::new(step.number, step.number),
                Op::Coordinate => Interval::new(region.min[which], region.max[which]),
                Op::Leaf => leaf(which),
                _ => apply(step, &stack[top..]),
            };
            if !range.is_known() {
                return Interval::UNKNOWN;
            }
            stack.truncate(top);
            stack.push(range);
        }
        stack[0]
    }
}

/// Allows for a function that is not rounded correctly.
fn loose(range: Interval) -> Interval {
    let margin = |end: f64| (end.abs() * ROUNDING + f64::MIN_POSITIVE).min(f64::MAX);
    let (low, high) = (range.low.min(f64::MAX / 2.0), range.high.max(f64::MIN / 2.0));
    if range.is_known() { Interval::new(low - margin(low), high + margin(high)) } else { range }
}

fn apply(step: Step, operands: &[Interval]) -> Interval {
    let (a, b) = (operands[0], operands[1 % operands.len()]);
    match step.op {
        Op::Number | Op::Coordinate | Op::Leaf => a,
        Op::Negate => -a,
        Op::Abs => a.abs(),
        Op::Sign => a.map(|a| if a == 0.0 { a } else { a.signum() }),
        Op::Floor => a.map(f64::floor),
        Op::Round => a.map(|a| a.floor() + f64::from(a - a.floor() >= 0.5)),
        Op::Snap => loose(a),
        Op::Sqrt => a.map(f64::sqrt),
        Op::WholePower => {
            let base = if step.number % 2.0 == 0.0 { a.abs() } else { a };
            base.map(|base| whole_power(base, step.number as u32))
        }
        Op::Exp => not_negative(loose(a.map(libm::exp))),
        Op::Ln => loose(a.map(libm::log)),
        Op::Sin => wave(a, libm::sin, FRAC_PI_2),
        Op::Cos => wave(a, libm::cos, 0.0),
        Op::Tan => wave(a, libm::sin, FRAC_PI_2) / wave(a, libm::cos, 0.0),
        Op::Asin => loose(a.map(libm::asin)),
        Op::Acos => loose(a.map(libm::acos)),
        Op::Tanh => loose(a.map(libm::tanh)),
        Op::Add => a + b,
        Op::Multiply => a * b,
        Op::Divide => a / b,
        Op::Modulo => modulo(a, b),
        Op::Power if a.low > 0.0 || (a.low == 0.0 && b.low > 0.0) => {
            not_negative(loose(a.corners(b, libm::pow)))
        }
        Op::Power => Interval::UNKNOWN,
        Op::Min => a.corners(b, f64::min),
        Op::Max => a.corners(b, f64::max),
        Op::Atan2 if b.low <= 0.0 && a.contains(0.0) => loose(Interval::new(-PI, PI)),
        Op::Atan2 => loose(a.corners(b, libm::atan2)),
        Op::SmoothMin => {
            let width = operands[2];
            let low = smooth_min(a.low, b.low, width.high);
            let ends = Interval::around([low, smooth_min(a.high, b.high, width.low)]);
            ends.padded(ROUNDING * (a.reach() + b.reach() + width.reach()))
        }
    }
}

fn not_negative(range: Interval) -> Interval {
    Interval::new(range.low.max(0.0), range.high)
}

fn smooth_min(a: f64, b: f64, width: f64) -> f64 {
    let overlap = width - (a - b).abs();
    a.min(b) - if overlap > 0.0 { overlap / width * overlap * 0.25 } else { 0.0 }
}

/// The range of a sine or a cosine, which has a crest at `crest`.
fn wave(angle: Interval, function: fn(f64) -> f64, crest: f64) -> Interval {
    if angle.reach() > LARGEST_ANGLE {
        let is_finite = angle.reach().is_finite();
        return if is_finite { Interval::new(-1.0, 1.0) } else { Interval::UNKNOWN };
    }
    let wide = angle.padded(1e-8);
    let passes = |at: f64| ((wide.low - at) / TAU).ceil() <= ((wide.high - at) / TAU).floor();
    let ends = angle.map(function).padded(ROUNDING);
    let low = if passes(crest + PI) { -1.0 } else { ends.low.max(-1.0) };
    Interval::new(low, if passes(crest) { 1.0 } else { ends.high.min(1.0) })
}

fn modulo(a: Interval, b: Interval) -> Interval {
    let count = loose(a / b).map(f64::floor);
    let margin = ROUNDING * (a.reach() + b.reach());
    if !(count.reach() + margin).is_finite() {
        Interval::UNKNOWN
    } else if count.low == count.high {
        (a + -(b * count)).padded(margin)
    } else {
        Interval::around([0.0, b.low, b.high])
    }
}
