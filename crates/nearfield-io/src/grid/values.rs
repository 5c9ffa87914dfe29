//! Moves the values of a grid between memory and a stream, a block at a time.

use std::io::{self, Write};

use super::layout::nodes;
use super::order::Slab;
use super::size_text;
use crate::error::{ErrorKind, Fault, Result};
use crate::formats::numpy::Element;

const BLOCK_VALUES: usize = 1 << 15;

/// Gathers a grid in C order. `next` appends so many values of the file, whose length the caller
/// has checked against the shape.
pub(super) fn collect(
    shape: [usize; 3],
    is_x_fastest: bool,
    mut next: impl FnMut(usize, &mut Vec<f64>) -> Result<()>,
) -> Result<Vec<f64>> {
    let count = usize::try_from(nodes(shape)).unwrap_or(usize::MAX);
    let (mut values, mut part) = (Vec::new(), Vec::new());
    let no_memory = |_| {
        let size = size_text(nodes(shape).saturating_mul(8));
        let cause = format!("a grid of shape {shape:?} takes {size}, more than fits in memory");
        Fault::new(ErrorKind::Os(io::ErrorKind::OutOfMemory), cause)
    };
    values.try_reserve_exact(count).map_err(no_memory)?;
    if !is_x_fastest {
        next(count, &mut values)?;
        return Ok(values);
    }
    for slab in Slab::all(shape) {
        part.clear();
        part.try_reserve_exact(slab.len()).map_err(no_memory)?;
        next(slab.len(), &mut part)?;
        // Only now, so that a file that is wrong from its start touches no memory.
        values.resize(count, 0.0);
        slab.for_each(|in_slab, in_grid| values[in_grid] = part[in_slab]);
    }
    Ok(values)
}

/// Appends `count` binary numbers, whose bytes `fill` reads.
pub(super) fn decode(
    element: Element,
    fill: &mut dyn FnMut(&mut [u8]) -> Result<()>,
    count: usize,
    values: &mut Vec<f64>,
) -> Result<()> {
    let mut block = Vec::new();
    for first in (0..count).step_by(BLOCK_VALUES) {
        block.resize(BLOCK_VALUES.min(count - first) * element.size, 0);
        fill(&mut block)?;
        element.decode(&block, values);
    }
    Ok(())
}

/// Writes the bytes that `encode` gives for each item.
pub(super) fn write_each<T: Copy, const BYTES: usize>(
    file: &mut dyn Write,
    items: &[T],
    encode: impl Fn(T) -> [u8; BYTES],
) -> io::Result<()> {
    let mut block = Vec::new();
    items.chunks(BLOCK_VALUES).try_for_each(|items| {
        block.clear();
        block.extend(items.iter().map(|&item| encode(item)));
        file.write_all(block.as_flattened())
    })
}

pub(super) fn write(file: &mut dyn Write, values: &[f64]) -> io::Result<()> {
    write_each(file, values, f64::to_le_bytes)
}

/// Writes a grid that is in C order so that x runs fastest.
pub(super) fn write_x_fastest(
    file: &mut dyn Write,
    shape: [usize; 3],
    values: &[f64],
) -> io::Result<()> {
    let mut part = Vec::new();
    Slab::all(shape).try_for_each(|slab| {
        part.resize(slab.len(), [0; 8]);
        slab.for_each(|in_slab, in_grid| part[in_slab] = values[in_grid].to_le_bytes());
        file.write_all(part.as_flattened())
    })
}
