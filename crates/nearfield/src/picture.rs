//! Pictures of meshes, clouds and fields, with no display.
//!
//! A [`Scene`] is a list of [`Layer`]s, drawn together by depth from a [`Camera`] into a
//! [`Picture`]. A [`Model`] makes layers of a file, and a [`RenderJob`] goes from files to a PNG.
//!
//! ```
//! use std::ops::ControlFlow;
//! use nearfield::picture::{Layer, RenderOptions, Scene, Side};
//!
//! let points = vec![[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [2.0, 0.0, 1.0]];
//! let scene = Scene::new([Layer::cloud(points)?.values("distance", vec![0.0, 0.1, 0.4])?]);
//! let options = RenderOptions::default().size(320, 240);
//! let camera = scene.frame(Side::Front.camera([0.0, 0.0, 1.0]), &options)?;
//! let picture = scene.render(&camera, &options, |_| ControlFlow::Continue(()))?;
//! assert!(picture.to_png().starts_with(b"\x89PNG"));
//! # Ok::<(), nearfield::Error>(())
//! ```

pub use nearfield_render::Camera;

pub use crate::scene::{
    ColorBy, ColorMap, Element, Layer, Model, Pick, Picture, RenderOptions, Scene, Side,
};
pub use crate::tasks::render::{RenderJob, RenderReport};
