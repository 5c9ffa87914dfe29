//! The order along a straight cloud.
//!
//! A grid would spend most of its cells beside such a cloud, and would part queries that lie on
//! different sides of it but have the same neighbors.

use crate::geometry::points::Points;
use crate::geometry::{Bounds, Vec3};

/// The points that are sampled to find a line.
const LINE_SAMPLES: usize = 256;
/// The most that a straight cloud's points deviate from its line, in spacings along it.
const MAX_LINE_WIDTH: f64 = 16.0;
/// The last of the cells along a line. Their codes take as many bits as a grid's.
const LAST_LINE_CELL: u32 = (1 << 30) - 1;

/// A row of cells along a straight cloud. A point beyond it falls into an outer cell.
///
/// A grid would spend most of its cells beside such a cloud, and would separate queries that lie on
/// different sides of it but have the same neighbors.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    start: Vec3,
    /// The direction, as long as there are cells in one unit of the input.
    scale: Vec3,
}

impl Line {
    /// The line that a large cloud lies on, if there is one. A wrong guess only costs time.
    pub fn through(points: Points<'_>) -> Option<Self> {
        if points.len() < super::MIN_PARALLEL_POINTS {
            return None;
        }
        let mut sample = points.sample(LINE_SAMPLES);
        let axis = Bounds::around(sample.iter().copied()).size().major_axis();
        sample.sort_unstable_by(|a, b| a.to_array()[axis].total_cmp(&b.to_array()[axis]));
        let (start, end) = (*sample.first()?, *sample.last()?);
        let along = end - start;

        // The spacing is taken where the cloud is densest, so two clumps do not pass for a line.
        let stretch = LINE_SAMPLES / 16;
        let share = points.len() as f64 / 16.0;
        let lengths = sample.windows(stretch + 1).map(|run| (run[stretch] - run[0]).max_abs());
        let width = MAX_LINE_WIDTH * lengths.reduce(f64::min)? / share;
        let is_near =
            |&point: &Vec3| (point - start).cross(along).max_abs() < width * along.max_abs();
        let scale = along * (f64::from(LAST_LINE_CELL) / along.length_sq());
        sample.iter().all(is_near).then_some(Self { start, scale })
    }

    /// The code of the point with each index. Non-finite points come after all cells.
    pub(super) fn codes(&self, points: Points<'_>, indices: &[u32], codes: &mut [u32]) {
        for (code, &index) in codes.iter_mut().zip(indices) {
            let point = points.at(index as usize);
            let cell = ((point - self.start).dot(self.scale) as u32).min(LAST_LINE_CELL);
            *code = if point.is_finite() { cell << 1 } else { u32::MAX };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_straight_cloud_has_a_line() {
        let has_line = |place: fn(f64, f64) -> [f64; 3]| {
            let points: Vec<_> =
                (0..10_000).map(|i| place(f64::from(i), f64::from(i * i % 97))).collect();
            Line::through((&points).into()).is_some()
        };
        assert!(has_line(|t, _| [5.4e6 + t, 0.7 * t, -0.4 * t]));
        assert!(has_line(|t, noise| [0.01 * noise, t, 0.0]));
        assert!(!has_line(|t, noise| [t, noise, 0.0]));
        assert!(!has_line(|t, noise| [1e9 * (t / 5000.0).floor(), noise, t % 50.0]));
        assert!(!has_line(|_, _| [1.0; 3]) && !has_line(|_, _| [f64::NAN; 3]));
    }
}
