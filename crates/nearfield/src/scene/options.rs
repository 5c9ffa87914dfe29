//! The settings of a picture, with their defaults and checks.

use super::Camera;
use crate::base::{Error, named, options};
use crate::device::IndexOptions;

const MAX_PIXELS_A_SIDE: u32 = 16_384;
const MAX_ANTIALIAS: u32 = 4;
const MAX_POINT_SIZE: f64 = 100.0;

options! {
    /// How a scene is drawn.
    #[derive(Copy, PartialEq)]
    pub struct RenderOptions {
        /// In pixels, from 1 to 16,384.
        #[setter(doc(hidden))]
        width: u32 = 1600,
        /// In pixels, from 1 to 16,384.
        #[setter(doc(hidden))]
        height: u32 = 1000,
        /// Red, green, blue and alpha.
        background: [u8; 4] = [255; 4],
        /// The rays along each side of a pixel, from 1 to 4.
        antialias: u32 = 2 => { value_name: "N" },
        /// The diameter of points in pixels. If unset: enough to close a scanned surface.
        ///
        /// It is from 1 to 100.
        point_size: Option<f64> = None => { value_name: "PIXELS" },
        /// The threads, and the device that draws clouds. A mesh is traced where its index works,
        /// and a field where its sampler does.
        index_options: IndexOptions = IndexOptions::default(),
    }
}

impl RenderOptions {
    /// Sets the width and the height.
    #[must_use]
    pub fn size(self, width: u32, height: u32) -> Self {
        Self { width, height, ..self }
    }

    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(self) -> Result<Self, Error> {
        let Self { width, height, antialias, .. } = self;
        let fits = |side| (1..=MAX_PIXELS_A_SIDE).contains(&side);
        Err(Error::Argument(if !(fits(width) && fits(height)) {
            format!("size must be 1 to {MAX_PIXELS_A_SIDE} pixels each way, not {width}x{height}")
        } else if !(1..=MAX_ANTIALIAS).contains(&antialias) {
            format!("antialias must be from 1 to {MAX_ANTIALIAS}, not {antialias}")
        } else if let Some(size) = self.point_size
            && !(1.0..=MAX_POINT_SIZE).contains(&size)
        {
            format!("point_size must be from 1 to {MAX_POINT_SIZE} pixels, not {size}")
        } else {
            return Ok(self);
        }))
    }
}

named! {
    /// A side to look from. Seen from the front, the top or the bottom, x points to the right, or y
    /// if x is up.
    pub enum Side as "view" {
        /// From 30 degrees to the right of the front, and 30 degrees above it.
        #[default]
        Oblique = "oblique",
        /// From -y if z is up, and from +z if y is up.
        Front = "front",
        /// From opposite the front.
        Back = "back",
        /// From -x.
        Left = "left",
        /// From +x.
        Right = "right",
        /// From above.
        Top = "top",
        /// From below.
        Bottom = "bottom",
    }
}

impl Side {
    /// A camera that looks from this side, for [`Scene::frame`](super::Scene::frame) to place.
    pub fn camera(self, up: [f64; 3]) -> Camera {
        let (azimuth, elevation) = match self {
            Self::Oblique => (30.0, 30.0),
            Self::Front => (0.0, 0.0),
            Self::Back => (180.0, 0.0),
            Self::Left => (-90.0, 0.0),
            Self::Right => (90.0, 0.0),
            Self::Top => (0.0, 90.0),
            Self::Bottom => (0.0, -90.0),
        };
        let mut camera = Camera::new([0.0; 3], [0.0; 3]);
        camera.up = up;
        camera.looking_from(azimuth, elevation)
    }
}
