//! Where a triangle that is not of a mesh passes from one side of it to the other.

use super::triangles::are_apart;
use crate::bvh::mesh::OrientedBox;
use crate::cpu::SimdLevel;
use crate::geometry::{Bounds, Triangle, Vec3};
use crate::mesh::Surface;

impl Surface {
    /// For each triangle the lowest face that it may touch, among those whose plane has its corners
    /// on both sides by more than `rounding`. Without one, it keeps to one side of the mesh.
    pub fn faces_passed(&self, triangles: &[Triangle], rounding: f64) -> Vec<Option<u32>> {
        let (bvh, level, mut leaves) = (self.bvh(), SimdLevel::for_building(), Vec::new());
        let passed = |triangle: &Triangle| {
            let near = self.box_around(triangle);
            leaves.clear();
            dispatch!(level, simd => bvh.leaves_near(simd, &near, |_| false, &mut leaves));
            let is_passed = |&face: &u32| {
                let face = &self.triangles[face as usize];
                let heights = triangle.corners.map(|at| (at - face.corners[0]).dot(face.normal));
                heights.iter().any(|&height| height > rounding)
                    && heights.iter().any(|&height| height < -rounding)
                    && !are_apart(triangle, face)
            };
            let faces = leaves.iter().flat_map(|&leaf| bvh.blocks[leaf as usize].used_links());
            faces.filter(is_passed).min()
        };
        triangles.iter().map(passed).collect()
    }

    fn box_around(&self, triangle: &Triangle) -> OrientedBox {
        let [a, b, c] = Triangle::longest_edge_first(&triangle.corners);
        let along = (b - a).unit_or_zero();
        let axes = match triangle.is_degenerate() {
            _ if along == Vec3::ZERO => Vec3::AXES,
            true => [along, along.perpendicular(), along.cross(along.perpendicular())],
            false => [along, triangle.normal.cross(along), triangle.normal],
        };
        let in_frame = |at: Vec3| Vec3::from(axes.map(|axis| axis.dot(at - a))) * self.space.scale;
        let bounds = Bounds::around([a, b, c].map(in_frame));
        let Vec3 { x, y, z } = bounds.centre();
        let centre = self.space.position(a) + (axes[0] * x + axes[1] * y + axes[2] * z);
        OrientedBox { centre, axes, half: (bounds.size() * 0.5).to_array() }
    }
}
