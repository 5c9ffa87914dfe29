//! Faces that share a frame. Far strays get parts of their own, or they would blur all the others.

use std::sync::{Arc, Mutex};

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::stop::checkpoint;
use nearfield_core::surface::Surface;
use rayon::prelude::*;

use super::frame::{FACE_MARGIN, Frame};
use crate::card::Call;
use crate::driver::{Failure, lock};
use crate::pieces::Pieces;
use crate::structure::{Item, Structure};

/// A face is a stray if it reaches this many times the bulk's size away from the bulk.
const STRAY: f64 = 32.0;
/// The share of faces, at each end of an axis, that does not count as the bulk.
const OUTLIERS: f64 = 0.02;
/// Fewer faces are not worth a second part, as a ray can meet them all.
const FEW: usize = 256;
/// A ray meets nearly all the boxes of a mesh only if that is contrived, so it may have this many
/// times the usual share of a launch.
const LEEWAY: usize = 4;

pub struct Part {
    pub faces: Vec<u32>,
    pub frame: Frame,
    /// What earlier calls have put on the card.
    pieces: Mutex<Option<Arc<Pieces>>>,
}

fn corners(surface: &Surface, face: u32) -> [Vec3; 3] {
    surface.faces[face as usize].triangle.corners
}

/// The faces that lie about their bulk, and the others.
fn bulk_and_strays(surface: &Surface, faces: Vec<u32>) -> (Vec<u32>, Vec<u32>) {
    if faces.len() < FEW {
        return (faces, Vec::new());
    }
    let sample = faces.iter().step_by((faces.len() / 1024) | 1);
    let sample: Vec<_> = sample.flat_map(|&face| corners(surface, face)).collect();
    let bulk = Bounds::trimmed(&sample, OUTLIERS);
    let is_near = |corner: &Vec3| (*corner - bulk.min).max_abs() <= STRAY * bulk.size().max_abs();
    match faces.into_par_iter().partition(|&face| corners(surface, face).iter().all(is_near)) {
        (near, far) if 2 * Vec::len(&near) < Vec::len(&far) => ([near, far].concat(), Vec::new()),
        parts => parts,
    }
}

impl Part {
    pub fn all_of(surface: &Surface) -> Vec<Self> {
        let (mut parts, mut rest) = (Vec::new(), Vec::from_iter(0..surface.faces.len() as u32));
        while !rest.is_empty() {
            checkpoint();
            let faces;
            (faces, rest) = bulk_and_strays(surface, rest);
            let boxes = faces.par_iter().map(|&face| Bounds::around(corners(surface, face)));
            let frame = Frame::new(boxes.reduce(|| Bounds::EMPTY, Bounds::union));
            parts.push(Self { faces, frame, pieces: Mutex::default() });
        }
        parts
    }

    pub fn pieces(&self, call: Call<'_>) -> Arc<Pieces> {
        let mut kept = lock(&self.pieces);
        kept.take_if(|pieces| !pieces.suit(call));
        let new =
            || Arc::new(Pieces::new(call, self.faces.len(), self.faces.len().div_ceil(LEEWAY)));
        kept.get_or_insert_with(new).clone()
    }

    pub fn piece(
        &self,
        call: Call<'_>,
        surface: &Surface,
        pieces: &Pieces,
        number: usize,
    ) -> Result<Arc<Structure>, Failure> {
        pieces.get(call, number, |place| {
            let id = self.faces[place];
            let corners = corners(surface, id).map(|corner| self.frame.position(corner));
            let (Bounds { min, max }, margin) =
                (Bounds::around(corners), Vec3::from([FACE_MARGIN; 3]));
            let items = corners.map(|corner| Item { at: corner.to_f32(), id });
            ([(min - margin).to_f32(), (max + margin).to_f32()], items)
        })
    }
}
