//! The operators and functions of an expression, as steps.

use std::f64::consts::{E, LN_2, LN_10, PI};
use std::ops::RangeInclusive;

use fearless_simd::Level;

use super::{Op, Program, Step};

/// The steps that leave one value on the stack.
#[derive(Clone, Debug, PartialEq)]
pub struct Code(pub Vec<Step>);

/// Whole powers up to this are taken by multiplying.
const MAX_WHOLE_POWER: f64 = 64.0;

impl Code {
    pub fn of(op: Op, number: f64) -> Self {
        Self(vec![Step { op, number }])
    }

    pub fn number(number: f64) -> Self {
        Self::of(Op::Number, number)
    }

    fn as_number(&self) -> Option<f64> {
        let [Step { op: Op::Number, number }] = self.0[..] else { return None };
        Some(number)
    }

    /// Adds a step, and does it at once if all its operands are numbers.
    fn step(mut self, op: Op, number: f64) -> Self {
        let is_constant = self.0.iter().all(|step| step.op == Op::Number);
        self.0.push(Step { op, number });
        if !is_constant {
            return self;
        }
        let mut value = [0.0];
        Program { steps: self.0, height: 3 }.run(Level::baseline(), &[[0.0; 3]], &[], &mut value);
        Self::number(value[0])
    }

    pub fn then(self, op: Op) -> Self {
        self.step(op, 0.0)
    }

    pub fn with(mut self, op: Op, other: Self) -> Self {
        // A square has a tighter range than a product.
        if op == Op::Multiply && self == other {
            return self.step(Op::WholePower, 2.0);
        }
        self.0.extend(other.0);
        self.then(op)
    }

    pub fn power(self, exponent: Self) -> Self {
        match exponent.as_number() {
            Some(0.5) => self.then(Op::Sqrt),
            Some(n) if n.fract() == 0.0 && (1.0..=MAX_WHOLE_POWER).contains(&n.abs()) => {
                let power = self.step(Op::WholePower, n.abs());
                if n > 0.0 { power } else { Self::number(1.0).with(Op::Divide, power) }
            }
            _ => self.with(Op::Power, exponent),
        }
    }

    fn negated(self) -> Self {
        self.then(Op::Negate)
    }
}

/// What a name means without brackets after it, unless it is a leaf's.
pub fn value(name: &str) -> Option<Code> {
    Some(match name {
        "x" => Code::of(Op::Coordinate, 0.0),
        "y" => Code::of(Op::Coordinate, 1.0),
        "z" => Code::of(Op::Coordinate, 2.0),
        "pi" => Code::number(PI),
        "e" => Code::number(E),
        _ => return None,
    })
}

/// Whether a name is a coordinate's, a constant's or a function's.
pub fn is_reserved(name: &str) -> bool {
    value(name).is_some() || function(name).is_some()
}

/// How a function is made of its arguments.
#[derive(Clone, Copy)]
pub enum Function {
    Step(Op),
    One(fn(Code) -> Code),
    Two(fn(Code, Code) -> Code),
    Three(fn(Code, Code, Code) -> Code),
    /// Joins two or more.
    Fold(Op),
    Length,
}

pub const FUNCTIONS: [(&str, Function); 28] = [
    ("abs", Function::Step(Op::Abs)),
    ("acos", Function::Step(Op::Acos)),
    ("asin", Function::Step(Op::Asin)),
    ("atan", Function::One(|a| a.with(Op::Atan2, Code::number(1.0)))),
    ("atan2", Function::Two(|y, x| y.with(Op::Atan2, x))),
    ("ceil", Function::One(|a| a.negated().then(Op::Floor).negated())),
    ("clamp", Function::Three(|a, low, high| a.with(Op::Max, low).with(Op::Min, high))),
    ("cos", Function::Step(Op::Cos)),
    ("exp", Function::Step(Op::Exp)),
    ("floor", Function::Step(Op::Floor)),
    ("hypot", Function::Length),
    ("length", Function::Length),
    ("ln", Function::Step(Op::Ln)),
    ("log", Function::Step(Op::Ln)),
    ("log10", Function::One(|a| logarithm(a, LN_10))),
    ("log2", Function::One(|a| logarithm(a, LN_2))),
    ("max", Function::Fold(Op::Max)),
    ("min", Function::Fold(Op::Min)),
    ("mod", Function::Two(|a, b| a.with(Op::Modulo, b))),
    ("pow", Function::Two(Code::power)),
    ("round", Function::Step(Op::Round)),
    ("sign", Function::Step(Op::Sign)),
    ("sin", Function::Step(Op::Sin)),
    ("smax", Function::Three(|a, b, k| smooth_min(a.negated(), b.negated(), k).negated())),
    ("smin", Function::Three(smooth_min)),
    ("sqrt", Function::Step(Op::Sqrt)),
    ("tan", Function::Step(Op::Tan)),
    ("tanh", Function::Step(Op::Tanh)),
];

/// It is exact at the powers of the base.
fn logarithm(a: Code, ln_base: f64) -> Code {
    a.then(Op::Ln).with(Op::Divide, Code::number(ln_base)).then(Op::Snap)
}

fn smooth_min(a: Code, b: Code, width: Code) -> Code {
    Code([a.0, b.0, width.0].concat()).then(Op::SmoothMin)
}

pub fn function(name: &str) -> Option<Function> {
    FUNCTIONS.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
}

impl Function {
    /// How many arguments it takes.
    pub fn takes(self) -> RangeInclusive<usize> {
        match self {
            Self::Step(_) | Self::One(_) => 1..=1,
            Self::Two(_) => 2..=2,
            Self::Three(_) => 3..=3,
            Self::Fold(_) | Self::Length => 2..=usize::MAX,
        }
    }

    /// `None` for the wrong number of arguments.
    pub fn call(self, arguments: Vec<Code>) -> Option<Code> {
        if !self.takes().contains(&arguments.len()) {
            return None;
        }
        let mut all = arguments.into_iter();
        match self {
            Self::Step(op) => Some(all.next()?.then(op)),
            Self::One(make) => Some(make(all.next()?)),
            Self::Two(make) => Some(make(all.next()?, all.next()?)),
            Self::Three(make) => Some(make(all.next()?, all.next()?, all.next()?)),
            Self::Fold(op) => all.reduce(|a, b| a.with(op, b)),
            Self::Length => {
                let squares = all.map(|a| a.step(Op::WholePower, 2.0));
                Some(squares.reduce(|a, b| a.with(Op::Add, b))?.then(Op::Sqrt))
            }
        }
    }
}
