//! Lists the GPUs with what each can do, and chooses the one that does the work.

use std::ffi::CStr;
use std::ops::Range;

use ash::{khr, vk};

use crate::driver::{self, Result, VERSION, failed, unavailable};

/// The extensions that a GPU must have.
pub const EXTENSIONS: [&CStr; 3] = [
    khr::ray_tracing_pipeline::NAME,
    khr::acceleration_structure::NAME,
    khr::deferred_host_operations::NAME,
];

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
    pub(crate) handle: vk::PhysicalDevice,
    pub(crate) queue_family: u32,
    pub(crate) memory_bytes: u64,
    pub(crate) largest_buffer: u64,
    pub(crate) max_boxes: u64,
    pub(crate) max_rays: u64,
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
            ..Self::default()
        };
        info.obstacle = info.examine(instance).err();
        info
    }

    /// Reads the limits of a GPU that has all that is needed.
    fn examine(&mut self, instance: &ash::Instance) -> Result<(), String> {
        // SAFETY: the instance has given this handle.
        let offered = unsafe { instance.enumerate_device_extension_properties(self.handle) }
            .map_err(|code| format!("its driver cannot list its extensions: {code}"))?;
        let names = offered.iter().filter_map(|extension| extension.extension_name_as_c_str().ok());
        check_support(self.version, &Vec::from_iter(names))?;

        let mut general = vk::PhysicalDeviceMaintenance3Properties::default();
        let mut pipelines = vk::PhysicalDeviceRayTracingPipelinePropertiesKHR::default();
        let mut structures = vk::PhysicalDeviceAccelerationStructurePropertiesKHR::default();
        let mut properties = (vk::PhysicalDeviceProperties2::default().push_next(&mut general))
            .push_next(&mut pipelines)
            .push_next(&mut structures);
        let mut core = vk::PhysicalDeviceVulkan12Features::default();
        let mut features = vk::PhysicalDeviceFeatures2::default().push_next(&mut core);
        // SAFETY: as above, and the GPU has the version and the extensions of these structures.
        let families = unsafe {
            instance.get_physical_device_properties2(self.handle, &mut properties);
            instance.get_physical_device_features2(self.handle, &mut features);
            instance.get_physical_device_queue_family_properties(self.handle)
        };
        // The other features come with the extensions.
        if core.vulkan_memory_model == vk::FALSE {
            return Err("its driver lacks the feature vulkanMemoryModel".into());
        }
        let computes = |family: &vk::QueueFamilyProperties| {
            family.queue_flags.contains(vk::QueueFlags::COMPUTE)
        };
        self.queue_family =
            families.iter().position(computes).ok_or("it has no queue that computes")? as u32;

        let limits = properties.properties.limits;
        let widest = u64::from(limits.max_compute_work_group_count[0])
            * u64::from(limits.max_compute_work_group_size[0]);
        self.max_rays = widest.min(pipelines.max_ray_dispatch_invocation_count.into());
        self.max_boxes = structures.max_primitive_count;
        self.largest_buffer = general.max_memory_allocation_size;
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

    /// Its name and kind, and what it can do or why it cannot be used.
    pub fn describe(&self) -> String {
        let (major, minor) =
            (vk::api_version_major(self.version), vk::api_version_minor(self.version));
        let kind = KINDS[self.kind].1;
        let gigabytes = self.memory_bytes as f64 / 1e9;
        let ability = self.obstacle.as_deref().unwrap_or("neighbours, rays and inside tests");
        format!("{}, {kind}, {gigabytes:.0} GB, Vulkan {major}.{minor}: {ability}", self.name)
    }
}

fn check_support(version: u32, extensions: &[&CStr]) -> Result<(), String> {
    if let Some(missing) = EXTENSIONS.iter().find(|needed| !extensions.contains(needed)) {
        return Err(format!("no ray tracing, as its driver lacks {}", missing.to_string_lossy()));
    }
    if version < VERSION {
        return Err("its driver is too old, as Vulkan 1.2 is needed".into());
    }
    Ok(())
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

    fn gpu(name: &str, kind: usize, extensions: &[&CStr]) -> GpuInfo {
        let obstacle = check_support(VERSION, extensions).err();
        GpuInfo { name: name.into(), kind, obstacle, version: VERSION, ..GpuInfo::default() }
    }

    #[test]
    fn hardware_comes_before_software_unless_a_number_is_given() {
        let gpus =
            [gpu("soft", 4, &EXTENSIONS), gpu("old", 0, &[]), gpu("built in", 1, &EXTENSIONS)];
        assert_eq!(
            [None, Some("0")].map(|asked| choose(&gpus, allowed(3, asked).unwrap()).unwrap()),
            [2, 0]
        );
        for wrong in ["3", "-1", "first"] {
            assert!(allowed(3, Some(wrong)).unwrap_err().message.contains("from 0 to 2"));
        }
    }

    #[test]
    fn a_gpu_without_ray_tracing_is_refused_with_the_reason() {
        let gpus = [gpu("old", 0, &EXTENSIONS[1..]), gpu("soft", 4, &EXTENSIONS)];
        for refused in [choose(&gpus[..1], 0..1), choose(&gpus, 0..1)] {
            assert_eq!(
                refused.unwrap_err().message,
                "vulkan: no GPU can be used: old, discrete, 0 GB, Vulkan 1.2: no ray tracing, as \
                 its driver lacks VK_KHR_ray_tracing_pipeline"
            );
        }
        assert!(check_support(vk::API_VERSION_1_1, &EXTENSIONS).unwrap_err().contains("too old"));
    }
}
