//! Lights that move with the camera.

use nearfield_core::geometry::Vec3;
use nearfield_core::picture::View;

use crate::Rgb;

// Unit vectors towards the lights, along the view's right, down and forward.
const KEY_LIGHT: Vec3 = Vec3::new(-0.48, -0.64, -0.6);
const FILL_LIGHT: Vec3 = Vec3::new(0.8, 0.0, -0.6);
/// Halfway between the key light and the eye.
const HALF_VECTOR: Vec3 = Vec3::new(-0.268, -0.358, -0.894);

/// How strongly a surface shows its shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    /// Deep shading and a highlight, for a plain colour.
    Satin,
    /// Gentle shading, for colours that are to be read.
    Matte,
}

impl Finish {
    /// The shaded colour of a two-sided surface that a ray along `sight` hits. A normal that is
    /// zero or NaN faces the eye.
    #[inline]
    pub fn lit(self, color: Rgb, normal: Vec3, sight: Vec3, view: &View) -> Rgb {
        let normal = if normal.dot(sight) > 0.0 { -normal } else { normal };
        let normal = if normal.length_sq() > 0.0 { normal } else { -view.forward };
        let normal =
            Vec3::new(normal.dot(view.right), normal.dot(view.down), normal.dot(view.forward));
        let facing = |light: Vec3| normal.dot(light).max(0.0);
        let sky = 0.5 - 0.5 * normal.y;
        let light = 0.06 + 0.14 * sky + 0.80 * facing(KEY_LIGHT) + 0.16 * facing(FILL_LIGHT);
        let (light, gloss) = match self {
            Self::Satin => (light, 0.14),
            Self::Matte => (0.36 + 0.70 * light, 0.0),
        };
        // The square root takes light to the scale of sRGB, nearly.
        let gain = light.sqrt();
        let specular = 255.0 * gloss * facing(HALF_VECTOR).powi(32);
        color.map(|channel| (f64::from(channel) * gain + specular + 0.5) as u8)
    }
}
