//! Streams: our own, those of callers, and the order in which memory that they share is freed.
//!
//! Work on our shared stream is waited for before a call returns. Work on a caller's stream is only
//! queued, and may be captured in a CUDA graph. A buffer that lives within one call is freed on that
//! call's stream. Any other is freed on a stream of its own, which first waits for a fence at the
//! end of every call so far.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use nearfield_core::backend::DeviceError;

use super::api::{self, DriverError, Handle, failed, output};
use super::gpu::Context;
use super::{Gpu, Result};

/// A queue of work on a GPU.
pub struct Stream(pub(crate) Handle, &'static Gpu);

// SAFETY: any thread may use a stream.
unsafe impl Send for Stream {}

impl Stream {
    pub fn new(context: &Context) -> Result<Self> {
        // SAFETY: the pointer is to a live handle.
        let stream = output(|new| unsafe { api::cuStreamCreate(new, api::STREAM_NON_BLOCKING) });
        stream.map(|stream| Self(stream, context.gpu)).map_err(failed("create a stream"))
    }

    /// Waits for all that is queued.
    pub fn finish(&self, current: &Current) -> Result<()> {
        current.check_may_wait()?;
        // SAFETY: the stream is alive.
        unsafe { api::cuStreamSynchronize(self.0) }.map_err(failed("finish its work"))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is alive, and is not used again.
        self.1.release(|| unsafe {
            api::cuStreamSynchronize(self.0).and(api::cuStreamDestroy_v2(self.0))
        });
    }
}

#[derive(Clone, Copy)]
struct Call {
    number: u64,
    gpu: usize,
    stream: Handle,
    is_capturing: bool,
}

thread_local! {
    /// The calls that this thread is in, innermost last.
    static CALLS: RefCell<Vec<Call>> = const { RefCell::new(Vec::new()) };
}

/// A call on one stream of a GPU, whose context is current on this thread while this lives.
pub struct Current {
    pub(crate) gpu: &'static Gpu,
    call: Call,
    stream: ManuallyDrop<Stream>,
    /// The caller's stream; `None` on the shared one.
    pub(crate) callers_stream: Option<usize>,
    is_long: Cell<bool>,
    pub(crate) context: Context,
}

impl Gpu {
    /// Starts a call on the shared stream.
    pub fn enter(&'static self) -> Result<Current> {
        self.enter_on(None)
    }

    /// Starts a call on a caller's stream, if there is one. Within a call on the same stream, it is
    /// part of that.
    pub fn enter_on(&'static self, callers_stream: Option<usize>) -> Result<Current> {
        static LATEST: AtomicU64 = AtomicU64::new(0);
        let context = self.context()?;
        let stream = callers_stream.map_or(self.shared().stream.0, |handle| handle as Handle);
        // SAFETY: the caller keeps its stream alive.
        let ask = || output(|status| unsafe { api::cuStreamIsCapturing(stream, status) });
        let status = callers_stream.map_or(Ok(0), |_| ask()).map_err(failed("use the stream"))?;
        let call = CALLS.with_borrow_mut(|calls| {
            let outer = calls.iter().find(|call| (call.gpu, call.stream) == (self.number, stream));
            let number = outer.map_or_else(|| LATEST.fetch_add(1, Relaxed), |call| call.number);
            let call = Call { number, gpu: self.number, stream, is_capturing: status != 0 };
            calls.push(call);
            call
        });
        let stream = ManuallyDrop::new(Stream(stream, self));
        Ok(Current { gpu: self, call, stream, callers_stream, is_long: false.into(), context })
    }

    /// Frees pooled memory that a call has allocated.
    ///
    /// # Safety
    /// No more work may be queued on it.
    pub(super) unsafe fn free(&'static self, address: u64, call: u64) {
        // SAFETY: the caller answers for the address.
        let free = |stream| unsafe { api::cuMemFreeAsync(address, stream) };
        match CALLS.try_with(|calls| calls.borrow().last().copied()) {
            // Its context is current, and making it so again would take longer than the rest.
            Ok(Some(own)) if own.number == call => _ = free(own.stream),
            _ => self.release(|| free(self.stream_to_free(call)?)),
        }
    }

    fn stream_to_free(&self, call: u64) -> Result<Handle, DriverError> {
        let calls = CALLS.try_with(|calls| calls.borrow().clone()).unwrap_or_default();
        if let Some(own) = calls.iter().find(|own| own.number == call) {
            return Ok(own.stream);
        }
        let fences = &self.shared().fences;
        calls
            .iter()
            .filter(|call| call.gpu == self.number)
            .try_for_each(|call| fences.set(call))?;
        fences.passed()
    }
}

impl Current {
    /// The stream of the call's work.
    pub(crate) fn stream(&self) -> &Stream {
        &self.stream
    }

    pub(super) fn number(&self) -> u64 {
        self.call.number
    }

    /// Waits for all that is queued on the call's stream.
    pub fn finish(&self) -> Result<()> {
        self.stream.finish(self)
    }

    /// Waits unless the stream is the caller's.
    pub(crate) fn hand_over(&self) -> Result<()> {
        if self.callers_stream.is_some() { Ok(()) } else { self.finish() }
    }

    pub(crate) fn is_capturing(&self) -> bool {
        self.call.is_capturing
    }

    /// Has this call wait for its kernels even on a caller's stream, so that it can be cancelled.
    pub(crate) fn set_long(&self, is_long: bool) {
        self.is_long.set(is_long);
    }

    /// Whether long kernels stop after a time slice, which takes a wait to find out.
    pub(crate) fn is_timed(&self) -> bool {
        let must_stop = self.gpu.info.has_watchdog || self.is_long.get();
        self.callers_stream.is_none() || (must_stop && !self.is_capturing())
    }

    /// A wait would spoil the caller's capture, so it is refused first.
    pub(crate) fn check_may_wait(&self) -> Result<()> {
        if self.is_capturing() {
            return Err(DeviceError::unsupported(
                "cuda: this call needs an answer from the GPU, so it cannot be captured in a CUDA \
                 graph; build the index before the capture, and ask for results of a fixed shape",
            ));
        }
        Ok(())
    }

    /// Has the graph that is being captured own something. A thread of the driver drops it,
    /// on which it must not call CUDA.
    pub fn keep_with_graph(&self, owner: Box<dyn Any + Send>) -> Result<()> {
        unsafe extern "C" fn release(owner: *mut c_void) {
            // SAFETY: this is the box from below, and the driver calls this once.
            drop(unsafe { Box::from_raw(owner.cast::<Box<dyn Any + Send>>()) });
        }
        if !self.is_capturing() {
            return Ok(());
        }
        let null = std::ptr::null_mut::<c_void>();
        let owner = Box::into_raw(Box::new(owner)).cast();
        // SAFETY: the stream is capturing, so it has a graph, which takes the one reference.
        unsafe {
            output(|graph| {
                api::cuStreamGetCaptureInfo_v2(self.call.stream, &mut 0, &mut 0, graph, null, null)
            })
            .and_then(|graph| {
                let object = output(|new| {
                    api::cuUserObjectCreate(new, owner, release, 1, api::NO_DESTRUCTOR_SYNC)
                })?;
                api::cuGraphRetainUserObject(graph, object, 1, api::MOVE_USER_OBJECT)
            })
        }
        .map_err(failed("give the index to the graph"))
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        let is_outermost = CALLS.with_borrow_mut(|calls| {
            let is_own = |call: &Call| call.number == self.call.number;
            calls.iter().rposition(is_own).map(|own| calls.remove(own));
            !calls.iter().any(is_own)
        });
        if is_outermost {
            // This only fails when the context is lost, and its work with it.
            let _ = self.gpu.shared().fences.set(&self.call);
        }
    }
}

/// The ends of the calls that the stream for freeing has not waited for yet.
pub struct Fences {
    freeing: Stream,
    /// Events, each with the stream that it was last recorded on, or `None` if it is spare.
    events: Mutex<Vec<(Handle, Option<Handle>)>>,
}

impl Fences {
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self { freeing: Stream::new(context)?, events: Mutex::default() })
    }

    /// Puts a fence behind all that a call has queued. Captured work has not been queued.
    fn set(&self, call: &Call) -> Result<(), DriverError> {
        if call.is_capturing {
            return Ok(());
        }
        let mut events = self.events.lock().unwrap_or_else(PoisonError::into_inner);
        let on = |stream| events.iter().position(|event| event.1 == stream);
        let at = on(Some(call.stream)).or_else(|| on(None)).unwrap_or(events.len());
        // SAFETY: the stream is alive during its call, and the events live for good.
        unsafe {
            if at == events.len() {
                events.push((output(|new| api::cuEventCreate(new, api::EVENT_UNTIMED))?, None));
            }
            events[at].1 = Some(call.stream);
            api::cuEventRecord(events[at].0, call.stream)
        }
    }

    /// The stream for freeing, once it waits for all the fences.
    fn passed(&self) -> Result<Handle, DriverError> {
        let mut events = self.events.lock().unwrap_or_else(PoisonError::into_inner);
        for (event, stream) in events.iter_mut() {
            if stream.take().is_some() {
                // SAFETY: both live for good.
                unsafe { api::cuStreamWaitEvent(self.freeing.0, *event, 0) }?;
            }
        }
        Ok(self.freeing.0)
    }
}
