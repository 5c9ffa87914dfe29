//! Whether a few points lie on a line, a plane or a curved surface, and whether another continues it.

use nearfield_core::geometry::Plane;

use crate::base::{Vec3, median, range_of};
use crate::scan::centroid;

/// Fewer points are flat or straight by chance too often.
const MIN_LINE_POINTS: usize = 4;
const MIN_PLANE_POINTS: usize = 7;
/// The thickness of a line over its length, and of a plane over its width, as standard deviations.
const MAX_THICKNESS: f64 = 0.25;
/// That of a line of too few points for a plane.
const MAX_SHORT_THICKNESS: f64 = 0.15;
/// A shape reaches so many RMS radii from its centroid. The end of a line is at 1.7.
const REACH: f64 = 3.0;
/// The RMS distance from a sphere over the points' RMS radius, for each point that the fit has to
/// spare, and at most. A blob of noise has 0.4.
const ROUNDNESS_PER_POINT: f64 = 0.015;
const MAX_ROUNDNESS: f64 = 0.11;
/// So much of an object is tried for a sphere. The rest may be the rod that it stands on.
const BODY_PERCENTS: [usize; 4] = [100, 85, 70, 60];
/// A surface is smooth if most patches of this many points are flat or straight.
const PATCH_POINTS: usize = 9;

/// A line or a plane through some points.
pub struct Shape {
    centroid: Vec3,
    /// The RMS distance of the points from the centroid.
    radius: f64,
    /// Their RMS distance from the shape.
    thickness: f64,
    kind: Kind,
}

enum Kind {
    Line { axis: Vec3 },
    Plane { normal: Vec3 },
}

fn rms(points: &[Vec3], square: impl Fn(Vec3) -> f64) -> f64 {
    (points.iter().map(|&point| square(point)).sum::<f64>() / points.len() as f64).sqrt()
}

/// Whether some points lie on a surface or a line, which may be curved, and do not fill a volume.
pub fn is_smooth(points: &[Vec3]) -> bool {
    if Shape::of(points).is_some() {
        return true;
    }
    let middle = |axis: usize| median(points.iter().map(|point| point.to_array()[axis]));
    let middle = Vec3::from([0, 1, 2].map(|axis| middle(axis).unwrap_or(0.0)));
    let mut points = points.to_vec();
    sort_about(&mut points, middle);
    BODY_PERCENTS.iter().any(|percent| is_round(&points[..(points.len() * percent).div_ceil(100)]))
        || has_flat_patches(&points)
}

fn sort_about(points: &mut [Vec3], centre: Vec3) {
    points.sort_by(|&a, &b| (a - centre).length_sq().total_cmp(&(b - centre).length_sq()));
}

/// By the algebraic fit of a sphere, which suits any small, evenly curved cap.
fn is_round(points: &[Vec3]) -> bool {
    if points.len() < MIN_PLANE_POINTS {
        return false;
    }
    let centroid = centroid(points);
    let radius = rms(points, |point| (point - centroid).length_sq());
    let offsets = Vec::from_iter(points.iter().map(|&point| (point - centroid) / radius));
    let sum =
        |weight: fn(Vec3) -> f64| offsets.iter().fold(Vec3::ZERO, |sum, &at| sum + at * weight(at));
    let [a, b, c] = [sum(|at| at.x), sum(|at| at.y), sum(|at| at.z)];
    let right = sum(|at| at.length_sq() / 2.0);
    let centre =
        (b.cross(c) * right.x + c.cross(a) * right.y + a.cross(b) * right.z) / a.dot(b.cross(c));
    let sphere = (1.0 + centre.length_sq()).sqrt();
    let misfit = rms(&offsets, |at| ((at - centre).length() - sphere).powi(2));
    misfit <= (ROUNDNESS_PER_POINT * (points.len() - 4) as f64).min(MAX_ROUNDNESS)
}

fn has_flat_patches(points: &[Vec3]) -> bool {
    let mut others = points.to_vec();
    let mut is_flat = |&at: &Vec3| {
        sort_about(&mut others, at);
        Shape::of(&others[..PATCH_POINTS]).is_some()
    };
    let tried = points.iter().step_by(points.len().div_ceil(2 * PATCH_POINTS));
    points.len() >= 3 * PATCH_POINTS
        && 2 * tried.clone().filter(|at| is_flat(at)).count() > tried.len()
}

impl Shape {
    /// A line if they are straight, and else a plane if they are flat.
    pub fn of(points: &[Vec3]) -> Option<Self> {
        if points.len() < MIN_LINE_POINTS {
            return None;
        }
        let centroid = centroid(points);
        let offsets = || points.iter().map(|&point| point - centroid);
        let radius = rms(points, |point| (point - centroid).length_sq());
        // One step of power iteration from the farthest point finds a distinct axis well enough.
        let farthest = offsets().max_by(|a, b| a.length_sq().total_cmp(&b.length_sq()))?;
        let start = farthest.unit_or_zero();
        let axis = offsets().fold(Vec3::ZERO, |sum, at| sum + at * at.dot(start)).unit_or_zero();
        let width = rms(points, |point| (point - centroid).cross(axis).length_sq());
        let is_short = points.len() < MIN_PLANE_POINTS;
        if width <= radius * if is_short { MAX_SHORT_THICKNESS } else { MAX_THICKNESS } {
            // Two distant clumps are straight too, but have no point between them.
            let [low, high] = range_of(offsets().map(|at| at.dot(axis)))?;
            let is_inner = |at: Vec3| (2.0 * at.dot(axis) - low - high).abs() < 0.6 * (high - low);
            let line = Self { centroid, radius, thickness: width, kind: Kind::Line { axis } };
            return offsets().any(is_inner).then_some(line);
        }
        let normal = Plane::fit(points).filter(|_| !is_short)?.normal;
        let height = |point: Vec3| (point - centroid).dot(normal);
        let thickness = rms(points, |point| height(point) * height(point));
        let plane = Self { centroid, radius, thickness, kind: Kind::Plane { normal } };
        (thickness <= MAX_THICKNESS * width).then_some(plane)
    }

    fn distance(&self, point: Vec3) -> f64 {
        match self.kind {
            Kind::Line { axis } => (point - self.centroid).cross(axis).length(),
            Kind::Plane { normal } => (point - self.centroid).dot(normal).abs(),
        }
    }

    /// Whether a point lies on it, or a little past its end.
    pub fn holds(&self, point: Vec3) -> bool {
        (point - self.centroid).length() <= REACH * self.radius
            && self.distance(point) <= 2.0 * self.thickness + 0.25 * self.radius
    }

    /// Whether it is a plane, and a point is clear of it by far more than its noise.
    pub fn is_under(&self, point: Vec3) -> bool {
        matches!(self.kind, Kind::Plane { .. })
            && self.distance(point) > 4.0 * self.thickness + 0.5 * self.radius
    }
}
