//! Makes a field of a file or of an expression, for the commands.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::extent::{check_padding, region_around};
use super::{
    CloudDistance, Descriptor, Expression, Field, Grid, GridLayout, IntegralMls, MeshDistance,
    Region, Resolution, WindingNumber, check_region, layout_over,
};
use crate::base::{Error, ensure, named};
use crate::device::{Device, IndexOptions};
use crate::files::model::{Candidate, coarser, share_out};
use crate::files::{
    Crs, Declaration, Declared, Geometry, ModelOptions, Stretch, TextOptions, Unit, UnitOptions,
    hold, in_turn, read_with_options,
};
use crate::index::{CloudIndex, MeshIndex, Sign};

named! {
    /// The field that a mesh gives.
    pub enum FieldKind as "field" {
        /// [`MeshDistance`].
        #[default]
        Distance = "distance",
        /// [`WindingNumber`].
        Winding = "winding",
        /// [`IntegralMls`].
        Mls = "mls",
    }
}

impl FieldKind {
    /// That field of a mesh. A winding number takes no sign, and only MLS takes a tolerance.
    #[doc(hidden)]
    pub fn of(
        self,
        mesh: &MeshIndex,
        sign: Sign,
        tolerance: Option<f64>,
    ) -> Result<Arc<dyn Field>, Error> {
        Ok(match self {
            Self::Distance => Arc::new(MeshDistance::new(mesh, sign)?),
            Self::Winding => Arc::new(WindingNumber::new(mesh)?),
            Self::Mls => Arc::new(IntegralMls::new(mesh, sign, tolerance)?),
        })
    }
}

/// What defines a field.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Definition {
    /// A mesh, a cloud or a grid.
    File(PathBuf),
    /// The text of an [`Expression`].
    Expression(String),
}

/// A field as a command is given it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Source {
    /// The file or the expression.
    pub definition: Definition,
    /// The files that an expression can name.
    pub leaves: Vec<(String, PathBuf)>,
    /// The field of each mesh.
    pub kind: FieldKind,
    /// The sign rule of each mesh.
    pub sign: Sign,
    /// See [`IntegralMls::new`].
    pub tolerance: Option<f64>,
    /// The box that is sampled; by default [`super::region_around`] the field.
    pub region: Option<Region>,
    /// The padding of that default, as a share of its diagonal; by default 0.05.
    pub padding: f64,
    /// The layout of the first file, if it is delimited text.
    pub text: TextOptions,
    /// Likewise that of the second.
    pub second_text: TextOptions,
    /// The parts of a mesh that are read, and how finely its curved faces are cut.
    pub model_options: ModelOptions,
    /// The unit of files that declare none, and whether degrees may be measured.
    pub units: UnitOptions,
}

/// A [`Source`] whose files have been read.
pub(crate) struct OpenedSource {
    pub field: Arc<dyn Field>,
    /// The leaves, by their names.
    pub leaves: Vec<(String, Arc<dyn Field>)>,
    /// The coordinate system of the first file that has one, and that shares the first's units.
    pub crs: Option<Crs>,
    pub unit: Option<Unit>,
    /// The coarsest of its meshes.
    pub tessellation: Option<f64>,
    /// From the first file's stored coordinates, which outputs have too, to those of the field.
    pub stretch: Stretch,
    pub warnings: Vec<String>,
    region: Option<Region>,
    padding: f64,
}

/// What the files of a source say besides their fields.
#[derive(Default)]
struct Notes {
    warnings: Vec<String>,
    has_mesh: bool,
    tessellation: Option<f64>,
}

impl Source {
    /// The default padding.
    pub const PADDING: f64 = 0.05;

    /// A field with the default settings.
    pub fn new(definition: Definition) -> Self {
        Self {
            definition,
            leaves: Vec::new(),
            kind: FieldKind::default(),
            sign: Sign::default(),
            tolerance: None,
            region: None,
            padding: Self::PADDING,
            text: TextOptions::default(),
            second_text: TextOptions::default(),
            model_options: ModelOptions::default(),
            units: UnitOptions::default(),
        }
    }

