//! Every method, and every way to cut the work, gives the brute force's answers.

use fastrand::Rng;
use nearfield::Device;
use nearfield_core::backend::brute::BruteForce;
use nearfield_core::backend::{NeighborBackend, RayBackend};
use nearfield_core::cloud::{Rows, Table};
use nearfield_core::runtime::threads::Threads;
use nearfield_vulkan::{Gpu, Limits, Settings, Spent, VulkanCloud, VulkanMesh};

use super::blob;
use crate::backends::{Backends as MeshBackends, assert_same};
use crate::neighbors::backends::{ANY, Backends, OTHERS, OWN, given};
use crate::shapes::{Point, Shape, directions};

fn cloud(points: &[Point], change: impl FnOnce(&mut VulkanCloud)) -> VulkanCloud {
    let mut cloud =
        VulkanCloud::new(Gpu::shared().unwrap(), points.into(), Threads::default()).unwrap();
    change(&mut cloud);
    cloud
}

/// The limits of a GPU that is too small for so many items.
fn shrink_limits(settings: &mut Settings, items: usize) {
    let boxes = items / 3;
    let hits_per_ray = items / 9;
    settings.limits =
        Limits { boxes, rays: 400, entries: 20_000, hits_per_ray, hits_per_launch: 50_000 };
}

/// Holds one setting to the brute force, on a cloud with a clump, ties, copies and outliers.
fn check(change: impl FnOnce(&mut VulkanCloud)) {
    let rng = &mut Rng::with_seed(1);
    let lattice = (0..216).map(|n| [n % 6, n / 6 % 6, n / 36].map(|i| f64::from(i) / 8.0));
    let mut points = [blob(rng, 500, 1.0, [0.0; 3]), blob(rng, 200, 1e-4, [0.5; 3])].concat();
    points.extend(lattice.chain([[0.25; 3]; 40]).chain([[1e9; 3], [f64::NAN; 3]]));
    rng.shuffle(&mut points);
    let queries = [&blob(rng, 60, 2.0, [0.0; 3]), &points[..60], &[[-1e20; 3]][..]].concat();
    let cloud = cloud(&points, change);
    let backends = Backends::of(&points, cloud);
    for radius in [ANY, 0.375] {
        backends.nearest_for_each(OTHERS, &[1, 30], radius);
        backends.nearest_for_each(given(&queries), &[7, 600], radius);
    }
    backends.within(OWN, 0.125);
    backends.within(given(&queries), 1.5);
    backends.probe_sums(&queries, &vec![[0.0, 0.6, 0.8]; queries.len()], 0.25, 0.5);
}

fn every_method_gives_the_same_answers() {
    for (scheduling, partitioning) in [(false, false), (true, false), (false, true), (true, true)] {
        check(|cloud| {
            cloud.settings.instruments.scheduling = Some(scheduling);
            cloud.settings.instruments.partitioning = Some(partitioning);
        });
    }
}

fn a_box_that_is_met_twice_counts_once() {
    check(|cloud| cloud.settings.instruments.doubles_boxes = true);
}

fn a_small_gpu_takes_a_cloud_in_parts() {
    check(|cloud| shrink_limits(&mut cloud.settings, 900));
    check(|cloud| cloud.settings.limits.hits_per_ray = 100);
}

fn spent_on_nearest(cloud: &VulkanCloud, len: usize, k: usize) -> Spent {
    let (mut distance, mut index) = (vec![0.0; len * k], vec![0; len * k]);
    cloud.fill(OWN, ANY, &mut Table::new(Rows::Even(k), &mut distance, &mut index)).unwrap();
    cloud.settings.instruments.take_spent()
}

fn the_limits_cut_structures_and_launches() {
    let points = blob(&mut Rng::with_seed(2), 3000, 1.0, [0.0; 3]);
    let whole = cloud(&points, |_| ());
    let cut = cloud(&points, |cloud| shrink_limits(&mut cloud.settings, 3000));
    let [whole, cut] = [whole, cut].map(|cloud| spent_on_nearest(&cloud, 3000, 4));
    assert!(cut.structures >= whole.structures + 3, "{cut:?} and {whole:?}");
    assert!(cut.launches >= whole.launches + 3000 / 400, "{cut:?} and {whole:?}");
}

fn far_clumps() -> Vec<Point> {
    let rng = &mut Rng::with_seed(3);
    [blob(rng, 4000, 1e-3, [0.0; 3]), blob(rng, 4000, 1e-3, [5.4e6; 3])].concat()
}

