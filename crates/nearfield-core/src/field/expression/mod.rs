//! Expressions, compiled to the steps of a stack machine that every device runs alike.

mod bound;
mod functions;
mod parse;
mod run;

use std::ops::RangeInclusive;
use std::sync::Arc;

use bytemuck::NoUninit;

use super::{Descriptor, Field, Interval, Region, bound_by_batch};
use crate::backend::DeviceError;
use crate::cpu::SimdLevel;
use crate::geometry::Bounds;
pub use functions::is_reserved;

/// The most characters of an expression.
pub const MAX_CHARACTERS: usize = 16_384;
/// The deepest nesting of brackets, calls and powers, and the most values that wait on the stack.
pub const MAX_DEPTH: usize = 64;
/// The relative reach of [`Op::Snap`], which holds the rounding of a logarithm over a constant.
pub const SNAP_REACH: f64 = 1.5 * f64::EPSILON;

/// What a step does. The three groups take none, one, and two or three values from the stack, and
/// each step leaves one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, NoUninit)]
#[repr(u64)]
#[allow(missing_docs)]
pub enum Op {
    Number,
    /// The coordinate on the axis that the step's number names.
    Coordinate,
    /// The leaf that the step's number names.
    Leaf,

    Negate,
    Abs,
    Sign,
    Floor,
    Round,
    /// The whole number that is within rounding of a value, or else the value.
    Snap,
    Sqrt,
    /// To the power of the step's number, which is whole and positive.
    WholePower,
    Exp,
    Ln,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Tanh,

    Add,
    Multiply,
    Divide,
    Modulo,
    Power,
    Min,
    Max,
    Atan2,
    SmoothMin,
}

impl Op {
    /// Each in the order of its code.
    #[rustfmt::skip]
    pub const ALL: [Self; 28] = [
        Self::Number, Self::Coordinate, Self::Leaf, Self::Negate, Self::Abs, Self::Sign,
        Self::Floor, Self::Round, Self::Snap, Self::Sqrt, Self::WholePower, Self::Exp, Self::Ln,
        Self::Sin, Self::Cos, Self::Tan, Self::Asin, Self::Acos, Self::Tanh, Self::Add,
        Self::Multiply, Self::Divide, Self::Modulo, Self::Power, Self::Min, Self::Max, Self::Atan2,
        Self::SmoothMin,
    ];

    /// How many values it takes from the stack.
    fn operands(self) -> usize {
        [Self::Negate, Self::Add, Self::SmoothMin]
            .into_iter()
            .filter(|&first| self as u64 >= first as u64)
            .count()
    }
}

/// One step. The layout is that of `Step` in field.cu.
#[derive(Clone, Copy, Debug, PartialEq, NoUninit)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Step {
    pub op: Op,
    pub number: f64,
}

/// The steps of an expression, in postfix order.
#[derive(Clone, Debug)]
pub struct Program {
    /// The steps.
    pub steps: Vec<Step>,
    /// The most values that are on the stack at once.
    height: usize,
}

/// Where and why the text of an expression is faulty.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the expression is faulty at column {column}: {cause}")]
pub struct Fault {
    /// The character, counted from 1.
    pub column: usize,
    /// What is wrong there.
    pub cause: String,
}

/// An expression in x, y, z and other fields.
pub struct ExpressionField {
    program: Program,
    /// Those that the text uses.
    leaves: Vec<Arc<dyn Field>>,
    simd: SimdLevel,
}

impl ExpressionField {
    /// Compiles `text`, in which each of `named` may stand by its name.
    pub fn new(
        text: &str,
        named: &[(&str, Arc<dyn Field>)],
        simd: SimdLevel,
    ) -> Result<Self, Fault> {
        let names: Vec<&str> = named.iter().map(|leaf| leaf.0).collect();
        let (program, used) = parse::parse(text, &names)?;
        Ok(Self { program, leaves: used.iter().map(|&at| named[at].1.clone()).collect(), simd })
    }
}

impl Field for ExpressionField {
    fn evaluate(&self, points: &[[f64; 3]], values: &mut [f64]) {
        let mut leaves = vec![0.0; self.leaves.len() * points.len()];
        for (leaf, values) in self.leaves.iter().zip(leaves.chunks_mut(points.len().max(1))) {
            leaf.evaluate(points, values);
        }
        self.program.run(self.simd.level, points, &leaves, values);
    }

    fn bound(&self, region: Region) -> Option<RangeInclusive<f64>> {
        bound_by_batch(self, region)
    }

    fn extent(&self) -> Option<Region> {
        let extents = self.leaves.iter().filter_map(|leaf| leaf.extent());
        extents.map(Bounds::from).reduce(Bounds::union).map(Region::from)
    }

    fn bounds(&self, regions: &[Region], ranges: &mut [Interval]) -> Result<(), DeviceError> {
        let count = regions.len();
        let mut leaves = vec![Interval::UNKNOWN; self.leaves.len() * count];
        for (leaf, ranges) in self.leaves.iter().zip(leaves.chunks_mut(count.max(1))) {
            leaf.bounds(regions, ranges)?;
        }
        let mut stack = Vec::with_capacity(self.program.height);
        for (at, range) in ranges.iter_mut().enumerate() {
            *range = self.program.bound(regions[at], |leaf| leaves[leaf * count + at], &mut stack);
        }
        Ok(())
    }

    fn descriptor(&self) -> Descriptor<'_> {
        Descriptor::Expression(&self.program, &self.leaves)
    }
}
