//! Plane fitting by PCA. `kernels/planes.cu` repeats it operation for operation.
//!
//! The normal is the covariance's eigenvector of the smallest eigenvalue. As in Eberly, "A Robust
//! Eigensolver for 3 x 3 Symmetric Matrices", the eigenvector of the best separated eigenvalue is
//! found first. Only arithmetic and square roots are used, which round alike everywhere.

use super::Vec3;
use crate::cloud::probe::BALL_SUMS;

/// A normal that rounding could turn by more than this many radians is noise.
pub const LARGEST_TILT: f64 = 0.125;
/// The largest share of the points' spread that is put down to float32. Exact grids in map
/// coordinates are float32 numbers too, and must keep their planes.
pub const LARGEST_FLOAT32_BLUR: f64 = 1.0 / 256.0;

/// A plane that the points determine.
#[derive(Clone, Copy, Debug)]
pub struct Plane {
    /// A unit normal, to either side.
    pub normal: Vec3,
    /// The angle by which the rounding of the coordinates and of the fit may have turned it.
    pub tilt: f64,
    /// The first point. Differences from it lose nothing in map coordinates.
    origin: Vec3,
    local_centroid: Vec3,
}

/// The principal axis of least variance. Variances are shares of their sum.
struct Thinnest {
    direction: Vec3,
    /// The middle variance less the least.
    gap: f64,
    /// The middle variance plus the least.
    sum: f64,
}

impl Plane {
    /// Fits finite points. `None` if they are fewer than three, or if no one direction is thinnest.
    pub fn fit(points: &[Vec3]) -> Option<Self> {
        let &[origin, _, _, ..] = points else { return None };
        let count = points.len() as f64;
        let local_centroid = points.iter().fold(Vec3::ZERO, |sum, &p| sum + (p - origin)) / count;
        let offsets = points.iter().map(|&point| point - origin - local_centroid);
        let [x, y, z] = offsets.clone().fold([Vec3::ZERO; 3], |[x, y, z], offset| {
            [x + offset * offset.x, y + offset * offset.y, z + offset * offset.z]
        });
        let trace = x.x + y.y + z.z;
        if trace < f64::MIN_POSITIVE {
            return None;
        }
        let per_trace = 1.0 / trace;
        let thinnest = match isolated_axis([x, y, z].map(|row| row * per_trace))? {
            Isolated::Thinnest(thinnest) => thinnest,
            // The covariance of a narrow strip has lost half the digits of its width.
            Isolated::Longest(axis) => thinnest_across(axis, |u, v| {
                let moments = offsets.fold([0.0; 3], |[uu, uv, vv], offset| {
                    let (along_u, along_v) = (u.dot(offset), v.dot(offset));
                    [uu + along_u * along_u, uv + along_u * along_v, vv + along_v * along_v]
                });
                moments.map(|moment| moment * per_trace)
            }),
        };

        // Moving each point by `blur` turns the normal by about `blur` over the difference of the
        // two least standard deviations (Wedin), which is at least `margin`.
        let radius = (trace / count).sqrt();
        let mut blur = 2.0 * f64::EPSILON * (origin.max_abs() + count * radius);
        if points.iter().all(|point| point.to_f32().map(f64::from) == point.to_array()) {
            let rounding = f64::from(f32::EPSILON) * (origin.max_abs() + radius);
            blur += rounding.min(LARGEST_FLOAT32_BLUR * radius);
        }
        let margin = radius * thinnest.gap / (2.0 * thinnest.sum).sqrt();
        let (normal, tilt) = (thinnest.direction.unit_or_zero(), blur / margin);
        (tilt <= LARGEST_TILT).then_some(Self { normal, tilt, origin, local_centroid })
    }

    /// The offset of `query` from the plane's disc about the centroid that just holds `points`,
    /// which were fitted. Beyond them the plane is only a guess.
    pub fn offset_from_disc(&self, points: &[Vec3], query: Vec3) -> Vec3 {
        let local = |point: Vec3| point - self.origin - self.local_centroid;
        let radius_sq = points.iter().map(|&point| local(point).length_sq()).fold(0.0, f64::max);
        let above = self.normal * self.normal.dot(local(query));
        let aside = local(query) - above;
        if aside.length_sq() <= radius_sq {
            return above;
        }
        above + aside * (1.0 - (radius_sq / aside.length_sq()).sqrt())
    }
}

/// The PCA of the points in a ball.
#[derive(Clone, Copy, Debug)]
pub struct Pca {
    /// The unit direction in which they spread least, to either side.
    pub normal: Vec3,
    /// The angle by which rounding may have turned it.
    pub tilt: f64,
    /// The middle variance less the least, over the largest: 1 for a disc, 0 for a line or a ball.
    pub planarity: f64,
}

