//! Records commands, submits them and waits.

use std::time::{Duration, Instant};

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};

use super::{Buffer, Context};
use crate::driver::{Result, lock};

/// What one thread needs for a submission.
#[derive(Default)]
pub struct Recorder {
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    fence: vk::Fence,
}

impl Recorder {
    /// Makes what it does not have yet, and starts a recording.
    fn begin(&mut self, Context { device, info, .. }: &Context) -> Result<(), vk::Result> {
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
            device.reset_fences(&[self.fence])?;
            device.reset_command_pool(self.pool, vk::CommandPoolResetFlags::empty())?;
            let once = vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT;
            let begin = vk::CommandBufferBeginInfo::default().flags(once);
            device.begin_command_buffer(self.commands, &begin)
        }
    }

    fn finish(&self, context: &Context) -> Result<(), vk::Result> {
        let commands = [self.commands];
        let submission = vk::SubmitInfo::default().command_buffers(&commands);
        // SAFETY: the recording has begun, and the queue is locked while it is used.
        unsafe {
            context.device.end_command_buffer(self.commands)?;
            let queue = lock(&context.queue);
            context.device.queue_submit(*queue, &[submission], self.fence)?;
            drop(queue);
            context.device.wait_for_fences(&[self.fence], true, u64::MAX)
        }
    }

    /// # Safety
    /// Its last submission must be over.
    pub(super) unsafe fn destroy(self, context: &Context) {
        // SAFETY: as promised. Null handles are allowed.
        unsafe {
            context.device.destroy_fence(self.fence, None);
            context.device.destroy_command_pool(self.pool, None);
        }
    }
}

/// A recording.
pub struct Commands<'a> {
    pub context: &'a Context,
    pub handle: vk::CommandBuffer,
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

    /// Copies some `bytes` of one buffer to the start of another.
    ///
    /// # Safety
    /// Both must be large enough, and outlive the submission.
    pub unsafe fn copy(&self, from: &Buffer, bytes: std::ops::Range<u64>, to: &Buffer) {
        let region =
            vk::BufferCopy::default().src_offset(bytes.start).size(bytes.end - bytes.start);
        let device = &self.context.device;
        // SAFETY: as promised.
        unsafe { device.cmd_copy_buffer(self.handle, from.raw.handle, to.raw.handle, &[region]) };
    }
}

impl Context {
    /// Has the GPU do what `record` says. Gives the time from submitting it to its end.
    pub fn submit(
        &self,
        action: &'static str,
        record: impl FnOnce(&Commands<'_>),
    ) -> Result<Duration> {
        let mut recorder = lock(&self.spare_recorders).pop().unwrap_or_default();
        let outcome = recorder.begin(self).and_then(|()| {
            let commands = Commands { context: self, handle: recorder.commands };
            record(&commands);
            commands.barrier();
            let start = Instant::now();
            recorder.finish(self).map(|()| start.elapsed())
        });
        if outcome.is_ok() {
            lock(&self.spare_recorders).push(recorder);
        } else {
            // SAFETY: the queue is locked. Once it is idle or lost, nothing uses the recorder.
            unsafe {
                let queue = lock(&self.queue);
                let _ = self.device.queue_wait_idle(*queue);
                recorder.destroy(self);
            }
        }
        outcome.map_err(self.failed(action))
    }
}
