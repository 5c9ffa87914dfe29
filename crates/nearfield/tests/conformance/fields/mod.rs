//! Fields: every device gives the same values, grids, surfaces and pictures, and skipping by bounds
//! changes none of them.

mod bounds;
mod cubes;
mod devices;
mod mls;
mod sharing;
mod user;
mod zoo;

use nearfield::{Device, IndexOptions};

use crate::backends::gpu;

/// The fast devices of this machine.
fn devices() -> Vec<IndexOptions> {
    let devices = [Device::Cpu].into_iter().chain(gpu().map(|_| Device::Cuda));
    devices.map(|device| IndexOptions::default().device(device)).collect()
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
