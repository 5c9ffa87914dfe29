//! Octree subdivision: finds the cells of a box that a field's interval bounds cannot cull.

use super::indices;
use crate::backend::DeviceError;
use crate::field::{Descriptor, Field, Interval, Region};
use crate::runtime::prelude::*;

/// The regions that one thread bounds at a time.
const TASK_REGIONS: usize = 32;

/// The cells from `first` up to but not including `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Block {
    pub first: [u32; 3],
    pub end: [u32; 3],
}

impl Block {
    fn sides(self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.end[axis] - self.first[axis])
    }

    /// Whether it is a single cell.
    #[inline]
    pub fn is_cell(self) -> bool {
        self.sides() == [1; 3]
    }

    fn volume(self) -> f64 {
        self.sides().into_iter().map(f64::from).product()
    }

    /// Up to eight parts, cut at a power of two.
    #[inline]
    pub fn parts(self) -> impl Iterator<Item = Self> {
        let side = self.sides().into_iter().fold(1, u32::max).next_power_of_two() / 2;
        indices([0; 3], self.sides().map(|len| len.div_ceil(side))).map(move |part| {
            let first = [0, 1, 2].map(|axis| self.first[axis] + part[axis] * side);
            Self { first, end: [0, 1, 2].map(|axis| (first[axis] + side).min(self.end[axis])) }
        })
    }
}

/// What one step of a descent found.
#[derive(Default)]
pub struct Finding {
    /// The culled blocks, with their ranges.
    pub settled: Vec<(Block, Interval)>,
    /// The single cells that could not be culled.
    pub open: Vec<[u32; 3]>,
}

/// A subdivision in progress. It goes depth first, so its memory does not grow with the box.
pub struct OctreeTraversal {
    /// The blocks to visit, each with its likely share of the work.
    stack: Vec<(Block, f64)>,
    done: f64,
}

impl OctreeTraversal {
    /// Starts with all the cells.
    pub fn new(shape: [u32; 3]) -> Self {
        Self { stack: vec![(Block { first: [0; 3], end: shape }, 1.0)], done: 0.0 }
    }

    /// Whether every cell has been reported.
    pub fn is_done(&self) -> bool {
        self.stack.is_empty()
    }

    /// The estimated share of the open cells that have been reported.
    pub fn share(&self) -> f64 {
        let left: f64 = self.stack.iter().map(|block| block.1).sum();
        if self.is_done() { 1.0 } else { self.done / (self.done + left) }
    }

    /// Bounds up to `max_blocks` blocks on the current thread pool. With no field, nothing is known.
    pub fn step(
        &mut self,
        field: Option<&dyn Field>,
        max_blocks: usize,
        region: impl Fn(Block) -> Region + Sync,
        settles: impl Fn(Interval) -> bool,
    ) -> Result<Finding, DeviceError> {
        let blocks = self.stack.split_off(self.stack.len().saturating_sub(max_blocks.max(1)));
        let mut ranges = vec![Interval::UNKNOWN; blocks.len()];
        if let Some(field) = field {
            let on_device = field.descriptor().any(&|part| matches!(part, Descriptor::Device(_)));
            let run = if on_device { blocks.len().max(1) } else { TASK_REGIONS };
            blocks.par_chunks(run).zip(ranges.par_chunks_mut(run)).try_for_each(
                |(blocks, out)| {
                    let regions: Vec<_> = blocks.iter().map(|&(block, _)| region(block)).collect();
                    field.bounds(&regions, out)
                },
            )?;
        }
        let (mut finding, mut unsettled) = (Finding::default(), Vec::new());
        let whole: f64 = blocks.iter().map(|block| block.1).sum();
        for ((block, share), range) in blocks.into_iter().zip(ranges) {
            if settles(range) {
                finding.settled.push((block, range));
            } else {
                unsettled.push((block, share));
            }
        }
        // A settled block was no work, so its share passes to the others, or else lapses.
        let growth = whole / unsettled.iter().map(|block| block.1).sum::<f64>();
        for (block, share) in unsettled {
            if block.is_cell() {
                finding.open.push(block.first);
                self.done += share * growth;
            } else {
                let each = share * growth / block.volume();
                self.stack.extend(block.parts().map(|part| (part, each * part.volume())));
            }
        }
        Ok(finding)
    }
}
