//! Inserts points of a mesh's surface as vertices, without moving the surface.
//!
//! A [`Plan`] first settles where each point's vertex lies, from the input alone. The vertices then
//! enter a Delaunay triangulation of each plane, in a biased randomized insertion order (BRIO)
//! whose rounds follow a Hilbert curve (Amenta, Choi and Rote, 2003). That takes a few flips and a
//! short walk a vertex, whether a face gets one point or millions.

mod creases;
mod delaunay;
mod input;
mod snap;
mod triangulation;

use std::cmp::Reverse;

use super::topology::NONE;
use crate::bvh::order::Order;
use crate::geometry::Vec3;
use crate::runtime::prelude::*;
use creases::Creases;
pub use input::Input;
use snap::Site;
use triangulation::Triangulation;

/// The vertices that points ask for.
pub struct Plan<'a> {
    input: Input<'a>,
    /// The new vertices, in the order of the first point of each.
    sites: Vec<Site>,
    /// For each point its vertex, or [`NONE`]. The sites are numbered after the input's vertices.
    vertex: Vec<u32>,
}

/// A mesh with points among its vertices.
pub struct Refined {
    /// Those of the input, and then the new ones.
    pub vertices: Vec<[f64; 3]>,
    /// The rows of the input, some of them changed, and then the new ones.
    pub faces: Vec<[u32; 3]>,
    /// For each point its vertex, or -1.
    pub vertex: Vec<i64>,
}

impl<'a> Plan<'a> {
    /// Places each point, which lies on its face or has a negative one, within `snap` of itself.
    pub fn new(input: Input<'a>, points: &[[f64; 3]], faces: &[i64], snap: f64) -> Self {
        let (sites, vertex) = snap::choose(&input, points, faces, snap);
        Self { input, sites, vertex }
    }

    /// About how many faces the result will have. An edge of many faces makes many a vertex.
    pub fn faces(&self) -> usize {
        let added = |site: &Site| site.crease.map_or(2, |edge| self.input.uses(edge).len());
        self.input.faces.len() + self.sites.iter().map(added).sum::<usize>()
    }

    /// Splits the faces.
    pub fn execute(self) -> Refined {
        let input = &self.input;
        let old = self.input.vertices.len();
        let positions: Vec<Vec3> = self.sites.iter().map(|site| site.position).collect();
        let mut mesh = Triangulation::new(input, &positions, self.faces());
        let mut creases = Creases::new(input);
        // For each face of the input, a face from which the walk to its next point is short.
        let mut hints: Vec<u32> = (0..input.faces.len() as u32).collect();
        let mut stand_in: Vec<u32> = (0..mesh.vertices.len() as u32).collect();
        for at in in_rounds(&positions) {
            checkpoint();
            let site = &self.sites[at as usize];
            let vertex = old as u32 + at;
            stand_in[vertex as usize] = match site.crease {
                Some(half_edge) => creases.insert(&mut mesh, half_edge, vertex),
                None => mesh.insert(&mut hints[site.face as usize], vertex),
            };
        }
        mesh.relax(input.faces);

        // A vertex that another stands in for is left out.
        let mut vertices = Vec::new();
        let mut number = vec![NONE; stand_in.len()];
        for (vertex, position) in mesh.vertices.iter().enumerate() {
            if stand_in[vertex] as usize == vertex {
                number[vertex] = vertices.len() as u32;
                vertices.push(position.to_array());
            }
        }
        let mut used = vec![false; stand_in.len()];
        mesh.faces.iter().flat_map(|face| face.corners).for_each(|at| used[at as usize] = true);
        let lost = input.lost_vertices(&used);
        let final_number = |&vertex: &u32| match stand_in.get(vertex as usize) {
            Some(vertex) => i64::from(number[*lost.get(vertex).unwrap_or(vertex) as usize]),
            None => -1,
        };
        let faces = mesh.faces.par_iter().map(|face| face.corners.map(|at| number[at as usize]));
        let vertex = self.vertex.par_iter().map(final_number).collect();
        Refined { vertices, faces: faces.collect(), vertex }
    }
}

/// The points' numbers in rounds, each about four times the one before.
fn in_rounds(points: &[Vec3]) -> Vec<u32> {
    let mut order = Order::new(Vec3::as_rows(points).into(), None).indices;
    order.par_sort_by_key(|&index| Reverse(hash(index).leading_zeros() / 2));
    order
}

/// A hash that is the same on every run.
fn hash(number: u32) -> u32 {
    let mix = |bits: u64| (bits ^ bits >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (mix(mix(u64::from(number) + 1)) >> 32) as u32
}
