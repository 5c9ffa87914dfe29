//! Finds the columns of x, y and z.

use super::cells::Separator;
use super::sample::Table;
use super::{names, numbers};
use crate::error::{Fault, Place, Result};
use crate::options::TextOptions;
use crate::token::excerpt;

/// The column that the user has given to an option, by name or by number.
pub(super) fn position(
    table: &Table,
    names: &[String],
    wanted: &str,
    option: &str,
) -> Result<usize> {
    let numbered = wanted.parse().ok().filter(|number| (1..=names.len()).contains(number));
    let found = numbered
        .map(|number: usize| number - 1)
        .or_else(|| names.iter().position(|name| name == wanted))
        .or_else(|| names.iter().position(|name| name.to_lowercase() == wanted.to_lowercase()));
    found.ok_or_else(|| {
        let header = table.header.as_ref().map(|header| excerpt(&header.line.text));
        Fault::content(format!(
            "{option} asks for {}, but the file has columns 1 to {} and {}",
            excerpt(wanted),
            names.len(),
            header.map_or("no header".into(), |text| format!("the header {text}"))
        ))
    })
}

/// The columns that the user has given as x, y and z.
pub(super) fn given(
    table: &Table,
    names: &[String],
    columns: &[String; 3],
    options: &TextOptions,
) -> Result<[usize; 3]> {
    let option = options.spell("columns");
    let find = |wanted: &String| position(table, names, wanted, &option);
    match [find(&columns[0])?, find(&columns[1])?, find(&columns[2])?] {
        [x, y, z] if x == y || y == z || z == x => {
            Err(Fault::content(format!("{option} needs three different columns")))
        }
        axes => Ok(axes),
    }
}

/// The columns that the header names, or without one the first three that hold numbers.
pub(super) fn choose(table: &Table, names: &[String], options: &TextOptions) -> Result<[usize; 3]> {
    if let Some(header) = &table.header {
        return match names::find_axes(names) {
            [Some(x), Some(y), Some(z)] => Ok([x, y, z]),
            [None | Some(0), None | Some(1), None | Some(2)]
                if names.len() == 3 && table.data.first().is_some_and(|row| row.numbers == 3) =>
            {
                Ok([0, 1, 2])
            }
            found => {
                let axis = ["x", "y", "z"][found.iter().position(Option::is_none).unwrap_or(0)];
                let cause = format!(
                    "the header names no {axis} column, or several; {} says which are x, y and z",
                    options.spell("columns")
                );
                Err(Place::Line(header.line.number).fault(cause))
            }
        };
    }
    // Only labels in front are passed over: a gap after the first number is a damaged coordinate.
    let x = (0..names.len())
        .find(|&position| table.column(position).any(numbers::is_number))
        .unwrap_or(0);
    let mut filled =
        (x..names.len()).filter(|&position| table.column(position).any(|text| !text.is_empty()));
    match (filled.next(), filled.next(), filled.next()) {
        (Some(x), Some(y), Some(z)) if table.separator == Separator::Byte(b'\t') => Ok([x, y, z]),
        _ if x + 3 <= names.len() => Ok([x, x + 1, x + 2]),
        _ => {
            let line = table.data[0].line;
            Err(Place::Line(line.number)
                .fault(format!("a point needs x, y and z, but the row is {}", excerpt(&line.text))))
        }
    }
}
