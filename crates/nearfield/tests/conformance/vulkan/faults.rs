//! Each fault gives a clear error or is worked around, and the next call works.

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use nearfield::field::{Expression, Sampler};
use nearfield::{CloudIndex, Device, Error, IndexOptions, MeshIndex};
use nearfield_core::backend::{DeviceErrorKind, DeviceResult, NeighborBackend, SurfaceBackend};
use nearfield_core::mesh::sign::SignMethod;
use nearfield_core::runtime::threads::Threads;
use nearfield_vulkan::{Family, Gpu, Settings, Traversal, VulkanCloud, VulkanMesh};

use super::faulty_driver::*;
use super::{blob, check_cloud, check_mesh};
use crate::backends::search;
use crate::neighbors::backends::given;
use crate::shapes::Shape;

type Query = Box<dyn Fn() -> DeviceResult<Vec<u64>>>;

/// A count of neighbours and a distance to a mesh, each for so many points.
fn queries(gpu: &Arc<Gpu>, len: usize) -> [Query; 2] {
    let points = blob(&mut Rng::with_seed(0), len, 0.5, [0.0; 3]);
    let cloud = VulkanCloud::new(gpu.clone(), points[..500].into(), Threads::default()).unwrap();
    let mesh =
        VulkanMesh::new(gpu.clone(), &Shape::sphere(4).surface(), Threads::default()).unwrap();
    let copy = points.clone();
    let measure = move || {
        let found = mesh.nearest((&points).into(), search(SignMethod::Auto))?;
        Ok(found.distance.into_iter().map(f64::to_bits).collect())
    };
    [Box::new(move || cloud.count(given(&copy), 0.1)), Box::new(measure)]
}

#[track_caller]
fn assert_says<R>(result: Result<R, impl Into<Error> + Debug>, words: &str) {
    let error = result.err().map(Into::into);
    let is_right = |why: &String| why.starts_with("vulkan: ") && why.contains(words);
    assert!(matches!(&error, Some(Error::Device(why)) if is_right(why)), "{error:?}");
}

fn work_is_cut_to_the_memory_that_is_left_and_none_is_an_error() {
    let queries = queries(&open::<LITTLE_MEMORY>().unwrap(), 20_000);
    // The limit only rises, so that no spare buffer of an earlier call exceeds it.
    MAX_ALLOCATION_BYTES.store(1000, Relaxed);
    for query in &queries {
        assert_eq!(query().unwrap_err().kind, DeviceErrorKind::OutOfMemory);
        assert_says(query(), "out of memory");
    }
    // Less than the points of a chunk take.
    MAX_ALLOCATION_BYTES.store(70_000, Relaxed);
    let cut = queries.each_ref().map(|query| {
        DENIED_ALLOCATIONS.store(0, Relaxed);
        let found = query().unwrap();
        assert!(DENIED_ALLOCATIONS.load(Relaxed) > 0);
        found
    });
    MAX_ALLOCATION_BYTES.store(u64::MAX, Relaxed);
    assert!(cut == queries.map(|query| query().unwrap()));
}

fn small_buffers_serve_any_queries_and_refuse_an_index_that_exceeds_them() {
    let (gpu, len) = (open::<SMALL_BUFFERS>().unwrap(), SMALL_BUFFER_BYTES as usize / 20);
    let answers = |gpu| queries(gpu, len).map(|query| query().unwrap());
    assert!(answers(&gpu) == answers(&Gpu::shared().unwrap()));
    let words = "exceeds this GPU's limit of 4.2 MB for one buffer";
    assert_says(
        VulkanCloud::new(gpu.clone(), (&vec![[0.0; 3]; len]).into(), Threads::default()),
        words,
    );
    assert_says(VulkanMesh::new(gpu, &Shape::torus(200, 120).surface(), Threads::default()), words);
}

