//! Clouds in periodic cells, and the shifts of their images.

use std::borrow::Cow;
use std::mem::MaybeUninit;

use nearfield::{Cell, CloudIndex};

use crate::array::{Output, nearfield_array};
use crate::cancel::cancellable;
use crate::cloud::{cloud_points, nearfield_cloud};
use crate::status::{Outcome, answer, bad_argument, create, nearfield_status, required};
use crate::system::{index_options, nearfield_device};

fn cell_of(cell: &nearfield_array, axes: usize, periodic: [bool; 3]) -> Outcome<Cell> {
    let shape = format!("a length, 1 x {axes} lengths or {axes} x {axes} lattice vectors");
    if cell.shape() == [1, 1] {
        let [length] = cell.to_rows::<1>("cell", 1, &shape)?[0];
        let lengths = std::array::from_fn(|axis| if axis < axes { length } else { 0.0 });
        return Ok(Cell::orthorhombic(lengths, periodic)?);
    }
    let rows = cell.to_rows::<3>("cell", axes, &shape)?;
    match rows[..] {
        [lengths] => Ok(Cell::orthorhombic(lengths, periodic)?),
        _ if rows.len() == axes => {
            let vectors = std::array::from_fn(|axis| rows.get(axis).copied().unwrap_or_default());
            Ok(Cell::new(vectors, periodic)?)
        }
        _ => Err(bad_argument(format!("cell must be {shape}, not {} x {axes}", rows.len()))),
    }
}

/// As `nearfield_cloud_new`, for a cloud that repeats. For points of d coordinates, `cell` is one
/// length, 1 x d lengths, or d x d with a lattice vector in each row. `periodic` has d flags for those
/// along which it repeats, or is NULL for all. Points may lie outside the cell.
///
/// Queries then find images. An image is at its point plus the sum of `shift[i]` times vector i, and a
/// row may hold several of one point. With no cell, every shift is zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nearfield_cloud_new_periodic(
    points: nearfield_array,
    cell: nearfield_array,
    periodic: *const bool,
    device: nearfield_device,
    threads: usize,
    out: Option<&mut MaybeUninit<Option<Box<nearfield_cloud>>>>,
) -> nearfield_status {
    create(out, || {
        let options = index_options(device, threads)?;
        let (points, axes) = cloud_points(&points)?;
        // SAFETY: the caller vouches for a flag for each axis, or NULL.
        let repeats = |axis| periodic.is_null() || unsafe { *periodic.cast::<u8>().add(axis) } != 0;
        let cell = cell_of(&cell, axes, std::array::from_fn(|axis| axis < axes && repeats(axis)))?;
        let index = cancellable(|| CloudIndex::periodic(points.view(), cell, options))?;
        Ok(nearfield_cloud { index, axes })
    })
}

/// The space that a cloud's points are in.
#[repr(C)]
pub struct nearfield_cloud_space {
    /// The coordinates of a point: 1, 2 or 3.
    axes: usize,
    /// Whether it was given a cell. If not, the rest is zero.
    has_cell: bool,
    /// Whether it repeats along each vector.
    periodic: [bool; 3],
    /// The lattice vectors, one in each row.
    cell: [[f64; 3]; 3],
}

/// Describes a cloud's space.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_cloud_describe_space(
    cloud: Option<&nearfield_cloud>,
    out: Option<&mut MaybeUninit<nearfield_cloud_space>>,
) -> nearfield_status {
    answer(out, || {
        let cloud = required(cloud, "cloud")?;
        let own = cloud.index.cell();
        let (periodic, cell) = own.map(|own| (own.periodic(), own.vectors())).unwrap_or_default();
        Ok(nearfield_cloud_space { axes: cloud.axes, has_cell: own.is_some(), periodic, cell })
    })
}

/// The shifts of a result's entries. With no cell there are none, and they count as zeros.
pub struct Shifts<'a> {
    pub all: &'a [[i32; 3]],
    pub entries: usize,
    pub axes: usize,
}

impl Shifts<'_> {
    /// Fails if the array's type cannot hold them, so it comes before any other result is written.
    pub fn write(self, output: Output) -> Outcome {
        if !output.is_wanted() {
            return Ok(());
        }
        let numbers = if self.axes == 3 && self.all.len() == self.entries {
            Cow::Borrowed(self.all.as_flattened())
        } else {
            let len = self.entries * self.axes;
            nearfield::admit_memory(4 * len as u128, format_args!("the shifts"), "ask in parts")?;
            let mut numbers = Vec::with_capacity(len);
            numbers.extend(self.all.iter().flat_map(|shift| &shift[..self.axes]));
            numbers.resize(len, 0);
            Cow::Owned(numbers)
        };
        let widen = |(least, most): (i32, i32), &number| (least.min(number), most.max(number));
        let (least, most) = numbers.iter().fold((0, 0), widen);
        output.holding("shift", least.into()..=most.into())?.write_integers(&numbers, i64::from);
        Ok(())
    }
}
