//! Interleaved traversal of a [`RayBvh`] by many rays, nearest box first.
//!
//! One ray's traversal waits at every step for memory and for a branch that cannot be predicted. So
//! each round takes one step for each ray, with no branch, and the processor overlaps those steps.

use std::hint::select_unpredictable;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, mask32x8, u32x8};

use crate::bvh::mesh::{MIN_RAY_SLOPE, UNBOUNDED};
use crate::bvh::ray::{LEAF, Leaf, MARGIN, MAX_LEVELS, Node, RayBvh, WIDTH};
use crate::cpu::set_bits;
use crate::geometry::{Triangle, Vec3};
use crate::runtime::memory::prefetch;

/// The rays whose traversals are interleaved.
const RAYS_PER_ROUND: usize = 32;
/// The link at the bottom of every stack.
const DONE: u32 = 2 * LEAF;

/// A ray of the round, the height of its stack, and the node or leaf that it is at.
#[derive(Clone, Copy, Default)]
#[repr(align(8))]
struct Step {
    ray: u8,
    depth: u8,
    link: u32,
}

const LANE_BITS: u32 = WIDTH as u32 - 1;
const LANES: [u32; WIDTH] = [0, 1, 2, 3, 4, 5, 6, 7];
const STACK_LEN: usize = 1 << u8::BITS;
const _: () = assert!(WIDTH * MAX_LEVELS < STACK_LEN);

/// The children that a ray has still to visit, and the bits of its entry distance for each.
#[derive(Clone)]
struct Stack {
    links: [u32; STACK_LEN + WIDTH],
    entries: [u32; STACK_LEN + WIDTH],
}

impl Stack {
    #[inline(always)]
    fn pop(&self, Step { ray, depth, .. }: Step) -> Step {
        Step { ray, depth: depth.wrapping_sub(1), link: self.links[usize::from(depth)] }
    }

    /// Drops the children beyond `t_max`, and returns the new height.
    #[inline(always)]
    fn cull<S: Simd>(&mut self, simd: S, depth: u8, t_max: f32) -> u8 {
        let mut kept = 0;
        for first in (0..depth).step_by(WIDTH) {
            let (from, to) = (usize::from(first) + 1, usize::from(kept) + 1);
            let links = u32x8::from_slice(simd, &self.links[from..][..WIDTH]);
            let entries = u32x8::from_slice(simd, &self.entries[from..][..WIDTH]);
            let stacked = u32x8::load_array(simd, LANES).simd_lt(u32::from(depth - first));
            let keep = stacked & entries.simd_le(t_max.to_bits() | LANE_BITS);
            links.compress(keep).store_slice(&mut self.links[to..][..WIDTH]);
            entries.compress(keep).store_slice(&mut self.entries[to..][..WIDTH]);
            kept += keep.to_bitmask().count_ones() as u8;
        }
        kept
    }
}

/// A list that is appended to without a branch.
#[derive(Default)]
struct Queue<T> {
    entries: [T; RAYS_PER_ROUND],
    len: usize,
}

impl<T> Queue<T> {
    /// There is always room: a ray is accepted once a round, and nothing is offered to a full list.
    #[inline(always)]
    fn push_if(&mut self, wanted: bool, entry: T) {
        self.entries[self.len % RAYS_PER_ROUND] = entry;
        self.len += usize::from(wanted);
    }

    #[inline(always)]
    fn drain(&mut self) -> &[T] {
        &self.entries[..std::mem::take(&mut self.len)]
    }
}

/// The steps of one round.
#[derive(Default)]
struct Round {
    nodes: Queue<Step>,
    leaves: Queue<Step>,
}

impl Round {
    #[inline(always)]
    fn add(&mut self, step: Step) {
        self.nodes.push_if(step.link < LEAF, step);
        self.leaves.push_if(step.link & LEAF != 0, step);
    }
}

