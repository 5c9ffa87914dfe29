//! Tells the surfaces of a building from its furniture and people.
//!
//! What stands on a machined part is likely to be a defect, and what stands in a room is not. So a
//! surface that is off the model counts only if it faces as the model does, and if the element runs
//! on into it, it takes the place of the element's side, or it lies within the element.

use nearfield_core::backend::{Found, NO_FACE};

use super::assembly::{Assembly, Member, NO_PART, part_of};
use super::material::{Material, limits};
use super::reading::{Built, Skin};
use super::{Scan, Subject};
use crate::base::{Bounds, Error, Vec3, median};
use crate::index::{DistanceOptions, FacingOptions, MeshIndex};
use crate::scan::orientation::Sets;
use crate::scan::sides::Contact;
use crate::scan::voxels::scattered;
use crate::statistics::Tolerance;

/// A surfel belongs to a face whose normal is within so many degrees of its own.
const MAX_ANGLE: f64 = 30.0;
/// In a room, at least this share of the surfaces that were seen look at another one.
const MIN_ENCLOSED: f64 = 0.55;
const ENCLOSURE_PROBES: usize = 8192;
/// Fewer surfels are no surface.
const MIN_LUMP: usize = 6;
/// An element runs on into a lump if it has risen to this share of the limit where they meet.
const RUNS_ON: f64 = 0.45;
/// A lump in the place of a side is so many times larger than what is seen of that side about it.
const MAJORITY: f64 = 6.0;
/// It covers this share of the side, if nothing else is seen of the element.
const MIN_LONE_COVER: f64 = 0.5;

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
fn scatter(skin: &Skin, tolerance: Tolerance) -> f64 {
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
        if height >= -deepest.max(tolerance.thin_wall()) {
            (skin.deviations[own], skin.contacts[own], skin.parts[own]) =
                (height, contacts[at], part);
        }
    }
    Ok(())
}

/// The material of each surfel, which is the part's or other.
pub fn classify(
    skin: &mut Skin,
    built: Built<'_>,
    (model, assembly): (&MeshIndex, &Assembly),
    tolerance: Tolerance,
) -> Result<Vec<Material>, Error> {
    let (len, scatter) = (skin.surfels.len(), scatter(skin, tolerance));
    let mut is_part: Vec<bool> = (0..len).map(|own| skin.is_in_place(own, tolerance)).collect();
    let in_place = assembly.in_place(skin, tolerance);
    let is_inside = built.mesh.contains(Vec3::as_rows(&skin.surfels.points))?;
    let [lower, upper] = limits(tolerance, skin.surfels.noise);
    let is_sunk = |own: usize| is_inside[own] && skin.deviations[own] < lower;

    let is_off: Vec<bool> =
        (0..len).map(|own| !is_part[own] && (skin.agrees(own) || is_sunk(own))).collect();
    let mut sets = Sets::new(len);
    for own in (0..len).filter(|&own| is_off[own]) {
        let is_alike = |&other: &usize| {
            let step = (skin.deviations[own] - skin.deviations[other]).abs();
            let run = (skin.surfels.points[own] - skin.surfels.points[other]).length();
            let is_level = skin.contacts[own].front.dot(skin.contacts[other].front) > 0.9
                && step <= 5.0 * scatter + 0.3 * run;
            is_off[other]
                && skin.parts[own] == skin.parts[other]
                && (is_level || is_sunk(own) && is_sunk(other))
        };
        skin.surfels.links(own).filter(is_alike).for_each(|other| sets.join(own, other, false));
    }
    for surfels in sets.groups((0..len).filter(|&own| is_off[own])) {
        let part = skin.parts[surfels[0]] as usize;
        let lump = Lump { skin, tolerance, in_place: &in_place[part], surfels };
        let member = &assembly.members[part];
        let is_hollow = 2 * lump.surfels.iter().filter(|&&own| is_sunk(own)).count()
            > lump.surfels.len()
            && lump.in_place.len() > lump.surfels.len()
            && !member.is_glazed;
        // Noise puts single surfels of a wall that is nearly out beyond the limit.
        let is_large = lump.surfels.len() >= MIN_LUMP;
        if lump.runs_on([lower, upper]) || is_large && (is_hollow || lump.is_a_side(member, model))
        {
            lump.surfels.iter().for_each(|&own| is_part[own] = true);
        }
    }

    // Creases, edges and small round things have no sure normal, and go with their neighbours.
    let anchors = is_part.clone();
    for own in Vec::from_iter((0..len).filter(|&own| !anchors[own] && !skin.agrees(own))) {
        let rise = |other: usize| {
            skin.contacts[other].front.dot(skin.surfels.points[own] - skin.surfels.points[other])
        };
        let is_level = |&other: &usize| anchors[other] && rise(other).abs() <= 4.0 * scatter;
        let is_close = |own: usize| tolerance.contains(skin.deviations[own]);
        let level_with = skin.surfels.links(own).find(is_level);
        if skin.deviations[own].abs() <= 3.0 * scatter
            || is_close(own) && skin.surfels.links(own).all(is_close)
        {
            is_part[own] = skin.parts[own] != NO_PART;
        } else if let Some(other) = level_with {
            let (front, deviation) =
                (skin.contacts[other].front, skin.deviations[other] + rise(other));
            let point = skin.surfels.points[own] - front * deviation;
            (skin.deviations[own], skin.contacts[own]) = (deviation, Contact { point, front });
            (skin.parts[own], is_part[own]) = (skin.parts[other], true);
        }
    }
    Ok(is_part.into_iter().map(|own| if own { Material::Part } else { Material::Other }).collect())
}

