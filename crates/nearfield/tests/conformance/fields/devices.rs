//! Each field on each device, against the same field evaluated everywhere.

use std::ops::ControlFlow;

use fastrand::Rng;
use nearfield::field::{
    Expression, Grid, GridLayout, MeshDistance, Resolution, Sampler, SurfaceOptions, marching_cubes,
};
use nearfield::picture::{Camera, Layer, RenderOptions, Scene};
use nearfield::{Device, DistanceOptions, IndexOptions, MeshIndex, Sign};
use nearfield_core::backend::FieldBackend;
use nearfield_core::cpu::{CpuField, SimdLevel};
use nearfield_core::field::grid::{Lattice, indices};
use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::CudaField;

use super::zoo::{NamedField, REGION, fastest, lidless, zoo};
use super::{assert_same_bits, on};
use crate::shapes::{Point, Pose, Shape, power_of_ten};

fn queries() -> Vec<Point> {
    let mut points = Shape::torus(24, 10).queries(&mut Rng::with_seed(1), 1200);
    // Sines of larger arguments are left to each device's library.
    points.retain(|point| point.iter().all(|x| x.abs() < 1e5));
    points.extend([
        [0.0; 3],
        [-0.0, 1.0, -1.0],
        [f64::NAN, 0.0, 0.0],
        [0.0, f64::INFINITY, 0.0],
        [0.0, 0.0, 1e300],
    ]);
    points
}

fn brute() -> IndexOptions {
    on(Device::Brute)
}

fn cpu_values(named: &NamedField, points: &[Point]) -> Vec<f64> {
    let cpu = CpuField { field: named.field.clone(), threads: Threads::default() };
    cpu.values(points.into()).unwrap()
}

fn values_are_the_same_bits_at_every_simd_level() {
    let points = queries();
    let expected: Vec<_> = zoo(fastest()).iter().map(|named| cpu_values(named, &points)).collect();
    assert!(expected.iter().all(|values| values.iter().rev().take(3).all(|value| value.is_nan())));
    for simd in SimdLevel::available() {
        for (named, expected) in zoo(simd).iter().zip(&expected) {
            let what = format!("{} on {}", named.name, simd.name);
            assert_same_bits(&cpu_values(named, &points), expected, &what);
        }
    }
}

fn values_and_planes_are_the_cpus_bits() {
    let points = queries();
    for named in zoo(fastest()) {
        let expected = &cpu_values(&named, &points);
        let mut cuda = CudaField::new(&*named.field, Threads::default()).unwrap();
        cuda.chunk_bricks = 7;
        assert_same_bits(&cuda.values((&points).into()).unwrap(), expected, &named.name);
        let lattice = Lattice::new(REGION.min, [0.2; 3], [15, 9, 6]);
        let samples: Vec<_> =
            indices([4, 0, 0], lattice.shape).map(|at| lattice.position(at).to_array()).collect();
        let mut planes = vec![0.0; samples.len()];
        cuda.planes(&lattice, 4, &mut planes).unwrap();
        assert_same_bits(&planes, &cuda.values((&samples).into()).unwrap(), &named.name);
    }
}

fn the_functions_of_the_gpus_library_are_within_four_units(device: Device) {
    let points = queries();
    for text in ["abs(x)^(3*y)", "tanh(x)", "sin(1e12 * x)", "cos(1e12 * x)"] {
        let values = |on| {
            Sampler::with_options(Expression::new(text).unwrap(), on)
                .unwrap()
                .values(&points)
                .unwrap()
        };
        for (a, b) in values(on(device)).into_iter().zip(values(brute())) {
            assert!(a.to_bits().abs_diff(b.to_bits()) <= 4, "{text}: {a:e}, not {b:e}");
        }
    }
}

fn grids_bands_and_surfaces_equal_point_queries(device: Device) {
    let layout = Resolution::Shape([37, 26, 67]).over(REGION).unwrap();
    let samples: Vec<_> = indices([0; 3], [37, 26, 67]).collect();
    let position =
        |at: &[u32; 3]| [0, 1, 2].map(|a| layout.origin[a] + layout.spacing[a] * f64::from(at[a]));
    let points: Vec<_> = samples.iter().map(position).collect();
    for NamedField { name, field, level } in zoo(fastest()) {
        let values = Sampler::shared(field.clone(), brute()).unwrap().values(&points).unwrap();
        let clamped: Vec<_> = values.iter().map(|value| value.clamp(-0.12, 0.12)).collect();
        let near = samples.iter().zip(&values).filter(|(_, value)| value.abs() <= 0.12);
        let (near, near_values): (Vec<[u32; 3]>, Vec<f64>) = near.unzip();
        let polarity = if field.rises_inwards() { -1.0 } else { 1.0 };
        let turned: Vec<_> = values.iter().map(|value| value * polarity).collect();
        let options = SurfaceOptions::default().cap(name.len() % 2 == 1);
        let mesh =
            marching_cubes(layout, &turned, options.level(level * polarity), brute()).unwrap();

        let sampler = Sampler::shared(field.clone(), on(device)).unwrap();
        let what = format!("{name} on {device}");
        assert_same_bits(sampler.sample(layout).unwrap().values(), &values, &what);
        assert_same_bits(sampler.sample_clamped(layout, 0.12).unwrap().values(), &clamped, &what);
        let band = sampler.sample_band(layout, 0.12).unwrap();
        assert!(band.index == near && band.values == near_values, "{what}");
        let surface = sampler.surface(layout, options.level(level)).unwrap();
        assert!(surface.faces == mesh.faces && surface.vertices == mesh.vertices, "{what}");
        assert_eq!(sampler.device(), device);
        let stored = Sampler::new(Grid::new(layout, values.clone()).unwrap()).unwrap();
        assert_same_bits(&stored.values(&points).unwrap(), &values, &format!("{name}, stored"));
    }
}

