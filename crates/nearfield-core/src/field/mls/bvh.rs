//! The BVH of clusters: its build, and the traversal that keeps to a tolerance.

use bytemuck::Zeroable;
use fearless_simd::prelude::*;

use super::exact::{Sums, total};
use super::{Group, LANES, MlsField, Pack};
use crate::cpu::traversal::set_bits;
use crate::geometry::{Bounds, Triangle, Vec3};

/// Marks the link to a pack.
pub const PACK_LINK: u32 = 1 << 31;
/// The size of the traversal stack: seven groups a level, and 8^10 exceeds the faces of a mesh.
pub const MAX_WAITING: usize = 72;
/// The traversals, each four times as strict, before one that opens every cluster.
pub const TRIES: u32 = 3;

/// Orders faces so that each run of `run` lies close together.
fn split(faces: &mut [Triangle], run: usize) {
    if faces.len() <= run {
        return;
    }
    let middle = |face: &Triangle| face.corners[0] + face.corners[1] + face.corners[2];
    let axis = Bounds::around(faces.iter().map(middle)).size().major_axis();
    let half = faces.len().div_ceil(run) / 2 * run;
    let along = |face: &Triangle| middle(face).to_array()[axis];
    faces.select_nth_unstable_by(half, |a, b| along(a).total_cmp(&along(b)));
    let (low, high) = faces.split_at_mut(half);
    split(low, run);
    split(high, run);
}

impl MlsField {
    /// Adds the packs and groups of some faces, and returns the link to them.
    pub(super) fn build_bvh(&mut self, faces: &mut [Triangle]) -> u32 {
        if faces.len() <= LANES {
            self.packs.push(Pack::new(faces));
            return PACK_LINK | (self.packs.len() as u32 - 1);
        }
        let run = LANES.pow((faces.len() - 1).ilog(LANES));
        split(faces, run);
        let mut group = Group::zeroed();
        for (lane, faces) in faces.chunks_mut(run).enumerate() {
            let link = self.build_bvh(faces);
            group.set(lane, faces, link);
        }
        self.groups.push(group);
        self.groups.len() as u32 - 1
    }

    /// The unsigned field. The errors of a traversal are added up, and it is repeated if they are
    /// too large.
    #[inline(always)]
    pub(super) fn approximate<S: Simd>(&self, simd: S, point: Vec3) -> f64 {
        let (mut strictness, mut tries) = (self.tolerance * 0.5, 0);
        loop {
            let (mut sums, mut errors) = (Sums::zero(simd), Sums::zero(simd));
            let (mut stack, mut count) = ([self.groups.len() as u32 - 1; MAX_WAITING], 1);
            while count > 0 {
                count -= 1;
                let group = &self.groups[stack[count] as usize];
                for lane in set_bits(group.add(simd, point, strictness, &mut sums, &mut errors)) {
                    let link = group.links[lane];
                    if link & PACK_LINK == 0 {
                        stack[count] = link;
                        count += 1;
                    } else {
                        sums.add(simd, &self.packs[(link ^ PACK_LINK) as usize], point);
                    }
                }
            }
            let (angle, weight) = (total(sums.angle), total(sums.weight));
            let (angle_error, weight_error) = (total(errors.angle), total(errors.weight));
            let allowed = self.tolerance * (angle - angle_error);
            let error = angle_error + angle * (weight_error / weight);
            if error <= allowed || weight == f64::INFINITY || tries == TRIES {
                return angle / weight;
            }
            tries += 1;
            strictness = if tries == TRIES { -1.0 } else { strictness * 0.25 };
        }
    }
}