impl Pca {
    /// From a ball's sums. `blur` is the rounding of a coordinate, in the ball's scale. `None` as
    /// for [`Plane::fit`].
    #[inline]
    pub fn of(sums: &[f64; BALL_SUMS], blur: f64) -> Option<Self> {
        let [_, x, y, z, xx, xy, xz, yy, yz, zz] = sums.map(|sum| sum / sums[0]);
        let mean = Vec3::new(x, y, z);
        let rows = [([xx, xy, xz], x), ([xy, yy, yz], y), ([xz, yz, zz], z)]
            .map(|(row, own)| Vec3::from(row) - mean * own);
        let trace = rows[0].x + rows[1].y + rows[2].z;
        if sums[0] < 3.0 || trace <= 0.0 {
            return None;
        }
        let rows = rows.map(|row| row / trace);
        let between = |a: Vec3, b: Vec3| a.dot(rows.map(|row| row.dot(b)).into());
        let Thinnest { direction, gap, sum } = match isolated_axis(rows)? {
            Isolated::Thinnest(thinnest) => thinnest,
            Isolated::Longest(axis) => {
                thinnest_across(axis, |u, v| [between(u, u), between(u, v), between(v, v)])
            }
        };
        // The sums are good to 2^-50, and the second term is that of `Plane::fit`.
        let tilt = (32.0 * f64::EPSILON + blur * (2.0 * sum.abs() * trace).sqrt()) / (gap * trace);
        let (normal, planarity) = (direction.unit_or_zero(), gap / (1.0 - sum));
        (0.0..=LARGEST_TILT).contains(&tilt).then_some(Self { normal, tilt, planarity })
    }
}

/// The eigenvector whose eigenvalue lies farthest from the other two.
enum Isolated {
    Thinnest(Thinnest),
    Longest(Vec3),
}

/// Takes the rows of a covariance with trace 1. `None` if all its eigenvalues are the same.
fn isolated_axis(rows: [Vec3; 3]) -> Option<Isolated> {
    const MEAN: f64 = 1.0 / 3.0;
    let less = |rows: [Vec3; 3], value: f64| [0, 1, 2].map(|i| rows[i] - Vec3::AXES[i] * value);
    let [x, y, z] = less(rows, MEAN);
    let spread_sq = (x.length_sq() + y.length_sq() + z.length_sq()) * (1.0 / 6.0);
    let spread = spread_sq.sqrt();
    if spread <= f64::EPSILON {
        return None;
    }
    // The eigenvalues are MEAN + spread t, for the roots t of t^3 - 3 t = skew.
    let skew = x.dot(y.cross(z)) / (spread_sq * spread);
    let root = largest_root(skew.abs().min(2.0));
    let [x, y, z] = less([x, y, z], (spread * root).copysign(skew));
    let longer = |a: Vec3, b: Vec3| if b.length_sq() > a.length_sq() { b } else { a };
    let direction = longer(longer(x.cross(y), y.cross(z)), z.cross(x));
    if skew.is_sign_positive() {
        return Some(Isolated::Longest(direction.unit_or_zero()));
    }
    let middle_root = 0.5 * (root - (12.0 - 3.0 * root * root).max(0.0).sqrt());
    let (gap, sum) = (spread * (middle_root + root), 2.0 * MEAN + spread * (middle_root - root));
    Some(Isolated::Thinnest(Thinnest { direction, gap, sum }))
}

/// The largest root of t^3 - 3 t = `skew`, for a skew from 0 to 2.
fn largest_root(skew: f64) -> f64 {
    // The guess is within 1e-3, and each of Newton's steps at least squares the error.
    let guess = 1.7325 + skew * (0.1604 - 0.0135 * skew);
    (0..3).fold(guess, |t, _| (2.0 * t * t * t + skew) / (3.0 * (t * t - 1.0)))
}

/// The thinnest direction at a right angle to the longest. `moments` gives the variance along one
/// such direction, its covariance with another, and the variance along that.
fn thinnest_across(axis: Vec3, moments: impl FnOnce(Vec3, Vec3) -> [f64; 3]) -> Thinnest {
    let u = axis.perpendicular();
    let v = axis.cross(u);
    let [uu, uv, vv] = moments(u, v);
    let lead = 0.5 * (uu - vv);
    let half_gap = (lead * lead + uv * uv).sqrt();
    // Of the two forms of the eigenvector, the one that does not cancel.
    let direction =
        if lead >= 0.0 { v * (half_gap + lead) - u * uv } else { u * (half_gap - lead) - v * uv };
    Thinnest { direction, gap: 2.0 * half_gap, sum: uu + vv }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_root_is_good_to_rounding() {
        for skew in (0..=200).map(|step| f64::from(step) / 100.0) {
            let root = largest_root(skew);
            assert!(root > 1.7 && (root * root * root - 3.0 * root - skew).abs() < 5e-15, "{skew}");
        }
    }

    #[test]
    fn a_box_of_any_proportions_gives_its_short_axis_within_the_tilt() {
        let normal = Vec3::new(2.0, -3.0, 6.0) / 7.0;
        let (long, wide) = (Vec3::new(3.0, 6.0, 2.0) / 7.0, Vec3::new(6.0, -2.0, -3.0) / 7.0);
        for width in [1.0, 0.999, 0.8, 0.7, 0.5, 1e-2, 1e-5, 1e-9] {
            for height in [0.0, 1e-12, 1e-6, 0.1, 0.5, 0.999].map(|share| share * width) {
                let corner = |bits: u8| {
                    let side = |bit: u8| f64::from(bits >> bit & 1);
                    long * side(0) + wide * (width * side(1)) + normal * (height * side(2))
                };
                let plane = Plane::fit(&(0..8).map(corner).collect::<Vec<_>>()).unwrap();
                let error = plane.normal.cross(normal).length();
                assert!(error <= plane.tilt, "{width} {height}: {error} {plane:?}");
                assert!(plane.tilt < 2e-14 / (width - height), "{width} {height}: {plane:?}");
            }
        }
    }
}
