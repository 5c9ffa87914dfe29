//! Each fault gives a clear error, and the next call works.

use std::fmt::Debug;
use std::ops::ControlFlow::Continue;
use std::sync::Arc;

use fastrand::Rng;
use nearfield::field::{Expression, Sampler};
use nearfield::inspection::{AlignOptions, align};
use nearfield::{CloudIndex, Device, DistanceOptions, Error, IndexOptions, MeshIndex};
use nearfield_core::backend::{DeviceError, NeighborBackend, RayBackend};
use nearfield_core::runtime::threads::Threads;
use nearfield_vulkan::{Fault, Gpu, VulkanCloud, VulkanMesh};

use super::blob;
use crate::neighbors::backends::OWN;
use crate::shapes::Shape;

type Query = Box<dyn Fn() -> Result<Vec<u64>, DeviceError>>;

/// A search and a ray cast on a device of their own, so that no other test shares its faults.
fn queries(len: usize) -> (Arc<Gpu>, [Query; 2]) {
    let gpu = Gpu::open().unwrap();
    let points = blob(&mut Rng::with_seed(0), len, 0.5, [0.0; 3]);
    let cloud = VulkanCloud::new(gpu.clone(), (&points).into(), Threads::default()).unwrap();
    let surface = Shape::sphere(10).surface();
    let mesh = VulkanMesh::new(gpu.clone(), &surface, Threads::default()).unwrap();
    let cast = move || {
        let hits = mesh.raycast((&points).into(), (&points).into())?;
        Ok(hits.distance.into_iter().map(f64::to_bits).collect())
    };
    (gpu, [Box::new(move || cloud.count(OWN, 0.04)), Box::new(cast)])
}

#[track_caller]
fn assert_says<R: Debug>(result: Result<R, impl Into<Error>>, words: &str) {
    let result = result.map_err(Into::into);
    let is_right = |why: &String| why.starts_with("vulkan: ") && why.contains(words);
    assert!(matches!(&result, Err(Error::Device(why)) if is_right(why)), "{result:?}");
}

fn work_is_cut_to_the_memory_that_is_left_and_none_is_an_error() {
    let (gpu, queries) = queries(20_000);
    for query in queries {
        gpu.simulate(Some(Fault::Memory(1000)));
        assert_says(query(), "out of memory");
        gpu.simulate(None);
        let expected = query().unwrap();
        // Less than the rays alone take.
        gpu.simulate(Some(Fault::Memory(900_000)));
        assert!(query().unwrap() == expected);
    }
}

fn a_lost_device_is_opened_again() {
    let (gpu, queries) = queries(500);
    for query in queries {
        let expected = query().unwrap();
        for submissions in [0, 1] {
            gpu.simulate(Some(Fault::Lost(submissions)));
            assert_says(query().and_then(|_| query()), "the device was lost");
            assert_eq!(query().unwrap(), expected);
        }
    }
}

fn fields_and_statistics_are_refused_and_never_done_elsewhere() {
    let on = IndexOptions::default().device(Device::Vulkan);
    assert_says(Sampler::with_options(Expression::new("x").unwrap(), on), "a field is not offered");
    assert_says(nearfield::Statistics::default().add_on(&[1.0], on), "values is not offered");
}

fn an_index_is_refused() {
    let (on, cube) = (IndexOptions::default().device(Device::Vulkan), Shape::cube(1));
    assert_says(CloudIndex::with_options(&cube.vertices, on), "");
    assert_says(MeshIndex::with_options(&cube.vertices, &cube.faces, on), "");
}

fn distances_to_a_mesh_are_refused_and_never_done_elsewhere() {
    let (on, cube) = (IndexOptions::default().device(Device::Vulkan), Shape::cube(1));
    let mesh = MeshIndex::with_options(&cube.vertices, &cube.faces, on).unwrap();
    let middle = [[0.5; 3]];
    assert_says(mesh.distance(&middle, DistanceOptions::default()), "mesh is not offered");
    assert_says(mesh.closest(&middle, DistanceOptions::default()), "mesh is not offered");
    let moved = align(&cube.vertices, &mesh, &AlignOptions::default(), |_| Continue(()));
    assert_says(moved, "mesh is not offered");
    assert_eq!(mesh.raycast(&middle, &[[0.0, 0.0, 2.0]]).unwrap().distance, [0.5]);
    assert_eq!((mesh.contains(&middle).unwrap(), mesh.device()), (vec![true], Device::Vulkan));
}

fn auto_does_not_pick_it() {
    let points = blob(&mut Rng::with_seed(0), 200_000, 1.0, [0.0; 3]);
    let cloud = CloudIndex::new(&points).unwrap();
    cloud.nearest(&points, 8, None).unwrap();
    assert!([Device::Cpu, Device::Cuda].contains(&cloud.device()));
}

tests! {
    VULKAN:
        work_is_cut_to_the_memory_that_is_left_and_none_is_an_error,
        a_lost_device_is_opened_again,
        distances_to_a_mesh_are_refused_and_never_done_elsewhere,
        auto_does_not_pick_it;
    ONCE: fields_and_statistics_are_refused_and_never_done_elsewhere;
    NO_VULKAN: an_index_is_refused;
}
