//! Gives each query a radius, and puts queries of about the same radius together.
//!
//! A radius here is only a guess: a query that finds too few points in it comes back for a larger
//! one. So a guess can be far tighter than a bound, and costs no exactness.

use std::cmp::Reverse;
use std::ops::Range;

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::runtime::cancel::checkpoint;
use nearfield_core::runtime::parallel::*;

use super::costs::Costs;
use super::frame::UNDERFLOW;
use super::occupancy::{OccupancyGrid, spot};
use super::request::{Query, Request};
use crate::gpu::Call;

/// The most queries of a packet, and those that a task cuts into packets.
const PACKET: usize = 64;
const STRETCH: usize = 1024;
/// The queries that are sampled of a batch.
const SAMPLE: usize = 256;
/// A guess holds at least so many points, as smaller ones would have to be made for each query.
const MIN_K: usize = 24;
/// The fewest sites that represent the points of a first guess.
const REPRESENTATIVES: usize = 12;
/// The share by which a first guess exceeds the ball around a query near by.
const ALLOWANCE: f64 = 0.3;
/// The size of a first packet, in radii of that ball.
const SPAN: f64 = 1.5;
/// A packet ends before a query that is so many times nearer to the third next than to its first.
/// Else an outlier would hand its radius to the crowd that follows it.
const CROWDING: f64 = 8.0;
/// Beside a radius that is larger by more doublings, float32 cannot tell neighbours apart.
const SHARP_DOUBLINGS: i32 = 10;

/// Consecutive queries that lie near each other, and are planned as one.
#[derive(Clone)]
pub struct Packet {
    pub queries: Range<usize>,
    pub bounds: Bounds,
    /// The largest of their radii.
    pub radius: f64,
    /// About how far they are from the cloud, or zero if that is not known.
    pub clearance: f64,
}

/// What the first query of a packet decides for all of it.
struct Leader<Radius> {
    /// How far from that query the others may lie.
    span: f64,
    clearance: f64,
    /// Gives the radius of a query that lies so far from it.
    radius: Radius,
}

/// One round of a search.
pub struct Round<'a> {
    pub call: Call<'a>,
    pub request: &'a Request<'a>,
    pub grid: &'a OccupancyGrid,
    pub costs: Costs,
    /// Whether its queries have found too little before.
    pub is_repeat: bool,
}

fn median(balls: &mut [(f64, Query)]) -> (f64, Query) {
    *balls.select_nth_unstable_by_key(balls.len() / 2, |ball| ball.0.to_bits()).1
}

