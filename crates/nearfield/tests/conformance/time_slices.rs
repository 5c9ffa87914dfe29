//! Queries so costly that CUDA stops them halfway, and goes on in another launch.

use std::fmt::Debug;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use nearfield::field::{Expression, IntegralMls, Sampler};
use nearfield::{
    CloudIndex, Device, DistanceOptions, FacingOptions, IndexOptions, MeshIndex, RayOptions, Sign,
};
use nearfield_core::backend::SumBackend;
use nearfield_core::cloud::Queries;
use nearfield_core::cloud::probe::Probe;
use nearfield_core::cpu::{CpuCloud, SimdLevel};
use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::{CudaCloud, Gpu};

use crate::shapes::{Point, Shape, directions};

fn on(device: Device) -> IndexOptions {
    IndexOptions::default().device(device)
}

/// Asks the CPU's index, and then CUDA's with no time for a launch: each loop stops whenever it can.
#[track_caller]
fn assert_resumed<I, T: Debug>([cpu, cuda]: [I; 2], ask: impl Fn(I) -> T) {
    let expected = format!("{:?}", ask(cpu));
    let gpu = Gpu::open().unwrap();
    let before = gpu.resumed_launches.load(Relaxed);
    let usual = gpu.time_slice_micros.swap(0, Relaxed);
    let found = format!("{:?}", ask(cuda));
    gpu.time_slice_micros.store(usual, Relaxed);
    assert!(found == expected);
    assert!(gpu.resumed_launches.load(Relaxed) > before);
}

/// Cheap points beside costly ones, so that the teams of a warp stop in different places.
fn queries(shape: &Shape) -> Vec<Point> {
    let mut points = shape.queries(&mut Rng::with_seed(1), 60);
    points.iter_mut().step_by(3).for_each(|point| *point = [0.0; 3]);
    points.extend([[1e40, 0.0, 0.0], [f64::NAN; 3], [0.0, 0.0, 0.5]]);
    points
}

fn sieve() -> Shape {
    let mut shape = Shape::sphere(60);
    shape.faces = shape.faces.into_iter().step_by(2).collect();
    shape
}

fn meshes(shape: &Shape) -> [MeshIndex; 2] {
    let index = |device| MeshIndex::with_options(&shape.vertices, &shape.faces, on(device));
    [Device::Cpu, Device::Cuda].map(|device| index(device).unwrap())
}

fn mesh_queries_go_on_where_they_stopped() {
    let shape = sieve();
    let points = queries(&shape);
    let ways = directions(&mut Rng::with_seed(2), points.len());
    let meshes = meshes(&shape);
    for sign in [Sign::Auto, Sign::Winding] {
        let options = DistanceOptions::default().sign(sign);
        assert_resumed(meshes.each_ref(), |mesh| mesh.closest(&points, options).unwrap());
    }
    assert_resumed(meshes.each_ref(), |mesh| {
        mesh.closest_facing(&points, &ways, FacingOptions::default()).unwrap()
    });
    for tolerance in [None, Some(1e-4)] {
        let ask = |mesh: &MeshIndex| mesh.winding_number_within(&points, tolerance).unwrap();
        assert_resumed(meshes.each_ref(), ask);
    }
    assert_resumed(meshes.each_ref(), |mesh| mesh.contains(&points).unwrap());
    assert_resumed(meshes.each_ref(), |mesh| mesh.raycast(&points, &ways).unwrap());

    // Long rows, whose listing and ranking both stop.
    let shell = |i: u32| Shape::sphere(2).placed(1.0 + f64::from(i) / 64.0, [0.0; 3]);
    let onion = (1..200).map(shell).fold(shell(0), Shape::with);
    assert_resumed(self::meshes(&onion).each_ref(), |mesh| {
        mesh.raycast_all(&points, &ways, RayOptions::default().min_distance(0.5)).unwrap()
    });
}

fn cloud_queries_go_on_where_they_stopped() {
    let shape = Shape::sphere(60);
    let points = queries(&shape);
    let cloud = |device| CloudIndex::with_options(&shape.vertices, on(device)).unwrap();
    let clouds = [Device::Cpu, Device::Cuda].map(cloud);
    for k in [1, 50, 300, 5000] {
        assert_resumed(clouds.each_ref(), |cloud| cloud.nearest(&points, k, None).unwrap());
    }
    assert_resumed(clouds.each_ref(), |cloud| cloud.count_within(&points, 1.0).unwrap());
    assert_resumed(clouds.each_ref(), |cloud| cloud.within(&points, 1.0).unwrap());

    let [cloud, points] = [&shape.vertices, &points].map(Into::into);
    let cpu = CpuCloud::new(cloud, Threads::default(), SimdLevel::chosen().unwrap()).unwrap();
    let cuda = CudaCloud::new(cloud, Threads::default()).unwrap();
    let both: [&dyn SumBackend; 2] = [&cpu, &cuda];
    assert_resumed(both, |sums| sums.distance_sums(Queries::Given(points), 5000).unwrap());
    assert_resumed(both, |sums| sums.ball_sums(points, Probe::ball(1.5)).unwrap());
}

fn fields_go_on_where_they_stopped() {
    let shape = sieve();
    let points = queries(&shape);
    let devices = [Device::Cpu, Device::Cuda].map(on);
    let text = vec!["sqrt(abs(x * y - z))"; 40].join(" + ");
    assert_resumed(devices, |on| {
        let field = Expression::new(&text).unwrap();
        Sampler::with_options(field, on).unwrap().values(&points).unwrap()
    });
    let [mesh, _] = meshes(&shape);
    assert_resumed(devices, |on| {
        let field = IntegralMls::new(&mesh, Sign::Auto, Some(1e-4)).unwrap();
        Sampler::with_options(field, on).unwrap().values(&points).unwrap()
    });
}

// The time slice is the whole GPU's, so each runs alone.
tests! {
    FULL_CUDA:
        mesh_queries_go_on_where_they_stopped,
        cloud_queries_go_on_where_they_stopped,
        fields_go_on_where_they_stopped;
}
