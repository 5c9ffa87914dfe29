//! The coarse start: a few poses that are worth refining, wherever the cloud lies.

use nearfield_core::geometry::{Motion, Vec3};
use nearfield_core::runtime::threads::Threads;

use super::patches::{Patches, cell_for};
use super::sample::Centred;
use super::votes::propose;
use crate::base::Error;
use crate::device::{Device, IndexOptions};
use crate::index::CloudIndex;

/// The points that stand for each of the two shapes.
pub const SEARCH_POINTS: usize = 1 << 15;
/// The patches of the smaller shape, and the most of the larger.
const MODEL_PATCHES: usize = 700;
const SCENE_PATCHES: usize = 6000;
/// The patches that judge a proposal.
const JUDGES: usize = 200;
const CANDIDATES: usize = 8;

/// Poses of `cloud` on `reference`, best first, and about how far off they may be.
pub fn candidates(
    cloud: &Centred,
    reference: &Centred,
    options: IndexOptions,
) -> Result<(Vec<Motion>, f64), Error> {
    // The work is small, and starting a GPU would cost more.
    let (options, both) = (options.device(Device::Cpu), [cloud, reference]);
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
        if best.len() < CANDIDATES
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
    let judges: Vec<usize> = (0..model.len()).step_by(model.len().div_ceil(JUDGES)).collect();
    let moved =
        proposals.iter().flat_map(|pose| judges.iter().map(|&at| pose.apply(model.centres[at])));
    let moved: Vec<Vec3> = moved.collect();
    let index = CloudIndex::with_options(Vec3::as_rows(&scene.centres), options)?;
    let nearest = index.nearest(Vec3::as_rows(&moved), 1, Some(1.5 * cell))?.index;
    let score = |(number, pose): (usize, Motion)| {
        let fits = |(row, &judge): (usize, &usize)| {
            let normal = *scene.normals.get(nearest[row] as usize)?;
            let height = normal.dot(moved[row] - scene.centres[nearest[row] as usize]) / cell;
            let is_flat = normal.dot(pose.turn(model.normals[judge])).abs() > 0.8;
            is_flat.then_some((1.0 - height * height).max(0.0))
        };
        ((number * judges.len()..).zip(&judges).filter_map(fits).sum::<f64>(), pose)
    };
    let mut scored: Vec<_> = proposals.into_iter().enumerate().map(score).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(scored.into_iter().map(|(_, pose)| pose))
}
