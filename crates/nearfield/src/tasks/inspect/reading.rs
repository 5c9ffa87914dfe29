//! Measures each point of a placed scan against its own side of the model.

use std::cell::OnceCell;

use nearfield_core::backend::Found;
use nearfield_core::geometry::Motion;

use super::assembly::{Assembly, NO_PART, part_of};
use super::material::{self, Material};
use super::{MIN_POINTS, Scan, Subject, building, furniture, missing, offsets};
use crate::base::{Bounds, Error, Vec3, median, memory};
use crate::device::in_chunks;
use crate::index::{DistanceOptions, MeshIndex, Reference};
use crate::scan::Hint;
use crate::scan::orientation::Patches;
use crate::scan::sides::{Contact, Sides};
use crate::scan::sight::{Sight, Station};
use crate::scan::surfels::Surfels;
use crate::scan::tables::{self, Table};
use crate::scan::voxels::scattered;
use crate::statistics::Tolerance;
use crate::tasks::align::diameter;

/// There is a surfel for every so many points, but their number may be in this range.
const POINTS_PER_SURFEL: usize = 4;
const SURFELS: [usize; 2] = [200_000, 800_000];
/// The most deviations that a surfel keeps, of the points that are nearest to it.
const MAX_VALUES: u8 = 32;
const SHOWN_POINTS: usize = 60_000;
/// The points of tables and far things that are kept as what a scanner saw behind a part.
const BACKDROP_POINTS: usize = 400_000;
/// The surfels whose side is looked up from the stations.
const SIGHTED_SURFELS: usize = 200_000;
/// A surfel faces as the model does if the cosine between them exceeds this.
const AGREES: f64 = 0.85;
/// The median of the difference of two standard normal values.
const MEDIAN_DIFFERENCE: f64 = 0.954;

/// The surfels of a scan, as they lie on the model.
pub struct Skin {
    pub surfels: Surfels,
    /// Pointing outwards.
    pub normals: Vec<Vec3>,
    /// From each one's own side.
    pub deviations: Vec<f64>,
    pub contacts: Vec<Contact>,
    /// The part that each contact is on.
    pub parts: Vec<u32>,
}

/// The model that the points are measured against: without the parts that are missing, and with
/// those that are displaced where they were found.
#[derive(Clone, Copy)]
pub struct Built<'a> {
    pub mesh: &'a MeshIndex,
    pub face_part: &'a [u32],
}

impl Skin {
    /// Whether a surfel has a sure normal, which is that of its face.
    pub fn agrees(&self, own: usize) -> bool {
        self.surfels.is_planar[own] && self.normals[own].dot(self.contacts[own].front) > AGREES
    }

    /// Whether it also lies on that face, to within the tolerance.
    pub fn is_in_place(&self, own: usize, tolerance: Tolerance) -> bool {
        let [lower, upper] = material::limits(tolerance, self.surfels.noise);
        self.agrees(own) && (lower..=upper).contains(&self.deviations[own])
    }

    /// The neighbours on the same side of any edge.
    pub fn same_side(&self, own: usize) -> impl Iterator<Item = usize> {
        let front = self.contacts[own].front;
        self.surfels.links(own).filter(move |&other| self.contacts[other].front.dot(front) > 0.5)
    }
}

pub struct Reading {
    /// For each row; NaN for one that is not of the model.
    pub distance: Vec<f64>,
    /// The part of each row, if the model has parts.
    pub parts: Vec<u32>,
    /// The rows that are not finite.
    pub skipped: u64,
    /// `None` if hardly a point is near the model.
    pub skin: Option<Skin>,
    /// Where each surfel's `values` start, and where the last one's end.
    starts: Vec<u32>,
    /// Without the offsets of displaced parts, as are the deviations of the skin.
    values: Vec<f64>,
    /// The standard deviation of one point.
    pub noise: f64,
    /// Some of the points near the model that are not of it.
    pub ignored: Vec<Vec3>,
}

impl Reading {
    /// The deviations of the measured points about a surfel.
    pub fn values(&self, surfel: usize) -> &[f64] {
        &self.values[self.starts[surfel] as usize..self.starts[surfel + 1] as usize]
    }

