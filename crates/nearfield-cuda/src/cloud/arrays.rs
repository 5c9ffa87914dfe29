//! Queries on a cloud whose points and results stay on the GPU.
//!
//! The caller can allocate the CSR result of a radius search only once the rows are counted, so
//! that has a count pass and a fill pass.

use std::ops::Range;

use nearfield_core::backend::arrays::{
    CloudArrayBackend, CountedPairs, CountedRows, DevicePoints, DeviceQueries, DeviceSlice,
    DeviceStream, Facing, NearestArrays, WithinArrays,
};
use nearfield_core::backend::batch::NeighborBatch;
use nearfield_core::cloud::Radius;
use nearfield_core::cloud::cell::{Cell, Shift};
use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::cancel::poll;
use nearfield_core::runtime::threads::Threads;

use super::CudaCloud;
use super::bvh::SortedPoints;
use super::search::{DeviceTable, Search};
use crate::batches;
use crate::constants::SCAN_TILE;
use crate::driver::{
    Current, DeviceBuffer, Gpu, Output, Result, fitting_chunks, gather, launch, queued,
    queued_chunks, run,
};
use crate::kernels::planes::Rows;
use crate::mesh::surface::lazily;

/// The most rows of a chunk, which bounds the memory for sorting them, and the most entries.
const CHUNK_ROWS: usize = 1 << 23;
const CHUNK_ENTRIES: usize = 1 << 27;
/// For a larger k, a count pass first finds how many neighbours the radius leaves.
const MAX_UNCOUNTED_K: usize = 64;
/// The neighbours are held in our own memory, so a chunk has the usual entries divided by this.
const CHUNK_DIVISOR: usize = 4;

/// Some queries, ready to be searched.
struct Chunk<'a> {
    current: &'a Current,
    search: Search<'a>,
    rows: Range<usize>,
    /// In the order of the rows; none if they are the whole cloud.
    points: Option<&'a DeviceBuffer<Vec3>>,
}

impl CudaCloud {
    /// Builds the BVH over at most `MAX_POINTS` points, on their GPU.
    pub fn from_arrays(points: DevicePoints<'_>, cell: Cell, threads: Threads) -> Result<Self> {
        queued(Gpu::numbered(points.gpu())?, points.stream(), |current| {
            current.check_may_wait()?;
            Self::build(current, &gather(current, points, 0..points.rows())?, cell, threads)
        })
    }

    fn rows_of(&self, queries: DeviceQueries<'_>) -> usize {
        match queries {
            DeviceQueries::Given(points) => points.rows(),
            DeviceQueries::Own { .. } => self.bvh.sorted.len,
        }
    }

