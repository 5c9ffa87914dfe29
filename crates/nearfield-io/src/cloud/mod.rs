//! Points and their attributes, stored by column.

mod attribute;
mod chunk;
mod colour;
mod column;
mod scalar;

pub use attribute::Attribute;
pub(crate) use attribute::{Role, make_names_unique};
pub use chunk::Chunk;
pub use colour::colours_of;
pub(crate) use colour::{CHANNELS, Colours};
pub(crate) use column::match_column;
pub use column::{Column, Texts};
pub(crate) use scalar::Number;
pub use scalar::ScalarType;
