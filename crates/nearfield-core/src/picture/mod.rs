//! Visibility for pictures: ray marching of fields and splatting of clouds, from a [`View`].
//! Shading is left to `nearfield-render`.

pub mod splat;
pub mod trace;
mod view;

pub use view::View;
