//! The size of voxel that suits a scan: coarser than its noise, and finer than its thin walls.

use foldhash::HashMap;
use nearfield_core::geometry::Plane;
use nearfield_core::runtime::cancel::Checkpoints;
use nearfield_core::runtime::parallel::*;

use super::surfels::Spread;
use super::{centroid, voxels};
use crate::base::{Vec3, median};

/// A cloud of this many points gets a voxel for each. The count grows as the 5/8 power from there.
const FULL_DETAIL: f64 = 30_000.0;
/// The cubes in which the scan is probed, their side in voxels, and the points that one holds.
const PROBES: usize = 600;
const PROBE_SIDE: f64 = 6.0;
const PROBE_POINTS: std::ops::RangeInclusive<usize> = 16..=192;
/// The least voxel, in standard deviations of the noise.
const MIN_NOISES: f64 = 3.0;
/// The share of the probes in which it must be that large. The others may be of leaves.
const MIN_QUIET_SHARE: f64 = 0.25;
/// Two layers are this many of their own standard deviations apart.
const MIN_LAYER_GAP: f64 = 7.0;
/// The share of the probes that must find a wall, and the voxels across it.
const MIN_WALL_SHARE: f64 = 0.01;
const VOXELS_IN_WALL: f64 = 1.8;
/// The most that noise coarsens the voxels, or walls refine them.
const MAX_CHANGE: f64 = 8.0;

#[derive(Clone, Copy, Debug)]
pub struct Resolution {
    /// The side of a voxel.
    pub voxel: f64,
    /// The same, if there were no thin wall.
    pub plain_voxel: f64,
    /// The standard deviation of the points about their surface.
    pub noise: f64,
    /// The thickness of the thin walls; infinite if there are none.
    pub wall: f64,
}

/// How fine the voxels should be, as far as noise and thin walls allow.
#[derive(Clone, Copy)]
pub enum Detail {
    /// For a mesh.
    Full,
    /// For the sides of normals, which need a sixth as many voxels in a large cloud.
    Sides,
    /// Of this side.
    Voxel(f64),
}

/// About the number of voxels for so many points.
pub fn voxel_count(points: usize) -> f64 {
    let root = (points as f64 / FULL_DETAIL).sqrt();
    (FULL_DETAIL * root * root.sqrt().sqrt()).min(3.0 * points as f64)
}

impl Resolution {
    /// Of finite points, on the current thread pool.
    pub fn of(points: &[Vec3], detail: Detail) -> Self {
        let count = match (detail, voxel_count(points.len())) {
            (Detail::Sides, count) => count.min(FULL_DETAIL).max(count / 6.0),
            (_, count) => count,
        };
        let first = voxels::cell_for(points, count as usize);
        let mut plain_voxel = first;
        let mut found = probe(points, first);
        // A cube that is full of noise shows too little of it, so the voxels grow step by step.
        while !found.is_empty()
            && (quiet(&found, plain_voxel).count() as f64) < MIN_QUIET_SHARE * found.len() as f64
        {
            plain_voxel *= 1.4;
            if plain_voxel > MAX_CHANGE * first {
                // These points fill a volume, and whatever surface is among them is no noisier.
                (plain_voxel, found) = (first, probe(points, first));
                break;
            }
            found = probe(points, plain_voxel);
        }
        let noise = median(quiet(&found, 1.3 * plain_voxel)).unwrap_or(0.0);
        let mut walls: Vec<f64> = found.iter().filter_map(|own| own.gap).collect();
        walls.sort_unstable_by(f64::total_cmp);
        let rank = (MIN_WALL_SHARE * found.len() as f64) as usize + 2;
        let wall = walls.get(rank).copied().unwrap_or(f64::INFINITY);
        let finest = (plain_voxel / MAX_CHANGE).max(MIN_NOISES * noise);
        if let Detail::Voxel(given) = detail {
            plain_voxel = given.max(finest);
        }
        let voxel = (wall / VOXELS_IN_WALL).max(finest).min(plain_voxel);
        Self { voxel, plain_voxel, noise, wall }
    }
}

