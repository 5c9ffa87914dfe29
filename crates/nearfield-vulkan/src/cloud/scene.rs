//! One structure's worth of a search: some packets, a frame around them, and the sites they need.

use std::sync::Arc;

use nearfield_core::cloud::largest_square;
use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::runtime::cancel::Checkpoints;
use nearfield_core::runtime::memory::large_zeroed;
use nearfield_core::runtime::parallel::*;

use super::frame::Frame;
use super::occupancy::{Claims, Region, gap, spot};
use super::partition::{Packet, Round};
use super::request::{Query, Request, Rest, Scratch};
use crate::context::Shape;
use crate::driver::Result;
use crate::gpu::Call;
use crate::structure::{Item, Pieces, Structure};
use crate::trace::{Keep, Listed, Segment, Tracing, spread, trace};

/// A ray is far shorter than a box's margin, and slanted so that no box test divides by zero.
const RAY_SPAN: f32 = 1.0 / (1 << 26) as f32;
const RAY_DIRECTION: [f32; 3] = [1.0; 3];
/// The packets whose rays stay together in a launch.
const STRETCH: usize = 64;

pub struct Scene<'a> {
    call: Call<'a>,
    request: &'a Request<'a>,
    frame: Frame,
    /// Each site's number, and the half-width of its box.
    boxes: Vec<(u32, f32)>,
    pieces: Pieces,
    rays: Vec<Query>,
}

/// A scene, or the two halves of packets that should not share one.
pub enum Staged<'a> {
    Whole(Scene<'a>),
    Halves([Vec<Packet>; 2]),
}

pub fn stage<'a>(round: &Round<'a>, queries: &[Query], packets: &[Packet]) -> Staged<'a> {
    let call = round.call;
    let bounds = packets.iter().fold(Bounds::EMPTY, |all, packet| all.union(packet.bounds));
    let radius = packets.iter().fold(0.0, |max, packet| packet.radius.max(max));
    let frame = Frame::new(bounds, radius);
    if is_blurred(round, packets, &frame)
        && let Some(halves) = halves(packets)
    {
        return Staged::Halves(halves);
    }

    let claims = Claims::new(round.grid);
    let width = frame.blurred(radius);
    let claim = |&Packet { bounds, radius, clearance, .. }: &Packet| {
        // Far from the cloud, a ball only just dips into it.
        let grain = radius - clearance;
        claims.add(&Region { bounds, radius, width, grain }, frame.width(radius))
    };
    let hits: Vec<usize> =
        packets.par_iter().with_checkpoints().with_min_len(16).map(claim).collect();
    let sites = &round.request.sites.all;
    let limit_sq = largest_square(radius);
    // A cell may reach far out of the frame.
    let is_near = |&site: &usize| gap(&bounds, &spot(sites[site].at)).length_sq() <= limit_sq;
    let boxes: Vec<_> = (claims.runs().into_par_iter().with_min_len(256))
        .flat_map_iter(|(run, width)| run.filter(is_near).map(move |site| (site as u32, width)))
        .collect();
    let max_hits = hits.iter().copied().max().unwrap_or(0);
    // Halves are no smaller if one packet alone needs much of it.
    if boxes.len() > call.settings.limits.boxes.max(4 * max_hits)
        && let Some(halves) = halves(packets)
    {
        return Staged::Halves(halves);
    }

    let mut rays = large_zeroed(packets.iter().map(|packet| packet.queries.len()).sum());
    let mut rest = rays.as_mut_slice();
    let slots: Vec<_> = (spread(packets.len(), STRETCH).flatten())
        .filter_map(|number| Some((number, rest.split_off_mut(..packets[number].queries.len())?)))
        .collect();
    slots.into_par_iter().with_min_len(256).for_each(|(number, slots)| {
        let hits = hits[number].min(boxes.len()) as u32;
        for (slot, query) in slots.iter_mut().zip(&queries[packets[number].queries.clone()]) {
            *slot = Query { hits, keep: round.request.keep(query.row, hits), ..*query };
        }
    });
    let pieces = Pieces::new(call, boxes.len(), max_hits);
    Staged::Whole(Scene { call, request: round.request, frame, boxes, pieces, rays })
}

/// Whether float32 is so coarse in this frame that rays would meet far more boxes than they need.
fn is_blurred(round: &Round<'_>, packets: &[Packet], frame: &Frame) -> bool {
    let needless_hits = |packet: &Packet| {
        let blurred = frame.blurred(packet.radius);
        if blurred <= 1.1 * packet.radius {
            return 0;
        }
        let hits = |width: f64| round.grid.hits(packet.bounds, width, 0.5 * width);
        packet.queries.len() * hits(blurred).saturating_sub(2 * hits(packet.radius))
    };
    let hits: usize =
        packets.par_iter().with_checkpoints().with_min_len(16).map(needless_hits).sum();
    round.costs.structure_pays(hits as f64, true)
}

/// Cuts across the middle of the longest side, which also separates a cloud from its outliers.
fn halves(packets: &[Packet]) -> Option<[Vec<Packet>; 2]> {
    let corners = Bounds::around(packets.iter().map(|packet| packet.bounds.min));
    let along = |at: Vec3| at.to_array()[corners.size().major_axis()];
    let is_low = |packet: &Packet| along(packet.bounds.min) < along(corners.centre());
    let (low, high): (Vec<_>, Vec<_>) = packets.iter().cloned().partition(is_low);
    (!low.is_empty() && !high.is_empty()).then_some([low, high])
}

impl Scene<'_> {
    /// Answers the queries whose radius is enough, and gives the others.
    pub fn search(mut self) -> Result<Vec<Query>> {
        let mut rays = std::mem::take(&mut self.rays);
        let mut unfinished = Vec::new();
        #[cfg(feature = "instruments")]
        if self.call.settings.instruments.scheduling == Some(false) {
            rays.par_sort_unstable_by_key(|query| query.row);
        }
        while !rays.is_empty() {
            let rests = trace(self.call, &self, &rays)?;
            rays.clear();
            for rest in rests {
                match rest {
                    Rest::Longer(query) => rays.push(query),
                    Rest::Wider(query) => unfinished.push(query),
                }
            }
        }
        Ok(unfinished)
    }
}

impl Tracing for Scene<'_> {
    type Ray = Query;
    type Rest = Rest;
    type Scratch = Scratch;
    const SHAPE: Shape = Shape::Point;

    fn pieces(&self) -> usize {
        self.pieces.count()
    }

    fn piece(&self, number: usize) -> Result<Arc<Structure>> {
        self.pieces.get(self.call, number, |place| {
            let (id, width) = self.boxes[place];
            let at = self.frame.position(self.request.sites.all[id as usize].at);
            ([at.map(|middle| middle - width), at.map(|middle| middle + width)], [Item { at, id }])
        })
    }

    fn needs(&self, query: &Query) -> (Keep, u32) {
        (query.keep, query.hits / self.pieces() as u32)
    }

    fn segment(&self, query: &Query) -> Segment {
        let origin = self.frame.position(query.at);
        let cutoff = self.frame.cutoff(query.radius);
        Segment { origin, span: RAY_SPAN, direction: RAY_DIRECTION, cutoff }
    }

    fn settle(&self, query: &Query, listed: Listed<'_>, scratch: &mut Scratch) -> Option<Rest> {
        self.request.settle(query, listed, &self.frame, scratch)
    }
}
