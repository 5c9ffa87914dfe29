//! The plane that fits some heights best.

use crate::base::Vec3;

pub struct Plane {
    centroid: Vec3,
    pub gradient: [f64; 2],
    /// Of the residuals.
    pub deviation: f64,
}

impl Plane {
    /// `None` if the points are too few or in a line.
    pub fn through(first: [f64; 3], others: impl Iterator<Item = [f64; 3]>) -> Option<Self> {
        let origin = Vec3::from(first);
        let (mut count, mut sum) = (1.0, Vec3::ZERO);
        let [mut by_x, mut by_y, mut by_z] = [Vec3::ZERO; 3];
        for offset in others.map(|other| Vec3::from(other) - origin) {
            (count, sum) = (count + 1.0, sum + offset);
            [by_x, by_y] = [by_x + offset * offset.x, by_y + offset * offset.y];
            by_z = by_z + offset * offset.z;
        }
        let mean = sum / count;
        let [by_x, by_y, by_z] = [by_x - mean * sum.x, by_y - mean * sum.y, by_z - mean * sum.z];
        let determinant = by_x.x * by_y.y - by_x.y * by_x.y;
        let spread = by_x.x + by_y.y;
        (count > 3.0 && determinant > 1e-6 * spread * spread).then(|| {
            let along_x = (by_x.z * by_y.y - by_y.z * by_x.y) / determinant;
            let along_y = (by_y.z * by_x.x - by_x.z * by_x.y) / determinant;
            let residual_sq = (by_z.z - along_x * by_x.z - along_y * by_y.z).max(0.0);
            let deviation = (residual_sq / (count - 3.0)).sqrt();
            Self { centroid: origin + mean, gradient: [along_x, along_y], deviation }
        })
    }

    pub fn height(&self, [x, y]: [f64; 2]) -> f64 {
        let Self { centroid, gradient, .. } = self;
        centroid.z + gradient[0] * (x - centroid.x) + gradient[1] * (y - centroid.y)
    }
}
