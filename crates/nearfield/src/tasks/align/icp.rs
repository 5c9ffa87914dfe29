//! Point-to-plane ICP with Tukey's weights, whose limit falls in stages to the level of the noise.

use nearfield_core::backend::histogram::FineBins;
use nearfield_core::backend::icp::Fit;
use nearfield_core::geometry::Motion;

use super::eigen::dot;
use super::equations::Equations;
use crate::base::{Error, progress};

/// Fewer pairs cannot fix the six numbers of a pose.
pub const FEWEST_PAIRS: usize = 6;
/// The limit over the median of the magnitudes within it: 4.7 deviations of normal noise.
pub const MEDIANS: f64 = 7.0;
/// The most steps of a stage before the last.
const MAX_STAGE_STEPS: usize = 10;

/// The limit of the first stage.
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
    /// What rounding may do to a coordinate.
    pub blur: f64,
    pub max_distance: f64,
}

/// Where a run has ended.
pub struct Outcome {
    pub pose: Motion,
    /// The limits of the noise in residuals and in distances, at that pose.
    pub noise: [f64; 2],
    pub equations: Equations,
    pub steps: usize,
    pub converged: bool,
}

/// The limits of the weights, from those of residuals and distances. A cloud's distances include
/// the gaps between its points, so they only gate.
pub fn weight_limits([residual, distance]: [f64; 2]) -> [f64; 2] {
    [residual, 2.0 * distance]
}

/// Magnitudes in rising order, each with the count up to it.
struct Cdf(Vec<(f64, u64)>);

impl Cdf {
    fn new(bins: &FineBins) -> Self {
        let running = bins.counts().scan(0, |seen, (value, count)| {
            *seen += count;
            Some((value, *seen))
        });
        Self(running.collect())
    }

    fn count_up_to(&self, limit: f64) -> u64 {
        self.0[..self.0.partition_point(|rank| rank.0 <= limit)].last().map_or(0, |rank| rank.1)
    }

    /// The value at a share of those up to `limit`.
    fn quantile(&self, share: f64, limit: f64) -> f64 {
        let wanted = share * self.count_up_to(limit) as f64;
        self.0[self.0.partition_point(|rank| (rank.1 as f64) < wanted)].0
    }

    /// The least limit that is [`MEDIANS`] times the median within it, and holds a tenth of the
    /// values. Growing it from below finds the noise even where most points have no counterpart.
    /// Where most lie within `small` too, it is theirs: rounded coordinates make a heap of zeros.
    fn noise_limit(&self, small: f64) -> f64 {
        let count = self.count_up_to(f64::INFINITY) as f64;
        // A pose can fit a handful of points exactly, so their residuals say nothing.
        let share = (4.0 * FEWEST_PAIRS as f64 / count).clamp(0.1, 1.0);
        let [least, most] = [share, share.max(0.5)].map(|share| self.grown_from(share));
        if most <= small { most } else { least }
    }

    fn grown_from(&self, share: f64) -> f64 {
        let mut limit = 1.01 * self.quantile(share, f64::INFINITY);
        loop {
            match MEDIANS * self.quantile(0.5, limit) {
                wider if wider > limit => limit = wider,
                _ => return limit,
            }
        }
    }
}

/// Moves the points of `fit` on from `pose`. `None` if too few of them find a pair.
pub fn run(
    fit: &mut dyn Fit,
    mut pose: Motion,
    initial: InitialCutoff,
    scale: Scale,
    max_steps: usize,
) -> Result<Option<Outcome>, Error> {
    let cap = if let InitialCutoff::Within(length) = initial { length } else { f64::INFINITY };
    let (mut stage, mut stage_steps, mut step_scale, mut previous) = (0.0, 0, 1.0f64, [0.0; 6]);
    for steps in 0.. {
        progress::report()?;
        let cdfs = fit.pair(pose, scale.max_distance)?.each_ref().map(Cdf::new);
        if cdfs[0].count_up_to(f64::INFINITY) < FEWEST_PAIRS as u64 {
            break;
        }
        let noise =
            cdfs.each_ref().map(|cdf| cdf.noise_limit(0.02 * scale.size).min(cap).max(scale.blur));
        if steps == 0 {
            stage = match initial {
                InitialCutoff::Wide => 3.0 * cdfs[1].quantile(0.9, f64::INFINITY),
                InitialCutoff::Noise(times) => times * noise[0],
                InitialCutoff::Within(length) => length,
            };
        }
        let limits = weight_limits(noise.map(|noise| noise.max(stage)));
        let Some(equations) = Equations::new(&fit.products(limits)?) else { break };

        // Steps that go on one way are lengthened, and those that swing back are cut.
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
        // A fifth of the standard error, below which a step only chases noise.
        let negligible = (0.5 / equations.weight.sqrt()).clamp(0.004, 0.02) * equations.residual;
        let is_stationary =
            step_scale.min(1.0) * equations.effect(step) <= negligible || length <= scale.blur;
        let converged = is_stationary && stage <= noise[0];
        if converged || steps == max_steps {
            return Ok(Some(Outcome { pose, noise, equations, steps, converged }));
        }
        let factor = step_scale.min(0.5 / spin.length());
        (pose, previous) = (equations.moved(pose, step.map(|part| factor * part), 1), direction);

        stage_steps += 1;
        if stage > noise[0]
            && (is_stationary || length <= 0.02 * stage || stage_steps >= MAX_STAGE_STEPS)
        {
            stage = (0.5 * stage).min(2.0 * cdfs[0].quantile(1.0, stage));
            (stage_steps, step_scale, previous) = (0, 1.0, [0.0; 6]);
        }
    }
    Ok(None)
}
