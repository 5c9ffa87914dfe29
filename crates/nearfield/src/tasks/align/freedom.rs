//! Finds the motions that the shape does not hold.
//!
//! The equations alone cannot tell: noisy normals and the facets of a cylinder seem to hold a
//! motion about as firmly as a small boss on a large plate does. So a motion that is only
//! weakly held is tried out.

use std::array::from_fn;

use nearfield_core::backend::icp::{Fit, Pair};
use nearfield_core::geometry::{Motion, Vec3};

use super::eigen::{dot, eigen, mix};
use super::equations::{Equations, Twist};
use crate::base::Error;

// Shares of a motion's square that go along the normals.
const SURELY_FREE: f64 = 1e-6;
const PERHAPS_FACETS: f64 = 0.01;
const SURELY_HELD: f64 = 0.1;
/// A trial motion is made of so many small ones, so that it follows its screw.
const PARTS: usize = 64;

/// A motion that changes the fit little or not at all, so that the alignment does not determine it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum FreeMotion {
    /// A shift along this unit vector, in the reference's frame.
    Slide([f64; 3]),
    /// A turn about an axis of this direction.
    Turn([f64; 3]),
}

impl FreeMotion {
    /// `slide` or `turn`.
    pub fn kind(self) -> &'static str {
        if let Self::Slide(_) = self { "slide" } else { "turn" }
    }

    /// Its direction.
    pub fn axis(self) -> [f64; 3] {
        let (Self::Slide(axis) | Self::Turn(axis)) = self;
        axis
    }
}

impl std::fmt::Display for FreeMotion {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (verb, axis) = match self {
            Self::Slide(axis) => ("sliding along", axis),
            Self::Turn(axis) => ("turning about", axis),
        };
        let [x, y, z] = axis.map(|part| (100.0 * part).round() / 100.0 + 0.0);
        write!(formatter, "{verb} ({x}, {y}, {z})")
    }
}

/// `fit` holds the `points`, which all lie on the reference at `pose`.
pub fn find(
    fit: &mut dyn Fit,
    points: &[Vec3],
    pose: Motion,
    size: f64,
) -> Result<Vec<FreeMotion>, Error> {
    let Some(equations) = unweighted(fit, pose)? else { return Ok(Vec::new()) };
    let pairs = fit.pairs()?;
    let noise = equations.residual;
    let mut free = Vec::new();
    for (share, mode) in equations.modes.into_iter().filter(|mode| mode.0 < SURELY_HELD) {
        // Far enough to stand out from the noise, and past a facet unless steep faces hold it.
        let levers = points.iter().map(|&point| equations.velocity(mode, pose.turn(point)));
        let past_facet = share < PERHAPS_FACETS && !is_held_steeply(levers.zip(&pairs));
        let least = if past_facet { 0.15 } else { 1e-4 } * size;
        let reach = (2.0 * noise / share.max(SURELY_FREE).sqrt()).clamp(least, 0.3 * size);
        let mut rise = 0.0;
        for way in [-reach, reach] {
            let moved = equations.moved(pose, mode.map(|part| part * way / PARTS as f64), PARTS);
            let residual = unweighted(fit, moved)?.map_or(noise, |there| there.residual);
            rise += 0.5 * (residual * residual - noise * noise);
        }
        if share < SURELY_FREE || rise < 0.25 * (share * reach * reach).max(0.25 * noise * noise) {
            free.push(mode);
        }
    }
    Ok(name(&equations, &free))
}

fn unweighted(fit: &mut dyn Fit, pose: Motion) -> Result<Option<Equations>, Error> {
    fit.pair(pose, f64::INFINITY)?;
    Ok(Equations::new(&fit.products([f64::INFINITY; 2])?))
}

/// Whether most of what holds a motion are faces that it meets at more than 30 degrees.
fn is_held_steeply<'a>(rows: impl Iterator<Item = (Vec3, &'a Pair)>) -> bool {
    let squares = rows.map(|(velocity, pair)| velocity.dot(pair.normal)).map(|sine| sine * sine);
    let balance = |square: f64| if square > 0.25 { square } else { -square };
    squares.filter(|square| square.is_finite()).map(balance).sum::<f64>() > 0.0
}

/// Any mixture of free motions is free. These are the mixtures that turn least and most.
fn name(equations: &Equations, free: &[Twist]) -> Vec<FreeMotion> {
    let turning = |twist: &Twist| [twist[0], twist[1], twist[2]];
    let overlaps: [[f64; 6]; 6] = from_fn(|i| {
        from_fn(|j| match (free.get(i), free.get(j)) {
            (Some(a), Some(b)) => dot(turning(a), turning(b)),
            // Sorts the unused places last.
            _ => 2.0 * f64::from(i == j),
        })
    });
    let unit = |vector: Vec3| {
        let sign = vector.to_array()[vector.major_axis()].signum();
        (vector.unit_or_zero() * sign + Vec3::ZERO).to_array()
    };
    let named = eigen(overlaps).into_iter().take(free.len()).map(|(share, factors)| {
        let (spin, shift) = equations.parts(mix(factors.into_iter().zip(free.iter().copied())));
        if share < 0.02 { FreeMotion::Slide(unit(shift)) } else { FreeMotion::Turn(unit(spin)) }
    });
    named.collect()
}
