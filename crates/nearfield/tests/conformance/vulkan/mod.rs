//! What only the ray-tracing back end has: methods, limits, and a driver that may fail.

mod faults;
mod limits;

use std::sync::{Arc, OnceLock};

use fastrand::Rng;
use nearfield_vulkan::Gpu;

use crate::shapes::{Point, uniform};

pub fn gpu() -> Option<Arc<Gpu>> {
    static GPU: OnceLock<Result<Arc<Gpu>, String>> = OnceLock::new();
    let gpu = GPU.get_or_init(|| Gpu::shared().map_err(|error| error.message));
    if let (Err(error), Some(_)) = (gpu, std::env::var_os("NEARFIELD_REQUIRE_VULKAN")) {
        panic!("{error}");
    }
    gpu.clone().ok()
}

/// Points in a cube of this half-width around `centre`.
fn blob(rng: &mut Rng, len: usize, size: f64, centre: Point) -> Vec<Point> {
    (0..len).map(|_| (uniform(rng) * size + centre.into()).to_array()).collect()
}
