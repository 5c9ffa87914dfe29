//! The entry point for writing, the same for every format.

mod atomic_file;
mod schema;
mod spool;
mod staged;

use std::path::{Path, PathBuf};

use crate::formats::{self, PointSink, Start, StoredMesh, WriteFormat, WriteMesh, WriteStored};
use crate::{Chunk, Column, Error, Fault, Parts, Result, ScalarType, parts, room};
pub(crate) use atomic_file::AtomicFile;
pub use atomic_file::WholeFile;
pub use schema::Contents;
pub(crate) use schema::{Losses, Schema};
use spool::Spool;
pub(crate) use spool::{CloudStats, Span, Stored};
pub use staged::{Staged, exit_between_commits};

/// Writes a cloud, or the vertices of a mesh, a chunk at a time. The file appears at
/// [`finish`](Self::finish), and dropping the writer before that leaves nothing behind.
pub struct CloudWriter {
    path: PathBuf,
    output: AtomicFile,
    schema: Schema,
    destination: Destination,
    attribute_kinds: Vec<ScalarType>,
    field_kinds: Vec<ScalarType>,
    losses: Losses,
    failure: Option<Error>,
}

/// Where the points go until the end.
enum Destination {
    File(Box<dyn PointSink>),
    Spool(Box<Spool>, WriteStored),
    Memory { vertices: Chunk, faces: Vec<[u32; 3]>, parts: Parts, write: WriteMesh },
}

impl CloudWriter {
    /// Starts a file in the format that the extension of `path` names.
    pub fn create(path: &Path, contents: Contents, overwrite: bool) -> Result<Self, Error> {
        Self::start(path, contents, overwrite).map_err(|fault| fault.in_file(path))
    }

    fn start(path: &Path, contents: Contents, overwrite: bool) -> Result<Self> {
        let format = formats::for_output(path, contents.faces.is_some())?;
        if contents.attributes.len() > formats::MAX_ATTRIBUTES {
            let cause = format!("an output holds at most {} attributes", formats::MAX_ATTRIBUTES);
            return Err(Fault::unsupported(cause));
        }
        let mut losses = Losses::default();
        let schema = Schema::new(&contents, &mut losses);
        note_lost_metadata(format, &schema, &mut losses);
        if path.to_string_lossy().to_lowercase().ends_with(".copc.laz") {
            losses.add("an octree: it is plain LAZ, whatever its name");
        }
        let mut output = AtomicFile::create(path, overwrite)?;
        let destination = match (contents.faces, format.mesh, format.cloud) {
            (Some(faces), Some(write), _) => {
                let vertices = Chunk::with_capacity(&schema.attributes, 0);
                let parts = checked_parts(contents.parts, faces.len())?;
                Destination::Memory { vertices, faces, parts, write }
            }
            (faces, _, Some(start)) => {
                if faces.is_some() {
                    losses.add("the faces");
                    parts::note_loss(&contents.parts, &mut losses);
                }
                match start(output.file(), &schema, &mut losses)? {
                    Start::Stream(sink) => Destination::File(sink),
                    Start::Later(write) => {
                        let spool = Spool::new(output.scratch_file()?, &schema.attributes);
                        Destination::Spool(spool.into(), write)
                    }
                }
            }
            _ => unreachable!("the format was chosen for what it can write"),
        };
        Ok(Self {
            path: path.to_owned(),
            output,
            schema,
            destination,
            attribute_kinds: contents.attributes.iter().map(|attribute| attribute.kind).collect(),
            field_kinds: contents.fields.iter().map(|field| field.kind).collect(),
            losses,
            failure: None,
        })
    }

    /// Whether the output is a mesh.
    pub fn has_faces(&self) -> bool {
        matches!(self.destination, Destination::Memory { .. })
    }

    /// Appends points. The columns must have the types given to [`create`](Self::create), and one
    /// value for each point. After an error, every later call returns that error again.
    pub fn write(&mut self, chunk: &Chunk, fields: &[Column]) -> Result<(), Error> {
        self.write_columns(&chunk.points, chunk.columns.iter().chain(fields))
    }

