//! The ray-tracing pipelines, from the embedded SPIR-V.

use ash::vk::{self, RayTracingShaderGroupTypeKHR as GroupKind, ShaderStageFlags as Stage};

use super::buffer::Allocation;
use super::{Commands, Context, Place};
use crate::driver::{Result, lock};

/// The bytes of push constants that every GPU has.
const ARGUMENT_BYTES: u32 = 128;
const READERS: Stage = Stage::from_raw(
    Stage::RAYGEN_KHR.as_raw() | Stage::ANY_HIT_KHR.as_raw() | Stage::INTERSECTION_KHR.as_raw(),
);
/// The shader groups: ray generation, miss and hit.
const GROUPS: usize = 3;

/// What the boxes of a structure hold.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Point,
    Face,
}

impl Shape {
    fn shaders(self) -> [(Stage, &'static [u8]); 4] {
        let intersection: &[u8] = match self {
            Self::Point => include_bytes!("../../shaders/point.spv"),
            Self::Face => include_bytes!("../../shaders/face.spv"),
        };
        [
            (Stage::RAYGEN_KHR, include_bytes!("../../shaders/cast.spv")),
            (Stage::MISS_KHR, include_bytes!("../../shaders/end.spv")),
            (Stage::ANY_HIT_KHR, include_bytes!("../../shaders/keep.spv")),
            (Stage::INTERSECTION_KHR, intersection),
        ]
    }
}

/// A pipeline, which lives as long as its device.
#[derive(Clone, Copy, Default)]
pub struct Pipeline {
    layout: vk::PipelineLayout,
    handle: vk::Pipeline,
    records: Option<Allocation>,
    regions: [vk::StridedDeviceAddressRegionKHR; GROUPS],
}

impl Context {
    pub fn pipeline(&self, shape: Shape) -> Result<Pipeline> {
        let kept = &mut lock(&self.pipelines)[shape as usize];
        if let Some(pipeline) = *kept {
            return Ok(pipeline);
        }
        let mut new = Pipeline::default();
        let mut modules = Vec::new();
        let compiled =
            new.compile(self, shape, &mut modules).map_err(self.failed("load the shaders"));
        // SAFETY: a pipeline does not need its modules, and nothing else knows one that failed.
        unsafe {
            modules.into_iter().for_each(|module| self.device.destroy_shader_module(module, None));
            compiled.and_then(|()| new.write_records(self)).inspect_err(|_| new.destroy(self))?;
        }
        Ok(*kept.insert(new))
    }
}

impl Pipeline {
    fn compile(
        &mut self,
        Context { device, tracing, .. }: &Context,
        shape: Shape,
        modules: &mut Vec<vk::ShaderModule>,
    ) -> Result<(), vk::Result> {
        let mut stages = Vec::new();
        for (stage, bytes) in shape.shaders() {
            let words: Vec<_> =
                bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
            let code = vk::ShaderModuleCreateInfo::default().code(&words);
            // SAFETY: this is valid SPIR-V, and the device has the features that it uses.
            let module = unsafe { device.create_shader_module(&code, None) }?;
            modules.push(module);
            let stage = vk::PipelineShaderStageCreateInfo::default().stage(stage);
            stages.push(stage.module(module).name(c"main"));
        }
        let empty = (vk::RayTracingShaderGroupCreateInfoKHR::default().ty(GroupKind::GENERAL))
            .general_shader(vk::SHADER_UNUSED_KHR)
            .closest_hit_shader(vk::SHADER_UNUSED_KHR)
            .any_hit_shader(vk::SHADER_UNUSED_KHR)
            .intersection_shader(vk::SHADER_UNUSED_KHR);
        let hits =
            empty.ty(GroupKind::PROCEDURAL_HIT_GROUP).any_hit_shader(2).intersection_shader(3);
        let groups: [_; GROUPS] = [empty.general_shader(0), empty.general_shader(1), hits];
        let arguments =
            [vk::PushConstantRange::default().stage_flags(READERS).size(ARGUMENT_BYTES)];
        let layout = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&arguments);
        // SAFETY: the groups name these stages, which use nothing but the push constants.
        unsafe {
            self.layout = device.create_pipeline_layout(&layout, None)?;
            let description = (vk::RayTracingPipelineCreateInfoKHR::default().stages(&stages))
                .groups(&groups)
                .max_pipeline_ray_recursion_depth(1)
                .layout(self.layout);
            let at_once = vk::DeferredOperationKHR::null();
            let no_cache = vk::PipelineCache::null();
            let made =
                tracing.create_ray_tracing_pipelines(at_once, no_cache, &[description], None);
            self.handle = made.map_err(|(_, code)| code)?[0];
        }
        Ok(())
    }

    fn write_records(&mut self, context: &Context) -> Result<()> {
        let bytes = context.info.handle_bytes;
        let alignment = context.info.record_alignment;
        let tracing = &context.tracing;
        let total = GROUPS * bytes;
        // SAFETY: the pipeline has so many groups.
        let handles = unsafe {
            tracing.get_ray_tracing_shader_group_handles(self.handle, 0, GROUPS as u32, total)
        };
        let handles = handles.map_err(context.failed("load the shaders"))?;
        let stride = (bytes as u64).next_multiple_of(alignment);
        let records = Allocation::new(context, Place::Records, (GROUPS as u64 + 1) * stride)?;
        self.records = Some(records);
        for ((region, handle), group) in self.regions.iter_mut().zip(handles.chunks(bytes)).zip(0..)
        {
            let device_address = records.address.next_multiple_of(alignment) + group * stride;
            *region = vk::StridedDeviceAddressRegionKHR { device_address, stride, size: stride };
            let offset = (device_address - records.address) as usize;
            // SAFETY: the buffer is mapped, and has a stride to spare for the alignment.
            unsafe { records.mapped.add(offset).copy_from(handle.as_ptr(), bytes) };
        }
        Ok(())
    }

    /// Records a launch of so many `rays`.
    ///
    /// # Safety
    /// The `arguments` must be the shaders' push constants, and all that they point to must be
    /// large enough and outlive the submission.
    pub unsafe fn launch(&self, commands: &Commands<'_>, arguments: &[u8], rays: u32) {
        let &Commands { context: Context { device, tracing, .. }, handle } = commands;
        let [raygen, miss, hit] = &self.regions;
        let no_callables = &Default::default();
        // SAFETY: as promised.
        unsafe {
            device.cmd_bind_pipeline(handle, vk::PipelineBindPoint::RAY_TRACING_KHR, self.handle);
            device.cmd_push_constants(handle, self.layout, READERS, 0, arguments);
            tracing.cmd_trace_rays(handle, raygen, miss, hit, no_callables, rays, 1, 1);
        }
    }

    /// # Safety
    /// Nothing may use it any more.
    pub(super) unsafe fn destroy(&self, context: &Context) {
        // SAFETY: as promised. Null handles are allowed.
        unsafe {
            context.device.destroy_pipeline(self.handle, None);
            context.device.destroy_pipeline_layout(self.layout, None);
            self.records.inspect(|records| records.destroy(context));
        }
    }
}
