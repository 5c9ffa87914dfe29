//! Runs a filter's tests in their order, on a stream or on a whole cloud.

use super::outliers::{Judged, judge};
use super::spacing::Spacing;
use super::{Fate, FilterOptions, FilterReport};
use crate::base::{Error, Points, memory, progress};
use crate::device::{Device, in_chunks};
use crate::files::Unit;
use crate::index::Reference;

pub struct Filter<'a> {
    reference: Option<Reference<'a>>,
    options: &'a FilterOptions,
    duplicates: Option<Spacing>,
    thinning: Option<Spacing>,
    judged: Option<Judged>,
    counts: [u64; Fate::ALL.len()],
}

impl<'a> Filter<'a> {
    pub fn new(
        reference: Option<Reference<'a>>,
        options: &'a FilterOptions,
    ) -> Result<Self, Error> {
        options.index_options.device.check()?;
        Ok(Self {
            reference: reference.map(|reference| reference.check("the reference")).transpose()?,
            options,
            duplicates: options.duplicates.then(|| Spacing::new(0.0)),
            thinning: options.thin.map(Spacing::new),
            judged: None,
            counts: Default::default(),
        })
    }

    /// The fates of the next points of a stream, for a filter that does not need the whole cloud.
    pub fn next(&mut self, points: Points<'_>) -> Result<Vec<Fate>, Error> {
        let mut fates = self.begin(points)?;
        self.end(points, &mut fates);
        Ok(fates)
    }

    /// The fates of all the points of a cloud.
    pub fn whole(&mut self, points: Points<'_>) -> Result<Vec<Fate>, Error> {
        let mut fates = memory::rows(points.len(), 1)?;
        progress::start_pass(0.1);
        in_chunks(points.len(), |rows| {
            fates.extend(self.begin(points.slice(rows))?);
            Ok(self.device())
        })?;
        if self.options.needs_whole_cloud() {
            self.judged = Some(judge(points, &mut fates, self.options)?);
        }
        progress::start_pass(0.92);
        in_chunks(points.len(), |rows| {
            self.end(points.slice(rows.clone()), &mut fates[rows]);
            Ok(self.device())
        })?;
        Ok(fates)
    }

    /// The tests before those for outliers.
    fn begin(&mut self, points: Points<'_>) -> Result<Vec<Fate>, Error> {
        let FilterOptions { within, beyond, .. } = *self.options;
        let measure = |reference: Reference<'_>| reference.distances(points, within.or(beyond));
        let distances = self.reference.map(measure).transpose()?;
        let fate = |row: usize| match distances.as_ref().map(|distances| distances[row]) {
            _ if !points.at(row).is_finite() => Fate::NotFinite,
            Some(distance) if distance.is_nan() && within.is_some() => Fate::Far,
            Some(distance) if beyond.is_some_and(|limit| distance <= limit) => Fate::Near,
            _ if self.duplicates.as_mut().is_some_and(|seen| !seen.admits(points.at(row))) => {
                Fate::Duplicate
            }
            _ => Fate::Kept,
        };
        Ok((0..points.len()).map(fate).collect())
    }

    /// Thins the points, and counts their fates.
    fn end(&mut self, points: Points<'_>, fates: &mut [Fate]) {
        for (row, fate) in fates.iter_mut().enumerate() {
            if *fate == Fate::Kept
                && self.thinning.as_mut().is_some_and(|kept| !kept.admits(points.at(row)))
            {
                *fate = Fate::Thinned;
            }
            self.counts[*fate as usize] += 1;
        }
    }

    /// The device of the latest search. Duplicates and thinning go in order, on the CPU.
    pub fn device(&self) -> Device {
        let judged = self.judged.as_ref().map(|judged| judged.device);
        judged.or(self.reference.map(Reference::device)).unwrap_or(Device::Cpu)
    }

    pub fn report(&self, unit: Option<Unit>) -> FilterReport {
        FilterReport {
            counts: self.counts,
            outlier_threshold: self.judged.as_ref().and_then(|judged| judged.threshold),
            other_classes: 0,
            device: self.device(),
            unit,
            tessellation: None,
            warnings: Vec::new(),
        }
    }
}
