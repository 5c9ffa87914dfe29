//! Reads a file, whole or in chunks.

use std::path::Path;
use std::sync::Arc;

use nearfield_core::runtime::cancel;
use nearfield_io::{Chunk, HeldInput, Kind, Metadata, ModelOptions, TextOptions};

use super::model::{check_model_options, read_shape};
use super::{Attribute, Cloud, Geometry, Mesh, OpenFile};
use crate::base::{Error, Threads};

/// Reads a whole file: a mesh if it has faces, and otherwise a cloud. Its content decides the
/// format, whatever its name. Here and wherever a path is read, a folder, a pattern such as
/// `old/*.laz` or [`Tiles`](crate::Tiles) gives all its files as one.
pub fn read(path: impl AsRef<Path>) -> Result<Geometry, Error> {
    read_with(path, &TextOptions::default())
}

/// As [`read`], with settings for the case that the file is delimited text.
pub fn read_with(path: impl AsRef<Path>, text: &TextOptions) -> Result<Geometry, Error> {
    read_with_options(path, text, &ModelOptions::default())
}

/// As [`read_with`], with a choice of parts and of the tessellation for the case that it is a mesh.
pub fn read_with_options(
    path: impl AsRef<Path>,
    text: &TextOptions,
    model: &ModelOptions,
) -> Result<Geometry, Error> {
    let held = hold(path.as_ref())?;
    check_model_options(held.path(), model)?;
    match nearfield_io::kind_of(held.path())? {
        Kind::Mesh => mesh_with(&held, text, model).map(Geometry::Mesh),
        Kind::Cloud => {
            let file = OpenFile::open(held.path(), text, Threads::default())?;
            CloudReader { file, given_warnings: Vec::new() }.read_to_end().map(Geometry::Cloud)
        }
    }
}

/// Reads the points of a cloud, or the vertices of a mesh, with their attributes.
pub fn read_cloud(path: impl AsRef<Path>) -> Result<Cloud, Error> {
    CloudReader::open(path)?.read_to_end()
}

/// Reads a mesh. Polygons become triangles. A file with no faces is an error.
pub fn read_mesh(path: impl AsRef<Path>) -> Result<Mesh, Error> {
    read_mesh_with(path, &ModelOptions::default())
}

/// As [`read_mesh`], with a choice of parts and of the tessellation.
///
/// ```no_run
/// let mut options = nearfield::ModelOptions::default();
/// options.skip_parts = vec!["bolt*".into()];
/// options.tessellation = Some(0.01);
/// let mesh = nearfield::read_mesh_with("gearbox.step", &options)?;
/// println!("the first face is of {}", mesh.parts.list[mesh.parts.face_part[0] as usize].name);
/// # Ok::<(), nearfield::Error>(())
/// ```
pub fn read_mesh_with(path: impl AsRef<Path>, model: &ModelOptions) -> Result<Mesh, Error> {
    mesh_with(&hold(path.as_ref())?, &TextOptions::default(), model)
}

/// Holds an input that is opened more than once. Copying a pipe or unpacking gzip can be cancelled.
pub fn hold(path: &Path) -> Result<HeldInput, Error> {
    Ok(HeldInput::unless_cancelled(path, &mut || {
        cancel::poll();
        true
    })?)
}

fn mesh_with(held: &HeldInput, text: &TextOptions, model: &ModelOptions) -> Result<Mesh, Error> {
    let path = held.path();
    let shape = Arc::new(read_shape(path, model, Threads::default())?);
    let mut reader = CloudReader::with_options(path, text)?;
    reader.file.shape = Some(shape.clone());
    let Cloud { attributes, metadata, mut warnings, .. } = reader.read_to_end()?;
    let shape = Arc::unwrap_or_clone(shape);
    held.check_unchanged()?;
    warnings.retain(|warning| !shape.warnings.contains(warning));
    warnings.splice(..0, shape.warnings);
    let nearfield_io::Mesh { vertices, faces, parts, tessellation, .. } = shape;
    Ok(Mesh { vertices, faces, parts, tessellation, attributes, metadata, warnings })
}

/// Reads a cloud of any size, or the vertices of a mesh, a chunk at a time.
///
/// ```no_run
/// let mut reader = nearfield::CloudReader::open("scan.laz")?;
/// let mut writer = nearfield::CloudWriter::new("scan.e57", false);
/// while let Some(chunk) = reader.read(1_000_000)? {
///     writer.write(&chunk)?;
/// }
/// writer.finish()?;
/// # Ok::<(), nearfield::Error>(())
/// ```
pub struct CloudReader {
    file: OpenFile,
    /// The warnings that earlier chunks have carried.
    given_warnings: Vec<String>,
}

impl CloudReader {
    /// Opens a file and reads its header.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::with_options(path, &TextOptions::default())
    }

    /// As [`open`](Self::open), with settings for the case that the file is delimited text.
    pub fn with_options(path: impl AsRef<Path>, text: &TextOptions) -> Result<Self, Error> {
        let held = hold(path.as_ref())?;
        let file = OpenFile::open_with(held.path(), text, Threads::default(), None)?;
        Ok(Self { file, given_warnings: Vec::new() })
    }

    /// The coordinate system, and the records of the file's format.
    pub fn metadata(&self) -> &Metadata {
        self.file.reader.metadata()
    }

    /// The next `max_points` points (at least one), or all that are left; then `None`. A chunk has
    /// the warnings that no earlier one had. After an error, every call returns that error again.
    pub fn read(&mut self, max_points: usize) -> Result<Option<Cloud>, Error> {
        Ok(self.file.read(max_points)?.map(|chunk| self.cloud_of(chunk)))
    }

    /// All the points that are left.
    pub fn read_to_end(mut self) -> Result<Cloud, Error> {
        let mut all = Chunk::with_capacity(self.file.reader.attributes(), 0);
        while let Some(chunk) = self.file.next()? {
            if all.points.is_empty() {
                all = chunk;
            } else if all.try_reserve(chunk.points.len()) {
                all.extend_from(&chunk, 0..chunk.points.len());
            } else {
                return Err(OpenFile::too_large(&self.file.path));
            }
        }
        Ok(self.cloud_of(all))
    }

    /// The share of the file that has been read, from 0 to 1.
    pub fn progress(&self) -> f64 {
        self.file.reader.progress()
    }

    /// All that the reader has had to guess or to leave out so far.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.file.reader.warnings();
        warnings.extend_from_slice(self.file.reader.merge_warnings());
        let unread = self.file.reader.unread().join("; ");
        if !unread.is_empty() {
            let warning = format!("{}: reading leaves out {unread}", self.file.path.display());
            warnings.push(nearfield_io::printable(&warning));
        }
        warnings
    }

    fn cloud_of(&mut self, Chunk { points, columns }: Chunk) -> Cloud {
        let names = self.file.reader.attributes().iter().map(|attribute| &attribute.name);
        let attributes =
            names.zip(columns).map(|(name, values)| Attribute::new(name, values)).collect();
        let mut warnings = self.warnings();
        warnings.retain(|warning| !self.given_warnings.contains(warning));
        self.given_warnings.extend_from_slice(&warnings);
        Cloud { points, attributes, metadata: self.metadata().clone(), warnings }
    }
}
