//! The record that holds all that float64 decisions need of one face.

use bytemuck::{Pod, Zeroable};

use crate::geometry::Triangle;

/// The bits of [`Face::flags`].
pub mod flag {
    /// Shifted left by a feature: it lies on an edge that has only one face.
    pub const BOUNDARY: u32 = 1;
    /// Shifted left by a feature: its pseudonormal does not tell inside from outside.
    pub const DOUBTFUL: u32 = 1 << 8;
    /// The face disagrees with its shell, and counts the other way round.
    pub const TURNED: u32 = 1 << 16;
    /// The space just in front of the face, once turned, is inside the closed mesh.
    pub const FRONT_INSIDE: u32 = 1 << 17;
    /// The space just behind it is.
    pub const BACK_INSIDE: u32 = 1 << 18;
}

/// A face, in two cache lines.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Face {
    /// Its corners and plane.
    pub triangle: Triangle,
    /// For each corner and edge, the index of its pseudonormal, [`Face::OWN_NORMAL`], or
    /// [`Face::NEIGHBOUR`] and a face.
    pub pseudonormals: [u32; 6],
    /// How often it counts in a winding number: negative if turned, zero for a later copy.
    pub weight: i32,
    /// See [`flag`].
    pub flags: u32,
}

impl Face {
    /// Marks a feature whose pseudonormal is the face's own normal.
    pub const OWN_NORMAL: u32 = u32::MAX;
    /// Marks an edge whose pseudonormal is the sum of that and the normal of one other face.
    pub const NEIGHBOUR: u32 = 1 << 31;

    /// Whether any of these flags is set.
    #[inline(always)]
    pub fn has(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    /// The unit normal, once turned; zero if the face has no area.
    #[inline(always)]
    pub fn normal(&self) -> crate::geometry::Vec3 {
        if self.has(flag::TURNED) { -self.triangle.normal } else { self.triangle.normal }
    }
}
