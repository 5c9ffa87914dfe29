//! Marching cubes on a grid's signs, 64 samples at a time. marching_cubes.cu repeats it.
//!
//! A first pass counts vertices and triangles, and a second writes each at its place. A vertex is
//! numbered by its edge's place among the crossed ones, so none has to be merged.

pub mod sparse;
mod table;

use super::grid::{BRICK, Lattice, SIDE, sample_of};
use crate::runtime::prelude::*;
pub use table::{CASES, Case};

/// A vertex keeps this share of its edge's largest coordinate away from both samples. So no two
/// vertices coincide, and the mesh is closed by its positions as well as by its indices.
pub const CLEARANCE: f64 = 2.0 * f64::EPSILON;

/// An indexed mesh.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Contour {
    pub vertices: Vec<[f64; 3]>,
    pub faces: Vec<[u32; 3]>,
}

impl Contour {
    /// Keeps the faces that pass a test, and only the vertices that those use, in their order.
    pub fn retain(&mut self, keeps: impl Fn(&Self, [u32; 3]) -> bool) {
        let mut faces = std::mem::take(&mut self.faces);
        faces.retain(|&face| keeps(self, face));
        let mut numbers = large_zeroed::<u32>(self.vertices.len());
        faces.as_flattened().iter().for_each(|&corner| numbers[corner as usize] = 1);
        let mut count = 0;
        for (vertex, number) in numbers.iter_mut().enumerate() {
            self.vertices[count as usize] = self.vertices[vertex];
            count += std::mem::replace(number, count);
        }
        self.vertices.truncate(count as usize);
        faces.as_flattened_mut().iter_mut().for_each(|corner| *corner = numbers[*corner as usize]);
        self.faces = faces;
    }

    /// Without the faces that rest on an unknown sample, whose edges have NaN for a vertex.
    #[must_use]
    pub fn where_known(mut self) -> Self {
        if self.vertices.par_iter().any(|vertex| vertex[0].is_nan()) {
            self.retain(|all, face| face.iter().all(|&at| !all.vertices[at as usize][0].is_nan()));
        }
        self
    }
}

/// An edge of the grid that the surface crosses.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// Its lower end.
    pub sample: [u32; 3],
    /// The axis that it runs along.
    pub axis: usize,
}

impl Edge {
    /// Its middle, in units of the grid's indices.
    #[inline]
    pub fn middle(self) -> [f64; 3] {
        [0, 1, 2].map(|axis| f64::from(self.sample[axis]) + 0.5 * f64::from(axis == self.axis))
    }

    /// The edge with this middle.
    #[inline]
    pub fn at(middle: [f64; 3]) -> Self {
        let sample = middle.map(|index| index as u32);
        let is_along = |axis: usize| usize::from(f64::from(sample[axis]) != middle[axis]);
        Self { sample, axis: is_along(1) + 2 * is_along(2) }
    }

    /// Its lower and its upper end.
    #[inline(always)]
    pub fn ends(self) -> [[u32; 3]; 2] {
        [self.sample, [0, 1, 2].map(|axis| self.sample[axis] + u32::from(axis == self.axis))]
    }

    /// The vertex, given the values at both ends less the level. It is NaN if one of them is.
    #[inline(always)]
    pub fn vertex(self, lattice: &Lattice, signs: &Signs, [low, high]: [f64; 2]) -> [f64; 3] {
        let share = match low / (low - high) {
            _ if low.is_nan() || high.is_nan() => return [f64::NAN; 3],
            // Only a cap has both ends below the level. It lies on the one that counts as outside.
            _ if low < 0.0 && high < 0.0 => f64::from(signs.get(self.sample)),
            share if share.is_nan() => 0.5,
            share => share,
        };
        let mut vertex = lattice.position(self.sample).to_array();
        let (from, to) =
            (vertex[self.axis], lattice.coordinate(self.axis, self.sample[self.axis] + 1));
        let clearance = CLEARANCE * from.abs().max(to.abs());
        vertex[self.axis] = (from + share * (to - from)).max(from + clearance).min(to - clearance);
        vertex
    }
}

/// The positions of the bits that are set, lowest first.
#[inline(always)]
fn each_bit(mut bits: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros());
        bits &= bits.wrapping_sub(1);
        position
    })
}

/// A word's row, and its place within the row.
type Word = [u32; 3];

impl Signs {
    /// The signs of a word's samples, and of those one further along k.
    #[inline(always)]
    fn pair(&self, [i, j, w]: Word) -> [u64; 2] {
        let at = self.row(i, j) + w as usize;
        let next = if w as usize + 1 < self.row_words { self.words[at + 1] } else { 0 };
        [self.words[at], self.words[at] >> 1 | next << 63]
    }

    /// The samples of a word that have another after them along k.
    #[inline(always)]
    fn followed(&self, w: u32) -> u64 {
        lowest(self.shape[2] - 1 - 64 * w)
    }

    /// For each axis, the samples of a word whose edge is crossed.
    #[inline(always)]
    fn crossed(&self, [i, j, w]: Word) -> [u64; 3] {
        let [own, next] = self.pair([i, j, w]);
        let beside = |i: u32, j: u32| {
            own ^ self.words
                [self.row(i.min(self.shape[0] - 1), j.min(self.shape[1] - 1)) + w as usize]
        };
        [beside(i + 1, j), beside(i, j + 1), (own ^ next) & self.followed(w)]
    }

