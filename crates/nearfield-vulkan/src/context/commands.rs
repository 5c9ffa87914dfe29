//! Records commands, submits them and waits.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};
use bytemuck::Pod;

use super::{Array, Context};
use crate::driver::{Result, lock};

/// The most steps of a submission that are timed.
const MAX_STAMPS: u32 = 256;
/// A fence is polled for this long, as waking a thread takes as long as a short job.
const SPIN: Duration = Duration::from_millis(2);

/// What one submission needs.
#[derive(Default)]
pub struct Recorder {
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    fence: vk::Fence,
    stamps: vk::QueryPool,
    /// The queue of its last submission.
    queue: usize,
}

impl Recorder {
    /// Makes what it does not have yet, and starts a recording.
    fn begin(&mut self, context: &Context, is_timed: bool) -> Result<(), vk::Result> {
        let Context { device, info, .. } = context;
        // SAFETY: this thread has the recorder to itself, and its last submission is over.
        unsafe {
            if self.pool == vk::CommandPool::null() {
                let pool =
                    vk::CommandPoolCreateInfo::default().queue_family_index(info.queue_family);
                self.pool = device.create_command_pool(&pool, None)?;
                let one = vk::CommandBufferAllocateInfo::default().command_buffer_count(1);
                self.commands = device.allocate_command_buffers(&one.command_pool(self.pool))?[0];
                self.fence = device.create_fence(&vk::FenceCreateInfo::default(), None)?;
            }
            if is_timed && self.stamps == vk::QueryPool::null() {
                let pool = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP);
                self.stamps = device.create_query_pool(&pool.query_count(MAX_STAMPS), None)?;
            }
            device.reset_fences(&[self.fence])?;
            device.reset_command_pool(self.pool, vk::CommandPoolResetFlags::empty())?;
            let once = vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT;
            let begin = vk::CommandBufferBeginInfo::default().flags(once);
            device.begin_command_buffer(self.commands, &begin)?;
            if is_timed {
                device.cmd_reset_query_pool(self.commands, self.stamps, 0, MAX_STAMPS);
            }
        }
        Ok(())
    }

    fn submit(&mut self, context: &Context) -> Result<(), vk::Result> {
        self.queue = context.turn.fetch_add(1, Relaxed) % context.queues.len();
        let commands = [self.commands];
        let submission = vk::SubmitInfo::default().command_buffers(&commands);
        // SAFETY: the recording has begun, and the queue is locked while it is used.
        unsafe {
            context.device.end_command_buffer(self.commands)?;
            context.device.queue_submit(
                *lock(&context.queues[self.queue]),
                &[submission],
                self.fence,
            )
        }
    }

    fn wait(&self, context: &Context) -> Result<(), vk::Result> {
        let start = Instant::now();
        loop {
            // A software driver needs the core.
            let spins = !context.info.is_software() && start.elapsed() < SPIN;
            let timeout = if spins { 0 } else { u64::MAX };
            // SAFETY: the fence was submitted.
            match unsafe { context.device.wait_for_fences(&[self.fence], true, timeout) } {
                Err(vk::Result::TIMEOUT) => std::hint::spin_loop(),
                outcome => return outcome,
            }
        }
    }

    /// # Safety
    /// Its last submission must be over.
    pub(super) unsafe fn destroy(self, context: &Context) {
        // SAFETY: as promised. Null handles are allowed.
        unsafe {
            context.device.destroy_fence(self.fence, None);
            context.device.destroy_query_pool(self.stamps, None);
            context.device.destroy_command_pool(self.pool, None);
        }
    }
}

/// A recording.
pub struct Commands<'a> {
    pub context: &'a Context,
    pub handle: vk::CommandBuffer,
    /// If it is timed, the pool and the names of the steps so far.
    stamps: Option<(vk::QueryPool, RefCell<Vec<&'static str>>)>,
}

