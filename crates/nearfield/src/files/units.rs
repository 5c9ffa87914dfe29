//! Brings inputs into one unit for measuring, by what they declare. `docs/units.md` has the rules.

use std::path::Path;

use nearfield_io::raster::is_raster;
use nearfield_io::{Crs, Metadata, TextOptions, Unit, Units};

use super::Transform;
use crate::base::options::{options, settable};
use crate::base::{Bounds, Error, Vec3};

/// An edit that changes lengths by more than this share is a change of unit.
const MAX_RIGID_SCALE: f64 = 0.01;

settable!(Unit, Kind::Text, |unit| Value::Name(unit.to_string()),
    Value::Name(name) => name.parse().map_err(Error::Argument)?);
settable!(Units, Kind::Text, |units| Value::Name(units.to_string()),
    Value::Name(names) => names.parse().map_err(Error::Argument)?);

options! {
    /// How the coordinates of a job's files are understood.
    #[derive(Copy, PartialEq)]
    pub struct UnitOptions {
        /// The unit of files that declare none, such as mm, m, in or ft.
        /// If unset: that of the other input.
        unit: Option<Unit> = None => { value_name: "UNIT" },
        /// The unit of all inputs, whatever they declare. A second, as in m,ft, is that of heights.
        override_units: Option<Units> = None => { value_name: "XY[,Z]" },
        /// Measure longitudes and latitudes as if they were lengths, and convert nothing.
        allow_degrees: bool = false => {},
    }
}

/// The factors that take an input's stored coordinates into the unit of measuring.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub struct Stretch {
    pub horizontal: f64,
    pub vertical: f64,
}

impl Default for Stretch {
    fn default() -> Self {
        Self::NONE
    }
}

impl Stretch {
    pub const NONE: Self = Self { horizontal: 1.0, vertical: 1.0 };

    pub fn between(stored: Units, unit: Unit) -> Self {
        Self { horizontal: stored.horizontal.per(unit), vertical: stored.vertical.per(unit) }
    }

    /// Those of things that are drawn together. That measures nothing, so degrees may stay.
    pub fn for_drawing(all: &[Declaration], units: UnitOptions) -> Result<Vec<Self>, Error> {
        let all: Vec<_> = all.iter().map(|own| Declared::unedited("".as_ref(), own)).collect();
        Ok(units.allow_degrees(true).reconcile(&all, None)?.stretches)
    }

    pub fn apply(self, [x, y, z]: [f64; 3]) -> [f64; 3] {
        [x * self.horizontal, y * self.horizontal, z * self.vertical]
    }

    /// Gives a place in stored coordinates again.
    pub fn undo(self, [x, y, z]: [f64; 3]) -> [f64; 3] {
        [x / self.horizontal, y / self.horizontal, z / self.vertical]
    }

    pub(crate) fn apply_to_all(self, points: &mut [[f64; 3]]) {
        if self != Self::NONE {
            points.iter_mut().for_each(|point| *point = self.apply(*point));
        }
    }

    pub(crate) fn undo_for_all(self, points: &mut [[f64; 3]]) {
        if self != Self::NONE {
            points.iter_mut().for_each(|point| *point = self.undo(*point));
        }
    }

    pub(crate) fn apply_to_box(self, Bounds { min, max }: Bounds) -> Bounds {
        let [min, max] = [min, max].map(|corner| self.apply(corner.to_array()).into());
        Bounds { min, max }
    }

    /// The transform, and then this.
    pub(crate) fn after(self, transform: &Transform) -> Result<Transform, Error> {
        by_columns(transform, |column| self.apply(column))
    }

    /// This, and then the transform.
    pub(crate) fn before(self, transform: &Transform) -> Result<Transform, Error> {
        Transform::new(transform.rows().map(|[x, y, z, shift]| {
            let [x, y, z] = self.apply([x, y, z]);
            [x, y, z, shift]
        }))
    }

    /// The transform, and then the inverse of this.
    pub(crate) fn undone_after(self, transform: &Transform) -> Result<Transform, Error> {
        by_columns(transform, |column| self.undo(column))
    }
}

fn by_columns(
    transform: &Transform,
    map: impl Fn([f64; 3]) -> [f64; 3],
) -> Result<Transform, Error> {
    let mut rows = transform.rows();
    for column in 0..4 {
        let mapped = map([0, 1, 2].map(|row| rows[row][column]));
        rows.iter_mut().zip(mapped).for_each(|(row, value)| row[column] = value);
    }
    Transform::new(rows)
}

