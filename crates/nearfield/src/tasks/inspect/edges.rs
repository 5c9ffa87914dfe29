//! Finds where a thin wall ends too soon, as at a hole too many or a flange that is missing.
//!
//! The edge of such a wall lies between the model's two skins, and so within the tolerance of one
//! of them. But it falls steeply into the model, which the border of a place that was merely not
//! seen does not. It is measured along the wall, to where the model ends. An edge that is too narrow
//! to have normals faces away from its neighbours.

use foldhash::HashMap;

use super::reading::Reading;
use super::skin::Skin;
use crate::base::{Error, Vec3, median};
use crate::index::MeshIndex;
use crate::scan::centroid;
use crate::scan::orientation::Sets;
use crate::scan::sides::{Contact, facing, opposite_faces};
use crate::statistics::Tolerance;

/// The depth of an edge's surfel, in standard deviations and as a share of the wall.
const MIN_DEPTH: [f64; 2] = [4.0, 0.12];
/// The normal of an edge has at most this cosine with that of the wall.
const MAX_COSINE: f64 = 0.4;
/// At a border, the neighbours' centre lies this share of their radius to one side.
const MIN_LOPSIDEDNESS: f64 = 0.22;
const MIN_SURFELS: usize = 8;

/// An edge of the scan in the middle of a wall of the model.
pub struct Edge {
    pub surfels: Vec<usize>,
    /// The median of theirs, which is negative.
    pub deviation: f64,
}

/// The direction in which a surfel faces, if it is on an edge within the model.
fn outwards(reading: &Reading, skin: &Skin, own: usize) -> Option<Vec3> {
    let (surfels, front, depth) = (&skin.surfels, skin.contacts[own].front, -skin.deviations[own]);
    if depth <= MIN_DEPTH[0] * reading.noise || reading.values(own).is_empty() {
        return None;
    }
    let normal = skin.normals[own];
    if surfels.is_planar[own] && normal.dot(front).abs() > MAX_COSINE {
        return None;
    }
    let higher = surfels.links(own).filter(|&other| skin.deviations[other] > -0.4 * depth).count();
    let around: Vec<Vec3> = surfels.links(own).map(|other| surfels.points[other]).collect();
    let offset = (!around.is_empty()).then(|| surfels.points[own] - centroid(&around))?;
    let aside = (offset - front * front.dot(offset)) / surfels.radii[own];
    if surfels.is_planar[own] {
        return Some(if normal.dot(aside) < -0.3 * MIN_LOPSIDEDNESS { -normal } else { normal });
    }
    (higher >= 4 && aside.length() > MIN_LOPSIDEDNESS).then(|| aside.unit_or_zero())
}

/// The edges that are short of the model's by more than the tolerance.
pub fn find(reading: &Reading, mesh: &MeshIndex, tolerance: Tolerance) -> Result<Vec<Edge>, Error> {
    let Some(skin) = &reading.skin else { return Ok(Vec::new()) };
    let surfels = &skin.surfels;
    let on_edge = |own: usize| Some((own, outwards(reading, skin, own)?));
    let (rows, normals): (Vec<usize>, Vec<Vec3>) = (0..surfels.len()).filter_map(on_edge).unzip();
    let points: Vec<Vec3> = rows.iter().map(|&own| surfels.points[own]).collect();
    let contacts: Vec<Contact> = rows.iter().map(|&own| skin.contacts[own]).collect();
    let opposite = opposite_faces(mesh, &points, &contacts, tolerance.thin_wall())?;
    let ahead = facing(mesh, &points, &normals, mesh.surface().diagonal)?;
    let rays = mesh.raycast(Vec3::as_rows(&points), Vec3::as_rows(&normals))?.distance;
    let short = |(at, &own): (usize, &usize)| {
        let (depth, rest) = (-skin.deviations[own], -opposite.distance[at]);
        let is_in_wall = rest > 0.0 && depth.min(rest) > MIN_DEPTH[1] * (depth + rest);
        // A ray needs a sure direction.
        let deviation = -if surfels.is_planar[own] { rays[at] } else { ahead.distance[at].abs() };
        let is_out = deviation < tolerance.lower - MIN_DEPTH[0] * reading.noise;
        (is_in_wall && is_out && deviation.is_finite()).then_some((own, deviation))
    };
    let deviations: HashMap<usize, f64> = rows.iter().enumerate().filter_map(short).collect();
    let is_short = |own: &usize| deviations.contains_key(own);

    // Few surfels fall on an edge, so they are joined through those of the skins.
    let mut sets = Sets::new(surfels.len());
    for own in rows.iter().copied().filter(is_short) {
        let near = surfels.links(own).flat_map(|other| surfels.links(other));
        near.for_each(|other| sets.join(own, other, false));
    }
    let edge = |surfels: Vec<usize>| {
        let deviation = median(surfels.iter().map(|own| deviations[own]))?;
        (surfels.len() >= MIN_SURFELS).then_some(Edge { surfels, deviation })
    };
    Ok(sets.groups(rows.iter().copied().filter(is_short)).filter_map(edge).collect())
}