/// Calls `visit` with the number of a ray and each face that it may hit. That may lower `t_max`.
#[inline(always)]
pub fn traverse<S: Simd>(
    simd: S,
    (bvh, faces): (&RayBvh, &[Triangle]),
    rays: &mut [LocalRay],
    mut visit: impl FnMut(usize, u32, &mut f32),
) {
    let mut stacks =
        vec![
            Stack { links: [DONE; STACK_LEN + WIDTH], entries: [0; STACK_LEN + WIDTH] };
            rays.len().min(RAYS_PER_ROUND)
        ];
    let mut rounds = <[Round; 2]>::default();
    let [mut now, mut next] = rounds.each_mut();
    let mut met = Queue::<(Step, u32)>::default();
    for (chunk, rays) in rays.chunks_mut(RAYS_PER_ROUND).enumerate() {
        (0..rays.len() as u8).for_each(|ray| now.add(Step { ray, depth: 0, link: bvh.root }));
        while now.nodes.len + now.leaves.len > 0 {
            for &step in now.leaves.drain() {
                let (ray, leaf) = (usize::from(step.ray), &bvh.leaves[(step.link ^ LEAF) as usize]);
                let lanes = rays[ray].meet(simd, leaf);
                met.push_if(lanes != 0, (step, lanes));
                // A ray that may have hit goes on once its `t_max` is known.
                let back = stacks[ray].pop(step);
                next.add(Step { link: select_unpredictable(lanes == 0, back.link, DONE), ..back });
            }
            let met = met.drain();
            let face = |step: Step, lane: usize| {
                bvh.leaves[(step.link ^ LEAF) as usize].faces[lane % WIDTH]
            };
            for &(step, lanes) in met {
                prefetch(&faces[face(step, lanes.trailing_zeros() as usize) as usize]);
            }
            for &step in now.nodes.drain() {
                let ray = usize::from(step.ray);
                next.add(descend(simd, bvh, &rays[ray], &mut stacks[ray], step));
            }
            for &step in &next.leaves.entries[..next.leaves.len] {
                bvh.leaves[(step.link ^ LEAF) as usize].corners.iter().for_each(prefetch);
            }
            for &(step, lanes) in met {
                let ray = usize::from(step.ray);
                for lane in set_bits(lanes) {
                    visit(chunk * RAYS_PER_ROUND + ray, face(step, lane), &mut rays[ray].t_max);
                }
                let depth = stacks[ray].cull(simd, step.depth, rays[ray].t_max);
                next.add(stacks[ray].pop(Step { depth, ..step }));
            }
            (now, next) = (next, now);
        }
    }
}

/// Goes to the nearest child that the ray enters and pushes the others, or else pops.
#[inline(always)]
fn descend<S: Simd>(simd: S, bvh: &RayBvh, ray: &LocalRay, stack: &mut Stack, step: Step) -> Step {
    let (node, depth) = (&bvh.nodes[step.link as usize], usize::from(step.depth));
    let (entries, entered) = ray.enter(simd, node);
    let keys = (entries.abs().to_bits() & !LANE_BITS) | u32x8::load_array(simd, LANES);
    let least = entered.select(keys, u32x8::splat(simd, u32::MAX)).reduce_min();

    let (back, others) = (stack.links[depth], entered & keys.simd_ne(least));
    let links = u32x8::load_array_ref(simd, &node.links);
    links.compress(others).store_slice(&mut stack.links[depth + 1..][..WIDTH]);
    keys.compress(others).store_slice(&mut stack.entries[depth + 1..][..WIDTH]);
    let count = entered.to_bitmask().count_ones() as u8;
    let link = select_unpredictable(count > 0, node.links[(least & LANE_BITS) as usize], back);
    Step { depth: (step.depth + count).wrapping_sub(1), link, ..step }
}

/// A ray in the BVH's float32 space, with conservative tests against boxes and triangles.
pub struct LocalRay {
    /// The distance beyond which nothing matters.
    pub t_max: f32,
    start: [f32; 3],
    margin: f32,
    /// The reciprocal of the direction.
    inverse: [f32; 3],
    /// The distances to where the ray passes zero on each axis, at the earliest and at the latest.
    earliest: [f32; 3],
    latest: [f32; 3],
    /// The coordinate axes, with the one nearest to the direction last.
    axes: [usize; 3],
    /// The slopes against that axis.
    shear: [f32; 2],
}

