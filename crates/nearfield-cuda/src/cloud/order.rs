//! Sorts points along the curve on the GPU, with the kernels of build.cu.

use std::ffi::CStr;

use bytemuck::{Pod, Zeroable};
use nearfield_core::backend::DeviceError;
use nearfield_core::bvh::order::CROWD;
use nearfield_core::geometry::Vec3;

use crate::constants::{MEMBERS_A_THREAD, SORT_TILE};
use crate::driver::gpu::Current;
use crate::driver::memory::DeviceBuffer;
use crate::driver::module::{BUILD, Kernel};

/// The bits of a cell number on each axis. With one more for unusable points, five passes sort them.
const AXIS_BITS: u32 = 13;
const DIGITS: usize = 256;

/// `Point` in bvh.cuh, and `Crowd` in build.cu.
pub type Point = [u64; 4];
type Crowd = [u64; 7];

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Histogram {
    members: u32,
    crowds: u32,
    non_finite: u32,
    has_heaps: u32,
    /// Whether some crowd of this round is more than one point, over and over.
    has_spread: u32,
    padding: u32,
}

#[repr(C)]
struct Round {
    points: u64,
    order: u64,
    copies: u64,
    keys: u64,
    indices: u64,
    crowds: u64,
    next_crowds: u64,
    histogram: u64,
    crowd_count: u32,
    members: u32,
    axis_bits: u32,
    is_first: u32,
}

#[repr(C)]
struct Pass {
    keys: u64,
    indices: u64,
    sorted_keys: u64,
    sorted_indices: u64,
    counts: u64,
    len: u32,
    tiles: u32,
    shift: u32,
    padding: u32,
}

#[repr(C)]
struct Gather {
    points: u64,
    order: u64,
    copies: u64,
    sorted: u64,
    len: u32,
    finite: u32,
}

/// Queues a kernel of build.cu on the shared stream.
///
/// # Safety
/// `view` must be the kernel's parameter, with arrays of the pool that are as long as it says.
pub unsafe fn launch<T>(
    current: &Current,
    name: &CStr,
    threads: usize,
    view: &T,
) -> Result<(), DeviceError> {
    // SAFETY: the caller answers for the view, and the pool frees in the order of this stream.
    unsafe {
        current.stream().launch(
            BUILD.kernel(current, name)?,
            threads,
            [std::ptr::from_ref(view).cast()],
        )
    }
}

/// Points in the order of the curve, with the unusable ones last.
pub struct Sorted {
    /// Filled up to whole leaves.
    pub points: DeviceBuffer<Point>,
    pub len: usize,
    pub finite: usize,
    /// Whether there are more than [`CROWD`] copies of some point.
    pub has_heaps: bool,
}

impl Sorted {
    pub fn new(current: &Current, points: &DeviceBuffer<Vec3>) -> Result<Self, DeviceError> {
        let len = points.len;
        let (order, copies) =
            (DeviceBuffer::pooled(current, len)?, DeviceBuffer::pooled(current, len)?);
        let histogram =
            if len > 0 { sort(current, points, &order, &copies)? } else { Histogram::default() };
        let sorted = Self {
            points: DeviceBuffer::pooled(current, len.next_multiple_of(32))?,
            len,
            finite: len - histogram.non_finite as usize,
            has_heaps: histogram.has_heaps != 0,
        };
        let gather = Gather {
            points: points.address,
            order: order.address,
            copies: if sorted.has_heaps { copies.address } else { 0 },
            sorted: sorted.points.address,
            len: len as u32,
            finite: sorted.finite as u32,
        };
        // SAFETY: each array has `len` values, and the sorted one whole leaves.
        unsafe { launch(current, c"gather_points", len, &gather) }?;
        Ok(sorted)
    }
}

