//! The loader, which is found at run time, the process's instance, and the driver's errors.

use std::ffi::{CStr, OsString, c_void};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ash::vk::{
    self, DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Kind,
};
use nearfield_core::backend::{DeviceError, DeviceErrorKind};

pub type Result<T, E = DeviceError> = std::result::Result<T, E>;

/// The first version with buffer addresses and float controls.
pub const VERSION: u32 = vk::API_VERSION_1_2;

const LOADER: &str = if cfg!(windows) {
    "vulkan-1.dll"
} else if cfg!(target_vendor = "apple") {
    "libvulkan.1.dylib"
} else {
    "libvulkan.so.1"
};
const VALIDATION_LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

/// The process that started Vulkan, or zero. A forked child must not call the driver, whose
/// threads it lacks.
static OWNER: AtomicU32 = AtomicU32::new(0);
static INSTANCE: Mutex<Option<&'static ash::Instance>> = Mutex::new(None);
/// The first message of the validation layers.
static VALIDATION_MESSAGE: Mutex<Option<String>> = Mutex::new(None);

pub fn is_forked() -> bool {
    ![0, std::process::id()].contains(&OWNER.load(Relaxed))
}

/// To be called before any lock is taken, as its holder may be a thread of the parent.
pub fn check_process() -> Result<()> {
    if is_forked() {
        let reason = "the parent process started it before a fork; use the CPU, or spawn instead";
        return Err(unavailable(reason));
    }
    Ok(())
}

/// Fails once the validation layers have said anything.
pub fn check_validation() -> Result<()> {
    let message = lock(&VALIDATION_MESSAGE).clone();
    message.map_or(Ok(()), |text| {
        Err(DeviceError::failed(format!("vulkan: the validation layers say: {text}")))
    })
}

/// The value of an environment variable, unless it is empty.
pub fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// The instance, which stays for the life of the process.
pub fn instance() -> Result<&'static ash::Instance> {
    check_process()?;
    let mut kept = lock(&INSTANCE);
    if let Some(instance) = *kept {
        return Ok(instance);
    }
    let entry = load()?;
    OWNER.store(std::process::id(), Relaxed);
    let validates = variable("NEARFIELD_VULKAN_VALIDATE").is_some();
    let instance = start(&entry, validates).map_err(failed("start"))?;
    Ok(kept.insert(Box::leak(Box::new(instance))))
}

fn load() -> Result<ash::Entry> {
    let named = variable("NEARFIELD_VULKAN_LOADER");
    let name = named.clone().unwrap_or(LOADER.into());
    let missing = |_| match &named {
        None => unavailable(format_args!("no Vulkan loader is installed ({LOADER} was not found)")),
        Some(path) => unavailable(format_args!(
            "NEARFIELD_VULKAN_LOADER names {}, which is no Vulkan loader",
            path.display()
        )),
    };
    // SAFETY: the loader runs only its own initialisers, and this function of it has this type.
    // It is never unloaded, so the pointers stay valid.
    unsafe {
        let library = libloading::Library::new(name.as_os_str()).map_err(missing)?;
        let get_instance_proc_addr = *library.get(b"vkGetInstanceProcAddr\0").map_err(missing)?;
        std::mem::forget(library);
        Ok(ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr }))
    }
}

fn start(entry: &ash::Entry, validates: bool) -> Result<ash::Instance, vk::Result> {
    let application =
        vk::ApplicationInfo::default().application_name(c"nearfield").api_version(VERSION);
    let (layers, extensions) =
        ([VALIDATION_LAYER.as_ptr()], [ash::ext::debug_utils::NAME.as_ptr()]);
    let mut info = vk::InstanceCreateInfo::default().application_info(&application);
    if validates {
        info = info.enabled_layer_names(&layers).enabled_extension_names(&extensions);
    }
    let messenger = vk::DebugUtilsMessengerCreateInfoEXT::default()
        .message_severity(Severity::WARNING | Severity::ERROR)
        .message_type(Kind::VALIDATION | Kind::PERFORMANCE)
        .pfn_user_callback(Some(keep_validation_message));
    // SAFETY: both descriptions outlive their calls, and the second has its extension.
    unsafe {
        let instance = entry.create_instance(&info, None)?;
        if validates {
            ash::ext::debug_utils::Instance::new(entry, &instance)
                .create_debug_utils_messenger(&messenger, None)?;
        }
        Ok(instance)
    }
}

unsafe extern "system" fn keep_validation_message(
    _: Severity,
    _: Kind,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layers pass a valid description, whose message ends in a zero.
    let message = unsafe { (*data).message_as_c_str() }.unwrap_or_default();
    lock(&VALIDATION_MESSAGE).get_or_insert_with(|| message.to_string_lossy().into());
    vk::FALSE
}

pub fn unavailable(reason: impl std::fmt::Display) -> DeviceError {
    DeviceError::unavailable(format!("vulkan: {reason}"))
}

/// Says what the driver could not do, and why.
pub fn failed(action: &'static str) -> impl Fn(vk::Result) -> DeviceError {
    use DeviceErrorKind::{Failed, OutOfMemory, Unavailable, Unsupported};
    use vk::Result as Code;
    move |code| {
        let plain = format!("{code} (VkResult {})", code.as_raw());
        let (kind, cause) = match code {
            Code::ERROR_OUT_OF_DEVICE_MEMORY => (OutOfMemory, "the GPU is out of memory"),
            Code::ERROR_OUT_OF_HOST_MEMORY => (OutOfMemory, "the host is out of memory"),
            Code::ERROR_DEVICE_LOST => (
                Failed,
                "the device was lost, as when its driver is reset; the next call opens it again",
            ),
            Code::ERROR_INCOMPATIBLE_DRIVER => (Unavailable, "the loader finds no driver"),
            Code::ERROR_LAYER_NOT_PRESENT => (
                Unavailable,
                "NEARFIELD_VULKAN_VALIDATE is set, and the validation layers are missing",
            ),
            Code::ERROR_INITIALIZATION_FAILED => (Unavailable, &*plain),
            Code::ERROR_EXTENSION_NOT_PRESENT | Code::ERROR_FEATURE_NOT_PRESENT => {
                (Unsupported, &*plain)
            }
            _ => (Failed, &*plain),
        };
        DeviceError::new(kind, format!("vulkan: cannot {action}: {cause}"))
    }
}

/// What a lock guards here is whole at every moment, so a panic elsewhere does not spoil it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
