//! Mesh against mesh: the nearest two faces, for each pose of the second mesh.

use std::any::Any;

use bytemuck::{Pod, Zeroable};

use super::{DeviceError, DeviceResult, NO_FACE};
use crate::geometry::Motion;
use crate::mesh::surface::Surface;

/// A search widens its bounds by this share of the coordinates, for the rounding of float64.
pub const COORDINATE_BLUR: f64 = 64.0 * f64::EPSILON;

/// A face of each mesh, and their distance. Pairs are ordered by distance, and then by the faces.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct FacePair {
    /// Never negative, and never NaN.
    pub distance: f64,
    /// The face of the mesh that stays, and of the one that moves.
    pub faces: [u32; 2],
}

impl FacePair {
    /// What any pair precedes.
    pub const NONE: Self = Self { distance: f64::INFINITY, faces: [NO_FACE; 2] };

    /// A number that sorts as the pair does.
    #[inline(always)]
    pub fn rank(self) -> u128 {
        let [face, other_face] = self.faces.map(u128::from);
        (u128::from(self.distance.to_bits()) << 64) | (face << 32) | other_face
    }

    /// The pair that comes first.
    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        if other.rank() < self.rank() { other } else { self }
    }
}

/// The mesh that moves, where a back end can read it.
#[derive(Clone, Copy)]
pub enum OtherMesh<'a> {
    /// For a back end with no [`ClearanceBackend::gpu`].
    Host(&'a Surface),
    /// A mesh of the same back end, on the same GPU.
    Gpu(&'a dyn ClearanceBackend),
}

impl<'a> OtherMesh<'a> {
    pub(crate) fn on_host(self) -> DeviceResult<&'a Surface> {
        match self {
            Self::Host(surface) => Ok(surface),
            Self::Gpu(_) => Err(DeviceError::failed("cpu: the other mesh is on a GPU")),
        }
    }
}

/// Measures one mesh against another.
pub trait ClearanceBackend: Any + Send + Sync {
    /// The number of the GPU that must hold the other mesh too.
    fn gpu(&self) -> Option<usize> {
        None
    }

    /// The first [`FacePair`] for each pose of `other`. A pose may have a little
    /// [`skew`](Motion::skew), and must keep the coordinates finite.
    fn nearest_pairs(&self, other: OtherMesh<'_>, poses: &[Motion]) -> DeviceResult<Vec<FacePair>>;
}
