//! Recognises the scan of a building, and measures it among the joints of its elements.

use nearfield_core::backend::{Found, NO_FACE};

use super::assembly::{Assembly, Member, part_of};
use super::material::Material;
use super::skin::{Built, Skin};
use super::{Scan, Subject};
use crate::base::{Bounds, Error, Vec3};
use crate::index::{DistanceOptions, FacingOptions, MeshIndex};
use crate::scan::sides::Contact;
use crate::scan::voxels::scattered;
use crate::statistics::Tolerance;

/// A surfel belongs to a face whose normal is within so many degrees of its own.
const MAX_ANGLE: f64 = 30.0;
/// In a room, at least this share of the surfaces that were seen look at another one.
const MIN_ENCLOSED: f64 = 0.55;
const ENCLOSURE_PROBES: usize = 8192;

/// An IFC model is a building, and so is one of several parts that was scanned from within.
pub fn subject_of(scan: &Scan, mesh: &MeshIndex, tolerance: Tolerance) -> Result<Subject, Error> {
    let parts = &mesh.parts().list;
    if parts.iter().any(|part| part.guid.is_some()) {
        return Ok(Subject::Building);
    } else if parts.len() < 2 {
        return Ok(Subject::Object);
    }
    let bounds = mesh.surface().bounds;
    let is_within = |&&place: &&Vec3| bounds.gap_sq(Bounds::around([place])) == 0.0;
    let reach = 2.0 * tolerance.reach();
    let sample = scattered(&scan.points, ENCLOSURE_PROBES);
    let near = DistanceOptions::default().max_distance(reach);
    let found = mesh.nearest(Vec3::as_rows(&sample).into(), near, true)?;
    let contacts = Contact::all(mesh, &sample, &found)?.into_iter();
    let (origins, fronts): (Vec<Vec3>, Vec<Vec3>) = (contacts
        .filter(|own| own.front != Vec3::ZERO))
    .map(|own| (own.point + own.front * reach, own.front))
    .unzip();
    let ranges = mesh.raycast(Vec3::as_rows(&origins), Vec3::as_rows(&fronts))?.distance;
    let enclosed = ranges.iter().filter(|range| range.is_finite()).count() as f64;
    let is_inside = match scan.viewpoints[..] {
        [] => enclosed > MIN_ENCLOSED * ranges.len() as f64,
        _ => 2 * scan.viewpoints.iter().filter(is_within).count() >= scan.viewpoints.len(),
    };
    Ok(if is_inside { Subject::Building } else { Subject::Object })
}

/// The scatter of a point about its surface. A scan without noise still has rounding.
pub fn scatter(skin: &Skin, tolerance: Tolerance) -> f64 {
    skin.surfels.noise.max(0.05 * tolerance.half_width())
}

/// The nearest faces within `reach` that look as the normals do, where the points lie squarely over
/// or under them. `slack` is how far past an edge a point may be.
fn faces_under(
    mesh: &MeshIndex,
    points: &[Vec3],
    normals: &[Vec3],
    [reach, slack]: [f64; 2],
) -> Result<(Found, Vec<Contact>), Error> {
    let options = FacingOptions::default().max_angle(MAX_ANGLE).max_distance(reach);
    let [rows, ways] = [points, normals].map(|all| Vec3::as_rows(all).into());
    let mut found = mesh.nearest_facing(rows, ways, options)?;
    let mut contacts = Contact::all(mesh, points, &found)?;
    for (row, contact) in contacts.iter_mut().enumerate() {
        let Some(&front) = mesh.fronts().get(found.face[row] as usize) else { continue };
        let rise = points[row] - contact.point;
        (contact.front, found.distance[row]) = (front, front.dot(rise));
        if (rise - front * front.dot(rise)).length() > slack + 0.2 * rise.length() {
            (found.distance[row], found.face[row]) = (f64::NAN, NO_FACE);
        }
    }
    Ok((found, contacts))
}

