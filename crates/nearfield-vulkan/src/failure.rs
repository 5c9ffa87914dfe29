//! What goes wrong, in the words that users see.

use ash::vk;
use nearfield_core::backend::{DeviceError, DeviceErrorKind};

pub fn refusal(reason: impl std::fmt::Display) -> DeviceError {
    DeviceError::unavailable(format!("vulkan: {reason}"))
}

/// A call that the driver refused.
#[derive(Clone, Copy, Debug)]
pub struct Failure {
    pub action: &'static str,
    pub code: vk::Result,
}

pub fn failed(action: &'static str) -> impl Fn(vk::Result) -> Failure {
    move |code| Failure { action, code }
}

impl Failure {
    pub fn kind(self) -> DeviceErrorKind {
        use vk::Result as Code;
        match self.code {
            Code::ERROR_OUT_OF_DEVICE_MEMORY | Code::ERROR_OUT_OF_HOST_MEMORY => {
                DeviceErrorKind::OutOfMemory
            }
            Code::ERROR_INCOMPATIBLE_DRIVER
            | Code::ERROR_INITIALIZATION_FAILED
            | Code::ERROR_LAYER_NOT_PRESENT => DeviceErrorKind::Unavailable,
            Code::ERROR_EXTENSION_NOT_PRESENT | Code::ERROR_FEATURE_NOT_PRESENT => {
                DeviceErrorKind::Unsupported
            }
            _ => DeviceErrorKind::Failed,
        }
    }
}

impl From<Failure> for DeviceError {
    fn from(failure @ Failure { action, code }: Failure) -> Self {
        let cause = match code {
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY => "the GPU is out of memory".into(),
            vk::Result::ERROR_OUT_OF_HOST_MEMORY => "the host is out of memory".into(),
            vk::Result::ERROR_DEVICE_LOST => {
                "the device was lost, as when its driver is reset; the next call opens it again"
                    .into()
            }
            vk::Result::ERROR_INCOMPATIBLE_DRIVER => "the loader finds no driver".into(),
            vk::Result::ERROR_LAYER_NOT_PRESENT => {
                "NEARFIELD_VULKAN_VALIDATE is set, and the validation layers are missing".into()
            }
            code => format!("{code} (VkResult {})", code.as_raw()),
        };
        Self::new(failure.kind(), format!("vulkan: cannot {action}: {cause}"))
    }
}