/// What a file says about its coordinates.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct Declaration {
    /// `None` for a grid, and for data in memory.
    pub format: Option<&'static str>,
    pub crs: Option<Crs>,
    pub units: Option<Units>,
    /// Where the scanner stood, for each scan.
    pub scanners: Vec<[f64; 3]>,
}

impl From<&Metadata> for Declaration {
    fn from(metadata: &Metadata) -> Self {
        let Metadata { crs, scanners, .. } = metadata.clone();
        Self { format: None, crs, units: metadata.units(), scanners }
    }
}

impl From<Option<Crs>> for Declaration {
    fn from(crs: Option<Crs>) -> Self {
        Self { units: crs.as_ref().and_then(Crs::units), crs, ..Self::default() }
    }
}

impl Declaration {
    /// From the header of a cloud or a mesh. It may lack the scanners. A grid declares nothing.
    pub fn read(path: &Path, text: &TextOptions) -> Result<Self, Error> {
        if nearfield_io::is_grid(path)? {
            return Ok(Self::default());
        }
        let (format, metadata) = nearfield_io::declaration_of(path, text)?;
        Ok(Self { format: Some(format), ..Self::from(&metadata) })
    }
}

/// An input's declaration, and the edits that bear on its unit.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub struct Declared<'a> {
    /// What messages call it.
    pub name: &'a Path,
    pub says: &'a Declaration,
    pub is_scaled: bool,
    pub transform: Option<&'a Transform>,
}

impl<'a> Declared<'a> {
    pub fn unedited(name: &'a Path, says: &'a Declaration) -> Self {
        Self { name, says, is_scaled: false, transform: None }
    }

    fn height_unit(&self) -> Option<Unit> {
        self.says.crs.as_ref().and_then(Crs::vertical_unit)
    }

    /// Whether its units come with a system, and not from a header or an option.
    fn is_map(&self) -> bool {
        self.says.crs.as_ref().is_some_and(|crs| crs.units().is_some() && !crs.is_local())
    }

    fn is_map_in_survey_feet(&self) -> bool {
        self.is_map() && self.says.units.is_some_and(|units| units.horizontal == Unit::US_FOOT)
    }

    /// Its system, if that is geographic and no edit has made lengths of its degrees.
    fn degrees(&self) -> Option<&Crs> {
        let keeps_size =
            |transform| misfit(transform, Unit::METRE.into(), Unit::METRE.into()).scale;
        let is_edited = self.is_scaled || self.transform.map(keeps_size) > Some(MAX_RIGID_SCALE);
        self.says.crs.as_ref().filter(|crs| crs.is_geographic() && !is_edited)
    }

    fn edited(&self, own: Option<Units>, other: Option<Units>) -> Edited {
        let Some(own) = own else { return Edited::Unknown };
        let heights = |units: Units| Edited::Rescaled(units.vertical.per(units.horizontal));
        let Some(transform) = self.transform.filter(|_| !self.is_scaled) else {
            return if self.is_scaled { heights(own) } else { Edited::Known(own) };
        };
        // A transform may convert as it moves, as that of `align` does between two units.
        let targets = [Some(own), other, Some(own.horizontal.into())].into_iter().flatten();
        let fits = targets.map(|target| (target, misfit(transform, own, target)));
        match fits.min_by(|a, b| a.1.total().total_cmp(&b.1.total())) {
            Some((target, fit)) if fit.scale <= MAX_RIGID_SCALE => Edited::Known(target),
            Some((target, _)) if other.is_none() => heights(target),
            _ => Edited::Unknown,
        }
    }

    /// Whether the units that it declares still hold after its edits.
    pub fn keeps_units(&self) -> bool {
        let own = self.says.units;
        !self.is_scaled && own.is_none_or(|units| self.edited(own, None) == Edited::Known(units))
    }
}

/// The units of an input after its edits.
#[derive(Clone, Copy, PartialEq)]
enum Edited {
    Known(Units),
    /// Only this is known: the horizontal units in one unit of height.
    Rescaled(f64),
    Unknown,
}

/// How far a map is from a rigid motion.
struct Misfit {
    /// The magnitude of the logarithm of its mean scale.
    scale: f64,
    /// What is left when that scale is taken out.
    shape: f64,
}

impl Misfit {
    fn total(&self) -> f64 {
        self.scale + self.shape
    }
}

