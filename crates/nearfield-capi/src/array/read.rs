//! Points and faces from the caller's arrays.

use nearfield::{Error, MeshError, Points};

use super::{NEARFIELD_FLOAT32, NEARFIELD_FLOAT64, nearfield_array, with_type};
use crate::status::{Failure, NEARFIELD_ERROR_MESH, Outcome, bad_argument};

/// Points, in place if their layout allows it.
pub enum Coordinates<'a> {
    Borrowed(Points<'a>),
    Copied(Vec<[f64; 3]>),
}

impl<'a> Coordinates<'a> {
    pub fn new(array: &'a nearfield_array, name: &str) -> Outcome<Self> {
        array.check_triples(name)?;
        let borrowed = match array.r#type {
            NEARFIELD_FLOAT64 | NEARFIELD_FLOAT32 => array.borrow(),
            _ => None,
        };
        match borrowed {
            Some(points) => Ok(Self::Borrowed(points)),
            None => array.map_rows(name, |_, row| Ok(row)).map(Self::Copied),
        }
    }

    /// Points of so many coordinates. Those that they lack are zeros.
    pub fn padded(array: &'a nearfield_array, name: &str, axes: usize) -> Outcome<Self> {
        match axes {
            3 => Self::new(array, name),
            _ => {
                array.to_rows(name, axes, &format!("n x {axes}, as the cloud is")).map(Self::Copied)
            }
        }
    }

    pub fn len(&self) -> usize {
        self.view().len()
    }

    pub fn view(&self) -> Points<'_> {
        match self {
            Self::Borrowed(points) => *points,
            Self::Copied(rows) => rows.into(),
        }
    }
}

/// A mesh whose faults are told in the caller's numbering.
pub struct MeshArrays<'a> {
    pub vertices: Coordinates<'a>,
    pub faces: Vec<[u32; 3]>,
    pub base: usize,
}

impl<'a> MeshArrays<'a> {
    pub fn new(vertices: &'a nearfield_array, faces: &nearfield_array) -> Outcome<Self> {
        let count = vertices.rows;
        let vertices = Coordinates::new(vertices, "vertices")?;
        faces.check_triples("faces")?;
        let base = faces.base as usize;
        let end = count.min(u32::MAX as usize) as u32;
        let convert = |face: usize, row: [f64; 3]| {
            let corners = row.map(|index| (index - base as f64) as u32);
            let is_wrong =
                |&i: &usize| corners[i] >= end || f64::from(corners[i]) + base as f64 != row[i];
            let Some(wrong) = (0..3).find(is_wrong).map(|i| row[i]) else { return Ok(corners) };
            let fault = match wrong.fract() == 0.0 {
                true => format!("but there are {count} vertices, numbered from {base}"),
                false => "which is no whole number".into(),
            };
            let index = if wrong.abs() < 1e15 { format!("{wrong}") } else { format!("{wrong:e}") };
            let message = format!("face {} names vertex {index}, {fault}", face + base);
            Err(Failure(NEARFIELD_ERROR_MESH, message))
        };
        Ok(Self { vertices, faces: faces.map_rows("faces", convert)?, base })
    }
}

/// Counts the faces and the vertices in an error from `base`.
pub fn renumber(mut error: Error, base: usize) -> Error {
    if let Error::Mesh(MeshError::UnusableVertex { face, vertex }) = &mut error {
        (*face, *vertex) = (*face + base, *vertex + base);
    }
    error
}

impl nearfield_array {
    fn check_triples(&self, name: &str) -> Outcome {
        self.check(name)?;
        match (self.rows, self.columns) {
            (1.., 3) if self.column_stride == 0 => {
                Err(bad_argument(format!("{name} must not have a column_stride of 0")))
            }
            (_, 3) => Ok(()),
            (rows, columns) => {
                let cure = match rows {
                    3 => "; if it is transposed, swap its rows and columns, and their strides",
                    _ => "",
                };
                Err(bad_argument(format!("{name} must be n x 3, not {rows} x {columns}{cure}")))
            }
        }
    }

    /// A view of checked triples of floats or doubles, if they are aligned and run forwards.
    fn borrow(&self) -> Option<Points<'_>> {
        let is_single = self.r#type == NEARFIELD_FLOAT32;
        let strides = [self.row_stride, self.column_stride];
        // SAFETY: the caller vouches that the array lies in one allocation. Only its own numbers
        // are read, and no result is written meanwhile.
        unsafe { Points::from_raw_parts(self.address::<u8>(0, 0), is_single, self.rows, strides) }
    }

    /// A copy of an array, in rows that end in zeros. It must have so many `columns`, which an error
    /// gives as its `shape`.
    pub fn to_rows<const N: usize>(
        self,
        name: &str,
        columns: usize,
        shape: &str,
    ) -> Outcome<Vec<[f64; N]>> {
        self.check(name)?;
        if self.columns != columns {
            let found = format!("{} x {}", self.rows, self.columns);
            return Err(bad_argument(format!("{name} must be {shape}, not {found}")));
        }
        if self.rows > 0 && columns > 1 && self.column_stride == 0 {
            return Err(bad_argument(format!("{name} must not have a column_stride of 0")));
        }
        self.map_rows(name, |_, row| Ok(row))
    }

    /// Converts each row of a checked array of at most `N` columns.
    #[allow(clippy::unnecessary_cast)]
    fn map_rows<T, const N: usize>(
        &self,
        name: &str,
        convert: impl Fn(usize, [f64; N]) -> Outcome<T>,
    ) -> Outcome<Vec<T>> {
        let bytes = self.rows as u128 * size_of::<T>() as u128;
        nearfield::admit_memory(bytes, format_args!("{} {name}", self.rows), "pass fewer")?;
        let mut rows = Vec::with_capacity(self.rows);
        with_type!(self.r#type, Number => for row in 0..self.rows {
            // SAFETY: the caller vouches for each number of the array.
            let read = |column| unsafe { self.address::<Number>(row, column).read_unaligned() };
            let number = |column| if column < self.columns { read(column) as f64 } else { 0.0 };
            rows.push(convert(row, std::array::from_fn(number))?);
        }, _ => unreachable!("the type has been checked"));
        Ok(rows)
    }
}
