//! Where the scanner stood that saw a point, and so to which side its normal points.

use super::Frame;
use crate::base::{Points, Vec3};
use crate::index::Orientation;

/// The scanners of an input, in the unit of measuring.
#[derive(Clone, Default)]
pub struct Scanners {
    /// Not finite for a scan that does not say.
    places: Vec<Vec3>,
    /// The scan of each row, if there are several and the rows say.
    pub(super) scans: Vec<u32>,
}

impl Scanners {
    /// Those that a file declares, each moved as its points are.
    pub(super) fn new(declared: &[[f64; 3]], moved: impl Fn([f64; 3]) -> [f64; 3]) -> Self {
        let places = declared.iter().map(|&place| moved(place).into()).collect();
        Self { places, scans: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// For the points of another input.
    pub fn without_rows(self) -> Self {
        Self { scans: Vec::new(), ..self }
    }

    /// Those that are known.
    pub fn places(&self) -> impl Iterator<Item = Vec3> {
        self.places.iter().copied().filter(|place| place.is_finite())
    }

    /// For each row, the number among the [`places`](Self::places) of the scanner that saw it. It is
    /// empty unless there are several and the rows say.
    pub fn owners(&self) -> Vec<u32> {
        let mut known = 0..;
        let number = |place: &Vec3| place.is_finite().then(|| known.next()).flatten();
        let numbers: Vec<Option<u32>> = self.places.iter().map(number).collect();
        let owner = |&scan: &u32| numbers.get(scan as usize).copied().flatten().unwrap_or(u32::MAX);
        self.scans.iter().map(owner).collect()
    }

    /// The one that has surely seen a point of this scan.
    pub(super) fn sure_of(&self, scan: Option<usize>) -> Option<Vec3> {
        let scan = if self.places.len() == 1 { 0 } else { scan? };
        self.places.get(scan).copied().filter(|place| place.is_finite())
    }

    /// That of the point's row, or else the nearest.
    fn of(&self, row: usize, point: Vec3) -> Option<&Vec3> {
        let distance = |place: &Vec3| (*place - point).length();
        let nearest = || {
            let known = self.places.iter().filter(|place| place.is_finite());
            known.min_by(|a, b| distance(a).total_cmp(&distance(b)))
        };
        self.scans.get(row).map_or_else(nearest, |&scan| self.places.get(scan as usize))
    }
}

/// The side to which the normals of a stream of points are turned.
pub struct Facing {
    /// In the unit of measuring. It holds where no scanner is known.
    pub orientation: Orientation,
    /// Empty unless they decide.
    pub scanners: Scanners,
    next_row: usize,
}

impl Facing {
    /// The scanners of the `frame` go before the default orientation, if they `may`.
    pub fn new(orientation: Orientation, may: bool, frame: &Frame) -> Self {
        let is_open = may && orientation == Orientation::default();
        let scanners = if is_open { frame.scanners.clone() } else { Scanners::default() };
        let orientation = match orientation {
            Orientation::Viewpoint(place) => Orientation::Viewpoint(frame.stretch.apply(place)),
            _ if !scanners.is_empty() => Orientation::UP,
            other => other,
        };
        Self { orientation, scanners, next_row: 0 }
    }

    /// Turns the normals of the next points, which have the orientation, towards their scanners.
    pub fn turn_next(&mut self, normals: &mut [[f64; 3]], points: Points<'_>) {
        let first = self.next_row;
        self.next_row += normals.len();
        if self.scanners.is_empty() {
            return;
        }
        for (row, normal) in normals.iter_mut().enumerate() {
            let point = points.at(row);
            let faces_away = |place: &Vec3| (*place - point).dot((*normal).into()) < 0.0;
            if self.scanners.of(first + row, point).is_some_and(faces_away) {
                *normal = normal.map(|part| 0.0 - part);
            }
        }
    }
}
