//! Fields: every device gives the same values, grids, surfaces and pictures, and skipping by bounds
//! changes none of them.

mod bounds;
mod cubes;
mod devices;
mod mls;
mod user;
mod zoo;

use nearfield::{Device, IndexOptions};

modules!(devices, mls, cubes, bounds, user);

fn on(device: Device) -> IndexOptions {
    IndexOptions::default().device(device)
}

fn assert_same_bits(found: &[f64], expected: &[f64], what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    for (row, (a, b)) in found.iter().zip(expected).enumerate() {
        assert!(
            a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan(),
            "{what}, row {row}: {a:e}, not {b:e}"
        );
    }
}
