//! A reservoir sample of a stream of points, which depends only on their rows.

use super::random::Rng;
use super::{Vec3, memory};

/// The length of the sample's prefix that is in random order. The rest has any fixed order.
const SHUFFLED: usize = 1 << 16;

/// Each row gets a random priority, and the `max_len` lowest priorities are kept. A point may bring
/// a `T` along.
pub struct Reservoir<T = ()> {
    max_len: usize,
    rows: usize,
    max_priority: u64,
    kept: Vec<(u64, Vec3, T)>,
}

impl Reservoir {
    /// Adds the next rows, skipping points that are not finite. It may raise a shortage.
    pub fn add(&mut self, points: impl Iterator<Item = Vec3>) {
        self.add_with(points, |_| ());
    }

    /// The sample, of which any prefix of up to [`SHUFFLED`] points is a uniform sample too.
    pub fn into_points(mut self) -> Vec<Vec3> {
        self.trim();
        let first = self.kept.len().min(SHUFFLED);
        if first < self.kept.len() {
            self.kept.select_nth_unstable_by_key(first, |entry| entry.0);
        }
        self.kept[..first].sort_unstable_by_key(|entry| entry.0);
        self.kept.into_iter().map(|entry| entry.1).collect()
    }

    /// The finite ones of some points, in the order of [`Reservoir::into_points`].
    pub fn shuffled(points: impl Iterator<Item = Vec3>) -> Vec<Vec3> {
        let mut all = Self::new(usize::MAX / 2);
        all.add(points);
        all.into_points()
    }
}

impl<T> Reservoir<T> {
    /// `max_len` is at least 1.
    pub fn new(max_len: usize) -> Self {
        Self { max_len, rows: 0, max_priority: u64::MAX, kept: Vec::new() }
    }

    /// As [`Reservoir::add`]. `extra` takes a point's place among these.
    pub fn add_with(&mut self, points: impl Iterator<Item = Vec3>, extra: impl Fn(usize) -> T) {
        for (at, point) in points.enumerate() {
            let priority = Rng::new(0, self.rows).bits();
            self.rows += 1;
            if priority <= self.max_priority && point.is_finite() {
                memory::push(&mut self.kept, (priority, point, extra(at)));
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

    /// The sample, in no particular order.
    pub fn into_pairs(mut self) -> Vec<(Vec3, T)> {
        self.trim();
        self.kept.into_iter().map(|entry| (entry.1, entry.2)).collect()
    }
}
