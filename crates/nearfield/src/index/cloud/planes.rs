//! Planes that are fitted to neighbours by PCA, for normals and for the distance to a cloud.

use nearfield_core::cloud::NO_POINT;
use nearfield_core::geometry::{Plane, Vec3};

use super::part::Neighborhood;
use super::{CloudIndex, Queries};
use crate::base::{Error, Points};
use crate::index::{CloudDistanceOptions, Orientation};

/// What a query is measured to.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub distance: f64,
    /// The nearest point, or the closest of the plane.
    pub point: [f64; 3],
    /// The index of the nearest point.
    pub index: i64,
}

impl CloudIndex {
    /// The unsigned distance of each point from the cloud. It is NaN for a point that is not
    /// finite, or that has no point of the cloud within `max_distance`.
    ///
    /// With a `plane` it is the distance to the plane that is fitted to the nearest points, which
    /// does not count the gaps between them. The distance to the nearest point stands where that is
    /// less, or where they determine no plane. The plane ends at the circle around those points.
    ///
    /// ```
    /// use nearfield::{CloudDistanceOptions, CloudIndex};
    ///
    /// let floor = CloudIndex::new(&[[0.0, 0.0, 0.0], [10.0, 0.0, 0.0], [0.0, 10.0, 0.0]])?;
    /// let options = CloudDistanceOptions::default();
    /// assert_eq!(floor.distance(&[[4.0, 0.0, 3.0]], options)?, [5.0]);
    /// assert_eq!(floor.distance(&[[4.0, 0.0, 3.0]], options.plane(3))?, [3.0]);
    /// # Ok::<(), nearfield::Error>(())
    /// ```
    pub fn distance<'a>(
        &self,
        points: impl Into<Points<'a>>,
        options: CloudDistanceOptions,
    ) -> Result<Vec<f64>, Error> {
        let points = points.into();
        if options.check()?.plane.is_some() {
            return self.map_targets(points, options, |target| target.distance);
        }
        // This needs no copy of the cloud.
        let mut distances = self.nearest(points, 1, options.max_distance)?.distance;
        distances.iter_mut().filter(|distance| distance.is_infinite()).for_each(|d| *d = f64::NAN);
        Ok(distances)
    }

    /// A value for each point, from what [`CloudIndex::distance`] measures it to.
    pub(crate) fn map_targets<T: Send>(
        &self,
        points: Points<'_>,
        CloudDistanceOptions { max_distance, plane }: CloudDistanceOptions,
        value: impl Fn(Target) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        // A plane takes its points from beyond the limit too, so that the limit changes no value.
        let (k, radius) = plane.map_or((1, max_distance), |k| (k, None));
        let limit = max_distance.unwrap_or(f64::INFINITY);
        self.map_neighborhoods(Queries::from(points), k, radius, |near| value(target(near, limit)))
    }
}

fn target(near: Neighborhood<'_>, limit: f64) -> Target {
    let Some(&distance) = near.distance.first().filter(|&&distance| distance <= limit) else {
        return Target { distance: f64::NAN, point: [f64::NAN; 3], index: NO_POINT };
    };
    let nearest = Target { distance, point: near.points[0].to_array(), index: near.index[0] };
    let Some(plane) = Plane::fit(near.points) else { return nearest };
    let offset = plane.offset_from_disc(near.points, near.query);
    if offset.length() >= distance {
        return nearest;
    }
    Target { distance: offset.length(), point: (near.query - offset).to_array(), ..nearest }
}

impl Orientation {
    /// Orients a normal. A cosine within `tilt`, the normal's rounding error, defers to x, y and z
    /// in turn. With no surface at hand, `Surface` is up.
    pub(crate) fn turn(self, normal: Vec3, tilt: f64, query: Vec3) -> [f64; 3] {
        let wanted = match self {
            Self::Surface => Vec3::AXES[2],
            Self::Axis(axis) => Vec3::from(axis) / Vec3::from(axis).max_abs(),
            Self::Viewpoint(point) => Vec3::from(point) - query,
        };
        let cosines = [normal.dot(wanted.unit_or_zero()), normal.x, normal.y, normal.z];
        let side = cosines.into_iter().find(|cosine| cosine.abs() > tilt).map_or(1.0, f64::signum);
        // Adding zero turns -0 into 0.
        (normal * side + Vec3::ZERO).to_array()
    }
}
