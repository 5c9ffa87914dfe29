//! The two back ends on the CPU: SIMD, and the brute force that defines the answers.

use std::sync::Arc;

use nearfield_core::backend::brute::{BruteCloud, BruteForce};
use nearfield_core::backend::histogram::{HISTOGRAM_TILE, TileSums};
use nearfield_core::cloud::tiling::Extent;
use nearfield_core::cpu::{Cpu, CpuField, SimdLevel};
use nearfield_core::field::Descriptor;
use nearfield_core::field::marching_cubes::{Contour, CountPass, Edge, Signs};
use nearfield_core::picture::splat::splat;

use super::capabilities::*;
use super::host_cloud::HostCloud;
use crate::base::memory;

/// The seconds that one core needs for a face of a BVH.
pub const BUILD_PER_FACE: f64 = 300e-9;

/// [`Device::Cpu`] or [`Device::Brute`], which differ only in their indexes.
pub struct Host(pub Device);

impl Backend for Host {
    fn device(&self) -> Device {
        self.0
    }

    fn list(&self) -> Outcome<Vec<Result<String, String>>> {
        if self.0 == Device::Brute {
            return Ok(Vec::new());
        }
        let simd = SimdLevel::chosen()?.name;
        Ok(vec![Ok(format!("{} threads, {simd}", Threads::default().count()))])
    }

    fn costs(&self, workload: Workload, threads: Threads) -> Option<Costs> {
        let one_core = match workload {
            Workload::Mesh { .. } => 300e-9,
            Workload::Cloud { .. } => 200e-9,
            Workload::Field => 250e-9,
        };
        (self.0 == Device::Cpu)
            .then(|| Costs { query: one_core / threads.count() as f64, ..Costs::default() })
    }

    fn mesh(
        &self,
        surface: &Arc<Surface>,
        _: Option<&RefitState>,
        site: Site,
        is_standby: bool,
    ) -> Outcome<Box<dyn Mesh>> {
        let Site { threads, .. } = site;
        if self.0 == Device::Brute {
            return Ok(Box::new(BruteForce { surface: surface.clone(), threads }));
        }
        let cpu = Cpu::new(surface.clone(), threads, SimdLevel::chosen()?);
        if !is_standby {
            threads.run(|| _ = surface.bvh())?;
        }
        Ok(Box::new(cpu))
    }

    fn cloud(&self, points: Points<'_>, site: Site, is_standby: bool) -> Outcome<Box<dyn Cloud>> {
        Ok(match self.0 {
            Device::Brute => Box::new(BruteCloud::new(points, site.threads)),
            _ => Box::new(HostCloud::new(points, site.threads, is_standby)?),
        })
    }

    fn periodic_cloud(
        &self,
        points: Points<'_>,
        cell: Cell,
        site: Site,
    ) -> Outcome<Box<dyn Cloud>> {
        Ok(match self.0 {
            Device::Brute => {
                let cloud = BruteCloud { cell, ..BruteCloud::new(points, site.threads) };
                cell.check_magnitude(Extent::of(&cell, &cloud.points).magnitude)?;
                Box::new(cloud)
            }
            _ => Box::new(HostCloud::in_cell(points, cell, site.threads)?),
        })
    }

    fn field(&self, field: &Arc<dyn Field>, site: Site) -> Outcome<Box<dyn Evaluator>> {
        if field.descriptor().any(&|part| matches!(part, Descriptor::Device(_))) {
            let cause = "a field that is written in CUDA C++ runs only on cuda";
            return Err(DeviceError::unsupported(format!("{}: {cause}", self.0)));
        }
        Ok(Box::new(CpuField { field: field.clone(), threads: site.threads }))
    }

    fn marching_cubes(&self) -> Outcome<MarchingCubes> {
        Ok(|lattice, values, level, cap, threads| {
            threads.run(|| {
                let mut signs = Signs::below(&lattice, values, level);
                if cap {
                    signs.cap();
                }
                let excess = |end| values[lattice.offset(end)] - level;
                triangulate(&signs, |edge| edge.vertex(&lattice, &signs, edge.ends().map(excess)))
            })?
        })
    }

    fn point_mls(&self) -> Outcome<SamplePointMls> {
        Ok(match self.0 {
            Device::Brute => |field, threads| threads.run(|| field.sample_by_brute_force()),
            _ => |field, threads| {
                let simd = SimdLevel::chosen()?;
                threads.run(|| field.sample(simd))
            },
        })
    }

    fn splats(&self, points: &Arc<Vec<[f64; 3]>>, _: Threads) -> Outcome<Splats> {
        let points = points.clone();
        Ok(Box::new(move |view, size, threads| threads.run(|| splat(view, size, &points))))
    }

    fn histogram(&self) -> Outcome<Histogram> {
        Ok(|values, limits, bins, _| {
            bins.add(values.iter().copied());
            Ok(values.chunks(HISTOGRAM_TILE).map(|tile| TileSums::of(tile, limits)).collect())
        })
    }
}

impl Mesh for Cpu {
    fn clearance(&self) -> Option<&dyn ClearanceBackend> {
        Some(self)
    }

    fn pending_build(&self, for_rays: bool) -> f64 {
        let is_built = if for_rays { self.has_ray_bvh() } else { self.surface.has_bvh() };
        if is_built { 0.0 } else { self.surface.triangles.len() as f64 * BUILD_PER_FACE }
    }

    fn host_bytes(&self) -> usize {
        self.memory_bytes()
    }
}

impl Mesh for BruteForce {
    fn clearance(&self) -> Option<&dyn ClearanceBackend> {
        Some(self)
    }
}

impl Cloud for BruteCloud {
    fn images(&self) -> Option<&dyn ImageBackend> {
        Some(self)
    }

    fn farthest(&self) -> Outcome<Option<&dyn FarthestBackend>> {
        Ok(Some(self))
    }

    fn neighbors(&self) -> Outcome<&dyn NeighborBackend> {
        Ok(self)
    }
}

impl Evaluator for CpuField {}

/// Marching cubes on a grid's signs, if the mesh fits in memory. `place` gives an edge's vertex.
pub fn triangulate(
    signs: &Signs,
    place: impl Fn(Edge) -> [f64; 3] + Sync,
) -> Result<Contour, Error> {
    let count_pass = CountPass::new(signs);
    admit_contour(count_pass.counts())?;
    Ok(count_pass.write(place))
}

/// Refuses a mesh that is too large for its indices or for the memory.
pub fn admit_contour([vertices, faces]: [usize; 2]) -> Result<(), Error> {
    let advice = "choose a coarser grid";
    if vertices > u32::MAX as usize {
        let cause = format!("{vertices} vertices are more than a mesh can have; {advice}");
        return Err(Error::Memory(cause));
    }
    let bytes = 24 * vertices as u128 + 12 * faces as u128;
    memory::admit(bytes, format_args!("{faces} triangles"), advice)
}
