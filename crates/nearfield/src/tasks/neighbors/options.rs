//! Which neighbours are searched for.

use nearfield_io::NeighborLayout;

use crate::base::Error;
use crate::index::cloud::{check_k, check_radius};

/// Which neighbours a [`NeighborsJob`](crate::NeighborsJob) writes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum NeighborSearch {
    /// As [`CloudIndex::nearest`](crate::index::CloudIndex::nearest).
    Nearest {
        /// The most neighbours of a query.
        k: usize,
        /// The largest distance of a neighbour.
        radius: Option<f64>,
    },
    /// As [`CloudIndex::within`](crate::index::CloudIndex::within), with this radius.
    Within(f64),
    /// As [`CloudIndex::count_within`](crate::index::CloudIndex::count_within), with this radius.
    CountWithin(f64),
}

impl NeighborSearch {
    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(self) -> Result<Self, Error> {
        match self {
            Self::Nearest { k, radius } => check_k(k).and(check_radius(radius.unwrap_or(0.0))),
            Self::Within(radius) | Self::CountWithin(radius) => check_radius(radius),
        }
        .map(|_| self)
    }

    pub(super) fn layout(self) -> NeighborLayout {
        match self {
            Self::Nearest { k, .. } => NeighborLayout::Nearest(k),
            Self::Within(_) => NeighborLayout::Within,
            Self::CountWithin(_) => NeighborLayout::Counts,
        }
    }
}
