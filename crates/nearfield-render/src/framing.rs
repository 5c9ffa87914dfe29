//! Places a camera so that a scene fills its picture.

use nearfield_core::geometry::{Bounds, Vec3};

use crate::Camera;

/// The share of the picture's width or height that the scene takes.
const FILL: f64 = 0.9;

impl Camera {
    /// Turns it to look from these angles in degrees, to the right of the front and above it.
    #[doc(hidden)]
    #[must_use]
    pub fn looking_from(self, azimuth: f64, elevation: f64) -> Self {
        let eye = self.bearing(self.front_right(), azimuth, elevation).to_array();
        Self { eye, target: [0.0; 3], ..self }
    }

    /// Moves it, without turning, until `points` just fit a picture `aspect` times as wide as it is
    /// high. They lie in `bounds`, and may simply be its corners.
    #[doc(hidden)]
    #[must_use]
    pub fn framing(self, bounds: Bounds, points: impl Iterator<Item = Vec3>, aspect: f64) -> Self {
        let ([right, down, forward], centre) = (self.axes(), bounds.centre());
        let slopes = [aspect, 1.0].map(|share| FILL * share * self.slope());
        let [slope_x, slope_y] = if self.orthographic { [0.0; 2] } else { slopes };
        // Each side of the viewing pyramid is pushed in until it touches a point.
        let sides = [
            [right - forward * slope_x, -right - forward * slope_x],
            [down - forward * slope_y, -down - forward * slope_y],
            [forward, -forward],
        ];
        let reach = points.fold([[f64::NEG_INFINITY; 2]; 3], |mut reach, point| {
            for (reach, side) in reach.as_flattened_mut().iter_mut().zip(sides.as_flattened()) {
                *reach = reach.max(side.dot(point - centre));
            }
            reach
        });
        let [x, y, z] = reach.map(|[high, low]| 0.5 * (high - low));
        let [half_x, half_y, half_z] = reach.map(|[high, low]| 0.5 * (high + low));
        let fit = (half_x / slopes[0]).max(half_y / slopes[1]);

        // A single point has no size, so its place has to give one.
        let sizes = [bounds.size().length(), centre.max_abs()];
        let size = sizes.into_iter().find(|&size| size > 0.0).unwrap_or(1.0);
        let (distance, zoom) = if self.orthographic {
            // The eye stays outside the scene on any orbit, and the lens makes up for that.
            let distance = fit.max(size);
            (distance, distance / fit.max(0.01 * size))
        } else {
            ((fit + z).max(half_z + 0.1 * size), 1.0)
        };
        let target = centre + (right * x + down * y + forward * z);
        let eye = target - forward * distance;
        Self { eye: eye.to_array(), target: target.to_array(), ..self }.zoom(zoom)
    }
}
