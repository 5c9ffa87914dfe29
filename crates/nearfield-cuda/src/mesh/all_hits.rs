//! All the hits of rays. A count pass and a fill pass list each ray's candidates, which are then
//! ranked, and those that count are kept.

use std::ops::Range;

use bytemuck::Zeroable;
use nearfield_core::backend::rays::{HIT_BYTES, HitRows, admit_hits};
use nearfield_core::backend::{DeviceError, DeviceErrorKind, Found};
use nearfield_core::runtime::memory::large_zeroed;
use nearfield_core::runtime::shortage::describe;

use super::Cuda;
use super::rays::RayChunk;
use crate::cloud::arrays::Totals;
use crate::constants::TEAM;
use crate::driver::{Current, DeviceBuffer, Result, fitting_chunks, launch, run};
use crate::kernels::rays::HitList;

/// The most candidates of a chunk. One ray never has more, as a mesh has no more faces.
const MAX_CANDIDATES: usize = 1 << 29;
/// Listing so many hits takes a moment, so they need not all be counted first.
const MAX_UNCOUNTED_HITS: usize = 1 << 24;

/// Hits, and the ray of each within its chunk.
pub(super) struct HitBuffers {
    pub distances: DeviceBuffer<f64>,
    pub faces: DeviceBuffer<u32>,
    pub rows: DeviceBuffer<u32>,
}

impl HitBuffers {
    /// They are zeros, and so valid even if the rays change between the passes.
    fn new(current: &Current, len: usize) -> Result<Self> {
        Ok(Self {
            distances: DeviceBuffer::filled(current, len, 0)?,
            faces: DeviceBuffer::filled(current, len, 0)?,
            rows: DeviceBuffer::filled(current, len, 0)?,
        })
    }

    fn view(&self) -> HitList {
        let Self { distances, faces, rows } = self;
        HitList { distances: distances.address, faces: faces.address, rows: rows.address }
    }
}

/// A chunk of rays with its hits, and the entries of the result that those are.
pub(super) struct HitChunk {
    pub rays: RayChunk,
    pub hits: HitBuffers,
    pub entries: Range<usize>,
}

/// The hits of all the rays of a call, in CSR form.
pub(super) struct ListedHits {
    pub offsets: DeviceBuffer<u64>,
    pub chunks: Vec<HitChunk>,
}

/// Fails unless the full result of so many hits fits on the GPU.
pub(super) fn admit_on_gpu(current: &Current, hits: u64) -> Result<()> {
    let bytes = u128::from(hits) * HIT_BYTES;
    if bytes <= current.free_bytes()? as u128 {
        return Ok(());
    }
    let size = describe(bytes);
    let message = format!(
        "cuda: the {hits} hits of the rays need {size}, more memory than is free on the GPU"
    );
    Err(DeviceError::new(DeviceErrorKind::OutOfMemory, message))
}

/// Turns the counts after the first value into running sums, and waits for their total.
fn accumulate(current: &Current, values: &DeviceBuffer<u64>) -> Result<usize> {
    // SAFETY: the values outlive the work that is queued here.
    let counts = unsafe { values.part(1..values.len) };
    let totals = Totals::of(current, &counts)?;
    totals.accumulate(current, &counts).map(|()| totals.entries)
}

