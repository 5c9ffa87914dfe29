//! What happens when the GPU is absent, open or full.

use nearfield::{CloudIndex, Device, DistanceOptions, Error, IndexOptions, MeshIndex};
use nearfield_cuda::DeviceBuffer;

use crate::backends::{GPU_MEMORY, gpu};
use crate::shapes::Shape;

#[test]
fn a_gpu_that_is_absent_or_full_gives_an_error_and_the_next_call_works() {
    let shape = Shape::sphere(60);
    let build = |device| {
        MeshIndex::with_options(
            &shape.vertices,
            &shape.faces,
            IndexOptions::default().device(device),
        )
    };
    let outside = |index: &MeshIndex, count| {
        index.distance(&vec![[3.0, 0.0, 0.0]; count], DistanceOptions::default())
    };
    let line: Vec<_> = (0..2_000_000).map(|x| [f64::from(x), 0.0, 0.0]).collect();
    let cloud = |device| CloudIndex::with_options(&line, IndexOptions::default().device(device));
    let Some(gpu) = gpu() else {
        assert!(
            matches!(cloud(Device::Cuda), Err(Error::Device(why)) if why.starts_with("cuda: "))
        );
        assert!(
            matches!(build(Device::Cuda), Err(Error::Device(why)) if why.starts_with("cuda: "))
        );
        return assert_eq!(outside(&build(Device::Auto).unwrap(), 1).unwrap(), [2.0]);
    };

    let _alone = GPU_MEMORY.write();
    crate::vulkan::gpu();
    let (earlier, current) = (build(Device::Cuda).unwrap(), gpu.enter().unwrap());
    let earlier_cloud = cloud(Device::Cuda).unwrap();
    let mut hoard = Vec::new();
    for bytes in (16..34).rev().map(|bits| 1 << bits) {
        hoard.extend(std::iter::from_fn(|| DeviceBuffer::<u8>::new(&current, bytes).ok()));
        hoard.extend(std::iter::from_fn(|| DeviceBuffer::<u8>::pooled(&current, bytes).ok()));
    }
    assert!(
        matches!(build(Device::Cuda), Err(Error::Device(why)) if why.contains("out of memory"))
    );
    // This may still fit into the buffers of earlier calls.
    match outside(&earlier, 1_000_000) {
        Ok(distances) => assert!(distances.iter().all(|&distance| distance == 2.0)),
        Err(error) => assert!(error.to_string().contains("out of memory"), "{error}"),
    }
    let auto = build(Device::Auto).unwrap();
    assert_eq!(outside(&auto, 2_000_000).unwrap()[1_999_999], 2.0);
    assert_eq!(auto.device(), Device::Cpu);
    // What the pool has kept may serve, a chunk at a time.
    let last_row = |cloud: &CloudIndex| {
        cloud.nearest(&line, 8, None).map(|found| found.index[15_999_998..].to_vec())
    };
    for attempt in
        [last_row(&earlier_cloud), cloud(Device::Cuda).and_then(|cloud| last_row(&cloud))]
    {
        match attempt {
            Ok(row) => assert_eq!(row, [1_999_993, 1_999_992]),
            Err(error) => assert!(error.to_string().contains("out of memory"), "{error}"),
        }
    }
    assert_eq!(last_row(&cloud(Device::Auto).unwrap()).unwrap(), [1_999_993, 1_999_992]);

    // Vulkan draws on the same memory, if it has the same GPU.
    let by_rays = crate::vulkan::gpu().map(|_| cloud(Device::Vulkan).unwrap());
    match by_rays.as_ref().map(last_row) {
        Some(Ok(row)) => assert_eq!(row, [1_999_993, 1_999_992]),
        Some(Err(error)) => assert!(error.to_string().contains("out of memory"), "{error}"),
        None => (),
    }

    drop(hoard);
    assert!(by_rays.is_none_or(|cloud| last_row(&cloud).unwrap() == [1_999_993, 1_999_992]));
    assert_eq!(last_row(&earlier_cloud).unwrap(), [1_999_993, 1_999_992]);
    assert_eq!(outside(&earlier, 1_000_000).unwrap()[999_999], 2.0);
    assert_eq!(outside(&build(Device::Cuda).unwrap(), 1).unwrap(), [2.0]);
    assert_eq!(earlier.contains(&[[0.0; 3]]).unwrap(), [true]);
}

#[test]
fn with_a_gpu_open_auto_builds_the_hosts_bvhs_only_for_calls_that_need_them() {
    let (_shared, has_gpu) = (GPU_MEMORY.read(), gpu().is_some());
    let (shape, on_cpu) = (Shape::torus(200, 60), IndexOptions::default().device(Device::Cpu));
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
