//! Scenes of meshes, clouds and fields, and their pictures. [`crate::picture`] is the public face.

mod balls;
mod composition;
mod drawing;
mod layer;
pub mod legend;
mod model;
pub mod options;
pub mod output;
mod paint;
pub mod shape;
pub mod solid;

pub(crate) use balls::scrambled;
pub use composition::Scene;
pub use layer::Layer;
pub use legend::ColorMap;
pub use model::{ColorBy, Model};
pub use nearfield_render::Camera;
pub use options::{RenderOptions, Side};
pub use output::{Element, Pick, Picture};
