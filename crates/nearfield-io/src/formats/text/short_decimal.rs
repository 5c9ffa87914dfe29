//! Parses the numbers that scanners write, such as `-5400123.456`, eight bytes at a time.

const ONES: u64 = u64::MAX / 255;
const POWERS: [u64; 8] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000];

/// The number at the start of `text` and its length, if it has at most seven digits on each side of
/// its point and no exponent. Its digits and their power of ten are then exact in float64, so their
/// quotient is rounded correctly. `None` also near the end of `text`.
#[inline(always)]
pub(super) fn parse(text: &[u8]) -> Option<(f64, usize)> {
    let text: &[u8; 24] = text.first_chunk()?;
    let is_negative = text[0] == b'-';
    let start = usize::from(is_negative);
    let (mut digits, whole) = leading_digits(&text[start..]).filter(|found| found.1 > 0)?;
    let (mut end, mut power) = (start + whole, 1);
    if text[end] == b'.' {
        let (fraction, length) = leading_digits(&text[end + 1..])?;
        (end, power) = (end + 1 + length, POWERS[length]);
        digits = digits * power + fraction;
    }
    let value = digits as i64 as f64 / power as i64 as f64;
    (!matches!(text[end], b'e' | b'E')).then_some((if is_negative { -value } else { value }, end))
}

/// The value and the number of the digits at the start, if there are fewer than eight.
#[inline(always)]
fn leading_digits(text: &[u8]) -> Option<(u64, usize)> {
    let bytes = u64::from_le_bytes(*text.first_chunk()?) ^ (ONES * u64::from(b'0'));
    // A byte above 9 gets its high bit set. A carry spoils only the bytes after the first such.
    let others = (bytes.wrapping_add(ONES * (0x80 - 10)) | bytes) & (ONES * 0x80);
    let count = (others != 0).then(|| others.trailing_zeros() as usize / 8)?;
    // The digits move to the end, behind zeros. Neighbours then merge in twos, fours and eights.
    let ones = bytes << 8 << (56 - 8 * count);
    let twos = (ones * 10 + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos * 100 + (twos >> 16)) & 0x0000_ffff_0000_ffff;
    Some(((fours & 0xffff) * 10_000 + (fours >> 32), count))
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_agrees_with_the_general_parser() {
        let (mut rng, mut parsed) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..500_000 {
            let text = [(); 24].map(|()| b"00123456789123456789..-e/: \xb5"[rng.usize(..28)]);
            if let Some((value, length)) = super::parse(&text) {
                let expected: (f64, _) = fast_float2::parse_partial(text).unwrap();
                assert_eq!((value.to_bits(), length), (expected.0.to_bits(), expected.1));
                parsed += 1;
            }
        }
        assert!(parsed > 100_000);
    }
}
