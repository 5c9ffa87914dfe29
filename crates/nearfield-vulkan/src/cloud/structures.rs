//! Lists the leaves near each query by ray tracing, after RTNN (Zhu, PPoPP 2022).
//!
//! Each leaf gets a box that is wider by the radius of the search, and each query is a ray of almost
//! no length. Queries are partitioned into classes by their radii, and each class that has many gets
//! an acceleration structure, which is kept. A query with no structure, or whose list would be too
//! long, walks the BVH instead.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use ash::vk::{self, AccelerationStructureTypeKHR as Level};
use bytemuck::{Pod, Zeroable};

use crate::context::{Arena, Array, Context, Place};
use crate::driver::{self, Result, lock};
use crate::gpu::Call;
use crate::job::{Job, Todo};
use crate::shaders::constants::{CLASS_SHIFT, CLASSES, FIRST_CLASS, RAY_LIST};
use crate::shaders::{Aabb, Classify, CloudBvh, CloudQueries, In, Trace, Widen};

/// The structures that a cloud keeps.
const MAX_KEPT: usize = 12;
/// A class gets a structure if it has one in so many of the queries.
const MIN_SHARE: usize = 32;
/// A structure serves its own class and so many below it.
const LOWER_CLASSES: usize = 1;
/// A build cannot be cut into launches, and one of more leaves could take too long for a watchdog.
const MAX_LEAVES: usize = 1 << 22;

/// The acceleration structures over the leaves of one BVH.
pub struct Structures {
    bvh: In<CloudBvh>,
    leaves: usize,
    /// Those that were used last come last.
    kept: Mutex<VecDeque<Arc<Structure>>>,
}

struct Structure {
    class: usize,
    top: Acceleration,
    _bottom: Acceleration,
    _arena: Arena,
}

/// A bottom-level or top-level acceleration structure.
struct Acceleration {
    handle: vk::AccelerationStructureKHR,
    address: vk::DeviceAddress,
    context: Arc<Context>,
}

/// The layout of `VkAccelerationStructureInstanceKHR`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Instance {
    transform: [[f32; 4]; 3],
    index_and_mask: u32,
    record_and_flags: u32,
    bottom: vk::DeviceAddress,
}

impl Structures {
    pub fn new(bvh: In<CloudBvh>, leaves: usize) -> Self {
        Self { bvh, leaves, kept: Mutex::default() }
    }

    pub fn can_be_built(&self, call: Call<'_>) -> bool {
        let info = &call.context.info;
        info.traces_rays && (1..=MAX_LEAVES.min(info.max_boxes as usize / 2)).contains(&self.leaves)
    }

    /// Gives the queries the lists of their rays. It waits for the job's earlier steps.
    ///
    /// # Safety
    /// Their arrays must have the rows to do, and outlive the job.
    pub unsafe fn list_leaves(
        &self,
        job: &mut Job<'_>,
        queries: CloudQueries,
        todo: Todo,
    ) -> Result<CloudQueries> {
        let counts = job.filled::<u32>(CLASSES + 1, 0)?;
        // SAFETY: as promised, and there is a count for each class and for the radii beyond them.
        unsafe {
            job.launch(Todo::Count(todo.len()), Classify { queries, counts: counts.output() })
        }?;
        let counts = job.fetch(counts)?;
        job.finish()?;

        let mut addresses = [0; CLASSES + 1];
        let counts = job.read(counts).to_vec();
        for class in (0..CLASSES).rev() {
            if addresses[class] == 0 && counts[class] as usize * MIN_SHARE >= todo.len() {
                let structure = self.for_class(job.call, class)?;
                let served = structure.class.saturating_sub(LOWER_CLASSES)..=structure.class;
                addresses[served].fill(structure.top.address);
                job.hold(structure);
            }
        }
        let structures = job.upload(addresses.len(), |class| addresses[class])?.input();
        let queries = CloudQueries { lists: job.array(todo.len() * RAY_LIST)?.output(), ..queries };
        let boxes = self.boxes(job, 0.0)?.input();
        // SAFETY: as promised, and the job holds the structures and a list for each row.
        unsafe { job.trace(todo, Trace { bvh: self.bvh, queries, structures, boxes }) }?;
        Ok(queries)
    }

    fn for_class(&self, call: Call<'_>, class: usize) -> Result<Arc<Structure>> {
        let serves = |kept: &Arc<Structure>| (class..=class + LOWER_CLASSES).contains(&kept.class);
        let found = lock(&self.kept).iter().find(|kept| serves(kept)).cloned();
        let structure = found.map_or_else(|| self.build(call, class).map(Arc::new), Ok)?;
        let mut kept = lock(&self.kept);
        kept.retain(|other| other.class != structure.class);
        if kept.len() == MAX_KEPT {
            kept.pop_front();
        }
        kept.push_back(structure.clone());
        Ok(structure)
    }

