//! A bounded sample of a scan that depends only on where its points are: not on their order, their
//! chunks, or the files that they are in.

use super::Hint;
use crate::base::random::scrambled;
use crate::base::{Points, Vec3, memory};

const MAX_LEN: usize = 1 << 17;

/// Each place has a random priority, and the lowest are kept.
#[derive(Clone, Default)]
pub struct PlaceSample {
    kept: Vec<(u64, Hint, Vec3)>,
    /// Once the sample is full, the highest priority that it can still take.
    max_priority: Option<u64>,
}

impl PlaceSample {
    /// Adds those that are finite. `hint` takes a point's row among them.
    pub fn add(&mut self, points: Points<'_>, hint: impl Fn(usize) -> Hint) {
        for (row, point) in (0..points.len()).map(|row| (row, points.at(row))) {
            let mix =
                |hash: u64, part: f64| scrambled(hash ^ (part + 0.0).to_bits().rotate_left(32));
            let priority = point.to_array().into_iter().fold(1, mix);
            if self.max_priority.is_none_or(|max| priority <= max) && point.is_finite() {
                memory::push(&mut self.kept, (priority, hint(row), point));
                if self.kept.len() == 2 * MAX_LEN {
                    self.trim();
                }
            }
        }
    }

    fn trim(&mut self) {
        self.kept.sort_unstable_by_key(|entry| (entry.0, entry.1));
        self.kept.dedup_by_key(|entry| entry.0);
        self.kept.truncate(MAX_LEN);
        self.max_priority = self.kept.get(MAX_LEN - 1).map(|entry| entry.0);
    }

    /// The points in random order, and their hints.
    pub fn into_parts(mut self) -> (Vec<Vec3>, Vec<Hint>) {
        self.trim();
        memory::require_for(self.kept.len(), size_of::<(Vec3, Hint)>(), "samples");
        self.kept.into_iter().map(|(_, hint, point)| (point, hint)).unzip()
    }
}
