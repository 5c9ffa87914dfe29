//! Chooses the pose from which the last stages start.
//!
//! Every proposal gets a short ICP on a few points. The best go to a final on more points, where
//! they are compared point by point, so that one small hole can decide. The leader's
//! [`rivals`](super::rivals) are then tried, until none beats it.

use std::cell::OnceCell;

use nearfield_core::backend::icp::{Fit, HostFit, Pair, Target as Paired};
use nearfield_core::geometry::{Motion, Vec3};

use super::equations::Equations;
use super::icp::{self, InitialCutoff, Outcome, Scale, weight_limits};
use super::rivals::{self, Symmetry, Walls};
use super::sample::Centred;
use super::search::{self, SEARCH_POINTS, gap};
use super::stages::Stages;
use super::target::flat_curve;
use crate::base::{Error, median};
use crate::index::{DistanceOptions, MeshIndex, Reference};
use crate::scan::Hint;
use crate::scan::orientation::Patches;
use crate::scan::sides::{Contact, Sides};
use crate::scan::voxels::scattered;

/// The most steps from where the cloud lies, and from a proposal.
const TRIAL_STEPS: usize = 60;
const PROPOSAL_STEPS: usize = 25;
const FINAL_STEPS: usize = 12;
const FINAL_POINTS: usize = 1 << 14;
/// A trial with this share of the best score is as good.
const TIE_SHARE: f64 = 0.985;
/// A trial goes to the final if it scores this share of the best, and is among the first so many.
const FINAL_SHARE: f64 = 0.7;
const FINALISTS: usize = 6;
/// The trials that are repeated with the scan's normals, on a thin wall.
const SIDED_TRIALS: usize = 5;
/// A wall is thin up to this share of the cloud's size.
const THIN: f64 = 0.15;
/// A pose beats another if its gain in weight is so many standard errors.
const SIGNIFICANT: f64 = 3.0;
/// The cutoffs of the final, as shares of the cloud's size, unless the noise is greater.
const CUTOFFS: [f64; 4] = [0.02, 0.005, 0.00125, 0.0003];
/// The cutoff of a sharp fit in standard deviations, and the share of the best score that a trial
/// needs to be tried so.
const SHARP_CUTOFF: f64 = 7.0;
const SHARP_TRIAL_SHARE: f64 = 0.85;
const ROUNDS: usize = 3;

struct Finalist {
    pose: Motion,
    noise: [f64; 2],
    /// Whether its rivals have been tried.
    is_challenged: bool,
}

/// The weight of each point at one pose.
struct Score(Vec<f64>);

impl Score {
    fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    fn beats(&self, other: &Self) -> bool {
        let gains = || self.0.iter().zip(&other.0).map(|(own, other)| own - other);
        let error = gains().map(|gain| gain * gain).sum::<f64>().max(1.0).sqrt();
        gains().sum::<f64>() > SIGNIFICANT * error
    }
}

/// The finalists' scores under one pair of cutoffs.
struct Standing {
    scores: Vec<Score>,
    limits: [f64; 2],
    /// Those that nothing has beaten under these cutoffs or wider ones, the best at any cutoff first.
    unbeaten: Vec<usize>,
}

pub struct Winner {
    pub pose: Motion,
    /// Whether a distinct pose fits as well.
    pub is_ambiguous: bool,
    /// With the cutoffs under which it has won.
    pub scale: Scale,
}

pub struct Contest<'a> {
    stages: &'a Stages<'a>,
    scale: Scale,
    trial_points: &'a [Vec3],
    trial_fit: Box<dyn Fit + 'a>,
    trials: Vec<Outcome>,
    finalists: Vec<Finalist>,
    /// Those of the final's points, if they tell the skins of a thin wall apart.
    patches: Option<&'a Patches>,
    /// On the reference, in random order.
    reference_points: OnceCell<Vec<Vec3>>,
}

