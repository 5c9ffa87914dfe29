use std::f64::consts::TAU;

use nearfield::Transform;
use nearfield::inspection::{AlignOptions, Alignment, FreeMotion, align};
use nearfield_core::geometry::Motion;

use super::*;
use crate::shapes::Pose;

/// A closed shape with no symmetry, about two across.
fn pebble() -> Shape {
    Shape::sphere(24).map(|p| {
        let bumps =
            0.12 * (4.0 * p.x + 1.0).sin() * (5.0 * p.y).cos() + 0.1 * (6.0 * p.z + p.x).sin();
        Vec3::new(p.x, 0.8 * p.y, 0.6 * p.z) * (1.0 + bumps)
    })
}

/// A turn of about five degrees round `centre`, and a shift.
fn nudged(points: &[Point], centre: Point) -> Vec<Point> {
    let shift = Vec3::from(centre) + Vec3::new(0.04, -0.03, 0.02);
    let motion = Motion { shift, ..Motion::turning(Vec3::new(0.05, -0.04, 0.06)) };
    points.iter().map(|&point| motion.apply(Vec3::from(point) - centre.into()).to_array()).collect()
}

fn from_here() -> AlignOptions {
    AlignOptions::default().transform(Transform::default())
}

/// How far the worst point ends from its true place.
fn error(found: &Alignment, moved: &[Point], truth: &[Point]) -> f64 {
    let gap = |(&point, &truth): (&Point, &Point)| {
        (Vec3::from(found.transform.apply(point)) - truth.into()).length()
    };
    moved.iter().zip(truth).map(gap).fold(0.0, f64::max)
}

fn bits(found: &Alignment) -> impl Debug + use<> {
    (found.transform.rows(), found.rms, found.inliers, found.iterations, found.free.clone())
}

fn a_known_pose_is_recovered_at_any_scale_and_in_map_coordinates(device: Device) {
    for (scale, centre) in [(1.0, MAP), (1e-9, [0.0; 3]), (1e9, [0.0; 3])] {
        let place =
            |points: Vec<Point>| Shape { vertices: points, faces: vec![] }.placed(scale, centre);
        let unit = scan(&pebble(), 40_000, 0.0, 1);
        let (moved, truth) = (place(nudged(&unit, [0.0; 3])).vertices, place(unit).vertices);
        let shape = pebble().placed(scale, centre);
        let found =
            agreed(device, |on| align(&moved, &mesh(&shape, on), &from_here(), go).unwrap(), bits);
        assert_near(error(&found, &moved, &truth), 0.0, 1e-7 * scale);
        assert!(found.converged && found.warnings.is_empty(), "{found:?}");
    }
}

fn clouds_that_overlap_in_part_are_aligned_despite_outliers(device: Device) {
    let shape = pebble().placed(1.0, MAP);
    let rng = &mut Rng::with_seed(2);
    let part = |seed, side: f64| -> Vec<Point> {
        let all = scan(&shape, 50_000, 0.002, seed).into_iter();
        all.filter(|point| side * (point[0] - MAP[0]) > -0.3).collect()
    };
    let (truth, reference) = (part(3, 1.0), part(4, -1.0));
    let mut moved = nudged(&truth, MAP);
    moved.extend((0..6000).map(|_| (uniform(rng) * 1.5 + MAP.into()).to_array()));
    moved.extend([[f64::NAN; 3], [0.0; 3]]);
    let found =
        agreed(device, |on| align(&moved, &cloud(&reference, on), &from_here(), go).unwrap(), bits);
    assert_near(error(&found, &moved, &truth), 0.0, 0.001);
    assert!(found.converged && found.warnings.is_empty(), "{found:?}");
    assert_eq!(found.count as usize, moved.len() - 1);
}

fn a_noisy_half_is_found_from_any_rotation(device: Device) {
    let shape = pebble();
    let rng = &mut Rng::with_seed(5);
    for round in 0..4 {
        let side = uniform(rng);
        let pose = Pose::of_round(3, rng);
        let mut truth = scan(&shape, 12_000, 0.005, round);
        truth.retain(|&point| side.dot(point.into()) > 0.0);
        let moved = pose.apply_all(&truth);
        let options = AlignOptions::default();
        let found =
            agreed(device, |on| align(&moved, &mesh(&shape, on), &options, go).unwrap(), bits);
        assert_near(error(&found, &moved, &truth), 0.0, 0.003);
        assert!(found.converged && found.warnings.is_empty(), "{found:?}");
    }
}

