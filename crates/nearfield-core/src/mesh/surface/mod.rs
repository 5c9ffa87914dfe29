//! A mesh prepared for queries: the data that every back end reads.
//!
//! Only the triangles are made at once. All else waits for the first call that [`Need`]s it.

mod description;
mod landmarks;
mod triangles;

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

pub use description::MeshDescription;
pub use landmarks::Landmark;
pub use triangles::MAX_KEPT_DUPLICATES;

use super::peaks::join_if_room;
use super::sign::{Fronts, Normals, Pieces, Sides, SignMethod};
use super::topology::{Seams, Stitched, Topology, weld};
use super::winding::{ExactWinding, Winding};
use crate::backend::DeviceResult;
use crate::bvh::mesh::{Bvh, Extent, LocalSpace};
use crate::geometry::{Bounds, FIRST_EDGE, LARGEST_COORDINATE, Points, Triangle, Vec3};
use crate::runtime::prelude::*;

/// The most faces that a mesh may have: six 32-bit numbers a face must stay distinct.
pub const MAX_FACES: usize = 1 << 29;

/// Why arrays do not form a mesh.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum MeshError {
    #[error("the mesh has no face")]
    NoFaces,
    #[error("the mesh has {faces} faces, and at most {MAX_FACES} are supported")]
    TooManyFaces { faces: usize },
    #[error("face {face} names vertex {index}, but there are {vertices} vertices, numbered from 0")]
    IndexOutOfRange { face: usize, index: i128, vertices: usize },
    #[error(
        "face {face} uses vertex {vertex}, which is not finite or beyond {LARGEST_COORDINATE:e}"
    )]
    UnusableVertex { face: usize, vertex: usize },
    #[error("the mesh has {expected} vertices, so it cannot be moved to {given}")]
    OtherVertexCount { expected: usize, given: usize },
}

/// What a call reads besides the triangles.
#[derive(Clone, Copy)]
pub enum Need {
    /// [`Surface::bvh`].
    Bvh,
    /// [`Surface::extents`].
    Extents,
    /// [`Surface::landmarks`].
    Landmarks,
    /// [`Surface::normals`].
    Normals,
    /// [`Surface::exact_winding`].
    ExactWinding,
    /// [`Surface::winding`].
    Winding,
    /// [`Surface::interior`].
    Interior,
    /// [`Surface::pieces`].
    Pieces,
    /// [`Surface::fronts`].
    Fronts,
    /// [`Pieces::cracks`].
    Cracks,
    /// [`Surface::outline`].
    Outline,
    /// [`Surface::description`].
    Description,
    /// [`Surface::signer`].
    Signs(SignMethod),
    /// [`Surface::turned_faces`].
    Turned(SignMethod),
}

impl Need {
    fn bit(self) -> u32 {
        1 << match self {
            Self::Bvh => 0,
            Self::Normals => 1,
            Self::ExactWinding => 2,
            Self::Winding => 3,
            Self::Interior => 4,
            Self::Pieces => 5,
            Self::Outline => 6,
            Self::Description => 7,
            Self::Cracks => 8,
            Self::Fronts => 9,
            Self::Extents => 10,
            Self::Landmarks => 11,
            Self::Signs(method) => 12 + method as u32,
            Self::Turned(method) => 16 + method as u32,
        }
    }
}

/// A mesh's triangles, and all that has been worked out from them.
///
/// A method that returns a part builds it on the current thread pool if it is not there. So a
/// parallel loop must come after [`Surface::prepare`], or each of its tasks would build its own.
pub struct Surface {
    /// The faces, in the order of the input.
    pub triangles: Vec<Triangle>,
    /// Their vertices, as the input numbers them.
    pub faces: Vec<[u32; 3]>,
    /// The vertices of the input, used or not.
    pub vertex_count: usize,
    /// The float32 space of its BVHs.
    pub space: LocalSpace,
    /// Flags the later duplicates of each face, if a BVH must leave them out; else empty.
    /// Duplicates all tie, so a query would test each in float64. Their weight is zero.
    pub is_duplicate: Vec<bool>,
    /// The box around the faces.
    pub bounds: Bounds,
    /// The length of that box's diagonal.
    pub diagonal: f64,
    parts: Parts,
}

