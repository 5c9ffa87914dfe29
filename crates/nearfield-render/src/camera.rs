//! The camera: its rays, its moves, and the framing of a scene.

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::picture::View;

/// An orbit stops short of the poles, where the heading would be lost.
const STEEPEST_DEGREES: f64 = 89.9;
/// A direction within this sine of `up` counts as vertical.
const VERTICAL: f64 = 1e-6;

/// Where a picture is taken from. Nothing behind the eye is drawn, in either projection.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Camera {
    /// Where it stands.
    pub eye: [f64; 3],
    /// What lies in the middle of the picture, and what an orbit turns around.
    pub target: [f64; 3],
    /// The scene's vertical. Looking straight along it, x points to the right.
    pub up: [f64; 3],
    /// The angle from the top of the picture to its bottom, in degrees.
    pub field_of_view: f64,
    /// Whether the rays are parallel. Things at the target keep the size they have in perspective.
    pub orthographic: bool,
}

impl Camera {
    /// A camera in perspective, with z up and a field of view of 30 degrees.
    pub fn new(eye: [f64; 3], target: [f64; 3]) -> Self {
        Self { eye, target, up: [0.0, 0.0, 1.0], field_of_view: 30.0, orthographic: false }
    }

    /// Moves the eye to the right and upwards around the target, by angles in degrees.
    #[must_use]
    pub fn orbit(self, right: f64, up: f64) -> Self {
        let [across, _, forward] = self.axes();
        let elevation = (-forward.dot(self.vertical())).clamp(-1.0, 1.0).asin().to_degrees() + up;
        let elevation = elevation.clamp(-STEEPEST_DEGREES, STEEPEST_DEGREES);
        let back = self.bearing(across, right, elevation);
        Self { eye: (Vec3::from(self.target) + back * self.distance()).to_array(), ..self }
    }

    /// Moves the eye and the target to the right and upwards, by shares of the picture's height.
    #[must_use]
    pub fn pan(self, right: f64, up: f64) -> Self {
        let [across, down, _] = self.axes();
        let step = (across * right - down * up) * (2.0 * self.slope() * self.distance());
        let [eye, target] = [self.eye, self.target].map(|at| (Vec3::from(at) + step).to_array());
        Self { eye, target, ..self }
    }

    /// Magnifies the picture by narrowing the field of view. The eye stays.
    #[must_use]
    pub fn zoom(self, factor: f64) -> Self {
        Self { field_of_view: 2.0 * (self.slope() / factor).atan().to_degrees(), ..self }
    }

    /// Divides the eye's distance from the target by `factor`, which can take it into the scene.
    #[must_use]
    pub fn approach(self, factor: f64) -> Self {
        Self { eye: (Vec3::from(self.target) - self.sight() / factor).to_array(), ..self }
    }

    /// The rays of a picture, or what is wrong with the camera.
    #[doc(hidden)]
    pub fn view(&self, width: u32, height: u32) -> Result<View, String> {
        self.check()?;
        let [right, down, forward] = self.axes();
        let step = 2.0 * self.slope() / f64::from(height);
        let (pixel, spread) =
            if self.orthographic { (step * self.distance(), 0.0) } else { (0.0, step) };
        let [left, top] = [width, height].map(|len| 0.5 - 0.5 * f64::from(len));
        let eye = self.eye.into();
        Ok(View { eye, right, down, forward, pixel, spread, left, top, width, height })
    }

    /// Refuses a degenerate camera, with the reason.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), String> {
        for (name, value) in [("eye", self.eye), ("target", self.target), ("up", self.up)] {
            if !Vec3::from(value).is_finite() {
                return Err(format!("{name} must be finite and within 1e75, not {value:?}"));
            }
        }
        if self.vertical() == Vec3::ZERO {
            Err("up must not be zero".into())
        } else if self.sight().unit_or_zero() == Vec3::ZERO {
            Err(format!("eye and target must differ, but both are {:?}", self.eye))
        } else if !(self.field_of_view > 0.0 && self.field_of_view < 180.0) {
            let angle = self.field_of_view;
            Err(format!("the field of view must lie between 0 and 180 degrees, not {angle}"))
        } else {
            Ok(())
        }
    }

    /// The distance from the eye to the target.
    #[doc(hidden)]
    pub fn distance(&self) -> f64 {
        self.sight().length()
    }

    fn sight(&self) -> Vec3 {
        Vec3::from(self.target) - Vec3::from(self.eye)
    }

    fn vertical(&self) -> Vec3 {
        Vec3::from(self.up).unit_or_zero()
    }

    /// Half the picture's height, at a depth of one.
    pub(crate) fn slope(&self) -> f64 {
        (0.5 * self.field_of_view).to_radians().tan()
    }

    /// What points to the right when seen from the front: x, unless that is nearly vertical.
    pub(crate) fn front_right(&self) -> Vec3 {
        let up = self.vertical();
        let axis = Vec3::AXES[usize::from(up.x.abs() > 0.9)];
        (axis - up * axis.dot(up)).unit_or_zero()
    }

    /// The direction towards an eye that had `across` to its right, and has moved by these angles.
    pub(crate) fn bearing(&self, across: Vec3, azimuth: f64, elevation: f64) -> Vec3 {
        let up = self.vertical();
        let azimuth = azimuth.to_radians();
        let elevation = elevation.to_radians();
        let level = across.cross(up) * azimuth.cos() + across * azimuth.sin();
        level * elevation.cos() + up * elevation.sin()
    }

    /// Right, down and forward.
    pub(crate) fn axes(&self) -> [Vec3; 3] {
        let forward = self.sight().unit_or_zero();
        let across = forward.cross(self.vertical());
        let across = if across.length() > VERTICAL { across } else { self.front_right() };
        let down = forward.cross(across).unit_or_zero();
        [down.cross(forward), down, forward]
    }
}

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
        let [right, down, forward] = self.axes();
        let centre = bounds.centre();
        let slopes = [aspect, 1.0].map(|share| FILL * share * self.slope());
        let [slope_x, slope_y] = if self.orthographic { [0.0; 2] } else { slopes };
        // Each side of the frustum is pushed in until it touches a point.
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

        // A single point has no size, so its distance from the origin serves as one.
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