fn far_clumps_get_exact_neighbors(device: Device) {
    Backends::new(device, "far clumps", &far_clumps()).own_nearest(4);
}

fn clumps_that_float32_cannot_resolve_together_are_searched_apart() {
    let cloud = cloud(&far_clumps(), |_| ());
    // In one frame, every query's first list would prove nothing.
    let spent = spent_on_nearest(&cloud, 8000, 4);
    assert!(spent.rays < 8400, "{spent:?}");
}

fn one_ray_meets_more_boxes_than_a_launch_allows() {
    let points = blob(&mut Rng::with_seed(4), 300_000, 1.0, [0.0; 3]);
    let cloud = cloud(&points, |_| ());
    let backends = Backends::of(&points, cloud);
    assert_eq!(backends.within(given(&[[0.0; 3]]), 2.0), [300_000]);
}

fn a_small_gpu_takes_a_mesh_in_parts_and_a_face_that_is_met_twice_counts_once() {
    let nest = (1..12).fold(Shape::torus(20, 10), |all, layer| {
        all.with(Shape::sphere(4).placed(0.1 * f64::from(layer), [0.0; 3]))
    });
    let surface = nest.surface();
    let brute = BruteForce { surface: surface.clone(), threads: Threads::default() };
    let rng = &mut Rng::with_seed(5);
    let (origins, directions) = (nest.queries(rng, 600), directions(rng, 600));
    let [origins, directions] = [&origins[..600], &directions].map(Into::into);
    let changes: [fn(&mut Settings); 3] = [
        |settings| settings.instruments.doubles_boxes = true,
        |settings| shrink_limits(settings, 1500),
        |settings| settings.limits.hits_per_ray = 25,
    ];
    let hits = |backend: &dyn RayBackend| backend.raycast(origins, directions).unwrap();
    let bits = |backend: &dyn RayBackend| -> Vec<_> {
        backend.winding_number(origins, 0.0).unwrap().into_iter().map(f64::to_bits).collect()
    };
    let expected_hits = hits(&brute);
    let expected_bits = bits(&brute);
    for change in changes {
        let mut mesh =
            VulkanMesh::new(Gpu::shared().unwrap(), &surface, Threads::default()).unwrap();
        change(&mut mesh.settings);
        assert_same(&hits(&mesh), &expected_hits, "nested shells");
        assert_eq!(bits(&mesh), expected_bits);
    }
}

/// A sphere with a far body or with another sphere, and the origins and directions of rays in it.
fn far_apart() -> ([Shape; 2], [Vec<Point>; 2]) {
    let rng = &mut Rng::with_seed(6);
    let (origins, mut directions) = (blob(rng, 500, 0.5, [0.0; 3]), directions(rng, 500));
    directions[1] = [1.0; 3];
    let far = [Shape::cube(1).placed(1e8, [1e9; 3]), Shape::sphere(12).placed(1.0, [5.4e6; 3])];
    (far.map(|far| Shape::sphere(12).with(far)), [origins, directions])
}

fn rays_beside_a_far_body_get_exact_hits(device: Device) {
    let (shapes, [origins, directions]) = far_apart();
    for shape in shapes {
        MeshBackends::new(device, "far apart", &shape).raycast(&origins, &directions);
    }
}

fn a_far_face_or_body_does_not_blur_the_others() {
    let (shapes, [origins, directions]) = far_apart();
    for shape in shapes {
        let mesh =
            VulkanMesh::new(Gpu::shared().unwrap(), &shape.surface(), Threads::default()).unwrap();
        let spent = || {
            mesh.raycast((&origins).into(), (&directions).into()).unwrap();
            mesh.settings.instruments.take_spent()
        };
        // In one frame, each ray's first list would be too short, and it would be traced again.
        let (first, second) = (spent(), spent());
        assert!(first.structures == 2 && first.rays < 700, "{first:?}");
        assert_eq!(second.structures, 0);
    }
}

tests! {
    VULKAN:
        every_method_gives_the_same_answers,
        a_box_that_is_met_twice_counts_once,
        a_small_gpu_takes_a_cloud_in_parts,
        the_limits_cut_structures_and_launches,
        clumps_that_float32_cannot_resolve_together_are_searched_apart,
        one_ray_meets_more_boxes_than_a_launch_allows,
        a_small_gpu_takes_a_mesh_in_parts_and_a_face_that_is_met_twice_counts_once,
        a_far_face_or_body_does_not_blur_the_others;
    NEIGHBORS: far_clumps_get_exact_neighbors;
    RAYS: rays_beside_a_far_body_get_exact_hits;
}
