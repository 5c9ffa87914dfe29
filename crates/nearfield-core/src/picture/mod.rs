//! What the rays of a picture meet. Shading is left to `nearfield-render`.

pub mod trace;
mod view;

pub use view::View;
