//! Indexes in a periodic cell, and the pairs of any index.

use nearfield_core::cloud::pairs::{PAIR_BYTES, admit_pairs};
use nearfield_core::cloud::tiling::{Extent, Tiling};
use nearfield_core::cloud::{self, Radius};

use super::{Cell, CloudIndex, Pairs, check_radius};
use crate::base::{Bounds, Error, Points, Vec3, ensure, memory};
use crate::device::{Device, IndexOptions};

/// Nobody would wait for more images of one point to be counted.
const MAX_IMAGES: f64 = 1e10;

impl CloudIndex {
    /// A cloud that repeats along the vectors of a cell.
    ///
    /// Its queries find images of the points, each with its shift. A radius may exceed the cell, so a
    /// row can hold several images of one point. Those sort by their shifts, and a query that leaves
    /// itself out still finds its own. Tasks and fields refuse such an index.
    pub fn periodic<'a>(
        points: impl Into<Points<'a>>,
        cell: Cell,
        options: IndexOptions,
    ) -> Result<Self, Error> {
        let points = points.into();
        // A back end refuses points that are too far for the cell, and this then says which.
        let built = Self::build(points, Some(cell), options);
        built.map_err(|error| cell.check_points("points", points).err().unwrap_or(error))
    }

    /// The cell that it was built with.
    pub fn cell(&self) -> Option<&Cell> {
        self.cell.as_deref()
    }

    /// Every pair of points within `radius`, as a neighbour list.
    ///
    /// A pair comes once, with `first < second`, or both ways if `full`. In a cell a point is also
    /// paired with its own images; once, with the shift that is lexicographically above zero.
    ///
    /// ```
    /// let cloud = nearfield::CloudIndex::new(&[[0.0, 0.0], [3.0, 4.0], [3.0, 5.0]])?;
    /// let pairs = cloud.pairs(5.0, false)?;
    /// assert_eq!((pairs.first, pairs.second), (vec![0, 1], vec![1, 2]));
    /// # Ok::<(), nearfield::Error>(())
    /// ```
    pub fn pairs(&self, radius: f64, full: bool) -> Result<Pairs, Error> {
        self.check_pairs(radius, full)?;
        Ok(self.placed.pairs(radius, full)?)
    }

    /// Refuses pairs that the size of the cell alone shows to be too many.
    pub(super) fn check_pairs(&self, radius: f64, full: bool) -> Result<(), Error> {
        check_radius(radius)?;
        if let Some(cell) = self.periodic_cell().filter(|_| radius.is_finite()) {
            // Along an open axis, a point may be near no images but its own.
            let power = if cell.lattice.axes == 3 { 2 } else { 1 };
            let images = (self.finite() as f64).powi(power) * cell.images_within(radius);
            let count = images as u128 >> u32::from(!full);
            // A GPU may hold more than the host, but not so many times more.
            admit_pairs((count / 16).saturating_mul(PAIR_BYTES as u128), "at least", count)?;
        }
        self.check_countable(radius.into())
    }

    /// The cell, unless all its axes are open.
    pub(super) fn periodic_cell(&self) -> Option<&Cell> {
        self.cell().filter(|cell| cell.lattice.axes > 0)
    }

    pub(super) fn check_queries(&self, queries: cloud::Queries<'_>) -> Result<(), Error> {
        match (self.periodic_cell(), queries) {
            (Some(cell), cloud::Queries::Given(points)) => cell.check_points("queries", points),
            _ => Ok(()),
        }
    }

    /// For a query that takes all the images within a radius.
    pub(super) fn check_countable(&self, radius: Radius<'_>) -> Result<(), Error> {
        let Some(cell) = self.periodic_cell() else { return Ok(()) };
        let radius = radius.max();
        ensure!(radius.is_finite(), "radius must be finite in a periodic cell");
        ensure!(
            radius <= cell.lattice.limit && cell.images_within(radius) <= MAX_IMAGES,
            "radius {radius:e} is too large for the cell: it holds over {:.0e} images of each point",
            cell.images_within(radius).max(1e8)
        );
        Ok(())
    }

    /// If there is a cell: the points wrapped into it, and an index of those with their images in a
    /// rim around it. A body that the cell cuts is whole there.
    pub(crate) fn tile_with_rim(&self) -> Result<Option<(Vec<Vec3>, Self)>, Error> {
        /// The rim's width, in cells.
        const RIM: f64 = 0.3;
        let Some(cell) = self.periodic_cell().map(|cell| cell.lattice) else { return Ok(None) };
        let tiling = Tiling::new(cell, Extent::of(&cell, self.points()?));
        let tile = tiling.wrap_all(Vec3::as_rows(self.points()?).into(), self.options().pool())?;
        let half = Vec3::from([0.5 + RIM; 3]);
        let mut whole = Vec::new();
        for &point in tile.iter().filter(|point| point.is_finite()) {
            let at = cell.fractions(point) - tiling.centre;
            cell.steps_into(Bounds { min: -half - at, max: half - at }, 0.0).for_each(|steps| {
                memory::push(&mut whole, point + cell.translation(cell.shift(steps)))
            });
        }
        let options = self.options().device(Device::Cpu);
        Ok(Some((tile, Self::with_options(Vec3::as_rows(&whole), options)?)))
    }

    /// For what knows nothing of images.
    pub(crate) fn check_open(&self, what: &str) -> Result<(), Error> {
        ensure!(self.periodic_cell().is_none(), "{what} takes no index with a periodic cell");
        Ok(())
    }
}