fn a_lost_device_is_opened_again() {
    for query in queries(&open::<LOSS>().unwrap(), 500) {
        let expected = query().unwrap();
        for submissions in [0, 1] {
            WAITS_BEFORE_LOSS.store(submissions, Relaxed);
            let lost = query().and_then(|_| query());
            assert!(lost.as_ref().is_err_and(|error| error.kind == DeviceErrorKind::Failed));
            assert_says(lost, "the device was lost");
            assert_eq!(query().unwrap(), expected);
        }
    }
}

fn a_gpu_needs_neither_float64_nor_ray_tracing() {
    let gpu = open::<PLAIN>().unwrap();
    assert!(gpu.native_operations().is_empty() && !gpu.info.traces_rays);
    let settings =
        Settings { traversal: Some(Traversal::Rays), ..gpu.settings(Threads::default()) };
    check_mesh(&gpu, &settings);
    check_cloud(&gpu, &settings);
}

fn a_gpu_whose_ray_tracing_cannot_start_does_without() {
    let gpu = open::<BROKEN_RAYS>().unwrap();
    let answers = |gpu| queries(gpu, 500).map(|query| query().unwrap());
    assert!(!gpu.info.traces_rays && answers(&gpu) == answers(&Gpu::shared().unwrap()));
}

fn a_missing_feature_is_named() {
    assert_says(open::<NO_INT64>(), "its driver lacks the feature shaderInt64");
}

fn an_operation_that_fails_its_check_is_left_to_integers() {
    // This device has no fault.
    let mut sound = open::<{ u8::MAX }>().unwrap().native_operations();
    // Mesa's software driver flushes subnormals, which must not cost it the rest.
    assert!(sound.contains(&"div") || !Gpu::shared().unwrap().info.is_software());
    sound.retain(|&operation| operation != "div");
    let gpu = open::<WRONG_QUOTIENT>().unwrap();
    assert_eq!(gpu.native_operations(), sound);
    check_mesh(&gpu, &gpu.settings(Threads::default()));
}

fn a_device_that_fails_a_check_is_never_used() {
    assert_says(open::<WRONG_INTEGERS>(), "failed the check against the CPU");
    let (gpu, threads) = (open::<WRONG_CONSTANT>().unwrap(), Threads::default());
    let cube = Shape::cube(1);
    assert_says(
        VulkanMesh::new(gpu.clone(), &cube.surface(), threads),
        "distances to a mesh differ",
    );
    assert_says(
        VulkanCloud::new(gpu.clone(), (&cube.vertices).into(), threads),
        "neighbours differ",
    );
    assert_says(gpu.query_seconds(Family::Mesh, threads), "failed the check");
}

fn other_fields_and_statistics_are_refused_and_never_done_elsewhere() {
    let on = IndexOptions::default().device(Device::Vulkan);
    assert_says(
        Sampler::with_options(Expression::new("x").unwrap(), on),
        "distance to a mesh is not offered",
    );
    assert_says(nearfield::Statistics::default().add_on(&[1.0], on), "values is not offered");
}

fn an_index_is_refused() {
    let on = IndexOptions::default().device(Device::Vulkan);
    let cube = Shape::cube(1);
    assert_says(CloudIndex::with_options(&cube.vertices, on), "");
    assert_says(MeshIndex::with_options(&cube.vertices, &cube.faces, on), "");
}

tests! {
    VULKAN:
        work_is_cut_to_the_memory_that_is_left_and_none_is_an_error,
        small_buffers_serve_any_queries_and_refuse_an_index_that_exceeds_them,
        a_lost_device_is_opened_again,
        a_gpu_needs_neither_float64_nor_ray_tracing,
        a_gpu_whose_ray_tracing_cannot_start_does_without,
        a_missing_feature_is_named,
        an_operation_that_fails_its_check_is_left_to_integers,
        a_device_that_fails_a_check_is_never_used;
    ONCE: other_fields_and_statistics_are_refused_and_never_done_elsewhere;
    NO_VULKAN: an_index_is_refused;
}
