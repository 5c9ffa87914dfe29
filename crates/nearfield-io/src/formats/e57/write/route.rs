//! Divides the points into scans, and decides whether they go out as the records they came as.

use std::ops::Range;
use std::sync::Arc;

use super::origin::Origin;
use super::survey::ScanSurvey;
use crate::cloud::Column;
use crate::error::Result;
use crate::formats::counted;
use crate::formats::e57::field::Encoding;
use crate::formats::e57::project::Project;
use crate::formats::e57::scan::Scan;
use crate::formats::ptx::Stations;
use crate::writer::{Losses, Schema, Stored};

/// Consecutive points of one scan. There is at least one.
pub(super) struct Run<'a> {
    /// Its number in the input.
    pub(super) scan: usize,
    pub(super) rows: Range<usize>,
    pub(super) points: &'a [[f64; 3]],
    pub(super) columns: &'a [&'a Column],
    /// Where records are copied, the codes of these rows for each field of the input.
    pub(super) codes: Vec<Vec<u64>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// The records of an E57 input, with their poses and types.
    Copied,
    /// World coordinates, in a scan for each value of this column.
    Split(usize),
    /// World coordinates in one scan.
    Whole,
}

pub(super) struct Route<'a> {
    pub(super) project: Option<&'a Arc<Project>>,
    /// For each column, its position among the attributes that were read.
    pub(super) sources: Vec<Option<usize>>,
    /// The number of scans in the input, and the column that tells them apart.
    scans: usize,
    scan_column: Option<usize>,
    way: Way,
}

impl<'a> Route<'a> {
    /// Takes the way that keeps most, of those that the points allow. It gives at least one scan.
    pub(super) fn choose(
        schema: &'a Schema,
        stored: &mut Stored,
    ) -> Result<(Self, Vec<ScanSurvey>)> {
        let (metadata, project) = (&schema.metadata, schema.metadata.native::<Arc<Project>>());
        let stations = metadata.native::<Stations>().map(|stations| stations.scans);
        let scans = project.map(|project| project.scans.len()).or(stations).unwrap_or(1);
        let mut sources = vec![None; schema.attributes.len()];
        for (source, attribute) in
            sources.iter_mut().zip(&schema.attributes[..schema.carried.len()])
        {
            *source = metadata.attributes.iter().position(|read| read == attribute);
        }
        let last = metadata.attributes.len().checked_sub(1).filter(|_| scans > 1);
        let scan_column =
            last.and_then(|last| sources.iter().position(|&source| source == Some(last)));
        let mut route = Self { project, sources, scans, scan_column, way: Way::Whole };

        // The points need not be known to be as read, since each is compared with its record.
        let may_copy = !metadata.is_moved && stored.survey.points > 0;
        let copied = (may_copy && route.has_whole_normals()).then_some(Way::Copied);
        let mut surveys: Vec<ScanSurvey> = Vec::new();
        for way in [copied, scan_column.map(Way::Split), Some(Way::Whole)].into_iter().flatten() {
            route.way = way;
            surveys.clear();
            let is_possible = route.walk(stored, |run| {
                if surveys.last().is_none_or(|survey| survey.scan != run.scan) {
                    surveys.push(ScanSurvey::new(run.scan, schema));
                }
                let current = surveys.len() - 1;
                surveys[current].add(run, route.copied(run.scan));
                Ok(())
            })?;
            if is_possible {
                break;
            }
        }
        if surveys.is_empty() {
            surveys.push(ScanSurvey::new(0, schema));
        }
        Ok((route, surveys))
    }

    /// A part of a normal cannot be turned without the others.
    fn has_whole_normals(&self) -> bool {
        self.project.iter().flat_map(|project| &project.scans).all(|scan| {
            let is_kept = |&part: &usize| {
                scan.columns[part].is_some() && self.sources.contains(&scan.columns[part])
            };
            matches!(scan.normal.iter().flatten().filter(|part| is_kept(part)).count(), 0 | 3)
        })
    }

    /// The scan of the input whose name and details a scan takes.
    pub(super) fn source(&self, scan: usize) -> Option<&'a Scan> {
        self.project?.scans.get(scan).filter(|_| self.way != Way::Whole || self.scans == 1)
    }

    /// The scan of the input whose records a scan takes.
    pub(super) fn copied(&self, scan: usize) -> Option<&'a Scan> {
        self.source(scan).filter(|_| self.way == Way::Copied)
    }

    /// Whether a column is kept without a field that is made for it.
    pub(super) fn covers(&self, column: usize) -> bool {
        match self.way {
            Way::Copied => self.sources[column].is_some(),
            Way::Split(numbers) => column == numbers,
            Way::Whole => false,
        }
    }

    /// Hands over all the points, with rising scan numbers. False if they do not allow this way.
    pub(super) fn walk(
        &self,
        stored: &mut Stored,
        mut visit: impl FnMut(&Run) -> Result<()>,
    ) -> Result<bool> {
        let project = self.project.filter(|_| self.way == Way::Copied);
        let mut origin = project.and_then(|project| Origin::open(project, &self.sources));
        if self.way == Way::Copied && origin.is_none() {
            return Ok(false);
        }
        let (mut is_possible, mut latest) = (true, 0);
        stored.each(|points, columns| {
            if let Some(origin) = &mut origin {
                is_possible = is_possible && origin.follow(points, columns, &mut visit)?;
                return Ok(());
            }
            let scan_of = |row| match self.way {
                Way::Split(column) => columns[column].number(row).unwrap_or_default() as usize,
                _ => 0,
            };
            let mut first = 0;
            while first < points.len() && is_possible {
                let scan = scan_of(first);
                let end =
                    (first..points.len()).find(|&row| scan_of(row) != scan).unwrap_or(points.len());
                is_possible = scan >= latest && scan < self.scans.max(1);
                visit(&Run { scan, rows: first..end, points, columns, codes: Vec::new() })?;
                (first, latest) = (end, scan);
            }
            Ok(())
        })?;
        Ok(is_possible)
    }

    pub(super) fn note_losses(&self, surveys: &[ScanSurvey], losses: &mut Losses) {
        if self.way == Way::Whole && self.scans > 1 {
            let kept = if self.scan_column.is_some() { ", except as an attribute" } else { "" };
            losses.add(format!("the division into {} scans{kept}", self.scans));
        } else if self.scans > surveys.len() {
            losses.add(counted((self.scans - surveys.len()) as u64, "empty scan"));
        }
        let Some(project) = self.project.filter(|_| self.way != Way::Copied) else { return };
        project.poses().into_iter().for_each(|poses| losses.add(poses));
        let is_plain = |scan: &Scan| {
            !scan.is_spherical
                && scan.coordinates.iter().all(|&at| scan.fields[at].encoding == Encoding::Double)
        };
        if !project.scans.iter().all(is_plain) {
            losses.add("the stored type of the coordinates (they are now Cartesian float64)");
        }
    }
}
