//! Keeps launches short. A kernel cannot be cancelled once it runs, and a desktop's watchdog resets a
//! GPU whose kernel takes 2 s.
//!
//! No estimate can bound a query's cost, so each kernel whose cost depends on the data reads the GPU's
//! clock (kernels/resumable.cuh). It stops after one time slice, even in the middle of a query, and is
//! launched again until all its warps have finished. That holds on a GPU of any speed.
//!
//! That takes a wait for each launch. So a batch runs to its end, and so does the work on a caller's
//! stream, unless the call is long or the GPU has a watchdog.

use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};
use nearfield_core::runtime::cancel::poll;

use super::transfer::Pinned;
use super::{Current, DeviceBuffer, Gpu, Launch, Result};
use crate::constants::{CLOCKS, SAVED_WORDS};
use crate::kernels::{Address, TimeSlice};

/// The size of the kernels' `Progress`.
const PROGRESS_BYTES: usize = 8;
/// The most warps of a costly kernel that a multiprocessor runs at once.
const RESIDENT_WARPS: usize = 32;

/// The variables of a suspended warp.
type Slot = [[u32; 32]; SAVED_WORDS];

/// What the warps of one launch share.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Tally {
    pub is_unfinished: u32,
    pub wanted_slots: u32,
    pub start_times: [u32; CLOCKS],
}