    /// The field of a mesh, a cloud or a grid.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::new(Definition::File(path.into()))
    }

    /// An expression, which has no leaves yet.
    pub fn expression(text: impl Into<String>) -> Self {
        Self::new(Definition::Expression(text.into()))
    }

    /// Whether the settings and the expression make sense. It opens no file.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        self.region.map(check_region).transpose()?;
        self.tolerance.map(IntegralMls::check_tolerance).transpose()?;
        check_padding(self.padding)?;
        let takes_tolerance = self.kind == FieldKind::Mls;
        ensure!(
            takes_tolerance || self.tolerance.is_none(),
            "only the field mls takes a tolerance"
        );
        let takes_sign = self.kind != FieldKind::Winding;
        ensure!(takes_sign || self.sign == Sign::Auto, "the field winding takes no sign rule");
        // A file's leaves are checked too, as they can colour a picture.
        let text = if let Definition::Expression(text) = &self.definition { text } else { "0" };
        let stand_in: Arc<dyn Field> = Arc::new(|_: [f64; 3]| 0.0);
        Expression::with_leaves(text, self.leaves.iter().map(|leaf| (&*leaf.0, stand_in.clone())))
            .map(drop)
    }

    /// Reads the files and prepares their fields, in the units of the inputs `before` them, if any.
    pub(crate) fn open(
        &self,
        options: IndexOptions,
        before: &[Declared<'_>],
    ) -> Result<OpenedSource, Error> {
        self.check()?;
        // A sampler copies a field to its own device.
        let options = options.device(Device::Cpu);
        let mut notes = Notes::default();
        let _held = self.files().map(|path| hold(path)).collect::<Result<Vec<_>, _>>()?;
        let declarations = self.declarations()?;
        let model_options =
            share_out(&self.model_options, &Candidate::all(self.files(), &declarations))?;
        let own = self.files().zip(&declarations).map(|(path, own)| Declared::unedited(path, own));
        let declared: Vec<_> = before.iter().copied().chain(own).collect();
        let mut units = self.units.reconcile(&declared, None)?;
        notes.warnings.extend(units.warning);
        let stretch = units.stretches.first().copied().unwrap_or_default();
        units.stretches.drain(..before.len());
        let mut alike =
            declarations.into_iter().zip(&units.stretches).filter(|own| *own.1 == stretch);
        let crs = alike.find_map(|(own, _)| own.crs);
        let fields = self.files().zip(self.texts().zip(model_options)).zip(&units.stretches).map(
            |((path, reading), &stretch)| {
                self.read(path, &reading, stretch, options, &mut notes)
                    .map_err(|error| error.in_file(path))
            },
        );
        let mut fields = fields.collect::<Result<Vec<_>, _>>()?;
        let named = fields.split_off(fields.len() - self.leaves.len());
        let leaves: Vec<_> = self.leaves.iter().map(|leaf| leaf.0.clone()).zip(named).collect();
        let field = match &self.definition {
            Definition::File(_) => fields.remove(0),
            Definition::Expression(text) => Arc::new(Expression::with_leaves(
                text,
                leaves.iter().map(|leaf| (&*leaf.0, leaf.1.clone())),
            )?),
        };
        let suits_any =
            self.kind == FieldKind::Distance && matches!(self.sign, Sign::Auto | Sign::None);
        ensure!(
            notes.has_mesh || suits_any,
            "only a mesh has a sign rule, a winding number or MLS, and there is none"
        );
        let mut warnings = notes.warnings;
        if matches!(field.descriptor(), Descriptor::Stored(_)) && self.padding != Self::PADDING {
            warnings.push("a grid keeps its own box, so the padding is not used".into());
        }
        let region = self
            .region
            .map(|Region { min, max }| Region { min: stretch.apply(min), max: stretch.apply(max) });
        Ok(OpenedSource {
            field,
            leaves,
            crs,
            unit: units.unit,
            tessellation: notes.tessellation,
            stretch,
            warnings,
            region,
            padding: self.padding,
        })
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let own = if let Definition::File(path) = &self.definition { Some(path) } else { None };
        own.into_iter().chain(self.leaves.iter().map(|leaf| &leaf.1))
    }

    fn texts(&self) -> impl Iterator<Item = TextOptions> {
        in_turn(&self.text, &self.second_text)
    }

    /// What each of its files declares.
    pub(crate) fn declarations(&self) -> Result<Vec<Declaration>, Error> {
        self.files().zip(self.texts()).map(|(path, text)| Declaration::read(path, &text)).collect()
    }

    fn read(
        &self,
        path: &Path,
        (text, model): &(TextOptions, ModelOptions),
        stretch: Stretch,
        options: IndexOptions,
        notes: &mut Notes,
    ) -> Result<Arc<dyn Field>, Error> {
        if nearfield_io::is_grid(path)? {
            let grid = Grid::read(path)?;
            notes.warnings.extend_from_slice(grid.warnings());
            if stretch == Stretch::NONE {
                return Ok(Arc::new(grid));
            }
            let layout = mapped(grid.layout(), |place| stretch.apply(place));
            return Ok(Arc::new(Grid::new(layout, grid.into_values())?));
        }
        let blame = |error| Error::input(path, error);
        let (field, warnings): (Arc<dyn Field>, _) = match read_with_options(path, text, model)?
            .measured(stretch)
        {
            Geometry::Cloud(cloud) => {
                let field = CloudDistance::new(&CloudIndex::with_options(&cloud.points, options)?);
                (Arc::new(field.map_err(blame)?), cloud.warnings)
            }
            Geometry::Mesh(mut mesh) => {
                let index = mesh.index(options)?;
                notes.tessellation = coarser(notes.tessellation, mesh.tessellation);
                notes.has_mesh = true;
                let warnings = match self.kind {
                    FieldKind::Winding => index.warnings(Sign::Winding),
                    _ => index.field_warnings(self.sign),
                };
                let name = nearfield_io::printable(&path.to_string_lossy());
                let in_file = |warning| format!("{name}: {warning}");
                mesh.warnings.extend(warnings.into_iter().map(in_file));
                let field = self.kind.of(&index, self.sign, self.tolerance);
                (field.map_err(blame)?, mesh.warnings)
            }
        };
        notes.warnings.extend(warnings);
        Ok(field)
    }
}

