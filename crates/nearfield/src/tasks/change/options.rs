//! The settings of M3C2.

use crate::base::Error;
use crate::base::options::{check_length, check_not_negative, setters};
use crate::index::{NormalOptions, Orientation};

/// The settings of [`change`](super::change). Every size is a radius, never a diameter.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ChangeOptions {
    /// A normal is fitted to the first epoch within each of these, and the most planar is taken. By
    /// default one: twice the radius that holds 25 points.
    pub normal_radius: Vec<f64>,
    /// By default the radius that holds 25 points of the sparser epoch.
    pub cylinder_radius: Option<f64>,
    /// How far the cylinder reaches to either side of the core point. By default ten radii, or
    /// twice the median distance between the epochs if that is more.
    pub max_distance: Option<f64>,
    /// The error of the alignment, which is added to that of the means.
    pub registration_error: f64,
    /// The side to which normals point, and so the side of a positive change.
    pub orientation: Orientation,
    /// Whether to prepare an [`HtmlReport`](crate::report::HtmlReport). A job goes by its own `report` instead.
    pub report: bool,
}

impl ChangeOptions {
    setters! {
        normal_radius: impl Into<Vec<f64>>,
        cylinder_radius: impl Into<Option<f64>>,
        max_distance: impl Into<Option<f64>>,
        registration_error: f64,
        orientation: Orientation,
        report: bool,
    }

    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        self.normal_radius
            .iter()
            .try_for_each(|&radius| check_length("normal_radius", Some(radius)))?;
        check_length("cylinder_radius", self.cylinder_radius)?;
        check_length("max_distance", self.max_distance)?;
        check_not_negative("registration_error", Some(self.registration_error))?;
        NormalOptions::default().orientation(self.orientation).check().map(drop)
    }
}
