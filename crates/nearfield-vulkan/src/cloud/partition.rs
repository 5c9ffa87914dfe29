//! Gives each query a radius, and puts queries of about the same radius together.
//!
//! A radius here is only a guess: a query that finds too few points in it comes back for a larger
//! one. So a guess can be far tighter than a bound, and costs no exactness.

use std::cmp::Reverse;
use std::ops::Range;

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::runtime::cancel::checkpoint;
use rayon::prelude::*;

use super::costs::Costs;
use super::frame::UNDERFLOW;
use super::occupancy::{Census, spot};
use super::request::{Ask, Question};
use crate::gpu::Call;

/// The most queries of a packet, and those that a task cuts into packets.
const PACKET: usize = 64;
const STRETCH: usize = 1024;
/// The queries that speak for a batch.
const SAMPLE: usize = 256;
/// A guess holds at least so many points, as smaller ones would have to be made for each query.
const MIN_K: usize = 24;
/// The sites that speak for the points of a first guess, at least.
const SPEAKERS: usize = 12;
/// The share by which a first guess exceeds the ball around a query near by.
const ALLOWANCE: f64 = 0.3;
/// The size of a first packet, in radii of that ball.
const SPAN: f64 = 1.5;
/// A packet ends before a query that is so many times nearer to the third next than to its first.
/// Else a stray would hand its radius to the crowd that follows it.
const CROWDING: f64 = 8.0;
/// Beside a radius that is larger by more doublings, float32 cannot tell neighbours apart.
const SHARP_DOUBLINGS: i32 = 10;

/// Consecutive queries that lie near each other, and are planned as one.
#[derive(Clone)]
pub struct Packet {
    pub asks: Range<usize>,
    pub bounds: Bounds,
    /// The largest of their radii.
    pub radius: f64,
    /// About how far they are from the cloud, or zero if that is not known.
    pub clearance: f64,
}

/// What the first query of a packet says of it.
struct Lead<Radius> {
    /// How far from that query the others may lie.
    span: f64,
    clearance: f64,
    /// Gives the radius of a query that lies so far from it.
    radius: Radius,
}

/// One round of a search.
pub struct Round<'a> {
    pub call: Call<'a>,
    pub question: &'a Question<'a>,
    pub census: &'a Census,
    pub costs: Costs,
    /// Whether its queries have found too little before.
    pub is_repeat: bool,
}

fn median(balls: &mut [(f64, Ask)]) -> (f64, Ask) {
    *balls.select_nth_unstable_by_key(balls.len() / 2, |ball| ball.0.to_bits()).1
}

