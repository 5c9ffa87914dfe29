//! Reads a whole scan, with what is known of its scanners.

use super::{InspectOptions, MIN_POINTS};
use crate::base::{Error, Vec3, memory};
use crate::device::in_chunks;
use crate::files::Transform;
use crate::index::{DistanceOptions, MeshIndex, Sign};
use crate::pipeline::{Input, Pipeline};
use crate::scan::Hint;
use crate::scan::sight::Station;
use crate::statistics::Tolerance;
use crate::tasks::align;

/// All the rows of a scan.
pub struct Scan {
    pub points: Vec<Vec3>,
    pub hints: Vec<Hint>,
    /// Where the scanners stood.
    pub viewpoints: Vec<Vec3>,
    /// The viewpoint of each row, if they say.
    owners: Vec<u32>,
    /// Whether each row lies on a part that was left out. It is empty if none was.
    pub is_left_out: Vec<bool>,
}

impl Scan {
    pub fn stations(&self) -> Vec<Station> {
        let mut stations: Vec<Station> = self.viewpoints.iter().copied().map(Station::at).collect();
        for (&point, &owner) in self.points.iter().zip(&self.owners) {
            stations.get_mut(owner as usize).into_iter().for_each(|station| station.saw(point));
        }
        stations
    }

    /// Notes the rows that are off the `chosen` parts, and lie on another of the `whole` model.
    pub fn leave_out(
        &mut self,
        whole: &MeshIndex,
        chosen: &MeshIndex,
        tolerance: Tolerance,
    ) -> Result<(), Error> {
        let options = DistanceOptions::default().sign(Sign::None);
        self.is_left_out = memory::rows(self.points.len(), 1)?;
        in_chunks(self.points.len(), |rows| {
            let points = Vec3::as_rows(&self.points[rows]);
            let nearest = whole.distance(points, options.max_distance(tolerance.thin_wall()))?;
            let is_anothers =
                |(any, own): (f64, f64)| own > 0.25 * tolerance.half_width() && any < 0.5 * own;
            let distances = nearest.into_iter().zip(chosen.distance(points, options)?);
            self.is_left_out.extend(distances.map(is_anothers));
            Ok(chosen.device())
        })?;
        Ok(())
    }

    pub fn transform(&mut self, transform: &Transform) {
        for (point, hint) in self.points.iter_mut().zip(&mut self.hints) {
            (*point, *hint) = align::moved((*point, *hint), transform);
        }
        self.viewpoints.iter_mut().for_each(|at| *at = transform.apply(at.to_array()).into());
    }
}

/// In the scan's stored coordinates.
pub fn load(
    pipeline: &mut Pipeline,
    input: &Input<'_>,
    options: &InspectOptions,
) -> Result<Scan, Error> {
    let mut source = pipeline.source(&input.clone().unstretched())?;
    source.keep_scans();
    let mut viewpoints: Vec<Vec3> = options.viewpoints.iter().map(|&place| place.into()).collect();
    let (mut points, mut hints) = (Vec::new(), Vec::new());
    pipeline.drain_hinted(&mut source, |part, hint| {
        memory::grow(&mut points, part.len())?;
        memory::grow(&mut hints, part.len())?;
        points.extend((0..part.len()).map(|row| part.at(row)));
        hints.extend((0..part.len()).map(|row| match viewpoints[..] {
            [] => hint(row),
            [only] => Hint::towards(only - part.at(row)),
            _ => Hint::default(),
        }));
        Ok(())
    })?;
    let count = points.iter().filter(|point| point.is_finite()).count();
    if count < MIN_POINTS {
        return Err(input.blame(Error::Unfit(format!(
            "the scan has too few points to show a surface: {count}, where an inspection needs \
             {MIN_POINTS} at the very least"
        ))));
    }
    let mut owners = Vec::new();
    if viewpoints.is_empty() {
        viewpoints.extend(source.scanners().places());
        owners = source.frame().scanners.owners();
    }
    Ok(Scan { points, hints, viewpoints, owners, is_left_out: Vec::new() })
}
