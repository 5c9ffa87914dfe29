//! The triangles and the BVHs of a batch of meshes, built on the GPU with no wait for it: triangles.cu
//! checks the arrays, order.cu sorts the faces, and bvh.cu fits the boxes. One mesh is a batch of one.

use std::sync::Arc;

use bytemuck::Zeroable;
use nearfield_core::backend::arrays::Strided;
use nearfield_core::backend::batch::{BatchError, Meshes};
use nearfield_core::bvh::mesh::WIDTH;
use nearfield_core::bvh::mesh::split::{capacity, middle};
use nearfield_core::geometry::{Triangle, Vec3};
use nearfield_core::mesh::surface::{MAX_FACES, MeshError};

use crate::constants::{CHUNK_FACES, SAMPLES, TILE_FACES};
use crate::driver::{Current, DeviceBuffer, Result, launch};
use crate::kernels::bvh::Fitting;
use crate::kernels::order::Sorting;
use crate::kernels::triangles::{Assembly, Outline, Table};
use crate::kernels::{Centre, Lean, Split, SurfaceView};

/// The faces below a node of leaves.
const NODE_FACES: usize = WIDTH * WIDTH;

/// A block transposed so that a thread reads its lane in four loads, and a team reads adjacent memory.
type Rows = [[[u32; 4]; WIDTH]; 4];

/// The faces of each mesh in the order of its leaves. It is the whole hierarchy of a BVH.
pub struct FaceOrder {
    faces: DeviceBuffer<u32>,
    /// For each mesh, the spread of that order when it was made.
    spreads: DeviceBuffer<i64>,
    /// Whether later duplicates of a face are left out of the BVH.
    drops_duplicates: bool,
}

/// A batch of meshes on the GPU, without what signs need.
pub struct Geometry {
    pub view: SurfaceView,
    pub items: usize,
    pub faces: DeviceBuffer<[u32; 3]>,
    pub order: Arc<FaceOrder>,
    outlines: DeviceBuffer<Outline>,
    _triangles: DeviceBuffer<Triangle>,
    _rows: DeviceBuffer<Rows>,
    /// For each block its anchor and its slack.
    _anchors: DeviceBuffer<[f32; 4]>,
}

/// A hash table for so many keys of each item, and the buffer behind it.
pub fn table(current: &Current, items: usize, keys: usize) -> Result<(Table, DeviceBuffer<u32>)> {
    let len = (2 * keys).next_power_of_two().min(1 << 32);
    let slots = DeviceBuffer::filled(current, items * len, 0xff)?;
    Ok((Table { slots: slots.address, len: len as u64 }, slots))
}

/// One mesh whose faces are in a buffer of ours.
pub fn one_mesh(vertices: Strided, vertex_count: usize, faces: &DeviceBuffer<[u32; 3]>) -> Meshes {
    Meshes {
        vertices,
        faces: Strided { is_single: 1, ..Strided::dense(faces.address, 0) },
        items: 1,
        vertex_count: vertex_count as u32,
        face_count: faces.len as u32,
        is_padded: 0,
    }
}

/// The levels of splits that leave only chunks of so many faces.
fn split_levels(faces: usize) -> u32 {
    if faces <= CHUNK_FACES {
        return 0;
    }
    let front = middle(faces, capacity(faces));
    match faces - front == front {
        true => 1 + split_levels(front),
        false => 1 + split_levels(front).max(split_levels(faces - front)),
    }
}

/// The blocks on each level of a BVH, from the leaves up to the root.
fn level_sizes(faces: usize) -> Vec<usize> {
    let mut sizes = vec![faces.div_ceil(WIDTH), faces.div_ceil(NODE_FACES)];
    while let Some(&below) = sizes.last().filter(|&&below| below > 1) {
        sizes.push(below.div_ceil(WIDTH));
    }
    sizes
}

impl Outline {
    fn fault(&self, vertices: usize) -> Option<MeshError> {
        if self.out_of_range != 0 {
            let (face, index) = (!self.out_of_range as usize / 3, self.bad_index.into());
            return Some(MeshError::IndexOutOfRange { face, index, vertices });
        }
        if self.non_finite != 0 {
            let (vertex, corner) = ((!self.non_finite >> 32) as usize, !self.non_finite as u32);
            return Some(MeshError::UnusableVertex { face: corner as usize / 3, vertex });
        }
        (self.faces == 0).then_some(MeshError::NoFaces)
    }
}

