//! Writes a file, whole or in chunks.

use std::path::{Path, PathBuf};

use nearfield_io::{Contents, Crs, Metadata, Staged};
use same_file::is_same_file;

use super::{Attribute, Cloud, Geometry, Mesh};
use crate::base::{Error, Threads, ensure, memory};

/// Writes a cloud or a mesh in the format that the extension of `path` names. The file appears
/// whole or not at all, and replaces one only with `overwrite`.
///
/// Returns a warning if the format does not keep everything.
pub fn write(
    path: impl AsRef<Path>,
    data: &Geometry,
    overwrite: bool,
) -> Result<Option<String>, Error> {
    Ok(stage(path.as_ref(), data, overwrite)?.commit()?.pop())
}

/// As [`write`], without naming the file.
pub fn stage(path: &Path, data: &Geometry, overwrite: bool) -> Result<Staged, Error> {
    let mut writer = CloudWriter::new(path, overwrite);
    match data {
        Geometry::Cloud(cloud) => writer.write(cloud),
        Geometry::Mesh(mesh) => {
            writer.append(&mesh.vertices, &mesh.attributes, &mesh.metadata, Some(mesh))
        }
    }?;
    writer.stage()
}

/// Refuses an output that is, under whatever name, an input whose content it does not carry on.
pub fn check_output<'a>(
    output: &Path,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<(), Error> {
    // Comparing opens the files, which a pipe would not let return.
    let is_output =
        |input: &PathBuf| input.is_file() && is_same_file(input, output).unwrap_or(false);
    if output.is_file() && inputs.into_iter().any(is_output) {
        return Err(Error::input(output, "the output would replace an input"));
    }
    Ok(())
}

/// Writes a cloud of any size a chunk at a time. The file appears at [`finish`](Self::finish), and
/// dropping the writer before that leaves nothing behind.
pub struct CloudWriter {
    path: PathBuf,
    overwrite: bool,
    /// Once there has been a chunk: the file, and the attributes that every chunk must have.
    started: Option<(nearfield_io::CloudWriter, Vec<nearfield_io::Attribute>)>,
    /// The coordinate system of the first chunk.
    crs: Option<Crs>,
    /// The differing systems of later chunks, as phrases for the warning.
    lost: Vec<String>,
}

impl CloudWriter {
    /// A writer for the format that the extension of `path` names. The first chunk starts the file.
    pub fn new(path: impl Into<PathBuf>, overwrite: bool) -> Self {
        Self { path: path.into(), overwrite, started: None, crs: None, lost: Vec::new() }
    }

    /// Appends points. The first chunk sets the metadata, and the names and types of the attributes.
    pub fn write(&mut self, chunk: &Cloud) -> Result<(), Error> {
        self.append(&chunk.points, &chunk.attributes, &chunk.metadata, None)
    }

    fn append(
        &mut self,
        points: &[[f64; 3]],
        attributes: &[Attribute],
        metadata: &Metadata,
        mesh: Option<&Mesh>,
    ) -> Result<(), Error> {
        for Attribute { name, values } in attributes {
            let (values, points) = (values.len(), points.len());
            ensure!(values == points, "{name:?} has {values} values for {points} points");
        }
        let describe = |a: &Attribute| nearfield_io::Attribute::new(&a.name, a.values.kind());
        let given: Vec<_> = attributes.iter().map(describe).collect();
        let (writer, expected) = match &mut self.started {
            Some(started) => started,
            unstarted => {
                self.crs = metadata.crs.clone();
                let metadata = metadata.clone();
                let bytes = mesh.map_or(0, |mesh| 16 * mesh.faces.len()) as u128;
                memory::admit(bytes, format_args!("the faces"), "free some")?;
                let faces = mesh.map(|mesh| mesh.faces.clone());
                let parts = mesh.map(|mesh| mesh.parts.clone()).unwrap_or_default();
                let contents = Contents { metadata, faces, parts, ..Contents::new(&given, &[]) };
                let writer =
                    nearfield_io::CloudWriter::create(&self.path, contents, self.overwrite)?;
                unstarted.insert((writer, given.clone()))
            }
        };
        // Chunks may have their attributes in any order, and a name may be repeated.
        let mut left: Vec<_> = given.iter().zip(attributes).collect();
        let take = |wanted| Some(&left.remove(left.iter().position(|a| a.0 == wanted)?).1.values);
        let columns: Option<Vec<_>> = expected.iter().map(take).collect();
        let Some(columns) = columns.filter(|_| left.is_empty()) else {
            let list = |all: &[nearfield_io::Attribute]| {
                Vec::from_iter(all.iter().map(|a| format!("{:?} ({:?})", a.name, a.kind)))
                    .join(", ")
            };
            let (given, expected) = (list(&given), list(expected));
            return Err(Error::Argument(format!(
                "a chunk has the attributes [{given}], but the first had [{expected}]"
            )));
        };
        if let Some(crs) = &metadata.crs
            && self.crs.as_ref().is_none_or(|first| first != crs && first.differs_from(crs))
        {
            self.lost.push(format!(
                "the coordinate system {crs} of later chunks, which are not reprojected"
            ));
            self.lost.dedup();
        }
        Ok(Threads::default().run(|| writer.write_columns(points, columns))??)
    }

    /// Completes the file and gives it its name. Returns a warning if it does not keep everything.
    pub fn finish(self) -> Result<Option<String>, Error> {
        Ok(self.stage()?.commit()?.pop())
    }

    fn stage(mut self) -> Result<Staged, Error> {
        match self.started.take() {
            Some((writer, _)) => {
                Ok(Threads::default().run(|| writer.stage(&self.lost, &mut || true))??)
            }
            None => self.write(&Cloud::default()).and_then(|()| self.stage()),
        }
    }
}
