//! Streaming readers and writers. Internal to nearfield: use the `nearfield` crate.
//!
//! A mesh is read whole by [`read_mesh`]. A cloud passes in chunks from a [`CloudReader`] to a
//! [`CloudWriter`], so memory does not depend on its size. A [`NeighborWriter`] takes the result of
//! a search in the same way. The samples of a field go through [`read_grid`] and a [`GridWriter`].
//! Terrain in cells is a [`raster`].
//! `docs/formats.md` lists the formats.
//!
//! To add a format, write a module under `formats/` and add its rows to the tables in `formats/mod.rs`.

mod cloud;
mod crs;
mod declaration;
mod error;
mod formats;
mod grid;
mod held;
mod input;
mod mesh;
mod metadata;
mod neighbors;
mod options;
mod parts;
mod polygon;
pub mod raster;
mod reader;
mod room;
mod selection;
pub mod tiles;
mod token;
mod writer;

pub use cloud::{Attribute, Chunk, Column, ScalarType, Texts, colours_of};
use cloud::{CHANNELS, Colours, Number, Role, UnnamedNormals, make_names_unique, match_column};
pub use crs::{Crs, Unit, Units};
pub use declaration::declaration_of;
pub use error::{Error, ErrorKind, printable};
use error::{Fault, Place, Result};
pub use formats::text::{csv_cell, parse_outline, read_matrices, read_matrix, read_outline};
pub use grid::{GridContents, GridFile, GridLayout, GridWriter, is_grid, read_grid};
pub use held::HeldInput;
use input::{Input, MAX_LINE_BYTES, SharedFile};
pub use mesh::Mesh;
use mesh::{Bounds, Lines, MeshBuilder, NO_FACES, Palette, Shading, note_rounding};
pub use metadata::Metadata;
use metadata::{GpsTime, Native};
pub use nearfield_core::mesh::parts::{Part, Parts};
pub use neighbors::{NeighborLayout, NeighborWriter};
pub use options::{DecimalMark, TextOptions};
pub use reader::{CloudReader, Kind, companions, kind_of, read_mesh, read_mesh_with};
pub use selection::ModelOptions;
use token::excerpt;
use writer::{AtomicFile, CloudStats, Losses, Schema, Span, Stored};
pub use writer::{CloudWriter, Contents, Staged, WholeFile, exit_between_commits};
