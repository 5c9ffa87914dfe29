//! Coarse-to-fine ICP: every initial pose is tried on a small sample, and the best is refined on
//! larger ones.

use nearfield_core::geometry::{Motion, Vec3};
use nearfield_core::runtime::threads::Threads;

use super::equations::Equations;
use super::freedom::{self, FreeMotion};
use super::icp::{self, InitialCutoff, Outcome, Scale, weight_limits};
use super::sample::Centred;
use super::search::{self, SEARCH_POINTS};
use crate::base::Error;
use crate::device::capabilities::Pairing;
use crate::index::Reference;

/// The points of a trial, and its most steps.
const TRIAL_POINTS: usize = 2048;
const TRIAL_STEPS: usize = 60;
const CANDIDATE_STEPS: usize = 25;
/// The points of the stage before the last.
const MIDDLE_POINTS: usize = 1 << 14;
/// The points with which unconstrained motions are tested.
const FREEDOM_POINTS: usize = 1 << 13;
/// A later initial pose must score this share higher, so that a symmetric part stays as it lies.
const SCORE_MARGIN: f64 = 0.015;

pub struct Stages<'a> {
    pub pairing: &'a dyn Pairing,
    pub reference: Reference<'a>,
    pub cloud: &'a Centred,
    pub scale: Scale,
    pub max_steps: usize,
}

pub struct Fitted {
    pub outcome: Outcome,
    /// The inliers' distances.
    pub distances: Vec<f64>,
    pub free: Vec<FreeMotion>,
    /// Whether the search has found another pose that fits as well.
    pub is_ambiguous: bool,
    /// The size of the cloud, were it evenly dense.
    pub extent: f64,
}

impl Stages<'_> {
    /// `None` if the cloud finds too few pairs.
    pub fn run(&self, searches: bool) -> Result<Option<Fitted>, Error> {
        let spread =
            Threads(self.reference.options().threads).run(|| self.cloud.spread(TRIAL_POINTS))?;
        let Some((mut pose, is_ambiguous)) = self.best_start(&spread, searches)? else {
            return Ok(None);
        };
        let len = self.cloud.points.len();
        if len > 2 * MIDDLE_POINTS {
            let points = self.subsample(MIDDLE_POINTS)?;
            let fit = &mut *self.pairing.fit(&points)?;
            let outcome =
                icp::run(fit, pose, InitialCutoff::Noise(2.0), self.scale, self.max_steps)?;
            pose = outcome.map_or(pose, |outcome| outcome.pose);
        }
        let points = self.subsample(len)?;
        let fit = &mut *self.pairing.fit(&points)?;
        let last = icp::run(fit, pose, InitialCutoff::Noise(1.0), self.scale, self.max_steps)?;
        let Some(outcome) = last else { return Ok(None) };

        let pairs = fit.pairs()?;
        let distances =
            pairs.iter().map(|pair| pair.distance).filter(|&d| d <= outcome.noise[1]).collect();
        let limits = weight_limits(outcome.noise);
        let inliers = points.iter().zip(&pairs).filter(|(_, pair)| pair.weight(limits) > 0.0);
        let every = (outcome.equations.weight as usize).div_ceil(FREEDOM_POINTS).max(1);
        let inliers: Vec<Vec3> = inliers.step_by(every).map(|(&point, _)| point).collect();
        let free = freedom::find(
            &mut *self.pairing.fit(&inliers)?,
            &inliers,
            outcome.pose,
            self.scale.size,
        )?;
        let extent = Centred::new(spread).size.max(self.scale.size);
        Ok(Some(Fitted { outcome, distances, free, is_ambiguous, extent }))
    }

    fn subsample(&self, count: usize) -> Result<Vec<Vec3>, Error> {
        Ok(Threads(self.reference.options().threads).run(|| self.cloud.some(count))?)
    }

    /// The pose that fits best, and whether a distinct pose fits as well.
    fn best_start(&self, points: &[Vec3], searches: bool) -> Result<Option<(Motion, bool)>, Error> {
        let fit = &mut *self.pairing.fit(points)?;
        let size = self.scale.size;
        let mut trial = |pose, initial, steps: usize| {
            icp::run(fit, pose, initial, self.scale, steps.min(self.max_steps))
        };
        // A wide cutoff converges from farther away, but lets outliers pull a good pose off.
        let here = Motion::shifting(self.cloud.centre);
        let mut tried = Vec::new();
        for initial in [InitialCutoff::Noise(1.0), InitialCutoff::Wide] {
            tried.extend(trial(here, initial, TRIAL_STEPS)?);
        }
        if searches {
            let reference = Centred::new(self.reference.sample(SEARCH_POINTS)?);
            let few = self.cloud.points.iter().copied().take(SEARCH_POINTS).collect();
            let few = Centred { points: few, ..*self.cloud };
            let (poses, cell) = search::candidates(&few, &reference, self.reference.options())?;
            tried.extend(trial(
                Motion::shifting(reference.centre),
                InitialCutoff::Wide,
                TRIAL_STEPS,
            )?);
            for pose in poses {
                tried.extend(trial(pose, InitialCutoff::Within(1.5 * cell), CANDIDATE_STEPS)?);
            }
        }

        // A pose's score is its total weight, under the cutoffs of the closest fit.
        let closest = [0, 1]
            .map(|i| tried.iter().map(|outcome| outcome.noise[i]).fold(f64::INFINITY, f64::min));
        let limits = weight_limits(closest.map(|noise| noise.max(2e-3 * size)));
        let mut scored = Vec::new();
        for Outcome { pose, .. } in tried {
            fit.pair(pose, self.scale.max_distance)?;
            let equations = Equations::new(&fit.products(limits)?);
            scored.push((pose, equations.map_or(0.0, |equations| equations.weight)));
        }
        let enough =
            scored.iter().map(|&(_, score)| score).fold(0.0, f64::max) * (1.0 - SCORE_MARGIN);
        let mut good =
            scored.into_iter().filter_map(|(pose, score)| (score >= enough).then_some(pose));
        Ok(good
            .next()
            .map(|best| (best, good.any(|other| search::gap(&best, &other, size) > 0.1 * size))))
    }
}
