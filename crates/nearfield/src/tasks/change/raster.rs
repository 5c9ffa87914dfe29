//! The change at the core points as cells in plan, for a GeoTIFF and for the report's map.

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::runtime::cancel;
use nearfield_io::raster::{Band, RasterLayout};

use super::m3c2::Measured;
use super::sizes::spacing;
use crate::base::{Error, Points, memory, progress};
use crate::device::IndexOptions;
use crate::files::Unit;
use crate::index::CloudIndex;
use crate::report::Plan;
use crate::statistics::numbers::{count, exact, rounded};

/// A cell with no core point takes the nearest within the radius that holds this many. Among random
/// points, about one place in a thousand has none so near.
const NEIGHBORS: usize = 9;
/// A default cell is widened until there are no more cells than this for each core point, or in all.
const MAX_CELLS_EACH: f64 = 4.0;
const FREE_CELLS: f64 = 1e6;
/// The sums and the bands.
const CELL_BYTES: u128 = 48;
const QUERY_CELLS: usize = 1 << 18;
const QUANTITY: &str = "M3C2 distance";

/// The core points so far.
#[derive(Default)]
pub struct Cores {
    /// With a height of zero.
    places: Vec<Vec3>,
    /// The distance and the level of detection, or NaN.
    values: Vec<[f64; 2]>,
}

pub struct ChangeRaster {
    pub layout: RasterLayout,
    north_west: [f64; 2],
    distance: Vec<f32>,
    level_of_detection: Vec<f32>,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    /// The sum and the count of its distances, and of its levels of detection.
    sums: [(f64, u32); 2],
    /// Whether it has a core point, measured or not.
    has_core: bool,
}

impl Cell {
    fn add(&mut self, values: [f64; 2]) {
        for ((sum, count), value) in self.sums.iter_mut().zip(values).filter(|it| !it.1.is_nan()) {
            (*sum, *count) = (*sum + value, count.saturating_add(1));
        }
        self.has_core = true;
    }

    fn mean(&self, of: usize) -> f32 {
        let (sum, count) = self.sums[of];
        if count == 0 { f32::NAN } else { (sum / f64::from(count)) as f32 }
    }
}

impl Cores {
    pub fn add(&mut self, core: Points<'_>, rows: &[Measured]) -> Result<(), Error> {
        memory::grow(&mut self.places, rows.len())?;
        memory::grow(&mut self.values, rows.len())?;
        // Strays, which have no normal, would hide the ground below them.
        for (row, found) in rows.iter().enumerate().filter(|it| !it.1.normal[0].is_nan()) {
            self.places.push(Vec3 { z: 0.0, ..core.at(row) });
            self.values.push([found.distance, found.level_of_detection]);
        }
        Ok(())
    }

    /// Each cell has the mean of its core points. One of them must have been measured. `radius`, that
    /// of the cylinders, stands in for the spacing if they share one place.
    pub fn rasterize(
        self,
        cell: Option<f64>,
        radius: f64,
        options: IndexOptions,
    ) -> Result<ChangeRaster, Error> {
        let index = CloudIndex::with_options(Vec3::as_rows(&self.places), options)?;
        let spacing = spacing(&index, NEIGHBORS)?.1.unwrap_or(radius);
        let measured = self.places.iter().zip(&self.values).filter(|it| !it.1[0].is_nan());
        let bounds = Bounds::around(measured.map(|it| *it.0));
        let cell = cell.unwrap_or_else(|| default_cell(bounds, spacing, self.places.len()));
        let (first, [columns, rows]) = lattice(bounds, cell);
        admit(cell, columns, rows)?;
        let north_west = [first[0] * cell, (first[1] + rows) * cell];
        let layout = RasterLayout::north_up(north_west, cell, columns as usize, rows as usize);

        let mut cells = vec![Cell::default(); layout.cells()];
        for (place, &values) in cancel::polled(self.places.iter().zip(&self.values)) {
            let [column, up] =
                [(place.x / cell).floor() - first[0], (place.y / cell).floor() - first[1]];
            if (0.0..columns).contains(&column) && (0.0..rows).contains(&up) {
                cells[(rows - 1.0 - up) as usize * layout.columns + column as usize].add(values);
            }
        }
        for (part, cells) in cells.chunks_mut(QUERY_CELLS).enumerate() {
            progress::report()?;
            let empty = Vec::from_iter((0..cells.len()).filter(|&at| !cells[at].has_core));
            let centres = Vec::from_iter(empty.iter().map(|at| {
                let at = part * QUERY_CELLS + at;
                let [x, y] = layout.centre(at % layout.columns, at / layout.columns);
                [x, y, 0.0]
            }));
            let nearest = index.nearest(&centres, 1, Some(spacing))?.index;
            for (at, core) in empty.into_iter().zip(nearest).filter(|it| it.1 >= 0) {
                cells[at].add(self.values[core as usize]);
            }
        }
        let [distance, level_of_detection] =
            [0, 1].map(|of| cells.iter().map(|it| it.mean(of)).collect());
        Ok(ChangeRaster { layout, north_west, distance, level_of_detection })
    }
}

/// The south-western cell and the numbers of cells. Edges are at multiples of the cell, so that the
/// rasters of several runs line up.
fn lattice(bounds: Bounds, cell: f64) -> ([f64; 2], [f64; 2]) {
    let [first, last] =
        [bounds.min, bounds.max].map(|it| [it.x, it.y].map(|at| (at / cell).floor()));
    (first, [0, 1].map(|axis| last[axis] - first[axis] + 1.0))
}

fn default_cell(bounds: Bounds, spacing: f64, cores: usize) -> f64 {
    let most = FREE_CELLS.max(MAX_CELLS_EACH * cores as f64);
    let mut cell = rounded(spacing, 1);
    while lattice(bounds, cell).1.iter().product::<f64>() > most {
        cell = rounded(2.0 * cell, 1);
    }
    cell
}

fn admit(cell: f64, columns: f64, rows: f64) -> Result<(), Error> {
    let bytes = ((columns * rows) as u128).saturating_mul(CELL_BYTES);
    let [columns, rows] = [columns, rows].map(|along| count(along as u64));
    let what = format_args!("the {columns} by {rows} cells of {}", exact(cell));
    memory::admit(bytes, what, "choose a larger cell")
}

impl ChangeRaster {
    pub fn cell(&self) -> f64 {
        self.layout.column_step[0]
    }

    fn significant(&self) -> impl Iterator<Item = bool> {
        self.distance
            .iter()
            .zip(&self.level_of_detection)
            .map(|(distance, &level)| distance.abs() > level)
    }

    pub fn plan(&self) -> Plan {
        let significant = Vec::from_iter(self.significant());
        Plan::new(
            QUANTITY,
            self.north_west,
            self.cell(),
            self.layout.columns,
            &self.distance,
            &significant,
        )
    }

    pub fn into_bands(self, unit: Option<Unit>) -> [Band; 3] {
        let flag =
            |(is, distance): (bool, &f32)| if distance.is_nan() { f32::NAN } else { is.into() };
        let significant = self.significant().zip(&self.distance).map(flag).collect();
        [
            (QUANTITY, unit, self.distance),
            ("distance uncertainty", unit, self.level_of_detection),
            ("significant change", None, significant),
        ]
        .map(|(name, unit, values)| Band { name: name.into(), unit, values })
    }
}
