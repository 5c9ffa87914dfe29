//! Loads the buffers that the scene uses: the binary chunk, data URIs, and files in its own folder.

use std::collections::HashMap;
use std::fs;
use std::ops::{Deref, Range};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use percent_encoding::percent_decode_str;

use super::json::Object;
use crate::error::{Fault, Result};
use crate::token::excerpt;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// A shared stretch of a buffer.
#[derive(Clone)]
pub(super) struct Bytes {
    whole: Arc<Vec<u8>>,
    range: Range<usize>,
}

impl Bytes {
    pub(super) fn new(bytes: Vec<u8>) -> Self {
        Self { range: 0..bytes.len(), whole: Arc::new(bytes) }
    }

    pub(super) fn slice(&self, offset: usize, length: usize) -> Option<Self> {
        let end = offset.checked_add(length).filter(|&end| end <= self.len())?;
        let range = self.range.start + offset..self.range.start + end;
        Some(Self { whole: self.whole.clone(), range })
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.whole[self.range.clone()]
    }
}

pub(super) struct Buffers<'a> {
    pub(super) root: &'a Object<'a>,
    /// The size of the file, and of the other files loaded so far.
    pub(super) input_bytes: usize,
    /// The rows of sparse accessors so far, counted at each use.
    pub(super) sparse_rows: usize,
    folder: PathBuf,
    binary_chunk: Option<Bytes>,
    by_index: HashMap<usize, Bytes>,
    /// Many buffers may name one file.
    by_path: HashMap<PathBuf, Bytes>,
}

impl<'a> Buffers<'a> {
    pub(super) fn new(
        root: &'a Object<'a>,
        path: &Path,
        binary_chunk: Option<Bytes>,
        input_bytes: usize,
    ) -> Self {
        let folder = Path::new(".").join(path.parent().unwrap_or(Path::new("")));
        Self {
            root,
            input_bytes,
            sparse_rows: 0,
            folder,
            binary_chunk,
            by_index: HashMap::new(),
            by_path: HashMap::new(),
        }
    }

    /// The bytes of a buffer view, and its stride.
    pub(super) fn view(&mut self, index: usize) -> Result<(Bytes, Option<usize>)> {
        let view = self.root.item("bufferViews", index)?;
        let buffer = self.buffer(view.required("buffer", Object::size)?)?;
        let offset = view.size("byteOffset")?.unwrap_or(0);
        let length = view.required("byteLength", Object::size)?;
        let bytes = buffer.slice(offset, length).ok_or_else(|| {
            let held = buffer.len();
            view.fault(format!("{length} bytes from byte {offset} do not fit its buffer of {held}"))
        })?;
        Ok((bytes, view.size("byteStride")?.filter(|&stride| stride > 0)))
    }

    fn buffer(&mut self, index: usize) -> Result<Bytes> {
        if let Some(bytes) = self.by_index.get(&index) {
            return Ok(bytes.clone());
        }
        let buffer = self.root.item("buffers", index)?;
        let declared = buffer.required("byteLength", Object::size)?;
        let bytes = match buffer.text("uri")? {
            Some(uri) => match uri.strip_prefix("data:") {
                Some(data) => {
                    decode(data).ok_or_else(|| buffer.fault("its data URI is not valid base64"))?
                }
                None => self.file(&buffer, uri)?,
            },
            None => (self.binary_chunk.clone().filter(|_| index == 0))
                .ok_or_else(|| buffer.fault("it has neither a uri nor a binary chunk"))?,
        };
        let bytes = bytes.slice(0, declared).ok_or_else(|| {
            let held = bytes.len();
            buffer.fault(format!("it is cut short: it declares {declared} bytes, and holds {held}"))
        })?;
        self.by_index.insert(index, bytes.clone());
        Ok(bytes)
    }

    fn file(&mut self, buffer: &Object, uri: &str) -> Result<Bytes> {
        let name = format!("{}: {}", buffer.path, excerpt(uri));
        let outside = || {
            Fault::unsupported(format!(
                "{name} is outside the folder of this file, and is not read; move it there, or \
                 export GLB"
            ))
        };
        let unreadable = |error| Fault::content(format!("{name} cannot be read: {error}"));
        // Judged by its spelling first, so that nothing outside is even looked up. A colon marks a
        // URL or a drive, and Windows programs write backslashes.
        let relative = percent_decode_str(uri).decode_utf8_lossy().replace('\\', "/");
        let stays = |step| matches!(step, Component::Normal(_) | Component::CurDir);
        if relative.contains(':') || !Path::new(&relative).components().all(stays) {
            return Err(outside());
        }
        let folder = fs::canonicalize(&self.folder)?;
        let path = fs::canonicalize(folder.join(relative)).map_err(unreadable)?;
        if !path.starts_with(&folder) {
            return Err(outside());
        }
        if let Some(bytes) = self.by_path.get(&path) {
            return Ok(bytes.clone());
        }
        // Checked before opening, which would block on a pipe.
        if !path.is_file() {
            return Err(Fault::content(format!("{name} is not a regular file")));
        }
        let bytes = Bytes::new(fs::read(&path).map_err(unreadable)?);
        self.input_bytes += bytes.len();
        self.by_path.insert(path, bytes.clone());
        Ok(bytes)
    }
}

fn decode(data: &str) -> Option<Bytes> {
    BASE64.decode(data.split_once(";base64,")?.1).ok().map(Bytes::new)
}
