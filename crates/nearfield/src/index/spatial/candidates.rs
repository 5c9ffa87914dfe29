//! A tree's searches on a device that is named. The device lists the points near each image of a
//! query, with a margin for rounding, and the host judges them by SciPy's rules.

use std::ops::Range;

use nearfield_core::cloud::Row;
use nearfield_core::cloud::links::{Layout, Limits, Links, Writer};
use nearfield_core::cloud::torus::Torus;
use nearfield_core::runtime::cancel::polled;
use nearfield_core::runtime::memory::large_zeroed;

use crate::base::{Error, Vec3, memory};
use crate::index::CloudIndex;

/// The most queries, and the most candidates of several queries, that are held at once.
const PART_QUERIES: usize = 1 << 16;
const PART_CANDIDATES: u64 = 1 << 22;

/// A point's index and squared distance.
type Neighbor = (u32, f64);

/// Balls around some queries. They and the cloud lie in the torus.
pub struct Balls<'a> {
    pub cloud: &'a CloudIndex,
    pub queries: &'a [Vec3],
    pub torus: Torus,
    pub limits: Limits<'a>,
}

impl Balls<'_> {
    pub fn counts(&self) -> Result<Vec<u64>, Error> {
        let mut counts = memory::rows(self.queries.len(), 1)?;
        self.each_row(&mut |_, found| counts.push(found.len() as u64))?;
        Ok(counts)
    }

    pub fn links(&self, layout: Layout) -> Result<Links, Error> {
        let skipped = |row: usize, found: &[Neighbor]| match layout {
            Layout::Pairs => found.partition_point(|&(point, _)| point as usize <= row),
            _ => 0,
        };
        let mut counts = memory::rows(self.queries.len(), 1)?;
        self.each_row(&mut |row, found| counts.push((found.len() - skipped(row, found)) as u32))?;
        let len = counts.iter().fold(0, |len: usize, &count| len.saturating_add(count as usize));
        let mut links = layout.allocate(len, counts.len(), (0..).zip(counts));
        let mut writer = Writer::new(&mut links, layout);
        self.each_row(&mut |row, found| {
            let wanted = found[skipped(row, found)..].iter();
            let (points, distances): (Vec<_>, Vec<_>) =
                wanted.map(|&(point, square)| (point, square.sqrt())).unzip();
            writer.push_row(row as u32, &points, &distances);
        })?;
        Ok(links)
    }

    /// As the CPU's `pair_histogram`. The balls have the last of the limits.
    pub fn histogram(
        &self,
        limits_sq: &[f64],
        weights: [Option<&[f64]>; 2],
    ) -> Result<Vec<Vec<f64>>, Error> {
        let weight = |side: usize, at: usize| weights[side].map_or(1.0, |weights| weights[at]);
        let parts = self.queries.len().div_ceil(PART_QUERIES);
        let mut sums: Vec<Vec<f64>> = (0..parts).map(|_| large_zeroed(limits_sq.len())).collect();
        self.each_row(&mut |row, found| {
            for &(point, square) in &*found {
                let bin = limits_sq.partition_point(|&limit_sq| limit_sq < square);
                sums[row / PART_QUERIES][bin] += weight(0, row) * weight(1, point as usize);
            }
        })?;
        Ok(sums)
    }

    /// Gives `visit` the neighbours of each query in turn, by rising index.
    fn each_row(&self, visit: &mut dyn FnMut(usize, &mut [Neighbor])) -> Result<(), Error> {
        let len = self.queries.len();
        let mut starts = (0..len).step_by(PART_QUERIES);
        starts.try_for_each(|start| self.visit_part(start..len.min(start + PART_QUERIES), visit))
    }

    fn visit_part(
        &self,
        rows: Range<usize>,
        visit: &mut dyn FnMut(usize, &mut [Neighbor]),
    ) -> Result<(), Error> {
        let (mut images, mut radii, mut starts) = (Vec::new(), Vec::new(), vec![0]);
        for row in rows.clone() {
            let radius = self.torus.images(self.queries[row], self.limits.of(row), &mut images);
            radii.resize(images.len(), radius);
            starts.push(images.len());
        }
        let images = Vec3::as_rows(&images);
        if rows.len() > 1
            && self.cloud.count_within(images, &radii)?.iter().sum::<u64>() > PART_CANDIDATES
        {
            let middle = rows.start.midpoint(rows.end);
            self.visit_part(rows.start..middle, visit)?;
            return self.visit_part(middle..rows.end, visit);
        }
        let (within, points) = (self.cloud.within(images, &radii)?, self.cloud.points()?);
        let mut found = Vec::new();
        for (row, ends) in polled(rows.zip(starts.windows(2))) {
            let [start, end] = [ends[0], ends[1]].map(|image| within.offsets[image] as usize);
            let measure = |&point: &i64| {
                (point as u32, self.torus.distance_sq(self.queries[row], points[point as usize]))
            };
            found.clear();
            memory::grow(&mut found, end - start)?;
            let candidates = within.index[start..end].iter().map(measure);
            found.extend(candidates.filter(|&(_, square)| square <= self.limits.of(row)));
            found.sort_unstable_by_key(|&(point, _)| point);
            found.dedup_by_key(|&mut (point, _)| point);
            visit(row, &mut found);
        }
        Ok(())
    }
}

/// As the CPU's `correct_nearest`.
pub fn correct_nearest(
    cloud: &CloudIndex,
    queries: &[Vec3],
    torus: Torus,
    limit_sq: f64,
    distance: &mut [f64],
    index: &mut [i64],
) -> Result<(), Error> {
    let Some(k) = index.len().checked_div(queries.len()) else { return Ok(()) };
    let mut limits_sq = memory::rows(queries.len(), 1)?;
    // A settled row gets a ball that holds nothing.
    limits_sq.extend(queries.iter().zip(distance.chunks(k)).map(|(&query, row)| {
        torus.unsettled(query, row, limit_sq).map_or(-1.0, |reach_sq| reach_sq.min(limit_sq))
    }));
    Balls { cloud, queries, torus, limits: Limits::Each(&limits_sq) }.each_row(&mut |row, found| {
        if limits_sq[row] >= 0.0 {
            found.sort_by(|a, b| a.1.sqrt().total_cmp(&b.1.sqrt()));
            let row =
                Row { distance: &mut distance[row * k..][..k], index: &mut index[row * k..][..k] };
            row.fill(found.iter().map(|&(point, square)| (square.sqrt(), point)));
        }
    })
}
