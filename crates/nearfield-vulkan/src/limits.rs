//! The sizes that work is cut to.

use crate::info::GpuInfo;

/// The bytes of a box while its structure is built, and of an entry on its way to the host.
const BOX_BYTES: u64 = 512;
const ENTRY_BYTES: u64 = 32;
/// Work is not cut finer than this for lack of memory.
const FEWEST_BOXES: usize = 1 << 12;

/// The most that the GPU is given at once.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The boxes that are on the GPU.
    pub boxes: usize,
    /// The rays whose lists are on the GPU.
    pub rays: usize,
    /// The entries of those lists, unless one alone has more.
    pub entries: usize,
    /// The boxes that one ray meets in one launch. It meets them one after the other, a microsecond
    /// or two each, and a launch that waits for it leaves the GPU idle.
    pub hits_a_ray: usize,
    /// The boxes that all the rays meet in a launch, until its time shows that more are safe.
    pub hits_a_launch: u64,
}

impl Limits {
    pub(crate) fn of(gpu: &GpuInfo) -> Self {
        let share = (gpu.memory_bytes / 4).min(gpu.largest_buffer);
        Self {
            boxes: (share / BOX_BYTES).min(gpu.most_boxes).min(1 << 22) as usize,
            rays: gpu.most_rays.min(1 << 19) as usize,
            entries: (share / ENTRY_BYTES).min(1 << 24) as usize,
            hits_a_ray: 1 << 15,
            hits_a_launch: if gpu.is_software() { 1 << 22 } else { 1 << 27 },
        }
    }

    /// Those for another try after the memory has run out.
    pub(crate) fn reduced(self) -> Option<Self> {
        let [boxes, rays, entries] = [self.boxes, self.rays, self.entries].map(|n| n.div_ceil(4));
        (boxes >= FEWEST_BOXES).then_some(Self { boxes, rays, entries, ..self })
    }
}
