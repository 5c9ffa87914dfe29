//! The entry point for writing, the same for every format.

use std::path::{Path, PathBuf};

use crate::atomic_file::AtomicFile;
use crate::cloud::{Attribute, Chunk, Column, Role, ScalarType};
use crate::error::{Error, Fault, Result};
use crate::formats::{self, PointSink, Schema};
use crate::token::excerpt;

const DISTANCES: [&str; 3] =
    ["C2M_signed_distances", "C2M_absolute_distances", "C2C_absolute_distances"];

/// Writes a cloud a chunk at a time. The file appears at [`finish`](Self::finish), and dropping the
/// writer before that leaves nothing behind.
pub struct CloudWriter {
    path: PathBuf,
    output: AtomicFile,
    sink: Box<dyn PointSink>,
    attribute_kinds: Vec<ScalarType>,
    field_kinds: Vec<ScalarType>,
    /// The positions of the attributes that no field replaces.
    carried: Vec<usize>,
    warnings: Vec<String>,
    failure: Option<Error>,
}

impl CloudWriter {
    /// Starts a file in the format that the extension of `path` names.
    ///
    /// `attributes` are carried over from the input. `fields` are computed values, named as
    /// CloudCompare shows them; each replaces an attribute of its name, in either spelling.
    pub fn create(
        path: &Path,
        attributes: &[Attribute],
        fields: &[Attribute],
        overwrite: bool,
    ) -> Result<Self, Error> {
        let has_normal = fields.iter().any(|field| field.role == Role::Normal);
        let is_old_normal = |a: &Attribute| has_normal && a.normal_axis().is_some();
        let is_replaced = |a: &Attribute| {
            is_old_normal(a)
                || fields.iter().any(|field| plain_name(&field.name) == plain_name(&a.name))
        };
        let carried: Vec<_> =
            (0..attributes.len()).filter(|&i| !is_replaced(&attributes[i])).collect();
        let schema = Schema { carried: carried.iter().map(|&i| &attributes[i]).collect(), fields };
        // Replacing the distances or normals of an earlier run is what a second run is for.
        let mut warnings: Vec<_> = attributes
            .iter()
            .filter(|a| is_replaced(a) && !is_old_normal(a))
            .filter(|a| !DISTANCES.contains(&plain_name(&a.name).as_str()))
            .map(|a| {
                let name = excerpt(a.name.as_bytes());
                format!("the attribute {name} is replaced by the computed field of that name")
            })
            .collect();
        let mut start = || -> Result<_> {
            let format = formats::for_output(path)?;
            let mut output = AtomicFile::create(path, overwrite)?;
            let sink = (format.create)(output.file(), &schema, &mut warnings)?;
            Ok((output, sink))
        };
        let (output, sink) = start().map_err(|fault| fault.in_file(path))?;
        Ok(Self {
            path: path.to_owned(),
            output,
            sink,
            attribute_kinds: attributes.iter().map(|attribute| attribute.kind).collect(),
            field_kinds: fields.iter().map(|field| field.kind).collect(),
            carried,
            warnings,
            failure: None,
        })
    }

    /// What the format cannot hold as given, a line each. Writing may add to the list.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Appends points. The columns must have the types given to [`create`](Self::create), and one
    /// value for each point. After an error, every later call returns that error again.
    pub fn write(&mut self, chunk: &Chunk, fields: &[Column]) -> Result<(), Error> {
        if self.failure.is_none() {
            self.failure = self.append(chunk, fields).err().map(|fault| fault.in_file(&self.path));
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn append(&mut self, chunk: &Chunk, fields: &[Column]) -> Result<()> {
        check_columns("attribute", &chunk.columns, &self.attribute_kinds, chunk.points.len())?;
        check_columns("field", fields, &self.field_kinds, chunk.points.len())?;
        let columns: Vec<_> =
            self.carried.iter().map(|&i| &chunk.columns[i]).chain(fields).collect();
        self.sink.write(self.output.file(), &chunk.points, &columns)?;
        self.sink.warn(&mut self.warnings);
        Ok(())
    }

    /// Completes the file and gives it its name.
    pub fn finish(mut self) -> Result<(), Error> {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        let completed = self.sink.finish(self.output.file()).map_err(Fault::from);
        completed.and_then(|()| self.output.commit()).map_err(|fault| fault.in_file(&self.path))
    }
}

/// What the spellings of one name have in common.
fn plain_name(name: &str) -> String {
    formats::one_word(name.strip_prefix("scalar_").unwrap_or(name))
}

fn check_columns(role: &str, columns: &[Column], kinds: &[ScalarType], rows: usize) -> Result<()> {
    if columns.len() != kinds.len() {
        return Err(Fault::content(format!(
            "{} {role} columns were given for {}",
            columns.len(),
            kinds.len()
        )));
    }
    for (index, (column, &kind)) in columns.iter().zip(kinds).enumerate() {
        if column.kind() != kind || column.len() != rows {
            let (count, found) = (column.len(), column.kind());
            return Err(Fault::content(format!(
                "{role} {index} has {count} {found:?} values, not {rows} {kind:?} values"
            )));
        }
    }
    Ok(())
}
