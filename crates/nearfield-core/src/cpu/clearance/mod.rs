//! The nearest two faces of two meshes, by a traversal of both BVHs.
//!
//! A step splits the larger of two branches, and bounds the other against its 16 lanes. A search
//! dives for a first cut-off, and then goes best first. What a long one leaves in its queue is
//! searched depth first, in parallel.

mod best;
mod gaps;
mod posed;

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::{Mutex, PoisonError};

use fearless_simd::Level;

use super::scores::Shape;
use super::{Cpu, set_bits};
use crate::backend::DeviceResult;
use crate::backend::clearance::{ClearanceBackend, FacePair, OtherMesh};
use crate::geometry::Motion;
use crate::mesh::{Need, Surface};
use crate::runtime::prelude::*;
use best::Best;
use gaps::Gaps;
use posed::{Branch, PosedMesh, Target};

/// The steps of a search that are not worth waking other threads for. They bound its queue too.
const MAX_BEST_FIRST_STEPS: usize = 2048;

/// A branch of each mesh.
#[derive(Clone, Copy)]
struct Candidate {
    /// No pair of their faces comes before this.
    bound: FacePair,
    branches: [Branch; 2],
}

/// The lowest bound is the greatest, as a heap gives that first.
impl Ord for Candidate {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        other.bound.rank().cmp(&self.bound.rank())
    }
}

impl PartialOrd for Candidate {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Candidate {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Candidate {}

impl Candidate {
    /// Unlike `f64::max`, this never gives a zero with a sign.
    #[inline(always)]
    fn raise(&mut self, distance: f64) {
        if distance > self.bound.distance {
            self.bound.distance = distance;
        }
    }

