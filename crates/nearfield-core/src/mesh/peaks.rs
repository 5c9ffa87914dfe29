//! The most memory that building each part of a mesh takes, so that it can be refused beforehand.
//!
//! The figures bound the peaks of closed meshes, sheets, soups, cracked and double-sided meshes and
//! many small solids.

use super::topology::Topology;
use crate::runtime::limits::has_room;
use crate::runtime::prelude::*;

/// The bytes that a step takes for each face, and for each half-edge on an odd edge.
pub struct Peak {
    name: &'static str,
    face: usize,
    odd: usize,
}

pub const TRIANGLES: Peak = Peak { name: "triangles", face: 110, odd: 0 };
pub const BVH: Peak = Peak { name: "BVH nodes", face: 140, odd: 0 };
pub const RAY_BVH: Peak = Peak { name: "BVH nodes for rays", face: 130, odd: 0 };
pub const TOPOLOGY: Peak = Peak { name: "edges", face: 130, odd: 0 };
pub const BOUNDARY: Peak = Peak { name: "boundaries", face: 4, odd: 27 };
pub const SEAMS: Peak = Peak { name: "cracks", face: 40, odd: 0 };
pub const NORMALS: Peak = Peak { name: "normals", face: 110, odd: 27 };
pub const PIECES: Peak = Peak { name: "solids and sheets", face: 45, odd: 30 };
pub const FRONTS: Peak = Peak { name: "fronts", face: 60, odd: 0 };
pub const CONTACTS: Peak = Peak { name: "contacts", face: 90, odd: 0 };
pub const MLS: Peak = Peak { name: "MLS tables", face: 400, odd: 0 };

/// The bytes for each free edge, in the search for cracks.
pub const FREE_EDGE: usize = 160;
/// The bytes for each edge of the boundary, of the exact and of the fast winding number.
pub const EXACT_WINDING_EDGE: usize = 130;
pub const WINDING_EDGE: usize = 240;
/// The bytes for each shell.
pub const SHELL: usize = 700;
/// No two parts together take more for each face.
const SIDE_BY_SIDE: usize = 1500;

impl Peak {
    /// Raises a shortage unless the step fits for this many faces.
    pub fn require(&self, faces: usize) {
        self.require_with(faces, 0);
    }

    /// The same for a mesh whose edges are known.
    pub fn require_for(&self, topology: &Topology) {
        self.require_with(topology.proper.len(), self.odd * topology.odd.half_edges().len());
    }

    /// The same with further bytes.
    pub fn require_with(&self, faces: usize, more: usize) {
        let name = self.name;
        require(faces * self.face + more, format_args!("the {name} of a mesh of {faces} faces"));
    }
}

/// Builds two parts side by side, or in turn if memory is short, as each counts on all that is free.
pub fn join_if_room<A: Send, B: Send>(
    faces: usize,
    left: impl FnOnce() -> A + Send,
    right: impl FnOnce() -> B + Send,
) -> (A, B) {
    if has_room((faces * SIDE_BY_SIDE) as u128) { join(left, right) } else { (left(), right()) }
}
