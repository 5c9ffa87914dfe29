//! Results into the caller's arrays. Each is checked before the work, so a failure writes nothing.

use std::ops::RangeInclusive;

use nearfield_core::runtime::threads::Threads;
use rayon::prelude::*;

use super::{NEARFIELD_FLOAT32, NEARFIELD_FLOAT64, nearfield_array, with_type};
use crate::status::{Outcome, bad_argument};

/// About how many numbers a block of rows holds. A block is written a column at a time.
const BLOCK: usize = 2048;
/// Fewer numbers are not worth waking a thread.
const MIN_PARALLEL_LEN: usize = 1 << 17;

/// The results of a call that have the same number of rows.
#[derive(Clone, Copy)]
pub struct Results {
    pub rows: usize,
    /// The threads that write the results.
    pub threads: Threads,
}

/// An array that has the shape of a result and can hold its values, or none.
pub struct Output {
    array: Option<nearfield_array>,
    /// What is added to each whole number.
    base: i64,
    threads: Threads,
}

impl Results {
    pub fn reals(self, array: nearfield_array, name: &str, columns: usize) -> Outcome<Output> {
        let output = self.shaped(array, name, columns)?;
        if array.is_absent() || [NEARFIELD_FLOAT64, NEARFIELD_FLOAT32].contains(&array.r#type) {
            return Ok(output);
        }
        Err(bad_argument(format!("{name} must be NEARFIELD_FLOAT64 or NEARFIELD_FLOAT32")))
    }

    /// A list of counts, codes or flags.
    pub fn integers(
        self,
        array: nearfield_array,
        name: &str,
        range: RangeInclusive<i64>,
    ) -> Outcome<Output> {
        self.shaped(array, name, 1)?.holding(name, range)
    }

    /// Indices from `least`, which is -1 if one can be missing, to below `end`.
    pub fn indices(
        self,
        array: nearfield_array,
        name: &str,
        columns: usize,
        (least, end): (i64, usize),
    ) -> Outcome<Output> {
        let output = self.shaped(array, name, columns)?;
        let base = i64::from(array.base);
        Output { base, ..output }.holding(name, least + base..=(end as i64 - 1).max(least) + base)
    }

    /// Any numbers. For whole ones whose range only the result shows, [`Output::holding`] follows.
    pub fn shaped(self, array: nearfield_array, name: &str, columns: usize) -> Outcome<Output> {
        let Self { rows, threads } = self;
        if array.is_absent() {
            return Ok(Output { array: None, base: 0, threads });
        }
        let size = array.check(name)?;
        if (array.rows, array.columns) != (rows, columns) {
            let found = format!("{} x {}", array.rows, array.columns);
            return Err(bad_argument(format!("{name} must be {rows} x {columns}, not {found}")));
        }
        let mut axes = [(array.row_stride, rows), (array.column_stride, columns)]
            .map(|(stride, len)| (stride.unsigned_abs(), len));
        axes.sort_unstable();
        let nested = |span: usize, &(stride, len): &(usize, usize)| {
            (stride >= span).then(|| span + stride * (len - 1))
        };
        if rows > 0 && axes.iter().filter(|axis| axis.1 > 1).try_fold(size, nested).is_none() {
            return Err(bad_argument(format!(
                "{name} must have strides that keep its numbers apart"
            )));
        }
        Ok(Output { array: Some(array), base: 0, threads })
    }
}

// Each cast is needless for one of the types.
#[allow(clippy::unnecessary_cast)]
impl Output {
    pub fn is_wanted(&self) -> bool {
        self.array.is_some()
    }

    /// Fails unless the array's type holds all of a range.
    pub fn holding(self, name: &str, range: RangeInclusive<i64>) -> Outcome<Self> {
        let (least, most) = range.into_inner();
        let holds = |array: nearfield_array| match array.r#type {
            NEARFIELD_FLOAT32 => most.max(-least) <= 1 << f32::MANTISSA_DIGITS,
            code => with_type!(code, Number => {
                Number::MIN as i128 <= least.into() && Number::MAX as i128 >= most.into()
            }, _ => false),
        };
        if self.array.is_none_or(holds) {
            return Ok(self);
        }
        Err(bad_argument(format!("{name} must have a type that holds {least} to {most}")))
    }

    pub fn write_reals(&self, values: &[f64]) {
        match self.array.map(|array| array.r#type) {
            Some(NEARFIELD_FLOAT32) => self.write(values, |value| value as f32),
            _ => self.write(values, |value| value),
        }
    }

    pub fn write_integers<T: Copy + Sync>(&self, values: &[T], number: impl Fn(T) -> i64 + Sync) {
        with_type!(self.array.map_or(0, |array| array.r#type), Number => {
            self.write(values, |value| (number(value) + self.base) as Number)
        }, _ => ());
    }

    /// `N` is the array's type.
    fn write<T: Copy + Sync, N>(&self, values: &[T], number: impl Fn(T) -> N + Sync) {
        let Some(array) = self.array.as_ref().filter(|_| !values.is_empty()) else { return };
        let columns = array.columns;
        let rows = (BLOCK / array.columns).max(8);
        assert_eq!(values.len(), array.rows * columns);
        let write_block = |(block, values): (usize, &[T])| {
            for column in 0..columns {
                for (row, values) in (block * rows..).zip(values.chunks_exact(columns)) {
                    let place = array.address::<N>(row, column);
                    // SAFETY: the caller vouches for each number of the array, and none overlap.
                    unsafe { place.write_unaligned(number(values[column])) };
                }
            }
        };
        let in_parallel = || values.par_chunks(rows * columns).enumerate().for_each(write_block);
        if values.len() < MIN_PARALLEL_LEN || self.threads.run(in_parallel).is_err() {
            values.chunks(rows * columns).enumerate().for_each(write_block);
        }
    }
}