    /// Has `answer` queue the work for each chunk of rows with about `k` entries.
    fn in_array_chunks(
        &self,
        queries: DeviceQueries<'_>,
        (k, radius): (usize, f64),
        mut answer: impl FnMut(Chunk<'_>) -> Result<()>,
    ) -> Result<()> {
        let len = self.rows_of(queries);
        let queue = |current: &Current, rows: Range<usize>| {
            let points = match queries {
                DeviceQueries::Given(points) => Some(gather(current, points, rows.clone())?),
                DeviceQueries::Own { .. } if rows.len() == len => None,
                DeviceQueries::Own { .. } => Some(self.bvh.points(current, rows.clone())?),
            };
            let sorted = points
                .as_ref()
                .map(|points| SortedPoints::of_queries(current, points))
                .transpose()?;
            let first_own = matches!(queries, DeviceQueries::Own { exclude_self: true, .. })
                .then_some(rows.start);
            let search = self.search(sorted.as_ref(), radius, first_own);
            answer(Chunk { current, search, rows, points: points.as_ref() })
        };
        let chunk_len = (CHUNK_ENTRIES / k.max(1)).clamp(1, CHUNK_ROWS);
        queued_chunks(self.gpu, queries.stream(), len, chunk_len, queue)
    }

    fn count_into(
        &self,
        queries: DeviceQueries<'_>,
        radius: Radius<'_>,
        counts: &DeviceBuffer<u64>,
    ) -> Result<()> {
        self.in_array_chunks(
            queries,
            (1, radius.max()),
            |Chunk { current, search, rows, .. }| {
                // SAFETY: the counts are borrowed until the work is done.
                search.count_rows(current, (radius, rows.clone()), &unsafe { counts.part(rows) })
            },
        )
    }

    fn with_neighbors(
        &self,
        queries: DeviceQueries<'_>,
        k: usize,
        radius: f64,
        queue: impl Fn(&Current, Rows, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let call = self.gpu.enter_on(queries.stream().handle)?;
        let cloud = self.points_on_gpu(&call)?;
        self.in_array_chunks(queries, (CHUNK_DIVISOR * k, radius), |chunk| {
            let Chunk { current, search, rows, points } = chunk;
            let table = DeviceTable::even(current, rows.len(), k)?;
            let shifts = table.shifts(current, self.tile.is_periodic())?;
            search.fill_with_shifts(current, &table, shifts.as_ref())?;
            let view = Rows {
                cloud: cloud.address,
                queries: points.unwrap_or(&cloud).address,
                distances: table.distance.address,
                indices: table.index.address,
                shifts: shifts.as_ref().map_or(0, DeviceBuffer::address),
                cell: self.tile.tiling.cell,
                k: k as u64,
                count: rows.len() as u64,
            };
            queue(current, view, rows)
        })
    }

    fn each_search(
        &self,
        queries: &SortedQueries,
        radius: f64,
        mut queue: impl FnMut(Search<'_>, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let (parts, first_own) = match queries {
            SortedQueries::Given(parts) => (&parts[..], None),
            SortedQueries::Own { exclude_self } => {
                (std::slice::from_ref(&self.bvh.sorted), exclude_self.then_some(0))
            }
        };
        let mut first = 0;
        for queries in parts.iter().filter(|queries| queries.len > 0) {
            poll();
            let rows = first..first + queries.len;
            first = rows.end;
            queue(self.search(Some(queries), radius, first_own), rows)?;
        }
        Ok(())
    }
}

impl CloudArrayBackend for CudaCloud {
    fn nearest(
        &self,
        queries: DeviceQueries,
        k: usize,
        radius: Radius<'_>,
        out: NearestArrays,
        shift: Option<DeviceSlice<i32>>,
    ) -> Result<()> {
        let len = self.rows_of(queries);
        let distance = Output::new(self.gpu, out.distance, len, k)?;
        let index = Output::new(self.gpu, out.index, len, k)?;
        let count = Output::<u64>::new(self.gpu, out.count, len, 1)?;
        let shift = shift.map(|shift| shifts(self.gpu, shift, len * k)).transpose()?;
        self.in_array_chunks(
            queries,
            (k, radius.max()),
            |Chunk { current, search, rows, .. }| {
                let table = DeviceTable {
                    offsets: None,
                    longest: k,
                    distance: distance.part(rows.clone()),
                    index: index.part(rows.clone()),
                };
                // SAFETY: the shifts are borrowed until the work is done.
                let shift =
                    shift.as_ref().map(|all| unsafe { all.part(rows.start * k..rows.end * k) });
                search.fill_with_shifts(current, &table, shift.as_ref())?;
                if let Radius::Each(radii) = radius {
                    table.trim(current, &radii[rows.clone()], shift.as_ref())?;
                }
                // SAFETY: both arrays have these rows.
                unsafe {
                    launch!(current, arrays::count_entries, rows.len();
                    table.index.address, k as u64, rows.len() as u32, count.address(rows.start))
                }
            },
        )
    }

    unsafe fn neighbors(&self, stream: DeviceStream, batch: &NeighborBatch) -> Result<()> {
        // SAFETY: the caller answers for the arrays.
        queued(self.gpu, stream, |current| unsafe {
            batches::neighbors(current, batch, Some(&self.bvh))
        })
    }

    fn copy_points(&self, stream: DeviceStream, out: DeviceSlice<f64>) -> Result<()> {
        let len = self.bvh.sorted.len;
        // SAFETY: the slice has three numbers for each point.
        let out = unsafe {
            DeviceBuffer::borrowed(self.gpu, out.address(self.gpu.number, 3 * len)?, len)
        };
        queued(self.gpu, stream, |current| out.copy_from(current, &self.points_on_gpu(current)?))
    }

    fn count_within(
        &self,
        queries: DeviceQueries,
        radius: Radius<'_>,
        out: DeviceSlice<i64>,
    ) -> Result<()> {
        let len = self.rows_of(queries);
        self.count_into(queries, radius, &Output::new(self.gpu, out, len, 1)?.part(0..len))
    }

    fn pairs(
        &self,
        stream: DeviceStream,
        radius: f64,
        is_full: bool,
    ) -> Result<Box<dyn CountedPairs + '_>> {
        let count = |current: &Current| super::pairs::Counted::new(current, self, radius, is_full);
        Ok(Box::new(queued(self.gpu, stream, count)?))
    }

    fn within(
        &self,
        queries: DeviceQueries,
        radii: Radius<'_>,
    ) -> Result<Box<dyn CountedRows + '_>> {
        let (gpu, radius) = (self.gpu, radii.max());
        let len = self.rows_of(queries);
        let stream = queries.stream();
        let call = gpu.enter_on(stream.handle)?;
        call.check_may_wait()?;
        let offsets = DeviceBuffer::<u64>::pooled(&call, len + 1)?;
        // SAFETY: the offsets outlive all the work that is queued here.
        let counts = |rows: Range<usize>| unsafe { offsets.part(rows.start + 1..rows.end + 1) };
        let (queries, totals) = queued(gpu, stream, |current| {
            current.set_long(true);
            let queries = match queries {
                DeviceQueries::Own { exclude_self, .. } => SortedQueries::Own { exclude_self },
                DeviceQueries::Given(points) => {
                    let mut parts = Vec::new();
                    fitting_chunks(gpu, len, CHUNK_ROWS, |rows| {
                        let part = SortedPoints::new(current, &gather(current, points, rows)?);
                        part.map(|part| parts.push(part))
                    })?;
                    SortedQueries::Given(parts)
                }
            };
            offsets.clear(current.stream(), 1)?;
            self.each_search(&queries, radius, |search, rows| {
                search.count_rows(current, (radii, rows.clone()), &counts(rows))
            })?;
            Ok((queries, Totals::of(current, &counts(0..len))?))
        })?;
        // This touches none of the caller's arrays, so it runs while the caller allocates.
        totals.accumulate(&call, &counts(0..len))?;
        let Totals { entries, longest, .. } = totals;
        Ok(Box::new(Counted { cloud: self, stream, entries, longest, offsets, radius, queries }))
    }

