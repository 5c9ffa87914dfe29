//! Traces rays, and hands each one's list of candidates to the host's threads.
//!
//! Rays are cut into slices whose lists fit the GPU, and a slice into launches that are short
//! enough. One slice is traced while the host settles the last.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use nearfield_core::runtime::cancel::checkpoint;
use nearfield_core::runtime::parallel::*;

use crate::context::{Buffer, Place, Shape};
use crate::driver::Result;
use crate::gpu::{Call, Limits};
use crate::structure::Structure;

/// A key that no item has.
pub const NO_CUTOFF: f32 = 1e30;
/// The work of a ray that meets no box, and of keeping an entry, in boxes met.
const RAY_WORK: u64 = 32;
const ENTRY_WORK: u64 = 4;

/// Where a ray runs, and the key above which it wants no item.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Segment {
    pub origin: [f32; 3],
    pub span: f32,
    pub direction: [f32; 3],
    pub cutoff: f32,
}

/// What a ray keeps of the items that are not rejected, and the entries that it has for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Zeroable)]
#[repr(u32)]
pub enum Keep {
    /// The items with the least keys. It needs at least one entry.
    Best(u32),
    All(u32),
}

impl Keep {
    /// For the next try of a ray that found `count` items, as a driver may repeat some.
    pub fn room_for(count: u32) -> Self {
        Self::All(count.saturating_add(count / 64))
    }

    fn capacity(self) -> u32 {
        let (Self::Best(capacity) | Self::All(capacity)) = self;
        capacity
    }
}

/// What a ray has found. An item may be listed more than once.
pub enum Listed<'a> {
    /// Every item that its cut-off lets through.
    All(&'a [u32]),
    /// Every item with a key below this one, and some others.
    Below(&'a [u32], f32),
    /// The number of items, which its list had no room for.
    Overflow(u32),
}

/// The items of a list, in order and once each.
pub fn distinct<'a>(items: &[u32], scratch: &'a mut Vec<u32>) -> &'a [u32] {
    items.clone_into(scratch);
    scratch.sort_unstable();
    scratch.dedup();
    scratch
}

/// A batch of rays: their structures and segments, and how the host settles their lists.
pub trait Tracing: Sync {
    /// What is known of a ray.
    type Ray: Send + Sync;
    /// What is left to do for a ray whose list proves no answer.
    type Rest: Send;
    /// Memory that a thread reuses from ray to ray.
    type Scratch: Default;
    const SHAPE: Shape;

    /// The number of structures that each ray passes.
    fn pieces(&self) -> usize;
    fn piece(&self, number: usize) -> Result<Arc<Structure>>;
    /// What a ray keeps, and the most boxes that it may meet in one piece.
    fn needs(&self, ray: &Self::Ray) -> (Keep, u32);
    fn segment(&self, ray: &Self::Ray) -> Segment;
    fn settle(
        &self,
        ray: &Self::Ray,
        listed: Listed<'_>,
        scratch: &mut Self::Scratch,
    ) -> Option<Self::Rest>;
}

// These three have the layouts of launch.glsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Ray {
    segment: Segment,
    first: u32,
    capacity: u32,
    keeps_best: u32,
    unused: u32,
}

/// A list's final cut-off, and the items that it met.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    cutoff: f32,
    count: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Launch {
    structure_and_items: [u64; 2],
    rays: u64,
    headers: u64,
    heaps: u64,
    ids: u64,
    is_first_piece: u32,
    is_last_piece: u32,
}

const RAY_BYTES: u64 = size_of::<Ray>() as u64;
const HEADER_BYTES: u64 = size_of::<Header>() as u64;

/// Rays that are on the GPU together.
struct Slice<'a, T: Tracing> {
    rays: &'a [T::Ray],
    entries: usize,
    sent: Buffer,
    /// The headers, and then the lists.
    fetched: Buffer,
}

