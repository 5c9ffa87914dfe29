//! Vulkan's capabilities: neighbours, rays and inside tests.

use std::sync::Arc;

use nearfield_vulkan::{Gpu, GpuInfo, VulkanCloud, VulkanMesh};

use super::capabilities::*;

pub struct Vulkan;

impl Backend for Vulkan {
    fn device(&self) -> Device {
        Device::Vulkan
    }

    fn list(&self) -> Outcome<Vec<Result<String, String>>> {
        let describe = |(number, gpu): (usize, &GpuInfo)| match (gpu.describe(), &gpu.obstacle) {
            (text, _) if gpu.is_chosen => Ok(text),
            (text, Some(_)) => Err(text),
            (text, None) => Err(format!("{text}; choose it with NEARFIELD_VULKAN_CARD={number}")),
        };
        Ok(nearfield_vulkan::gpus()?.iter().enumerate().map(describe).collect())
    }

    fn open(&self) -> Outcome<()> {
        Gpu::shared().map(drop)
    }

    fn mesh(
        &self,
        surface: &Arc<Surface>,
        _: Option<&RefitState>,
        site: Site,
        _: bool,
    ) -> Outcome<Box<dyn Mesh>> {
        Ok(Box::new(VulkanMesh::new(Gpu::shared()?, surface, site.threads)?))
    }

    fn cloud(&self, points: Points<'_>, site: Site, _: bool) -> Outcome<Box<dyn Cloud>> {
        Ok(Box::new(VulkanCloud::new(Gpu::shared()?, points, site.threads)?))
    }
}

impl Mesh for VulkanMesh {
    fn closest(&self) -> Option<&dyn SurfaceBackend> {
        Some(self)
    }
}

impl Cloud for VulkanCloud {
    fn neighbors(&self) -> Outcome<&dyn NeighborBackend> {
        Ok(self)
    }
}
