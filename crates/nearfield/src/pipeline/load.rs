//! Reads an input whole, and builds its index.

use std::ops::Deref;

use nearfield_core::geometry::Bounds;
use nearfield_io::Parts;

use super::input::Data;
use super::{Frame, Input, Pipeline};
use crate::base::{Error, Points, bounds_of, memory, progress};
use crate::device::IndexOptions;
use crate::field::{OpenedSource, Source};
use crate::files::{Declaration, Declared, hold};
use crate::index::{CloudIndex, MeshIndex, Reference};

/// The shape of a file, without its attributes.
pub struct Loaded {
    /// The points, or the vertices.
    pub points: Vec<[f64; 3]>,
    /// Empty for a cloud.
    pub faces: Vec<[u32; 3]>,
    /// The named parts of a mesh.
    pub parts: Parts,
    /// The farthest that a face lies from the curved surface that it stands for.
    pub tessellation: Option<f64>,
    /// What the file declares.
    pub declaration: Declaration,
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
    /// Reads a file as [`index`](Self::index) would but in its stored units, for a caller who builds the index.
    pub fn load(&mut self, input: &Input<'_>) -> Result<Loaded, Error> {
        let _held = hold(input.name())?;
        let mut input = input.clone().unstretched();
        input.declaration = Declaration::read(input.name(), &input.text)?;
        if input.is_mesh()? {
            return self.load_mesh(&input);
        }
        Ok(Loaded {
            points: self.load_points(&input)?.0,
            faces: Vec::new(),
            parts: Parts::default(),
            tessellation: None,
            declaration: input.declaration,
        })
    }

    fn load_mesh(&mut self, input: &Input<'_>) -> Result<Loaded, Error> {
        let mut mesh = input.stored_mesh(self.threads())?;
        input.check_one_terrain(&mesh)?;
        self.warn_of_reading(mesh.warnings);
        input.stretch().apply_to_all(&mut mesh.vertices);
        Ok(Loaded {
            points: mesh.vertices,
            faces: mesh.faces,
            parts: mesh.parts,
            tessellation: input.magnified(mesh.tessellation),
            declaration: input.declaration.clone(),
        })
    }

    fn load_points(&mut self, input: &Input<'_>) -> Result<(Vec<[f64; 3]>, Frame), Error> {
        let mut source = self.source(input)?;
        source.may_be_empty = true;
        source.keep_scans();
        let mut all = Vec::new();
        self.drain(&mut source, |points| {
            memory::grow(&mut all, points.len())?;
            all.extend((0..points.len()).map(|row| points.at(row).to_array()));
            Ok(())
        })?;
        Ok((all, source.frame()))
    }

