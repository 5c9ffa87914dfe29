//! The winding number at each point: crossings along +z, and what the boundary adds to them.

use fearless_simd::Simd;

use super::RayBvh;
use super::local_ray::LocalRay;
use super::traversal::traverse;
use crate::backend::NO_FACE;
use crate::cpu::batch::Run;
use crate::geometry::{Vec3, crossing};
use crate::mesh::surface::Surface;
use crate::mesh::winding::{Question, SOLIDS};

/// The winding number at each point of a run: the crossings along +z, and what the boundary adds.
#[inline(always)]
pub fn winding_numbers<S: Simd>(
    simd: S,
    surface: &Surface,
    bvh: &RayBvh,
    run: &Run<'_>,
    question: Question<'_>,
) {
    let upward = |start| LocalRay::new(start, Vec3::AXES[2], 0.0);
    let starts = run.points.iter().map(|&point| surface.upward_start(point));
    let mut local: Vec<_> = starts.map(|start| start.map_or(LocalRay::spent(), upward)).collect();
    let mut crossings = vec![0; local.len()];
    let weights = question.weights();
    traverse(
        simd,
        (bvh, &surface.triangles),
        &mut local,
        #[inline(always)]
        |at, face, _| {
            let sign = crossing(&surface.triangles[face as usize].corners, run.points[at]);
            crossings[at] += weights[face as usize].count_in(SOLIDS) * sign;
        },
    );
    for (at, (&point, crossings)) in run.points.iter().zip(crossings).enumerate() {
        run.found(at, question.answer(simd, point, crossings), NO_FACE);
    }
}
