//! What the writers that store float32 share.

use crate::writer::Losses;

/// The box around some points.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub(crate) min: [f64; 3],
    pub(crate) max: [f64; 3],
}

impl Bounds {
    pub(crate) fn of(points: impl Iterator<Item = [f64; 3]>) -> Self {
        let empty = Self { min: [f64::INFINITY; 3], max: [f64::NEG_INFINITY; 3] };
        points.fold(empty, |Self { min, max }, point| Self {
            min: [0, 1, 2].map(|axis| min[axis].min(point[axis])),
            max: [0, 1, 2].map(|axis| max[axis].max(point[axis])),
        })
    }

    pub(crate) fn extent(self) -> [f64; 3] {
        [0, 1, 2].map(|axis| self.max[axis] - self.min[axis])
    }
}

/// Reports the largest distance by which a vertex has moved, if any has.
pub(crate) fn note_rounding(largest_shift: f64, losses: &mut Losses) {
    if largest_shift > 0.0 {
        // Two digits round by up to 5%, and the figure must stay a bound.
        let bound = largest_shift * 1.05;
        losses.add(format!("exact coordinates: float32 moves vertices by up to {bound:.1e}"));
    }
}
