//! The file that takes the points of a source, and what a task has computed for them.

use std::path::Path;

use nearfield_io::{Attribute, CloudWriter, Contents};

use super::stream::complete;
use super::{Edits, Pipeline, PointSource};
use crate::base::Error;
use crate::files::{Crs, Declared, Transform, Unit, Units};

/// A file that takes the points of a source with their attributes, and a task's fields.
pub struct Output {
    pub(super) writer: CloudWriter,
    /// The file for the points that a filter drops.
    pub rejected: Option<Box<Output>>,
    /// The triangles, if it is a mesh.
    pub triangles: Option<u64>,
    /// What the edits cost it, as phrases for its warning.
    lost: Vec<String>,
    warnings: Vec<String>,
}

impl Pipeline {
    /// Starts the output for the points of `source`, if there is a path. It may replace their file.
    pub(crate) fn output(
        &mut self,
        path: Option<&Path>,
        source: &PointSource<'_>,
        fields: &[Attribute],
    ) -> Result<Option<Output>, Error> {
        let create = |path: &Path, overwrite| Output::create(path, source, fields, overwrite);
        path.map(|path| self.start(path, Some(source.input.role), create)).transpose()
    }

    /// Stages an output that has all the points of its source.
    pub(super) fn stage_points(&mut self, output: Output, source: &PointSource<'_>) {
        let Output { writer, rejected, lost, warnings, .. } = output;
        if let Some(rejected) = rejected {
            self.stage_points(*rejected, source);
        }
        self.warn(warnings);
        let lost = [source.unread(), &lost].concat();
        let threads = self.threads();
        self.stage(move || complete(writer, &lost, threads));
    }
}

impl Output {
    /// The source must be a file. The faces of a mesh go with its vertices.
    pub fn create(
        path: &Path,
        source: &PointSource<'_>,
        fields: &[Attribute],
        overwrite: bool,
    ) -> Result<Self, Error> {
        let file = source.file()?;
        let scale = source.input.edits.scale.filter(|&factor| factor != 1.0);
        let edits @ Edits { classes, transform, .. } = Edits { scale, ..source.input.edits };
        let mut contents = Contents::new(file.reader.attributes(), fields);
        contents.metadata = file.reader.metadata().clone();
        contents.is_as_read = scale.is_none() && transform.is_none();
        contents.is_partial = classes.is_some() || source.is_filtered;
        if contents.is_as_read {
            contents.metadata.assume_unit(source.given_unit);
        } else {
            contents.metadata.mark_moved();
            contents.metadata.scanners.iter_mut().for_each(|place| *place = edits.apply(*place));
        }
        let mut lost = Vec::new();
        let declared = Declared { is_scaled: scale.is_some(), ..source.input.declared() };
        if source.moved_into.is_some() {
            contents.metadata.crs.clone_from(&source.moved_into);
        } else if let Some(crs) = contents.metadata.crs.take_if(|_| !declared.keeps_units()) {
            contents.metadata.crs =
                scale.filter(|_| transform.is_none()).and_then(|by| scaled(&crs, by));
            if contents.metadata.crs.is_none() {
                lost.push(format!("the coordinate system {crs}, whose unit no longer holds"));
            }
        }
        let mut warnings = Vec::new();
        if source.input.is_mesh()? {
            if contents.is_partial {
                lost.push("the faces, since only some of the vertices are kept".into());
            } else {
                let mut mesh = source.input.stored_mesh(file.threads)?;
                // In a mirror the corners run the other way, and the outside must stay outside.
                if transform.is_some_and(Transform::mirrors) {
                    mesh.faces.iter_mut().for_each(|face| face.swap(1, 2));
                }
                contents.faces = Some(mesh.faces);
                contents.parts = mesh.parts;
                warnings = mesh.warnings;
            }
        }
        warnings.extend(stale_warning(path, &contents.attributes, fields, edits));
        let triangles = contents.faces.as_ref().map(|faces| faces.len() as u64);
        let writer = CloudWriter::create(path, contents, overwrite)?;
        let triangles = triangles.filter(|_| writer.has_faces());
        Ok(Self { writer, rejected: None, triangles, lost, warnings })
    }
}

/// A system that is only a unit, after a scale that makes another usual unit of it.
fn scaled(crs: &Crs, factor: f64) -> Option<Crs> {
    let Units { horizontal, vertical } = crs.units().filter(|_| crs.is_local())?;
    let scaled = |unit: Unit| Unit::from_metres(unit.metres() / factor)?.to_string().parse().ok();
    Some(Crs::local(Units { horizontal: scaled(horizontal)?, vertical: scaled(vertical)? }))
}

fn is_distance(attribute: &Attribute) -> bool {
    let key = attribute.key();
    key.starts_with("c2") && key.ends_with("distances")
}

/// Warns of attributes that are carried over although they may not hold any more. `fields` are
/// computed anew, and replace their namesakes.
fn stale_warning(
    path: &Path,
    attributes: &[Attribute],
    fields: &[Attribute],
    edits: Edits<'_>,
) -> Option<String> {
    let is_scaled = edits.scale.is_some();
    let is_turned = edits.transform.is_some();
    let was_measured = attributes.iter().any(is_distance);
    let is_measured = fields.iter().any(is_distance);
    let has_new_normal =
        Attribute::find_normal(attributes).or(Attribute::find_normal(fields)).is_some();
    let is_stale = |attribute: &&Attribute| {
        let key = attribute.key();
        match key.as_str() {
            _ if fields.iter().any(|field| field.key() == key) => false,
            "closestx" | "closesty" | "closestz" | "offsetx" | "offsety" | "offsetz" => {
                was_measured && (is_scaled || is_turned || is_measured)
            }
            "face" | "nearestindex" => was_measured && is_measured,
            // The direction of a LAS waveform.
            "xt" | "yt" | "zt" => is_scaled || is_turned,
            _ if attribute.normal_axis().is_some() => is_turned && !has_new_normal,
            _ => is_distance(attribute) && is_scaled,
        }
    };
    let names: Vec<_> =
        attributes.iter().filter(is_stale).map(|a| format!("{:?}", a.name)).collect();
    (!names.is_empty()).then(|| {
        format!(
            "{}: the old values of {} are kept, and may no longer hold",
            path.display(),
            names.join(", ")
        )
    })
}
