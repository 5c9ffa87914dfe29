//! Poses that may fit better than a good one, which a coarse search cannot tell from it: those on
//! the other skin of a thin wall, and those that a near symmetry gives.

use std::f64::consts::TAU;

use nearfield_core::backend::NO_FACE;
use nearfield_core::geometry::{Motion, Vec3};

use super::eigen::eigen;
use crate::base::{Error, median};
use crate::index::{DistanceOptions, MeshIndex, Reference};
use crate::scan::centroid;
use crate::scan::sides::{Contact, opposite_faces};
use crate::scan::surfels::Spread;
use crate::scan::voxels::scattered;

/// The places along a sweep.
const SWEEP_STEPS: usize = 720;
/// The inliers that must stay on the reference along it, and the outliers that may come onto it.
const SWEPT_POINTS: [usize; 2] = [48, 384];
const PEAKS: usize = 3;

/// The principal axes of some vectors about the origin, least first.
pub fn principal_axes(vectors: impl Iterator<Item = Vec3>) -> [Vec3; 3] {
    let add = |[x, y, z]: [Vec3; 3], own: Vec3| [x + own * own.x, y + own * own.y, z + own * own.z];
    eigen(vectors.fold([Vec3::ZERO; 3], add).map(Vec3::to_array)).map(|axis| axis.1.into())
}

/// A turn about a line through `centre` along a unit vector.
fn turning(centre: Vec3, axis: Vec3, angle: f64) -> Motion {
    let (sine, cosine) = libm::sincos(angle);
    let row =
        |own: Vec3| own * cosine - axis.cross(own) * sine + axis * (axis.dot(own) * (1.0 - cosine));
    let turn = Motion { rows: Vec3::AXES.map(row), shift: Vec3::ZERO };
    Motion { shift: centre - turn.turn(centre), ..turn }
}

/// The half turns about the principal axes of a shape's points. Its mirror-like symmetries are
/// near these.
pub fn half_turns(points: &[Vec3]) -> [Motion; 3] {
    let centre = centroid(points);
    principal_axes(points.iter().map(|&point| point - centre))
        .map(|axis| turning(centre, axis, 0.5 * TAU))
}

/// Motions that lay one flat outline on another, either way up and at every tenth of a half turn.
pub fn of_outlines(own: Spread, theirs: Spread) -> impl Iterator<Item = Motion> {
    let frame = |plane: Spread, side: f64| {
        let (normal, across) = (plane.normal * side, plane.normal.perpendicular());
        let turn = Motion { rows: [across, normal.cross(across), normal], shift: Vec3::ZERO };
        Motion { shift: -turn.turn(plane.centre), ..turn }
    };
    (0..40).map(move |step| {
        let laid = frame(theirs, [1.0, -1.0][step % 2]).inverse().after(&frame(own, 1.0));
        turning(theirs.centre, theirs.normal, TAU * (step / 2) as f64 / 20.0).after(&laid)
    })
}

/// The thin walls that a scan lies on.
pub struct Walls {
    pub thickness: f64,
    /// The principal axes of their normals.
    axes: [Vec3; 3],
}

impl Walls {
    /// `None` if under a fifth of the points near the mesh have an opposite face within `reach`.
    pub fn under(mesh: &MeshIndex, points: &[Vec3], reach: f64) -> Result<Option<Self>, Error> {
        let near = DistanceOptions::default().max_distance(reach);
        let found = mesh.nearest(Vec3::as_rows(points).into(), near, true)?;
        let contacts = Contact::all(mesh, points, &found)?;
        let closest: Vec<Vec3> = contacts.iter().map(|contact| contact.point).collect();
        let opposite = opposite_faces(mesh, &closest, &contacts, reach)?;
        let walls = || (0..points.len()).filter(|&row| opposite.distance[row] < 0.0);
        let paired = found.face.iter().filter(|&&face| face != NO_FACE).count();
        let thickness = median(walls().map(|row| -opposite.distance[row]));
        let axes = principal_axes(walls().map(|row| contacts[row].front));
        Ok(thickness
            .filter(|_| 5 * walls().count() > paired)
            .map(|thickness| Self { thickness, axes }))
    }

