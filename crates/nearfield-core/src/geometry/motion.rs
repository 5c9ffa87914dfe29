//! Rigid transforms.

use bytemuck::{Pod, Zeroable};

use super::Vec3;

/// A rotation about the origin, and then a translation.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Motion {
    /// The rows of the rotation's matrix.
    pub rows: [Vec3; 3],
    /// The translation.
    pub shift: Vec3,
}

impl Motion {
    /// The identity.
    pub const IDENTITY: Self = Self { rows: Vec3::AXES, shift: Vec3::ZERO };

    /// A pure translation.
    pub fn shifting(shift: Vec3) -> Self {
        Self { shift, ..Self::IDENTITY }
    }

    /// Cayley's rotation about `spin`, by about its length in radians. It needs no sine, and so
    /// rounds alike everywhere.
    pub fn turning(spin: Vec3) -> Self {
        let half = spin * 0.5;
        let factor = 2.0 / (1.0 + half.length_sq());
        let row = |axis: Vec3| axis + (half.cross(half.cross(axis)) - half.cross(axis)) * factor;
        Self { rows: Vec3::AXES.map(row), shift: Vec3::ZERO }
    }

    /// Rotates a direction.
    #[inline(always)]
    pub fn turn(&self, direction: Vec3) -> Vec3 {
        let [x, y, z] = self.rows;
        Vec3::new(x.dot(direction), y.dot(direction), z.dot(direction))
    }

    /// Transforms a point.
    #[inline(always)]
    pub fn apply(&self, point: Vec3) -> Vec3 {
        self.turn(point) + self.shift
    }

    /// This motion after another.
    pub fn after(&self, first: &Self) -> Self {
        let [a, b, c] = first.rows;
        let rows = self.rows.map(|row| a * row.x + b * row.y + c * row.z);
        Self { rows, shift: self.apply(first.shift) }
    }

    /// The motion that undoes this one.
    pub fn inverse(&self) -> Self {
        let back = Self { rows: Vec3::AXES.map(|axis| self.turn(axis)), shift: Vec3::ZERO };
        Self { shift: -back.turn(self.shift), ..back }
    }
}
