//! Box queries: the leaves of a BVH that a leaf of the same or of another BVH may touch.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x16};

use super::local::RAY_MARGIN;
use super::{Block, Bvh};
use crate::cpu::scores;
use crate::cpu::traversal::{Visitor, traverse};
use crate::geometry::Vec3;

/// An oriented box in a BVH's local space.
#[derive(Clone, Copy)]
pub struct OrientedBox {
    /// Its middle.
    pub centre: Vec3,
    /// Its unit axes.
    pub axes: [Vec3; 3],
    /// Its half sizes along them.
    pub half: [f64; 3],
}

impl OrientedBox {
    /// The box in one lane of a node.
    pub fn of(node: &Block, lane: usize) -> Self {
        let axes = node.frame.map(|row| Vec3::from([row[0][lane], row[1][lane], row[2][lane]]));
        let along = |axis: usize| axes[axis] * -f64::from(node.frame[axis][3][lane]);
        let centre = Vec3::from(node.anchor) + (along(0) + along(1) + along(2));
        Self { centre, axes, half: [0, 1, 2].map(|axis| node.shape[axis][lane].into()) }
    }

    /// The radius of the ball around it.
    pub fn radius(&self) -> f64 {
        Vec3::from(self.half).length()
    }

    /// A lower bound on its gap to each box of a node, by a separating-axis test on their six axes.
    #[inline(always)]
    fn gaps<S: Simd>(&self, simd: S, node: &Block) -> f32x16<S> {
        let offset = self.centre - node.anchor.into();
        let centre = scores::in_frames(simd, node, offset.to_f32());
        let (zero, half) = (f32x16::splat(simd, 0.0), self.half.map(|half| half as f32));
        let (mut gap, mut along, mut reach) = (zero, [zero; 3], [zero; 3]);
        for (i, row) in node.frame.iter().enumerate() {
            let (their_half, mut own_reach) = (f32x16::load_array_ref(simd, &node.shape[i]), zero);
            for (j, axis) in self.axes.iter().enumerate() {
                let [x, y, z] = axis.to_f32();
                let cosine = f32x16::load_array_ref(simd, &row[0]) * x
                    + f32x16::load_array_ref(simd, &row[1]) * y
                    + f32x16::load_array_ref(simd, &row[2]) * z;
                own_reach += cosine.abs() * half[j];
                along[j] += cosine * centre[i];
                reach[j] += cosine.abs() * their_half;
            }
            gap = gap.max(centre[i].abs() - their_half - own_reach);
        }
        for j in 0..3 {
            gap = gap.max(along[j].abs() - reach[j] - half[j]);
        }
        // The rounding of the other box is covered by its own width.
        let margin = 4.0 * RAY_MARGIN * (offset.max_abs() + self.radius()) as f32;
        scores::if_used(simd, node, (gap - margin).max(0.0).abs())
    }
}

impl Bvh {
    /// The box around each leaf.
    pub fn leaf_boxes(&self) -> Vec<OrientedBox> {
        let (nodes, leaves) = self.blocks.split_at(self.first_leaf as usize);
        let mut boxes = vec![OrientedBox::of(&nodes[0], 0); leaves.len()];
        for node in nodes {
            for (lane, link) in node.used_links().enumerate() {
                if let Some(leaf) = link.checked_sub(self.first_leaf) {
                    boxes[leaf as usize] = OrientedBox::of(node, lane);
                }
            }
        }
        boxes
    }

    /// Lists the leaves that a box in this BVH's space may touch, but for the blocks that it `skips`.
    #[inline(always)]
    pub fn leaves_near<S: Simd>(
        &self,
        simd: S,
        near: &OrientedBox,
        skips: impl Fn(u32) -> bool,
        leaves: &mut Vec<u32>,
    ) {
        traverse(simd, self, &mut Near { near, skips, leaves });
    }
}

struct Near<'a, F> {
    near: &'a OrientedBox,
    skips: F,
    leaves: &'a mut Vec<u32>,
}

impl<S: Simd, F: Fn(u32) -> bool> Visitor<S> for Near<'_, F> {
    #[inline(always)]
    fn score(&self, simd: S, node: &Block) -> f32x16<S> {
        self.near.gaps(simd, node)
    }

    #[inline(always)]
    fn skips(&self, block: u32) -> bool {
        (self.skips)(block)
    }

    #[inline(always)]
    fn visit(&mut self, _: S, block: u32, _: &Block) {
        self.leaves.push(block);
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;

    use super::*;
    use crate::geometry::{Motion, Triangle};
    use crate::mesh::surface::Surface;

    impl OrientedBox {
        /// This box of BVH `from` in the space of BVH `to`, once `motion` has moved its mesh.
        fn moved(self, from: &Bvh, motion: &Motion, to: &Bvh) -> Self {
            let (from, to) = (from.space, to.space);
            let centre =
                motion.turn(self.centre / from.scale) + (motion.apply(from.origin) - to.origin);
            Self {
                centre: centre * to.scale,
                axes: self.axes.map(|axis| motion.turn(axis)),
                half: self.half.map(|half| half * (to.scale / from.scale)),
            }
        }
    }

    fn surface(corners: impl Iterator<Item = [Vec3; 3]>) -> Surface {
        let vertices: Vec<[f64; 3]> = corners.flatten().map(Vec3::to_array).collect();
        let faces: Vec<_> =
            (0..vertices.len() as u32).step_by(3).map(|at| [at, at + 1, at + 2]).collect();
        Surface::new(vertices[..].into(), &faces).unwrap()
    }

    #[test]
    fn a_moved_leaf_meets_the_leaves_that_it_touches_and_few_others() {
        let tile = |at: u32| {
            let corner = Vec3::new(f64::from(at % 40), f64::from(at / 40), 0.0);
            [corner, corner + Vec3::AXES[0], corner + Vec3::AXES[1]]
        };
        let motion = Motion::shifting(Vec3::new(7.0, -300.0, 2.0))
            .after(&Motion::turning(Vec3::new(0.3, 1.0, 0.2)));
        // Once it is moved, each face of the second mesh stands on the face of the first with its number.
        let standing = |at: u32| {
            let base = Triangle::new(tile(at)).middle();
            let corners = [base, base + Vec3::AXES[2], base + Vec3::new(0.1, 0.1, 1.0)];
            corners.map(|corner| motion.inverse().apply(corner))
        };
        let (floor, posts) = (surface((0..1600).map(tile)), surface((0..400).map(standing)));
        let (to, from) = (floor.bvh(), posts.bvh());
        for (leaf, bounds) in from.blocks[from.first_leaf as usize..].iter().zip(from.leaf_boxes())
        {
            let (moved, mut met) = (bounds.moved(from, &motion, to), Vec::new());
            dispatch!(Level::new(), simd => to.leaves_near(simd, &moved, |_| false, &mut met));
            let faces: Vec<u32> =
                met.iter().flat_map(|&leaf| to.blocks[leaf as usize].used_links()).collect();
            assert!(leaf.used_links().all(|face| faces.contains(&face)));
            assert!(faces.len() < 300, "{}", faces.len());
        }
    }
}
