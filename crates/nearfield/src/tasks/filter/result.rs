//! The fate of each point, and their counts.

use crate::base::options::named;
use crate::device::Device;
use crate::tasks::declared::{Array, Output, results};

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

results! {
    /// What a filter has done.
    pub struct FilterReport {
        pub(super) counts: [u64; Fate::ALL.len()] => count_of_each_fate,
        /// The mean distance to its neighbours above which a point was an outlier.
        pub outlier_threshold: Option<f64>,
        /// The points that a job left out for their class.
        pub other_classes: u64,
        /// The device of the last search.
        pub device: Device,
        /// What the user should know.
        pub warnings: Vec<String>,
    }
    methods: dropped
}

impl FilterReport {
    /// The points that met a fate.
    pub fn count(&self, fate: Fate) -> u64 {
        self.counts[fate as usize]
    }

    /// For the check of units: zero if most points are near the reference, and else infinite.
    pub(crate) fn typical_distance(&self) -> f64 {
        if self.count(Fate::Far) > self.count(Fate::Kept) { f64::INFINITY } else { 0.0 }
    }

    /// The points that were not kept.
    pub fn dropped(&self) -> u64 {
        self.counts.iter().sum::<u64>() - self.count(Fate::Kept)
    }
}

results! {
    /// The outcome of [`filter`](super::filter).
    pub struct Filtered {
        /// The fate of each point.
        pub fate: Vec<Fate> => codes,
        /// The counts.
        pub summary: FilterReport => Output::inline,
    }
}

fn count_of_each_fate(counts: [u64; Fate::ALL.len()]) -> Output {
    let field = |&fate: &Fate| (fate.name(), counts[fate as usize].into());
    Output::Inline(Fate::ALL.iter().map(field).collect())
}

fn codes(fates: Vec<Fate>) -> Output {
    Output::Array(Array::Codes(fates.into_iter().map(|fate| fate as u8).collect()), 1)
}
