//! Checks that the points of a file fit in memory, before they are decoded or encoded.

use std::io;

use nearfield_core::runtime::shortage::{self, Shortage};

use crate::formats::{Notes, PointSource};
use crate::{Chunk, Column, ErrorKind, Fault, Result};

/// What is decoded of a file before anything says that it is longer.
const FIRST_STEP_BYTES: usize = 1 << 20;
/// No encoder takes more points at once than fit in this.
const MAX_BLOCK_BYTES: usize = 32 << 20;

impl From<Shortage> for Fault {
    fn from(Shortage(cause): Shortage) -> Self {
        Self::new(ErrorKind::Os(io::ErrorKind::OutOfMemory), cause)
    }
}

/// Fails unless there is room for the `bytes` that `what`, a plural, need.
pub(crate) fn admit(bytes: usize, what: &str) -> Result<()> {
    Ok(shortage::admit(bytes as u128, format_args!("{what}"))?)
}

/// The fault of a file whose `contents` do not fit.
pub(crate) fn too_large(contents: &str) -> Fault {
    Shortage(format!("its {contents} need more memory than is free")).into()
}

/// Runs `work`, and gives a shortage that it raises as a fault.
pub(crate) fn catch<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    shortage::catch(work)?
}

/// Gives a buffer this length.
pub(crate) fn resize(buffer: &mut Vec<u8>, len: usize) -> Result<()> {
    shortage::grow(buffer, len.saturating_sub(buffer.len()))?;
    buffer.resize(len, 0);
    Ok(())
}

/// Makes room for more points.
pub(crate) fn reserve(chunk: &mut Chunk, more: usize) -> Result<()> {
    if chunk.try_reserve(more) { Ok(()) } else { Err(too_large("points")) }
}

/// The bytes of a point with these attributes. A text is taken to be short, and checks its own growth.
pub(crate) fn point_bytes<'a>(columns: impl IntoIterator<Item = &'a Column>) -> usize {
    let size = |column: &Column| Some(column.kind().size()).filter(|&size| size > 0).unwrap_or(32);
    size_of::<[f64; 3]>() + columns.into_iter().map(size).sum::<usize>()
}

/// Has a source fill a chunk in steps that are known to fit, as a count in the file cannot be
/// trusted. The first step takes the `expected` points.
pub(crate) fn fill(
    source: &mut dyn PointSource,
    chunk: &mut Chunk,
    [expected, wanted]: [usize; 2],
    notes: &mut Notes,
) -> Result<()> {
    let point_bytes = point_bytes(&chunk.columns);
    let mut goal = expected.max(FIRST_STEP_BYTES.div_ceil(point_bytes));
    while chunk.points.len() < wanted {
        let len = chunk.points.len();
        goal = goal.max(len + (3 * len).min(len / 4 + MAX_BLOCK_BYTES / point_bytes)).min(wanted);
        let bytes = (goal - len) * point_bytes;
        // A decoder holds the stored records too.
        admit(bytes + bytes.min(MAX_BLOCK_BYTES), "the next points")?;
        if expected.max(len) > 0 {
            reserve(chunk, goal - len)?;
        }
        source.fill(chunk, goal, notes)?;
        if chunk.points.len() < goal {
            break;
        }
    }
    Ok(())
}

/// Fails unless there is room for the blocks in which these points are encoded.
pub(crate) fn admit_encoding(points: usize, columns: &[&Column]) -> Result<()> {
    let bytes = points.saturating_mul(point_bytes(columns.iter().copied()));
    admit(2 * bytes.min(MAX_BLOCK_BYTES), "the buffers for writing")
}

/// Makes room for more vertices of a mesh that is written at the end, when an encoder may hold all
/// of it a second time.
pub(crate) fn reserve_mesh(vertices: &mut Chunk, more: usize, faces: usize) -> Result<()> {
    let copy = (vertices.points.len() + more) * point_bytes(&vertices.columns) + 12 * faces;
    match vertices.try_reserve(more) {
        true => {
            admit(copy + more * point_bytes(&vertices.columns), "the buffers for writing a mesh")
        }
        false => Err(too_large("vertices")),
    }
}
