//! The settings of the queries, with their defaults.

use nearfield_core::backend::Search;

use super::cloud::check_radius;
use crate::base::options::{check_max_distance, check_plane_points, named, options};
use crate::base::{Error, Vec3, ensure};

named! {
    /// How a distance gets its sign. Positive is outside, the side of (b - a) x (c - a).
    pub enum Sign as "sign" {
        /// Negative inside a solid, whatever its cracks and holes, and behind a sheet such as
        /// terrain.
        #[default]
        Auto = "auto",
        /// The side of the angle-weighted pseudonormal at the closest point. Zero counts as
        /// positive.
        Normal = "normal",
        /// Negative where the generalized winding number has a magnitude of 0.5 or more.
        Winding = "winding",
        /// Unsigned.
        None = "none",
    }
}

options! {
    /// The settings of a distance query.
    #[derive(Copy, PartialEq)]
    pub struct DistanceOptions {
        /// The sign rule.
        sign: Sign = Sign::Auto,
        /// A point farther than this from the mesh finds nothing. One at just this distance counts.
        max_distance: Option<f64> = None,
    }
}

impl DistanceOptions {
    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(self) -> Result<Self, Error> {
        check_max_distance(self.max_distance).map(|()| self)
    }

    pub(super) fn search(self, faces: bool) -> Result<Search, Error> {
        let max_distance = self.check()?.max_distance.unwrap_or(f64::INFINITY);
        Ok(Search { sign: self.sign.method(), max_distance, faces })
    }
}

options! {
    /// The settings of a distance query on a cloud.
    #[derive(Copy, PartialEq)]
    pub struct CloudDistanceOptions {
        /// A query finds nothing if its nearest point is farther than this, however near its plane.
        max_distance: Option<f64> = None,
        /// Measures to the plane that is fitted to this many nearest points: at least 3.
        plane: Option<usize> = None,
    }
}

impl CloudDistanceOptions {
    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(self) -> Result<Self, Error> {
        self.plane.map_or(Ok(()), |points| check_plane_points("plane", points))?;
        check_max_distance(self.max_distance).map(|()| self)
    }
}

/// Which of its two directions a normal takes.
///
/// If the normal is at a right angle to the wanted direction, within rounding, its first component
/// that exceeds rounding is made positive.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Orientation {
    /// To one side of each surface: out of an object, into a room, and up from the ground. A point
    /// that is on no surface has it up.
    #[default]
    Surface,
    /// Along this vector, of any length but zero.
    Axis([f64; 3]),
    /// From the query towards this point, such as the scanner's position.
    Viewpoint([f64; 3]),
}

impl Orientation {
    /// For a caller to whom the side is nothing, or who turns the normals itself.
    pub(crate) const UP: Self = Self::Axis([0.0, 0.0, 1.0]);
}

options! {
    /// The settings of a query for normals.
    #[derive(Copy, PartialEq)]
    pub struct NormalOptions {
        /// Fit each plane to the K nearest points, the point itself among them.
        ///
        /// It is at least 3.
        k: usize = 16 => { value_name: "K" },
        /// Leave out the neighbours that are farther than this.
        radius: Option<f64> = None => { value_name: "R" },
        /// The side to which normals point.
        orientation: Orientation = Orientation::default(),
    }
}

impl NormalOptions {
    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(self) -> Result<Self, Error> {
        check_plane_points("k", self.k)?;
        self.radius.map(check_radius).transpose()?;
        match self.orientation {
            Orientation::Axis(axis) if !Vec3::from(axis).is_finite() || axis == [0.0; 3] => {
                Err(Error::Argument(format!("axis must be finite and not zero, not {axis:?}")))
            }
            Orientation::Viewpoint(point) if !Vec3::from(point).is_finite() => {
                Err(Error::Argument(format!("viewpoint must be finite, not {point:?}")))
            }
            _ => Ok(self),
        }
    }
}

options! {
    /// The settings of [`MeshIndex::closest_facing`](super::MeshIndex::closest_facing).
    #[derive(Copy, PartialEq)]
    pub struct FacingOptions {
        /// A face counts if its front is less than so many degrees from the normal: at most 90.
        max_angle: f64 = 60.0,
        /// A point that is farther from all such faces finds nothing.
        max_distance: Option<f64> = None,
    }
}

impl FacingOptions {
    pub(crate) fn check(self) -> Result<Self, Error> {
        let angle = self.max_angle;
        let is_acute = angle > 0.0 && angle <= 90.0;
        ensure!(is_acute, "max_angle must be above 0 and at most 90 degrees, not {angle}");
        check_max_distance(self.max_distance).map(|()| self)
    }
}
