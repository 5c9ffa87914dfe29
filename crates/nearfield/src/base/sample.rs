//! A random sample of a stream of points that depends only on their rows.

use nearfield_core::geometry::Vec3;

use super::random::Draws;

/// So many of the first points are shuffled fully. The rest follow in any fixed order.
const SHUFFLED: usize = 1 << 16;

/// Each row draws a lot, and the lowest are kept.
pub struct Picks {
    max_len: usize,
    rows: usize,
    max_priority: u64,
    kept: Vec<(u64, Vec3)>,
}

impl Picks {
    /// For at least one point.
    pub fn new(max_len: usize) -> Self {
        Self { max_len, rows: 0, max_priority: u64::MAX, kept: Vec::new() }
    }

    /// Takes in the next rows, and passes over those that are not finite.
    pub fn add(&mut self, points: impl Iterator<Item = Vec3>) {
        for point in points {
            let priority = Draws::new(0, self.rows).bits();
            self.rows += 1;
            if priority <= self.max_priority && point.is_finite() {
                self.kept.push((priority, point));
                if self.kept.len() == 2 * self.max_len {
                    self.trim();
                }
            }
        }
    }

    fn trim(&mut self) {
        if self.kept.len() > self.max_len {
            self.max_priority =
                self.kept.select_nth_unstable_by_key(self.max_len, |entry| entry.0).1.0;
            self.kept.truncate(self.max_len);
        }
    }

    /// The sample, whose first points are a fair sample too.
    pub fn into_points(mut self) -> Vec<Vec3> {
        self.trim();
        let first = self.kept.len().min(SHUFFLED);
        if first < self.kept.len() {
            self.kept.select_nth_unstable_by_key(first, |entry| entry.0);
        }
        self.kept[..first].sort_unstable_by_key(|entry| entry.0);
        self.kept.into_iter().map(|entry| entry.1).collect()
    }
}