#[derive(Default)]
struct Parts {
    /// A bit for each [`Need`] that has been met.
    prepared: AtomicU32,
    /// The turned faces of the mesh as it is, and once its cracks are closed.
    turned: [OnceLock<usize>; 2],
    bvh: OnceLock<Bvh>,
    extents: OnceLock<Vec<Extent>>,
    landmarks: OnceLock<Vec<[Landmark; 6]>>,
    topology: OnceLock<Arc<Topology>>,
    /// That of the mesh before it moved, which holds unless vertices have parted or met.
    earlier_topology: Option<Arc<Topology>>,
    seams: OnceLock<Seams>,
    normals: OnceLock<Normals>,
    exact_winding: OnceLock<ExactWinding>,
    winding: OnceLock<Winding>,
    pieces: OnceLock<Pieces>,
    fronts: OnceLock<Fronts>,
    sides: OnceLock<Option<Sides>>,
    outline: OnceLock<MeshDescription>,
    description: OnceLock<MeshDescription>,
}

/// Fills a cell on first use. It builds outside the lock: a forked child would wait for ever for a
/// thread that held it.
#[inline(always)]
pub(crate) fn lazily<T>(cell: &OnceLock<T>, build: impl FnOnce() -> T) -> &T {
    #[cold]
    #[inline(never)]
    fn fill<T>(cell: &OnceLock<T>, build: impl FnOnce() -> T) -> &T {
        let built = build();
        cell.get_or_init(|| built)
    }
    cell.get().unwrap_or_else(|| fill(cell, build))
}

impl Surface {
    /// Checks a mesh, and makes its triangles on the current thread pool.
    pub fn new(vertices: Points<'_>, faces: &[[u32; 3]]) -> Result<Self, MeshError> {
        let (triangles, bounds) = triangles::assemble(vertices, faces)?;
        let sample = triangles.iter().step_by((triangles.len() / 64) | 1);
        let centres: Vec<Vec3> = sample.map(Triangle::middle).collect();
        let (faces, is_duplicate) = join(
            || collect_large(faces.par_iter().copied()),
            || triangles::find_duplicates(&triangles),
        );
        Ok(Self {
            triangles,
            faces,
            vertex_count: vertices.len(),
            space: LocalSpace::new(Bounds::trimmed(&centres, 0.25).centre(), bounds),
            is_duplicate,
            bounds,
            diagonal: bounds.size().length(),
            parts: Parts::default(),
        })
    }

    /// As [`Surface::new`], with the same answers. If an `earlier` mesh has the same faces, what it
    /// has built is refitted or checked, and only built anew if it no longer suits.
    pub fn like(
        earlier: Option<&Self>,
        vertices: Points<'_>,
        faces: &[[u32; 3]],
    ) -> Result<Self, MeshError> {
        let mut surface = Self::new(vertices, faces)?;
        let Some(earlier) = earlier.filter(|earlier| earlier.faces == faces) else {
            return Ok(surface);
        };
        let Parts { bvh, topology, earlier_topology, .. } = &earlier.parts;
        surface.parts.earlier_topology = topology.get().or(earlier_topology.as_ref()).cloned();
        let bvh = bvh.get().filter(|_| earlier.is_duplicate == surface.is_duplicate);
        if let Some(bvh) = bvh.and_then(|bvh| bvh.refitted(&surface.triangles, surface.space)) {
            surface.parts.bvh = bvh.into();
        }
        Ok(surface)
    }

    /// The vertices up to the last that a face uses, on the current thread pool. Those that none
    /// uses are zeros.
    pub fn vertices(&self) -> Vec<[f64; 3]> {
        let last = self.faces.par_iter().map(|&[a, b, c]| a.max(b).max(c)).max().unwrap_or(0);
        let vertices = large_zeroed::<[AtomicU64; 3]>(last as usize + 1);
        self.faces.par_iter().zip(&self.triangles).with_checkpoints().for_each(
            |(face, triangle)| {
                for (&vertex, corner) in face.iter().zip(triangle.corners) {
                    let slots = vertices[vertex as usize].iter().zip(corner.to_array());
                    slots.for_each(|(slot, value)| slot.store(value.to_bits(), Ordering::Relaxed));
                }
            },
        );
        // This conversion reuses the allocation.
        vertices.into_iter().map(|row| row.map(|bits| f64::from_bits(bits.into_inner()))).collect()
    }

