//! A stable radix sort of keys with their indices, by the kernels of cloud/radix.cuh.

use crate::constants::{BLOCK, SORT_TILE};
use crate::driver::{Current, DeviceBuffer, Result, launch};
use crate::kernels::build::Pass;

const DIGITS: usize = 256;

/// Room for keys and their indices, twice over: each pass moves them to the other half.
pub struct Pairs {
    keys: DeviceBuffer<u64>,
    /// The indices, and then a count of each digit for each tile.
    indices: DeviceBuffer<u32>,
    /// Where the half that has them starts.
    start: usize,
}

impl Pairs {
    pub fn new(current: &Current, capacity: usize) -> Result<Self> {
        let counts = DIGITS * (capacity.div_ceil(SORT_TILE) + 1);
        Ok(Self {
            keys: DeviceBuffer::pooled(current, 2 * capacity)?,
            indices: DeviceBuffer::pooled(current, 2 * capacity + counts)?,
            start: 0,
        })
    }

    /// The address of the keys. A sort changes it.
    pub fn keys(&self) -> u64 {
        self.keys.address_of(self.start)
    }

    pub fn indices(&self) -> u64 {
        self.indices.address_of(self.start)
    }

    /// Queues sorting the first `len` by their lowest `bits`.
    pub fn sort(&mut self, current: &Current, len: usize, bits: u32) -> Result<()> {
        let (capacity, tiles) = (self.keys.len / 2, len.div_ceil(SORT_TILE));
        assert!(len <= capacity);
        for shift in (0..bits).step_by(8).filter(|_| len > 0) {
            let (keys, indices) = (self.keys(), self.indices());
            self.start = capacity - self.start;
            let pass = Pass {
                keys,
                indices,
                sorted_keys: self.keys(),
                sorted_indices: self.indices(),
                counts: self.indices.address_of(2 * capacity),
                len: len as u32,
                tiles: tiles as u32,
                shift,
                padding: 0,
            };
            // SAFETY: both halves have room for `len`, and the counts for each digit of each tile.
            unsafe {
                launch!(current, build::count_digits, tiles => BLOCK; pass)?;
                launch!(current, build::sum_digits, DIGITS => BLOCK; pass)?;
                launch!(current, build::move_digits, tiles => BLOCK; pass)?;
            }
        }
        Ok(())
    }
}
