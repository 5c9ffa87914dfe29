//! The pipelines, from the embedded SPIR-V.

use ash::vk::{self, RayTracingShaderGroupTypeKHR as GroupKind, ShaderStageFlags as Stage};
use nearfield_core::runtime::parallel::*;

use super::buffer::Allocation;
use super::{Array, Commands, Context, Place};
use crate::driver::{Result, lock};
use crate::listing::GpuInfo;
use crate::shaders::{ARGUMENT_BYTES, RAY_SHADERS, Shader};

/// The shader groups of a ray: generation, miss and hit.
const GROUPS: usize = 3;
/// The workgroups along one axis of a launch that every GPU has.
const MAX_WORKGROUPS: usize = 65_535;

/// The size of a launch.
#[derive(Clone, Copy)]
pub enum Size {
    /// So many workgroups, or rays.
    Direct(usize),
    /// The workgroups that the first three words of an array give.
    Indirect(Array<u32>),
}

/// A pipeline, which lives as long as its device.
#[derive(Clone, Copy, Default)]
pub struct Pipeline {
    layout: vk::PipelineLayout,
    handle: vk::Pipeline,
    /// The shader records of one that traces rays.
    records: Option<Allocation>,
    regions: [vk::StridedDeviceAddressRegionKHR; GROUPS],
}

impl Context {
    pub fn pipeline(&self, shader: Shader) -> Result<Pipeline> {
        self.pipeline_of(&[(Stage::COMPUTE, shader)])
    }

    /// Compiles some shaders side by side. That takes seconds until the driver has them in its cache.
    pub fn load(&self, shaders: &[Shader]) -> Result<()> {
        shaders.par_iter().with_max_len(1).try_for_each(|&shader| self.pipeline(shader).map(drop))
    }

    /// For a device that traces rays.
    pub fn ray_pipeline(&self) -> Result<Pipeline> {
        let stages =
            [Stage::RAYGEN_KHR, Stage::MISS_KHR, Stage::ANY_HIT_KHR, Stage::INTERSECTION_KHR];
        self.pipeline_of(&Vec::from_iter(stages.into_iter().zip(RAY_SHADERS)))
    }

    fn pipeline_of(&self, shaders: &[(Stage, Shader)]) -> Result<Pipeline> {
        let key = (shaders[0].1.name, self.native());
        if let Some(&pipeline) = lock(&self.pipelines).get(&key) {
            return Ok(pipeline);
        }
        let mut new = Pipeline::default();
        let mut modules = Vec::new();
        let compiled =
            new.compile(self, shaders, &mut modules).map_err(self.failed("load the shaders"));
        // SAFETY: a pipeline does not need its modules, and nothing else knows one that failed.
        unsafe {
            modules.into_iter().for_each(|module| self.device.destroy_shader_module(module, None));
            let records = |()| if shaders.len() > 1 { new.write_records(self) } else { Ok(()) };
            compiled.and_then(records).inspect_err(|_| new.destroy(self))?;
        }
        let kept = *lock(&self.pipelines).entry(key).or_insert(new);
        if kept.handle != new.handle {
            // SAFETY: another thread was first, and nothing knows this one.
            unsafe { new.destroy(self) };
        }
        Ok(kept)
    }
}

/// A shader's SPIR-V, with the promises about floats that this GPU can make. A module may ask only
/// for those that its device has, so they cannot be compiled in.
fn with_float_controls(code: &[u8], gpu: &GpuInfo, uses_float64: bool) -> Vec<u32> {
    const HEADER_WORDS: usize = 5;
    // Opcodes, and the first word of an instruction with its length.
    const ENTRY_POINT: u32 = 15;
    const EXECUTION_MODE: u32 = 4 << 16 | 16;
    const CAPABILITY: u32 = 2 << 16 | 17;
    // Each execution mode, whose capability's number is 5 higher.
    const DENORM_PRESERVE: u32 = 4459;
    const SIGNED_ZERO_INF_NAN_PRESERVE: u32 = 4461;
    const ROUNDING_MODE_RTE: u32 = 4462;

    let mut words: Vec<_> = code.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let after = |at: &usize| Some(at + (words.get(*at)? >> 16) as usize);
    let mut starts = std::iter::successors(Some(HEADER_WORDS), after);
    let entry =
        starts.find(|&at| words[at] & 0xffff == ENTRY_POINT).expect("a shader has an entry");
    let (function, end) = (words[entry + 2], entry + (words[entry] >> 16) as usize);

    let of_float64 = [DENORM_PRESERVE, SIGNED_ZERO_INF_NAN_PRESERVE, ROUNDING_MODE_RTE];
    let offered =
        of_float64.into_iter().zip(gpu.float64_controls).filter(|mode| mode.1 && uses_float64);
    let modes: Vec<_> =
        offered.map(|(mode, _)| (mode, 64)).chain([(ROUNDING_MODE_RTE, 32)]).collect();
    words.splice(
        end..end,
        modes.iter().flat_map(|&(mode, bits)| [EXECUTION_MODE, function, mode, bits]),
    );
    words.splice(
        HEADER_WORDS..HEADER_WORDS,
        modes.iter().flat_map(|&(mode, _)| [CAPABILITY, mode + 5]),
    );
    words
}