    /// Reads the files of a field.
    pub(crate) fn field(
        &mut self,
        source: &Source,
        before: &[Declared<'_>],
    ) -> Result<OpenedSource, Error> {
        progress::report()?;
        let mut opened = source.open(self.index_options, before)?;
        self.warn(std::mem::take(&mut opened.warnings));
        self.unit = opened.unit;
        self.note_tessellation(opened.tessellation);
        Ok(opened)
    }

    /// Runs `work` on the index of a mesh, and on its faces as they were given.
    pub(crate) fn with_mesh<T>(
        &mut self,
        input: &Input<'_>,
        work: impl FnOnce(MeshIndex, &[[u32; 3]]) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let file;
        let (vertices, faces, parts, tessellation) = match (input.data, &input.stretched) {
            (Data::Mesh(_, faces), _) => {
                (input.points_in_memory()?, faces, input.parts, input.magnified(input.tessellation))
            }
            (Data::Index(Reference::Mesh(mesh)), Some(_)) => {
                let tessellation = input.magnified(mesh.tessellation());
                (input.points_in_memory()?, mesh.faces(), Some(mesh.parts()), tessellation)
            }
            (Data::File(_), _) => {
                file = self.load_mesh(input)?;
                ((&file.points).into(), &file.faces[..], Some(&file.parts), file.tessellation)
            }
            _ => return Err(input.refuse(format!("{} must be vertices and faces", input.noun))),
        };
        self.note_tessellation(tessellation);
        MeshIndex::with_options(vertices, faces, self.options_for(input))
            .and_then(|mesh| mesh.with_parts(parts.cloned().unwrap_or_default(), tessellation))
            .and_then(|mesh| work(mesh, faces))
            .map_err(|error| input.blame(error))
    }

    /// The faces of an input whose vertices have been streamed, where those were measured. A face
    /// with a vertex that `is_skipped` is left out. `None` if no face is left, or a tile has failed.
    pub(crate) fn measured_mesh(
        &self,
        input: &Input<'_>,
        is_skipped: &[bool],
        options: IndexOptions,
    ) -> Result<Option<MeshIndex>, Error> {
        let mut file;
        let (vertices, faces) = match input.data {
            Data::Mesh(_, faces) => (input.points_in_memory()?, faces),
            _ if self.has_failed_tiles() => return Ok(None),
            _ => {
                let mut input = input.clone();
                input.model.skips_missing_vertices = true;
                file = input.stored_mesh(self.threads())?;
                let place = |vertex| input.stretch().apply(input.edits.apply(vertex));
                file.vertices.iter_mut().for_each(|vertex| *vertex = place(*vertex));
                ((&file.vertices).into(), &file.faces[..])
            }
        };
        let is_skipped = if is_skipped.len() == vertices.len() { is_skipped } else { &[] };
        let is_kept = |vertex: &u32| is_skipped.get(*vertex as usize) != Some(&true);
        let mut kept = memory::rows(faces.len(), 1)?;
        kept.extend(faces.iter().filter(|face| face.iter().all(is_kept)));
        let index = (!kept.is_empty()).then(|| MeshIndex::with_options(vertices, &kept, options));
        index.transpose().map_err(|error| input.blame(error))
    }

    /// All of a file of which only some parts are chosen, unless one of the others cannot be read.
    pub(crate) fn with_all_parts(&self, input: &Input<'_>) -> Result<Option<MeshIndex>, Error> {
        let mut whole = input.clone();
        let chosen = [&mut whole.model.parts, &mut whole.model.skip_parts].map(std::mem::take);
        if !matches!(input.data, Data::File(_)) || chosen.iter().all(Vec::is_empty) {
            return Ok(None);
        }
        let read = whole.stored_mesh(self.threads());
        progress::report()?;
        let Ok(mut mesh) = read else { return Ok(None) };
        input.stretch().apply_to_all(&mut mesh.vertices);
        let index = MeshIndex::with_options(&mesh.vertices, &mesh.faces, self.index_options)?;
        index.with_parts(mesh.parts, None).map(Some)
    }

    /// An index that is given in another unit is built again, on its own device.
    fn options_for(&self, input: &Input<'_>) -> IndexOptions {
        if let Data::Index(index) = input.data { index.options() } else { self.index_options }
    }

    /// The index of a mesh if the input has faces, and otherwise that of a cloud.
    pub(crate) fn index<'a>(&mut self, input: &Input<'a>) -> Result<(AnyIndex<'a>, Frame), Error> {
        if let (Data::Index(Reference::Mesh(mesh)), None) = (input.data, &input.stretched) {
            self.note_tessellation(mesh.tessellation());
            return Ok((AnyIndex::Mesh(Held::Given(mesh)), input.frame(mesh.surface().bounds)));
        }
        if input.is_mesh()? {
            let mesh = self.with_mesh(input, |mesh, _| Ok(mesh))?;
            let frame = input.frame(mesh.surface().bounds);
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
        if let (Data::Index(Reference::Cloud(cloud)), None) = (input.data, &input.stretched) {
            return Ok((Held::Given(cloud), input.frame(cloud.bounds()?)));
        }
        let options = self.options_for(input);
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
