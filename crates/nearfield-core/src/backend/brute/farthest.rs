//! Farthest point sampling that measures every point against every sample.

use super::BruteCloud;
use crate::backend::DeviceResult;
use crate::backend::farthest::FarthestBackend;
use crate::cloud::cell::Cell;
use crate::cloud::{NO_POINT, distance_sq};
use crate::runtime::cancel::poll;
use crate::runtime::prelude::*;

impl FarthestBackend for BruteCloud {
    fn farthest(&self, cell: &Cell, start: usize, samples: &mut [i64]) -> DeviceResult<()> {
        let points = &self.points;
        let between_sq = |sample, point| match cell.axes {
            0 => distance_sq(sample, point),
            _ => cell.nearest_image_sq(sample, point),
        };
        // The index and the gap of each point that can still be chosen, by index.
        let mut left = large_vec(points.len());
        let finite = (0..points.len()).filter(|&index| points[index].is_finite());
        left.extend(finite.map(|index| (index, f64::INFINITY)));
        let mut next = left.iter().position(|&(index, _)| index >= start).unwrap_or(0);
        samples.fill(NO_POINT);
        for sample in samples.iter_mut().take(left.len()) {
            poll();
            let (chosen, _) = left.remove(next);
            *sample = chosen as i64;
            for (index, gap_sq) in &mut left {
                *gap_sq = gap_sq.min(between_sq(points[chosen], points[*index]));
            }
            let larger = |best: usize, at: usize| if left[at].1 > left[best].1 { at } else { best };
            next = (0..left.len()).fold(0, larger);
        }
        Ok(())
    }
}
