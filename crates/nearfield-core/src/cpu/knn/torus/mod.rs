//! The searches of `nearfield.spatial`, which judge squared distances in a [`Torus`], as SciPy does.
//!
//! The queries have a BVH too, and each of its leaves is a packet that shares a float64
//! [`traversal`]. [`balls`] counts and lists what lies within a radius, and [`histogram`] sums the
//! weights of pairs between many radii. [`nearest`] corrects the rows of an open kNN search.
//!
//! [`Torus`]: crate::cloud::torus::Torus

mod balls;
mod histogram;
mod nearest;
mod traversal;

use super::CpuCloud;
use crate::geometry::Vec3;
use crate::runtime::cancel::polled;

impl CpuCloud {
    /// Whether these are the cloud's own points, which are sorted already.
    pub fn has_points(&self, points: &[Vec3]) -> bool {
        let mut own = polled(0..self.bvh.finite).map(|slot| self.bvh.at(slot));
        points.len() == self.bvh.finite && own.all(|(point, index)| points[index as usize] == point)
    }

    /// The indices of the finite points, leaf after leaf.
    pub fn leaf_order(&self) -> impl ExactSizeIterator<Item = u32> {
        (0..self.bvh.finite).map(|slot| self.bvh.at(slot).1)
    }

    /// The number of the BVH's nodes, leaves included.
    pub fn node_count(&self) -> usize {
        self.bvh.leaves.len() + self.bvh.levels.iter().map(Vec::len).sum::<usize>()
    }
}
