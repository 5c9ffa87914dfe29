//! Mesh queries for device arrays, which check their arguments as those for host arrays do.

use super::{MeshIndex, ray_count, winding_tolerance};
use crate::base::Error;
use crate::device::arrays::{
    ArrayError, ClosestArrays, DeviceMeshes, DevicePoints, DeviceSlice, HitArrays,
};
use crate::device::{IndexOptions, PlacedMesh};
use crate::index::DistanceOptions;

#[doc(hidden)]
impl MeshIndex {
    /// Builds the index of one mesh on its arrays' GPU, whichever device the options name.
    pub fn from_gpu(mesh: DeviceMeshes, options: IndexOptions) -> Result<Self, ArrayError> {
        let layout = mesh.layout();
        let counts = [layout.vertex_count, layout.face_count].map(|count| count as usize);
        let placed = PlacedMesh::of_arrays(mesh, options)?;
        Ok(Self { surface: None, counts, placed, parts: Default::default(), tessellation: None })
    }

    pub fn moved_on_gpu(&self, vertices: DevicePoints) -> Result<Self, ArrayError> {
        self.check_vertex_count(vertices.rows()).map_err(Error::from)?;
        let moved = self.placed.on_gpu(vertices.gpu())?.moved(vertices)?;
        let placed = PlacedMesh::built_on(vertices.gpu(), moved, self.options());
        Ok(Self {
            surface: None,
            counts: self.counts,
            placed,
            parts: self.parts.clone(),
            tessellation: None,
        })
    }

    pub fn distance_on_gpu(
        &self,
        points: DevicePoints,
        options: DistanceOptions,
        out: DeviceSlice<f64>,
    ) -> Result<(), ArrayError> {
        let search = options.search(false)?;
        Ok(self.placed.on_gpu(points.gpu())?.arrays()?.distance(points, search, out)?)
    }

    pub fn closest_on_gpu(
        &self,
        points: DevicePoints,
        options: DistanceOptions,
        out: ClosestArrays,
    ) -> Result<(), ArrayError> {
        let search = options.search(true)?;
        Ok(self.placed.on_gpu(points.gpu())?.arrays()?.closest(points, search, out)?)
    }

    pub fn winding_number_on_gpu(
        &self,
        points: DevicePoints,
        tolerance: Option<f64>,
        out: DeviceSlice<f64>,
    ) -> Result<(), ArrayError> {
        let tolerance = winding_tolerance(tolerance)?;
        Ok(self.placed.on_gpu(points.gpu())?.arrays()?.winding_number(points, tolerance, out)?)
    }

    pub fn contains_on_gpu(
        &self,
        points: DevicePoints,
        out: DeviceSlice<bool>,
    ) -> Result<(), ArrayError> {
        Ok(self.placed.on_gpu(points.gpu())?.arrays()?.contains(points, out)?)
    }

    pub fn raycast_on_gpu(
        &self,
        origins: DevicePoints,
        directions: DevicePoints,
        out: HitArrays,
    ) -> Result<(), ArrayError> {
        let count = ray_count(origins.rows(), directions.rows())?;
        let mesh = self.placed.on_gpu(origins.gpu())?.arrays()?;
        Ok(mesh.raycast(origins.repeat(count), directions.repeat(count), out)?)
    }
}
