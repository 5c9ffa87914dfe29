//! The real driver with one fault put in. Each test opens a device of its own on it.

use std::ffi::{CStr, c_char};
use std::mem::transmute;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use ash::vk;
use nearfield_core::backend::DeviceResult;
use nearfield_core::geometry::LARGEST_COORDINATE;
use nearfield_vulkan::{Arithmetic, Gpu, instance};

/// No allocation exceeds `MAX_ALLOCATION_BYTES`.
pub const LITTLE_MEMORY: u8 = 0;
/// The device is lost when `WAITS_BEFORE_LOSS` has run down.
pub const LOSS: u8 = 1;
/// The compiler makes a product of each float64 quotient.
pub const WRONG_QUOTIENT: u8 = 2;
/// It makes a sum of each difference of integers.
pub const WRONG_INTEGERS: u8 = 3;
/// It makes zero of the largest coordinate, which only the searches have.
pub const WRONG_CONSTANT: u8 = 4;
/// The GPU has neither float64 nor any extension.
pub const PLAIN: u8 = 5;
pub const NO_INT64: u8 = 6;
/// A buffer has at most `SMALL_BUFFER_BYTES`.
pub const SMALL_BUFFERS: u8 = 7;
/// A device cannot be opened with any of the extensions that it offers.
pub const BROKEN_RAYS: u8 = 8;

pub const SMALL_BUFFER_BYTES: u64 = 4 << 20;
pub static MAX_ALLOCATION_BYTES: AtomicU64 = AtomicU64::new(u64::MAX);
pub static DENIED_ALLOCATIONS: AtomicU64 = AtomicU64::new(0);
pub static WAITS_BEFORE_LOSS: AtomicI64 = AtomicI64::new(-1);

pub fn open<const FAULT: u8>() -> DeviceResult<Arc<Gpu>> {
    let real = instance()?;
    let mut first = ash::InstanceFnV1_0 {
        get_device_proc_addr: device_function::<FAULT>,
        ..real.fp_v1_0().clone()
    };
    if FAULT == PLAIN {
        first.enumerate_device_extension_properties = no_extensions;
    }
    if FAULT == BROKEN_RAYS {
        first.create_device = create_plain_device;
    }
    let second = ash::InstanceFnV1_1 {
        get_physical_device_features2: features::<FAULT>,
        get_physical_device_properties2: properties::<FAULT>,
        ..real.fp_v1_1().clone()
    };
    let faulty =
        ash::Instance::from_parts_1_3(real.handle(), first, second, real.fp_v1_3().clone());
    Gpu::open(
        &faulty,
        if FAULT == WRONG_INTEGERS { Arithmetic::Integers } else { Arithmetic::Checked },
    )
}

unsafe extern "system" fn no_extensions(
    _: vk::PhysicalDevice,
    _: *const c_char,
    count: *mut u32,
    _: *mut vk::ExtensionProperties,
) -> vk::Result {
    // SAFETY: the caller passes a place for the count.
    unsafe { *count = 0 };
    vk::Result::SUCCESS
}

unsafe extern "system" fn create_plain_device(
    gpu: vk::PhysicalDevice,
    request: *const vk::DeviceCreateInfo<'_>,
    callbacks: *const vk::AllocationCallbacks<'_>,
    device: *mut vk::Device,
) -> vk::Result {
    // SAFETY: the arguments are valid for the driver's function.
    unsafe {
        match (*request).enabled_extension_count {
            0 => (instance().unwrap().fp_v1_0().create_device)(gpu, request, callbacks, device),
            _ => vk::Result::ERROR_INITIALIZATION_FAILED,
        }
    }
}

unsafe extern "system" fn features<const FAULT: u8>(
    gpu: vk::PhysicalDevice,
    all: *mut vk::PhysicalDeviceFeatures2<'_>,
) {
    // SAFETY: the arguments are valid for the driver's function.
    unsafe {
        (instance().unwrap().fp_v1_1().get_physical_device_features2)(gpu, all);
        (*all).features.shader_float64 &= u32::from(FAULT != PLAIN);
        (*all).features.shader_int64 &= u32::from(FAULT != NO_INT64);
    }
}

