//! A scan as a surface with two sides.
//!
//! [`voxels`] thin it into [`surfels`], whose normals [`orientation`] makes agree. [`sides`] then
//! measures each point against the faces on its own side of a wall. [`tables`] finds the planes
//! that are too large to be of the model, and [`sight`] the space that a scanner saw through.
//!
//! With no model, [`oriented`] finds the side that was seen: [`resolution`] sizes the voxels of
//! [`multiscale`] surfels, [`sheets`] joins them, and [`visibility`] turns each sheet to the air of the
//! [`scene`].

pub mod distinct;
pub mod multiscale;
pub mod normals;
pub mod orientation;
pub mod oriented;
pub mod resolution;
pub mod sample;
pub mod scene;
mod sheets;
pub mod sides;
pub mod sight;
pub mod surfels;
pub mod tables;
mod visibility;
pub mod voxels;

use crate::base::Vec3;

/// The side from which a point was seen, by its file's normal or its scanner. Zero if unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hint(pub [i8; 3]);

impl Hint {
    pub fn towards(direction: Vec3) -> Self {
        // NaN casts to zero.
        Self((direction / direction.max_abs() * 127.0).to_array().map(|part| part.round() as i8))
    }

    /// A unit vector, or zero.
    pub fn direction(self) -> Vec3 {
        Vec3::from(self.0.map(f64::from)).unit_or_zero()
    }
}

/// The mean of at least one point.
pub fn centroid(points: &[Vec3]) -> Vec3 {
    let sum = points.iter().fold(Vec3::ZERO, |sum, &point| sum + (point - points[0]));
    points[0] + sum / points.len() as f64
}
