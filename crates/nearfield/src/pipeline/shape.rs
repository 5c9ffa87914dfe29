//! A file that a job measures against, with its index.

use std::path::Path;

use nearfield_io::Kind;

use super::files::{IndexedCloud, open_second};
use super::mismatch::{self, Frame};
use super::source::PointSource;
use crate::base::Error;
use crate::device::IndexOptions;
use crate::files::{OpenFile, TextOptions};
use crate::index::{CloudIndex, MeshIndex, Reference};

enum Index {
    Mesh(Box<MeshIndex>),
    Cloud(Box<CloudIndex>),
}

/// A mesh if the file has faces, and otherwise a cloud.
pub struct Shape {
    index: Index,
    pub frame: Frame,
    pub warnings: Vec<String>,
}

impl Shape {
    /// Loads a job's second file.
    pub fn load(path: &Path, options: IndexOptions) -> Result<Self, Error> {
        Self::load_with(path, None, options)
    }

    /// With `text`, loads its first.
    pub fn load_with(
        path: &Path,
        text: Option<&TextOptions>,
        options: IndexOptions,
    ) -> Result<Self, Error> {
        if nearfield_io::kind_of(path)? == Kind::Mesh {
            let mesh = nearfield_io::read_mesh(path)?;
            let index = MeshIndex::with_options(&mesh.vertices, &mesh.faces, options);
            let index = index.map_err(|error| error.in_file(path))?;
            let frame = Frame { path: path.into(), crs: mesh.crs, bounds: index.surface().bounds };
            return Ok(Self { index: Index::Mesh(index.into()), frame, warnings: mesh.warnings });
        }
        let input = match text {
            Some(text) => OpenFile::open(
                path,
                text,
                nearfield_core::runtime::threads::Threads(options.threads),
            ),
            None => open_second(path, options),
        };
        let IndexedCloud { index, finite, frame, warnings } = IndexedCloud::load(input?, options)?;
        if finite == 0 {
            return Err(Error::input(path, "the file has no face and no finite point"));
        }
        Ok(Self { index: Index::Cloud(index.into()), frame, warnings })
    }

    pub fn reference(&self) -> Reference<'_> {
        match &self.index {
            Index::Mesh(mesh) => Reference::Mesh(mesh),
            Index::Cloud(cloud) => Reference::Cloud(cloud),
        }
    }

    /// Its own warnings, and those of a cloud that has been read to its end and does not seem to
    /// belong with it.
    pub fn warnings_beside(&self, feed: &PointSource<'_>, typical_distance: f64) -> Vec<String> {
        [self.warnings.clone(), mismatch::between(&feed.frame(), &self.frame, typical_distance)]
            .concat()
    }
}
