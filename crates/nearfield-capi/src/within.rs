//! Radius search, whose number of results the caller cannot know beforehand.

use std::mem::MaybeUninit;

use nearfield::Within;
use nearfield_core::runtime::threads::Threads;

use crate::array::{Results, nearfield_array};
use crate::cancel::cancellable;
use crate::cloud::{CloudQuery, Radii, nearfield_cloud};
use crate::periodic::Shifts;
use crate::status::{Outcome, answer, create, destroy, guard, nearfield_status, required};

/// The neighbours that `nearfield_cloud_within` has found. They outlast their cloud.
pub struct nearfield_within {
    found: Within,
    cloud_len: usize,
    axes: usize,
    threads: Threads,
}

/// Finds all the points within `radius` of each query, however many they are.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_cloud_within(
    cloud: Option<&nearfield_cloud>,
    queries: nearfield_array,
    exclude_self: bool,
    radius: f64,
    out: Option<&mut MaybeUninit<Option<Box<nearfield_within>>>>,
) -> nearfield_status {
    create(out, || within(&CloudQuery::new(cloud, &queries, exclude_self)?, &Radii::same(radius)))
}

/// As `nearfield_cloud_within`, but `radius` is 1 x 1, or n x 1 with one for each query.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_cloud_within_with(
    cloud: Option<&nearfield_cloud>,
    queries: nearfield_array,
    exclude_self: bool,
    radius: nearfield_array,
    out: Option<&mut MaybeUninit<Option<Box<nearfield_within>>>>,
) -> nearfield_status {
    create(out, || within(&CloudQuery::new(cloud, &queries, exclude_self)?, &Radii::new(&radius)?))
}

fn within(query: &CloudQuery<'_>, radii: &Radii) -> Outcome<nearfield_within> {
    let &CloudQuery { cloud, axes, results, .. } = query;
    let found = cancellable(|| cloud.within(query.queries(), radii.view()))?;
    Ok(nearfield_within { found, cloud_len: cloud.len(), axes, threads: results.threads })
}

/// The number of neighbours of all the queries together.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_within_pairs(
    within: Option<&nearfield_within>,
    out: Option<&mut MaybeUninit<usize>>,
) -> nearfield_status {
    answer(out, || Ok(required(within, "within")?.found.index.len()))
}

/// Copies the neighbours of n queries in CSR form. `distance` and `index` are pairs x 1, and
/// `offsets` is (n + 1) x 1. Row i runs from offset i up to, but not including, offset i + 1.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_within_copy(
    within: Option<&nearfield_within>,
    offsets: nearfield_array,
    distance: nearfield_array,
    index: nearfield_array,
) -> nearfield_status {
    guard(|| {
        let &nearfield_within { ref found, cloud_len, threads, .. } = required(within, "within")?;
        let [starts, pairs] =
            [found.offsets.len(), found.index.len()].map(|rows| Results { rows, threads });
        let offsets = starts.indices(offsets, "offsets", 1, (0, pairs.rows + 1))?;
        let distance = pairs.reals(distance, "distance", 1)?;
        let index = pairs.indices(index, "index", 1, (0, cloud_len))?;
        offsets.write_integers(&found.offsets, u64::cast_signed);
        distance.write_reals(&found.distance);
        index.write_integers(&found.index, i64::from);
        Ok(())
    })
}

/// Copies the shift of each image that was found: pairs x d, for points of d coordinates.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_within_copy_shifts(
    within: Option<&nearfield_within>,
    shift: nearfield_array,
) -> nearfield_status {
    guard(|| {
        let &nearfield_within { ref found, axes, threads, .. } = required(within, "within")?;
        let entries = found.index.len();
        let shift = Results { rows: entries, threads }.shaped(shift, "shift", axes)?;
        Shifts { all: &found.shift, entries, axes }.write(shift)
    })
}

/// Frees the neighbours, or does nothing with NULL.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_within_free(within: Option<Box<nearfield_within>>) {
    destroy(within);
}
