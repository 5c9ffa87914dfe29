//! A field of every kind, each with a level that it crosses in `REGION`.

use std::sync::Arc;

use fastrand::Rng;
use nearfield::field::{Field, Grid, Region, Resolution};
use nearfield_core::cpu::{CpuCloud, SimdLevel};
use nearfield_core::field::expression::ExpressionField;
use nearfield_core::field::mls::MlsField;
use nearfield_core::field::{CloudField, DistanceField, WindingField};
use nearfield_core::geometry::Vec3;
use nearfield_core::mesh::sign::SignMethod;
use nearfield_core::runtime::threads::Threads;

use crate::shapes::Shape;

pub const REGION: Region = Region { min: [-1.5, -1.4, -0.7], max: [1.45, 1.5, 1.25] };

/// Between them, every step that gives the same bits on every device.
const FORMULAS: [&str; 9] = [
    "max(sqrt(x*x + y*y + z*z) - 1, -part)",
    "smin(part, dots - 0.1, 0.3) + smax(lid, grid, 0.2) / 9",
    "sin(7*x) * cos(5*y) + tan(z) / 3",
    "exp(3*x) - 2 + ln(y + 1) * sign(z)",
    "asin(x) + acos(y) - atan2(y, z) - 1",
    "length(mod(x, 0.7) - 0.35, y % -0.9 + 0.45, z) - 0.3",
    "floor(3*x) / 4 + abs(y)^3 - z^-2 / 50 + min(x, y^6)",
    "exp(-900 * x^2) + log2(abs(y) * 1e-310) / 1e4 - atan(1e305 * z) / 9",
    "round(4*x) / 4 + log10(round(3*y)^2 + 1) * z + mod(y, 0.1) + mod(1e17 * z, 3) / 99",
];

pub struct NamedField {
    pub name: String,
    pub field: Arc<dyn Field>,
    pub level: f64,
}

/// The unit cube without its side at z = 1.
pub fn lidless(steps: u32) -> Shape {
    let mut shape = Shape::cube(steps);
    shape.faces.retain(|face| face.iter().any(|&corner| shape.vertices[corner as usize][2] < 1.0));
    shape
}

pub fn zoo(simd: SimdLevel) -> Vec<NamedField> {
    let torus = Shape::torus(24, 10);
    let open = lidless(3).placed(1.3, [-0.7, -0.6, -0.4]);
    let sheets = Shape::terrain(8)
        .placed(2.0, [-1.0, -1.0, 0.0])
        .with(Shape::terrain(3).placed(1.0, [0.0, 0.0, 0.7]));
    let nested = Shape::sphere(4).with(Shape::cube(2).placed(0.9, [0.2; 3]));
    let scene = sheets.shrunk(1e-6).with(lidless(8).placed(0.8, [-0.9, -0.8, -0.3]));
    let torus_soup = torus.shrunk(0.01);
    let tube = Shape::tube_through_itself();
    let distance = |shape: &Shape, sign| DistanceField { surface: shape.surface(), sign, simd };
    let mls =
        |shape, sign, tolerance| Arc::new(MlsField::new(distance(shape, sign), tolerance).unwrap());
    let cloud = CpuCloud::new((&torus.vertices).into(), Threads::default(), simd).unwrap();

    let layout = Resolution::Shape([21, 13, 9]).over(REGION.padded(-0.2)).unwrap();
    let mut rng = Rng::with_seed(3);
    let noisy = |n: usize| {
        Vec3::new((n / 117) as f64 - 10.0, (n / 9 % 13) as f64 - 6.0, (n % 9) as f64 - 4.0).length()
    };
    let mut values: Vec<f64> =
        (0..21 * 13 * 9).map(noisy).map(|r| 0.1 * r - 0.6 + 0.05 * rng.f64()).collect();
    values[700] = f64::NAN;

    let mut all: Vec<(&str, Arc<dyn Field>, f64)> = vec![
        ("part", Arc::new(distance(&torus, SignMethod::Auto)), 0.0),
        ("dots", Arc::new(CloudField::new(cloud.into()).unwrap()), 0.15),
        ("lid", Arc::new(distance(&open, SignMethod::Winding)), 0.0),
        ("grid", Arc::new(Grid::new(layout, values).unwrap()), 0.0),
        ("nested", Arc::new(distance(&nested, SignMethod::Auto)), -0.05),
        ("shell", Arc::new(distance(&open, SignMethod::Unsigned)), 0.08),
        ("sheets", Arc::new(distance(&sheets, SignMethod::Normal)), 0.0),
        ("soup", Arc::new(distance(&torus_soup, SignMethod::Auto)), 0.0),
        ("tube", Arc::new(distance(&tube, SignMethod::Auto)), 0.0),
        ("scene", Arc::new(distance(&scene, SignMethod::Auto)), 0.0),
        ("open_winding", Arc::new(WindingField { surface: open.surface(), simd }), 0.5),
        ("closed_winding", Arc::new(WindingField { surface: nested.surface(), simd }), 0.5),
        ("exact_mls", mls(&open, SignMethod::Winding, 0.0), 0.0),
        ("bvh_mls", mls(&torus, SignMethod::Unsigned, 0.05), 0.1),
    ];
    let leaves: Vec<_> = all.iter().map(|(name, field, _)| (*name, field.clone())).collect();
    for text in FORMULAS {
        all.push((text, Arc::new(ExpressionField::new(text, &leaves, simd).unwrap()), 0.0));
    }
    all.into_iter()
        .map(|(name, field, level)| NamedField { name: name.into(), field, level })
        .collect()
}

pub fn fastest() -> SimdLevel {
    SimdLevel::available()[0]
}