    /// As [`write`](Self::write), with the attributes and then the fields in one list.
    pub fn write_columns<'a>(
        &mut self,
        points: &[[f64; 3]],
        columns: impl IntoIterator<Item = &'a Column>,
    ) -> Result<(), Error> {
        if self.failure.is_none() {
            let columns: Vec<_> = columns.into_iter().collect();
            let written = room::catch(|| self.append(points, &columns));
            self.failure = written.err().map(|fault| fault.in_file(&self.path));
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn append(&mut self, points: &[[f64; 3]], columns: &[&Column]) -> Result<()> {
        let (attributes, fields) = columns.split_at(self.attribute_kinds.len().min(columns.len()));
        check_columns("attribute", attributes, &self.attribute_kinds, points.len())?;
        check_columns("field", fields, &self.field_kinds, points.len())?;
        let carried = self.schema.carried.iter().map(|&position| attributes[position]);
        let columns: Vec<_> = carried.chain(fields.iter().copied()).collect();
        room::admit_encoding(points.len(), &columns)?;
        match &mut self.destination {
            Destination::File(sink) => sink.write(self.output.file(), points, &columns),
            Destination::Spool(spool, _) => spool.append(points, &columns),
            Destination::Memory { vertices, faces, .. } => {
                room::reserve_mesh(vertices, points.len(), faces.len())?;
                vertices.points.extend_from_slice(points);
                for (all, column) in vertices.columns.iter_mut().zip(columns) {
                    all.extend_from(column, 0..points.len());
                }
                Ok(())
            }
        }
    }

    /// Completes the file and gives it its name. Returns the warning about what it does not keep.
    pub fn finish(self) -> Result<Option<String>, Error> {
        Ok(self.stage(&[], &mut || true)?.commit()?.pop())
    }

    /// Completes the file without naming it. `lost` are further phrases for the warning. Some formats
    /// are encoded only now, so `should_continue` is asked from time to time, and can cancel.
    pub fn stage(
        self,
        lost: &[String],
        should_continue: &mut dyn FnMut() -> bool,
    ) -> Result<Staged, Error> {
        let Self { path, mut output, mut schema, destination, mut losses, failure, .. } = self;
        if let Some(failure) = failure {
            return Err(failure);
        }
        lost.iter().for_each(|phrase| losses.add(phrase));
        let file = output.file();
        let completed = match destination {
            Destination::File(mut sink) => sink.finish(file, &mut losses),
            Destination::Spool(spool, write) => {
                schema.infer_colour_range(|column| spool.stats.columns[column]);
                let cloud = spool.into_stored(&schema, should_continue);
                cloud.and_then(|mut cloud| write(file, &mut cloud, &mut losses))
            }
            Destination::Memory { vertices, faces, parts, write } => {
                schema.infer_colour_range(|column| Span::of(&vertices.columns[column]));
                let mesh = StoredMesh {
                    schema: &schema,
                    vertices: &vertices,
                    faces: &faces,
                    parts: &parts,
                };
                check_faces(&faces, &vertices.points).and_then(|()| write(file, mesh, &mut losses))
            }
        };
        completed.map_err(|fault| fault.in_file(&path))?;
        let mut staged = Staged::new(&path, output);
        let about_file = |text| Fault::content(text).in_file(&path).to_string();
        staged.warnings.extend(losses.into_warning().map(about_file));
        Ok(staged)
    }
}

fn note_lost_metadata(format: &WriteFormat, schema: &Schema, losses: &mut Losses) {
    let is_kept =
        |crs| format.holds_crs || (format.name == formats::text::NAME && formats::text::keeps(crs));
    if let Some(crs) = schema.metadata.crs.as_ref().filter(|&crs| !is_kept(crs)) {
        losses.add(format!("the coordinate system {crs}"));
    }
    // The other kinds show in the times themselves.
    if let Some(kind @ crate::GpsTime::Offset(_)) = schema.metadata.gps_time
        && !matches!(format.name, "LAS" | "PLY" | "NPZ")
    {
        losses.add(format!("the kind of the GPS times, which is {kind}"));
    }
    let foreign = schema.metadata.native.iter().filter(|native| native.format() != format.name);
    foreign.flat_map(|native| native.contents()).for_each(|phrase| losses.add(phrase));
}

/// Refuses a mesh that could not be read again.
fn check_faces(faces: &[[u32; 3]], vertices: &[[f64; 3]]) -> Result<()> {
    if faces.is_empty() {
        return Err(Fault::content("the mesh has no face"));
    }
    for (at, &corner) in faces.as_flattened().iter().enumerate() {
        let problem = match vertices.get(corner as usize) {
            None => &format!("but there are {} vertices", vertices.len()),
            Some(vertex) if !vertex.iter().all(|c| c.is_finite()) => "which is not finite",
            Some(_) => continue,
        };
        return Err(Fault::content(format!("face {} uses vertex {corner}, {problem}", at / 3)));
    }
    Ok(())
}

/// Refuses parts that do not fit the faces, and drops those that have none.
fn checked_parts(mut parts: Parts, faces: usize) -> Result<Parts> {
    let (count, rows) = (parts.list.len(), parts.face_part.len());
    if rows != faces && (count, rows) != (0, 0) {
        return Err(Fault::content(format!("face_part has {rows} rows for {faces} faces")));
    }
    if let Some(part) = parts.face_part.iter().find(|&&part| part as usize >= count) {
        return Err(Fault::content(format!(
            "a face is of part {part}, but there are {count} parts"
        )));
    }
    parts::drop_empty(&mut parts);
    Ok(parts)
}

fn check_columns(role: &str, columns: &[&Column], kinds: &[ScalarType], rows: usize) -> Result<()> {
    if columns.len() != kinds.len() {
        let cause = format!("{} {role} columns were given for {}", columns.len(), kinds.len());
        return Err(Fault::content(cause));
    }
    for (index, (column, &kind)) in columns.iter().zip(kinds).enumerate() {
        if column.kind() != kind || column.len() != rows {
            let count = column.len();
            let found = column.kind();
            return Err(Fault::content(format!(
                "{role} {index} has {count} {found:?} values, not {rows} {kind:?} values"
            )));
        }
    }
    Ok(())
}
