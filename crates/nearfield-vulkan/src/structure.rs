//! Acceleration structures: a float32 box around each item, in the driver's own BVH.

use std::sync::{Arc, OnceLock};

use ash::vk::{
    self, AccelerationStructureTypeKHR as Level, BuildAccelerationStructureFlagsKHR as Flags,
};
use bytemuck::{Pod, Zeroable};
use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::runtime::parallel::*;

use crate::context::{Buffer, Commands, Context, Place};
use crate::driver::{self, Result};
use crate::gpu::Call;

/// The lowest and the highest corner of a box.
pub type Corners = [[f32; 3]; 2];

/// A point, or a corner of a face, with the number by which a list names its item.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Item {
    pub at: [f32; 3],
    pub id: u32,
}

/// The layout of `VkAccelerationStructureInstanceKHR`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Instance {
    transform: [[f32; 4]; 3],
    index_and_mask: u32,
    record_and_flags: u32,
    bvh: vk::DeviceAddress,
}

const INSTANCE_BYTES: u64 = size_of::<Instance>() as u64;

/// A bottom-level or top-level acceleration structure.
struct Bvh {
    handle: vk::AccelerationStructureKHR,
    address: vk::DeviceAddress,
    storage: Buffer,
}

/// All that the build of a BVH needs.
struct Plan {
    level: Level,
    geometry: [vk::AccelerationStructureGeometryKHR<'static>; 1],
    len: u32,
    flags: Flags,
}

impl Plan {
    fn description(&self) -> vk::AccelerationStructureBuildGeometryInfoKHR<'_> {
        (vk::AccelerationStructureBuildGeometryInfoKHR::default().ty(self.level))
            .flags(self.flags)
            .geometries(&self.geometry)
    }

    /// The BVH, not yet built, and the scratch memory for that.
    fn allocate(&self, context: &Arc<Context>) -> Result<(Bvh, Buffer)> {
        let mut sizes = vk::AccelerationStructureBuildSizesInfoKHR::default();
        // SAFETY: there is a count for the one geometry, within the GPU's limit.
        unsafe {
            context.structures.get_acceleration_structure_build_sizes(
                vk::AccelerationStructureBuildTypeKHR::DEVICE,
                &self.description(),
                &[self.len],
                &mut sizes,
            );
        }
        let storage = Buffer::new(context, Place::Gpu, sizes.acceleration_structure_size)?;
        let scratch_bytes = sizes.build_scratch_size + context.info.scratch_alignment;
        let scratch = Buffer::new(context, Place::Gpu, scratch_bytes)?;
        let description = (vk::AccelerationStructureCreateInfoKHR::default().ty(self.level))
            .buffer(storage.raw.handle)
            .size(sizes.acceleration_structure_size);
        // SAFETY: the buffer is large enough, and stays with the BVH.
        let (handle, address) = unsafe {
            let handle = (context.structures.create_acceleration_structure(&description, None))
                .map_err(context.failed("create a structure"))?;
            let which = vk::AccelerationStructureDeviceAddressInfoKHR::default()
                .acceleration_structure(handle);
            (handle, context.structures.get_acceleration_structure_device_address(&which))
        };
        Ok((Bvh { handle, address, storage }, scratch))
    }

    /// # Safety
    /// The pair must be from `allocate`, and outlive the submission, as must the geometry's data.
    unsafe fn build(&self, commands: &Commands<'_>, (bvh, scratch): &(Bvh, Buffer)) {
        let device_address =
            scratch.raw.address.next_multiple_of(commands.context.info.scratch_alignment);
        let description = (self.description().dst_acceleration_structure(bvh.handle))
            .scratch_data(vk::DeviceOrHostAddressKHR { device_address });
        let range = vk::AccelerationStructureBuildRangeInfoKHR::default().primitive_count(self.len);
        let &Commands { context: Context { structures, .. }, handle } = commands;
        commands.barrier();
        // SAFETY: as promised.
        unsafe { structures.cmd_build_acceleration_structures(handle, &[description], &[&[range]]) }
    }
}

impl Drop for Bvh {
    fn drop(&mut self) {
        if !driver::is_forked() {
            // SAFETY: each submission that used it was waited for.
            unsafe {
                self.storage.context.structures.destroy_acceleration_structure(self.handle, None)
            };
        }
    }
}

/// Items on the GPU, and the BVH of their boxes.
pub struct Structure {
    top: Bvh,
    _bottom: Bvh,
    items: Buffer,
}

