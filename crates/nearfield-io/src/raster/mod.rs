//! Heights in cells: GeoTIFF and Esri's ASCII grid. To the other readers a raster is a mesh, with a
//! vertex at the centre of each cell that has data.

mod holes;
mod layout;
pub(crate) mod mesh;
mod mosaic;
pub(crate) mod sidecar;

use std::path::Path;

use nearfield_core::runtime::cancel;

pub use crate::formats::geotiff::{Band, RasterWriter, names_raster};
use crate::reader::in_file;
use crate::tiles::Tiles;
use crate::{Crs, Error, Fault, HeldInput, Input, Mesh, Result, TextOptions, formats, room};
use holes::MAX_HEIGHT;
pub use layout::RasterLayout;

/// Ground whose neighbouring cells differ by this many times their size, on average, is in degrees.
const MAX_MEAN_SLOPE: f64 = 100.0;
/// The cells of the common elevation models in degrees, in arcseconds.
const ARCSECONDS: [f64; 10] = [1.0 / 9.0, 1.0 / 3.0, 0.4, 1.0, 1.5, 2.0, 3.0, 7.5, 15.0, 30.0];
/// Finer cells are lengths only on a small object, which lies near the origin.
const MIN_GROUND_CELL: f64 = 5e-4;
const REPROJECT: &str = "reproject it first, as `gdalwarp -t_srs` does";

/// A height field.
#[derive(Clone, Debug)]
pub struct Raster {
    /// Where its cells lie.
    pub layout: RasterLayout,
    /// The coordinate system that the file declares.
    pub crs: Option<Crs>,
    /// What was assumed, a line each, starting with the name of the file.
    pub warnings: Vec<String>,
    cells: Cells,
    /// A height is a value times the scale, plus the offset.
    scale: f64,
    offset: f64,
}

#[derive(Clone, Debug)]
enum Cells {
    Own(Values),
    Mosaic(mosaic::Mosaic),
}

/// What the cells store, with NaN for no data.
#[derive(Clone, Debug)]
pub(crate) enum Values {
    Single(Vec<f32>),
    Double(Vec<f64>),
}

/// What a file says of its values.
#[derive(Clone, Copy, Default)]
pub(crate) struct Coding {
    pub(crate) no_data: Option<f64>,
    pub(crate) scale: Option<f64>,
    pub(crate) offset: Option<f64>,
}

impl Raster {
    /// Takes a value for each cell, as it is stored.
    pub(crate) fn new(
        layout: RasterLayout,
        crs: Option<Crs>,
        mut values: Values,
        coding: Coding,
    ) -> Result<Self> {
        if !layout.is_sound() {
            return Err(Fault::content("the raster's cells have no area, or no finite place"));
        }
        let (scale, offset) = (coding.scale.unwrap_or(1.0), coding.offset.unwrap_or(0.0));
        if !(scale != 0.0 && scale.abs() < MAX_HEIGHT && offset.abs() < MAX_HEIGHT) {
            return Err(Fault::content(format!(
                "the heights have the scale {scale:e} and the offset {offset:e}"
            )));
        }
        let warnings = match &mut values {
            Values::Single(values) => holes::open(values, &layout, coding),
            Values::Double(values) => holes::open(values, &layout, coding),
        };
        let raster = Self { layout, crs, warnings, cells: Cells::Own(values), scale, offset };
        if raster.points(0).next().is_none() {
            return Err(Fault::content("no cell of the raster has data"));
        }
        if raster.crs.is_none() && raster.looks_geographic() {
            return Err(Fault::content(format!(
                "the raster declares no coordinate system, and with cells of {:.2e} it seems to be \
                 in degrees; {REPROJECT}, or name its system in a .prj file beside it",
                layout.cell_size()[0]
            )));
        }
        Ok(raster)
    }

    fn looks_geographic(&self) -> bool {
        let [[west, south], [east, north]] = self.layout.bounds();
        if west < -181.0 || east > 361.0 || south < -91.0 || north > 91.0 {
            return false;
        }
        let cell = self.layout.cell_size()[0];
        let from_origin = west.max(-east).max(south).max(-north);
        let is_angle = |seconds: &f64| (cell * 3600.0 / seconds - 1.0).abs() < 1e-3;
        let is_far = from_origin > (10.0 * (east - west).max(north - south)).max(1.0);
        if from_origin > 1.0 && ARCSECONDS.iter().any(is_angle) || is_far && cell < MIN_GROUND_CELL
        {
            return true;
        }
        let RasterLayout { columns, rows, .. } = self.layout;
        let pairs = (0..rows).flat_map(|row| (1..columns).map(move |column| (column, row)));
        let steps =
            pairs.map(|(column, row)| self.height(column, row) - self.height(column - 1, row));
        let steps = cancel::polled(steps).filter(|step| !step.is_nan());
        let (count, sum) =
            steps.fold((0.0, 0.0), |(count, sum), step| (count + 1.0, sum + step.abs()));
        cell < 0.3 && sum > MAX_MEAN_SLOPE * cell * count
    }

    /// The height at the centre of a cell, or NaN if it has no data.
    #[inline]
    pub fn height(&self, column: usize, row: usize) -> f64 {
        let cell = row * self.layout.columns + column;
        let value = match &self.cells {
            Cells::Mosaic(mosaic) => mosaic.height(column, row),
            Cells::Own(Values::Single(values)) => f64::from(values[cell]),
            Cells::Own(Values::Double(values)) => values[cell],
        };
        value * self.scale + self.offset
    }

