//! The pseudonormals and the sides of regular meshes, worked out on the GPU: see normals.cu and sides.cu.

use nearfield_core::geometry::Vec3;
use nearfield_core::mesh::sign::{Links, PROBE_TOLERANCE, Side};

use super::ClosestTask;
use super::geometry::Geometry;
use super::rays::WindingTask;
use super::topology::{DeviceTopology, Regular};
use crate::constants::TEAM;
use crate::driver::{Current, DeviceBuffer, Result, launch};
use crate::kernels::sides::{Doubts, Marking};
use crate::kernels::{Signs, SurfaceView};
use crate::radix::Pairs;

/// The most pairs of a face and a free edge for which the GPU finds the faces' reach.
pub const MAX_REACH_PAIRS: usize = 1 << 30;
/// The host gives up on a sheet that is far more crowded than this, in leaves near each face.
const USUAL_CONTACT_LEAVES: u64 = 8;

/// What the pseudonormals need of the topology alone.
pub struct Stars {
    /// The corners, by their vertices.
    corners: Pairs,
    links: DeviceBuffer<Links>,
    /// For each vertex, whether it is on the border.
    flags: DeviceBuffer<u32>,
}

impl Stars {
    fn new(current: &Current, geometry: &Geometry, topology: &DeviceTopology) -> Result<Self> {
        let (view, items) = (topology.view(geometry), geometry.items);
        let (faces, vertices) = (view.face_count as usize, items * view.vertex_count as usize);
        let mut corners = Pairs::new(current, 3 * items * faces)?;
        let links = DeviceBuffer::pooled(current, items * faces)?;
        let flags = DeviceBuffer::filled(current, vertices, 0)?;
        // SAFETY: the arrays have room for every corner, face and vertex.
        unsafe {
            launch!(current, normals::key_corners, 3 * faces, for items;
                view, corners.keys(), corners.indices(), flags.address)?;
            launch!(current, normals::link_faces, faces, for items; view, flags.address, links.address)?;
        }
        corners.sort(current, 3 * items * faces, vertices.ilog2() + 1)?;
        Ok(Self { corners, links, flags })
    }
}

/// The pseudonormals of regular meshes whose faces all have an area.
pub struct DeviceNormals {
    /// Its topology holds these.
    links: u64,
    table: DeviceBuffer<Vec3>,
    /// For each vertex, the kind of its star.
    flags: DeviceBuffer<u32>,
}

impl DeviceNormals {
    pub fn new(current: &Current, geometry: &Geometry, topology: &DeviceTopology) -> Result<Self> {
        if topology.stars.get().is_none() {
            let stars = Stars::new(current, geometry, topology)?;
            // Other meshes share the topology, and may be on other streams.
            current.finish()?;
            topology.stars.get_or_init(|| stars);
        }
        let Stars { corners, links, flags } = topology.stars.get().expect("it has just been set");
        let (view, items) = (topology.view(geometry), geometry.items);
        let faces = view.face_count as usize;
        let angles = DeviceBuffer::<Vec3>::pooled(current, items * faces)?;
        let normals = Self {
            links: links.address,
            table: DeviceBuffer::pooled(current, flags.len)?,
            flags: DeviceBuffer::pooled(current, flags.len)?,
        };
        normals.flags.copy_from(current, flags)?;
        let len = 3 * items * faces;
        // SAFETY: the arrays have room for every face and vertex.
        unsafe {
            launch!(current, normals::weigh_corners, faces, for items; view, angles.address)?;
            launch!(current, normals::sum_stars, len; view, corners.keys(), corners.indices(),
                len as u32, angles.address, normals.table.address, normals.flags.address)?;
        }
        Ok(normals)
    }

    /// Some signs, with these as well.
    pub fn added_to(&self, signs: Signs) -> Signs {
        Signs { links: self.links, pseudonormals: self.table.address, ..signs }
    }
}

/// The search for the sides of one mesh, once its contacts are known.
pub struct SideSearch<'a> {
    current: &'a Current,
    /// With what its winding numbers need.
    surface: SurfaceView,
    regular: &'a Regular,
    marking: Marking,
    sides: DeviceBuffer<Side>,
    doubts: DeviceBuffer<Doubts>,
    _flags: DeviceBuffer<u32>,
    _fronts: DeviceBuffer<i32>,
}

impl<'a> SideSearch<'a> {
    pub fn new(
        current: &'a Current,
        (geometry, regular, normals): (&Geometry, &'a Regular, &DeviceNormals),
        surface: SurfaceView,
        is_sheet: bool,
    ) -> Result<Self> {
        let faces = surface.face_count as usize;
        let flags = DeviceBuffer::pooled(current, normals.flags.len)?;
        let fronts = DeviceBuffer::pooled(current, faces)?;
        let sides = DeviceBuffer::pooled(current, faces)?;
        let doubts = DeviceBuffer::filled(current, 1, 0)?;
        flags.copy_from(current, &normals.flags)?;
        let marking = Marking {
            mesh: regular.topology.view(geometry),
            flags: flags.address,
            fronts: fronts.address,
            sides: sides.address,
            doubts: doubts.address,
        };
        // SAFETY: the arrays have room for every face and vertex.
        unsafe {
            launch!(current, sides::find_contacts, faces * TEAM; surface, marking, is_sheet.into())
        }?;
        Ok(Self {
            current,
            surface,
            regular,
            marking,
            sides,
            doubts,
            _flags: flags,
            _fronts: fronts,
        })
    }

    pub fn of_solids(self) -> Result<DeviceBuffer<Side>> {
        let Self { current, surface, marking, .. } = self;
        let faces = self.sides.len;
        let probes = DeviceBuffer::<Vec3>::pooled(current, faces)?;
        let nearest = DeviceBuffer::<u32>::pooled(current, faces)?;
        // SAFETY: there is a probe for each face.
        unsafe { launch!(current, sides::place_probes, faces; marking, probes.address) }?;
        ClosestTask::unsigned(surface).nearest(current, &probes, Some(&nearest), false)?;
        let numbers =
            WindingTask { view: surface, tolerance: PROBE_TOLERANCE }.of(current, &probes)?;
        let border = self.regular.border.as_ref();
        let (ends, free_edges) =
            border.map_or((0, 0), |own| (own.ends.address, own.ends.len as u32));
        // SAFETY: as above, and there are so many free edges.
        unsafe {
            launch!(current, sides::judge_solids, faces;
                surface, marking, probes.address, nearest.address, numbers.address, ends, free_edges)?;
            launch!(current, sides::mark_solids, faces; marking)?;
        }
        Ok(self.sides)
    }

    /// `None` unless they are sure to be the host's. The arguments are those of `Uniform::Sheet`.
    pub fn of_sheet(self, way: Vec3, is_ragged: bool) -> Result<Option<DeviceBuffer<Side>>> {
        let Self { current, surface, marking, .. } = self;
        let faces = self.sides.len;
        // SAFETY: the arrays have room for every face and vertex.
        unsafe {
            launch!(current, sides::judge_sheet, faces; marking)?;
            launch!(current, sides::mark_sheet, faces; surface, marking, way, is_ragged.into())?;
        }
        let Doubts { leaves, is_unsure } = self.doubts.value(current, 0)?;
        let is_usual = leaves <= USUAL_CONTACT_LEAVES * (faces as u64 + 1024);
        Ok((is_usual && is_unsure == 0).then_some(self.sides))
    }
}
