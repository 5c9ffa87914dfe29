//! What only the Vulkan back end has: its arithmetic, its limits, and a driver that may fail.

mod faults;
mod faulty_driver;
mod limits;

use std::sync::Arc;

use fastrand::Rng;
use nearfield_vulkan::{Gpu, Settings, VulkanCloud};

use crate::backends::Backends as MeshBackends;
use crate::neighbors::backends::{ANY, Backends, OTHERS, OWN, given};
use crate::shapes::{Point, Shape, directions, uniform};

modules!(faults, limits);

/// Points in a cube of this half-width around `centre`.
fn blob(rng: &mut Rng, len: usize, size: f64, centre: Point) -> Vec<Point> {
    (0..len).map(|_| (uniform(rng) * size + centre.into()).to_array()).collect()
}

/// Holds some settings to the brute force, on a cloud with a clump, ties, copies and outliers.
fn check_cloud(gpu: &Arc<Gpu>, settings: &Settings) {
    let rng = &mut Rng::with_seed(1);
    let lattice = (0..216).map(|n| [n % 6, n / 6 % 6, n / 36].map(|i| f64::from(i) / 8.0));
    let mut points = [blob(rng, 500, 1.0, [0.0; 3]), blob(rng, 200, 1e-4, [0.5; 3])].concat();
    points.extend(lattice.chain([[0.25; 3]; 40]).chain([[1e9; 3], [f64::NAN; 3]]));
    rng.shuffle(&mut points);
    let queries = [&blob(rng, 60, 2.0, [0.0; 3]), &points[..60], &[[-1e20; 3]][..]].concat();
    let cloud = VulkanCloud::with_settings(gpu.clone(), (&points).into(), settings.clone());
    let backends = Backends::of(&points, cloud.unwrap());
    for radius in [ANY, 0.375] {
        backends.nearest_for_each(OTHERS, &[1, 30], radius);
        backends.nearest_for_each(given(&queries), &[7, 600], radius);
    }
    backends.within(OWN, 0.125);
    backends.within(given(&queries), 1.5);
    backends.distance_sums(given(&queries), 40);
    backends.probe_sums(&queries, &vec![[0.0, 0.6, 0.8]; queries.len()], 0.25, 0.5);
}

/// The same for every query of a mesh that has shells within shells, holes, a sheet and repeated faces.
fn check_mesh(gpu: &Arc<Gpu>, settings: &Settings) {
    let mut nest = (1..5).fold(Shape::torus(20, 10), |all, layer| {
        all.with(Shape::sphere(4).placed(0.1 * f64::from(layer), [0.0; 3]))
    });
    (0..20).for_each(|hole| _ = nest.faces.remove(17 * hole));
    nest.faces.extend([nest.faces[5]; 3]);
    let mut sheet = Shape::cube(6).placed(1.0, [0.0, 0.0, 2.0]);
    sheet.faces.truncate(72);
    let shape = nest.with(sheet);
    let rng = &mut Rng::with_seed(5);
    let points = [shape.queries(rng, 200), vec![[0.0; 3]]].concat();
    let backends = MeshBackends::on_vulkan(&shape, gpu.clone(), settings.clone());
    backends.check_all(&points, &directions(rng, points.len()));
    backends.winding_number_within(&points, 1e-4);
}