impl<'a> Contest<'a> {
    /// The pose that fits best. `points` are few, and spread evenly.
    pub fn winner(
        stages: &'a Stages<'a>,
        points: &'a [Vec3],
        searches: bool,
    ) -> Result<Option<Winner>, Error> {
        let trial_fit = stages.pairing.fit(points)?;
        let (trials, finalists, patches, reference_points) = Default::default();
        let mut contest = Self {
            stages,
            scale: stages.scale,
            trial_points: points,
            trial_fit,
            trials,
            finalists,
            patches,
            reference_points,
        };
        // A wide cutoff converges from farther away, but lets outliers pull a good pose off. Lines
        // would hold a narrow one where they are, so there the start is only scored.
        let steps = if stages.target.cell.is_some() { 0 } else { TRIAL_STEPS };
        for (initial, steps) in
            [(InitialCutoff::Noise(1.0), steps), (InitialCutoff::Wide, TRIAL_STEPS)]
        {
            contest.try_from(Motion::shifting(stages.cloud.centre), initial, steps)?;
        }
        if searches {
            contest.search()?;
        }
        let Some(&best) = contest.leading_trials(0.0, TIE_SHARE)?.first() else { return Ok(None) };
        let walls = contest.walls(best)?;
        if let Some((mesh, walls)) = &walls {
            contest.try_sides(mesh, walls)?;
        }
        let best = contest.try_sharp_fit()?.unwrap_or(best);
        if !searches && walls.is_none() {
            return Ok(Some(Winner { pose: best, is_ambiguous: false, scale: contest.scale }));
        }
        let mut poses = contest.leading_trials(CUTOFFS[0] * stages.scale.size, FINAL_SHARE)?;
        let closest = contest.leading_trials(0.0, FINAL_SHARE)?;
        poses.extend(Vec::from_iter(closest.into_iter().filter(|pose| !poses.contains(pose))));
        if let Some((_, walls)) = walls {
            let (surfels, patches) = stages.surfels()?;
            let radius = median(surfels.radii.iter().copied()).unwrap_or(0.0);
            if walls.thickness > (5.0 * surfels.noise).max(0.2 * radius) {
                contest.patches = Some(patches);
                return contest.hold_final(&surfels.points, poses, searches);
            }
        }
        match stages.target.given() {
            Reference::Mesh(_) => {
                contest.hold_final(&stages.spread(FINAL_POINTS)?, poses, searches)
            }
            // More points would crowd about the scanner, where two stations look alike.
            Reference::Cloud(_) => contest.hold_final(points, poses, searches),
        }
    }

    fn try_from(&mut self, pose: Motion, cutoff: InitialCutoff, steps: usize) -> Result<(), Error> {
        let (scale, max_steps) = (self.scale, self.stages.max_steps);
        let outcome = icp::run(&mut *self.trial_fit, pose, cutoff, scale, steps.min(max_steps))?;
        self.trials.extend(outcome);
        Ok(())
    }

    fn search(&mut self) -> Result<(), Error> {
        let Stages { cloud, target, .. } = *self.stages;
        let sample = target.given().sample(SEARCH_POINTS)?;
        let reference = Centred::new(self.reference_points.get_or_init(|| sample).clone());
        self.try_from(Motion::shifting(reference.centre), InitialCutoff::Wide, TRIAL_STEPS)?;
        if let Some((theirs, own)) = target.outline.zip(flat_curve(&cloud.points)) {
            let mut poses = rivals::of_outlines(own, theirs);
            return poses
                .try_for_each(|pose| self.try_from(pose, InitialCutoff::Wide, TRIAL_STEPS));
        }
        let few = cloud.points.iter().copied().take(SEARCH_POINTS).collect();
        let few = Centred { points: few, ..*cloud };
        let (poses, cell) = search::candidates(&few, &reference, target.given().options())?;
        let near = InitialCutoff::Within(1.5 * cell);
        poses.into_iter().try_for_each(|pose| self.try_from(pose, near, PROPOSAL_STEPS))?;
        let wide = CUTOFFS[0] * cloud.size;
        let Some(&best) = self.leading_trials(wide, TIE_SHARE)?.first() else { return Ok(()) };
        let turns = self.reference_points.get().map(|points| rivals::half_turns(points));
        let mut turns = turns.into_iter().flatten();
        turns.try_for_each(|turn| self.try_from(turn.after(&best), near, PROPOSAL_STEPS))
    }

