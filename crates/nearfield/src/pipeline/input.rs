//! What a task is given, be it a file, arrays or an index.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_io::{Attribute, Chunk, Kind, ModelOptions, Parts};

use super::{Frame, Scanners};
use crate::base::{Error, Points, Threads, memory};
use crate::files::model::read_shape;
use crate::files::{
    Declaration, Declared, OpenFile, Stretch, TextOptions, Transform, further_model, further_text,
};
use crate::index::Reference;

/// What is done to a file's points as they are read, in this order.
#[derive(Clone, Copy, Default)]
pub struct Edits<'a> {
    pub classes: Option<&'a [u8]>,
    pub scale: Option<f64>,
    pub transform: Option<&'a Transform>,
}

impl<'a> Edits<'a> {
    /// From the fields of a job.
    pub fn new(
        classes: &'a Option<Vec<u8>>,
        scale: Option<f64>,
        transform: &'a Option<Transform>,
    ) -> Self {
        Self { classes: classes.as_deref(), scale, transform: transform.as_ref() }
    }

    /// Where they take a point.
    pub(super) fn apply(self, point: [f64; 3]) -> [f64; 3] {
        let scaled = self.scale.map_or(point, |factor| point.map(|value| value * factor));
        self.transform.map_or(scaled, |transform| transform.apply(scaled))
    }

    /// Scales and moves the points of a chunk with these attributes.
    pub(super) fn apply_to_chunk(self, chunk: &mut Chunk, attributes: &[Attribute]) {
        if let Some(factor) = self.scale.filter(|&factor| factor != 1.0) {
            chunk.points.as_flattened_mut().iter_mut().for_each(|value| *value *= factor);
        }
        if let Some(transform) = self.transform {
            transform.apply_to_chunk(chunk, attributes);
        }
    }

