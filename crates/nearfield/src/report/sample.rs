//! A bounded sample of a stream of measured points, for the colour maps and the worst places.
//!
//! Points fall into a voxel grid, whose step doubles whenever too many voxels are occupied. A voxel
//! keeps one random point and its worst point, so the sample is even however the scan's density
//! varies. Points are added one at a time, so chunks make no difference.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};

use crate::base::random::scrambled;
use crate::base::{Bounds, Points, Vec3, debug_summary};
use crate::statistics::Tolerance;

/// A surface occupies from a quarter of this to all of it, which is about the pictures' resolution.
pub const MAX_CELLS: usize = 400_000;
/// Voxels to a unit of length at first: so many that only duplicates share a voxel.
const MAX_PER_UNIT: f64 = (1u128 << 127) as f64;
/// A grid that has overflowed goes straight to at most this many voxels across its points.
const MAX_ACROSS: f64 = 4096.0;
/// The share of the voxels that show their worst point. More would exaggerate the noise.
const WORST_SHOWN: f64 = 0.005;
/// A voxel's weight is its number of points, up to this cap. So neither isolated outliers nor many
/// duplicates, such as invalid returns at the origin, weigh much.
const MAX_WEIGHT: u32 = 32;
/// The share of the whole at each end of an axis that may be outliers.
const OUTLIER_SHARE: f64 = 0.01;
const BOUNDS_PROBES: f64 = 16_384.0;
const MAX_PLACES: usize = 10;
/// The radius within which a worst place is the worst, as a share of the bounds' diagonal.
pub const REACH: f64 = 0.04;

/// What makes a value bad.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Worst {
    /// Its distance from zero.
    Farthest,
    /// Its excess over the limits, or within them its nearness to one.
    Outside(Tolerance),
    /// How low it is.
    Lowest,
}

impl Worst {
    /// Higher is worse. A value that was not measured comes last.
    pub(super) fn severity(self, value: f64) -> f64 {
        match self {
            _ if value.is_nan() => f64::NEG_INFINITY,
            Self::Farthest => value.abs(),
            Self::Outside(limits) => limits.excess(value).max(f64::MIN),
            Self::Lowest => -value,
        }
    }
}

/// A point of the stream, with its value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measurement {
    pub row: u64,
    pub at: Vec3,
    /// Finite, or NaN.
    pub value: f64,
}

#[derive(Clone, Copy)]
struct Cell {
    typical: Measurement,
    worst: Measurement,
}

/// What most insertions need of a voxel, kept in the hash map to spare a cache miss on its cell.
#[derive(Clone, Copy)]
struct Slot {
    /// The index of its cell.
    number: u32,
    weight: u32,
    /// The random priority of the typical point, which is the voxel's lowest.
    priority: u64,
    /// The severity of the worst point.
    severity: f64,
}

/// A bounded sample of points and their values.
#[derive(Clone)]
pub(crate) struct ValueSample {
    pub(super) rule: Worst,
    rows: u64,
    /// Voxels to a unit of length: a power of two, so that a voxel lies in one of any coarser grid.
    per_unit: f64,
    /// In the order of their first points, which no hash affects.
    cells: Vec<Cell>,
    slots: HashMap<[u64; 3], Slot>,
}

impl ValueSample {
    pub fn new(rule: Worst) -> Self {
        Self { rule, rows: 0, per_unit: MAX_PER_UNIT, cells: Vec::new(), slots: HashMap::default() }
    }

    /// Adds the next rows. A value that is not finite was not measured, and a point that is not
    /// finite only keeps its row.
    pub fn add(&mut self, points: Points<'_>, values: &[f64]) {
        assert_eq!(points.len(), values.len(), "each point has a value");
        for ((at, &value), row) in values.iter().enumerate().zip(self.rows..) {
            let value = if value.is_finite() { value } else { f64::NAN };
            let point = Measurement { row, at: points.at(at), value };
            if point.at.is_finite() {
                self.insert(Cell { typical: point, worst: point }, 1);
            }
            while self.cells.len() > MAX_CELLS {
                self.coarsen();
            }
        }
        self.rows += points.len() as u64;
    }

    /// Adds places that lie between the rows, with their values. No row may follow.
    pub fn add_between(&mut self, places: &[(f64, Vec3)]) {
        for (&(value, at), row) in places.iter().zip(self.rows..) {
            let point = Measurement { row, at, value };
            self.insert(Cell { typical: point, worst: point }, 1);
        }
    }

    /// Whether a place is a row of the stream.
    pub(super) fn has_row(&self, place: &Measurement) -> bool {
        place.row < self.rows
    }

