//! What the faces of a measured mesh add to its vertices: the extremes, and the area that is within
//! the tolerance.

mod bounded;
mod pieces;
mod sampled;

use nearfield_core::geometry::{Motion, Triangle, Vec3};
use nearfield_core::mesh::surface::Surface;

use super::DeviationOptions;
use super::accumulator::{Accumulator, Target};
use crate::base::{Bounds, Error, Points, progress};
use crate::index::{DistanceOptions, MeshIndex, Reference, Sign, area};
use crate::statistics::FaceSums;
use crate::statistics::numbers::{exact, rounded};

/// The points from which the share of the area is estimated.
const AREA_SAMPLES: usize = 1 << 17;
/// The points of a reference that are measured against the faces at once.
const CHUNK_POINTS: usize = 1 << 18;

/// The lowest and the highest value so far, with their places.
#[derive(Clone, Copy, Default)]
pub struct Extremes {
    ends: Option<[(f64, Vec3); 2]>,
    /// What rounding may do to a value. A point within a face is rounded off it, so one that is
    /// beyond the ends by less does not count.
    rounding: f64,
    /// Whether some point is beyond the cut-off, or has no height.
    has_unmeasured: bool,
}

impl Extremes {
    fn add_all(&mut self, points: Points<'_>, values: &[f64]) {
        values.iter().enumerate().for_each(|(row, &value)| self.add(points.at(row), value));
    }

    fn add(&mut self, point: Vec3, value: f64) {
        if value.is_nan() {
            return;
        }
        let value = if value.abs() <= self.rounding { 0.0 } else { value };
        let [low, high] = self.ends.get_or_insert([(value, point); 2]);
        if value < low.0 - self.rounding {
            *low = (value, point);
        } else if value > high.0 + self.rounding {
            *high = (value, point);
        }
    }

    /// NaN if there is none.
    fn values(&self) -> [f64; 2] {
        self.ends.map_or([f64::NAN; 2], |ends| ends.map(|end| end.0))
    }

    /// The lowest and the highest value, each with its place.
    pub fn ends(&self) -> Option<[(f64, Vec3); 2]> {
        self.ends
    }
}

/// What rounding may do to the distance of a point within these bounds.
fn rounding(bounds: Bounds) -> f64 {
    16.0 * f64::EPSILON * bounds.min.max_abs().max(bounds.max.max_abs())
}

/// The point of a shape that is farthest from another, on either side.
#[derive(Clone, Copy)]
pub struct Farthest {
    pub point: Vec3,
    pub distance: f64,
    /// No point is farther than this.
    pub bound: f64,
}

impl Farthest {
    /// Improves on a point of a mesh that is known.
    pub fn over_faces(self, mesh: &Surface, other: Reference<'_>) -> Result<Self, Error> {
        let ends = Some([(self.distance, self.point); 2]);
        let rounding = rounding(mesh.bounds.union(other.bounds()?));
        let mut extremes = Extremes { ends, rounding, has_unmeasured: false };
        let options = DeviationOptions::default().sign(Sign::None);
        let doubt = bounded::Search::new(other, &options, &mut extremes).run(&mesh.triangles)?;
        let (distance, point) = extremes.ends.map_or((self.distance, self.point), |ends| ends[1]);
        let bound = doubt.map_or(distance * (1.0 + bounded::ACCURACY) + rounding, |ends| ends[1]);
        Ok(Self { point, distance, bound })
    }
}

/// What the stream of a mesh's vertices has shown.
#[derive(Default)]
pub struct Vertices {
    pub extremes: Extremes,
    /// For each, whether it is withheld or not finite.
    pub is_skipped: Vec<bool>,
}

impl Vertices {
    pub fn add(&mut self, points: Points<'_>, values: &[f64]) {
        self.extremes.add_all(points, values);
        self.is_skipped.extend((0..points.len()).map(|row| !points.at(row).is_finite()));
    }
}

/// The measuring of a mesh's faces.
pub struct Faces<'a> {
    pub target: &'a Target<'a>,
    pub options: DeviationOptions,
    /// At first those of the vertices.
    pub extremes: Extremes,
    /// Why the extremes are not sure, if they are not.
    pub warning: Option<String>,
}

