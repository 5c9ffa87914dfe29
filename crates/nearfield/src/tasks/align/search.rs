//! The coarse start: a few poses that are worth refining, wherever the cloud lies.
//!
//! Poses are proposed by the votes of point pairs, after Drost, Ulrich, Navab and Ilic (2010).
//!
//! Two patches have a distance and three angles that no motion changes. Each pair of the scene
//! looks up the pairs of the model that are like it, and votes for the patch of the model that its
//! first one would be, and for the turn about that patch's normal.

use nearfield_core::cloud::probe::Probe;
use nearfield_core::geometry::{Motion, Pca, Vec3};
use nearfield_core::runtime::parallel::*;
use nearfield_core::runtime::threads::Threads;

use super::sample::{Centred, cell_for, cells};
use crate::base::{Error, memory};
use crate::device::{Device, IndexOptions};
use crate::index::CloudIndex;

/// The points that stand for each of the two shapes.
pub const SEARCH_POINTS: usize = 1 << 15;
/// The patches of the smaller shape, and the most of the larger.
const MODEL_PATCHES: usize = 700;
const SCENE_PATCHES: usize = 6000;
/// The model's patches that score a proposal.
const SCORING_PATCHES: usize = 200;
const MAX_CANDIDATES: usize = 16;
/// The steps of a cosine from 0 to 1.
const COSINE_STEPS: usize = 6;
/// The kinds of pair at each distance.
const KINDS_PER_DISTANCE: usize = (2 * COSINE_STEPS + 1) * (COSINE_STEPS + 1) * (COSINE_STEPS + 1);
/// The longest pair, in cells.
const MAX_PAIR_CELLS: usize = 96;
/// The turns that are told apart.
const TURN_BINS: usize = 32;
/// Pairs within a plane are all alike. Only so many of a kind are kept.
const MAX_ALIKE: usize = 512;
/// The patches of the scene that propose a pose, and the most partners of each.
const PROPOSERS: usize = 160;
const MAX_PARTNERS: usize = 1500;

/// Poses of `cloud` on `reference`, best first, and about how far off they may be.
pub fn candidates(
    cloud: &Centred,
    reference: &Centred,
    options: IndexOptions,
) -> Result<(Vec<Motion>, f64), Error> {
    // The work is small, and starting a GPU would cost more.
    let options = options.device(Device::Cpu);
    let both = [cloud, reference];
    if reference.size == 0.0 {
        return Ok((Vec::new(), 0.0));
    }
    let cells = both.map(|shape| cell_for(&shape.points, MODEL_PATCHES, shape.size));
    let finest = cells[0].max(cells[1]) * (MODEL_PATCHES as f64 / SCENE_PATCHES as f64).sqrt();
    let cell = cells[0].min(cells[1]).max(finest);
    let [own, theirs] = both.map(|shape| Patches::new(&shape.points, cell, options));
    let (own, theirs) = (own?, theirs?);
    let is_model = own.len() <= theirs.len();
    let (model, scene) = if is_model { (&own, &theirs) } else { (&theirs, &own) };
    if model.len() < 3 {
        return Ok((Vec::new(), cell));
    }
    let proposals = Threads(options.threads).run(|| propose(model, scene, cell))?;

    let mut best = Vec::<Motion>::new();
    for proposal in ranked(proposals, model, scene, cell, options)? {
        let pose = if is_model { proposal } else { proposal.inverse() };
        let pose = Motion { shift: pose.shift + reference.centre, ..pose };
        if best.len() < MAX_CANDIDATES
            && best.iter().all(|other| gap(other, &pose, cloud.size) > 3.0 * cell)
        {
            best.push(pose);
        }
    }
    Ok((best, cell))
}

/// About how far apart two poses put the points of a cloud of this size.
pub fn gap(a: &Motion, b: &Motion, size: f64) -> f64 {
    let turned: f64 = (0..3).map(|i| (a.rows[i] - b.rows[i]).length_sq()).sum();
    ((a.shift - b.shift).length_sq() + turned * size * size / 3.0).sqrt()
}