    /// The distinct poses of the trials that score a `share` of the best, in the order in which
    /// they were tried. Points count within the noise of the closest fit, or within `slack`.
    fn leading_trials(&mut self, slack: f64, share: f64) -> Result<Vec<Motion>, Error> {
        let scale = self.scale;
        let limits = closest_limits(
            self.trials.iter().map(|trial| trial.noise),
            slack.max(2e-3 * scale.size),
        );
        let mut scored = Vec::new();
        for (number, Outcome { pose, .. }) in self.trials.iter().enumerate() {
            self.trial_fit.pair(*pose, scale.max_distance)?;
            let equations = Equations::new(&self.trial_fit.products(limits)?);
            scored.push((number, *pose, equations.map_or(0.0, |equations| equations.weight)));
        }
        let enough = share * scored.iter().map(|trial| trial.2).fold(0.0, f64::max);
        // The cloud's own place goes first, so that a symmetric part stays as it lies.
        scored.sort_by(|a, b| a.0.min(2).cmp(&b.0.min(2)).then(b.2.total_cmp(&a.2)));
        let mut poses = Vec::<Motion>::new();
        for (_, pose, _) in scored.into_iter().filter(|trial| trial.2 >= enough) {
            let is_new = poses.iter().all(|other| gap(other, &pose, scale.size) > limits[0]);
            poses.extend((is_new && poses.len() < FINALISTS).then_some(pose));
        }
        Ok(poses)
    }

    fn walls(&self, pose: Motion) -> Result<Option<(&'a MeshIndex, Walls)>, Error> {
        let Reference::Mesh(mesh) = self.stages.target.given() else { return Ok(None) };
        let points: Vec<Vec3> = self.trial_points.iter().map(|&point| pose.apply(point)).collect();
        Ok(Walls::under(mesh, &points, THIN * self.scale.size)?.map(|walls| (mesh, walls)))
    }

    /// Takes the leading poses to one skin of the wall, and to the other, by the scan's normals.
    fn try_sides(&mut self, mesh: &MeshIndex, walls: &Walls) -> Result<(), Error> {
        let (surfels, patches) = self.stages.surfels()?;
        let (scale, max_steps) = (self.scale, self.stages.max_steps);
        let points = scattered(&surfels.points, self.trial_points.len() / 2);
        let no_hints = vec![Hint::default(); surfels.len()];
        let reach = 3.0 * walls.thickness;
        for pose in self.leading_trials(reach, FINAL_SHARE)?.into_iter().take(SIDED_TRIALS) {
            let sides = Sides::new((surfels, patches), &no_hints, pose, mesh, reach)?;
            let (outward, back) = (scattered(&sides.normals, points.len()), pose.inverse());
            for side in [1.0, -1.0] {
                let normals: Vec<_> = outward.iter().map(|&own| back.turn(own) * side).collect();
                let paired = Paired::Fronts(&mesh.placed, mesh.surface(), &normals);
                let fit = &mut HostFit::new(paired, &points, mesh.options().pool());
                let scale = Scale { max_distance: 2.0 * reach, ..scale };
                let steps = PROPOSAL_STEPS.min(max_steps);
                if let Some(found) =
                    icp::run(fit, pose, InitialCutoff::Within(reach), scale, steps)?
                {
                    self.try_from(found.pose, InitialCutoff::Noise(1.0), PROPOSAL_STEPS)?;
                }
            }
        }
        Ok(())
    }

