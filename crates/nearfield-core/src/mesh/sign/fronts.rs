//! The front of each face as the default sign has it, however the face is stored.

use crate::geometry::{Closest, Triangle, Vec3};
use crate::mesh::{SOLIDS, Surface, Weight, peaks};
use crate::runtime::prelude::*;

/// The kind of piece that a face belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum PieceKind {
    Solid,
    Room,
    Sheet,
}

/// One entry for each face.
pub struct Fronts {
    /// The unit normal that points out of a solid, or to the front of a sheet. It is zero for a
    /// face with no area, and for a copy that does not count.
    pub normals: Vec<Vec3>,
    /// What the face belongs to.
    pub kinds: Vec<PieceKind>,
}

impl Fronts {
    pub(crate) fn new(surface: &Surface) -> Self {
        let pieces = surface.pieces();
        peaks::FRONTS.require(surface.triangles.len());
        let weights = pieces.weights(surface);
        let front = |(face, &Weight { count, group }): (usize, &Weight)| {
            let is_left_out = surface.is_duplicate.get(face) == Some(&true);
            let sense = match count.signum() {
                _ if is_left_out => 0,
                sense if group == SOLIDS && pieces.counts_inwards => -sense,
                sense => sense,
            };
            let kind = match group {
                SOLIDS => PieceKind::Solid,
                _ if pieces.sheet_faces[face].is_room => PieceKind::Room,
                _ => PieceKind::Sheet,
            };
            (surface.triangles[face].normal * f64::from(sense), kind)
        };
        let (normals, kinds) = weights.par_iter().enumerate().map(front).unzip();
        Self { normals, kinds }
    }

    /// The signed distance from a face, which is negative behind its plane.
    #[inline(always)]
    pub fn signed(&self, face: u32, triangle: &Triangle, point: Vec3, closest: Closest) -> f64 {
        let height = self.normals[face as usize].dot(triangle.offset(point, closest.feature));
        if height < 0.0 && closest.distance > 0.0 { -closest.distance } else { closest.distance }
    }
}
