//! Farthest point sampling on a cloud's devices.

use super::PlacedCloud;
use super::arrays::{ArrayError, DeviceSlice, DeviceStream};
use super::capabilities::{Cloud, FarthestBackend, Outcome, refuse};
use super::cost_model::Load;

/// A GPU takes about as long for a sample as the host does to put so many points into its BVH.
const POINTS_PER_SAMPLE: usize = 32;

impl PlacedCloud {
    /// As in [`FarthestBackend`]. Samples follow each other, so all that `auto` can gain from a GPU
    /// is to save the host's BVH.
    pub fn farthest(&self, start: usize, samples: &mut [i64]) -> Outcome<()> {
        let is_short = samples.len() <= self.len / POINTS_PER_SAMPLE;
        let load = if is_short { self.load(0) } else { Load::default() };
        self.placement.run(load, |cloud| self.sampler(cloud)?.farthest(&self.cell, start, samples))
    }

    pub fn farthest_into(
        &self,
        stream: DeviceStream,
        count: usize,
        start: usize,
        samples: DeviceSlice<i64>,
    ) -> Result<(), ArrayError> {
        let sampler = self.sampler(self.placement.on_gpu(stream.gpu)?)?;
        Ok(sampler.farthest_into(stream, &self.cell, count, start, samples)?)
    }

    fn sampler<'a>(&self, cloud: &'a dyn Cloud) -> Outcome<&'a dyn FarthestBackend> {
        let refusal = || refuse(self.placement.primary_device, "farthest point sampling");
        cloud.farthest()?.map_or_else(refusal, Ok)
    }
}
