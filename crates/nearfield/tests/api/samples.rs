//! Clouds whose surface is known.

/// Where map coordinates lie.
pub const MAP_ORIGIN: [f64; 3] = [512_345.678, 5_412_345.678, 312.5];

/// Random points of the unit sphere.
pub fn sphere(count: usize, seed: u64) -> Vec<[f64; 3]> {
    let mut random = fastrand::Rng::with_seed(seed);
    let point = |_| {
        let (z, angle) = (2.0 * random.f64() - 1.0, std::f64::consts::TAU * random.f64());
        let radius = (1.0 - z * z).sqrt();
        [radius * angle.cos(), radius * angle.sin(), z]
    };
    (0..count).map(point).collect()
}

/// The points `origin + i u + j v`, for `i` and `j` below `side`.
pub fn grid(origin: [f64; 3], u: [f64; 3], v: [f64; 3], side: u32) -> Vec<[f64; 3]> {
    let point = |i: f64, j: f64| [0, 1, 2].map(|axis| origin[axis] + i * u[axis] + j * v[axis]);
    (0..side * side).map(|n| point((n / side).into(), (n % side).into())).collect()
}

pub fn scaled(points: &[[f64; 3]], factor: f64) -> Vec<[f64; 3]> {
    points.iter().map(|point| point.map(|value| value * factor)).collect()
}

pub fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
