//! A region of the map: the outline of a site, a stockpile or a crop.

use crate::base::{Error, ensure};

/// A region in x and y. A place is inside if it is inside an odd number of the rings, so a ring
/// within another is a hole.
#[derive(Clone, Debug, PartialEq)]
pub struct Polygon {
    rings: Vec<Vec<[f64; 2]>>,
}

impl Polygon {
    /// From rings of corners, which need not repeat their first.
    pub fn new(mut rings: Vec<Vec<[f64; 2]>>) -> Result<Self, Error> {
        ensure!(!rings.is_empty(), "the polygon has no corner");
        for ring in &mut rings {
            if ring.len() > 1 && ring.first() == ring.last() {
                ring.pop();
            }
            ensure!(ring.len() >= 3, "a polygon needs at least 3 corners, not {}", ring.len());
            let is_finite = ring.as_flattened().iter().all(|value| value.is_finite());
            ensure!(is_finite, "the corners of a polygon must be finite");
        }
        Ok(Self { rings })
    }

    /// The corners of each ring.
    pub fn rings(&self) -> &[Vec<[f64; 2]>] {
        &self.rings
    }

    /// Whether a place is inside. One on an edge that two polygons share is inside just one of them.
    pub fn contains(&self, [x, y]: [f64; 2]) -> bool {
        let crosses = |[low, high]: [[f64; 2]; 2]| {
            (low[1]..high[1]).contains(&y)
                && (x - low[0]) * (high[1] - low[1]) < (y - low[1]) * (high[0] - low[0])
        };
        let upwards = |[a, b]: [[f64; 2]; 2]| if a[1] <= b[1] { [a, b] } else { [b, a] };
        self.edges().map(upwards).filter(|&edge| crosses(edge)).count() % 2 == 1
    }

    pub(crate) fn edges(&self) -> impl Iterator<Item = [[f64; 2]; 2]> {
        self.rings.iter().flat_map(|ring| {
            (0..ring.len()).map(|corner| [ring[corner], ring[(corner + 1) % ring.len()]])
        })
    }
}
