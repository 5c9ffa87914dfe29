//! Cuts one face into triangles, and bounds their error.
//!
//! A file's edges miss their faces by its modelling tolerance, which may exceed the error asked for.
//! So `stepmesh` is given the edges' samples moved onto the surface, and the triangles then take the
//! shared samples as their corners again. That adds at most the gap to the error.

use std::collections::HashMap;

use nearfield_core::geometry::Vec3;
use stepmesh::Options;
use stepmesh::internals::{Face, FaceMesh, Surface, VRef, tessellate_face};

use super::deviation;
use super::entity::{Decoded, Flaw};
use crate::formats::model::guarded;

/// The most that an edge or a face turns between two vertices, in radians.
const MAX_TURN: f64 = 0.5;
const MAX_FACE_TRIANGLES: usize = 20_000_000;

/// The samples of each edge.
pub(super) type Polylines = HashMap<u64, Vec<[f64; 3]>>;

pub(super) fn options(tolerance: f64) -> Options {
    Options {
        linear_deflection: tolerance,
        angular_deflection: MAX_TURN,
        max_triangles: Some(MAX_FACE_TRIANGLES),
    }
}

/// Calls `stepmesh` about the entity `id`.
pub(super) fn call<T>(id: u64, work: impl FnOnce() -> Result<T, stepmesh::Error>) -> Decoded<T> {
    let outcome = guarded(work).map_err(|it| Flaw::new(id, format!("cannot be tessellated: {it}")));
    outcome?.map_err(|error| Flaw::of(error, id))
}

/// The triangles of a face.
pub(super) struct Patch {
    pub(super) mesh: FaceMesh,
    /// No point of a triangle is farther from the surface.
    pub(super) error: f64,
    /// The share of that which is due to edges that miss the surface.
    pub(super) gap: f64,
}

impl Patch {
    pub(super) fn corners(&self, polylines: &Polylines) -> impl Iterator<Item = [Vec3; 3]> {
        let position = |corner| match corner {
            VRef::Edge { edge, i } => Vec3::from(polylines[&edge][i]),
            VRef::Inner(at) => self.mesh.inner[at].into(),
        };
        self.mesh.tris.iter().map(move |triangle| triangle.map(position))
    }
}

/// A face, with the samples of its edges on its surface.
pub(super) struct Outline<'a> {
    face: &'a Face,
    polylines: Polylines,
    /// The farthest that a sample has moved.
    pub(super) gap: f64,
}

impl<'a> Outline<'a> {
    pub(super) fn new(face: &'a Face, shared: &Polylines, tolerance: f64) -> Self {
        let surface = &face.surface;
        let is_iterated = matches!(
            surface,
            Surface::Nurbs(_)
                | Surface::Extrusion { .. }
                | Surface::Revolution { .. }
                | Surface::Offset { .. }
        );
        let mut it = Self { face, polylines: Polylines::new(), gap: 0.0 };
        let mut last = None;
        for (edge, is_along) in super::brep::edges_of(face) {
            let mut points = shared[&edge].clone();
            let count = points.len();
            for at in 0..count {
                let point = &mut points[if is_along { at } else { count - 1 - at }];
                let miss = |&(u, v): &(f64, f64)| {
                    (Vec3::from(surface.point(u, v)) - (*point).into()).length()
                };
                // A search of the whole surface is slow, and needless after a close neighbour.
                let near = last.filter(|_| is_iterated).and_then(|last| surface.foot(*point, last));
                let found = near.filter(|near| miss(near) <= (0.1 * tolerance).max(2.0 * it.gap));
                let Some(found) = found.or_else(|| surface.project(*point, last)) else { continue };
                it.gap = it.gap.max(miss(&found));
                *point = surface.point(found.0, found.1);
                last = Some(found);
            }
            it.polylines.insert(edge, points);
        }
        it
    }

    /// Aims at an error of `tolerance`, and gives the one that holds.
    pub(super) fn cut(&self, tolerance: f64) -> Decoded<Patch> {
        let Self { face, gap, .. } = *self;
        let goal = if gap < 0.5 * tolerance { tolerance - gap } else { tolerance };
        let attempt = |aim: f64| {
            let mesh = call(face.id, || tessellate_face(face, &self.polylines, &options(aim)))?;
            let mut patch = Patch { mesh, error: aim, gap };
            if !deviation::is_spline(&face.surface) {
                let bounds = patch
                    .corners(&self.polylines)
                    .map(|it| deviation::bound(&face.surface, it, goal));
                patch.error = bounds.fold(0.0, f64::max);
            }
            Ok(patch)
        };
        let mut aim = goal
            * match face.surface {
                Surface::Plane(_) | Surface::Cylinder { .. } => 1.0,
                Surface::Cone { .. } => 0.95,
                _ if deviation::is_spline(&face.surface) => 1.0,
                _ => 0.8,
            };
        let mut patch: Patch = attempt(aim)?;
        if patch.error > goal {
            aim *= 0.6;
            patch = attempt(aim).ok().filter(|finer| finer.error < patch.error).unwrap_or(patch);
        }
        Ok(Patch { error: patch.error + gap, ..patch })
    }
}
