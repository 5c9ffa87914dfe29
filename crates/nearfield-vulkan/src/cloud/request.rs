//! What a call wants of each query, and how the host settles it from a list of candidates.

use bytemuck::Zeroable;
use nearfield_core::cloud::distance_sq;
use nearfield_core::geometry::Vec3;

use super::frame::Frame;
use super::sites::Sites;
use crate::trace::{Keep, Listed, distinct};

/// Longer rows are listed whole, as one thread's heap is slower than the host's sort.
const LONGEST_HEAP: usize = 512;
/// The entries of a first list whose length is not known. One that overflows gives its length.
const FIRST_GUESS: usize = 64;

/// A query on its way to an answer.
#[derive(Clone, Copy, Zeroable)]
pub struct Query {
    pub at: Vec3,
    /// How far its next ray searches, or its last one did.
    pub radius: f64,
    pub row: usize,
    /// Its place in the order of its batch.
    pub place: u32,
    /// The most boxes that the ray meets.
    pub hits: u32,
    pub keep: Keep,
}

/// What a list leaves to do.
pub enum Rest {
    /// The same structure must give a longer list.
    Longer(Query),
    /// The radius holds too few points.
    Wider(Query),
}

/// A neighbour's distance, which orders like its bits, and index. That is the order of a row.
pub type Neighbor = (u64, u32);

/// Each answer is given by one thread at a time, and may be given again.
pub enum Wanted<'a> {
    /// The nearest points, as many as a row's `len`.
    Nearest {
        len: &'a (dyn Fn(usize) -> usize + Sync),
        /// Whether the radius is expected to hold no more than that.
        is_tight: bool,
        answer: &'a (dyn Fn(usize, &[Neighbor]) + Sync),
    },
    /// For a row and its query, the numbers of all the sites within the radius and of a few others,
    /// once each.
    All(&'a (dyn Fn(usize, Vec3, &[u32]) + Sync)),
}

pub struct Request<'a> {
    pub sites: &'a Sites,
    pub radius: f64,
    pub excludes_self: bool,
    pub wanted: Wanted<'a>,
}

#[derive(Default)]
pub struct Scratch {
    sites: Vec<u32>,
    /// Each candidate with the number of its site.
    candidates: Vec<(Neighbor, u32)>,
    row: Vec<Neighbor>,
}

impl Request<'_> {
    /// The number of neighbours that a row wants, unless it wants all.
    pub fn k(&self, row: usize) -> Option<usize> {
        let others = self.sites.finite().saturating_sub(self.excludes_self.into());
        match self.wanted {
            Wanted::Nearest { len, .. } => Some(len(row).min(others)),
            Wanted::All(_) => None,
        }
    }

    /// Whether a radius smaller than the given one may do.
    pub fn may_narrow(&self) -> bool {
        matches!(self.wanted, Wanted::Nearest { is_tight, .. } if !is_tight || self.radius.is_infinite())
    }

    pub fn answer_nothing(&self, row: usize) {
        match self.wanted {
            Wanted::Nearest { answer, .. } => answer(row, &[]),
            Wanted::All(answer) => answer(row, Vec3::ZERO, &[]),
        }
    }

    /// What a row's first ray through a structure keeps.
    pub fn keep(&self, row: usize, hits: u32) -> Keep {
        let within = |entries: usize| entries.min(hits as usize + 1) as u32;
        match self.k(row) {
            // The spare entries hold the query itself, and show a gap after the last neighbour.
            Some(k) if k <= LONGEST_HEAP => Keep::Best(within(k + 4 + k / 32)),
            Some(k) if self.may_narrow() => Keep::All(within(3 * k)),
            Some(k) => Keep::All(within(k + k / 16)),
            None => Keep::All(within(FIRST_GUESS)),
        }
    }

    /// Answers a query if its list proves the answer.
    pub fn settle(
        &self,
        query: &Query,
        listed: Listed<'_>,
        frame: &Frame,
        scratch: &mut Scratch,
    ) -> Option<Rest> {
        let (sites, horizon) = match listed {
            Listed::Overflow(count) => {
                return Some(Rest::Longer(Query { keep: Keep::room_for(count), ..*query }));
            }
            Listed::All(sites) => (sites, f64::INFINITY),
            Listed::Below(sites, key) => (sites, frame.distance_below(key)),
        };
        let answer = match self.wanted {
            Wanted::Nearest { answer, .. } => answer,
            Wanted::All(answer) => {
                answer(query.row, query.at, distinct(sites, &mut scratch.sites));
                return None;
            }
        };
        let k = self.k(query.row)?;
        let row = self.nearest(query, sites, k, scratch);
        let last = row.get(k - 1).map(|&(bits, _)| f64::from_bits(bits));
        let radius = last.unwrap_or(query.radius);
        if radius > horizon {
            let keep = Keep::All(4 * sites.len() as u32);
            return Some(Rest::Longer(Query { radius, keep, ..*query }));
        }
        if last.is_none() && query.radius < self.radius {
            return Some(Rest::Wider(*query));
        }
        answer(query.row, row);
        None
    }

    /// Of the points of some sites, the `k` nearest within the query's radius.
    fn nearest<'s>(
        &self,
        query: &Query,
        sites: &[u32],
        k: usize,
        scratch: &'s mut Scratch,
    ) -> &'s [Neighbor] {
        let Scratch { candidates, row, .. } = scratch;
        let mut has_duplicates = false;
        candidates.clear();
        candidates.extend(sites.iter().map(|&number| {
            let site = &self.sites.all[number as usize];
            has_duplicates |= site.copies > 1;
            ((distance_sq(query.at, site.at).sqrt().to_bits(), site.index), number)
        }));
        // A heap's list comes in this order, but for near ties.
        candidates
            .sort_unstable_by_key(|&((bits, index), _)| u128::from(bits) << 32 | u128::from(index));
        candidates.dedup_by_key(|&mut (_, site)| site);
        let within =
            candidates.partition_point(|&((bits, _), _)| f64::from_bits(bits) <= query.radius);

        let is_other =
            |&(_, index): &Neighbor| !(self.excludes_self && index as usize == query.row);
        row.clear();
        if has_duplicates {
            for &((bits, _), site) in &candidates[..within] {
                if row.get(k - 1).is_some_and(|&(last, _)| last < bits) {
                    break;
                }
                let copies =
                    self.sites.indices_at(site as usize).iter().map(|&index| (bits, index));
                row.extend(copies.filter(is_other).take(k));
            }
            row.sort_unstable();
        } else {
            row.extend(candidates[..within].iter().map(|entry| entry.0).filter(is_other));
        }
        &row[..row.len().min(k)]
    }
}
