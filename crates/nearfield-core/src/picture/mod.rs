//! What the rays of a picture meet. Shading is left to `nearfield-render`.

pub mod splat;
pub mod trace;
mod view;

pub use view::View;
