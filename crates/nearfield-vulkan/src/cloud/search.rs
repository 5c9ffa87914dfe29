//! Takes queries through their rounds: in order, in batches, and with a radius that grows.

use nearfield_core::bvh::order::Order;
use nearfield_core::cloud::Queries;
use nearfield_core::geometry::Vec3;
use nearfield_core::geometry::points::Points;
use nearfield_core::runtime::cancel::Checkpoints;
use nearfield_core::runtime::memory::collect_large;
use nearfield_core::runtime::parallel::*;

use super::costs::Costs;
use super::occupancy::OccupancyGrid;
use super::partition::Round;
use super::request::{Query, Request};
use super::scene::{Staged, stage};
use crate::driver::Result;
use crate::gpu::Call;
use crate::trace::Keep;

/// The queries that are sorted together.
const SORTED: usize = 1 << 26;
/// The queries that are planned together.
const BATCH: usize = 1 << 21;
/// The pairs of consecutive queries that show whether they are in order.
const PAIRS: usize = 64;
/// Two queries meet much the same boxes if one has the other within a ball of so many points.
const NEAR_POINTS: usize = 32;

pub struct Search<'a> {
    pub call: Call<'a>,
    pub request: &'a Request<'a>,
    pub grid: &'a OccupancyGrid,
}

impl Search<'_> {
    pub fn answer(&self, queries: Queries<'_>) -> Result<()> {
        let sites = self.request.sites;
        let Queries::Given(all) = queries else {
            let query_at = |place| (sites.indices[place] as usize, sites.point(place));
            return self.in_batches(sites.indices.len(), query_at);
        };
        for first in (0..all.len()).step_by(SORTED) {
            let points = all.slice(first..all.len().min(first + SORTED));
            let sorts = self.scheduling_pays(points);
            // Planning gains from the order even if the launches are not to have it.
            #[cfg(feature = "instruments")]
            let sorts = sorts || self.call.settings.instruments.scheduling.is_some();
            let order = sorts.then(|| Order::new(points, None).indices);
            self.in_batches(points.len(), |place| {
                let row = order.as_ref().map_or(place, |order| order[place] as usize);
                (first + row, Some(points.at(row)).filter(|point| point.is_finite()))
            })?;
        }
        Ok(())
    }

    fn scheduling_pays(&self, points: Points<'_>) -> bool {
        let rows = (1..points.len()).step_by((points.len() / PAIRS) | 1);
        let pairs: Vec<_> = (rows.map(|row| [points.at(row - 1), points.at(row)]))
            .filter(|pair| pair.iter().all(|point| point.is_finite()))
            .collect();
        let sites = self.request.sites;
        let reach = |[query, _]: &[Vec3; 2]| {
            let [ball, nearest] = self.grid.ball(sites, *query, NEAR_POINTS, 4);
            ball - nearest
        };
        let least = || pairs.iter().step_by(8).map(reach).fold(f64::INFINITY, f64::min);
        !sites.all.is_empty() && Costs::scheduling_pays(&pairs, least())
    }

    /// `query_at` gives the row and the finite point that have a place in the order.
    fn in_batches(
        &self,
        len: usize,
        query_at: impl Fn(usize) -> (usize, Option<Vec3>) + Sync,
    ) -> Result<()> {
        let request = self.request;
        let batch = len.div_ceil(len.div_ceil(BATCH).max(1)).max(1);
        for first in (0..len).step_by(batch) {
            let query = |place: u32| {
                let (row, at) = query_at(first + place as usize);
                let at = at.filter(|_| !request.sites.all.is_empty() && request.k(row) != Some(0));
                let at = at.unwrap_or_else(|| {
                    request.answer_nothing(row);
                    [f64::NAN; 3].into()
                });
                Query { at, radius: 0.0, row, place, hits: 0, keep: Keep::All(0) }
            };
            let places = (0..batch.min(len - first) as u32).into_par_iter();
            let mut queries =
                collect_large(places.with_checkpoints().with_min_len(1024).map(query));
            if queries.par_iter().with_min_len(4096).any(|query| query.at.x.is_nan()) {
                queries.retain(|query| !query.at.x.is_nan());
            }
            self.in_rounds(queries)?;
        }
        Ok(())
    }

    fn in_rounds(&self, mut queries: Vec<Query>) -> Result<()> {
        let Self { call, request, grid } = *self;
        let mut round = Round { call, request, grid, costs: Costs::of(call), is_repeat: false };
        while !queries.is_empty() {
            let mut waiting = round.plan(&mut queries);
            let mut unfinished = Vec::new();
            while let Some(packets) = waiting.pop() {
                match stage(&round, &queries, &packets) {
                    Staged::Halves(halves) => waiting.extend(halves),
                    Staged::Whole(scene) => unfinished.extend(scene.search()?),
                }
            }
            unfinished.par_sort_by_key(|query| query.place);
            (queries, round.is_repeat) = (unfinished, true);
        }
        Ok(())
    }
}
