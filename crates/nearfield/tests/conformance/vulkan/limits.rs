//! Every method, and every way to cut the work, gives the brute force's answers.

use std::sync::Arc;

use fastrand::Rng;
use nearfield_core::backend::brute::BruteForce;
use nearfield_core::backend::{NeighborBackend, RayBackend};
use nearfield_core::cloud::{Rows, Table};
use nearfield_core::mesh::surface::Surface;
use nearfield_core::runtime::threads::Threads;
use nearfield_vulkan::{Limits, Method, Settings, Spent, VulkanCloud, VulkanMesh};

use super::{blob, gpu};
use crate::backends::{Backends as MeshBackends, GPU_MEMORY, assert_same};
use crate::neighbors::backends::{ANY, Backends, OTHERS, OWN, given};
use crate::shapes::{Point, Shape, directions};

fn cloud(points: &[Point], change: impl FnOnce(&mut VulkanCloud)) -> Option<VulkanCloud> {
    let mut cloud = VulkanCloud::new(gpu()?, points.into(), Threads::default()).unwrap();
    change(&mut cloud);
    Some(cloud)
}

/// A GPU that is too small for so many items.
fn cramp(settings: &mut Settings, items: usize) {
    let (boxes, hits_a_ray) = (items / 3, items / 9);
    settings.limits =
        Limits { boxes, rays: 400, entries: 20_000, hits_a_ray, hits_a_launch: 50_000 };
}

/// Holds one setting to the brute force, on a cloud with a clump, ties, copies and strays.
fn check(change: impl FnOnce(&mut VulkanCloud)) {
    let rng = &mut Rng::with_seed(1);
    let lattice = (0..216).map(|n| [n % 6, n / 6 % 6, n / 36].map(|i| f64::from(i) / 8.0));
    let mut points = [blob(rng, 500, 1.0, [0.0; 3]), blob(rng, 200, 1e-4, [0.5; 3])].concat();
    points.extend(lattice.chain([[0.25; 3]; 40]).chain([[1e9; 3], [f64::NAN; 3]]));
    rng.shuffle(&mut points);
    let queries = [&blob(rng, 60, 2.0, [0.0; 3]), &points[..60], &[[-1e20; 3]][..]].concat();
    let Some(cloud) = cloud(&points, change) else { return };
    let backends = Backends::of(&points, vec![("vulkan", Box::new(cloud))]);
    for radius in [ANY, 0.375] {
        backends.nearest_for_each(OTHERS, &[1, 30], radius);
        backends.nearest_for_each(given(&queries), &[7, 600], radius);
    }
    backends.within(OWN, 0.125);
    backends.within(given(&queries), 1.5);
    backends.probe_sums(&queries, &vec![[0.0, 0.6, 0.8]; queries.len()], 0.25, 0.5);
}

#[test]
fn every_method_gives_the_same_answers() {
    for (scheduling, partitioning) in [(false, false), (true, false), (false, true), (true, true)] {
        let method = Method { scheduling: Some(scheduling), partitioning: Some(partitioning) };
        check(|cloud| cloud.method = method);
    }
}

#[test]
fn a_box_that_is_met_twice_counts_once() {
    check(|cloud| cloud.settings.doubles_boxes = true);
}

#[test]
fn a_small_gpu_takes_a_cloud_in_parts() {
    check(|cloud| cramp(&mut cloud.settings, 900));
    check(|cloud| cloud.settings.limits.hits_a_ray = 100);
}

fn spent_on_nearest(cloud: &VulkanCloud, len: usize, k: usize) -> Spent {
    let (mut distance, mut index) = (vec![0.0; len * k], vec![0; len * k]);
    cloud.fill(OWN, ANY, &mut Table::new(Rows::Even(k), &mut distance, &mut index)).unwrap();
    cloud.take_spent()
}

#[test]
fn the_limits_cut_structures_and_launches() {
    let _shared = GPU_MEMORY.read();
    let points = blob(&mut Rng::with_seed(2), 3000, 1.0, [0.0; 3]);
    let Some(whole) = cloud(&points, |_| ()) else { return };
    let cut = cloud(&points, |cloud| cramp(&mut cloud.settings, 3000)).unwrap();
    let [whole, cut] = [whole, cut].map(|cloud| spent_on_nearest(&cloud, 3000, 4));
    assert!(cut.structures >= whole.structures + 3, "{cut:?} and {whole:?}");
    assert!(cut.launches >= whole.launches + 3000 / 400, "{cut:?} and {whole:?}");
}

