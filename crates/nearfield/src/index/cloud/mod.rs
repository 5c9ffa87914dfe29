//! The index over a point cloud.

mod cell;
mod farthest;
mod gpu_arrays;
mod part;
mod periodic;
mod planes;
mod radius;

use std::ops::Range;
use std::sync::OnceLock;

use nearfield_core::cloud::Queries::Given;
use nearfield_core::cloud::{self, MAX_POINTS, NO_POINT, Rows, Table};
use nearfield_core::runtime::memory::{collect_large, large_zeroed};
use nearfield_core::runtime::parallel::*;

pub use cell::Cell;
pub use nearfield_core::cloud::pairs::Pairs;
pub(crate) use part::{PART_ENTRIES, Part, part_len};
pub use radius::Radius;

use crate::base::memory::within_memory;
use crate::base::{
    Bounds, Error, Points, Vec3, bounds_of, check_count, check_not_negative, debug_summary, memory,
};
use crate::device::{Device, ENTRY_BYTES, IndexOptions, PlacedCloud};

/// The working memory for each query: its count, and its place in the sorted batch.
const QUERY_BYTES: u128 = 24;

/// The points whose neighbours are wanted. Whatever converts into [`Points`] converts into this.
#[derive(Clone, Copy, Debug)]
pub struct Queries<'a>(pub(super) cloud::Queries<'a>);

impl Queries<'static> {
    /// Each point of the cloud, in its order. This is faster than passing the points again.
    pub const OWN: Self = Self(cloud::Queries::Own { exclude_self: false });

    /// As [`Queries::OWN`], but row `i` leaves out point `i`. Other points at its place stay.
    pub const OWN_EXCLUDING_SELF: Self = Self(cloud::Queries::Own { exclude_self: true });
}

impl<'a, T: Into<Points<'a>>> From<T> for Queries<'a> {
    fn from(points: T) -> Self {
        Self(cloud::Queries::Given(points.into()))
    }
}

/// The `k` nearest points of each query, row after row.
///
/// A row is sorted by distance and then by index. Missing entries end it, with index -1 and an
/// infinite distance.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Nearest {
    /// The entries of a row.
    pub k: usize,
    /// The distances, which are not squared.
    pub distance: Vec<f64>,
    /// The points' places in the cloud.
    pub index: Vec<i64>,
    /// For each row, the entries that are not missing.
    pub count: Vec<u64>,
    /// The lattice vectors from each point to the image that was found. Empty with no cell.
    pub shift: Vec<[i32; 3]>,
}

impl Nearest {
    /// Where `distance` and `index` hold the points that a query found.
    pub fn row(&self, query: usize) -> Range<usize> {
        query * self.k..query * self.k + self.count[query] as usize
    }
}

/// All the points within a radius of each query, in compressed sparse row (CSR) form.
///
/// A row is sorted by distance and then by index.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Within {
    /// Where each row starts, and then where the last one ends.
    pub offsets: Vec<u64>,
    /// The distances, which are not squared.
    pub distance: Vec<f64>,
    /// The points' places in the cloud.
    pub index: Vec<i64>,
    /// The lattice vectors from each point to the image that was found. Empty with no cell.
    pub shift: Vec<[i32; 3]>,
}

impl Within {
    /// Where `distance` and `index` hold the points that a query found.
    pub fn row(&self, query: usize) -> Range<usize> {
        self.offsets[query] as usize..self.offsets[query + 1] as usize
    }
}

/// A BVH over a point cloud for kNN and radius search, built once for any number of queries from
/// any number of threads.
///
/// Rows are sorted by distance, and then by index. A radius is inclusive. A point that is not
/// finite is never found and shifts no index, and such a query finds nothing.
///
/// ```
/// use nearfield::{CloudIndex, Queries};
///
/// let cloud = CloudIndex::new(&[[0.0, 0.0, 0.0], [3.0, 4.0, 0.0], [3.0, 4.0, 1.0]])?;
/// assert_eq!(cloud.nearest(&[[3.0, 4.0, 3.0]], 2, None)?.index, [2, 1]);
/// assert_eq!(cloud.count_within(Queries::OWN_EXCLUDING_SELF, 5.0)?, [1, 2, 1]);
/// # Ok::<(), nearfield::Error>(())
/// ```
pub struct CloudIndex {
    placed: PlacedCloud,
    cell: Option<Box<Cell>>,
    /// The cloud in its own order, once a query has needed it.
    points: OnceLock<Vec<Vec3>>,
    bounds: OnceLock<Bounds>,
    /// The side of each point's surface, once normals have needed it.
    pub(crate) sides: OnceLock<Vec<[i8; 3]>>,
}

