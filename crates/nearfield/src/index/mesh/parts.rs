//! The size of each named part of a mesh.

use nearfield_core::geometry::Vec3;
use nearfield_core::mesh::parts::{Part, Parts};
use nearfield_core::mesh::surface::Need;

use super::MeshIndex;
use crate::base::{Bounds, Error, memory};
use crate::device::{Device, IndexOptions};

/// A part of a mesh, and its size.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PartDescription {
    /// Its name, type, GUID and storey.
    pub part: Part,
    /// The number of its faces.
    pub triangles: usize,
    /// What it encloses, if it is closed but perhaps for cracks and T-junctions.
    pub volume: Option<f64>,
    /// The lowest coordinates of a face's corner.
    pub min: [f64; 3],
    /// The highest coordinates of a face's corner.
    pub max: [f64; 3],
}

impl MeshIndex {
    /// Measures each of its [`parts`](Self::parts) as if it were alone.
    pub fn describe_parts(&self) -> Result<Vec<PartDescription>, Error> {
        let Parts { list, face_part, .. } = self.parts();
        if let [only] = &list[..] {
            return memory::within_memory(|| Ok(vec![self.describe_as(only)]));
        }
        let mut faces = memory::rows(face_part.len(), 1)?;
        faces.extend(0..face_part.len());
        faces.sort_by_key(|&face| face_part[face]);
        let triangles = &self.try_surface()?.triangles;
        let options = self.options().device(Device::Cpu);
        let describe = |(at, part): (usize, &Part)| {
            let [start, end] = [at, at + 1]
                .map(|at| faces.partition_point(|&face| (face_part[face] as usize) < at));
            let mut corners = memory::rows(3 * (end - start), 1)?;
            corners.extend(faces[start..end].iter().flat_map(|&face| triangles[face].corners));
            describe_corners(part, &corners, options)
        };
        memory::within_memory(|| list.iter().enumerate().map(describe).collect())
    }

    fn describe_as(&self, part: &Part) -> PartDescription {
        let [min, max] = self.bounds();
        let triangles = self.counts[1];
        PartDescription { part: part.clone(), triangles, volume: self.volume(), min, max }
    }

    fn volume(&self) -> Option<f64> {
        let pieces = self.prepared(Need::Pieces).pieces();
        if pieces.sheets > 0 || (pieces.holes > 0 && !self.outline().closed) {
            return None;
        }
        let surface = self.prepared(Need::Fronts);
        // Cones from the middle of the part stay small, however far it lies from the origin.
        let apex = surface.bounds.centre();
        let faces = surface.triangles.iter().zip(&surface.fronts().normals);
        let cones = faces.map(|(triangle, outward)| {
            let [a, b, c] = triangle.corners.map(|corner| corner - apex);
            outward.dot(triangle.normal).round() * a.dot((b - a).cross(c - a))
        });
        Some(cones.sum::<f64>().abs() / 6.0)
    }
}

fn describe_corners(
    part: &Part,
    corners: &[Vec3],
    options: IndexOptions,
) -> Result<PartDescription, Error> {
    let first_corners = (0..corners.len() as u32).step_by(3);
    let faces = Vec::from_iter(first_corners.map(|first| [first, first + 1, first + 2]));
    match MeshIndex::with_options(Vec3::as_rows(corners), &faces, options) {
        // Its faces have no area.
        Err(Error::Mesh(_)) => {
            let Bounds { min, max } = Bounds::around(corners.iter().copied());
            let [min, max] = [min, max].map(Vec3::to_array);
            Ok(PartDescription {
                part: part.clone(),
                triangles: faces.len(),
                volume: None,
                min,
                max,
            })
        }
        alone => Ok(alone?.describe_as(part)),
    }
}
