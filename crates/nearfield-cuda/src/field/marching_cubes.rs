//! Marching cubes on a grid that is on the GPU.

use nearfield_core::backend::DeviceError;
use nearfield_core::field::grid::Lattice;
use nearfield_core::field::marching_cubes::{CASES, Contour, Signs};
use nearfield_core::runtime::threads::Threads;

use crate::constants::BLOCK;
use crate::driver::{Current, DeviceBuffer, Gpu, Result, launch};
use crate::kernels::marching_cubes::VolumeView;

type DeviceMesh = (DeviceBuffer<[f64; 3]>, DeviceBuffer<[u32; 3]>);

/// The values of a grid, on the GPU.
pub struct DeviceGrid {
    pub(crate) lattice: Lattice,
    pub(crate) values: DeviceBuffer<f64>,
    pub(crate) threads: Threads,
}

impl DeviceGrid {
    /// Starts CUDA if need be, and copies one value for each sample to the GPU.
    pub fn new(lattice: Lattice, values: &[f64], threads: Threads) -> Result<Self> {
        Self::on(Gpu::open()?, lattice, values, threads)
    }

    /// On any GPU, for interpolation alone.
    pub(crate) fn on(
        gpu: &'static Gpu,
        lattice: Lattice,
        values: &[f64],
        threads: Threads,
    ) -> Result<Self> {
        assert_eq!(lattice.len(), values.len());
        let values = gpu.work(threads, |current| DeviceBuffer::copy_of(current, values))?;
        Ok(Self { lattice, values, threads })
    }

    /// The surface around the samples below `level`. With `cap`, none on the grid's faces counts.
    pub fn contour(&self, level: f64, cap: bool) -> Result<Contour> {
        Gpu::open()?.work(self.threads, |current| {
            let (vertices, faces) = self.extract(current, level, cap)?;
            Ok(Contour { vertices: vertices.to_vec(current)?, faces: faces.to_vec(current)? })
        })
    }

    /// Queues the same, and leaves the vertices and the faces on the GPU.
    pub fn extract(&self, current: &Current, level: f64, cap: bool) -> Result<DeviceMesh> {
        let too_large = || {
            DeviceError::unsupported("cuda: the grid or its surface is too large for this device")
        };
        let word_count =
            i32::try_from(Signs::words_for(self.lattice.shape)).map_err(|_| too_large())?;
        let word_count = word_count as usize;
        let words = DeviceBuffer::<u64>::pooled(current, word_count)?;
        let before = DeviceBuffer::<[u32; 2]>::pooled(current, word_count)?;
        let totals = DeviceBuffer::<[u32; 2]>::pooled(current, word_count.div_ceil(BLOCK))?;
        let cases = DeviceBuffer::copy_of(current, &*CASES)?;
        let view = VolumeView {
            lattice: self.lattice,
            values: self.values.address,
            words: words.address,
            before: before.address,
            blocks: totals.address,
            cases: cases.address,
            level,
            row_words: self.lattice.shape[2].div_ceil(64),
            word_count: word_count as u32,
            cap: cap.into(),
            padding: 0,
        };
        // SAFETY: both take the view, whose arrays have a row for each word or block.
        unsafe {
            launch!(current, marching_cubes::find_signs, word_count; view)?;
            launch!(current, marching_cubes::count, word_count; view)?;
        }

        // An exclusive scan of each block's vertices and faces.
        let mut blocks = totals.to_vec(current)?;
        let mut sum = [0u32; 2];
        for block in &mut blocks {
            let through = sum[0].checked_add(block[0]).zip(sum[1].checked_add(block[1]));
            *block = sum;
            sum = through.ok_or_else(too_large)?.into();
        }
        let blocks = DeviceBuffer::copy_of(current, &blocks)?;
        let vertices = DeviceBuffer::pooled(current, sum[0] as usize)?;
        let faces = DeviceBuffer::pooled(current, sum[1] as usize)?;
        let view = VolumeView { blocks: blocks.address, ..view };
        // SAFETY: the two arrays have room for all that was counted.
        unsafe {
            launch!(current, marching_cubes::write, word_count; view, vertices.address, faces.address)
        }?;
        Ok((vertices, faces))
    }
}
