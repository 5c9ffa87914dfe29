//! Measures each point of a placed scan against its own side of the model.

use nearfield_core::backend::Found;
use nearfield_core::geometry::Motion;

use super::material::{self, Material};
use super::{MIN_POINTS, Scan};
use crate::base::{Bounds, Error, Vec3, median, memory};
use crate::device::in_chunks;
use crate::index::{DistanceOptions, MeshIndex, Reference};
use crate::scan::Hint;
use crate::scan::orientation::Patches;
use crate::scan::sides::{Contact, Sides};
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
}

impl Skin {
    /// The neighbours on the same side of any edge.
    pub fn same_side(&self, own: usize) -> impl Iterator<Item = usize> {
        let front = self.contacts[own].front;
        self.surfels.links(own).filter(move |&other| self.contacts[other].front.dot(front) > 0.5)
    }
}

pub struct Reading {
    /// For each row; NaN for one that is not of the model.
    pub distance: Vec<f64>,
    /// The rows that are not finite.
    pub skipped: u64,
    /// `None` if hardly a point is near the model.
    pub skin: Option<Skin>,
    /// Where each surfel's `values` start, and where the last one's end.
    starts: Vec<u32>,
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

    pub fn new(
        mut scan: Scan,
        mesh: &MeshIndex,
        tolerance: Tolerance,
        is_aligned: bool,
    ) -> Result<Self, Error> {
        let (bounds, diagonal) = (mesh.surface().bounds, mesh.surface().diagonal);
        let is_near =
            |point: Vec3| bounds.gap_sq(Bounds::around([point])) <= (0.4 * diagonal).powi(2);
        let tables = find_tables(&scan.points, mesh)?;
        let is_kept = |point: &Vec3| {
            point.is_finite() && is_near(*point) && tables.iter().all(|table| !table.holds(*point))
        };
        let mut ignored = scattered(&scan.points, 4 * SHOWN_POINTS);
        ignored.retain(|point| point.is_finite() && is_near(*point) && !is_kept(point));
        let stride = scan.points.len().div_ceil(4 * SHOWN_POINTS);
        let skipped = scan.points.iter().filter(|point| !point.is_finite()).count() as u64;
        let kept: Vec<bool> = scan.points.iter().map(is_kept).collect();
        retain(&mut scan.points, &kept);
        retain(&mut scan.hints, &kept);
        let mut distance = memory::rows(kept.len(), 2)?;
        if scan.points.len() < MIN_POINTS {
            distance.resize(kept.len(), f64::NAN);
            let (starts, values) = Default::default();
            return Ok(Self { distance, skipped, skin: None, starts, values, noise: 0.0, ignored });
        }

        let reach = (10.0 * tolerance.reach()).max(0.05 * diagonal);
        let (skin, sides) = skin(&scan, mesh, reach, is_aligned)?;
        let materials = material::classify(&skin, mesh, &tables, tolerance)?;
        let upper = material::limits(tolerance, skin.surfels.noise)[1];
        let mut owners = Vec::with_capacity(scan.points.len());
        in_chunks(scan.points.len(), |rows| {
            let points = &scan.points[rows];
            let nearest = skin.surfels.nearest(points)?;
            let found = measure(&skin.surfels, &sides, mesh, points, &nearest)?;
            for ((&point, own), value) in points.iter().zip(nearest).zip(found.distance) {
                let is_measured = match materials[own as usize] {
                    Material::Part => true,
                    Material::BesideOther => value <= upper,
                    Material::Other => false,
                };
                if !is_measured && owners.len() % stride == 0 {
                    ignored.push(point);
                }
                distance.push(if is_measured { value } else { f64::NAN });
                owners.push(own as u32);
            }
            Ok(mesh.device())
        })?;
        drop(scan);
        let (starts, values) = by_surfel(&distance, &owners, skin.surfels.len());
        spread_out(&mut distance, &kept);

        let difference = |own: usize| {
            let other = skin.same_side(own).nth(2).filter(|_| materials[own] == Material::Part)?;
            Some((skin.deviations[own] - skin.deviations[other]).abs())
        };
        let is_close = |&own: &usize| skin.deviations[own].abs() <= 0.01 * diagonal;
        let differences = (0..skin.surfels.len()).filter(is_close).filter_map(difference);
        let noise = median(differences).unwrap_or(0.0) / MEDIAN_DIFFERENCE;
        let ignored = scattered(&ignored, SHOWN_POINTS);
        Ok(Self { distance, skipped, skin: Some(skin), starts, values, noise, ignored })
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

fn skin(
    scan: &Scan,
    mesh: &MeshIndex,
    reach: f64,
    is_aligned: bool,
) -> Result<(Skin, Sides), Error> {
    let max_len = (scan.points.len() / POINTS_PER_SURFEL).clamp(SURFELS[0], SURFELS[1]);
    let surfels = Surfels::new(&scan.points, max_len, mesh.options())?;
    let patches = Patches::new(&surfels);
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
    let hints: Vec<Hint> = (0..surfels.len()).map(hint).collect();
    let orient =
        |hints: &[Hint]| Sides::new((&surfels, &patches), hints, Motion::IDENTITY, mesh, reach);
    let mut sides = orient(&hints)?;
    // The alignment has weighed the hints, so where they oppose it, the shape has shown them wrong.
    if is_aligned && sides.opposed_share > 0.5 {
        sides = orient(&vec![Hint::default(); hints.len()])?;
    }
    let themselves: Vec<i64> = (0..surfels.len() as i64).collect();
    let found = measure(&surfels, &sides, mesh, &surfels.points, &themselves)?;
    let contacts = Contact::all(mesh, &surfels.points, &found)?;
    let normals = sides.normals.clone();
    Ok((Skin { surfels, normals, deviations: found.distance, contacts }, sides))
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

/// Gives the rows that were not kept their places again, with NaN.
fn spread_out(values: &mut Vec<f64>, kept: &[bool]) {
    let mut left = values.len();
    values.resize(kept.len(), f64::NAN);
    for row in (0..kept.len()).rev() {
        left -= usize::from(kept[row]);
        values[row] = if kept[row] { values[left] } else { f64::NAN };
    }
}

/// The measured values in compressed sparse rows, by their owners.
fn by_surfel(values: &[f64], owners: &[u32], surfels: usize) -> (Vec<u32>, Vec<f64>) {
    let measured = || values.iter().zip(owners).filter(|row| !row.0.is_nan());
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
