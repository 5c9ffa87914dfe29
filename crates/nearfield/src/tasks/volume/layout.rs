//! Chooses the grid on which the volumes are found, and that of the raster.
//!
//! The first follows the data alone, so the volumes are the same whatever the raster's cell.

use super::grid::{Grid, Rect, round_up};
use super::lattice::Lattice;
use super::sheets::MAX_SHEET_CELLS;
use super::surface::Surface;
use crate::base::{Error, ensure, memory};
use crate::statistics::numbers::{exact, rounded};

/// About the fewest and the most working cells on the shared ground. A raster's may be many more.
const MIN_CELLS: f64 = 65_536.0;
const MAX_CELLS: f64 = 0.8 * MAX_SHEET_CELLS;
const MAX_LENT_CELLS: f64 = 128e6;
/// The most cells of a raster whose cell is neither given nor lent, and of a report's map.
const MAX_DEFAULT_CELLS: usize = 1 << 23;
const MAX_MAP_CELLS: usize = 1 << 20;
/// The places that are sampled: so many for each measurement of the finer epoch, within limits.
const PLACES_EACH: f64 = 9.0;
const MIN_PLACES: f64 = 5e5;
const MAX_PLACES: f64 = 16e6;
/// A design has no noise to hide the error of sampling.
const MIN_DESIGN_PLACES: f64 = 4e6;
/// A raster lends its grid unless the other epoch is so many times finer.
const FINER: f64 = 2.0;
/// The working memory for a cell of the raster, and the most cells.
const RASTER_BYTES_EACH: u128 = 40;
const MAX_RASTER_CELLS: usize = 1 << 30;
/// No cell is so many times wider than the ground.
const MAX_WIDTHS: f64 = 1000.0;

pub struct Layout {
    /// The side of the working cells, and a corner of one.
    pub cell: f64,
    pub anchor: [f64; 2],
    /// The distance between the places that are sampled.
    pub pitch: f64,
    /// The cell of the epoch whose grid this is.
    lent: Option<f64>,
}

impl Layout {
    /// For shared ground of about this `area`.
    pub fn new(surfaces: &[Surface; 2], area: f64) -> Self {
        let side_for = |count: f64| (area / count).sqrt();
        let spacings = surfaces.each_ref().map(Surface::spacing);
        let finest = spacings.into_iter().flatten().fold(f64::INFINITY, f64::min);
        let least = if spacings.contains(&None) { MIN_DESIGN_PLACES } else { MIN_PLACES };
        let pitch = side_for((PLACES_EACH * area / (finest * finest)).clamp(least, MAX_PLACES));
        let own_grids = surfaces.iter().filter_map(|surface| match surface {
            Surface::Pixels(pixels) => pixels.grid(),
            Surface::Facets(_) => None,
        });
        let lent = own_grids.filter(|grid| grid.cell <= FINER * finest);
        let Some(Grid { cell, north_west, .. }) = lent.min_by(|a, b| a.cell.total_cmp(&b.cell))
        else {
            let widest = side_for(if finest.is_finite() { MIN_CELLS } else { 0.25 * MAX_CELLS });
            let cell = round_up(finest.min(widest).max(side_for(MAX_CELLS)));
            return Self { cell, anchor: [0.0; 2], pitch, lent: None };
        };
        Self {
            cell: cell * (side_for(MAX_LENT_CELLS) / cell).ceil(),
            anchor: north_west,
            // Each of the raster's cells then gets as many places as any other.
            pitch: cell / (cell / pitch).ceil(),
            lent: Some(cell),
        }
    }

    /// That of details which cover this `area` with their surroundings. Its cells divide these.
    pub fn finer(&self, area: f64) -> Self {
        let cell = self.cell / (self.cell / (area / (0.25 * MAX_CELLS)).sqrt()).floor().max(1.0);
        Self { cell, pitch: self.pitch.min((area / MIN_DESIGN_PLACES).sqrt()), ..*self }
    }

    pub fn working(&self, rect: Rect) -> Lattice {
        Lattice::new(Grid::over(rect, self.cell, self.anchor), rect, self.pitch)
    }

    /// That of a report's map, which is as sharp as the data whatever the raster's cell.
    pub fn map(&self, rect: Rect) -> Lattice {
        let cell = self.cell * (rect.side_for(MAX_MAP_CELLS) / self.cell).ceil();
        Lattice::new(Grid::over(rect, cell, self.anchor), rect, 0.5 * cell)
    }

    /// That of a raster over `rect`, if it fits in memory.
    pub fn raster(&self, rect: Rect, cell: Option<f64>) -> Result<Lattice, Error> {
        let default =
            self.lent.unwrap_or(self.cell.max(round_up(rect.side_for(MAX_DEFAULT_CELLS))));
        let pitch = self.pitch.max(rect.side_for(MAX_PLACES as usize));
        let lattice = |cell| Lattice::new(Grid::over(rect, cell, self.anchor), rect, pitch);
        let Some(given) = cell else { return Ok(lattice(default)) };
        let [width, height] = rect.size().map(|side| exact(rounded(side, 3)));
        let [cell, usual] = [given, default].map(exact);
        ensure!(
            given <= MAX_WIDTHS * rect.longer_side(),
            "a cell of {cell} is far larger than the ground, which is {width} by {height}; the \
             default is {usual}"
        );
        let fits = |cell: f64| {
            let cells = Grid::over(rect, cell, self.anchor).cells();
            let bytes = cells as u128 * RASTER_BYTES_EACH;
            cells <= MAX_RASTER_CELLS && memory::admit(bytes, format_args!("cells"), "").is_ok()
        };
        if !fits(given) {
            let wider = |&cell: &f64| Some(round_up(1.1 * cell));
            let least = round_up(given.max(rect.side_for(MAX_RASTER_CELLS)));
            let mut cells = std::iter::successors(Some(least), wider);
            let enough = cells.find(|&cell| cell >= default || fits(cell)).unwrap_or(default);
            return Err(Error::Memory(format!(
                "a cell of {cell} makes {:.1e} cells of the ground, which is {width} by {height}, \
                 and they do not fit in memory; a cell of {} would, and the default is {usual}",
                rect.area() / (given * given),
                exact(enough),
            )));
        }
        Ok(lattice(given))
    }
}
