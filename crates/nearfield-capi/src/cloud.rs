//! The index over a cloud.

use std::mem::MaybeUninit;

use nearfield::{CloudDistanceOptions, CloudIndex, Error, NormalOptions, Orientation, Queries};
use nearfield_core::runtime::threads::Threads;

use crate::array::{Coordinates, Results, nearfield_array};
use crate::cancel::cancellable;
use crate::status::{
    Outcome, answer, bad_argument, create, destroy, guard, nearfield_status, required,
};
use crate::system::{device_code, index_options, nearfield_device};

/// A point cloud, prepared once for any number of queries. Neighbours are sorted by distance and
/// then by index, and a radius is inclusive. A point that is not finite is never found.
///
/// With `NEARFIELD_NO_ARRAY` as `queries`, the cloud's own points are the queries, which is faster
/// than passing them again. Only then may `exclude_self` leave point i out of row i.
pub struct nearfield_cloud(pub(crate) CloudIndex);

/// A cloud, and the query points of one call.
pub struct CloudQuery<'a> {
    pub cloud: &'a CloudIndex,
    pub results: Results,
    given: Option<Coordinates<'a>>,
    own: Queries<'static>,
}

impl<'a> CloudQuery<'a> {
    pub fn new(
        cloud: Option<&'a nearfield_cloud>,
        queries: &'a nearfield_array,
        exclude_self: bool,
    ) -> Outcome<Self> {
        let cloud = &required(cloud, "cloud")?.0;
        let given =
            (!queries.is_absent()).then(|| Coordinates::new(queries, "queries")).transpose()?;
        if exclude_self && given.is_some() {
            return Err(bad_argument("exclude_self needs the cloud's own points as the queries"));
        }
        let own = if exclude_self { Queries::OWN_EXCLUDING_SELF } else { Queries::OWN };
        let rows = given.as_ref().map_or(cloud.len(), Coordinates::len);
        let results = Results { rows, threads: Threads(cloud.options().threads) };
        Ok(Self { cloud, results, given, own })
    }

    pub fn queries(&self) -> Queries<'_> {
        self.given.as_ref().map_or(self.own, |given| given.view().into())
    }
}

/// Prepares a cloud from n x 3 points, of which there may be none. With `threads` 0 there is one
/// for each core. A device that is named and cannot be used is an error.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_cloud_new(
    points: nearfield_array,
    device: nearfield_device,
    threads: usize,
    out: Option<&mut MaybeUninit<Option<Box<nearfield_cloud>>>>,
) -> nearfield_status {
    create(out, || {
        let options = index_options(device, threads)?;
        let points = Coordinates::new(&points, "points")?;
        Ok(nearfield_cloud(cancellable(|| CloudIndex::with_options(points.view(), options))?))
    })
}

/// Frees a cloud, or does nothing with NULL.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_cloud_free(cloud: Option<Box<nearfield_cloud>>) {
    destroy(cloud);
}

/// What a cloud's index is like.
#[repr(C)]
pub struct nearfield_cloud_description {
    /// The number of points, finite or not.
    points: usize,
    /// The device that answered the latest query, or that will answer a small first one.
    device: nearfield_device,
    /// The bytes that the index holds.
    memory_bytes: usize,
}

/// Describes a cloud.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_cloud_describe(
    cloud: Option<&nearfield_cloud>,
    out: Option<&mut MaybeUninit<nearfield_cloud_description>>,
) -> nearfield_status {
    answer(out, || {
        let cloud = &required(cloud, "cloud")?.0;
        let device = device_code(cloud.device());
        let memory_bytes = cloud.memory_bytes();
        Ok(nearfield_cloud_description { points: cloud.len(), device, memory_bytes })
    })
}

/// kNN: the `k` nearest points within `radius` of each of n queries; pass INFINITY for no
/// limit. `distance` and `index` are n x k. A row that has fewer, as its n x 1 `count` says, ends
/// with infinite distances and missing indices.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_cloud_nearest(
    cloud: Option<&nearfield_cloud>,
    queries: nearfield_array,
    exclude_self: bool,
    k: usize,
    radius: f64,
    distance: nearfield_array,
    index: nearfield_array,
    count: nearfield_array,
) -> nearfield_status {
    guard(|| {
        let query = CloudQuery::new(cloud, &queries, exclude_self)?;
        let results = query.results;
        let len = query.cloud.len();
        let distance = results.reals(distance, "distance", k)?;
        let index = results.indices(index, "index", k, (-1, len))?;
        let count = results.integers(count, "count", 0..=k.min(len) as i64)?;
        let found = cancellable(|| query.cloud.nearest(query.queries(), k, Some(radius)))?;
        distance.write_reals(&found.distance);
        index.write_integers(&found.index, i64::from);
        count.write_integers(&found.count, u64::cast_signed);
        Ok(())
    })
}

