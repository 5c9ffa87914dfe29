//! Estimates the change that holes in the compared ground hide, such as the top of a pile that a
//! tripod did not see. It is no measurement, so it goes into the uncertainty alone.

use std::ops::AddAssign;

use super::differences::Differences;
use super::grid::Rect;
use super::lattice::Lattice;
use super::plane::Plane;
use super::significance::{Trend, spread};
use super::surface::Surface;
use crate::base::{Error, Threads, progress};

/// A hole holds a heap or a pit if the epoch that covers it lies off the plane of its rim by this
/// share of its width, on average. Hills bend less.
const STEEP: f64 = 0.05;

#[derive(Clone, Copy, Default)]
pub struct Hidden {
    pub area: f64,
    pub volume: f64,
}

impl AddAssign for Hidden {
    fn add_assign(&mut self, other: Self) {
        self.area += other.area;
        self.volume += other.volume;
    }
}

/// The height of the only epoch that covers a cell's centre.
#[derive(Clone, Copy, Default)]
struct Lone(Option<(bool, f64)>);

impl AddAssign for Lone {
    fn add_assign(&mut self, other: Self) {
        self.0 = self.0.or(other.0);
    }
}

/// What the holes hide at the places that count.
pub fn hidden(
    surfaces: &[Surface; 2],
    Differences { grid, cells, .. }: &Differences,
    trends: &[Trend],
    counts: impl Fn([f64; 2]) -> bool,
    threads: Threads,
) -> Result<Hidden, Error> {
    let centre = |cell: usize| {
        let Rect { min, max } = grid.rect_of(cell);
        [0, 1].map(|axis| min[axis].midpoint(max[axis]))
    };
    let mut is_met = Vec::from_iter(cells.iter().map(|cell| cell.count > 0));
    let (mut hidden, mut lone) = (Hidden::default(), Vec::new());
    for first in 0..cells.len() {
        if std::mem::replace(&mut is_met[first], true) {
            continue;
        }
        let (mut hole, mut rim) = (vec![first], Vec::new());
        spread(&mut hole, 0, *grid, |_, other| {
            rim.extend((cells[other].count > 0).then_some(other));
            !std::mem::replace(&mut is_met[other], true)
        });
        if hole.iter().any(|&cell| grid.around(cell, 1).count() < 9) {
            continue;
        }
        let width = grid.cell * (hole.len() as f64).sqrt();
        hole.retain(|&cell| counts(centre(cell)));
        if hole.is_empty() {
            continue;
        }
        if lone.is_empty() {
            let all = Rect::around([0, cells.len() - 1].map(centre)).grown(0.5 * grid.cell);
            let lattice = Lattice::new(*grid, all, grid.cell);
            lone = progress::uncounted(|| {
                lattice.sum(surfaces, threads, |own: &mut Lone, _, [before, after]| {
                    let is_after = before.height.is_nan();
                    let height = if is_after { after.height } else { before.height };
                    own.0 = (is_after != after.height.is_nan()).then_some((is_after, height));
                })
            })?;
        }
        let mean = |cell: usize, sum: f64| sum / f64::from(cells[cell].count);
        let changed = rim.iter().filter(|&&cell| trends[cell] != Trend::Level);
        let changes = changed.map(|&cell| mean(cell, cells[cell].difference).abs());
        let at_rim = changes.sum::<f64>() / rim.len() as f64;
        let planes = [0.0, 1.0].map(|share| {
            let mut points = rim.iter().map(|&cell| {
                let [x, y] = centre(cell);
                [x, y, mean(cell, cells[cell].before + share * cells[cell].difference)]
            });
            Plane::through(points.next()?, points)
        });
        let off_plane = |&cell: &usize| {
            let (is_after, height) = lone[cell].0?;
            let plane = planes[usize::from(is_after)].as_ref()?;
            Some((height - plane.height(centre(cell))).abs())
        };
        let relief = hole.iter().filter_map(off_plane).sum::<f64>() / hole.len() as f64;
        let depth = at_rim + if at_rim > 0.0 || relief > STEEP * width { relief } else { 0.0 };
        if depth > 0.0 {
            let area = hole.len() as f64 * grid.cell * grid.cell;
            hidden += Hidden { area, volume: area * depth };
        }
    }
    Ok(hidden)
}