/// Fills `order` with the indices of some points, and `copies` too if the tally has heaps.
fn sort(
    current: &Current,
    points: &DeviceBuffer<Vec3>,
    order: &DeviceBuffer<u32>,
    copies: &DeviceBuffer<u32>,
) -> Result<Histogram, DeviceError> {
    let (len, stream) = (points.len, current.stream());
    let keys = DeviceBuffer::<u64>::pooled(current, 2 * len)?;
    let indices = DeviceBuffer::<u32>::pooled(current, 2 * len)?;
    let counts = DeviceBuffer::<u32>::pooled(current, DIGITS * (len.div_ceil(SORT_TILE) + 1))?;
    let on_gpu = DeviceBuffer::<Histogram>::pooled(current, 1)?;
    let mut crowds = DeviceBuffer::<Crowd>::pooled(current, 1)?;
    crowds.clear(stream, 1)?;

    let (mut histogram, mut is_first) =
        (Histogram { members: len as u32, crowds: 1, ..Histogram::default() }, true);
    while histogram.crowds > 0 {
        let members = histogram.members as usize;
        let next_crowds = DeviceBuffer::pooled(current, members / (CROWD + 1))?;
        let number_bits = histogram.crowds.next_power_of_two().ilog2().max(1);
        let mut round = Round {
            points: points.address,
            order: order.address,
            copies: copies.address,
            keys: keys.address,
            indices: indices.address,
            crowds: crowds.address,
            next_crowds: next_crowds.address,
            histogram: on_gpu.address,
            crowd_count: histogram.crowds,
            members: histogram.members,
            axis_bits: AXIS_BITS.min((64 - number_bits) / 3),
            is_first: is_first.into(),
        };
        let mut read_histogram = || {
            let mut latest = [Histogram::default()];
            on_gpu.download(current, &mut latest)?;
            let [Histogram { non_finite, has_heaps, .. }] = latest;
            histogram = Histogram {
                non_finite: non_finite.max(histogram.non_finite),
                has_heaps: has_heaps | histogram.has_heaps,
                ..latest[0]
            };
            Ok::<_, DeviceError>(histogram)
        };
        on_gpu.clear(stream, 1)?;
        // SAFETY: there is room for all the points as members, and for as many crowds as they form.
        unsafe {
            launch(current, c"bound_crowds", members.div_ceil(32 * MEMBERS_A_THREAD) * 32, &round)?;
            launch(current, c"code_members", members, &round)?;
            if !is_first && read_histogram()?.has_spread == 0 {
                break;
            }
            let mut spare = (keys.address_of(len), indices.address_of(len));
            for shift in (0..3 * round.axis_bits + number_bits).step_by(8) {
                sort_digit(current, &mut round, &mut spare, counts.address, shift)?;
            }
            launch(current, c"place_members", members, &round)?;
        }
        if read_histogram()?.crowds > 0 && is_first {
            copies.clear(stream, len)?;
        }
        (crowds, is_first) = (next_crowds, false);
    }
    Ok(histogram)
}

/// Sorts the round's keys and indices into the spare arrays, and swaps the two.
///
/// # Safety
/// As for [`launch`].
unsafe fn sort_digit(
    current: &Current,
    round: &mut Round,
    spare: &mut (u64, u64),
    counts: u64,
    shift: u32,
) -> Result<(), DeviceError> {
    let tiles = (round.members as usize).div_ceil(SORT_TILE);
    let pass = Pass {
        keys: round.keys,
        indices: round.indices,
        sorted_keys: spare.0,
        sorted_indices: spare.1,
        counts,
        len: round.members,
        tiles: tiles as u32,
        shift,
        padding: 0,
    };
    for (name, blocks) in
        [(c"count_digits", tiles), (c"sum_digits", DIGITS), (c"move_digits", tiles)]
    {
        // SAFETY: the caller answers for the arrays.
        unsafe { launch(current, name, blocks * Kernel::BLOCK, &pass) }?;
    }
    ((round.keys, round.indices), *spare) = (*spare, (round.keys, round.indices));
    Ok(())
}
