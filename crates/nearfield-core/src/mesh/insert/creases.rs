//! Inserts a vertex into a crease: into every face that has it, or into none.
//!
//! Splitting a thin face, such as one that fills a T-junction, would add another. But a vertex on
//! it lies on two of its edges. Both are split, and the face shrinks to stay between them.

use std::collections::{BTreeMap, BTreeSet};

use super::input::{Input, reach, resolution};
use super::snap::nearest;
use super::triangulation::{Triangulation, others};
use crate::geometry::{Triangle, Vec3};

pub struct Creases<'a> {
    input: &'a Input<'a>,
    /// The segment that starts at each place along a half-edge of the input, but for the first.
    segments: BTreeMap<Place, u32>,
}

/// A half-edge, and the bits of a number that grows along it from zero.
type Place = (u32, u64);

/// A thin face, seen from a point on it.
struct Thin {
    face: u32,
    /// The end of its longest edge that lies on the point's side of the third corner.
    end: usize,
    /// That third corner.
    middle: usize,
}

impl<'a> Creases<'a> {
    pub fn new(input: &'a Input<'a>) -> Self {
        Self { input, segments: BTreeMap::new() }
    }

    /// Inserts a vertex that lies on a half-edge of the input. Returns the vertex, or one that
    /// stands in for it.
    pub fn insert(&mut self, mesh: &mut Triangulation<'_>, half_edge: u32, vertex: u32) -> u32 {
        let point = mesh.vertices[vertex as usize];
        let (sides, thin_faces) = self.faces_at(half_edge, point);
        for &Thin { face, middle, .. } in &thin_faces {
            let corners = self.input.triangle(face).corners;
            if (corners[middle] - point).length() <= resolution(corners) {
                return self.input.faces[face as usize][middle];
            }
        }
        let cuts: Vec<(Place, u32)> = sides.iter().map(|&side| self.segment(side, point)).collect();
        let mut pieces = cuts.iter().map(|&(_, segment)| mesh.half_edge_of(segment));
        let fits = pieces.all(|piece| others(piece).iter().all(|&edge| mesh.can_join(edge, point)));
        for &((side, _), segment) in &cuts {
            let piece = mesh.half_edge_of(segment);
            let (corner, gap) = nearest(point, mesh.positions(piece));
            if gap <= reach(self.input.triangle(side / 3).corners, fits) {
                return mesh.corners(piece)[corner];
            }
        }
        // Thin faces alone would lose the stretch that they give up.
        if !fits || cuts.is_empty() {
            return vertex;
        }

        for (place, segment) in cuts {
            self.segments.insert(place, mesh.split_segment(segment, vertex));
            mesh.flip_around_newest();
        }
        for Thin { face, end, middle } in thin_faces {
            let middle = self.input.triangle(face).corners[middle];
            let corners = mesh.positions(3 * face);
            if (point - middle).length_sq() < (corners[end] - middle).length_sq() {
                mesh.faces[face as usize].corners[end] = vertex;
            }
        }
        vertex
    }

    /// The half-edges of the input's other faces that a point of a half-edge lies on, and the thin
    /// faces that join them.
    fn faces_at(&self, half_edge: u32, point: Vec3) -> (Vec<u32>, Vec<Thin>) {
        let (mut sides, mut thin_faces) = (Vec::new(), Vec::new());
        let mut edges = vec![half_edge];
        let mut seen = BTreeSet::new();
        while let Some(edge) = edges.pop() {
            let uses = self.input.uses(edge);
            if !uses.first().is_some_and(|&first| seen.insert(first)) {
                continue;
            }
            for &side in uses {
                let face = side / 3;
                if !self.input.is_thin(face) {
                    sides.push(side);
                    continue;
                }
                let corners = &self.input.triangle(face).corners;
                let start = Triangle::longest_edge(corners);
                let (stop, middle) = ((start + 1) % 3, (start + 2) % 3);
                let is_early = (point - corners[middle]).dot(corners[stop] - corners[start]) < 0.0;
                let (end, short_edge) = if is_early { (start, middle) } else { (stop, stop) };
                edges.extend([start, short_edge].map(|i| 3 * face + i as u32));
                thin_faces.push(Thin { face, end, middle });
            }
        }
        (sides, thin_faces)
    }

    /// The place of a point along a half-edge of the input, and the segment that holds it.
    fn segment(&self, side: u32, point: Vec3) -> (Place, u32) {
        let [start, end] = self.input.ends(side);
        let along = (point - start).dot(end - start);
        let place = (side, if along > 0.0 { along.to_bits() } else { 0 });
        let before = self.segments.range(..=place).next_back().filter(|(at, _)| at.0 == side);
        (place, before.map_or(side, |(_, &segment)| segment))
    }
}
