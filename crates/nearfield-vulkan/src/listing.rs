//! Lists the GPUs, and chooses the one that is used.

use std::ops::Range;

use ash::vk;
use nearfield_core::backend::DeviceError;

use crate::driver;
use crate::failure::{failed, refusal};
use crate::info::GpuInfo;

fn list(instance: &ash::Instance) -> Result<Vec<GpuInfo>, DeviceError> {
    // SAFETY: the instance lives.
    let handles = match unsafe { instance.enumerate_physical_devices() } {
        // This is the loader's word for drivers that have no GPU.
        Err(vk::Result::ERROR_INITIALIZATION_FAILED) => Vec::new(),
        handles => handles.map_err(failed("list the GPUs"))?,
    };
    if handles.is_empty() {
        return Err(refusal("no driver finds a GPU"));
    }
    Ok(handles.into_iter().map(|handle| GpuInfo::new(instance, handle)).collect())
}

/// The numbers of the GPUs that may be used: that which is `asked` for, or else all.
fn allowed(gpus: usize, asked: Option<&str>) -> Result<Range<usize>, DeviceError> {
    match asked.map(|text| (text, text.trim().parse::<usize>())) {
        None => Ok(0..gpus),
        Some((_, Ok(number))) if number < gpus => Ok(number..number + 1),
        Some((text, _)) => Err(refusal(format_args!(
            "NEARFIELD_VULKAN_CARD must be a number from 0 to {}, not '{text}'",
            gpus - 1
        ))),
    }
}

/// Of the allowed GPUs, the first suitable one of the best kind.
fn choose(gpus: &[GpuInfo], allowed: Range<usize>) -> Result<usize, DeviceError> {
    let finite = allowed.clone().filter(|&number| gpus[number].obstacle.is_none());
    finite.min_by_key(|&number| gpus[number].kind).ok_or_else(|| {
        let reasons: Vec<_> = gpus[allowed].iter().map(GpuInfo::describe).collect();
        refusal(format_args!("no GPU can be used: {}", reasons.join("; ")))
    })
}

fn allowed_by_user(gpus: usize) -> Result<Range<usize>, DeviceError> {
    let asked = driver::variable("NEARFIELD_VULKAN_CARD");
    allowed(gpus, asked.as_deref().map(|text| text.to_string_lossy()).as_deref())
}

/// The GPU that does the work.
pub fn chosen(instance: &ash::Instance) -> Result<GpuInfo, DeviceError> {
    let mut gpus = list(instance)?;
    let number = choose(&gpus, allowed_by_user(gpus.len())?)?;
    Ok(GpuInfo { is_chosen: true, ..gpus.swap_remove(number) })
}

/// All the GPUs that the drivers show, in the order of their numbers.
pub fn gpus() -> Result<Vec<GpuInfo>, DeviceError> {
    let mut gpus = list(driver::instance()?)?;
    if let Ok(number) = choose(&gpus, allowed_by_user(gpus.len())?) {
        gpus[number].is_chosen = true;
    }
    Ok(gpus)
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;
    use crate::driver::VERSION;
    use crate::info::{EXTENSIONS, check_offer};

    fn gpu(name: &str, kind: usize, extensions: &[&CStr]) -> GpuInfo {
        let obstacle = check_offer(VERSION, extensions).err();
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
        assert!(check_offer(vk::API_VERSION_1_1, &EXTENSIONS).unwrap_err().contains("too old"));
    }
}
