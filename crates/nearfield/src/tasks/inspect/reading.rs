//! Measures each point of a placed scan against its own side of the model.

use nearfield_core::geometry::Motion;

use super::assembly::{Assembly, NO_PART, Selection, part_of};
use super::material::{self, Material};
use super::skin::{self, Built, Laid, Skin, Survey};
use super::{MIN_POINTS, Scan, Subject, building, furniture, offsets};
use crate::base::{Bounds, Error, Vec3, median, memory};
use crate::device::in_chunks;
use crate::files::Transform;
use crate::index::{MeshIndex, Reference};
use crate::scan::tables::{self, Table};
use crate::scan::voxels::scattered;
use crate::statistics::Tolerance;
use crate::tasks::align::diameter;

/// The most deviations that a surfel keeps, of the points that are nearest to it.
const MAX_VALUES: u8 = 32;
const SHOWN_POINTS: usize = 60_000;
/// The points of tables and far things that are kept as what a scanner saw behind a part.
const BACKDROP_POINTS: usize = 400_000;
/// The median of the difference of two standard normal values.
const MEDIAN_DIFFERENCE: f64 = 0.954;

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
    /// The scan was moved by this, after its alignment.
    pub recentred: Motion,
}

impl Reading {
    /// The deviations of the measured points about a surfel.
    pub fn values(&self, surfel: usize) -> &[f64] {
        &self.values[self.starts[surfel] as usize..self.starts[surfel + 1] as usize]
    }

    /// Also finds which parts of the `assembly` are displaced or missing. `aligned_by` is how far
    /// an alignment has moved the scan.
    pub fn new(
        mut scan: Scan,
        (mesh, assembly): (&MeshIndex, &mut Assembly),
        subject: Subject,
        tolerance: Tolerance,
        aligned_by: Option<Vec3>,
    ) -> Result<Self, Error> {
        let (bounds, diagonal) = (mesh.surface().bounds, mesh.surface().diagonal);
        let (has_parts, is_building) = (!assembly.members.is_empty(), subject == Subject::Building);
        let is_near =
            |point: Vec3| bounds.gap_sq(Bounds::around([point])) <= (0.4 * diagonal).powi(2);
        let tables = if is_building { Vec::new() } else { find_tables(&scan.points, mesh)? };
        let is_kept = |point: &Vec3| {
            point.is_finite() && is_near(*point) && tables.iter().all(|table| !table.holds(*point))
        };
        let mut kept: Vec<bool> = scan.points.iter().map(is_kept).collect();
        kept.iter_mut().zip(&scan.is_left_out).for_each(|(kept, is_out)| *kept &= !is_out);
        let dropped = |count: usize| {
            let rows = (0..kept.len()).filter(|&row| !kept[row] && scan.points[row].is_finite());
            let rows = Vec::from_iter(rows.map(|row| row as u32));
            let count = (count * rows.len()).div_ceil(kept.len());
            Vec::from_iter(scattered(&rows, count).into_iter().map(|row| scan.points[row as usize]))
        };
        let mut ignored = dropped(4 * SHOWN_POINTS);
        ignored.retain(|&point| is_near(point));
        let mut stations = if has_parts { scan.stations() } else { Vec::new() };
        let mut backdrop = if stations.is_empty() { Vec::new() } else { dropped(BACKDROP_POINTS) };
        let stride = scan.points.len().div_ceil(4 * SHOWN_POINTS);
        let skipped = scan.points.iter().filter(|point| !point.is_finite()).count() as u64;
        retain(&mut scan.points, &kept);
        retain(&mut scan.hints, &kept);
        let mut distance = memory::rows(kept.len(), 2)?;
        let unmeasured = |mut distance: Vec<f64>, ignored| {
            distance.resize(kept.len(), f64::NAN);
            let (parts, starts, values) = Default::default();
            Self {
                distance,
                parts,
                skipped,
                skin: None,
                starts,
                values,
                noise: 0.0,
                ignored,
                recentred: Motion::IDENTITY,
            }
        };
        if scan.points.len() < MIN_POINTS {
            return Ok(unmeasured(distance, ignored));
        }

        let survey = Survey { mesh, subject, tolerance, is_aligned: aligned_by.is_some() };
        let mut laid = survey.lay(&scan, (&stations, &backdrop), assembly)?;
        let mut recentred = Motion::IDENTITY;
        if let (Some(moved), Some(first)) = (aligned_by.filter(|_| is_building), &laid)
            && let Some(shift) = offsets::recentring(assembly, &first.skin, moved, tolerance)
        {
            drop(laid);
            recentred = Motion::shifting(shift);
            scan.transform(&Transform::default().followed_by(&recentred));
            let places = stations.iter_mut().map(|station| &mut station.place);
            places
                .chain(&mut backdrop)
                .chain(&mut ignored)
                .for_each(|point| *point = *point + shift);
            laid = survey.lay(&scan, (&stations, &backdrop), assembly)?;
        }
        let Some(Laid { mut skin, sides, rest }) = laid else {
            return Ok(unmeasured(distance, ignored));
        };
        let built = rest.as_ref().map_or(Built::as_designed(mesh), Selection::built);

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
                false => skin::measure(&skin.surfels, &sides, built.mesh, points, &nearest)?,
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
        Ok(Self {
            distance,
            parts,
            skipped,
            skin: Some(skin),
            starts,
            values,
            noise,
            ignored,
            recentred,
        })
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
