//! Checks a mesh's arrays, and gives vertices at the same position one number.

use foldhash::{HashMap, HashMapExt};

use super::{Corners, NONE};
use crate::points::Points;
use crate::surface::{MOST_FACES, MeshError};

/// The faces' corners, and an input vertex for each distinct position that a face uses.
pub fn weld(vertices: Points<'_>, faces: &[[u32; 3]]) -> Result<(Corners, Vec<u32>), MeshError> {
    if faces.is_empty() {
        return Err(MeshError::NoFaces);
    }
    if faces.len() > MOST_FACES {
        return Err(MeshError::TooManyFaces { faces: faces.len() });
    }
    let mut numbers = vec![NONE; vertices.len()];
    let mut by_position = HashMap::with_capacity(vertices.len().min(faces.len()));
    let mut sources = Vec::new();
    let mut corners = faces.to_vec();
    for (face, indices) in corners.iter_mut().enumerate() {
        for index in indices {
            let Some(number) = numbers.get_mut(*index as usize) else {
                let (index, vertices) = (i128::from(*index), vertices.len());
                return Err(MeshError::IndexOutOfRange { face, index, vertices });
            };
            if *number == NONE {
                let position = vertices.at(*index as usize);
                if !position.is_usable() {
                    return Err(MeshError::UnusableVertex { face, vertex: *index as usize });
                }
                // Adding zero turns -0.0 into 0.0.
                let key = position.to_array().map(|value| (value + 0.0).to_bits());
                *number = *by_position.entry(key).or_insert_with(|| {
                    sources.push(*index);
                    sources.len() as u32 - 1
                });
            }
            *index = *number;
        }
    }
    Ok((Corners(corners), sources))
}
