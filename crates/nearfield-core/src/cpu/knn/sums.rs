//! Reductions over neighborhoods: sums of kNN distances, and moments in a ball or a cylinder.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::batch::{self, Run};
use super::{CpuCloud, moments};
use crate::backend::{DeviceError, SumBackend};
use crate::cloud::Queries;
use crate::cloud::probe::{BALL_SUMS, CYLINDER_SUMS, Probe};
use crate::geometry::Vec3;
use crate::geometry::points::Points;
use crate::runtime::memory::large_zeroed;

/// The neighbors that are listed at once, so that they stay in the cache.
const MAX_LISTED_NEIGHBORS: usize = 1 << 14;

impl CpuCloud {
    /// Calls `work` to write the sums of each run of queries. A non-finite query gets zeros.
    fn each_run<const N: usize>(
        &self,
        queries: Queries<'_>,
        work: impl Fn(&[Vec3], &[usize], &mut [[f64; N]]) + Sync,
    ) -> Result<Vec<[f64; N]>, DeviceError> {
        let all = large_zeroed::<[AtomicU64; N]>(self.rows(queries));
        let answer = |mut run: Run<'_>| {
            let mut sums = vec![[0.0; N]; run.len()];
            let (mut points, mut rows) =
                (Vec::with_capacity(sums.len()), Vec::with_capacity(sums.len()));
            while let Some((some, their_rows)) = run.next(crate::bvh::cloud::WIDTH) {
                points.extend_from_slice(some);
                rows.extend_from_slice(their_rows);
            }
            work(&points, &rows, &mut sums);
            for (row, sums) in rows.into_iter().zip(sums) {
                all[row]
                    .iter()
                    .zip(sums)
                    .for_each(|(slot, sum)| slot.store(sum.to_bits(), Relaxed));
            }
        };
        batch::share(self.threads, &self.bvh, queries, answer, |_| ())?;
        Ok(all.into_iter().map(|sums| sums.map(|sum| f64::from_bits(sum.into_inner()))).collect())
    }
}

impl SumBackend for CpuCloud {
    fn distance_sums(&self, queries: Queries<'_>, k: usize) -> Result<Vec<f64>, DeviceError> {
        let sums = self.each_run(queries, |points, _, sums| {
            let step = (MAX_LISTED_NEIGHBORS / k).max(1).next_multiple_of(crate::bvh::cloud::WIDTH);
            let mut distances = vec![0.0; step.min(points.len()) * k];
            for (points, sums) in points.chunks(step).zip(sums.chunks_mut(step)) {
                let distances = &mut distances[..points.len() * k];
                self.nearest_distances(points, k, distances);
                for (row, sum) in distances.chunks(k).zip(sums) {
                    *sum = [row.iter().sum()];
                }
            }
        });
        Ok(sums?.into_flattened())
    }

    fn ball_sums(
        &self,
        centres: Points<'_>,
        probe: Probe,
    ) -> Result<Vec<[f64; BALL_SUMS]>, DeviceError> {
        self.each_run(Queries::Given(centres), |centres, _, sums| {
            dispatch!(self.simd.level, simd => for (&centre, sums) in centres.iter().zip(sums) {
                *sums = moments::of_ball(simd, &self.bvh, probe, centre);
            })
        })
    }

    fn cylinder_sums(
        &self,
        centres: Points<'_>,
        axes: Points<'_>,
        probe: Probe,
    ) -> Result<Vec<[f64; CYLINDER_SUMS]>, DeviceError> {
        self.each_run(Queries::Given(centres), |centres, rows, sums| {
            let axes: Vec<_> = rows.iter().map(|&row| axes.at(row)).collect();
            dispatch!(self.simd.level, simd => for (at, sums) in sums.iter_mut().enumerate() {
                *sums = moments::of_cylinder(simd, &self.bvh, probe, centres[at], axes[at]);
            })
        })
    }
}
