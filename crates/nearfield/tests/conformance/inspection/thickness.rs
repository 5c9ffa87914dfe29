use nearfield::inspection::ThicknessMethod::{self, Ray, Sphere};
use nearfield::inspection::{Thickness, ThicknessOptions, thickness};

use super::*;
use crate::shapes::Pose;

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
        for method in [Ray, Sphere] {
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
        for method in [Ray, Sphere] {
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
        for method in [Ray, Sphere] {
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
    assert_near(check.within as f64 / check.total as f64, check.share(), 1e-3);
    assert!(check.to_string().contains("% of the area"));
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

fn draft_makes_no_wall(device: Device) {
    let slope = 3f64.to_radians().tan();
    let block = Shape::cube(1).map(|p| {
        let (z, inwards) = (10.0 * p.z, |at: f64| 10.0 * p.z * slope * (1.0 - 2.0 * at));
        Vec3::new(40.0 * p.x + inwards(p.x), 30.0 * p.y + inwards(p.y), z)
    });
    for method in [Ray, Sphere] {
        assert_near(walls(device, &block, method, 9.0).statistics.min(), 10.0, 0.01);
    }
}

fn a_solid_with_cracks_or_a_hole_is_measured_on_its_own_faces(device: Device) {
    let plate = Shape::cube(4).map(|p| Vec3::new(10.0 * p.x, 10.0 * p.y, 0.4 * p.z));
    let cracked = Shape::soup((0..plate.faces.len()).map(|face| {
        let corners = plate.corners(face);
        let middle = (corners[0] + corners[1] + corners[2]) * (1.0 / 3.0);
        corners.map(|corner| corner + (middle - corner) * 1e-3)
    }));
    let mut holed = plate.clone();
    holed.faces.remove(7);
    for shape in [cracked, holed] {
        let passed = |minimum| walls(device, &shape, Ray, minimum).check.unwrap().passed;
        assert_eq!([0.39, 0.41].map(passed), [Some(true), Some(false)]);
    }
}

fn bodies_that_touch_within_rounding_are_one(device: Device) {
    let base = Shape::cube(1).map(|p| Vec3::new(40.0 * p.x, 30.0 * p.y, 3.0 * p.z));
    let pad =
        Shape::cube(1).map(|p| Vec3::new(10.0 * p.x + 9.0, 10.0 * p.y + 9.0, 0.4 * p.z + 3.0));
    let turned = base.with(pad).posed(&Pose::rotation(&mut Rng::with_seed(3)));
    let single = turned.map(|p| p.to_array().map(|at| f64::from(at as f32)).into());
    assert_near(walls(device, &single, Ray, 2.9).statistics.min(), 3.0, 1e-4);
}

fn a_buried_shell_that_faces_outwards_fails_a_minimum(device: Device) {
    let shape = Shape::cube(1).with(Shape::cube(1).placed(0.9, [0.05; 3]));
    let check = walls(device, &shape, Ray, 0.5).check.unwrap();
    assert_eq!(check.passed, Some(false));
    assert!(check.to_string().contains("cavity"), "{check}");
}

fn a_room_is_measured_from_its_other_side() {
    let room = |x: f64| Shape::cube(1).placed(3.0, [x, 0.0, 0.0]);
    let rooms = room(0.0).with(room(3.12));
    let least = |flip| {
        let options = ThicknessOptions::default().samples(4000).flip(flip);
        thickness(&rooms.vertices, &rooms.faces, &options, go).unwrap().statistics.min()
    };
    assert_near(least(false), 3.0, 1e-9);
    assert_near(least(true), 0.12, 1e-9);
}

fn balls_report_between_the_rounds_of_one_chunk() {
    let cube = Shape::cube(1);
    let reports = |method| {
        let (options, mut count) = (ThicknessOptions::default().method(method).samples(24), 0);
        let counted = |done| {
            count += 1;
            go(done)
        };
        thickness(&cube.vertices, &cube.faces, &options, counted).unwrap();
        count
    };
    assert!(reports(Sphere) > reports(Ray));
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
        draft_makes_no_wall,
        a_solid_with_cracks_or_a_hole_is_measured_on_its_own_faces,
        bodies_that_touch_within_rounding_are_one,
        a_buried_shell_that_faces_outwards_fails_a_minimum,
        a_ray_passes_the_faces_that_another_shell_buries;
    DISTANCES:
        a_ball_neither_collapses_at_a_cubes_edges_nor_feels_a_neck_beyond_it,
        a_cylinder_reads_its_diameter_up_to_its_rims;
    ONCE:
        a_room_is_measured_from_its_other_side,
        balls_report_between_the_rounds_of_one_chunk,
        a_mesh_with_no_inside_is_an_error;
}
