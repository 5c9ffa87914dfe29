//! The marching cubes table: generates the triangles of each of the 256 cases of a cell.
//!
//! Corner c lies at (c >> 2, c >> 1, c) & 1. On each face of the cell, every run of inside corners
//! is cut off by one segment, so two cells always agree on the face that they share. The segments
//! join into loops. A loop is cut into triangles with no diagonal that lies in a face, as the cell
//! beyond that face might use it too.

use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};

/// The triangles of one case. The layout is that of `Case` in marching_cubes.cu.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Case {
    /// How many there are.
    pub count: u8,
    /// Their corners, each on an edge: four times the edge's lower corner, plus its axis.
    pub triangles: [[u8; 3]; 5],
}

/// By the bits of the corners that are inside.
pub static CASES: LazyLock<[Case; 256]> = LazyLock::new(|| std::array::from_fn(case));

/// The bit of a corner that an axis sets.
const fn bit(axis: u8) -> u8 {
    4 >> (axis % 3)
}

fn edge(a: u8, b: u8) -> u8 {
    (a & b) * 4 + (2 - (a ^ b).trailing_zeros() as u8)
}

fn share_a_face(a: u8, b: u8) -> bool {
    (0..3).any(|axis| axis != a % 4 && axis != b % 4 && ((a / 4) ^ (b / 4)) & bit(axis) == 0)
}

/// For each edge that the surface crosses, the next one along its loop.
fn successors(inside: impl Fn(u8) -> bool) -> [Option<u8>; 32] {
    let mut next = [None; 32];
    for (axis, far) in (0..3).flat_map(|axis| [(axis, false), (axis, true)]) {
        let (u, v) = (bit(axis + 1), bit(axis + 2));
        // Anticlockwise, as seen from outside the cell.
        let ring = if far { [0, u, u | v, v].map(|at| at | bit(axis)) } else { [0, v, u | v, u] };
        let corner = |at: usize| ring[at % 4];
        for start in (0..4).filter(|&at| !inside(corner(at)) && inside(corner(at + 1))) {
            let end = (start + 1..).find(|&at| !inside(corner(at + 1))).unwrap_or(start);
            next[usize::from(edge(corner(start), corner(start + 1)))] =
                Some(edge(corner(end), corner(end + 1)));
        }
    }
    next
}

/// Triangles that fill a polygon, whose last and first corners are joined already.
fn fill(polygon: &[u8]) -> Option<Vec<[u8; 3]>> {
    let &[first, ref between @ .., last] = polygon else { return None };
    if between.is_empty() {
        return Some(Vec::new());
    }
    let is_free = |part: &&[u8]| part.len() == 2 || !share_a_face(part[0], part[part.len() - 1]);
    (1..=between.len()).find_map(|apex| {
        let before = fill(Some(&polygon[..=apex]).filter(is_free)?)?;
        let after = fill(Some(&polygon[apex..]).filter(is_free)?)?;
        Some([before, vec![[first, polygon[apex], last]], after].concat())
    })
}

fn case(corners: usize) -> Case {
    let mut next = successors(|corner| corners >> corner & 1 != 0);
    let mut case = Case::zeroed();
    for start in 0..32u8 {
        let after = |&edge: &u8| next[usize::from(edge)].take();
        let polygon: Vec<u8> = std::iter::successors(Some(start), after).skip(1).collect();
        for triangle in fill(&polygon).unwrap_or_default() {
            case.triangles[usize::from(case.count)] = triangle;
            case.count += 1;
        }
    }
    case
}
