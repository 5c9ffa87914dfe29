//! Memory on the GPU, and on the host for transfers. Allocating is slow, so buffers are reused.

use std::sync::Arc;

use ash::vk::{self, BufferUsageFlags as Usage, MemoryPropertyFlags as Property};
use bytemuck::Pod;

use super::Context;
use crate::driver::{self, Result, lock};

/// The bytes of spare buffers that are kept, in each place.
const KEPT_BYTES: u64 = 1 << 30;
const MIN_BYTES: u64 = 1 << 12;

/// Where a buffer is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Gpu,
    Host,
    /// A pipeline's shader records, which the host writes once.
    Records,
}

impl Place {
    fn usage(self) -> Usage {
        let transfers = Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::SHADER_DEVICE_ADDRESS;
        match self {
            Self::Gpu => {
                let building = Usage::ACCELERATION_STRUCTURE_STORAGE_KHR
                    | Usage::ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR;
                transfers | building | Usage::STORAGE_BUFFER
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
    place: Place,
    bytes: u64,
    /// Where the host sees it, or null.
    pub(super) mapped: *mut u8,
}

// SAFETY: a mapping is valid on every thread, and `Buffer` lends it out by Rust's rules.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Allocation {
    pub(super) fn new(context: &Context, place: Place, bytes: u64) -> Result<Self> {
        let failed = context.failed("allocate a buffer");
        if bytes > context.info.largest_buffer {
            return Err(failed(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY));
        }
        let description = vk::BufferCreateInfo::default().size(bytes).usage(place.usage());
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
    /// A buffer of at least so many bytes.
    pub fn new(context: &Arc<Context>, place: Place, bytes: u64) -> Result<Self> {
        let bytes = bytes.max(MIN_BYTES);
        let spare = {
            let mut spares = lock(&context.spare_buffers);
            let suits = |spare: &Allocation| {
                spare.place == place && (bytes..4 * bytes).contains(&spare.bytes)
            };
            let best = (0..spares.len()).filter(|&at| suits(&spares[at]));
            best.min_by_key(|&at| spares[at].bytes).map(|at| spares.remove(at))
        };
        // Few sizes, so that the next request is likely to fit.
        let rounded = bytes.next_multiple_of(bytes.next_power_of_two() / 4);
        let raw = spare.map_or_else(|| Allocation::new(context, place, rounded), Ok)?;
        Ok(Self { raw, context: context.clone() })
    }

    fn part<T>(&self, offset: u64, len: usize) -> *mut T {
        let end = offset + (len * size_of::<T>()) as u64;
        let start = self.raw.mapped.wrapping_add(offset as usize).cast::<T>();
        assert!(!self.raw.mapped.is_null() && end <= self.raw.bytes && start.is_aligned());
        start
    }

    /// Some values of a buffer on the host.
    pub fn read<T: Pod>(&self, offset: u64, len: usize) -> &[T] {
        // SAFETY: the range is mapped and aligned, and the GPU uses a buffer only during a
        // submission, which its owner waits for.
        unsafe { std::slice::from_raw_parts(self.part(offset, len), len) }
    }

    /// Some values of a buffer on the host, to be written.
    pub fn write<T: Pod>(&mut self, offset: u64, len: usize) -> &mut [T] {
        // SAFETY: as above, and the buffer is borrowed mutably.
        unsafe { std::slice::from_raw_parts_mut(self.part(offset, len), len) }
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
