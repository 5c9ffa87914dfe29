//! Triangle meshes as solids: how they are stitched, oriented and combined. It knows nothing of IFC.

mod boolean;
mod bvh;
mod split;
mod stitch;

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::runtime::shortage;

use super::geometry::Affine;
pub(super) use boolean::{Operator, combine, join};

#[derive(Clone, Default)]
pub(super) struct Shell {
    pub(super) vertices: Vec<Vec3>,
    pub(super) faces: Vec<[u32; 3]>,
}

/// Twice the area of a ring, along its normal.
pub(super) fn area_vector(ring: &[Vec3]) -> Vec3 {
    let fan = ring.windows(2).skip(1).map(|pair| (pair[0] - ring[0]).cross(pair[1] - ring[0]));
    fan.fold(Vec3::ZERO, |sum, part| sum + part)
}

/// Each member with the next, and the last with the first.
pub(super) fn edges<T: Copy>(ring: &[T]) -> impl Iterator<Item = [T; 2]> {
    (0..ring.len()).map(|at| [ring[at], ring[if at + 1 == ring.len() { 0 } else { at + 1 }]])
}

impl Shell {
    pub(super) fn bounds(&self) -> Bounds {
        Bounds::around(self.vertices.iter().copied())
    }

    fn corners(&self, face: [u32; 3]) -> [Vec3; 3] {
        face.map(|corner| self.vertices[corner as usize])
    }

    pub(super) fn flip(&mut self) {
        self.faces.iter_mut().for_each(|face| face.swap(1, 2));
    }

    /// A copy whose faces still point outwards if `place` mirrors it.
    pub(super) fn placed(&self, place: &Affine) -> Self {
        let vertices = self.vertices.iter().map(|&vertex| place.apply(vertex)).collect();
        let mut shell = Self { vertices, faces: self.faces.clone() };
        if place.is_mirror() {
            shell.flip();
        }
        shell
    }

    fn reserve(&mut self, vertices: usize, faces: usize) {
        let grown = shortage::grow(&mut self.vertices, vertices);
        grown.and_then(|()| shortage::grow(&mut self.faces, faces)).unwrap_or_else(|it| it.raise());
    }

    pub(super) fn append(&mut self, other: &Self) {
        self.reserve(other.vertices.len(), other.faces.len());
        let first = self.vertices.len() as u32;
        self.vertices.extend_from_slice(&other.vertices);
        self.faces.extend(other.faces.iter().map(|face| face.map(|corner| first + corner)));
    }

    pub(super) fn add_convex(&mut self, ring: &[Vec3]) {
        self.reserve(ring.len(), ring.len());
        let first = self.vertices.len() as u32;
        self.vertices.extend_from_slice(ring);
        self.faces.extend((2..ring.len() as u32).map(|at| [first, first + at - 1, first + at]));
    }

    /// Adds a flat face, which points as its first ring does. The other rings are holes. False if
    /// the triangles do not cover it, as where its rings cross.
    pub(super) fn add_polygon(&mut self, rings: &[Vec<Vec3>]) -> bool {
        let Some(outer) = rings.first().filter(|outer| outer.len() >= 3) else { return true };
        let area = area_vector(outer);
        let is_convex_quad = || {
            let turn = |at: usize| area_vector(&[0, 1, 2].map(|step| outer[(at + step) % 4]));
            outer.len() == 4 && (0..4).all(|at| turn(at).dot(area) > 0.0)
        };
        if rings.len() == 1 && (outer.len() == 3 || is_convex_quad()) {
            self.add_convex(outer);
            return true;
        }
        let corners: usize = rings.iter().map(Vec::len).sum();
        self.reserve(corners, corners + 2 * rings.len());
        let first = self.vertices.len();
        let mut starts = Vec::new();
        for ring in rings.iter().filter(|ring| ring.len() >= 3) {
            starts.push((self.vertices.len() - first) as u32);
            self.vertices.extend_from_slice(ring);
        }
        let axis = area.major_axis();
        let flat = self.vertices[first..].iter().map(|&point| (point - outer[0]).cycled(axis));
        let flat: Vec<[f64; 2]> = flat.map(|point| [point.x, point.y]).collect();
        let mut corners: Vec<u32> = Vec::new();
        earcut::Earcut::new().earcut(flat.iter().copied(), &starts[1..], &mut corners);
        let earlier = self.faces.len();
        self.faces.extend(corners.as_chunks().0.iter().map(|it| it.map(|at| first as u32 + at)));
        let normal = area.unit_or_zero();
        let areas = self.faces[earlier..].iter().map(|&face| area_vector(&self.corners(face)));
        let covered: f64 = areas.map(|area| area.dot(normal)).sum();
        if covered < 0.0 {
            self.faces[earlier..].iter_mut().for_each(|face| face.swap(1, 2));
        }
        let holes: f64 = rings[1..].iter().map(|hole| area_vector(hole).dot(normal).abs()).sum();
        let size_sq = Bounds::around(outer.iter().copied()).size().length_sq();
        (covered.abs() + holes - area.length()).abs() <= 1e-2 * area.length() + 1e-6 * size_sq
    }

    /// Six times the volume that these faces enclose.
    fn volume_of(&self, faces: &[[u32; 3]]) -> f64 {
        let Some(origin) = faces.first().map(|face| self.vertices[face[0] as usize]) else {
            return 0.0;
        };
        let corners = faces.iter().map(|&face| self.corners(face).map(|corner| corner - origin));
        corners.map(|[a, b, c]| a.dot(b.cross(c))).sum()
    }
}
