//! One structure's worth of a search: some packets, a frame around them, and the sites they need.

use std::sync::Arc;

use nearfield_core::cloud::largest_square;
use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::runtime::cancel::Checkpoints;
use nearfield_core::runtime::memory::large_zeroed;
use rayon::prelude::*;

use super::frame::Frame;
use super::occupancy::{Claims, Region, gap, spot};
use super::partition::{Packet, Round};
use super::request::{Ask, Question, Rest, Scratch};
use crate::context::Shape;
use crate::driver::Failure;
use crate::gpu::Call;
use crate::structure::{Item, Pieces, Structure};
use crate::trace::{Course, Keep, Listed, Tracing, spread, trace};

/// A ray is far shorter than a box's margin, and slanted so that no box test divides by zero.
const RAY_SPAN: f32 = 1.0 / (1 << 26) as f32;
const RAY_DIRECTION: [f32; 3] = [1.0; 3];
/// The packets whose rays stay together in a launch.
const STRETCH: usize = 64;

pub struct Scene<'a> {
    call: Call<'a>,
    question: &'a Question<'a>,
    frame: Frame,
    /// Each site's number, and the half-width of its box.
    boxes: Vec<(u32, f32)>,
    pieces: Pieces,
    rays: Vec<Ask>,
}

/// A scene, or the two halves of packets that should not share one.
pub enum Staged<'a> {
    Whole(Scene<'a>),
    Halves([Vec<Packet>; 2]),
}

pub fn stage<'a>(round: &Round<'a>, asks: &[Ask], packets: &[Packet]) -> Staged<'a> {
    let call = round.call;
    let bounds = packets.iter().fold(Bounds::EMPTY, |all, packet| all.union(packet.bounds));
    let radius = packets.iter().fold(0.0, |most, packet| packet.radius.max(most));
    let frame = Frame::new(bounds, radius);
    if is_blurred(round, packets, &frame)
        && let Some(halves) = halves(packets)
    {
        return Staged::Halves(halves);
    }

    let (claims, width) = (Claims::new(round.census), frame.blurred(radius));
    let claim = |&Packet { bounds, radius, clearance, .. }: &Packet| {
        // Far from the cloud, a ball only just dips into it.
        let grain = radius - clearance;
        claims.add(&Region { bounds, radius, width, grain }, frame.width(radius))
    };
    let hits: Vec<usize> =
        packets.par_iter().with_checkpoints().with_min_len(16).map(claim).collect();
    let (sites, limit_sq) = (&round.question.sites.all, largest_square(radius));
    // A cell may reach far out of the frame.
    let is_near = |&site: &usize| gap(&bounds, &spot(sites[site].at)).length_sq() <= limit_sq;
    let boxes: Vec<_> = (claims.runs().into_par_iter().with_min_len(256))
        .flat_map_iter(|(run, width)| run.filter(is_near).map(move |site| (site as u32, width)))
        .collect();
    let most_hits = hits.iter().copied().max().unwrap_or(0);
    // Halves are no smaller if one packet alone needs much of it.
    if boxes.len() > call.settings.limits.boxes.max(4 * most_hits)
        && let Some(halves) = halves(packets)
    {
        return Staged::Halves(halves);
    }

    let mut rays = large_zeroed(packets.iter().map(|packet| packet.asks.len()).sum());
    let mut rest = rays.as_mut_slice();
    let slots: Vec<_> = (spread(packets.len(), STRETCH).flatten())
        .filter_map(|number| Some((number, rest.split_off_mut(..packets[number].asks.len())?)))
        .collect();
    slots.into_par_iter().with_min_len(256).for_each(|(number, slots)| {
        let hits = hits[number].min(boxes.len()) as u32;
        for (slot, ask) in slots.iter_mut().zip(&asks[packets[number].asks.clone()]) {
            *slot = Ask { hits, keep: round.question.keep(ask.row, hits), ..*ask };
        }
    });
    let pieces = Pieces::new(call, boxes.len(), most_hits);
    Staged::Whole(Scene { call, question: round.question, frame, boxes, pieces, rays })
}

/// Whether float32 is so coarse in this frame that rays would meet far more boxes than they need.
fn is_blurred(round: &Round<'_>, packets: &[Packet], frame: &Frame) -> bool {
    let needless_hits = |packet: &Packet| {
        let blurred = frame.blurred(packet.radius);
        if blurred <= 1.1 * packet.radius {
            return 0;
        }
        let hits = |width: f64| round.census.hits(packet.bounds, width, 0.5 * width);
        packet.asks.len() * hits(blurred).saturating_sub(2 * hits(packet.radius))
    };
    let hits: usize =
        packets.par_iter().with_checkpoints().with_min_len(16).map(needless_hits).sum();
    round.costs.structure_pays(hits as f64, true)
}

/// Cuts across the middle of the longest side, which also parts a bulk from its strays.
fn halves(packets: &[Packet]) -> Option<[Vec<Packet>; 2]> {
    let corners = Bounds::around(packets.iter().map(|packet| packet.bounds.min));
    let along = |at: Vec3| at.to_array()[corners.size().major_axis()];
    let is_low = |packet: &Packet| along(packet.bounds.min) < along(corners.centre());
    let (low, high): (Vec<_>, Vec<_>) = packets.iter().cloned().partition(is_low);
    (!low.is_empty() && !high.is_empty()).then_some([low, high])
}

impl Scene<'_> {
    /// Answers the queries whose radius is enough, and gives the others.
    pub fn search(mut self) -> Result<Vec<Ask>, Failure> {
        let (mut rays, mut unfinished) = (std::mem::take(&mut self.rays), Vec::new());
        #[cfg(feature = "instruments")]
        if self.call.settings.instruments.scheduling == Some(false) {
            rays.par_sort_unstable_by_key(|ask| ask.row);
        }
        while !rays.is_empty() {
            let rests = trace(self.call, &self, &rays)?;
            rays.clear();
            for rest in rests {
                match rest {
                    Rest::Longer(ask) => rays.push(ask),
                    Rest::Wider(ask) => unfinished.push(ask),
                }
            }
        }
        Ok(unfinished)
    }
}

impl Tracing for Scene<'_> {
    type Ray = Ask;
    type Rest = Rest;
    type Scratch = Scratch;
    const SHAPE: Shape = Shape::Point;

    fn pieces(&self) -> usize {
        self.pieces.count()
    }

    fn piece(&self, number: usize) -> Result<Arc<Structure>, Failure> {
        self.pieces.get(self.call, number, |place| {
            let (id, width) = self.boxes[place];
            let at = self.frame.position(self.question.sites.all[id as usize].at);
            ([at.map(|middle| middle - width), at.map(|middle| middle + width)], [Item { at, id }])
        })
    }

    fn needs(&self, ask: &Ask) -> (Keep, u32) {
        (ask.keep, ask.hits / self.pieces() as u32)
    }

    fn course(&self, ask: &Ask) -> Course {
        let (origin, cutoff) = (self.frame.position(ask.at), self.frame.cutoff(ask.radius));
        Course { origin, span: RAY_SPAN, direction: RAY_DIRECTION, cutoff }
    }

    fn settle(&self, ask: &Ask, listed: Listed<'_>, scratch: &mut Scratch) -> Option<Rest> {
        self.question.settle(ask, listed, &self.frame, scratch)
    }
}