    /// Builds what a call needs on these threads, unless it is there.
    pub fn prepare(&self, need: Need, threads: Threads) -> DeviceResult<()> {
        let is_nothing =
            matches!(need, Need::Signs(SignMethod::Unsigned) | Need::Turned(SignMethod::Unsigned));
        if !is_nothing && self.parts.prepared.load(Ordering::Acquire) & need.bit() == 0 {
            threads.run(|| match need {
                Need::Bvh => _ = self.bvh(),
                Need::Extents => _ = self.extents(),
                Need::Landmarks => _ = self.landmarks(),
                Need::Normals => _ = self.normals(),
                Need::ExactWinding => _ = self.exact_winding(),
                Need::Winding => _ = self.winding(),
                Need::Interior => _ = self.interior(),
                Need::Pieces => _ = self.pieces(),
                Need::Fronts => _ = self.fronts(),
                Need::Cracks => _ = self.pieces().cracks(self),
                Need::Turned(method) => _ = self.turned_faces(method),
                Need::Outline => _ = self.outline(),
                Need::Description => _ = self.description(),
                Need::Signs(SignMethod::Auto) => self.prepare_default_signs(),
                Need::Signs(method) => _ = self.signer(method),
            })?;
            self.parts.prepared.fetch_or(need.bit(), Ordering::Release);
        }
        Ok(())
    }

    /// The host's BVH over the faces.
    #[inline(always)]
    pub fn bvh(&self) -> &Bvh {
        lazily(&self.parts.bvh, || Bvh::new(&self.triangles, &self.is_duplicate, self.space))
    }

    /// Whether that BVH has been built.
    pub fn has_bvh(&self) -> bool {
        self.parts.bvh.get().is_some()
    }

    /// For each block of that BVH, what it holds.
    pub fn extents(&self) -> &[Extent] {
        lazily::<Vec<_>>(&self.parts.extents, || self.bvh().extents(&self.triangles))
    }

    /// For each shell, its outermost corners in the six directions of the axes.
    pub fn landmarks(&self) -> &[[Landmark; 6]] {
        lazily::<Vec<_>>(&self.parts.landmarks, || landmarks::find(self))
    }

    /// The start and the end of each edge that has only one face, and that face's third corner.
    pub fn free_edges(&self) -> impl Iterator<Item = [Vec3; 3]> {
        let normals = self.normals();
        self.triangles.iter().zip(0..).flat_map(move |(triangle, face)| {
            let free = (0..3).filter(move |edge| normals.is_on_boundary(face, FIRST_EDGE + edge));
            free.map(|edge| [0, 1, 2].map(|step| triangle.corners[(edge as usize + step) % 3]))
        })
    }

    pub(crate) fn topology(&self) -> &Topology {
        let shared: &Arc<_> = lazily(&self.parts.topology, || {
            let (corners, vertex_count) = weld(&self.triangles, &self.faces);
            let earlier = self.parts.earlier_topology.clone();
            let same = earlier.filter(|earlier| earlier.corners.0 == corners.0);
            same.unwrap_or_else(|| Topology::new(corners, vertex_count).into())
        });
        shared
    }

