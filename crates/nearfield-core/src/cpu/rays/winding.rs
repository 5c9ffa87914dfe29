//! The winding number at each point: crossings along +z, less the curtain under the rim.

use fearless_simd::Simd;

use super::RayTree;
use super::local_ray::LocalRay;
use super::walk::walk;
use crate::backend::NO_FACE;
use crate::cpu::batch::Run;
use crate::geometry::{Bounds, Vec3, crossing};
use crate::surface::Surface;

/// The neighbouring points that share one sum over the rim.
const GROUP: usize = 16;
/// More than the rounding of such a sum.
const ROUNDING: f64 = 1e-6;

/// How much of a winding number matters.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Number,
    /// Any number will do whose magnitude is on the same side of 0.5.
    Side,
}

/// Finds the generalized winding number at each point of a run.
#[inline(always)]
pub fn winding_numbers<S: Simd>(
    simd: S,
    surface: &Surface,
    tree: &RayTree,
    run: &Run<'_>,
    wanted: Wanted,
) {
    let upward = |start| LocalRay::new(start, Vec3::AXES[2], 0.0);
    let starts = run.points.iter().map(|&point| surface.upward_start(point));
    let mut local: Vec<_> = starts.map(|start| start.map_or(LocalRay::spent(), upward)).collect();
    let mut crossings = vec![0; local.len()];
    walk(
        simd,
        (tree, &surface.faces),
        &mut local,
        #[inline(always)]
        |at, face, _| {
            let face = &surface.faces[face as usize];
            crossings[at] += face.weight * crossing(&face.triangle.corners, run.points[at]);
        },
    );
    let rim = &surface.rim;
    for (first, points) in (0..).step_by(GROUP).zip(run.points.chunks(GROUP)) {
        let bounds = Bounds::around(points.iter().copied());
        let (centre, mut at_centre, mut steepness) = (bounds.centre(), 0.0, f64::INFINITY);
        if wanted == Wanted::Side && !rim.is_empty() {
            steepness = rim.steepness(simd, bounds);
            if steepness.is_finite() {
                at_centre = rim.winding_number(simd, centre, 0);
            }
        }
        for (at, &point) in (first..).zip(points) {
            let estimate = f64::from(crossings[at]) + at_centre;
            let is_clear = steepness.is_finite()
                && (estimate.abs() - 0.5).abs() > steepness * (point - centre).length() + ROUNDING;
            let number =
                if is_clear { estimate } else { rim.winding_number(simd, point, crossings[at]) };
            run.found(at, number, NO_FACE);
        }
    }
}