impl CloudIndex {
    /// Prepares a cloud, which may be empty. The array is not kept.
    pub fn new<'a>(points: impl Into<Points<'a>>) -> Result<Self, Error> {
        Self::with_options(points, IndexOptions::default())
    }

    /// As [`CloudIndex::new`]. A device that is named and cannot be used is an error.
    pub fn with_options<'a>(
        points: impl Into<Points<'a>>,
        options: IndexOptions,
    ) -> Result<Self, Error> {
        Self::build(points.into(), None, options)
    }

    fn build(points: Points<'_>, cell: Option<Cell>, options: IndexOptions) -> Result<Self, Error> {
        let len = check_len(points.len())?;
        let what = format_args!("the tables for {len} points");
        memory::admit(len as u128 * 48, what, "index them in parts")?;
        Ok(Self::from_placed(PlacedCloud::new(points, lattice_of(cell), options)?, cell))
    }

    fn from_placed(placed: PlacedCloud, cell: Option<Cell>) -> Self {
        let cell = cell.map(Box::new);
        Self {
            placed,
            cell,
            points: OnceLock::new(),
            bounds: OnceLock::new(),
            sides: OnceLock::new(),
        }
    }

    /// kNN search: the `k` nearest points of each query, of those within `radius` if there is one.
    pub fn nearest<'a>(
        &self,
        queries: impl Into<Queries<'a>>,
        k: usize,
        radius: Option<f64>,
    ) -> Result<Nearest, Error> {
        self.nearest_within(queries, k, radius.unwrap_or(f64::INFINITY))
    }

    /// The same with any [`Radius`], such as one for each query.
    pub fn nearest_within<'a>(
        &self,
        queries: impl Into<Queries<'a>>,
        k: usize,
        radius: impl Into<Radius<'a>>,
    ) -> Result<Nearest, Error> {
        self.nearest_rows(queries.into().0, k, radius.into())
    }

    #[inline]
    fn nearest_rows(
        &self,
        queries: cloud::Queries<'_>,
        k: usize,
        radius: Radius<'_>,
    ) -> Result<Nearest, Error> {
        let rows = queries.len(self.len());
        let radii = radius.check(rows)?;
        let radius = radii.max();
        self.check_queries(queries)?;
        memory::admit(
            (rows as u128 * check_k(k)? as u128)
                .saturating_mul(self.entry_bytes())
                .saturating_add(rows as u128 * QUERY_BYTES),
            format_args!("{k} neighbours for each of {rows} queries"),
            "ask in parts, or count them instead with count_within",
        )?;
        let (mut distance, mut index, mut shift) = self.entries(rows * k)?;
        let table =
            &mut Table::new(Rows::Even(k), &mut distance, &mut index).with_shifts(&mut shift);
        self.placed.fill_images(queries, radius, table)?;
        if let cloud::Radius::Each(radii) = radii {
            for (row, &radius) in radii.iter().enumerate() {
                let kept = distance[row * k..][..k].partition_point(|&distance| distance <= radius);
                let beyond = row * k + kept..(row + 1) * k;
                distance[beyond.clone()].fill(f64::INFINITY);
                index[beyond.clone()].fill(NO_POINT);
                shift.get_mut(beyond).unwrap_or_default().fill([0; 3]);
            }
        }

        let found = |row: &[i64]| match row[k - 1] {
            NO_POINT => row.partition_point(|&index| index != NO_POINT) as u64,
            _ => k as u64,
        };
        // If every finite query fills its row, count from the queries, which are less to read.
        let is_full = matches!(radii, cloud::Radius::Same(f64::INFINITY)) && k < self.finite();
        let count = match (rows, queries) {
            (0..4096, _) => index.chunks(k).map(found).collect(),
            (_, Given(points)) if is_full && k > 3 => {
                let count = |row| if points.at(row).is_finite() { k as u64 } else { 0 };
                self.options().pool().run(|| collect_large((0..rows).into_par_iter().map(count)))?
            }
            _ => self.options().pool().run(|| collect_large(index.par_chunks(k).map(found)))?,
        };
        Ok(Nearest { k, distance, index, count, shift })
    }

    /// Radius search: all the points within `radius` of each query, however many, in CSR form.
    pub fn within<'a>(
        &self,
        queries: impl Into<Queries<'a>>,
        radius: impl Into<Radius<'a>>,
    ) -> Result<Within, Error> {
        let (queries, radius) = (queries.into(), radius.into());
        let mut offsets = self.count_within(queries, radius)?;
        // A row's nearest points are those within its own radius, so the largest serves all.
        let radius = radius.check(offsets.len())?.max();
        let pairs: u128 = offsets.iter().map(|&count| u128::from(count)).sum();
        memory::admit(
            pairs * self.entry_bytes() + offsets.len() as u128 * QUERY_BYTES,
            format_args!("the {pairs} pairs within a radius of {radius}"),
            "count them instead with count_within, or ask in parts",
        )?;
        offsets.reserve_exact(1);
        offsets.push(0);
        offsets.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));

        let (mut distance, mut index, mut shift) = self.entries(pairs as usize)?;
        let table = Table::new(Rows::Ragged(&offsets), &mut distance, &mut index);
        self.placed.fill_images(queries.0, radius, &mut table.with_shifts(&mut shift))?;
        Ok(Within { offsets, distance, index, shift })
    }

    /// The number of points within `radius` of each query.
    pub fn count_within<'a>(
        &self,
        queries: impl Into<Queries<'a>>,
        radius: impl Into<Radius<'a>>,
    ) -> Result<Vec<u64>, Error> {
        let queries = queries.into().0;
        let rows = queries.len(self.len());
        let radius = radius.into().check(rows)?;
        self.check_queries(queries).and(self.check_countable(radius))?;
        let what = format_args!("the counts of {rows} queries");
        memory::admit(rows as u128 * QUERY_BYTES, what, "ask in parts")?;
        Ok(self.placed.count_images(queries, radius)?)
    }

    /// The number of points, those that are not finite included.
    pub fn len(&self) -> usize {
        self.placed.len
    }

    /// Whether the cloud has no point.
    pub fn is_empty(&self) -> bool {
        self.placed.len == 0
    }

    /// The device that answered the latest query, or that will answer a small first one: never
    /// [`Device::Auto`].
    pub fn device(&self) -> Device {
        self.placed.placement.device()
    }

    /// The bytes that the index holds. The first query that fits planes adds a copy of the points.
    pub fn memory_bytes(&self) -> usize {
        let copy = self.points.get().map_or(0, |points| size_of_val(points.as_slice()));
        let sides = self.sides.get().map_or(0, |sides| size_of_val(sides.as_slice()));
        self.placed.placement.primary.memory_bytes() + copy + sides
    }

    /// The options that it was built with.
    pub fn options(&self) -> IndexOptions {
        self.placed.placement.options
    }

    /// A copy of the cloud, in its order. A point that is not finite may come back as another
    /// non-finite point.
    pub fn to_points(&self) -> Result<Vec<[f64; 3]>, Error> {
        let points = self.copy_of_points()?;
        Ok(points.into_iter().map(Vec3::to_array).collect())
    }

    /// The bounding box of the finite points.
    pub(crate) fn bounds(&self) -> Result<Bounds, Error> {
        let points = Vec3::as_rows(self.points()?);
        Ok(*self.bounds.get_or_init(|| bounds_of(points.into())))
    }

    /// The number of finite points.
    pub(crate) fn finite(&self) -> usize {
        self.placed.placement.primary.finite()
    }

    pub(crate) fn backend(&self) -> &PlacedCloud {
        &self.placed
    }

    /// The cloud in its own order. It is fetched outside the `OnceLock`, as a child that is
    /// forked meanwhile would wait on that for ever.
    pub(crate) fn points(&self) -> Result<&[Vec3], Error> {
        if let Some(points) = self.points.get() {
            return Ok(points);
        }
        let points = self.copy_of_points()?;
        Ok(self.points.get_or_init(|| points))
    }

    fn entry_bytes(&self) -> u128 {
        ENTRY_BYTES + if self.cell.is_some() { size_of::<[i32; 3]>() as u128 } else { 0 }
    }

    /// The distances, the indices and any shifts of a result.
    #[inline]
    fn entries(&self, len: usize) -> Result<Entries, Error> {
        let shifts = || if self.cell.is_some() { large_zeroed(len) } else { Vec::new() };
        within_memory(|| Ok((large_zeroed(len), large_zeroed(len), shifts())))
    }

    fn copy_of_points(&self) -> Result<Vec<Vec3>, Error> {
        memory::admit(self.len() as u128 * 24, format_args!("{} points", self.len()), "free some")?;
        within_memory(|| Ok(self.placed.placement.primary.points()?.into_owned()))
    }
}

type Entries = (Vec<f64>, Vec<i64>, Vec<[i32; 3]>);

fn lattice_of(cell: Option<Cell>) -> cloud::cell::Cell {
    cell.map_or(cloud::cell::Cell::OPEN, |cell| cell.lattice)
}

pub(crate) fn check_len(len: usize) -> Result<usize, Error> {
    check_count("points", len, 0..=MAX_POINTS as u64).map(|()| len)
}

pub(crate) fn check_k(k: usize) -> Result<usize, Error> {
    check_count("k", k, 1..=u64::MAX).map(|()| k)
}

pub(crate) fn check_radius(radius: f64) -> Result<f64, Error> {
    check_not_negative("radius", Some(radius)).map(|()| radius)
}

debug_summary!(CloudIndex, |cloud| device: cloud.device(), len: cloud.len());