fn mapped(layout: GridLayout, map: impl Fn([f64; 3]) -> [f64; 3]) -> GridLayout {
    GridLayout { origin: map(layout.origin), spacing: map(layout.spacing), ..layout }
}

impl OpenedSource {
    /// A grid of the field, in the coordinates of an output.
    pub(crate) fn stored_layout(&self, layout: GridLayout) -> GridLayout {
        mapped(layout, |place| self.stretch.undo(place))
    }

    /// The box that the source names, or else the one around its surface at a level.
    pub(crate) fn region(&self, level: f64) -> Result<Region, Error> {
        self.region.map_or_else(|| region_around(&*self.field, level, self.padding), Ok)
    }

    /// As [`layout_over`] that box.
    pub(crate) fn layout(
        &self,
        level: f64,
        resolution: Option<Resolution>,
        usual: Resolution,
    ) -> Result<GridLayout, Error> {
        match self.own_layout().filter(|_| resolution.is_none()) {
            Some(own) => Ok(own),
            None => layout_over(&*self.field, self.region(level)?, resolution, usual),
        }
    }

    /// That of a stored grid, unless a box is named. A flat grid has samples but no box.
    pub(crate) fn own_layout(&self) -> Option<GridLayout> {
        let Descriptor::Stored(grid) = self.field.descriptor() else { return None };
        self.region.is_none().then(|| super::grid::layout_of(&grid.lattice))
    }
}
