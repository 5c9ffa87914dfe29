//! A bound holds every value within its box, and is tight enough to be of use.

use fastrand::Rng;
use nearfield::field::{Expression, Field, Region};
use nearfield_core::geometry::Vec3;

use super::zoo::{NamedField, fastest, zoo};
use crate::shapes::{power_of_ten, uniform};

/// The share of some boxes whose bounds rule the level out.
fn check(name: &str, field: &dyn Field, level: f64) -> f64 {
    let mut rng = Rng::with_seed(5);
    let mut ruled_out = 0;
    for _ in 0..1500 {
        let min = uniform(&mut rng) * 1.6;
        let size = power_of_ten(&mut rng, -3.0, 0.3);
        let size = [(); 3].map(|()| size * rng.f64());
        let region = Region { min: min.to_array(), max: (min + size.into()).to_array() };
        let Some(range) = field.bound(region) else { continue };
        let mut point = |n: usize| {
            let share =
                |axis: usize| if n < 8 { (n >> axis & 1) as f64 } else { rng.f64() } * size[axis];
            (min + Vec3::from([0, 1, 2].map(share))).to_array()
        };
        let points = (0..24).map(&mut point).collect::<Vec<_>>();
        let mut values = [0.0; 24];
        field.evaluate(&points, &mut values);
        assert!(
            values.iter().all(|value| range.contains(value)),
            "{name}: {values:?} beyond {range:?} in {region:?}"
        );
        ruled_out += usize::from(!range.contains(&level));
    }
    ruled_out as f64 / 1500.0
}

fn every_kind_of_field_keeps_to_its_bounds() {
    for NamedField { name, field, level } in zoo(fastest()) {
        let ruled_out = check(&name, &*field, level);
        assert!(
            ruled_out > if name.starts_with("asin") { 0.2 } else { 0.5 },
            "{name}: {ruled_out}"
        );
    }
}

fn so_do_powers_and_tangents() {
    for text in [
        "abs(x)^y - 1",
        "2^(x*y) - z^1.5",
        "tanh(9*x) + y",
        "sin(3e6 * x) + 2*y",
        "clamp(x, y, round(z)) + ceil(y)",
    ] {
        assert!(check(text, &Expression::new(text).unwrap(), 0.0) > 0.2, "{text}");
    }
}

tests! {
    ONCE: every_kind_of_field_keeps_to_its_bounds, so_do_powers_and_tangents;
}
