//! Runs a filter's tests in their order, on a stream or on a whole cloud.

use super::moving::{Scanner, Stations, apart_from};
use super::outliers::{Judged, judge};
use super::places::Crop;
use super::spacing::Spacing;
use super::{Fate, FilterOptions, FilterReport};
use crate::base::{Error, Points, memory, progress};
use crate::device::{Device, in_chunks};
use crate::files::Unit;
use crate::index::{CloudDistanceOptions, Reference};

const UNALIGNED: &str = "most points seem to have moved, or none lies on the reference; \
                         `moving` needs scans that are aligned to within its distance";

pub struct Filter<'a> {
    reference: Option<Reference<'a>>,
    /// Those of the reference, for `moving`.
    pub scanners: Vec<Scanner>,
    /// The points that `moving` has found on the reference, and those that it has not.
    matches: [u64; 2],
    crop: Crop<'a>,
    options: &'a FilterOptions,
    duplicates: Option<Spacing>,
    thinning: Option<Spacing>,
    judged: Option<Judged>,
    counts: [u64; Fate::ALL.len()],
}

impl<'a> Filter<'a> {
    pub fn new(
        reference: Option<Reference<'a>>,
        crop: Crop<'a>,
        options: &'a FilterOptions,
    ) -> Result<Self, Error> {
        options.index_options.device.check()?;
        Ok(Self {
            reference: reference.map(|reference| reference.check("the reference")).transpose()?,
            scanners: Vec::new(),
            matches: [0; 2],
            crop,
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
        self.drop_duplicates(points, &mut fates);
        self.end(points, &mut fates);
        Ok(fates)
    }

    /// The fates of all the points of a cloud, which may be that of several `stations`.
    pub fn whole(
        &mut self,
        points: Points<'_>,
        stations: Option<&Stations>,
    ) -> Result<Vec<Fate>, Error> {
        let mut fates = memory::rows(points.len(), 1)?;
        progress::start_pass(0.1);
        in_chunks(points.len(), |rows| {
            fates.extend(self.begin(points.slice(rows))?);
            Ok(self.device())
        })?;
        if let Some((stations, room)) = stations.zip(self.options.moving) {
            stations.drop_moving(&mut fates, room, self.options.index_options)?;
        }
        if self.options.duplicates {
            progress::start_pass(0.55);
            in_chunks(points.len(), |rows| {
                self.drop_duplicates(points.slice(rows.clone()), &mut fates[rows]);
                Ok(self.device())
            })?;
        }
        if self.options.judges_by_neighbors() && fates.contains(&Fate::Kept) {
            self.judged = Some(judge(points, &mut fates, self.options)?);
        }
        progress::start_pass(0.92);
        in_chunks(points.len(), |rows| {
            self.end(points.slice(rows.clone()), &mut fates[rows]);
            Ok(self.device())
        })?;
        Ok(fates)
    }

    /// The crop, and the tests against the reference.
    fn begin(&mut self, points: Points<'_>) -> Result<Vec<Fate>, Error> {
        let fate = |row: usize| match points.at(row) {
            point if !point.is_finite() => Fate::NotFinite,
            point if !self.crop.contains(point) => Fate::Outside,
            _ => Fate::Kept,
        };
        let mut fates = Vec::from_iter((0..points.len()).map(fate));
        let Some(reference) = self.reference else { return Ok(fates) };
        let FilterOptions { within, beyond, plane, moving, .. } = *self.options;
        if let Some(limit) = within.or(beyond) {
            let rows = kept_rows(&fates);
            let kept = &Vec::from_iter(rows.iter().map(|&row| points.at(row).to_array()));
            let distances = match reference {
                // A limit would be one on the nearest point, however near the plane is.
                Reference::Cloud(cloud) if plane.is_some() => {
                    cloud.distance(kept, CloudDistanceOptions::default().plane(plane))?
                }
                _ => reference.distances(kept.into(), Some(limit))?,
            };
            for (row, distance) in rows.into_iter().zip(distances) {
                if within.is_some_and(|limit| distance.is_nan() || distance > limit) {
                    fates[row] = Fate::Far;
                } else if beyond.is_some_and(|limit| distance <= limit) {
                    fates[row] = Fate::Near;
                }
            }
        }
        if let Some(room) = moving {
            let rows = kept_rows(&fates);
            let count = rows.len();
            let mut apart = apart_from(reference, points, rows, room)?;
            self.matches[0] += (count - apart.len()) as u64;
            self.matches[1] += apart.len() as u64;
            for scanner in &self.scanners {
                for row in scanner.sees_through(points, &apart, room)? {
                    fates[row] = Fate::Moving;
                }
                apart.retain(|&row| fates[row] == Fate::Kept);
            }
        }
        Ok(fates)
    }

    /// False if `moving` has tested points, and found none on the reference.
    pub fn meets_reference(&self) -> bool {
        self.matches[0] > 0 || self.matches[1] == 0
    }

    fn seems_unaligned(&self) -> bool {
        let moving = self.counts[Fate::Moving as usize];
        let tested = self.counts.iter().sum::<u64>() - self.counts[Fate::NotFinite as usize];
        !self.meets_reference() || 2 * moving > tested
    }

    fn drop_duplicates(&mut self, points: Points<'_>, fates: &mut [Fate]) {
        let Some(seen) = &mut self.duplicates else { return };
        for (row, fate) in fates.iter_mut().enumerate() {
            if *fate == Fate::Kept && !seen.admits(points.at(row)) {
                *fate = Fate::Duplicate;
            }
        }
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
            warnings: Vec::from_iter(self.seems_unaligned().then(|| UNALIGNED.into())),
        }
    }
}

fn kept_rows(fates: &[Fate]) -> Vec<usize> {
    (0..fates.len()).filter(|&row| fates[row] == Fate::Kept).collect()
}
