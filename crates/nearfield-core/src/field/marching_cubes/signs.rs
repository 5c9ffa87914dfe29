//! One bit for each sample of a grid: whether it is inside.

use rayon::prelude::*;

use crate::field::grid::{BRICK, Lattice, SIDE, sample_of};
use crate::runtime::memory::{large_zeroed, prefetch_line};

/// One bit for each sample of a grid: whether it is inside. Words run along k, each row starts a
/// new word, and unused bits are zero.
pub struct Signs {
    pub(super) shape: [u32; 3],
    pub(super) row_words: usize,
    pub(super) words: Vec<u64>,
}

/// The lowest `count` bits, for any count.
#[inline(always)]
pub(super) fn lowest(count: u32) -> u64 {
    if count < 64 { (1 << count) - 1 } else { u64::MAX }
}

impl Signs {
    /// The words that hold the signs of a grid.
    pub fn words_for(shape: [u32; 3]) -> u128 {
        u128::from(shape[0]) * u128::from(shape[1]) * u128::from(shape[2].div_ceil(64))
    }

    /// All outside.
    pub fn new(shape: [u32; 3]) -> Self {
        let words = large_zeroed(Self::words_for(shape) as usize);
        Self { shape, row_words: shape[2].div_ceil(64) as usize, words }
    }

    /// Inside where a value is below `level`, so not where it is NaN. On the current thread pool.
    pub fn below(lattice: &Lattice, values: &[f64], level: f64) -> Self {
        let mut signs = Self::new(lattice.shape);
        let rows = signs.words.par_chunks_mut(signs.row_words);
        rows.zip(values.par_chunks(lattice.shape[2] as usize)).for_each(|(words, row)| {
            for (word, values) in words.iter_mut().zip(row.chunks(64)) {
                // The processor's own prefetching stops at the end of each page.
                for line in values.chunks(8) {
                    prefetch_line(line.as_ptr().wrapping_add(512));
                }
                let mut flags = [0u8; 64];
                flags
                    .iter_mut()
                    .zip(values)
                    .for_each(|(flag, &value)| *flag = (value < level).into());
                // The product gathers the lowest bits of eight bytes in its highest byte.
                let gather = |eight| {
                    (u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
                };
                *word = u64::from_le_bytes(bytemuck::cast::<_, [[u8; 8]; 8]>(flags).map(gather));
            }
        });
        signs
    }

    /// The first word of a row.
    #[inline(always)]
    pub(super) fn row(&self, i: u32, j: u32) -> usize {
        (i as usize * self.shape[1] as usize + j as usize) * self.row_words
    }

    /// Whether a sample is inside.
    #[inline(always)]
    pub fn get(&self, [i, j, k]: [u32; 3]) -> bool {
        self.words[self.row(i, j) + k as usize / 64] >> (k % 64) & 1 != 0
    }

    /// Makes the samples from `first` up to but not including `end` inside.
    pub fn set(&mut self, first: [u32; 3], end: [u32; 3]) {
        for word in first[2] / 64..end[2].div_ceil(64) {
            let bits = lowest(end[2] - 64 * word) & !lowest(first[2].saturating_sub(64 * word));
            for i in first[0]..end[0] {
                for j in first[1]..end[1] {
                    let at = self.row(i, j) + word as usize;
                    self.words[at] |= bits;
                }
            }
        }
    }

    /// Makes those samples of some bricks inside whose values pass a test.
    pub fn set_bricks(
        &mut self,
        bricks: &[[u32; 3]],
        values: &[f64],
        is_inside: impl Fn(f64) -> bool,
    ) {
        for (&brick, values) in bricks.iter().zip(values.chunks(BRICK)) {
            for (n, line) in values.as_chunks::<{ SIDE as usize }>().0.iter().enumerate() {
                let [i, j, k] = sample_of(brick, n * line.len());
                if i < self.shape[0] && j < self.shape[1] {
                    let bits = line
                        .iter()
                        .rfold(0, |bits, &value| bits << 1 | u64::from(is_inside(value)));
                    let at = self.row(i, j) + k as usize / 64;
                    self.words[at] |= (bits & lowest(self.shape[2] - k)) << (k % 64);
                }
            }
        }
    }

    /// Makes the samples on the grid's faces outside, which closes any surface.
    pub fn cap(&mut self) {
        let [nx, ny, nz] = self.shape.map(|len| len as usize);
        for (row, words) in self.words.chunks_mut(self.row_words).enumerate() {
            if [0, nx - 1].contains(&(row / ny)) || [0, ny - 1].contains(&(row % ny)) {
                words.fill(0);
            }
            words[0] &= !1;
            words[(nz - 1) / 64] &= !(1 << ((nz - 1) % 64));
        }
    }

    /// Whether some samples are inside and some are not.
    pub fn are_mixed(&self) -> bool {
        let inside: usize = self.words.iter().map(|word| word.count_ones() as usize).sum();
        inside != 0 && inside != self.shape.iter().map(|&len| len as usize).product()
    }
}
