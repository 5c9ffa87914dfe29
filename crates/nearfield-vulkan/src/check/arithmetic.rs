//! Finds which of a device's float64 operations are correctly rounded. Vulkan promises that of none.
//!
//! Random operands would miss an error of a small fraction of a unit. So these also have quotients
//! and roots that lie as near to a tie as any can, exact ties, cancellation, subnormals and the like.

use std::f64::consts::PI;

use fastrand::Rng;
use nearfield_core::geometry::Vec3;

use super::failure;
use crate::driver::Result;
use crate::gpu::Call;
use crate::job::{Job, Todo};
use crate::shaders::Arithmetic;
use crate::shaders::constants::{NATIVE_IF_MODERATE, RESULTS};

/// In the order of their bits, and of the first results.
const OPERATIONS: [&str; 5] = ["add", "mul", "div", "sqrt", "fma"];
const ALL_OPERATIONS: u32 = (1 << OPERATIONS.len()) - 1;
/// The operands of each random kind.
const ROUNDS: usize = 2048;

pub fn operation_names(native: u32) -> Vec<&'static str> {
    (0..).zip(OPERATIONS).filter(|(bit, _)| native >> bit & 1 == 1).map(|own| own.1).collect()
}

/// Settles which operations are the device's own. It fails if not even integers give the CPU's bits.
pub fn arithmetic(call: Call<'_>) -> Result<()> {
    let operands = &operands(&mut Rng::with_seed(0), ROUNDS);
    let offered = if call.context.info.has_float64 { ALL_OPERATIONS } else { 0 };
    let mut native = sound_operations(call, operands, offered, 0)?;
    if native != Some(offered) && offered != 0 {
        let moderate = sound_operations(call, operands, offered, NATIVE_IF_MODERATE)?;
        if moderate.unwrap_or(0).count_ones() > native.unwrap_or(0).count_ones() {
            native = moderate.map(|own| own | NATIVE_IF_MODERATE);
        }
    }
    let native = native.ok_or_else(|| failure(call.context, "float64 operations in integers"))?;
    call.context.set_native(native);
    Ok(())
}

/// Those of the `native` operations with which every result is right, under a `condition`. `None`
/// if some are wrong even with none.
fn sound_operations(
    call: Call<'_>,
    operands: &[Vec3],
    mut native: u32,
    condition: u32,
) -> Result<Option<u32>> {
    loop {
        call.context.set_native(if native == 0 { 0 } else { native | condition });
        match wrong_results(call, operands)? {
            0 => return Ok(Some(native)),
            _ if native == 0 => return Ok(None),
            // Each is right alone, so the compiler has contracted or folded some.
            wrong if wrong & native == 0 => native = 0,
            wrong => native &= !wrong,
        }
    }
}

/// The twin of arithmetic.comp.
fn results(Vec3 { x: a, y: b, z: c }: Vec3) -> [f64; RESULTS] {
    let narrowed = if a.is_nan() { 0 } else { (a as f32).to_bits() };
    let alone = [a + b, a * b, a / b, a.sqrt(), a.mul_add(b, c)];
    let together = [a * b + c, a + b - a - b, a * 0.0 + 0.0, a / PI];
    let converted = [f64::from_bits(narrowed.into()), (a.to_bits() as i64 >> 1) as f64];
    let mut all = alone.into_iter().chain(together).chain(converted);
    std::array::from_fn(|_| all.next().expect("there are so many results"))
}

/// A bit for each result that differs from the CPU's for some operands.
fn wrong_results(call: Call<'_>, operands: &[Vec3]) -> Result<u32> {
    let job = &mut Job::new(call);
    let on_gpu = job.upload(operands.len(), |row| operands[row])?.input();
    let found = job.array::<[f64; RESULTS]>(operands.len())?;
    let arguments = Arithmetic { operands: on_gpu, results: found.output().cast() };
    // SAFETY: the job's arrays have these rows.
    unsafe { job.launch(Todo::Count(operands.len()), arguments) }?;
    let found = job.fetch(found)?;
    job.finish()?;
    let wrong = |(found, &operands): (&[f64; RESULTS], _)| {
        let differs =
            |(a, b): (f64, f64)| a.to_bits() != b.to_bits() && !(a.is_nan() && b.is_nan());
        let pairs = found.iter().copied().zip(results(operands));
        pairs.zip(0..).map(|(pair, bit)| u32::from(differs(pair)) << bit).sum::<u32>()
    };
    Ok(job.read(found).iter().zip(operands).map(wrong).fold(0, |all, own| all | own))
}

