//! The jobs of a search, chunk by chunk.

use std::convert::identity;
use std::ops::Range;

use bytemuck::Zeroable;
use nearfield_core::cloud::probe::Probe;
use nearfield_core::cloud::{self, Queries, Radius, Rows, Table};
use nearfield_core::geometry::Points;

use super::bvh::CurveSort;
use super::{DeviceCloud, Traversal};
use crate::check;
use crate::context::Array;
use crate::driver::Result;
use crate::gpu::Call;
use crate::job::{Job, List, Todo};
use crate::shaders::constants::{LIST_ROWS, NO_POINT, ROW_PARTS};
use crate::shaders::{CloudQueries, Count, Gather, In, Nearest, Out, SumRows, Sums};
use crate::sort::{Sorted, layout_of, sort_rows};

/// A chunk of fewer queries could not repay an acceleration structure.
const MIN_TRACED_QUERIES: usize = 1 << 15;
/// A chunk whose rows are this long in the mean has too few to fill a GPU, so threads share them.
const MIN_SHARED_ROW: usize = 512;

impl DeviceCloud {
    /// Puts some rows' queries on the GPU, and orders them so that threads side by side read the
    /// same blocks.
    fn queries(
        &self,
        job: &mut Job<'_>,
        queries: Queries<'_>,
        radius: Radius<'_>,
        rows: Range<usize>,
    ) -> Result<(CloudQueries, Todo)> {
        let points = match queries {
            Queries::Given(points) => job.upload_points(points.slice(rows.clone()))?,
            Queries::Own { .. } => self.points.part(rows.clone()),
        };
        let (radii, radius) = match radius {
            Radius::Same(radius) => (In::NULL, radius),
            Radius::Each(radii) => {
                (job.upload(rows.len(), |row| radii[rows.start + row])?.input(), 0.0)
            }
        };
        let view = CloudQueries {
            points: points.input(),
            radii,
            lists: Out::NULL,
            radius,
            first_row: rows.start as u32,
            excludes_self: queries.excludes_self().into(),
        };
        if !job.call.settings.limits.sorts(rows.len()) {
            return Ok((view, Todo::Count(rows.len())));
        }
        let order = job.list(rows.len(), true)?;
        let mut sort = CurveSort::new(job, points, self.centre)?;
        // SAFETY: the cloud outlives its jobs, and the list has room for the rows.
        unsafe {
            sort.measure(job, In::NULL)?;
            sort.sort(job, Sorted { indices: order.rows().output(), ..Sorted::zeroed() })?;
        }
        Ok((view, Todo::Listed(order)))
    }

    /// Whether rays list the leaves for so many queries, with a radius that is planned or given.
    fn traces_rays(&self, call: Call<'_>, queries: usize, is_planned: bool) -> Result<bool> {
        let may_race = queries >= MIN_TRACED_QUERIES && !call.context.info.is_software();
        Ok(match call.settings.traversal {
            _ if !self.structures.can_be_built(call) => false,
            Some(traversal) => traversal == Traversal::Rays,
            None => {
                may_race && check::faster_traversal(call, queries, is_planned)? == Traversal::Rays
            }
        })
    }

