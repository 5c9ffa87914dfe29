//! Incremental Delaunay insertion within a plane: point location, splits and edge flips.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashSet;

use super::hash;
use super::input::{reach, resolution};
use super::snap::{closest_on_edges, nearest};
use super::triangulation::{Triangulation, others};
use crate::geometry::Vec3;
use crate::mesh::NONE;
use crate::runtime::cancel::checkpoint;

/// Four points are on one circle unless they miss it by this share, so that ties never flip.
const COCIRCULAR: f64 = 1e-11;
/// The most flips a face that [`Triangulation::relax`] makes. Mending a plane can take quadratically many.
const MAX_FLIPS_PER_FACE: usize = 32;
/// The most edges that [`Triangulation::can_join`] looks past.
const MAX_IN_THE_WAY: usize = 256;

impl Triangulation<'_> {
    /// Inserts a vertex that is on no crease, and leaves `hint` at it. Returns the vertex, or one
    /// that stands in for it.
    pub fn insert(&mut self, hint: &mut u32, vertex: u32) -> u32 {
        let point = self.vertices[vertex as usize];
        let face = self.locate(*hint, point);
        *hint = face;
        let corners = self.positions(3 * face);
        let (corner, gap) = nearest(point, corners);
        let fits = (3 * face..3 * face + 3).all(|half_edge| self.can_join(half_edge, point));
        if gap <= reach(corners, fits) {
            return self.corners(3 * face)[corner];
        }
        if fits {
            self.split_face(face, vertex);
            self.flip_around_newest();
        }
        vertex
    }

    /// Whether a point makes a proper face with a half-edge, or will once edges are flipped out of
    /// its way. That is how a point on a flat edge splits it.
    #[inline(always)]
    pub fn can_join(&self, half_edge: u32, point: Vec3) -> bool {
        let is_clear = |half_edge: u32| {
            let [a, b, _] = self.positions(half_edge);
            self.plane(half_edge / 3).is_proper(a, b, point)
        };
        if is_clear(half_edge) {
            return true;
        }
        let mut in_the_way = vec![half_edge];
        for _ in 0..MAX_IN_THE_WAY {
            let Some(edge) = in_the_way.pop() else { return true };
            let Some(other) = self.across(edge) else { return false };
            in_the_way.extend(others(other).into_iter().filter(|&next| !is_clear(next)));
        }
        false
    }

    /// Restores the Delaunay property. Each flip gives the newest vertex another edge, so it ends.
    pub fn flip_around_newest(&mut self) {
        while let Some(face) = self.unchecked.pop() {
            let [a, b, c] = self.positions(3 * face);
            let other = match self.plane(face).is_proper(a, b, c) {
                true => self.worth_a_flip(3 * face),
                false => self.across(3 * face),
            };
            let newest = self.corners(3 * face)[2];
            if let Some(other) = other.filter(|&other| self.corners(other)[2] != newest) {
                self.flip(3 * face, other);
                self.unchecked.extend([face, other / 3]);
            }
        }
    }

    /// Flips outwards from the faces that are not those of the `input`. There is work only where
    /// the input was not Delaunay.
    pub fn relax(&mut self, input: &[[u32; 3]]) {
        let mut budget = MAX_FLIPS_PER_FACE * self.faces.len();
        for start in 0..self.faces.len() {
            checkpoint();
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
        let ([a, b, c], plane) = (self.positions(half_edge), self.plane(half_edge / 3));
        let d = self.vertices[self.corners(other)[2] as usize];
        // The sum of the two cotangents, times both sines.
        let (sin_c, sin_d) = (plane.area(c, a, b), plane.area(d, b, a));
        let (at_c, at_d) = ((a - c).dot(b - c) * sin_d, (a - d).dot(b - d) * sin_c);
        if at_c + at_d >= -COCIRCULAR * (at_c.abs() + at_d.abs() + (sin_c * sin_d).abs()) {
            return None;
        }
        // A sliver may lie flat with two faces that do not with each other. So the diagonals must
        // meet, as far as the rounding of this product can tell.
        let (old, new, step) = (b - a, d - c, c - a);
        let across = old.cross(new);
        let slack = 8.0 * f64::EPSILON * old.length() * new.length() * step.length();
        let tolerance = resolution([a, b, c]).max(resolution([a, b, d]));
        let meet = across.dot(step).abs() <= tolerance * across.length() + slack;
        (meet && plane.is_proper(a, d, c) && plane.is_proper(d, b, c)).then_some(other)
    }

    /// Point location by a stochastic walk from a nearby face. Fixed choices could circle.
    fn locate(&self, mut face: u32, point: Vec3) -> u32 {
        let mut entry = NONE;
        for step in 0..self.faces.len() as u32 {
            let beyond = self.edges_facing(face, point);
            let first = hash(step) % 3;
            if beyond == [false; 3] {
                return face;
            }
            let edges = (first..first + 3).map(|i| i % 3).filter(|&i| beyond[i as usize]);
            let mut exits = edges.map(|i| 3 * face + i).filter(|&exit| exit != entry);
            let Some(next) = exits.find_map(|exit| self.across(exit)) else { break };
            (face, entry) = (next / 3, next);
        }
        self.search(face, point)
    }

    /// Finds the way round a crease that stopped the walk, by trying the nearest faces first.
    fn search(&self, start: u32, point: Vec3) -> u32 {
        // Distances are not negative, so their bits sort as they do.
        let ranked = |face: u32| Reverse((self.gap(face, point).to_bits(), face));
        let mut best = ranked(start);
        let mut seen = HashSet::from_iter([start]);
        let mut open = BinaryHeap::from([best]);
        while let Some(next @ Reverse((gap, face))) = open.pop() {
            if f64::from_bits(gap) <= resolution(self.positions(3 * face)) {
                return face;
            }
            best = best.max(next);
            let neighbors = (3 * face..3 * face + 3).filter_map(|own| Some(self.across(own)? / 3));
            open.extend(neighbors.filter(|&face| seen.insert(face)).map(ranked));
        }
        best.0.1
    }

    /// Whether a point lies beyond each edge of a face.
    #[inline(always)]
    fn edges_facing(&self, face: u32, point: Vec3) -> [bool; 3] {
        let ([a, b, c], plane) = (self.positions(3 * face), self.plane(face));
        [(a, b), (b, c), (c, a)].map(|(start, end)| plane.area(point, start, end) < 0.0)
    }

    /// How far a point lies beside a face.
    fn gap(&self, face: u32, point: Vec3) -> f64 {
        match self.edges_facing(face, point) {
            [false, false, false] => 0.0,
            _ => nearest(point, closest_on_edges(point, self.positions(3 * face))).1,
        }
    }
}