    /// The cells at a word that hold surface, each as its k and its case.
    #[inline(always)]
    fn cells(&self, [i, j, w]: Word) -> impl Iterator<Item = (u32, usize)> {
        let mut corners = [0; 8];
        if i + 1 < self.shape[0] && j + 1 < self.shape[1] {
            corners = bytemuck::cast([0, 1, 2, 3].map(|n| self.pair([i + n / 2, j + n % 2, w])));
        }
        let mixed = corners.iter().fold(0, |mixed, corner| mixed | (corner ^ corners[0]));
        each_bit(mixed & self.followed(w)).map(move |bit| {
            let case = (0..8).fold(0, |case, n| case | (corners[n] >> bit & 1) << n);
            (64 * w + bit, case as usize)
        })
    }

    fn words_of(&self, i: u32) -> impl Iterator<Item = Word> {
        (0..self.shape[1]).flat_map(move |j| (0..self.row_words as u32).map(move |w| [i, j, w]))
    }
}

/// The count pass: prefix sums of the vertices and the triangles.
pub struct CountPass<'a> {
    signs: &'a Signs,
    /// For each word, the vertices before it in its plane.
    before: Vec<u32>,
    /// The vertices and the triangles before each plane, and then those of all.
    planes: Vec<[usize; 2]>,
}

impl<'a> CountPass<'a> {
    /// Counts on the current thread pool.
    pub fn new(signs: &'a Signs) -> Self {
        let cases = &*CASES;
        let mut before = large_zeroed::<u32>(signs.words.len());
        let count = |(i, before): (usize, &mut [u32])| {
            let (mut vertices, mut faces) = (0, 0);
            for (word, before) in signs.words_of(i as u32).zip(before) {
                *before = vertices as u32;
                let crossed = signs.crossed(word).into_iter().filter(|&bits| bits != 0);
                vertices += crossed.map(|bits| bits.count_ones() as usize).sum::<usize>();
                faces +=
                    signs.cells(word).map(|cell| usize::from(cases[cell.1].count)).sum::<usize>();
            }
            [vertices, faces]
        };
        let mut planes = vec![[0; 2]];
        planes.par_extend(before.par_chunks_mut(signs.row(1, 0)).enumerate().map(count));
        for i in 1..planes.len() {
            planes[i] = [0, 1].map(|kind| planes[i][kind] + planes[i - 1][kind]);
        }
        Self { signs, before, planes }
    }

    /// The numbers of vertices and of triangles.
    pub fn counts(&self) -> [usize; 2] {
        self.planes[self.planes.len() - 1]
    }

    /// The number of the vertex on a crossed edge.
    #[inline(always)]
    fn number(&self, [i, j, k]: [u32; 3], axis: usize) -> u32 {
        let crossed = self.signs.crossed([i, j, k / 64]);
        let earlier: u32 = crossed[..axis].iter().map(|bits| bits.count_ones()).sum();
        let word = self.before[self.signs.row(i, j) + k as usize / 64];
        self.planes[i as usize][0] as u32
            + word
            + earlier
            + (crossed[axis] & lowest(k % 64)).count_ones()
    }

    /// Writes fewer than 2^32 vertices where `place` puts them, and the triangles, facing outside.
    pub fn write(&self, place: impl Fn(Edge) -> [f64; 3] + Sync) -> Contour {
        let [vertices, faces] = self.counts();
        let cases = &*CASES;
        let mut contour = Contour { vertices: large_zeroed(vertices), faces: large_zeroed(faces) };
        let (mut vertices, mut faces) = (&mut contour.vertices[..], &mut contour.faces[..]);
        let parts = self.planes.windows(2).filter_map(|ends| {
            let vertices = vertices.split_off_mut(..ends[1][0] - ends[0][0]);
            vertices.zip(faces.split_off_mut(..ends[1][1] - ends[0][1]))
        });
        let parts = parts.collect::<Vec<_>>().into_par_iter().enumerate().with_max_len(4);
        parts.for_each(|(i, (vertices, faces))| {
            let (mut vertex, mut face) = (0, 0);
            for word @ [i, j, w] in self.signs.words_of(i as u32) {
                for (axis, bits) in self.signs.crossed(word).into_iter().enumerate() {
                    for bit in each_bit(bits) {
                        vertices[vertex] = place(Edge { sample: [i, j, 64 * w + bit], axis });
                        vertex += 1;
                    }
                }
                for (k, case) in self.signs.cells(word) {
                    for triangle in &cases[case].triangles[..cases[case].count.into()] {
                        faces[face] = triangle.map(u32::from).map(|edge| {
                            let sample =
                                [i + (edge >> 4), j + (edge >> 3 & 1), k + (edge >> 2 & 1)];
                            self.number(sample, edge as usize % 4)
                        });
                        face += 1;
                    }
                }
            }
        });
        contour
    }
}

/// One bit for each sample of a grid: whether it is inside. Words run along k, each row starts a
/// new word, and unused bits are zero.
pub struct Signs {
    shape: [u32; 3],
    row_words: usize,
    words: Vec<u64>,
}

/// The lowest `count` bits, for any count.
#[inline(always)]
fn lowest(count: u32) -> u64 {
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
    fn row(&self, i: u32, j: u32) -> usize {
        (i as usize * self.shape[1] as usize + j as usize) * self.row_words
    }

    /// Whether a sample is inside.
    #[inline(always)]
    pub fn get(&self, [i, j, k]: [u32; 3]) -> bool {
        self.words[self.row(i, j) + k as usize / 64] >> (k % 64) & 1 != 0
    }

    /// Makes the samples from `first` up to but not including `end` inside.
    #[inline]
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
