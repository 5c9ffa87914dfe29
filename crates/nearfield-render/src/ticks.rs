//! Round values within a range, with their labels.

/// A range has at most this many steps.
const MAX_STEPS: f64 = 8.0;

/// The multiples of 1, 2 or 5 times a power of ten. Labels have the digits that tell them apart.
pub fn ticks([low, high]: [f64; 2]) -> Vec<(f64, String)> {
    let least_step = high / MAX_STEPS - low / MAX_STEPS;
    let power = least_step.log10().floor().clamp(-307.0, 307.0) as i32;
    let (step, power) = [(1.0, power), (2.0, power), (5.0, power)]
        .into_iter()
        .find(|&(factor, _)| factor * 10f64.powi(power) >= least_step)
        .unwrap_or((1.0, power + 1));
    let step = step * 10f64.powi(power);
    let leading = low.abs().max(high.abs()).log10().floor().max(f64::from(power)) as i32;
    let label = |value: f64| match leading {
        _ if value == 0.0 => "0".into(),
        -4..=6 => format!("{value:.*}", (-power).max(0) as usize),
        _ => {
            let digits = (leading - power) as usize;
            format!("{:.digits$}e{leading}", value / 10f64.powi(leading))
        }
    };
    // An end that is round must not be lost to the rounding of these quotients.
    let (first, last) = ((low / step - 1e-9).ceil(), (high / step + 1e-9).floor());
    let multiples = (0..=MAX_STEPS as u32).map(|count| first + f64::from(count));
    let values = multiples.take_while(|&multiple| multiple <= last).map(|multiple| multiple * step);
    values.map(|value| (value, label(value).replace('-', "\u{2212}"))).collect()
}

#[cfg(test)]
mod tests {
    use super::ticks;

    fn labels(low: f64, high: f64) -> String {
        let labels: Vec<_> = ticks([low, high]).into_iter().map(|tick| tick.1).collect();
        labels.join(" ").replace('\u{2212}', "-")
    }

    #[test]
    fn ticks_are_round_at_any_scale_and_offset() {
        assert_eq!(labels(-0.3, 0.3), "-0.3 -0.2 -0.1 0 0.1 0.2 0.3");
        assert_eq!(labels(3.0, 255.0), "50 100 150 200 250");
        assert_eq!(labels(0.0, 2e-9), "0 0.5e-9 1.0e-9 1.5e-9 2.0e-9");
        assert_eq!(labels(-1e9, 1e9), "-1.0e9 -0.5e9 0 0.5e9 1.0e9");
        assert_eq!(labels(5_412_345.1, 5_412_346.9), "5412345.5 5412346.0 5412346.5");
    }

    #[test]
    fn extreme_ranges_have_few_ticks() {
        for range in [[-f64::MAX, f64::MAX], [0.0, 5e-324], [1.0, 1.0 + f64::EPSILON]] {
            assert!(ticks(range).len() <= 9);
        }
    }
}