fn operands(rng: &mut Rng, rounds: usize) -> Vec<Vec3> {
    let tiny = f64::from_bits(1);
    let special = [0.0, tiny, f64::MIN_POSITIVE, 1.0, 1.5, f64::MAX, f64::INFINITY, f64::NAN];
    let special = [special, special.map(|value| -value)].concat();
    let n = special.len();
    let triple = |at: usize| [at % n, at / n % n, at / n / n].map(|at| special[at]);
    let mut all: Vec<_> = (0..n.pow(3)).map(triple).collect();
    for _ in 0..rounds {
        let [a, b] = [(); 2].map(|()| number(rng, 1000..1050, 52));
        let near = |value: f64, rng: &mut Rng| f64::from_bits(value.to_bits() ^ rng.u64(..4));
        all.extend([
            [(); 3].map(|()| f64::from_bits(rng.u64(..))),
            [(); 3].map(|()| number(rng, 960..1090, 52)),
            // Short significands give exact results and ties.
            [(); 3].map(|()| number(rng, 995..1050, 27)),
            [a, near(-a, rng), b],
            [a, b, near(-a * b, rng)],
            // These results are subnormal, or nearly overflow.
            [number(rng, 0..3, 52), number(rng, 0..3, 52), a],
            [number(rng, 0..40, 52), b, number(rng, 0..40, 52)],
            [number(rng, 2030..2047, 52), b, number(rng, 2040..2047, 52)],
            // These are about the least and the greatest that count as moderate.
            [(); 3].map(|()| number(rng, 620..628, 52)),
            [number(rng, 620..628, 52), number(rng, 1419..1427, 52), a],
            // These are subnormal in float32.
            [number(rng, 870..900, 25), a, b],
            hard_quotient(rng),
            [hard_square(rng), a, b],
        ]);
    }
    all.into_iter().map(Vec3::from).collect()
}

/// With a biased exponent in this range, and so many random bits after the point.
fn number(rng: &mut Rng, exponents: std::ops::Range<u64>, bits: u32) -> f64 {
    let fraction = rng.u64(..1 << bits) << (52 - bits);
    f64::from_bits(u64::from(rng.bool()) << 63 | rng.u64(exponents) << 52 | fraction)
}

/// Whole numbers with `a 2^54 = b q + r`, for an odd q of 54 bits and a small r. So `a / b` is
/// within 2^-100 of a tie.
fn hard_quotient(rng: &mut Rng) -> [f64; 3] {
    loop {
        let (b, rest) = (rng.u64(1 << 52..1 << 53) | 1, rng.i64(-8..8) | 1);
        // Each of Newton's steps doubles the right bits of an inverse modulo 2^64.
        let inverse = (0..5).fold(b, |x, _| x.wrapping_mul(2u64.wrapping_sub(b.wrapping_mul(x))));
        let tie = inverse.wrapping_mul(-rest as u64) % (1 << 54);
        if tie >= 1 << 53 {
            let a = (i128::from(b) * i128::from(tie) + i128::from(rest)) >> 54;
            return [a as f64, b as f64, 0.0];
        }
    }
}

/// A number that differs very little from the square of an odd q of 54 bits, which is a tie.
fn hard_square(rng: &mut Rng) -> f64 {
    let rest: i128 = 1 + 8 * rng.i128(-4096..4096);
    // Hensel's lifting gives a root of that modulo 2^55.
    let lift = |root: i128, bit: u32| root + (((root * root - rest) >> bit & 1) << (bit - 1));
    let root = (3..55).fold(1, lift);
    let tie = root.max((1 << 54) - root);
    (tie * tie - rest) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hard_operands_tell_a_result_that_is_good_to_80_bits_from_the_right_one() {
        let rng = &mut Rng::with_seed(1);
        let is_near_tie = |value: f64, error: f64| {
            let unit = value.next_up() - value;
            (error.abs() / unit - 0.5).abs() < 2f64.powi(-30)
        };
        for _ in 0..100 {
            let ([a, b, _], square) = (hard_quotient(rng), hard_square(rng));
            assert!(is_near_tie(a / b, (a / b).mul_add(-b, a) / b));
            let root = square.sqrt();
            assert!(is_near_tie(root, root.mul_add(-root, square) / (2.0 * root)));
        }
    }
}
