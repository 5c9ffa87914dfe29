//! The sign rule, the cut-off and the tolerance of a distance task.

use crate::base::Error;
use crate::base::options::setters;
use crate::index::{CloudDistanceOptions, Sign};
use crate::statistics::Tolerance;
use crate::statistics::check::check_required;

/// The settings of [`distance`](super::distance).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct DeviationOptions {
    /// The sign rule, for a mesh.
    pub sign: Sign,
    /// Whether to swap the two signs.
    pub flip: bool,
    /// The cut-off. A farther point gets NaN, and is never within the tolerance.
    pub max_distance: Option<f64>,
    /// For a cloud: as [`CloudDistanceOptions::plane`].
    pub plane: Option<usize>,
    /// The distances that are acceptable.
    pub tolerance: Option<Tolerance>,
    /// The share of the points that must be within the tolerance, from 0 to 1.
    pub require: Option<f64>,
    /// For a mesh: gives NaN to the points within the cut-off whose closest point is on a free
    /// edge, and leaves them out of every share.
    pub exclude_boundary: bool,
    /// Whether to prepare an [`HtmlReport`](crate::report::HtmlReport). A job goes by its own `report` instead.
    pub report: bool,
}

impl DeviationOptions {
    setters! {
        sign: Sign,
        flip: bool,
        max_distance: impl Into<Option<f64>>,
        plane: impl Into<Option<usize>>,
        tolerance: impl Into<Option<Tolerance>>,
        require: impl Into<Option<f64>>,
        exclude_boundary: bool,
        report: bool,
    }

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
