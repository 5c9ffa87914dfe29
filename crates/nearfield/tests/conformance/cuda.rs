//! What happens when the GPU is absent, open or full.

use nearfield::{CloudIndex, Device, DistanceOptions, Error, IndexOptions, MeshIndex};
use nearfield_cuda::{DeviceBuffer, Gpu};

use crate::harness::open;
use crate::shapes::{Point, Shape};

fn sphere(device: Device) -> Result<MeshIndex, Error> {
    let shape = Shape::sphere(60);
    MeshIndex::with_options(&shape.vertices, &shape.faces, IndexOptions::default().device(device))
}

fn outside(index: &MeshIndex, count: usize) -> Result<Vec<f64>, Error> {
    index.distance(&vec![[3.0, 0.0, 0.0]; count], DistanceOptions::default())
}

fn line() -> Vec<Point> {
    (0..2_000_000).map(|x| [f64::from(x), 0.0, 0.0]).collect()
}

fn cloud(device: Device) -> Result<CloudIndex, Error> {
    CloudIndex::with_options(&line(), IndexOptions::default().device(device))
}

fn search(cloud: &CloudIndex) -> Result<(), Error> {
    assert_eq!(cloud.nearest(&line(), 8, None)?.index[15_999_998..], [1_999_993, 1_999_992]);
    Ok(())
}

/// The public error has no kind, so its text is read.
fn is_out_of_memory(error: &Error) -> bool {
    matches!(error, Error::Device(why) if why.contains("out of memory"))
}

/// What earlier calls have kept may still serve, a chunk at a time.
#[track_caller]
fn assert_done_or_out_of_memory(outcome: Result<(), Error>) {
    assert!(outcome.as_ref().err().is_none_or(is_out_of_memory), "{outcome:?}");
}

fn with_no_free_memory<R>(work: impl FnOnce() -> R) -> R {
    let current = Gpu::open().unwrap().enter().unwrap();
    let mut hoard = Vec::new();
    for bytes in (16..34).rev().map(|bits| 1 << bits) {
        hoard.extend(std::iter::from_fn(|| DeviceBuffer::<u8>::new(&current, bytes).ok()));
        hoard.extend(std::iter::from_fn(|| DeviceBuffer::<u8>::pooled(&current, bytes).ok()));
    }
    work()
}

fn an_absent_gpu_is_an_error_and_auto_takes_the_cpu() {
    for refusal in [cloud(Device::Cuda).err(), sphere(Device::Cuda).err()] {
        assert!(matches!(refusal, Some(Error::Device(why)) if why.starts_with("cuda: ")));
    }
    assert_eq!(outside(&sphere(Device::Auto).unwrap(), 1).unwrap(), [2.0]);
}

fn a_full_gpu_is_an_error_for_a_mesh_and_the_next_call_works() {
    let earlier = sphere(Device::Cuda).unwrap();
    with_no_free_memory(|| {
        assert!(sphere(Device::Cuda).is_err_and(|error| is_out_of_memory(&error)));
        let check = |found: Vec<f64>| assert!(found.iter().all(|&distance| distance == 2.0));
        assert_done_or_out_of_memory(outside(&earlier, 1_000_000).map(check));
        let auto = sphere(Device::Auto).unwrap();
        assert_eq!(outside(&auto, 2_000_000).unwrap()[1_999_999], 2.0);
        assert_eq!(auto.device(), Device::Cpu);
    });
    assert_eq!(outside(&earlier, 1_000_000).unwrap()[999_999], 2.0);
    assert_eq!(outside(&sphere(Device::Cuda).unwrap(), 1).unwrap(), [2.0]);
    assert_eq!(earlier.contains(&[[0.0; 3]]).unwrap(), [true]);
}

/// Vulkan draws on the same memory as CUDA, if it has the same GPU.
fn a_full_gpu_is_an_error_for_a_cloud_and_the_next_call_works(device: Device) {
    let earlier = cloud(device).unwrap();
    with_no_free_memory(|| {
        assert_done_or_out_of_memory(search(&earlier));
        assert_done_or_out_of_memory(cloud(device).and_then(|cloud| search(&cloud)));
        search(&cloud(Device::Auto).unwrap()).unwrap();
    });
    search(&earlier).unwrap();
}

fn auto_defers_the_hosts_bvhs_only_if_a_gpu_is_open() {
    let has_gpu = open(Device::Cuda).is_ok();
    let shape = Shape::torus(200, 60);
    let on_cpu = IndexOptions::default().device(Device::Cpu);
    let mut points = shape.vertices.clone();
    points[5] = [f64::NAN; 3];
    let (auto, cpu) = (CloudIndex::new(&points), CloudIndex::with_options(&points, on_cpu));
    let (auto, cpu) = (auto.unwrap(), cpu.unwrap());
    assert_eq!(auto.memory_bytes() == 24 * points.len(), has_gpu);
    assert_eq!(auto.to_points().unwrap()[6..], points[6..]);
    for queries in [&points[..], &points[..9], &points[..]] {
        let [found, expected] = [&auto, &cpu].map(|index| index.nearest(queries, 1, None).unwrap());
        assert!(found.index == expected.index && found.count == expected.count);
    }

    let auto = MeshIndex::new(&shape.vertices, &shape.faces).unwrap();
    let cpu = MeshIndex::with_options(&shape.vertices, &shape.faces, on_cpu).unwrap();
    assert_eq!(auto.memory_bytes() < cpu.memory_bytes(), has_gpu);
    let points = shape.placed(1.1, [0.0; 3]).vertices;
    for queries in [&points[..], &points[..9], &points[..]] {
        let ask = |index: &MeshIndex| index.distance(queries, DistanceOptions::default()).unwrap();
        assert!(ask(&auto) == ask(&cpu));
    }
}

tests! {
    NO_CUDA:
        an_absent_gpu_is_an_error_and_auto_takes_the_cpu,
        auto_defers_the_hosts_bvhs_only_if_a_gpu_is_open;
    FULL_CUDA: a_full_gpu_is_an_error_for_a_mesh_and_the_next_call_works;
    FULL_GPU: a_full_gpu_is_an_error_for_a_cloud_and_the_next_call_works;
    CUDA: auto_defers_the_hosts_bvhs_only_if_a_gpu_is_open;
}