    /// The shifts that take the scan from one skin to the other.
    pub fn hops(&self) -> impl Iterator<Item = Motion> {
        let both =
            |axis: Vec3| [1.0, -1.0].map(|way| Motion::shifting(axis * (way * self.thickness)));
        self.axes.into_iter().flat_map(both)
    }
}

/// A line about which a shape may be turned, or along which it may slide, with little change.
#[derive(Clone, Copy)]
pub struct Symmetry {
    pub axis: Vec3,
    /// `None` for a slide.
    centre: Option<Vec3>,
}

impl Symmetry {
    /// The one that takes a pose to another that fits about as well. A half turn tells of none, as
    /// any round shape has many.
    pub fn between(from: &Motion, to: &Motion, size: f64) -> Option<Self> {
        // About the first pose's own place, so that map coordinates cost no digits.
        let turn = Motion { shift: Vec3::ZERO, ..*to }
            .after(&Motion { shift: Vec3::ZERO, ..*from }.inverse());
        let [x, y, z] = turn.rows;
        let (shift, cosine) = (to.shift - from.shift, 0.5 * (x.x + y.y + z.z - 1.0));
        if cosine > 0.9999 {
            let axis = shift.unit_or_zero();
            return (shift.length() > 0.1 * size).then_some(Self { axis, centre: None });
        }
        let spin = Vec3::new(z.y - y.z, x.z - z.x, y.x - x.y) * 0.5;
        let axis = spin.unit_or_zero();
        let aside = shift - axis * axis.dot(shift);
        let centre = from.shift + (aside + spin.cross(aside) / (1.0 - cosine)) * 0.5;
        (cosine.abs() < 0.99).then_some(Self { axis, centre: Some(centre) })
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.axis.dot(other.axis).abs() > 0.99 && self.centre.is_some() == other.centre.is_some()
    }

    /// The motions along it that bring the most `outliers` onto the reference and leave the
    /// `inliers` there, and how far off they may be. Points are on it within `limit`.
    pub fn sweep(
        &self,
        [inliers, outliers]: [&[Vec3]; 2],
        reference: Reference<'_>,
        limit: f64,
    ) -> Result<(Vec<Motion>, f64), Error> {
        let (kept, sought) =
            (scattered(inliers, SWEPT_POINTS[0]), scattered(outliers, SWEPT_POINTS[1]));
        let span = match self.centre {
            Some(centre) => {
                TAU * kept
                    .iter()
                    .map(|&at| self.axis.cross(at - centre).length())
                    .fold(0.0, f64::max)
            }
            None => 2.0 * reference.bounds()?.size().length(),
        };
        let motion = |step: usize| {
            let share = step as f64 / SWEEP_STEPS as f64 - 0.5;
            let slide = Motion::shifting(self.axis * (share * span));
            self.centre.map_or(slide, |centre| turning(centre, self.axis, share * TAU))
        };
        let reach = limit + 0.6 * span / SWEEP_STEPS as f64;
        let scores = |steps: &[usize], points: &[Vec3], score: fn(f64) -> f64| {
            let moved = steps.iter().map(|&step| motion(step));
            let moved = moved.flat_map(|motion| points.iter().map(move |&at| motion.apply(at)));
            let moved: Vec<Vec3> = moved.collect();
            let distances = reference.distances(Vec3::as_rows(&moved).into(), Some(reach))?;
            let sum =
                |row: &[f64]| row.iter().filter(|d| !d.is_nan()).map(|d| score(d / reach)).sum();
            Ok::<Vec<f64>, Error>(distances.chunks(points.len().max(1)).map(sum).collect())
        };
        let all: Vec<usize> = (0..SWEEP_STEPS).collect();
        let stays = all.iter().zip(scores(&all, &kept, |_| 1.0)?);
        let steps: Vec<usize> =
            stays.filter(|step| step.1 >= 0.8 * kept.len() as f64).map(|step| *step.0).collect();
        let gains = scores(&steps, &sought, |share| 1.0 - share * share)?;
        let mut ranked: Vec<(usize, f64)> = steps.into_iter().zip(gains).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut peaks = Vec::<usize>::new();
        for (step, _) in ranked {
            if peaks.len() < PEAKS && peaks.iter().all(|peak| peak.abs_diff(step) > 4) {
                peaks.push(step);
            }
        }
        Ok((peaks.into_iter().map(motion).collect(), reach))
    }
}
