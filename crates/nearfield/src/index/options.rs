//! The settings of an index and of a query, with their defaults.

use nearfield_core::geometry::Vec3;

use super::cloud::check_radius;
use crate::base::Error;
use crate::base::options::{check_max_distance, check_plane_points, named, setters};

/// How a distance gets its sign. Positive is outside, the side of (b - a) x (c - a).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sign {
    /// Negative inside a solid, whatever its cracks and holes, and behind a sheet such as terrain.
    #[default]
    Auto,
    /// The side of the angle-weighted pseudonormal at the closest point. Zero counts as positive.
    Normal,
    /// Negative where the generalized winding number has a magnitude of 0.5 or more.
    Winding,
    /// Unsigned.
    None,
}

named!(Sign, "sign", Auto = "auto", Normal = "normal", Winding = "winding", None = "none");

/// The settings of a distance query.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct DistanceOptions {
    /// The sign rule.
    pub sign: Sign,
    /// A point farther than this from the mesh finds nothing. A point at just this distance counts.
    pub max_distance: Option<f64>,
}

impl DistanceOptions {
    setters! {
        sign: Sign,
        max_distance: impl Into<Option<f64>>,
    }

    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(self) -> Result<Self, Error> {
        check_max_distance(self.max_distance).map(|()| self)
    }
}

/// The settings of a distance query on a cloud.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CloudDistanceOptions {
    /// A query finds nothing if its nearest point is farther than this, however near its plane is.
    pub max_distance: Option<f64>,
    /// Measures to the plane that is fitted to this many nearest points: at least 3.
    pub plane: Option<usize>,
}

impl CloudDistanceOptions {
    setters! {
        max_distance: impl Into<Option<f64>>,
        plane: impl Into<Option<usize>>,
    }

    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(self) -> Result<Self, Error> {
        self.plane.map_or(Ok(()), |points| check_plane_points("plane", points))?;
        check_max_distance(self.max_distance).map(|()| self)
    }
}

/// Which of its two directions a normal takes.
///
/// Where both are at a right angle to the wanted one, as far as rounding can tell, the first of
/// the normal's x, y and z that is more than rounding is positive.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Orientation {
    /// Along this vector, of any length but zero. The default is up: (0, 0, 1).
    Axis([f64; 3]),
    /// From the query towards this point, such as the scanner's position.
    Viewpoint([f64; 3]),
}

impl Default for Orientation {
    fn default() -> Self {
        Self::Axis([0.0, 0.0, 1.0])
    }
}

/// The settings of a query for normals.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct NormalOptions {
    /// The most neighbours that a plane is fitted to: at least 3, and by default 16.
    pub k: usize,
    /// Leaves out the neighbours that are farther than this.
    pub radius: Option<f64>,
    /// The side to which normals point.
    pub orientation: Orientation,
}

impl Default for NormalOptions {
    fn default() -> Self {
        Self { k: 16, radius: None, orientation: Orientation::default() }
    }
}

impl NormalOptions {
    setters! {
        k: usize,
        radius: impl Into<Option<f64>>,
        orientation: Orientation,
    }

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
