//! The library's version and threads, and the machine's devices and memory.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::num::NonZeroUsize;

use nearfield::{Device, IndexOptions};
use nearfield_core::runtime::threads::Threads;

use crate::status::{Outcome, answer, bad_argument, guard, nearfield_status, required};

/// What answers queries. Every device gives the same bits.
pub type nearfield_device = i32;
/// For each call, what should be fastest with its start-up counted.
pub const NEARFIELD_DEVICE_AUTO: nearfield_device = 0;
/// The processor's cores.
pub const NEARFIELD_DEVICE_CPU: nearfield_device = 1;
/// The first NVIDIA GPU that the driver shows. Arrays stay in the host's memory.
pub const NEARFIELD_DEVICE_CUDA: nearfield_device = 2;
/// Every query against every face or point, on the CPU: slow, and right by definition.
pub const NEARFIELD_DEVICE_BRUTE: nearfield_device = 3;
/// A GPU of any make, through Vulkan: distances, neighbours, rays and inside tests.
pub const NEARFIELD_DEVICE_VULKAN: nearfield_device = 4;

const DEVICES: [(nearfield_device, Device); 5] = [
    (NEARFIELD_DEVICE_AUTO, Device::Auto),
    (NEARFIELD_DEVICE_CPU, Device::Cpu),
    (NEARFIELD_DEVICE_CUDA, Device::Cuda),
    (NEARFIELD_DEVICE_BRUTE, Device::Brute),
    (NEARFIELD_DEVICE_VULKAN, Device::Vulkan),
];

/// The value that a code stands for in a table of constants.
pub fn decode<T: Copy>(table: &[(i32, T)], code: i32, name: &str) -> Outcome<T> {
    table.iter().find(|entry| entry.0 == code).map(|entry| entry.1).ok_or_else(|| {
        let prefix = name.to_uppercase();
        bad_argument(format!("{name} must be a NEARFIELD_{prefix}_ constant, not {code}"))
    })
}

pub fn encode<T: PartialEq>(table: &[(i32, T)], value: T) -> i32 {
    table.iter().find(|entry| entry.1 == value).expect("each value has a constant").0
}

pub fn device_code(device: Device) -> nearfield_device {
    encode(&DEVICES, device)
}

pub fn index_options(device: nearfield_device, threads: usize) -> Outcome<IndexOptions> {
    let device = decode(&DEVICES, device, "device")?;
    Ok(IndexOptions::default().device(device).threads(NonZeroUsize::new(threads)))
}

/// The version of the library that is linked, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// A device of this machine, or the reason that there is none of a kind.
#[repr(C)]
pub struct nearfield_device_status {
    /// The kind.
    device: nearfield_device,
    /// Whether asking for that kind uses this device.
    available: bool,
    /// What it is, or why it is not available.
    description: [c_char; 512],
}

/// Lists the CPU, and each GPU that CUDA or Vulkan shows: the first `capacity` in `list`, and their
/// full number in `out`. This starts their drivers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nearfield_devices(
    list: *mut nearfield_device_status,
    capacity: usize,
    out: Option<&mut MaybeUninit<usize>>,
) -> nearfield_status {
    answer(out, || {
        required((capacity == 0 || !list.is_null()).then_some(()), "list")?;
        let all = nearfield::devices();
        for (at, status) in all.iter().enumerate().take(capacity) {
            let mut description = [0; _];
            let room = status.description.char_indices().map(|(at, sign)| at + sign.len_utf8());
            let len = room.take_while(|&end| end < description.len()).last().unwrap_or(0);
            let bytes = status.description.bytes().take(len);
            description.iter_mut().zip(bytes).for_each(|(to, byte)| *to = byte as c_char);
            let device = device_code(status.device);
            let available = status.available;
            // SAFETY: the caller vouches for `capacity` entries.
            unsafe {
                list.add(at).write(nearfield_device_status { device, available, description })
            };
        }
        Ok(all.len())
    })
}

/// Fails unless there is room for arrays of so many bytes. A system may grant more than it has, and
/// end the process when the pages are touched.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_check_memory(bytes: u64) -> nearfield_status {
    guard(|| {
        Ok(nearfield::admit_memory(bytes.into(), format_args!("the results"), "ask in parts")?)
    })
}

/// Ends the threads that no call is using, and waits for them. A later call starts them again.
/// Nothing needs this but a leak checker, which would take their memory for lost.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_stop_threads() {
    guard(|| {
        Threads::stop_idle();
        // Rayon's queues keep a record of each ended thread until three epochs have passed.
        (0..4).for_each(|_| crossbeam_epoch::pin().flush());
        Ok(())
    });
}
