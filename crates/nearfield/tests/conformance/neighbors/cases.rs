//! Inputs on which established libraries fail, with the right answers.

use nearfield::{CloudIndex, Device, Error, IndexOptions};

use super::backends::{ANY, Answer, Backends, OTHERS, OWN, given};
use crate::shapes::Point;

fn on_x(xs: impl IntoIterator<Item = f64>) -> Vec<Point> {
    xs.into_iter().map(|x| [x, 0.0, 0.0]).collect()
}

/// The answer to one query, which is also asked many times over, as a packet.
fn nearest_to(backends: &Backends, query: Point, k: usize, radius: f64) -> Answer {
    backends.nearest(given(&[query; 33]), k, radius);
    backends.nearest(given(&[query]), k, radius)
}

fn points_that_are_not_finite_are_never_found_and_shift_no_index(device: Device) {
    let points = on_x((0..100).map(|i| if i % 10 == 0 { f64::NAN } else { f64::from(i) }));
    let backends = Backends::new(device, "every tenth NaN", &points);
    assert_eq!(nearest_to(&backends, [10.25, 0.0, 0.0], 2, ANY).index, [11, 9]);
    assert_eq!(nearest_to(&backends, [f64::INFINITY, 0.0, 0.0], 2, ANY).index, [-1, -1]);
    assert_eq!(backends.nearest(OTHERS, 1, ANY).index[9..12], [8, -1, 12]);
    assert_eq!(backends.within(OWN, ANY)[9..12], [90, 0, 90]);
}

fn of_many_copies_the_first_are_found(device: Device) {
    let backends = Backends::new(device, "200,000 copies", &vec![[1.0; 3]; 200_000]);
    assert_eq!(nearest_to(&backends, [1.0, 1.0, 2.0], 3, ANY).index, [0, 1, 2]);
    assert!(backends.own_nearest(3).index.chunks(3).all(|row| row == [0, 1, 2]));
}

fn excluding_self_goes_by_index(device: Device) {
    let backends = Backends::new(device, "copies", &[[1.0; 3]; 500]);
    let found = backends.nearest(OTHERS, 2, ANY);
    assert_eq!(found.index[..8], [1, 2, 0, 2, 0, 1, 0, 1]);
    assert_eq!(backends.within(OTHERS, 0.0), [499; 500]);
}

fn a_flat_grid(device: Device) {
    let grid: Vec<Point> =
        (0..1_000_000).map(|n| [f64::from(n / 1000), f64::from(n % 1000), 0.0]).collect();
    let backends = Backends::new(device, "flat grid", &grid);
    let found = nearest_to(&backends, [3.0, 4.0, 2.0], 1, ANY);
    assert_eq!((found.distance, found.index), (vec![2.0], vec![3004]));
    assert_eq!(backends.own_nearest(3).index[3 * 3004..][..3], [3004, 2004, 3003]);
}

fn queries_far_from_a_dense_line_find_the_points_across_from_them(device: Device) {
    let at = |t: f64, aside: f64| [3.0 * t + 4.0 * aside, 4.0 * t - 3.0 * aside, 0.0];
    let mut points: Vec<Point> = (0..20_000).map(|i| at(f64::from(i), 0.0)).collect();
    (points[1], points[2]) = ([f64::NAN; 3], [1e9; 3]);
    points.extend([points[700]; 30]);
    let backends = Backends::new(device, "dense line", &points);
    for aside in [0.0, 30.0, 1000.0, 1e5] {
        // Each lies between two points, and the lower wins. The last are beyond the end.
        let queries: Vec<Point> =
            (1..300).map(|i| at(f64::from(70 * i) + 0.5, aside * f64::from(i % 3 - 1))).collect();
        let found = backends.nearest_for_each(given(&queries), &[1, 2], ANY);
        assert!(found.index.iter().step_by(2).copied().eq((1..300).map(|i| (70 * i).min(19_999))));
        backends.nearest(given(&queries), 1, found.distance[2]);
    }
    backends.own_nearest(4);
}

fn a_row_that_runs_out_of_points_has_missing_entries(device: Device) {
    let points = [[0.0; 3], [3.0, 4.0, 0.0]];
    let found = nearest_to(&Backends::new(device, "two points", &points), [0.0; 3], 4, ANY);
    assert_eq!((found.distance, found.index), (vec![0.0, 5.0, ANY, ANY], vec![0, 1, -1, -1]));
    assert_eq!(CloudIndex::new(&points).unwrap().nearest(&[[0.0; 3]], 4, None).unwrap().count, [2]);
}

fn a_cloud_with_no_finite_point_gives_missing_entries(device: Device) {
    for points in [vec![], vec![[f64::NAN; 3]; 50], vec![[1e200, 0.0, 0.0]]] {
        let backends = Backends::new(device, "nothing", &points);
        assert_eq!(nearest_to(&backends, [0.0; 3], 2, ANY).index, [-1, -1]);
        assert_eq!(backends.nearest(OTHERS, 1, ANY).index, vec![-1; points.len()]);
        assert_eq!(backends.within(given(&[[0.0; 3]; 40]), ANY), [0; 40]);
        assert!(backends.within(given(&[]), 1.0).is_empty());
    }
}

fn a_radius_is_inclusive_and_judged_on_the_returned_distance(device: Device) {
    let lattice: Vec<Point> =
        (0..125).map(|n| [n % 5, n / 5 % 5, n / 25].map(|i| f64::from(i - 2))).collect();
    let backends = Backends::new(device, "lattice", &lattice);
    for (radius, count) in [(1.0, 7), (2.0, 33), (3f64.sqrt(), 27), (0.0, 1), (-0.0, 1)] {
        assert_eq!(backends.within(given(&[[0.0; 3]]), radius), [count]);
        assert_eq!(backends.within(OWN, radius)[62], count);
        let found = nearest_to(&backends, [0.0; 3], 40, radius);
        assert_eq!(found.index.iter().filter(|&&index| index >= 0).count() as u64, count);
    }
}