impl Geometry {
    /// Queues the build. The `earlier` order of as many faces is kept unless it has decayed. A mesh
    /// with a fault answers every query with NaN.
    ///
    /// # Safety
    /// The arrays must be on the GPU until the call's work is done.
    pub unsafe fn queue(
        current: &Current,
        meshes: &Meshes,
        earlier: Option<&FaceOrder>,
    ) -> Result<Self, BatchError> {
        let (items, faces) = (meshes.items as usize, meshes.face_count as usize);
        if faces == 0 || items * faces > MAX_FACES {
            let too_many = MeshError::TooManyFaces { faces: items * faces };
            let error = if faces == 0 { MeshError::NoFaces } else { too_many };
            return Err(BatchError::Mesh { item: 0, error });
        }
        let earlier =
            earlier.filter(|order| (order.spreads.len, order.faces.len) == (items, items * faces));
        let drops_duplicates = earlier.is_some_and(|order| order.drops_duplicates);
        // SAFETY: the caller answers for the arrays.
        Ok(unsafe { Self::build(current, meshes, earlier, drops_duplicates) }?)
    }

    /// As [`Geometry::queue`], but waits for the meshes, refuses a faulty one, and gives their outlines.
    ///
    /// # Safety
    /// As there.
    pub unsafe fn checked(
        current: &Current,
        meshes: &Meshes,
        earlier: Option<&FaceOrder>,
    ) -> Result<(Self, Vec<Outline>), BatchError> {
        // SAFETY: the caller answers for the arrays.
        let mut geometry = unsafe { Self::queue(current, meshes, earlier) }?;
        let outlines = geometry.outlines.read(current)?;
        for (item, outline) in outlines.iter().enumerate() {
            if let Some(error) = outline.fault(meshes.vertex_count as usize) {
                return Err(BatchError::Mesh { item, error });
            }
        }
        if outlines.iter().any(|outline| outline.has_duplicates != 0) {
            drop(geometry);
            // SAFETY: as above.
            geometry = unsafe { Self::build(current, meshes, None, true) }?;
            current.finish()?;
        }
        Ok((geometry, outlines))
    }

    unsafe fn build(
        current: &Current,
        meshes: &Meshes,
        earlier: Option<&FaceOrder>,
        drops_duplicates: bool,
    ) -> Result<Self> {
        let (items, face_count) = (meshes.items as usize, meshes.face_count as usize);
        let sizes = level_sizes(face_count);
        let block_count: usize = sizes.iter().sum();
        let triangles = DeviceBuffer::pooled(current, items * face_count)?;
        let faces = DeviceBuffer::pooled(current, items * face_count)?;
        let centres = DeviceBuffer::<Centre>::pooled(current, items * face_count)?;
        let outlines = DeviceBuffer::filled(current, items, 0)?;
        let assembly = Assembly {
            triangles: triangles.address,
            faces: faces.address,
            centres: centres.address,
            outlines: outlines.address,
        };
        // SAFETY: the caller answers for the meshes, and the other arrays have room for them all.
        unsafe {
            launch!(current, triangles::assemble, face_count, for items; *meshes, assembly)?;
            launch!(current, triangles::frame, 1 => SAMPLES, for items; *meshes, assembly)?;
            if drops_duplicates {
                let (count, (table, _slots)) =
                    (meshes.face_count, table(current, items, face_count)?);
                launch!(current, triangles::find_originals, face_count, for items; assembly, count, table)?;
                launch!(current, triangles::drop_duplicates, face_count, for items; assembly, count, table)?;
            }
        }
        let order = FaceOrder {
            faces: DeviceBuffer::pooled(current, items * face_count)?,
            spreads: DeviceBuffer::filled(current, items, 0)?,
            drops_duplicates,
        };
        order.sort(current, assembly, earlier)?;

        let rows = DeviceBuffer::pooled(current, items * block_count)?;
        let anchors = DeviceBuffer::pooled(current, items * block_count)?;
        let leans = DeviceBuffer::<Lean>::pooled(current, items * block_count)?;
        let fitting = Fitting {
            triangles: triangles.address,
            centres: centres.address,
            order: order.faces.address,
            outline: outlines.address,
            rows: rows.address,
            anchors: anchors.address,
            leans: leans.address,
            face_count: meshes.face_count,
            block_count: block_count as u32,
        };
        // SAFETY: the arrays have room for every face and block.
        unsafe {
            launch!(current, bvh::fit_leaves, sizes[1] => NODE_FACES, for items; fitting)?;
            for (&nodes, level) in sizes.iter().zip(0..).skip(2) {
                launch!(current, bvh::fit_boxes, nodes * WIDTH * 32, for items; fitting, level)?;
            }
        }
        let view = SurfaceView {
            rows: rows.address,
            anchors: anchors.address,
            triangles: triangles.address,
            outline: outlines.address,
            first_leaf: (block_count - sizes[0]) as u32,
            block_count: block_count as u32,
            face_count: meshes.face_count,
            vertex_count: meshes.vertex_count,
            ..SurfaceView::zeroed()
        };
        let order = Arc::new(order);
        Ok(Self {
            view,
            items,
            faces,
            order,
            outlines,
            _triangles: triangles,
            _rows: rows,
            _anchors: anchors,
        })
    }

