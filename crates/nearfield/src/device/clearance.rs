//! Brings two meshes onto one device.

use nearfield_core::backend::clearance::{FacePair, OtherMesh};
use nearfield_core::geometry::Motion;

use super::capabilities::*;
use super::indexes::PlacedMesh;

impl PlacedMesh {
    /// The nearest faces for each pose of `other`, whose faces are `surface`. This mesh's device
    /// answers. A search is too short to repay a GPU, so `auto` picks one only to save a build.
    pub fn nearest_pairs(
        &self,
        (other, surface): (&Self, &Surface),
        poses: &[Motion],
    ) -> Outcome<Vec<FacePair>> {
        self.run(self.load(0, false), |mesh| {
            let backend = self.clearance_of(mesh)?;
            let other = match backend.gpu() {
                None => OtherMesh::Host(surface),
                Some(gpu) => OtherMesh::Gpu(self.clearance_of(other.replica_for_arrays(gpu)?)?),
            };
            backend.nearest_pairs(other, poses)
        })
    }

    fn clearance_of<'a>(&self, mesh: &'a dyn Mesh) -> Outcome<&'a dyn ClearanceBackend> {
        let refusal = || refuse(self.primary_device, "the clearance between two meshes");
        mesh.clearance().map_or_else(refusal, Ok)
    }
}
