//! The neighbour list of a cloud, whose length the caller cannot know beforehand.

use std::mem::MaybeUninit;

use nearfield::Pairs;

use crate::array::{Results, nearfield_array};
use crate::cancel::cancellable;
use crate::cloud::nearfield_cloud;
use crate::periodic::Shifts;
use crate::status::{answer, create, destroy, guard, nearfield_status, required};

/// The pairs that `nearfield_cloud_pairs` has found. They outlast their cloud.
pub struct nearfield_pairs {
    found: Pairs,
    cloud_len: usize,
    axes: usize,
    results: Results,
}

/// Finds every pair of the cloud's points within `radius`: once, with the lower index first, or both
/// ways if `full`. In a cell, a point is also paired with its own images.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_cloud_pairs(
    cloud: Option<&nearfield_cloud>,
    radius: f64,
    full: bool,
    out: Option<&mut MaybeUninit<Option<Box<nearfield_pairs>>>>,
) -> nearfield_status {
    create(out, || {
        let cloud = required(cloud, "cloud")?;
        let found = cancellable(|| cloud.index.pairs(radius, full))?;
        let results = cloud.results(found.first.len());
        Ok(nearfield_pairs { found, cloud_len: cloud.index.len(), axes: cloud.axes, results })
    })
}

/// The number of pairs.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_pairs_count(
    pairs: Option<&nearfield_pairs>,
    out: Option<&mut MaybeUninit<usize>>,
) -> nearfield_status {
    answer(out, || Ok(required(pairs, "pairs")?.results.rows))
}

/// Copies the pairs, sorted by `first`, `second` and `shift`. Each array has a row for each, and one
/// column, but for `shift`: that has one for each coordinate, and leads to the image of `second`.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_pairs_copy(
    pairs: Option<&nearfield_pairs>,
    first: nearfield_array,
    second: nearfield_array,
    distance: nearfield_array,
    shift: nearfield_array,
) -> nearfield_status {
    guard(|| {
        let &nearfield_pairs { ref found, cloud_len, axes, results } = required(pairs, "pairs")?;
        let first = results.indices(first, "first", 1, (0, cloud_len))?;
        let second = results.indices(second, "second", 1, (0, cloud_len))?;
        let distance = results.reals(distance, "distance", 1)?;
        let shift = results.shaped(shift, "shift", axes)?;
        Shifts { all: &found.shift, entries: results.rows, axes }.write(shift)?;
        first.write_integers(&found.first, i64::from);
        second.write_integers(&found.second, i64::from);
        distance.write_reals(&found.distance);
        Ok(())
    })
}

/// Frees the pairs, or does nothing with NULL.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_pairs_free(pairs: Option<Box<nearfield_pairs>>) {
    destroy(pairs);
}