/// Sorts by how many of the model's patches come to lie flat on the scene.
fn ranked(
    proposals: Vec<Motion>,
    model: &Patches,
    scene: &Patches,
    cell: f64,
    options: IndexOptions,
) -> Result<impl Iterator<Item = Motion>, Error> {
    let scoring: Vec<usize> =
        (0..model.len()).step_by(model.len().div_ceil(SCORING_PATCHES)).collect();
    let moved =
        proposals.iter().flat_map(|pose| scoring.iter().map(|&at| pose.apply(model.centres[at])));
    let moved: Vec<Vec3> = moved.collect();
    let index = CloudIndex::with_options(Vec3::as_rows(&scene.centres), options)?;
    let nearest = index.nearest(Vec3::as_rows(&moved), 1, Some(1.5 * cell))?.index;
    let score = |(number, pose): (usize, Motion)| {
        let fits = |(row, &patch): (usize, &usize)| {
            let normal = *scene.normals.get(nearest[row] as usize)?;
            let height = normal.dot(moved[row] - scene.centres[nearest[row] as usize]) / cell;
            let is_flat = normal.dot(pose.turn(model.normals[patch])).abs() > 0.8;
            is_flat.then_some((1.0 - height * height).max(0.0))
        };
        ((number * scoring.len()..).zip(&scoring).filter_map(fits).sum::<f64>(), pose)
    };
    let mut scored: Vec<_> = proposals.into_iter().enumerate().map(score).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(scored.into_iter().map(|(_, pose)| pose))
}

/// Small pieces of a surface. Their normals point to either side.
#[derive(Default)]
struct Patches {
    centres: Vec<Vec3>,
    normals: Vec<Vec3>,
}

impl Patches {
    /// Of points around the origin.
    fn new(points: &[Vec3], cell: f64, options: IndexOptions) -> Result<Self, Error> {
        let centroid = |own: Vec<Vec3>| {
            own.iter().fold(Vec3::ZERO, |sum, &point| sum + point) / own.len() as f64
        };
        let centres: Vec<Vec3> = cells(points, cell).map(centroid).collect();
        let index = CloudIndex::with_options(Vec3::as_rows(points), options)?;
        let sums =
            index.backend().ball_sums(Vec3::as_rows(&centres).into(), Probe::ball(1.25 * cell))?;
        let mut patches = Self::default();
        for (centre, sums) in centres.into_iter().zip(&sums) {
            if let Some(spread) = Pca::of(sums, 0.0).filter(|spread| spread.planarity > 0.2) {
                patches.centres.push(centre);
                patches.normals.push(spread.normal);
            }
        }
        Ok(patches)
    }

    fn len(&self) -> usize {
        self.centres.len()
    }
}

/// The motion that takes a patch to the origin, and its normal onto z.
fn frame(centre: Vec3, normal: Vec3) -> Motion {
    let across = normal.perpendicular();
    let turn = Motion { rows: [across, normal.cross(across), normal], shift: Vec3::ZERO };
    Motion { shift: -turn.turn(centre), ..turn }
}

/// The angle of (x, y) in 256ths of a turn, to a fifth of one.
fn bearing(x: f64, y: f64) -> u8 {
    let ratio = x.abs().min(y.abs()) / x.abs().max(y.abs());
    let octant = ratio * (32.0 + 11.1 * (1.0 - ratio));
    let quadrant = if y.abs() > x.abs() { 64.0 - octant } else { octant };
    let half = if x < 0.0 { 128.0 - quadrant } else { quadrant };
    (half.copysign(y) + 256.5) as u32 as u8
}

