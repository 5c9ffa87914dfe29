//! The queries on a cloud for [`crate::device::arrays`]. Each fills the columns of its twin's result, in order.

use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::CudaCloud;

use super::{CloudIndex, check_k, check_len, check_radius};
use crate::base::Error;
use crate::device::IndexOptions;
use crate::device::arrays::{Card, CardBytes, CardPoints, CardQueries, CountedRows};
use crate::device::cloud::Engine;
use crate::index::{CloudDistanceOptions, NormalOptions, Orientation};

#[doc(hidden)]
impl CloudIndex {
    /// Builds the index on the points' card, whichever device the options name.
    pub fn from_card(points: CardPoints<'_>, options: IndexOptions) -> Result<Self, Error> {
        let len = check_len(points.len())?;
        let cloud = CudaCloud::from_lent(points, Threads(options.threads))?;
        Ok(Self::with_engine(Engine::Cuda(cloud), len, options))
    }

    pub fn nearest_on_card(
        &self,
        (card, queries): (&'static Card, CardQueries<'_>),
        k: usize,
        radius: Option<f64>,
        columns: [CardBytes<'_>; 3],
    ) -> Result<(), Error> {
        let (k, radius) = (check_k(k)?, check_radius(radius.unwrap_or(f64::INFINITY))?);
        Ok(self.on(card)?.nearest_lent(queries, k, radius, columns)?)
    }

    pub fn count_within_on_card(
        &self,
        (card, queries): (&'static Card, CardQueries<'_>),
        radius: f64,
        [counts]: [CardBytes<'_>; 1],
    ) -> Result<(), Error> {
        Ok(self.on(card)?.count_lent(queries, check_radius(radius)?, counts)?)
    }

    /// The first half of `within`.
    pub fn count_rows_on_card(
        &self,
        (card, queries): (&'static Card, CardQueries<'_>),
        radius: f64,
    ) -> Result<CountedRows, Error> {
        Ok(self.on(card)?.count_rows_lent(queries, check_radius(radius)?)?)
    }

    /// The second half, on the same index.
    pub fn within_on_card(
        &self,
        counted: &CountedRows,
        columns: [CardBytes<'_>; 3],
    ) -> Result<(), Error> {
        Ok(self.on(counted.card)?.within_lent(counted, columns)?)
    }

    pub fn normals_on_card(
        &self,
        (card, queries): (&'static Card, CardQueries<'_>),
        options: NormalOptions,
        [normals]: [CardBytes<'_>; 1],
    ) -> Result<(), Error> {
        let NormalOptions { k, radius, orientation } = options.check()?;
        let side = match orientation {
            Orientation::Axis(axis) => (Vec3::from(axis) / Vec3::from(axis).max_abs(), false),
            Orientation::Viewpoint(point) => (point.into(), true),
        };
        let search = (self.useful_k(k), radius.unwrap_or(f64::INFINITY));
        Ok(self.on(card)?.normals_lent(queries, search, side, normals)?)
    }

    pub fn distance_on_card(
        &self,
        points: CardPoints<'_>,
        options: CloudDistanceOptions,
        [distance]: [CardBytes<'_>; 1],
    ) -> Result<(), Error> {
        let CloudDistanceOptions { max_distance, plane } = options.check()?;
        let (cloud, limit) = (self.on(points.card)?, max_distance.unwrap_or(f64::INFINITY));
        Ok(match plane {
            None => cloud.distance_lent(points, limit, distance),
            Some(k) => cloud.plane_distance_lent(points, self.useful_k(k), limit, distance),
        }?)
    }

    fn on(&self, card: &'static Card) -> Result<&CudaCloud, Error> {
        let copy =
            || CudaCloud::on(card, Vec3::as_rows(&self.backend().points()?).into(), self.threads());
        let replica = || self.replicas.on(card, self.options.device, copy);
        self.engine.lent_on(card).map_or_else(replica, Ok)
    }
}