    /// Gives the sorted distances and indices of a chunk's rows.
    fn nearest(
        &self,
        job: &mut Job<'_>,
        (queries, radius): (Queries<'_>, f64),
        all: Rows<'_>,
        chunk: Range<usize>,
    ) -> Result<(Array<f64>, Array<u32>)> {
        let (rows, len) = layout_of(job, all, chunk.clone())?;
        // The rows of a radius search hold all that is within it, so no smaller radius would do.
        let is_planned = matches!(all, Rows::Even(_)) || radius.is_infinite();
        let traces_rays = self.traces_rays(job.call, chunk.len(), is_planned)?;
        // A missing entry sorts last.
        let entries = job.filled(len, u32::MAX)?;
        let (queries, mut todo) = self.queries(job, queries, radius.into(), chunk)?;
        let mut search =
            Nearest { bvh: self.view, queries, rows, entries: entries.output(), bounds: Out::NULL };
        let count = todo.len();
        if !is_planned && len >= MIN_SHARED_ROW * count && !traces_rays {
            let counts = job.filled(2 * count + LIST_ROWS, 0)?;
            let gather = Gather {
                bvh: self.view,
                queries,
                rows,
                entries: search.entries,
                counts: counts.output(),
            };
            // SAFETY: the job's arrays have these rows and entries.
            unsafe { job.launch(Todo::Count(count * ROW_PARTS), gather) }?;
            todo = Todo::Listed(List(counts.part(count..counts.len)));
        }
        if traces_rays && is_planned {
            let bounds = job.array(todo.len())?;
            // SAFETY: the job's arrays have these rows and entries.
            unsafe { job.launch(todo, Nearest { bounds: bounds.output(), ..search }) }?;
            search.queries.radii = bounds.input();
        }
        if traces_rays {
            // SAFETY: as above.
            search.queries = unsafe { self.structures.list_leaves(job, search.queries, todo) }?;
        }
        let (distances, indices) = (job.array(len)?, job.array(len)?);
        let sorted =
            Sorted { distances: distances.output(), indices: indices.output(), ..Sorted::zeroed() };
        // SAFETY: as above.
        unsafe {
            job.launch(todo, search)?;
            sort_rows(job, rows, entries, sorted)?;
        }
        Ok((distances, indices))
    }

    pub fn fill(
        &self,
        call: Call<'_>,
        queries: Queries<'_>,
        radius: f64,
        table: &mut Table<'_>,
    ) -> Result<()> {
        let rows = table.rows;
        let (distance, index) = table.arrays();
        let queue = |job: &mut Job<'_>, chunk| {
            let (distances, indices) = self.nearest(job, (queries, radius), rows, chunk)?;
            Ok((job.fetch(distances)?, job.fetch(indices)?))
        };
        let widened = |index: u32| if index == NO_POINT { cloud::NO_POINT } else { index.into() };
        let chunks = call.chunks_of_rows(queries.len(self.points.len), |row| rows.start(row));
        call.in_turns(chunks, queue, |job, chunk, (distances, indices)| {
            let entries = rows.start(chunk.start)..rows.start(chunk.end);
            job.read_into(distances, &mut distance[entries.clone()], |distance| distance);
            job.read_into(indices, &mut index[entries], widened);
            Ok(())
        })
    }

    pub fn distance_sums(
        &self,
        call: Call<'_>,
        queries: Queries<'_>,
        k: usize,
    ) -> Result<Vec<f64>> {
        let len = queries.len(self.points.len);
        call.gather(len, call.chunks_of_rows(len, |row| row * k), identity, |job, chunk| {
            let sums = job.array(chunk.len())?;
            let (distances, _) =
                self.nearest(job, (queries, f64::INFINITY), Rows::Even(k), chunk)?;
            let rows = SumRows { distances: distances.input(), sums: sums.output(), k: k as u64 };
            // SAFETY: the job's arrays have these rows.
            unsafe { job.launch(Todo::Count(sums.len), rows) }.map(|()| sums)
        })
    }

    pub fn count(
        &self,
        call: Call<'_>,
        queries: Queries<'_>,
        radius: Radius<'_>,
    ) -> Result<Vec<u64>> {
        let len = queries.len(self.points.len);
        call.gather(len, call.chunks(len), u64::from, |job, chunk| {
            let counts = job.array::<u32>(chunk.len())?;
            let (mut queries, todo) = self.queries(job, queries, radius, chunk)?;
            // SAFETY: the job's arrays have these rows.
            unsafe {
                if self.traces_rays(call, todo.len(), false)? {
                    queries = self.structures.list_leaves(job, queries, todo)?;
                }
                job.launch(todo, Count { bvh: self.view, queries, counts: counts.output() })?;
            }
            Ok(counts)
        })
    }

    /// The sums of a ball, or with `axes` of a cylinder. `N` is the number that such a shape has.
    pub fn sums<const N: usize>(
        &self,
        call: Call<'_>,
        centres: Points<'_>,
        axes: Option<Points<'_>>,
        probe: Probe,
    ) -> Result<Vec<[f64; N]>> {
        // The ball around a cylinder, with room for the roundings of its axis and of its test.
        let radius = axes.map_or(probe.radius, |_| probe.radius.hypot(probe.reach) * (1.0 + 1e-6));
        call.gather(centres.len(), call.chunks(centres.len()), identity, |job, chunk| {
            let sums = job.array::<[f64; N]>(chunk.len())?;
            let shape = job.upload(1, |_| probe)?.input();
            let axes = axes.map(|axes| job.upload_points(axes.slice(chunk.clone()))).transpose()?;
            let (queries, todo) =
                self.queries(job, Queries::Given(centres), radius.into(), chunk)?;
            let axes = axes.map_or(In::NULL, Array::input);
            let arguments =
                Sums { bvh: self.view, queries, shape, axes, sums: sums.output().cast() };
            // SAFETY: the job's arrays have these rows.
            unsafe { job.launch(todo, arguments) }.map(|()| sums)
        })
    }
}
