//! Jacobi's method for small symmetric matrices. It uses only arithmetic and square roots, which
//! round alike everywhere.

use std::array::from_fn;

/// The eigenvalues, lowest first, each with its unit vector.
pub fn eigen<const N: usize>(mut matrix: [[f64; N]; N]) -> [(f64, [f64; N]); N] {
    let mut vectors: [[f64; N]; N] = from_fn(|i| from_fn(|j| f64::from(i == j)));
    // Each sweep at least squares the error once it is small.
    for _ in 0..10 {
        for (p, q) in (0..N).flat_map(|q| (0..q).map(move |p| (p, q))) {
            let ratio = (matrix[q][q] - matrix[p][p]) / (2.0 * matrix[p][q]);
            if !ratio.is_finite() {
                continue;
            }
            let tangent = 1.0f64.copysign(ratio) / (ratio.abs() + (ratio * ratio + 1.0).sqrt());
            let cosine = 1.0 / (tangent * tangent + 1.0).sqrt();
            let turn = |a: f64, b: f64| (cosine * (a - tangent * b), cosine * (tangent * a + b));
            for row in &mut matrix {
                (row[p], row[q]) = turn(row[p], row[q]);
            }
            for rows in [&mut matrix, &mut vectors] {
                let turned: [_; N] = from_fn(|i| turn(rows[p][i], rows[q][i]));
                (rows[p], rows[q]) = (turned.map(|both| both.0), turned.map(|both| both.1));
            }
            (matrix[p][q], matrix[q][p]) = (0.0, 0.0);
        }
    }
    let mut pairs = from_fn(|i| (matrix[i][i], vectors[i]));
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    pairs
}

pub fn dot<const N: usize>(a: [f64; N], b: [f64; N]) -> f64 {
    (0..N).map(|i| a[i] * b[i]).sum()
}

/// The sum of some vectors, each times its factor.
pub fn mix<const N: usize>(terms: impl IntoIterator<Item = (f64, [f64; N])>) -> [f64; N] {
    let add =
        |sum: [f64; N], (factor, vector): (f64, [f64; N])| from_fn(|i| sum[i] + factor * vector[i]);
    terms.into_iter().fold([0.0; N], add)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vectors_are_scaled_by_their_values() {
        let matrix: [[f64; 6]; 6] = from_fn(|i| from_fn(|j| 1.0 / (1 + i + j) as f64));
        let pairs = eigen(matrix);
        assert!((pairs[0].0 - 1.082_799_484_5e-7).abs() < 1e-15);
        for (value, vector) in pairs {
            assert!((dot(vector, vector) - 1.0).abs() < 1e-14);
            assert!((0..6).all(|i| (dot(matrix[i], vector) - value * vector[i]).abs() < 1e-14));
        }
    }
}
