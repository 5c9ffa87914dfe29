//! What the jobs do alike with their inputs and outputs.

use std::path::{Path, PathBuf};

use nearfield_core::geometry::Vec3;
use nearfield_io::{CloudReader, CloudWriter};
use same_file::is_same_file;

use super::pace::Pace;
use crate::{CloudIndex, Error, IndexOptions};

/// The points that are read between two chances to cancel.
pub const READ_CHUNK: usize = 1 << 18;

/// The points of a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cloud {
    /// The positions in the order of the file, those that are not finite included.
    pub points: Vec<[f64; 3]>,
    /// What the reader had to guess or to leave out.
    pub warnings: Vec<String>,
}

/// Reads the points of a PLY, XYZ or CSV file, or the vertices of a mesh, whatever the file's name.
pub fn read_cloud(path: impl AsRef<Path>) -> Result<Cloud, Error> {
    read_until(path.as_ref(), || Ok(()))
}

fn read_until(path: &Path, mut go_on: impl FnMut() -> Result<(), Error>) -> Result<Cloud, Error> {
    let (mut reader, mut points) = (CloudReader::open(path)?, Vec::new());
    while let Some(chunk) = reader.read(READ_CHUNK)? {
        go_on()?;
        if points.try_reserve(chunk.points.len()).is_err() {
            let path = path.display();
            return Err(Error::Memory(format!("{path}: its points need more memory than is free")));
        }
        points.extend(chunk.points);
    }
    Ok(Cloud { points, warnings: reader.warnings().to_vec() })
}

/// The index over the points of a file.
pub struct IndexedCloud {
    pub index: CloudIndex,
    /// The points that can be found.
    pub finite: u64,
}

impl IndexedCloud {
    /// The index, and the warnings of its file.
    pub fn load(
        path: &Path,
        options: IndexOptions,
        pace: &mut Pace<'_>,
    ) -> Result<(Self, Vec<String>), Error> {
        let Cloud { points, warnings } = read_until(path, || pace.report())?;
        let finite = points.iter().filter(|&&point| Vec3::from(point).is_usable()).count() as u64;
        Ok((Self { index: CloudIndex::with_options(&points, options)?, finite }, warnings))
    }
}

/// Refuses an output that is one of the inputs, under whatever name.
pub fn check_output<'a>(
    output: &Path,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<(), Error> {
    let is_output = |input| is_same_file(input, output).unwrap_or(false);
    if output.is_file() && inputs.into_iter().any(is_output) {
        return Err(Error::input(output, "the output would replace an input"));
    }
    Ok(())
}

/// Completes the output of a cloud whose `points` have all passed. Gives the warnings of both files.
pub fn finish_stream(
    cloud: &Path,
    reader: &CloudReader,
    writer: Option<CloudWriter>,
    points: u64,
) -> Result<Vec<String>, Error> {
    if points == 0 {
        return Err(Error::input(cloud, "the cloud has no point"));
    }
    let mut warnings = reader.warnings().to_vec();
    if let Some(writer) = writer {
        warnings.extend(writer.finish_unless_stopped(reader.unread(), &mut || true)?);
    }
    Ok(warnings)
}
