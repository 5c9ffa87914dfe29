//! What a file holds, in memory.

use nearfield_io::{Column, Metadata, Parts};

use super::{Stretch, withheld};
use crate::base::Error;
use crate::device::IndexOptions;
use crate::index::MeshIndex;

/// A value for each point, under a name.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Attribute {
    /// The name, as its file spells it.
    pub name: String,
    /// The values, in the type that its file has them in.
    pub values: Column,
}

impl Attribute {
    /// An attribute of this name.
    pub fn new(name: impl Into<String>, values: Column) -> Self {
        Self { name: name.into(), values }
    }
}

/// Points with their attributes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Cloud {
    /// The positions in the order of the file, those that are not finite included.
    pub points: Vec<[f64; 3]>,
    /// Each has a value for every point.
    pub attributes: Vec<Attribute>,
    /// The coordinate system, and the records of the file's format.
    pub metadata: Metadata,
    /// What the reader had to guess or to leave out.
    pub warnings: Vec<String>,
}

impl Cloud {
    /// A cloud with no attributes.
    pub fn new(points: Vec<[f64; 3]>) -> Self {
        Self { points, ..Self::default() }
    }

    /// The values of the attribute of this name.
    pub fn attribute(&self, name: &str) -> Option<&Column> {
        self.attributes.iter().find(|attribute| attribute.name == name).map(|found| &found.values)
    }
}

/// A mesh as its file lists it, with polygons cut into triangles.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Mesh {
    /// The positions. Those that a face uses are finite.
    pub vertices: Vec<[f64; 3]>,
    /// The corners of each triangle, as indices into `vertices`.
    pub faces: Vec<[u32; 3]>,
    /// The named parts in `list`, and each face's index into them in `face_part`.
    pub parts: Parts,
    /// The farthest that a face lies from the curved surface that it stands for, if it was cut from one.
    pub tessellation: Option<f64>,
    /// Each has a value for every vertex.
    pub attributes: Vec<Attribute>,
    /// The coordinate system, and the records of the file's format.
    pub metadata: Metadata,
    /// What the reader had to guess or to leave out.
    pub warnings: Vec<String>,
}

impl Mesh {
    /// A mesh with no attributes.
    pub fn new(vertices: Vec<[f64; 3]>, faces: Vec<[u32; 3]>) -> Self {
        Self { vertices, faces, ..Self::default() }
    }

    /// Builds its index, which keeps its parts and its tessellation.
    pub fn index(&self, options: IndexOptions) -> Result<MeshIndex, Error> {
        MeshIndex::with_options(&self.vertices, &self.faces, options)?
            .with_parts(self.parts.clone(), self.tessellation)
    }
}

/// The contents of a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Geometry {
    /// The file has no faces.
    Cloud(Cloud),
    /// The file has faces.
    Mesh(Mesh),
}

fn withheld_flags(attributes: &[Attribute]) -> Option<&Column> {
    attributes.iter().find(|it| withheld::marks_withheld(&it.name)).map(|flags| &flags.values)
}

impl Geometry {
    /// The coordinate system, and the records of the file's format.
    pub fn metadata(&self) -> &Metadata {
        let (Self::Cloud(Cloud { metadata, .. }) | Self::Mesh(Mesh { metadata, .. })) = self;
        metadata
    }

    /// The number of points that [`measured`](Self::measured) makes NaN.
    #[doc(hidden)]
    pub fn count_withheld(&self) -> usize {
        let Self::Cloud(cloud) = self else { return 0 };
        withheld_flags(&cloud.attributes).map_or(0, |flags| withheld::rows(flags).count())
    }

    /// As it is measured: in another unit, and with NaN for the withheld points of a cloud.
    #[doc(hidden)]
    #[must_use]
    pub fn measured(mut self, stretch: Stretch) -> Self {
        match &mut self {
            Self::Mesh(mesh) => {
                stretch.apply_to_all(&mut mesh.vertices);
                let factor = stretch.horizontal.max(stretch.vertical);
                mesh.tessellation = mesh.tessellation.map(|error| error * factor);
            }
            Self::Cloud(Cloud { points, attributes, .. }) => {
                stretch.apply_to_all(points);
                if let Some(flags) = withheld_flags(attributes) {
                    withheld::blank(points, flags);
                }
            }
        }
        self
    }
}

impl From<Cloud> for Geometry {
    fn from(cloud: Cloud) -> Self {
        Self::Cloud(cloud)
    }
}

impl From<Mesh> for Geometry {
    fn from(mesh: Mesh) -> Self {
        Self::Mesh(mesh)
    }
}