    fn check_may_wait(&self, stream: DeviceStream) -> Result<()> {
        self.gpu.enter_on(stream.handle)?.check_may_wait()
    }

    fn normals(
        &self,
        queries: DeviceQueries,
        mut k: usize,
        radius: f64,
        facing: Facing<'_>,
        out: DeviceSlice<f64>,
    ) -> Result<()> {
        let normals = Output::<f64>::new(self.gpu, out, self.rows_of(queries), 3)?;
        let is_viewpoint = matches!(facing, Facing::Viewpoint(_));
        let call = self.gpu.enter_on(queries.stream().handle)?;
        let (towards, sides) = match facing {
            Facing::Axis(towards) | Facing::Viewpoint(towards) => (towards, 0),
            Facing::Sides(sides) => {
                let upload =
                    || call.check_may_wait().and_then(|()| DeviceBuffer::from_slice(&call, sides));
                (Vec3::ZERO, lazily(&self.sides, upload)?.address)
            }
        };
        if k > MAX_UNCOUNTED_K
            && radius.is_finite()
            && !self.tile.is_periodic()
            && !call.is_capturing()
        {
            let counts = DeviceBuffer::pooled(&call, self.rows_of(queries))?;
            self.count_into(queries, radius.into(), &counts)?;
            k = Totals::of(&call, &counts)?.longest.clamp(1, k);
        }
        self.with_neighbors(queries, k, radius, |current, view, rows| {
            // SAFETY: there is a normal for each row, and any sides are of all the cloud's points.
            unsafe {
                run!(current, planes::fit_normals, rows.len();
                    view, towards, u32::from(is_viewpoint), sides, normals.address(rows.start))
            }
        })
    }

    fn distance(
        &self,
        points: DevicePoints,
        plane: Option<usize>,
        limit: f64,
        out: DeviceSlice<f64>,
    ) -> Result<()> {
        let distance = Output::<f64>::new(self.gpu, out, points.rows(), 1)?;
        let queries = DeviceQueries::Given(points);
        if let Some(k) = plane {
            // The plane is that of the `k` nearest. The distance is NaN if none is within `limit`.
            return self.with_neighbors(queries, k, f64::INFINITY, |current, view, rows| {
                // SAFETY: there is a distance for each row.
                unsafe {
                    run!(current, planes::plane_distances, rows.len();
                    view, limit, distance.address(rows.start))
                }
            });
        }
        self.in_array_chunks(queries, (1, limit), |Chunk { current, search, rows, .. }| {
            let index = DeviceBuffer::pooled(current, rows.len())?;
            let table =
                DeviceTable { offsets: None, longest: 1, distance: distance.part(rows), index };
            search.fill(current, &table)?;
            let DeviceBuffer { address, len, .. } = table.distance;
            // SAFETY: this is the array's length.
            unsafe { launch!(current, arrays::drop_infinite, len; address, len as u32) }
        })
    }
}

