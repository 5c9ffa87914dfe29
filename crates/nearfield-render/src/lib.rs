//! Internal to nearfield: use the `nearfield` crate. Nothing here is a stable interface.
//!
//! A [`Camera`] gives the rays. Their hits are shaded onto a [`Film`], a band at a time. The film
//! is developed into an [`Image`], which takes a [`ColorBar`] and becomes a PNG.

mod bar;
mod camera;
mod film;
mod image;
mod scale;

pub use colorous as gradients;

pub use bar::ColorBar;
pub use camera::Camera;
pub use film::{Film, Finish, Sample};
pub use image::Image;
pub use scale::{ColorScale, NO_VALUE, Rgb, share_of, ticks};
