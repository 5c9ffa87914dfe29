//! What only the ray-tracing back end has: methods, limits, and a driver that may fail.

use std::sync::{Arc, OnceLock};

use nearfield_vulkan::{Card, Limits, Settings};

pub fn card() -> Option<Arc<Card>> {
    static CARD: OnceLock<Result<Arc<Card>, String>> = OnceLock::new();
    let card = CARD.get_or_init(|| Card::shared().map_err(|error| error.0));
    if let (Err(error), Some(_)) = (card, std::env::var_os("NEARFIELD_REQUIRE_VULKAN")) {
        panic!("{error}");
    }
    card.clone().ok()
}

/// A card that is too small for so many items, and that meets every box twice.
pub fn cramped(settings: Settings, items: usize) -> Settings {
    let limits = Limits {
        boxes: 2 * items / 3 + 1,
        rays: 1000,
        entries: 100_000,
        hits_a_ray: items / 3 + 1,
        hits_a_launch: 200_000,
    };
    Settings { limits, doubles_boxes: true, ..settings }
}