impl Commands<'_> {
    /// Has all that follows, the host included, wait for what came before and see its writes.
    pub fn barrier(&self) {
        let after = Access::MEMORY_READ | Access::MEMORY_WRITE | Access::HOST_READ;
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(Access::MEMORY_WRITE)
            .dst_access_mask(after);
        let (from, to) = (Stage::ALL_COMMANDS, Stage::ALL_COMMANDS | Stage::HOST);
        let flags = vk::DependencyFlags::empty();
        let device = &self.context.device;
        // SAFETY: the recording has begun.
        unsafe { device.cmd_pipeline_barrier(self.handle, from, to, flags, &[barrier], &[], &[]) };
    }

    /// # Safety
    /// Both arrays must outlive the submission.
    pub unsafe fn copy<T: Pod>(&self, from: Array<T>, to: Array<T>) {
        assert_eq!(from.len, to.len);
        let region =
            vk::BufferCopy { src_offset: from.offset, dst_offset: to.offset, size: to.bytes() };
        if to.len > 0 {
            // SAFETY: as promised.
            unsafe {
                self.context.device.cmd_copy_buffer(self.handle, from.buffer, to.buffer, &[region])
            };
        }
    }

    /// # Safety
    /// The array must outlive the submission.
    pub unsafe fn fill<T: Pod>(&self, array: Array<T>, word: u32) {
        let device = &self.context.device;
        if array.len > 0 {
            // SAFETY: as promised.
            unsafe {
                device.cmd_fill_buffer(self.handle, array.buffer, array.offset, array.bytes(), word)
            };
        }
    }

    /// Notes when a step has ended, if the submission is timed.
    pub fn stamp(&self, name: &'static str) {
        let Some((pool, names)) = &self.stamps else { return };
        let number = names.borrow().len() as u32;
        if number < MAX_STAMPS {
            names.borrow_mut().push(name);
            let device = &self.context.device;
            // SAFETY: the recording has begun by resetting the pool.
            unsafe {
                device.cmd_write_timestamp(self.handle, Stage::BOTTOM_OF_PIPE, *pool, number)
            };
        }
    }
}

/// Commands that the GPU has been given. Dropping it waits for them.
pub struct Submission {
    context: Arc<Context>,
    recorder: Option<Recorder>,
    names: Vec<&'static str>,
}

impl Context {
    /// Gives the GPU what `record` says.
    pub fn submit(
        self: &Arc<Self>,
        is_timed: bool,
        record: impl FnOnce(&Commands<'_>),
    ) -> Result<Submission> {
        let mut recorder = lock(&self.spare_recorders).pop().unwrap_or_default();
        let is_timed = is_timed && self.info.tick_seconds > 0.0;
        let outcome = recorder.begin(self, is_timed).and_then(|()| {
            let stamps = is_timed.then(|| (recorder.stamps, RefCell::default()));
            let commands = Commands { context: self, handle: recorder.commands, stamps };
            commands.stamp("");
            record(&commands);
            commands.barrier();
            recorder.submit(self)?;
            Ok(commands.stamps.map_or(Vec::new(), |(_, names)| names.into_inner()))
        });
        match outcome {
            Ok(names) => Ok(Submission { context: self.clone(), recorder: Some(recorder), names }),
            Err(code) => {
                self.discard(recorder);
                Err(self.failed("launch the shaders")(code))
            }
        }
    }

    fn discard(&self, recorder: Recorder) {
        // SAFETY: the queue is locked. Once it is idle or lost, nothing uses the recorder.
        unsafe {
            let queue = lock(&self.queues[recorder.queue]);
            let _ = self.device.queue_wait_idle(*queue);
            recorder.destroy(self);
        }
    }
}

impl Submission {
    /// Gives the time of each step that was timed.
    pub fn wait(mut self) -> Result<Vec<(&'static str, Duration)>> {
        self.end()
    }

    fn end(&mut self) -> Result<Vec<(&'static str, Duration)>> {
        let Some(recorder) = self.recorder.take() else { return Ok(Vec::new()) };
        let context = &*self.context;
        let mut ticks = vec![0u64; self.names.len()];
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        let outcome = recorder.wait(context).and_then(|()| match ticks.is_empty() {
            true => Ok(()),
            // SAFETY: so many stamps were written.
            false => unsafe {
                context.device.get_query_pool_results(recorder.stamps, 0, &mut ticks, flags)
            },
        });
        if let Err(code) = outcome {
            context.discard(recorder);
            return Err(context.failed("run the shaders")(code));
        }
        lock(&context.spare_recorders).push(recorder);
        let time = |pair: &[u64]| {
            Duration::from_secs_f64(
                pair[1].saturating_sub(pair[0]) as f64 * context.info.tick_seconds,
            )
        };
        Ok(self.names.iter().skip(1).copied().zip(ticks.windows(2).map(time)).collect())
    }
}

impl Drop for Submission {
    fn drop(&mut self) {
        // The next call finds a lost device.
        let _ = self.end();
    }
}
