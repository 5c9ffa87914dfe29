//! Cuts a body into triangles. Each edge is sampled once for both of its faces, so the mesh closes.

use std::collections::{BTreeMap, HashMap};

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::runtime::cancel;
use nearfield_core::runtime::parallel::*;
use stepmesh::internals::{Face, Loop, Surface};

use super::body::{Body, Welder};
use super::brep::{Brep, Role, edges_of};
use super::edge::{MAX_TURN, Polyline};
use super::entity::{Decoded, Flaw};
use super::face::{Plan, Split};
use super::outline::Polylines;
use super::patch::Patch;
use crate::formats::model::guarded;

/// In so many rounds a face may have chords divided before it is cut...
const PLANNING_ROUNDS: u32 = 4;
/// ...and in so many afterwards, where they cross or leave a triangle too far from the surface.
const MAX_ROUNDS: u32 = 9;
/// An edge may miss its face by so many millimetres, or else by the nearest of these shares of the
/// body's diagonal. More is no modelling tolerance, but a fault.
const MAX_GAP: f64 = 0.1;
const MAX_GAP_SHARES: [f64; 2] = [0.005, 0.05];

/// A body whose faces are cut, and not yet joined.
pub(super) struct Cut<'a> {
    brep: &'a Brep,
    patches: Vec<Patch>,
}

/// Does work on the entity `id` in which a library may panic.
pub(super) fn attempt<T>(id: u64, work: impl FnOnce() -> Decoded<T>) -> Decoded<T> {
    cancel::checkpoint();
    guarded(work).map_err(|it| Flaw::new(id, format!("cannot be tessellated: {it}")))?
}

/// Points along the edges and at lone vertices, near enough to give the size of the body.
pub(super) fn wireframe(brep: &Brep) -> Decoded<Vec<Vec3>> {
    let mut points = Vec::new();
    for (&id, edge) in &brep.edges {
        points.extend(attempt(id, || Ok(Polyline::of(edge, f64::MAX, 0.2)))?.points);
    }
    for (bound, _) in brep.faces.iter().flat_map(|face| &face.loops) {
        points.extend(if let Loop::Vertex(point) = *bound {
            Some(Vec3::from(point))
        } else {
            None
        });
    }
    Ok(points)
}

fn sample_edges(brep: &Brep, tolerance: f64) -> Decoded<Polylines> {
    // A face that curves across an edge needs a part of the tolerance for that.
    let mut shares: HashMap<u64, f64> = HashMap::new();
    for face in &brep.faces {
        let share = match face.surface {
            Surface::Plane(_) | Surface::Cylinder { .. } | Surface::Cone { .. } => 0.9,
            _ => 0.6,
        };
        for (edge, _) in edges_of(face) {
            shares.entry(edge).and_modify(|it| *it = it.min(share)).or_insert(share);
        }
    }
    let edges = Vec::from_iter(&brep.edges);
    let sampled = edges.par_iter().map(|&(&id, edge)| {
        attempt(id, || Ok((id, Polyline::of(edge, tolerance * shares[&id], MAX_TURN))))
    });
    sampled.collect::<Vec<_>>().into_iter().collect()
}

/// The pieces that are wanted of chords, by their edge and their index.
#[derive(Default)]
struct Splits(BTreeMap<u64, BTreeMap<usize, usize>>);

impl Splits {
    fn add(&mut self, splits: &[Split]) {
        for (chord, pieces) in splits {
            let most = self.0.entry(chord.edge).or_default().entry(chord.index).or_default();
            *most = *pieces.max(most);
        }
    }

    fn change(&self, face: &Face) -> bool {
        edges_of(face).any(|(edge, _)| self.0.contains_key(&edge))
    }
}

