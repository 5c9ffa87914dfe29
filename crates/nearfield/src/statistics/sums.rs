//! The running sums behind the statistics.

use nearfield_core::backend::histogram::TileSums;

#[derive(Clone, Copy, Debug)]
pub struct Sums {
    pub count: u64,
    pub min: f64,
    pub max: f64,
    pub mean: f64,
    /// The sum of the squared deviations from the mean.
    pub deviations_sq: f64,
    pub positive_sum: f64,
    pub negative_sum: f64,
    pub positives: u64,
    pub negatives: u64,
    pub below: u64,
    pub above: u64,
}

impl Sums {
    pub const EMPTY: Self = Self {
        count: 0,
        min: f64::NAN,
        max: f64::NAN,
        mean: f64::NAN,
        deviations_sq: 0.0,
        positive_sum: 0.0,
        negative_sum: 0.0,
        positives: 0,
        negatives: 0,
        below: 0,
        above: 0,
    };

    /// Chan's update.
    pub fn joined(self, other: Self) -> Self {
        if self.count == 0 || other.count == 0 {
            return if other.count == 0 { self } else { other };
        }
        let (count, gap) = (self.count + other.count, other.mean - self.mean);
        let share = other.count as f64 / count as f64;
        let between = gap * gap * self.count as f64 * share;
        Self {
            count,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            mean: self.mean + gap * share,
            deviations_sq: self.deviations_sq + other.deviations_sq + between,
            positive_sum: self.positive_sum + other.positive_sum,
            negative_sum: self.negative_sum + other.negative_sum,
            positives: self.positives + other.positives,
            negatives: self.negatives + other.negatives,
            below: self.below + other.below,
            above: self.above + other.above,
        }
    }
}

impl From<TileSums> for Sums {
    fn from(tile: TileSums) -> Self {
        let mean_offset = tile.offsets / f64::from(tile.count);
        let deviations_sq = tile.offsets_sq - tile.offsets * mean_offset;
        Self {
            count: tile.count.into(),
            min: tile.min,
            max: tile.max,
            mean: tile.pivot + mean_offset,
            deviations_sq: if deviations_sq < 0.0 { 0.0 } else { deviations_sq },
            positive_sum: tile.positive_sum,
            negative_sum: tile.negative_sum,
            positives: tile.positives.into(),
            negatives: tile.negatives.into(),
            below: tile.below.into(),
            above: tile.above.into(),
        }
    }
}
