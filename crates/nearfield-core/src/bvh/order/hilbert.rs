//! The Hilbert index of a cell, by the method of Hamilton, "Compact Hilbert indices" (2006). The
//! curve never jumps, so any stretch of it is compact.

/// The bits of a cell number on each axis.
pub const LEVELS: u32 = 10;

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

/// Three steps at once: from a frame and three corners, to a frame and three ranks.
static STEPS: [u16; (FRAMES << 9).next_power_of_two()] = {
    let (mut table, mut at) = ([0; _], 0);
    while at < FRAMES << 9 {
        let (mut frame, mut ranks, mut level) = (at as u32 >> 9, 0, 3);
        while level > 0 {
            level -= 1;
            let (rank, next) = step(frame, at as u32 >> (3 * level) & 7);
            (frame, ranks) = (next, ranks << 3 | rank);
        }
        table[at] = (frame << 9 | ranks) as u16;
        at += 1;
    }
    table
};

/// Each cell number, with two zeros after each of its bits.
static SPREAD: [u32; 1 << LEVELS] = {
    let (mut table, mut number) = ([0; _], 1);
    while number < table.len() {
        table[number] = table[number / 2] << 3 | number as u32 & 1;
        number += 1;
    }
    table
};

/// A cell's index, in 3 x [`LEVELS`] bits. The smallest cubes keep their corners' order.
#[inline(always)]
pub fn place(cell: [usize; 3]) -> u32 {
    let [x, y, z] = cell.map(|number| SPREAD[number % SPREAD.len()]);
    let (corners, mut frame, mut place) = (x + 2 * y + 4 * z, 0, 0);
    for shift in [21, 12, 3] {
        let next = u32::from(STEPS[(frame | corners >> shift & 511) as usize % STEPS.len()]);
        (frame, place) = (next & !511, place << 9 | next & 511);
    }
    place << 3 | corners & 7
}

/// The bits of a cell number on each axis of a plane.
pub const FLAT_LEVELS: u32 = 15;

/// Five steps of the plane's curve: from a frame, x and y, to a frame and five ranks. A frame's
/// first bit swaps the axes, and its second reverses both.
static FLAT_STEPS: [u16; 4 << 10] = {
    let (mut table, mut at) = ([0; _], 0);
    while at < table.len() {
        let (mut frame, mut ranks, mut level) = (at >> 10, 0, 5);
        while level > 0 {
            level -= 1;
            let (x, y) = ((at >> (5 + level) ^ frame >> 1) & 1, (at >> level ^ frame >> 1) & 1);
            let rank =
                (3 * if frame & 1 == 0 { x } else { y }) ^ if frame & 1 == 0 { y } else { x };
            (frame, ranks) = (frame ^ [1, 0, 0, 3][rank], ranks << 2 | rank);
        }
        table[at] = (frame << 10 | ranks) as u16;
        at += 1;
    }
    table
};

/// A cell's index in a plane, in as many bits as [`place`] has. The curve through space would
/// leave the plane and come back elsewhere.
#[inline(always)]
pub fn flat_place(x: usize, y: usize) -> u32 {
    let (mut frame, mut place) = (0, 0);
    for shift in [10, 5, 0] {
        let at = frame | (x >> shift & 31) << 5 | y >> shift & 31;
        let next = usize::from(FLAT_STEPS[at % FLAT_STEPS.len()]);
        (frame, place) = (next & !1023, place << 10 | next & 1023);
    }
    place as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn consecutive_cells_touch() {
        let mut cells: Vec<_> = (0..1 << 15).map(|n| [n & 31, n >> 5 & 31, n >> 10]).collect();
        for shift in [1, 3, LEVELS - 5] {
            cells.sort_by_key(|cell| place(cell.map(|number| number << shift)));
            let gap = |pair: &[[usize; 3]]| {
                (0..3).map(|i| pair[0][i].abs_diff(pair[1][i])).sum::<usize>()
            };
            assert!(cells.windows(2).all(|pair| gap(pair) == 1));
        }
    }

    #[test]
    fn consecutive_cells_of_a_plane_touch() {
        let mut cells: Vec<_> = (0..1 << 12).map(|n: usize| (n & 63, n >> 6)).collect();
        for shift in [0, 4, FLAT_LEVELS - 6] {
            cells.sort_by_key(|&(x, y)| flat_place(x << shift, y << shift));
            let gap = |a: (usize, usize), b: (usize, usize)| a.0.abs_diff(b.0) + a.1.abs_diff(b.1);
            assert!(cells.windows(2).all(|pair| gap(pair[0], pair[1]) == 1));
        }
    }
}
