//! What must be known about a scan before its fields are chosen.

use super::route::Run;
use crate::cloud::{Column, Number, match_column};
use crate::formats::e57::scan::Scan;
use crate::writer::Schema;

/// The invalid state of a point of which not even the direction is known.
pub(super) const INVALID: u64 = 2;

pub(super) fn state_of(point: [f64; 3]) -> u64 {
    if point.iter().all(|value| value.is_finite()) { 0 } else { INVALID }
}

/// The least and the greatest finite value. Without any, `min` is above `max`.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub(super) min: f64,
    pub(super) max: f64,
    pub(super) is_finite: bool,
}

impl Extent {
    const EMPTY: Self = Self { min: f64::INFINITY, max: f64::NEG_INFINITY, is_finite: true };

    #[inline]
    fn add(&mut self, value: f64) {
        if value.is_finite() {
            (self.min, self.max) = (self.min.min(value), self.max.max(value));
        } else {
            self.is_finite = false;
        }
    }

    pub(super) fn is_within(self, low: f64, high: f64) -> bool {
        self.is_finite && self.min >= low && self.max <= high
    }

    pub(super) fn ends(self) -> Option<[f64; 2]> {
        (self.min <= self.max).then_some([self.min, self.max])
    }
}

pub(super) struct ScanSurvey {
    /// Its number in the input.
    pub(super) scan: usize,
    pub(super) records: u64,
    /// Of the valid points, in the frame that they are stored in.
    pub(super) axes: [Extent; 3],
    pub(super) columns: Vec<Extent>,
    /// A column of invalid states, as long as it agrees with the points.
    pub(super) state: Option<usize>,
}

impl ScanSurvey {
    pub(super) fn new(scan: usize, schema: &Schema) -> Self {
        let state = schema
            .attributes
            .iter()
            .position(|a| a.kind.integer_range().is_some() && a.key() == "invalidstate");
        let columns = vec![Extent::EMPTY; schema.attributes.len()];
        Self { scan, records: 0, axes: [Extent::EMPTY; 3], columns, state }
    }

    pub(super) fn add(&mut self, run: &Run, copied: Option<&Scan>) {
        self.records += run.rows.len() as u64;
        for row in run.rows.clone() {
            let (point, state) = (run.points[row], state_of(run.points[row]));
            self.state.take_if(|column| run.columns[*column].number(row) != Some(state as f64));
            let stored = match copied {
                Some(scan) => scan.local_point(&run.codes, row - run.rows.start),
                None => (state == 0).then_some(point),
            };
            self.axes
                .iter_mut()
                .zip(stored.iter().flatten())
                .for_each(|(axis, &value)| axis.add(value));
        }
        for (extent, column) in self.columns.iter_mut().zip(run.columns) {
            match_column!(column,
                numbers => numbers[run.rows.clone()].iter().for_each(|n| extent.add(n.to_f64())),
                _ => {}
            );
        }
    }
}
