//! Lower bounds on the distance from a box or a triangle of one mesh to the lanes of a block of the
//! other. Each is a gap between projections, so a poor choice of direction only makes it weak.

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x16};

use super::posed::{PosedMesh, Probe};
use crate::backend::clearance::COORDINATE_BLUR;
use crate::bvh::mesh::local::FARTHEST;
use crate::bvh::mesh::{Block, Column, RAY_MARGIN};
use crate::cpu::scores::{self, Positions, Shape};
use crate::geometry::Vec3;

/// The float32 error of a gap, as a share of the lengths that it is made of.
const MARGIN: f64 = 2.0 * RAY_MARGIN as f64;
/// From so many times their size, two shapes are also bounded along the line between them.
const FAR_SIZES: f64 = 0.5;

/// A box or a triangle in each lane, with the `shape` of a [`Block`].
#[derive(Clone, Copy)]
struct Figure<S: Simd> {
    kind: Shape,
    shape: Positions<S>,
}

#[inline(always)]
fn dot<S: Simd>(a: Positions<S>, b: Positions<S>) -> f32x16<S> {
    a[2].mul_add(b[2], a[1].mul_add(b[1], a[0] * b[0]))
}

#[inline(always)]
fn negated<S: Simd>([x, y, z]: Positions<S>) -> Positions<S> {
    [-x, -y, -z]
}

#[inline(always)]
fn splat<S: Simd>(simd: S, [x, y, z]: [f32; 3]) -> Positions<S> {
    [f32x16::splat(simd, x), f32x16::splat(simd, y), f32x16::splat(simd, z)]
}

#[inline(always)]
fn load<S: Simd>(simd: S, columns: &[Column]) -> Positions<S> {
    [
        f32x16::load_array_ref(simd, &columns[0]),
        f32x16::load_array_ref(simd, &columns[1]),
        f32x16::load_array_ref(simd, &columns[2]),
    ]
}

impl<S: Simd> Figure<S> {
    /// Its support function: how far it reaches along a vector of its own frame.
    #[inline(always)]
    fn reach(self, [x, y, z]: Positions<S>) -> f32x16<S> {
        let [left, right, height] = self.shape;
        match self.kind {
            Shape::Box => dot(self.shape, [x.abs(), y.abs(), z.abs()]),
            Shape::Triangle => (-x * left).max(x * right).max(y * height),
        }
    }

    /// A squared distance to `other`, from the gaps along this one's axes and edges. In this frame
    /// the other's lies at `origin`, and `axes` are this frame's in the other's.
    #[inline(always)]
    fn gap_sq(self, other: Self, origin: Positions<S>, axes: [Positions<S>; 3]) -> f32x16<S> {
        let ([left, right, height], zero) = (self.shape, f32x16::splat(origin[0].simd, 0.0));
        let (below, above) = match self.kind {
            Shape::Box => (self.shape, self.shape),
            Shape::Triangle => ([left, zero, zero], [right, height, zero]),
        };
        let mut gaps = [zero; 3];
        for i in 0..3 {
            let past = origin[i] - other.reach(negated(axes[i])) - above[i];
            gaps[i] = past.max(-origin[i] - other.reach(axes[i]) - below[i]).max(0.0);
        }
        let mut flat_sq = gaps[0].mul_add(gaps[0], gaps[1] * gaps[1]);
        if self.kind == Shape::Triangle {
            for (width, side) in [(left, -1.0), (right, 1.0)] {
                let slant = width.mul_add(width, height.mul_add(height, f32::MIN_POSITIVE)).sqrt();
                let inverse = (zero + 1.0) / slant;
                let (x, y) = (height * inverse * side, width * inverse);
                let outward = [
                    x.mul_add(axes[0][0], y * axes[1][0]),
                    x.mul_add(axes[0][1], y * axes[1][1]),
                    x.mul_add(axes[0][2], y * axes[1][2]),
                ];
                let beyond = x.mul_add(origin[0], y * (origin[1] - height));
                let gap = (beyond - other.reach(negated(outward))).max(0.0);
                flat_sq = flat_sq.max(gap * gap);
            }
        }
        gaps[2].mul_add(gaps[2], flat_sq)
    }
}

/// How far each lane of a block reaches from the anchor along a unit vector.
#[inline(always)]
fn reaches<S: Simd>(simd: S, block: &Block, kind: Shape, direction: [f32; 3]) -> f32x16<S> {
    let (direction, zero) = (splat(simd, direction), f32x16::splat(simd, 0.0));
    let (mut slopes, mut offsets) = ([zero; 3], [zero; 3]);
    for (i, axis) in block.frame.iter().enumerate() {
        slopes[i] = dot(load(simd, axis), direction);
        offsets[i] = f32x16::load_array_ref(simd, &axis[3]);
    }
    Figure { kind, shape: load(simd, &block.shape) }.reach(slopes) - dot(slopes, offsets)
}

