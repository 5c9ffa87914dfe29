//! Reads a whole scan, with what is known of its scanners.

use super::{InspectOptions, MIN_POINTS};
use crate::base::{Error, Vec3, memory};
use crate::files::Transform;
use crate::pipeline::{Input, Pipeline};
use crate::scan::Hint;
use crate::scan::sight::Station;
use crate::tasks::align;

/// All the rows of a scan.
pub struct Scan {
    pub points: Vec<Vec3>,
    pub hints: Vec<Hint>,
    /// Where the scanners stood.
    pub viewpoints: Vec<Vec3>,
    /// The viewpoint of each row, if they say.
    owners: Vec<u32>,
}

impl Scan {
    pub fn stations(&self) -> Vec<Station> {
        let mut stations: Vec<Station> = self.viewpoints.iter().copied().map(Station::at).collect();
        for (&point, &owner) in self.points.iter().zip(&self.owners) {
            stations.get_mut(owner as usize).into_iter().for_each(|station| station.saw(point));
        }
        stations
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
    Ok(Scan { points, hints, viewpoints, owners })
}
