//! The size of each named part of a mesh.

use nearfield_core::geometry::{Triangle, Vec3};
use nearfield_core::mesh::parts::{Part, Parts};
use nearfield_core::mesh::surface::Surface;
use nearfield_core::runtime::cancel::checkpoint;
use nearfield_core::runtime::memory::collect_large;
use nearfield_core::runtime::parallel::*;

use super::MeshIndex;
use crate::base::{Bounds, Error, memory};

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
        if list.is_empty() {
            return Ok(Vec::new());
        }
        let surface = self.try_surface()?;
        let describe_all = || {
            if let [only] = &list[..] {
                return vec![describe(only, face_part.len(), surface.bounds, volume(surface))];
            }
            let mut faces = collect_large((0..face_part.len() as u32).into_par_iter());
            let part_of = |face: u32| face_part[face as usize] as usize;
            faces.par_sort_unstable_by_key(|&face| (part_of(face), face));
            collect_large(list.par_iter().enumerate().map(|(at, part)| {
                checkpoint();
                let [start, end] =
                    [at, at + 1].map(|at| faces.partition_point(|&face| part_of(face) < at));
                describe_alone(part, &surface.triangles, &faces[start..end])
            }))
        };
        Ok(self.options().pool().run(describe_all)?)
    }
}

fn describe(part: &Part, triangles: usize, bounds: Bounds, volume: Option<f64>) -> PartDescription {
    let [min, max] = [bounds.min, bounds.max].map(Vec3::to_array);
    PartDescription { part: part.clone(), triangles, volume, min, max }
}

fn describe_alone(part: &Part, triangles: &[Triangle], faces: &[u32]) -> PartDescription {
    memory::require_for(faces.len(), size_of::<([Vec3; 3], [u32; 3])>(), "faces of a part");
    let corners = Vec::from_iter(faces.iter().map(|&face| triangles[face as usize].corners));
    let corners = corners.as_flattened();
    let first_corners = (0..corners.len() as u32).step_by(3);
    let own = Vec::from_iter(first_corners.map(|first| [first, first + 1, first + 2]));
    let alone = Surface::new(Vec3::as_rows(corners).into(), &own).ok();
    let bounds = Bounds::around(corners.iter().copied());
    describe(part, faces.len(), bounds, alone.as_ref().and_then(volume))
}

/// It takes only the topology, and builds that on the current thread pool.
fn volume(surface: &Surface) -> Option<f64> {
    let pieces = surface.pieces();
    if pieces.sheets > 0 || (pieces.holes > 0 && !surface.outline().closed) {
        return None;
    }
    // Cones from the middle of the part stay small, however far it lies from the origin.
    let apex = surface.bounds.centre();
    let faces = surface.triangles.iter().zip(&surface.fronts().normals);
    let cones = faces.map(|(triangle, outward)| {
        let [a, b, c] = triangle.corners.map(|corner| corner - apex);
        outward.dot(triangle.normal).round() * a.dot((b - a).cross(c - a))
    });
    Some(cones.sum::<f64>().abs() / 6.0)
}