    /// Where two large parts of a scan disagree, as across a bend that is off, ICP takes their
    /// difference for noise and fits neither. So the cutoff is forced down to the scanner's own
    /// noise. If much of the scan then fits that sharply, it stays there, and this gives the pose.
    fn try_sharp_fit(&mut self) -> Result<Option<Motion>, Error> {
        let Reference::Mesh(_) = self.stages.target.given() else { return Ok(None) };
        let wide = CUTOFFS[0] * self.scale.size;
        let noise = self.stages.surfels()?.0.noise.max(1e-5 * self.scale.size);
        let poses = self.leading_trials(wide, SHARP_TRIAL_SHARE)?;
        let is_blurred = |trial: &Outcome| {
            poses.contains(&trial.pose) && trial.noise[0] > 2.0 * SHARP_CUTOFF * noise
        };
        if !self.trials.iter().any(is_blurred) {
            return Ok(None);
        }
        let scale = Scale { cutoffs: [0.0, SHARP_CUTOFF * noise], ..self.scale };
        let steps = TRIAL_STEPS.min(self.stages.max_steps);
        let (mut sharp, mut holds_much) = (Vec::new(), false);
        for pose in poses {
            let fit = &mut *self.trial_fit;
            let Some(found) = icp::run(fit, pose, InitialCutoff::Within(wide), scale, steps)?
            else {
                continue;
            };
            let pairs = fit.pairs()?;
            let within =
                |limit: f64| pairs.iter().filter(|pair| pair.distance <= limit).count() as f64;
            let [core, band, all] = [3.0 * noise, SHARP_CUTOFF * noise, 2.0 * wide].map(within);
            holds_much |= core >= 0.35 * all && core >= 0.8 * band;
            sharp.push(found);
        }
        if !holds_much {
            return Ok(None);
        }
        self.scale = scale;
        self.trials.extend(sharp);
        Ok(self.leading_trials(0.0, TIE_SHARE)?.first().copied())
    }

    fn hold_final(
        &mut self,
        points: &[Vec3],
        poses: Vec<Motion>,
        searches: bool,
    ) -> Result<Option<Winner>, Error> {
        let fit = &mut *self.stages.pairing.fit(points)?;
        let mut entries: Vec<_> =
            poses.into_iter().map(|pose| (pose, InitialCutoff::Noise(1.5))).collect();
        for round in 0..=ROUNDS {
            entries.drain(..).try_for_each(|(pose, cutoff)| self.enter(fit, pose, cutoff))?;
            let Some(standing) = self.standing(fit)? else { return Ok(None) };
            let leader = &mut self.finalists[standing.unbeaten[0]];
            if std::mem::replace(&mut leader.is_challenged, true) || round == ROUNDS {
                return self.decide(&standing).map(Some);
            }
            entries = self.hops(&standing)?;
            if searches {
                entries.extend(self.sweeps(points, &standing)?);
            }
        }
        Ok(None)
    }

    fn enter(
        &mut self,
        fit: &mut dyn Fit,
        pose: Motion,
        cutoff: InitialCutoff,
    ) -> Result<(), Error> {
        let (scale, max_steps) = (self.scale, self.stages.max_steps);
        let found = icp::run(fit, pose, cutoff, scale, FINAL_STEPS.min(max_steps))?;
        let finalist = |Outcome { pose, noise, .. }| Finalist { pose, noise, is_challenged: false };
        self.finalists.extend(found.map(finalist));
        Ok(())
    }