/// How far a probe's faces reach from its origin along a unit vector. The corners of a box stand
/// well off a curved surface, so the lanes below it are asked instead.
fn probe_reach(level: Level, probe: &Probe<'_>, direction: Vec3) -> f64 {
    let Probe { mesh, link, axes: [u, v, _], shape, .. } = *probe;
    if probe.kind == Shape::Triangle {
        let (along, up) = (u.dot(direction), v.dot(direction));
        return (-along * shape.x).max(along * shape.y).max(up * shape.z);
    }
    let (kind, block) = (mesh.shape_in(link), &mesh.bvh.blocks[link as usize]);
    let way = mesh.transposed.turn(direction).to_f32();
    let reach = -dispatch!(level, simd => {
        scores::if_used(simd, block, -reaches(simd, block, kind, way)).reduce_min()
    });
    (mesh.position(block.anchor.into()) - probe.origin).dot(direction)
        + f64::from(reach + block.slack) * mesh.local_unit
}

/// A probe in the local space of a block, from its anchor.
struct LocalProbe {
    kind: Shape,
    origin: [f32; 3],
    axes: [[f32; 3]; 3],
    shape: [f32; 3],
}

impl LocalProbe {
    /// The largest of the gaps in the lane's frame, in the probe's, and along the line between them.
    #[inline(always)]
    fn gaps<S: Simd>(&self, simd: S, block: &Block, kind: Shape) -> f32x16<S> {
        let lanes = Figure { kind, shape: load(simd, &block.shape) };
        let probe = Figure { kind: self.kind, shape: splat(simd, self.shape) };
        let origin = scores::in_frames(simd, block, self.origin);
        let (mut cosines, mut transposed) = ([origin; 3], [origin; 3]);
        for i in 0..3 {
            for j in 0..3 {
                cosines[i][j] = dot(load(simd, &block.frame[i]), splat(simd, self.axes[j]));
                transposed[j][i] = cosines[i][j];
            }
        }
        let [u, v, w] = transposed;
        let back = negated([dot(u, origin), dot(v, origin), dot(w, origin)]);
        let gap_sq =
            lanes.gap_sq(probe, origin, cosines).max(probe.gap_sq(lanes, back, transposed));
        let length_sq = dot(origin, origin);
        let along = length_sq - lanes.reach(origin) - probe.reach(back);
        gap_sq.sqrt().max(along / (length_sq + f32::MIN_POSITIVE).sqrt())
    }
}

/// A lower bound for each lane of a block.
pub struct Gaps {
    /// What they have in common, which float32 would round too much.
    base: f64,
    /// The rest, in local units.
    rest: Column,
    local_unit: f64,
    /// A bit for each lane that is in use, and not beyond the cut-off.
    pub open: u32,
}

impl Gaps {
    /// From `probe` to a `block` of `mesh`, whose faces lie within `radius` of some point. `drift`
    /// bounds the shifts that coordinates have gone through.
    pub fn new(
        level: Level,
        probe: &Probe<'_>,
        mesh: &PosedMesh<'_>,
        (block, radius): (u32, f64),
        [skew, drift]: [f64; 2],
        cutoff: f64,
    ) -> Self {
        let (kind, block) = (mesh.shape_in(block), &mesh.bvh.blocks[block as usize]);
        let scale = mesh.bvh.space.scale;
        let anchor = mesh.position(block.anchor.into());
        let offset = probe.origin - anchor;
        let (distance, size) = (offset.length(), probe.radius + 2.0 * radius);
        let blur = COORDINATE_BLUR * (drift + probe.origin.max_abs() + anchor.max_abs())
            + probe.slack
            + f64::from(block.slack) * mesh.local_unit;
        let axis = |at: usize| mesh.back.turn(probe.axes[at]).to_f32();
        let near = ((distance + size) * scale < FARTHEST).then(|| LocalProbe {
            kind: probe.kind,
            origin: (mesh.back.turn(offset) * scale).to_f32(),
            axes: [axis(0), axis(1), axis(2)],
            shape: (probe.shape * scale).to_f32(),
        });
        // As in `closest::far`, only the reach of each lane towards the probe is float32.
        let far = (distance > FAR_SIZES * size).then(|| offset / distance);
        let start = far.map_or(0.0, |direction| distance - probe_reach(level, probe, -direction));
        let near_margin = ((start + (MARGIN + 8.0 * skew) * (distance + size)) * scale) as f32;
        let base = start - blur;
        let limit = (((cutoff - base) * scale) as f32).next_up().min(f32::MAX);
        let far = far.map(|direction| mesh.transposed.turn(direction).to_f32());
        let (rest, open) = dispatch!(level, simd => {
            let mut rest = f32x16::splat(simd, f32::MIN);
            if let Some(near) = &near {
                rest = near.gaps(simd, block, kind) - near_margin;
            }
            if let Some(direction) = far {
                rest = rest.max(-reaches(simd, block, kind, direction));
            }
            let open = scores::if_used(simd, block, rest).simd_le(limit).to_bitmask();
            (rest.to_array(), open as u32)
        });
        Self { base, rest, local_unit: mesh.local_unit, open }
    }

    /// No more than the distance of any two faces of the probe and of this lane. It may be negative.
    #[inline(always)]
    pub fn of(&self, lane: usize) -> f64 {
        self.base + f64::from(self.rest[lane]) * self.local_unit
    }
}
