//! The inspection jobs: on shapes with known answers, and the same bits on every device.

mod align;
mod change;
mod clouds;
mod compare;
mod filter;
mod inspect;
mod reconstruct;
mod statistics;
mod thickness;

use std::fmt::Debug;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;

use fastrand::Rng;
use nearfield::{CloudIndex, Device, Error, IndexOptions, MeshIndex, Progress};
use nearfield_core::geometry::Vec3;

use crate::shapes::{Point, Shape, uniform};

modules!(align, inspect, thickness, change, compare, filter, reconstruct, clouds, statistics);

const MAP: Point = [500_000.0, 5_400_000.0, 300.0];

fn go(_: Progress) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

/// Runs a job on the CPU with one thread, and on the device with three. `bits` must print alike.
fn agreed<R, B: Debug>(
    device: Device,
    job: impl Fn(IndexOptions) -> R,
    bits: impl Fn(&R) -> B,
) -> R {
    let [expected, found] = [(Device::Cpu, 1), (device, 3)].map(|(device, threads)| {
        job(IndexOptions::default().device(device).threads(NonZeroUsize::new(threads)))
    });
    assert_print_alike(&bits(&found), &bits(&expected));
    expected
}

fn assert_print_alike(found: &dyn Debug, expected: &dyn Debug) {
    let [found, expected] = [found, expected].map(|bits| format!("{bits:?}"));
    let wrong = found.split(',').zip(expected.split(',')).enumerate().find(|(_, (a, b))| a != b);
    assert_eq!((found.len(), wrong), (expected.len(), None));
}

fn mesh(shape: &Shape, on: IndexOptions) -> MeshIndex {
    MeshIndex::with_options(&shape.vertices, &shape.faces, on).unwrap()
}

fn cloud(points: &[Point], on: IndexOptions) -> CloudIndex {
    CloudIndex::with_options(points, on).unwrap()
}

/// As many points for each face, with uniform noise of up to `noise` on each axis.
fn scan(shape: &Shape, count: usize, noise: f64, seed: u64) -> Vec<Point> {
    let rng = &mut Rng::with_seed(seed);
    let point = |_| {
        let [a, b, c] = shape.corners(rng.usize(..shape.faces.len()));
        let u = rng.f64();
        let v = rng.f64();
        let (u, v) = if u + v > 1.0 { (1.0 - u, 1.0 - v) } else { (u, v) };
        (a + (b - a) * u + (c - a) * v + uniform(rng) * noise).to_array()
    };
    (0..count).map(point).collect()
}

/// The unit square at a height, facing up.
fn square(steps: u32, height: f64) -> Shape {
    Shape::terrain(steps).map(|point| Vec3 { z: height, ..point })
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not {expected} ± {tolerance}");
}

#[track_caller]
fn assert_unfit<R: Debug>(result: Result<R, Error>, words: &str) {
    let is_right = matches!(&result, Err(Error::Unfit(cause)) if cause.contains(words));
    assert!(is_right, "{result:?} does not say {words}");
}
