//! Normals from planes that are fitted to neighbours.

use nearfield_core::geometry::{Plane, Vec3};

use super::{CloudIndex, Queries};
use crate::base::Error;
use crate::index::{NormalOptions, Orientation};

impl CloudIndex {
    /// The unit normal of the least-squares plane through each query's neighbours.
    ///
    /// It is NaN where they determine no plane: they are fewer than three, lie at one place or on
    /// one line, or have no one direction in which they spread least.
    ///
    /// ```
    /// use nearfield::{CloudIndex, NormalOptions, Orientation, Queries};
    ///
    /// let wall = CloudIndex::new(&[[2.0, 0.0, 0.0], [2.0, 1.0, 0.0], [2.0, 0.0, 1.0]])?;
    /// let options = NormalOptions::default().orientation(Orientation::Viewpoint([0.0; 3]));
    /// assert_eq!(wall.normals(Queries::OWN, options)?, [[-1.0, 0.0, 0.0]; 3]);
    /// # Ok::<(), nearfield::Error>(())
    /// ```
    pub fn normals<'a>(
        &self,
        queries: impl Into<Queries<'a>>,
        options: NormalOptions,
    ) -> Result<Vec<[f64; 3]>, Error> {
        let NormalOptions { k, radius, orientation } = options.check()?;
        self.map_neighborhoods(queries.into(), k, radius, |near| {
            let turn = |plane: Plane| orientation.turn(plane.normal, plane.tilt, near.query);
            Plane::fit(near.points).map_or([f64::NAN; 3], turn)
        })
    }
}

impl Orientation {
    /// Rounding, which may `tilt` the normal, must not choose the side, or the normals of an upright
    /// wall would point both ways.
    pub(crate) fn turn(self, normal: Vec3, tilt: f64, query: Vec3) -> [f64; 3] {
        let wanted = match self {
            Self::Axis(axis) => Vec3::from(axis) / Vec3::from(axis).max_abs(),
            Self::Viewpoint(point) => Vec3::from(point) - query,
        };
        let leanings = [normal.dot(wanted.unit_or_zero()), normal.x, normal.y, normal.z];
        let side =
            leanings.into_iter().find(|leaning| leaning.abs() > tilt).map_or(1.0, f64::signum);
        // Adding zero turns -0 into 0.
        (normal * side + Vec3::ZERO).to_array()
    }
}
