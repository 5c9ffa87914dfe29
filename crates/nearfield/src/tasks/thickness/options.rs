//! The method and the minimum of a thickness measurement.

use crate::base::Error;
use crate::base::options::{Kind, check_count, check_length, named, options};
use crate::device::IndexOptions;
use crate::statistics::check::check_required;

/// What a wall's thickness means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ThicknessMethod {
    /// How far a ray along the inward normal runs until it leaves the solid.
    #[default]
    Ray,
    /// The diameter of the largest ball that touches the point from inside.
    Sphere,
}

named!(ThicknessMethod, "method", Ray = "ray", Sphere = "sphere");

options! {
    /// The settings of [`thickness`](super::thickness).
    #[derive(Copy, PartialEq)]
    pub struct ThicknessOptions {
        /// Along the inward normal, or by the largest ball that fits.
        method: ThicknessMethod = ThicknessMethod::Ray => { value_name: "METHOD", label: "Method" },
        /// Cut large faces until there are about so many samples; each face gets at least one.
        samples: usize = 100_000 => { value_name: "N", label: "Samples asked for" },
        /// Contacts less far round from the sample do not collapse a ball; 0 gives the plain
        /// inscribed one.
        ///
        /// It is in degrees, as seen from the ball's centre. Such a contact only limits the ball to
        /// the solid's width there. The default keeps it from collapsing into right-angled edges.
        angle: f64 = 100.0 => { value_name: "DEGREES", label: "Least angle of a contact" },
        /// The least thickness that is acceptable.
        ///
        /// A wall that misses it by no more than the rounding of the coordinates reads as just this.
        minimum: Option<f64> = None => { value_name: "T", label: "Minimum" },
        /// The share of the area that must reach the minimum. If unset: all.
        require: Option<f64> = None => {
            kind: Kind::Share, value_name: "SHARE", requires: "minimum", label: "Required share",
        },
        /// Whether to prepare an [`HtmlReport`](crate::report::HtmlReport). A job goes by its own
        /// `report` instead.
        report: bool = false,
        /// The device and the threads.
        index_options: IndexOptions = IndexOptions::default(),
    }
}

impl ThicknessOptions {
    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        if !(0.0..=180.0).contains(&self.angle) {
            return Err(Error::Argument(format!(
                "angle must be from 0 to 180 degrees, not {}",
                self.angle
            )));
        }
        check_count("samples", self.samples, 1..=1 << 30)?;
        check_length("minimum", self.minimum)?;
        check_required(self.require, self.minimum.is_none().then_some("minimum"))
    }
}
