//! Checks a mesh's arrays, and gives vertices at the same position one number.

use foldhash::{HashMap, HashMapExt};
use rayon::prelude::*;

use super::{Corners, NONE};
use crate::memory::collect_large;
use crate::points::Points;
use crate::stop::checkpoint;
use crate::surface::{MOST_FACES, MeshError};

/// The faces' corners, and an input vertex for each distinct position that a face uses.
pub fn weld(vertices: Points<'_>, faces: &[[u32; 3]]) -> Result<(Corners, Vec<u32>), MeshError> {
    if faces.is_empty() {
        return Err(MeshError::NoFaces);
    }
    if faces.len() > MOST_FACES {
        return Err(MeshError::TooManyFaces { faces: faces.len() });
    }
    // Each vertex's slot first holds a face that uses it, and then its number.
    let mut slots = vec![NONE; vertices.len()];
    for (at, &index) in faces.as_flattened().iter().enumerate() {
        let (face, vertices) = (at / 3, vertices.len());
        let out_of_range = || MeshError::IndexOutOfRange { face, index: index.into(), vertices };
        *slots.get_mut(index as usize).ok_or_else(out_of_range)? = face as u32;
    }

    let mut by_position = HashMap::with_capacity(vertices.len().min(faces.len()));
    let mut sources = Vec::new();
    for (vertex, slot) in slots.iter_mut().enumerate().filter(|(_, slot)| **slot != NONE) {
        checkpoint();
        let position = vertices.at(vertex);
        if !position.is_usable() {
            return Err(MeshError::UnusableVertex { face: *slot as usize, vertex });
        }
        // Adding zero turns -0.0 into 0.0.
        let key = position.to_array().map(|value| (value + 0.0).to_bits());
        *slot = *by_position.entry(key).or_insert_with(|| {
            sources.push(vertex as u32);
            sources.len() as u32 - 1
        });
    }
    let corners = faces.par_iter().map(|face| face.map(|index| slots[index as usize]));
    Ok((Corners(collect_large(corners)), sources))
}
