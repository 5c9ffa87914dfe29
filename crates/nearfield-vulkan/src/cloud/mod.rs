//! Neighbour search by rays, after RTNN (Zhu, PPoPP 2022), but exact.
//!
//! Each of the `sites` gets a box as wide as the search, and each query is a ray of almost no
//! length. The boxes depend on the radius, so every call builds its own structures. A `search`
//! orders the queries and has `partition` group them by radius, with the `occupancy` grid and the
//! `costs`. Each group is a `scene` in a float32 `frame`, whose lists the `request` settles.

mod costs;
mod frame;
mod occupancy;
mod partition;
mod request;
mod scene;
mod search;
mod sites;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use nearfield_core::backend::{NeighborBackend, SumBackend};
use nearfield_core::cloud::probe::{BALL_SUMS, CYLINDER_SUMS, Probe, sum_terms};
use nearfield_core::cloud::{Queries, Rows, Table, distance_sq, largest_square};
use nearfield_core::geometry::Vec3;
use nearfield_core::geometry::points::Points;
use nearfield_core::runtime::memory::large_zeroed;
use nearfield_core::runtime::threads::Threads;

use crate::driver::Result;
use crate::gpu::{Gpu, Settings};
use occupancy::OccupancyGrid;
use request::{Neighbor, Request, Wanted};
use search::Search;
use sites::Sites;

/// Finds neighbours by tracing rays. Nothing of it stays on the GPU between calls.
pub struct VulkanCloud {
    /// The threads and the limits.
    pub settings: Settings,
    gpu: Arc<Gpu>,
    sites: Sites,
    grid: OccupancyGrid,
}

impl VulkanCloud {
    /// Sorts at most `MAX_POINTS` points.
    pub fn new(gpu: Arc<Gpu>, points: Points<'_>, threads: Threads) -> Result<Self> {
        let (grid, sites) = threads.run(|| {
            let sites = Sites::new(points);
            (OccupancyGrid::new(&sites), sites)
        })?;
        Ok(Self { settings: gpu.settings(threads), gpu, sites, grid })
    }

    fn search(&self, queries: Queries<'_>, radius: f64, wanted: Wanted<'_>) -> Result<()> {
        let request =
            &Request { sites: &self.sites, radius, excludes_self: queries.excludes_self(), wanted };
        self.gpu
            .run(&self.settings, |call| Search { call, request, grid: &self.grid }.answer(queries))
    }

    /// `each` zeroed slots for every query, which any thread may write.
    fn slots(&self, queries: Queries<'_>, each: usize) -> Vec<AtomicU64> {
        large_zeroed(each * queries.len(self.sites.indices.len()))
    }

    /// The sums of the `terms` of a row and an offset, of which none are beyond `radius`.
    fn sums<const N: usize>(
        &self,
        centres: Points<'_>,
        radius: f64,
        terms: impl Fn(usize, Vec3) -> Option<[f64; N]> + Sync,
    ) -> Result<Vec<[f64; N]>> {
        let sums = self.slots(Queries::Given(centres), N);
        let answer = |row: usize, centre: Vec3, sites: &[u32]| {
            let of_copies = |&site: &u32| {
                let site = &self.sites.all[site as usize];
                Some(std::iter::repeat_n(terms(row, site.at - centre)?, site.copies as usize))
            };
            let found = sum_terms(sites.iter().filter_map(of_copies).flatten());
            sums[row * N..]
                .iter()
                .zip(found)
                .for_each(|(slot, sum)| slot.store(sum.to_bits(), Relaxed));
        };
        self.search(Queries::Given(centres), radius, Wanted::All(&answer))?;
        let number = |slot: &AtomicU64| f64::from_bits(slot.load(Relaxed));
        Ok(sums.as_chunks::<N>().0.iter().map(|row| row.each_ref().map(number)).collect())
    }
}

impl SumBackend for VulkanCloud {
    fn distance_sums(&self, queries: Queries<'_>, k: usize) -> Result<Vec<f64>> {
        let sums = self.slots(queries, 1);
        let answer = |row: usize, found: &[Neighbor]| {
            let sum = found.iter().fold(0.0, |sum, &(bits, _)| sum + f64::from_bits(bits));
            sums[row].store(sum.to_bits(), Relaxed);
        };
        let wanted = Wanted::Nearest { len: &|_| k, is_tight: false, answer: &answer };
        self.search(queries, f64::INFINITY, wanted)?;
        Ok(sums.into_iter().map(|sum| f64::from_bits(sum.into_inner())).collect())
    }

    fn ball_sums(&self, centres: Points<'_>, probe: Probe) -> Result<Vec<[f64; BALL_SUMS]>> {
        self.sums(centres, probe.radius, |_, offset| probe.ball_terms(offset))
    }

    fn cylinder_sums(
        &self,
        centres: Points<'_>,
        axes: Points<'_>,
        probe: Probe,
    ) -> Result<Vec<[f64; CYLINDER_SUMS]>> {
        // The ball around a cylinder, with room for the roundings of its axis and of its test.
        let radius = probe.radius.hypot(probe.reach) * (1.0 + 1e-6);
        self.sums(centres, radius, |row, offset| probe.cylinder_terms(offset, axes.at(row)))
    }
}

impl NeighborBackend for VulkanCloud {
    fn count(&self, queries: Queries<'_>, radius: f64) -> Result<Vec<u64>> {
        let counts = self.slots(queries, 1);
        let limit_sq = largest_square(radius);
        let answer = |row: usize, query: Vec3, sites: &[u32]| {
            let sites = sites.iter().map(|&site| &self.sites.all[site as usize]);
            let within = sites.filter(|site| distance_sq(query, site.at) <= limit_sq);
            let count: u64 = within.map(|site| u64::from(site.copies)).sum();
            counts[row].store(count.saturating_sub(queries.excludes_self().into()), Relaxed);
        };
        self.search(queries, radius, Wanted::All(&answer))?;
        Ok(counts.into_iter().map(AtomicU64::into_inner).collect())
    }

    fn fill(&self, queries: Queries<'_>, radius: f64, table: &mut Table<'_>) -> Result<()> {
        let table = &*table;
        let answer = |row, found: &[Neighbor]| {
            // SAFETY: only one thread at a time answers a row.
            unsafe { table.row(row) }
                .fill(found.iter().map(|&(bits, index)| (f64::from_bits(bits), index)));
        };
        let len = |row| table.rows.entries(row).len();
        let is_tight = matches!(table.rows, Rows::Ragged(_));
        self.search(queries, radius, Wanted::Nearest { len: &len, is_tight, answer: &answer })
    }

    fn points(&self) -> Result<Vec<Vec3>> {
        Ok(self.sites.points())
    }

    fn finite(&self) -> usize {
        self.sites.finite()
    }

    fn memory_bytes(&self) -> usize {
        self.sites.memory_bytes() + self.grid.memory_bytes()
    }
}
