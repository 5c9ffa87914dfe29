//! A cloud on the CPU, which builds only what its calls need.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use nearfield_core::cloud::pairs::Pairs;
use nearfield_core::cloud::tiling::{Extent, Tiling};
use nearfield_core::cloud::{Queries, Radius, Table};
use nearfield_core::cpu::{self, CpuCloud, SimdLevel};
use nearfield_core::runtime::cancel::Checkpoints;
use nearfield_core::runtime::memory::collect_large;
use nearfield_core::runtime::parallel::*;
use nearfield_core::runtime::shortage;

use super::capabilities::*;

/// The seconds that one core needs for a point of a BVH.
const BUILD_PER_POINT: f64 = 100e-9;
/// A smaller cloud's BVH is built before a GPU could answer, and it is copied before threads would wake.
const MIN_LAZY_POINTS: usize = 1 << 15;

/// A cloud whose BVH can wait until a call needs it.
pub struct HostCloud {
    finite: usize,
    threads: Threads,
    simd: SimdLevel,
    /// Empty if the BVH was built at once.
    copy: Vec<Vec3>,
    bvh: OnceLock<Arc<CpuCloud>>,
    periodic: Option<Box<Periodic>>,
}

struct Periodic {
    tiling: Tiling,
    /// The BVH over the tile, if that is wrapped.
    wrapped: OnceLock<CpuCloud>,
}

impl HostCloud {
    pub fn new(points: Points<'_>, threads: Threads, is_lazy: bool) -> Outcome<Self> {
        let simd = SimdLevel::chosen()?;
        if !is_lazy || points.len() < MIN_LAZY_POINTS {
            let bvh = Arc::new(CpuCloud::new(points, threads, simd)?);
            let finite = bvh.finite();
            return Ok(Self {
                finite,
                threads,
                simd,
                copy: Vec::new(),
                bvh: bvh.into(),
                periodic: None,
            });
        }
        Self::lazy(points, threads, simd)
    }

    /// It builds no BVH until a call needs one, as pairs do not.
    pub fn in_cell(points: Points<'_>, cell: Cell, threads: Threads) -> Outcome<Self> {
        let cloud = Self::lazy(points, threads, SimdLevel::chosen()?)?;
        let extent = Extent::of(&cell, &cloud.copy);
        cell.check_magnitude(extent.magnitude)?;
        let periodic = Periodic { tiling: Tiling::new(cell, extent), wrapped: OnceLock::new() };
        Ok(Self { periodic: Some(Box::new(periodic)), ..cloud })
    }

    fn wrapped(&self) -> Option<&CpuCloud> {
        self.periodic.as_ref()?.wrapped.get()
    }

    fn tiling(&self) -> &Tiling {
        self.periodic.as_ref().map_or(&Tiling::OPEN, |periodic| &periodic.tiling)
    }

    /// The BVH over the tile. It is built outside the lock, as the other is.
    fn tile(&self) -> Outcome<&CpuCloud> {
        let Some(Periodic { tiling, wrapped }) =
            self.periodic.as_deref().filter(|own| own.tiling.is_wrapped())
        else {
            return self.bvh().map(Arc::as_ref);
        };
        if let Some(bvh) = wrapped.get() {
            return Ok(bvh);
        }
        let bvh = CpuCloud::of_tile(&self.copy, tiling, self.threads, self.simd)?;
        Ok(wrapped.get_or_init(|| bvh))
    }

    fn lazy(points: Points<'_>, threads: Threads, simd: SimdLevel) -> Outcome<Self> {
        let of = |copy, finite| Self {
            finite,
            threads,
            simd,
            copy,
            bvh: OnceLock::new(),
            periodic: None,
        };
        if points.len() < MIN_LAZY_POINTS {
            let copy: Vec<_> = (0..points.len()).map(|row| points.at(row)).collect();
            let finite = copy.iter().filter(|point| point.is_finite()).count();
            return Ok(of(copy, finite));
        }
        threads.run(|| {
            let rows = (0..points.len()).into_par_iter().with_checkpoints();
            let copy = collect_large(rows.map(|row| points.at(row)));
            let finite =
                copy.par_iter().with_checkpoints().filter(|point| point.is_finite()).count();
            of(copy, finite)
        })
    }

    #[inline]
    fn bvh(&self) -> Outcome<&Arc<CpuCloud>> {
        self.bvh.get().map_or_else(|| self.build_bvh(), Ok)
    }

    /// Built outside the lock, whose holder a forked child would wait for in vain.
    #[cold]
    fn build_bvh(&self) -> Outcome<&Arc<CpuCloud>> {
        let bvh = CpuCloud::new(Vec3::as_rows(&self.copy).into(), self.threads, self.simd)?;
        Ok(self.bvh.get_or_init(|| Arc::new(bvh)))
    }
}

impl Cloud for HostCloud {
    fn images(&self) -> Option<&dyn ImageBackend> {
        Some(self)
    }

    fn farthest(&self) -> Outcome<Option<&dyn FarthestBackend>> {
        Ok(Some(&**self.bvh()?))
    }

    fn neighbors(&self) -> Outcome<&dyn NeighborBackend> {
        Ok(&**self.bvh()?)
    }

    fn host_bvh(&self) -> Outcome<Option<Arc<CpuCloud>>> {
        self.bvh().cloned().map(Some)
    }

    fn pending_build(&self) -> f64 {
        let is_built = self.bvh.get().is_some() || self.wrapped().is_some();
        if is_built { 0.0 } else { self.copy.len() as f64 * BUILD_PER_POINT }
    }

    fn points(&self) -> Outcome<Cow<'_, [Vec3]>> {
        Ok(if self.copy.is_empty() { self.bvh()?.points()?.into() } else { (&self.copy).into() })
    }

    fn finite(&self) -> usize {
        self.finite
    }

    fn memory_bytes(&self) -> usize {
        let bvhs = self.bvh.get().map(Arc::as_ref).into_iter().chain(self.wrapped());
        size_of_val(self.copy.as_slice()) + bvhs.map(CpuCloud::memory_bytes).sum::<usize>()
    }
}

impl ImageBackend for HostCloud {
    fn count_images(&self, queries: Queries<'_>, radius: Radius<'_>) -> Outcome<Vec<u64>> {
        self.tile()?.images(&self.points()?, self.tiling()).count(queries, radius)
    }

    fn fill_images(&self, queries: Queries<'_>, radius: f64, table: &mut Table<'_>) -> Outcome<()> {
        self.tile()?.images(&self.points()?, self.tiling()).fill(queries, radius, table)
    }

    fn pairs(&self, radius: f64, is_full: bool) -> Outcome<Pairs> {
        let points = shortage::catch(|| self.points())??;
        cpu::pairs(&points, self.tiling(), (radius, is_full), self.threads, self.simd)
    }
}
