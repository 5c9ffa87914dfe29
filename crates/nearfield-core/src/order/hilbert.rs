//! The place of a cell along a Hilbert curve, by the method of Hamilton, "Compact Hilbert
//! indices" (2006). The curve never jumps, so any stretch of it is compact.

/// The bits of a cell number on each axis.
pub const LEVELS: u32 = 12;

/// For each eighth of a cube, in the curve's order: its entry corner and its turn, 4 bits each.
pub const ENTRIES: u32 = 0x5663_3000;
/// See [`ENTRIES`].
pub const TURNS: u32 = 0x1220_0221;

/// A frame is an entry corner in three bits, and above them a rotation of the axes.
const FRAMES: usize = 24;

/// The rank of a corner's eighth in its cube, and the frame of the curve within that eighth.
const fn step(frame: u32, corner: u32) -> (u32, u32) {
    let (entry, rotation) = (frame & 7, frame >> 3);
    // Three bits written twice rotate by a shift.
    let gray = ((corner ^ entry) * 9) >> rotation & 7;
    let rank = gray ^ gray >> 1 ^ gray >> 2;
    let entry = entry ^ (((ENTRIES >> (4 * rank) & 7) * 9) >> (3 - rotation) & 7);
    (rank, entry | ((rotation + (TURNS >> (4 * rank) & 3)) % 3) << 3)
}

/// Three steps at once: from a frame and three bits of each axis, to a frame and three ranks.
static STEPS: [u16; (FRAMES << 9).next_power_of_two()] = {
    let (mut table, mut at) = ([0; _], 0);
    while at < FRAMES << 9 {
        let (mut frame, mut ranks, mut level) = (at as u32 >> 9, 0, 3);
        while level > 0 {
            level -= 1;
            let bits = at as u32 >> level;
            let (rank, next) = step(frame, bits & 1 | bits >> 2 & 2 | bits >> 4 & 4);
            (frame, ranks) = (next, ranks << 3 | rank);
        }
        table[at] = (frame << 9 | ranks) as u16;
        at += 1;
    }
    table
};

/// The place of a cell, in three times [`LEVELS`] bits.
#[inline(always)]
pub fn place([x, y, z]: [u32; 3]) -> u64 {
    let (mut frame, mut place) = (0, 0);
    for shift in [9, 6, 3, 0] {
        let bits = x >> shift & 7 | (y >> shift & 7) << 3 | (z >> shift & 7) << 6;
        let next = u32::from(STEPS[(frame | bits) as usize % STEPS.len()]);
        (frame, place) = (next & !511, place << 9 | u64::from(next & 511));
    }
    place
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn consecutive_cells_touch() {
        let mut cells: Vec<_> = (0..1 << 15).map(|n| [n & 31, n >> 5 & 31, n >> 10]).collect();
        for shift in [0, 4, LEVELS - 5] {
            cells.sort_by_key(|cell| place(cell.map(|number| number << shift)));
            let gap =
                |pair: &[[u32; 3]]| (0..3).map(|i| pair[0][i].abs_diff(pair[1][i])).sum::<u32>();
            assert!(cells.windows(2).all(|pair| gap(pair) == 1));
        }
    }
}
