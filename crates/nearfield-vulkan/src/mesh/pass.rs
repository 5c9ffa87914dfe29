//! Takes rays through one part of a mesh, until each list has all the faces that matter.

use std::sync::Arc;

use nearfield_core::mesh::surface::Surface;
use nearfield_core::runtime::cancel::Checkpoints;
use rayon::prelude::*;

use super::frame::{Aim, Approach};
use super::part::Part;
use crate::context::Shape;
use crate::failure::Failure;
use crate::gpu::Call;
use crate::pieces::Pieces;
use crate::structure::Structure;
use crate::trace::{Course, Keep, Listed, Tracing, distinct, trace};

/// What is asked of each ray. Only one thread at a time has a row.
pub trait Errand: Sync {
    /// What its first list keeps.
    const KEEP: Keep;

    fn aim(&self, row: usize, part: &Part) -> Aim;

    /// Takes in some faces, which are distinct. Gives the distance beyond which no other matters.
    /// An errand that keeps all is given one list for each part.
    fn meet(&self, row: usize, faces: &[u32]) -> f64;
}

#[derive(Clone, Copy)]
pub struct Cast {
    row: usize,
    keep: Keep,
    approach: Approach,
}

pub struct Pass<'a, E> {
    call: Call<'a>,
    surface: &'a Surface,
    part: &'a Part,
    pieces: Arc<Pieces>,
    errand: &'a E,
}

impl<'a, E: Errand> Pass<'a, E> {
    pub fn new(call: Call<'a>, surface: &'a Surface, part: &'a Part, errand: &'a E) -> Self {
        Self { call, surface, part, pieces: part.pieces(call), errand }
    }

    pub fn run(&self, rows: &[usize]) -> Result<(), Failure> {
        let cast = |&row: &usize| match self.errand.aim(row, self.part) {
            Aim::Miss => None,
            Aim::Anywhere => {
                self.errand.meet(row, &self.part.faces);
                None
            }
            Aim::Along(approach) => Some(Cast { row, keep: E::KEEP, approach }),
        };
        let mut casts: Vec<_> =
            rows.par_iter().with_checkpoints().with_min_len(256).filter_map(cast).collect();
        while !casts.is_empty() {
            casts = trace(self.call, self, &casts)?;
        }
        Ok(())
    }
}

impl<E: Errand> Tracing for Pass<'_, E> {
    type Ray = Cast;
    type Rest = Cast;
    type Scratch = Vec<u32>;
    const SHAPE: Shape = Shape::Face;

    fn pieces(&self) -> usize {
        self.pieces.count()
    }

    fn piece(&self, number: usize) -> Result<Arc<Structure>, Failure> {
        self.part.piece(self.call, self.surface, &self.pieces, number)
    }

    fn needs(&self, cast: &Cast) -> (Keep, u32) {
        (cast.keep, self.part.faces.len().div_ceil(self.pieces()) as u32)
    }

    fn course(&self, cast: &Cast) -> Course {
        cast.approach.course
    }

    fn settle(&self, cast: &Cast, listed: Listed<'_>, scratch: &mut Vec<u32>) -> Option<Cast> {
        let (faces, horizon) = match listed {
            Listed::Overflow(count) => return Some(Cast { keep: Keep::room_for(count), ..*cast }),
            Listed::All(faces) => (faces, f64::INFINITY),
            Listed::Below(faces, key) => (faces, key.into()),
        };
        let depth = cast.approach.depth(self.errand.meet(cast.row, distinct(faces, scratch)));
        (depth > horizon).then(|| {
            let mut again = Cast { keep: Keep::All(8 * faces.len() as u32), ..*cast };
            again.approach.course.cutoff =
                (depth as f32).next_up().min(cast.approach.course.cutoff);
            again
        })
    }
}
