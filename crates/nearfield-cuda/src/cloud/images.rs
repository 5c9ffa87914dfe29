//! Queues the kernels of images.cu: searches in a periodic cell, and with a radius for each query.

use bytemuck::Zeroable;
use nearfield_core::backend::DeviceError;
use nearfield_core::cloud::cell::{Cell, Shift};
use nearfield_core::cloud::largest_square;
use nearfield_core::cloud::tiling::{Extent, Tiling};
use nearfield_core::geometry::{Bounds, Vec3};

use super::bvh::{Bvh, SortedPoints};
use super::search::{DeviceTable, Search};
use crate::constants::BLOCK;
use crate::driver::{Current, DeviceBuffer, Result, chunks, launch, run};
use crate::kernels::images::{ImageSearch, TableView};

/// The most warps of a launch, whose threads are numbered in 32 bits.
const MAX_WARPS: usize = 1 << 24;

/// How a cloud lies in its cell.
pub struct Tile {
    pub tiling: Tiling,
    /// If the points are wrapped: the BVH over them, and the points as they were given.
    wrapped: Option<(Bvh, DeviceBuffer<Vec3>)>,
}

impl Tile {
    /// That of a cloud with no cell.
    pub const OPEN: Self = Self { tiling: Tiling::OPEN, wrapped: None };

    /// Waits for the GPU.
    pub fn new(current: &Current, cloud: &SortedPoints, cell: Cell) -> Result<Self> {
        let tiling = Tiling::new(cell, extent(current, cloud, cell)?);
        let wrapped = tiling.is_wrapped().then(|| {
            let (sorted, given) = wrap(current, cloud, &tiling)?;
            Ok::<_, DeviceError>((Bvh::over(current, sorted)?, given))
        });
        Ok(Self { tiling, wrapped: wrapped.transpose()? })
    }

    pub fn is_periodic(&self) -> bool {
        self.tiling.cell.axes > 0
    }

    pub fn memory_bytes(&self) -> usize {
        self.wrapped.as_ref().map_or(0, |(bvh, given)| bvh.memory_bytes() + given.bytes())
    }
}

/// Waits for it. Points that are too far for the cell are refused.
fn extent(current: &Current, points: &SortedPoints, cell: Cell) -> Result<Extent> {
    let on_gpu = DeviceBuffer::<u64>::filled(current, 7, 0)?;
    let blocks = points.len.div_ceil(BLOCK).clamp(1, 4 * current.gpu.info.processors as usize);
    // SAFETY: the points have this length, and there are seven numbers.
    unsafe {
        launch!(current, images::measure_extent, blocks => BLOCK;
            cell, points.points.address, points.len as u32, on_gpu.address)
    }?;
    let number = |bits: u64| f64::from_bits(if bits >> 63 == 1 { bits ^ 1 << 63 } else { !bits });
    let numbers: Vec<f64> = on_gpu.read(current)?.into_iter().map(number).collect();
    let vector = |first: usize| Vec3::new(numbers[first], numbers[first + 1], numbers[first + 2]);
    cell.check_magnitude(numbers[6])?;
    Ok(Extent { fractions: Bounds { min: -vector(0), max: vector(3) }, magnitude: numbers[6] })
}

/// The points wrapped and sorted, and as they were given.
fn wrap(
    current: &Current,
    points: &SortedPoints,
    tiling: &Tiling,
) -> Result<(SortedPoints, DeviceBuffer<Vec3>)> {
    let given = DeviceBuffer::pooled(current, points.len)?;
    let wrapped = DeviceBuffer::pooled(current, points.len)?;
    let copies = DeviceBuffer::<u32>::pooled(current, points.len)?;
    // SAFETY: all four have this length.
    unsafe {
        launch!(current, images::wrap_points, points.len;
            *tiling, points.points.address, points.len as u32, given.address, wrapped.address, copies.address)
    }?;
    let sorted = SortedPoints::new(current, &wrapped)?;
    if sorted.has_duplicates {
        // SAFETY: as above.
        unsafe {
            launch!(current, images::set_copies, sorted.len; sorted.points.address, sorted.len as u32, copies.address)
        }?;
    }
    Ok((sorted, given))
}

/// The largest square of each radius, on the GPU.
pub fn limits_sq(current: &Current, radii: &[f64]) -> Result<DeviceBuffer<f64>> {
    current.check_may_wait()?;
    let limits_sq: Vec<f64> = radii.iter().map(|&radius| largest_square(radius)).collect();
    DeviceBuffer::from_slice(current, &limits_sq)
}

impl DeviceTable {
    pub(super) fn view(&self, shift: Option<&DeviceBuffer<Shift>>) -> TableView {
        TableView {
            offsets: self.offsets.as_ref().map_or(0, |offsets| offsets.address),
            distance: self.distance.address,
            index: self.index.address,
            shift: shift.map_or(0, |shift| shift.address),
            longest: self.longest as u64,
        }
    }

