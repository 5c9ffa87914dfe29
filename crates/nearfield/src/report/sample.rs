//! Keeps, of a stream of any length, what the pictures and the worst places need.
//!
//! Points fall into the cubes of a grid, which doubles its step whenever too many are occupied. A
//! cube keeps one point at random and its worst, so the sample is as even where a scan is dense as
//! where it is sparse. Points are taken one at a time, so chunks make no difference.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use nearfield_core::geometry::{Bounds, Vec3};

use crate::base::Points;
use crate::base::random::scrambled;
use crate::statistics::Tolerance;

/// A surface keeps between a quarter of this and all of it, about as fine as the pictures are.
pub const MAX_CELLS: usize = 400_000;
/// Cubes to a unit of length at first: so many that only points at one place share a cube.
const MAX_PER_UNIT: f64 = (1u128 << 127) as f64;
/// A grid that has overflowed goes straight to at most this many cubes across its points.
const MAX_ACROSS: f64 = 4096.0;
/// The share of the cubes that show their worst point. More would pass noise off as the rule.
const WORST_SHOWN: f64 = 0.005;
/// A cube weighs as much as its points, up to so many. Strays have cubes to themselves and weigh
/// little, and so does a heap of invalid returns at one place.
const MAX_WEIGHT: u32 = 32;
/// The share of the whole at each end of an axis that may be strays.
const OUTLIER_SHARE: f64 = 0.01;
const BOUNDS_PROBES: f64 = 16_384.0;
const MAX_PLACES: usize = 10;
/// How far a place's surroundings reach, as a share of the diagonal of all the points.
pub const REACH: f64 = 0.04;

/// What makes a value bad.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Worst {
    /// Its distance from zero.
    Farthest,
    /// Its excess over the limits, or within them its nearness to one.
    Outside(Tolerance),
    /// Being low.
    Lowest,
}

impl Worst {
    /// Higher is worse. A value that was not measured comes last.
    pub(super) fn severity(self, value: f64) -> f64 {
        match self {
            _ if value.is_nan() => f64::NEG_INFINITY,
            Self::Farthest => value.abs(),
            Self::Outside(limits) => (limits.lower - value).max(value - limits.upper).max(f64::MIN),
            Self::Lowest => -value,
        }
    }
}

/// A point of the stream.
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

/// All that most points need of their cube. Its cell would cost each a second cache miss.
#[derive(Clone, Copy)]
struct Slot {
    number: u32,
    weight: u32,
    /// That of the typical point, which is the lowest.
    priority: u64,
    /// That of the worst point.
    severity: f64,
}

/// A bounded sample of points and their values.
#[derive(Clone)]
pub(crate) struct Survey {
    pub(super) rule: Worst,
    rows: u64,
    /// A power of two, so that each cube lies in one cube of any coarser grid.
    per_unit: f64,
    /// In the order of their first points, which no hash affects.
    cells: Vec<Cell>,
    slots: HashMap<[u64; 3], Slot>,
}

impl Survey {
    pub fn new(worst: Worst) -> Self {
        let (cells, slots) = Default::default();
        Self { rule: worst, rows: 0, per_unit: MAX_PER_UNIT, cells, slots }
    }

    /// Takes in the next rows. A value that is not finite was not measured, and a point that is not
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

    /// The box around the points, without strays.
    pub(super) fn trimmed_bounds(&self) -> Bounds {
        let weights = self.weights();
        let cells = self.cells.iter().zip(&weights);
        trimmed_bounds(cells.map(|(cell, &weight)| ([cell.typical.at], f64::from(weight))))
    }

    /// The worst point of each cube that has a measured one.
    pub(super) fn candidates(&self) -> impl Iterator<Item = Measurement> {
        self.cells.iter().map(|cell| cell.worst).filter(|point| !point.value.is_nan())
    }

    /// A point for each cube: the typical one, except where the worst differs most from that. So a
    /// small defect shows even beside a large one that is worse.
    pub(super) fn sample(&self) -> Vec<Measurement> {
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

/// Names the cube that holds a point. Whole numbers as floats cannot overflow, however far it lies.
#[inline]
pub fn voxel(point: Vec3, per_unit: f64) -> [u64; 3] {
    // Adding zero makes one of the two zeros.
    point.to_array().map(|x| ((x * per_unit).floor() + 0.0).to_bits())
}

impl std::fmt::Debug for Survey {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Survey {{ rows: {}, cells: {} }}", self.rows, self.cells.len())
    }
}

/// Each part has its corners and a weight.
pub fn trimmed_bounds<const N: usize>(
    parts: impl Iterator<Item = ([Vec3; N], f64)> + Clone,
) -> Bounds {
    let step = parts.clone().map(|part| part.1).sum::<f64>() / BOUNDS_PROBES;
    if !step.is_normal() {
        return Bounds::around(parts.flat_map(|part| part.0));
    }
    let (mut probes, mut covered) = (Vec::new(), 0.0);
    for (corners, weight) in parts {
        covered += weight / step;
        probes.resize(covered.round() as usize, corners);
    }
    Bounds::trimmed(probes.as_flattened(), OUTLIER_SHARE)
}

/// The worst first. A dent of any width gives one place, as its other points have a worse one near.
pub fn worst_places(survey: &Survey) -> Vec<Measurement> {
    let mut points: Vec<_> = survey.candidates().collect();
    let severity = |point: &Measurement| survey.rule.severity(point.value);
    points.sort_unstable_by(|a, b| severity(b).total_cmp(&severity(a)).then(a.row.cmp(&b.row)));
    let reach = REACH * survey.trimmed_bounds().size().length();
    if reach > 0.0 {
        // Only the worst of each small cube can be a place, and the pairs of those are few.
        let mut seen = HashSet::default();
        points.retain(|point| seen.insert(voxel(point.at, 2.0 / reach)));
    }
    let is_peak = |&(rank, point): &(usize, &Measurement)| {
        points[..rank].iter().rev().all(|worse| (worse.at - point.at).length_sq() > reach * reach)
    };
    points.iter().enumerate().filter(is_peak).map(|(_, &point)| point).take(MAX_PLACES).collect()
}