fn two_stations_are_not_laid_on_each_other_where_their_scans_are_densest() {
    let on = IndexOptions::default();
    let rng = &mut Rng::with_seed(11);
    let hall = Shape::cube(1).map(|p| Vec3::new(16.0 * p.x, (8.0 + 3.0 * p.x) * p.y, 3.0 * p.z));
    let hall = mesh(&hall.with(Shape::cube(1).placed(2.0, [9.0, 1.0, 0.0])), on);
    // Around the scanner, with the same points on its mount each time.
    let mut seen_from = |station: Point| -> Vec<Point> {
        let rays: Vec<Point> = (0..40_000).map(|_| uniform(rng).to_array()).collect();
        let hits = hall.raycast(&[station], &rays).unwrap().point.into_iter();
        let hits =
            hits.map(|hit| (Vec3::from(hit) - station.into() + uniform(rng) * 0.01).to_array());
        hits.chain(scan(&pebble().placed(0.2, [0.0, 0.0, -0.3]), 10_000, 0.0, 12)).collect()
    };
    let (first, second) = (seen_from([5.0, 4.0, 1.2]), seen_from([7.0, 5.0, 1.2]));
    let found = align(&second, &cloud(&first, on), &AlignOptions::default(), go).unwrap();
    let truth: Vec<_> = second.iter().map(|&[x, y, z]| [x + 2.0, y + 1.0, z]).collect();
    assert_near(error(&found, &second, &truth), 0.0, 0.01);
    assert!(found.converged && found.warnings.is_empty(), "{found:?}");
}

fn points_that_happen_to_fit_exactly_do_not_set_the_noise() {
    let block = Shape::cube(1).map(|p| Vec3::new(p.x, 0.7 * p.y, 0.4 * p.z));
    let mut points = scan(&block, 9000, 0.001, 13);
    points.extend(scan(&square(1, 0.0).placed(0.5, [0.1, 0.1, 0.0]), 2000, 0.0, 14));
    let found = align(&points, &mesh(&block, IndexOptions::default()), &from_here(), go).unwrap();
    assert_eq!((found.inliers, found.warnings), (11_000, vec![]));
}

fn a_terrain_is_aligned_on_a_small_patch_of_it() {
    let on = IndexOptions::default();
    let land = Shape::terrain(60)
        .map(|p| Vec3 { z: 0.3 * p.z + 0.01 * (40.0 * p.x * p.y).sin() * (31.0 * p.y).cos(), ..p });
    let truth = scan(&land, 100_000, 1e-4, 15);
    let mut patch = scan(&land, 100_000, 1e-4, 16);
    patch.retain(|&[x, y, _]| (x - 0.6).hypot(y - 0.6) < 0.12);
    let moved: Vec<_> = truth.iter().map(|&[x, y, z]| [x + 0.005, y - 0.004, z + 0.003]).collect();
    let found = align(&moved, &cloud(&patch, on), &from_here(), go).unwrap();
    assert_near(error(&found, &moved, &truth), 0.0, 1e-3);
    assert!(found.converged && found.inliers < 6000, "{found:?}");
}

fn a_cloud_that_is_tiny_enough_to_fit_anywhere_is_suspected_of_another_unit() {
    let block = Shape::cube(1).map(|p| Vec3::new(100.0 * p.x, 60.0 * p.y, 20.0 * p.z));
    let in_metres = scan(&block.clone().placed(0.001, [0.0; 3]), 5000, 1e-5, 17);
    let found =
        align(&in_metres, &mesh(&block, IndexOptions::default()), &AlignOptions::default(), go)
            .unwrap();
    assert!(found.warnings.last().unwrap().contains("a scale of 1000"), "{found:?}");
}

