//! The fate of each point, and their counts.

use crate::base::options::named;
use crate::device::Device;

/// Whether a point is kept, or else which test dropped it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u8)]
pub enum Fate {
    /// It passed every test.
    Kept,
    /// It has no position.
    NotFinite,
    /// It is not `within` the reference.
    Far,
    /// It is not `beyond` the reference.
    Near,
    /// An earlier point lies at the same place.
    Duplicate,
    /// Its neighbours are unusually far.
    Outlier,
    /// It has too few neighbours within the radius.
    Isolated,
    /// An earlier point that is kept lies too near.
    Thinned,
}

named!(
    Fate,
    "a fate",
    Kept = "kept",
    NotFinite = "skipped",
    Far = "far",
    Near = "near",
    Duplicate = "duplicates",
    Outlier = "outliers",
    Isolated = "isolated",
    Thinned = "thinned"
);

impl Fate {
    /// All of them, in the order of their numbers, which is that of the tests.
    #[doc(hidden)]
    pub const ALL: &[Self] = &[
        Self::Kept,
        Self::NotFinite,
        Self::Far,
        Self::Near,
        Self::Duplicate,
        Self::Outlier,
        Self::Isolated,
        Self::Thinned,
    ];
}

/// What a filter has done.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FilterReport {
    pub(super) counts: [u64; Fate::ALL.len()],
    /// The mean distance to its neighbours above which a point was an outlier.
    pub outlier_threshold: Option<f64>,
    /// The points that a job left out for their class.
    pub other_classes: u64,
    /// The device of the last search.
    pub device: Device,
    /// What the user should know.
    pub warnings: Vec<String>,
}

impl FilterReport {
    /// The points that met a fate.
    pub fn count(&self, fate: Fate) -> u64 {
        self.counts[fate as usize]
    }

    /// For the check of units: none if most points are near the reference.
    pub(crate) fn typical_distance(&self) -> f64 {
        if self.count(Fate::Far) > self.count(Fate::Kept) { f64::INFINITY } else { 0.0 }
    }

    /// The points that were not kept.
    pub fn dropped(&self) -> u64 {
        self.counts.iter().sum::<u64>() - self.count(Fate::Kept)
    }
}

/// The outcome of [`filter`](super::filter).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Filtered {
    /// That of each point.
    pub fate: Vec<Fate>,
    /// The counts.
    pub summary: FilterReport,
}
