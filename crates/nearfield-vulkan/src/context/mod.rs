//! An open device, and the Vulkan objects that are made on it.

mod arena;
mod buffer;
mod commands;
mod pipeline;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use ash::{khr, vk};
use nearfield_core::backend::DeviceError;
use nearfield_core::runtime::driver_lock;

use crate::check::Record;
use crate::driver::{self, Result, failed, lock};
use crate::listing::{GpuInfo, RAY_EXTENSIONS};

pub use arena::{Arena, Array};
pub use buffer::{Buffer, Place};
pub use commands::{Commands, Submission};
pub use pipeline::{Pipeline, Size};

/// The copies and the last threads of one job then overlap with the next. More gain nothing.
const MAX_QUEUES: usize = 2;

/// A device for any number of threads.
pub struct Context {
    pub info: GpuInfo,
    pub device: ash::Device,
    pub structures: khr::acceleration_structure::Device,
    tracing: khr::ray_tracing_pipeline::Device,
    memory: vk::PhysicalDeviceMemoryProperties,
    /// Submissions take these in turns.
    queues: Vec<Mutex<vk::Queue>>,
    turn: AtomicUsize,
    /// What the device has shown in its checks.
    pub record: Record,
    /// A bit for each float64 operation that is the device's own.
    native: AtomicU32,
    /// By the shader's name and those bits. Each is made when it is first needed.
    pipelines: Mutex<BTreeMap<(&'static str, u32), Pipeline>>,
    spare_buffers: Mutex<Vec<buffer::Allocation>>,
    spare_recorders: Mutex<Vec<commands::Recorder>>,
    is_lost: AtomicBool,
}

impl Context {
    pub fn open(instance: &ash::Instance, info: &GpuInfo) -> Result<Arc<Self>> {
        let priorities = vec![0.5; info.queue_count.min(MAX_QUEUES)];
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(info.queue_family)
            .queue_priorities(&priorities)];
        let extensions = RAY_EXTENSIONS.map(|name| name.as_ptr());
        let basics = vk::PhysicalDeviceFeatures::default()
            .shader_int64(true)
            .shader_float64(info.has_float64);
        let mut core = vk::PhysicalDeviceVulkan12Features::default().buffer_device_address(true);
        let mut structures = vk::PhysicalDeviceAccelerationStructureFeaturesKHR::default()
            .acceleration_structure(true);
        let mut pipelines =
            vk::PhysicalDeviceRayTracingPipelineFeaturesKHR::default().ray_tracing_pipeline(true);
        let mut description = (vk::DeviceCreateInfo::default().queue_create_infos(&queues))
            .enabled_features(&basics)
            .push_next(&mut core);
        if info.traces_rays {
            description = description
                .enabled_extension_names(&extensions)
                .push_next(&mut structures)
                .push_next(&mut pipelines);
        }
        // SAFETY: the GPU was listed by this instance, with this queue family and these features.
        let create = || unsafe { instance.create_device(info.handle, &description, None) };
        let busy = "vulkan: cannot open the GPU: other threads never left the GPU drivers";
        let created = driver_lock::exclusive(create).ok_or_else(|| DeviceError::failed(busy))?;
        let device = created.map_err(failed("open the GPU"))?;
        // SAFETY: the device was created with these queues.
        let queue = |number| unsafe { device.get_device_queue(info.queue_family, number) }.into();
        let queues = (0..priorities.len() as u32).map(queue).collect();
        // SAFETY: the GPU was listed by this instance.
        let memory = unsafe { instance.get_physical_device_memory_properties(info.handle) };
        Ok(Arc::new(Self {
            info: info.clone(),
            structures: khr::acceleration_structure::Device::new(instance, &device),
            tracing: khr::ray_tracing_pipeline::Device::new(instance, &device),
            device,
            memory,
            queues,
            turn: AtomicUsize::new(0),
            record: Record::default(),
            native: AtomicU32::new(0),
            pipelines: Mutex::default(),
            spare_buffers: Mutex::default(),
            spare_recorders: Mutex::default(),
            is_lost: AtomicBool::new(false),
        }))
    }

    pub fn native(&self) -> u32 {
        self.native.load(Relaxed)
    }

    /// For the check of the arithmetic, before any other thread has the device.
    pub fn set_native(&self, operations: u32) {
        self.native.store(operations, Relaxed);
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost.load(Relaxed)
    }

    /// As [`failed`], and notes if the device is lost.
    pub fn failed(&self, action: &'static str) -> impl Fn(vk::Result) -> DeviceError {
        move |code| {
            self.is_lost.fetch_or(code == vk::Result::ERROR_DEVICE_LOST, Relaxed);
            failed(action)(code)
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if driver::is_forked() {
            return;
        }
        self.free_spare_buffers();
        // SAFETY: all that uses the device holds it, and each submission was waited for.
        unsafe {
            lock(&self.spare_recorders).drain(..).for_each(|recorder| recorder.destroy(self));
            lock(&self.pipelines).values().for_each(|pipeline| pipeline.destroy(self));
            // If the drivers are never free, the device is left open rather than risk a hang.
            driver_lock::exclusive(|| self.device.destroy_device(None));
        }
    }
}