    /// The height at a place: bilinear between the centres of cells. Where a neighbour is missing,
    /// the slope goes on to the edge of the cell. NaN in a cell with no data, and off the raster.
    pub fn height_at(&self, place: [f64; 2]) -> f64 {
        let at = self.layout.locate(place);
        let counts = [self.layout.columns, self.layout.rows].map(|count| count as f64);
        if !(0..2).all(|axis| at[axis] >= -0.5 && at[axis] <= counts[axis] - 0.5) {
            return f64::NAN;
        }
        let cell = [0, 1].map(|axis| (at[axis] + 0.5).floor().min(counts[axis] - 1.0));
        let [u, v] = [at[0] - cell[0], at[1] - cell[1]];
        // Neighbours are counted towards the place.
        let near = |columns: f64, rows: f64| {
            let [column, row] = [cell[0] + columns * u.signum(), cell[1] + rows * v.signum()];
            match (0.0..counts[0]).contains(&column) && (0.0..counts[1]).contains(&row) {
                true => self.height(column as usize, row as usize),
                false => f64::NAN,
            }
        };
        let own = near(0.0, 0.0);
        let along = rise(own, |steps| near(steps, 0.0));
        let across = rise(own, |steps| near(0.0, steps));
        let twist = (near(1.0, 1.0) - near(0.0, 1.0)) - (near(1.0, 0.0) - own);
        let twist = if twist.is_nan() { 0.0 } else { twist };
        own + u.abs() * along + v.abs() * across + (u * v).abs() * twist
    }

    /// The lowest and the highest height.
    pub fn range(&self) -> [f64; 2] {
        let span = |[low, high]: [f64; 2], value: f64| [low.min(value), high.max(value)];
        let none = [f64::NAN; 2];
        let ends = match &self.cells {
            Cells::Own(Values::Single(values)) => {
                values.iter().map(|&it| it.into()).fold(none, span)
            }
            Cells::Own(Values::Double(values)) => values.iter().copied().fold(none, span),
            Cells::Mosaic(mosaic) => mosaic.tiles().flat_map(Self::range).fold(none, span),
        };
        ends.map(|value| value * self.scale + self.offset).into_iter().fold(none, span)
    }

    /// Multiplies x and y by one factor, and the heights by another.
    pub fn stretch(&mut self, horizontal: f64, vertical: f64) {
        let RasterLayout { origin, column_step, row_step, .. } = &mut self.layout;
        [origin, column_step, row_step].into_iter().flatten().for_each(|it| *it *= horizontal);
        self.scale *= vertical;
        self.offset *= vertical;
    }

    /// The number and the centre of each cell with data, from a cell on.
    pub fn points(&self, first: usize) -> impl Iterator<Item = (usize, [f64; 3])> {
        cancel::polled(first..self.layout.cells()).filter_map(|cell| {
            let (column, row) = (cell % self.layout.columns, cell / self.layout.columns);
            let ([x, y], z) = (self.layout.centre(column, row), self.height(column, row));
            (!z.is_nan()).then_some((cell, [x, y, z]))
        })
    }
}

/// The rise from a cell to the next along a line. If that has no data, it is the gentler of the two
/// rises behind (minmod), so that a plane goes on and a cliff does not.
fn rise(own: f64, height_at: impl Fn(f64) -> f64) -> f64 {
    let ahead = height_at(1.0) - own;
    if !ahead.is_nan() {
        return ahead;
    }
    let (last, before) = (own - height_at(-1.0), height_at(-1.0) - height_at(-2.0));
    match last {
        _ if last.is_nan() || last * before <= 0.0 => 0.0,
        _ if before.abs() < last.abs() => before,
        _ => last,
    }
}

/// Whether a file holds a raster, or a tile of several does. One that cannot be read holds none.
pub fn is_raster(path: &Path) -> bool {
    let detect = |path: &Path| formats::detect(&mut Input::open(path, &TextOptions::default())?);
    let holds_one = |path: &Path| detect(path).is_ok_and(|format| format.read_raster.is_some());
    match Tiles::of(path) {
        Ok(Some(tiles)) => tiles.paths().iter().any(|tile| holds_one(tile)),
        _ => holds_one(path),
    }
}

/// Reads the first band of a raster whole, in its stored units, or the mosaic of several tiles. One
/// in degrees is refused.
pub fn read_raster(path: &Path) -> Result<Raster, Error> {
    let raster = read_in_any_system(path)?;
    match raster.crs.as_ref().filter(|crs| crs.is_geographic()) {
        Some(crs) => {
            Err(Fault::content(format!("it is in degrees, in {crs}; {REPROJECT}")).in_file(path))
        }
        None => Ok(raster),
    }
}

/// As [`read_raster`], for a caller who measures nothing.
pub fn read_in_any_system(path: &Path) -> Result<Raster, Error> {
    Tiles::of(path)?.map_or_else(|| read_file(path), |tiles| mosaic::read(&tiles))
}

/// The mesh of tiles that are rasters, which has no gap between them.
pub(crate) fn mosaic_mesh(path: &Path) -> Result<Option<Mesh>, Error> {
    let Some(tiles) = Tiles::of(path)?.filter(|_| is_raster(path)) else { return Ok(None) };
    mesh::triangulate(mosaic::read(&tiles)?).map(Some).map_err(|fault| fault.in_file(path))
}

fn read_file(path: &Path) -> Result<Raster, Error> {
    let held = HeldInput::new(path)?;
    let outcome = room::catch(|| {
        let mut input = Input::open(path, &TextOptions::default())?;
        let format = formats::detect(&mut input)?;
        let other = || Fault::unsupported(format!("this is {}, and no raster", format.name));
        format.read_raster.ok_or_else(other)?(input)
    });
    held.check_unchanged()?;
    let mut raster = outcome.map_err(|fault| fault.in_file(path))?;
    raster.warnings = in_file(path, &raster.warnings);
    Ok(raster)
}
