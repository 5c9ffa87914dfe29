//! The two tests that judge a point by its neighbours, and so need the whole cloud.

use nearfield_core::bvh::order::Order;
use nearfield_core::cloud::Queries;
use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::threads::Threads;

use super::{Fate, FilterOptions, Outliers};
use crate::base::{Error, Points, memory, progress};
use crate::device::{Device, in_chunks};
use crate::index::CloudIndex;
use crate::statistics::Statistics;

/// A cloud with fewer neighbours than this in all searches itself in one go, which is faster.
const MAX_PAIRS_AT_ONCE: usize = 1 << 26;

/// What the tests have found.
pub struct Judged {
    /// The mean distance above which a point is an outlier.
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
    if let Some(Outliers { k, sigma }) = options.outliers {
        let (rows, index) = survivors(points, fates, options)?;
        if rows.len() <= k {
            return Err(Error::Unfit(format!(
                "finding outliers by {k} neighbours needs more points than that, and {} are left",
                rows.len()
            )));
        }
        // Each point finds itself too, at no distance.
        let mut means =
            of_each(&index, k, |queries| Ok(index.backend().distance_sums(queries, k + 1)?))?;
        means.iter_mut().for_each(|sum| *sum /= k as f64);
        let mut statistics = Statistics::default();
        statistics.add_for_job(&means, options.index_options)?;
        let threshold = statistics.mean() + sigma * statistics.std();
        let far = rows.iter().zip(means).filter(|&(_, mean)| mean > threshold);
        far.for_each(|(&row, _)| fates[row] = Fate::Outlier);
        judged = Judged { threshold: Some(threshold), device: index.device() };
    }
    if let Some(radius) = options.radius {
        let (rows, index) = survivors(points, fates, options)?;
        let counts = of_each(&index, 16, |queries| Ok(index.backend().count(queries, radius)?))?;
        let isolated =
            rows.iter().zip(counts).filter(|&(_, count)| count <= options.min_neighbors as u64);
        isolated.for_each(|(&row, _)| fates[row] = Fate::Isolated);
        judged.device = index.device();
    }
    Ok(judged)
}

/// The rows that are kept so far, and the index over their points.
fn survivors(
    points: Points<'_>,
    fates: &[Fate],
    options: &FilterOptions,
) -> Result<(Vec<usize>, CloudIndex), Error> {
    let mut rows = memory::rows(fates.len(), 4)?;
    rows.extend((0..fates.len()).filter(|&row| fates[row] == Fate::Kept));
    let index = if rows.len() == points.len() {
        CloudIndex::with_options(points, options.index_options)
    } else {
        let kept: Vec<Vec3> = rows.iter().map(|&row| points.at(row)).collect();
        CloudIndex::with_options(Vec3::as_rows(&kept), options.index_options)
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
    let order = Threads(index.options().threads).run(|| Order::new(points.into(), None))?.indices;
    progress::start_pass(0.9);
    in_chunks(order.len(), |slots| {
        let part: Vec<_> = order[slots.clone()].iter().map(|&row| points[row as usize]).collect();
        let found = query(Queries::Given((&part).into()))?;
        order[slots].iter().zip(found).for_each(|(&row, value)| values[row as usize] = value);
        Ok(index.device())
    })?;
    Ok(values)
}
