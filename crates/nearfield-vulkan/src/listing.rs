//! Lists the GPUs with what each can do, and chooses the one that does the work.

use std::ffi::CStr;
use std::ops::Range;

use ash::{khr, vk};

use crate::driver::{self, Result, VERSION, failed, unavailable};

/// The extensions with which a GPU traces rays.
pub const RAY_EXTENSIONS: [&CStr; 3] = [
    khr::ray_tracing_pipeline::NAME,
    khr::acceleration_structure::NAME,
    khr::deferred_host_operations::NAME,
];

/// Its PCI vendor ID.
const NVIDIA: u32 = 0x10de;

/// The kinds of GPU, in order of preference.
const KINDS: [(vk::PhysicalDeviceType, &str); 5] = [
    (vk::PhysicalDeviceType::DISCRETE_GPU, "discrete"),
    (vk::PhysicalDeviceType::INTEGRATED_GPU, "integrated"),
    (vk::PhysicalDeviceType::VIRTUAL_GPU, "virtual"),
    (vk::PhysicalDeviceType::OTHER, "of an unknown kind"),
    (vk::PhysicalDeviceType::CPU, "software on the CPU"),
];

/// What the driver says of a GPU.
#[derive(Clone, Debug, Default)]
pub struct GpuInfo {
    /// The product's name.
    pub name: String,
    /// Why it cannot be used, if that is so.
    pub obstacle: Option<String>,
    /// Whether it was chosen to do the work.
    pub is_chosen: bool,
    /// Whether it is NVIDIA's and `CUDA_VISIBLE_DEVICES` is set, which does not say which GPU of
    /// Vulkan's it leaves.
    pub may_be_hidden: bool,
    /// Whether it has ray-tracing pipelines that can be used.
    pub traces_rays: bool,
    /// Whether shaders may use its float64, and whether it can promise for that: subnormals,
    /// signed zeros with infinities and NaN, and rounding to nearest.
    pub(crate) has_float64: bool,
    pub(crate) float64_controls: [bool; 3],
    /// The unit of its clock, or zero if it has none.
    pub(crate) tick_seconds: f64,
    pub(crate) handle: vk::PhysicalDevice,
    pub(crate) queue_family: u32,
    pub(crate) queue_count: usize,
    pub(crate) memory_bytes: u64,
    pub(crate) largest_buffer: u64,
    pub(crate) max_boxes: u64,
    pub(crate) scratch_alignment: u64,
    pub(crate) handle_bytes: usize,
    pub(crate) record_alignment: u64,
    /// Its place in [`KINDS`].
    pub(crate) kind: usize,
    pub(crate) version: u32,
}

impl GpuInfo {
    pub(crate) fn new(instance: &ash::Instance, handle: vk::PhysicalDevice) -> Self {
        // SAFETY: the instance has just given this handle.
        let properties = unsafe { instance.get_physical_device_properties(handle) };
        // SAFETY: as above.
        let memory = unsafe { instance.get_physical_device_memory_properties(handle) };
        let own_heaps = (memory.memory_heaps_as_slice().iter())
            .filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
        let mut info = Self {
            name: properties.device_name_as_c_str().unwrap_or_default().to_string_lossy().into(),
            handle,
            memory_bytes: own_heaps.map(|heap| heap.size).max().unwrap_or(0),
            kind: KINDS.iter().position(|kind| kind.0 == properties.device_type).unwrap_or(3),
            version: properties.api_version,
            may_be_hidden: properties.vendor_id == NVIDIA
                && std::env::var_os("CUDA_VISIBLE_DEVICES").is_some(),
            ..Self::default()
        };
        info.obstacle = info.examine(instance).err();
        info
    }

