//! Coarse-to-fine ICP: the pose that wins on small samples is refined on larger ones.

use std::cell::OnceCell;

use nearfield_core::geometry::Vec3;

use super::contest::{Contest, Winner};
use super::freedom::{self, FreeMotion};
use super::icp::{self, InitialCutoff, Outcome, Scale, weight_limits};
use super::likeness::Likeness;
use super::sample::Centred;
use super::target::Target;
use crate::base::{Error, Threads};
use crate::device::capabilities::Pairing;
use crate::index::Reference;
use crate::scan::orientation::Patches;
use crate::scan::surfels::Surfels;

/// The points of a trial. Fewer serve if they are the means of voxels and have a start.
const TRIAL_POINTS: [usize; 2] = [2048, 512];
/// The points of the stage before the last.
const MIDDLE_POINTS: usize = 1 << 14;
/// The points with which unconstrained motions are tested.
const FREEDOM_POINTS: usize = 1 << 13;
/// The surfels that stand for the cloud, and the points that they are chosen from.
const SURFELS: [usize; 2] = [1 << 14, 1 << 16];

pub struct Stages<'a> {
    pub pairing: &'a dyn Pairing,
    pub target: &'a Target<'a>,
    pub cloud: &'a Centred,
    /// Some of its points, each with the direction from which it was seen.
    pub hinted: &'a [(Vec3, Vec3)],
    pub scale: Scale,
    pub max_steps: usize,
    /// Whether the reference is a whole solid, beside which the cloud may show only other things.
    pub is_whole: bool,
    pub surfels: OnceCell<(Surfels, Patches)>,
}

pub struct Fitted {
    pub outcome: Outcome,
    /// The inliers' distances.
    pub distances: Vec<f64>,
    pub free: Vec<FreeMotion>,
    /// Whether the search has found another pose that fits as well.
    pub is_ambiguous: bool,
    pub likeness: Likeness,
    /// The size of the cloud, were it evenly dense.
    pub extent: f64,
}

impl Stages<'_> {
    /// `None` if the cloud finds too few pairs.
    pub fn run(&self, searches: bool) -> Result<Option<Fitted>, Error> {
        let spread =
            self.spread(TRIAL_POINTS[usize::from(self.target.cell.is_some() && !searches)])?;
        let Some(Winner { mut pose, is_ambiguous, scale }) =
            Contest::winner(self, &spread, searches)?
        else {
            return Ok(None);
        };
        let len = self.cloud.points.len();
        if len > 2 * MIDDLE_POINTS {
            let points = self.subsample(MIDDLE_POINTS)?;
            let fit = &mut *self.pairing.fit(&points)?;
            let outcome = icp::run(fit, pose, InitialCutoff::Noise(2.0), scale, self.max_steps)?;
            pose = outcome.map_or(pose, |outcome| outcome.pose);
        }
        let points = self.subsample(len)?;
        let fit = &mut *self.pairing.fit(&points)?;
        let last = icp::run(fit, pose, InitialCutoff::Noise(1.0), scale, self.max_steps)?;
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
        let likeness = match self.target.given() {
            Reference::Mesh(mesh) => Likeness::of(self.surfels()?, mesh, &outcome)?,
            _ => Likeness::Possible,
        };
        let likeness = if self.is_whole { likeness } else { likeness.max(Likeness::Possible) };
        Ok(Some(Fitted { outcome, distances, free, is_ambiguous, likeness, extent }))
    }

    fn threads(&self) -> Threads {
        self.target.given().options().pool()
    }

    fn subsample(&self, count: usize) -> Result<Vec<Vec3>, Error> {
        let cloud = self.cloud;
        Ok(self.threads().run(|| cloud.some(count))?)
    }

    /// About `count` points, evenly spread. A cloud of lines has been thinned evenly already.
    pub fn spread(&self, count: usize) -> Result<Vec<Vec3>, Error> {
        let (cloud, is_even) = (self.cloud, self.target.cell.is_some());
        Ok(self.threads().run(|| if is_even { cloud.some(count) } else { cloud.spread(count) })?)
    }

    pub fn surfels(&self) -> Result<(&Surfels, &Patches), Error> {
        if self.surfels.get().is_none() {
            let points = &self.cloud.points[..self.cloud.points.len().min(SURFELS[1])];
            let surfels = Surfels::new(points, SURFELS[0], self.target.given().options())?;
            let patches = Patches::new(&surfels)?;
            self.surfels.get_or_init(|| (surfels, patches));
        }
        let (surfels, patches) = self.surfels.get().expect("they are made above");
        Ok((surfels, patches))
    }
}
