use nearfield::{Statistics, Tolerance};

fn of(values: &[f64]) -> Statistics {
    let mut statistics = Statistics::default();
    statistics.add(values);
    statistics
}

fn figures(statistics: &Statistics) -> [f64; 5] {
    [statistics.min(), statistics.max(), statistics.mean(), statistics.std(), statistics.rms()]
}

#[test]
fn figures_leave_out_nan_and_survive_a_large_mean() {
    assert_eq!(figures(&of(&[7.0, f64::NAN, -1.0])), [-1.0, 7.0, 3.0, 4.0, 5.0]);
    assert_eq!(of(&[1e12 + 1.0, 1e12 - 1.0]).std(), 1.0);
    assert!(figures(&of(&[])).iter().all(|figure| figure.is_nan()));
}

#[test]
fn chunks_and_merges_give_the_same_summary() {
    let mut rng = fastrand::Rng::with_seed(0);
    let values: Vec<f64> = (0..10_000).map(|_| rng.f64().powi(3) - 0.3).collect();
    let (whole, mut chunked, mut merged) = (of(&values), of(&[]), of(&[]));
    for chunk in values.chunks(777) {
        chunked.add(chunk);
        merged.merge(&of(chunk));
    }
    assert_eq!(figures(&chunked), figures(&whole));
    assert!(figures(&merged).iter().zip(figures(&whole)).all(|(a, b)| (a - b).abs() < 1e-14));
    assert_eq!(merged.histogram(9), whole.histogram(9));

    let mut below = 0;
    for bin in whole.histogram(9) {
        below += bin.count;
        let count_below = |slack: f64| {
            values.iter().filter(|&&value| value <= bin.high + slack * bin.high.abs()).count()
                as u64
        };
        assert!((count_below(-1e-3)..=count_below(1e-3)).contains(&below));
    }
    assert_eq!(below, 10_000);
}

#[test]
fn no_bar_is_too_narrow_to_be_counted() {
    for (spread, bars) in [(0.05, 1), (4.5, 4), (50.0, 12)] {
        let values: Vec<f64> = (0..1200).map(|i| 100.0 + spread * f64::from(i) / 1200.0).collect();
        let bins = of(&values).histogram(12);
        assert_eq!(bins.len(), bars);
        assert!(bins.iter().all(|bin| (1080..1320).contains(&(bin.count * bars as u64))));
    }
}

#[test]
fn equal_values_fill_one_bin() {
    let bins = of(&[-0.1; 3]).histogram(12);
    assert_eq!(
        bins.iter().map(|bin| (bin.low, bin.high, bin.count)).collect::<Vec<_>>(),
        [(-0.1, -0.1, 3)]
    );
}

#[test]
fn a_tolerance_holds_its_ends_and_is_counted_exactly() {
    let mut statistics = Statistics::with_tolerance(Tolerance::new(-0.1, 0.3).unwrap());
    let values = [-0.1, (-0.1f64).next_down(), 0.3, 0.3f64.next_up(), 0.0, f64::NAN, 7.0];
    (0..1000).for_each(|_| statistics.add(&values));
    assert_eq!([statistics.below(), statistics.within(), statistics.above()], [1000, 3000, 2000]);
    assert!((statistics.negative_mean() + 0.1).abs() < 1e-14);
    assert!((statistics.positive_mean() - 7.6 / 3.0).abs() < 1e-13);

    statistics.merge(&statistics.clone());
    assert_eq!(statistics.above(), 4000);
    statistics.merge(&of(&[9.0]));
    assert_eq!((statistics.tolerance(), statistics.above()), (None, 0));
    assert!(of(&[1.0]).negative_mean().is_nan());
    assert!(Tolerance::new(1.0, 0.0).is_err() && Tolerance::symmetric(f64::NAN).is_err());
}

#[test]
fn percentiles_are_within_a_thousandth() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut values: Vec<f64> = (0..10_001).map(|_| 1e-7 * (rng.f64().powi(3) - 0.3)).collect();
    let statistics = of(&values);
    values.sort_by(f64::total_cmp);
    for percent in 0..=100 {
        let (found, exact) = (statistics.percentile(percent as f64), values[100 * percent]);
        assert!((found - exact).abs() <= 1e-3 * exact.abs(), "{percent}");
    }
    assert_eq!(of(&[1.1, 3.1]).percentile(50.0), 2.1);
    assert!(statistics.percentile(100.1).is_nan() && of(&[]).percentile(50.0).is_nan());
}
