//! Between C order and the order in which x runs fastest, a slab at a time.

use std::ops::Range;

/// A cache line of float64. Larger tiles evict their own lines where a stride is a power of two.
const TILE: usize = 8;
const MIN_SLAB_VALUES: usize = 1 << 16;
/// 64 MiB, which is a whole tile of planes up to 1024 x 1024.
const MAX_SLAB_VALUES: usize = 1 << 23;

/// A box of nodes that are consecutive when x runs fastest.
pub(super) struct Slab {
    shape: [usize; 3],
    ranges: [Range<usize>; 3],
}

impl Slab {
    /// The slabs of a grid with no empty axis, in the order of a file.
    pub(super) fn all(shape: [usize; 3]) -> impl Iterator<Item = Self> {
        let tile_of_planes = shape[0].saturating_mul(shape[1]).saturating_mul(TILE);
        Self::up_to(tile_of_planes.clamp(MIN_SLAB_VALUES, MAX_SLAB_VALUES), shape)
    }

    fn up_to(values: usize, shape: [usize; 3]) -> impl Iterator<Item = Self> {
        // An axis that does not fit whole leaves room for one step along those after it.
        let width = shape[0].min(values);
        let height = shape[1].min(values / width);
        let size = [width, height, values / (width * height)];
        let along = move |axis: usize| runs(0..shape[axis], size[axis]);
        let rows = along(2).flat_map(move |z| along(1).map(move |y| (y, z.clone())));
        rows.flat_map(move |(y, z)| {
            along(0).map(move |x| Self { shape, ranges: [x, y.clone(), z.clone()] })
        })
    }

    pub(super) fn len(&self) -> usize {
        self.ranges.iter().map(Range::len).product()
    }

    /// Gives each node's position in the slab, and in the whole grid in C order.
    #[inline]
    pub(super) fn for_each(&self, mut visit: impl FnMut(usize, usize)) {
        let [x, y, z] = &self.ranges;
        for j in y.clone() {
            for depth in runs(z.clone(), TILE) {
                for i in x.clone() {
                    let in_plane = (j - y.start) * x.len() + i - x.start;
                    let row = (i * self.shape[1] + j) * self.shape[2];
                    for k in depth.clone() {
                        visit((k - z.start) * x.len() * y.len() + in_plane, row + k);
                    }
                }
            }
        }
    }
}

fn runs(range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(length).map(move |start| start..end.min(start + length))
}

#[cfg(test)]
mod tests {
    use super::Slab;

    #[test]
    fn slabs_of_any_size_list_the_nodes_with_x_fastest() {
        let [ni, nj, nk] = [5, 3, 19];
        let in_c_order = |n: usize| (n % ni * nj + n / ni % nj) * nk + n / (ni * nj);
        for max_len in 1..=300 {
            let mut listed = Vec::new();
            for slab in Slab::up_to(max_len, [ni, nj, nk]) {
                assert!(slab.len() <= max_len);
                let start = listed.len();
                listed.resize(start + slab.len(), usize::MAX);
                slab.for_each(|in_slab, in_grid| listed[start + in_slab] = in_grid);
            }
            assert!(listed.into_iter().eq((0..ni * nj * nk).map(in_c_order)), "{max_len}");
        }
    }
}
