//! The index over a cloud.

use std::mem::MaybeUninit;

use nearfield::{
    CloudDistanceOptions, CloudIndex, Error, NormalOptions, Orientation, Queries, Radius,
};
use nearfield_core::runtime::threads::Threads;

use crate::array::{Coordinates, Output, Results, nearfield_array};
use crate::cancel::cancellable;
use crate::periodic::Shifts;
use crate::status::{
    Outcome, answer, bad_argument, create, destroy, guard, nearfield_status, required,
};
use crate::system::{device_code, index_options, nearfield_device};

/// A point cloud, prepared once for any number of queries. Neighbours are sorted by distance and
/// then by index, and a radius is inclusive. A point that is not finite is never found.
///
/// With `NEARFIELD_NO_ARRAY` as `queries`, the cloud's own points are the queries, which is faster
/// than passing them again. Only then may `exclude_self` leave point i out of row i.
pub struct nearfield_cloud {
    pub(crate) index: CloudIndex,
    /// The coordinates of a point.
    pub(crate) axes: usize,
}

impl nearfield_cloud {
    pub fn results(&self, rows: usize) -> Results {
        Results { rows, threads: Threads(self.index.options().threads) }
    }

    fn check_three_axes(&self, what: &str) -> Outcome {
        match self.axes {
            3 => Ok(()),
            axes => Err(bad_argument(format!(
                "{what} needs points of three coordinates, not of {axes}"
            ))),
        }
    }
}

/// The points of a new cloud, and their number of coordinates.
pub fn cloud_points(points: &nearfield_array) -> Outcome<(Coordinates<'_>, usize)> {
    let axes = Some(points.shape()[1]).filter(|axes| (1..3).contains(axes)).unwrap_or(3);
    Ok((Coordinates::padded(points, "points", axes)?, axes))
}

/// One radius for all queries, or one for each.
pub struct Radii(Vec<f64>);

impl Radii {
    pub fn same(radius: f64) -> Self {
        Self(vec![radius])
    }

    pub fn new(array: &nearfield_array) -> Outcome<Self> {
        let radii =
            array.to_rows::<1>("radius", 1, "1 x 1, or n x 1 for n queries")?.into_flattened();
        match radii.iter().position(|radius| radius.is_nan() || *radius < 0.0) {
            Some(row) if radii.len() > 1 => {
                let found = format!("{} for query {}", radii[row], row + array.base());
                Err(bad_argument(format!("radius must be zero or more, not {found}")))
            }
            _ => Ok(Self(radii)),
        }
    }

    pub fn view(&self) -> Radius<'_> {
        match self.0[..] {
            [radius] => radius.into(),
            _ => (&self.0).into(),
        }
    }
}

/// A cloud, and the query points of one call.
pub struct CloudQuery<'a> {
    pub cloud: &'a CloudIndex,
    pub axes: usize,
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
        let handle = required(cloud, "cloud")?;
        let (cloud, axes) = (&handle.index, handle.axes);
        let given = (!queries.is_absent())
            .then(|| Coordinates::padded(queries, "queries", axes))
            .transpose()?;
        if exclude_self && given.is_some() {
            return Err(bad_argument("exclude_self needs the cloud's own points as the queries"));
        }
        let own = if exclude_self { Queries::OWN_EXCLUDING_SELF } else { Queries::OWN };
        let rows = given.as_ref().map_or(cloud.len(), Coordinates::len);
        Ok(Self { cloud, axes, results: handle.results(rows), given, own })
    }

    /// Checks an array for counts of at most `k`. In a cell they have no other bound, so
    /// [`holding_counts`] must follow.
    fn counts(&self, array: nearfield_array, k: usize) -> Outcome<Output> {
        self.results.integers(array, "count", 0..=k.min(self.cloud.len()) as i64)
    }

    pub fn queries(&self) -> Queries<'_> {
        self.given.as_ref().map_or(self.own, |given| given.view().into())
    }
}

fn holding_counts(output: Output, counts: &[u64]) -> Outcome<Output> {
    output.holding("count", 0..=counts.iter().max().map_or(0, |&most| most.cast_signed()))
}

