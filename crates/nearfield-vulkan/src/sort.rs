//! Sorts rows of entries on the GPU: see sort.comp.

use std::ops::Range;

use bytemuck::Zeroable;
use nearfield_core::cloud::Rows;

use crate::context::Array;
use crate::driver::Result;
use crate::job::{Job, Todo};
use crate::shaders::constants::SORT_TILE;
use crate::shaders::{Entry, In, Out, RowLayout, Sort};

/// The layout of some rows on the GPU, and the number of their entries.
pub fn layout_of(
    job: &mut Job<'_>,
    rows: Rows<'_>,
    chunk: Range<usize>,
) -> Result<(RowLayout, usize)> {
    let offset = |row: usize| rows.start(chunk.start + row) - rows.start(chunk.start);
    let (offsets, longest) = match rows {
        Rows::Even(len) => (In::NULL, len),
        Rows::Ragged(_) => (
            job.upload(chunk.len() + 1, |row| offset(row) as u32)?.input(),
            chunk.clone().map(|row| rows.entries(row).len()).max().unwrap_or(0),
        ),
    };
    Ok((
        RowLayout { offsets, count: chunk.len() as u32, longest: longest as u32 },
        offset(chunk.len()),
    ))
}

/// Where the sorted entries go. Any of these may be null.
#[derive(Clone, Copy, Zeroable)]
pub struct Sorted {
    pub entries: Out<Entry>,
    pub distances: Out<f64>,
    pub indices: Out<u32>,
}

/// Sorts each row. The `entries` are overwritten.
///
/// # Safety
/// The rows must span the entries, and all the arrays must have that length and outlive the job.
pub unsafe fn sort_rows(
    job: &mut Job<'_>,
    rows: RowLayout,
    entries: Array<Entry>,
    sorted: Sorted,
) -> Result<()> {
    let (mut from, mut run) = (entries, 0);
    let mut to = job.array(if rows.longest as usize > SORT_TILE { entries.len } else { 0 })?;
    loop {
        let sorted_len = SORT_TILE.max(2 * run);
        let is_last = sorted_len >= rows.longest as usize;
        let Sorted { entries: into, distances, indices } =
            if is_last { sorted } else { Sorted { entries: to.output(), ..Sorted::zeroed() } };
        let pass = Sort {
            rows,
            from: from.input(),
            to: into,
            distances,
            indices,
            run: run as u32,
            padding: 0,
        };
        // SAFETY: as promised.
        unsafe { job.launch(Todo::Count(entries.len), pass) }?;
        if is_last {
            return Ok(());
        }
        if entries.len > job.call.settings.limits.entries {
            // All the passes together could take too long for a watchdog.
            job.finish()?;
        }
        (from, to, run) = (to, from, sorted_len);
    }
}
