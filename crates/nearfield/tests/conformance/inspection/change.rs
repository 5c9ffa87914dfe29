use nearfield::Orientation;
use nearfield::inspection::{Change, ChangeOptions, change};

use super::*;

fn sized() -> ChangeOptions {
    ChangeOptions::default().normal_radius([0.08]).cylinder_radius(0.04).max_distance(0.3)
}

fn between(
    device: Device,
    before: &[Point],
    after: &[Point],
    core: &[Point],
    options: &ChangeOptions,
) -> Change {
    agreed(
        device,
        |on| change(&cloud(before, on), &cloud(after, on), Some(core.into()), options, go).unwrap(),
        |found| {
            let Change { distance, level_of_detection, spread, count, normal, .. } = found.clone();
            (distance, level_of_detection, spread, count, normal, found.summary.statistics.rms())
        },
    )
}

fn a_known_shift_comes_back_in_map_coordinates(device: Device) {
    let slope = |lift: f64| {
        square(1, 0.0)
            .map(|p| Vec3::new(0.8 * p.x - 0.6 * lift, p.y, 0.6 * p.x + 0.8 * lift) + MAP.into())
    };
    let (before, after) =
        (scan(&slope(0.0), 30_000, 0.002, 1), scan(&slope(0.05), 20_000, 0.002, 2));
    for options in [sized(), ChangeOptions::default(), sized().normal_radius([0.02, 0.1])] {
        let found = between(device, &before, &after, &before[..2000], &options);
        found.distance.iter().for_each(|&distance| assert_near(distance, 0.05, 0.002));
        assert_near(found.summary.statistics.mean(), 0.05, 5e-5);
        assert_eq!(found.summary.significant, 2000);
    }
    let from_below = sized().orientation(Orientation::Axis([0.0, 0.0, -1.0]));
    assert_near(
        between(device, &before, &after, &before[..1], &from_below).distance[0],
        -0.05,
        0.002,
    );

    // With no change, about one point in twenty exceeds a level of 95%.
    let same =
        between(device, &before, &scan(&slope(0.0), 20_000, 0.002, 3), &before[..2000], &sized());
    assert_near(same.summary.significant as f64 / 2000.0, 0.05, 0.03);
}

fn the_level_of_detection_follows_its_definition(device: Device) {
    let before = [[1.0, 0.0, 0.25], [-1.0, 0.0, 0.25], [0.0, 1.0, -0.25], [0.0, -1.0, -0.25]];
    let after =
        [[0.0, 0.0, 2.0], [1.0, 0.0, 3.0], [0.0, 1.0, 4.0], [0.0, 0.0, 4.5], [1.5, 0.0, 3.0]];
    let options = sized().normal_radius([2.0]).cylinder_radius(1.0).max_distance(4.0);
    let found = between(device, &before, &after, &[[0.0; 3]], &options.registration_error(0.5));
    assert_eq!(
        (found.normal[0], found.distance[0], found.count[0]),
        ([0.0, 0.0, 1.0], 3.0, [4, 3])
    );
    assert_near(found.spread[0][0], (0.25f64 / 3.0).sqrt(), 1e-13);
    assert_near(found.spread[0][1], 1.0, 1e-13);
    assert_near(found.level_of_detection[0], 1.96 * ((17.0f64 / 48.0).sqrt() + 0.5), 1e-13);
}

fn what_cannot_be_measured_is_nan_and_counted(device: Device) {
    let (before, after) = (scan(&square(1, 0.0), 9000, 0.001, 4), [[0.2, 0.2, 0.1]]);
    let core = [[0.2, 0.2, 0.0], [0.8, 0.8, 0.0], [5.0, 5.0, 5.0], [f64::NAN; 3]];
    let found = between(device, &before, &after, &core, &sized());
    assert_near(found.distance[0], 0.1, 0.001);
    assert!(
        found.distance[1..].iter().chain(&found.level_of_detection).all(|value| value.is_nan())
    );
    let summary = found.summary;
    assert_eq!(
        [summary.beyond, summary.degenerate, summary.skipped, summary.significant],
        [1, 1, 1, 0]
    );

    let run = |before: &[Point], after: &[Point]| {
        let [before, after] = [before, after].map(|points| cloud(points, IndexOptions::default()));
        change(&before, &after, None, &sized(), go)
    };
    assert_unfit(run(&before, &[[9.0; 3]]), "do not overlap");
    assert_unfit(run(&before[..2], &before), "too few points");
    assert_unfit(run(&before, &[]), "no finite point");
}

fn a_change_out_of_reach_and_a_wall_with_no_side_are_warned_of(device: Device) {
    let floor = scan(&square(1, 0.0), 20_000, 0.001, 5);
    let raised: Vec<_> =
        floor.iter().map(|&[x, y, z]| [x, y, if x < 0.2 { 1.0 } else { z }]).collect();
    let warnings = between(device, &floor, &raised, &floor[..900], &sized()).summary.warnings;
    assert!(warnings.len() == 1 && warnings[0].contains("exceeds the max distance of 0.3"));

    let wall: Vec<_> = floor.iter().map(|&[x, y, z]| [z, x, y]).collect();
    let warnings = |options| between(device, &wall, &wall, &wall[..900], &options).summary.warnings;
    assert!(warnings(sized()).is_empty());
    let up = Orientation::Axis([0.0, 0.0, 1.0]);
    assert!(warnings(sized().orientation(up))[0].contains("give a viewpoint"));
    assert!(warnings(sized().orientation(Orientation::Viewpoint([5.0, 0.0, 0.0]))).is_empty());
}

fn a_deep_pit_is_measured_at_every_copy_of_a_core_point(device: Device) {
    let in_pit = |&[x, y, _]: &Point| (x - 0.5).hypot(y - 0.5) < 0.2;
    let floor = scan(&square(1, 0.0), 9000, 0.001, 6);
    let sunk =
        |point: &Point| [point[0], point[1], point[2] - if in_pit(point) { 0.7 } else { 0.0 }];
    let after: Vec<_> = scan(&square(1, 0.0), 9000, 0.001, 7).iter().map(sunk).collect();
    let core = [[0.5, 0.5, 0.0], [0.1, 0.1, 0.0]].repeat(200);
    let found = between(device, &floor, &after, &core, &ChangeOptions::default());
    assert_near(found.distance[0], -0.7, 0.002);
    assert_near(found.distance[1], 0.0, 0.002);
    assert_eq!(found.distance, found.distance[..2].repeat(200));
    assert_eq!(found.summary.farther, 200);
}

tests! {
    DISTANCES:
        a_known_shift_comes_back_in_map_coordinates,
        the_level_of_detection_follows_its_definition,
        a_deep_pit_is_measured_at_every_copy_of_a_core_point,
        what_cannot_be_measured_is_nan_and_counted,
        a_change_out_of_reach_and_a_wall_with_no_side_are_warned_of;
}
