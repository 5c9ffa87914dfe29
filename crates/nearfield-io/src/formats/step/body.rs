//! The triangles of one body, welded, checked to be closed, and turned to face out of its material.

use std::collections::HashMap;
use std::ops::Range;

use nearfield_core::geometry::Vec3;

#[derive(Default)]
pub(super) struct Body {
    pub(super) vertices: Vec<Vec3>,
    pub(super) triangles: Vec<[u32; 3]>,
    /// No point of a triangle is farther from its face. `None` if the file has only triangles.
    pub(super) error: Option<f64>,
    /// About how much more the exact solid holds.
    pub(super) lost_volume: f64,
}

/// Gives each position one vertex.
#[derive(Default)]
pub(super) struct Welder(HashMap<[u64; 3], u32>);

impl Welder {
    pub(super) fn vertex(&mut self, point: Vec3, body: &mut Body) -> u32 {
        // Adding zero makes -0 the same as 0.
        let key = point.to_array().map(|coordinate| (coordinate + 0.0).to_bits());
        *self.0.entry(key).or_insert_with(|| body.add_vertex(point))
    }
}

impl Body {
    pub(super) fn add_vertex(&mut self, point: Vec3) -> u32 {
        self.vertices.push(point);
        self.vertices.len() as u32 - 1
    }

    /// Adds a triangle, unless two of its corners are one.
    pub(super) fn add_triangle(&mut self, [a, b, c]: [u32; 3]) {
        if a != b && b != c && c != a {
            self.triangles.push([a, b, c]);
        }
    }

    /// A triangle of the range with an edge that is not run along as often one way as the other.
    pub(super) fn open_triangle(&self, range: Range<usize>) -> Option<usize> {
        let key = |from: u32, to: u32| u64::from(from) << 32 | u64::from(to);
        let sides = |&[a, b, c]: &[u32; 3]| [(a, b), (b, c), (c, a)];
        let (mut rising, mut falling) = (Vec::new(), Vec::new());
        for (from, to) in self.triangles[range.clone()].iter().flat_map(sides) {
            if from < to { rising.push(key(from, to)) } else { falling.push(key(to, from)) }
        }
        let count = rising.len().max(falling.len());
        for keys in [&mut rising, &mut falling] {
            keys.sort_unstable();
            keys.resize(count, u64::MAX);
        }
        let open = rising.iter().zip(&falling).find(|(a, b)| a != b).map(|(a, b)| *a.min(b))?;
        let is_open = |(from, to): (u32, u32)| key(from.min(to), from.max(to)) == open;
        range.into_iter().find(|&at| sides(&self.triangles[at]).into_iter().any(is_open))
    }

    /// The signed volume that a closed range of the triangles encloses.
    pub(super) fn volume(&self, range: Range<usize>) -> f64 {
        let triangles = &self.triangles[range];
        let origin = triangles.first().map_or(Vec3::ZERO, |first| self.vertices[first[0] as usize]);
        let cones = triangles.iter().map(|triangle| {
            let [a, b, c] = triangle.map(|corner| self.vertices[corner as usize] - origin);
            a.dot(b.cross(c))
        });
        cones.sum::<f64>() / 6.0
    }

    pub(super) fn flip(&mut self, range: Range<usize>) {
        self.triangles[range].iter_mut().for_each(|triangle| triangle.swap(1, 2));
    }
}
