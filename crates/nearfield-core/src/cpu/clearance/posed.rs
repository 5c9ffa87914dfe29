//! The boxes and triangles of a BVH, in the coordinates that two meshes share.

use crate::bvh::mesh::{Block, Bvh, Column, Extent, WIDTH};
use crate::cpu::scores::Shape;
use crate::geometry::{Bounds, Motion, Vec3};
use crate::mesh::Surface;

/// A lane of a block, as `block * WIDTH + lane`, or the whole mesh.
#[derive(Clone, Copy, PartialEq)]
pub struct Branch(u32);

impl Branch {
    pub const ROOT: Self = Self(u32::MAX);

    pub fn new(block: u32, lane: usize) -> Self {
        Self(block * WIDTH as u32 + lane as u32)
    }
}

/// What a branch leads to.
#[derive(Clone, Copy)]
pub struct Target {
    /// A block, or a face.
    pub link: u32,
    pub kind: Shape,
    /// That of a ball around it.
    pub radius: f64,
}

/// The box or the triangle of a branch.
pub struct Probe<'a> {
    pub mesh: &'a PosedMesh<'a>,
    /// As in a [`Target`].
    pub link: u32,
    pub kind: Shape,
    pub origin: Vec3,
    pub axes: [Vec3; 3],
    /// As in a [`Block`].
    pub shape: Vec3,
    /// No point of it is farther from its origin.
    pub radius: f64,
    /// No face is farther outside it.
    pub slack: f64,
}

#[inline(always)]
fn in_lane(columns: &[Column], lane: usize) -> Vec3 {
    [columns[0][lane], columns[1][lane], columns[2][lane]].into()
}

/// A mesh in one pose.
pub struct PosedMesh<'a> {
    pub surface: &'a Surface,
    pub bvh: &'a Bvh,
    pub extents: &'a [Extent],
    pub pose: Motion,
    /// These two differ only by the pose's skew.
    pub back: Motion,
    pub transposed: Motion,
    /// The length of a unit of local space.
    pub local_unit: f64,
}

impl<'a> PosedMesh<'a> {
    pub fn new(surface: &'a Surface, pose: Motion) -> Self {
        let (bvh, extents) = (surface.bvh(), surface.extents());
        let (back, transposed) = (pose.affine_inverse(), pose.inverse());
        Self { surface, bvh, extents, pose, back, transposed, local_unit: bvh.space.scale.recip() }
    }

    #[inline]
    pub fn shape_in(&self, block: u32) -> Shape {
        if block < self.bvh.first_leaf { Shape::Box } else { Shape::Triangle }
    }

    /// Where a point of local space is.
    #[inline]
    pub fn position(&self, local: Vec3) -> Vec3 {
        self.pose.apply(local * self.local_unit + self.bvh.space.origin)
    }

    #[inline]
    fn lane(&self, Branch(branch): Branch) -> (&Block, usize, Shape) {
        let block = branch / WIDTH as u32;
        (&self.bvh.blocks[block as usize], branch as usize % WIDTH, self.shape_in(block))
    }

    #[inline]
    pub fn target(&self, branch: Branch) -> Target {
        if branch == Branch::ROOT {
            return Target { link: 0, kind: Shape::Box, radius: 0.5 * self.surface.diagonal };
        }
        let (block, lane, kind) = self.lane(branch);
        let shape = in_lane(&block.shape, lane);
        Target { link: block.links[lane], kind, radius: shape.length() * self.local_unit }
    }

    /// The exact box around the faces of a target.
    #[inline]
    pub fn bounds(&self, Target { link, kind, .. }: Target) -> Bounds {
        match kind {
            Shape::Box => self.pose.apply_to_bounds(self.extents[link as usize].bounds),
            Shape::Triangle => Bounds::around(self.corners(link)),
        }
    }

    #[inline]
    pub fn corners(&self, face: u32) -> [Vec3; 3] {
        let [a, b, c] = self.surface.triangles[face as usize].corners;
        [self.pose.apply(a), self.pose.apply(b), self.pose.apply(c)]
    }

    #[inline]
    pub fn probe(&self, branch: Branch, Target { link, kind, radius }: Target) -> Probe<'_> {
        let (origin, [u, v, w], shape, slack) = if branch == Branch::ROOT {
            let bounds = self.surface.bounds;
            let (middle, half) = (self.bvh.space.position(bounds.centre()), bounds.size() * 0.5);
            (middle, Vec3::AXES, half, self.bvh.space.slack(middle, radius / self.local_unit))
        } else {
            let (block, lane, _) = self.lane(branch);
            let [u, v, w] = &block.frame;
            let axes = [in_lane(u, lane), in_lane(v, lane), in_lane(w, lane)];
            let along = |axis: usize| axes[axis] * f64::from(block.frame[axis][3][lane]);
            let origin = Vec3::from(block.anchor) - (along(0) + along(1) + along(2));
            (origin, axes, in_lane(&block.shape, lane) * self.local_unit, block.slack.into())
        };
        let (origin, axes) =
            (self.position(origin), [self.pose.turn(u), self.pose.turn(v), self.pose.turn(w)]);
        Probe {
            mesh: self,
            link,
            kind,
            origin,
            axes,
            shape,
            radius,
            slack: slack * self.local_unit,
        }
    }
}
