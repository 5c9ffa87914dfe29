//! Queues the kernel of point_mls.cu.

use nearfield_core::field::marching_cubes::sparse::{BLOCK_LEN, Blocks};
use nearfield_core::field::point_mls::PointMls;
use nearfield_core::runtime::memory::large_zeroed;
use nearfield_core::runtime::threads::Threads;

use crate::driver::{DeviceBuffer, Gpu, Result, fitting_chunks, launch};

/// The blocks of a launch, for each multiprocessor.
const BLOCKS_PER_PROCESSOR: usize = 64;

/// Starts CUDA if need be, and gives the values of the field's blocks.
pub fn sample_point_mls(field: &PointMls, threads: Threads) -> Result<Blocks> {
    let gpu = Gpu::open()?;
    gpu.work(threads, |current| {
        let splats = DeviceBuffer::copy_of(current, &field.splats)?;
        let blocks = DeviceBuffer::copy_of(current, &field.blocks)?;
        let starts = DeviceBuffer::copy_of(current, &field.starts)?;
        let members = DeviceBuffer::copy_of(current, &field.members)?;
        let mut values = large_zeroed(blocks.len * BLOCK_LEN);
        let chunk_len = BLOCKS_PER_PROCESSOR * gpu.info.processors as usize;
        fitting_chunks(gpu, blocks.len, chunk_len, |part| {
            let found = DeviceBuffer::<f64>::pooled(current, part.len() * BLOCK_LEN)?;
            // SAFETY: there is a value for each sample of these blocks, and a start after the last.
            unsafe {
                launch!(current, point_mls::sample_blocks, found.len;
                    splats.address, blocks.address_of(part.start), starts.address_of(part.start),
                    members.address, field.min_gap, found.len as u32, found.address)
            }?;
            found.download(current, &mut values[part.start * BLOCK_LEN..part.end * BLOCK_LEN])
        })?;
        Ok(Blocks { places: field.blocks.clone(), values })
    })
}