/// n x 1: the number of points within `radius` of each query.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_cloud_count_within(
    cloud: Option<&nearfield_cloud>,
    queries: nearfield_array,
    exclude_self: bool,
    radius: f64,
    count: nearfield_array,
) -> nearfield_status {
    guard(|| {
        let query = CloudQuery::new(cloud, &queries, exclude_self)?;
        let count = query.results.integers(count, "count", 0..=query.cloud.len() as i64)?;
        let found = cancellable(|| query.cloud.count_within(query.queries(), radius))?;
        count.write_integers(&found, u64::cast_signed);
        Ok(())
    })
}

/// n x 3: the unit PCA normal of each query's `k` nearest points within `radius`, or NaN where they
/// determine no plane. `k` is at least 3, and 16 suits most scans.
///
/// Normals point towards the three numbers of `viewpoint`, or along `axis`. One of the two must be
/// NULL, and with both NULL they agree across each surface, and point out of an object, into a
/// room, and up from the ground.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nearfield_cloud_normals(
    cloud: Option<&nearfield_cloud>,
    queries: nearfield_array,
    k: usize,
    radius: f64,
    viewpoint: *const f64,
    axis: *const f64,
    normal: nearfield_array,
) -> nearfield_status {
    guard(|| {
        let query = CloudQuery::new(cloud, &queries, false)?;
        let normal = query.results.reals(normal, "normal", 3)?;
        // SAFETY: the caller vouches for three numbers, or NULL.
        let given = [viewpoint, axis].map(|three| unsafe { three.cast::<[f64; 3]>().as_ref() });
        let orientation = match given {
            [None, None] => Orientation::default(),
            [Some(&viewpoint), None] => Orientation::Viewpoint(viewpoint),
            [None, Some(&axis)] => Orientation::Axis(axis),
            _ => return Err(bad_argument("give a viewpoint or an axis, not both")),
        };
        let options = NormalOptions::default().k(k).radius(radius).orientation(orientation);
        let found = cancellable(|| query.cloud.normals(query.queries(), options))?;
        normal.write_reals(found.as_flattened());
        Ok(())
    })
}

/// n x 1: the unsigned distance of each point from the cloud, or NaN if no point lies within
/// `max_distance`; pass INFINITY for no limit. With `plane` 0 it is to the nearest point. With 3 or
/// more it is to the plane that is fitted to `plane` nearest points, where that is less.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_cloud_distance(
    cloud: Option<&nearfield_cloud>,
    points: nearfield_array,
    max_distance: f64,
    plane: usize,
    distance: nearfield_array,
) -> nearfield_status {
    guard(|| {
        let cloud = &required(cloud, "cloud")?.0;
        let points = Coordinates::new(&points, "points")?;
        let results = Results { rows: points.len(), threads: Threads(cloud.options().threads) };
        let distance = results.reals(distance, "distance", 1)?;
        let options = CloudDistanceOptions::default().max_distance(max_distance);
        let options = options.plane((plane > 0).then_some(plane));
        distance.write_reals(&cancellable(|| cloud.distance(points.view(), options))?);
        Ok(())
    })
}

/// Farthest point sampling: `index` is count x 1. Its first point is `start`, which counts from the
/// array's `base`, and each other is the farthest from all those before it. A tie goes to the lowest
/// index, and a point that is not finite is never chosen.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_cloud_farthest(
    cloud: Option<&nearfield_cloud>,
    count: usize,
    start: usize,
    index: nearfield_array,
) -> nearfield_status {
    guard(|| {
        let cloud = &required(cloud, "cloud")?.0;
        let (len, base) = (cloud.len(), index.base());
        let results = Results { rows: count, threads: Threads(cloud.options().threads) };
        let index = results.indices(index, "index", 1, (0, len))?;
        let wrong_start = || {
            let rule = format!("start must be a finite one of the {len} points");
            bad_argument(format!("{rule}, numbered from {base}, not {start}"))
        };
        let first = start.checked_sub(base).ok_or_else(wrong_start)?;
        let found = cancellable(|| cloud.farthest(count, first)).map_err(|error| match error {
            // That message counts from zero.
            Error::Argument(message) if base > 0 && message.starts_with("start") => wrong_start(),
            other => other.into(),
        })?;
        index.write_integers(&found, i64::from);
        Ok(())
    })
}