fn pixels(layers: Vec<Layer>, camera: &Camera, on: IndexOptions) -> Vec<[u8; 4]> {
    let options = RenderOptions::default().size(61, 43).antialias(1).index_options(on);
    let picture =
        Scene::new(layers).render(camera, &options, |_| ControlFlow::Continue(())).unwrap();
    assert_eq!(picture.device() == Device::Cuda, on.device == Device::Cuda);
    assert!(picture.pixels().iter().filter(|&&pixel| pixel != [255; 4]).count() > 20);
    picture.pixels().to_vec()
}

fn cameras() -> [Camera; 3] {
    let mut level = Camera::new([0.0, -9.0, 0.1], [0.0, 0.0, 0.1]);
    level.orthographic = true;
    [Camera::new([4.0, -5.0, 4.0], [0.0; 3]), level, Camera::new([1.3, 1.3, 1.1], [0.0; 3])]
}

fn pictures_of_fields_are_the_same_with_and_without_skipping(device: Device) {
    for NamedField { name, field, level } in zoo(fastest()) {
        let layer = |on| {
            vec![Layer::field(&Sampler::shared(field.clone(), on).unwrap(), level, REGION).unwrap()]
        };
        for camera in cameras() {
            let expected = pixels(layer(brute()), &camera, brute());
            assert!(
                pixels(layer(on(device)), &camera, on(device)) == expected,
                "{name} {camera:?}"
            );
        }
    }
}

fn pictures_of_meshes_and_clouds_are_the_same_on_every_device(device: Device) {
    let shape = Shape::torus(24, 10);
    let points = queries();
    let layers = |on| {
        let mesh = MeshIndex::with_options(&shape.vertices, &shape.faces, on).unwrap();
        vec![Layer::mesh(mesh), Layer::cloud(points.clone()).unwrap()]
    };
    for camera in cameras() {
        let expected = pixels(layers(brute()), &camera, brute());
        assert!(pixels(layers(on(device)), &camera, on(device)) == expected, "{camera:?}");
    }
}

/// Voxels that share their search get the brute force's distances.
fn small_grids_near_and_far_equal_the_brute_force_at_any_scale(device: Device) {
    for round in 0..20 {
        let mut rng = Rng::with_seed(round);
        let apart = Shape::sphere(9).with(Shape::cube(9).placed(1e-4, [3.0; 3]));
        let shape = [Shape::torus(50, 20), lidless(12), apart, Shape::terrain(30)]
            [round as usize % 4]
            .clone();
        let pose = Pose::of_round(round, &mut rng);
        let sign = [Sign::Auto, Sign::Winding, Sign::None][round as usize % 3];
        let origins =
            shape.queries(&mut rng, 40).into_iter().filter(|at| at.iter().all(|x| x.abs() < 100.0));
        let origins = origins.chain([[0.0; 3], [0.5; 3]]).collect::<Vec<_>>();
        let shape = shape.posed(&pose);
        let mesh =
            MeshIndex::with_options(&shape.vertices, &shape.faces, on(Device::Brute)).unwrap();
        let field = MeshDistance::new(&mesh, sign).unwrap();
        let sampler = Sampler::with_options(field, on(device)).unwrap();
        for origin in pose.apply_all(&origins) {
            let spacing = [mesh.description().area.sqrt() * power_of_ten(&mut rng, -5.0, -1.5); 3];
            let position = |at: [u32; 3]| {
                [0, 1, 2].map(|axis| origin[axis] + spacing[axis] * f64::from(at[axis]))
            };
            let points: Vec<_> = indices([0; 3], [4; 3]).map(position).collect();
            let expected = mesh.distance(&points, DistanceOptions::default().sign(sign)).unwrap();
            let grid = sampler.sample(GridLayout { origin, spacing, shape: [4; 3] }).unwrap();
            assert_same_bits(grid.values(), &expected, &format!("round {round} at {origin:?}"));
        }
    }
}

tests! {
    ONCE: values_are_the_same_bits_at_every_simd_level;
    CUDA: values_and_planes_are_the_cpus_bits;
    WHOLE:
        small_grids_near_and_far_equal_the_brute_force_at_any_scale,
        the_functions_of_the_gpus_library_are_within_four_units,
        grids_bands_and_surfaces_equal_point_queries,
        pictures_of_fields_are_the_same_with_and_without_skipping,
        pictures_of_meshes_and_clouds_are_the_same_on_every_device;
}
