//! The places that a filter is given: a region to crop to, and viewpoints.

use crate::base::{Bounds, Error, Vec3, ensure, options};
use crate::files::{Polygon, Stretch};
use crate::pipeline::Input;
use crate::statistics::numbers::coordinate;

options! {
    /// The settings of a filter that are coordinates. A crop comes before the other tests, and is in
    /// the cloud's coordinates as they are written.
    #[derive(PartialEq)]
    pub struct FilterPlaces {
        /// Keep the points from this lowest corner to this highest, both included. A limit may be infinite.
        bounds: Option<[[f64; 3]; 2]> = None,
        /// Keep the points whose x and y are inside this.
        polygon: Option<Polygon> = None,
        /// Where the reference's scanner stood, in the reference's coordinates. They overrule its file.
        viewpoints: Vec<[f64; 3]> = Vec::new(),
    }
}

impl FilterPlaces {
    /// The corners of a box, from the lowest x, y and perhaps z, and then the highest.
    #[doc(hidden)]
    pub fn corners(limits: &[f64]) -> Result<[[f64; 3]; 2], Error> {
        let corners = match *limits {
            [x0, y0, x1, y1] => [[x0, y0, f64::NEG_INFINITY], [x1, y1, f64::INFINITY]],
            [x0, y0, z0, x1, y1, z1] => [[x0, y0, z0], [x1, y1, z1]],
            _ => {
                let cause =
                    "a box is its lowest x, y and z and then its highest, or the same without z";
                return Err(Error::Argument(format!("{cause}, not {} numbers", limits.len())));
            }
        };
        Self::default().bounds(corners).check().map(|()| corners)
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let is_place = |place: &[f64; 3]| Vec3::from(*place).is_finite();
        ensure!(self.viewpoints.iter().all(is_place), "a viewpoint must be three finite numbers");
        let Some([min, max]) = self.bounds else { return Ok(()) };
        for ((low, high), axis) in min.into_iter().zip(max).zip(["x", "y", "z"]) {
            ensure!(
                low <= high,
                "a box is its lowest corner and then its highest, but its {axis} runs from {low} to {high}"
            );
        }
        Ok(())
    }

    pub(super) fn crops(&self) -> bool {
        self.bounds.is_some() || self.polygon.is_some()
    }
}

/// The region that is kept, for points in the unit of measuring.
#[derive(Clone, Copy)]
pub struct Crop<'a> {
    bounds: Option<[[f64; 3]; 2]>,
    polygon: Option<&'a Polygon>,
    stretch: Stretch,
}

impl<'a> Crop<'a> {
    pub fn new(places: &'a FilterPlaces, stretch: Stretch) -> Self {
        // The corners are rounded as a point at their place is, so that it stays inside.
        let bounds = places.bounds.map(|corners| corners.map(|corner| stretch.apply(corner)));
        Self { bounds, polygon: places.polygon.as_ref(), stretch }
    }

    pub fn contains(&self, point: Vec3) -> bool {
        let point = point.to_array();
        self.bounds.is_none_or(|[min, max]| (0..3).all(|i| (min[i]..=max[i]).contains(&point[i])))
            && self.polygon.is_none_or(|polygon| {
                let [x, y, _] = self.stretch.undo(point);
                polygon.contains([x, y])
            })
    }

    /// The error for a crop that holds no point of a `cloud` within `bounds`.
    pub fn missed(&self, bounds: Bounds, cloud: &Input<'_>) -> Error {
        let [min, max] = [bounds.min, bounds.max].map(|at| self.stretch.undo(at.to_array()));
        let stored = Bounds { min: min.into(), max: max.into() };
        let name = match (self.bounds, self.polygon) {
            (None, Some(polygon)) => return polygon.missed(stored),
            (_, Some(polygon)) if !polygon.may_meet(stored) => return polygon.missed(stored),
            (_, Some(_)) => "both the box and the polygon",
            _ => "the box",
        };
        let size = stored.size().max_abs();
        let [min, max] = [min, max].map(|corner| corner.map(|at| coordinate(at, size)).join(", "));
        cloud.refuse(format!("no point is in {name}; the points lie from ({min}) to ({max})"))
    }
}
