//! Temporary files, and reading them whole.

use std::fs;
use std::path::{Path, PathBuf};

use nearfield_io::{
    Attribute, Chunk, CloudReader, CloudWriter, Column, Contents, Error, Mesh, Metadata, read_mesh,
};
use tempfile::TempDir;

/// A path in a folder of its own.
pub struct Scratch {
    pub path: PathBuf,
    folder: TempDir,
}

impl Scratch {
    pub fn named(name: &str) -> Self {
        let folder = TempDir::new().unwrap();
        Self { path: folder.path().join(name), folder }
    }

    pub fn holding(name: &str, content: impl AsRef<[u8]>) -> Self {
        let scratch = Self::named(name);
        fs::write(&scratch.path, content).unwrap();
        scratch
    }

    pub fn files_in_folder(&self) -> usize {
        fs::read_dir(&self.folder).unwrap().count()
    }
}

#[derive(Debug)]
pub struct Cloud {
    pub attributes: Vec<Attribute>,
    pub chunk: Chunk,
    pub metadata: Metadata,
    /// Without the name of the file.
    pub warnings: Vec<String>,
    pub unread: Vec<String>,
}

impl Cloud {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut reader = CloudReader::open(path)?;
        let chunk = reader.read(usize::MAX)?.unwrap_or_default();
        assert_eq!(reader.read(1)?, None);
        let prefix = format!("{}: ", path.display());
        Ok(Self {
            attributes: reader.attributes().to_vec(),
            chunk,
            metadata: reader.metadata().clone(),
            warnings: reader.warnings().iter().map(|line| line.replacen(&prefix, "", 1)).collect(),
            unread: reader.unread().to_vec(),
        })
    }

    /// Writes it again as a job does, and gives the warning.
    pub fn write(&self, path: &Path) -> Result<Option<String>, Error> {
        let metadata = self.metadata.clone();
        let plain = Contents::new(&self.attributes, &[]);
        write(path, Contents { metadata, is_as_read: true, ..plain }, &self.chunk)
    }

    #[track_caller]
    pub fn column(&self, name: &str) -> &Column {
        let position = self.names().iter().position(|found| *found == name);
        &self.chunk.columns[position.unwrap_or_else(|| panic!("no {name} in {:?}", self.names()))]
    }

    pub fn names(&self) -> Vec<&str> {
        self.attributes.iter().map(|attribute| attribute.name.as_str()).collect()
    }
}

/// Writes a chunk that has the attributes and then the fields, and gives the warning.
pub fn write(path: &Path, contents: Contents, chunk: &Chunk) -> Result<Option<String>, Error> {
    let mut writer = CloudWriter::create(path, contents, true)?;
    writer.write(chunk, &[])?;
    writer.finish()
}

pub fn cloud(name: &str, content: impl AsRef<[u8]>) -> Result<Cloud, Error> {
    Cloud::read(&Scratch::holding(name, content).path)
}

pub fn mesh(name: &str, content: impl AsRef<[u8]>) -> Result<Mesh, Error> {
    read_mesh(&Scratch::holding(name, content).path)
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(result: Result<T, Error>, expected: &str) {
    let error = result.expect_err(expected);
    let message = error.to_string();
    assert!(message.starts_with(error.path().to_str().unwrap()), "{message}");
    assert!(message.contains(expected), "expected {expected:?} in {message:?}");
}

/// The normal of each face, as long as its area.
pub fn area_vectors(mesh: &Mesh) -> impl Iterator<Item = [f64; 3]> {
    mesh.faces.iter().map(|face| {
        let [a, b, c] = face.map(|corner| mesh.vertices[corner as usize]);
        [(1, 2), (2, 0), (0, 1)]
            .map(|(i, j)| ((b[i] - a[i]) * (c[j] - a[j]) - (b[j] - a[j]) * (c[i] - a[i])) / 2.0)
    })
}
