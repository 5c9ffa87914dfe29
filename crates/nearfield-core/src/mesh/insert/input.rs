//! The mesh before the insertion: which faces share an edge, and which share a plane.

use foldhash::HashMap;

use crate::geometry::{Points, Triangle, Vec3};
use crate::mesh::Surface;
use crate::mesh::topology::{Corners, Edges, NONE, segment};
use crate::runtime::prelude::*;

/// The sine of the largest angle between two faces that is put down to rounding.
const MAX_FLAT_SINE: f64 = 1e-6;

/// The plane of a face of the input.
#[derive(Clone, Copy)]
pub struct Plane {
    /// The unit normal. It is zero for a thin face: one no wider than a [`resolution`].
    pub normal: Vec3,
    /// The width that rounding can give three points on one of its lines.
    blur: f64,
}

impl Plane {
    fn new(face: &Triangle) -> Self {
        let normal = if tilt(face) < 1.0 { face.normal } else { Vec3::ZERO };
        Self { normal, blur: 2.0 * rounding(&face.corners) }
    }

    /// Twice the area of a triangle, positive if it faces as the plane does.
    #[inline(always)]
    pub fn area(self, a: Vec3, b: Vec3, c: Vec3) -> f64 {
        (b - a).cross(c - a).dot(self.normal)
    }

    /// Whether a triangle faces as the plane does, and is neither degenerate nor a blurred line.
    #[inline(always)]
    pub fn is_proper(self, a: Vec3, b: Vec3, c: Vec3) -> bool {
        let base = base([a, b, c]);
        self.area(a, b, c) > base * (16.0 * f64::EPSILON * base + self.blur)
    }
}

/// A mesh, with edges by position. Half-edge `3 * face + i` leaves corner `i` of that face.
pub struct Input<'a> {
    pub(super) vertices: Points<'a>,
    pub(super) faces: &'a [[u32; 3]],
    pub(super) planes: Vec<Plane>,
    surface: &'a Surface,
    welded: &'a Corners,
    edges: Edges,
    /// For each half-edge its edge, or [`NONE`] if it has no length.
    edge_of: Vec<u32>,
}

/// How far the rounding of their coordinates can move points near these.
pub(super) fn rounding(points: &[Vec3]) -> f64 {
    4.0 * f64::EPSILON * points.iter().map(|point| point.max_abs()).fold(0.0, f64::max)
}

/// The length that counts as zero in a triangle. It is well above the width at which a piece of the
/// triangle would be degenerate.
pub(super) fn resolution(corners: [Vec3; 3]) -> f64 {
    1e-13 * base(corners) + 4.0 * rounding(&corners)
}

/// How near a vertex of a triangle must be to stand in for a point. One that `fits` nowhere without
/// a degenerate face looks farther, and beyond that stays a vertex of no face.
pub(super) fn reach(corners: [Vec3; 3], fits: bool) -> f64 {
    if fits { resolution(corners) } else { 1e-10 * base(corners) + 100.0 * rounding(&corners) }
}

fn base([a, b, c]: [Vec3; 3]) -> f64 {
    (b - a).length_sq().max((c - b).length_sq()).max((a - c).length_sq()).sqrt()
}

/// The angle by which a [`resolution`] can tilt a face: 1 or more, or NaN, for a thin one.
fn tilt(triangle: &Triangle) -> f64 {
    resolution(triangle.corners) * base(triangle.corners) / (2.0 * triangle.area())
}

impl<'a> Input<'a> {
    /// The arrays that `surface` was made from.
    pub fn new(surface: &'a Surface, vertices: Points<'a>, faces: &'a [[u32; 3]]) -> Self {
        let topology = surface.topology();
        let welded = &topology.corners;
        let edges = Edges::all(&topology.corners, topology.stars());
        let mut edge_of = vec![NONE; 3 * faces.len()];
        for (uses, edge) in edges.iter().zip(0..) {
            uses.iter().for_each(|&half_edge| edge_of[half_edge as usize] = edge);
        }
        let planes = surface.triangles.par_iter().map(Plane::new).collect();
        Self { vertices, faces, planes, surface, welded, edges, edge_of }
    }

    /// The radius of the circle within the face that has the smallest.
    pub fn min_inradius(&self) -> f64 {
        let radii = self.surface.triangles.par_iter().map(|face| {
            let [a, b, c] = face.corners;
            let perimeter = (b - a).length() + (c - b).length() + (a - c).length();
            if perimeter > 0.0 { 2.0 * face.area() / perimeter } else { 0.0 }
        });
        radii.reduce(|| f64::INFINITY, f64::min)
    }

    /// Each vertex that a face had and that is not `used`, with a used one at its position. Flips
    /// leave such vertices behind where faces share positions but not numbers.
    pub(super) fn lost_vertices(&self, used: &[bool]) -> HashMap<u32, u32> {
        let corners = || self.faces.as_flattened().iter().zip(self.welded.0.as_flattened());
        let mut twins = vec![NONE; self.vertices.len()];
        for (&vertex, &position) in corners().filter(|corner| used[*corner.0 as usize]) {
            twins[position as usize] = vertex;
        }
        let lost = corners().filter(|corner| !used[*corner.0 as usize]);
        let pairs = lost.map(|(&vertex, &position)| (vertex, twins[position as usize]));
        pairs.filter(|pair| pair.1 != NONE).collect()
    }

    pub(super) fn triangle(&self, face: u32) -> &Triangle {
        &self.surface.triangles[face as usize]
    }

    pub(super) fn is_thin(&self, face: u32) -> bool {
        self.planes[face as usize].normal == Vec3::ZERO
    }

    /// Where a half-edge starts and ends.
    pub(super) fn ends(&self, half_edge: u32) -> [Vec3; 2] {
        segment(&self.surface.triangles, half_edge)
    }

    /// All the half-edges between the ends of this one, in ascending order. None if they coincide.
    pub(super) fn uses(&self, half_edge: u32) -> &[u32] {
        match self.edge_of[half_edge as usize] {
            NONE => &[],
            edge => self.edges.uses(edge),
        }
    }

    /// The other half of an edge between just two faces that lie in one plane and face one way.
    /// Any other edge is a crease.
    pub(super) fn flat_partner(&self, half_edge: u32) -> Option<u32> {
        let &[first, second] = self.uses(half_edge) else { return None };
        let [one, other] = [first, second].map(|used| self.planes[used as usize / 3].normal);
        let sine = one.cross(other).length();
        let is_flat = sine <= MAX_FLAT_SINE
            && one.dot(other) > 0.0
            && self.welded.ascends(first) != self.welded.ascends(second)
            && sine <= tilt(self.triangle(first / 3)) + tilt(self.triangle(second / 3));
        is_flat.then_some(if half_edge == first { second } else { first })
    }
}