    /// As a report page lists them.
    pub(super) fn settings(self) -> impl Iterator<Item = (String, String)> {
        let settings = [
            ("Classes", self.classes.map(|classes| format!("{classes:?}"))),
            ("Scale", self.scale.map(|scale| scale.to_string())),
            ("Transform", self.transform.map(|transform| format!("{:?}", transform.rows()))),
        ];
        settings.into_iter().filter_map(|(name, value)| Some((name.into(), value?)))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Data<'a> {
    File(&'a Path),
    Points(Points<'a>),
    Mesh(Points<'a>, &'a [[u32; 3]]),
    Index(Reference<'a>),
}

/// A cloud or a mesh that a task is given.
#[derive(Clone)]
pub struct Input<'a> {
    pub(super) data: Data<'a>,
    /// The file that it is, or that it was read from.
    pub(super) path: Option<&'a Path>,
    /// What it declares. That of a file is read when the task starts.
    pub(super) declaration: Declaration,
    /// The scan of each point in memory, which is an index into the declared scanners.
    pub(super) scans: &'a [u32],
    /// The normal of each point in memory.
    pub(super) normals: Option<Points<'a>>,
    /// Into the unit of measuring. `None` if it is only copied, withheld points and all.
    pub(super) stretch: Option<Stretch>,
    /// The points or vertices of data in memory, if the stretch changes them.
    pub(super) stretched: Option<Arc<Vec<[f64; 3]>>>,
    /// Whether the caller has chosen the stretch.
    is_settled: bool,
    pub(super) text: TextOptions,
    /// How a file is read if it is a mesh.
    pub(crate) model: ModelOptions,
    /// The mesh of a file whose vertices are streamed. Clones share it, so that a model is meshed once.
    pub(super) meshed: Arc<OnceLock<Arc<nearfield_io::Mesh>>>,
    /// The parts of a mesh in memory.
    pub(super) parts: Option<&'a Parts>,
    /// That of a mesh in memory, in its stored unit.
    pub(super) tessellation: Option<f64>,
    pub(super) edits: Edits<'a>,
    /// Its part in the task, as a page lists it: "Reference".
    pub(super) role: &'static str,
    /// What messages call it if it has no path: "the reference".
    pub(super) noun: &'static str,
}

impl<'a> Input<'a> {
    fn new(data: Data<'a>) -> Self {
        Self {
            data,
            path: None,
            declaration: Declaration::default(),
            scans: &[],
            normals: None,
            stretch: None,
            stretched: None,
            is_settled: false,
            text: further_text(),
            model: further_model(),
            meshed: Arc::default(),
            parts: None,
            tessellation: None,
            edits: Edits::default(),
            role: "Input",
            noun: "the input",
        }
    }

    /// A mesh if the file has faces, and otherwise a cloud. The path may stand for tiles.
    pub fn file(path: &'a Path) -> Self {
        Self { path: Some(path), ..Self::new(Data::File(path)) }
    }

    /// A cloud in memory.
    pub fn points(points: impl Into<Points<'a>>) -> Self {
        Self::new(Data::Points(points.into()))
    }

    /// A mesh in memory.
    pub fn mesh(vertices: impl Into<Points<'a>>, faces: &'a [[u32; 3]]) -> Self {
        Self::new(Data::Mesh(vertices.into(), faces))
    }

    /// An index that is built already. It keeps its device.
    pub fn index(index: impl Into<Reference<'a>>) -> Self {
        Self::new(Data::Index(index.into()))
    }

    /// Gives data in memory the path that messages name, and what its file declared.
    #[must_use]
    pub fn origin(self, path: Option<&'a Path>, declaration: Declaration) -> Self {
        Self { path: self.path.or(path), declaration, ..self }
    }

    /// For a caller who reconciles the units of many tasks. Data in memory is stretched already.
    #[must_use]
    pub fn settled(self, stretch: Stretch) -> Self {
        Self { stretch: Some(stretch), is_settled: true, ..self }
    }

    /// Gives each point in memory its scanner.
    #[must_use]
    pub fn scans(self, scans: &'a [u32]) -> Self {
        Self { scans, ..self }
    }

    /// Gives each point in memory its normal, which tells the side that was seen.
    #[must_use]
    pub fn normals(self, normals: Option<Points<'a>>) -> Self {
        Self { normals, ..self }
    }

    /// Gives a file's layout, for the case that it is delimited text.
    #[must_use]
    pub fn text(self, text: &TextOptions) -> Self {
        Self { text: text.clone(), ..self }
    }

    /// Chooses a file's parts and its tessellation, for the case that it is a mesh.
    #[must_use]
    pub fn model(self, model: &ModelOptions) -> Self {
        Self { model: model.clone(), ..self }
    }

    /// Gives a mesh in memory its parts, and the error to which it was cut from curved faces.
    #[must_use]
    pub fn parts(self, parts: &'a Parts, tessellation: Option<f64>) -> Self {
        Self { parts: Some(parts), tessellation, ..self }
    }

    /// Whether it has faces.
    pub fn is_mesh(&self) -> Result<bool, Error> {
        Ok(match self.data {
            Data::File(path) => nearfield_io::kind_of(path)? == Kind::Mesh,
            Data::Mesh(..) | Data::Index(Reference::Mesh(_)) => true,
            Data::Points(_) | Data::Index(Reference::Cloud(_)) => false,
        })
    }

    /// Whether it has faces between its points. A raster's cells, and the vertices of chosen
    /// classes, are only points.
    pub(crate) fn has_measured_faces(&self) -> Result<bool, Error> {
        let is_raster =
            matches!(self.data, Data::File(path) if nearfield_io::raster::is_raster(path));
        Ok(!is_raster && self.edits.classes.is_none() && self.is_mesh()?)
    }

    /// Whether it is one of many, which a caller measures by a task each.
    pub(crate) fn is_tile(&self) -> bool {
        self.is_settled
    }

    /// Whether others are measured against it, so that a tile less would change their results.
    pub(super) fn is_reference(&self) -> bool {
        matches!(self.role, "Reference" | "Model" | "A" | "B")
    }

    pub(crate) fn edits(self, edits: Edits<'a>) -> Self {
        Self { edits, ..self }
    }

    pub(crate) fn called(self, role: &'static str, noun: &'static str) -> Self {
        Self { role, noun, ..self }
    }

    pub(crate) fn stretch(&self) -> Stretch {
        self.stretch.unwrap_or_default()
    }

    /// The most that a stored length grows by, on its way into the unit of measuring.
    pub(super) fn magnification(&self) -> f64 {
        let rows = self.edits.transform.cloned().unwrap_or_default().rows();
        let axis = |at: usize| Vec3::from(self.stretch().apply([0, 1, 2].map(|row| rows[row][at])));
        self.edits.scale.unwrap_or(1.0) * (0..3).map(|at| axis(at).length()).fold(0.0, f64::max)
    }

    /// A stored tessellation, in the unit of measuring.
    pub(super) fn magnified(&self, tessellation: Option<f64>) -> Option<f64> {
        tessellation.map(|error| error * self.magnification())
    }

    /// In its stored coordinates again, but still without its withheld points.
    pub(crate) fn unstretched(self) -> Self {
        Self { stretch: Some(Stretch::NONE), stretched: None, ..self }
    }

    pub(super) fn declared(&self) -> Declared<'_> {
        let Edits { scale, transform, .. } = self.edits;
        let is_scaled = scale.is_some();
        Declared { name: self.name(), says: &self.declaration, is_scaled, transform }
    }

    /// From here on, its points come in the unit of measuring.
    pub(super) fn measure_with(&mut self, stretch: Stretch) -> Result<(), Error> {
        if self.is_settled {
            return Ok(());
        }
        self.stretch = Some(stretch);
        let mut points = match self.data {
            _ if stretch == Stretch::NONE => return Ok(()),
            Data::File(_) => return Ok(()),
            Data::Index(Reference::Mesh(mesh)) => mesh.vertices(),
            _ => {
                let stored = self.points_in_memory()?;
                let mut points = memory::rows(stored.len(), 1)?;
                points.extend((0..stored.len()).map(|row| stored.at(row).to_array()));
                points
            }
        };
        stretch.apply_to_all(&mut points);
        self.stretched = Some(points.into());
        Ok(())
    }

    /// Gives its open file the mesh, if the points depend on that and it has none yet.
    pub(super) fn give_shape(&self, file: &mut OpenFile) -> Result<(), Error> {
        if file.shape.is_none() && file.needs_shape(&self.model) {
            file.shape = Some(self.shared_mesh(file.threads)?);
        }
        Ok(())
    }

    /// As [`stored_mesh`](Self::stored_mesh), but kept for the rest of the task.
    pub(super) fn shared_mesh(&self, threads: Threads) -> Result<Arc<nearfield_io::Mesh>, Error> {
        if let Some(model) = self.meshed.get() {
            return Ok(model.clone());
        }
        let model = read_shape(self.name(), &self.model, threads)?;
        Ok(self.meshed.get_or_init(|| model.into()).clone())
    }

    /// The mesh of a file in its stored coordinates. A model that has been meshed is not read again.
    pub(super) fn stored_mesh(&self, threads: Threads) -> Result<nearfield_io::Mesh, Error> {
        let Some(model) = self.meshed.get() else {
            return read_shape(self.name(), &self.model, threads);
        };
        let bytes = size_of_val(&model.vertices[..]) + 16 * model.faces.len();
        memory::admit(bytes as u128, format_args!("the faces"), "free some")?;
        Ok(nearfield_io::Mesh::clone(model))
    }

    /// Its frame, if its points lie in `bounds` when they are measured.
    pub(crate) fn frame(&self, bounds: Bounds) -> Frame {
        let declared = self.declared();
        let stretch = self.stretch();
        let mut scanners = self.scanners();
        scanners.scans = self.scans.to_vec();
        Frame {
            path: self.name().into(),
            crs: self.declaration.crs.clone().filter(|_| declared.keeps_units()),
            declares_unit: self.declaration.units.is_some() && !declared.is_scaled,
            stretch,
            bounds,
            scanners,
        }
    }

    /// Those that it declares, without the scan of each row.
    pub(super) fn scanners(&self) -> Scanners {
        let moved = |place| self.stretch().apply(self.edits.apply(place));
        Scanners::new(&self.declaration.scanners, moved)
    }

    pub(crate) fn name(&self) -> &Path {
        self.path.unwrap_or(self.noun.as_ref())
    }

    /// The points of a cloud in memory, or the vertices of a mesh.
    pub(super) fn points_in_memory(&self) -> Result<Points<'_>, Error> {
        if let Some(points) = &self.stretched {
            return Ok(points.as_slice().into());
        }
        match self.data {
            Data::Points(points) | Data::Mesh(points, _) => Ok(points),
            Data::Index(Reference::Cloud(cloud)) => Ok(Vec3::as_rows(cloud.points()?).into()),
            _ => Err(self.refuse(format!("{} must be points", self.noun))),
        }
    }

    /// Names its file in an error that its shape has caused.
    pub(crate) fn blame(&self, error: Error) -> Error {
        self.path.into_iter().fold(error, Error::in_file)
    }

    /// The error for an input that does not go with the options.
    pub(crate) fn refuse(&self, cause: String) -> Error {
        match self.path {
            Some(path) => Error::input(path, cause),
            None => Error::Argument(cause),
        }
    }

    /// Names its file in a warning about it.
    pub(crate) fn about(&self, warning: String) -> String {
        self.path.into_iter().fold(warning, |text, path| format!("{}: {text}", path.display()))
    }
}
