//! Point-to-plane ICP with Tukey's weights, whose cutoff is annealed in stages to the noise level.

use nearfield_core::backend::icp::{Counts, Fit};
use nearfield_core::geometry::Motion;

use super::eigen::dot;
use super::equations::Equations;
use crate::base::{Error, progress};

/// Fewer pairs cannot fix the six degrees of freedom of a pose.
pub const MIN_PAIRS: usize = 6;
/// The cutoff as a multiple of the inliers' median magnitude: 4.7 sigma of Gaussian noise.
pub const CUTOFF_IN_MEDIANS: f64 = 7.0;
/// The most steps of a stage before the last.
const MAX_STAGE_STEPS: usize = 10;

/// The cutoff of Tukey's weights in the first stage.
#[derive(Clone, Copy)]
pub enum InitialCutoff {
    /// Nearly every pair counts.
    Wide,
    /// This many times the level of the noise.
    Noise(f64),
    /// This length, which is then never exceeded.
    Within(f64),
}

/// What all the runs of one alignment share.
#[derive(Clone, Copy)]
pub struct Scale {
    /// The median distance of the points from their centre.
    pub size: f64,
    /// The rounding error of a coordinate.
    pub blur: f64,
    pub max_distance: f64,
    /// The cutoffs come to rest in this range, whatever the residuals say of the noise.
    pub cutoffs: [f64; 2],
    /// The least cutoff of distances: the spacing of a thinned reference, or else zero.
    pub spacing: f64,
}

/// Where a run has ended.
pub struct Outcome {
    pub pose: Motion,
    /// The cutoffs that the noise sets at that pose, for residuals and for distances.
    pub noise: [f64; 2],
    pub equations: Equations,
    pub steps: usize,
    pub converged: bool,
}

/// The weights' cutoffs, from the noise in residuals and distances. Distances to a cloud include
/// the gaps between its points, so their cutoff is looser and only rejects outliers.
pub fn weight_limits([residual, distance]: [f64; 2]) -> [f64; 2] {
    [residual, 2.0 * distance]
}

/// An empirical distribution: magnitudes in rising order, each with its cumulative count.
struct Cdf(Vec<(f64, u64)>);

impl Cdf {
    fn new(counts: Counts) -> Self {
        let running = counts.into_iter().scan(0, |seen, (value, count)| {
            *seen += count;
            Some((value, *seen))
        });
        Self(running.collect())
    }

    fn count_up_to(&self, limit: f64) -> u64 {
        self.0[..self.0.partition_point(|rank| rank.0 <= limit)].last().map_or(0, |rank| rank.1)
    }

    /// A quantile of the values up to `limit`.
    fn quantile(&self, share: f64, limit: f64) -> f64 {
        let wanted = share * self.count_up_to(limit) as f64;
        self.0[self.0.partition_point(|rank| (rank.1 as f64) < wanted)].0
    }

    /// The least limit that is [`CUTOFF_IN_MEDIANS`] times the median within it, and holds a tenth of the
    /// values. Growing it from below finds the noise even where most points have no counterpart.
    /// Rounded coordinates give many exact zeros, so the limit that holds half of the values is
    /// preferred if it is within `small`.
    fn noise_limit(&self, small: f64) -> f64 {
        let count = self.count_up_to(f64::INFINITY) as f64;
        // A pose can fit a handful of points exactly, so their residuals say nothing.
        let share = (4.0 * MIN_PAIRS as f64 / count).clamp(0.1, 1.0);
        let [of_tenth, of_half] = [share, share.max(0.5)].map(|share| self.grown_from(share));
        if of_half <= small { of_half } else { of_tenth }
    }

    fn grown_from(&self, share: f64) -> f64 {
        let mut limit = 1.01 * self.quantile(share, f64::INFINITY);
        loop {
            match CUTOFF_IN_MEDIANS * self.quantile(0.5, limit) {
                wider if wider > limit => limit = wider,
                _ => return limit,
            }
        }
    }
}

/// Runs ICP on the points of `fit` from `pose`. `None` if too few of them find a pair.
pub fn run(
    fit: &mut dyn Fit,
    mut pose: Motion,
    initial: InitialCutoff,
    scale: Scale,
    max_steps: usize,
) -> Result<Option<Outcome>, Error> {
    let cap = if let InitialCutoff::Within(length) = initial { length } else { f64::INFINITY };
    let mut cutoff = 0.0;
    let mut stage_steps = 0;
    let mut step_scale = 1.0f64;
    let mut previous = [0.0; 6];
    for steps in 0.. {
        progress::report()?;
        let cdfs = fit.pair(pose, scale.max_distance)?.map(Cdf::new);
        if cdfs[0].count_up_to(f64::INFINITY) < MIN_PAIRS as u64 {
            break;
        }
        let noise =
            cdfs.each_ref().map(|cdf| cdf.noise_limit(0.02 * scale.size).min(cap).max(scale.blur));
        let noise = [noise[0], noise[1].max(scale.spacing)]
            .map(|own| own.clamp(scale.cutoffs[0], scale.cutoffs[1]));
        if steps == 0 {
            cutoff = match initial {
                InitialCutoff::Wide => 3.0 * cdfs[1].quantile(0.9, f64::INFINITY),
                InitialCutoff::Noise(times) => times * noise[0],
                InitialCutoff::Within(length) => length,
            };
        }
        let limits = weight_limits(noise.map(|noise| noise.max(cutoff)));
        let Some(equations) = Equations::new(&fit.products(limits)?) else { break };

        // Steps that keep their direction are extrapolated, and those that oscillate are damped.
        let step = equations.step(scale.size);
        let (spin, shift) = equations.parts(step);
        let direction: [f64; 6] = bytemuck::cast([spin * scale.size, shift]);
        let cosine =
            dot(direction, previous) / (dot(direction, direction) * dot(previous, previous)).sqrt();
        step_scale = match cosine {
            ..-0.25 => 0.5 * step_scale.min(1.0),
            0.9.. => (1.5 * step_scale).min(3.0),
            _ => step_scale.min(1.0),
        };
        let length = step_scale.min(1.0) * dot(step, step).sqrt();
        // A fifth of the standard error, below which a step only chases noise. The errors of voxels
        // are not independent, so theirs is larger.
        let negligible = (0.5 / equations.weight.sqrt()).clamp(0.004, 0.02) * equations.residual;
        let negligible = if scale.spacing > 0.0 { 4.0 * negligible } else { negligible };
        let is_stationary =
            step_scale.min(1.0) * equations.effect(step) <= negligible || length <= scale.blur;
        let converged = is_stationary && cutoff <= noise[0];
        if converged || steps == max_steps {
            return Ok(Some(Outcome { pose, noise, equations, steps, converged }));
        }
        let factor = step_scale.min(0.5 / spin.length());
        pose = equations.moved(pose, step.map(|part| factor * part), 1);
        previous = direction;

        stage_steps += 1;
        if cutoff > noise[0]
            && (is_stationary || length <= 0.02 * cutoff || stage_steps >= MAX_STAGE_STEPS)
        {
            cutoff = (0.5 * cutoff).min(2.0 * cdfs[0].quantile(1.0, cutoff));
            stage_steps = 0;
            step_scale = 1.0;
            previous = [0.0; 6];
        }
    }
    Ok(None)
}
