//! Finds the points that stand where a scanner saw through.
//!
//! A point has moved if the ball of radius `room` about it was empty: the scan has no point in it,
//! rays on all sides of its centre went on past it, and none ended before its rim. The rim keeps a
//! floor at a grazing angle, since the rays to the rim's lower half ended on the floor before it.

mod rays;
mod splats;

use std::f64::consts::FRAC_1_SQRT_2;

use super::Fate;
use crate::base::{Error, Points, Vec3, memory, progress};
use crate::device::{IndexOptions, in_chunks};
use crate::index::{CloudIndex, Reference};
use crate::pipeline::{Frame, Input, Pipeline};
use rays::Rays;
use splats::{Discs, Splats};

/// Rays that pass no nearer than so many times `room` may have missed a pole, and show nothing.
const MAX_MISS: f64 = 2.0;
/// The places on the rim that must be in the field of view. Dropouts may take the others.
const MIN_SEEN: usize = 6;
/// Each with its opposite.
const RIM: [[f64; 2]; 4] =
    [[1.0, 0.0], [0.0, 1.0], [FRAC_1_SQRT_2, FRAC_1_SQRT_2], [FRAC_1_SQRT_2, -FRAC_1_SQRT_2]];

/// What a scanner saw in one direction.
#[derive(Clone, Copy)]
struct Sighting {
    /// The range of the nearest surface around that direction.
    range: f64,
    /// The angle to the nearest ray.
    miss: f64,
}

/// A station, and how far it saw in each direction.
pub struct Scanner {
    place: Vec3,
    view: View,
}

enum View {
    /// Its own points are known.
    Rays(Box<Rays>),
    /// They are merged with those of others.
    Splats(Splats),
}

impl Scanner {
    /// Those of a reference. `viewpoints` overrule its frame.
    pub fn all_of(
        scan: &CloudIndex,
        frame: &Frame,
        viewpoints: &[[f64; 3]],
    ) -> Result<Vec<Self>, Error> {
        let (points, options) = (scan.points()?, scan.options());
        let declared = Vec::from_iter(frame.scanners.places());
        let given = viewpoints.iter().map(|&place| Vec3::from(frame.stretch.apply(place)));
        let places = if viewpoints.is_empty() { declared.clone() } else { given.collect() };
        if places.is_empty() {
            return Err(Error::Unfit(
                "`moving` needs the position of the reference's scanner, which it does not declare; \
                 give it as `viewpoint`"
                    .into(),
            ));
        }
        let owners = frame.scanners.owners();
        if viewpoints.is_empty() && owners.len() == points.len() {
            let of_station = |(station, &place): (usize, &Vec3)| {
                Self::new(place, &own_points(points, &owners, station)?, options)
            };
            return places.iter().enumerate().map(of_station).collect();
        }
        if places.len() == 1 && declared.len() <= 1 && owners.is_empty() {
            return Ok(vec![Self::new(places[0], points, options)?]);
        }
        let discs = Discs::new(points, options)?;
        let merged = |place| Ok(Self { place, view: View::Splats(Splats::new(&discs, place)?) });
        places.into_iter().map(merged).collect()
    }

    fn new(place: Vec3, points: &[Vec3], options: IndexOptions) -> Result<Self, Error> {
        Ok(Self { place, view: View::Rays(Rays::new(place, points, options)?.into()) })
    }

    /// `None` for a direction in which it has no return, or none on some side.
    fn look(&self, directions: &[Vec3]) -> Result<Vec<Option<Sighting>>, Error> {
        match &self.view {
            View::Rays(rays) => rays.look(directions),
            View::Splats(splats) => splats.look(directions),
        }
    }

