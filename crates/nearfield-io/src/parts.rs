//! What the readers and writers of parts share.

use std::ops::Range;

use nearfield_core::runtime::shortage::grow;
use serde_json::{Map, Value};

use crate::token::decode;
use crate::{Losses, Part, Parts, Result, room};

/// A longer name is cut, as each instance of a mesh holds a copy.
pub(crate) const MAX_NAME_CHARS: usize = 1000;

/// A part's name from the bytes of a file.
pub(crate) fn name(bytes: &[u8]) -> String {
    decode(bytes).chars().take(MAX_NAME_CHARS).collect()
}

/// Removes the parts that have no face, and renumbers the rest.
pub(crate) fn drop_empty(parts: &mut Parts) {
    let mut has_face = vec![false; parts.list.len()];
    parts.face_part.iter().for_each(|&part| has_face[part as usize] = true);
    if has_face.contains(&false) {
        let numbers = retain(&mut parts.list, &has_face);
        parts.face_part.iter_mut().for_each(|part| *part = numbers[*part as usize]);
    }
}

/// Keeps the marked items, and gives the new position of each.
pub(crate) fn retain<T>(items: &mut Vec<T>, is_kept: &[bool]) -> Vec<u32> {
    let mut marks = is_kept.iter();
    items.retain(|_| marks.next() == Some(&true));
    let number = |next: &mut u32, &kept| Some(std::mem::replace(next, *next + u32::from(kept)));
    is_kept.iter().scan(0, number).collect()
}

/// Removes the vertices that no face uses. If there are any, it gives the rows of the others.
pub(crate) fn drop_unused(
    vertices: &mut Vec<[f64; 3]>,
    faces: &mut [[u32; 3]],
) -> Result<Option<Vec<u32>>> {
    room::admit(9 * vertices.len(), "the numbers of the vertices")?;
    let mut is_used = vec![false; vertices.len()];
    faces.as_flattened().iter().for_each(|&corner| is_used[corner as usize] = true);
    Ok(is_used.contains(&false).then(|| {
        let numbers = retain(vertices, &is_used);
        faces.as_flattened_mut().iter_mut().for_each(|corner| *corner = numbers[*corner as usize]);
        is_used.iter().enumerate().filter(|row| *row.1).map(|row| row.0 as u32).collect()
    }))
}

/// Gives the faces that have no part yet, of the first `faces`, to this one.
pub(crate) fn assign(parts: &mut Parts, faces: usize, part: u32) -> Result<()> {
    let more = faces - parts.face_part.len();
    grow(&mut parts.face_part, more)?;
    parts.face_part.resize(faces, part);
    Ok(())
}

/// Each run of consecutive faces of one part, with that part's index.
pub(crate) fn runs(parts: &Parts) -> impl Iterator<Item = (usize, Range<usize>)> {
    parts.face_part.chunk_by(u32::eq).scan(0, |end, run| {
        let start = std::mem::replace(end, *end + run.len());
        Some((run[0] as usize, start..*end))
    })
}

/// Reports that an output has no parts. Most files name their only part, which is not worth a warning.
pub(crate) fn note_loss(parts: &Parts, losses: &mut Losses) {
    if let count @ 2.. = parts.list.len() {
        losses.add(format!("the division into {count} parts"));
    }
}

const LABEL_KEYS: [&str; 3] = ["ifc_type", "ifc_guid", "ifc_storey"];

/// What a part has besides its name, as PLY and GLB store it.
pub(crate) fn labels_to_json(part: &Part) -> Map<String, Value> {
    let labels = LABEL_KEYS.into_iter().zip([&part.kind, &part.guid, &part.storey]);
    labels.filter_map(|(key, label)| Some((key.into(), label.as_deref()?.into()))).collect()
}

/// A part of this name, with the labels that `members` has.
pub(crate) fn with_labels(name: String, members: &Value) -> Part {
    let mut part = Part::named(name);
    [part.kind, part.guid, part.storey] =
        LABEL_KEYS.map(|key| members[key].as_str().map(Into::into));
    part
}

pub(crate) fn to_json(part: &Part) -> Value {
    let mut members = labels_to_json(part);
    members.insert("name".into(), part.name.as_str().into());
    members.into()
}

pub(crate) fn from_json(members: &Value) -> Option<Part> {
    Some(with_labels(members["name"].as_str()?.into(), members))
}
