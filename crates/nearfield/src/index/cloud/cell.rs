//! Periodic cells.

use nearfield_core::cloud::cell;

use crate::base::{Error, Points, Vec3, ensure};

/// The cell of a periodic cloud: three lattice vectors, along any of which the cloud repeats.
///
/// Points and queries may lie anywhere, inside the cell or not. The image of a point with the shift
/// `s` is `(point - query) + cell.translation(s)` from a query.
///
/// ```
/// use nearfield::{Cell, CloudIndex, IndexOptions};
///
/// let cell = Cell::orthorhombic([10.0; 3], [true; 3])?;
/// let cloud = CloudIndex::periodic(&[[0.5, 5.0, 5.0], [9.5, 5.0, 5.0]], cell, IndexOptions::default())?;
/// let pairs = cloud.pairs(2.0, false)?;
/// assert_eq!((pairs.distance, pairs.shift), (vec![1.0], vec![[-1, 0, 0]]));
/// # Ok::<(), nearfield::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    vectors: [[f64; 3]; 3],
    periodic: [bool; 3],
    pub(crate) lattice: cell::Cell,
}

impl Cell {
    /// A cell whose rows are its lattice vectors. That of an axis which is not `periodic` counts for
    /// nothing, and may be zero. A cell that is flat or not finite is an error.
    pub fn new(vectors: [[f64; 3]; 3], periodic: [bool; 3]) -> Result<Self, Error> {
        let rows = vectors.map(Vec3::from);
        ensure!(rows.iter().all(|row| row.is_finite()), "cell must be finite, not {vectors:?}");
        let flat = || {
            Error::Argument(format!(
                "cell is flat: its periodic vectors must be independent, and none of them zero, not {vectors:?}"
            ))
        };
        Ok(Self { vectors, periodic, lattice: cell::Cell::new(rows, periodic).ok_or_else(flat)? })
    }

    /// A box with these lengths along x, y and z.
    pub fn orthorhombic(lengths: [f64; 3], periodic: [bool; 3]) -> Result<Self, Error> {
        ensure!(
            lengths.iter().all(|length| length.is_finite()),
            "cell must be finite, not {lengths:?}"
        );
        ensure!(
            lengths.iter().all(|&length| length >= 0.0),
            "cell must have no negative length, not {lengths:?}"
        );
        let [x, y, z] = lengths;
        Self::new([[x, 0.0, 0.0], [0.0, y, 0.0], [0.0, 0.0, z]], periodic)
    }

    /// The lattice vectors, as they were given.
    pub fn vectors(&self) -> [[f64; 3]; 3] {
        self.vectors
    }

    /// Along which of them the cloud repeats.
    pub fn periodic(&self) -> [bool; 3] {
        self.periodic
    }

    /// The sum of so many of each periodic vector.
    pub fn translation(&self, shift: [i32; 3]) -> [f64; 3] {
        self.lattice.translation(shift).to_array()
    }

    /// Refuses finite points whose shifts would not fit in 32 bits.
    pub(crate) fn check_points(&self, name: &str, points: Points<'_>) -> Result<(), Error> {
        let is_far = |point: Vec3| point.max_abs() > self.lattice.limit && point.is_finite();
        let Some(row) = (0..points.len()).find(|&row| is_far(points.at(row))) else {
            return Ok(());
        };
        let checked = self.lattice.check_magnitude(points.at(row).max_abs());
        checked.map_err(|error| Error::Argument(format!("row {row} of {name}: {error}")))
    }

    /// A lower bound on the images of each point that a ball holds.
    pub(crate) fn images_within(&self, radius: f64) -> f64 {
        let lattice = &self.lattice;
        let inner = (radius - lattice.lengths.iter().sum::<f64>() / 2.0).max(0.0);
        let ball = [1.0, 2.0, std::f64::consts::PI, 4.0 / 3.0 * std::f64::consts::PI];
        // The product of the lengths is at least the volume of a cell.
        let lengths = &lattice.lengths[..lattice.axes as usize];
        lengths.iter().fold(ball[lengths.len()], |count, length| count * inner / length)
    }
}
