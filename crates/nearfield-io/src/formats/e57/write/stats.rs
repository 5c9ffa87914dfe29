//! What must be known about a scan before its fields are chosen.

use super::partition::Run;
use crate::cloud::{Column, Number, match_column};
use crate::formats::e57::scan::Scan;
use crate::writer::{Schema, Span};

/// The invalid state of a point of which not even the direction is known.
pub(super) const INVALID: u64 = 2;

pub(super) fn state_of(point: [f64; 3]) -> u64 {
    if point.iter().all(|value| value.is_finite()) { 0 } else { INVALID }
}

pub(super) struct ScanStats {
    /// Its number in the input.
    pub(super) scan: usize,
    pub(super) records: u64,
    /// Of the valid points, in the frame that they are stored in.
    pub(super) axes: [Span; 3],
    pub(super) columns: Vec<Span>,
    /// A column of invalid states, as long as it agrees with the points.
    pub(super) state: Option<usize>,
}

impl ScanStats {
    pub(super) fn new(scan: usize, schema: &Schema) -> Self {
        let state = schema
            .attributes
            .iter()
            .position(|a| a.kind.integer_range().is_some() && a.key() == "invalidstate");
        let columns = vec![Span::EMPTY; schema.attributes.len()];
        Self { scan, records: 0, axes: [Span::EMPTY; 3], columns, state }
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
        for (span, column) in self.columns.iter_mut().zip(run.columns) {
            match_column!(column,
                numbers => numbers[run.rows.clone()].iter().for_each(|n| span.add(n.to_f64())),
                _ => {}
            );
        }
    }
}
