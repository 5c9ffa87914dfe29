//! Reads an array that is written as decimal numbers between blanks.

use std::io::{BufRead, Read, Take};

use crate::cloud::ScalarType;
use crate::error::{Place, Result};
use crate::grid::layout::nodes;
use crate::grid::values;
use crate::token::{excerpt, number};

/// More than the longest float64 without an exponent.
const MAX_WORD_BYTES: usize = 2048;

/// `text` stands at `start` in the file.
pub(super) fn read(
    text: Take<impl BufRead>,
    start: u64,
    kind: ScalarType,
    shape: [usize; 3],
) -> Result<Vec<f64>> {
    let miscount = |how: &str| {
        Place::Byte(start).fault(format!("the array has {how} values than the shape {shape:?}"))
    };
    // Each number but the last takes a digit and a blank.
    if nodes(shape) > text.limit().div_ceil(2).into() {
        return Err(miscount("fewer"));
    }
    let (mut bytes, mut word, mut position) = (text.bytes(), Vec::new(), start);
    let mut next = || -> Result<Option<f64>> {
        word.clear();
        let mut place = Place::Byte(position);
        for byte in &mut bytes {
            position += 1;
            match byte? {
                blank if blank.is_ascii_whitespace() && word.is_empty() => {
                    place = Place::Byte(position);
                }
                blank if blank.is_ascii_whitespace() => break,
                _ if word.len() == MAX_WORD_BYTES => {
                    return Err(place.fault("a number is too long"));
                }
                byte => word.push(byte),
            }
        }
        let fault = || place.fault(format!("{} is not a number", excerpt(&word)));
        (!word.is_empty()).then(|| number(&word).ok_or_else(fault)).transpose()
    };
    let values = values::collect(shape, true, |count, values| {
        for _ in 0..count {
            let value = next()?.ok_or_else(|| miscount("fewer"))?;
            // So that the same array gives the same values as text and as binary.
            values.push(if kind == ScalarType::F32 { f64::from(value as f32) } else { value });
        }
        Ok(())
    })?;
    next()?.map_or(Ok(values), |_| Err(miscount("more")))
}
