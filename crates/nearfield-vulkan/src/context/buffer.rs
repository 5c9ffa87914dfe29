//! Memory on the GPU, and on the host for transfers. Allocating is slow, so buffers are reused.

use std::sync::Arc;

use ash::vk::{self, BufferUsageFlags as Usage, MemoryPropertyFlags as Property};
use nearfield_core::backend::{DeviceError, DeviceErrorKind};

use super::Context;
use crate::driver::{self, Result, lock};

/// The bytes of spare buffers that are kept, in each place.
const KEPT_BYTES: u64 = 1 << 30;

/// Where a buffer is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Gpu,
    Host,
    /// A pipeline's shader records, which the host writes once.
    Records,
}

impl Place {
    fn usage(self, traces_rays: bool) -> Usage {
        let transfers = Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::SHADER_DEVICE_ADDRESS;
        match self {
            Self::Gpu => {
                let building = Usage::ACCELERATION_STRUCTURE_STORAGE_KHR
                    | Usage::ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR;
                let computing = transfers | Usage::STORAGE_BUFFER | Usage::INDIRECT_BUFFER;
                if traces_rays { computing | building } else { computing }
            }
            Self::Host => transfers,
            Self::Records => transfers | Usage::SHADER_BINDING_TABLE_KHR,
        }
    }

    /// The properties that its memory must have, and those that it should have.
    fn properties(self) -> [Property; 2] {
        let mapped = Property::HOST_VISIBLE | Property::HOST_COHERENT;
        match self {
            Self::Gpu => [Property::empty(), Property::DEVICE_LOCAL],
            Self::Host => [mapped, mapped | Property::HOST_CACHED],
            Self::Records => [mapped, mapped | Property::DEVICE_LOCAL],
        }
    }
}

/// A buffer with memory of its own.
#[derive(Clone, Copy)]
pub struct Allocation {
    pub handle: vk::Buffer,
    pub address: vk::DeviceAddress,
    memory: vk::DeviceMemory,
    pub(super) place: Place,
    pub(super) bytes: u64,
    /// Where the host sees it, or null.
    pub(super) mapped: *mut u8,
}

// SAFETY: a mapping is valid on every thread, and its users answer for their reads and writes.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Allocation {
    pub(super) fn new(context: &Context, place: Place, bytes: u64) -> Result<Self> {
        let failed = context.failed("allocate a buffer");
        if bytes > context.info.largest_buffer {
            let [needed, most] =
                [bytes, context.info.largest_buffer].map(|bytes| bytes as f64 / 1e6);
            let cause = format!(
                "vulkan: an array of {needed:.1} MB exceeds this GPU's limit of {most:.1} MB for one buffer; use auto or cpu, or work in parts"
            );
            return Err(DeviceError::new(DeviceErrorKind::OutOfMemory, cause));
        }
        let description = vk::BufferCreateInfo::default()
            .size(bytes)
            .usage(place.usage(context.info.traces_rays));
        // SAFETY: the size is not zero, and the device has the features for these uses.
        let handle =
            unsafe { context.device.create_buffer(&description, None) }.map_err(&failed)?;
        let memory = vk::DeviceMemory::null();
        let mapped = std::ptr::null_mut();
        let mut new = Self { handle, address: 0, memory, place, bytes, mapped };
        // SAFETY: nothing else knows the buffer yet.
        new.bind(context).map_err(failed).inspect_err(|_| unsafe { new.destroy(context) })?;
        Ok(new)
    }

    fn bind(&mut self, Context { device, memory, .. }: &Context) -> Result<(), vk::Result> {
        // SAFETY: the buffer is of this device.
        let needs = unsafe { device.get_buffer_memory_requirements(self.handle) };
        // Of the types that have some properties, drivers list the plainest first.
        let first_with = |properties| {
            (0..memory.memory_type_count).find(|&kind| {
                let has = memory.memory_types[kind as usize].property_flags;
                needs.memory_type_bits >> kind & 1 == 1 && has.contains(properties)
            })
        };
        let kind = self.place.properties().into_iter().rev().find_map(first_with);
        let mut flags =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let request = (vk::MemoryAllocateInfo::default().allocation_size(needs.size))
            .memory_type_index(kind.ok_or(vk::Result::ERROR_FEATURE_NOT_PRESENT)?)
            .push_next(&mut flags);
        // SAFETY: the memory is of the type and the size that the buffer needs, and is its alone.
        unsafe {
            self.memory = device.allocate_memory(&request, None)?;
            device.bind_buffer_memory(self.handle, self.memory, 0)?;
            let which = vk::BufferDeviceAddressInfo::default().buffer(self.handle);
            self.address = device.get_buffer_device_address(&which);
            if self.place != Place::Gpu {
                let flags = vk::MemoryMapFlags::empty();
                self.mapped = device.map_memory(self.memory, 0, vk::WHOLE_SIZE, flags)?.cast();
            }
        }
        Ok(())
    }

    /// # Safety
    /// Nothing may use it any more.
    pub(super) unsafe fn destroy(&self, context: &Context) {
        // SAFETY: as promised. Freeing no memory is allowed.
        unsafe {
            context.device.destroy_buffer(self.handle, None);
            context.device.free_memory(self.memory, None);
        }
    }
}

impl Context {
    pub fn free_spare_buffers(&self) {
        // SAFETY: a spare buffer has no user.
        lock(&self.spare_buffers).drain(..).for_each(|spare| unsafe { spare.destroy(self) });
    }
}

/// A buffer that becomes a spare when it is dropped. It starts with whatever was left in it.
pub struct Buffer {
    pub raw: Allocation,
    pub context: Arc<Context>,
}

impl Buffer {
    /// A buffer of at least so many bytes, which are more than three.
    pub fn new(context: &Arc<Context>, place: Place, bytes: u64) -> Result<Self> {
        let spare = {
            let mut spares = lock(&context.spare_buffers);
            let suits = |spare: &Allocation| {
                spare.place == place && (bytes..bytes.saturating_mul(2)).contains(&spare.bytes)
            };
            let best = (0..spares.len()).filter(|&at| suits(&spares[at]));
            best.min_by_key(|&at| spares[at].bytes).map(|at| spares.remove(at))
        };
        // Few sizes, so that the next request is likely to fit.
        let rounded = bytes.checked_next_multiple_of(1 << (bytes.ilog2() - 2)).unwrap_or(bytes);
        let rounded = rounded.min(context.info.largest_buffer).max(bytes);
        let raw = spare.map_or_else(|| Allocation::new(context, place, rounded), Ok)?;
        Ok(Self { raw, context: context.clone() })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if driver::is_forked() {
            return;
        }
        let mut spares = lock(&self.context.spare_buffers);
        let place = self.raw.place;
        spares.push(self.raw);
        let mut kept: u64 =
            spares.iter().filter(|spare| spare.place == place).map(|spare| spare.bytes).sum();
        let is_excess = |oldest: &mut Allocation| {
            let is_excess = oldest.place == place && kept > KEPT_BYTES;
            kept -= if is_excess { oldest.bytes } else { 0 };
            is_excess
        };
        // SAFETY: a spare buffer has no user.
        spares.extract_if(.., is_excess).for_each(|spare| unsafe { spare.destroy(&self.context) });
    }
}