/// A result's column of `len` shifts, which the caller keeps until its work is done.
pub(super) fn shifts(
    gpu: &'static Gpu,
    slice: DeviceSlice<i32>,
    len: usize,
) -> Result<DeviceBuffer<Shift>> {
    // SAFETY: the slice has three numbers for each.
    Ok(unsafe { DeviceBuffer::borrowed(gpu, slice.address(gpu.number, 3 * len)?, len) })
}

/// What the count pass hands to the fill pass.
struct Counted<'a> {
    cloud: &'a CudaCloud,
    stream: DeviceStream,
    entries: usize,
    longest: usize,
    offsets: DeviceBuffer<u64>,
    radius: f64,
    queries: SortedQueries,
}

enum SortedQueries {
    /// Each chunk of them.
    Given(Vec<SortedPoints>),
    Own {
        exclude_self: bool,
    },
}

/// The sum of some counts, and the largest.
pub(crate) struct Totals {
    pub entries: usize,
    pub longest: usize,
    /// `entries` and `longest`, and then the sum of each tile.
    on_gpu: DeviceBuffer<u64>,
}

impl Totals {
    /// Waits for the counts.
    pub fn of(current: &Current, counts: &DeviceBuffer<u64>) -> Result<Self> {
        let tiles = counts.len.div_ceil(SCAN_TILE);
        let on_gpu = DeviceBuffer::<u64>::pooled(current, 2 + tiles)?;
        on_gpu.clear(current.stream(), 2)?;
        // SAFETY: there is a warp and a total for each tile.
        unsafe {
            launch!(current, arrays::sum_counts, 32 * tiles;
                counts.address, counts.len as u64, on_gpu.address)
        }?;
        let mut sizes = [0; 2];
        on_gpu.download(current, &mut sizes)?;
        Ok(Self { entries: sizes[0] as usize, longest: sizes[1] as usize, on_gpu })
    }

    /// Queues an inclusive scan of the same counts, in place.
    pub fn accumulate(&self, current: &Current, counts: &DeviceBuffer<u64>) -> Result<()> {
        let tiles = self.on_gpu.len - 2;
        assert_eq!(tiles, counts.len.div_ceil(SCAN_TILE));
        // SAFETY: as above.
        unsafe {
            launch!(current, arrays::accumulate_counts, 32 * tiles;
                counts.address, counts.len as u64, self.on_gpu.address)
        }
    }
}

impl CountedRows for Counted<'_> {
    fn entries(&self) -> usize {
        self.entries
    }

    fn fill(&self, out: WithinArrays, shift: Option<DeviceSlice<i32>>) -> Result<()> {
        let &Self { cloud, stream, entries, longest, ref offsets, radius, ref queries } = self;
        let starts = Output::<u64>::new(cloud.gpu, out.offsets, offsets.len, 1)?;
        let distance = Output::new(cloud.gpu, out.distance, entries, 1)?;
        let index = Output::new(cloud.gpu, out.index, entries, 1)?;
        let shifts = shift.map(|shift| shifts(cloud.gpu, shift, entries)).transpose()?;
        queued(cloud.gpu, stream, |current| {
            current.set_long(true);
            starts.part(0..offsets.len).copy_from(current, offsets)?;
            let mut first = 0;
            cloud.each_search(queries, radius, |search, rows| {
                let end = match rows.end + 1 == offsets.len {
                    true => entries,
                    false => offsets.value(current, rows.end)? as usize,
                };
                let distance = distance.part(first..end);
                let index = index.part(first..end);
                let offsets = Some(starts.part(rows.start..rows.end + 1));
                // SAFETY: the shifts are borrowed until the work is done.
                let shift = shifts.as_ref().map(|all| unsafe { all.part(first..end) });
                first = end;
                search.fill_with_shifts(
                    current,
                    &DeviceTable { offsets, longest, distance, index },
                    shift.as_ref(),
                )
            })
        })
    }
}