fn free_motions_are_named_and_a_box_has_none() {
    let cylinder = Shape::patch([96, 20], |i, j| {
        let angle = TAU * f64::from(i % 96) / 96.0;
        Vec3::new(angle.cos(), angle.sin(), 0.2 * f64::from(j) - 2.0)
    });
    let block = Shape::cube(4).map(|p| Vec3::new(p.x, 0.7 * p.y, 0.1 * p.z));
    for (name, shape, slides, turns) in [
        ("plane", square(8, 0.0), 2, 1),
        ("cylinder", cylinder, 1, 1),
        ("sphere", Shape::sphere(20), 0, 3),
        ("block", block, 0, 0),
    ] {
        let on = IndexOptions::default();
        for noise in [0.0, 0.002] {
            let points = scan(&shape, 20_000, noise, 6);
            let other = scan(&shape, 60_000, noise, 7);
            for found in [
                align(&points, &mesh(&shape, on), &from_here(), go).unwrap(),
                align(&points, &cloud(&other, on), &from_here(), go).unwrap(),
            ] {
                let count = |kind| found.free.iter().filter(|free| free.kind() == kind).count();
                assert_eq!((count("slide"), count("turn")), (slides, turns), "{name}: {found:?}");
                assert_eq!(found.warnings.len(), usize::from(turns > 0), "{name}: {found:?}");
                for free in found.free.iter().filter(|_| turns == 1) {
                    let is_flat = name == "plane" && matches!(free, FreeMotion::Slide(_));
                    assert_near(free.axis()[2], if is_flat { 0.0 } else { 1.0 }, 0.01);
                }
            }
        }
    }
}

fn a_fit_that_is_cut_short_or_poor_has_not_converged() {
    let reference = mesh(&pebble(), IndexOptions::default());
    let moved = nudged(&scan(&pebble(), 5000, 0.001, 8), [0.0; 3]);
    let short = align(&moved, &reference, &from_here().iterations(1), go).unwrap();
    assert!(!short.converged && short.warnings[0].contains("did not converge"), "{short:?}");
    for other in [Shape::torus(60, 20), pebble().placed(1.3, [0.0; 3]), Shape::cube(2)] {
        let poor = align(&scan(&other, 5000, 0.001, 9), &reference, &AlignOptions::default(), go);
        let poor = poor.unwrap();
        assert!(!poor.converged && poor.warnings[0].contains("no pose"), "{poor:?}");
    }
}

fn too_few_points_and_no_overlap_are_errors() {
    let on = IndexOptions::default();
    let points = scan(&pebble(), 500, 0.0, 10);
    let reference = mesh(&pebble(), on);
    let any = AlignOptions::default();
    assert_unfit(align(&points[..5], &reference, &any, go), "the cloud has 5");
    assert_unfit(align(&points, &cloud(&points[..2], on), &any, go), "the reference has 2");
    assert_unfit(align(&[[1.0; 3]; 9], &reference, &any, go), "one place");
    let line: Vec<_> = (0..50).map(|x| [f64::from(x), 0.0, 0.0]).collect();
    assert_unfit(align(&points, &cloud(&line, on), &any, go), "no surface");
    let away = |x| mesh(&pebble().placed(1.0, [x, 0.0, 0.0]), on);
    assert_unfit(align(&points, &away(50.0), &from_here(), go), "do not overlap");
    assert_unfit(align(&points, &away(3.0), &from_here().max_distance(0.1), go), "do not overlap");
    let cancelled = align(&points, &reference, &any, |_| ControlFlow::Break(()));
    assert!(matches!(cancelled, Err(Error::Cancelled)));
}

tests! {
    DISTANCES:
        a_known_pose_is_recovered_at_any_scale_and_in_map_coordinates,
        clouds_that_overlap_in_part_are_aligned_despite_outliers,
        a_noisy_half_is_found_from_any_rotation;
    ONCE:
        two_stations_are_not_laid_on_each_other_where_their_scans_are_densest,
        points_that_happen_to_fit_exactly_do_not_set_the_noise,
        a_terrain_is_aligned_on_a_small_patch_of_it,
        a_cloud_that_is_tiny_enough_to_fit_anywhere_is_suspected_of_another_unit,
        free_motions_are_named_and_a_box_has_none,
        a_fit_that_is_cut_short_or_poor_has_not_converged,
        too_few_points_and_no_overlap_are_errors;
}