    /// Reads the limits of a GPU that has all that is needed.
    fn examine(&mut self, instance: &ash::Instance) -> Result<(), String> {
        if self.version < VERSION {
            return Err("its driver is too old, as Vulkan 1.2 is needed".into());
        }
        // SAFETY: the instance has given this handle.
        let offered = unsafe { instance.enumerate_device_extension_properties(self.handle) }
            .map_err(|code| format!("its driver cannot list its extensions: {code}"))?;
        let is_offered =
            |name: &&CStr| offered.iter().any(|own| own.extension_name_as_c_str() == Ok(name));
        // The features for rays come with their extensions. NVIDIA's driver starts CUDA for those,
        // and crashes if that does not show the GPU.
        self.traces_rays = RAY_EXTENSIONS.iter().all(is_offered) && !self.may_be_hidden;

        let mut general = vk::PhysicalDeviceMaintenance3Properties::default();
        let mut floats = vk::PhysicalDeviceFloatControlsProperties::default();
        let mut pipelines = vk::PhysicalDeviceRayTracingPipelinePropertiesKHR::default();
        let mut structures = vk::PhysicalDeviceAccelerationStructurePropertiesKHR::default();
        let mut properties =
            vk::PhysicalDeviceProperties2::default().push_next(&mut general).push_next(&mut floats);
        if self.traces_rays {
            properties = properties.push_next(&mut pipelines).push_next(&mut structures);
        }
        let mut core = vk::PhysicalDeviceVulkan12Features::default();
        let mut features = vk::PhysicalDeviceFeatures2::default().push_next(&mut core);
        // SAFETY: as above, and the GPU has the version and the extensions of these structures.
        let families = unsafe {
            instance.get_physical_device_properties2(self.handle, &mut properties);
            instance.get_physical_device_features2(self.handle, &mut features);
            instance.get_physical_device_queue_family_properties(self.handle)
        };
        let (limits, basics) = (properties.properties.limits, features.features);
        let needed = [
            (basics.shader_int64, "shaderInt64"),
            (core.buffer_device_address, "bufferDeviceAddress"),
            (floats.shader_rounding_mode_rte_float32, "shaderRoundingModeRTEFloat32"),
        ];
        if let Some((_, name)) = needed.iter().find(|feature| feature.0 == vk::FALSE) {
            return Err(format!("its driver lacks the feature {name}"));
        }
        self.has_float64 = basics.shader_float64 == vk::TRUE;
        self.float64_controls = [
            floats.shader_denorm_preserve_float64,
            floats.shader_signed_zero_inf_nan_preserve_float64,
            floats.shader_rounding_mode_rte_float64,
        ]
        .map(|promise| promise == vk::TRUE);
        // A family that cannot draw runs beside the desktop's work, and its queues beside each other.
        let computing = families
            .iter()
            .zip(0..)
            .filter(|own| own.0.queue_flags.contains(vk::QueueFlags::COMPUTE));
        let best = computing.min_by_key(|own| own.0.queue_flags.contains(vk::QueueFlags::GRAPHICS));
        let (family, number) = best.ok_or("it has no queue that computes")?;
        (self.queue_family, self.queue_count) = (number, family.queue_count as usize);

        if limits.timestamp_compute_and_graphics == vk::TRUE {
            self.tick_seconds = f64::from(limits.timestamp_period) * 1e-9;
        }
        self.max_boxes = structures.max_primitive_count;
        // A shader's offsets into an array may have only 32 bits.
        self.largest_buffer = general.max_memory_allocation_size.min(1 << 32);
        self.scratch_alignment =
            structures.min_acceleration_structure_scratch_offset_alignment.into();
        self.handle_bytes = pipelines.shader_group_handle_size as usize;
        self.record_alignment = pipelines
            .shader_group_base_alignment
            .max(pipelines.shader_group_handle_alignment)
            .into();
        Ok(())
    }

    /// Whether the driver does its work on the CPU.
    pub fn is_software(&self) -> bool {
        KINDS[self.kind].0 == vk::PhysicalDeviceType::CPU
    }

    pub(crate) fn is_discrete(&self) -> bool {
        KINDS[self.kind].0 == vk::PhysicalDeviceType::DISCRETE_GPU
    }

    /// Its name and kind, and what it can do or why it cannot be used.
    pub fn describe(&self) -> String {
        let (major, minor) =
            (vk::api_version_major(self.version), vk::api_version_minor(self.version));
        let kind = KINDS[self.kind].1;
        let gigabytes = self.memory_bytes as f64 / 1e9;
        let ability =
            self.obstacle.as_deref().unwrap_or("distances, neighbours, rays and inside tests");
        format!("{}, {kind}, {gigabytes:.0} GB, Vulkan {major}.{minor}: {ability}", self.name)
    }
}