/// Connected surfels that are off one element.
struct Lump<'a> {
    skin: &'a Skin,
    tolerance: Tolerance,
    surfels: Vec<usize>,
    /// Those that lie on the element.
    in_place: &'a [usize],
}

impl Lump<'_> {
    /// Whether the element bends into it, as into a bulge or a lean. A picture stands on a step.
    fn runs_on(&self, [lower, upper]: [f64; 2]) -> bool {
        let skin = self.skin;
        let rise = |&own: &usize| {
            let limit = if skin.deviations[own] > 0.0 { upper } else { lower };
            let beside =
                skin.same_side(own).filter(|&other| skin.is_in_place(other, self.tolerance));
            let highest = beside.map(|other| skin.deviations[other] / limit).reduce(f64::max)?;
            // The step must be one that the slope of a wall could make.
            let step = (skin.deviations[own] - highest * limit).abs();
            Some(if step <= limit.abs() + 0.1 * skin.surfels.radii[own] { highest } else { 0.0 })
        };
        median(self.surfels.iter().filter_map(rise)).is_some_and(|share| share > RUNS_ON)
    }

    /// Whether it lies where a side of the element is not seen, as that of a wall that is too thick.
    fn is_a_side(&self, member: &Member, model: &MeshIndex) -> bool {
        let Skin { surfels, deviations, contacts, .. } = self.skin;
        let area = |own: &usize| surfels.area(*own);
        let own: f64 = self.surfels.iter().map(area).sum();
        let height = median(self.surfels.iter().map(|&own| deviations[own].abs())).unwrap_or(0.0);
        let front = contacts[self.surfels[self.surfels.len() / 2]].front;
        let least = if self.in_place.len() < MIN_LUMP { MIN_LONE_COVER } else { 0.0 };
        let cover = member.required_cover(height, self.tolerance).max(least);
        if height > member.reach(self.tolerance) || own < cover * member.side(model, front) {
            return false;
        }
        let footprint = Bounds::around(self.surfels.iter().map(|&own| contacts[own].point));
        let margin = 2.0 * height + 0.1 * footprint.size().length();
        let is_about = |other: &&usize| {
            let Contact { point, front: its } = contacts[**other];
            its.dot(front) > 0.9 && footprint.gap_sq(Bounds::around([point])) <= margin * margin
        };
        own > MAJORITY * self.in_place.iter().filter(is_about).map(area).sum::<f64>()
    }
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
