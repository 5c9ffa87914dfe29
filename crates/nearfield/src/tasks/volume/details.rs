//! Finds the parts of a design that are too small for the places at which a large site is sampled,
//! such as a footing or a trench, so that they are measured on finer sheets of their own.

use super::facets::{Facets, distance, longest_edge, signed_area};
use super::grid::{Grid, Rect};
use super::layout::Layout;
use super::sheets::Sheet;
use super::surface::Surface;
use crate::base::Vec3;

/// A face is narrow if so many places would not fit across it. That is a tile's side too.
const NARROW: f64 = 32.0;
/// If the narrow faces are too many, only those that are steeper than the next of these count.
const SLOPES: [f64; 3] = [0.0, 0.5, 5.0];
/// The tiles may take up this share of the ground.
const MAX_SHARE: f64 = 0.1;
const MAX_TILES: usize = 1 << 20;
/// The places along one edge, which may be far longer than the region.
const MAX_STEPS: f64 = 4096.0;
/// Each sheet goes through all the faces, which bounds their product.
const MAX_VISITS: usize = 100_000_000;

pub struct Details {
    tiles: Grid,
    is_fine: Vec<bool>,
    pub sheets: Vec<Sheet>,
}

impl Details {
    /// Those in a `region` with about this `area` of ground, if there are some, but not everywhere.
    pub fn find(surfaces: &[Surface; 2], layout: &Layout, region: Rect, area: f64) -> Option<Self> {
        let facets = Vec::from_iter(surfaces.iter().filter_map(|surface| match surface {
            Surface::Facets(facets) => Some(facets),
            Surface::Pixels(_) => None,
        }));
        let designs = || facets.iter().filter(|facets| facets.spacing.is_none());
        designs().next()?;
        let max_sheets = MAX_VISITS / facets.iter().map(|own| own.corners().len()).sum::<usize>();
        let narrow = NARROW * layout.pitch;
        let side = layout.cell * (narrow.max(region.side_for(MAX_TILES)) / layout.cell).ceil();
        let tiles = Grid::over(region, side, layout.anchor);
        SLOPES.into_iter().find_map(|slope| {
            let mut is_fine = vec![false; tiles.cells()];
            for design in designs() {
                for_each_place_on_edges(design, narrow, slope, 0.25 * side, |place| {
                    is_fine[tiles.cell_at(place)] |= region.contains(place);
                });
            }
            let sheets = runs(tiles, &is_fine, region);
            let covered: f64 = sheets.iter().map(|sheet| sheet.ground.area()).sum();
            let fits = covered > 0.0 && covered <= MAX_SHARE * area && sheets.len() <= max_sheets;
            fits.then_some(Self { tiles, is_fine, sheets })
        })
    }

    pub fn holds(&self, place: [f64; 2]) -> bool {
        self.is_fine[self.tiles.cell_at(place)]
    }
}

/// Visits places a `step` apart along the edges of the narrow faces that are at least so steep.
fn for_each_place_on_edges(
    design: &Facets,
    narrow: f64,
    slope: f64,
    step: f64,
    mut visit: impl FnMut([f64; 2]),
) {
    for corners @ [a, b, c] in design.corners() {
        let normal = (Vec3::from(b) - Vec3::from(a)).cross(Vec3::from(c) - Vec3::from(a));
        let is_steep =
            normal.x * normal.x + normal.y * normal.y >= (slope * normal.z) * (slope * normal.z);
        if is_steep && 2.0 * signed_area(corners).abs() < narrow * longest_edge(corners) {
            for [from, to] in [[a, b], [b, c], [c, a]] {
                let steps = (distance(from, to) / step).ceil().min(MAX_STEPS);
                for share in (0..steps as usize).map(|at| at as f64 / steps) {
                    visit([0, 1].map(|axis| from[axis] + share * (to[axis] - from[axis])));
                }
            }
        }
    }
}

/// One sheet for each run of fine tiles in a row.
fn runs(tiles: Grid, is_fine: &[bool], region: Rect) -> Vec<Sheet> {
    let (mut sheets, mut first) = (Vec::new(), 0);
    for run in is_fine.chunks(tiles.columns).flat_map(|row| row.chunk_by(bool::eq)) {
        let [min, max] = [tiles.rect_of(first).min, tiles.rect_of(first + run.len() - 1).max];
        let own = Rect { min, max };
        let ground = own.intersection(region);
        if run[0] && !ground.is_empty() {
            sheets.push(Sheet { own, ground });
        }
        first += run.len();
    }
    sheets
}
