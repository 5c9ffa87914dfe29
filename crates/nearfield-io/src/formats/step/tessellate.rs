//! Cuts a body into triangles. Each edge is sampled once for both of its faces, so the mesh closes.

use std::collections::{BTreeSet, HashMap};

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::runtime::cancel;
use nearfield_core::runtime::parallel::*;
use nearfield_core::runtime::shortage::require;
use stepmesh::internals::{Curve, Face, Surface, VRef, discretize_edge};

use super::body::{Body, Welder};
use super::brep::{Brep, Role, edges_of};
use super::deviation::is_spline;
use super::entity::{Decoded, Flaw};
use super::face::{Outline, Patch, Polylines, call, options};

/// How often the edges of a face that fails are sampled more finely.
const MAX_ROUNDS: u32 = 6;
/// An edge may miss its face by this share of the body's diagonal, or by so many millimetres.
/// More is no modelling tolerance, but a fault.
const MAX_GAP: (f64, f64) = (0.005, 0.02);
/// What a triangle takes until its body is welded and checked.
pub(super) const TRIANGLE_BYTES: usize = 160;

/// A body whose faces are cut, and not yet joined.
pub(super) struct Cut<'a> {
    brep: &'a Brep,
    polylines: Polylines,
    patches: Vec<Patch>,
}

/// The samples of one edge, `level` times finer.
fn sample(brep: &Brep, id: u64, tolerance: f64, level: u32) -> Decoded<Vec<[f64; 3]>> {
    cancel::checkpoint();
    let edge = &brep.edges[&id];
    if let Curve::Line { .. } = edge.curve {
        // A straight edge is not straight in the parameters of a spline.
        let (start, end, steps) = (Vec3::from(edge.start), Vec3::from(edge.end), 1 << level);
        let inner = (1..steps).map(|at| start + (end - start) * (f64::from(at) / f64::from(steps)));
        return Ok([start].into_iter().chain(inner).chain([end]).map(Vec3::to_array).collect());
    }
    let mut options = options(tolerance / f64::from(3u32.pow(level)));
    options.angular_deflection /= f64::from(1 + level);
    call(id, || discretize_edge(edge, &options))
}

/// Points along the edges, near enough to give the size of the body.
pub(super) fn wireframe(brep: &Brep) -> Decoded<Vec<Vec3>> {
    let mut points = Vec::new();
    for (&id, edge) in &brep.edges {
        let options = stepmesh::Options { angular_deflection: 0.2, ..options(f64::MAX) };
        points.extend(call(id, || discretize_edge(edge, &options))?.into_iter().map(Vec3::from));
    }
    Ok(points)
}

impl<'a> Cut<'a> {
    pub(super) fn new(brep: &'a Brep, tolerance: f64) -> Decoded<Self> {
        // A face cannot refine the chords of its edges, so those leave it a part of the tolerance.
        let mut shares: HashMap<u64, f64> = HashMap::new();
        for face in &brep.faces {
            let share = match face.surface {
                Surface::Plane(_) | Surface::Cylinder { .. } | Surface::Cone { .. } => 0.9,
                _ if is_spline(&face.surface) => 0.4,
                _ => 0.6,
            };
            for (edge, _) in edges_of(face) {
                shares.entry(edge).and_modify(|it| *it = it.min(share)).or_insert(share);
            }
        }
        let mut levels: HashMap<u64, u32> = HashMap::new();
        let mut polylines = Polylines::new();
        let mut patches: Vec<Option<Decoded<Patch>>> = brep.faces.iter().map(|_| None).collect();
        let mut stale: Vec<u64> = brep.edges.keys().copied().collect();
        let mut max_gap = None;
        for round in 0..=MAX_ROUNDS {
            let level = |id| levels.get(id).copied().unwrap_or(0);
            let sampled =
                stale.par_iter().map(|id| sample(brep, *id, tolerance * shares[id], level(id)));
            for (&id, points) in stale.iter().zip(sampled.collect::<Vec<_>>()) {
                polylines.insert(id, points?);
            }
            let max_gap = *max_gap.get_or_insert_with(|| {
                let bounds =
                    Bounds::around(polylines.values().flatten().map(|&point| point.into()));
                (MAX_GAP.0 * bounds.size().length()).max(MAX_GAP.1)
            });
            let work = patches.par_iter_mut().zip(&brep.faces).with_max_len(1);
            work.for_each(|(patch, face)| {
                if round == 0 || edges_of(face).any(|(edge, _)| stale.binary_search(&edge).is_ok())
                {
                    *patch = Some(cut_face(face, &polylines, tolerance, max_gap));
                }
            });
            let mut finer = BTreeSet::new();
            for (face, patch) in brep.faces.iter().zip(&patches) {
                let is_good = |patch: &Patch| patch.error - patch.gap <= tolerance;
                if !matches!(patch, Some(Ok(patch)) if is_good(patch)) {
                    let is_flat = matches!(face.surface, Surface::Plane(_));
                    let is_line = |id: &u64| matches!(brep.edges[id].curve, Curve::Line { .. });
                    finer.extend(
                        edges_of(face).map(|it| it.0).filter(|id| !(is_flat && is_line(id))),
                    );
                }
            }
            stale = finer.into_iter().collect();
            if stale.is_empty() {
                break;
            }
            stale.iter().for_each(|&id| *levels.entry(id).or_default() += 1);
        }
        let patches = patches.into_iter().flatten().collect::<Decoded<_>>()?;
        Ok(Self { brep, polylines, patches })
    }

