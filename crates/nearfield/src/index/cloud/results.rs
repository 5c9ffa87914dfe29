//! What the neighbour queries return.

use std::ops::Range;

/// The `k` nearest points of each query, row after row.
///
/// A row is sorted by distance and then by index. Missing entries end it, with index -1 and an
/// infinite distance.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Nearest {
    /// The entries of a row.
    pub k: usize,
    /// The distances, which are not squared.
    pub distance: Vec<f64>,
    /// The points' places in the cloud.
    pub index: Vec<i64>,
    /// For each row, the entries that are not missing.
    pub count: Vec<u64>,
}

impl Nearest {
    /// Where `distance` and `index` hold the points that a query found.
    pub fn row(&self, query: usize) -> Range<usize> {
        query * self.k..query * self.k + self.count[query] as usize
    }
}

/// All the points within a radius of each query, row after row.
///
/// A row is sorted by distance and then by index.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Within {
    /// Where each row starts, and then where the last one ends.
    pub offsets: Vec<u64>,
    /// The distances, which are not squared.
    pub distance: Vec<f64>,
    /// The points' places in the cloud.
    pub index: Vec<i64>,
}

impl Within {
    /// Where `distance` and `index` hold the points that a query found.
    pub fn row(&self, query: usize) -> Range<usize> {
        self.offsets[query] as usize..self.offsets[query + 1] as usize
    }
}
