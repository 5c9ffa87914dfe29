//! Chooses the grid on which the volumes are found, and that of the raster.
//!
//! The first follows the data alone, so the volumes are the same whatever the raster's cell.

use super::grid::{Grid, Rect, round_up};
use super::lattice::Lattice;
use super::surface::Surface;
use crate::base::{Error, ensure, memory};
use crate::statistics::numbers::{exact, rounded};

/// About the fewest and the most cells of the working grid.
const MIN_CELLS: usize = 1 << 16;
const MAX_CELLS: usize = 1 << 21;
/// The places that are sampled: so many for each measurement of the finer epoch, within limits.
const PLACES_EACH: f64 = 9.0;
const MIN_PLACES: usize = 1 << 20;
const MAX_PLACES: usize = 1 << 24;
/// A design has no noise to hide the error of sampling.
const MIN_DESIGN_PLACES: usize = 1 << 22;
/// A raster lends its grid unless the other epoch is so many times finer.
const FINER: f64 = 2.0;
/// The working memory for a cell of the raster, and the most cells.
const RASTER_BYTES_EACH: u128 = 40;
const MAX_RASTER_CELLS: usize = 1 << 30;
/// No cell is so many times wider than the ground.
const MAX_WIDTHS: f64 = 1000.0;

pub struct Layout {
    working: Grid,
    region: Rect,
    pitch: f64,
    /// The raster's cell, unless the user gives one.
    cell: f64,
    /// A corner of a cell.
    anchor: [f64; 2],
}

impl Layout {
    pub fn new(surfaces: &[Surface; 2], region: Rect) -> Self {
        let spacings = surfaces.each_ref().map(Surface::spacing);
        let finest = spacings.into_iter().flatten().fold(f64::INFINITY, f64::min);
        let least = if spacings.contains(&None) { MIN_DESIGN_PLACES } else { MIN_PLACES };
        let places = (PLACES_EACH * region.area() / (finest * finest)) as usize;
        let pitch = region.side_for(places.clamp(least, MAX_PLACES));
        let narrowest = region.side_for(MAX_CELLS);
        let own_grids = surfaces.iter().filter_map(|surface| match surface {
            Surface::Pixels(pixels) => pixels.grid(),
            Surface::Facets(_) => None,
        });
        let lent = own_grids.filter(|grid| grid.cell <= FINER * finest);
        let (cell, anchor, working, pitch) = match lent.min_by(|a, b| a.cell.total_cmp(&b.cell)) {
            // Each of the raster's cells then gets as many places as any other.
            Some(Grid { cell, north_west, .. }) => {
                (cell, north_west, cell * (narrowest / cell).ceil(), cell / (cell / pitch).ceil())
            }
            None => {
                let widest =
                    region.side_for(if finest.is_finite() { MIN_CELLS } else { MAX_CELLS });
                let cell = round_up(finest.min(widest).max(narrowest));
                (cell, [0.0; 2], cell, pitch)
            }
        };
        Self { working: Grid::over(region, working, anchor), region, pitch, cell, anchor }
    }

    pub fn working(&self) -> Lattice {
        Lattice::new(self.working, self.region, self.pitch)
    }

    /// That of a raster over `rect`, if it fits in memory.
    pub fn raster(&self, rect: Rect, cell: Option<f64>) -> Result<Lattice, Error> {
        let Some(given) = cell else {
            let grid = Grid::over(rect, self.cell, self.anchor);
            return Ok(Lattice::new(grid, rect, self.pitch));
        };
        let [width, height] = rect.size().map(|side| exact(rounded(side, 3)));
        let [cell, usual] = [given, self.cell].map(exact);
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
            let enough = cells.find(|&cell| cell >= self.cell || fits(cell)).unwrap_or(self.cell);
            return Err(Error::Memory(format!(
                "a cell of {cell} makes {:.1e} cells of the ground, which is {width} by {height}, \
                 and they do not fit in memory; a cell of {} would, and the default is {usual}",
                rect.area() / (given * given),
                exact(enough),
            )));
        }
        Ok(Lattice::new(Grid::over(rect, given, self.anchor), rect, self.pitch))
    }
}