/// The quantised point pair feature (its kind) of a patch and the patch of `frame`, and the first
/// one's bearing in that frame. The kind does not depend on the side of this patch's normal.
fn describe(frame: &Motion, centre: Vec3, normal: Vec3, cell: f64) -> Option<(usize, u8)> {
    let offset = frame.apply(centre);
    let normal = frame.turn(normal);
    let length = offset.length();
    let cells =
        Some((length / cell) as usize).filter(|cells| (1..MAX_PAIR_CELLS).contains(cells))?;
    let step = |cosine: f64| (cosine * COSINE_STEPS as f64 + 0.5) as usize;
    let own = step(offset.z / length + 1.0);
    let other = step(offset.dot(normal).abs() / length);
    let between = step(normal.z.abs());
    let kind = cells * KINDS_PER_DISTANCE
        + (own * (COSINE_STEPS + 1) + other) * (COSINE_STEPS + 1)
        + between;
    Some((kind, bearing(offset.x, offset.y)))
}

/// The model's pairs by kind: the first patch of each, and the bearing of the second.
fn table(model: &Patches, cell: f64) -> Vec<Vec<(u16, u8)>> {
    let kinds = MAX_PAIR_CELLS * KINDS_PER_DISTANCE;
    memory::require_for(model.len().pow(2) + kinds, 24, "pairs of patches");
    let of_patch = |first: usize| -> Vec<(u32, u8)> {
        let own = frame(model.centres[first], model.normals[first]);
        let others = model.centres.iter().zip(&model.normals);
        let pairs = others.filter_map(|(&centre, &normal)| describe(&own, centre, normal, cell));
        pairs.map(|(kind, bearing)| (kind as u32, bearing)).collect()
    };
    let pairs: Vec<_> = (0..model.len()).into_par_iter().map(of_patch).collect();
    let mut table = vec![Vec::new(); kinds];
    for (pairs, first) in pairs.into_iter().zip(0..=u16::MAX) {
        pairs.into_iter().for_each(|(kind, bearing)| table[kind as usize].push((first, bearing)));
    }
    for alike in table.iter_mut().filter(|alike| alike.len() > MAX_ALIKE) {
        *alike = alike.iter().copied().step_by(alike.len().div_ceil(MAX_ALIKE)).collect();
    }
    table
}

/// Motions that take the model onto the scene. It runs on the current thread pool.
fn propose(model: &Patches, scene: &Patches, cell: f64) -> Vec<Motion> {
    let table = table(model, cell);
    let proposal = |(first, side): (usize, f64)| {
        let own = frame(scene.centres[first], scene.normals[first] * side);
        let mut votes = vec![[0u32; TURN_BINS]; model.len()];
        let others =
            scene.centres.iter().zip(&scene.normals).step_by(scene.len().div_ceil(MAX_PARTNERS));
        for (kind, bearing) in
            others.filter_map(|(&centre, &normal)| describe(&own, centre, normal, cell))
        {
            for &(patch, its_bearing) in &table[kind] {
                votes[usize::from(patch)]
                    [usize::from(bearing.wrapping_sub(its_bearing)) * TURN_BINS / 256] += 1;
            }
        }
        // A true turn may lie between two bins.
        let both = |at: usize| [at, at + 1].map(|turn| votes[at / TURN_BINS][turn % TURN_BINS]);
        let best = (0..model.len() * TURN_BINS).max_by_key(|&at| both(at)[0] + both(at)[1])?;
        let [here, next] = both(best).map(f64::from);
        let patch = best / TURN_BINS;
        let turns = ((best % TURN_BINS) as f64 + 0.4375 + next / (here + next)) / TURN_BINS as f64;
        let (sine, cosine) = libm::sincos(std::f64::consts::TAU * turns);
        let rows = [Vec3::new(cosine, -sine, 0.0), Vec3::new(sine, cosine, 0.0), Vec3::AXES[2]];
        let turned = Motion { rows, shift: Vec3::ZERO }
            .after(&frame(model.centres[patch], model.normals[patch]));
        (here + next > 0.0).then(|| own.inverse().after(&turned))
    };
    // A larger scene needs more, as fewer of them lie on the model.
    let count = (PROPOSERS * scene.len() / model.len()).min(4 * PROPOSERS).min(scene.len());
    let proposers = (0..2 * count).into_par_iter();
    proposers
        .map(|at| (at / 2 * scene.len() / count, [1.0, -1.0][at % 2]))
        .filter_map(proposal)
        .collect()
}
