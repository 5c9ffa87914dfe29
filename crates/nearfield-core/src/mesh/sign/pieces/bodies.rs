//! Finds the bodies: fragments that enclose a volume, alone or together.
//!
//! On a solid, the winding number just beside a face is nearly an integer. Its mean distance from
//! an integer, the error, is about half the missing share of the area, and 0.5 on a flat sheet.

use super::fragments::{Border, Fragments, Measure};
use crate::cpu::SimdLevel;
use crate::geometry::{Bounds, Vec3};
use crate::mesh::winding::curtain::BoundaryLoops;
use crate::runtime::prelude::*;

/// The largest error of a solid. A box with no lid has 0.10, and open scans have 0.13 or more.
const MAX_SOLID_ERROR: f64 = 0.115;
/// A solid with many small holes may have this much, if the error falls to [`MAX_OFFSET_ERROR`]
/// once the points are [`OFFSET_SHARE`] of its size away. A sheet's does not fall.
const MAX_POROUS_ERROR: f64 = 0.22;
const MAX_OFFSET_ERROR: f64 = 0.05;
const OFFSET_SHARE: f64 = 0.04;
/// Sheets on top of each other can add up to an integer too, but are flatter than this.
pub const MAX_FLATNESS: f64 = 0.5;
/// The points at which that error is taken.
pub const CLOSURE_SAMPLES: usize = 128;
/// This many of the largest open fragments are left out in turn, to see if the rest close a solid.
const MAX_LEFT_OUT: usize = 3;
/// The centre of a lid is within this share of an opening's size from the opening.
const LID_DISTANCE: f64 = 0.3;
/// A fragment is small with less than this share of the area that it is compared with.
pub const SMALL_SHARE: f64 = 0.01;

/// Fragments that enclose a volume.
pub struct Body {
    pub fragments: Vec<usize>,
    pub measure: Measure,
    /// The share of its surface that is missing.
    pub open_share: f64,
}

/// The error of the winding number on `fragments`, with `others` added, if it shows that they lie
/// on a solid.
fn closure(all: &Fragments<'_>, fragments: &[usize], others: &[usize]) -> Option<f64> {
    let own = all.measure(fragments);
    let joint = if others.is_empty() { own } else { own.plus(all.measure(others)) };
    if own.area == 0.0 || joint.flatness() > MAX_FLATNESS {
        return None;
    }
    let (boundary_loops, samples): (BoundaryLoops, _) = join(
        || all.boundary_loops(fragments.iter().chain(others).copied()),
        || all.samples(fragments, CLOSURE_SAMPLES),
    );
    closure_error(&joint, &boundary_loops, &samples)
}

/// The same at some samples with their normals, for faces that are not too flat.
pub fn closure_error(
    joint: &Measure,
    boundary_loops: &BoundaryLoops,
    samples: &[(Vec3, Vec3)],
) -> Option<f64> {
    let level = SimdLevel::for_building();
    let mean = |offset: f64| {
        let fraction = |&(point, normal): &(Vec3, Vec3)| {
            let number = dispatch!(level, simd => boundary_loops.winding_number(simd, point + normal * offset, 0));
            (number - number.round()).abs()
        };
        let tasks = samples
            .par_iter()
            .with_checkpoints()
            .with_min_len(1 + 1024 / boundary_loops.steps.len().max(1));
        tasks.map(fraction).collect::<Vec<_>>().iter().sum::<f64>() / samples.len() as f64
    };
    let on_faces = mean(0.0);
    let outwards = (OFFSET_SHARE * joint.diagonal()).copysign(joint.volume());
    (on_faces <= MAX_SOLID_ERROR
        || (on_faces <= MAX_POROUS_ERROR && mean(outwards) <= MAX_OFFSET_ERROR))
        .then_some(on_faces)
}