/// Whether the system may have a GPU at all. It loads no driver, so that `auto` can ask at no cost.
pub fn may_have_hardware() -> bool {
    // Mesa's and most other drivers, NVIDIA's, and that of Windows' subsystem.
    let nodes = ["/dev/dri", "/dev/nvidiactl", "/dev/dxg"];
    !cfg!(target_os = "linux") || nodes.iter().any(|node| std::path::Path::new(node).exists())
}

fn list(instance: &ash::Instance) -> Result<Vec<GpuInfo>> {
    // SAFETY: the instance lives.
    let handles = match unsafe { instance.enumerate_physical_devices() } {
        // The loader reports this if no driver has a GPU.
        Err(vk::Result::ERROR_INITIALIZATION_FAILED) => Vec::new(),
        handles => handles.map_err(failed("list the GPUs"))?,
    };
    if handles.is_empty() {
        return Err(unavailable("no driver finds a GPU"));
    }
    Ok(handles.into_iter().map(|handle| GpuInfo::new(instance, handle)).collect())
}

/// The numbers of the GPUs that may be used: that which the user `asked` for, or else all.
fn allowed(gpus: usize, asked: Option<&str>) -> Result<Range<usize>> {
    match asked.map(|text| (text, text.trim().parse::<usize>())) {
        None => Ok(0..gpus),
        Some((_, Ok(number))) if number < gpus => Ok(number..number + 1),
        Some((text, _)) => Err(unavailable(format_args!(
            "NEARFIELD_VULKAN_CARD must be a number from 0 to {}, not '{text}'",
            gpus - 1
        ))),
    }
}

/// Of the allowed GPUs, the first suitable one of the best kind.
fn choose(gpus: &[GpuInfo], allowed: Range<usize>) -> Result<usize> {
    let usable = allowed.clone().filter(|&number| gpus[number].obstacle.is_none());
    usable.min_by_key(|&number| gpus[number].kind).ok_or_else(|| {
        let reasons: Vec<_> = gpus[allowed].iter().map(GpuInfo::describe).collect();
        unavailable(format_args!("no GPU can be used: {}", reasons.join("; ")))
    })
}

fn allowed_by_user(gpus: usize) -> Result<Range<usize>> {
    let asked = driver::variable("NEARFIELD_VULKAN_CARD");
    allowed(gpus, asked.as_deref().map(|text| text.to_string_lossy()).as_deref())
}

/// The GPU that does the work.
pub fn chosen(instance: &ash::Instance) -> Result<GpuInfo> {
    let mut gpus = list(instance)?;
    let number = choose(&gpus, allowed_by_user(gpus.len())?)?;
    Ok(GpuInfo { is_chosen: true, ..gpus.swap_remove(number) })
}

/// All the GPUs that the drivers show, in the order of their numbers.
pub fn gpus() -> Result<Vec<GpuInfo>> {
    let mut gpus = list(driver::instance()?)?;
    if let Ok(number) = choose(&gpus, allowed_by_user(gpus.len())?) {
        gpus[number].is_chosen = true;
    }
    Ok(gpus)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpu(name: &str, kind: usize, obstacle: Option<&str>) -> GpuInfo {
        let obstacle = obstacle.map(Into::into);
        GpuInfo { name: name.into(), kind, obstacle, version: VERSION, ..GpuInfo::default() }
    }

    #[test]
    fn hardware_comes_before_software_unless_a_number_is_given() {
        let gpus = [gpu("soft", 4, None), gpu("old", 0, Some("too old")), gpu("built in", 1, None)];
        assert_eq!(
            [None, Some("0")].map(|asked| choose(&gpus, allowed(3, asked).unwrap()).unwrap()),
            [2, 0]
        );
        for wrong in ["3", "-1", "first"] {
            assert!(allowed(3, Some(wrong)).unwrap_err().message.contains("from 0 to 2"));
        }
    }

    #[test]
    fn a_gpu_with_an_obstacle_is_refused_with_the_reason() {
        let gpus = [gpu("old", 0, Some("too old")), gpu("soft", 4, None)];
        for refused in [choose(&gpus[..1], 0..1), choose(&gpus, 0..1)] {
            assert_eq!(
                refused.unwrap_err().message,
                "vulkan: no GPU can be used: old, discrete, 0 GB, Vulkan 1.2: too old"
            );
        }
    }
}
