//! The jobs on clouds, at a size that a software driver can bear.

use nearfield::inspection::{
    AlignOptions, ChangeOptions, FilterOptions, Outliers, align, change, filter,
};

use super::*;

fn the_jobs_on_clouds_agree(device: Device) {
    let hill = Shape::terrain(20).map(|p| Vec3 { z: 0.2 * (5.0 * p.x).sin() * p.y * p.y, ..p });
    let (before, after) =
        (scan(&hill, 2000, 0.002, 1), scan(&hill.placed(1.0, [0.0, 0.0, 0.02]), 1000, 0.002, 2));
    agreed(
        device,
        |on| align(&after, &cloud(&before, on), &AlignOptions::default(), go).unwrap(),
        |found| (found.transform.clone(), found.rms),
    );
    let options =
        ChangeOptions::default().normal_radius([0.1]).cylinder_radius(0.05).max_distance(0.1);
    let moved = agreed(
        device,
        |on| change(&cloud(&before, on), &cloud(&after, on), None, &options, go).unwrap(),
        |found| (found.distance.clone(), found.level_of_detection.clone()),
    );
    assert_near(moved.summary.statistics.mean(), 0.02, 0.003);
    let options = FilterOptions::default().outliers(Outliers::default());
    agreed(
        device,
        |on| filter(&before, None, &options.index_options(on), go).unwrap(),
        |found| (found.fate.clone(), found.summary.outlier_threshold),
    );
}

tests! {
    NEIGHBORS: the_jobs_on_clouds_agree;
}
