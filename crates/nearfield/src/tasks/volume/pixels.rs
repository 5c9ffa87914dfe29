//! A raster as a surface. Each cell is a sloping plane whose mean is the cell's value, so the
//! volume is that of the values, and a step between two cells stays a step.

use nearfield_core::runtime::cancel::polled;
use nearfield_io::raster::Raster;

use super::grid::{Grid, Rect};
use super::plane::Plane;
use super::scatter::{self, MEDIAN_MAGNITUDE, Probe};
use super::surface::Sample;
use crate::base::Bounds;

/// The curvature that a cell's plane leaves out is allowed for so many times.
const CURVATURE_MARGIN: f64 = 1.5;
/// Two grids are one if they differ by less than this share of a cell.
const ALIGNED: f64 = 1e-4;
/// The fourth difference. Along both axes, its weights have the length 70.
const FOURTH: [f64; 5] = [1.0, -4.0, 6.0, -4.0, 1.0];

pub struct Pixels {
    raster: Raster,
    pub bounds: Bounds,
    /// Whether the other epoch has the same cells, so that the values are compared as they are.
    pub is_paired: bool,
}

impl Pixels {
    pub fn new(raster: Raster, bounds: Bounds) -> Self {
        Self { raster, bounds, is_paired: false }
    }

    pub fn spacing(&self) -> f64 {
        self.raster.layout.cell_area().sqrt()
    }

    /// Those around its cells that have data.
    pub fn rects(&self) -> impl Iterator<Item = Rect> {
        let [width, length] = self.raster.layout.cell_size();
        let reach = 0.5 * (width * width + length * length).sqrt();
        self.raster.points(0).map(move |(_, [x, y, _])| Rect::around([[x, y]]).grown(reach))
    }

    pub fn probes(&self) -> Vec<Probe> {
        let layout = self.raster.layout;
        let probe = |cell: usize| {
            let [column, row] = [cell % layout.columns, cell / layout.columns];
            (column + 4 < layout.columns && row + 4 < layout.rows).then_some(())?;
            let height = |right: usize, down: usize| self.raster.height(column + right, row + down);
            let taps = (0..25).map(|at| FOURTH[at % 5] * FOURTH[at / 5] * height(at % 5, at / 5));
            let noise = taps.sum::<f64>().abs() / 70.0 / MEDIAN_MAGNITUDE;
            let point =
                |at: usize| [(at % 3) as f64, (at / 3) as f64, height(1 + at % 3, 1 + at / 3)];
            let roughness = Plane::through(point(0), (1..9).map(point))?.deviation;
            let [noise, roughness] = [noise, roughness].map(|own| own as f32);
            let place = layout.centre(column + 2, row + 2);
            noise.is_finite().then_some(Probe { place, deviation: noise, noise, roughness })
        };
        polled(scatter::chosen(layout.columns * layout.rows)).filter_map(probe).collect()
    }

    /// Its own cells, if they are squares along the axes.
    pub fn grid(&self) -> Option<Grid> {
        let layout = self.raster.layout;
        let [width, height] = layout.cell_size();
        let is_upright = layout.column_step[1] == 0.0 && layout.row_step[0] == 0.0;
        let is_square = (width - height).abs() * (layout.rows as f64) < ALIGNED * width;
        let [[west, _], [_, north]] = layout.bounds();
        let (columns, rows) = (layout.columns, layout.rows);
        (is_upright && is_square).then_some(Grid {
            north_west: [west, north],
            cell: width,
            columns,
            rows,
        })
    }

    /// Whether the centres of its cells are those of another raster's, wherever both have some.
    pub fn is_aligned_with(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(|pixels| pixels.raster.layout);
        let first = other.locate(own.centre(0, 0)).map(f64::round);
        [[0, 0], [own.columns, 0], [0, own.rows]].into_iter().all(|[column, row]| {
            let found = other.locate(own.centre(column, row));
            let offsets = [found[0] - first[0] - column as f64, found[1] - first[1] - row as f64];
            offsets.iter().all(|offset| offset.abs() < ALIGNED)
        })
    }

    pub fn sample(&self, place: [f64; 2]) -> Sample {
        let layout = &self.raster.layout;
        let at = layout.locate(place);
        let [column, row] = at.map(|own| (own + 0.5).floor());
        let height = |right: f64, down: f64| {
            let [column, row] = [column + right, row + down];
            let is_inside = (0.0..layout.columns as f64).contains(&column)
                && (0.0..layout.rows as f64).contains(&row);
            if is_inside { self.raster.height(column as usize, row as usize) } else { f64::NAN }
        };
        let own = height(0.0, 0.0);
        let [width, length] = layout.cell_size();
        let flat = Sample { height: own, spacing: width.max(length) as f32, ..Sample::NONE };
        if own.is_nan() || self.is_paired {
            return flat;
        }
        let [across, down] = [at[0] - column, at[1] - row];
        let along_row = [own - height(-1.0, 0.0), height(1.0, 0.0) - own];
        let along_column = [own - height(0.0, -1.0), height(0.0, 1.0) - own];
        let twist = height(1.0, 1.0) + height(-1.0, -1.0) - height(1.0, -1.0) - height(-1.0, 1.0);
        let [by_row, by_column] =
            [(along_row, across), (along_column, down)].map(|(rises, offset)| {
                let rise = slope(rises) * offset;
                let parabola =
                    0.5 * offset * (rises[0] + rises[1] + offset * (rises[1] - rises[0]));
                [rise, parabola - rise]
            });
        let left_out = [by_row[1], by_column[1], 0.25 * twist * across * down];
        let left_out: f64 = left_out.into_iter().filter(|term| !term.is_nan()).sum();
        let curvature_error = (CURVATURE_MARGIN * left_out) as f32;
        Sample { height: own + by_row[0] + by_column[0], curvature_error, ..flat }
    }
}

/// The slope of a cell from the rises into it and out of it, by van Leer's monotonized central limiter.
fn slope([before, after]: [f64; 2]) -> f64 {
    match [before.is_nan(), after.is_nan()] {
        [true, true] => 0.0,
        [true, false] => after,
        [false, true] => before,
        _ if before * after <= 0.0 => 0.0,
        _ => {
            (0.5 * (before + after).abs()).min(2.0 * before.abs().min(after.abs())).copysign(after)
        }
    }
}
