//! A mesh prepared for queries: the data that every back end reads.

mod contacts;
mod description;
mod face;
mod pseudonormals;
pub mod rim;
mod sides;
mod sign;

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

pub use description::MeshDescription;
pub use face::{Face, flag};
pub use sign::SignMethod;

use crate::geometry::{Bounds, LARGEST_COORDINATE, Triangle, Vec3};
use crate::memory::collect_large;
use crate::points::Points;
use crate::stop::Stoppable;
use crate::topology::{Topology, weld};
use crate::tree::Tree;
use rim::Rim;

/// The most faces that a mesh may have: six 32-bit numbers a face must stay distinct.
pub const MOST_FACES: usize = 1 << 29;

/// Up to this many copies of a face may stay in the tree.
const FEW_COPIES: u32 = 4;

/// Why arrays do not form a mesh.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum MeshError {
    #[error("the mesh has no face")]
    NoFaces,
    #[error("the mesh has {faces} faces, and at most {MOST_FACES} are supported")]
    TooManyFaces { faces: usize },
    #[error("face {face} names vertex {index}, but there are {vertices} vertices, numbered from 0")]
    IndexOutOfRange { face: usize, index: i128, vertices: usize },
    #[error(
        "face {face} uses vertex {vertex}, which is not finite or beyond {LARGEST_COORDINATE:e}"
    )]
    UnusableVertex { face: usize, vertex: usize },
}

/// A mesh with its tree and all that its signs need.
pub struct Surface {
    /// The faces, in the order of the input.
    pub faces: Vec<Face>,
    /// The unit pseudonormals of vertices and edges; zero where the faces cancel.
    pub pseudonormals: Vec<Vec3>,
    /// The tree over the faces. It may leave out exact copies.
    pub tree: Tree,
    /// Where the mesh is open.
    pub rim: Rim,
    /// The box around the faces.
    pub bounds: Bounds,
    /// The length of that box's diagonal.
    pub diagonal: f64,
    /// What kind of mesh this is.
    pub description: MeshDescription,
}

impl Surface {
    /// Prepares a mesh on the current thread pool.
    pub fn new(vertices: Points<'_>, faces: &[[u32; 3]]) -> Result<Self, MeshError> {
        let (corners, sources) = weld(vertices, faces)?;
        let position = |vertex: u32| vertices.at(sources[vertex as usize] as usize);
        let bounds = Bounds::around((0..sources.len() as u32).map(position));
        let mut faces = collect_large(faces.par_iter().stoppable().map(|&[a, b, c]| {
            let corner = |index: u32| vertices.at(index as usize);
            Face::new(Triangle::new([corner(a), corner(b), corner(c)]))
        }));

        let tree_over = |ids: Vec<u32>| Tree::new(&ids, bounds, |id| &faces[id as usize].triangle);
        let all = 0..faces.len() as u32;
        let ((topology, pseudonormals, rim), mut tree) = rayon::join(
            || {
                let topology = Topology::new(corners, sources.len());
                let (pseudonormals, rim) = rayon::join(
                    || pseudonormals::Table::new(&topology, &faces),
                    || Rim::new(topology.unbalanced_edges(), position),
                );
                (topology, pseudonormals, rim)
            },
            || tree_over(all.clone().collect()),
        );
        // Copies all tie, so a query near a heap of them would have to decide each in float64.
        if topology.copies.iter().any(|&copies| copies > FEW_COPIES) {
            tree = tree_over(all.filter(|&id| topology.copies[id as usize] > 0).collect());
        }
        pseudonormals.link(&topology, &mut faces);
        let description = MeshDescription::new(&topology, &faces, bounds, rim.is_empty());

        let mut surface = Self {
            faces,
            pseudonormals: pseudonormals.normals,
            tree,
            rim,
            bounds,
            diagonal: bounds.size().length(),
            description,
        };
        if surface.description.closed {
            sides::mark(&mut surface, &topology, pseudonormals.weak_vertices, Level::new());
        }
        Ok(surface)
    }

    /// Where in local space a ray from `point` along +z reaches the mesh's box, if it does.
    #[inline(always)]
    pub fn upward_start(&self, Vec3 { x, y, z }: Vec3) -> Option<Vec3> {
        let Bounds { min, max } = self.bounds;
        ((min.x..=max.x).contains(&x) && (min.y..=max.y).contains(&y) && z <= max.z)
            .then(|| self.tree.space.position(Vec3::new(x, y, z.max(min.z))))
    }

    /// The generalized winding number at a point, from the signed crossings of that ray.
    pub fn winding_number(&self, point: Vec3, crossings: i32) -> f64 {
        dispatch!(Level::new(), simd => self.rim.winding_number(simd, point, crossings))
    }

    /// The bytes that this holds.
    pub fn memory_bytes(&self) -> usize {
        fn bytes<T>(list: &Vec<T>) -> usize {
            list.capacity() * size_of::<T>()
        }
        let rim = bytes(&self.rim.steps) + bytes(&self.rim.joined);
        bytes(&self.faces) + bytes(&self.pseudonormals) + bytes(&self.tree.blocks) + rim
    }
}
