//! Every arithmetic, every traversal and every way to cut the work gives the same answers.

use std::sync::Arc;

use fastrand::Rng;
use nearfield::Device;
use nearfield_core::backend::NeighborBackend;
use nearfield_core::cloud::{Rows, Table};
use nearfield_core::mesh::sign::SignMethod;
use nearfield_core::runtime::threads::Threads;
use nearfield_vulkan::{
    Arithmetic, Gpu, Instruments, Limits, Settings, Spent, Traversal, VulkanCloud, instance,
};

use super::{blob, check_cloud, check_mesh};
use crate::backends::{Backends as MeshBackends, search};
use crate::neighbors::backends::{ANY, Backends, OWN, given};
use crate::shapes::{Point, Shape, directions};

/// The process's GPU, and its settings with instruments.
fn counted(instruments: Instruments) -> (Arc<Gpu>, Settings) {
    let gpu = Gpu::shared().unwrap();
    let settings =
        Settings { instruments: Some(instruments.into()), ..gpu.settings(Threads::default()) };
    (gpu, settings)
}

fn spent(settings: &Settings) -> Spent {
    settings.instruments.as_ref().unwrap().take_spent()
}

fn integers_give_the_same_answers() {
    let gpu = Gpu::open(instance().unwrap(), Arithmetic::Integers).unwrap();
    assert!(gpu.native_operations().is_empty());
    check_mesh(&gpu, &gpu.settings(Threads::default()));
    check_cloud(&gpu, &gpu.settings(Threads::default()));
}

fn a_small_gpu_takes_the_queries_in_chunks() {
    let (gpu, mut settings) = counted(Instruments::default());
    settings.limits = Limits { rows: 100, entries: 500, ..settings.limits };
    check_mesh(&gpu, &settings);
    assert!(spent(&settings).launches["closest"] >= 3 * 8);
    check_cloud(&gpu, &settings);
    assert!(spent(&settings).launches["nearest"] > 4 * 60);
}

fn queries_that_run_out_of_fuel_go_on_where_they_stopped() {
    let (gpu, mut settings) = counted(Instruments::default());
    settings.limits.fuel_per_query = 1.0;
    check_mesh(&gpu, &settings);
    assert!(spent(&settings).resumptions > 100);
    for traversal in [Traversal::Bvh, Traversal::Rays] {
        settings.traversal = Some(traversal);
        check_cloud(&gpu, &settings);
        assert!(spent(&settings).resumptions > 100);
    }
}

fn a_leaf_that_a_ray_meets_twice_counts_once() {
    let (gpu, mut settings) = counted(Instruments { doubles_boxes: true, ..Default::default() });
    settings.traversal = Some(Traversal::Rays);
    check_cloud(&gpu, &settings);
    assert_eq!(spent(&settings).launches.contains_key("trace"), gpu.info.traces_rays);
}

fn a_structure_is_kept_for_the_next_call_with_its_radius() {
    let (gpu, mut settings) = counted(Instruments::default());
    settings.traversal = Some(Traversal::Rays);
    let points = blob(&mut Rng::with_seed(2), 3000, 1.0, [0.0; 3]);
    let cloud =
        VulkanCloud::with_settings(gpu.clone(), (&points).into(), settings.clone()).unwrap();
    let built = [0.1, 0.1, 0.4, 0.1].map(|radius| {
        cloud.count(OWN, radius).unwrap();
        spent(&settings).structures
    });
    assert_eq!(built, [1, 0, 1, 0].map(|built| built * usize::from(gpu.info.traces_rays)));

    let (mut distance, mut index) = (vec![0.0; 12_000], vec![0; 12_000]);
    let [first, second] = [(); 2].map(|()| {
        cloud.fill(OWN, ANY, &mut Table::new(Rows::Even(4), &mut distance, &mut index)).unwrap();
        spent(&settings).structures
    });
    assert_eq!((first > 0, second), (gpu.info.traces_rays, 0));
}

fn far_clumps() -> Vec<Point> {
    let rng = &mut Rng::with_seed(3);
    [blob(rng, 4000, 1e-3, [0.0; 3]), blob(rng, 4000, 1e-3, [5.4e6; 3]), vec![[1e30; 3]; 3000]]
        .concat()
}

