//! The placement of an instance, in float64.

use std::array::from_fn;

/// An affine transform: the upper three rows of a 4 x 4 matrix.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Transform(pub(super) [[f64; 4]; 3]);

impl Transform {
    pub(super) const IDENTITY: Self =
        Self([[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]]);

    /// Scales, then rotates, then translates.
    pub(super) fn compose(translation: [f64; 3], rotation: [f64; 4], scale: [f64; 3]) -> Self {
        let [x, y, z, w] = rotation;
        // Printed quaternions are only nearly of unit length, and must not scale the mesh.
        let length_sq = x * x + y * y + z * z + w * w;
        let s = if length_sq > 0.0 { 2.0 / length_sq } else { 0.0 };
        let turn = [
            [1.0 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w)],
            [s * (x * y + z * w), 1.0 - s * (x * x + z * z), s * (y * z - x * w)],
            [s * (x * z - y * w), s * (y * z + x * w), 1.0 - s * (x * x + y * y)],
        ];
        Self(from_fn(|row| {
            let [a, b, c] = from_fn(|column| turn[row][column] * scale[column]);
            [a, b, c, translation[row]]
        }))
    }

    /// The transform that applies `inner` and then this one.
    pub(super) fn after(&self, inner: &Self) -> Self {
        Self(self.0.map(|row| {
            let mut product: [f64; 4] = from_fn(|column| dot(&row, inner.0.map(|r| r[column])));
            product[3] += row[3];
            product
        }))
    }

    pub(super) fn point(&self, point: [f64; 3]) -> [f64; 3] {
        self.0.map(|row| dot(&row, point) + row[3])
    }

    /// Applies the inverse transpose, and keeps the length.
    pub(super) fn normal(&self, normal: [f64; 3]) -> [f64; 3] {
        let turned = self.cofactors().map(|row| dot(&row, normal));
        let factor = (dot(&normal, normal) / dot(&turned, turned)).sqrt();
        let factor = if self.is_mirror() { -factor } else { factor };
        if factor.is_finite() { turned.map(|part| part * factor) } else { normal }
    }

    pub(super) fn is_mirror(&self) -> bool {
        dot(&self.0[0], self.cofactors()[0]) < 0.0
    }

    fn cofactors(&self) -> [[f64; 3]; 3] {
        let m = &self.0;
        let others = [(1, 2), (2, 0), (0, 1)];
        others.map(|(a, b)| others.map(|(i, j)| m[a][i] * m[b][j] - m[a][j] * m[b][i]))
    }
}

fn dot(row: &[f64], vector: [f64; 3]) -> f64 {
    row[0] * vector[0] + row[1] * vector[1] + row[2] * vector[2]
}
