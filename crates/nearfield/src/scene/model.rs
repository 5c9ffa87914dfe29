//! Meshes and clouds with their attributes, from which coloured layers are made.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use nearfield_core::runtime::cancel::polled;
use nearfield_render::Rgb;

use super::paint::Table;
use super::shape::Shape;
use super::{Layer, Scene};
use crate::base::{Error, debug_summary, memory};
use crate::device::IndexOptions;
use crate::files::{
    Attribute, Cloud, Declaration, Geometry, Mesh, ModelOptions, ScalarType, Stretch, TextOptions,
};
use crate::index::MeshIndex;

const AXES: [&str; 3] = ["x", "y", "z"];
/// The colours of further plain layers, once the default colour of their kind is in use.
const PALETTE: [Rgb; 5] =
    [[236, 154, 74], [112, 182, 122], [208, 108, 116], [156, 132, 204], [88, 184, 188]];

/// What gives a model its colours.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColorBy {
    /// Its own red, green and blue if it has them, and otherwise one colour.
    #[default]
    Auto,
    /// One colour.
    Plain,
    /// `x`, `y`, `z` or an attribute. Case and `_` need not match, and a part of a name will do if
    /// only one has it: `distance` finds `scalar_C2M_signed_distances`.
    Values(String),
}

/// A mesh or a cloud with its attributes, prepared once to be coloured in any number of ways. A
/// clone shares the arrays.
#[derive(Clone)]
pub struct Model {
    path: Option<PathBuf>,
    plain: Layer,
    points: Arc<Vec<[f64; 3]>>,
    /// From the stored coordinates to those of the points.
    stretch: Stretch,
    faces: Option<Arc<Vec<[u32; 3]>>>,
    attributes: Arc<Vec<Attribute>>,
    warnings: Vec<String>,
}

impl Model {
    /// Reads a mesh if the file has faces, and otherwise a cloud.
    pub fn open(
        path: impl AsRef<Path>,
        text: &TextOptions,
        options: IndexOptions,
    ) -> Result<Self, Error> {
        Self::read(path.as_ref(), text, &ModelOptions::default(), None, options)
    }

    /// Without a `stretch`, it is drawn in its own horizontal unit.
    pub(crate) fn read(
        path: &Path,
        text: &TextOptions,
        model: &ModelOptions,
        stretch: Option<Stretch>,
        options: IndexOptions,
    ) -> Result<Self, Error> {
        let geometry = crate::files::read_with_options(path, text, model)?;
        let model = match stretch {
            Some(stretch) => Self::stretched(geometry, stretch, options),
            None => Self::new(geometry, options),
        };
        Ok(Self { path: Some(path.into()), ..model.map_err(|error| in_file(error, path))? })
    }

    /// Prepares a mesh or a cloud that is in memory. Its heights are converted to its horizontal
    /// unit, and its withheld points are not drawn.
    pub fn new(geometry: impl Into<Geometry>, options: IndexOptions) -> Result<Self, Error> {
        Ok(Self::together(vec![geometry.into()], options)?.remove(0))
    }

    /// As [`new`](Self::new) for each, and all in the unit of the first.
    #[doc(hidden)]
    pub fn together(all: Vec<Geometry>, options: IndexOptions) -> Result<Vec<Self>, Error> {
        let declarations: Vec<Declaration> = all.iter().map(|own| own.metadata().into()).collect();
        let stretches = Stretch::for_drawing(&declarations, Default::default())?;
        all.into_iter()
            .zip(stretches)
            .map(|(own, stretch)| Self::stretched(own, stretch, options))
            .collect()
    }

    /// As [`new`](Self::new), in the unit of another model.
    #[doc(hidden)]
    pub fn stretched(
        geometry: Geometry,
        stretch: Stretch,
        options: IndexOptions,
    ) -> Result<Self, Error> {
        let (points, faces, plain, attributes, warnings) = match geometry.measured(stretch) {
            Geometry::Cloud(Cloud { points, attributes, warnings, .. }) => {
                let points = Arc::new(points);
                (points.clone(), None, Layer::cloud_with(points, options)?, attributes, warnings)
            }
            Geometry::Mesh(mesh) => {
                let plain = Layer::mesh(mesh.index(options)?);
                let Mesh { vertices, faces, attributes, warnings, .. } = mesh;
                (Arc::new(vertices), Some(Arc::new(faces)), plain, attributes, warnings)
            }
        };
        Ok(Self {
            path: None,
            plain,
            points,
            stretch,
            faces,
            attributes: Arc::new(attributes),
            warnings,
        })
    }

    /// The points of a cloud, or the vertices of a mesh.
    pub fn points(&self) -> &[[f64; 3]] {
        &self.points
    }

    /// A place among its points, in the coordinates that its file stores.
    #[doc(hidden)]
    pub fn stored(&self, place: [f64; 3]) -> [f64; 3] {
        self.stretch.undo(place)
    }

    /// The corners of a mesh's triangles, as indices into its points.
    pub fn faces(&self) -> Option<&Arc<Vec<[u32; 3]>>> {
        self.faces.as_ref()
    }

    /// The attributes of its points.
    pub fn attributes(&self) -> &[Attribute] {
        &self.attributes
    }

