//! Measures a stream of points, and keeps its sums.

use super::faces::Faces;
use super::vertical::Ground;
use super::{Deviation, DeviationOptions, DistanceReport, page};
use crate::base::{Error, Points};
use crate::device::{Device, IndexOptions};
use crate::files::{Stretch, Unit};
use crate::index::{DistanceOptions, Reference, Sign};
use crate::report::{ValueSample, Worst};
use crate::statistics::{Check, FaceSums, Statistics};

/// What each point is measured to. It is empty unless it was asked for.
#[derive(Default)]
pub struct Details {
    /// The point that each distance is measured to.
    pub closest: Vec<[f64; 3]>,
    /// Its face, or the index of the nearest point; -1 if there is none.
    pub element: Vec<i64>,
}

/// What points are measured against.
pub enum Target<'a> {
    Closest(Reference<'a>),
    Ground(Ground<'a>),
}

impl Target<'_> {
    pub fn device(&self) -> Device {
        match self {
            Self::Closest(reference) => reference.device(),
            Self::Ground(ground) => ground.device(),
        }
    }

    pub fn options(&self) -> IndexOptions {
        match self {
            Self::Closest(reference) => reference.options(),
            Self::Ground(Ground::Mesh(mesh, _)) => mesh.options(),
            Self::Ground(Ground::Raster(_, options)) => *options,
        }
    }
}

pub struct Accumulator {
    options: DeviationOptions,
    pub statistics: Statistics,
    rows: u64,
    skipped: u64,
    boundary: u64,
    /// The finite points with no ground below or above them.
    outside: u64,
    wrong_side: u64,
    faces: u64,
    /// Whether the search over the faces has given up.
    is_unproven: bool,
    extreme_places: [Option<[f64; 3]>; 2],
    sample: Option<ValueSample>,
}

impl Accumulator {
    pub fn new(options: DeviationOptions) -> Self {
        let statistics = Statistics::with_tolerance(options.tolerance);
        let worst = options.tolerance.map_or(Worst::Farthest, Worst::Outside);
        let sample = options.report.then(|| ValueSample::new(worst));
        Self {
            options,
            statistics,
            rows: 0,
            skipped: 0,
            boundary: 0,
            outside: 0,
            wrong_side: 0,
            faces: 0,
            is_unproven: false,
            extreme_places: [None; 2],
            sample,
        }
    }

    /// The distances of the next points, with their `details` if those are wanted.
    pub fn measure(
        &mut self,
        target: &Target<'_>,
        points: Points<'_>,
        details: bool,
    ) -> Result<(Vec<f64>, Details), Error> {
        let (mut distances, details) = match target {
            Target::Closest(reference) => self.query(*reference, points, details)?,
            Target::Ground(ground) => self.heights(ground, points, details)?,
        };
        if self.options.flip && self.options.sign != Sign::None {
            // Zero stays positive, and NaN keeps its bits.
            distances.iter_mut().filter(|distance| distance.abs() > 0.0).for_each(|d| *d = -*d);
        }
        self.add(points, &distances, target.options())?;
        Ok((distances, details))
    }

    /// Adds the next points, whose distances are known.
    pub fn add(
        &mut self,
        points: Points<'_>,
        distances: &[f64],
        index_options: IndexOptions,
    ) -> Result<(), Error> {
        self.statistics.add_for_job(distances, index_options)?;
        self.rows += points.len() as u64;
        self.skipped += (0..points.len()).filter(|&row| !points.at(row).is_finite()).count() as u64;
        self.sample.iter_mut().for_each(|sample| sample.add(points, distances));
        Ok(())
    }

    /// Adds so many faces between the points. The `stretch` has brought them to where they are measured.
    pub fn add_faces(&mut self, count: usize, sums: FaceSums, faces: &Faces<'_>, stretch: Stretch) {
        self.statistics.add_faces(sums);
        (self.faces, self.is_unproven) = (count as u64, faces.warning.is_some());
        if let Some(ends) = faces.extremes.ends() {
            self.extreme_places = ends.map(|(_, at)| Some(stretch.undo(at.to_array())));
            self.sample.iter_mut().for_each(|sample| sample.add_between(&ends));
        }
    }

    /// Takes points that are on the wrong side of a wall from those within the tolerance.
    pub fn count_as_out(&mut self, [below, above]: [u64; 2]) {
        self.statistics.count_as_out([below, above]);
        self.wrong_side = below + above;
    }

