//! What a task is given, be it a file, arrays or an index, and how that becomes an index.

use std::ops::Deref;
use std::path::Path;

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_io::Kind;

use super::{Frame, InputFile, Pipeline};
use crate::base::{Error, Points, bounds_of, progress};
use crate::field::{OpenedSource, Source};
use crate::files::{Crs, TextOptions, Transform, second_text};
use crate::index::{CloudIndex, MeshIndex, Reference};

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
    path: Option<&'a Path>,
    /// Of data in memory. A file declares its own.
    crs: Option<Crs>,
    pub(super) text: TextOptions,
    pub(super) edits: Edits<'a>,
    /// Its part in the task, as a page lists it: "Reference".
    pub(super) role: &'static str,
    /// What messages call it if it has no path: "the reference".
    noun: &'static str,
}

impl<'a> Input<'a> {
    fn new(data: Data<'a>) -> Self {
        Self {
            data,
            path: None,
            crs: None,
            text: second_text(),
            edits: Edits::default(),
            role: "Input",
            noun: "the input",
        }
    }

    /// A mesh if the file has faces, and otherwise a cloud.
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

    /// Gives data in memory the path that messages name, and its coordinate system.
    #[must_use]
    pub fn origin(self, path: Option<&'a Path>, crs: Option<Crs>) -> Self {
        Self { path: self.path.or(path), crs, ..self }
    }

    /// Gives a file's layout, for the case that it is delimited text.
    #[must_use]
    pub fn text(self, text: &TextOptions) -> Self {
        Self { text: text.clone(), ..self }
    }

    /// Whether it has faces.
    pub fn is_mesh(&self) -> Result<bool, Error> {
        Ok(match self.data {
            Data::File(path) => nearfield_io::kind_of(path)? == Kind::Mesh,
            Data::Mesh(..) | Data::Index(Reference::Mesh(_)) => true,
            Data::Points(_) | Data::Index(Reference::Cloud(_)) => false,
        })
    }

    pub(crate) fn edits(self, edits: Edits<'a>) -> Self {
        Self { edits, ..self }
    }

    pub(crate) fn called(self, role: &'static str, noun: &'static str) -> Self {
        Self { role, noun, ..self }
    }

    /// Its frame, if it is in memory and its points lie in `bounds`.
    pub(crate) fn frame(&self, bounds: Bounds) -> Frame {
        Frame { path: self.name().into(), crs: self.crs.clone(), bounds }
    }

    pub(super) fn name(&self) -> &Path {
        self.path.unwrap_or(self.noun.as_ref())
    }

    /// The points of a cloud in memory, or the vertices of a mesh.
    pub(super) fn points_in_memory(&self) -> Result<Points<'a>, Error> {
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

    /// Its own file, and that of its transform.
    pub(super) fn files(&self) -> impl Iterator<Item = InputFile> {
        let is_listed = matches!(self.data, Data::File(_));
        let own = self.path.map(|path| InputFile { role: self.role, path: path.into(), is_listed });
        let matrix = self.edits.transform.and_then(Transform::source).cloned();
        own.into_iter().chain(matrix.map(|path| InputFile {
            role: "Transform",
            path,
            is_listed: true,
        }))
    }
}

/// The shape of a file, without its attributes.
pub struct Loaded {
    /// The points, or the vertices.
    pub points: Vec<[f64; 3]>,
    /// Empty for a cloud.
    pub faces: Vec<[u32; 3]>,
    /// The coordinate system.
    pub crs: Option<Crs>,
}

/// An index that the pipeline has built, or was given.
pub enum Held<'a, T> {
    Built(Box<T>),
    Given(&'a T),
}

impl<T> Deref for Held<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        match self {
            Self::Built(index) => index,
            Self::Given(index) => index,
        }
    }
}

/// The index of a mesh or of a cloud.
pub enum AnyIndex<'a> {
    Mesh(Held<'a, MeshIndex>),
    Cloud(Held<'a, CloudIndex>),
}

impl AnyIndex<'_> {
    pub fn reference(&self) -> Reference<'_> {
        match self {
            Self::Mesh(mesh) => Reference::Mesh(mesh),
            Self::Cloud(cloud) => Reference::Cloud(cloud),
        }
    }
}

impl Pipeline {
    /// Reads a file as [`index`](Self::index) would, for a caller who builds the index.
    pub fn load(&mut self, input: &Input<'_>) -> Result<Loaded, Error> {
        if input.is_mesh()? {
            return self.load_mesh(input.name());
        }
        let (points, frame) = self.load_points(input)?;
        Ok(Loaded { points, faces: Vec::new(), crs: frame.crs })
    }