/// That of a transform, if it takes coordinates in one pair of units to those in another.
fn misfit(transform: &Transform, from: Units, to: Units) -> Misfit {
    let [from, to] = [from, to].map(|units| Stretch::between(units, Unit::METRE));
    let rows = transform.rows();
    let lengths = from.apply([1.0; 3]);
    let [x, y, z] = [0, 1, 2]
        .map(|axis| Vec3::from(to.apply([0, 1, 2].map(|row| rows[row][axis]))) / lengths[axis]);
    let scale = x.dot(y.cross(z)).abs().cbrt();
    let [x, y, z] = [x, y, z].map(|axis| axis / scale);
    let errors = [x.dot(x) - 1.0, y.dot(y) - 1.0, z.dot(z) - 1.0, x.dot(y), y.dot(z), z.dot(x)];
    Misfit { scale: scale.ln().abs(), shape: errors.map(f64::abs).iter().sum() }
}

/// How a task's inputs are measured.
#[derive(Default)]
#[doc(hidden)]
pub struct Reconciled {
    /// That of all lengths, if it is known.
    pub unit: Option<Unit>,
    /// One for each input.
    pub stretches: Vec<Stretch>,
    pub warning: Option<String>,
}

impl UnitOptions {
    /// Lengths are in the `fixed` unit, or else in the horizontal one of the first input.
    #[doc(hidden)]
    pub fn reconcile(
        &self,
        inputs: &[Declared<'_>],
        fixed: Option<Unit>,
    ) -> Result<Reconciled, Error> {
        if let Some((name, crs)) = inputs.iter().find_map(|one| Some((one.name, one.degrees()?))) {
            let stretches = vec![Stretch::NONE; inputs.len()];
            return match self.allow_degrees {
                true => Ok(Reconciled { stretches, ..Reconciled::default() }),
                false => {
                    let has_raster = inputs.iter().any(|input| is_raster(input.name));
                    Err(Error::input(name, in_degrees(crs, has_raster)))
                }
            };
        }
        // Where only heights have a unit, x and y share another input's, or else that of the heights.
        let declared =
            inputs.iter().find_map(|input| input.says.units).map(|units| units.horizontal);
        let horizontal = self.unit.or(declared).or(inputs.iter().find_map(Declared::height_unit));
        let has_survey_feet = inputs.iter().any(Declared::is_map_in_survey_feet);
        let stated = |input: &Declared<'_>| {
            let partly = horizontal.zip(input.height_unit().or(self.unit));
            let partly = partly.map(|(horizontal, vertical)| Units { horizontal, vertical });
            let own = input.says.units.or(partly);
            // Surveyors write `ft` for the foot of their map.
            let own =
                if has_survey_feet && !input.is_map() { own.map(in_survey_feet) } else { own };
            self.override_units.or(own)
        };
        let is_unedited = |input: &&Declared<'_>| !input.is_scaled && input.transform.is_none();
        let target = inputs.iter().filter(is_unedited).find_map(stated);
        let edited: Vec<_> = inputs.iter().map(|one| one.edited(stated(one), target)).collect();

        let known =
            |edited: &Edited| if let Edited::Known(units) = *edited { Some(units) } else { None };
        let first = edited.iter().find_map(known);
        let unit = fixed.or(first.map(|units| units.horizontal)).or(self.unit);
        let stretch_of = |units: Option<Units>| {
            units.zip(unit).map_or(Stretch::NONE, |(units, unit)| Stretch::between(units, unit))
        };
        let shared = stretch_of(first);
        let stretch = |edited: &Edited| match *edited {
            Edited::Known(units) => stretch_of(Some(units)),
            Edited::Rescaled(heights) => {
                Stretch { vertical: heights * shared.horizontal, ..shared }
            }
            Edited::Unknown => shared,
        };

        let all_declare = inputs.iter().all(|input| input.says.units.is_some());
        let unused = self.unit.zip(unit).filter(|(given, unit)| all_declare && given != unit);
        let warning = unused.map(|(given, unit)| {
            format!("the unit {given} is for files that declare none, so lengths are in {unit}")
        });
        Ok(Reconciled { unit, stretches: edited.iter().map(stretch).collect(), warning })
    }
}

fn in_survey_feet(Units { horizontal, vertical }: Units) -> Units {
    let [horizontal, vertical] =
        [horizontal, vertical].map(|unit| if unit == Unit::FOOT { Unit::US_FOOT } else { unit });
    Units { horizontal, vertical }
}

fn in_degrees(crs: &Crs, has_raster: bool) -> String {
    let remedy = match has_raster {
        true => ", as `gdalwarp -t_srs` does for a raster",
        false => {
            ", or measure the numbers as they are with --allow-degrees (in Python, allow_degrees=True)"
        }
    };
    format!("it is in {crs}, whose x and y are degrees and not lengths; project it first{remedy}")
}