unsafe extern "system" fn properties<const FAULT: u8>(
    gpu: vk::PhysicalDevice,
    all: *mut vk::PhysicalDeviceProperties2<'_>,
) {
    type General<'a> = vk::PhysicalDeviceMaintenance3Properties<'a>;
    // SAFETY: the arguments are valid for the driver's function, and a structure has the type that it names.
    unsafe {
        (instance().unwrap().fp_v1_1().get_physical_device_properties2)(gpu, all);
        let mut next = all.cast::<vk::BaseOutStructure<'_>>();
        while FAULT == SMALL_BUFFERS && !next.is_null() {
            if (*next).s_type == General::default().s_type {
                (*next.cast::<General<'_>>()).max_memory_allocation_size = SMALL_BUFFER_BYTES;
            }
            next = (*next).p_next;
        }
    }
}

/// # Safety
/// The device must be open.
unsafe fn driver_function(device: vk::Device, name: &CStr) -> vk::PFN_vkVoidFunction {
    // SAFETY: as promised.
    unsafe { instance().unwrap().get_device_proc_addr(device, name.as_ptr()) }
}

/// A `vkGetDeviceProcAddr` that gives one of the faulty functions, and else the driver's.
unsafe extern "system" fn device_function<const FAULT: u8>(
    device: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the caller passes an open device and a C string, and casts back to the name's type.
    unsafe {
        let name = CStr::from_ptr(name);
        let faulty = match (name.to_bytes(), FAULT) {
            (b"vkAllocateMemory", LITTLE_MEMORY) => allocate_memory as *const (),
            (b"vkWaitForFences", LOSS) => wait_for_fences as *const (),
            (b"vkCreateShaderModule", _) => create_shader_module::<FAULT> as *const (),
            _ => return driver_function(device, name),
        };
        transmute::<*const (), vk::PFN_vkVoidFunction>(faulty)
    }
}

unsafe extern "system" fn allocate_memory(
    device: vk::Device,
    request: *const vk::MemoryAllocateInfo<'_>,
    callbacks: *const vk::AllocationCallbacks<'_>,
    memory: *mut vk::DeviceMemory,
) -> vk::Result {
    // SAFETY: the arguments are valid for the driver's function of this name, which has this type.
    unsafe {
        if (*request).allocation_size > MAX_ALLOCATION_BYTES.load(Relaxed) {
            DENIED_ALLOCATIONS.fetch_add(1, Relaxed);
            return vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
        }
        let real: vk::PFN_vkAllocateMemory =
            transmute(driver_function(device, c"vkAllocateMemory"));
        real(device, request, callbacks, memory)
    }
}

unsafe extern "system" fn wait_for_fences(
    device: vk::Device,
    count: u32,
    fences: *const vk::Fence,
    all: vk::Bool32,
    timeout: u64,
) -> vk::Result {
    // SAFETY: the arguments are valid for the driver's function of this name, which has this type.
    let code = unsafe {
        let real: vk::PFN_vkWaitForFences = transmute(driver_function(device, c"vkWaitForFences"));
        real(device, count, fences, all, timeout)
    };
    let is_lost = code == vk::Result::SUCCESS && WAITS_BEFORE_LOSS.fetch_sub(1, Relaxed) == 0;
    if is_lost { vk::Result::ERROR_DEVICE_LOST } else { code }
}

unsafe extern "system" fn create_shader_module<const FAULT: u8>(
    device: vk::Device,
    description: *const vk::ShaderModuleCreateInfo<'_>,
    callbacks: *const vk::AllocationCallbacks<'_>,
    module: *mut vk::ShaderModule,
) -> vk::Result {
    // SAFETY: the arguments are valid for the driver's function of this name, which has this type.
    unsafe {
        let code = std::slice::from_raw_parts((*description).p_code, (*description).code_size / 4);
        let code = miscompiled(code.to_vec(), FAULT);
        let real: vk::PFN_vkCreateShaderModule =
            transmute(driver_function(device, c"vkCreateShaderModule"));
        real(device, &vk::ShaderModuleCreateInfo::default().code(&code), callbacks, module)
    }
}

/// Changes some instructions of SPIR-V, but none that an address depends on.
fn miscompiled(mut words: Vec<u32>, fault: u8) -> Vec<u32> {
    // The opcodes of a type of 64 bits, of an operation on it, and of what that becomes.
    let (kind, right, wrong) = match fault {
        WRONG_QUOTIENT => (22, 136, 133),
        WRONG_INTEGERS => (21, 130, 128),
        _ => (0, 0, 0),
    };
    let largest: [u32; 2] = bytemuck::cast(LARGEST_COORDINATE);
    let (mut at, mut types) = (5, Vec::new());
    while let Some(&first) = words.get(at) {
        let (opcode, len) = (first & 0xffff, (first >> 16) as usize);
        let instruction = &mut words[at..at + len];
        if opcode == kind && instruction[2] == 64 {
            types.push(instruction[1]);
        } else if opcode == right && types.contains(&instruction[1]) {
            instruction[0] ^= right ^ wrong;
        } else if fault == WRONG_CONSTANT && instruction.ends_with(&largest) {
            instruction[len - 2..].fill(0);
        }
        at += len;
    }
    words
}