    /// Also finds which parts of the `assembly` are displaced or missing.
    pub fn new(
        mut scan: Scan,
        (mesh, assembly): (&MeshIndex, &mut Assembly),
        subject: Subject,
        tolerance: Tolerance,
        is_aligned: bool,
    ) -> Result<Self, Error> {
        let (bounds, diagonal) = (mesh.surface().bounds, mesh.surface().diagonal);
        let (has_parts, is_building) = (!assembly.members.is_empty(), subject == Subject::Building);
        let is_near =
            |point: Vec3| bounds.gap_sq(Bounds::around([point])) <= (0.4 * diagonal).powi(2);
        let tables = if is_building { Vec::new() } else { find_tables(&scan.points, mesh)? };
        let is_kept = |point: &Vec3| {
            point.is_finite() && is_near(*point) && tables.iter().all(|table| !table.holds(*point))
        };
        let mut ignored = scattered(&scan.points, 4 * SHOWN_POINTS);
        ignored.retain(|point| point.is_finite() && is_near(*point) && !is_kept(point));
        let stations = if has_parts { scan.stations() } else { Vec::new() };
        let mut backdrop = scattered(&scan.points, BACKDROP_POINTS * stations.len().min(1));
        backdrop.retain(|point| point.is_finite() && !is_kept(point));
        let stride = scan.points.len().div_ceil(4 * SHOWN_POINTS);
        let skipped = scan.points.iter().filter(|point| !point.is_finite()).count() as u64;
        let kept: Vec<bool> = scan.points.iter().map(is_kept).collect();
        retain(&mut scan.points, &kept);
        retain(&mut scan.hints, &kept);
        let mut distance = memory::rows(kept.len(), 2)?;
        let unmeasured = |mut distance: Vec<f64>, ignored| {
            distance.resize(kept.len(), f64::NAN);
            let (parts, starts, values) = Default::default();
            Self { distance, parts, skipped, skin: None, starts, values, noise: 0.0, ignored }
        };
        if scan.points.len() < MIN_POINTS {
            return Ok(unmeasured(distance, ignored));
        }

        let reach = (10.0 * tolerance.reach()).max(0.05 * diagonal);
        let per_surfel = if is_building { 2 } else { POINTS_PER_SURFEL };
        let max_len = (scan.points.len() / per_surfel).clamp(SURFELS[0], SURFELS[1]);
        let surfels = Surfels::new(&scan.points, max_len, mesh.options())?;
        let patches = Patches::new(&surfels);
        let patches = if is_building { patches.furnished() } else { patches };
        let sight = LazySight { stations: &stations, backdrop, mesh, sight: OnceCell::new() };
        let hints = hints(&scan, (&surfels, &patches), &sight)?;
        let lay = |surfels: Surfels, built: Built<'_>, assembly: &Assembly| {
            let (mut skin, sides) = skin((surfels, &patches), &hints, built, reach, is_aligned)?;
            if is_building {
                building::turn_to_own_faces(&mut skin, built, assembly, tolerance)?;
            }
            Ok::<_, Error>((skin, sides))
        };
        let mut built = Built { mesh, face_part: &mesh.parts().face_part };
        let (mut skin, mut sides) = lay(surfels, built, assembly)?;
        if has_parts {
            offsets::find(assembly, &skin, mesh, tolerance)?;
        }
        if !stations.is_empty() {
            missing::find(assembly, &skin, mesh, tolerance, || sight.of(&skin.surfels))?;
        }
        drop(sight);
        let rest;
        if assembly.has_changed() {
            // A piece of a solid's surface cannot be taken out of it.
            let stays = |part: usize| {
                !assembly.is_missing[part] || !is_building && !assembly.members[part].is_closed
            };
            rest = assembly.select(mesh, stays)?;
            let Some(rest) = &rest else { return Ok(unmeasured(distance, ignored)) };
            built = Built { mesh: &rest.mesh, face_part: &rest.face_part };
            (skin, sides) = lay(skin.surfels, built, assembly)?;
        }

