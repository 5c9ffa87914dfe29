//! Angle-weighted pseudonormals, after Bærentzen and Aanæs (2005). Repeated faces count once.
//!
//! The table has those of the vertices, and then those of the few edges that need more than the
//! normals of a face and its neighbour. A soup's keeps only what differs from a face's own.

use std::f64::consts::PI;

use foldhash::HashMap;
use rayon::prelude::*;

use super::assembly::{Assembly, Share};
use super::{Face, flag};
use crate::geometry::{FIRST_EDGE, Triangle, Vec3};
use crate::memory::{large_vec, prefetch};
use crate::stop::{Stoppable, checkpoint};
use crate::topology::{NONE, Topology};

/// A sum of normals that keeps less than this share of their weight marks a spike or a knife edge.
pub const WEAK: f64 = 0.03;

pub struct Table {
    pub normals: Vec<Vec3>,
    /// Whether the normals about a vertex, or about one of its odd edges, nearly cancel.
    pub weak_vertices: Vec<bool>,
}

/// The weighted sum of the normals about a vertex, and the sum of the weights.
#[inline(always)]
fn about_vertex(topology: &Topology, assembly: &Assembly, vertex: usize) -> (Vec3, f64) {
    let (mut sum, mut weight) = (Vec3::ZERO, 0.0);
    for corner in topology.stars.of(vertex).iter().map(|&corner| corner as usize) {
        let Share { angles, normal } = &assembly.shares[corner / 3];
        (sum, weight) = (sum + *normal * angles[corner % 3], weight + angles[corner % 3]);
    }
    (sum, weight)
}

fn link(faces: &mut [Face], half_edge: u32) -> &mut u32 {
    &mut faces[half_edge as usize / 3].pseudonormals[(FIRST_EDGE + half_edge % 3) as usize]
}

impl Table {
    /// Also links the faces to the entries of their edges.
    pub fn new(topology: &Topology, assembly: &mut Assembly) -> Self {
        let count = topology.stars.vertex_count();
        let shared_edges = topology.odd.iter().filter(|uses| uses.len() > 1).count();
        let (mut normals, mut weak_vertices) =
            (large_vec(count + shared_edges), vec![false; count]);
        let vertices = weak_vertices.par_iter_mut().enumerate().stoppable();
        normals.par_extend(vertices.map(|(vertex, is_weak)| {
            for &corner in topology.stars.ahead_of(vertex) {
                prefetch(&assembly.shares[corner as usize / 3]);
            }
            let (sum, weight) = about_vertex(topology, assembly, vertex);
            *is_weak = sum.length_sq() <= (WEAK * weight).powi(2);
            match *topology.stars.of(vertex) {
                [only] => assembly.faces[only as usize / 3].normal(),
                _ => sum.unit_or_zero(),
            }
        }));
        let mut table = Self { normals, weak_vertices };
        table.add_odd_edges(topology, &mut assembly.faces);
        if assembly.sums.degenerate > 0 {
            table.bridge_t_junctions(topology, assembly);
        }
        table.normals[count..].iter_mut().for_each(|normal| *normal = normal.unit_or_zero());
        if count > assembly.faces.len() {
            table.drop_own_normals(&mut assembly.faces);
        }
        table
    }

    /// Most entries of a triangle soup only repeat the normal of their one face.
    fn drop_own_normals(&mut self, faces: &mut [Face]) {
        let (all, mut places) = (std::mem::take(&mut self.normals), HashMap::default());
        for face in faces {
            checkpoint();
            let own = face.normal().to_array().map(f64::to_bits);
            for link in face.pseudonormals.iter_mut().filter(|link| **link < Face::NEIGHBOUR) {
                let normal = all[*link as usize];
                *link = if normal.to_array().map(f64::to_bits) == own {
                    Face::OWN_NORMAL
                } else {
                    *places.entry(*link).or_insert_with(|| {
                        self.normals.push(normal);
                        self.normals.len() as u32 - 1
                    })
                };
            }
        }
        self.normals.shrink_to_fit();
    }

    fn add_odd_edges(&mut self, topology: &Topology, faces: &mut [Face]) {
        for uses in topology.odd.iter() {
            let (sum, count) = (topology.proper_faces(uses))
                .fold((Vec3::ZERO, 0), |(sum, count), face| {
                    (sum + faces[face].normal(), count + 1)
                });
            if uses.len() > 1 {
                uses.iter().for_each(|&used| *link(faces, used) = self.normals.len() as u32);
                self.normals.push(sum);
            }
            if count == 1 {
                for &used in uses {
                    faces[used as usize / 3].flags |= flag::BOUNDARY << (FIRST_EDGE + used % 3);
                }
            }
            if sum.length_sq() <= (WEAK * f64::from(count)).powi(2) {
                let (from, to) = topology.corners.ends(uses[0]);
                (self.weak_vertices[from as usize], self.weak_vertices[to as usize]) = (true, true);
            }
        }
    }

    /// A face with three corners in a line closes a T-junction. It has no normal to add, so the
    /// faces on its two sides lend theirs to each other.
    fn bridge_t_junctions(&mut self, topology: &Topology, assembly: &mut Assembly) {
        let in_line =
            |&face: &usize| topology.proper[face] && assembly.faces[face].triangle.is_degenerate();
        let bridges: Vec<usize> =
            (0..assembly.faces.len()).into_par_iter().filter(in_line).collect();
        let mut vertex_sums = HashMap::default();
        for face in bridges {
            let first = Triangle::longest_edge(&assembly.faces[face].triangle.corners);
            let edges = [0, 1, 2].map(|i| (3 * face + (first + i) % 3) as u32);
            let [long, short, other_short] =
                edges.map(|edge| match topology.across[edge as usize] {
                    NONE => Vec3::ZERO,
                    partner => assembly.faces[partner as usize / 3].normal(),
                });
            for (edge, lent) in
                edges.into_iter().zip([(short + other_short).unit_or_zero(), long, long])
            {
                if let Some(sum) = self.entry(topology, &mut assembly.faces, edge) {
                    *sum = *sum + lent;
                }
            }
            let middle = topology.corners.ends(edges[2]).0 as usize;
            let sum = vertex_sums
                .entry(middle)
                .or_insert_with(|| about_vertex(topology, assembly, middle).0);
            *sum = *sum + long * PI;
            self.normals[middle] = sum.unit_or_zero();
        }
    }

    /// The sum for an edge that has several faces. A plain edge gets an entry here.
    fn entry(&mut self, topology: &Topology, faces: &mut [Face], edge: u32) -> Option<&mut Vec3> {
        let index = *link(faces, edge);
        if index != Face::OWN_NORMAL && index & Face::NEIGHBOUR != 0 {
            let ends = [edge, topology.across[edge as usize]];
            ends.into_iter().for_each(|end| *link(faces, end) = self.normals.len() as u32);
            let [own, other] = ends.map(|end| faces[end as usize / 3].normal());
            self.normals.push(own + other);
        }
        self.normals.get_mut(*link(faces, edge) as usize)
    }
}
