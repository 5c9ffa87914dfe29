//! Marching cubes on some blocks of a grid, whose other samples are unknown. Its cost follows the
//! surface's area, however large the box around it is.

use super::{CASES, Contour, each_bit, lowest};
use crate::runtime::prelude::*;

/// The samples along a side of a block. A plane of its signs is one word.
pub const BLOCK_SIDE: u32 = 8;
/// The samples of a block.
pub const BLOCK_LEN: usize = (BLOCK_SIDE * BLOCK_SIDE * BLOCK_SIDE) as usize;
/// A vertex keeps this share of its edge from both samples, so that no face collapses in a file.
const MIN_SHARE: f64 = 1.0 / 256.0;
/// The bits of a plane whose k is the last.
const LAST_COLUMN: u64 = 0x8080_8080_8080_8080;

/// Blocks of a grid with a spacing of one.
pub struct Blocks {
    /// The first sample of each, over [`BLOCK_SIDE`], in rising order.
    pub places: Vec<[u32; 3]>,
    /// Block after block, with k running fastest. NaN is unknown.
    pub values: Vec<f64>,
}

/// For each plane of a block, a bit for each sample: whether it is inside, and whether it is known.
type Planes = [[u64; 2]; BLOCK_SIDE as usize];

/// A block's links and vertices.
struct Counted {
    /// The blocks at the eight corners of its last cell.
    around: [Option<u32>; 8],
    /// For each plane and axis, the samples whose edge is crossed, and the block's vertices before.
    crossed: [[(u64, u32); 3]; BLOCK_SIDE as usize],
    vertices: usize,
    faces: usize,
}

/// The count pass.
pub struct SparseCountPass<'a> {
    blocks: &'a Blocks,
    planes: Vec<Planes>,
    counted: Vec<Counted>,
}

impl<'a> SparseCountPass<'a> {
    /// Counts on the current thread pool.
    pub fn new(blocks: &'a Blocks) -> Self {
        let bits = |plane: &[f64]| {
            plane.iter().rfold([0, 0], |[inside, known], value| {
                [inside << 1 | u64::from(*value < 0.0), known << 1 | u64::from(!value.is_nan())]
            })
        };
        let of_block = |values: &[f64]| std::array::from_fn(|i| bits(&values[64 * i..][..64]));
        let planes = collect_large(blocks.values.par_chunks(BLOCK_LEN).map(of_block));
        let mut pass = Self { blocks, planes, counted: Vec::new() };
        pass.counted = collect_large(blocks.places.par_iter().map(|&place| pass.count(place)));
        pass
    }

    fn count(&self, [i, j, k]: [u32; 3]) -> Counted {
        let find =
            |n: u32| self.blocks.places.binary_search(&[i + n / 4, j + n / 2 % 2, k + n % 2]);
        let around = std::array::from_fn(|n| find(n as u32).ok().map(|at| at as u32));
        let (mut vertices, mut faces) = (0, 0);
        let crossed = std::array::from_fn(|plane| {
            let corners = self.corners(&around, plane);
            faces += cells(&corners).map(|cell| usize::from(CASES[cell.1].count)).sum::<usize>();
            let [inside, known] = corners[0];
            [4, 2, 1].map(|end| {
                let bits = (inside ^ corners[end][0]) & known & corners[end][1];
                let before = vertices as u32;
                vertices += bits.count_ones() as usize;
                (bits, before)
            })
        });
        Counted { around, crossed, vertices, faces }
    }

    /// The bits of a plane's samples, shifted to each corner of their cells.
    fn corners(&self, around: &[Option<u32>; 8], plane: usize) -> [[u64; 2]; 8] {
        std::array::from_fn(|corner| {
            let i = plane + corner / 4;
            [0, 1].map(|kind| {
                let word = |n: usize| {
                    around[4 * (i / 8) + n].map_or(0, |at| self.planes[at as usize][i % 8][kind])
                };
                let along_k = |n: usize| match corner % 2 {
                    0 => word(n),
                    _ => word(n) >> 1 & !LAST_COLUMN | word(n + 1) << 7 & LAST_COLUMN,
                };
                if corner & 2 == 0 { along_k(0) } else { along_k(0) >> 8 | along_k(2) << 56 }
            })
        })
    }

