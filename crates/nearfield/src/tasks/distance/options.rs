//! The sign rule, the cut-off and the tolerance of a distance task.

use crate::base::Error;
use crate::base::options::{Kind, options, settable};
use crate::index::{CloudDistanceOptions, Sign};
use crate::statistics::Tolerance;
use crate::statistics::check::check_required;

settable!(Tolerance, Kind::Tolerance, |limits| Value::Range(limits.lower, limits.upper),
    Value::Number(limit) => Self::symmetric(limit)?,
    Value::Range(lower, upper) => Self::new(lower, upper)?);

options! {
    /// The settings of [`distance`](super::distance).
    #[derive(Copy, PartialEq)]
    pub struct DeviationOptions {
        /// How distances get their sign; auto is negative inside solids and behind sheets.
        ///
        /// Distances to a cloud have none.
        sign: Sign = Sign::Auto => { value_name: "RULE", label: "Sign rule" },
        /// Swap the signs, so that inside is positive.
        flip: bool = false => { label: "Signs flipped" },
        /// Give farther points NaN, and count them apart.
        ///
        /// They are never within the tolerance.
        max_distance: Option<f64> = None => { value_name: "D", label: "Cut-off" },
        /// Measure to a plane through the K nearest points of a cloud.
        ///
        /// It is [`CloudDistanceOptions::plane`].
        plane: Option<usize> = None => { value_name: "K", label: "Points of a plane" },
        /// The distances that are acceptable.
        tolerance: Option<Tolerance> = None => { value_name: "T", label: "Tolerance" },
        /// The share of the points that must be within the tolerance, from 0 to 1.
        require: Option<f64> = None => {
            kind: Kind::Share, value_name: "SHARE", requires: "tolerance", label: "Required share",
        },
        /// Leave out the points whose closest point is on a free edge of the mesh.
        ///
        /// Those within the cut-off get NaN, and count for no share.
        exclude_boundary: bool = false => { label: "Free edges excluded" },
        /// Whether to prepare an [`HtmlReport`](crate::report::HtmlReport). A job goes by its own
        /// `report` instead.
        report: bool = false,
    }
}

impl DeviationOptions {
    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        self.of_cloud().check()?;
        self.tolerance.map(Tolerance::check).transpose()?;
        check_required(self.require, self.tolerance.is_none().then_some("tolerance"))
    }

    /// A setting that is for the other kind of reference.
    pub(crate) fn misfit(&self, is_mesh: bool) -> Option<String> {
        Some(match self.sign {
            _ if is_mesh => return self.plane.map(|_| "`plane` needs a cloud".into()),
            _ if self.flip => "its distances have no sign to `flip`".into(),
            _ if self.exclude_boundary => "it has no boundary to exclude".into(),
            Sign::Auto | Sign::None => return None,
            sign => format!("the sign rule `{sign}` needs a mesh"),
        })
    }

    pub(super) fn of_cloud(&self) -> CloudDistanceOptions {
        CloudDistanceOptions { max_distance: self.max_distance, plane: self.plane }
    }
}
