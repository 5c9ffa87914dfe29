//! Faces that share a frame. Outliers and far bodies get their own, as in one frame float32 would
//! be too coarse for the other faces.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::mesh::surface::Surface;
use nearfield_core::runtime::cancel::checkpoint;
use nearfield_core::runtime::parallel::*;

use super::frame::{FACE_MARGIN, Frame};
use crate::driver::lock;
use crate::gpu::Call;
use crate::structure::Pieces;

/// Every ray is aimed at each part, so there are about so many at most.
const MAX_PARTS: usize = 32;
/// Fewer faces are not worth a part of their own, as a ray can meet them all.
const MIN_PART_FACES: usize = 256;
/// A ray meets nearly all the boxes of a mesh only if that is contrived, so it may have this many
/// times the usual share of a launch.
const HIT_LEEWAY: usize = 16;

pub struct Part {
    pub faces: Vec<u32>,
    pub frame: Frame,
    /// What earlier calls have put on the GPU.
    pieces: Mutex<Option<Arc<Pieces>>>,
}

fn corners(surface: &Surface, face: u32) -> [Vec3; 3] {
    surface.triangles[face as usize].corners
}

fn bounds_of(surface: &Surface, faces: &[u32]) -> Bounds {
    let boxes = faces.par_iter().map(|&face| Bounds::around(corners(surface, face)));
    boxes.reduce(|| Bounds::EMPTY, Bounds::union)
}

/// Splits faces of which over a quarter are smaller than their frame's margin: into the faces on
/// either side of the middle, and those that span much of the frame.
fn cut(surface: &Surface, faces: &[u32]) -> Option<[Vec<u32>; 3]> {
    let all = bounds_of(surface, faces);
    let own = |face| Bounds::around(corners(surface, face));
    let size = all.size().max_abs();
    let axis = all.size().major_axis();
    let sample = faces.iter().step_by((faces.len() / 1024) | 1);
    let sizes = sample.map(|&face| own(face).size().max_abs()).filter(|&size| size > 0.0);
    let votes: i32 = sizes.map(|own| if own < 2.0 * FACE_MARGIN * size { 3 } else { -1 }).sum();
    if votes <= 0 {
        return None;
    }
    let mut groups = <[Vec<u32>; 3]>::default();
    let middle = |bounds: Bounds| bounds.centre().to_array()[axis];
    for &face in faces {
        let bounds = own(face);
        let spans = 4.0 * bounds.size().max_abs() > size;
        groups[if spans { 2 } else { usize::from(middle(bounds) > middle(all)) }].push(face);
    }
    groups.iter().all(|group| group.len() < faces.len()).then_some(groups)
}

impl Part {
    pub fn all_of(surface: &Surface) -> Vec<Self> {
        let mut waiting = VecDeque::from([Vec::from_iter(0..surface.triangles.len() as u32)]);
        let mut groups = Vec::new();
        let mut leftovers = Vec::new();
        while let Some(faces) = waiting.pop_front() {
            checkpoint();
            if faces.len() < MIN_PART_FACES {
                leftovers.extend(faces);
            } else if groups.len() + waiting.len() < MAX_PARTS
                && let Some(smaller) = cut(surface, &faces)
            {
                waiting.extend(smaller);
            } else {
                groups.push(faces);
            }
        }
        groups.extend(Some(leftovers).filter(|faces| !faces.is_empty()));
        let part = |faces: Vec<u32>| Self {
            frame: Frame::new(bounds_of(surface, &faces)),
            faces,
            pieces: Mutex::default(),
        };
        groups.into_iter().map(part).collect()
    }

    /// A lost device is closed once nothing holds it.
    pub fn forget_if_lost(&self) {
        let lost = lock(&self.pieces).take_if(|pieces| pieces.are_lost());
        drop(lost);
    }

    pub fn pieces(&self, call: Call<'_>) -> Arc<Pieces> {
        let mut kept = lock(&self.pieces);
        kept.take_if(|pieces| !pieces.suit(call));
        let new =
            || Arc::new(Pieces::new(call, self.faces.len(), self.faces.len().div_ceil(HIT_LEEWAY)));
        kept.get_or_insert_with(new).clone()
    }
}