    /// The numbers of vertices and of triangles.
    pub fn counts(&self) -> [usize; 2] {
        self.counted.iter().fold([0, 0], |sum, own| [sum[0] + own.vertices, sum[1] + own.faces])
    }

    /// Writes fewer than 2^32 vertices, and the triangles, which face the higher values. A vertex
    /// beside an unknown sample may have no triangle.
    pub fn write(&self) -> Contour {
        let [vertices, faces] = self.counts();
        let mut contour = Contour { vertices: large_zeroed(vertices), faces: large_zeroed(faces) };
        let (mut vertices, mut faces) = (&mut contour.vertices[..], &mut contour.faces[..]);
        let ends = self
            .counted
            .iter()
            .scan(0, |end, own| Some(std::mem::replace(end, *end + own.vertices as u32)));
        let firsts: Vec<u32> = ends.collect();
        let parts = self.counted.iter().filter_map(|own| {
            vertices.split_off_mut(..own.vertices).zip(faces.split_off_mut(..own.faces))
        });
        let parts = parts.collect::<Vec<_>>().into_par_iter().enumerate().with_checkpoints();
        parts.for_each(|(block, (vertices, faces))| {
            self.write_vertices(block, vertices);
            self.write_faces(block, &firsts, faces);
        });
        contour
    }

    /// The block that holds a sample up to one past the end of `block`, and the sample's place there.
    #[inline(always)]
    fn locate(&self, block: usize, [i, j, k]: [u32; 3]) -> (usize, u32) {
        let holder = self.counted[block].around[(i / 8 * 4 + j / 8 * 2 + k / 8) as usize];
        (holder.expect("a known sample has a block") as usize, i % 8 * 64 + j % 8 * 8 + k % 8)
    }

    fn write_vertices(&self, block: usize, vertices: &mut [[f64; 3]]) {
        let value = |sample| {
            let (holder, at) = self.locate(block, sample);
            self.blocks.values[holder * BLOCK_LEN + at as usize]
        };
        let first = self.blocks.places[block].map(|at| at * BLOCK_SIDE);
        let mut count = 0;
        for (plane, i) in self.counted[block].crossed.iter().zip(0..) {
            for (axis, &(bits, _)) in plane.iter().enumerate() {
                for start in each_bit(bits).map(|bit| [i, bit / 8, bit % 8]) {
                    let mut end = start;
                    end[axis] += 1;
                    let share = value(start) / (value(start) - value(end));
                    vertices[count] = [0, 1, 2].map(|at| f64::from(first[at] + start[at]));
                    vertices[count][axis] += share.clamp(MIN_SHARE, 1.0 - MIN_SHARE);
                    count += 1;
                }
            }
        }
    }

    fn write_faces(&self, block: usize, firsts: &[u32], faces: &mut [[u32; 3]]) {
        let cases = &*CASES;
        let mut count = 0;
        for i in 0..BLOCK_SIDE {
            for (bit, case) in cells(&self.corners(&self.counted[block].around, i as usize)) {
                for triangle in &cases[case].triangles[..cases[case].count.into()] {
                    faces[count] = triangle.map(u32::from).map(|edge| {
                        let start =
                            [i + (edge >> 4), bit / 8 + (edge >> 3 & 1), bit % 8 + (edge >> 2 & 1)];
                        let (holder, at) = self.locate(block, start);
                        let (bits, before) =
                            self.counted[holder].crossed[at as usize / 64][edge as usize % 4];
                        firsts[holder] + before + (bits & lowest(at % 64)).count_ones()
                    });
                    count += 1;
                }
            }
        }
    }
}

/// The cells of a plane that are known and hold surface, each as its bit and its case.
#[inline(always)]
fn cells(corners: &[[u64; 2]; 8]) -> impl Iterator<Item = (u32, usize)> {
    let mixed = corners.iter().fold(0, |mixed, corner| mixed | (corner[0] ^ corners[0][0]));
    each_bit(corners.iter().fold(mixed, |known, corner| known & corner[1]))
        .map(|bit| (bit, (0..8).fold(0, |case, n| case | (corners[n][0] >> bit & 1) << n) as usize))
}
