//! The points that a job works on: read, chosen by class, scaled and moved.

use std::path::Path;

use nearfield_core::runtime::threads::Threads;
use nearfield_io::{Attribute, Chunk, CloudWriter, Contents, Crs, Kind, TextOptions};

use super::mismatch::Frame;
use super::stale;
use crate::base::{Error, Transform, progress};
use crate::files::{Extent, OpenFile};
use crate::report::HtmlReport;

/// What is done to the points as they are read, in this order.
#[derive(Clone, Copy, Default)]
pub struct Edits<'a> {
    pub classes: Option<&'a [u8]>,
    pub scale: Option<f64>,
    pub transform: Option<&'a Transform>,
}

impl Edits<'_> {
    /// Adds them to a report's settings.
    pub fn list_in(self, report: &mut HtmlReport) {
        report.set("Classes", self.classes.map(|classes| format!("{classes:?}")));
        report.set("Scale", self.scale);
        report.set("Transform", self.transform.map(|transform| format!("{:?}", transform.rows())));
    }
}

/// Whether a factor can change the unit of a cloud.
pub fn check_scale(factor: f64) -> Result<f64, Error> {
    match factor > 0.0 && factor.is_normal() {
        true => Ok(factor),
        false => Err(Error::Argument(format!("the scale must be a positive number, not {factor}"))),
    }
}

pub struct PointSource<'a> {
    pub input: OpenFile,
    edits: Edits<'a>,
    class_column: Option<usize>,
    /// Of the points that have been given.
    pub extent: Extent,
    /// The points of other classes.
    pub left_out: u64,
    /// Whether the job leaves out further points.
    pub is_sifted: bool,
    /// The coordinate system of an output, if the edits move the points into one.
    pub moved_into: Option<Crs>,
    /// The triangles of the output, if it is a mesh.
    pub triangles: Option<u64>,
    /// What the edits cost the output, as phrases for its warning.
    lost: Vec<String>,
    mesh_warnings: Vec<String>,
    stale: Option<String>,
}

impl<'a> PointSource<'a> {
    pub fn open(
        path: &Path,
        text: &TextOptions,
        mut edits: Edits<'a>,
        threads: Threads,
    ) -> Result<Self, Error> {
        edits.scale = edits.scale.map(check_scale).transpose()?.filter(|&factor| factor != 1.0);
        let input = OpenFile::open(path, text, threads)?;
        let find = |key| input.reader.attributes().iter().position(|a| a.key() == key);
        let class_column = find("classification").or_else(|| find("class"));
        if edits.classes.is_some() && class_column.is_none() {
            let cause = "classes were chosen, but the points have no attribute `classification`";
            return Err(Error::input(path, cause));
        }
        Ok(Self { edits, class_column, ..Self::plain(input) })
    }

    /// With no edits.
    pub fn plain(input: OpenFile) -> Self {
        let (edits, lost, mesh_warnings) = Default::default();
        let extent = Extent::EMPTY;
        Self {
            input,
            edits,
            class_column: None,
            moved_into: None,
            extent,
            left_out: 0,
            is_sifted: false,
            triangles: None,
            lost,
            mesh_warnings,
            stale: None,
        }
    }

    /// Where the points are that have been given.
    pub fn frame(&self) -> Frame {
        Frame {
            path: self.input.path.clone(),
            crs: self.crs().cloned(),
            bounds: self.extent.bounds,
        }
    }

    /// The coordinate system of the points as they are given. It ends with a change of their unit.
    pub fn crs(&self) -> Option<&Crs> {
        self.input.reader.metadata().crs.as_ref().filter(|_| self.edits.scale.is_none())
    }