    #[inline(always)]
    fn may_beat(&self, best: &Best) -> bool {
        self.bound.rank() < best.pair.rank()
    }
}

/// The search for one pose.
struct Search<'a> {
    level: Level,
    meshes: [PosedMesh<'a>; 2],
    /// The pose's skew, and the shifts that coordinates go through.
    errors: [f64; 2],
}

impl<'a> Search<'a> {
    fn new(level: Level, [own, other]: [&'a Surface; 2], pose: Motion) -> Self {
        let shifts = [pose.shift, own.space.origin, other.space.origin];
        let errors = [pose.skew(), shifts.iter().map(|shift| shift.max_abs()).sum()];
        let meshes = [PosedMesh::new(own, Motion::IDENTITY), PosedMesh::new(other, pose)];
        Self { level, meshes, errors }
    }

    /// Splits a candidate. It measures pairs of faces, and appends other `children` that may matter.
    fn step(&self, mut parent: Candidate, best: &mut Best, children: &mut Vec<Candidate>) {
        let [own, other] = &self.meshes;
        let targets = [own.target(parent.branches[0]), other.target(parent.branches[1])];
        // Parallel walls tie exactly in this bound, and then the children's first faces order them.
        parent.raise(own.bounds(targets[0]).gap_sq(other.bounds(targets[1])).sqrt());
        if !parent.may_beat(best) {
            return;
        }
        let size = |target: Target| if target.kind == Shape::Box { target.radius } else { -1.0 };
        let side = usize::from(size(targets[1]) > size(targets[0]));
        let (mesh, Target { link: block, radius, .. }) = (&self.meshes[side], targets[side]);
        let (other, whole) = (&self.meshes[1 - side], targets[1 - side]);
        let probe = other.probe(parent.branches[1 - side], whole);
        let gaps =
            Gaps::new(self.level, &probe, mesh, (block, radius), self.errors, best.pair.distance);
        if gaps.open == 0 {
            return;
        }
        let (kind, links) = (mesh.shape_in(block), &mesh.bvh.blocks[block as usize].links);
        let first = children.len();
        for lane in set_bits(gaps.open) {
            let (link, mut child) = (links[lane], parent);
            child.branches[side] = Branch::new(block, lane);
            child.raise(gaps.of(lane));
            child.bound.faces[side] = match kind {
                Shape::Box => mesh.extents[link as usize].first_face,
                Shape::Triangle => link,
            };
            if child.may_beat(best) {
                children.push(child);
            }
        }
        if kind == Shape::Triangle && whole.kind == Shape::Triangle {
            children[first..].sort_unstable();
            for pair in children.drain(first..).rev() {
                if pair.may_beat(best) {
                    let ([own, other], faces @ [face, other_face]) =
                        (&self.meshes, pair.bound.faces);
                    best.offer(
                        faces,
                        &own.surface.triangles[face as usize],
                        other.corners(other_face),
                    );
                }
            }
        }
    }

    /// Takes a step on the top of a stack, and leaves the most promising child there.
    fn step_down(&self, stack: &mut Vec<Candidate>, best: &mut Best) {
        if let Some(top) = stack.pop().filter(|top| top.may_beat(best)) {
            let first = stack.len();
            self.step(top, best, stack);
            stack[first..].sort_unstable();
        }
    }

    /// The best pair that a short search finds, and the candidates that are left, best first.
    fn start(&self) -> (Best, Vec<Candidate>) {
        let (mut best, mut stack) = (Best::NONE, Vec::with_capacity(256));
        stack.push(Candidate {
            bound: FacePair { distance: 0.0, faces: [0; 2] },
            branches: [Branch::ROOT; 2],
        });
        while best.pair == FacePair::NONE && !stack.is_empty() {
            self.step_down(&mut stack, &mut best);
        }
        stack.retain(|candidate| candidate.may_beat(&best));
        let (mut queue, mut children) = (BinaryHeap::from(stack), Vec::with_capacity(16));
        for _ in 0..MAX_BEST_FIRST_STEPS {
            let Some(next) = queue.pop().filter(|next| next.may_beat(&best)) else {
                return (best, Vec::new());
            };
            self.step(next, &mut best, &mut children);
            children.drain(..).for_each(|child| queue.push(child));
        }
        let mut left = queue.into_vec();
        left.retain(|candidate| candidate.may_beat(&best));
        left.sort_unstable_by_key(|candidate| candidate.bound.rank());
        (best, left)
    }

    /// Searches what [`Search::start`] has left, on the current thread pool.
    fn finish(&self, (best, left): (Best, Vec<Candidate>)) -> FacePair {
        let shared = Mutex::new((best, left.iter()));
        let lock = || shared.lock().unwrap_or_else(PoisonError::into_inner);
        // Threads take the candidates in order, so that the cut-off falls early.
        let next = |found: Best| {
            let (best, left) = &mut *lock();
            if found.pair.rank() < best.pair.rank() {
                *best = found;
            }
            left.next().filter(|next| next.may_beat(best)).map(|&next| (next, *best))
        };
        (0..left.len().min(rayon::current_num_threads())).into_par_iter().for_each(|_| {
            let (mut found, mut stack) = (best, Vec::new());
            while let Some((candidate, best)) = next(found) {
                found = best;
                stack.push(candidate);
                while !stack.is_empty() {
                    checkpoint();
                    self.step_down(&mut stack, &mut found);
                }
            }
        });
        lock().0.pair
    }
}

impl ClearanceBackend for Cpu {
    fn nearest_pairs(&self, other: OtherMesh<'_>, poses: &[Motion]) -> DeviceResult<Vec<FacePair>> {
        let surfaces = [&*self.surface, other.on_host()?];
        surfaces.iter().try_for_each(|surface| surface.prepare(Need::Extents, self.threads))?;
        let search = |pose: &Motion| Search::new(self.simd.level, surfaces, *pose);
        if let [pose] = poses {
            let search = search(pose);
            return Ok(vec![match search.start() {
                (best, left) if left.is_empty() => best.pair,
                started => self.threads.run(|| search.finish(started))?,
            }]);
        }
        self.threads.run(|| {
            let searches = poses.par_iter().with_checkpoints().map(search);
            collect_large(searches.map(|search| search.finish(search.start())))
        })
    }
}
