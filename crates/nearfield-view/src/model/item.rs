//! One open file.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use nearfield::field::{CloudDistance, Field, FieldKind, Grid};
use nearfield::picture::Model;
use nearfield::{CloudIndex, Declaration, Device, Error, IndexOptions, Sign, Stretch};

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Triangles.
    Mesh,
    /// Points.
    Cloud,
    /// The values of a field.
    Grid,
}

enum Content {
    Model(Box<Model>),
    Grid(Arc<Grid>),
}

/// A file, read and indexed. It is compared by identity.
pub struct Item {
    /// Where it was read from.
    pub path: PathBuf,
    pub(super) declaration: Declaration,
    content: Content,
    options: IndexOptions,
    cloud_distance: OnceLock<Arc<CloudDistance>>,
}

super::equal_by_identity!(Item);

impl Item {
    /// Reads a mesh, a cloud or a grid, into the unit of the items `before` it. An error names the file.
    pub fn open(path: &Path, before: &[Arc<Self>], options: IndexOptions) -> Result<Self, Error> {
        let _held = nearfield::hold(path)?;
        let mut declaration = Declaration::default();
        let content = if Grid::is_in(path)? {
            Content::Grid(Grid::read(path)?.into())
        } else {
            let geometry = nearfield::read_with_options(
                path,
                &Default::default(),
                &nearfield::further_model(),
            )?;
            declaration = geometry.metadata().into();
            let all = before.iter().map(|item| &item.declaration).chain([&declaration]);
            let stretch = Stretch::for_drawing(&Vec::from_iter(all.cloned()), Default::default())?
                [before.len()];
            let explain = |cause| Error::Argument(format!("{}: {cause}", path.display()));
            Content::Model(Model::stretched(geometry, stretch, options).map_err(explain)?.into())
        };
        Ok(Self {
            path: path.into(),
            declaration,
            content,
            options,
            cloud_distance: OnceLock::new(),
        })
    }

    /// A place in the scene, in the coordinates that its file stores.
    pub fn stored(&self, place: [f64; 3]) -> [f64; 3] {
        self.model().map_or(place, |model| model.stored(place))
    }

    /// What it holds.
    pub fn kind(&self) -> Kind {
        match self.model().map(Model::mesh) {
            Some(Some(_)) => Kind::Mesh,
            Some(None) => Kind::Cloud,
            None => Kind::Grid,
        }
    }

    /// The mesh or the cloud.
    pub fn model(&self) -> Option<&Model> {
        if let Content::Model(model) = &self.content { Some(model) } else { None }
    }

    pub(super) fn grid(&self) -> Option<&Grid> {
        if let Content::Grid(grid) = &self.content { Some(grid) } else { None }
    }

    /// Its size, in a few words.
    pub fn summary(&self) -> String {
        match &self.content {
            Content::Grid(grid) => grid.layout().shape.map(|len| len.to_string()).join(" × "),
            Content::Model(model) => match model.faces() {
                Some(faces) => counted(faces.len(), "triangle"),
                None => counted(model.points().len(), "point"),
            },
        }
    }

    /// What the reader had to guess or to leave out.
    pub fn warnings(&self) -> &[String] {
        match &self.content {
            Content::Model(model) => model.warnings(),
            Content::Grid(grid) => grid.warnings(),
        }
    }

    /// A mesh's field of this kind, the distance to a cloud, or a grid itself.
    pub(super) fn field(
        &self,
        kind: FieldKind,
        sign: Sign,
        tolerance: Option<f64>,
    ) -> Result<Arc<dyn Field>, Error> {
        let model = match &self.content {
            Content::Grid(grid) => return Ok(grid.clone()),
            Content::Model(model) => model,
        };
        if let Some(mesh) = model.mesh() {
            return kind.of(mesh, sign, tolerance);
        }
        if let Some(distance) = self.cloud_distance.get() {
            return Ok(distance.clone());
        }
        // A sampler copies a field to its own device.
        let index = CloudIndex::with_options(model.points(), self.options.device(Device::Cpu))?;
        let distance = CloudDistance::new(&index)?;
        Ok(self.cloud_distance.get_or_init(|| distance.into()).clone())
    }
}

/// A count with commas between the thousands, and its noun.
pub(super) fn counted(count: usize, noun: &str) -> String {
    let mut digits = count.to_string();
    for place in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(place, ',');
    }
    format!("{digits} {noun}{}", if count == 1 { "" } else { "s" })
}
