//! Measures a heap of duplicate core points once. Each of its copies would visit all the others.

use foldhash::{HashMap, HashSet};

use crate::base::random::scrambled;
use crate::base::{Error, Points, Vec3, memory};

/// One core point in this many is noted. A place that is noted twice is a heap, so about twice as many
/// of its copies are measured at most, and clouds with no heap pay next to nothing.
const NOTED_EVERY: u64 = 16;

type Place = [u64; 3];

fn place_of(point: Vec3) -> Place {
    point.to_array().map(f64::to_bits)
}

/// The finite points, each place once.
pub fn distinct(points: &[Vec3]) -> Vec<Vec3> {
    memory::require_for(points.len(), 80, "points");
    let mut seen = HashSet::default();
    let points = nearfield_core::runtime::cancel::polled(points.iter().copied());
    points.filter(|&point| point.is_finite() && seen.insert(place_of(point))).collect()
}

/// The results at the heaps of a stream of points. They are the same with it as without.
pub struct Heaps<T> {
    rows: u64,
    /// Hashes of places. A collision only makes a single point count as a heap.
    noted: HashSet<u64>,
    results: HashMap<Place, Option<T>>,
}

impl<T: Copy> Heaps<T> {
    pub fn new() -> Self {
        Self { rows: 0, noted: HashSet::default(), results: HashMap::default() }
    }

    /// The results of the next points. `measure` must depend on nothing but a point's place.
    pub fn measure(
        &mut self,
        points: Points<'_>,
        measure: impl FnOnce(Points<'_>) -> Result<Vec<T>, Error>,
    ) -> Result<Vec<T>, Error> {
        self.note(points);
        if self.results.is_empty() {
            return measure(points);
        }
        let mut waiting = HashSet::default();
        let is_new = |point: &Vec3| match self.results.get(&place_of(*point)) {
            Some(result) => result.is_none() && waiting.insert(place_of(*point)),
            None => true,
        };
        let all = || (0..points.len()).map(|row| points.at(row));
        let new = Vec::from_iter(all().filter(is_new));
        let found = if new.is_empty() { Vec::new() } else { measure(Vec3::as_rows(&new).into())? };
        let mut found = found.into_iter();
        let mut next = || found.next().expect("each new point has a result");
        let result = |point| match self.results.get_mut(&place_of(point)) {
            Some(result) => *result.get_or_insert_with(&mut next),
            None => next(),
        };
        Ok(all().map(result).collect())
    }

    fn note(&mut self, points: Points<'_>) {
        let first = self.rows;
        self.rows += points.len() as u64;
        // Rows are picked at random, as a fixed stride could miss a heap that recurs in step with it.
        for row in (first..self.rows).filter(|&row| scrambled(row).is_multiple_of(NOTED_EVERY)) {
            if self.noted.len() == self.noted.capacity() {
                memory::require_for(self.noted.len(), 24, "places");
            }
            if self.results.len() == self.results.capacity() {
                memory::require_for(self.results.len(), 3 * size_of::<(Place, T)>(), "duplicates");
            }
            let place = place_of(points.at((row - first) as usize));
            if !self.noted.insert(place.iter().fold(0, |hash, &bits| scrambled(hash ^ bits))) {
                self.results.entry(place).or_insert(None);
            }
        }
    }
}
