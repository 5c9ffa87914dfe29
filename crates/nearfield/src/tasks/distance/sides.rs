//! Finds the points that are within the tolerance only of the far side of a thin wall.
//!
//! Their sides are judged from a sample that depends only on where the points are. So the count is
//! the same in any chunks, and for any tiles.

use nearfield_core::backend::Found;
use nearfield_core::geometry::Motion;
use nearfield_core::mesh::surface::Need;

use super::{DeviationOptions, declare};
use crate::base::{Error, Points, Vec3, progress};
use crate::index::{DistanceOptions, MeshIndex, Reference, Sign, area};
use crate::pipeline::{Input, Pipeline};
use crate::scan::orientation::Patches;
use crate::scan::sample::PlaceSample;
use crate::scan::sides::{Contact, Sides, opposite_faces};
use crate::scan::surfels::Surfels;
use crate::scan::voxels::scattered;
use crate::statistics::Tolerance;

const PROBES: usize = 4096;

/// Whether any of some points is near a wall that is no thicker than `reach`.
fn touches_thin_wall(
    mesh: &MeshIndex,
    points: &[Vec3],
    near: f64,
    reach: f64,
) -> Result<bool, Error> {
    let near = DistanceOptions { sign: Sign::None, max_distance: Some(near) };
    let found = mesh.nearest(Vec3::as_rows(points).into(), near, true)?;
    let opposite = opposite_faces(mesh, points, &Contact::all(mesh, points, &found)?, reach)?;
    let fronts = mesh.fronts();
    let is_across = |(row, &face): (usize, &u32)| {
        let own = fronts.get(found.face[row] as usize);
        fronts.get(face as usize).zip(own).is_some_and(|(other, own)| own.dot(*other) < -0.5)
    };
    Ok(opposite.face.iter().enumerate().any(is_across))
}

/// Whether a mesh has a wall that is thin for the tolerance.
pub fn has_thin_walls(mesh: &MeshIndex, tolerance: Tolerance) -> Result<bool, Error> {
    let faces = scattered(&mesh.surface().triangles, PROBES / 2);
    let mut points: Vec<Vec3> = faces.iter().map(|face| face.at(1.0 / 3.0, 1.0 / 3.0)).collect();
    points.extend(area::spread(mesh.surface(), PROBES / 2).into_iter().flatten());
    let reach = tolerance.thin_wall();
    Ok(reach > 0.0 && touches_thin_wall(mesh, &points, reach, reach)?)
}

/// The sides of a scan of which some points are on the wrong one.
pub struct WrongSides<'a> {
    mesh: &'a MeshIndex,
    options: DeviationOptions,
    tolerance: Tolerance,
    surfels: Surfels,
    sides: Sides,
}

impl<'a> WrongSides<'a> {
    /// `None` if the sample shows no such point.
    pub fn find(
        sample: PlaceSample,
        mesh: &'a MeshIndex,
        options: DeviationOptions,
    ) -> Result<Option<Self>, Error> {
        let Some(tolerance) = options.tolerance else { return Ok(None) };
        let (points, hints) = sample.into_parts();
        let reach = tolerance.thin_wall();
        if !touches_thin_wall(
            mesh,
            &points[..points.len().min(2 * PROBES)],
            tolerance.reach(),
            reach,
        )? {
            return Ok(None);
        }
        let distances =
            Reference::Mesh(mesh).distances(Vec3::as_rows(&points).into(), Some(reach))?;
        let near = points.into_iter().zip(hints).zip(distances).filter(|row| !row.1.is_nan());
        let (points, hints): (Vec<_>, Vec<_>) = near.map(|row| row.0).unzip();
        let surfels = Surfels::new(&points, points.len(), mesh.options())?;
        let hints: Vec<_> = surfels.rows.iter().map(|&row| hints[row as usize]).collect();
        let sides = Sides::new(
            (&surfels, &Patches::new(&surfels)?),
            &hints,
            Motion::IDENTITY,
            mesh,
            reach,
        )?;
        let found = Self { mesh, options, tolerance, surfels, sides };
        Ok((found.count(Vec3::as_rows(&points).into())? != [0; 2]).then_some(found))
    }

