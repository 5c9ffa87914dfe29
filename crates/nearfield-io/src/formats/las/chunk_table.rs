//! Reads the table of a LAZ file's chunks, and checks it against the file and its header.

use std::io::Cursor;

use laz::LazVlr;
use laz::laszip::ChunkTable;

use super::section::Section;
use super::{catch_panic, check_code_start};
use crate::cloud::Number;
use crate::error::{Place, Result};
use crate::formats::counted;

/// The points and the bytes of each chunk. Narrows `data` to the chunks.
pub(super) fn read(
    file: &Section,
    data: &mut Section,
    vlr: &LazVlr,
    stride: usize,
    count: u64,
) -> Result<Vec<(u64, u64)>> {
    let offset_at = |at: u64| -> Result<i64> {
        Ok(i64::get(&file.part(at, 8, "the points")?.into_bytes()?, false))
    };
    // A writer that could not seek puts the offset at the end of the file.
    let table = match offset_at(data.range.start)? {
        -1 => offset_at(file.range.end - 8)?,
        offset => offset,
    };
    let place = Place::Byte(data.range.start);
    data.range.start += 8;
    let Some(table) = u64::try_from(table).ok().filter(|&table| table >= data.range.start) else {
        return Err(place.fault("the file was not finished: it has no table of its chunks"));
    };
    let head = file.part(table, 8, "the points")?.into_bytes()?;
    let (place, chunks) = (Place::Byte(table), u64::from(u32::get(&head[4..], false)));
    data.range.end = table;
    // A chunk starts with a whole record. Some writers add an empty one.
    if chunks > data.len() / stride as u64 + 1 {
        return Err(place.fault(format!("the file is too short for {chunks} chunks")));
    }
    let bytes =
        file.part(table, (file.range.end - table).min(64 + 16 * chunks), "")?.into_bytes()?;
    let is_variable = vlr.uses_variable_size_chunks();
    let entries = check_code_start(if chunks > 0 { &bytes[8..] } else { &[] })
        .and_then(|()| catch_panic(|| ChunkTable::read(&mut Cursor::new(&bytes), is_variable)))
        .map_err(|_| place.fault("the table of chunks is cut short or damaged"))?;

    let mut left = count;
    let mut sizes = Vec::new();
    for entry in &entries {
        let points =
            if is_variable { entry.point_count } else { left.min(vlr.chunk_size().into()) };
        if points > left || (points == 0 && entry.byte_count > 256 + 5 * stride as u64) {
            let cause =
                format!("the chunks hold more than the header's {}", counted(count, "point"));
            return Err(place.fault(cause));
        }
        left -= points;
        sizes.push((points, entry.byte_count));
    }
    match left {
        0 => Ok(sizes),
        _ => Err(place.fault(format!(
            "the header declares {}, and the chunks hold at most {}",
            counted(count, "point"),
            count - left
        ))),
    }
}