impl Faces<'_> {
    pub fn run(&mut self, mesh: &MeshIndex) -> Result<FaceSums, Error> {
        let (surface, options) = (&**mesh.surface(), self.options.report(false));
        let mut bounds = surface.bounds;
        if let Target::Closest(reference) = self.target {
            bounds = bounds.union(reference.bounds()?);
        }
        self.extremes.rounding = rounding(bounds);
        let mut doubt = None;
        match self.target {
            Target::Closest(reference) if options.plane.is_none() => {
                self.find_nearest(mesh, *reference)?;
                // No bound says where a sign jumps, or where the excluded points end.
                let is_open = matches!(reference, Reference::Mesh(mesh) if !mesh.outline().closed);
                if bounded::signs_may_jump(*reference, options.sign)
                    || (options.exclude_boundary && is_open)
                {
                    self.search_by_samples(surface)?;
                }
                doubt = bounded::Search::new(*reference, &options, &mut self.extremes)
                    .run(&surface.triangles)?;
            }
            Target::Closest(reference) => {
                self.find_nearest(mesh, *reference)?;
                self.search_by_samples(surface)?;
            }
            Target::Ground(ground) => {
                self.measure_over(mesh, ground)?;
                self.search_by_samples(surface)?;
            }
        }
        self.warning = doubt.map(|ends| {
            let [low, high] = ends.map(|end| exact(rounded(end, 3)));
            format!(
                "parts of the faces could only be shown to lie between {low} and {high}; they are \
                 not within a tolerance that is narrower"
            )
        });
        self.sum_up(surface, doubt)
    }

    /// Adds the values of some points to the extremes.
    fn measure(&mut self, points: &[Vec3]) -> Result<Vec<f64>, Error> {
        let mut accumulator = Accumulator::new(self.options.report(false));
        let points = Vec3::as_rows(points).into();
        let values = accumulator.measure(self.target, points, false)?.0;
        self.extremes.add_all(points, &values);
        self.extremes.has_unmeasured |= accumulator.unmeasured() > 0;
        Ok(values)
    }

    /// Measures the point that is nearest to the reference, unless the values reach zero already.
    fn find_nearest(&mut self, mesh: &MeshIndex, reference: Reference<'_>) -> Result<(), Error> {
        let [min, max] = self.extremes.values();
        if min <= 0.0 && max >= 0.0 {
            return Ok(());
        }
        let mut nearest = (f64::INFINITY, Vec3::ZERO);
        match reference {
            Reference::Mesh(reference) => {
                let found = reference.between_surfaces(mesh, &[Motion::IDENTITY])?[0];
                nearest = (found.distance, found.other_point.into());
            }
            Reference::Cloud(cloud) => {
                for points in cloud.points()?.chunks(CHUNK_POINTS) {
                    progress::report()?;
                    let options =
                        DistanceOptions::default().sign(Sign::None).max_distance(nearest.0);
                    let found = mesh.nearest(Vec3::as_rows(points).into(), options, true)?;
                    for (row, &distance) in found.distance.iter().enumerate() {
                        if distance < nearest.0 {
                            let face: &Triangle =
                                &mesh.surface().triangles[found.face[row] as usize];
                            let feature = face.closest(points[row]).feature;
                            nearest = (distance, face.closest_point(points[row], feature).0);
                        }
                    }
                }
            }
        }
        self.measure(&[nearest.1]).map(drop)
    }

    /// The area is only sampled if some point is not within the tolerance. `doubt` is a range of
    /// values that were not ruled out.
    fn sum_up(&mut self, surface: &Surface, doubt: Option<[f64; 2]>) -> Result<FaceSums, Error> {
        let [min, max] = self.extremes.values();
        let area = surface.triangles.iter().map(Triangle::area).sum();
        let mut sums = FaceSums { min, max, area, area_out: 0.0 };
        let Some(tolerance) = self.options.tolerance else { return Ok(sums) };
        let [low, high] = doubt.unwrap_or_default();
        let ends = [
            if low < 0.0 { low.min(min) } else { min },
            if high > 0.0 { high.max(max) } else { max },
        ];
        if !self.extremes.has_unmeasured && ends.iter().all(|&end| tolerance.contains(end)) {
            return Ok(sums);
        }
        if area > 0.0 {
            let points = Vec::from_iter(area::spread(surface, AREA_SAMPLES)?);
            let mut samples = Accumulator::new(self.options.report(false));
            let values = samples.measure(self.target, Vec3::as_rows(&points).into(), false)?.0;
            let is_out = |value: &&f64| tolerance.excess(**value) > self.extremes.rounding;
            let out = values.iter().filter(is_out).count() as u64 + samples.unmeasured();
            let counted = samples.statistics.count() + samples.unmeasured();
            [sums.area, sums.area_out] =
                [counted, out].map(|count| area * (count as f64 / AREA_SAMPLES as f64));
        }
        Ok(FaceSums { area_out: sums.area_out.max(f64::MIN_POSITIVE), ..sums })
    }
}