    /// Makes the entries beyond each even row's own radius missing.
    pub(super) fn trim(
        &self,
        current: &Current,
        radii: &[f64],
        shift: Option<&DeviceBuffer<Shift>>,
    ) -> Result<()> {
        assert_eq!(self.index.len, radii.len() * self.longest);
        let limits_sq = limits_sq(current, radii)?;
        chunks(self.index.len, 32 * MAX_WARPS).try_for_each(|entries| {
            // SAFETY: these entries are the table's, and each row has a limit.
            unsafe {
                launch!(current, images::trim_rows, entries.len();
                    self.view(shift), limits_sq.address, entries.start as u64, entries.len() as u32)
            }
        })
    }
}

/// Sorts the `rows` of a table: by index if they are pairs with a `first`, and else by distance.
///
/// # Safety
/// The arrays must have these rows, with shifts. Any `limits` have one for each.
pub unsafe fn sort_rows(
    current: &Current,
    table: TableView,
    rows: usize,
    [first, limits]: [u64; 2],
) -> Result<()> {
    // SAFETY: the caller answers for the arrays.
    chunks(rows, MAX_WARPS).try_for_each(|rows| unsafe {
        run!(current, images::sort_rows, 32 * rows.len();
            table, rows.start as u32, rows.len() as u32, first, limits)
    })
}

/// A search whose queries are wrapped into the tile.
pub struct Wrapped<'a> {
    /// The same search of the tile alone.
    plain: Search<'a>,
    pub view: ImageSearch,
}

impl<'a> Search<'a> {
    pub(super) fn wrapped<R>(
        &self,
        current: &Current,
        work: impl FnOnce(Wrapped<'_>) -> Result<R>,
    ) -> Result<R> {
        let open = Tile::OPEN;
        let Tile { tiling, wrapped } = self.tile.unwrap_or(&open);
        let bvh = wrapped.as_ref().map_or(self.bvh, |wrapped| &wrapped.0);
        let given_points = wrapped.as_ref().map_or(0, |wrapped| wrapped.1.address);
        let is_own = std::ptr::eq(self.queries, &self.bvh.sorted);
        let moved = (!is_own && self.tile.is_some()).then(|| {
            extent(current, self.queries, tiling.cell)
                .and_then(|_| wrap(current, self.queries, tiling))
        });
        let moved = moved.transpose()?;
        let (queries, given_queries) = match &moved {
            Some((sorted, given)) => (sorted, given.address),
            None if is_own => (&bvh.sorted, given_points),
            None => (self.queries, 0),
        };
        let view = ImageSearch {
            tiling: *tiling,
            queries: queries.points.address,
            given_points,
            given_queries,
            radius: self.radius.abs(),
            limit_sq: largest_square(self.radius),
            len: queries.len as u32,
            stride: 1,
            first_own: self.first_own.unwrap_or(0) as u32,
            excludes_self: self.first_own.is_some().into(),
            ..ImageSearch::zeroed()
        };
        work(Wrapped { plain: Search::new(bvh, Some(queries), self.radius, self.first_own), view })
    }

    /// Counts the images within the search's radius, or within each row's own.
    pub(super) fn count_images(
        &self,
        current: &Current,
        radii: Option<&[f64]>,
        counts: &DeviceBuffer<u64>,
    ) -> Result<()> {
        assert!(counts.len == self.queries.len && radii.is_none_or(|all| all.len() == counts.len));
        let limits = radii.map(|radii| limits_sq(current, radii)).transpose()?;
        let limits_address = limits.as_ref().map_or(0, |limits| limits.address);
        self.wrapped(current, |search| {
            let view =
                ImageSearch { limits: limits_address, counts: counts.address, ..search.view };
            // SAFETY: each query has a count, and any limit.
            unsafe { run!(current, images::count_images, counts.len; search.bvh().view, view) }
        })
    }

    /// Fills a table with the nearest images. The tile's own answer bounds each row.
    pub(super) fn fill_images(
        &self,
        current: &Current,
        table: &DeviceTable,
        shift: Option<&DeviceBuffer<Shift>>,
    ) -> Result<()> {
        let spare = table.shifts(current, shift.is_none())?;
        let len = self.queries.len;
        let limits = DeviceBuffer::<f64>::pooled(current, len)?;
        self.wrapped(current, |search| {
            search.plain.fill(current, table)?;
            if search.bvh().sorted.finite == 0 {
                return Ok(());
            }
            let table = table.view(shift.or(spare.as_ref()));
            let view = ImageSearch { limits: limits.address, table, ..search.view };
            // SAFETY: each query has a row with shifts, and a limit.
            unsafe {
                launch!(current, images::bound_rows, len; view)?;
                run!(current, images::list_nearest, len; search.bvh().view, view)?;
                sort_rows(current, table, len, [0, limits.address])
            }
        })
    }
}

impl Wrapped<'_> {
    /// That of the tile.
    pub fn bvh(&self) -> &Bvh {
        self.plain.bvh
    }
}
