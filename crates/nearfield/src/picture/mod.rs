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

mod balls;
mod drawing;
mod job;
mod layer;
mod legend;
mod model;
mod options;
mod output;
mod paint;
mod scene;
mod shape;
mod solid;

pub(crate) use balls::scrambled;
pub use job::{RenderJob, RenderReport};
pub use layer::Layer;
pub use legend::ColorMap;
pub use model::{ColorBy, Model};
pub use nearfield_render::Camera;
pub use options::{RenderOptions, Side};
pub use output::{Element, Pick, Picture};
pub use scene::Scene;
