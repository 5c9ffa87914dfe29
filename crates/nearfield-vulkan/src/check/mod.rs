//! What a device must show before it is used: correctly rounded `arithmetic` when it is opened, and
//! the CPU's `answers` before the first query of each family. Its `speed` is measured when a choice
//! depends on it.

mod answers;
mod arithmetic;
mod speed;

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use nearfield_core::backend::DeviceError;

pub(crate) use answers::answers;
pub(crate) use arithmetic::{arithmetic, operation_names};

pub(crate) use speed::{faster_traversal, query_seconds};

use crate::cloud::Traversal;
use crate::context::Context;

/// The shaders of one kind of index.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Family {
    Mesh,
    Cloud,
}

/// What a device has shown of each family.
#[derive(Default)]
pub(crate) struct Record {
    gives_the_cpus_bits: [OnceLock<bool>; 2],
    pub query_seconds: [OnceLock<f64>; 2],
    /// The queries of large searches so far.
    searched: AtomicUsize,
    /// For a radius that is given, and for one that is planned.
    faster_traversal: [OnceLock<Traversal>; 2],
}

fn failure(context: &Context, what: &str) -> DeviceError {
    let gpu = &context.info.name;
    DeviceError::failed(format!(
        "vulkan: {gpu} failed the check against the CPU: its {what} differ, so it is not used; \
         update its driver, or use auto or cpu"
    ))
}
