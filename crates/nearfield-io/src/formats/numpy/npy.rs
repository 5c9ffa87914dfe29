//! Reads the one array of an NPY file as a cloud.

use super::array::Array;
use super::grids;
use super::header::Header;
use super::literal::tuple;
use super::table::{Table, find_axes, point_layout};
use crate::error::{Fault, Result};
use crate::formats::{MAX_COLUMNS, OpenCloud};
use crate::grid;
use crate::input::Input;
use crate::metadata::Metadata;

pub(super) fn open(input: Input) -> Result<OpenCloud> {
    let path = input.path().to_owned();
    let (mut file, length) = input.into_file()?;
    let header = Header::of_file(&mut file)?;
    if grids::is_npy_grid(&header, &path) {
        return Err(grid::refusal("a grid"));
    }
    let layout = point_layout(&header).ok_or_else(|| no_points("the array", &header))?;
    let mut table = Table::default();
    table.notes.warnings.extend(header.check_length(length)?);
    table.notes.warnings.extend(grids::grid_warning(&header, &path));
    table.add_points(Array::new(file.into(), 0, &header, layout), &header)?;
    Ok(table.open(Metadata::default()))
}

/// Says why an array has no [`point_layout`].
pub(super) fn no_points(subject: &str, header: &Header) -> Fault {
    let shape = tuple(&header.shape);
    let cause = match (header.dtype.plain(), &header.shape[..]) {
        _ if header.holds_objects() => {
            "holds Python objects, which are not read; save it with a numeric dtype".into()
        }
        (None, _) if find_axes(&header.dtype.fields).is_none() => {
            "has no numeric fields x, y and z".into()
        }
        (None, _) => format!("has the shape {shape}, and points with fields need (n,) or (h, w)"),
        (Some(element), _) if !element.is_real() => {
            "holds neither integers nor floats of up to 64 bits".into()
        }
        (_, &[_, columns]) if columns >= MAX_COLUMNS as u64 => {
            format!("has the shape {shape}, with too many columns; points are rows, as in (n, 3)")
        }
        _ => format!("has the shape {shape}, and points need (n, 3), (n, k > 3) or (h, w, 3)"),
    };
    Fault::unsupported(format!("{subject} {cause}"))
}
