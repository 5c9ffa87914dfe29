//! The values of a field at points that stay on the GPU.

use nearfield_core::backend::DeviceError;
use nearfield_core::field::grid::BRICK;

use super::CudaField;
use crate::driver::arrays::{GpuBytes, GpuPoints};

impl CudaField {
    /// Fills `values` for points on this GPU. A value takes as long as `cost` distances.
    pub fn values_arrays(
        &self,
        points: GpuPoints<'_>,
        cost: f64,
        values: GpuBytes<'_>,
    ) -> Result<(), DeviceError> {
        let values = values.rows::<f64>(self.gpu, points.len(), 1)?;
        let chunk_len = ((self.chunk_bricks * BRICK) as f64 / cost.max(1.0)) as usize;
        points.in_chunks(self.gpu, chunk_len.max(BRICK), |current, points, rows| {
            values.part(rows).copy_from(current, &self.finite_values(current, points)?)
        })
    }
}
