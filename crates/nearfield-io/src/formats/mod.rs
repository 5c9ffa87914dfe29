//! The list of formats, what each must provide, and how one is chosen for a file.

mod foreign;
mod obj;
mod ply;
mod stl;
mod text;

use std::fs::File;
use std::io;
use std::path::Path;

use crate::cloud::{Attribute, Chunk, Column};
use crate::error::{Fault, Result};
use crate::input::Input;
use crate::mesh::Mesh;
use crate::reader::Kind;

/// In the order in which they are tried: the surest signature comes first.
const READ: &[&ReadFormat] = &[&ply::READ, &stl::READ, &obj::READ, &text::READ];
const WRITE: &[&WriteFormat] = &[&ply::WRITE, &text::WRITE_CSV, &text::WRITE_XYZ];

/// The most properties or columns that a file may have.
const MAX_COLUMNS: usize = 4096;

pub(crate) struct ReadFormat {
    extensions: &'static [&'static str],
    /// Whether the content is in this format, whatever the file is called.
    recognises: fn(&Head) -> bool,
    pub(crate) kind: fn(Input) -> Result<Kind>,
    pub(crate) read_mesh: fn(Input) -> Result<Mesh>,
    pub(crate) open_cloud: fn(Input) -> Result<OpenCloud>,
}

/// The start of a file.
struct Head<'a> {
    bytes: &'a [u8],
    file_length: u64,
}

impl<'a> Head<'a> {
    fn of(input: &'a mut Input) -> Result<Self> {
        Ok(Self { file_length: input.remaining(), bytes: input.peek(1 << 16)? })
    }

    fn is_text(&self) -> bool {
        !self.bytes.iter().take(1024).any(|&byte| byte == 0)
    }

    /// The lines that are neither blank nor `#` comments, trimmed.
    fn lines(&self) -> impl Iterator<Item = &'a [u8]> {
        let lines = self.bytes.split(|byte| matches!(byte, b'\n' | b'\r')).map(<[u8]>::trim_ascii);
        lines.filter(|line| !line.is_empty() && !line.starts_with(b"#"))
    }
}

/// A cloud whose header has been read.
pub(crate) struct OpenCloud {
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) warnings: Vec<String>,
    pub(crate) source: Box<dyn PointSource>,
}

pub(crate) trait PointSource: Send {
    /// Fills an empty chunk. Fewer than `max_points` points mean that the file has ended.
    fn fill(
        &mut self,
        chunk: &mut Chunk,
        max_points: usize,
        warnings: &mut Vec<String>,
    ) -> Result<()>;

    fn progress(&self) -> f64;
}

pub(crate) struct WriteFormat {
    extensions: &'static [&'static str],
    pub(crate) create: CreateSink,
}

/// Writes the header, and warns of what the format cannot hold.
type CreateSink = fn(&mut File, &Schema, &mut Vec<String>) -> io::Result<Box<dyn PointSink>>;

/// The columns of an output: the carried attributes, then the computed fields.
pub(crate) struct Schema<'a> {
    pub(crate) carried: Vec<&'a Attribute>,
    pub(crate) fields: &'a [Attribute],
}

pub(crate) trait PointSink: Send {
    /// Appends points. The columns match the schema and are as long as `points`.
    fn write(
        &mut self,
        file: &mut File,
        points: &[[f64; 3]],
        columns: &[&Column],
    ) -> io::Result<()>;

    /// Adds what the points so far have given cause to warn of.
    fn warn(&self, _warnings: &mut Vec<String>) {}

    fn finish(&mut self, _file: &mut File) -> io::Result<()> {
        Ok(())
    }
}

/// Chooses by content. The extension only picks the reader that explains a damaged file best.
pub(crate) fn detect(path: &Path, input: &mut Input) -> Result<&'static ReadFormat> {
    let head = Head::of(input)?;
    if head.bytes.trim_ascii().is_empty() && head.file_length <= head.bytes.len() as u64 {
        return Err(Fault::content("the file is empty"));
    }
    let extension = extension_of(path);
    let unsupported = |what: &str| {
        let choices = list(READ.iter().flat_map(|format| format.extensions));
        Fault::unsupported(format!("{what} is not read; the formats read are {choices}"))
    };
    let recognised = READ.iter().copied().find(|format| (format.recognises)(&head));
    // Foreign text formats hold rows of numbers too, which must not pass for points.
    if recognised.is_none_or(|format| format.extensions == text::READ.extensions)
        && let Some(name) = foreign::name(&head, &extension)
    {
        return Err(unsupported(name));
    }
    recognised
        .or_else(|| {
            READ.iter().copied().find(|format| format.extensions.contains(&extension.as_str()))
        })
        .or_else(|| head.is_text().then_some(&text::READ))
        .ok_or_else(|| unsupported("this binary format"))
}

pub(crate) fn for_output(path: &Path) -> Result<&'static WriteFormat> {
    let extension = extension_of(path);
    WRITE.iter().copied().find(|format| format.extensions.contains(&extension.as_str())).ok_or_else(
        || {
            let choices = list(WRITE.iter().flat_map(|format| format.extensions));
            Fault::unsupported(format!("the name of an output must end in one of {choices}"))
        },
    )
}

pub(crate) fn warn_once(warnings: &mut Vec<String>, warning: &str) {
    if !warnings.iter().any(|given| given == warning) {
        warnings.push(warning.to_owned());
    }
}

/// Spells a name for a header in which blanks separate the names.
pub(crate) fn one_word(name: &str) -> String {
    name.replace(|c: char| c.is_whitespace() || c.is_control(), "_")
}

pub(crate) fn extension_of(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn list<'a>(extensions: impl Iterator<Item = &'a &'a str>) -> String {
    extensions.map(|extension| format!(".{extension}")).collect::<Vec<_>>().join(", ")
}