    fn load_mesh(&mut self, path: &Path) -> Result<Loaded, Error> {
        let mesh = nearfield_io::read_mesh(path)?;
        self.warn_of_reading(mesh.warnings);
        Ok(Loaded { points: mesh.vertices, faces: mesh.faces, crs: mesh.crs })
    }

    fn load_points(&mut self, input: &Input<'_>) -> Result<(Vec<[f64; 3]>, Frame), Error> {
        let mut source = self.source(input)?;
        source.may_be_empty = true;
        let mut all = Vec::new();
        self.drain(&mut source, |points| {
            all.try_reserve(points.len())?;
            all.extend((0..points.len()).map(|row| points.at(row).to_array()));
            Ok(())
        })?;
        Ok((all, source.frame()))
    }

    /// Reads the files of a field.
    pub(crate) fn field(&mut self, source: &Source) -> Result<OpenedSource, Error> {
        progress::report()?;
        let mut opened = source.open(self.index_options)?;
        self.warn(std::mem::take(&mut opened.warnings));
        Ok(opened)
    }

    /// Runs `work` on the vertices and the faces of a mesh. Also gives its coordinate system.
    pub(crate) fn with_mesh<T>(
        &mut self,
        input: &Input<'_>,
        work: impl FnOnce(Points<'_>, &[[u32; 3]]) -> Result<T, Error>,
    ) -> Result<(T, Option<Crs>), Error> {
        let (done, crs) = match input.data {
            Data::Mesh(vertices, faces) => (work(vertices, faces), input.crs.clone()),
            Data::File(path) => {
                let mesh = self.load_mesh(path)?;
                (work((&mesh.points).into(), &mesh.faces), mesh.crs)
            }
            _ => return Err(input.refuse(format!("{} must be vertices and faces", input.noun))),
        };
        Ok((done.map_err(|error| input.blame(error))?, crs))
    }

    /// The index of a mesh if the input has faces, and otherwise that of a cloud.
    pub(crate) fn index<'a>(&mut self, input: &Input<'a>) -> Result<(AnyIndex<'a>, Frame), Error> {
        if let Data::Index(Reference::Mesh(mesh)) = input.data {
            return Ok((AnyIndex::Mesh(Held::Given(mesh)), input.frame(mesh.surface().bounds)));
        }
        if input.is_mesh()? {
            let options = self.index_options;
            let (mesh, crs) = self.with_mesh(input, |vertices, faces| {
                MeshIndex::with_options(vertices, faces, options)
            })?;
            let frame = Frame { crs, ..input.frame(mesh.surface().bounds) };
            return Ok((AnyIndex::Mesh(Held::Built(mesh.into())), frame));
        }
        let (cloud, frame) = self.cloud_index(input)?;
        if let (Data::File(path), 0) = (input.data, cloud.finite()) {
            return Err(Error::input(path, "the file has no face and no finite point"));
        }
        Ok((AnyIndex::Cloud(cloud), frame))
    }

    /// The index of a cloud's points, or of a mesh's vertices.
    pub(crate) fn cloud_index<'a>(
        &mut self,
        input: &Input<'a>,
    ) -> Result<(Held<'a, CloudIndex>, Frame), Error> {
        if let Data::Index(Reference::Cloud(cloud)) = input.data {
            return Ok((Held::Given(cloud), input.frame(cloud.bounds()?)));
        }
        let options = self.index_options;
        let (cloud, frame) =
            self.with_points(input, true, |points| CloudIndex::with_options(points, options))?;
        Ok((Held::Built(cloud.into()), frame))
    }

    /// Runs `work` on all the points of an input at once. Also gives their frame, whose box costs
    /// a pass over points in memory, and so is left empty unless the caller `needs_bounds`.
    pub(crate) fn with_points<T>(
        &mut self,
        input: &Input<'_>,
        needs_bounds: bool,
        work: impl FnOnce(Points<'_>) -> Result<T, Error>,
    ) -> Result<(T, Frame), Error> {
        if let Data::File(_) = input.data {
            let (points, frame) = self.load_points(input)?;
            return Ok((work((&points).into()).map_err(|error| input.blame(error))?, frame));
        }
        let points = input.points_in_memory()?;
        let bounds = if needs_bounds { bounds_of(points) } else { Bounds::EMPTY };
        Ok((work(points)?, input.frame(bounds)))
    }
}
