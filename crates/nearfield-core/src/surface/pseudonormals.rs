//! Angle-weighted pseudonormals, after Bærentzen and Aanæs (2005). Repeated faces count once.

use std::f64::consts::PI;

use rayon::prelude::*;

use super::{Face, flag};
use crate::geometry::{FIRST_EDGE, Triangle, Vec3};
use crate::memory::{collect_large, large_filled, large_vec};
use crate::stop::{Stoppable, checkpoint};
use crate::topology::{NONE, Topology};

/// A sum of normals that keeps less than this share of their weight marks a spike or a knife edge.
const WEAK: f64 = 0.03;

/// The pseudonormals of the vertices and the edges that have more than one face.
pub struct Table {
    pub normals: Vec<Vec3>,
    /// Whether the normals about a vertex, or about one of its edges, nearly cancel.
    pub weak_vertices: Vec<bool>,
    /// For each vertex and half-edge, the index of its pseudonormal and whether it is on the
    /// boundary.
    vertices: Vec<(u32, bool)>,
    edges: Vec<(u32, bool)>,
}

/// `atan2` for a `y` of zero or more. A library's has branches that cannot be predicted.
/// This halves the angle three times, and sums the series for what is left.
#[inline(always)]
fn angle(y: f64, x: f64) -> f64 {
    let (mut run, y_sq) = (x.abs(), y * y);
    for _ in 0..3 {
        run += (run * run + y_sq).sqrt();
    }
    let slope = y / run.max(f64::MIN_POSITIVE);
    let term = |sum: f64, n: u8| f64::from(2 * n + 1).recip() - sum * (slope * slope);
    let acute = 8.0 * slope * (0..11).rev().fold(0.0, term);
    std::hint::select_unpredictable(x < 0.0, PI - acute, acute)
}

fn corner_angles(triangle: &Triangle) -> [f64; 3] {
    let ([a, b, c], twice_area) = (triangle.corners, 2.0 * triangle.area());
    let at_a = angle(twice_area, (b - a).dot(c - a));
    let at_b = angle(twice_area, (c - b).dot(a - b));
    [at_a, at_b, PI - at_a - at_b]
}

impl Table {
    pub fn new(topology: &Topology, faces: &[Face]) -> Self {
        let mut uses = vec![0u32; topology.vertex_count];
        topology.corners.0.as_flattened().iter().for_each(|&vertex| uses[vertex as usize] += 1);
        let shared_vertices = uses.iter().filter(|&&count| count > 1).count();
        let shared_edges = topology.edges.iter().filter(|uses| uses.len() > 1).count();
        let mut table = Self {
            normals: large_vec(shared_vertices + shared_edges),
            weak_vertices: Vec::new(),
            vertices: Vec::with_capacity(uses.len()),
            edges: large_filled((Face::OWN_NORMAL, false), 3 * faces.len()),
        };
        let oriented = |(face, &turned): (&Face, &bool)| {
            face.triangle.normal * if turned { -1.0 } else { 1.0 }
        };
        let normals = collect_large(faces.par_iter().zip(&topology.turned).map(oriented));
        table.add_vertices(topology, faces, &normals, &uses);
        table.add_edges(topology, &normals);
        table.bridge_t_junctions(topology, faces, &normals);
        table.normals.par_iter_mut().for_each(|normal| *normal = normal.unit_or_zero());
        table
    }

    fn add_vertices(
        &mut self,
        topology: &Topology,
        faces: &[Face],
        normals: &[Vec3],
        uses: &[u32],
    ) {
        let angles = collect_large(faces.par_iter().map(|face| corner_angles(&face.triangle)));
        let mut sums = large_filled((Vec3::ZERO, 0.0), uses.len());
        for face in (0..faces.len()).filter(|&face| topology.proper[face]) {
            checkpoint();
            for (vertex, angle) in topology.corners.0[face].into_iter().zip(angles[face]) {
                let (sum, weight) = &mut sums[vertex as usize];
                (*sum, *weight) = (*sum + normals[face] * angle, *weight + angle);
            }
        }
        for ((sum, weight), &count) in sums.into_iter().zip(uses) {
            self.weak_vertices.push(sum.length() <= WEAK * weight);
            let index = self.store(sum, count as usize);
            self.vertices.push((index, false));
        }
    }