fn ties_go_to_the_lowest_index(device: Device) {
    let axes = [
        [1.0, 0.0, 0.0],
        [-1.0, 0.0, 0.0],
        [0.0, 1.0, 0.0],
        [0.0, -1.0, 0.0],
        [0.0, 0.0, 1.0],
        [0.0, 0.0, -1.0],
    ];
    assert_eq!(
        nearest_to(&Backends::new(device, "axes", &axes), [0.0; 3], 3, ANY).index,
        [0, 1, 2]
    );
    // The first has the larger square, but the same root.
    let same_root = [[1.0, 1.5e-8, 0.0], [1.0, 0.0, 0.0]];
    assert_eq!(
        nearest_to(&Backends::new(device, "same root", &same_root), [0.0; 3], 1, ANY).index,
        [0]
    );
    // From this far, every point is as near as any other.
    let line = on_x((0..5000).rev().map(f64::from));
    assert_eq!(
        nearest_to(&Backends::new(device, "far", &line), [-1e30, 0.0, 0.0], 3, ANY).index,
        [0, 1, 2]
    );
}

fn k_has_no_limit(device: Device) {
    let backends = Backends::new(device, "line", &on_x((0..3000).map(f64::from)));
    for k in [33, 1025, 2049] {
        assert!(nearest_to(&backends, [-1.0, 0.0, 0.0], k, ANY).index.into_iter().eq(0..k as i64));
    }
    assert_eq!(nearest_to(&backends, [-1.0, 0.0, 0.0], 5000, ANY).index[2999..3001], [2999, -1]);
}

fn with_k_and_a_radius_the_nearest_are_kept(device: Device) {
    let backends =
        Backends::new(device, "falling", &on_x((1..10).rev().map(|i| f64::from(i) / 10.0)));
    assert_eq!(nearest_to(&backends, [0.0; 3], 2, 1.0).index, [8, 7]);
}

fn a_fine_scan_in_map_coordinates_with_lost_returns(device: Device) {
    let mut random = fastrand::Rng::with_seed(3);
    let mut points: Vec<Point> = (0..90_000)
        .map(|n| {
            let [x, y] = [n / 300, n % 300].map(|i| 0.001 * (f64::from(i) + 0.2 * random.f64()));
            [650_000.0 + x, 5_400_000.0 + y, 300.0 + x * y]
        })
        .collect();
    points.extend([[0.0; 3]; 5000]);
    random.shuffle(&mut points);
    let found = Backends::new(device, "lost returns", &points).own_nearest(8);
    assert!(found.distance.iter().all(|&distance| distance < 0.004));
}

fn ten_billion_pairs_are_counted(device: Device) {
    let points = vec![[1.0; 3]; 100_000];
    let backends = Backends::new(device, "100,000 copies", &points);
    backends.check_counts(OWN, 1.0, &[100_000; 100_000]);
    backends.check_counts(given(&points), 0.0, &[100_000; 100_000]);
}

fn pairs_that_no_machine_has_the_memory_for_are_refused() {
    let points = vec![[1.0; 3]; 100_000];
    let cloud = CloudIndex::new(&vec![[1.0; 3]; 1_000_000]).unwrap();
    for (refusal, size) in [
        (cloud.within(&points, 1.0).err(), "1600 GB"),
        (cloud.nearest(&points, 1_000_000, None).err(), "1600 GB"),
    ] {
        assert!(
            matches!(&refusal, Some(Error::Memory(why)) if why.contains(size) && why.contains("count")),
            "{refusal:?}"
        );
    }
}

fn more_than_two_billion_entries(device: Device) {
    let len = 2_200_000;
    let k = 1000;
    let points = on_x((0..len).map(|i| i as f64));
    let cloud = CloudIndex::with_options(&points, IndexOptions::default().device(device)).unwrap();
    let last_row = |index: &[i64]| index.iter().rev().take(500).copied().eq(len - 500..len);
    let found = cloud.nearest(&points, k, None).unwrap();
    assert!(
        found.index.len() > 1 << 31
            && found.index[found.row(len as usize - 1)].iter().copied().eq((len - 1000..len).rev())
    );
    drop(found);
    let found = cloud.within(nearfield::Queries::OWN, 499.0).unwrap();
    assert_eq!(found.offsets[len as usize], 999 * len as u64 - 499 * 500);
    assert!(last_row(&found.index) && found.distance.last() == Some(&499.0));
}

tests! {
    NEIGHBORS:
        points_that_are_not_finite_are_never_found_and_shift_no_index,
        of_many_copies_the_first_are_found,
        excluding_self_goes_by_index,
        a_flat_grid,
        queries_far_from_a_dense_line_find_the_points_across_from_them,
        a_row_that_runs_out_of_points_has_missing_entries,
        a_cloud_with_no_finite_point_gives_missing_entries,
        a_radius_is_inclusive_and_judged_on_the_returned_distance,
        ties_go_to_the_lowest_index,
        k_has_no_limit,
        with_k_and_a_radius_the_nearest_are_kept,
        a_fine_scan_in_map_coordinates_with_lost_returns,
        ten_billion_pairs_are_counted;
    ONCE: pairs_that_no_machine_has_the_memory_for_are_refused;
    HUGE: more_than_two_billion_entries;
}
