//! Chooses the format of a file: by its content for reading, and by its name for writing.

use std::path::Path;

use super::{READ, ReadFormat, WRITE, WriteFormat, foreign, stl, text};
use crate::error::{Fault, Result};
use crate::grid;
use crate::input::Input;

const HEAD_BYTES: usize = 1 << 16;

/// The start of a file.
pub(super) struct Head<'a> {
    /// As [`Input`] decodes them.
    pub(super) bytes: &'a [u8],
    /// As they are stored, for binary STL, which starts with any bytes.
    pub(super) stored: Vec<u8>,
    pub(super) file_length: u64,
}

impl<'a> Head<'a> {
    pub(super) fn of(input: &'a mut Input) -> Result<Self> {
        let stored = input.stored_start(stl::HEADER_BYTES)?;
        Ok(Self { stored, file_length: input.remaining(), bytes: input.peek(HEAD_BYTES)? })
    }

    pub(super) fn is_text(&self) -> bool {
        !self.bytes.iter().take(1024).any(|&byte| byte == 0)
    }

    /// The lines that are neither blank nor `#` comments, trimmed.
    pub(super) fn lines(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let lines = self.bytes.split(|byte| matches!(byte, b'\n' | b'\r')).map(<[u8]>::trim_ascii);
        lines.filter(|line| !line.is_empty() && !line.starts_with(b"#"))
    }
}

/// The extension only picks the reader that explains a damaged file best.
pub(crate) fn detect(input: &mut Input) -> Result<&'static ReadFormat> {
    let extension = extension_of(input.path());
    let head = Head::of(input)?;
    if head.bytes.trim_ascii().is_empty() && head.bytes.len() < HEAD_BYTES {
        return Err(Fault::content("the file is empty"));
    }
    if grid::is_vti(head.bytes) {
        return Err(grid::refusal("a grid"));
    }
    let all = || READ.iter().copied().flatten();
    let recognised = all().find(|format| (format.recognises)(&head));
    // Foreign text formats hold rows of numbers too, which must not pass for points.
    if recognised.is_none_or(|format| format.name == text::NAME)
        && let Some(refusal) = foreign::refusal(&head, &extension)
    {
        return Err(refusal);
    }
    recognised
        .or_else(|| all().find(|format| format.extensions.contains(&extension.as_str())))
        .or_else(|| head.is_text().then_some(&text::READ[0]))
        .ok_or_else(|| {
            let choices = list(all().flat_map(|format| format.extensions));
            Fault::unsupported(format!("this binary format is not read; those read are {choices}"))
        })
}

/// A mesh may go to a format for clouds, as its vertices.
pub(crate) fn for_output(path: &Path, has_faces: bool) -> Result<&'static WriteFormat> {
    let extension = extension_of(path);
    let all = || WRITE.iter().copied().flatten();
    let serves = |format: &&WriteFormat| has_faces || format.cloud.is_some();
    let choices = || list(all().filter(serves).flat_map(|format| format.extensions));
    match all().find(|format| format.extensions.contains(&extension.as_str())) {
        Some(format) if serves(&format) => Ok(format),
        Some(format) => Err(Fault::unsupported(format!(
            "{} is written for meshes, and these points have no faces; a cloud goes to {}",
            format.name,
            choices()
        ))),
        None => Err(Fault::unsupported(format!(
            "the name of this output must end in one of {}",
            choices()
        ))),
    }
}

pub(crate) fn extension_of(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn list<'a>(extensions: impl Iterator<Item = &'a &'a str>) -> String {
    extensions.map(|extension| format!(".{extension}")).collect::<Vec<_>>().join(", ")
}
