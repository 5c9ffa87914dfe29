use nearfield::inspection::ThicknessMethod::{self, Ray, Sphere};
use nearfield::inspection::{Thickness, ThicknessOptions, thickness};

use super::*;
use crate::shapes::Pose;

/// Vulkan has no distances to a mesh, which the sphere needs.
fn methods(device: Device) -> Vec<ThicknessMethod> {
    if device == Device::Vulkan { vec![Ray] } else { vec![Ray, Sphere] }
}

fn walls(device: Device, shape: &Shape, method: ThicknessMethod, minimum: f64) -> Thickness {
    let options = ThicknessOptions::default().method(method).samples(4000).minimum(minimum);
    agreed(
        device,
        |on| thickness(&shape.vertices, &shape.faces, &options.index_options(on), go).unwrap(),
        |found| (found.vertex.clone(), found.face.clone(), found.statistics.mean(), found.thinnest),
    )
}

fn a_hollow_spheres_wall_is_right_within_a_percent(device: Device) {
    let hollow = Shape::sphere(32).with(Shape::sphere(29).placed(0.8, [0.0; 3]).reversed());
    for (scale, centre) in [(1.0, [0.0; 3]), (1.0, MAP), (1e-9, [0.0; 3])] {
        for method in methods(device) {
            let found = walls(device, &hollow.clone().placed(scale, centre), method, 0.19 * scale);
            for &wall in found.vertex.iter().chain(&found.face) {
                assert_near(wall / scale, 0.2, 0.002);
            }
            assert_eq!(
                (found.check.unwrap().passed, found.skipped, found.beyond),
                (Some(true), 0, 0)
            );
        }
    }
}

fn a_plate_is_as_thick_at_its_rim_by_ball_but_not_by_ray(device: Device) {
    let plate = Shape::cube(1).map(|p| Vec3 { z: 0.1 * p.z, ..p });
    for shape in [plate.clone(), plate.reversed()] {
        for method in methods(device) {
            let found = walls(device, &shape, method, 0.11);
            assert_near(found.statistics.min(), 0.1, 1e-9);
            assert_near(found.statistics.max(), if method == Ray { 1.0 } else { 0.1 }, 1e-9);
            assert_eq!(found.check.unwrap().passed, Some(false));
        }
    }
}

fn a_ball_neither_collapses_at_a_cubes_edges_nor_feels_a_neck_beyond_it(device: Device) {
    let cube =
        walls(device, &Shape::cube(3).posed(&Pose::rotation(&mut Rng::with_seed(1))), Sphere, 0.9);
    assert_near(cube.statistics.min(), 1.0, 1e-9);
    assert_near(cube.statistics.max(), 1.0, 1e-9);

    // Two lobes along x. The ray from a tip runs through both, and is halved in the neck.
    let peanut = Shape::sphere(24).map(|p| {
        let waist = 1.0 - 0.9 * (-30.0 * p.x * p.x).exp();
        Vec3::new(2.0 * p.x, waist * p.y, waist * p.z)
    });
    let found = walls(device, &peanut, Sphere, 0.1);
    let tip = [2.0, 0.0, 0.0];
    let at_tip = found.vertex[peanut.vertices.iter().position(|&vertex| vertex == tip).unwrap()];
    assert!((0.95..2.0).contains(&at_tip), "{at_tip}");
}

fn a_cylinder_reads_its_diameter_up_to_its_rims(device: Device) {
    let outline = [(0.0, 0.0), (1.0, 0.0), (1.0, 5.0), (0.0, 5.0)];
    let rod = Shape::patch([64, 3], |i, j| {
        let (radius, z) = outline[j as usize];
        let angle = std::f64::consts::TAU * f64::from(i % 64) / 64.0;
        Vec3::new(radius * angle.cos(), radius * angle.sin(), z)
    });
    let found = walls(device, &rod, Sphere, 1.0).statistics;
    assert_near(found.min(), 2.0, 0.02);
    assert_near(found.max(), 2.0, 0.02);
}

fn a_wall_of_just_the_minimum_passes_whatever_its_rounding(device: Device) {
    let plate = Shape::cube(1).map(|p| Vec3::new(100.0 * p.x, 60.0 * p.y, 10.3 + 2.1 * p.z));
    let turned = plate.posed(&Pose::rotation(&mut Rng::with_seed(2)));
    let single = turned.clone().map(|p| p.to_array().map(|at| f64::from(at as f32)).into());
    for (shape, too_much) in [(turned, 2.1 + 1e-9), (single, 2.1001)] {
        for method in methods(device) {
            let passed = |minimum| walls(device, &shape, method, minimum).check.unwrap().passed;
            assert_eq!([2.1, too_much].map(passed), [Some(true), Some(false)]);
        }
    }
}

fn a_share_is_of_the_area_however_fine_the_faces(device: Device) {
    let plate = Shape::cube(1).map(|p| Vec3::new(10.0 * p.x, 10.0 * p.y, 0.5 * p.z));
    let check = walls(device, &plate.with(Shape::sphere(40).placed(1.0, [20.0; 3])), Ray, 1.0)
        .check
        .unwrap();
    let ball = 4.0 * std::f64::consts::PI;
    assert_near(check.share(), (20.0 + ball) / (220.0 + ball), 1e-4);
    assert!(2 * check.within > check.total && check.to_string().contains("% of the area"));
}

fn a_ray_passes_the_faces_that_another_shell_buries(device: Device) {
    let found = walls(
        device,
        &Shape::cube(1).with(Shape::cube(1).placed(1.0, [0.5, 0.25, 0.125])),
        Ray,
        0.9,
    );
    assert_near(found.statistics.min(), 1.0, 1e-6);
    assert_near(found.statistics.max(), 1.5, 1e-6);
    assert!(found.skipped > 0 && found.warnings[0].contains("overlap"));
}

fn a_mesh_with_no_inside_is_an_error() {
    let of =
        |shape: Shape| thickness(&shape.vertices, &shape.faces, &ThicknessOptions::default(), go);
    assert_unfit(of(square(2, 0.0)), "open, with 8 free edges");
    assert_unfit(of(square(1, 0.0).with(square(1, 0.0).reversed())), "no volume");
}

tests! {
    RAYS:
        a_hollow_spheres_wall_is_right_within_a_percent,
        a_plate_is_as_thick_at_its_rim_by_ball_but_not_by_ray,
        a_wall_of_just_the_minimum_passes_whatever_its_rounding,
        a_share_is_of_the_area_however_fine_the_faces,
        a_ray_passes_the_faces_that_another_shell_buries;
    DISTANCES:
        a_ball_neither_collapses_at_a_cubes_edges_nor_feels_a_neck_beyond_it,
        a_cylinder_reads_its_diameter_up_to_its_rims;
    ONCE: a_mesh_with_no_inside_is_an_error;
}