    #[inline(always)]
    fn insert(&mut self, cell: Cell, weight: u32) {
        let Cell { typical, worst } = cell;
        // A point with a value is always preferred.
        let priority = u64::from(typical.value.is_nan()) << 63 | scrambled(typical.row) >> 1;
        let severity = self.rule.severity(worst.value);
        let slot = match self.slots.entry(voxel(typical.at, self.per_unit)) {
            Entry::Occupied(slot) => slot.into_mut(),
            Entry::Vacant(slot) => {
                slot.insert(Slot { number: self.cells.len() as u32, weight, priority, severity });
                return self.cells.push(cell);
            }
        };
        let kept = &mut self.cells[slot.number as usize];
        slot.weight = MAX_WEIGHT.min(slot.weight + weight);
        if priority < slot.priority {
            (slot.priority, kept.typical) = (priority, typical);
        }
        if severity > slot.severity {
            (slot.severity, kept.worst) = (severity, worst);
        }
    }

    fn coarsen(&mut self) {
        let fitting =
            (MAX_ACROSS / self.trimmed_bounds().size().max_abs()).min(0.5 * self.per_unit);
        self.per_unit = libm::ldexp(1.0, libm::ilogb(fitting));
        let weights = self.weights();
        self.slots.clear();
        for (cell, weight) in std::mem::take(&mut self.cells).into_iter().zip(weights) {
            self.insert(cell, weight);
        }
    }

    fn weights(&self) -> Vec<u32> {
        let mut weights = vec![0; self.cells.len()];
        self.slots.values().for_each(|slot| weights[slot.number as usize] = slot.weight);
        weights
    }

    /// Whether the sample stands for more points than it has.
    pub(super) fn is_thinned(&self) -> bool {
        self.per_unit < MAX_PER_UNIT
    }

    /// The box around the points, without outliers.
    pub(super) fn trimmed_bounds(&self) -> Bounds {
        let weights = self.weights();
        let cells = self.cells.iter().zip(&weights);
        trimmed_bounds(cells.map(|(cell, &weight)| ([cell.typical.at], f64::from(weight))))
    }

    /// The worst point of each voxel that has a measured point.
    pub(super) fn candidates(&self) -> impl Iterator<Item = Measurement> {
        self.cells.iter().map(|cell| cell.worst).filter(|point| !point.value.is_nan())
    }

    /// A point for each voxel: its typical point, or its worst where the two differ most. So a
    /// small defect shows even beside a large defect that is worse.
    pub(super) fn shown_points(&self) -> Vec<Measurement> {
        let surprise = |cell: &Cell| {
            (self.rule.severity(cell.worst.value) - self.rule.severity(cell.typical.value)).max(0.0)
        };
        let mut surprises: Vec<_> = self.cells.iter().map(surprise).collect();
        if surprises.is_empty() {
            return Vec::new();
        }
        let rank = (WORST_SHOWN * surprises.len() as f64) as usize;
        let usual = *surprises.select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1;
        let shown = |cell: &Cell| if surprise(cell) > usual { cell.worst } else { cell.typical };
        self.cells.iter().map(shown).collect()
    }
}

/// The key of a point's voxel. Its coordinates stay floats, as integers could overflow.
#[inline]
fn voxel(point: Vec3, per_unit: f64) -> [u64; 3] {
    // Adding zero turns -0.0 into 0.0.
    point.to_array().map(|x| ((x * per_unit).floor() + 0.0).to_bits())
}

debug_summary!(ValueSample, |sample| rows: sample.rows, cells: sample.cells.len());

/// The box around weighted points or faces, without outliers. A part is its corners and its weight.
pub fn trimmed_bounds<const N: usize>(
    parts: impl Iterator<Item = ([Vec3; N], f64)> + Clone,
) -> Bounds {
    let step = parts.clone().map(|part| part.1).sum::<f64>() / BOUNDS_PROBES;
    if !step.is_normal() {
        return Bounds::around(parts.flat_map(|part| part.0));
    }
    let mut probes = Vec::new();
    let mut covered = 0.0;
    for (corners, weight) in parts {
        covered += weight / step;
        probes.resize(covered.round() as usize, corners);
    }
    Bounds::trimmed(probes.as_flattened(), OUTLIER_SHARE)
}

/// The local maxima of severity, worst first, by non-maximum suppression. A dent of any width gives
/// one place, as each of its other points has a worse point nearby.
pub fn worst_places(sample: &ValueSample) -> Vec<Measurement> {
    let mut points: Vec<_> = sample.candidates().collect();
    let severity = |point: &Measurement| sample.rule.severity(point.value);
    points.sort_unstable_by(|a, b| severity(b).total_cmp(&severity(a)).then(a.row.cmp(&b.row)));
    let reach = REACH * sample.trimmed_bounds().size().length();
    if reach > 0.0 {
        // Only the worst point of a small voxel can be a place, which leaves few pairs to compare.
        let mut seen = HashSet::default();
        points.retain(|point| seen.insert(voxel(point.at, 2.0 / reach)));
    }
    let is_peak = |&(rank, point): &(usize, &Measurement)| {
        points[..rank].iter().rev().all(|worse| (worse.at - point.at).length_sq() > reach * reach)
    };
    points.iter().enumerate().filter(is_peak).map(|(_, &point)| point).take(MAX_PLACES).collect()
}