    /// Compares the finalists under ever narrower cutoffs. The wide ones go first, as a part may
    /// differ from its model by far more than the noise. It gives the narrowest that holds the part.
    fn standing(&self, fit: &mut dyn Fit) -> Result<Option<Standing>, Error> {
        let scale = self.scale;
        let noises = || self.finalists.iter().map(|own| own.noise);
        let levels = CUTOFFS.map(|share| closest_limits(noises(), share * scale.size));
        let mut standings =
            levels.map(|limits| Standing { scores: Vec::new(), limits, unbeaten: Vec::new() });
        for finalist in &self.finalists {
            fit.pair(finalist.pose, scale.max_distance.min(levels[0][1]))?;
            let mut pairs = fit.pairs()?;
            if let Some(patches) = self.patches {
                keep_to_one_side(&mut pairs, patches, &finalist.pose, levels[1]);
            }
            for Standing { scores, limits, .. } in &mut standings {
                scores.push(Score(pairs.iter().map(|pair| pair.weight(*limits)).collect()));
            }
        }
        let mut left: Vec<usize> = (0..self.finalists.len()).collect();
        for (Standing { scores, unbeaten, limits }, level) in standings.iter_mut().zip(1..) {
            // A wide cutoff would favour a compromise between poses that are near each other.
            let is_apart = |a: usize, b: usize| {
                level == CUTOFFS.len()
                    || gap(&self.finalists[a].pose, &self.finalists[b].pose, scale.size)
                        > 3.0 * limits[0]
            };
            let is_unbeaten = |&&own: &&usize| {
                !left.iter().any(|&other| is_apart(own, other) && scores[other].beats(&scores[own]))
            };
            left = left.iter().filter(is_unbeaten).copied().collect();
            unbeaten.clone_from(&left);
        }
        let Some(&leader) = left.first() else { return Ok(None) };
        let held = |standing: &Standing| {
            standing.scores[leader].0.iter().filter(|&&weight| weight > 0.0).count()
        };
        let enough = held(&standings[0]) * 9 / 10;
        let mut standing =
            standings.into_iter().take_while(|standing| held(standing) >= enough).last();
        standing.iter_mut().for_each(|own| own.unbeaten.sort_by_key(|own| !left.contains(own)));
        Ok(standing)
    }

    /// The leader on the other skin of each of its walls, where that fits nearly as well.
    fn hops(&mut self, standing: &Standing) -> Result<Vec<(Motion, InitialCutoff)>, Error> {
        let pose = self.finalists[standing.unbeaten[0]].pose;
        let Some((_, walls)) = self.walls(pose)? else { return Ok(Vec::new()) };
        self.trials.clear();
        let near = InitialCutoff::Within(0.35 * walls.thickness);
        walls.hops().try_for_each(|hop| self.try_from(hop.after(&pose), near, PROPOSAL_STEPS))?;
        let mut poses = self.leading_trials(0.0, FINAL_SHARE)?;
        poses.retain(|pose| self.is_new(pose, standing.limits[0]));
        Ok(poses.into_iter().map(|pose| (pose, InitialCutoff::Noise(1.5))).collect())
    }

    fn is_new(&self, pose: &Motion, apart: f64) -> bool {
        self.finalists.iter().all(|other| gap(&other.pose, pose, self.scale.size) > apart)
    }

    /// Poses that fit nearly alike show a symmetry of the shape. Along it, the points that fit at
    /// none of them are those of the features that break it.
    fn sweeps(
        &self,
        points: &[Vec3],
        standing: &Standing,
    ) -> Result<Vec<(Motion, InitialCutoff)>, Error> {
        let Standing { scores, limits, unbeaten } = standing;
        let leader = &unbeaten[0];
        let is_close = |own: &usize| scores[*own].total() > 0.85 * scores[*leader].total();
        let close: Vec<usize> =
            [*leader].into_iter().chain((0..scores.len()).filter(is_close)).collect();
        let pose = |own: usize| &self.finalists[own].pose;
        let mut symmetries = Vec::<Symmetry>::new();
        for (&from, &to) in close.iter().flat_map(|from| close.iter().map(move |to| (from, to))) {
            let found = Symmetry::between(pose(from), pose(to), self.scale.size);
            let is_new = |own: &Symmetry| symmetries.iter().all(|other| !other.is_like(own));
            symmetries.extend(found.filter(is_new));
        }
        let mut entries = Vec::new();
        for symmetry in symmetries.into_iter().take(3) {
            // A part that is turned end for end needs a sweep of its own.
            let direction = |own: usize| pose(own).inverse().turn(symmetry.axis);
            let reversed = close.iter().find(|&&own| direction(own).dot(direction(*leader)) < -0.9);
            for &own in [leader].into_iter().chain(reversed) {
                let moved = points.iter().map(|&point| pose(own).apply(point)).zip(&scores[own].0);
                let with = |is_in: bool| moved.clone().filter(move |row| (*row.1 > 0.0) == is_in);
                let [inliers, outliers] =
                    [true, false].map(|is_in| Vec::from_iter(with(is_in).map(|row| row.0)));
                let reference = self.stages.target.paired();
                let (motions, reach) =
                    symmetry.sweep([&inliers, &outliers], reference, limits[1])?;
                let poses = motions.into_iter().map(|motion| motion.after(pose(own)));
                let poses = poses.filter(|pose| self.is_new(pose, 0.25 * reach));
                entries.extend(poses.map(|pose| (pose, InitialCutoff::Within(1.5 * reach))));
            }
        }
        Ok(entries)
    }

