//! Finds the face that holds a point, among those that flat edges join.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::{HashSet, HashSetExt};

use super::hash;
use super::input::resolution;
use super::sheet::Triangulation;
use super::snap::{closest_on_edges, nearest};
use crate::geometry::Vec3;
use crate::mesh::topology::NONE;

impl Triangulation<'_> {
    /// The face that holds a point, by a stochastic walk from a face near it. Fixed choices could
    /// circle.
    pub fn locate(&self, mut face: u32, point: Vec3) -> u32 {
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
        let mut seen = HashSet::new();
        let mut open = BinaryHeap::from([best]);
        seen.insert(start);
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
