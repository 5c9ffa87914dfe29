//! Cuts the shared ground into map sheets, each of which is measured on a grid of its own.
//!
//! One sheet serves most sites. A road, distant sites or a huge raster take several, so that memory
//! is bounded and no cells are spent on empty land.

use super::grid::{Grid, Rect};
use super::surface::Surface;

/// The cells in which cover is noted.
const COVER_CELLS: usize = 1 << 18;
/// No sheet has more working cells.
pub const MAX_SHEET_CELLS: f64 = 2_500_000.0;
/// A sheet with more cells than this is cut up if less than this share of it is covered.
const MIN_SHEET_CELLS: f64 = 250_000.0;
const MIN_COVER: f64 = 0.25;

pub struct Sheet {
    /// The part of the map that counts for it. No two overlap, and each lacks its north and east edge.
    pub own: Rect,
    /// Around the ground in that part.
    pub ground: Rect,
}

/// Coarse cells that hold all the ground which both epochs have in a region.
pub struct Cover {
    cells: Vec<Rect>,
}

impl Cover {
    pub fn new(surfaces: &[Surface; 2], region: Rect) -> Self {
        let grid = Grid::over(region, region.side_for(COVER_CELLS), region.min);
        let [before, after] = surfaces.each_ref().map(|surface| {
            let mut is_covered = vec![false; grid.cells()];
            surface.for_each_piece(|rect| {
                let Rect { min, max } = rect.intersection(region);
                if min[0] <= max[0] && min[1] <= max[1] {
                    let [first, last] =
                        [[min[0], max[1]], [max[0], min[1]]].map(|at| grid.cell_at(at));
                    let width = last % grid.columns - first % grid.columns;
                    for start in (first..=last).step_by(grid.columns) {
                        is_covered[start..=start + width].fill(true);
                    }
                }
            });
            is_covered
        });
        let shared = (0..grid.cells()).filter(|&cell| before[cell] && after[cell]);
        Self { cells: shared.map(|cell| grid.rect_of(cell).intersection(region)).collect() }
    }

    pub fn area(&self) -> f64 {
        self.cells.iter().map(|cell| cell.area()).sum()
    }

    /// Sheets whose borders run between the cells of a grid through `anchor`.
    pub fn sheets(self, cell: f64, anchor: [f64; 2]) -> Vec<Sheet> {
        let all = Rect { min: Rect::EMPTY.max, max: Rect::EMPTY.min };
        let (mut open, mut sheets) = (vec![(all, self)], Vec::new());
        while let Some((own, cover)) = open.pop() {
            let ground = Rect::around(cover.cells.iter().flat_map(|cell| [cell.min, cell.max]));
            let cells = ground.area() / (cell * cell);
            let is_sparse = cells > MIN_SHEET_CELLS && cover.area() < MIN_COVER * ground.area();
            if cells > MAX_SHEET_CELLS || is_sparse {
                let axis = usize::from(ground.size()[1] > ground.size()[0]);
                let middle = ground.min[axis].midpoint(ground.max[axis]) - anchor[axis];
                let border = anchor[axis] + (middle / cell).round() * cell;
                let [mut low, mut high] = [own; 2];
                (low.max[axis], high.min[axis]) = (border, border);
                for part in [high, low] {
                    let cells = cover.cells.iter().map(|cell| cell.intersection(part));
                    open.push((
                        part,
                        Self { cells: cells.filter(|cell| !cell.is_empty()).collect() },
                    ));
                }
            } else if !ground.is_empty() {
                sheets.push(Sheet { own, ground });
            }
        }
        sheets
    }
}
