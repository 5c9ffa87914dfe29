//! The queries on a mesh for [`crate::device::arrays`]. Each fills the columns of its twin's result, in order.

use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::Cuda;

use super::{MeshIndex, ray_count, winding_tolerance};
use crate::base::Error;
use crate::device::arrays::{Card, CardBytes, CardPoints};
use crate::index::DistanceOptions;

#[doc(hidden)]
impl MeshIndex {
    pub fn distance_on_card(
        &self,
        points: CardPoints<'_>,
        options: DistanceOptions,
        [distance]: [CardBytes<'_>; 1],
    ) -> Result<(), Error> {
        let search = self.search(options, false)?;
        Ok(self.on(points.card)?.distance_lent(points, search, distance)?)
    }

    pub fn closest_on_card(
        &self,
        points: CardPoints<'_>,
        options: DistanceOptions,
        columns: [CardBytes<'_>; 7],
    ) -> Result<(), Error> {
        let search = self.search(options, true)?;
        Ok(self.on(points.card)?.closest_lent(points, search, columns)?)
    }

    pub fn winding_number_on_card(
        &self,
        points: CardPoints<'_>,
        tolerance: Option<f64>,
        [numbers]: [CardBytes<'_>; 1],
    ) -> Result<(), Error> {
        let tolerance = winding_tolerance(tolerance)?;
        Ok(self.on(points.card)?.winding_number_lent(points, tolerance, numbers)?)
    }

    pub fn contains_on_card(
        &self,
        points: CardPoints<'_>,
        [inside]: [CardBytes<'_>; 1],
    ) -> Result<(), Error> {
        Ok(self.on(points.card)?.contains_lent(points, inside)?)
    }

    pub fn raycast_on_card(
        &self,
        origins: CardPoints<'_>,
        directions: CardPoints<'_>,
        columns: [CardBytes<'_>; 5],
    ) -> Result<(), Error> {
        let count = ray_count(origins.len(), directions.len())?;
        let rays = [origins.repeat(count), directions.repeat(count)];
        Ok(self.on(origins.card)?.raycast_lent(rays, columns)?)
    }

    fn on(&self, card: &'static Card) -> Result<&Cuda, Error> {
        let copy = || Cuda::on(card, &self.surface, Threads(self.options.threads));
        let replica = || self.replicas.on(card, self.options.device, copy);
        self.engine.lent_on(card).map_or_else(replica, Ok)
    }
}