#[test]
fn clumps_that_float32_cannot_resolve_together_are_searched_apart() {
    let rng = &mut Rng::with_seed(3);
    let points = [blob(rng, 4000, 1e-3, [0.0; 3]), blob(rng, 4000, 1e-3, [5.4e6; 3])].concat();
    let Some(cloud) = cloud(&points, |_| ()) else { return };
    let backends = Backends::new("far clumps", &points);
    // In one frame, every query's first list would prove nothing.
    let spent = spent_on_nearest(&cloud, 8000, 4);
    assert!(spent.rays < 8400, "{spent:?}");
    backends.own_nearest(4);
}

#[test]
fn one_ray_meets_more_boxes_than_a_launch_allows() {
    let points = blob(&mut Rng::with_seed(4), 300_000, 1.0, [0.0; 3]);
    let Some(cloud) = cloud(&points, |_| ()) else { return };
    let backends = Backends::of(&points, vec![("vulkan", Box::new(cloud))]);
    assert_eq!(backends.within(given(&[[0.0; 3]]), 2.0), [300_000]);
}

#[test]
fn a_small_gpu_takes_a_mesh_in_parts_and_a_face_that_is_met_twice_counts_once() {
    let (Some(gpu), _shared) = (gpu(), GPU_MEMORY.read()) else { return };
    let nest = (1..12).fold(Shape::torus(20, 10), |all, layer| {
        all.with(Shape::sphere(4).placed(0.1 * f64::from(layer), [0.0; 3]))
    });
    let surface = Arc::new(Surface::new((&nest.vertices).into(), &nest.faces).unwrap());
    let brute = BruteForce { surface: surface.clone(), threads: Threads::default() };
    let rng = &mut Rng::with_seed(5);
    let (origins, directions) = (nest.queries(rng, 600), directions(rng, 600));
    let [origins, directions] = [&origins[..600], &directions].map(Into::into);
    let changes: [fn(&mut Settings); 3] = [
        |settings| settings.doubles_boxes = true,
        |settings| cramp(settings, 1500),
        |settings| settings.limits.hits_a_ray = 25,
    ];
    for change in changes {
        let mut mesh = VulkanMesh::new(gpu.clone(), &surface, Threads::default()).unwrap();
        change(&mut mesh.settings);
        let [found, expected] = [&mesh as &dyn RayBackend, &brute];
        let hits = |backend: &dyn RayBackend| backend.raycast(origins, directions).unwrap();
        assert_same(&hits(found), &hits(expected), "nested shells");
        let bits = |backend: &dyn RayBackend| -> Vec<_> {
            backend.winding_number(origins, 0.0).unwrap().into_iter().map(f64::to_bits).collect()
        };
        assert_eq!(bits(found), bits(expected));
    }
}

#[test]
fn a_far_face_or_body_does_not_blur_the_others() {
    let Some(gpu) = gpu() else { return };
    let rng = &mut Rng::with_seed(6);
    let (origins, mut directions) = (blob(rng, 500, 0.5, [0.0; 3]), directions(rng, 500));
    directions[1] = [1.0; 3];
    for far in [Shape::cube(1).placed(1e8, [1e9; 3]), Shape::sphere(12).placed(1.0, [5.4e6; 3])] {
        let backends = MeshBackends::new("far apart", &Shape::sphere(12).with(far));
        backends.raycast(&origins, &directions);
        let _shared = GPU_MEMORY.read();
        let mesh = VulkanMesh::new(gpu.clone(), &backends.surface, Threads::default()).unwrap();
        let spent = || {
            mesh.raycast((&origins).into(), (&directions).into()).unwrap();
            mesh.take_spent()
        };
        // In one frame, each ray's first list would be too short, and it would be traced again.
        let (first, second) = (spent(), spent());
        assert!(first.structures == 2 && first.rays < 700, "{first:?}");
        assert_eq!(second.structures, 0);
    }
}
