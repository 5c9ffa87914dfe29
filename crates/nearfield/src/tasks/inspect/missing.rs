//! Finds the parts through whose place a scanner saw.

use super::assembly::{Assembly, Member};
use super::skin::Skin;
use crate::base::{Error, Vec3, progress};
use crate::index::{MeshIndex, area};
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

/// The rays that went through a part, each from its station to one of the part's probes.
struct Suspect {
    part: usize,
    rays: Vec<[Vec3; 2]>,
    /// The probe of each ray.
    probes: Vec<usize>,
    /// So many probes prove that it is missing.
    needed: usize,
}

fn distinct(probes: impl Iterator<Item = usize>) -> usize {
    foldhash::HashSet::from_iter(probes).len()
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
        let kind = model.parts().list.get(part).and_then(|own| own.kind.as_deref());
        let is_door = kind.is_some_and(|kind| kind.starts_with("IfcDoor"));
        let present = if is_door { PRESENT_DOOR } else { PRESENT };
        if seen < present && !member.is_glazed && assembly.offsets[part].is_none() {
            progress::report()?;
            let [least, most] = PROBES_PER_PART;
            let count = ((PROBES * member.area / total) as usize).clamp(least, most);
            let share = (MAJORITY * seen).max(MIN_THROUGH.1);
            let needed = ((share * count as f64).ceil() as usize).max(MIN_THROUGH.0);
            let (rays, probes) = rays_through(member, model, count, sight()?, margin)?;
            if distinct(probes.iter().copied()) >= needed {
                suspects.push(Suspect { part, rays, probes, needed });
            }
        }
    }
    if suspects.is_empty() {
        return Ok(());
    }

    // A scan has gaps, as under its tripod. A ray that slips through one of them also passes
    // through a part that is there, and shows nothing.
    let mut is_opaque: Vec<bool> = assembly.members.iter().map(|own| !own.is_glazed).collect();
    suspects.iter().for_each(|suspect| is_opaque[suspect.part] = false);
    let opaque = assembly.select(model, |part| is_opaque[part])?;
    for Suspect { part, rays, probes, needed } in suspects {
        let (origins, ways): (Vec<Vec3>, Vec<Vec3>) =
            rays.iter().map(|&[station, probe]| (station, probe - station)).unzip();
        let cast = |mesh: &MeshIndex| mesh.raycast(Vec3::as_rows(&origins), Vec3::as_rows(&ways));
        let hits = opaque.as_ref().map(|opaque| cast(&opaque.mesh)).transpose()?;
        let is_blocked = |ray: usize| {
            hits.as_ref().is_some_and(|hits| hits.distance[ray] < ways[ray].length() + margin)
        };
        let clear = (0..rays.len()).filter(|&ray| !is_blocked(ray)).map(|ray| probes[ray]);
        assembly.is_missing[part] = distinct(clear) >= needed;
    }
    Ok(())
}

/// The rays that went through some of `count` probes on a part, and the probe of each.
fn rays_through(
    member: &Member,
    model: &MeshIndex,
    count: usize,
    sight: &Sight<'_>,
    margin: f64,
) -> Result<(Vec<[Vec3; 2]>, Vec<usize>), Error> {
    let (triangles, fronts) = (&model.surface().triangles, model.fronts());
    let faces = member.faces.iter().map(|&face| (&triangles[face as usize], fronts[face as usize]));
    let probes: Vec<(Vec3, Vec3)> = area::spread_over(faces, count)?.collect();
    let (mut rays, mut ends) = (Vec::new(), Vec::new());
    for station in sight.stations_near(member.bounds.centre()) {
        let faces_it = |&at: &usize| {
            let (place, front) = probes[at];
            (station.place - place).unit_or_zero().dot(front) > MIN_INCIDENCE
        };
        let facing: Vec<usize> = (0..probes.len()).filter(faces_it).collect();
        let places: Vec<Vec3> = facing.iter().map(|&at| probes[at].0).collect();
        for (at, end) in facing.into_iter().zip(sight.seen_through(station, &places, margin)?) {
            rays.extend(end.map(|_| ([station.place, probes[at].0], at)));
            ends.extend(end);
        }
    }
    if member.is_closed && !ends.is_empty() {
        // A ray that ends within the part has met something there, which may be the part set back.
        let depths = member.index(model)?.distance(Vec3::as_rows(&ends), Default::default())?;
        let mut depths = depths.into_iter();
        rays.retain(|_| depths.next().is_some_and(|depth| depth > -0.5 * margin));
    }
    Ok(rays.into_iter().unzip())
}