    /// Those of some `rows` that it saw through. The scan has no point within `room` of them.
    pub fn sees_through(
        &self,
        points: Points<'_>,
        rows: &[usize],
        room: f64,
    ) -> Result<Vec<usize>, Error> {
        let mut found = Vec::new();
        for rows in rows.chunks(1 << 13) {
            progress::report()?;
            let ray = |&row: &usize| (row, points.at(row) - self.place);
            let mut rays = Vec::from_iter(rows.iter().map(ray).filter(|ray| ray.1.length() > room));
            let directions = Vec::from_iter(rays.iter().map(|ray| ray.1.unit_or_zero()));
            let mut sightings = self.look(&directions)?.into_iter();
            rays.retain(|(_, ray)| {
                sightings.next().flatten().is_some_and(|Sighting { range, miss }| {
                    range > ray.length() + room && miss * ray.length() <= MAX_MISS * room
                })
            });

            let rim = |&(_, ray): &(usize, Vec3)| {
                let u = ray.unit_or_zero().perpendicular().unit_or_zero() * room;
                let v = ray.unit_or_zero().cross(u);
                RIM.map(|[a, b]| [ray + u * a + v * b, ray - u * a - v * b].map(Vec3::unit_or_zero))
            };
            let sightings = self.look(Vec::from_iter(rays.iter().flat_map(rim)).as_flattened())?;
            for ((row, ray), rim) in rays.into_iter().zip(sightings.chunks(2 * RIM.len())) {
                let mut seen = rim.iter().flatten();
                if seen.clone().count() >= MIN_SEEN && seen.all(|own| own.range > ray.length()) {
                    memory::push(&mut found, row);
                }
            }
        }
        Ok(found)
    }
}

fn own_points(points: &[Vec3], owners: &[u32], station: usize) -> Result<Vec<Vec3>, Error> {
    let own = points.iter().zip(owners).filter(|(_, owner)| **owner as usize == station);
    let mut kept = memory::rows(own.clone().count(), 1)?;
    kept.extend(own.map(|(&point, _)| point));
    Ok(kept)
}

/// A cloud whose points say from which of several stations they were seen.
pub struct Stations {
    points: Vec<Vec3>,
    owners: Vec<u32>,
    places: Vec<Vec3>,
}

impl Stations {
    /// Refuses a cloud that does not declare several.
    pub fn read(pipeline: &mut Pipeline, cloud: &Input<'_>) -> Result<(Self, Frame), Error> {
        let (points, frame) = pipeline.with_points(cloud, true, |points| {
            let mut all = memory::rows(points.len(), 1)?;
            all.extend((0..points.len()).map(|row| points.at(row)));
            Ok(all)
        })?;
        let owners = frame.scanners.owners();
        let places = Vec::from_iter(frame.scanners.places());
        let lack = match places.len() {
            0 => "declares no scanner's position",
            1 => "has only one station",
            _ if owners.len() != points.len() => {
                "lacks the attribute `scan`, which tells them apart"
            }
            _ => return Ok((Self { points, owners, places }, frame)),
        };
        Err(cloud.refuse(format!(
            "`moving` needs a `reference`, or a cloud of several stations as in E57 or PTX, but this {lack}"
        )))
    }

    pub fn points(&self) -> Points<'_> {
        Vec3::as_rows(&self.points).into()
    }

    /// Changes the fates of the points that another station saw through. Every point bears witness,
    /// whatever its own fate, and one station at a time is in memory.
    pub fn drop_moving(
        &self,
        fates: &mut [Fate],
        room: f64,
        options: IndexOptions,
    ) -> Result<(), Error> {
        for (station, &place) in self.places.iter().enumerate() {
            progress::start_pass(0.1 + 0.4 * (station + 1) as f64 / self.places.len() as f64);
            let own = own_points(&self.points, &self.owners, station)?;
            let scanner = Scanner::new(place, &own, options)?;
            let scan = CloudIndex::with_options(Vec3::as_rows(&own), options)?;
            drop(own);
            in_chunks(fates.len(), |rows| {
                let is_open =
                    |&row: &usize| fates[row] == Fate::Kept && self.owners[row] as usize != station;
                let open = Vec::from_iter(rows.filter(is_open));
                let apart = apart_from(Reference::Cloud(&scan), self.points(), open, room)?;
                for row in scanner.sees_through(self.points(), &apart, room)? {
                    fates[row] = Fate::Moving;
                }
                Ok(scan.device())
            })?;
        }
        Ok(())
    }
}

/// Those of some `rows` that are farther than `room` from every point of a scan.
pub fn apart_from(
    scan: Reference<'_>,
    points: Points<'_>,
    mut rows: Vec<usize>,
    room: f64,
) -> Result<Vec<usize>, Error> {
    let places = Vec::from_iter(rows.iter().map(|&row| points.at(row).to_array()));
    let mut gaps = scan.distances((&places).into(), Some(room))?.into_iter();
    rows.retain(|_| gaps.next().is_some_and(f64::is_nan));
    Ok(rows)
}
