//! Removes birds, lost returns and other points that stand far above or below the ground.
//!
//! Edges that are no steeper than ground can be join the points into patches. A small patch is an
//! outlier if it stands off from all the ground around it, to one side.

use nearfield_core::runtime::cancel::checkpoint;
use spade::Triangulation;
use spade::handles::FixedVertexHandle;

use super::super::grid::Rect;
use super::{Tin, sizes};

/// The greatest rise of ground between two neighbours: so many spacings, and so many times the noise.
const MAX_SLOPE: f64 = 1.5;
const MAX_NOISE: f64 = 6.0;
/// Longer edges, in spacings, span a hole and say nothing.
const NEAR: f64 = 4.0;
/// A patch of more points is an outlier only if it stands off by [`ALOOF`] times its width.
const MAX_LONE: u32 = 4;
const ALOOF: f64 = 5.0;
/// A patch with more than this share of the points is ground.
const MAX_SHARE: f64 = 0.02;
/// Each round uncovers the next layer of a flock.
const ROUNDS: usize = 4;

pub fn remove(mut tin: Tin) -> Tin {
    for _ in 0..ROUNDS {
        let outliers = find(&tin);
        if outliers.is_empty() {
            break;
        }
        // The last point takes the index of one that is removed.
        for &point in outliers.iter().rev() {
            checkpoint();
            let neighbors = Vec::from_iter(tin.neighbors(point).map(FixedVertexHandle::from_index));
            let height = tin.point(point)[2];
            for other in neighbors {
                let other = tin.delaunay.vertex_data_mut(other);
                other.clutter = other.clutter.max((height - other.place[2]).abs() as f32);
            }
            tin.delaunay.remove(FixedVertexHandle::from_index(point));
        }
        tin = Tin::new(tin.delaunay);
    }
    tin
}

/// In rising order.
fn find(tin: &Tin) -> Vec<usize> {
    let patches = tin.components(|edge| {
        let [from, to] = edge.vertices().map(|own| own.index());
        let spacing = tin.spacings[from].min(tin.spacings[to]);
        let rise = (tin.point(from)[2] - tin.point(to)[2]).abs();
        rise <= MAX_SLOPE * spacing + MAX_NOISE * tin.noise
    });
    let sizes = sizes(&patches, |_| true);
    let size = |point: usize| sizes[patches[point] as usize];
    let max_size = MAX_SHARE * tin.len() as f64;
    let mut suspects =
        Vec::from_iter((0..tin.len()).filter(|&own| f64::from(size(own)) <= max_size));
    suspects.sort_by_key(|&point| patches[point]);

    let stands_off = |patch: &&[usize]| {
        let own_size = size(patch[0]);
        // The edges that leave it downwards and upwards: all, and those that end on ground.
        let [mut all, mut to_ground] = [[0; 2]; 2];
        let [mut least_rise, mut spacing] = [f64::INFINITY; 2];
        for &point in *patch {
            spacing = spacing.min(tin.spacings[point]);
            for other in tin.neighbors(point).filter(|&other| patches[other] != patches[point]) {
                if tin.distance(point, other) <= NEAR * tin.spacings[point].max(tin.spacings[other])
                {
                    let rise = tin.point(other)[2] - tin.point(point)[2];
                    all[usize::from(rise > 0.0)] += 1;
                    if size(other) > own_size.max(MAX_LONE) {
                        to_ground[usize::from(rise > 0.0)] += 1;
                        least_rise = least_rise.min(rise.abs());
                    }
                }
            }
        }
        // On a cliff, as many edges lead up as down.
        let is_to_one_side = [[0, 1], [1, 0]].into_iter().any(|[way, back]| {
            to_ground[way] > 0 && to_ground[back] == 0 && all[way] >= 2 * all[back]
        });
        let places = patch.iter().map(|&point| tin.point(point)).map(|[x, y, _]| [x, y]);
        let width = Rect::around(places).longer_side() + spacing;
        is_to_one_side && (own_size <= MAX_LONE || least_rise > ALOOF * width)
    };
    let small_patches = suspects.chunk_by(|&a, &b| patches[a] == patches[b]);
    let mut outliers = Vec::from_iter(small_patches.filter(stands_off).flatten().copied());
    outliers.sort_unstable();
    outliers
}