/// Traces each ray once. Gives what is left to do, in the order of the rays.
pub fn trace<T: Tracing>(call: Call<'_>, work: &T, mut rays: &[T::Ray]) -> Result<Vec<T::Rest>> {
    if work.pieces() == 0 {
        let settle = |scratch: &mut T::Scratch, ray| work.settle(ray, Listed::All(&[]), scratch);
        return Ok(rays.par_iter().map_init(Default::default, settle).flatten_iter().collect());
    }
    let mut budget = LaunchBudget::new(call.settings.limits.hits_per_launch);
    let (mut rests, mut traced) = (Vec::new(), None::<Slice<'_, T>>);
    while !rays.is_empty() || traced.is_some() {
        let is_last = rays.is_empty();
        let launch = || Slice::take(call, work, &mut rays)?.launch(call, work, &mut budget);
        let (next, ()) = rayon::join(
            || (!is_last).then(launch).transpose(),
            || traced.iter().for_each(|slice| rests.extend(slice.settle(work))),
        );
        traced = next?;
    }
    Ok(rests)
}

impl<'a, T: Tracing> Slice<'a, T> {
    /// Takes as many of the first rays as fit, and writes them for the GPU.
    fn take(call: Call<'_>, work: &T, all: &mut &'a [T::Ray]) -> Result<Self> {
        let Limits { rays: max_rays, entries: max_entries, .. } = call.settings.limits;
        let mut firsts = Vec::new();
        let mut entries = 0;
        for ray in all.iter().take(max_rays) {
            let end = entries + work.needs(ray).0.capacity() as usize;
            if end > max_entries && !firsts.is_empty() {
                break;
            }
            firsts.push(entries as u32);
            entries = end;
        }
        let rays;
        (rays, *all) = all.split_at(firsts.len());
        let len = rays.len() as u64;
        let mut sent = Buffer::new(call.context, Place::Host, len * RAY_BYTES)?;
        let fetched =
            Buffer::new(call.context, Place::Host, len * HEADER_BYTES + 4 * entries as u64)?;
        let slots = sent.write(0, rays.len()).par_iter_mut();
        slots.zip(rays).zip(firsts).with_min_len(1024).for_each(|((slot, ray), first)| {
            let keep = work.needs(ray).0;
            let keeps_best = matches!(keep, Keep::Best(_)).into();
            let segment = work.segment(ray);
            *slot = Ray { segment, first, capacity: keep.capacity(), keeps_best, unused: 0 };
        });
        Ok(Self { rays, entries, sent, fetched })
    }

    fn launch(self, call: Call<'_>, work: &T, budget: &mut LaunchBudget) -> Result<Self> {
        let context = call.context;
        let len = self.rays.len();
        let pipeline = context.pipeline(T::SHAPE)?;
        let ray_bytes = len as u64 * RAY_BYTES;
        let ids_at = len as u64 * HEADER_BYTES;
        let list_bytes = ids_at + 4 * self.entries as u64;
        let has_heaps = self.rays.iter().any(|ray| matches!(work.needs(ray).0, Keep::Best(_)));
        let rays = Buffer::new(context, Place::Gpu, ray_bytes)?;
        let lists = Buffer::new(context, Place::Gpu, list_bytes)?;
        let heaps =
            Buffer::new(context, Place::Gpu, if has_heaps { 8 * self.entries as u64 } else { 0 })?;
        let effort = |ray| {
            let (keep, hits) = work.needs(ray);
            RAY_WORK + u64::from(hits) + ENTRY_WORK * u64::from(keep.capacity().min(hits))
        };
        for piece in 0..work.pieces() {
            let structure = work.piece(piece)?;
            let is_last_piece = piece + 1 == work.pieces();
            let mut first = 0;
            while first < len {
                checkpoint();
                let (count, effort) = budget.take(self.rays[first..].iter().map(effort));
                let arguments = Launch {
                    structure_and_items: structure.addresses(),
                    rays: rays.raw.address + first as u64 * RAY_BYTES,
                    headers: lists.raw.address + first as u64 * HEADER_BYTES,
                    heaps: heaps.raw.address,
                    ids: lists.raw.address + ids_at,
                    is_first_piece: (piece == 0).into(),
                    is_last_piece: is_last_piece.into(),
                };
                // SAFETY: the buffers have room for these rays and their capacities, to which the
                // shaders keep, and all live until the submission is over.
                let time = context.submit("trace rays", |commands| unsafe {
                    if piece == 0 && first == 0 {
                        commands.copy(&self.sent, 0..ray_bytes, &rays);
                        commands.barrier();
                    }
                    pipeline.launch(commands, bytemuck::bytes_of(&arguments), count as u32);
                    if is_last_piece && first + count == len {
                        commands.barrier();
                        commands.copy(&lists, 0..list_bytes, &self.fetched);
                    }
                })?;
                budget.record(effort, time);
                first += count;
                #[cfg(feature = "instruments")]
                call.settings.instruments.count_launch(count, time);
            }
        }
        Ok(self)
    }

    fn settle(&self, work: &T) -> Vec<T::Rest> {
        let len = self.rays.len();
        let ids = self.fetched.read::<u32>(len as u64 * HEADER_BYTES, self.entries);
        let lists =
            self.sent.read::<Ray>(0, len).par_iter().zip(self.fetched.read::<Header>(0, len));
        let settle = |scratch: &mut T::Scratch, (ray, (sent, header)): (_, (&Ray, &Header))| {
            checkpoint();
            let ids = &ids[sent.first as usize..][..header.count.min(sent.capacity) as usize];
            let is_cut = header.count == sent.capacity || header.cutoff < sent.segment.cutoff;
            let listed = match sent.keeps_best {
                0 if header.count > sent.capacity => Listed::Overflow(header.count),
                1 if is_cut => Listed::Below(ids, header.cutoff),
                _ => Listed::All(ids),
            };
            work.settle(ray, listed, scratch)
        };
        // A task's rays are about as many as 16,000 entries allow, and no more than 256.
        let together = ((len << 14) / self.entries.max(1)).clamp(1, 256);
        let all = self.rays.par_iter().zip(lists).with_min_len(together);
        all.map_init(Default::default, settle).flatten_iter().collect()
    }
}

/// The time that a launch should take. A desktop's watchdog resets a GPU that is busy for 2 s.
const TARGET_TIME: Duration = Duration::from_millis(200);
/// Rays that follow may be harder than their estimates say, so a launch grows by no more.
const MAX_GROWTH: f64 = 4.0;

/// Cuts `len` places into stretches, and gives them in an order of which any part is spread over
/// the whole. Rays in this order make each launch a fair sample, whose time foretells the next.
pub fn spread(len: usize, stretch: usize) -> impl Iterator<Item = Range<usize>> {
    let slots = len.div_ceil(stretch).next_power_of_two();
    let start = move |slot: usize| slot.reverse_bits().rotate_left(slots.ilog2()) * stretch;
    (0..slots)
        .map(start)
        .filter(move |&start| start < len)
        .map(move |start| start..len.min(start + stretch))
}

/// The work that the next launch may have, in boxes met.
pub struct LaunchBudget {
    /// The work that is safe on a slow GPU. If so small a launch is slow, the cause is one long
    /// ray, and a smaller launch would not help.
    floor: u64,
    allowed: u64,
}

impl LaunchBudget {
    pub fn new(floor: u64) -> Self {
        Self { floor, allowed: floor }
    }

    /// The number of rays for the next launch, at least one, and their work.
    pub fn take(&self, mut works: impl Iterator<Item = u64>) -> (usize, u64) {
        let mut rays = 1;
        let mut total = works.next().unwrap_or(0);
        while let Some(work) = works.next().filter(|work| total + work <= self.allowed) {
            (rays, total) = (rays + 1, total + work);
        }
        (rays, total)
    }

    pub fn record(&mut self, work: u64, time: Duration) {
        let fits = (work as f64 * TARGET_TIME.div_duration_f64(time).min(MAX_GROWTH)) as u64;
        // A launch that was short for lack of rays says nothing against a larger one.
        self.allowed = fits.max(if time < TARGET_TIME / 2 { self.allowed } else { self.floor });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stretches_are_spread_and_cover_all() {
        assert_eq!(Vec::from_iter(spread(45, 10)), [0..10, 40..45, 20..30, 10..20, 30..40]);
        assert_eq!([0, 1].map(|len| spread(len, 10).count()), [0, 1]);
    }

    #[test]
    fn launches_follow_the_time_within_their_bounds() {
        let mut budget = LaunchBudget::new(1000);
        assert_eq!(budget.take([5000, 1].into_iter()), (1, 5000));
        assert_eq!(budget.take([400; 9].into_iter()), (2, 800));
        let mut after = |work, time| {
            budget.record(work, time);
            budget.allowed
        };
        assert_eq!(after(1000, Duration::ZERO), 4000);
        assert_eq!(after(10, TARGET_TIME / 100), 4000);
        assert_eq!(after(4000, 2 * TARGET_TIME), 2000);
        assert_eq!(after(2000, 99 * TARGET_TIME), 1000);
    }
}
