//! The rays of one station, indexed by their directions. No grid or upright axis is assumed.

use std::f64::consts::TAU;

use foldhash::HashMap;
use nearfield_core::runtime::cancel::polled;
use nearfield_core::runtime::parallel::*;

use super::Sighting;
use crate::base::{Error, Vec3, median, memory};
use crate::device::IndexOptions;
use crate::index::CloudIndex;
use crate::scan::voxels::scattered;

/// The nearest rays among which some must surround a direction.
const NEAR_RAYS: usize = 16;
/// The distance to so many others measures how far apart the rays are.
const SPACING_RAYS: usize = 12;
/// The rays that show whether a scan is dense in only one direction.
const PROBES: usize = 512;
/// Rays are never thinned to a wider angle than this, in radians.
const MAX_CELL: f64 = 0.04;

pub struct Rays {
    /// Unit vectors.
    directions: Vec<Vec3>,
    ranges: Vec<f64>,
    index: CloudIndex,
}

impl Rays {
    /// A spinning sensor's rays, and a tripod's near the zenith, are far denser along their rings
    /// than across. They are thinned until the nearest lie on all sides.
    pub fn new(place: Vec3, points: &[Vec3], options: IndexOptions) -> Result<Self, Error> {
        let mut directions = memory::rows(points.len(), 2)?;
        let mut ranges = memory::rows(points.len(), 1)?;
        for ray in polled(points.iter()).map(|&point| point - place) {
            if ray.length().is_normal() {
                directions.push(ray / ray.length());
                ranges.push(ray.length());
            }
        }
        let mut rays = Self::indexed(directions, ranges, options)?;
        let spacings = rays.spacings(&scattered(&rays.directions, PROBES))?;
        let Some(spacing) = median(spacings.into_iter().filter(|&angle| angle > 0.0)) else {
            return Ok(rays);
        };
        let mut cell = spacing / 4.0;
        loop {
            rays = rays.thinned(cell.min(MAX_CELL))?;
            cell *= 1.5;
            if cell > MAX_CELL || rays.is_even()? {
                return Ok(rays);
            }
        }
    }

    fn indexed(
        directions: Vec<Vec3>,
        ranges: Vec<f64>,
        options: IndexOptions,
    ) -> Result<Self, Error> {
        let index = CloudIndex::with_options(Vec3::as_rows(&directions), options)?;
        Ok(Self { directions, ranges, index })
    }

    /// The shortest ray in each cell, so that nothing seems clearer than it was.
    fn thinned(self, cell: f64) -> Result<Self, Error> {
        let Self { mut directions, mut ranges, index } = self;
        let options = index.options();
        drop(index);
        memory::require_for(ranges.len(), 48, "rays");
        let mut slots = HashMap::<[i32; 3], u32>::default();
        for row in polled(0..ranges.len()) {
            let key = (directions[row] / cell).to_array().map(|at| at.floor() as i32);
            let next = slots.len();
            let slot = *slots.entry(key).or_insert(next as u32) as usize;
            if slot == next || ranges[row] < ranges[slot] {
                (directions[slot], ranges[slot]) = (directions[row], ranges[row]);
            }
        }
        directions.truncate(slots.len());
        ranges.truncate(slots.len());
        drop(slots);
        Self::indexed(directions, ranges, options)
    }

    /// Whether the nearest rays of most spread in two directions.
    fn is_even(&self) -> Result<bool, Error> {
        let probes = scattered(&self.directions, PROBES);
        let found = self.index.nearest(Vec3::as_rows(&probes), 7, None)?;
        let is_spread = |&at: &usize| {
            let near = found.index[found.row(at)].iter().skip(1);
            let sides =
                near.map(|&ray| (self.directions[ray as usize] - probes[at]).unit_or_zero());
            let first = sides.clone().next().unwrap_or(Vec3::ZERO);
            { sides }.any(|side| side.dot(first).abs() < 0.7)
        };
        Ok(4 * (0..probes.len()).filter(is_spread).count() >= 3 * probes.len())
    }

    /// The angle around each of some rays that holds [`SPACING_RAYS`] others.
    fn spacings(&self, rays: &[Vec3]) -> Result<Vec<f64>, Error> {
        let found = self.index.nearest(Vec3::as_rows(rays), SPACING_RAYS + 1, None)?;
        let last = |at| found.distance[found.row(at)].last().copied().unwrap_or(0.0);
        Ok((0..rays.len()).map(last).collect())
    }

    /// From the fewest nearest rays that surround each direction. Those around a hole, such as a
    /// window or a dark screen, surround it too, but from farther than they are apart.
    pub fn look(&self, directions: &[Vec3]) -> Result<Vec<Option<Sighting>>, Error> {
        if self.ranges.is_empty() {
            return Ok(vec![None; directions.len()]);
        }
        let found = self.index.nearest(Vec3::as_rows(directions), NEAR_RAYS, None)?;
        let nearest = |at: usize| self.directions[found.index[at * NEAR_RAYS].max(0) as usize];
        let spacings = self.spacings(&Vec::from_iter((0..directions.len()).map(nearest)))?;
        let sighting = |at: usize| {
            let (rays, angles) = (&found.index[found.row(at)], &found.distance[found.row(at)]);
            let around = rays.iter().map(|&ray| self.directions[ray as usize]);
            let count = surrounding(directions[at], around)?;
            let ranges = rays[..count].iter().map(|&ray| self.ranges[ray as usize]);
            let range = ranges.fold(f64::INFINITY, f64::min);
            (angles[count - 1] <= spacings[at]).then_some(Sighting { range, miss: angles[0] })
        };
        let all = (0..directions.len()).into_par_iter().with_min_len(256).map(sighting);
        Ok(self.index.options().pool().run(|| all.collect())?)
    }
}

/// How many of some rays it takes to leave no gap of 160 degrees about a direction. With 180, the
/// lowest ring of a scan would surround the places just below it, as it curves.
fn surrounding(direction: Vec3, rays: impl Iterator<Item = Vec3>) -> Option<usize> {
    const GAP_SECTORS: u32 = 13;
    let u = direction.perpendicular().unit_or_zero();
    let v = direction.cross(u);
    let mut empty = u32::MAX;
    for (side, count) in rays.map(|ray| ray - direction).zip(1..) {
        let turns = libm::atan2(side.dot(v), side.dot(u)) / TAU + 1.0;
        empty &= !(1 << ((turns * 32.0) as u32 % 32));
        if (1..GAP_SECTORS).fold(empty, |run, step| run & empty.rotate_left(step)) == 0 {
            return Some(count);
        }
    }
    None
}
