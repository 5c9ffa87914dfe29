//! A mesh prepared for queries: the data that every back end reads.

mod assembly;
mod contacts;
mod description;
mod face;
mod packs;
mod pseudonormals;
pub mod rim;
mod sides;
mod sign;

use std::sync::OnceLock;

use fearless_simd::{Level, dispatch};

pub use description::MeshDescription;
pub use face::{Face, flag};
pub use sign::SignMethod;

use crate::backend::DeviceError;
use crate::cpu::SimdLevel;
use crate::geometry::{Bounds, LARGEST_COORDINATE, Vec3};
use crate::points::Points;
use crate::threads::Threads;
use crate::topology::{Topology, Welded, weld};
use crate::tree::Tree;
use crate::tree::local::LocalSpace;
use assembly::Assembly;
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
    /// The unit pseudonormals of the vertices and of a few edges; zero where the faces cancel.
    pub pseudonormals: Vec<Vec3>,
    /// The float32 space of its trees.
    pub space: LocalSpace,
    /// Whether a tree leaves out the later copies of a face, whose weight is zero. Copies all tie,
    /// so a query near a heap of them would have to decide each in float64.
    pub has_heaps: bool,
    tree: OnceLock<Tree>,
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
        let surface = Self::without_tree(vertices, faces)?;
        surface.tree();
        Ok(surface)
    }

    /// The same for a device that builds its own tree. The host's waits until it is needed.
    pub fn without_tree(vertices: Points<'_>, faces: &[[u32; 3]]) -> Result<Self, MeshError> {
        let Welded { corners, vertex_count, bounds } = weld(vertices, faces)?;
        let topology = Topology::new(corners, vertex_count);
        let position = |vertex: u32| {
            let corner = topology.stars.of(vertex as usize)[0];
            vertices.at(faces.as_flattened()[corner as usize] as usize)
        };
        let ((table, Assembly { faces, sums, .. }), (rim, shells)) = rayon::join(
            || {
                let mut assembly = Assembly::new(vertices, faces, &topology);
                (pseudonormals::Table::new(&topology, &mut assembly), assembly)
            },
            || {
                rayon::join(
                    || Rim::new(topology.unbalanced_edges(), position),
                    || topology.shells(),
                )
            },
        );

        let sample = faces.iter().step_by((faces.len() / 64) | 1);
        let centres: Vec<Vec3> = sample.map(|face| face.triangle.middle()).collect();
        let mut surface = Self {
            description: MeshDescription::new(
                &topology,
                shells.count,
                sums,
                bounds,
                rim.is_empty(),
            ),
            faces,
            pseudonormals: table.normals,
            space: LocalSpace::new(Bounds::trimmed(&centres, 0.25).centre(), bounds),
            has_heaps: topology.suspects.iter().any(|suspect| suspect.copies > FEW_COPIES),
            tree: OnceLock::new(),
            rim,
            bounds,
            diagonal: bounds.size().length(),
        };
        if surface.description.closed {
            let level = SimdLevel::for_building();
            sides::mark(&mut surface, &topology, &shells, table.weak_vertices, level);
        }
        Ok(surface)
    }

    /// The host's tree over the faces. The first call builds it on the current thread pool, and
    /// must not come from a parallel loop, where each task would build its own.
    #[inline(always)]
    pub fn tree(&self) -> &Tree {
        self.tree.get().unwrap_or_else(|| self.build_tree())
    }

    /// Whether that tree has been built.
    pub fn has_tree(&self) -> bool {
        self.tree.get().is_some()
    }

    /// Has these threads build that tree, unless it is there.
    pub fn ready_tree(&self, threads: Threads) -> Result<&Tree, DeviceError> {
        self.tree.get().map_or_else(|| threads.run(|| self.build_tree()), Ok)
    }

    /// Built outside the lock, whose holder a forked child would wait for in vain.
    #[cold]
    fn build_tree(&self) -> &Tree {
        let tree = Tree::new(&self.faces, self.has_heaps, self.space);
        self.tree.get_or_init(|| tree)
    }

    /// Where in local space a ray from `point` along +z reaches the mesh's box, if it does.
    #[inline(always)]
    pub fn upward_start(&self, Vec3 { x, y, z }: Vec3) -> Option<Vec3> {
        let Bounds { min, max } = self.bounds;
        ((min.x..=max.x).contains(&x) && (min.y..=max.y).contains(&y) && z <= max.z)
            .then(|| self.space.position(Vec3::new(x, y, z.max(min.z))))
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
        bytes(&self.faces)
            + bytes(&self.pseudonormals)
            + self.tree.get().map_or(0, |tree| bytes(&tree.blocks))
            + rim
    }
}
