//! The settings of M3C2.

use crate::base::Error;
use crate::base::options::{check_length, check_not_negative, options};
use crate::index::{NormalOptions, Orientation};

options! {
    /// The settings of [`change`](super::change). Every size is a radius, never a diameter.
    #[derive(PartialEq)]
    pub struct ChangeOptions {
        /// Fit normals within this radius; of several, within the most planar.
        /// If unset: from the spacing.
        ///
        /// That is twice the radius that holds 25 points. Normals are those of the first epoch.
        normal_radius: Vec<f64> = Vec::new() => { value_name: "R[,R...]", label: "Normal radius" },
        /// The radius of the cylinder. If unset: what holds 25 points.
        ///
        /// They are counted in the sparser epoch.
        cylinder_radius: Option<f64> = None => { value_name: "R", label: "Cylinder radius" },
        /// How far the cylinder reaches to either side. If unset: at least ten radii.
        ///
        /// It is then twice the median distance between the epochs, if that is more.
        max_distance: Option<f64> = None => { value_name: "D", label: "Reach to either side" },
        /// The error of the alignment, which raises the level of detection.
        ///
        /// It is added to the error of the means.
        registration_error: f64 = 0.0 => { value_name: "E", label: "Registration error" },
        /// The side to which normals point, and so the side of a positive change.
        orientation: Orientation = Orientation::default(),
        /// Whether to prepare an [`HtmlReport`](crate::report::HtmlReport). A job goes by its own
        /// `report` instead.
        report: bool = false,
    }
}

impl ChangeOptions {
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
