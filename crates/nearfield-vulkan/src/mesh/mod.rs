//! Rays through a mesh. Each face has a box, as the GPU's own triangle test is not that of float64.
//!
//! The mesh is cut into a `part` for each float32 `frame`, and a batch of rays makes a `pass`
//! through each part.

mod frame;
mod part;
mod pass;

use std::sync::atomic::{AtomicI32, AtomicU32};
use std::sync::{Arc, Mutex};

use nearfield_core::backend::rays::{HitCollector, HitList, HitRows, Rays};
use nearfield_core::backend::{Found, NO_FACE, RayBackend, is_inside};
use nearfield_core::bvh::order::Grid;
use nearfield_core::geometry::points::Points;
use nearfield_core::mesh::surface::Surface;
use nearfield_core::mesh::winding::Question;
use nearfield_core::runtime::cancel::Checkpoints;
use nearfield_core::runtime::memory::{collect_large, large_zeroed};
use nearfield_core::runtime::parallel::*;
use nearfield_core::runtime::threads::Threads;

use crate::driver::{Result, check_process, lock};
use crate::gpu::{Call, Gpu, Settings};
use crate::trace::spread;
use part::Part;
use pass::{AllHits, Crossings, FirstHits, Pass, Payload};

pub use frame::FACE_MARGIN;

/// The rays that are sorted and aimed together.
const BATCH: usize = 1 << 21;
/// The rays whose candidates for all hits are held at once.
const LISTED_RAYS: usize = 1 << 18;
/// The rays that stay together in a launch. Nothing is known of their work, so they are few.
const STRETCH: usize = 64;

/// Follows rays through a mesh. Its structures are built by the first call, and stay on the GPU.
pub struct VulkanMesh {
    /// The threads and the limits.
    pub settings: Settings,
    gpu: Arc<Gpu>,
    surface: Arc<Surface>,
    parts: Vec<Part>,
}

impl VulkanMesh {
    /// Cuts the mesh into parts on the host.
    pub fn new(gpu: Arc<Gpu>, surface: &Arc<Surface>, threads: Threads) -> Result<Self> {
        let settings = gpu.settings(threads);
        let parts = threads.run(|| Part::all_of(surface))?;
        Ok(Self { settings, gpu, surface: surface.clone(), parts })
    }

    /// The bytes that this holds on the host.
    pub fn memory_bytes(&self) -> usize {
        self.parts.iter().map(|part| size_of_val(part.faces.as_slice())).sum()
    }

    fn on_gpu<R: Send>(&self, work: impl Fn(Call<'_>) -> Result<R> + Sync) -> Result<R> {
        check_process()?;
        self.parts.iter().for_each(Part::forget_if_lost);
        self.gpu.run(&self.settings, work)
    }

    /// Winding numbers: the GPU finds the crossings, and the host adds the boundary's solid angle.
    fn winding(&self, points: Points<'_>, question: Question<'_>) -> Result<Vec<f64>> {
        self.on_gpu(|call| {
            let triangles = &self.surface.triangles;
            let weights = question.weights();
            let payload =
                Crossings { triangles, weights, points, sums: large_zeroed(points.len()) };
            self.run(call, points, &payload)?;
            let number = |(row, crossings): (usize, AtomicI32)| match points.at(row) {
                point if point.is_finite() => {
                    question.answer_on_host(point, crossings.into_inner())
                }
                _ => f64::NAN,
            };
            Ok(collect_large(
                payload.sums.into_par_iter().enumerate().with_checkpoints().map(number),
            ))
        })
    }

    fn run(&self, call: Call<'_>, origins: Points<'_>, payload: &impl Payload) -> Result<()> {
        for first in (0..origins.len()).step_by(BATCH) {
            let batch = origins.slice(first..origins.len().min(first + BATCH));
            let order = Grid::unless_ordered(batch).map(|grid| grid.order(batch));
            let row = |place| first + order.as_ref().map_or(place, |order| order[place] as usize);
            let rows: Vec<_> = spread(batch.len(), STRETCH).flatten().map(row).collect();
            for part in &self.parts {
                Pass::new(call, &self.surface, part, payload).run(&rows)?;
            }
        }
        Ok(())
    }
}

impl RayBackend for VulkanMesh {
    fn winding_number(&self, points: Points<'_>, tolerance: f64) -> Result<Vec<f64>> {
        self.winding(points, Question::number(&self.surface, tolerance, self.settings.threads)?)
    }

    fn contains(&self, points: Points<'_>) -> Result<Vec<bool>> {
        let numbers =
            self.winding(points, Question::inside(&self.surface, self.settings.threads)?)?;
        Ok(numbers.into_iter().map(is_inside).collect())
    }

    fn first_hits(&self, rays: Rays<'_>) -> Result<Found> {
        let origins = rays.origins;
        self.on_gpu(|call| {
            let rows = || (0..origins.len()).into_par_iter();
            let distances = collect_large(rows().map(|_| f64::NAN.to_bits().into()));
            let faces = collect_large(rows().map(|_| NO_FACE.into()));
            let payload = FirstHits { surface: &self.surface, rays, distances, faces };
            self.run(call, origins, &payload)?;
            let distances =
                payload.distances.into_iter().map(|bits| f64::from_bits(bits.into_inner()));
            let face = payload.faces.into_iter().map(AtomicU32::into_inner).collect();
            Ok(Found { distance: distances.collect(), face })
        })
    }

    fn all_hits(&self, all: Rays<'_>) -> Result<HitRows> {
        let (surface, len) = (&*self.surface, all.origins.len());
        self.on_gpu(|call| {
            let collector = HitCollector::default();
            for first in (0..len).step_by(LISTED_RAYS) {
                let rays = all.slice(first..len.min(first + LISTED_RAYS));
                let candidates = (0..rays.origins.len()).map(|_| Mutex::default()).collect();
                let payload = AllHits { surface, rays, candidates };
                self.run(call, rays.origins, &payload)?;
                let rows = payload.candidates.par_iter().enumerate().with_checkpoints();
                let lists = rows.fold(HitList::default, |mut list, (row, candidates)| {
                    if let Some(ray) = rays.at(row) {
                        list.push_row(surface, (first + row, &ray), &mut lock(candidates));
                    }
                    list
                });
                lists.for_each(|list| collector.add(list));
            }
            Ok(collector.into_rows(len)?)
        })
    }
}
