//! Internal to nearfield: the desktop viewer.
//!
//! - [`model`] says what is open and how it should look, and does the work that this takes.
//! - [`controller`] runs that work on other threads, until the picture matches the model.
//! - [`window`] shows the controller's state and hands it the user's input. Only it needs a display.

pub mod controller;
pub mod model;
pub mod window;
