//! Takes rays through one part of a mesh, until each list has all the faces that matter, and
//! gathers their payloads from those faces in float64.

use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use nearfield_core::backend::NO_FACE;
use nearfield_core::backend::rays::Rays;
use nearfield_core::geometry::points::Points;
use nearfield_core::geometry::{Bounds, Triangle, Vec3, crossing};
use nearfield_core::mesh::surface::Surface;
use nearfield_core::mesh::winding::{SOLIDS, Weight};
use nearfield_core::runtime::cancel::Checkpoints;
use nearfield_core::runtime::parallel::*;
use nearfield_core::runtime::shortage::push;

use super::frame::{Aim, Approach, FACE_MARGIN};
use super::part::Part;
use crate::context::Shape;
use crate::driver::{Result, lock};
use crate::gpu::Call;
use crate::structure::{Item, Pieces, Structure};
use crate::trace::{Keep, Listed, Segment, Tracing, distinct, trace};

/// What each ray gathers from the faces that it meets. Only one thread at a time has a row.
pub trait Payload: Sync {
    /// What a ray's first list keeps.
    const KEEP: Keep;

    fn aim(&self, row: usize, part: &Part) -> Aim;

    /// Takes in some faces, which are distinct. Gives the distance beyond which no other matters.
    /// A payload that keeps all is given one list for each part.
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
    payload: &'a E,
}

impl<'a, E: Payload> Pass<'a, E> {
    pub fn new(call: Call<'a>, surface: &'a Surface, part: &'a Part, payload: &'a E) -> Self {
        Self { call, surface, part, pieces: part.pieces(call), payload }
    }

    pub fn run(&self, rows: &[usize]) -> Result<()> {
        let cast = |&row: &usize| match self.payload.aim(row, self.part) {
            Aim::Miss => None,
            Aim::Anywhere => {
                self.payload.meet(row, &self.part.faces);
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

impl<E: Payload> Tracing for Pass<'_, E> {
    type Ray = Cast;
    type Rest = Cast;
    type Scratch = Vec<u32>;
    const SHAPE: Shape = Shape::Face;

    fn pieces(&self) -> usize {
        self.pieces.count()
    }

    fn piece(&self, number: usize) -> Result<Arc<Structure>> {
        self.pieces.get(self.call, number, |place| {
            let id = self.part.faces[place];
            let corners = self.surface.triangles[id as usize].corners;
            let corners = corners.map(|corner| self.part.frame.position(corner));
            let Bounds { min, max } = Bounds::around(corners);
            let margin = Vec3::from([FACE_MARGIN; 3]);
            let items = corners.map(|corner| Item { at: corner.to_f32(), id });
            ([(min - margin).to_f32(), (max + margin).to_f32()], items)
        })
    }

    fn needs(&self, cast: &Cast) -> (Keep, u32) {
        (cast.keep, self.part.faces.len().div_ceil(self.pieces()) as u32)
    }

    fn segment(&self, cast: &Cast) -> Segment {
        cast.approach.segment
    }

    fn settle(&self, cast: &Cast, listed: Listed<'_>, scratch: &mut Vec<u32>) -> Option<Cast> {
        let (faces, horizon) = match listed {
            Listed::Overflow(count) => return Some(Cast { keep: Keep::room_for(count), ..*cast }),
            Listed::All(faces) => (faces, f64::INFINITY),
            Listed::Below(faces, key) => (faces, key.into()),
        };
        let depth = cast.approach.depth(self.payload.meet(cast.row, distinct(faces, scratch)));
        (depth > horizon).then(|| {
            let mut again = Cast { keep: Keep::All(8 * faces.len() as u32), ..*cast };
            again.approach.segment.cutoff =
                (depth as f32).next_up().min(cast.approach.segment.cutoff);
            again
        })
    }
}

/// The first hit of each ray so far.
pub struct FirstHits<'a> {
    pub surface: &'a Surface,
    pub rays: Rays<'a>,
    pub distances: Vec<AtomicU64>,
    pub faces: Vec<AtomicU32>,
}

fn aim(rays: Rays<'_>, row: usize, part: &Part) -> Aim {
    rays.at(row).map_or(Aim::Miss, |ray| part.frame.aim(&ray, rays.min_distance))
}

impl Payload for FirstHits<'_> {
    /// Enough for the faces around a vertex.
    const KEEP: Keep = Keep::Best(8);

    fn aim(&self, row: usize, part: &Part) -> Aim {
        aim(self.rays, row, part)
    }

    fn meet(&self, row: usize, faces: &[u32]) -> f64 {
        let ray = self.rays.at(row);
        let hit = |&face: &u32| {
            let (distance, _) = self.rays.hit(&ray?, self.surface, face)?;
            Some((distance.to_bits(), face))
        };
        // Distances order like their bits, and the NaN of no hit comes last.
        let known = (self.distances[row].load(Relaxed), self.faces[row].load(Relaxed));
        let (bits, face) = faces.iter().filter_map(hit).fold(known, Ord::min);
        self.distances[row].store(bits, Relaxed);
        self.faces[row].store(face, Relaxed);
        if face == NO_FACE { f64::INFINITY } else { f64::from_bits(bits) }
    }
}

/// The distance and the face of every hit of each ray so far.
pub struct AllHits<'a> {
    pub surface: &'a Surface,
    pub rays: Rays<'a>,
    pub candidates: Vec<Mutex<Vec<(f64, u32)>>>,
}

impl Payload for AllHits<'_> {
    const KEEP: Keep = Keep::All(12);

    fn aim(&self, row: usize, part: &Part) -> Aim {
        aim(self.rays, row, part)
    }

    fn meet(&self, row: usize, faces: &[u32]) -> f64 {
        let ray = self.rays.at(row);
        let hits = faces.iter().filter_map(|&face| self.rays.hit(&ray?, self.surface, face));
        let mut own = lock(&self.candidates[row]);
        hits.for_each(|hit| push(&mut own, hit));
        f64::INFINITY
    }
}

/// The signed crossings of the ray from each point along +z.
pub struct Crossings<'a> {
    pub triangles: &'a [Triangle],
    pub weights: &'a [Weight],
    pub points: Points<'a>,
    pub sums: Vec<AtomicI32>,
}

impl Payload for Crossings<'_> {
    const KEEP: Keep = Keep::All(12);

    fn aim(&self, row: usize, part: &Part) -> Aim {
        let point = self.points.at(row);
        if point.is_finite() { part.frame.aim_upwards(point) } else { Aim::Miss }
    }

    fn meet(&self, row: usize, faces: &[u32]) -> f64 {
        let point = self.points.at(row);
        let count = |face: usize| {
            self.weights[face].count_in(SOLIDS) * crossing(&self.triangles[face].corners, point)
        };
        let sum = faces.iter().map(|&face| count(face as usize)).sum();
        self.sums[row].fetch_add(sum, Relaxed);
        f64::INFINITY
    }
}