/// A word on the host that a kernel sets, so that a launch that finishes needs no copy.
struct Flag(Option<Pinned<u32>>, &'static Gpu);

impl Flag {
    fn new(current: &Current) -> Result<Self> {
        let idle = current.gpu.idle_flags.lock().unwrap_or_else(PoisonError::into_inner).pop();
        Ok(Self(Some(idle.map_or_else(|| Pinned::new(current, 1), Ok)?), current.gpu))
    }

    fn word(&self) -> *mut u32 {
        self.0.as_ref().expect("only dropping takes it").start
    }
}

impl Drop for Flag {
    /// A kernel that is still queued may set it for its next user, who then only reads the tally in vain.
    fn drop(&mut self) {
        self.1.idle_flags.lock().unwrap_or_else(PoisonError::into_inner).extend(self.0.take());
    }
}

/// Queues one launch of a resumable kernel.
pub trait Queue: Fn(Launch<'_>, TimeSlice) -> Result<()> {}
impl<F: Fn(Launch<'_>, TimeSlice) -> Result<()>> Queue for F {}

/// A resumable kernel, which has a state if it is timed.
pub struct Resumable(Option<Timed>);

impl Resumable {
    /// For launches with no more warps than this one. Memory that is `pooled` is for the call's stream.
    pub fn new(launch: Launch<'_>, pooled: bool) -> Result<Self> {
        if !launch.current.is_timed() || launch.items > 1 {
            return Ok(Self(None));
        }
        let allocate = if pooled { DeviceBuffer::pooled } else { DeviceBuffer::new };
        let records = allocate(launch.current, Timed::len_for(launch))?;
        let is_unfinished = Flag::new(launch.current)?;
        Ok(Self(Some(Timed { records, first_slots: None, is_unfinished })))
    }

    /// The address of the [`Tally`] of the latest launch, or zero.
    pub fn tally(&self) -> Address {
        self.0.as_ref().map_or(0, |timed| timed.records.address)
    }

    /// Queues the first launch.
    pub fn start(&self, launch: Launch<'_>, queue: impl Queue) -> Result<()> {
        let first = |slots| TimeSlice { is_first: 1, ..saving_to(slots) };
        match &self.0 {
            Some(timed) => timed.launch(launch, first(timed.first_slots.as_ref()), queue),
            None => queue(launch, first(None)),
        }
    }

    /// If the kernel is timed, waits for the first launch, and makes more until the work is done.
    /// Says whether it made any.
    pub fn finish(&self, launch: Launch<'_>, queue: impl Queue) -> Result<bool> {
        self.0.as_ref().map_or(Ok(false), |timed| timed.finish(launch, queue))
    }

    /// Has a kernel run to its end on the call's stream.
    pub fn run(launch: Launch<'_>, queue: impl Queue) -> Result<()> {
        let mut kernel = Self::new(launch, true)?;
        if let Some(timed) = &mut kernel.0 {
            let resident = RESIDENT_WARPS * launch.current.gpu.info.processors as usize;
            // They only save time, so a GPU that is full does without.
            timed.first_slots =
                DeviceBuffer::pooled(launch.current, launch.warp_count().min(resident)).ok();
        }
        kernel.start(launch, &queue)?;
        kernel.finish(launch, queue).map(drop)
    }
}

/// The state of a kernel between its launches.
struct Timed {
    /// The tally, and then the progress of each warp.
    records: DeviceBuffer<Tally>,
    /// For the first launch. Without them, the queries that it leaves unfinished start again.
    first_slots: Option<DeviceBuffer<Slot>>,
    is_unfinished: Flag,
}

impl Timed {
    fn len_for(launch: Launch<'_>) -> usize {
        1 + (launch.warp_count() * PROGRESS_BYTES).div_ceil(size_of::<Tally>())
    }

    fn launch(&self, launch: Launch<'_>, slice: TimeSlice, queue: impl Queue) -> Result<()> {
        assert!(Self::len_for(launch) <= self.records.len);
        let flag = self.is_unfinished.word();
        // SAFETY: the word is alive, and no launch that this has queued is unfinished.
        unsafe { flag.write_volatile(0) };
        self.records.clear(launch.stream, 1)?;
        let slice = TimeSlice {
            tally: self.records.address,
            progress: self.records.address_of(1),
            is_unfinished: flag as Address,
            nanoseconds: launch.current.gpu.time_slice_nanos(),
            ..slice
        };
        queue(launch, slice)
    }

    fn finish(&self, launch: Launch<'_>, queue: impl Queue) -> Result<bool> {
        let Launch { current, stream, .. } = launch;
        let mut saved = None::<DeviceBuffer<Slot>>;
        let mut is_resumed = false;
        stream.finish(current)?;
        // SAFETY: the word is alive.
        while unsafe { self.is_unfinished.word().read_volatile() } != 0 {
            let tally = self.records.value(current, 0)?;
            if tally.is_unfinished == 0 {
                break;
            }
            poll();
            // A warp that gets no slot loses its work. Slots only grow, so that cannot go on for ever.
            let wanted = tally.wanted_slots as usize;
            let last = saved.as_ref().or(self.first_slots.as_ref());
            let slots = last.map_or(0, |last| last.len).max(wanted + wanted / 4);
            let to_save = DeviceBuffer::pooled(current, slots)?;
            // The kernel's stream may be another than the pool's.
            current.finish()?;
            let from = last.map_or(0, |last| last.address);
            let slice = TimeSlice { saved: from, ..saving_to(Some(&to_save)) };
            self.launch(launch, slice, &queue).and(stream.finish(current))?;
            current.gpu.resumed_launches.fetch_add(1, Relaxed);
            saved = Some(to_save);
            is_resumed = true;
        }
        Ok(is_resumed)
    }
}

fn saving_to(slots: Option<&DeviceBuffer<Slot>>) -> TimeSlice {
    let (to_save, slots) = slots.map_or((0, 0), |slots| (slots.address, slots.len as u32));
    TimeSlice { to_save, slots, ..TimeSlice::zeroed() }
}

/// As `launch!`, for a kernel whose last parameter is a `TimeSlice`. See [`Resumable::run`].
macro_rules! run {
    ($current:expr, $module:ident::$kernel:ident, $threads:expr; $($argument:expr),+) => {
        $crate::driver::Resumable::run(
            $crate::driver::Launch::new($current, $threads),
            |launch: $crate::driver::Launch<'_>, slice| {
                $crate::kernels::$module::$kernel(launch, $($argument,)+ slice)
            },
        )
    };
}
pub(crate) use run;
