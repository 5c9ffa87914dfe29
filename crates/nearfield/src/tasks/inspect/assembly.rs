//! A model of several parts: their shapes, and the model as the scan shows it to be built.

use nearfield_core::backend::NO_FACE;
use nearfield_core::geometry::Triangle;
use nearfield_core::mesh::parts::{Part, Parts};

use super::skin::{Built, Skin};
use crate::base::{Bounds, Error, Vec3};
use crate::device::Device;
use crate::index::MeshIndex;
use crate::statistics::Tolerance;

/// Stands for the part of a point that is not of the model.
pub const NO_PART: u32 = u32::MAX;
/// A part is closed if its normals add up to less than this share of its area.
const MAX_FLUX: f64 = 0.02;
/// A surface at half a part's reach or farther must cover this share of its side to be that side.
const MAX_REQUIRED_COVER: f64 = 0.6;
const MIN_REQUIRED_COVER: f64 = 0.02;
/// A main side has this share of its part's area.
const MIN_SIDE: f64 = 0.08;

/// The shape of one part.
pub struct Member {
    pub faces: Vec<u32>,
    pub bounds: Bounds,
    pub area: f64,
    /// Only such a part can move or be absent without tearing the model open.
    pub is_closed: bool,
    /// Its extents along its largest face and across that, least first.
    pub extents: [f64; 3],
    /// Whether a laser passes through it.
    pub is_glazed: bool,
    pub is_door: bool,
}

/// Twice the area of a face, along its normal.
fn area_vector(face: &Triangle) -> Vec3 {
    let [a, b, c] = face.corners;
    (b - a).cross(c - a)
}

impl Member {
    fn new(faces: Vec<u32>, mesh: &MeshIndex, part: &Part) -> Self {
        let (name, kind) = (part.name.to_lowercase(), part.kind.as_deref().unwrap_or_default());
        let is_glazed = kind.starts_with("IfcWindow")
            || kind == "IfcCurtainWall"
            || !kind.is_empty() && ["glas", "glaz"].iter().any(|word| name.contains(word));
        let is_door = kind.starts_with("IfcDoor");
        let triangles = || faces.iter().map(|&face| &mesh.surface().triangles[face as usize]);
        let corners = || triangles().flat_map(|face| face.corners);
        let area: f64 = triangles().map(Triangle::area).sum();
        let flux = triangles().fold(Vec3::ZERO, |sum, face| sum + area_vector(face) * 0.5);
        let largest = triangles().max_by(|a, b| a.area().total_cmp(&b.area()));
        let frame = largest.filter(|face| face.area() > 0.0).map_or(Vec3::AXES, |face| {
            // The longest edge of a rectangle's half is its diagonal.
            let [_, b, c] = Triangle::longest_edge_first(&face.corners);
            let (normal, along) = (area_vector(face).unit_or_zero(), (c - b).unit_or_zero());
            [along, normal.cross(along), normal]
        });
        let local = corners().map(|corner| Vec3::from(frame.map(|axis| axis.dot(corner))));
        let mut extents = Bounds::around(local).size().to_array();
        extents.sort_unstable_by(f64::total_cmp);
        let (bounds, is_closed) = (Bounds::around(corners()), flux.length() < MAX_FLUX * area);
        Self { faces, bounds, area, is_closed, extents, is_glazed, is_door }
    }

    /// Its faces alone, where the model has them.
    pub fn index(&self, mesh: &MeshIndex) -> Result<MeshIndex, Error> {
        index_of(mesh, &self.faces, |_| Vec3::ZERO, Device::Cpu)
    }

    /// How far from its place it is looked for.
    pub fn reach(&self, tolerance: Tolerance) -> f64 {
        let [thin, middle, long] = self.extents;
        if self.is_glazed {
            // What is seen farther off is a blind or a curtain.
            return 0.5 * tolerance.thin_wall();
        }
        (2.0 * thin).max(0.25 * middle).max(0.05 * long).max(tolerance.thin_wall())
    }

    /// The area of the side that faces along a unit vector, as it is seen from there.
    pub fn side(&self, mesh: &MeshIndex, direction: Vec3) -> f64 {
        let (triangles, fronts) = (&mesh.surface().triangles, mesh.fronts());
        let seen = |&face: &u32| {
            triangles[face as usize].area() * fronts[face as usize].dot(direction).max(0.0)
        };
        self.faces.iter().map(seen).sum()
    }

    /// Whether a side of this area is more than an end or a reveal.
    pub fn is_main(&self, side: f64) -> bool {
        side >= MIN_SIDE * self.area
    }

    /// The share of a side that a surface at this distance must cover to be taken for it. A picture
    /// is near a wall and small, and a wardrobe is large but far.
    pub fn required_cover(&self, distance: f64, tolerance: Tolerance) -> f64 {
        (2.0 * MAX_REQUIRED_COVER * distance.abs() / self.reach(tolerance))
            .clamp(MIN_REQUIRED_COVER, MAX_REQUIRED_COVER)
    }
}

/// The parts of a model, and what the scan has shown of their places.
pub struct Assembly {
    pub members: Vec<Member>,
    /// How far each is displaced as a whole, if that is beyond the tolerance.
    pub offsets: Vec<Option<Vec3>>,
    pub is_missing: Vec<bool>,
    /// Whether the scan runs on through its place, so that what lies on it is something else.
    pub is_vacant: Vec<bool>,
}