    /// The index for the sum of normals about a feature that so many faces use.
    fn store(&mut self, sum: Vec3, uses: usize) -> u32 {
        if uses == 1 {
            return Face::OWN_NORMAL;
        }
        self.normals.push(sum);
        self.normals.len() as u32 - 1
    }

    fn add_edges(&mut self, topology: &Topology, normals: &[Vec3]) {
        for uses in topology.edges.iter() {
            let (sum, count) = (topology.proper_faces(uses))
                .fold((Vec3::ZERO, 0), |(sum, count), face| (sum + normals[face], count + 1));
            let index = self.store(sum, uses.len());
            uses.iter().for_each(|&half_edge| self.edges[half_edge as usize] = (index, count == 1));
            let weak = sum.length_sq() <= (WEAK * f64::from(count)).powi(2);
            if weak || count == 1 {
                let (from, to) = topology.corners.ends(uses[0]);
                for vertex in [from as usize, to as usize] {
                    self.weak_vertices[vertex] |= weak;
                    self.vertices[vertex].1 |= count == 1;
                }
            }
        }
    }

    /// A face with three corners in a line closes a T-junction. It has no normal to add, so the
    /// faces on its two sides lend theirs to each other.
    fn bridge_t_junctions(&mut self, topology: &Topology, faces: &[Face], normals: &[Vec3]) {
        let in_line = |&face: &usize| topology.proper[face] && normals[face] == Vec3::ZERO;
        for face in (0..faces.len()).filter(in_line) {
            let first = Triangle::longest_edge(&faces[face].triangle.corners);
            let [long, short, other_short] = [0, 1, 2].map(|i| 3 * face + (first + i) % 3);
            let beyond = |half_edge: usize| match topology.across[half_edge] {
                NONE => Vec3::ZERO,
                partner => normals[partner as usize / 3],
            };
            let middle_vertex = topology.corners.ends(other_short as u32).0;
            for (index, lent) in [
                (self.edges[long].0, (beyond(short) + beyond(other_short)).unit_or_zero()),
                (self.edges[short].0, beyond(long)),
                (self.edges[other_short].0, beyond(long)),
                (self.vertices[middle_vertex as usize].0, beyond(long) * PI),
            ] {
                if let Some(sum) = self.normals.get_mut(index as usize) {
                    *sum = *sum + lent;
                }
            }
        }
    }

    /// Gives each face its pseudonormals, its weight, and the flags that follow from topology.
    pub fn link(&self, topology: &Topology, faces: &mut [Face]) {
        faces.par_iter_mut().enumerate().stoppable().for_each(|(id, face)| {
            let (vertices, edges) = (topology.corners.0[id], &self.edges[3 * id..][..3]);
            face.weight = topology.copies[id] as i32;
            if topology.turned[id] {
                (face.weight, face.flags) = (-face.weight, flag::TURNED);
            }
            let corners = vertices.map(|vertex| self.vertices[vertex as usize]);
            for (first, features) in [(0, &corners[..]), (FIRST_EDGE as usize, edges)] {
                for (i, &(index, on_boundary)) in features.iter().enumerate() {
                    face.pseudonormals[first + i] = index;
                    face.flags |= (flag::BOUNDARY * u32::from(on_boundary)) << (first + i);
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn angles_match_atan2() {
        for step in 0..=1000 {
            let (y, x) = (f64::from(step) * 1e-3 * super::PI).sin_cos();
            assert!((super::angle(y.abs() * 1e-9, x * 1e-9) - y.abs().atan2(x)).abs() < 2e-15);
        }
        assert_eq!(super::angle(0.0, 0.0), 0.0);
    }
}
