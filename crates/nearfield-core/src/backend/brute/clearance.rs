//! Every face against every face.

use super::{BruteForce, each_row};
use crate::backend::DeviceResult;
use crate::backend::clearance::{ClearanceBackend, FacePair, OtherMesh};
use crate::geometry::Motion;
use crate::geometry::triangle_pair::TrianglePair;
use crate::runtime::prelude::*;

impl ClearanceBackend for BruteForce {
    fn nearest_pairs(&self, other: OtherMesh<'_>, poses: &[Motion]) -> DeviceResult<Vec<FacePair>> {
        let others = &other.on_host()?.triangles;
        each_row(self.threads, poses.len(), |row| {
            let nearest_to = |other_face: usize| {
                let moved = poses[row].apply_to_triangle(&others[other_face]);
                let pairs = self.surface.triangles.iter().zip(0..).map(|(own, face)| FacePair {
                    distance: TrianglePair([own, &moved]).distance(),
                    faces: [face, other_face as u32],
                });
                pairs.fold(FacePair::NONE, FacePair::min)
            };
            let each = (0..others.len()).into_par_iter().with_checkpoints().map(nearest_to);
            each.reduce(|| FacePair::NONE, FacePair::min)
        })
    }
}
