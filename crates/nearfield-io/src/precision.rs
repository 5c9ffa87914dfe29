//! Coordinates that a text declares as float32, and that may have more digits than one.

use crate::token::number;

/// Reads such a coordinate as float32 only if it is one, printed. Programs declare `float` and then
/// print map coordinates in full, which rounding would move by decimetres.
#[derive(Default)]
pub(crate) struct Precision {
    /// Set by the first point alone, so that the same text gives the same number all through a file.
    keeps_all_digits: Option<bool>,
}

impl Precision {
    /// Sets the coordinates that have a word.
    #[inline]
    pub(crate) fn settle(&mut self, point: &mut [f64; 3], words: [Option<&[u8]>; 3]) {
        let is_longer = |word: &&[u8]| printed_single(word).is_none();
        let keeps_all =
            *self.keeps_all_digits.get_or_insert_with(|| words.iter().flatten().any(is_longer));
        for (value, word) in point.iter_mut().zip(words) {
            let Some(word) = word else { continue };
            let single = if keeps_all { None } else { printed_single(word) };
            *value = single.or_else(|| number(word)).unwrap_or(*value);
        }
    }
}

/// Whether a number that was read from text is a float32, printed.
pub(crate) fn is_printed_single(value: f64) -> bool {
    printed_single(zmij::Buffer::new().format(value).as_bytes()).is_some()
}

/// The nearest float32, if that is within half a unit of the last digit, give or take a tie.
fn printed_single(word: &[u8]) -> Option<f64> {
    // Parsed directly, since rounding twice can give another float32.
    let single = fast_float2::parse::<f32, _>(word).map(f64::from).ok().or_else(|| number(word))?;
    let mut parts = word.split(|byte| matches!(byte, b'e' | b'E'));
    let mantissa = parts.next().unwrap_or(word);
    let exponent = parts.next().and_then(number).unwrap_or(0.0);
    let decimals = mantissa.split(|&byte| byte == b'.').nth(1).map_or(0, <[u8]>::len);
    let unit = 10f64.powi((exponent - decimals as f64) as i32);
    let is_further = (number(word)? - single).abs() > 0.501 * unit;
    (!is_further).then_some(single)
}
