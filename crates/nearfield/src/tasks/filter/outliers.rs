//! The tests that judge a point by its neighbours, and so need the whole cloud.

use nearfield_core::bvh::order::Order;
use nearfield_core::cloud::Queries;
use nearfield_core::geometry::Vec3;

use super::strays::Surroundings;
use super::{Fate, FilterOptions, Outliers};
use crate::base::{Error, Points, median, memory, progress};
use crate::device::{Device, IndexOptions, in_chunks};
use crate::index::CloudIndex;
use crate::scan::distinct::{keep_distinct, with_duplicates};
use crate::statistics::Statistics;

/// A cloud with fewer neighbours than this in all searches itself in one go, which is faster.
const MAX_PAIRS_AT_ONCE: usize = 1 << 26;

/// What the tests have found.
pub struct Judged {
    /// The mean distance above which a point is an outlier, in the classic test.
    pub threshold: Option<f64>,
    pub device: Device,
}

/// Changes the fates of the outliers among the points that are kept so far.
pub fn judge(
    points: Points<'_>,
    fates: &mut [Fate],
    options: &FilterOptions,
) -> Result<Judged, Error> {
    let mut judged = Judged { threshold: None, device: Device::Cpu };
    if let Some(outliers) = options.outliers {
        progress::start_pass(0.75);
        let test = if outliers.is_classic() { classic } else { local };
        judged = test(points, fates, outliers, options.index_options)?;
    }
    if let Some(radius) = options.radius {
        let (rows, index) = survivors(points, fates, options.index_options)?;
        progress::start_pass(0.9);
        let counts = of_each(&index, 16, |queries| Ok(index.backend().count(queries, radius)?))?;
        let isolated =
            rows.iter().zip(counts).filter(|&(_, count)| count <= options.min_neighbors as u64);
        isolated.for_each(|(&row, _)| fates[row] = Fate::Isolated);
        judged.device = index.device();
    }
    Ok(judged)
}

/// Duplicates count once, and share one fate.
fn local(
    points: Points<'_>,
    fates: &mut [Fate],
    Outliers { k, .. }: Outliers,
    options: IndexOptions,
) -> Result<Judged, Error> {
    let mut distinct = kept_points(points, fates)?;
    let duplicates = keep_distinct(&mut distinct, options.pool())?;
    let index = CloudIndex::with_options(Vec3::as_rows(&distinct), options)?;
    let spacings = mean_distances(&index, k)?;
    let device = index.device();
    let strays =
        Surroundings { points: &distinct, index: &index, spacings: &spacings, k }.strays()?;
    let kept = fates.iter_mut().filter(|fate| **fate == Fate::Kept);
    let dropped = kept.zip(with_duplicates(&strays, &duplicates)).filter(|&(_, is_stray)| is_stray);
    dropped.for_each(|(fate, _)| *fate = Fate::Outlier);
    Ok(Judged { threshold: None, device })
}

/// Statistical outlier removal, as in Rusu et al., 2008.
fn classic(
    points: Points<'_>,
    fates: &mut [Fate],
    Outliers { k, sigma, .. }: Outliers,
    options: IndexOptions,
) -> Result<Judged, Error> {
    let (rows, index) = survivors(points, fates, options)?;
    let mut means = mean_distances(&index, k)?;
    let (centre, limit) = far_limit(|at| points.at(rows[at]), &means);
    // More than k lost returns at one place are each other's neighbours, and are far all the same.
    for (mean, &row) in means.iter_mut().zip(&rows).filter(|(mean, _)| **mean == 0.0) {
        if (points.at(row) - centre).length() > 2.0 * limit {
            *mean = f64::INFINITY;
        }
    }
    let mut statistics = Statistics::default();
    if means.iter().all(|&mean| mean <= limit) {
        statistics.add_for_job(&means, options)?;
    } else {
        let near = Vec::from_iter(means.iter().copied().filter(|&mean| mean <= limit));
        statistics.add_for_job(&near, options)?;
    }
    let threshold = statistics.mean() + sigma * statistics.std();
    let far = rows.iter().zip(means).filter(|&(_, mean)| mean > threshold);
    far.for_each(|(&row, _)| fates[row] = Fate::Outlier);
    Ok(Judged { threshold: Some(threshold), device: index.device() })
}

