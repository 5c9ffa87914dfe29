//! Numbers as the page writes them. Minus signs are hyphens, so that they can be pasted elsewhere.

/// The significant digits of a measured value.
const DIGITS: usize = 6;

/// A measured value, or words for one that is missing.
pub fn measured(value: f64) -> String {
    significant(value, DIGITS)
}

/// A value with so many digits, and an exponent if it is very large or small.
pub fn significant(value: f64, digits: usize) -> String {
    if value.is_nan() {
        return "none".into();
    }
    if value == 0.0 {
        return "0".into();
    }
    let scientific = format!("{value:.*e}", digits - 1);
    match scientific.split_once('e').and_then(|(_, power)| power.parse::<i32>().ok()) {
        Some(power @ -4..=6) => format!("{value:.*}", (digits as i32 - 1 - power).max(0) as usize),
        _ => scientific,
    }
}

/// A value that was chosen, such as a limit, with all its digits and no more.
pub fn exact(value: f64) -> String {
    let is_plain = value == 0.0 || (1e-4..1e7).contains(&value.abs());
    if is_plain { format!("{}", value + 0.0) } else { format!("{value:e}") }
}

/// A value rounded to so many digits, of which trailing zeros are not written by [`exact`].
pub fn rounded(value: f64, digits: usize) -> f64 {
    let rounded = format!("{value:.*e}", digits - 1).parse().ok();
    rounded.filter(|rounded: &f64| rounded.is_finite()).unwrap_or(value)
}

/// A coordinate, to a millionth of the `size` of its cloud however far that lies from the origin.
pub fn coordinate(value: f64, size: f64) -> String {
    let decimals = (6.0 - size.log10().floor()).max(3.0);
    if decimals > 12.0 || value.abs() >= 1e12 {
        return exact(value);
    }
    format!("{value:.*}", decimals as usize)
}

/// A count, with commas between its thousands.
pub fn count(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", self::count(count / 1000), count % 1000),
    }
}

/// A percentage, with the decimals that keep it from reading as none or all unless it is.
pub fn share(part: u64, total: u64) -> String {
    if part == 0 || part >= total {
        return if part == 0 { "0%" } else { "100%" }.into();
    }
    let percent = |part: u64| 100.0 * part as f64 / total as f64;
    let decimals = (-percent(part.min(total - part)).log10()).ceil().max(2.0);
    format!("{:.*}%", decimals as usize, percent(part))
}

/// A share of a drawing's width, for an attribute of SVG.
pub fn across(share: f64) -> String {
    format!("{:.3}%", 100.0 * share)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_none_or_all_only_if_it_is() {
        assert_eq!([share(0, 7), share(7, 7), share(1, 3)], ["0%", "100%", "33.33%"]);
        assert_eq!(share(1, 100_000_000), "0.000001%");
        assert_eq!(share(99_999_999, 100_000_000), "99.999999%");
        for total in (1..40).map(|power| 2f64.powi(power) as u64 + 1) {
            for text in [share(1, total), share(total - 1, total)] {
                let percent: f64 = text.trim_end_matches('%').parse().unwrap();
                assert!(percent > 0.0 && percent < 100.0, "{text} of {total}");
            }
        }
    }

    #[test]
    fn numbers_keep_their_digits_at_any_scale() {
        let written = [0.25, -1234.5678, 9.9999999, 1.5e-9, f64::NAN].map(measured);
        assert_eq!(written, ["0.250000", "-1234.57", "10.0000", "1.50000e-9", "none"]);
        assert_eq!(coordinate(5_412_345.678_91, 120.0), "5412345.6789");
        assert_eq!(coordinate(1.25e-9, 3e-9), "1.25e-9");
        assert_eq!(count(12_003_004), "12,003,004");
    }
}
