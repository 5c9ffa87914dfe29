//! A finished picture, and what lies under its pixels.

use std::path::Path;

use nearfield_core::picture::View;
use nearfield_io::WholeFile;
use nearfield_render::Image;

use super::drawing::Drawing;
use super::shape::ray;
use crate::base::{Error, debug_summary};
use crate::device::Device;

/// The pixels of a scene. It keeps the scene, to tell what they show.
pub struct Picture {
    pub(crate) drawing: Drawing,
    pub(crate) image: Image,
    pub(crate) device: Device,
    /// Whether no ray met anything.
    pub(crate) is_blank: bool,
}

/// What lies under a pixel.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pick {
    /// Its place in [`Scene::layers`](super::Scene::layers).
    pub layer: usize,
    /// The point or the face.
    pub element: Element,
    /// The point itself, or the place on the face.
    pub position: [f64; 3],
    /// The value there, if the layer is coloured by values.
    pub value: Option<f64>,
}

/// A part of a layer, numbered as in the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Element {
    /// A point of a cloud.
    Point(usize),
    /// A face of a mesh.
    Face(usize),
    /// The surface of a field.
    Field,
}

impl Picture {
    /// In pixels, with the colour bar.
    pub fn width(&self) -> u32 {
        self.image.width
    }

    /// In pixels.
    pub fn height(&self) -> u32 {
        self.image.height
    }

    /// Red, green, blue and alpha, row by row from the top. Colours are sRGB, and alpha is not
    /// multiplied in.
    pub fn pixels(&self) -> &[[u8; 4]] {
        &self.image.pixels
    }

    /// The values at the ends of the colour map, if any layer has values.
    pub fn range(&self) -> Option<[f64; 2]> {
        self.drawing.legend.as_ref().map(|legend| legend.scale.range)
    }

    /// The device that traced it: never [`Device::Auto`].
    pub fn device(&self) -> Device {
        self.device
    }

    /// What the ray through the middle of a pixel meets, counting from the top left. This passes
    /// once over the points of each cloud.
    pub fn pick(&self, column: u32, row: u32) -> Result<Option<Pick>, Error> {
        let Drawing { scene, options, view, .. } = &self.drawing;
        if column >= view.width / options.antialias || row >= options.height {
            return Ok(None);
        }
        let middle = |pixel: u32| (f64::from(pixel) + 0.5) * f64::from(options.antialias) - 0.5;
        let (left, top) = (view.left + middle(column), view.top + middle(row));
        let view = View { left, top, width: 1, height: 1, ..*view };
        Ok(self.drawing.trace(&view, &mut Device::Cpu)?(0).map(|(layer, hit)| {
            let (origin, step) = ray(&view, 0);
            let found = &scene.layers[layer];
            let (element, position) = found.shape.locate(&hit, origin + step * hit.depth);
            let value = found.paint.scalar().map(|scalar| scalar.at(&hit));
            Pick { layer, element, position, value }
        }))
    }

    /// The bytes of a PNG file.
    pub fn to_png(&self) -> Vec<u8> {
        self.image.to_png().expect("PNG holds every size that the options allow")
    }

    /// Writes a `.png` file. It appears whole or not at all, and replaces one only with `overwrite`.
    pub fn save(&self, path: impl AsRef<Path>, overwrite: bool) -> Result<(), Error> {
        Ok(create_png(path.as_ref(), overwrite)?.finish(&self.to_png())?)
    }
}

pub(crate) fn create_png(path: &Path, overwrite: bool) -> Result<WholeFile, Error> {
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png")) {
        let cause = "a picture is written as PNG, so its name must end in .png";
        return Err(Error::input(path, cause));
    }
    Ok(WholeFile::create(path, overwrite)?)
}

debug_summary!(Picture, |picture| width: picture.width(), height: picture.height());