    /// Of the points that count as within, those that are below and above on their own side.
    fn count(&self, points: Points<'_>) -> Result<[u64; 2], Error> {
        let DeviationOptions { sign, max_distance, flip, exclude_boundary, .. } = self.options;
        let all = self.mesh.nearest(points, DistanceOptions { sign, max_distance }, true)?;
        let surface = self.mesh.prepared(Need::Normals);
        let flipped = |distance: f64| if flip && sign != Sign::None { -distance } else { distance };
        let is_within = |&row: &usize| {
            let face = all.face[row];
            let feature = || surface.triangles[face as usize].closest(points.at(row)).feature;
            self.tolerance.contains(flipped(all.distance[row]))
                && !(exclude_boundary && surface.normals().is_on_boundary(face, feature()))
        };
        let of_row = |row: usize| (points.at(row), (all.distance[row], all.face[row]));
        let (within, (distance, face)): (Vec<_>, _) =
            (0..points.len()).filter(is_within).map(of_row).unzip();
        let mut found = Found { distance, face };
        let nearest = self.surfels.nearest(&within)?;
        let mut counts = [0; 2];
        for row in self.sides.correct((&self.surfels, self.mesh), &within, &nearest, &mut found)? {
            let own = match sign {
                Sign::None => found.distance[row].abs(),
                Sign::Normal if surface.pieces().inside_out => flipped(-found.distance[row]),
                _ => flipped(found.distance[row]),
            };
            counts[0] += u64::from(own < self.tolerance.lower);
            counts[1] += u64::from(own > self.tolerance.upper);
        }
        Ok(counts)
    }

    /// As [`count`](Self::count), by one more pass over a cloud.
    pub fn count_all(&self, pipeline: &mut Pipeline, cloud: &Input<'_>) -> Result<[u64; 2], Error> {
        let mut counts = [0; 2];
        let mut source = pipeline.source(cloud)?;
        let mut add = |points: Points<'_>| {
            let [below, above] = self.count(points)?;
            counts = [counts[0] + below, counts[1] + above];
            Ok((Vec::new(), self.mesh.device()))
        };
        progress::uncounted(|| pipeline.stream(&mut source, None, |stream| stream.each(&mut add)))?;
        Ok(counts)
    }
}

/// For a cloud in many tiles: whether the reference has a wall that is thin for the tolerance.
pub fn needs_sides(
    pipeline: &mut Pipeline,
    reference: Input<'_>,
    options: &DeviationOptions,
) -> Result<bool, Error> {
    match (pipeline.index(&reference)?.0.reference(), options.tolerance) {
        (Reference::Mesh(mesh), Some(tolerance)) => has_thin_walls(mesh, tolerance),
        _ => Ok(false),
    }
}

/// The sample of a tile, as points and the directions from which they were seen. That of several
/// samples together, given as a cloud with those normals, is the sample of their tiles.
pub fn sample_sides(
    pipeline: &mut Pipeline,
    cloud: Input<'_>,
) -> Result<[Vec<[f64; 3]>; 2], Error> {
    let (points, hints) = sample_of(pipeline, &cloud)?.into_parts();
    let directions = hints.into_iter().map(|hint| hint.0.map(f64::from));
    Ok([Vec3::as_rows(&points).to_vec(), directions.collect()])
}

fn sample_of(pipeline: &mut Pipeline, cloud: &Input<'_>) -> Result<PlaceSample, Error> {
    let mut source = pipeline.source(cloud)?;
    source.keep_sample();
    pipeline.drain(&mut source, |_| Ok(()))?;
    Ok(source.take_sample().unwrap_or_default())
}

/// The points of a tile that are below and above on their own side, though within on the nearest.
pub fn count_wrong_sides(
    pipeline: &mut Pipeline,
    [cloud, reference, sample]: [Input<'_>; 3],
    options: &DeviationOptions,
) -> Result<[u64; 2], Error> {
    let [cloud, reference] = declare(pipeline, cloud, reference)?;
    let sample = sample_of(pipeline, &sample)?;
    let (index, _) = pipeline.index(&reference)?;
    let Reference::Mesh(mesh) = index.reference() else { return Ok([0; 2]) };
    let found = WrongSides::find(sample, mesh, *options)?;
    found.map_or(Ok([0; 2]), |found| found.count_all(pipeline, &cloud))
}
