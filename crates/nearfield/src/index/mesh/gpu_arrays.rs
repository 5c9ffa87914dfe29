//! Mesh queries for device arrays, which check their arguments as those for host arrays do.

use std::sync::OnceLock;

use super::rays::{RayOptions, ray_count};
use super::{MeshIndex, winding_tolerance};
use crate::base::Error;
use crate::device::arrays::{
    ArrayError, ClosestArrays, CountedHits, DeviceMeshes, DevicePoints, DeviceRays, DeviceSlice,
    HitArrays,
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
        Ok(Self {
            holes: OnceLock::new(),
            surface: None,
            counts,
            placed,
            parts: Default::default(),
            tessellation: None,
        })
    }

    pub fn moved_on_gpu(&self, vertices: DevicePoints) -> Result<Self, ArrayError> {
        self.check_vertex_count(vertices.rows()).map_err(Error::from)?;
        let moved = self.placed.on_gpu(vertices.gpu())?.moved(vertices)?;
        let placed = PlacedMesh::built_on(vertices.gpu(), moved, self.options());
        Ok(Self {
            holes: OnceLock::new(),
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
        rays: [DevicePoints; 2],
        options: RayOptions,
        out: HitArrays,
    ) -> Result<(), ArrayError> {
        let rays = device_rays(rays, options)?;
        Ok(self.placed.on_gpu(rays.origins.gpu())?.arrays()?.first_hits(rays, out)?)
    }

    pub fn raycast_all_on_gpu(
        &self,
        rays: [DevicePoints; 2],
        options: RayOptions,
    ) -> Result<Box<dyn CountedHits + '_>, ArrayError> {
        let rays = device_rays(rays, options)?;
        Ok(self.placed.on_gpu(rays.origins.gpu())?.arrays()?.all_hits(rays)?)
    }
}

fn device_rays(rays: [DevicePoints<'_>; 2], options: RayOptions) -> Result<DeviceRays<'_>, Error> {
    let count = ray_count(rays[0].rows(), rays[1].rows())?;
    let [origins, directions] = rays.map(|all| all.repeat(count));
    Ok(DeviceRays { origins, directions, min_distance: options.checked_min_distance()? })
}
