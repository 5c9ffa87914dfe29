//! Finds the tables, floors and walls of a scan: planes that are wider than the whole model.

use super::orientation::Patches;
use super::surfels::{Spread, Surfels};
use super::voxels::scattered;
use crate::base::{Bounds, Error, Vec3, median};
use crate::device::IndexOptions;

const SURFELS: usize = 1 << 13;
/// The patches that are tried, largest first.
const MAX_PLANES: usize = 12;
/// The surfels of a patch that each propose its plane.
const SEEDS: usize = 12;
/// Points belong to a plane up to so many times their median distance: 4.7 sigma.
const BAND_IN_MEDIANS: f64 = 7.0;

/// The points within `band` of a plane.
#[derive(Clone)]
pub struct Table {
    centre: Vec3,
    normal: Vec3,
    band: f64,
    /// Some of them, evenly spread.
    pub points: Vec<Vec3>,
}

impl Table {
    pub fn distance(&self, point: Vec3) -> f64 {
        self.normal.dot(point - self.centre).abs()
    }

    pub fn holds(&self, point: Vec3) -> bool {
        self.distance(point) <= self.band
    }

    /// Whether a point may be one of the few that its noise has put outside the band.
    pub fn is_near(&self, point: Vec3) -> bool {
        self.distance(point) <= 3.0 * self.band
    }

    /// The plane that most of a patch lies in, grown from one of its surfels.
    fn grown(patch: &[Vec3], seed: (Vec3, Vec3), noise: f64, diameter: f64) -> Option<Self> {
        let band = (4.7 * noise).max(1e-6 * diameter);
        let mut table = Self { centre: seed.0, normal: seed.1, band, points: Vec::new() };
        // The seed's own normal holds only nearby.
        for reach in [0.05, 0.15, 0.5, f64::INFINITY, f64::INFINITY, f64::INFINITY] {
            let is_near = |point: &&Vec3| (**point - seed.0).length() <= reach * diameter;
            table.points =
                patch.iter().filter(is_near).copied().filter(|&at| table.holds(at)).collect();
            if let Some(spread) = Spread::of(&table.points).filter(|_| table.points.len() >= 12) {
                (table.centre, table.normal) = (spread.centre, spread.normal);
                let usual = median(table.points.iter().map(|&point| table.distance(point)))?;
                table.band = band.max(BAND_IN_MEDIANS * usual);
            }
        }
        Some(table).filter(|table| 2 * table.points.len() > patch.len())
    }
}

/// The greatest width of some points, without outliers.
pub fn width(points: &[Vec3]) -> f64 {
    let Some(spread) = Spread::of(points) else {
        return Bounds::trimmed(points, 0.005).size().length();
    };
    let along = |step: u32| {
        let (sine, cosine) = libm::sincos(f64::from(step) * std::f64::consts::PI / 8.0);
        let way = spread.major * cosine + spread.normal.cross(spread.major) * sine;
        let mut places: Vec<f64> = points.iter().map(|&at| way.dot(at - spread.centre)).collect();
        let [low, high] = [points.len() / 200, points.len() - 1 - points.len() / 200]
            .map(|rank| *places.select_nth_unstable_by(rank, f64::total_cmp).1);
        high - low
    };
    (0..8).map(along).fold(0.0, f64::max)
}

/// The planes of a scan that are wider than `diameter`. `sample` is a fair one of its points.
pub fn find(sample: &[Vec3], diameter: f64, options: IndexOptions) -> Result<Vec<Table>, Error> {
    if sample.is_empty() || width(&scattered(sample, 1024)) < 0.9 * diameter {
        return Ok(Vec::new());
    }
    let surfels = Surfels::new(sample, SURFELS, options)?;
    let patches = Patches::new(&surfels)?;
    let mut largest: Vec<usize> =
        (0..surfels.len()).filter(|&at| patches.sizes[at] >= 50).collect();
    largest.sort_by_key(|&patch| -patches.sizes[patch]);
    let mut tables = Vec::<Table>::new();
    for patch in largest.into_iter().take(MAX_PLANES) {
        let members = (0..surfels.len()).filter(|&own| patches.patch[own] as usize == patch);
        let (points, normals): (Vec<_>, Vec<_>) =
            members.map(|own| (surfels.points[own], surfels.normals[own])).unzip();
        if width(&points) > diameter {
            let mut seeds = scattered(&points, SEEDS).into_iter().zip(scattered(&normals, SEEDS));
            let table = seeds.find_map(|seed| Table::grown(&points, seed, surfels.noise, diameter));
            tables.extend(table.filter(|table| width(&table.points) > diameter));
        }
    }
    Ok(tables)
}
