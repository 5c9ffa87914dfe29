//! Inserts a vertex into a plane, and flips edges so that the faces stay well shaped.

use super::input::resolution;
use super::sheet::{Sheet, area};
use super::snap::{feet_on_edges, nearest};

/// Four points are on one circle unless they miss it by this share, so that ties never flip.
const TIE: f64 = 1e-11;
/// The most flips a face that [`Sheet::relax`] makes. Mending a plane can take quadratically many.
const FLIPS_A_FACE: usize = 32;

impl Sheet<'_> {
    /// Inserts a vertex that is on no crease, and leaves `hint` at it. Returns the vertex, or one
    /// that float64 cannot set it apart from.
    pub fn insert(&mut self, hint: &mut u32, vertex: u32) -> u32 {
        let point = self.vertices[vertex as usize];
        let face = self.locate(*hint, point);
        *hint = face;
        let (corners, normal) = (self.positions(3 * face), self.normal(face));
        let ((corner, to_corner), least) = (nearest(point, corners), resolution(corners));
        let (edge, to_edge) = nearest(point, feet_on_edges(point, corners));
        let half_edge = 3 * face + edge as u32;
        let is_inside = (0..3).all(|i| area(point, corners[i], corners[(i + 1) % 3], normal) > 0.0);
        let other = self.across(half_edge).filter(|&other| {
            (to_edge <= least || !is_inside)
                && self.can_split(half_edge, point)
                && self.can_split(other, point)
        });
        match other {
            Some(other) if to_corner > least => self.split_flat(half_edge, other, vertex),
            None if to_corner > least && is_inside => self.split_face(face, vertex),
            _ => return self.corners(3 * face)[corner],
        }
        self.flip_around_newest();
        vertex
    }

    /// Each flip gives the newest vertex another edge, so this ends.
    pub fn flip_around_newest(&mut self) {
        while let Some(face) = self.unchecked.pop() {
            if let Some(other) = self.worth_a_flip(3 * face) {
                self.flip(3 * face, other);
                self.unchecked.extend([face, other / 3]);
            }
        }
    }

    /// Flips outwards from the faces that are not those of the `input`. There is work only where
    /// the input was not Delaunay.
    pub fn relax(&mut self, input: &[[u32; 3]]) {
        let mut budget = FLIPS_A_FACE * self.faces.len();
        for start in 0..self.faces.len() {
            if input.get(start) != Some(&self.faces[start].corners) {
                self.unchecked.push(start as u32);
            }
            while let Some(face) = self.unchecked.pop() {
                let mut half_edges = 3 * face..3 * face + 3;
                let found = half_edges.find_map(|own| Some((own, self.worth_a_flip(own)?)));
                let Some((half_edge, other)) = found else { continue };
                let Some(left) = budget.checked_sub(1) else { return };
                self.flip(half_edge, other);
                self.unchecked.extend([face, other / 3]);
                budget = left;
            }
        }
    }

    /// The other half of an edge whose opposite angles make more than 180 degrees, if the surface
    /// stays where it is without that edge.
    #[inline(always)]
    fn worth_a_flip(&self, half_edge: u32) -> Option<u32> {
        let other = self.across(half_edge)?;
        let ([a, b, c], normal) = (self.positions(half_edge), self.normal(half_edge / 3));
        let d = self.vertices[self.corners(other)[2] as usize];
        // The sum of the two cotangents, times both sines.
        let (sin_c, sin_d) = (area(c, a, b, normal), area(d, b, a, normal));
        let (at_c, at_d) = ((a - c).dot(b - c) * sin_d, (a - d).dot(b - d) * sin_c);
        if at_c + at_d >= -TIE * (at_c.abs() + at_d.abs() + (sin_c * sin_d).abs()) {
            return None;
        }
        // A sliver may lie flat with two faces that do not with each other. So the diagonals must
        // meet, as far as the rounding of this product can tell.
        let (old, new, step) = (b - a, d - c, c - a);
        let across = old.cross(new);
        let slack = 8.0 * f64::EPSILON * old.length() * new.length() * step.length();
        let least = resolution([a, b, c]).max(resolution([a, b, d]));
        let meet = across.dot(step).abs() <= least * across.length() + slack;
        (meet && area(a, d, c, normal) > 0.0 && area(b, c, d, normal) > 0.0).then_some(other)
    }
}