    /// Of the poses that nothing beats, the first in which the scan was seen from outside.
    fn decide(&self, Standing { limits, unbeaten, .. }: &Standing) -> Result<Winner, Error> {
        let mut poses: Vec<Motion> = unbeaten.iter().map(|&own| self.finalists[own].pose).collect();
        if let Reference::Mesh(mesh) = self.stages.target.given() {
            let mut outside = Vec::new();
            for &pose in &poses {
                outside.extend(self.is_seen_from_outside(mesh, pose, limits[1])?.then_some(pose));
            }
            poses = if outside.is_empty() { poses } else { outside };
        }
        let size = self.scale.size;
        let apart = (0.1 * size).min(3.0 * limits[0]).max(limits[1]);
        let is_ambiguous = poses.iter().any(|other| gap(&poses[0], other, size) > apart);
        Ok(Winner { pose: poses[0], is_ambiguous, scale: self.scale })
    }

    /// Whether the hints say so, for three quarters of the points on the mesh that have one.
    fn is_seen_from_outside(
        &self,
        mesh: &MeshIndex,
        pose: Motion,
        limit: f64,
    ) -> Result<bool, Error> {
        let hinted = self.stages.hinted;
        let points: Vec<Vec3> = hinted.iter().map(|own| pose.apply(own.0)).collect();
        let near = DistanceOptions::default().max_distance(limit);
        let found = mesh.nearest(Vec3::as_rows(&points).into(), near, true)?;
        let contacts = Contact::all(mesh, &points, &found)?;
        let cosines = contacts.iter().zip(hinted).map(|(at, own)| at.front.dot(pose.turn(own.1)));
        let [outside, inside] =
            [1.0, -1.0].map(|side| cosines.clone().filter(|own| own * side > 0.1).count());
        Ok(outside > 3 * inside)
    }
}

/// A smooth patch lies on one skin, so this drops the pairs that it has with the other.
fn keep_to_one_side(pairs: &mut [Pair], patches: &Patches, pose: &Motion, limits: [f64; 2]) {
    let cosine = |own: usize, pair: &Pair| pair.normal.dot(pose.turn(patches.normals[own]));
    let mut sides = vec![0.0; pairs.len()];
    for (own, pair) in pairs.iter().enumerate().filter(|row| row.1.weight(limits) > 0.0) {
        sides[patches.patch[own] as usize] += cosine(own, pair) * pair.weight(limits);
    }
    for (own, pair) in pairs.iter_mut().enumerate() {
        if cosine(own, pair) * sides[patches.patch[own] as usize].signum() < -0.5 {
            pair.distance = f64::NAN;
        }
    }
}

/// The cutoffs of the fit with the least noise, but at least `least`.
fn closest_limits(noises: impl Iterator<Item = [f64; 2]>, least: f64) -> [f64; 2] {
    let lower = |[a, b]: [f64; 2], [c, d]: [f64; 2]| [a.min(c), b.min(d)];
    weight_limits(noises.fold([f64::INFINITY; 2], lower).map(|noise| noise.max(least)))
}