impl LocalRay {
    /// `direction` is a unit vector, and `blur` is how far the float64 ray may be from this one.
    #[inline(always)]
    pub fn new(start: Vec3, direction: Vec3, blur: f32) -> Self {
        let (margin, major) = (MARGIN * start.max_abs() as f32 + blur, direction.major_axis());
        let [x, y, z] = direction.cycled(major).to_f32();
        let (start, direction) = (start.to_f32(), direction.to_f32());
        let (mut inverse, mut earliest, mut latest) = ([0.0; 3], [0.0; 3], [0.0; 3]);
        for axis in 0..3 {
            inverse[axis] =
                direction[axis].abs().max(MIN_RAY_SLOPE).recip().copysign(direction[axis]);
            let (passes, error) = (-start[axis] * inverse[axis], margin * inverse[axis].abs());
            (earliest[axis], latest[axis]) = (passes - error, passes + error);
        }
        let axes = [(major + 1) % 3, (major + 2) % 3, major];
        let shear = [x / z, y / z];
        Self { t_max: UNBOUNDED, start, margin, inverse, earliest, latest, axes, shear }
    }

    /// A ray that meets nothing.
    #[inline(always)]
    pub fn spent() -> Self {
        Self { t_max: f32::NEG_INFINITY, ..Self::new(Vec3::ZERO, Vec3::AXES[2], 0.0) }
    }

    /// The slab test: a lower bound on each box's entry distance, and the boxes that the ray may
    /// enter before `t_max`.
    #[inline(always)]
    pub fn enter<S: Simd>(&self, simd: S, node: &Node) -> (f32x8<S>, mask32x8<S>) {
        let (mut entry, mut exit) = (f32x8::splat(simd, 0.0), f32x8::splat(simd, self.t_max));
        for axis in 0..3 {
            let (sides, backwards) = (&node.sides[axis], self.inverse[axis].is_sign_negative());
            let near = f32x8::load_array_ref(simd, &sides[usize::from(backwards)]);
            let far = f32x8::load_array_ref(simd, &sides[usize::from(!backwards)]);
            entry = entry.max(near.mul_add(self.inverse[axis], self.earliest[axis]));
            exit = exit.min(far.mul_add(self.inverse[axis], self.latest[axis]));
        }
        (entry, entry.simd_le(exit))
    }

    /// The faces of a leaf that the ray may hit before `t_max`: `Ray::hit` with margins.
    #[inline(always)]
    pub fn meet<S: Simd>(&self, simd: S, leaf: &Leaf) -> u32 {
        let zero = f32x8::splat(simd, 0.0);
        let ([i, j, k], mut x, mut y, mut z, mut reach) =
            (self.axes, [zero; 3], [zero; 3], [zero; 3], zero);
        for (corner, columns) in leaf.corners.iter().enumerate() {
            let depth = f32x8::load_array_ref(simd, &columns[k]) - self.start[k];
            x[corner] = depth
                .mul_add(-self.shear[0], f32x8::load_array_ref(simd, &columns[i]) - self.start[i]);
            y[corner] = depth
                .mul_add(-self.shear[1], f32x8::load_array_ref(simd, &columns[j]) - self.start[j]);
            z[corner] = depth * self.inverse[k];
            reach = reach.max(x[corner].abs().max(y[corner].abs()));
        }
        let u = x[1].mul_sub(y[2], y[1] * x[2]);
        let v = x[2].mul_sub(y[0], y[2] * x[0]);
        let w = x[0].mul_sub(y[1], y[0] * x[1]);
        // Four coordinates of at most `reach`, each off by `margin`, and the products' rounding.
        let margin = self.margin + leaf.margin;
        let error = (reach + margin) * (5.0 * margin);
        let covers = u.min(v).min(w).simd_ge(-error) | u.max(v).max(w).simd_le(error);
        let ahead = z[0].max(z[1]).max(z[2]).simd_ge(-2.0 * margin);
        let in_time = z[0].min(z[1]).min(z[2]).simd_le(self.t_max + 2.0 * margin);
        (covers & ahead & in_time).to_bitmask() as u32 & leaf.used
    }
}
