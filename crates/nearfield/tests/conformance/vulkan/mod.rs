//! What only the ray-tracing back end has: methods, limits, and a driver that may fail.

mod faults;
mod limits;

use std::sync::{Arc, OnceLock};

use fastrand::Rng;
use nearfield_vulkan::Card;

use crate::shapes::{Point, uniform};

pub fn card() -> Option<Arc<Card>> {
    static CARD: OnceLock<Result<Arc<Card>, String>> = OnceLock::new();
    let card = CARD.get_or_init(|| Card::shared().map_err(|error| error.0));
    if let (Err(error), Some(_)) = (card, std::env::var_os("NEARFIELD_REQUIRE_VULKAN")) {
        panic!("{error}");
    }
    card.clone().ok()
}

/// Points in a cube of this half-width around `centre`.
fn blob(rng: &mut Rng, len: usize, size: f64, centre: Point) -> Vec<Point> {
    (0..len).map(|_| (uniform(rng) * size + centre.into()).to_array()).collect()
}