impl Round<'_> {
    fn k(&self, ask: &Ask) -> usize {
        let own = usize::from(self.question.excludes_self);
        self.question
            .k(ask.row)
            .filter(|_| self.question.may_narrow())
            .map_or(0, |k| k + own)
            .max(MIN_K)
    }

    /// The radius that holds a query's neighbours, and the distance to the nearest. Only a repeat
    /// has them exactly.
    fn ball(&self, ask: &Ask, k: usize) -> [f64; 2] {
        let stride = if self.is_repeat { 1 } else { 1 << (k / SPEAKERS).ilog2() };
        self.census.ball(self.question.sites, ask.at, k, stride)
    }

    /// Sets the radius of each query, and gives the packets of each structure.
    pub fn plan(&self, asks: &mut [Ask]) -> Vec<Vec<Packet>> {
        #[cfg(feature = "instruments")]
        if let Some(partitions) = self.call.settings.instruments.partitioning {
            return self.plan_without_costs(asks, partitions);
        }
        let given = self.question.radius;
        if self.question.may_narrow() && (given.is_infinite() || self.is_repeat) {
            return self.partitioned(asks);
        }
        let mut balls = self.sample(asks);
        if self.question.may_narrow() && self.pays(asks.len(), &balls) {
            return self.partitioned(asks);
        }
        self.unpartitioned(asks, median(&mut balls).0, given)
    }

    #[cfg(feature = "instruments")]
    fn plan_without_costs(&self, asks: &mut [Ask], partitions: bool) -> Vec<Vec<Packet>> {
        if partitions && self.question.may_narrow() {
            return self.partitioned(asks);
        }
        let given = self.question.radius;
        let (usual, ask) = median(&mut self.sample(asks));
        // With no radius given, each round takes one that finishes most of its queries.
        let grown = ((1.0 + ALLOWANCE) * usual).max(2.0 * ask.radius).max(UNDERFLOW);
        let radius = if self.question.may_narrow() && given.is_infinite() { grown } else { given };
        self.unpartitioned(asks, usual, radius)
    }

    /// Some of the queries, each with the radius that holds its neighbours.
    fn sample(&self, asks: &[Ask]) -> Vec<(f64, Ask)> {
        let sample = asks.par_iter().step_by(asks.len().div_ceil(SAMPLE).max(8)).with_min_len(8);
        sample.map(|ask| (self.ball(ask, self.k(ask))[0], *ask)).collect()
    }

    fn partitioned(&self, asks: &mut [Ask]) -> Vec<Vec<Packet>> {
        self.levels(self.with_own_radii(asks), self.k(&asks[0]))
    }

    /// All share one `radius`. `usual` is the median radius that holds a query's neighbours.
    fn unpartitioned(&self, asks: &mut [Ask], usual: f64, radius: f64) -> Vec<Vec<Packet>> {
        let span = usual.max(radius);
        let radius = |ask: &Ask, _| radius.max(2.0 * ask.radius);
        vec![self.packets(asks, |_| Lead { span, clearance: 0.0, radius })]
    }

    fn pays(&self, queries: usize, balls: &[(f64, Ask)]) -> bool {
        let mean_hits = |radius: &(dyn Fn(f64) -> f64 + Sync)| {
            let hits = |(ball, ask): &(f64, Ask)| {
                let width = radius(*ball).min(self.question.radius);
                self.census.hits(spot(ask.at), width, 0.25 * width)
            };
            balls.par_iter().with_min_len(8).map(hits).sum::<usize>() as f64 / balls.len() as f64
        };
        // A site's box is as wide as the largest radius around it.
        let hits = [mean_hits(&|_| f64::INFINITY), mean_hits(&|ball| (1.2 + ALLOWANCE) * ball)];
        self.costs.partitioning_pays(queries, self.question.sites.all.len(), hits)
    }

    /// The ball of a packet's first query serves all, as it changes by no more than they are apart.
    fn with_own_radii(&self, asks: &mut [Ask]) -> Vec<Packet> {
        self.packets(asks, |first| {
            let [ball, nearest] = self.ball(first, self.k(first));
            let radius = move |ask: &Ask, apart: f64| match self.is_repeat {
                true => ((ball + apart) * (1.0 + 1e-9)).max(1.2 * ask.radius) + UNDERFLOW,
                // Far from the cloud, a ball that is a little too large holds far too much.
                false => ball + (ALLOWANCE * (ball - nearest) + apart).min(ALLOWANCE * ball),
            };
            let span = ball * if self.is_repeat { ALLOWANCE } else { SPAN };
            Lead { span, clearance: nearest, radius }
        })
    }

    fn packets<Radius: Fn(&Ask, f64) -> f64>(
        &self,
        asks: &mut [Ask],
        lead: impl Fn(&Ask) -> Lead<Radius> + Sync,
    ) -> Vec<Packet> {
        let cut = |(number, asks): (usize, &mut [Ask])| {
            let (mut packets, mut next, offset) = (Vec::new(), 0, number * STRETCH);
            while let Some(&first) = asks.get(next) {
                checkpoint();
                let (Lead { span, clearance, radius }, from) = (lead(&first), offset + next);
                let mut packet =
                    Packet { asks: from..from, bounds: spot(first.at), radius: 0.0, clearance };
                for place in next..asks.len().min(next + PACKET) {
                    let (ahead, ask) = (asks.get(place + 3).map(|ask| ask.at), &mut asks[place]);
                    let apart = (ask.at - first.at).length();
                    let is_crowd = |ahead: Vec3| CROWDING * (ahead - ask.at).length() < apart;
                    if apart > span || ahead.is_some_and(is_crowd) {
                        break;
                    }
                    // One that holds the whole cloud is never too small, and keeps a frame finite.
                    let most = self.question.radius.min(self.census.farthest(ask.at));
                    ask.radius = radius(ask, apart).min(most);
                    packet.bounds = packet.bounds.union(spot(ask.at));
                    packet.radius = packet.radius.max(ask.radius);
                    packet.asks.end += 1;
                }
                next += packet.asks.len();
                packets.push(packet);
            }
            packets
        };
        asks.par_chunks_mut(STRETCH).enumerate().flat_map_iter(cut).collect()
    }

    /// Sorts packets by the doublings of their radii. A level shares the structure of a wider one,
    /// unless its own would pay.
    fn levels(&self, mut packets: Vec<Packet>, k: usize) -> Vec<Vec<Packet>> {
        let level = |packet: &Packet| libm::ilogb(packet.radius + UNDERFLOW);
        packets.par_sort_by_key(|packet| Reverse(level(packet)));
        let (mut levels, mut widest) = (Vec::<Vec<Packet>>::new(), i32::MAX);
        for alike in packets.chunk_by(|a, b| level(a) == level(b)) {
            let queries: usize = alike.iter().map(|packet| packet.asks.len()).sum();
            let (below, own_hits) = (widest.saturating_sub(level(&alike[0])), 4.0 * k as f64);
            let hits = (own_hits * 8f64.powi(below)).min(self.question.sites.all.len() as f64);
            let (needless, is_blur) = (queries as f64 * (hits - own_hits), below > SHARP_DOUBLINGS);
            let stands_alone = self.costs.structure_pays(needless, is_blur);
            match levels.last_mut() {
                Some(wider) if !stands_alone => wider.extend_from_slice(alike),
                _ => {
                    widest = level(&alike[0]);
                    levels.push(alike.to_vec());
                }
            }
        }
        levels.iter_mut().for_each(|level| level.par_sort_by_key(|packet| packet.asks.start));
        levels
    }
}
