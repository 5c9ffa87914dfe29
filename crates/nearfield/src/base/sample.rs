//! A random sample of a stream of points that depends only on their rows.

use nearfield_core::geometry::Vec3;

use super::random::Draws;

/// So many of the first points are shuffled fully. The rest follow in any fixed order.
const SHUFFLED: usize = 1 << 16;

/// Each row draws a lot, and the lowest are kept.
pub struct Picks {
    most: usize,
    rows: usize,
    highest: u64,
    kept: Vec<(u64, Vec3)>,
}

impl Picks {
    /// For at least one point.
    pub fn new(most: usize) -> Self {
        Self { most, rows: 0, highest: u64::MAX, kept: Vec::new() }
    }

    /// Takes in the next rows, and passes over those that are not finite.
    pub fn add(&mut self, points: impl Iterator<Item = Vec3>) {
        for point in points {
            let lot = Draws::new(0, self.rows).bits();
            self.rows += 1;
            if lot <= self.highest && point.is_finite() {
                self.kept.push((lot, point));
                if self.kept.len() == 2 * self.most {
                    self.trim();
                }
            }
        }
    }

    fn trim(&mut self) {
        if self.kept.len() > self.most {
            self.highest = self.kept.select_nth_unstable_by_key(self.most, |pick| pick.0).1.0;
            self.kept.truncate(self.most);
        }
    }

    /// The sample, whose first points are a fair sample too.
    pub fn into_points(mut self) -> Vec<Vec3> {
        self.trim();
        let first = self.kept.len().min(SHUFFLED);
        if first < self.kept.len() {
            self.kept.select_nth_unstable_by_key(first, |pick| pick.0);
        }
        self.kept[..first].sort_unstable_by_key(|pick| pick.0);
        self.kept.into_iter().map(|pick| pick.1).collect()
    }
}
