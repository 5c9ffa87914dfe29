//! The list of formats, and what each must provide.

mod choice;
mod e57;
mod gltf;
mod las;
pub(crate) mod numpy;
mod obj;
mod off;
mod pcd;
mod ply;
mod ptx;
mod stl;
pub(crate) mod text;

use std::fs::File;

use crate::cloud::{Attribute, Chunk, Column};
use crate::error::Result;
use crate::input::Input;
use crate::mesh::Mesh;
use crate::metadata::Metadata;
use crate::reader::Kind;
use crate::writer::{Losses, Schema, Stored};
use choice::Head;
pub(crate) use choice::{detect, extension_of, for_output};

/// In the order in which they are tried: the surest signature comes first.
const READ: &[&[ReadFormat]] = &[
    las::READ,
    e57::READ,
    numpy::READ,
    ply::READ,
    gltf::READ,
    pcd::READ,
    stl::READ,
    off::READ,
    obj::READ,
    ptx::READ,
    text::READ,
];
const WRITE: &[&[WriteFormat]] = &[
    las::WRITE,
    e57::WRITE,
    ply::WRITE,
    pcd::WRITE,
    text::WRITE,
    numpy::WRITE,
    stl::WRITE,
    obj::WRITE,
    off::WRITE,
    gltf::WRITE,
];

/// The most properties or columns that a file may have.
const MAX_COLUMNS: usize = 4096;
/// The most attributes that are written, which leaves room for what a format adds.
pub(crate) const MAX_ATTRIBUTES: usize = 4000;

pub(crate) struct ReadFormat {
    pub(crate) name: &'static str,
    extensions: &'static [&'static str],
    /// Whether the content is in this format, whatever the file is called.
    recognises: fn(&Head) -> bool,
    /// For a mesh it gives the vertices, in the order of [`Mesh::vertices`].
    pub(crate) open_cloud: fn(Input) -> Result<OpenCloud>,
    /// `None` for a format that has no faces.
    pub(crate) mesh: Option<MeshReader>,
}

pub(crate) struct MeshReader {
    pub(crate) kind: fn(Input) -> Result<Kind>,
    pub(crate) read: fn(Input) -> Result<Mesh>,
}

/// A cloud whose header has been read.
pub(crate) struct OpenCloud {
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) metadata: Metadata,
    pub(crate) notes: Notes,
    pub(crate) source: Box<dyn PointSource>,
}

impl OpenCloud {
    /// With no metadata and no notes.
    fn new(attributes: Vec<Attribute>, source: impl PointSource + 'static) -> Self {
        Self {
            attributes,
            metadata: Metadata::default(),
            notes: Notes::default(),
            source: Box::new(source),
        }
    }
}

/// A reader's warnings and omissions, without duplicates.
#[derive(Clone, Default)]
pub(crate) struct Notes {
    /// Warnings about the points themselves, which matter to every command.
    pub(crate) warnings: Vec<String>,
    /// What the file holds and no output will, as phrases such as "2 images". It matters only
    /// where something is written.
    pub(crate) unread: Vec<String>,
}

impl Notes {
    fn warn(&mut self, warning: &str) {
        push_new(&mut self.warnings, warning);
    }

    fn leave_out(&mut self, phrase: &str) {
        push_new(&mut self.unread, phrase);
    }
}

fn push_new(list: &mut Vec<String>, text: &str) {
    if !list.iter().any(|given| given == text) {
        list.push(text.to_owned());
    }
}

pub(crate) trait PointSource: Send {
    /// Appends to a chunk until it holds `wanted` points, or somewhat more where that is easier.
    /// Fewer mean that the file has ended. `wanted` may be far more than the file holds.
    fn fill(&mut self, chunk: &mut Chunk, wanted: usize, notes: &mut Notes) -> Result<()>;

    fn progress(&self) -> f64;
}

pub(crate) struct WriteFormat {
    /// Metadata that is [`Native`](crate::metadata::Native) to another name is reported as lost.
    pub(crate) name: &'static str,
    extensions: &'static [&'static str],
    /// Whether it stores a coordinate system. If not, that is reported as lost.
    pub(crate) holds_crs: bool,
    pub(crate) cloud: Option<StartCloud>,
    pub(crate) mesh: Option<WriteMesh>,
}

type StartCloud = fn(&mut File, &Schema, &mut Losses) -> Result<Start>;

/// How a format takes its points.
pub(crate) enum Start {
    /// The points are written as they come. The header has been written.
    Stream(Box<dyn PointSink>),
    /// The points are spooled, and written once all have been seen.
    Later(WriteStored),
}

pub(crate) type WriteStored = fn(&mut File, &Schema, &mut Stored, &mut Losses) -> Result<()>;

/// Takes the vertices with their columns, and at least one face. Every corner is a finite vertex.
pub(crate) type WriteMesh = fn(&mut File, &Schema, &Chunk, &[[u32; 3]], &mut Losses) -> Result<()>;

pub(crate) trait PointSink: Send {
    /// Appends points. The columns match the schema and are as long as `points`.
    fn write(&mut self, file: &mut File, points: &[[f64; 3]], columns: &[&Column]) -> Result<()>;

    fn finish(&mut self, file: &mut File, losses: &mut Losses) -> Result<()>;
}

/// Spells a name for a header in which blanks separate the names.
pub(crate) fn one_word(name: &str) -> String {
    name.replace(|c: char| c.is_whitespace() || c.is_control(), "_")
}

/// A count with its noun, for a message: "1 image", "2 images".
fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
