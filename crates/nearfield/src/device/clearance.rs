//! Brings two meshes onto one device.

use nearfield_core::backend::clearance::{FacePair, OtherMesh};
use nearfield_core::geometry::Motion;

use super::capabilities::*;
use super::cost_model::Load;
use super::indexes::PlacedMesh;

// The cost model knows a GPU's overhead only as bytes to copy. These take as long as the launches of
// a call, and as a GPU's share of the work of one query on the CPU.
const BYTES_PER_CALL: usize = 5_000_000;
const BYTES_PER_QUERY: usize = 350;

impl PlacedMesh {
    /// The nearest faces for each pose of `other`, given both `surfaces`. This mesh's device answers,
    /// or the host for one that fails [`Self::check_clearance`].
    pub fn nearest_pairs(
        &self,
        other: &Self,
        surfaces: [&Surface; 2],
        poses: &[Motion],
    ) -> Result<Vec<FacePair>, Error> {
        if self.check_clearance().is_err() {
            let host = self.replica(Device::Cpu.backend()?, 0)?;
            return Ok(self
                .clearance_of(&*host)?
                .nearest_pairs(OtherMesh::Host(surfaces[1]), poses)?);
        }
        let faces = surfaces[0].triangles.len() + surfaces[1].triangles.len();
        let queries = poses.len() * faces.isqrt();
        let bytes = BYTES_PER_CALL + BYTES_PER_QUERY * queries;
        self.run_job(Load { bytes, ..self.load(queries, false) }, |mesh| {
            let backend = self.clearance_of(mesh)?;
            let other = match backend.gpu() {
                None => OtherMesh::Host(surfaces[1]),
                Some(gpu) => OtherMesh::Gpu(self.clearance_of(other.replica_for_arrays(gpu)?)?),
            };
            Ok(backend.nearest_pairs(other, poses)?)
        })
    }

    /// Fails if the device that was named offers no clearance.
    pub fn check_clearance(&self) -> Outcome<()> {
        self.clearance_of(&*self.primary).map(drop)
    }

    fn clearance_of<'a>(&self, mesh: &'a dyn Mesh) -> Outcome<&'a dyn ClearanceBackend> {
        let refusal = || refuse(self.primary_device, "the clearance between two meshes");
        mesh.clearance().map_or_else(refusal, Ok)
    }
}