        let materials = match is_building {
            true => furniture::classify(&mut skin, built, (mesh, assembly), tolerance)?,
            false => material::classify(&skin, built.mesh, &tables, tolerance)?,
        };
        let upper = material::limits(tolerance, skin.surfels.noise)[1];
        let mut owners = Vec::with_capacity(scan.points.len());
        let mut parts = Vec::with_capacity(if has_parts { kept.len() } else { 0 });
        let mut shifts = Vec::new();
        in_chunks(scan.points.len(), |rows| {
            let points = &scan.points[rows];
            let mut nearest = skin.surfels.nearest(points)?;
            let found = match is_building {
                true => building::measure(
                    (&skin, &materials),
                    built.mesh,
                    points,
                    &mut nearest,
                    tolerance,
                )?,
                false => measure(&skin.surfels, &sides, built.mesh, points, &nearest)?,
            };
            for (row, own) in nearest.into_iter().enumerate() {
                let (value, face) = (found.distance[row], found.face[row]);
                let is_measured = match materials.get(own as usize) {
                    Some(Material::Part) | None => !value.is_nan(),
                    Some(Material::BesideOther) => value <= upper,
                    Some(Material::Other) => false,
                };
                if !is_measured && owners.len() % stride == 0 {
                    ignored.push(points[row]);
                }
                let part = if is_measured { part_of(built.face_part, face) } else { NO_PART };
                if assembly.offset(part) != Vec3::ZERO {
                    let front = built.mesh.fronts()[face as usize];
                    shifts.push((distance.len(), front.dot(assembly.offset(part))));
                }
                parts.extend(has_parts.then_some(part));
                distance.push(if is_measured { value } else { f64::NAN });
                owners.push(own as u32);
            }
            Ok(built.mesh.device())
        })?;
        drop(scan);
        let (starts, values) = by_surfel(&distance, &owners, skin.surfels.len());
        shifts.into_iter().for_each(|(row, shift)| distance[row] += shift);
        spread_out(&mut distance, &kept, f64::NAN);
        if has_parts {
            spread_out(&mut parts, &kept, NO_PART);
        }

        let difference = |own: usize| {
            let other = skin.same_side(own).nth(2).filter(|_| materials[own] == Material::Part)?;
            Some((skin.deviations[own] - skin.deviations[other]).abs())
        };
        let is_close = |&own: &usize| skin.deviations[own].abs() <= 0.01 * diagonal;
        let differences = (0..skin.surfels.len()).filter(is_close).filter_map(difference);
        let noise = median(differences).unwrap_or(0.0) / MEDIAN_DIFFERENCE;
        let ignored = scattered(&ignored, SHOWN_POINTS);
        Ok(Self { distance, parts, skipped, skin: Some(skin), starts, values, noise, ignored })
    }
}

/// The planes that mostly lie off the model, and are too wide to be of it or reach far beyond it.
fn find_tables(points: &[Vec3], mesh: &MeshIndex) -> Result<Vec<Table>, Error> {
    let mut sample = scattered(points, 1 << 15);
    sample.retain(|point| point.is_finite());
    let reference = Reference::Mesh(mesh);
    let mut tables = Vec::new();
    let (diameter, diagonal) = (diameter(reference)?, mesh.surface().diagonal);
    for table in tables::find(&sample, 0.7 * diameter, mesh.options())? {
        let distances = reference.distances(Vec3::as_rows(&table.points).into(), None)?;
        let beyond =
            |share: f64| distances.iter().filter(|own| own.abs() > share * diagonal).count();
        let is_wide = tables::width(&table.points) > diameter || 5 * beyond(0.1) > distances.len();
        tables.extend((is_wide && 2 * beyond(0.002) > distances.len()).then_some(table));
    }
    Ok(tables)
}

/// What the scanners saw through, built when it is first asked for.
struct LazySight<'a> {
    stations: &'a [Station],
    /// Some of the points that have no surfels.
    backdrop: Vec<Vec3>,
    mesh: &'a MeshIndex,
    sight: OnceCell<Sight<'a>>,
}

impl<'a> LazySight<'a> {
    fn of(&self, surfels: &Surfels) -> Result<&Sight<'a>, Error> {
        if let Some(sight) = self.sight.get() {
            return Ok(sight);
        }
        let options = self.mesh.options();
        let behind = || Surfels::new(&self.backdrop, SURFELS[0], options);
        let behind = (self.backdrop.len() >= MIN_POINTS).then(behind).transpose()?;
        let sight =
            Sight::new(&Vec::from_iter(behind.iter().chain([surfels])), self.stations, options)?;
        Ok(self.sight.get_or_init(|| sight))
    }
}

