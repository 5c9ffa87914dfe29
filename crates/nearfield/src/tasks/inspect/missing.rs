//! Finds the parts through whose place a scanner saw.

use super::assembly::{Assembly, Member, Selection};
use super::skin::Skin;
use crate::base::{Bounds, Error, Vec3, progress};
use crate::index::{DistanceOptions, MeshIndex, Sign, area};
use crate::scan::sight::Sight;
use crate::statistics::Tolerance;

/// The places on the whole model that are tried, and the range of those on one part.
const PROBES: f64 = 400_000.0;
const PROBES_PER_PART: [usize; 2] = [128, 4096];
/// A part of which this share is seen in place is there.
const PRESENT: f64 = 0.25;
/// So is a door of which its frame is, since it may stand open.
const PRESENT_DOOR: f64 = 0.03;
/// So many probes, and this share of all, must be seen through. Behind an outer wall there may be
/// nothing to see but the strip of floor on which it should stand.
const MIN_THROUGH: (usize, f64) = (8, 0.005);
/// So many times more of a part must be seen through than is seen of it.
const MAJORITY: f64 = 2.0;
/// A scanner gets no return from a face at a smaller cosine.
const MIN_INCIDENCE: f64 = 0.2;
/// A door stands open if a surface of this share of its leaf's area swings from one of its edges.
const MIN_LEAF: f64 = 0.2;

/// A ray that went through a probe on a part, to a surface behind it.
#[derive(Clone, Copy)]
struct Ray {
    station: Vec3,
    probe: usize,
    place: Vec3,
    end: Vec3,
}

struct Suspect {
    part: usize,
    rays: Vec<Ray>,
    /// So many probes prove that it is missing.
    needed: usize,
    /// The area that each probe stands for.
    probe_area: f64,
}

fn distinct_probes<'a>(rays: impl IntoIterator<Item = &'a Ray>) -> usize {
    foldhash::HashSet::from_iter(rays.into_iter().map(|ray| ray.probe)).len()
}

/// Marks the missing parts of the assembly. `sight` is called only if a part may be missing.
pub fn find<'a, 'b: 'a>(
    assembly: &mut Assembly,
    skin: &Skin,
    model: &MeshIndex,
    tolerance: Tolerance,
    sight: impl Fn() -> Result<&'a Sight<'b>, Error>,
) -> Result<(), Error> {
    let margin = tolerance.reach().max(4.0 * skin.surfels.noise);
    let total: f64 = assembly.members.iter().map(|member| member.area).sum();
    let mut suspects = Vec::new();
    for (part, surfels) in assembly.in_place(skin, tolerance).into_iter().enumerate() {
        let member = &assembly.members[part];
        let seen = surfels.iter().map(|&own| skin.surfels.area(own)).sum::<f64>() / member.area;
        let present = if member.is_door { PRESENT_DOOR } else { PRESENT };
        if seen < present && !member.is_glazed && assembly.offsets[part].is_none() {
            progress::report()?;
            let [least, most] = PROBES_PER_PART;
            let count = ((PROBES * member.area / total) as usize).clamp(least, most);
            let share = (MAJORITY * seen).max(MIN_THROUGH.1);
            let needed = ((share * count as f64).ceil() as usize).max(MIN_THROUGH.0);
            let rays = rays_through(member, model, count, sight()?, margin)?;
            if distinct_probes(&rays) >= needed
                && !(member.is_door && stands_open(member, skin, model, tolerance))
            {
                let probe_area = member.area / count as f64;
                suspects.push(Suspect { part, rays, needed, probe_area });
            }
        }
    }
    if suspects.is_empty() {
        return Ok(());
    }

    let mut is_opaque: Vec<bool> = assembly.members.iter().map(|own| !own.is_glazed).collect();
    suspects.iter().for_each(|suspect| is_opaque[suspect.part] = false);
    let opaque = assembly.select(model, |part| is_opaque[part])?;
    // A slender part is scanned as a few lines, which have no normals and stop no ray.
    let mut rough = vec![Vec::new(); assembly.members.len()];
    let surfels = &skin.surfels;
    for own in (0..surfels.len()).filter(|&own| !skin.agrees(own)) {
        if skin.deviations[own].abs() <= 4.0 * surfels.noise + 0.2 * margin {
            rough[skin.parts[own] as usize].push(own);
        }
    }
    for Suspect { part, mut rays, needed, probe_area } in suspects {
        let member = &assembly.members[part];
        let ends = Vec::from_iter(rays.iter().map(|ray| ray.end));
        let distances = |mesh: &MeshIndex, points: &[Vec3]| {
            mesh.distance(Vec3::as_rows(points), DistanceOptions::default().sign(Sign::None))
        };
        // A ray that ends near the part, and on no other, may have met the part itself, set back.
        let reach = member.reach(tolerance);
        let mut is_clear =
            Vec::from_iter(distances(&member.index(model)?, &ends)?.iter().map(|&own| own > reach));
        if let Some(Selection { mesh, .. }) = &opaque {
            let (origins, ways): (Vec<Vec3>, Vec<Vec3>) =
                rays.iter().map(|ray| (ray.station, ray.place - ray.station)).unzip();
            let hits = mesh.raycast(Vec3::as_rows(&origins), Vec3::as_rows(&ways))?.distance;
            for (ray, distance) in distances(mesh, &ends)?.into_iter().enumerate() {
                // A scan has gaps, as under its tripod. A ray that slips through one of them also
                // passes through a part that is there, and shows nothing.
                let is_blocked = hits[ray] < ways[ray].length() + margin;
                is_clear[ray] = (is_clear[ray] || distance <= margin) && !is_blocked;
            }
            let points = Vec::from_iter(rough[part].iter().map(|&own| surfels.points[own]));
            let mut distances = distances(mesh, &points)?.into_iter();
            rough[part].retain(|_| distances.next().is_some_and(|distance| distance > margin));
        }
        let mut ends = is_clear.into_iter().zip(surfels.nearest(&ends)?);
        rays.retain(|ray| {
            // The part may lie between two of the scanner's rays.
            let ranges = (ray.place - ray.station).length() / (ray.end - ray.station).length();
            let gap = |surfel: i64| 0.5 * surfels.radii[surfel as usize] * ranges;
            ends.next()
                .is_some_and(|(is_clear, surfel)| is_clear && gap(surfel) < member.extents[1])
        });
        let seen: f64 = rough[part].iter().map(|&own| surfels.area(own)).sum();
        let against = (MAJORITY * seen / probe_area) as usize;
        assembly.is_missing[part] = distinct_probes(&rays) >= needed.saturating_add(against);
    }
    Ok(())
}