impl Pipeline {
    fn compile(
        &mut self,
        context: &Context,
        shaders: &[(Stage, Shader)],
        modules: &mut Vec<vk::ShaderModule>,
    ) -> Result<(), vk::Result> {
        let Context { device, tracing, info, .. } = context;
        let native = context.native().to_ne_bytes();
        let entries = [vk::SpecializationMapEntry::default().size(native.len())];
        let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&native);
        let uses_float64 = context.native() != 0;
        let mut stages = Vec::new();
        for &(stage, shader) in shaders {
            let words =
                with_float_controls(shader.code[usize::from(uses_float64)], info, uses_float64);
            let code = vk::ShaderModuleCreateInfo::default().code(&words);
            // SAFETY: this is valid SPIR-V, and the device has the features that it uses.
            let module = unsafe { device.create_shader_module(&code, None) }?;
            modules.push(module);
            let stage = vk::PipelineShaderStageCreateInfo::default().stage(stage);
            stages.push(stage.module(module).name(c"main").specialization_info(&constants));
        }
        let arguments =
            [vk::PushConstantRange::default().stage_flags(Stage::ALL).size(ARGUMENT_BYTES as u32)];
        let layout = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&arguments);
        // SAFETY: the description outlives the call.
        self.layout = unsafe { device.create_pipeline_layout(&layout, None) }?;

        let no_cache = vk::PipelineCache::null();
        let made = if let [stage] = stages[..] {
            let description =
                vk::ComputePipelineCreateInfo::default().stage(stage).layout(self.layout);
            // SAFETY: the shader uses nothing but the push constants.
            unsafe { device.create_compute_pipelines(no_cache, &[description], None) }
        } else {
            let empty = (vk::RayTracingShaderGroupCreateInfoKHR::default().ty(GroupKind::GENERAL))
                .general_shader(vk::SHADER_UNUSED_KHR)
                .closest_hit_shader(vk::SHADER_UNUSED_KHR)
                .any_hit_shader(vk::SHADER_UNUSED_KHR)
                .intersection_shader(vk::SHADER_UNUSED_KHR);
            let hits =
                empty.ty(GroupKind::PROCEDURAL_HIT_GROUP).any_hit_shader(2).intersection_shader(3);
            let groups: [_; GROUPS] = [empty.general_shader(0), empty.general_shader(1), hits];
            let description = (vk::RayTracingPipelineCreateInfoKHR::default().stages(&stages))
                .groups(&groups)
                .max_pipeline_ray_recursion_depth(1)
                .layout(self.layout);
            let at_once = vk::DeferredOperationKHR::null();
            // SAFETY: as above, and the groups name these stages.
            unsafe { tracing.create_ray_tracing_pipelines(at_once, no_cache, &[description], None) }
        };
        self.handle = made.map_err(|(_, code)| code)?[0];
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

    /// Records a launch.
    ///
    /// # Safety
    /// The `constants` must be the shaders' push constants, and all that they point to must be
    /// large enough and outlive the submission.
    pub unsafe fn launch(&self, commands: &Commands<'_>, constants: &[u8], size: Size) {
        let &Commands { context: Context { device, tracing, .. }, handle, .. } = commands;
        let [raygen, miss, hit] = &self.regions;
        let kind = match self.records {
            Some(_) => vk::PipelineBindPoint::RAY_TRACING_KHR,
            None => vk::PipelineBindPoint::COMPUTE,
        };
        // SAFETY: as promised.
        unsafe {
            device.cmd_bind_pipeline(handle, kind, self.handle);
            device.cmd_push_constants(handle, self.layout, Stage::ALL, 0, constants);
            match size {
                Size::Indirect(words) => {
                    device.cmd_dispatch_indirect(handle, words.buffer, words.offset)
                }
                Size::Direct(0) => (),
                Size::Direct(rays) if self.records.is_some() => {
                    tracing.cmd_trace_rays(
                        handle,
                        raygen,
                        miss,
                        hit,
                        &Default::default(),
                        rays as u32,
                        1,
                        1,
                    );
                }
                Size::Direct(groups) => {
                    let lines = groups.div_ceil(MAX_WORKGROUPS);
                    device.cmd_dispatch(handle, groups.div_ceil(lines) as u32, lines as u32, 1);
                }
            }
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