/// The side from which each surfel was seen, where that is known.
fn hints(
    scan: &Scan,
    (surfels, patches): (&Surfels, &Patches),
    sight: &LazySight<'_>,
) -> Result<Vec<Hint>, Error> {
    // A surface was seen from the side on which all the scanners stood, if there is one.
    let hint = |own: usize| {
        let (point, normal) = (surfels.points[own], patches.normals[own]);
        let is_common = |side: &Vec3| scan.viewpoints.iter().all(|&at| side.dot(at - point) > 0.0);
        let common =
            [normal, -normal].into_iter().find(is_common).filter(|_| !scan.viewpoints.is_empty());
        match scan.hints[surfels.rows[own] as usize] {
            hint if hint == Hint::default() => common.map(Hint::towards).unwrap_or_default(),
            hint => hint,
        }
    };
    let mut hints: Vec<Hint> = (0..surfels.len()).map(hint).collect();
    // Among the parts of a model they stand on both sides, and one of them has it in sight.
    let is_open = |&own: &usize| surfels.is_planar[own] && hints[own] == Hint::default();
    let open: Vec<usize> = (0..surfels.len()).filter(is_open).collect();
    if sight.stations.len() > 1 && 100 * open.len() > surfels.len() {
        let open = scattered(&open, SIGHTED_SURFELS);
        let sides = sight.of(surfels)?.sides(surfels, &open)?;
        open.into_iter().zip(sides).for_each(|(own, side)| hints[own] = side);
    }
    Ok(hints)
}

fn skin(
    (surfels, patches): (Surfels, &Patches),
    hints: &[Hint],
    Built { mesh, face_part }: Built<'_>,
    reach: f64,
    is_aligned: bool,
) -> Result<(Skin, Sides), Error> {
    let orient =
        |hints: &[Hint]| Sides::new((&surfels, patches), hints, Motion::IDENTITY, mesh, reach);
    let mut sides = orient(hints)?;
    // The alignment has weighed the hints, so where they oppose it, the shape has shown them wrong.
    if is_aligned && sides.opposed_share > 0.5 {
        sides = orient(&vec![Hint::default(); hints.len()])?;
    }
    let themselves: Vec<i64> = (0..surfels.len() as i64).collect();
    let found = measure(&surfels, &sides, mesh, &surfels.points, &themselves)?;
    let contacts = Contact::all(mesh, &surfels.points, &found)?;
    let parts = found.face.iter().map(|&face| part_of(face_part, face)).collect();
    let normals = sides.normals.clone();
    Ok((Skin { surfels, normals, deviations: found.distance, contacts, parts }, sides))
}

fn measure(
    surfels: &Surfels,
    sides: &Sides,
    mesh: &MeshIndex,
    points: &[Vec3],
    nearest: &[i64],
) -> Result<Found, Error> {
    let mut found = mesh.nearest(Vec3::as_rows(points).into(), DistanceOptions::default(), true)?;
    sides.correct((surfels, mesh), points, nearest, &mut found)?;
    Ok(found)
}

fn retain<T>(rows: &mut Vec<T>, kept: &[bool]) {
    let mut kept = kept.iter();
    rows.retain(|_| kept.next() == Some(&true));
}

/// Gives the rows that were not kept their places again, with a `blank`.
fn spread_out<T: Copy>(values: &mut Vec<T>, kept: &[bool], blank: T) {
    let mut left = values.len();
    values.resize(kept.len(), blank);
    for row in (0..kept.len()).rev() {
        left -= usize::from(kept[row]);
        values[row] = if kept[row] { values[left] } else { blank };
    }
}

/// The measured values in compressed sparse rows, by their owners.
fn by_surfel(values: &[f64], owners: &[u32], surfels: usize) -> (Vec<u32>, Vec<f64>) {
    let measured =
        || values.iter().zip(owners).filter(|row| !row.0.is_nan() && (*row.1 as usize) < surfels);
    let mut counts = vec![0u8; surfels];
    measured()
        .for_each(|(_, &own)| counts[own as usize] = (counts[own as usize] + 1).min(MAX_VALUES));
    let mut starts = vec![0];
    counts.iter().for_each(|&count| starts.push(starts[starts.len() - 1] + u32::from(count)));
    let mut sorted = vec![0.0; starts[surfels] as usize];
    for (&value, &own) in measured() {
        if let Some(left) = counts[own as usize].checked_sub(1) {
            counts[own as usize] = left;
            sorted[starts[own as usize] as usize + usize::from(left)] = value;
        }
    }
    (starts, sorted)
}
