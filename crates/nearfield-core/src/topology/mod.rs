//! How the faces of a mesh hang together, judged by positions and not by indices.
//!
//! Half-edge `3 * face + i` leaves corner `i` of that face.

mod edges;
mod repeats;
mod shells;
mod weld;

pub use edges::Edges;
pub use shells::Components;
pub use weld::weld;

/// No half-edge, no vertex or no component.
pub const NONE: u32 = u32::MAX;

/// The faces' corners, as numbers of distinct positions.
pub struct Corners(pub Vec<[u32; 3]>);

impl Corners {
    /// The vertices that a half-edge leads from and to.
    #[inline(always)]
    pub fn ends(&self, half_edge: u32) -> (u32, u32) {
        let (face, i) = (&self.0[half_edge as usize / 3], half_edge as usize % 3);
        (face[i], face[(i + 1) % 3])
    }

    /// Whether a face has fewer than three distinct corners.
    #[inline(always)]
    pub fn is_collapsed(&self, face: usize) -> bool {
        let [a, b, c] = self.0[face];
        a == b || b == c || c == a
    }
}

/// Everything that follows from which corners coincide.
pub struct Topology {
    pub corners: Corners,
    pub vertex_count: usize,
    pub edges: Edges,
    /// For each face, the first one with the same cycle of corners.
    pub original: Vec<u32>,
    /// How many faces have the same corners in the same order: given for the first, else zero.
    pub copies: Vec<u32>,
    /// Whether a face is part of a shell: it is neither collapsed nor a repeat.
    pub proper: Vec<bool>,
    /// For each half-edge, its partner on an edge of just two proper faces, else [`NONE`].
    pub across: Vec<u32>,
    pub shells: Components,
    /// Whether a face disagrees with most of its shell.
    pub turned: Vec<bool>,
}

impl Topology {
    pub fn new(corners: Corners, vertex_count: usize) -> Self {
        let (edges, face_count) = (Edges::new(&corners, vertex_count), corners.0.len());
        let (original, copies) = repeats::find(&corners, &edges);
        let is_proper = |face| original[face] as usize == face && !corners.is_collapsed(face);
        let proper: Vec<bool> = (0..face_count).map(is_proper).collect();
        let across = edges.partners(&proper);
        let shells = Components::new(&edges, &across, &proper);
        let mut turned = shells.minority();
        for face in 0..face_count {
            turned[face] = turned[original[face] as usize];
        }
        Self { corners, vertex_count, edges, original, copies, proper, across, shells, turned }
    }

    /// The proper faces among those of an edge's half-edges.
    pub fn proper_faces(&self, uses: &[u32]) -> impl Iterator<Item = usize> {
        uses.iter().map(|&half_edge| half_edge as usize / 3).filter(|&face| self.proper[face])
    }

    /// The edges that the faces, once turned, walk more often one way than the other: each in that
    /// direction, as often as the difference. A closed mesh has none.
    pub fn unbalanced_edges(&self) -> Vec<(u32, u32)> {
        let mut unbalanced = Vec::new();
        for uses in self.edges.iter() {
            let step = |&h: &u32| {
                if self.edges.ascends[h as usize] != self.turned[h as usize / 3] { 1 } else { -1 }
            };
            let surplus: i32 = uses.iter().map(step).sum();
            if surplus != 0 {
                let (a, b) = self.corners.ends(uses[0]);
                let edge = if (a < b) == (surplus > 0) { (a, b) } else { (b, a) };
                unbalanced.extend(std::iter::repeat_n(edge, surplus.unsigned_abs() as usize));
            }
        }
        unbalanced
    }
}