/// The noise of the cubes that it is low enough in for a voxel.
fn quiet(found: &[Layers], voxel: f64) -> impl Iterator<Item = f64> {
    found.iter().map(|own| own.noise).filter(move |noise| MIN_NOISES * noise <= voxel)
}

/// What one cube holds.
struct Layers {
    noise: f64,
    /// The distance between its two layers, if it has two.
    gap: Option<f64>,
}

fn probe(points: &[Vec3], voxel: f64) -> Vec<Layers> {
    // The cubes are askew, so that their faces do not part the two sides of an upright wall.
    let axes =
        [[2.0, 3.0, 6.0], [3.0, -6.0, 2.0], [6.0, 2.0, -3.0]].map(|row| Vec3::from(row) / 7.0);
    let per_unit = 1.0 / (PROBE_SIDE * voxel);
    let key = |point: Vec3| voxels::key(axes.map(|axis| axis.dot(point)).into(), per_unit);
    // One candidate from each cube, so that a scanner's dense surroundings do not take them all.
    let mut keys: Vec<u64> = voxels::scattered(points, 16 * PROBES).into_iter().map(key).collect();
    keys.sort_unstable();
    keys.dedup();
    let numbers: HashMap<u64, usize> = keys.into_iter().take(PROBES).zip(0..).collect();
    let of_part = |part: &[Vec3]| -> Vec<(usize, Vec3)> {
        part.iter().filter_map(|&point| Some((*numbers.get(&key(point))?, point))).collect()
    };
    let parts: Vec<_> = points.par_chunks(1 << 14).with_checkpoints().map(of_part).collect();
    let mut cubes = vec![Vec::new(); numbers.len()];
    parts.into_iter().flatten().for_each(|(cube, point)| cubes[cube].push(point));
    let of_cube = |cube: &Vec<Vec3>| layers(&voxels::scattered(cube, *PROBE_POINTS.end()), voxel);
    let found: Vec<_> = cubes.par_iter().map(of_cube).collect();
    found.into_iter().flatten().collect()
}

fn layers(points: &[Vec3], voxel: f64) -> Option<Layers> {
    // A surface crosses the cube, where a volume may only reach into a corner of it.
    let whole = Spread::of(points).filter(|whole| whole.is_wide() && whole.width > voxel)?;
    let two = || two_layers(points, whole).filter(|_| whole.thickness > 1e-6 * whole.width);
    PROBE_POINTS
        .contains(&points.len())
        .then(|| two().unwrap_or(Layers { noise: whole.thickness, gap: None }))
}

/// Two-means on the heights, above a plane that is fitted to both layers at once.
fn two_layers(points: &[Vec3], whole: Spread) -> Option<Layers> {
    let (mut normal, mut middle) = (whole.normal, whole.centre);
    let mut found = None;
    for _ in 0..4 {
        let (above, below): (Vec<Vec3>, Vec<Vec3>) =
            points.iter().partition(|&&point| normal.dot(point - middle) > 0.0);
        if above.len().min(below.len()) < (points.len() / 6).max(6) {
            return None;
        }
        let [high, low] = [&above, &below].map(|layer| centroid(layer));
        let offsets = above.iter().map(|&at| at - high).chain(below.iter().map(|&at| at - low));
        let offsets: Vec<Vec3> = offsets.collect();
        normal = Plane::fit(&offsets)?.normal;
        middle = (high + low) * 0.5;
        found = Some((Spread::across(&offsets, normal), high - low));
    }
    let (both, between) = found?;
    let gap = normal.dot(between).abs();
    // The layers of a step, or two lines of a scanner, lie side by side.
    let is_stacked = both.is_wide() && (between.length_sq() - gap * gap) < both.width * both.width;
    (is_stacked && gap > MIN_LAYER_GAP * both.thickness)
        .then_some(Layers { noise: both.thickness, gap: Some(gap) })
}