/// Some parts of a model as one index.
pub struct Selection {
    pub mesh: MeshIndex,
    pub face_part: Vec<u32>,
}

impl Selection {
    pub fn built(&self) -> Built<'_> {
        Built { mesh: &self.mesh, face_part: &self.face_part }
    }
}

impl Assembly {
    /// A model with no parts has no members, and nor has one whose only part is just a name.
    pub fn new(mesh: &MeshIndex) -> Self {
        let parts = mesh.parts();
        let count = if parts.are_bodies || parts.list.len() > 1 { parts.list.len() } else { 0 };
        let mut faces = vec![Vec::new(); count];
        for (&part, face) in parts.face_part.iter().zip(0..).filter(|_| count > 0) {
            faces[part as usize].push(face);
        }
        let member = |(faces, part)| Member::new(faces, mesh, part);
        let members = faces.into_iter().zip(&parts.list).map(member).collect();
        Self::of(members)
    }

    fn of(members: Vec<Member>) -> Self {
        let (offsets, no) = (vec![None; members.len()], vec![false; members.len()]);
        Self { members, offsets, is_missing: no.clone(), is_vacant: no }
    }

    /// A model as its only member.
    pub fn whole(mesh: &MeshIndex) -> Self {
        let member = Member::new((0..mesh.counts()[1] as u32).collect(), mesh, &Part::default());
        // There is nothing against which it could be displaced.
        Self::of(vec![Member { is_closed: false, ..member }])
    }

    /// Whether the scan shows any part elsewhere, or not at all.
    pub fn has_changed(&self) -> bool {
        self.offsets.iter().any(Option::is_some) || self.is_missing.contains(&true)
    }

    /// How far a part is displaced, or zero.
    pub fn offset(&self, part: u32) -> Vec3 {
        self.offsets.get(part as usize).copied().flatten().unwrap_or(Vec3::ZERO)
    }

    /// The parts that are `kept`, each where the scan shows it, with their faces in the model's
    /// order. `None` if that leaves no face.
    pub fn select(
        &self,
        mesh: &MeshIndex,
        kept: impl Fn(usize) -> bool,
    ) -> Result<Option<Selection>, Error> {
        let parts =
            (0..mesh.counts()[1] as u32).map(|face| (part_of(&mesh.parts().face_part, face), face));
        let faces = parts.filter(|&(part, _)| kept(part as usize));
        let (face_part, faces): (Vec<u32>, Vec<u32>) = faces.unzip();
        let build =
            || index_of(mesh, &faces, |at| self.offset(face_part[at]), mesh.options().device);
        let mesh = (!faces.is_empty()).then(build).transpose()?;
        Ok(mesh.map(|mesh| Selection { mesh, face_part }))
    }

    /// For each part, the planar surfels that lie on it to within the tolerance, facing as it does.
    pub fn in_place(&self, skin: &Skin, tolerance: Tolerance) -> Vec<Vec<usize>> {
        let mut surfels = vec![Vec::new(); self.members.len()];
        for own in (0..skin.surfels.len()).filter(|&own| skin.is_in_place(own, tolerance)) {
            surfels[skin.parts[own] as usize].push(own);
        }
        surfels
    }
}

/// The model without the zones of an IFC file, which are air, if it has both those and other parts.
pub fn without_zones(mesh: &MeshIndex) -> Result<Option<MeshIndex>, Error> {
    let is_real = |part: &Part| part.kind.as_deref() != Some("IfcSpatialZone");
    let Parts { list, face_part, .. } = mesh.parts();
    let kept = Vec::from_iter((0..list.len() as u32).filter(|&at| is_real(&list[at as usize])));
    if kept.is_empty() || kept.len() == list.len() {
        return Ok(None);
    }
    let renumbered = |(part, face)| Some((kept.binary_search(part).ok()? as u32, face));
    let mut parts = mesh.parts().clone();
    let faces: Vec<u32>;
    (parts.face_part, faces) = face_part.iter().zip(0u32..).filter_map(renumbered).unzip();
    parts.list.retain(is_real);
    let index = index_of(mesh, &faces, |_| Vec3::ZERO, mesh.options().device)?;
    index.with_parts(parts, mesh.tessellation()).map(Some)
}

/// An index of some faces, each moved by the `offset` for its place in the list.
fn index_of(
    mesh: &MeshIndex,
    faces: &[u32],
    offset: impl Fn(usize) -> Vec3,
    device: Device,
) -> Result<MeshIndex, Error> {
    let triangles = &mesh.surface().triangles;
    let moved = |(at, &face): (usize, &u32)| {
        triangles[face as usize].corners.map(|corner| corner + offset(at))
    };
    let vertices: Vec<Vec3> = faces.iter().enumerate().flat_map(moved).collect();
    let faces: Vec<_> =
        (0..faces.len() as u32).map(|face| [0, 1, 2].map(|at| 3 * face + at)).collect();
    MeshIndex::with_options(Vec3::as_rows(&vertices), &faces, mesh.options().device(device))
}

/// The part of a face. A model that names none is one part.
pub fn part_of(face_part: &[u32], face: u32) -> u32 {
    if face == NO_FACE { NO_PART } else { face_part.get(face as usize).copied().unwrap_or(0) }
}
