use nearfield::inspection::{Fate, FilterOptions, FilterPlaces, Outliers, filter, filter_with};

use super::*;

fn fates(
    device: Device,
    points: &[Point],
    reference: Option<&Shape>,
    options: FilterOptions,
) -> Vec<Fate> {
    let job = |on| {
        let reference = reference.map(|shape| mesh(shape, on));
        filter(points, reference.as_ref().map(Into::into), &options.index_options(on), go).unwrap()
    };
    agreed(device, job, |found| (found.fate.clone(), found.summary.outlier_threshold)).fate
}

fn planted_outliers_go_and_nothing_else_does(device: Device) {
    let shape = Shape::sphere(30).placed(1.0, MAP);
    let rng = &mut Rng::with_seed(1);
    let mut points = scan(&shape, 30_000, 0.002, 2);
    for row in (0..points.len()).step_by(200) {
        let place = uniform(rng).unit_or_zero() * (1.5 + rng.f64());
        points[row] = (place + MAP.into()).to_array();
    }
    let any = FilterOptions::default();
    for (reference, options, fate) in [
        (None, any.outliers(Outliers::default()), Fate::Outlier),
        (None, any.outliers(Outliers::default().sigma(2.0)), Fate::Outlier),
        (None, any.radius(0.1), Fate::Isolated),
        (Some(&shape), any.within(0.01), Fate::Far),
    ] {
        for (row, found) in fates(device, &points, reference, options).into_iter().enumerate() {
            assert_eq!(found, if row % 200 == 0 { fate } else { Fate::Kept }, "row {row}");
        }
    }
}

fn limits_are_inclusive_and_the_first_copy_stays(device: Device) {
    use Fate::*;
    let points = [0.25, 0.5, 1.0, 1.5, 1.0, f64::NAN, 0.75].map(|z| [0.0, 0.0, z]);
    let any = FilterOptions::default();
    let all = any.beyond(0.25).within(1.0).duplicates(true).thin(0.5);
    assert_eq!(
        fates(device, &points, Some(&square(1, 0.0)), all),
        [Near, Kept, Kept, Far, Duplicate, NotFinite, Thinned]
    );
    let crowded = fates(device, &points, None, any.radius(0.25));
    assert_eq!(crowded, [Isolated, Kept, Kept, Isolated, Kept, NotFinite, Kept]);
    assert_eq!(
        fates(device, &[[0.0; 3], [-0.0; 3]], None, any.duplicates(true)),
        [Kept, Duplicate]
    );
    assert_unfit(filter(&points, None, &any.outliers(Outliers::default()), go), "5 are left");
}

fn thinning_drops_just_the_points_that_are_near_an_earlier_one_that_stays(device: Device) {
    for centre in [[-0.5; 3], MAP] {
        let points = scan(&Shape::cube(1).placed(1.0, centre), 5000, 0.05, 3);
        let mut kept: Vec<Vec3> = Vec::new();
        for (&point, fate) in
            points.iter().zip(fates(device, &points, None, FilterOptions::default().thin(0.07)))
        {
            let is_clear = kept.iter().all(|&other| (other - point.into()).length() >= 0.07);
            assert_eq!(fate == Fate::Kept, is_clear);
            kept.extend(is_clear.then(|| Vec3::from(point)));
        }
    }
}

fn a_sigma_chooses_the_classic_test_however_it_is_set(device: Device) {
    let points = scan(&Shape::sphere(10), 2000, 0.002, 4);
    let mut assigned = Outliers::default();
    assigned.sigma = 3.0;
    let default = Outliers::default();
    for (outliers, is_classic) in [(default, false), (default.sigma(2.0), true), (assigned, true)] {
        let job = |on| {
            let options = FilterOptions::default().outliers(outliers).index_options(on);
            filter(&points, None, &options, go).unwrap()
        };
        let found = agreed(device, job, |found| found.fate.clone()).summary;
        assert_eq!(found.outlier_threshold.is_some(), is_classic);
        assert_eq!(found.dropped() > 0, is_classic);
    }
}

fn only_what_the_scanner_saw_through_has_moved(device: Device) {
    use Fate::*;
    let dome = scan(&Shape::sphere(30).placed(1.0, MAP), 20_000, 0.002, 5);
    let at = |x: f64| (Vec3::new(x, 0.01, 0.02) + MAP.into()).to_array();
    let points = [0.5, 0.98, 1.5, -0.7, 3.0].map(at);
    let crop = FilterPlaces::default().bounds([[f64::NEG_INFINITY; 3], at(2.0)]);
    for viewpoints in [vec![MAP], vec![MAP, at(0.1)]] {
        let places = crop.clone().viewpoints(viewpoints);
        let job = |on| {
            let (dome, options) = (cloud(&dome, on), FilterOptions::default().moving(0.05));
            filter_with(&points, Some((&dome).into()), &options, &places, go).unwrap()
        };
        let found = agreed(device, job, |found| found.fate.clone());
        assert_eq!(found.fate, [Moving, Kept, Kept, Moving, Outside]);
    }
}

tests! {
    DISTANCES:
        planted_outliers_go_and_nothing_else_does,
        a_sigma_chooses_the_classic_test_however_it_is_set,
        only_what_the_scanner_saw_through_has_moved,
        limits_are_inclusive_and_the_first_copy_stays,
        thinning_drops_just_the_points_that_are_near_an_earlier_one_that_stays;
}