/// Prepares a cloud from n x 3 points, of which there may be none. They may also be n x 2 or n x 1,
/// and so are its queries then. With `threads` 0 there is one for each core. A device that is named
/// and cannot be used is an error.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_cloud_new(
    points: nearfield_array,
    device: nearfield_device,
    threads: usize,
    out: Option<&mut MaybeUninit<Option<Box<nearfield_cloud>>>>,
) -> nearfield_status {
    create(out, || {
        let options = index_options(device, threads)?;
        let (points, axes) = cloud_points(&points)?;
        let index = cancellable(|| CloudIndex::with_options(points.view(), options))?;
        Ok(nearfield_cloud { index, axes })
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
        let cloud = &required(cloud, "cloud")?.index;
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
        nearest(&query, k, &Radii::same(radius), [distance, index, count, nearfield_array::ABSENT])
    })
}

/// As `nearfield_cloud_nearest`, but `radius` is 1 x 1, or n x 1 with one for each query. For points
/// of d coordinates, `shift` is n x kd: the shift of each image, one after the other.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_cloud_nearest_with(
    cloud: Option<&nearfield_cloud>,
    queries: nearfield_array,
    exclude_self: bool,
    k: usize,
    radius: nearfield_array,
    distance: nearfield_array,
    index: nearfield_array,
    count: nearfield_array,
    shift: nearfield_array,
) -> nearfield_status {
    guard(|| {
        let query = CloudQuery::new(cloud, &queries, exclude_self)?;
        nearest(&query, k, &Radii::new(&radius)?, [distance, index, count, shift])
    })
}

fn nearest(
    query: &CloudQuery<'_>,
    k: usize,
    radii: &Radii,
    [distance, index, count, shift]: [nearfield_array; 4],
) -> Outcome {
    let results = query.results;
    let distance = results.reals(distance, "distance", k)?;
    let index = results.indices(index, "index", k, (-1, query.cloud.len()))?;
    let count = query.counts(count, k)?;
    let shift = results.shaped(shift, "shift", k.saturating_mul(query.axes))?;
    let found = cancellable(|| query.cloud.nearest_within(query.queries(), k, radii.view()))?;
    let count = holding_counts(count, &found.count)?;
    Shifts { all: &found.shift, entries: found.index.len(), axes: query.axes }.write(shift)?;
    distance.write_reals(&found.distance);
    index.write_integers(&found.index, i64::from);
    count.write_integers(&found.count, u64::cast_signed);
    Ok(())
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
        count_within(&CloudQuery::new(cloud, &queries, exclude_self)?, &Radii::same(radius), count)
    })
}

/// As `nearfield_cloud_count_within`, but `radius` is 1 x 1, or n x 1 with one for each query.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_cloud_count_within_with(
    cloud: Option<&nearfield_cloud>,
    queries: nearfield_array,
    exclude_self: bool,
    radius: nearfield_array,
    count: nearfield_array,
) -> nearfield_status {
    guard(|| {
        count_within(&CloudQuery::new(cloud, &queries, exclude_self)?, &Radii::new(&radius)?, count)
    })
}

fn count_within(query: &CloudQuery<'_>, radii: &Radii, count: nearfield_array) -> Outcome {
    let count = query.counts(count, usize::MAX)?;
    let found = cancellable(|| query.cloud.count_within(query.queries(), radii.view()))?;
    holding_counts(count, &found)?.write_integers(&found, u64::cast_signed);
    Ok(())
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
        required(cloud, "cloud")?.check_three_axes("normals")?;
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
        let cloud = required(cloud, "cloud")?;
        if plane > 0 {
            cloud.check_three_axes("plane")?;
        }
        let points = Coordinates::padded(&points, "points", cloud.axes)?;
        let distance = cloud.results(points.len()).reals(distance, "distance", 1)?;
        let options = CloudDistanceOptions::default().max_distance(max_distance);
        let options = options.plane((plane > 0).then_some(plane));
        distance.write_reals(&cancellable(|| cloud.index.distance(points.view(), options))?);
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
        let cloud = required(cloud, "cloud")?;
        let (len, base) = (cloud.index.len(), index.base());
        let index = cloud.results(count).indices(index, "index", 1, (0, len))?;
        let wrong_start = || {
            let rule = format!("start must be a finite one of the {len} points");
            bad_argument(format!("{rule}, numbered from {base}, not {start}"))
        };
        let first = start.checked_sub(base).ok_or_else(wrong_start)?;
        let found =
            cancellable(|| cloud.index.farthest(count, first)).map_err(|error| match error {
                // That message counts from zero.
                Error::Argument(message) if base > 0 && message.starts_with("start") => {
                    wrong_start()
                }
                other => other.into(),
            })?;
        index.write_integers(&found, i64::from);
        Ok(())
    })
}
