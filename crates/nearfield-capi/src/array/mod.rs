//! The caller's arrays.

mod read;
mod write;

use std::ffi::c_void;

pub use read::{Coordinates, MeshArrays, renumber};
pub use write::{Output, Results};

use crate::status::{Outcome, bad_argument};

/// The type of an array's numbers.
pub type nearfield_type = i32;
/// `double`
pub const NEARFIELD_FLOAT64: nearfield_type = 1;
/// `float`
pub const NEARFIELD_FLOAT32: nearfield_type = 2;
/// `int8_t`
pub const NEARFIELD_INT8: nearfield_type = 3;
/// `uint8_t`, and `bool` as a result
pub const NEARFIELD_UINT8: nearfield_type = 4;
/// `int16_t`
pub const NEARFIELD_INT16: nearfield_type = 5;
/// `uint16_t`
pub const NEARFIELD_UINT16: nearfield_type = 6;
/// `int32_t`
pub const NEARFIELD_INT32: nearfield_type = 7;
/// `uint32_t`
pub const NEARFIELD_UINT32: nearfield_type = 8;
/// `int64_t`
pub const NEARFIELD_INT64: nearfield_type = 9;
/// `uint64_t`
pub const NEARFIELD_UINT64: nearfield_type = 10;
/// `const char *`, for a file's attributes alone
pub const NEARFIELD_TEXT: nearfield_type = 11;

/// A matrix in the caller's memory, which is used during a call and never kept.
///
/// Inputs may have any type, and are only read. Aligned floats and doubles with no negative stride
/// are read in place. A result may have any type that holds its values: lengths need a float or a
/// double, and an index that can be missing needs a sign unless `base` is 1.
//
// Only C makes these, and vouches for the memory that they describe.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct nearfield_array {
    /// The first number of the first row.
    data: *mut c_void,
    /// The type of the numbers.
    r#type: nearfield_type,
    /// 0 or 1: where the indices in this array count from. A missing index is `base - 1`.
    base: i32,
    /// One for each point, face or ray.
    rows: usize,
    /// 3 for points and faces, and 1 for a list.
    columns: usize,
    /// The bytes from a number to that of the next row.
    row_stride: isize,
    /// The bytes from a number to that of the next column.
    column_stride: isize,
}

// SAFETY: threads only read an array, or write different numbers of an `Output`.
unsafe impl Sync for nearfield_array {}

/// Describes numbers that lie row after row, as in `double points[n][3]`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nearfield_rows(
    data: *const c_void,
    r#type: nearfield_type,
    rows: usize,
    columns: usize,
) -> nearfield_array {
    let size = size_of_type(r#type).unwrap_or(0) as isize;
    let row_stride = size.saturating_mul(columns as isize);
    let data = data.cast_mut();
    nearfield_array { data, r#type, base: 0, rows, columns, row_stride, column_stride: size }
}

/// Describes numbers that lie column after column, as in Fortran and MATLAB.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nearfield_columns(
    data: *const c_void,
    r#type: nearfield_type,
    rows: usize,
    columns: usize,
) -> nearfield_array {
    // SAFETY: the caller vouches for the same numbers, in another order.
    let by_row = unsafe { nearfield_rows(data, r#type, rows, columns) };
    let size = by_row.column_stride;
    let column_stride = size.saturating_mul(rows as isize);
    nearfield_array { row_stride: size, column_stride, ..by_row }
}

/// Evaluates `$known` with `$number` as the Rust type of a code, or else `$unknown`.
macro_rules! with_type {
    ($code:expr, $number:ident => $known:expr, _ => $unknown:expr) => {
        with_type!($code, $number, $known, $unknown;
            NEARFIELD_FLOAT64 f64, NEARFIELD_FLOAT32 f32, NEARFIELD_INT8 i8, NEARFIELD_UINT8 u8,
            NEARFIELD_INT16 i16, NEARFIELD_UINT16 u16, NEARFIELD_INT32 i32, NEARFIELD_UINT32 u32,
            NEARFIELD_INT64 i64, NEARFIELD_UINT64 u64)
    };
    ($code:expr, $number:ident, $known:expr, $unknown:expr; $($name:ident $type:ty),+) => {
        match $code {
            $($crate::array::$name => {
                type $number = $type;
                $known
            })+
            _ => $unknown,
        }
    };
}
use with_type;

fn size_of_type(code: nearfield_type) -> Option<usize> {
    with_type!(code, Number => Some(size_of::<Number>()), _ => None)
}

impl nearfield_array {
    /// `NEARFIELD_NO_ARRAY`.
    pub(crate) const ABSENT: Self = Self {
        data: std::ptr::null_mut(),
        r#type: 0,
        base: 0,
        rows: 0,
        columns: 0,
        row_stride: 0,
        column_stride: 0,
    };

    /// Its rows and its columns.
    pub fn shape(&self) -> [usize; 2] {
        [self.rows, self.columns]
    }

    /// Where its indices count from.
    pub fn base(&self) -> usize {
        usize::from(self.base == 1)
    }

    /// Whether this is `NEARFIELD_NO_ARRAY`.
    pub fn is_absent(&self) -> bool {
        self.r#type == 0 && self.data.is_null()
    }

    /// Refuses what cannot describe memory, and gives the bytes of a number.
    fn check(&self, name: &str) -> Outcome<usize> {
        let refuse = |fault: String| Err(bad_argument(format!("{name} {fault}")));
        let Some(size) = size_of_type(self.r#type) else {
            return refuse(match self.is_absent() {
                true => "must be given".into(),
                false => format!("must have a type of numbers, not {}", self.r#type),
            });
        };
        let reach =
            |len: usize, stride: isize| len.saturating_sub(1).saturating_mul(stride.unsigned_abs());
        let span = reach(self.rows, self.row_stride)
            .saturating_add(reach(self.columns, self.column_stride))
            .saturating_add(size);
        match self.base {
            _ if span.max(self.rows) > isize::MAX as usize => refuse("cannot fit in memory".into()),
            _ if self.data.is_null() && self.rows > 0 => refuse("must not have NULL data".into()),
            0 | 1 => Ok(size),
            base => refuse(format!("must have a base of 0 or 1, not {base}")),
        }
    }

    #[inline(always)]
    fn address<T>(&self, row: usize, column: usize) -> *mut T {
        let offset = row as isize * self.row_stride + column as isize * self.column_stride;
        self.data.wrapping_byte_offset(offset).cast()
    }
}