impl<'a> Cut<'a> {
    pub(super) fn new(brep: &'a Brep, tolerance: f64) -> Decoded<Self> {
        let mut polylines = sample_edges(brep, tolerance)?;
        let bounds = Bounds::around(polylines.values().flat_map(|it| it.points.iter().copied()));
        let [least, most] = MAX_GAP_SHARES.map(|share| share * bounds.size().length());
        let max_gap = MAX_GAP.min(most).max(least);
        let mut patches: Vec<Option<Patch>> = brep.faces.iter().map(|_| None).collect();
        for round in 0..=MAX_ROUNDS {
            let stale =
                Vec::from_iter(brep.faces.iter().enumerate().filter(|it| patches[it.0].is_none()));
            let plans = stale.par_iter().with_max_len(1).map(|&(at, face)| {
                attempt(face.id, || {
                    let plan = Plan::new(face, &polylines, tolerance, max_gap)?;
                    Ok((at, if round < PLANNING_ROUNDS { plan.splits() } else { Vec::new() }, plan))
                })
            });
            let mut plans = plans.collect::<Vec<_>>().into_iter().collect::<Decoded<Vec<_>>>()?;
            let mut splits = Splits::default();
            plans.iter().for_each(|plan| splits.add(&plan.1));
            plans.retain(|plan| !splits.change(&brep.faces[plan.0]));
            let cut = plans.into_par_iter().with_max_len(1).map(|(at, _, plan)| {
                let id = brep.faces[at].id;
                attempt(id, || Ok((at, Patch::of(plan).ok_or_else(|| tangled(id))?)))
            });
            for outcome in cut.collect::<Vec<_>>() {
                let (at, patch) = outcome?;
                // No finer chords would part edges that overlap by so much.
                if patch.gap > max_gap + 4.0 * tolerance {
                    return Err(tangled(brep.faces[at].id));
                }
                splits.add(&patch.splits);
                patches[at] = Some(patch);
            }
            if splits.0.is_empty() || round == MAX_ROUNDS {
                break;
            }
            for (id, pieces) in &splits.0 {
                polylines.entry(*id).and_modify(|polyline| polyline.split(&brep.edges[id], pieces));
            }
            for (patch, face) in patches.iter_mut().zip(&brep.faces) {
                patch.take_if(|_| splits.change(face));
            }
        }
        let patches = Vec::from_iter(patches.into_iter().flatten());
        let is_wrong = |patch: &Patch| patch.gap > max_gap || patch.error > tolerance + max_gap;
        match patches.iter().position(is_wrong) {
            Some(at) => Err(tangled(brep.faces[at].id)),
            None => Ok(Self { brep, patches }),
        }
    }

    /// About how many triangles a cut to `tolerance` has.
    pub(super) fn triangles_at(&self, tolerance: f64) -> f64 {
        let counts = self.brep.faces.iter().zip(&self.patches).map(|(face, patch)| {
            let ratio = (patch.error / tolerance).max(1.0);
            let growth = match face.surface {
                Surface::Plane(_) => 1.0,
                Surface::Cylinder { .. } | Surface::Cone { .. } | Surface::Extrusion { .. } => {
                    2.0 * ratio.sqrt()
                }
                _ => ratio,
            };
            patch.triangles.len() as f64 * growth
        });
        counts.sum()
    }

    /// The error of the faces that bulge most.
    pub(super) fn typical_error(&self) -> f64 {
        let weighted: f64 = self.patches.iter().map(|it| it.bulge.abs() * it.error).sum();
        weighted / self.patches.iter().map(|it| it.bulge.abs()).sum::<f64>()
    }

    /// Joins the faces. Each shell of a solid must close, and is turned by the sign of its volume,
    /// as exporters disagree on the way that a void faces.
    pub(super) fn join(&self) -> Decoded<Body> {
        let (mut body, mut welder) = (Body::default(), Welder::default());
        let error = self.patches.iter().map(|it| it.error + it.gap).fold(0.0, f64::max);
        body.error = Some(error);
        let mut outer = None;
        for shell in &self.brep.shells {
            let first = body.triangles.len();
            let mut ends = Vec::new();
            for Patch { vertices, shared, triangles, .. } in &self.patches[shell.faces.clone()] {
                cancel::checkpoint();
                let mut numbers = Vec::from_iter(
                    vertices[..*shared].iter().map(|&it| welder.vertex(it, &mut body)),
                );
                numbers.extend(vertices[*shared..].iter().map(|&it| body.add_vertex(it)));
                triangles
                    .iter()
                    .for_each(|it| body.add_triangle(it.map(|corner| numbers[corner as usize])));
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
            }
            let corners = body.triangles[range.clone()].as_flattened().iter();
            let bounds = Bounds::around(corners.map(|&corner| body.vertices[corner as usize]));
            // Some exporters list the further lumps of a solid among its voids.
            let outer = *outer.get_or_insert(bounds);
            let excess = (outer.union(bounds).size() - outer.size()).max_abs();
            let is_void = shell.role == Role::Void && excess <= 2.0 * error;
            let bulge: f64 = self.patches[shell.faces.clone()].iter().map(|it| it.bulge).sum();
            let is_turned = (volume < 0.0) != is_void;
            body.lost_volume += if is_turned { -bulge } else { bulge };
            if is_turned {
                body.flip(range);
            }
        }
        Ok(body)
    }
}

fn tangled(face: u64) -> Flaw {
    Flaw::new(face, "is a face whose boundary crosses itself, or whose surface is folded")
}