    /// The points that have no value, and so are not within the tolerance.
    pub fn unmeasured(&self) -> u64 {
        let excluded = self.boundary + if self.options.exclude_boundary { self.outside } else { 0 };
        self.rows - self.skipped - excluded - self.statistics.count()
    }

    /// Whether there were points, and none of them was over the ground.
    pub fn misses_all(&self) -> bool {
        self.outside > 0
            && self.outside + self.skipped == self.rows
            && self.statistics.min().is_nan()
    }

    fn heights(
        &mut self,
        ground: &Ground<'_>,
        points: Points<'_>,
        details: bool,
    ) -> Result<(Vec<f64>, Details), Error> {
        let (mut heights, mut details) = ground.heights(points, details)?;
        let limit = self.options.max_distance.unwrap_or(f64::INFINITY);
        for (row, height) in heights.iter_mut().enumerate() {
            self.outside += u64::from(height.is_nan() && points.at(row).is_finite());
            if height.abs() > limit {
                *height = f64::NAN;
                details.closest.get_mut(row).into_iter().for_each(|place| *place = [f64::NAN; 3]);
                details.element.get_mut(row).into_iter().for_each(|face| *face = -1);
            } else if self.options.sign == Sign::None {
                *height = height.abs();
            }
        }
        Ok((heights, details))
    }

    fn query(
        &mut self,
        reference: Reference<'_>,
        points: Points<'_>,
        details: bool,
    ) -> Result<(Vec<f64>, Details), Error> {
        let DeviationOptions { sign, max_distance, exclude_boundary, .. } = self.options;
        let of_mesh = DistanceOptions { sign, max_distance };
        let of_cloud = self.options.of_cloud();
        Ok(match reference {
            Reference::Mesh(mesh) if details || exclude_boundary => {
                let mut found = mesh.closest(points, of_mesh)?;
                for row in
                    (0..points.len()).filter(|&row| exclude_boundary && found.on_boundary[row])
                {
                    found.distance[row] = f64::NAN;
                    found.point[row] = [f64::NAN; 3];
                    found.face[row] = -1;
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

    /// The result but for its rows. With no `reference`, the distances were to a cloud or a raster.
    pub fn finish(
        self,
        reference: Option<Reference<'_>>,
        device: Device,
        unit: Option<Unit>,
    ) -> Deviation {
        let Self { statistics, skipped, options, .. } = self;
        let (boundary, outside) = match options.exclude_boundary {
            true => (self.boundary + self.outside, 0),
            false => (0, self.outside),
        };
        let beyond = self.rows - skipped - boundary - outside - statistics.count();
        let mut summary = DistanceReport {
            check: Check::new(&statistics, beyond + outside, options.require)
                .map(|check| check.unless_most_are_unmeasured(skipped + boundary)),
            wrong_side: self.wrong_side,
            faces: self.faces,
            area_share: statistics.area_share(),
            min_at: self.extreme_places[0],
            max_at: self.extreme_places[1],
            statistics,
            skipped,
            beyond,
            outside,
            boundary,
            other_classes: 0,
            device,
            sign: Sign::None,
            sign_summary: "unsigned".into(),
            mesh: None,
            reference_points: None,
            unit,
            tessellation: None,
            warnings: Vec::new(),
        };
        if let Some(check) = summary.check.as_mut().filter(|_| self.is_unproven) {
            let ends = [summary.statistics.min(), summary.statistics.max()];
            if check.passed == Some(false) && ends.iter().all(|&end| check.tolerance.contains(end))
            {
                check.cause.get_or_insert("parts of the faces could not be shown to be within it");
            }
        }
        if options.vertical && options.sign != Sign::None {
            (summary.sign, summary.sign_summary) =
                (Sign::Auto, "positive above the reference".into());
        }
        match reference {
            Some(Reference::Mesh(mesh)) => {
                if !options.vertical {
                    summary.sign = mesh.sign_rule(options.sign);
                    summary.sign_summary = mesh.sign_summary(options.sign);
                }
                summary.mesh = Some(mesh.outline().clone());
            }
            Some(Reference::Cloud(cloud)) => summary.reference_points = Some(cloud.finite() as u64),
            None => {}
        }
        let report = self.sample.map(|sample| page::of(&summary, &options, sample));
        Deviation { distance: Vec::new(), summary, report }
    }
}