/// Gives each planar surfel the face that looks its way, in place of the nearest, if there is one.
/// At a joint the nearest is often a hidden face of the next element.
pub fn turn_to_own_faces(
    skin: &mut Skin,
    built: Built<'_>,
    assembly: &Assembly,
    tolerance: Tolerance,
) -> Result<(), Error> {
    let rows: Vec<usize> =
        (0..skin.surfels.len()).filter(|&own| skin.surfels.is_planar[own]).collect();
    let (points, normals): (Vec<Vec3>, Vec<Vec3>) =
        rows.iter().map(|&own| (skin.surfels.points[own], skin.normals[own])).unzip();
    let reach_of = |member: &Member| member.reach(tolerance);
    let reach = assembly.members.iter().map(reach_of).fold(tolerance.thin_wall(), f64::max);
    let slack = 3.0 * scatter(skin, tolerance);
    let (found, contacts) = faces_under(built.mesh, &points, &normals, [reach, slack])?;
    for (at, own) in rows.into_iter().enumerate().filter(|own| found.face[own.0] != NO_FACE) {
        let (part, height) = (part_of(built.face_part, found.face[at]), found.distance[at]);
        // The reveal of a hole too many looks as the far end of its wall does.
        let deepest = assembly.members.get(part as usize).map_or(reach, |member| member.extents[0]);
        // Its lintel looks as the ceiling does.
        let is_reveal = skin.deviations[own] < -slack && height > tolerance.reach();
        // At the foot of a wall, a surfel of the floor may have the wall's normal.
        let is_at_crease = skin.deviations[own].abs() <= slack
            && (slack..=tolerance.reach()).contains(&height.abs());
        if height >= -deepest.max(tolerance.thin_wall()) && !is_reveal && !is_at_crease {
            (skin.deviations[own], skin.contacts[own], skin.parts[own]) =
                (height, contacts[at], part);
        }
    }
    Ok(())
}

/// Measures points against the faces of their nearest surfels, and gives NaN to those that are not
/// of the model. A point that lies on the model and not on its surfel's surface loses its `nearest`.
pub fn measure(
    (skin, materials): (&Skin, &[Material]),
    mesh: &MeshIndex,
    points: &[Vec3],
    nearest: &mut [i64],
    tolerance: Tolerance,
) -> Result<Found, Error> {
    let scatter = scatter(skin, tolerance);
    let mut found = mesh.nearest(Vec3::as_rows(points).into(), DistanceOptions::default(), true)?;
    let owner =
        |row: usize| Some(nearest[row] as usize).filter(|&own| materials[own] == Material::Part);
    let fits = |row: usize, own: usize, value: f64| {
        let slope = if skin.agrees(own) { 0.1 } else { 0.0 };
        let run = (points[row] - skin.surfels.points[own]).length();
        (value - skin.deviations[own]).abs() <= 6.0 * scatter + slope * run
    };
    let mut is_own = vec![false; points.len()];
    let mut doubtful = Vec::new();
    for (row, own) in (0..points.len()).filter_map(|row| Some((row, owner(row)?))) {
        let front = mesh.fronts().get(found.face[row] as usize).copied().unwrap_or(Vec3::ZERO);
        is_own[row] =
            front.dot(skin.contacts[own].front) > 0.5 && fits(row, own, found.distance[row]);
        doubtful.extend((!is_own[row]).then_some((row, own)));
    }
    let (some, fronts): (Vec<Vec3>, Vec<Vec3>) =
        doubtful.iter().map(|&(row, own)| (points[row], skin.contacts[own].front)).unzip();
    let deepest = doubtful.iter().map(|&(_, own)| skin.deviations[own].abs()).fold(0.0, f64::max);
    let reach = deepest + tolerance.thin_wall();
    let (turned, _) = faces_under(mesh, &some, &fronts, [reach, 3.0 * scatter])?;
    for (at, (row, own)) in doubtful.into_iter().enumerate() {
        if fits(row, own, turned.distance[at]) {
            (found.distance[row], found.face[row]) = (turned.distance[at], turned.face[at]);
            is_own[row] = true;
        }
    }
    for row in (0..points.len()).filter(|&row| !is_own[row]) {
        nearest[row] = -1;
        if found.distance[row].abs() > 3.0 * scatter {
            found.distance[row] = f64::NAN;
        }
    }
    Ok(found)
}
