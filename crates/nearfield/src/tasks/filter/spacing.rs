//! Keeps a point of a stream unless an earlier one that was kept lies too near.

use foldhash::HashMap;
use nearfield_core::geometry::Vec3;

const NO_NEXT: usize = usize::MAX;

/// Memory grows with the points that are kept.
pub struct Spacing {
    /// Nearer points than this are dropped. With zero, only those at the same place.
    min_distance: f64,
    /// The latest point of each cell of a grid.
    latest: HashMap<[u64; 3], usize>,
    /// The points that are kept, each with the number of the previous point of its cell.
    kept: Vec<(Vec3, usize)>,
}

impl Spacing {
    pub fn new(min_distance: f64) -> Self {
        Self { min_distance, latest: HashMap::default(), kept: Vec::new() }
    }

    /// Cells are so wide that a point's reach meets only its own and one more on each axis.
    fn cell(&self, point: Vec3) -> [u64; 3] {
        let number = |at: f64| {
            if self.min_distance > 0.0 { (at / (2.5 * self.min_distance)).floor() } else { at }
        };
        // Adding zero turns -0 into 0.
        point.to_array().map(|at| (number(at) + 0.0).to_bits())
    }

    /// Whether to keep this finite point.
    pub fn admits(&mut self, point: Vec3) -> bool {
        let own = self.cell(point);
        let reach = Vec3::from([self.min_distance; 3]);
        if self.min_distance == 0.0 {
            return self.latest.insert(own, NO_NEXT).is_none();
        }
        let (low, high) = (self.cell(point - reach), self.cell(point + reach));
        let other: [u64; 3] =
            std::array::from_fn(|i| if low[i] == own[i] { high[i] } else { low[i] });
        let crossed = (0..3).fold(0, |axes, i| axes | usize::from(other[i] != own[i]) << i);
        for axes in (0..8).filter(|axes| axes & !crossed == 0) {
            let cell: [u64; 3] =
                std::array::from_fn(|i| if axes >> i & 1 == 1 { other[i] } else { own[i] });
            let mut next = self.latest.get(&cell).copied().unwrap_or(NO_NEXT);
            while let Some(&(kept, before)) = self.kept.get(next) {
                if (kept - point).length() < self.min_distance {
                    return false;
                }
                next = before;
            }
        }
        let before = self.latest.insert(own, self.kept.len()).unwrap_or(NO_NEXT);
        self.kept.push((point, before));
        true
    }
}
