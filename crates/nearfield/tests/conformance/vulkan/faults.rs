//! Each fault gives a clear error, and the next call works.

use std::ffi::{CStr, c_char};
use std::fmt::Debug;
use std::mem::transmute;
use std::ops::ControlFlow::Continue;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use ash::vk;
use fastrand::Rng;
use nearfield::field::{Expression, Sampler};
use nearfield::inspection::{AlignOptions, align};
use nearfield::{CloudIndex, Device, DistanceOptions, Error, IndexOptions, MeshIndex};
use nearfield_core::backend::{DeviceError, DeviceErrorKind, NeighborBackend, RayBackend};
use nearfield_core::runtime::threads::Threads;
use nearfield_vulkan::{Gpu, VulkanCloud, VulkanMesh, instance};

use super::blob;
use crate::neighbors::backends::OWN;
use crate::shapes::Shape;

type Query = Box<dyn Fn() -> Result<Vec<u64>, DeviceError>>;

/// The most bytes that `allocate_memory` grants at once, and the requests that it has denied.
static MAX_ALLOCATION_BYTES: AtomicU64 = AtomicU64::new(u64::MAX);
static DENIED_ALLOCATIONS: AtomicU64 = AtomicU64::new(0);
/// `wait_for_fences` counts this down, and reports a lost device at zero.
static WAITS_BEFORE_LOSS: AtomicI64 = AtomicI64::new(-1);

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
    if WAITS_BEFORE_LOSS.fetch_sub(1, Relaxed) == 0 { vk::Result::ERROR_DEVICE_LOST } else { code }
}

/// # Safety
/// The device must be open.
unsafe fn driver_function(device: vk::Device, name: &CStr) -> vk::PFN_vkVoidFunction {
    // SAFETY: as promised.
    unsafe { instance().unwrap().get_device_proc_addr(device, name.as_ptr()) }
}

/// A `vkGetDeviceProcAddr` that gives one of the faulty functions, and else the driver's.
unsafe extern "system" fn faulty_function<const LOSES_DEVICE: bool>(
    device: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the caller passes an open device and a C string, and casts back to the name's type.
    unsafe {
        let name = CStr::from_ptr(name);
        let faulty = match (name.to_bytes(), LOSES_DEVICE) {
            (b"vkAllocateMemory", false) => allocate_memory as *const (),
            (b"vkWaitForFences", true) => wait_for_fences as *const (),
            _ => return driver_function(device, name),
        };
        transmute::<*const (), vk::PFN_vkVoidFunction>(faulty)
    }
}

/// A search and a ray cast on a device of their own, so that no other test shares its faults.
fn queries(len: usize, get_device_proc_addr: vk::PFN_vkGetDeviceProcAddr) -> [Query; 2] {
    let real = instance().unwrap();
    let faulty = ash::Instance::from_parts_1_3(
        real.handle(),
        ash::InstanceFnV1_0 { get_device_proc_addr, ..real.fp_v1_0().clone() },
        real.fp_v1_1().clone(),
        real.fp_v1_3().clone(),
    );
    let gpu = Gpu::open(&faulty).unwrap();
    let points = blob(&mut Rng::with_seed(0), len, 0.5, [0.0; 3]);
    let cloud = VulkanCloud::new(gpu.clone(), (&points).into(), Threads::default()).unwrap();
    let surface = Shape::sphere(10).surface();
    let mesh = VulkanMesh::new(gpu, &surface, Threads::default()).unwrap();
    let cast = move || {
        let hits = mesh.raycast((&points).into(), (&points).into())?;
        Ok(hits.distance.into_iter().map(f64::to_bits).collect())
    };
    [Box::new(move || cloud.count(OWN, 0.04)), Box::new(cast)]
}

#[track_caller]
fn assert_says<R: Debug>(result: Result<R, impl Into<Error>>, words: &str) {
    let result = result.map_err(Into::into);
    let is_right = |why: &String| why.starts_with("vulkan: ") && why.contains(words);
    assert!(matches!(&result, Err(Error::Device(why)) if is_right(why)), "{result:?}");
}