    /// The index of a mesh.
    pub fn mesh(&self) -> Option<&Arc<MeshIndex>> {
        if let Shape::Mesh(mesh) = &self.plain.shape { Some(mesh) } else { None }
    }

    /// What the reader had to guess or to leave out.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// What [`ColorBy::Values`] can name.
    pub fn value_names(&self) -> impl Iterator<Item = &str> {
        AXES.into_iter().chain(self.numeric().map(|attribute| attribute.name.as_str()))
    }

    /// The model in these colours.
    pub fn layer(&self, color_by: &ColorBy) -> Result<Layer, Error> {
        self.colored(color_by).and_then(|colored| match (colored, color_by) {
            (None, ColorBy::Values(name)) => Err(unknown(name, std::slice::from_ref(self))),
            (colored, _) => Ok(colored.unwrap_or_else(|| self.plain.clone())),
        })
    }

    /// `None` if it does not have what `color_by` asks for.
    fn colored(&self, color_by: &ColorBy) -> Result<Option<Layer>, Error> {
        let plain = self.plain.clone();
        let faces = self.faces.clone();
        let len = self.points.len();
        let layer = match color_by {
            ColorBy::Plain => None,
            ColorBy::Auto => {
                memory::admit(
                    3 * len as u128,
                    format_args!("the colours of {len} points"),
                    "draw fewer",
                )?;
                let columns = self.attributes.iter().map(|found| (&*found.name, &found.values));
                let colors = nearfield_io::colours_of(columns);
                colors.map(|colors| plain.with_colors(Table { entries: colors.into(), faces }))
            }
            ColorBy::Values(name) => {
                self.values(name, memory::rows(len, 1)?).map(|(title, values)| {
                    plain.with_values(title, Table { entries: values.into(), faces })
                })
            }
        };
        layer.transpose().map_err(|error| match &self.path {
            Some(path) => in_file(error, path),
            None => error,
        })
    }

    /// The title of the values that a name stands for, and `numbers` filled with them.
    fn values(&self, name: &str, mut numbers: Vec<f64>) -> Option<(String, Vec<f64>)> {
        let key = |name: &str| nearfield_io::Attribute::new(name, ScalarType::F64).key();
        let only = |fits: &dyn Fn(&str) -> bool| {
            let mut fitting = self.value_names().enumerate().filter(|(_, own)| fits(own));
            fitting.next().filter(|_| fitting.next().is_none()).map(|(place, _)| place)
        };
        let place = only(&|own| own == name)
            .or_else(|| only(&|own| key(own) == key(name)))
            .or_else(|| only(&|own| key(own).contains(&key(name))))?;
        if let Some(&axis) = AXES.get(place) {
            numbers.extend(polled(self.points.iter()).map(|point| self.stored(*point)[place]));
            return Some((axis.into(), numbers));
        }
        let Attribute { name, values } = self.numeric().nth(place - AXES.len())?;
        numbers.extend(polled(0..values.len()).filter_map(|row| values.number(row)));
        Some((name.strip_prefix("scalar_").unwrap_or(name).replace('_', " "), numbers))
    }

    fn numeric(&self) -> impl Iterator<Item = &Attribute> {
        self.attributes.iter().filter(|attribute| attribute.values.kind() != ScalarType::Text)
    }
}

impl Scene {
    /// A layer for each model. A model that lacks what `color_by` asks for gets a plain colour, but
    /// at least one model must have the values that it names.
    pub fn from_models(models: &[Model], color_by: &ColorBy) -> Result<Self, Error> {
        Self::coloring(models, color_by, true)
    }

    pub(crate) fn coloring(
        models: &[Model],
        color_by: &ColorBy,
        must_find: bool,
    ) -> Result<Self, Error> {
        let colored: Vec<_> =
            models.iter().map(|model| model.colored(color_by)).collect::<Result<_, _>>()?;
        if let ColorBy::Values(name) = color_by
            && must_find
            && colored.iter().all(Option::is_none)
        {
            return Err(unknown(name, models));
        }
        let (mut kinds_seen, mut next_color) = ([false; 2], 0);
        let mut plain = |model: &Model| {
            if !std::mem::replace(&mut kinds_seen[usize::from(model.faces.is_some())], true) {
                return model.plain.clone();
            }
            next_color += 1;
            model.plain.clone().color(PALETTE[(next_color - 1) % PALETTE.len()])
        };
        let pairs = colored.into_iter().zip(models);
        Ok(Self::new(pairs.map(|(layer, model)| layer.unwrap_or_else(|| plain(model)))))
    }
}

fn unknown(name: &str, models: &[Model]) -> Error {
    let mut names = Vec::new();
    for own in AXES.into_iter().chain(models.iter().flat_map(Model::value_names)) {
        if !names.contains(&own) {
            names.push(own);
        }
    }
    let names = names.join(", ");
    Error::Argument(format!("there are no numbers named {name:?} to colour by, only {names}"))
}

/// Names the file whose content is at fault.
fn in_file(error: Error, path: &Path) -> Error {
    if let Error::Argument(cause) = error { Error::input(path, cause) } else { error.in_file(path) }
}

debug_summary!(Model, |model| path: model.path, points: model.points.len());
