//! Rigid transforms.

use bytemuck::{Pod, Zeroable};

use super::{Bounds, Triangle, Vec3};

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

    /// Transforms a triangle's corners, and finds its plane anew.
    #[inline]
    pub fn apply_to_triangle(&self, triangle: &Triangle) -> Triangle {
        Triangle::new(triangle.corners.map(|corner| self.apply(corner)))
    }

    /// The box around what [`Motion::apply`] gives for the points of a box. Rounding is monotonic,
    /// so it needs no margin.
    #[inline]
    pub fn apply_to_bounds(&self, Bounds { min, max }: Bounds) -> Bounds {
        let ends = |row: Vec3| {
            let sorted = |a: f64, b: f64| if a < b { [a, b] } else { [b, a] };
            let x = sorted(row.x * min.x, row.x * max.x);
            let y = sorted(row.y * min.y, row.y * max.y);
            let z = sorted(row.z * min.z, row.z * max.z);
            [x[0] + y[0] + z[0], x[1] + y[1] + z[1]]
        };
        let [x, y, z] = [ends(self.rows[0]), ends(self.rows[1]), ends(self.rows[2])];
        let end = |end: usize| Vec3::new(x[end], y[end], z[end]) + self.shift;
        Bounds { min: end(0), max: end(1) }
    }

    /// How far the matrix is from a rotation or a mirror: the largest error of its rows' products.
    pub fn skew(&self) -> f64 {
        let errors = self.rows.iter().zip(Vec3::AXES).map(|(&row, unit)| self.turn(row) - unit);
        errors.map(Vec3::max_abs).fold(0.0, f64::max)
    }

    /// The determinant of the matrix.
    pub fn determinant(&self) -> f64 {
        self.rows[0].dot(self.rows[1].cross(self.rows[2]))
    }

    /// As [`Motion::inverse`], for a matrix that has some [`skew`](Motion::skew).
    pub fn affine_inverse(&self) -> Self {
        let ([a, b, c], determinant) = (self.rows, self.determinant());
        let columns = [b.cross(c), c.cross(a), a.cross(b)].map(|column| column / determinant);
        let back = Self { rows: columns, shift: Vec3::ZERO }.inverse();
        Self { shift: -back.turn(self.shift), ..back }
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