    pub(crate) fn stitched(&self) -> Stitched<'_> {
        let (triangles, topology) = (&self.triangles[..], self.topology());
        let seams = lazily(&self.parts.seams, || Seams::new(triangles, topology));
        Stitched { triangles, topology, seams }
    }

    /// The pseudonormals, and which faces are turned.
    #[inline(always)]
    pub fn normals(&self) -> &Normals {
        lazily(&self.parts.normals, || Normals::new(self.stitched()))
    }

    /// The faces that a method counts the other way round, as they disagree with their neighbors.
    pub fn turned_faces(&self, method: SignMethod) -> usize {
        let count = |turned: &[bool]| turned.iter().filter(|&&turned| turned).count();
        match method {
            SignMethod::Unsigned => 0,
            SignMethod::Winding => {
                *lazily(&self.parts.turned[0], || count(&self.topology().turned))
            }
            _ => *lazily(&self.parts.turned[1], || count(self.stitched().turned())),
        }
    }

    /// The exact winding number of all the faces.
    pub fn exact_winding(&self) -> &ExactWinding {
        lazily(&self.parts.exact_winding, || ExactWinding::new(&self.triangles, self.topology()))
    }

    /// The fast winding number of all the faces, as accurate as a query needs.
    pub fn winding(&self) -> &Winding {
        lazily(&self.parts.winding, || {
            Winding::new(self.stitched(), self.topology().weights(), true)
        })
    }

    /// The solids and the sheets.
    pub fn pieces(&self) -> &Pieces {
        lazily(&self.parts.pieces, || Pieces::new(self))
    }

    /// The side to which each face is turned.
    pub fn fronts(&self) -> &Fronts {
        lazily(&self.parts.fronts, || Fronts::new(self))
    }

    /// Builds the parts that the default sign is likely to need side by side, as none of them keeps
    /// many cores busy.
    fn prepare_default_signs(&self) {
        let faces = self.triangles.len();
        let (_, mesh) = join_if_room(faces, || self.bvh(), || self.stitched());
        let is_riddled = Sides::is_riddled(mesh.topology.free.len(), faces);
        join_if_room(
            faces,
            || self.pieces().winding(self),
            || (!is_riddled).then(|| self.normals()),
        );
        self.signer(SignMethod::Auto);
    }

    /// The winding number that defines the inside: that of the solids, or of all the faces if there
    /// is no solid.
    pub fn interior(&self) -> &Winding {
        let pieces = self.pieces();
        if pieces.solids > 0 { pieces.winding(self) } else { self.winding() }
    }

    pub(crate) fn sides(&self) -> Option<&Sides> {
        lazily(&self.parts.sides, || Sides::new(self)).as_ref()
    }

    /// The part of the description that takes only the topology.
    pub fn outline(&self) -> &MeshDescription {
        lazily(&self.parts.outline, || MeshDescription::outline(self))
    }

    /// What kind of mesh this is.
    pub fn description(&self) -> &MeshDescription {
        lazily(&self.parts.description, || MeshDescription::whole(self))
    }

    /// Where in local space a ray from `point` along +z reaches the mesh's box, if it does.
    #[inline(always)]
    pub fn upward_start(&self, Vec3 { x, y, z }: Vec3) -> Option<Vec3> {
        let Bounds { min, max } = self.bounds;
        ((min.x..=max.x).contains(&x) && (min.y..=max.y).contains(&y) && z <= max.z)
            .then(|| self.space.position(Vec3::new(x, y, z.max(min.z))))
    }

    /// The bytes that this holds.
    pub fn memory_bytes(&self) -> usize {
        let parts = &self.parts;
        let built = [
            parts.bvh.get().map(|bvh| bytes_of(&bvh.blocks)),
            parts.topology.get().or(parts.earlier_topology.as_ref()).map(|own| own.memory_bytes()),
            parts.extents.get().map(bytes_of),
            parts.landmarks.get().map(bytes_of),
            parts.seams.get().map(Seams::memory_bytes),
            parts.normals.get().map(Normals::memory_bytes),
            parts.exact_winding.get().map(ExactWinding::memory_bytes),
            parts.winding.get().map(Winding::memory_bytes),
            parts.pieces.get().map(Pieces::memory_bytes),
            parts.fronts.get().map(|fronts| bytes_of(&fronts.normals) + bytes_of(&fronts.kinds)),
            parts.sides.get().and_then(Option::as_ref).map(|sides| bytes_of(&sides.faces)),
        ];
        bytes_of(&self.triangles)
            + bytes_of(&self.faces)
            + bytes_of(&self.is_duplicate)
            + built.into_iter().flatten().sum::<usize>()
    }
}
