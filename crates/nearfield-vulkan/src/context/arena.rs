//! Typed arrays in buffers that are freed together.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use bytemuck::Pod;

use super::{Buffer, Context, Place};
use crate::driver::Result;
use crate::shaders::{In, Out, Pointer};

/// Smaller arrays share a buffer of this size, as a device grants few allocations.
const SLAB_BYTES: u64 = 1 << 16;
/// It suits every type, and acceleration structures.
const ALIGNMENT: u64 = 256;

/// A part of a buffer. It is valid for as long as its arena lives.
#[derive(Clone, Copy)]
pub struct Array<T> {
    pub buffer: vk::Buffer,
    pub offset: u64,
    pub address: vk::DeviceAddress,
    pub len: usize,
    /// Where the host sees the buffer, or zero.
    mapped: usize,
    values: PhantomData<fn() -> T>,
}

impl<T: Pod> Array<T> {
    pub fn bytes(self) -> u64 {
        (self.len * size_of::<T>()) as u64
    }

    pub fn part(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len);
        let skipped = (range.start * size_of::<T>()) as u64;
        Self {
            offset: self.offset + skipped,
            address: self.address + skipped,
            len: range.len(),
            ..self
        }
    }

    pub fn input(self) -> In<T> {
        Pointer(self.address, PhantomData)
    }

    pub fn output(self) -> Out<T> {
        Pointer(self.address, PhantomData)
    }

    /// The values of an array in [`Place::Host`].
    pub fn on_host(self) -> *mut [T] {
        assert!(self.mapped != 0);
        let start = std::ptr::with_exposed_provenance_mut(self.mapped + self.offset as usize);
        std::ptr::slice_from_raw_parts_mut(start, self.len)
    }
}

impl<T, const IS_WRITTEN: bool> Pointer<T, IS_WRITTEN> {
    /// The same array, as a shader sees it.
    pub fn cast<U, const WRITES: bool>(self) -> Pointer<U, WRITES> {
        Pointer(self.0, PhantomData)
    }
}

pub struct Arena {
    context: Arc<Context>,
    /// Each with the bytes that are in use.
    buffers: Vec<(Buffer, u64)>,
    /// The buffers before this one take no more arrays.
    first_open: usize,
}

impl Arena {
    pub fn new(context: &Arc<Context>) -> Self {
        Self { context: context.clone(), buffers: Vec::new(), first_open: 0 }
    }

    /// It starts with whatever was left in its memory.
    pub fn array<T: Pod>(&mut self, place: Place, len: usize) -> Result<Array<T>> {
        let bytes = (len as u64).saturating_mul(size_of::<T>() as u64).max(1);
        let has_room = |(buffer, used): &(Buffer, u64)| {
            buffer.raw.place == place && bytes <= buffer.raw.bytes - used
        };
        let shared = self.buffers[self.first_open..].iter().position(has_room);
        if shared.is_none() {
            self.buffers.push((Buffer::new(&self.context, place, bytes.max(SLAB_BYTES))?, 0));
        }
        let number = shared.map_or(self.buffers.len() - 1, |number| self.first_open + number);
        let (Buffer { raw, .. }, used) = &mut self.buffers[number];
        let offset =
            std::mem::replace(used, (*used + bytes).next_multiple_of(ALIGNMENT).min(raw.bytes));
        let mapped = raw.mapped.expose_provenance();
        Ok(Array {
            buffer: raw.handle,
            offset,
            address: raw.address + offset,
            len,
            mapped,
            values: PhantomData,
        })
    }

    pub fn holds<T>(&self, array: Array<T>) -> bool {
        self.buffers.iter().any(|(buffer, _)| buffer.raw.handle == array.buffer)
    }

    /// Has the next arrays start in buffers of their own, for [`Arena::split_off`].
    pub fn mark(&mut self) -> usize {
        self.first_open = self.buffers.len();
        self.first_open
    }

    /// The arrays since a mark.
    pub fn split_off(&mut self, mark: usize) -> Self {
        Self { buffers: self.buffers.split_off(mark), ..Self::new(&self.context) }
    }
}