    /// Starts an output for these points and the `fields`. The faces of a mesh go with them.
    pub fn create_output(
        &mut self,
        path: &Path,
        fields: &[Attribute],
        overwrite: bool,
    ) -> Result<CloudWriter, Error> {
        let Edits { classes, scale, transform } = self.edits;
        let mut contents = Contents::new(self.input.reader.attributes(), fields);
        contents.metadata = self.input.reader.metadata().clone();
        contents.is_as_read = scale.is_none() && transform.is_none();
        self.stale = stale::warning(path, &contents.attributes, fields, self.edits);
        contents.is_partial = classes.is_some() || self.is_sifted;
        if !contents.is_as_read {
            contents.metadata.mark_moved();
        }
        self.lost.clear();
        if self.moved_into.is_some() {
            contents.metadata.crs.clone_from(&self.moved_into);
        } else if let Some(crs) = contents.metadata.crs.take_if(|_| scale.is_some()) {
            self.lost.push(format!("the coordinate system {crs}, whose unit no longer holds"));
        }
        if nearfield_io::kind_of(&self.input.path)? == Kind::Mesh {
            if contents.is_partial {
                self.lost.push("the faces, since only some of the vertices are kept".into());
            } else {
                let mut mesh = nearfield_io::read_mesh(&self.input.path)?;
                // In a mirror the corners run the other way, and the outside must stay outside.
                if transform.is_some_and(Transform::mirrors) {
                    mesh.faces.iter_mut().for_each(|face| face.swap(1, 2));
                }
                self.triangles = Some(mesh.faces.len() as u64);
                (contents.faces, self.mesh_warnings) = (Some(mesh.faces), mesh.warnings);
            }
        }
        let writer = CloudWriter::create(path, contents, overwrite)?;
        self.triangles.take_if(|_| !writer.has_faces());
        Ok(writer)
    }

    /// A chunk is empty if none of its points is of a chosen class.
    pub fn next(&mut self) -> Result<Option<Chunk>, Error> {
        let Some(mut chunk) = self.input.next()? else { return Ok(None) };
        if let Some((classes, column)) = self.edits.classes.zip(self.class_column) {
            let is_chosen = |class: f64| classes.iter().any(|&chosen| f64::from(chosen) == class);
            let rows = 0..chunk.points.len();
            let keep: Vec<_> =
                rows.map(|row| chunk.columns[column].number(row).is_some_and(is_chosen)).collect();
            chunk.retain(&keep);
            self.left_out += (keep.len() - chunk.points.len()) as u64;
        }
        if let Some(factor) = self.edits.scale {
            chunk.points.as_flattened_mut().iter_mut().for_each(|value| *value *= factor);
        }
        if let Some(transform) = self.edits.transform {
            transform.apply_to_chunk(&mut chunk, self.input.reader.attributes());
        }
        self.extent.add(&chunk.points);
        Ok(Some(chunk))
    }

    /// Hands all the points that are left to `take`, which says whether it had room.
    pub fn drain(&mut self, mut take: impl FnMut(Vec<[f64; 3]>) -> bool) -> Result<(), Error> {
        while let Some(chunk) = self.next()? {
            progress::report()?;
            if !take(chunk.points) {
                return Err(self.input.out_of_memory());
            }
        }
        Ok(())
    }

    /// All the points that are left.
    pub fn points(&mut self) -> Result<Vec<[f64; 3]>, Error> {
        let mut all = Vec::new();
        self.drain(|points| all.try_reserve(points.len()).map(|()| all.extend(points)).is_ok())?;
        Ok(all)
    }

    /// At the end: refuses a choice of classes that has left nothing, or a file with no point.
    pub fn check_not_empty(&self) -> Result<(), Error> {
        let cause = match self.left_out {
            _ if self.extent.finite + self.extent.skipped > 0 => return Ok(()),
            0 => "the cloud has no point".into(),
            count => format!("none of its {count} points is of a chosen class"),
        };
        Err(Error::input(&self.input.path, cause))
    }

    /// What an output of these points lacks, whatever its format.
    pub fn lost(&self) -> Vec<String> {
        [self.input.reader.unread(), &self.lost].concat()
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.input.reader.warnings();
        warnings.retain(|warning| !self.mesh_warnings.contains(warning));
        [warnings, self.mesh_warnings.clone(), Vec::from_iter(self.stale.clone())].concat()
    }
}