/// The cloud's centre, and the mean distance from which a point would swamp the standard deviation:
/// the diameter of the ball that holds nine in ten of the cloud, and 100 times the median.
fn far_limit(point: impl Fn(usize) -> Vec3, means: &[f64]) -> (Vec3, f64) {
    // More than k duplicates, such as lost returns, are no part of the cloud's size.
    let sample = (0..means.len()).step_by(means.len().div_ceil(4096)).filter(|&at| means[at] > 0.0);
    let points = Vec::from_iter(sample.clone().map(point));
    let Some(usual) = median(sample.map(|at| means[at])) else {
        return (Vec3::ZERO, f64::INFINITY);
    };
    let middle = |axis: usize| median(points.iter().map(|point| point.to_array()[axis]));
    let centre = Vec3::from([0, 1, 2].map(|axis| middle(axis).unwrap_or(0.0)));
    let mut radii = Vec::from_iter(points.iter().map(|&point| (point - centre).length()));
    let radius = *radii.select_nth_unstable_by((points.len() - 1) * 9 / 10, f64::total_cmp).1;
    (centre, (2.0 * radius).max(100.0 * usual))
}

/// Each point's mean distance to its `k` nearest others.
pub fn mean_distances(index: &CloudIndex, k: usize) -> Result<Vec<f64>, Error> {
    if index.len() <= k {
        return Err(Error::Unfit(format!(
            "finding outliers by {k} neighbours needs more points than that, and {} are left",
            index.len()
        )));
    }
    // Each point finds itself too, at no distance.
    let mut means =
        of_each(index, k, |queries| Ok(index.backend().distance_sums(queries, k + 1)?))?;
    means.iter_mut().for_each(|sum| *sum /= k as f64);
    Ok(means)
}

fn kept_points(points: Points<'_>, fates: &[Fate]) -> Result<Vec<Vec3>, Error> {
    let mut kept = memory::rows(fates.len(), 1)?;
    kept.extend((0..fates.len()).filter(|&row| fates[row] == Fate::Kept).map(|row| points.at(row)));
    Ok(kept)
}

/// The rows that are kept so far, and the index over their points.
fn survivors(
    points: Points<'_>,
    fates: &[Fate],
    options: IndexOptions,
) -> Result<(Vec<usize>, CloudIndex), Error> {
    let mut rows = memory::rows(fates.len(), 4)?;
    rows.extend((0..fates.len()).filter(|&row| fates[row] == Fate::Kept));
    let index = if rows.len() == points.len() {
        CloudIndex::with_options(points, options)
    } else {
        CloudIndex::with_options(Vec3::as_rows(&kept_points(points, fates)?), options)
    };
    Ok((rows, index?))
}

/// A value for each point of a cloud, from about `k` neighbours. A large cloud goes in compact
/// parts, with progress between them.
fn of_each<T: Copy + Default>(
    index: &CloudIndex,
    k: usize,
    query: impl Fn(Queries<'_>) -> Result<Vec<T>, Error>,
) -> Result<Vec<T>, Error> {
    progress::report()?;
    if index.len().saturating_mul(k) <= MAX_PAIRS_AT_ONCE {
        return query(Queries::Own { exclude_self: false });
    }
    let points = Vec3::as_rows(index.points()?);
    let mut values = vec![T::default(); index.len()];
    let order = index.options().pool().run(|| Order::new(points.into(), None))?.indices;
    in_chunks(order.len(), |slots| {
        let part: Vec<_> = order[slots.clone()].iter().map(|&row| points[row as usize]).collect();
        let found = query(Queries::Given((&part).into()))?;
        order[slots].iter().zip(found).for_each(|(&row, value)| values[row as usize] = value);
        Ok(index.device())
    })?;
    Ok(values)
}
