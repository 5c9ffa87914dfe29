//! What the rays of a picture meet. Shading is left to `nearfield-render`.

mod view;

pub use view::View;
