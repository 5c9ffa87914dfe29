//! A spatial hash that names a sample point near a place, at the cost of one look-up and no search.

use crate::base::Vec3;

/// A cell is 4 to 8 spacings wide.
const CELL_SPACINGS: f64 = 8.0;
/// A sample point is filed for places whose spacing is between these multiples of its own.
const SPACING_RANGE: [f64; 2] = [0.65, 1.3];
const SLOTS_PER_POINT: usize = 32;
/// Irrational shares of 2^64, which spread the cells of any block evenly over the slots.
const STRIDES: [u64; 3] = [0xd1b5_4a32_d192_ed03, 0xabc9_8388_fb8f_ac03, 0x8cb9_2ba7_2f3d_8dd7];

/// Each slot holds one of the points. Cells that collide overwrite each other, so the caller checks it.
pub struct Nearby {
    slots: Vec<u32>,
}

impl Nearby {
    /// From points with the spacing around each.
    pub fn new(points: impl ExactSizeIterator<Item = (Vec3, f64)> + Clone) -> Self {
        let mut nearby = Self { slots: vec![0; SLOTS_PER_POINT * points.len().max(1)] };
        // A point claims the eight cells around it, and then its own, where it is the better choice.
        for corners in [8, 1] {
            for (at, (point, spacing)) in points.clone().enumerate() {
                for scale in SPACING_RANGE.map(|share| cells_per_length(share * spacing)) {
                    let first = cell(point * scale, if corners == 1 { 0.0 } else { -0.5 });
                    for corner in 0..corners {
                        let cell =
                            [0, 1, 2].map(|axis| first[axis].wrapping_add(corner >> axis & 1));
                        let slot = nearby.slot(cell, scale);
                        nearby.slots[slot] = at as u32;
                    }
                }
            }
        }
        nearby
    }

    /// The number of a point that is likely to be near, and to have about this spacing.
    #[inline]
    pub fn guess(&self, place: Vec3, spacing: f64) -> usize {
        let scale = cells_per_length(spacing);
        self.slots[self.slot(cell(place * scale, 0.0), scale)] as usize
    }

    #[inline]
    fn slot(&self, [x, y, z]: [u64; 3], scale: f64) -> usize {
        let hash = (x ^ scale.to_bits() >> 20)
            .wrapping_mul(STRIDES[0])
            .wrapping_add(y.wrapping_mul(STRIDES[1]))
            .wrapping_add(z.wrapping_mul(STRIDES[2]));
        ((u128::from(hash) * self.slots.len() as u128) >> 64) as usize
    }
}

/// A power of two, from the exponent's bits.
#[inline]
fn cells_per_length(spacing: f64) -> f64 {
    let exponent = (CELL_SPACINGS * spacing).to_bits() >> 52 & 0x7ff;
    f64::from_bits(2046_u64.saturating_sub(exponent) << 52)
}

/// Adding 1.5 * 2^52 leaves the nearest integer in the last bits, with no call to `floor`.
#[inline]
fn cell(place: Vec3, shift: f64) -> [u64; 3] {
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    let rounded = |at: f64| (at + shift + ROUNDER).to_bits();
    [rounded(place.x), rounded(place.y), rounded(place.z)]
}