impl Round<'_> {
    fn k(&self, query: &Query) -> usize {
        let own = usize::from(self.request.excludes_self);
        self.request
            .k(query.row)
            .filter(|_| self.request.may_narrow())
            .map_or(0, |k| k + own)
            .max(MIN_K)
    }

    /// The radius that holds a query's neighbours, and the distance to the nearest. Only a repeat
    /// has them exactly.
    fn ball(&self, query: &Query, k: usize) -> [f64; 2] {
        let stride = if self.is_repeat { 1 } else { 1 << (k / REPRESENTATIVES).ilog2() };
        self.grid.ball(self.request.sites, query.at, k, stride)
    }

    /// Sets the radius of each query, and gives the packets of each structure.
    pub fn plan(&self, queries: &mut [Query]) -> Vec<Vec<Packet>> {
        #[cfg(feature = "instruments")]
        if let Some(partitions) = self.call.settings.instruments.partitioning {
            return self.plan_without_costs(queries, partitions);
        }
        let given = self.request.radius;
        if self.request.may_narrow() && (given.is_infinite() || self.is_repeat) {
            return self.partitioned(queries);
        }
        let mut balls = self.sample(queries);
        if self.request.may_narrow() && self.pays(queries.len(), &balls) {
            return self.partitioned(queries);
        }
        self.unpartitioned(queries, median(&mut balls).0, given)
    }

    #[cfg(feature = "instruments")]
    fn plan_without_costs(&self, queries: &mut [Query], partitions: bool) -> Vec<Vec<Packet>> {
        if partitions && self.request.may_narrow() {
            return self.partitioned(queries);
        }
        let given = self.request.radius;
        let (usual, query) = median(&mut self.sample(queries));
        // With no radius given, each round takes one that finishes most of its queries.
        let grown = ((1.0 + ALLOWANCE) * usual).max(2.0 * query.radius).max(UNDERFLOW);
        let radius = if self.request.may_narrow() && given.is_infinite() { grown } else { given };
        self.unpartitioned(queries, usual, radius)
    }

    /// Some of the queries, each with the radius that holds its neighbours.
    fn sample(&self, queries: &[Query]) -> Vec<(f64, Query)> {
        let sample =
            queries.par_iter().step_by(queries.len().div_ceil(SAMPLE).max(8)).with_min_len(8);
        sample.map(|query| (self.ball(query, self.k(query))[0], *query)).collect()
    }

    fn partitioned(&self, queries: &mut [Query]) -> Vec<Vec<Packet>> {
        self.levels(self.with_own_radii(queries), self.k(&queries[0]))
    }

    /// All share one `radius`. `usual` is the median radius that holds a query's neighbours.
    fn unpartitioned(&self, queries: &mut [Query], usual: f64, radius: f64) -> Vec<Vec<Packet>> {
        let span = usual.max(radius);
        let radius = |query: &Query, _| radius.max(2.0 * query.radius);
        vec![self.packets(queries, |_| Leader { span, clearance: 0.0, radius })]
    }

    fn pays(&self, queries: usize, balls: &[(f64, Query)]) -> bool {
        let mean_hits = |radius: &(dyn Fn(f64) -> f64 + Sync)| {
            let hits = |(ball, query): &(f64, Query)| {
                let width = radius(*ball).min(self.request.radius);
                self.grid.hits(spot(query.at), width, 0.25 * width)
            };
            balls.par_iter().with_min_len(8).map(hits).sum::<usize>() as f64 / balls.len() as f64
        };
        // A site's box is as wide as the largest radius around it.
        let hits = [mean_hits(&|_| f64::INFINITY), mean_hits(&|ball| (1.2 + ALLOWANCE) * ball)];
        self.costs.partitioning_pays(queries, self.request.sites.all.len(), hits)
    }

    /// The ball of a packet's first query serves all, as it changes by no more than they are apart.
    fn with_own_radii(&self, queries: &mut [Query]) -> Vec<Packet> {
        self.packets(queries, |first| {
            let [ball, nearest] = self.ball(first, self.k(first));
            let radius = move |query: &Query, apart: f64| match self.is_repeat {
                true => ((ball + apart) * (1.0 + 1e-9)).max(1.2 * query.radius) + UNDERFLOW,
                // Far from the cloud, a ball that is a little too large holds far too much.
                false => ball + (ALLOWANCE * (ball - nearest) + apart).min(ALLOWANCE * ball),
            };
            let span = ball * if self.is_repeat { ALLOWANCE } else { SPAN };
            Leader { span, clearance: nearest, radius }
        })
    }

    fn packets<Radius: Fn(&Query, f64) -> f64>(
        &self,
        queries: &mut [Query],
        lead: impl Fn(&Query) -> Leader<Radius> + Sync,
    ) -> Vec<Packet> {
        let cut = |(number, queries): (usize, &mut [Query])| {
            let mut packets = Vec::new();
            let mut next = 0;
            let offset = number * STRETCH;
            while let Some(&first) = queries.get(next) {
                checkpoint();
                let Leader { span, clearance, radius } = lead(&first);
                let from = offset + next;
                let mut packet =
                    Packet { queries: from..from, bounds: spot(first.at), radius: 0.0, clearance };
                for place in next..queries.len().min(next + PACKET) {
                    let ahead = queries.get(place + 3).map(|query| query.at);
                    let query = &mut queries[place];
                    let apart = (query.at - first.at).length();
                    let is_crowd = |ahead: Vec3| CROWDING * (ahead - query.at).length() < apart;
                    if apart > span || ahead.is_some_and(is_crowd) {
                        break;
                    }
                    // A radius that holds the whole cloud suffices, and keeps a frame finite.
                    let cap = self.request.radius.min(self.grid.farthest(query.at));
                    query.radius = radius(query, apart).min(cap);
                    packet.bounds = packet.bounds.union(spot(query.at));
                    packet.radius = packet.radius.max(query.radius);
                    packet.queries.end += 1;
                }
                next += packet.queries.len();
                packets.push(packet);
            }
            packets
        };
        queries.par_chunks_mut(STRETCH).enumerate().flat_map_iter(cut).collect()
    }

    /// Sorts packets by the doublings of their radii. A level shares a wider level's structure,
    /// unless its own would pay.
    fn levels(&self, mut packets: Vec<Packet>, k: usize) -> Vec<Vec<Packet>> {
        let level = |packet: &Packet| libm::ilogb(packet.radius + UNDERFLOW);
        packets.par_sort_by_key(|packet| Reverse(level(packet)));
        let mut levels = Vec::<Vec<Packet>>::new();
        let mut widest = i32::MAX;
        for alike in packets.chunk_by(|a, b| level(a) == level(b)) {
            let queries: usize = alike.iter().map(|packet| packet.queries.len()).sum();
            let below = widest.saturating_sub(level(&alike[0]));
            let own_hits = 4.0 * k as f64;
            let hits = (own_hits * 8f64.powi(below)).min(self.request.sites.all.len() as f64);
            let needless = queries as f64 * (hits - own_hits);
            let is_blur = below > SHARP_DOUBLINGS;
            let stands_alone = self.costs.structure_pays(needless, is_blur);
            match levels.last_mut() {
                Some(wider) if !stands_alone => wider.extend_from_slice(alike),
                _ => {
                    widest = level(&alike[0]);
                    levels.push(alike.to_vec());
                }
            }
        }
        levels.iter_mut().for_each(|level| level.par_sort_by_key(|packet| packet.queries.start));
        levels
    }
}