impl Structure {
    /// Builds it over `len` items of `N` corners each. There must be at least one.
    pub fn new<const N: usize>(
        call: Call<'_>,
        len: usize,
        item: impl Fn(usize) -> (Corners, [Item; N]) + Sync,
    ) -> Result<Self> {
        let context = call.context;
        #[cfg(feature = "instruments")]
        let start = std::time::Instant::now();
        #[cfg(feature = "instruments")]
        let (len, item) = (len << usize::from(call.settings.instruments.doubles_boxes), |at| {
            item(if at < len { at } else { at - len })
        });
        // The instance, the boxes and the items, one after the other.
        let items_at = (INSTANCE_BYTES + (len * size_of::<Corners>()) as u64).next_multiple_of(16);
        let end = items_at + (len * size_of::<[Item; N]>()) as u64;
        let mut staged = Buffer::new(context, Place::Host, end)?;
        let (head, items) = staged.write::<u8>(0, end as usize).split_at_mut(items_at as usize);
        let boxes = &mut head[INSTANCE_BYTES as usize..][..len * size_of::<Corners>()];
        (bytemuck::cast_slice_mut(boxes).par_iter_mut().zip(bytemuck::cast_slice_mut(items)))
            .enumerate()
            .with_min_len(4096)
            .for_each(|(at, slots)| (*slots.0, *slots.1) = item(at));

        let input = Buffer::new(context, Place::Gpu, items_at)?;
        let items = Buffer::new(context, Place::Gpu, end - items_at)?;
        // A software driver's careful build takes five times as long, and gains nothing.
        let flags = if context.info.is_software() {
            Flags::PREFER_FAST_BUILD
        } else {
            Flags::PREFER_FAST_TRACE
        };
        let [bottom_plan, top_plan] = plans(input.raw.address, len as u32, flags);
        let (bottom, top) = (bottom_plan.allocate(context)?, top_plan.allocate(context)?);
        staged.write(0, 1)[0] = Instance {
            transform: [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]],
            index_and_mask: 0xff << 24,
            record_and_flags: 0,
            bvh: bottom.0.address,
        };
        // SAFETY: the buffers have the sizes above, and all live until the submission is over.
        let _on_gpu = context.submit("build a structure", |commands| unsafe {
            commands.copy(&staged, 0..items_at, &input);
            commands.copy(&staged, items_at..end, &items);
            bottom_plan.build(commands, &bottom);
            top_plan.build(commands, &top);
        })?;
        #[cfg(feature = "instruments")]
        call.settings.instruments.count_build(start, _on_gpu);
        Ok(Self { top: top.0, _bottom: bottom.0, items })
    }

    /// The addresses of the BVH and of the items.
    pub fn addresses(&self) -> [vk::DeviceAddress; 2] {
        [self.top.address, self.items.raw.address]
    }
}

/// The builds of the `len` boxes that follow an instance at `input`, and of that instance.
fn plans(input: vk::DeviceAddress, len: u32, flags: Flags) -> [Plan; 2] {
    let at = |device_address| vk::DeviceOrHostAddressConstKHR { device_address };
    let aabbs = (vk::AccelerationStructureGeometryAabbsDataKHR::default())
        .data(at(input + INSTANCE_BYTES))
        .stride(size_of::<Corners>() as u64);
    let instances = vk::AccelerationStructureGeometryInstancesDataKHR::default().data(at(input));
    let plan = |level, kind, data, len| {
        let geometry = vk::AccelerationStructureGeometryKHR::default().geometry_type(kind);
        Plan { level, geometry: [geometry.geometry(data)], len, flags }
    };
    use vk::{AccelerationStructureGeometryDataKHR as Data, GeometryTypeKHR as Kind};
    [
        plan(Level::BOTTOM_LEVEL, Kind::AABBS, Data { aabbs }, len),
        plan(Level::TOP_LEVEL, Kind::INSTANCES, Data { instances }, 1),
    ]
}

/// Items dealt out among structures, when they are too many for the GPU or for one launch. Each of
/// n pieces has every nth item, and so an even share of the boxes that any ray meets.
pub struct Pieces {
    context: Arc<Context>,
    len: usize,
    /// The limit that they were cut for. If they exceed it together, none stays on the GPU.
    max_boxes: usize,
    kept: Vec<OnceLock<Arc<Structure>>>,
}

impl Pieces {
    /// For `len` items, of which a ray meets at most `hits`. None is built before it is needed.
    pub fn new(call: Call<'_>, len: usize, hits: usize) -> Self {
        let limits = call.settings.limits;
        let count = len.div_ceil(limits.boxes).max(hits.min(len).div_ceil(limits.hits_per_ray));
        let kept = (0..count).map(|_| OnceLock::new()).collect();
        Self { context: call.context.clone(), len, max_boxes: limits.boxes, kept }
    }

    /// Whether they can serve a later call.
    pub fn suit(&self, call: Call<'_>) -> bool {
        let boxes = call.settings.limits.boxes;
        Arc::ptr_eq(&self.context, call.context)
            && (self.max_boxes == boxes || self.len <= self.max_boxes.min(boxes))
    }

    pub fn are_lost(&self) -> bool {
        self.context.is_lost()
    }

    pub fn count(&self) -> usize {
        self.kept.len()
    }

    pub fn get<const N: usize>(
        &self,
        call: Call<'_>,
        number: usize,
        item: impl Fn(usize) -> (Corners, [Item; N]) + Sync,
    ) -> Result<Arc<Structure>> {
        if let Some(kept) = self.kept[number].get() {
            return Ok(kept.clone());
        }
        let len = (self.len - number).div_ceil(self.count());
        let new = Arc::new(Structure::new(call, len, |at| item(number + at * self.count()))?);
        if self.len <= self.max_boxes {
            // If another thread was first, its copy serves as well.
            let _ = self.kept[number].set(new.clone());
        }
        Ok(new)
    }
}

/// The shift and the scale from which the float32 frames of meshes and clouds start.
#[derive(Clone, Copy)]
pub struct Space {
    origin: Vec3,
    /// A power of two, so that scaling rounds nothing.
    pub scale: f64,
}

impl Space {
    /// Centred on a box. `widen` maps its largest half-width to the length that must scale below 1.
    pub fn around(bounds: Bounds, widen: impl FnOnce(f64) -> f64) -> Self {
        let origin = bounds.centre();
        let extent = (bounds.max - origin).max_abs().max((bounds.min - origin).max_abs());
        Self { origin, scale: libm::scalbn(0.5, -libm::ilogb(widen(extent))) }
    }

    pub fn position(&self, point: Vec3) -> Vec3 {
        (point - self.origin) * self.scale
    }
}
