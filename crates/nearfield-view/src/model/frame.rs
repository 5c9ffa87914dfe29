//! What a frame depends on, and its rendering.

use std::sync::Arc;

use nearfield::picture::{Camera, ColorMap, Picture, RenderOptions, Scene};
use nearfield::{Error, IndexOptions};

use super::{Monitor, Painted, Surface, Viewpoint};

/// The choices that need only a new picture.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Look {
    /// The colours of values.
    pub color_map: ColorMap,
    /// The values at the ends of the colour bar, unless the renderer chooses them.
    pub range: Option<[f64; 2]>,
    /// The diameter of points in pixels, unless the renderer chooses it.
    pub point_size: Option<f64>,
    /// Whether the background is dark.
    pub is_dark: bool,
}

impl Look {
    /// Red, green, blue and alpha.
    pub fn background(&self) -> [u8; 4] {
        if self.is_dark { [18, 19, 22, 255] } else { [255; 4] }
    }
}

/// What is drawn.
#[derive(Clone, Default, PartialEq)]
pub struct Stage {
    /// The meshes and clouds that are shown.
    pub files: Vec<Arc<Painted>>,
    /// The surface of the field.
    pub surface: Option<Arc<Surface>>,
}

impl Stage {
    /// Whether there is nothing to draw.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.surface.is_none()
    }

    /// Whether a field is traced, which costs far more a pixel than all else.
    pub fn is_traced(&self) -> bool {
        self.surface.as_ref().is_some_and(|surface| surface.mesh.is_none())
    }
}

/// How finely a frame is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quality {
    /// One ray for a square of this many pixels each way.
    Draft(u32),
    /// Four rays a pixel.
    Final,
}

/// Everything that a frame depends on.
#[derive(Clone, PartialEq)]
pub struct FrameSpec {
    /// What it shows.
    pub stage: Stage,
    /// How that looks.
    pub look: Look,
    /// Where it is seen from.
    pub viewpoint: Viewpoint,
    /// The width and the height, in pixels.
    pub size: [u32; 2],
}

/// A rendered picture.
pub struct Frame {
    /// What it was rendered from.
    pub spec: FrameSpec,
    /// How finely it was drawn.
    pub quality: Quality,
    /// Where the camera stood.
    pub camera: Camera,
    /// The pixels.
    pub picture: Picture,
}

impl FrameSpec {
    /// Renders it.
    pub fn render(
        self,
        quality: Quality,
        on: IndexOptions,
        monitor: &Monitor,
    ) -> Result<Frame, Error> {
        let Self { stage, look, viewpoint, size: [width, height] } = &self;
        let files = stage.files.iter().map(|file| &file.layer);
        let layers = files.chain(stage.surface.iter().map(|surface| &surface.layer));
        let mut scene = Scene::new(layers.cloned());
        scene.color_map = look.color_map;
        scene.range = look.range;

        let options = RenderOptions::default().index_options(on);
        let full = options.size(*width, *height).background(look.background());
        let Viewpoint { camera, fits, .. } = *viewpoint;
        let camera = if fits { scene.frame(camera, &full)? } else { camera };
        let options = match quality {
            Quality::Final => full.point_size(look.point_size),
            Quality::Draft(step) => full
                .size(width.div_ceil(step), height.div_ceil(step))
                .antialias(1)
                .point_size(look.point_size.map(|size| (size / f64::from(step)).max(1.0))),
        };
        let picture = scene.render(&camera, &options, monitor.callback())?;
        Ok(Frame { spec: self, quality, camera, picture })
    }
}
