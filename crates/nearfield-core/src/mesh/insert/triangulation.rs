//! A triangulation constrained by creases: faces know their neighbors within a plane.

use super::input::{Input, Plane};
use crate::geometry::Vec3;
use crate::runtime::prelude::*;

/// Marks a link that names a segment of a crease, and not a half-edge.
const CREASE: u32 = 1 << 31;

/// Half-edge `3 * face + i` leaves corner `i`.
#[derive(Clone, Copy)]
pub struct Face {
    pub corners: [u32; 3],
    /// What lies across each half-edge.
    links: [u32; 3],
    /// A face of the input in the same plane.
    plane: u32,
}

pub struct Triangulation<'a> {
    pub vertices: Vec<Vec3>,
    pub faces: Vec<Face>,
    /// The faces whose half-edge 0 lies opposite the newest vertex, and may need a flip.
    pub unchecked: Vec<u32>,
    /// The half-edge of each segment: a piece of a crease, on one side. At first they have the same
    /// numbers.
    segments: Vec<u32>,
    planes: &'a [Plane],
}

impl<'a> Triangulation<'a> {
    /// The input, with `extra` vertices that no face has yet, and room for this many `faces`.
    pub fn new(input: &'a Input<'_>, extra: &[Vec3], faces: usize) -> Self {
        let mut vertices = large_vec(input.vertices.len() + extra.len());
        vertices.extend((0..input.vertices.len()).map(|vertex| input.vertices.at(vertex)));
        vertices.extend(extra);
        let mut faces = large_vec(faces);
        faces.par_extend(input.faces.par_iter().enumerate().map(|(face, &corners)| {
            let half_edges = [0, 1, 2].map(|i| 3 * face as u32 + i);
            let links = half_edges.map(|own| input.flat_partner(own).unwrap_or(CREASE | own));
            Face { corners, links, plane: face as u32 }
        }));
        let segments = (0..3 * faces.len() as u32).collect();
        Self { vertices, faces, unchecked: Vec::new(), segments, planes: &input.planes }
    }

    /// The start of a half-edge, its end, and the corner opposite.
    #[inline(always)]
    pub fn corners(&self, half_edge: u32) -> [u32; 3] {
        rotated(self.faces[half_edge as usize / 3].corners, half_edge)
    }

    /// Where those lie.
    #[inline(always)]
    pub fn positions(&self, half_edge: u32) -> [Vec3; 3] {
        self.corners(half_edge).map(|vertex| self.vertices[vertex as usize])
    }

    #[inline(always)]
    pub fn plane(&self, face: u32) -> Plane {
        self.planes[self.faces[face as usize].plane as usize]
    }

    /// The other half of an edge that is no crease.
    #[inline(always)]
    pub fn across(&self, half_edge: u32) -> Option<u32> {
        Some(self.links(half_edge)[0]).filter(|link| link & CREASE == 0)
    }

    pub fn half_edge_of(&self, segment: u32) -> u32 {
        self.segments[segment as usize]
    }

    /// Cuts a face in three.
    pub fn split_face(&mut self, face: u32, vertex: u32) {
        let Face { corners, links, plane } = self.faces[face as usize];
        let pieces = [face, self.faces.len() as u32, self.faces.len() as u32 + 1];
        self.faces.extend([self.faces[face as usize]; 2]);
        for i in 0..3 {
            let (next, before) = (pieces[(i + 1) % 3], pieces[(i + 2) % 3]);
            let corners = [corners[i], corners[(i + 1) % 3], vertex];
            self.put(pieces[i], corners, [links[i], 3 * next + 2, 3 * before + 1], plane);
        }
        self.unchecked.extend(pieces);
    }

    /// Cuts the face of a segment in two. The first piece keeps the segment's number, and that of
    /// the second is returned.
    pub fn split_segment(&mut self, segment: u32, vertex: u32) -> u32 {
        let half_edge = self.half_edge_of(segment);
        let new = self.segments.len() as u32;
        let ([a, b, c], [_, bc, ca]) = (self.corners(half_edge), self.links(half_edge));
        let (one, two) = (half_edge / 3, self.faces.len() as u32);
        let plane = self.faces[one as usize].plane;
        self.faces.push(self.faces[one as usize]);
        self.segments.push(half_edge);
        self.put(one, [c, a, vertex], [ca, CREASE | segment, 3 * two + 1], plane);
        self.put(two, [b, c, vertex], [bc, 3 * one + 2, CREASE | new], plane);
        self.unchecked.extend([one, two]);
        new
    }

    /// Swaps an edge for the other diagonal of its two faces. Both then have the corner that was
    /// opposite `half_edge` last.
    pub fn flip(&mut self, half_edge: u32, other: u32) {
        let ([_, b, c], [_, a, d]) = (self.corners(half_edge), self.corners(other));
        let ([_, bc, ca], [_, ad, db]) = (self.links(half_edge), self.links(other));
        let (one, two) = (half_edge / 3, other / 3);
        let plane = self.faces[one as usize].plane;
        self.put(one, [a, d, c], [ad, 3 * two + 2, ca], plane);
        self.put(two, [d, b, c], [db, bc, 3 * one + 1], plane);
    }

    /// Writes a face, and points what lies around it back at it.
    #[inline(always)]
    fn put(&mut self, row: u32, corners: [u32; 3], links: [u32; 3], plane: u32) {
        self.faces[row as usize] = Face { corners, links, plane };
        for (link, half_edge) in links.into_iter().zip(3 * row..) {
            match link & CREASE {
                0 => self.faces[link as usize / 3].links[link as usize % 3] = half_edge,
                _ => self.segments[(link & !CREASE) as usize] = half_edge,
            }
        }
    }

    #[inline(always)]
    fn links(&self, half_edge: u32) -> [u32; 3] {
        rotated(self.faces[half_edge as usize / 3].links, half_edge)
    }
}

/// The two half-edges that follow one around its face.
pub fn others(half_edge: u32) -> [u32; 2] {
    [1, 2].map(|step| half_edge / 3 * 3 + (half_edge + step) % 3)
}

#[inline(always)]
fn rotated([a, b, c]: [u32; 3], half_edge: u32) -> [u32; 3] {
    [[a, b, c], [b, c, a], [c, a, b]][half_edge as usize % 3]
}