fn work_is_cut_to_the_memory_that_is_left_and_none_is_an_error() {
    let queries = queries(20_000, faulty_function::<false>);
    // The limit only rises, so that no spare buffer of an earlier call exceeds it.
    MAX_ALLOCATION_BYTES.store(1000, Relaxed);
    for query in &queries {
        assert_eq!(query().unwrap_err().kind, DeviceErrorKind::OutOfMemory);
    }
    // Less than the rays alone take.
    MAX_ALLOCATION_BYTES.store(900_000, Relaxed);
    let cut = queries.each_ref().map(|query| {
        DENIED_ALLOCATIONS.store(0, Relaxed);
        let found = query().unwrap();
        assert!(DENIED_ALLOCATIONS.load(Relaxed) > 0);
        found
    });
    MAX_ALLOCATION_BYTES.store(u64::MAX, Relaxed);
    assert!(cut == queries.map(|query| query().unwrap()));
}

fn a_lost_device_is_opened_again() {
    for query in queries(500, faulty_function::<true>) {
        let expected = query().unwrap();
        for submissions in [0, 1] {
            WAITS_BEFORE_LOSS.store(submissions, Relaxed);
            let lost = query().and_then(|_| query());
            assert!(lost.as_ref().is_err_and(|error| error.kind == DeviceErrorKind::Failed));
            assert_says(lost, "the device was lost");
            assert_eq!(query().unwrap(), expected);
        }
    }
}

fn fields_and_statistics_are_refused_and_never_done_elsewhere() {
    let on = IndexOptions::default().device(Device::Vulkan);
    assert_says(Sampler::with_options(Expression::new("x").unwrap(), on), "a field is not offered");
    assert_says(nearfield::Statistics::default().add_on(&[1.0], on), "values is not offered");
}

fn an_index_is_refused() {
    let on = IndexOptions::default().device(Device::Vulkan);
    let cube = Shape::cube(1);
    assert_says(CloudIndex::with_options(&cube.vertices, on), "");
    assert_says(MeshIndex::with_options(&cube.vertices, &cube.faces, on), "");
}

fn distances_to_a_mesh_are_refused_and_never_done_elsewhere() {
    let on = IndexOptions::default().device(Device::Vulkan);
    let cube = Shape::cube(1);
    let mesh = MeshIndex::with_options(&cube.vertices, &cube.faces, on).unwrap();
    let middle = [[0.5; 3]];
    assert_says(mesh.distance(&middle, DistanceOptions::default()), "mesh is not offered");
    assert_says(mesh.closest(&middle, DistanceOptions::default()), "mesh is not offered");
    let moved = align(&cube.vertices, &mesh, &AlignOptions::default(), |_| Continue(()));
    assert_says(moved, "mesh is not offered");
    assert_eq!(mesh.raycast(&middle, &[[0.0, 0.0, 2.0]]).unwrap().distance, [0.5]);
    assert_eq!((mesh.contains(&middle).unwrap(), mesh.device()), (vec![true], Device::Vulkan));
}

fn auto_does_not_pick_it() {
    let points = blob(&mut Rng::with_seed(0), 200_000, 1.0, [0.0; 3]);
    let cloud = CloudIndex::new(&points).unwrap();
    cloud.nearest(&points, 8, None).unwrap();
    assert!([Device::Cpu, Device::Cuda].contains(&cloud.device()));
}

tests! {
    VULKAN:
        work_is_cut_to_the_memory_that_is_left_and_none_is_an_error,
        a_lost_device_is_opened_again,
        distances_to_a_mesh_are_refused_and_never_done_elsewhere,
        auto_does_not_pick_it;
    ONCE: fields_and_statistics_are_refused_and_never_done_elsewhere;
    NO_VULKAN: an_index_is_refused;
}