impl Cuda {
    /// `rays` gives any chunk of the `len` rays. Before many hits are listed, all are counted, and
    /// `admit` may refuse their number.
    pub(super) fn list_hits(
        &self,
        current: &Current,
        len: usize,
        rays: impl Fn(Range<usize>) -> Result<RayChunk>,
        admit: impl Fn(u64) -> Result<()>,
    ) -> Result<ListedHits> {
        let offsets = DeviceBuffer::filled(current, len + 1, 0)?;
        let mut listed = ListedHits { offsets, chunks: Vec::new() };
        let chunk_len = 4 * self.chunk_len;
        let mut admission = None;
        let outcome = fitting_chunks(self.gpu, len, chunk_len, |rows| {
            let chunk = rays(rows.clone())?;
            let (starts, count) = self.count_candidates(current, &chunk)?;
            if admission.is_none() && listed.entries() + count > MAX_UNCOUNTED_HITS {
                let mut all = listed.entries() + count;
                fitting_chunks(self.gpu, len - rows.end, chunk_len, |later| {
                    let later = rays(rows.end + later.start..rows.end + later.end)?;
                    self.count_candidates(current, &later).map(|(_, count)| all += count)
                })?;
                admission = Some(admit(all as u64));
            }
            if let Some(Err(_)) = admission {
                // Not for lack of memory, which would only have the chunk halved.
                return Err(DeviceError::failed("refused"));
            }
            let ends = listed.offsets.address_of(rows.start + 1);
            let chunk =
                self.chunk_of_hits(current, chunk, (starts, count), listed.entries(), ends)?;
            listed.chunks.push(chunk);
            Ok(())
        });
        admission.unwrap_or(Ok(())).and(outcome).map(|()| listed)
    }

    /// Where the candidates of each thread start, and how many there are in all.
    fn count_candidates(
        &self,
        current: &Current,
        rays: &RayChunk,
    ) -> Result<(DeviceBuffer<u64>, usize)> {
        let threads = rays.origins.len * TEAM;
        let starts = DeviceBuffer::pooled(current, threads + 1)?;
        starts.clear(current.stream(), 1)?;
        // SAFETY: there is a count for each thread.
        unsafe {
            run!(current, rays::list_candidates, threads;
                self.surface.geometry.view, rays.view(), starts.address, HitList::zeroed())
        }?;
        let count = accumulate(current, &starts)?;
        Ok((starts, count))
    }

    /// Earlier chunks have the entries `before`. The end of each row goes to the address `ends`.
    fn chunk_of_hits(
        &self,
        current: &Current,
        rays: RayChunk,
        (starts, count): (DeviceBuffer<u64>, usize),
        before: usize,
        ends: u64,
    ) -> Result<HitChunk> {
        let (surface, len) = (self.surface.geometry.view, rays.origins.len);
        if count > MAX_CANDIDATES {
            let message = format!("cuda: {len} rays have {count} hits");
            return Err(DeviceError::new(DeviceErrorKind::OutOfMemory, message));
        }
        let list = HitBuffers::new(current, count)?;
        let order = DeviceBuffer::<u32>::filled(current, count, 0)?;
        let kept = DeviceBuffer::<u64>::filled(current, count + 1, 0)?;
        // SAFETY: the starts are those of these rays, and the arrays have room for their candidates.
        unsafe {
            run!(current, rays::list_candidates, len * TEAM;
                surface, rays.view(), starts.address, list.view())?;
            run!(current, rays::rank_candidates, count; surface, rays.view(), starts.address,
                list.view(), count as u32, order.address, kept.address_of(1))?;
        }
        let hits = HitBuffers::new(current, accumulate(current, &kept)?)?;
        // SAFETY: there is room for the hits that are kept, and an end for each ray.
        unsafe {
            launch!(current, rays::keep_candidates, count;
                list.view(), order.address, kept.address, count as u32, hits.view())?;
            launch!(current, rays::end_rows, len;
                starts.address, kept.address, len as u32, before as u64, ends)?;
        }
        Ok(HitChunk { rays, entries: before..before + hits.faces.len, hits })
    }
}

impl ListedHits {
    pub fn entries(&self) -> usize {
        self.chunks.last().map_or(0, |chunk| chunk.entries.end)
    }

    pub fn download(self, current: &Current) -> Result<HitRows> {
        let len = self.entries();
        admit_hits(len as u64)?;
        let mut found = Found { distance: large_zeroed(len), face: large_zeroed(len) };
        for HitChunk { hits, entries, .. } in &self.chunks {
            hits.distances.download(current, &mut found.distance[entries.clone()])?;
            hits.faces.download(current, &mut found.face[entries.clone()])?;
        }
        let mut offsets = large_zeroed(self.offsets.len);
        self.offsets.download(current, &mut offsets)?;
        Ok(HitRows { offsets, found })
    }
}
