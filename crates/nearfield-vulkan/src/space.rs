//! The shift and the scale from which both kinds of float32 frame start.

use nearfield_core::geometry::{Bounds, Vec3};

#[derive(Clone, Copy)]
pub struct Space {
    origin: Vec3,
    /// A power of two, so that scaling rounds nothing.
    pub scale: f64,
}

impl Space {
    /// Centred on a box. `widen` takes the box's largest half-width to the one that must be below 1.
    pub fn around(bounds: Bounds, widen: impl FnOnce(f64) -> f64) -> Self {
        let origin = bounds.centre();
        let extent = (bounds.max - origin).max_abs().max((bounds.min - origin).max_abs());
        Self { origin, scale: libm::scalbn(0.5, -libm::ilogb(widen(extent))) }
    }

    pub fn position(&self, point: Vec3) -> Vec3 {
        (point - self.origin) * self.scale
    }
}
