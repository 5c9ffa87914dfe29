use nearfield::Statistics;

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
