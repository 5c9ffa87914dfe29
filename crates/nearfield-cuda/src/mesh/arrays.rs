//! Queries on a mesh whose points and results stay on the card.

use nearfield_core::backend::{DeviceError, Search};
use nearfield_core::geometry::Vec3;

use super::rays::flag_inside;
use crate::Cuda;
use crate::driver::arrays::{CardBytes, CardPoints, LentRows};
use crate::driver::gpu::Card;
use crate::driver::memory::DeviceBuffer;
use crate::driver::module::launch;

/// Chunks are this many times those from the host, which are small so that copies overlap.
pub const LONGER: usize = 8;

/// The layout of `Columns` in arrays.cu.
#[repr(C)]
struct Columns([u64; 4]);

/// The distance, point, face, barycentric coordinates and normal of each query.
struct Details<'a> {
    distance: LentRows<'a, f64>,
    face: LentRows<'a, i64>,
    vectors: [LentRows<'a, Vec3>; 3],
}

impl<'a> Details<'a> {
    fn new(card: &Card, len: usize, arrays: [CardBytes<'a>; 5]) -> Result<Self, DeviceError> {
        let [distance, point, face, barycentric, normal] = arrays;
        let vector = |array: CardBytes<'a>| array.rows(card, len, 1);
        Ok(Self {
            distance: distance.rows(card, len, 1)?,
            face: face.rows(card, len, 1)?,
            vectors: [vector(point)?, vector(barycentric)?, vector(normal)?],
        })
    }

    fn starting_at(&self, row: usize) -> Columns {
        let [point, barycentric, normal] = self.vectors.each_ref().map(|rows| rows.address(row));
        Columns([point, self.face.address(row), barycentric, normal])
    }
}

impl Cuda {
    /// Fills a float64 for each point.
    pub fn distance_lent(
        &self,
        points: CardPoints<'_>,
        search: Search,
        distance: CardBytes<'_>,
    ) -> Result<(), DeviceError> {
        let (distance, task) = (distance.rows(self.card, points.len(), 1)?, self.task(search)?);
        points.in_chunks(self.card, LONGER * self.chunk_len, |current, points, rows| {
            task.nearest_into(current, points, &distance.part(rows), None, true)
        })
    }

    /// Fills the columns of the `nearfield` crate's `Closest`, in their order and types.
    pub fn closest_lent(
        &self,
        points: CardPoints<'_>,
        search: Search,
        arrays: [CardBytes<'_>; 7],
    ) -> Result<(), DeviceError> {
        let ([shared @ .., kind, on_boundary], len) = (arrays, points.len());
        let details = Details::new(self.card, len, shared)?;
        let (task, view) = (self.task(search)?, self.surface.with_normals(self.surface.view)?);
        let (kind, on_boundary) =
            (kind.rows::<i8>(self.card, len, 1)?, on_boundary.rows::<u8>(self.card, len, 1)?);
        points.in_chunks(self.card, LONGER * self.chunk_len, |current, points, rows| {
            let (first, faces) = (rows.start, DeviceBuffer::pooled(current, points.len)?);
            let distance = details.distance.part(rows);
            task.nearest_into(current, points, &distance, Some(&faces), true)?;
            // SAFETY: these are the kernel's parameters, and every array has these rows.
            unsafe {
                launch!(current, ARRAYS, c"describe_closest", points.len;
                    view, points.address, faces.address, points.len as u32,
                    details.starting_at(first), kind.address(first), on_boundary.address(first))
            }
        })
    }

    /// Fills a float64 for each point.
    pub fn winding_number_lent(
        &self,
        points: CardPoints<'_>,
        tolerance: f64,
        numbers: CardBytes<'_>,
    ) -> Result<(), DeviceError> {
        let (numbers, task) = (numbers.rows(self.card, points.len(), 1)?, self.numbers(tolerance)?);
        points.in_chunks(self.card, LONGER * self.chunk_len, |current, points, rows| {
            numbers.part(rows).copy_from(current, &task.of(current, points)?)
        })
    }

    /// Fills a byte for each point.
    pub fn contains_lent(
        &self,
        points: CardPoints<'_>,
        inside: CardBytes<'_>,
    ) -> Result<(), DeviceError> {
        let (inside, view) = (inside.rows::<u8>(self.card, points.len(), 1)?, self.interior()?);
        points.in_chunks(self.card, LONGER * self.chunk_len, |current, points, rows| {
            flag_inside(current, view, points, &inside.part(rows))
        })
    }

    /// Fills the columns of the `nearfield` crate's `RayHits`. Both lists have the same length.
    pub fn raycast_lent(
        &self,
        [origins, directions]: [CardPoints<'_>; 2],
        arrays: [CardBytes<'_>; 5],
    ) -> Result<(), DeviceError> {
        let details = Details::new(self.card, origins.len(), arrays)?;
        let view = self.surface.with_normals(self.surface.view)?;
        origins.in_chunks(self.card, LONGER * self.chunk_len, |current, origins, rows| {
            let (first, directions) = (rows.start, directions.rows(current, rows.clone())?);
            let faces =
                self.first_hits(current, [origins, &directions], &details.distance.part(rows))?;
            // SAFETY: these are the kernel's parameters, and every array has these rows.
            unsafe {
                launch!(current, ARRAYS, c"describe_hits", origins.len;
                    view, origins.address, directions.address, faces.address,
                    origins.len as u32, details.starting_at(first))
            }
        })
    }
}