    /// The vertices of each mesh. Those that no face uses are zeros.
    pub fn vertices(&self, current: &Current) -> Result<DeviceBuffer<Vec3>> {
        let SurfaceView { face_count, vertex_count, .. } = self.view;
        let vertices = DeviceBuffer::filled(current, self.items * vertex_count as usize, 0)?;
        // SAFETY: the faces name only vertices below that count.
        unsafe {
            launch!(current, triangles::scatter_vertices, 3 * face_count as usize, for self.items;
                self.view, self.faces.address, vertices.address)
        }?;
        Ok(vertices)
    }
}

impl FaceOrder {
    fn sort(&self, current: &Current, assembly: Assembly, earlier: Option<&Self>) -> Result<()> {
        let (items, all) = (self.spreads.len, self.faces.len);
        let faces = all / items;
        let levels = split_levels(faces);
        let [nodes, tiles, chunks] =
            [NODE_FACES, TILE_FACES, CHUNK_FACES].map(|len| faces.div_ceil(len));
        // Two orders that take turns, and the bins.
        let spare =
            (levels > 0).then(|| DeviceBuffer::<u32>::pooled(current, 3 * all)).transpose()?;
        let part =
            |number: u32| spare.as_ref().map_or(0, |spare| spare.address_of(number as usize * all));
        let sorting = Sorting {
            centres: assembly.centres,
            outlines: assembly.outlines,
            earlier_order: earlier.map_or(0, |order| order.faces.address),
            earlier_spreads: earlier.map_or(0, |order| order.spreads.address),
            order: self.faces.address,
            spreads: self.spreads.address,
            bins: part(2),
            face_count: faces as u64,
        };
        let mut from = 0;
        // SAFETY: each array has a part for each item, and each level a split for each chunk.
        unsafe {
            if earlier.is_some() {
                launch!(current, order::measure_spread, nodes => NODE_FACES, for items; sorting, 0)?;
            }
            if levels > 0 {
                let splits =
                    DeviceBuffer::<Split>::filled(current, levels as usize * items * chunks, 0)?;
                for level in 0..levels {
                    let (own, to) =
                        (splits.address_of(level as usize * items * chunks), part(level % 2));
                    launch!(current, order::bin_faces, tiles => SAMPLES, for items; sorting, from, own, level)?;
                    launch!(current, order::partition_faces, tiles => SAMPLES, for items; sorting, from, to, own, level)?;
                    from = to;
                }
            }
            let threads = faces.next_power_of_two().clamp(128, CHUNK_FACES) / 4;
            launch!(current, order::sort_chunks, chunks => threads, for items; sorting, from)?;
            launch!(current, order::measure_spread, nodes => NODE_FACES, for items; sorting, 1)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bvh_has_a_root_above_its_leaves_and_is_split_down_to_chunks() {
        assert_eq!([1, 256].map(level_sizes), [[1, 1], [16, 1]]);
        assert_eq!(level_sizes(69_451), [4341, 272, 17, 2, 1]);
        assert_eq!([4096, 4097, 65_536, 69_451, 268_686].map(split_levels), [0, 1, 4, 5, 7]);
    }
}
