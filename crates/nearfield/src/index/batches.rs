//! For `nearfield.torch`: padded batches, on the host or on the stream of a GPU. Nothing here is a
//! stable interface.
//!
//! Each function is unsafe for one reason: the arrays of its batch must be on that device until the
//! work is done.
#![allow(missing_docs, clippy::missing_safety_doc)]

pub use nearfield_core::backend::batch::*;
use nearfield_core::cpu::{CpuBatches, SimdLevel};

use super::cloud::check_radius;
use super::mesh::sign_warnings;
use super::{CloudIndex, DistanceOptions, MeshIndex};
use crate::base::{Error, Threads};
use crate::device::IndexOptions;
pub use crate::device::arrays::keep_with_graph;
use crate::device::arrays::{ArrayError, DeviceStream, batch_backend};

/// Where a batch is.
#[derive(Clone, Copy)]
pub struct Place {
    /// `None` for the host.
    pub stream: Option<DeviceStream>,
    pub options: IndexOptions,
}

type Done = Result<(), ArrayError>;

fn on_host(threads: Threads) -> Result<CpuBatches, ArrayError> {
    Ok(CpuBatches { threads, simd: SimdLevel::chosen()? })
}

impl Place {
    fn backend(self) -> Result<Box<dyn BatchBackend>, ArrayError> {
        match self.stream {
            Some(stream) => Ok(batch_backend(stream, self.options.pool())?),
            None => Ok(Box::new(on_host(self.options.pool())?)),
        }
    }

    /// The `kept` index, if there is one, is that of the batch's points.
    pub unsafe fn neighbors(self, batch: &NeighborBatch, kept: Option<&CloudIndex>) -> Done {
        check_radius(batch.radius)?;
        kept.map_or(Ok(()), |cloud| cloud.check_open("a batch"))?;
        // SAFETY: see the module.
        unsafe {
            match (kept, self.stream) {
                (None, _) => self.backend()?.neighbors(batch)?,
                (Some(cloud), Some(stream)) => {
                    cloud.on_gpu(stream.gpu)?.neighbors(stream, batch)?
                }
                (Some(cloud), None) => on_host(cloud.options().pool())?
                    .neighbors_by(batch, &|_, queries, radius, table| {
                        cloud.backend().fill(queries, radius, table)
                    })?,
            }
        }
        Ok(())
    }

    pub unsafe fn neighbor_gradients(self, batch: &NeighborGradients) -> Done {
        // SAFETY: see the module.
        Ok(unsafe { self.backend()?.neighbor_gradients(batch) }?)
    }

    pub unsafe fn farthest(self, batch: &SampleBatch) -> Done {
        // SAFETY: see the module.
        Ok(unsafe { self.backend()?.farthest(batch) }?)
    }

    pub unsafe fn count_edges(self, graph: &GraphBatch, counts: u64) -> Done {
        check_radius(graph.radius)?;
        // SAFETY: see the module.
        Ok(unsafe { self.backend()?.count_edges(graph, counts) }?)
    }

    pub unsafe fn fill_edges(self, graph: &GraphBatch, edges: &Edges) -> Done {
        check_radius(graph.radius)?;
        // SAFETY: see the module.
        Ok(unsafe { self.backend()?.fill_edges(graph, edges) }?)
    }

    /// Gives the warnings, and the state for the next call with the same faces. An error counts items
    /// from `first_item` on, unless that is `None`.
    pub unsafe fn distances(
        self,
        meshes: &Meshes,
        batch: &DistanceBatch,
        options: DistanceOptions,
        earlier: Option<&RefitState>,
        first_item: Option<usize>,
    ) -> Result<(Vec<String>, Option<RefitState>), ArrayError> {
        // SAFETY: see the module.
        let measured =
            unsafe { self.backend()?.distances(meshes, batch, options.search(true)?, earlier) };
        let Measured { flaws, state } = measured.map_err(|error| match (error, first_item) {
            (BatchError::Mesh { item, error }, Some(first)) => {
                Error::Argument(BatchError::Mesh { item: first + item, error }.to_string()).into()
            }
            (other, _) => ArrayError::from(other),
        })?;
        let mut warnings: Vec<String> = flaws.into_iter().flat_map(sign_warnings).collect();
        warnings.sort_unstable();
        warnings.dedup();
        Ok((warnings, state))
    }

    pub unsafe fn distances_to(
        self,
        mesh: &MeshIndex,
        batch: &DistanceBatch,
        options: DistanceOptions,
    ) -> Done {
        let search = options.search(true)?;
        // SAFETY: see the module.
        unsafe {
            match self.stream {
                Some(stream) => {
                    mesh.placed.on_gpu(stream.gpu)?.arrays()?.distances(stream, batch, search)?
                }
                None => on_host(mesh.options().pool())?.distances_to(
                    &[(&mesh.placed, mesh.surface())],
                    batch,
                    search,
                )?,
            }
        }
        Ok(())
    }

    pub unsafe fn distance_gradients(self, batch: &DistanceGradients) -> Done {
        // SAFETY: see the module.
        Ok(unsafe { self.backend()?.distance_gradients(batch) }?)
    }
}
