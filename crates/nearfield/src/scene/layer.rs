//! One mesh, cloud or field of a scene, with its colours.

use std::sync::Arc;

use nearfield_render::Rgb;

use super::balls::Balls;
use super::paint::{Paint, Scalar, Table};
use super::shape::Shape;
use super::solid::Solid;
use crate::base::{Bounds, Error, debug_summary, ensure};
use crate::device::IndexOptions;
use crate::field::{Region, Sampler};
use crate::index::MeshIndex;
use crate::index::atlas::Atlas;

const STONE: Rgb = [222, 219, 213];
const CLAY: Rgb = [232, 190, 148];
const BLUE: Rgb = [118, 174, 232];

/// A mesh, a cloud or a field with its colours. A clone shares the arrays.
#[derive(Clone)]
pub struct Layer {
    pub(crate) shape: Shape,
    pub(crate) bounds: Bounds,
    pub(crate) paint: Paint,
}

impl Layer {
    /// A mesh in light grey, lit on both sides.
    pub fn mesh(mesh: impl Into<Arc<MeshIndex>>) -> Self {
        let mesh = mesh.into();
        Self { bounds: mesh.surface().bounds, shape: Shape::Mesh(mesh), paint: Paint::Plain(STONE) }
    }

    /// A cloud of blue balls. Points that are not finite are not drawn and shift no index, but at
    /// least one must be.
    pub fn cloud(points: impl Into<Arc<Vec<[f64; 3]>>>) -> Result<Self, Error> {
        Self::cloud_with(points.into(), IndexOptions::default())
    }

    pub(crate) fn cloud_with(
        points: Arc<Vec<[f64; 3]>>,
        options: IndexOptions,
    ) -> Result<Self, Error> {
        let shape = Shape::Cloud(Arc::new(Balls::new(points, options)?));
        Ok(Self { bounds: Bounds::around(shape.outline()), shape, paint: Paint::Plain(BLUE) })
    }

    /// The solid that a field encloses at a level, ray-traced within a box.
    pub fn field(sampler: &Sampler, level: f64, region: Region) -> Result<Self, Error> {
        let shape = Shape::Field(sampler.observed(|| Solid::new(sampler, level, region))?);
        Ok(Self { bounds: Bounds::around(shape.outline()), shape, paint: Paint::Plain(CLAY) })
    }

    /// Colours the surface of a field by the values of another, such as the distance to a mesh.
    pub fn field_values(
        mut self,
        name: impl Into<String>,
        values: &Sampler,
    ) -> Result<Self, Error> {
        let Shape::Field(solid) = &mut self.shape else {
            return Err(Error::Argument("only a field can be coloured by a field".into()));
        };
        let tints = solid.sampler.clone().observed(|| solid.tint_by(values))?;
        self.paint = Paint::Values(Scalar::of_hits(name.into(), tints)?);
        Ok(self)
    }

    /// Gives it one colour, in sRGB.
    #[must_use]
    pub fn color(self, color: [u8; 3]) -> Self {
        Self { paint: Paint::Plain(color), ..self }
    }

    /// Gives a colour to each point of a cloud, or to each face of a mesh.
    pub fn colors(self, colors: impl Into<Arc<Vec<[u8; 3]>>>) -> Result<Self, Error> {
        self.with_colors(Table { entries: colors.into(), faces: None })
    }

    /// Colours it by a value for each point of a cloud, or for each face of a mesh. The `name` is
    /// the title of the colour bar. NaN is grey, but at least one value must be finite.
    pub fn values(
        self,
        name: impl Into<String>,
        values: impl Into<Arc<Vec<f64>>>,
    ) -> Result<Self, Error> {
        self.with_values(name.into(), Table { entries: values.into(), faces: None })
    }

    /// As [`values`](Self::values), for each vertex of a mesh. `faces` must be the faces that its
    /// index was built from.
    pub fn vertex_values(
        self,
        name: impl Into<String>,
        values: impl Into<Arc<Vec<f64>>>,
        faces: impl Into<Arc<Vec<[u32; 3]>>>,
    ) -> Result<Self, Error> {
        ensure!(matches!(self.shape, Shape::Mesh(_)), "only a mesh has vertices to colour");
        self.with_values(name.into(), Table { entries: values.into(), faces: Some(faces.into()) })
    }

    /// Colours it by a function of `values`, which belong to the vertices if there are `faces`.
    pub(crate) fn mapped(
        self,
        values: Vec<f64>,
        faces: Option<Vec<[u32; 3]>>,
        color: impl Fn(f64) -> Rgb + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let table = Table { entries: values.into(), faces: faces.map(Arc::new) };
        let paint = Paint::Mapped(table.check("values", self.elements()?)?, Arc::new(color));
        Ok(Self { paint, ..self })
    }

    /// Gives a mesh a colour for each texel of its atlas.
    pub(crate) fn textured(self, atlas: Arc<Atlas>, colors: Vec<Rgb>) -> Self {
        Self { paint: Paint::Textured(atlas, colors.into()), ..self }
    }

    fn elements(&self) -> Result<usize, Error> {
        ensure!(!matches!(self.shape, Shape::Field(_)), "a field has no points or faces to colour");
        Ok(self.shape.elements())
    }

    pub(crate) fn with_colors(self, table: Table<Rgb>) -> Result<Self, Error> {
        Ok(Self { paint: Paint::Colors(table.check("colors", self.elements()?)?), ..self })
    }

    pub(crate) fn with_values(self, name: String, table: Table<f64>) -> Result<Self, Error> {
        let table = table.check("values", self.elements()?)?;
        Ok(Self { paint: Paint::Values(Scalar::new(name, table)?), ..self })
    }
}

debug_summary!(Layer, |layer| elements: layer.shape.elements(),
    values: layer.paint.scalar().map(|scalar| &scalar.name));
