//! The inspection jobs: on shapes with known answers, and the same bits on every device.

mod align;
mod change;
mod compare;
mod filter;
mod statistics;
mod thickness;
mod vulkan;

use std::fmt::Debug;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;

use fastrand::Rng;
use nearfield::{CloudIndex, Device, Error, IndexOptions, MeshIndex, Progress};
use nearfield_core::geometry::Vec3;

use crate::backends::{GPU_MEMORY, gpu};
use crate::shapes::{Point, Shape, uniform};

const MAP: Point = [500_000.0, 5_400_000.0, 300.0];

fn go(_: Progress) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

/// Runs a job on the CPU with one thread and with three, and on CUDA. `bits` must print alike.
fn agreed<R, B: Debug>(job: impl Fn(IndexOptions) -> R, bits: impl Fn(&R) -> B) -> R {
    agreed_on(None, job, bits)
}

/// The same for a job that Vulkan offers too.
fn agreed_by_all<R, B: Debug>(job: impl Fn(IndexOptions) -> R, bits: impl Fn(&R) -> B) -> R {
    agreed_on(crate::vulkan::gpu().map(|_| Device::Vulkan), job, bits)
}

fn agreed_on<R, B: Debug>(
    extra: Option<Device>,
    job: impl Fn(IndexOptions) -> R,
    bits: impl Fn(&R) -> B,
) -> R {
    let _shared = GPU_MEMORY.read();
    let on = |device, threads| {
        job(IndexOptions::default().device(device).threads(NonZeroUsize::new(threads)))
    };
    let first = on(Device::Cpu, 1);
    let expected = format!("{:?}", bits(&first));
    for device in [Device::Cpu].into_iter().chain(gpu().map(|_| Device::Cuda)).chain(extra) {
        let found = format!("{:?}", bits(&on(device, 3)));
        let wrong =
            found.split(',').zip(expected.split(',')).enumerate().find(|(_, (a, b))| a != b);
        assert_eq!((found.len(), wrong), (expected.len(), None), "on {device}");
    }
    first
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
        let ([a, b, c], u, v) =
            (shape.corners(rng.usize(..shape.faces.len())), rng.f64(), rng.f64());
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