    /// The leaves' boxes, wider by this on each side.
    fn boxes(&self, job: &mut Job<'_>, width: f32) -> Result<Array<Aabb>> {
        let doubles = job.call.settings.instruments.as_ref().is_some_and(|own| own.doubles_boxes);
        let boxes = job.array::<Aabb>(self.leaves << usize::from(doubles))?;
        let widen = Widen { bvh: self.bvh, boxes: boxes.output(), width, padding: 0 };
        // SAFETY: the BVH outlives its structures' jobs.
        unsafe { job.launch(Todo::Count(boxes.len), widen) }?;
        Ok(boxes)
    }

    fn build(&self, call: Call<'_>, class: usize) -> Result<Structure> {
        use vk::{AccelerationStructureGeometryDataKHR as Data, GeometryTypeKHR as Kind};
        let at = |device_address| vk::DeviceOrHostAddressConstKHR { device_address };
        let geometry = |kind, data| {
            vk::AccelerationStructureGeometryKHR::default().geometry_type(kind).geometry(data)
        };
        let mut arena = Arena::new(call.context);
        let job = &mut Job::new(call);

        let boxes =
            self.boxes(job, f32::from_bits((FIRST_CLASS + class as u32 + 1) << CLASS_SHIFT))?;
        let aabbs =
            vk::AccelerationStructureGeometryAabbsDataKHR::default().data(at(boxes.address));
        let aabbs = geometry(Kind::AABBS, Data { aabbs: aabbs.stride(size_of::<Aabb>() as u64) });
        let bottom =
            Acceleration::build(job, &mut arena, Level::BOTTOM_LEVEL, aabbs, boxes.len as u32)?;

        let instance = Instance {
            transform: [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]],
            index_and_mask: 0xff << 24,
            record_and_flags: 0,
            bottom: bottom.address,
        };
        let instance = job.upload(1, |_| instance)?;
        let instances =
            vk::AccelerationStructureGeometryInstancesDataKHR::default().data(at(instance.address));
        let top = Acceleration::build(
            job,
            &mut arena,
            Level::TOP_LEVEL,
            geometry(Kind::INSTANCES, Data { instances }),
            1,
        )?;
        job.finish()?;
        call.count(|spent| spent.structures += 1);
        Ok(Structure { class, top, _bottom: bottom, _arena: arena })
    }
}

impl Acceleration {
    /// Adds its build from `len` of the job's boxes or instances. It must live until that is done.
    fn build(
        job: &mut Job<'_>,
        arena: &mut Arena,
        level: Level,
        geometry: vk::AccelerationStructureGeometryKHR<'static>,
        len: u32,
    ) -> Result<Self> {
        let context = job.call.context;
        let geometries = [geometry];
        let plan = (vk::AccelerationStructureBuildGeometryInfoKHR::default().ty(level))
            .flags(vk::BuildAccelerationStructureFlagsKHR::PREFER_FAST_BUILD);
        let mut sizes = vk::AccelerationStructureBuildSizesInfoKHR::default();
        // SAFETY: there is a count for the one geometry, within the GPU's limit.
        unsafe {
            let on_gpu = vk::AccelerationStructureBuildTypeKHR::DEVICE;
            context.structures.get_acceleration_structure_build_sizes(
                on_gpu,
                &plan.geometries(&geometries),
                &[len],
                &mut sizes,
            );
        }
        let storage = arena.array::<u8>(Place::Gpu, sizes.acceleration_structure_size as usize)?;
        let alignment = context.info.scratch_alignment;
        let scratch = job.array::<u8>((sizes.build_scratch_size + alignment) as usize)?;
        let device_address = scratch.address.next_multiple_of(alignment);
        let description = (vk::AccelerationStructureCreateInfoKHR::default().ty(level))
            .buffer(storage.buffer)
            .offset(storage.offset)
            .size(storage.bytes());
        // SAFETY: the buffer is large enough, and stays with the structure.
        let (handle, address) = unsafe {
            let handle = (context.structures.create_acceleration_structure(&description, None))
                .map_err(context.failed("create a structure"))?;
            let which = vk::AccelerationStructureDeviceAddressInfoKHR::default()
                .acceleration_structure(handle);
            (handle, context.structures.get_acceleration_structure_device_address(&which))
        };
        job.record("build", move |commands| {
            let plan = plan
                .geometries(&geometries)
                .dst_acceleration_structure(handle)
                .scratch_data(vk::DeviceOrHostAddressKHR { device_address });
            let range = vk::AccelerationStructureBuildRangeInfoKHR::default().primitive_count(len);
            let structures = &commands.context.structures;
            // SAFETY: the job holds the input and the scratch memory, and the caller the structure.
            unsafe {
                structures.cmd_build_acceleration_structures(commands.handle, &[plan], &[&[range]])
            }
        });
        Ok(Self { handle, address, context: context.clone() })
    }
}

impl Drop for Acceleration {
    fn drop(&mut self) {
        if !driver::is_forked() {
            // SAFETY: each job that used it held it until it was over.
            unsafe { self.context.structures.destroy_acceleration_structure(self.handle, None) };
        }
    }
}
