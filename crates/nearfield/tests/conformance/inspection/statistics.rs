use nearfield::Tolerance;
use nearfield::inspection::{DeviationOptions, distance};
use nearfield_core::backend::histogram::{FineBins, HISTOGRAM_TILE, TileSums};
use nearfield_core::runtime::threads::Threads;

use super::*;
use crate::shapes::power_of_ten;

fn the_gpus_sums_and_counts_equal_the_cpus() {
    let rng = &mut Rng::with_seed(1);
    let kinds: [fn(&mut Rng) -> f64; 5] = [
        |rng| rng.f64() - rng.f64(),
        |rng| 5.4e6 + rng.f64(),
        |rng| (rng.f64() - 0.5) * power_of_ten(rng, -320.0, 100.0),
        |rng| [0.0, -0.0, 0.5, -0.25, f64::NAN, f64::INFINITY][rng.usize(..6)],
        |rng| if rng.u8(..) == 0 { rng.f64() } else { f64::NAN },
    ];
    for kind in kinds {
        for len in [1, 31, HISTOGRAM_TILE, HISTOGRAM_TILE + 1, 1_000_003] {
            let values: Vec<_> = (0..len).map(|_| kind(rng)).collect();
            let limits = [-0.25, 0.5];
            let (tiles, bins) =
                nearfield_cuda::histogram(&values, limits, Threads::default()).unwrap();
            assert_eq!(tiles.len(), len.div_ceil(HISTOGRAM_TILE));
            for (found, values) in tiles.iter().zip(values.chunks(HISTOGRAM_TILE)) {
                assert_eq!(format!("{found:?}"), format!("{:?}", TileSums::of(values, limits)));
            }
            let mut expected = FineBins::default();
            expected.add(values.into_iter());
            assert!(bins.counts().eq(expected.counts()), "{len} values");
        }
    }
}

fn a_point_beyond_the_cut_off_is_never_within_and_one_past_a_free_edge_is_left_out(device: Device) {
    let mut points = [-0.5, -0.25, 0.0, 0.5, 0.75, 2.0, f64::NAN].map(|z| [0.5, 0.25, z]).to_vec();
    points.extend([[1.25, 0.5, 0.0], [9.0, 0.5, 0.0]]);
    let limits = Tolerance::new(-0.25, 0.5).unwrap();
    let options = DeviationOptions::default().tolerance(limits).max_distance(1.0).require(0.5);
    let counts = |options: DeviationOptions| {
        let job = |on| distance(&points, &mesh(&square(1, 0.0), on), &options, go).unwrap().summary;
        let found = agreed(device, job, |found| (found.check, found.statistics.std()));
        let check = found.check.unwrap();
        (
            [check.below, check.within, check.above, found.beyond, found.boundary, check.total],
            check.passed,
        )
    };
    assert_eq!(counts(options), ([1, 4, 1, 2, 0, 8], Some(true)));
    assert_eq!(counts(options.exclude_boundary(true)), ([1, 3, 1, 2, 1, 7], Some(false)));
    let wide = options.tolerance(Tolerance::symmetric(99.0).unwrap()).require(1.0);
    assert_eq!(counts(wide), ([0, 6, 0, 2, 0, 8], Some(false)));
}

tests! {
    CUDA: the_gpus_sums_and_counts_equal_the_cpus;
    DISTANCES: a_point_beyond_the_cut_off_is_never_within_and_one_past_a_free_edge_is_left_out;
}
