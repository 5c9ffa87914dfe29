//! Cuts a mesh's faces into the pieces at whose centroids it is measured.

use nearfield_core::geometry::{Triangle, Vec3};
use nearfield_core::mesh::surface::Surface;

use crate::base::memory;

pub struct Piece {
    pub face: u32,
    pub corners: [Vec3; 3],
    pub area: f64,
    /// As bits, the corners of the face that take this piece's value: the nearest, and any that it touches.
    pub serves: u8,
}

impl Piece {
    pub fn centroid(&self) -> Vec3 {
        let [a, b, c] = self.corners;
        a + ((b - a) + (c - a)) / 3.0
    }
}

/// Halves each face across its longest edge until there are about `count` pieces of like area.
/// Every face with an area has at least one.
pub fn cut(surface: &Surface, count: usize) -> Vec<Piece> {
    // Halving leaves between a half and the whole of the largest area.
    let largest = 1.4 * surface.outline().area / count as f64;
    let mut pieces = Vec::new();
    let mut open = Vec::new();
    for (whole, number) in surface.triangles.iter().zip(0..) {
        open.extend((!whole.is_degenerate()).then(|| (whole.corners, whole.area())));
        while let Some((corners, area)) = open.pop() {
            if area > largest {
                open.extend(halves(&corners).map(|half| (half, 0.5 * area)));
                continue;
            }
            let piece = Piece { face: number, corners, area, serves: 0 };
            let nearness =
                whole.corners.map(|corner| 1.0 / (corner - piece.centroid()).length_sq());
            let touches =
                |corner: usize| u8::from(corners.contains(&whole.corners[corner])) << corner;
            let serves = (0..3)
                .fold(1 << Vec3::from(nearness).major_axis(), |all, corner| all | touches(corner));
            memory::push(&mut pieces, Piece { serves, ..piece });
        }
    }
    pieces
}

/// The two halves of a triangle, which face as it does.
pub fn halves(corners: &[Vec3; 3]) -> [[Vec3; 3]; 2] {
    let [a, b, c] = Triangle::longest_edge_first(corners);
    let middle = (a + b) * 0.5;
    [[a, middle, c], [middle, b, c]]
}
