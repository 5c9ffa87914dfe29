//! The boxes and triangles of a BVH, in the coordinates that two meshes share.

use crate::bvh::mesh::{Block, Bvh, Extent, WIDTH};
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
pub struct Probe {
    pub kind: Shape,
    pub origin: Vec3,
    pub axes: [Vec3; 3],
    /// As in a [`Block`].
    pub shape: [f64; 3],
    /// No point of it is farther from its origin.
    pub radius: f64,
    /// No face is farther outside it.
    pub slack: f64,
}

impl Probe {
    /// How far it reaches from its origin along a unit vector.
    pub fn reach(&self, direction: Vec3) -> f64 {
        let ([x, y, z], [a, b, c]) = (self.axes.map(|axis| axis.dot(direction)), self.shape);
        match self.kind {
            Shape::Box => x.abs() * a + y.abs() * b + z.abs() * c,
            Shape::Triangle => (-x * a).max(x * b).max(y * c),
        }
    }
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
        let shape = Vec3::from([0, 1, 2].map(|axis| block.shape[axis][lane]));
        Target { link: block.links[lane], kind, radius: shape.length() * self.local_unit }
    }

    /// The exact box around the faces of a target.
    #[inline]
    pub fn bounds(&self, Target { link, kind, .. }: Target) -> Bounds {
        match kind {
            Shape::Box => self.pose.apply_to_bounds(self.extents[link as usize].bounds),
            Shape::Triangle => Bounds::around(
                self.surface.triangles[link as usize].corners.map(|at| self.pose.apply(at)),
            ),
        }
    }

    #[inline]
    pub fn probe(&self, branch: Branch, Target { kind, radius, .. }: Target) -> Probe {
        let (origin, axes, shape, slack) = if branch == Branch::ROOT {
            let bounds = self.surface.bounds;
            let (middle, half) = (self.bvh.space.position(bounds.centre()), bounds.size() * 0.5);
            (
                middle,
                Vec3::AXES,
                half.to_array(),
                self.bvh.space.slack(middle, radius / self.local_unit),
            )
        } else {
            let (block, lane, _) = self.lane(branch);
            let number = |column: &[f32; WIDTH]| f64::from(column[lane]);
            let rows = block.frame.each_ref().map(|row| row.each_ref().map(number));
            let axes = rows.map(|[x, y, z, _]| Vec3::new(x, y, z));
            let offset = axes[0] * rows[0][3] + axes[1] * rows[1][3] + axes[2] * rows[2][3];
            let shape = block.shape.each_ref().map(|column| number(column) * self.local_unit);
            (Vec3::from(block.anchor) - offset, axes, shape, block.slack.into())
        };
        let (origin, axes) = (self.position(origin), axes.map(|axis| self.pose.turn(axis)));
        Probe { kind, origin, axes, shape, radius, slack: slack * self.local_unit }
    }
}
