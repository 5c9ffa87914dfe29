//! Points and their attributes, stored by column.

mod attribute;
mod colour;
mod column;
mod scalar;

use std::ops::Range;

pub use attribute::Attribute;
pub(crate) use attribute::{Role, make_names_unique};
pub use colour::colours_of;
pub(crate) use colour::{CHANNELS, Colours};
pub(crate) use column::match_column;
pub use column::{Column, Texts};
pub(crate) use scalar::Number;
pub use scalar::ScalarType;

/// Consecutive points of a cloud.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chunk {
    /// The positions, non-finite ones included.
    pub points: Vec<[f64; 3]>,
    /// One column for each attribute, in order, each as long as `points`.
    pub columns: Vec<Column>,
}

impl Chunk {
    /// An empty chunk with a column for each attribute.
    pub fn with_capacity(attributes: &[Attribute], capacity: usize) -> Self {
        let columns = attributes.iter().map(|a| Column::with_capacity(a.kind, capacity)).collect();
        Self { points: Vec::with_capacity(capacity), columns }
    }

    /// Appends rows of a chunk that has the same attributes.
    pub fn extend_from(&mut self, other: &Self, rows: Range<usize>) {
        self.points.extend_from_slice(&other.points[rows.clone()]);
        for (column, other) in self.columns.iter_mut().zip(&other.columns) {
            column.extend_from(other, rows.clone());
        }
    }

    /// Makes room for more points. False if the system refuses the memory.
    pub fn try_reserve(&mut self, more: usize) -> bool {
        let reserve = |column: &mut Column| match_column!(column, numbers => numbers.try_reserve(more).is_ok(), _ => true);
        self.points.try_reserve(more).is_ok() && self.columns.iter_mut().all(reserve)
    }

    /// Keeps the first `len` points.
    pub(crate) fn truncate(&mut self, len: usize) {
        self.points.truncate(len);
        self.columns.iter_mut().for_each(|column| column.truncate(len));
    }

    /// Keeps the points whose entry in `keep` is true.
    pub fn retain(&mut self, keep: &[bool]) {
        let mut flags = keep.iter();
        self.points.retain(|_| flags.next() == Some(&true));
        self.columns.iter_mut().for_each(|column| column.retain(keep));
    }
}
