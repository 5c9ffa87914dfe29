//! What a file holds.

use std::path::Path;

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_io::{CloudReader, Kind};

use crate::{Device, Error, IndexOptions, MeshDescription, MeshIndex};

/// The contents of a cloud or a mesh file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileInfo {
    /// The finite points; for a mesh, its vertices as they are stored.
    pub points: u64,
    /// The points that are not finite.
    pub skipped: u64,
    /// The lowest coordinates of a finite point; NaN if there is none.
    pub min: [f64; 3],
    /// The highest coordinates of a finite point; NaN if there is none.
    pub max: [f64; 3],
    /// The names of the values that each point carries.
    pub attributes: Vec<String>,
    /// What the mesh is like, or `None` for a cloud.
    pub mesh: Option<MeshDescription>,
    /// What the reader had to guess or to leave out.
    pub warnings: Vec<String>,
}

/// Reads a whole file and describes it. A cloud is streamed. A named device must be there.
pub fn inspect(path: impl AsRef<Path>, options: IndexOptions) -> Result<FileInfo, Error> {
    let path = path.as_ref();
    if options.device == Device::Cuda {
        nearfield_cuda::Card::open()?;
    }
    let (mut points, mut skipped, mut bounds) = (0, 0, Bounds::EMPTY);
    let mut take = |rows: &[[f64; 3]]| {
        for row in rows {
            if row.iter().all(|value| value.is_finite()) {
                points += 1;
                bounds = bounds.union(Bounds::around([Vec3::from(*row)]));
            } else {
                skipped += 1;
            }
        }
    };

    let mut reader = CloudReader::open(path)?;
    let (mesh, warnings) = if nearfield_io::kind_of(path)? == Kind::Mesh {
        let file = nearfield_io::read_mesh(path)?;
        take(&file.vertices);
        let index = MeshIndex::with_options(&file.vertices, &file.faces, options);
        (Some(index.map_err(|error| error.in_file(path))?.description().clone()), file.warnings)
    } else {
        while let Some(chunk) = reader.read(1 << 16)? {
            take(&chunk.points);
        }
        (None, reader.warnings().to_vec())
    };

    let corner = |corner: Vec3| if points > 0 { corner.to_array() } else { [f64::NAN; 3] };
    let attributes = reader.attributes().iter().map(|attribute| attribute.name.clone()).collect();
    Ok(FileInfo {
        points,
        skipped,
        min: corner(bounds.min),
        max: corner(bounds.max),
        attributes,
        mesh,
        warnings,
    })
}
