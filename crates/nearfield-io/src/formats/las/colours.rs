//! Tells colours of 8 bits from those of 16. The format asks for 16, but many files have 8.

use super::read::Records;
use crate::error::Result;

/// The places, spread evenly through the file, and the points at each that decide.
const COLOUR_SAMPLES: u64 = 16;
const POINTS_PER_SAMPLE: u64 = 1024;

/// The value of a full channel. `offsets` are those of the channels in a record.
pub(super) fn full(records: &Records, stride: usize, offsets: [usize; 3]) -> Result<u16> {
    for place in 0..COLOUR_SAMPLES {
        let sample = match records {
            Records::Compressed(decompressor) => {
                decompressor.sample(place, COLOUR_SAMPLES, POINTS_PER_SAMPLE)
            }
            Records::Plain(section) => {
                let (stride, count) = (stride as u64, section.len() / stride as u64);
                let first =
                    (count.saturating_sub(POINTS_PER_SAMPLE) * place).div_ceil(COLOUR_SAMPLES - 1);
                let start = section.range.start + first * stride;
                section
                    .part(start, POINTS_PER_SAMPLE.min(count) * stride, "the points")?
                    .into_bytes()?
            }
        };
        if sample.chunks_exact(stride).any(|record| offsets.iter().any(|&at| record[at + 1] != 0)) {
            return Ok(u16::MAX);
        }
    }
    Ok(255)
}
