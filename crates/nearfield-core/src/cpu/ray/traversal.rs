//! Interleaved traversal of a [`RayBvh`] by many rays, nearest box first.
//!
//! One ray's traversal waits at every step for memory and for a branch that cannot be predicted. So
//! each round takes one step for each ray, with no branch, and the processor overlaps those steps.

use std::hint::select_unpredictable;

use fearless_simd::prelude::*;
use fearless_simd::u32x8;

use super::local_ray::LocalRay;
use crate::bvh::ray::{LEAF, MAX_LEVELS, RayBvh, WIDTH};
use crate::cpu::traversal::set_bits;
use crate::geometry::Triangle;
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
struct Queue<T> {
    entries: [T; RAYS_PER_ROUND],
    len: usize,
}

impl<T: Copy + Default> Queue<T> {
    fn new() -> Self {
        Self { entries: [T::default(); RAYS_PER_ROUND], len: 0 }
    }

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
    let mut rounds = [(); 2].map(|()| Round { nodes: Queue::new(), leaves: Queue::new() });
    let [mut now, mut next] = rounds.each_mut();
    let mut met = Queue::<(Step, u32)>::new();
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
