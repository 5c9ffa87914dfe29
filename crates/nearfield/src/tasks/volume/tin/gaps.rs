//! Tells the gaps between a scan's points from the holes in it.
//!
//! A triangle is ground unless it is much longer than those around it. So sparse ground and the
//! gaps between scan lines are bridged, however dense the points are elsewhere or along the lines.
//! A survey of spots or lines has no holes: its points were chosen so that the ground is flat between them.

use std::f64::consts::TAU;

use nearfield_core::runtime::cancel::checkpoint;
use nearfield_core::runtime::parallel::*;
use spade::handles::{FixedFaceHandle, FixedVertexHandle, InnerTag};
use spade::{Point2, PositionInTriangulation, Triangulation};

use super::super::facets::longest_edge;
use super::{MIN_SCANNED, Tin, borders_ground, probes, sizes};
use crate::base::median;

/// Triangles are alike if their longest edges differ by no more than this factor.
const ALIKE: f64 = 3.0;
/// The places around a doubtful triangle that are looked at, and their distances in its lengths.
const LOOKS: usize = 16;
const LOOK_DISTANCES: [f64; 2] = [1.25, 2.5];
/// So many of them must be within the cloud, and this share of those must be in triangles like it.
const MIN_WITHIN: usize = 6;
const MIN_ALIKE: f64 = 0.35;
/// Points are scattered if their spacing is so many times the median.
const SCATTERED: f64 = 8.0;
/// No gap among scattered points is wider than this share of the cloud's core.
const MAX_GAP: f64 = 0.5;
/// A piece with fewer points is made of strays, unless it is a hundredth of the cloud.
const MIN_PIECE: usize = 12;
/// A cloud is a survey of lines, such as a toe or sections, if this share of its points are at holes.
const ON_LINES: f64 = 0.6;
/// A smaller share will do if its faces cover under [`THIN`] of its hull.
const ON_THIN_LINES: f64 = 0.4;
const THIN: f64 = 0.15;
/// No face of a survey is so many times longer than its core, unless it leads to a stray.
const MAX_SPAN: f64 = 4.0;

type Face = FixedFaceHandle<InnerTag>;

/// Whether each face is ground, by its index. `core` is the width of the bulk of the points.
pub fn ground_faces(tin: &Tin, core: f64) -> Vec<bool> {
    let usual = median(probes(tin.len()).map(|point| tin.spacings[point])).unwrap_or(0.0);
    let max_gap = (MAX_GAP * core).max(SCATTERED * usual);
    let is_stray = strays(tin, SCATTERED * usual);
    let longest = tin.for_each_point(|point| {
        tin.neighbors(point).map(|other| tin.distance(point, other)).fold(0.0, f64::max)
    });
    // A point at a hole has a long edge, but some neighbour of it has none.
    let local = tin.for_each_point(|point| {
        tin.neighbors(point).map(|other| longest[other]).fold(longest[point], f64::min)
    });
    let is_ground = |&face: &Face| {
        checkpoint();
        let corners = tin.delaunay.face(face).vertices().map(|own| own.index());
        let length = length_of(tin, face);
        let is_usual = corners.iter().all(|&point| length <= ALIKE * local[point]);
        length <= max_gap
            && !corners.iter().any(|&point| is_stray[point])
            && (is_usual || is_among_its_like(tin, face, length))
    };
    let faces = Vec::from_iter(tin.delaunay.fixed_inner_faces());
    let verdicts: Vec<bool> = faces.par_iter().map(is_ground).collect();
    let mut is_kept = vec![false; tin.delaunay.num_all_faces()];
    faces.iter().zip(verdicts).for_each(|(face, verdict)| is_kept[face.index()] = verdict);

    if tin.len() < MIN_SCANNED || is_of_lines(tin, &is_kept, &is_stray) {
        for face in tin.delaunay.fixed_inner_faces() {
            is_kept[face.index()] = length_of(tin, face) <= MAX_SPAN * core;
        }
        return is_kept;
    }

    let pieces = tin.components(|edge| borders_ground(edge, &is_kept));
    let sizes = sizes(&pieces, |_| true);
    for face in tin.delaunay.inner_faces() {
        let size = sizes[pieces[face.vertices()[0].index()] as usize] as usize;
        is_kept[face.index()] &= size >= MIN_PIECE.min(tin.len() / 100);
    }
    is_kept
}

fn is_of_lines(tin: &Tin, is_kept: &[bool], is_stray: &[bool]) -> bool {
    let is_at_hole = |&point: &usize| {
        let mut edges = tin.delaunay.vertex(FixedVertexHandle::from_index(point)).out_edges();
        !is_stray[point] && edges.any(|edge| !is_kept[edge.face().index()])
    };
    let share =
        probes(tin.len()).filter(is_at_hole).count() as f64 / probes(tin.len()).count() as f64;
    let is_thin = || {
        let faces = || tin.delaunay.inner_faces();
        let kept: f64 = faces().filter(|face| is_kept[face.index()]).map(|face| face.area()).sum();
        kept < THIN * faces().map(|face| face.area()).sum::<f64>()
    };
    share > ON_LINES || share > ON_THIN_LINES && is_thin()
}

fn length_of(tin: &Tin, face: Face) -> f64 {
    longest_edge(tin.delaunay.face(face).vertices().map(|own| own.data().place))
}

/// Whether much of the map around a face is covered by faces of its length.
fn is_among_its_like(tin: &Tin, face: Face, length: f64) -> bool {
    let own = tin.delaunay.face(face);
    let (centre, start) = (own.center(), own.vertices()[0].fix());
    let [mut within, mut alike] = [0; 2];
    for look in 0..LOOKS {
        let (sine, cosine) = libm::sincos(TAU * (look as f64 + 0.3) / LOOKS as f64);
        let distance = LOOK_DISTANCES[look % 2] * length;
        let place = Point2::new(centre.x + distance * cosine, centre.y + distance * sine);
        if let PositionInTriangulation::OnFace(other) = tin.delaunay.locate_with_hint(place, start)
        {
            within += 1;
            alike += usize::from((1.0 / ALIKE..=ALIKE).contains(&(length_of(tin, other) / length)));
        }
    }
    within >= MIN_WITHIN && alike as f64 >= MIN_ALIKE * within as f64
}

/// Scattered points are sparse ground if most of those that adjoin lie on a surface, and else strays.
fn strays(tin: &Tin, scattered: f64) -> Vec<bool> {
    let is_scattered = |point: usize| tin.spacings[point] > scattered;
    let is_rough = tin.for_each_point(|point| {
        is_scattered(point)
            && tin.fit(point, tin.neighbors(point)).is_some_and(|fit| tin.is_rough(point, &fit))
    });
    let groups = tin.components(|edge| edge.vertices().iter().all(|own| is_scattered(own.index())));
    let [all, rough] = [sizes(&groups, |_| true), sizes(&groups, |point| is_rough[point])];
    groups.iter().map(|&first| 2 * rough[first as usize] > all[first as usize]).collect()
}
