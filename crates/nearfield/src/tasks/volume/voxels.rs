//! Keeps a stream of points within a bound, by merging those that share a voxel into their centroid.
//!
//! Every point counts, sparse ground keeps its own points, and a bird stays apart from the ground.

use foldhash::HashMap;
use nearfield_core::runtime::cancel::polled;

use crate::base::{Bounds, Vec3, memory};

/// As many as a table of 2^21 places holds. Their triangulation takes about 500 MB.
pub const MAX_POINTS: usize = 1_800_000;
/// A voxel is so many times higher than wide.
const TALLNESS: f64 = 2.0;
/// The first voxels are this share of the width of the central half of the points.
const FIRST_WIDTH: f64 = 1.0 / 2048.0;

type Key = [i64; 3];
/// The sums of the coordinates, and the count.
type Sums = [f64; 4];

pub struct Voxels {
    /// All the points, until they are too many.
    points: Vec<[f64; 3]>,
    /// A power of two, once points are merged.
    width: Option<f64>,
    max_points: usize,
    max_width: f64,
    sums: HashMap<Key, Sums>,
}

impl Voxels {
    /// `max_points` gives way to `max_width`.
    pub fn new(max_points: usize, max_width: Option<f64>) -> Self {
        let max_width = max_width.unwrap_or(f64::INFINITY);
        Self { points: Vec::new(), width: None, max_points, max_width, sums: HashMap::default() }
    }

    pub fn has_merged(&self) -> bool {
        self.width.is_some()
    }

    pub fn add(&mut self, point @ [x, y, z]: [f64; 3]) {
        let Some(width) = self.width else {
            memory::push(&mut self.points, point);
            if self.points.len() == self.max_points {
                self.start_merging();
            }
            return;
        };
        let key = [x, y, z / TALLNESS].map(|own| (own / width).floor() as i64);
        self.merge(key, [x, y, z, 1.0]);
        if self.sums.len() >= self.max_points && 2.0 * width <= self.max_width {
            self.width = Some(2.0 * width);
            for (key, sums) in polled(self.take_sorted().into_iter()) {
                self.merge(key.map(|own| own >> 1), sums);
            }
        }
    }

    fn start_merging(&mut self) {
        let points = std::mem::take(&mut self.points);
        let probes = Vec::from_iter(points.iter().step_by(101).map(|&point| Vec3::from(point)));
        let size = Bounds::trimmed(&probes, 0.25).size();
        // Any coordinate of a probe's size must fit in a key.
        let least = 1e-12 * Bounds::trimmed(&probes, 0.25).centre().max_abs().max(1e-3);
        let width = (FIRST_WIDTH * size.x.max(size.y)).min(self.max_width).max(least);
        self.width = Some(libm::exp2(libm::floor(libm::log2(width))));
        polled(points.into_iter()).for_each(|point| self.add(point));
    }

    fn merge(&mut self, key: Key, more: Sums) {
        if self.sums.len() == self.sums.capacity() {
            memory::require_for(self.sums.len(), 3 * size_of::<(Key, Sums)>(), "merged points");
        }
        let sums = self.sums.entry(key).or_default();
        *sums = add(*sums, more);
    }

    /// Sorted, as the table's own order would change the rounding from run to run.
    fn take_sorted(&mut self) -> Vec<(Key, Sums)> {
        memory::require_for(self.sums.len(), size_of::<(Key, Sums)>(), "merged points");
        let mut all = Vec::from_iter(self.sums.drain());
        all.sort_unstable_by_key(|own| own.0);
        all
    }

    /// Voxels that stand on each other give one point, as their border would split the noise.
    pub fn into_points(mut self) -> Vec<[f64; 3]> {
        if self.width.is_none() {
            return self.points;
        }
        let all = self.take_sorted();
        drop(self);
        let stacks =
            all.chunk_by(|(low, _), (high, _)| low[..2] == high[..2] && low[2] + 1 == high[2]);
        let sums = stacks.map(|stack| stack.iter().map(|own| own.1).fold([0.0; 4], add));
        sums.map(|[x, y, z, count]| [x / count, y / count, z / count]).collect()
    }
}

fn add(a: Sums, b: Sums) -> Sums {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]]
}

#[cfg(test)]
mod tests {
    use super::Voxels;
    use crate::base::random::Rng;

    fn merged(max_width: Option<f64>) -> Vec<[f64; 3]> {
        let mut voxels = Voxels::new(2000, max_width);
        for row in 0..50_000 {
            let mut rng = Rng::new(0, row);
            let [x, y] = [rng.uniform(), rng.uniform()].map(|share| 8.0 * share);
            voxels.add([x, y, 0.3 * x + 0.01 * rng.normal()]);
        }
        voxels.add([4.0, 4.0, 30.0]);
        voxels.into_points()
    }

    #[test]
    fn merging_averages_the_noise_and_keeps_a_bird_apart() {
        let points = merged(None);
        assert!((250..2000).contains(&points.len()), "{}", points.len());
        let off = points.iter().filter(|[x, _, z]| (z - 0.3 * x).abs() > 0.007);
        assert_eq!(Vec::from_iter(off), [&[4.0, 4.0, 30.0]]);
        assert_eq!(points, merged(None));
    }

    #[test]
    fn a_cell_keeps_its_detail() {
        assert!(merged(Some(0.1)).len() > 80 * 80);
    }
}
