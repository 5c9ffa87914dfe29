//! The method and the minimum of a thickness measurement.

use crate::base::Error;
use crate::base::options::{check_count, check_length, named, setters};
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

/// The settings of [`thickness`](super::thickness).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ThicknessOptions {
    /// The method.
    pub method: ThicknessMethod,
    /// Large faces are cut until there are about so many samples: by default 100,000. Every face
    /// gets at least one.
    pub samples: usize,
    /// A contact that lies less than so many degrees from the sample, as seen from the ball's
    /// centre, only limits the ball to the solid's width there. The default, 100, keeps it from
    /// collapsing into right-angled edges.
    pub angle: f64,
    /// The least thickness that is acceptable. A wall that misses it by no more than the rounding
    /// of the coordinates reads as just this.
    pub minimum: Option<f64>,
    /// The share of the area that must reach the minimum: by default all.
    pub require: Option<f64>,
    /// Whether to prepare an [`HtmlReport`](crate::report::HtmlReport). A job goes by its own `report` instead.
    pub report: bool,
    /// The device and the threads.
    pub index_options: IndexOptions,
}

impl Default for ThicknessOptions {
    fn default() -> Self {
        let (method, minimum, require, report, index_options) = Default::default();
        Self { method, samples: 100_000, angle: 100.0, minimum, require, report, index_options }
    }
}

impl ThicknessOptions {
    setters! {
        method: ThicknessMethod,
        samples: usize,
        angle: f64,
        minimum: impl Into<Option<f64>>,
        require: impl Into<Option<f64>>,
        report: bool,
        index_options: IndexOptions,
    }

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