/// The share of a fragment's surface that is missing, but for what `lids` lie within its openings.
fn open_share(all: &Fragments<'_>, fragment: usize, lids: &[usize]) -> f64 {
    let area = all.measures[fragment].area;
    let uncovered = |border: Border<'_>| {
        if lids.is_empty() || border.area < 0.1 * SMALL_SHARE * area {
            return border.area;
        }
        let opening =
            Bounds::around(border.edges.iter().map(|edge| all.mesh.position(edge.start())));
        let is_near = |at: Vec3| {
            opening.gap_sq(Bounds::around([at])) <= LID_DISTANCE * LID_DISTANCE * border.area
        };
        let lids =
            lids.iter().map(|&lid| all.measures[lid]).filter(|lid| is_near(lid.bounds.centre()));
        (border.area - lids.map(|lid| lid.flux.length()).sum::<f64>()).max(0.0)
    };
    let missing: f64 =
        all.borders(fragment).filter(|border| border.is_opening).map(uncovered).sum();
    missing / (missing + area)
}

/// The bodies, and the fragments that are in none, largest first.
pub fn find(all: &Fragments<'_>) -> (Vec<Body>, Vec<usize>) {
    let total: f64 = all.measures.iter().map(|measure| measure.area).sum();
    let classify = |fragment: usize| {
        let measure = all.measures[fragment];
        let is_empty = measure.volume().abs() <= 1e-9 * measure.area * measure.area.sqrt();
        let is_flap = is_empty && measure.area <= SMALL_SHARE * total;
        if is_flap || (!all.is_closed(fragment) && closure(all, &[fragment], &[]).is_none()) {
            return rayon::iter::Either::Right(fragment);
        }
        let open_share = open_share(all, fragment, &[]);
        rayon::iter::Either::Left(Body { fragments: vec![fragment], measure, open_share })
    };
    let (mut bodies, mut loose): (Vec<Body>, Vec<usize>) =
        (0..all.measures.len()).into_par_iter().with_checkpoints().partition_map(classify);
    let area = |fragment: &usize| all.measures[*fragment].area;
    loose.par_sort_by(|a, b| area(b).total_cmp(&area(a)));

    let is_open = |body: &&Body| !all.is_closed(body.fragments[0]);
    let open: Vec<usize> = bodies.iter().filter(is_open).map(|body| body.fragments[0]).collect();
    let min_area = SMALL_SHARE * loose.iter().map(area).sum::<f64>();
    let large = loose.partition_point(|fragment| area(fragment) >= min_area);
    let left_out = (0..large.min(MAX_LEFT_OUT)).chain([large]).filter(|&first| first < loose.len());
    for first in left_out {
        let rest = &loose[first..];
        let measure = all.measure(rest);
        if measure.area < SMALL_SHARE * SMALL_SHARE * total
            || rest.iter().all(|&one| all.is_closed(one))
        {
            break;
        }
        let has_volume = measure.volume().abs() > 1e-6 * measure.area * measure.diagonal();
        if let Some(mean) =
            (rest.len() > 1 && has_volume).then(|| closure(all, rest, &[])).flatten()
        {
            let fragments = loose.split_off(first);
            bodies.push(Body { fragments, measure, open_share: 2.0 * mean });
            break;
        }
        // A body may pass as a solid without its lid. A stray face needs no such test.
        let is_telling = !open.is_empty() && measure.area > SMALL_SHARE * all.measure(&open).area;
        if is_telling && closure(all, rest, &open).is_some() {
            for fragment in loose.split_off(first) {
                let measure = all.measures[fragment];
                let gap = |body: &&mut Body| body.measure.bounds.gap_sq(measure.bounds);
                let largest = bodies
                    .iter_mut()
                    .filter(|body| body.measure.area >= SMALL_SHARE * measure.area);
                let open = largest.filter(|body| !all.is_closed(body.fragments[0]));
                match open.min_by(|a, b| gap(a).total_cmp(&gap(b))) {
                    Some(body) => {
                        body.measure = body.measure.plus(measure);
                        body.fragments.push(fragment);
                    }
                    None => loose.push(fragment),
                }
            }
            for body in bodies.iter_mut().filter(|body| body.fragments.len() > 1) {
                body.open_share = open_share(all, body.fragments[0], &body.fragments[1..]);
            }
            break;
        }
    }
    (bodies, loose)
}