    /// About how many triangles a cut to `tolerance` has.
    pub(super) fn triangles_at(&self, tolerance: f64) -> f64 {
        let counts = self.brep.faces.iter().zip(&self.patches).map(|(face, patch)| {
            let ratio = ((patch.error - patch.gap) / tolerance).max(1.0);
            let growth = match face.surface {
                Surface::Plane(_) => 1.0,
                Surface::Cylinder { .. } | Surface::Cone { .. } | Surface::Extrusion { .. } => {
                    2.0 * ratio.sqrt()
                }
                _ => ratio,
            };
            patch.mesh.tris.len() as f64 * growth
        });
        counts.sum()
    }

    /// About the volume between the triangles and the faces, and the error that is typical of it.
    pub(super) fn lost_volume(&self) -> (f64, f64) {
        let (mut volume, mut weighted_error) = (0.0, 0.0);
        for patch in self.patches.iter().filter(|patch| patch.error > patch.gap) {
            let areas =
                patch.corners(&self.polylines).map(|[a, b, c]| (b - a).cross(c - a).length());
            // A chord cuts off two thirds of its length times its height.
            let lost = areas.sum::<f64>() / 3.0 * (patch.error - patch.gap);
            volume += lost;
            weighted_error += lost * (patch.error - patch.gap);
        }
        (volume, weighted_error / volume)
    }

    /// Joins the faces. Each shell of a solid must close, and is turned by the sign of its volume,
    /// as exporters disagree on the way that a void faces.
    pub(super) fn join(&self) -> Decoded<Body> {
        let (mut body, mut welder) = (Body::default(), Welder::default());
        let largest = |of: fn(&Patch) -> f64| self.patches.iter().map(of).fold(0.0, f64::max);
        (body.error, body.gap) = (Some(largest(|patch| patch.error)), largest(|patch| patch.gap));
        let mut samples: HashMap<u64, Vec<u32>> = HashMap::new();
        for id in self.brep.edges.keys() {
            let vertices = self.polylines[id].iter().map(|&it| welder.vertex(it.into(), &mut body));
            samples.insert(*id, vertices.collect());
        }
        for shell in &self.brep.shells {
            let first = body.triangles.len();
            let mut ends = Vec::new();
            for Patch { mesh, .. } in &self.patches[shell.faces.clone()] {
                cancel::checkpoint();
                let inner = body.vertices.len() as u32;
                body.vertices.extend(mesh.inner.iter().map(|&point| Vec3::from(point)));
                for triangle in &mesh.tris {
                    body.add_triangle(triangle.map(|corner| match corner {
                        VRef::Edge { edge, i } => samples[&edge][i],
                        VRef::Inner(at) => inner + at as u32,
                    }));
                }
                ends.push(body.triangles.len());
            }
            let range = first..body.triangles.len();
            if shell.role == Role::Sheet {
                continue;
            }
            if let Some(open) = body.open_triangle(range.clone()) {
                let face =
                    &self.brep.faces[shell.faces.start + ends.partition_point(|&end| end <= open)];
                return Err(Flaw::new(face.id, "is a face at which its shell does not close"));
            }
            let volume = body.volume(range.clone());
            if volume == 0.0 {
                return Err(Flaw::new(shell.id, "is a shell that encloses nothing"));
            } else if (volume < 0.0) != (shell.role == Role::Void) {
                body.flip(range);
            }
        }
        Ok(body)
    }
}

fn cut_face(face: &Face, polylines: &Polylines, tolerance: f64, max_gap: f64) -> Decoded<Patch> {
    cancel::checkpoint();
    let outline = call(face.id, || Ok(Outline::new(face, polylines, tolerance)))?;
    if outline.gap > max_gap {
        let cause = format!("is a face whose edges lie {:.3} mm off its surface", outline.gap);
        return Err(Flaw::new(face.id, cause));
    }
    let patch = outline.cut(tolerance)?;
    require(patch.mesh.tris.len() * TRIANGLE_BYTES, format_args!("the triangles of a face"));
    Ok(patch)
}
