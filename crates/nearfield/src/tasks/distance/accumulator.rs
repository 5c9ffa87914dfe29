//! Measures a stream of points, and keeps its sums.

use super::job::DistanceReport;
use super::{DeviationOptions, page};
use crate::base::{Error, Points};
use crate::device::Device;
use crate::index::{DistanceOptions, Reference, Sign};
use crate::report::{HtmlReport, Survey, Worst};
use crate::statistics::{Check, Statistics};

/// What each point is measured to. It is empty unless it was asked for.
#[derive(Default)]
pub struct Details {
    /// The point that each distance is measured to.
    pub closest: Vec<[f64; 3]>,
    /// Its face, or the index of the nearest point; -1 if there is none.
    pub element: Vec<i64>,
}

pub struct Accumulator<'a> {
    reference: Reference<'a>,
    options: DeviationOptions,
    pub statistics: Statistics,
    rows: u64,
    skipped: u64,
    boundary: u64,
    survey: Option<Survey>,
}

impl<'a> Accumulator<'a> {
    pub fn new(reference: Reference<'a>, options: DeviationOptions) -> Self {
        let statistics = Statistics::with_tolerance(options.tolerance);
        let worst = options.tolerance.map_or(Worst::Farthest, Worst::Outside);
        let survey = options.report.then(|| Survey::new(worst));
        Self { reference, options, statistics, rows: 0, skipped: 0, boundary: 0, survey }
    }

    /// The distances of the next points, with their `details` if those are wanted.
    pub fn measure(
        &mut self,
        points: Points<'_>,
        details: bool,
    ) -> Result<(Vec<f64>, Details), Error> {
        let (mut distances, details) = self.query(points, details)?;
        if self.options.flip && self.options.sign != Sign::None {
            // Zero stays positive, and NaN keeps its bits.
            distances.iter_mut().filter(|distance| distance.abs() > 0.0).for_each(|d| *d = -*d);
        }
        self.statistics.add_for_job(&distances, self.reference.options())?;
        self.rows += points.len() as u64;
        self.skipped += (0..points.len()).filter(|&row| !points.at(row).is_finite()).count() as u64;
        self.survey.iter_mut().for_each(|survey| survey.add(points, &distances));
        Ok((distances, details))
    }

    fn query(&mut self, points: Points<'_>, details: bool) -> Result<(Vec<f64>, Details), Error> {
        let DeviationOptions { sign, max_distance, exclude_boundary, .. } = self.options;
        let (of_mesh, of_cloud) = (DistanceOptions { sign, max_distance }, self.options.of_cloud());
        Ok(match self.reference {
            Reference::Mesh(mesh) if details || exclude_boundary => {
                let mut found = mesh.closest(points, of_mesh)?;
                for row in
                    (0..points.len()).filter(|&row| exclude_boundary && found.on_boundary[row])
                {
                    (found.distance[row], found.point[row], found.face[row]) =
                        (f64::NAN, [f64::NAN; 3], -1);
                    self.boundary += 1;
                }
                (found.distance, Details { closest: found.point, element: found.face })
            }
            Reference::Mesh(mesh) => (mesh.distance(points, of_mesh)?, Details::default()),
            Reference::Cloud(cloud) if details => {
                let found =
                    cloud.map_targets(points, of_cloud, |to| (to.distance, to.point, to.index))?;
                let (distances, closest, element) = found.into_iter().collect();
                (distances, Details { closest, element })
            }
            Reference::Cloud(cloud) => (cloud.distance(points, of_cloud)?, Details::default()),
        })
    }

    pub fn finish(
        self,
        device: Device,
        warnings: Vec<String>,
    ) -> (DistanceReport, Option<HtmlReport>) {
        let Self { statistics, skipped, boundary, options, .. } = self;
        let beyond = self.rows - skipped - boundary - statistics.count();
        let (sign, mesh, reference_points) = match self.reference {
            Reference::Mesh(mesh) => {
                (mesh.sign_rule(options.sign), Some(mesh.outline().clone()), None)
            }
            Reference::Cloud(cloud) => (Sign::None, None, Some(cloud.finite() as u64)),
        };
        let sign_summary = match self.reference {
            Reference::Mesh(mesh) => mesh.sign_summary(options.sign),
            Reference::Cloud(_) => "unsigned".into(),
        };
        let summary = DistanceReport {
            check: Check::new(&statistics, beyond, options.require),
            statistics,
            skipped,
            beyond,
            boundary,
            other_classes: 0,
            device,
            sign,
            sign_summary,
            mesh,
            reference_points,
            warnings,
        };
        let report = self.survey.map(|survey| page::of(&summary, &options, survey));
        (summary, report)
    }
}