/// Whether the scan has a leaf that swings from one of a door's edges. IFC has z upwards.
fn stands_open(door: &Member, skin: &Skin, model: &MeshIndex, tolerance: Tolerance) -> bool {
    let (surfels, Bounds { min, max }) = (&skin.surfels, door.bounds);
    let plan = |point: Vec3| Vec3::new(point.x, point.y, 0.0);
    let triangles = &model.surface().triangles;
    let corners = door.faces.iter().flat_map(|&face| triangles[face as usize].corners).map(plan);
    let farthest = |from: Vec3| {
        let nearer =
            |a: &Vec3, b: &Vec3| (*a - from).length_sq().total_cmp(&(*b - from).length_sq());
        corners.clone().max_by(nearer).unwrap_or(from)
    };
    let edge = farthest(plan(door.bounds.centre()));
    let width = (farthest(edge) - edge).length();
    [edge, farthest(edge)].into_iter().any(|hinge| {
        let is_leaf = |&own: &usize| {
            let (point, normal) = (surfels.points[own], surfels.normals[own]);
            (min.z..max.z).contains(&point.z)
                && (plan(point) - hinge).length() <= width
                && normal.z.abs() < 0.3
                && normal.dot(plan(point) - hinge).abs() <= 0.2 * width
                && !tolerance.contains(skin.deviations[own])
        };
        let area: f64 = (0..surfels.len()).filter(is_leaf).map(|own| surfels.area(own)).sum();
        area >= MIN_LEAF * width * (max.z - min.z)
    })
}

/// The rays that went through some of `count` probes on a part.
fn rays_through(
    member: &Member,
    model: &MeshIndex,
    count: usize,
    sight: &Sight<'_>,
    margin: f64,
) -> Result<Vec<Ray>, Error> {
    let (triangles, fronts) = (&model.surface().triangles, model.fronts());
    let faces = member.faces.iter().map(|&face| (&triangles[face as usize], fronts[face as usize]));
    let probes: Vec<(Vec3, Vec3)> = area::spread_over(faces, count)?.collect();
    let mut rays = Vec::new();
    for station in sight.stations_near(member.bounds.centre()) {
        let faces_it = |&at: &usize| {
            let (place, front) = probes[at];
            (station.place - place).unit_or_zero().dot(front) > MIN_INCIDENCE
        };
        let facing: Vec<usize> = (0..probes.len()).filter(faces_it).collect();
        let places: Vec<Vec3> = facing.iter().map(|&at| probes[at].0).collect();
        for (probe, end) in facing.into_iter().zip(sight.seen_through(station, &places, margin)?) {
            rays.extend(end.map(|end| Ray {
                station: station.place,
                probe,
                place: probes[probe].0,
                end,
            }));
        }
    }
    Ok(rays)
}