fn far_clumps_get_exact_neighbors(device: Device) {
    Backends::new(device, "far clumps", &far_clumps()).own_nearest(4);
}

/// The fuel is a tenth of what looking at all of a clump would take.
fn neither_far_clumps_nor_duplicates_make_a_search_long() {
    let (gpu, mut settings) = counted(Instruments::default());
    (settings.traversal, settings.limits.fuel_per_query) = (Some(Traversal::Bvh), 2e5);
    let points = far_clumps();
    let cloud = VulkanCloud::with_settings(gpu, (&points).into(), settings.clone()).unwrap();
    let (mut distance, mut index) = (vec![0.0; 4 * points.len()], vec![0; 4 * points.len()]);
    cloud.fill(OWN, ANY, &mut Table::new(Rows::Even(4), &mut distance, &mut index)).unwrap();
    assert_eq!(spent(&settings).resumptions, 0);
}

/// Float32 cannot tell which face or point is nearest to the origin of a map. Measuring them all
/// would take over sixty launches.
fn a_lost_return_does_not_make_a_search_long() {
    let (gpu, mut settings) = counted(Instruments::default());
    (settings.traversal, settings.limits.fuel_per_query) = (Some(Traversal::Bvh), 5e5);
    let shape = Shape::torus(300, 150).placed(1.0, [512_345.0, 5_412_345.0, 312.0]);
    let lost = [[0.0; 3], [0.0, 0.0, -9999.0]];
    let cloud = VulkanCloud::with_settings(gpu.clone(), (&shape.vertices).into(), settings.clone());
    Backends::of(&shape.vertices, cloud.unwrap()).nearest_for_each(given(&lost), &[4], ANY);
    assert!(spent(&settings).resumptions < 6);
    MeshBackends::on_vulkan(&shape, gpu, settings.clone()).nearest(&lost, search(SignMethod::Auto));
    assert!(spent(&settings).resumptions < 6);
}

fn threads_share_long_rows() {
    let (gpu, settings) = counted(Instruments::default());
    let points = blob(&mut Rng::with_seed(7), 5000, 1.0, [0.0; 3]);
    let queries = [&points[..20], &[[9.0; 3], [f64::NAN; 3]]].concat();
    let cloud = VulkanCloud::with_settings(gpu, (&points).into(), settings.clone()).unwrap();
    Backends::of(&points, cloud).within(given(&queries), 1.2);
    assert!(spent(&settings).launches["gather"] > 0);
}

fn one_query_finds_more_than_a_launch_allows() {
    let (gpu, settings) = counted(Instruments::default());
    let points = blob(&mut Rng::with_seed(4), 100_000, 1.0, [0.0; 3]);
    let cloud = VulkanCloud::with_settings(gpu, (&points).into(), settings.clone()).unwrap();
    assert_eq!(Backends::of(&points, cloud).within(given(&[[0.0; 3]]), 2.0), [100_000]);
    assert!(spent(&settings).resumptions > 0);
}

fn rays_beside_a_far_body_get_exact_hits(device: Device) {
    let rng = &mut Rng::with_seed(6);
    let (origins, mut directions) = (blob(rng, 500, 0.5, [0.0; 3]), directions(rng, 500));
    directions[1] = [1.0; 3];
    for far in [Shape::cube(1).placed(1e8, [1e9; 3]), Shape::sphere(12).placed(1.0, [5.4e6; 3])] {
        MeshBackends::new(device, "far apart", &Shape::sphere(12).with(far))
            .raycast(&origins, &directions);
    }
}

tests! {
    VULKAN:
        integers_give_the_same_answers,
        a_small_gpu_takes_the_queries_in_chunks,
        queries_that_run_out_of_fuel_go_on_where_they_stopped,
        a_leaf_that_a_ray_meets_twice_counts_once,
        a_structure_is_kept_for_the_next_call_with_its_radius,
        neither_far_clumps_nor_duplicates_make_a_search_long,
        a_lost_return_does_not_make_a_search_long,
        threads_share_long_rows,
        one_query_finds_more_than_a_launch_allows;
    NEIGHBORS: far_clumps_get_exact_neighbors;
    RAYS: rays_beside_a_far_body_get_exact_hits;
}
