//! The settings of a picture, with their defaults and checks.

use super::Camera;
use crate::base::Error;
use crate::base::options::{named, setters};
use crate::device::IndexOptions;

const MAX_PIXELS_A_SIDE: u32 = 16_384;
const MAX_ANTIALIAS: u32 = 4;
const LARGEST_POINT: f64 = 100.0;

/// How a scene is drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct RenderOptions {
    /// In pixels, from 1 to 16,384. The default is 1600.
    pub width: u32,
    /// In pixels, from 1 to 16,384. The default is 1000.
    pub height: u32,
    /// Red, green, blue and alpha. The default is opaque white.
    pub background: [u8; 4],
    /// The rays along each side of a pixel, from 1 to 4. The default is 2.
    pub antialias: u32,
    /// The diameter of a cloud's points in pixels, from 1 to 100. By default they are just large
    /// enough to close a scanned surface.
    pub point_size: Option<f64>,
    /// The threads, and the device that draws clouds. A mesh is traced where its index works, and
    /// a field where its sampler does.
    pub index_options: IndexOptions,
}

impl Default for RenderOptions {
    fn default() -> Self {
        Self {
            width: 1600,
            height: 1000,
            background: [255; 4],
            antialias: 2,
            point_size: None,
            index_options: IndexOptions::default(),
        }
    }
}

impl RenderOptions {
    /// Sets the width and the height.
    #[must_use]
    pub fn size(self, width: u32, height: u32) -> Self {
        Self { width, height, ..self }
    }

    setters! {
        background: [u8; 4],
        antialias: u32,
        point_size: impl Into<Option<f64>>,
        index_options: IndexOptions,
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
            && !(1.0..=LARGEST_POINT).contains(&size)
        {
            format!("point_size must be from 1 to {LARGEST_POINT} pixels, not {size}")
        } else {
            return Ok(self);
        }))
    }
}

/// A side to look from. Seen from the front, the top or the bottom, x points to the right, or y if
/// x is up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Side {
    /// From 30 degrees to the right of the front, and 30 degrees above it.
    #[default]
    Oblique,
    /// From -y if z is up, and from +z if y is up.
    Front,
    /// From opposite the front.
    Back,
    /// From -x.
    Left,
    /// From +x.
    Right,
    /// From above.
    Top,
    /// From below.
    Bottom,
}

named!(
    Side,
    "view",
    Oblique = "oblique",
    Front = "front",
    Back = "back",
    Left = "left",
    Right = "right",
    Top = "top",
    Bottom = "bottom"
);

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
