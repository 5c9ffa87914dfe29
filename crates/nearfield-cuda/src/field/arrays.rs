//! The values of a field at points that stay on the GPU.

use nearfield_core::backend::DeviceError;
use nearfield_core::backend::arrays::{DevicePoints, DeviceSlice, FieldArrayBackend};
use nearfield_core::field::grid::BRICK;

use super::CudaField;
use crate::driver::arrays::{Output, in_chunks};

impl FieldArrayBackend for CudaField {
    fn values(
        &self,
        points: DevicePoints,
        cost: f64,
        out: DeviceSlice<f64>,
    ) -> Result<(), DeviceError> {
        let values = Output::<f64>::new(self.gpu, out, points.rows(), 1)?;
        let chunk_len = ((self.chunk_bricks * BRICK) as f64 / cost.max(1.0)) as usize;
        in_chunks(self.gpu, points, chunk_len.max(BRICK), |current, points, rows| {
            values.part(rows).copy_from(current, &self.finite_values(current, points)?)
        })
    }
}
