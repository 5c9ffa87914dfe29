//! Finds where the closest feature's pseudonormal gives the default sign, so that no ray is needed.
//!
//! No surface lies between a point and its closest point, so the solids' winding number does not
//! jump on the way there. If it does not cross a half-integer either, both are inside or both
//! outside. That holds up to a distance, the face's reach, which on a closed mesh spans the mesh.
//!
//! A face is clean if it is well shaped, manifold and touches no other. Along a patch of clean
//! faces the rounded number is constant, and is measured once. A needless flag costs only time, so
//! the thresholds here are generous.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, Ordering::Relaxed};

use bytemuck::{Pod, Zeroable};
use fearless_simd::Level;

use super::normals::{Star, WEAK};
use super::reach::reaches;
use super::{Normals, SignMethod};
use crate::backend::Search;
use crate::bvh::mesh::local::LOCAL_SIZE_BITS;
use crate::cpu::{SimdLevel, nearest_faces, winding_number};
use crate::geometry::{FACE, FIRST_EDGE, Triangle};
use crate::mesh::contact::{self, Pair};
use crate::mesh::peaks;
use crate::mesh::topology::{Components, NONE, Stitched};
use crate::mesh::{Goal, SOLIDS, Surface, Weight, Winding};
use crate::runtime::prelude::*;

/// A face whose width is a smaller share of its length may owe its normal to rounding.
pub const SLIVER: f64 = 1e-6;
/// A face as thin as this may cut a neighbor that it meets at under 60 degrees: rounding and
/// tessellators fold surfaces in just that way.
pub const THIN: f64 = 1e-3;
/// The places on a patch that must agree on its winding number.
const PROBES: usize = 3;
/// Solids with a boundary edge for every this many faces have too few clean ones to look for.
const RIDDLED: usize = 8;
/// How closely a winding number is estimated at a probe.
pub const PROBE_TOLERANCE: f64 = 0.03;
/// A corner rests on a sheet within this share of its face's length.
const RESTS: f64 = 1e-6;

/// The bits of [`Side::flags`].
pub mod flag {
    /// A bit for each feature of a face.
    pub const ALL_FEATURES: u32 = (2 << crate::geometry::FACE) - 1;
    /// Shifted left by a feature: its pseudonormal does not tell whether a point is in a solid.
    pub const UNRELIABLE: u32 = 1;
    /// Shifted left by a feature: it does not tell the side of the face's sheet.
    pub const RAGGED: u32 = 1 << 8;
    /// The space just in front of the face, once turned, is inside a solid.
    pub const FRONT_INSIDE: u32 = 1 << 16;
    /// The space just behind it is, or the face is a sheet's.
    pub const BACK_NEGATIVE: u32 = FRONT_INSIDE << 1;
    /// The face is a sheet's.
    pub const SHEET: u32 = 1 << 18;
    /// It is a room's, and in front of it is the room's inside.
    pub const ENCLOSES: u32 = 1 << 19;
}

/// What the default sign needs of a face. A reach is the upper half of a float32, in local units.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(8))]
pub struct Side {
    /// See [`flag`].
    pub flags: u32,
    /// From this distance on, all its features are [`flag::UNRELIABLE`].
    pub solid_reach: u16,
    /// From this distance on, all its features are [`flag::RAGGED`].
    pub sheet_reach: u16,
}

impl Side {
    /// A local length as a reach, rounded down.
    #[inline(always)]
    pub fn reach(length: f64) -> u16 {
        ((length as f32).to_bits() >> 16) as u16
    }

    /// The winding number of the face's sheet above which a point is behind it.
    #[inline(always)]
    pub fn level(self) -> f64 {
        if self.has(flag::ENCLOSES) { super::ROOM_LEVEL } else { 0.0 }
    }

    /// Whether any of these flags is set.
    #[inline(always)]
    pub fn has(self, flags: u32) -> bool {
        self.flags & flags != 0
    }
}

/// Above the reach of any length.
pub const UNLIMITED_REACH: u16 = u16::MAX;
/// The reach of 2^-40 of a mesh's size. Nearer to a solid, rounding could make a pseudonormal and a
/// ray disagree, so the ray decides. The flags of solids then bear on no answer.
pub const GRAZING_REACH: u16 = (127 + LOCAL_SIZE_BITS as u16 - 40) << 7;

/// The [`Side`] of each face.
pub struct Sides {
    /// In the order of the input.
    pub faces: Vec<Side>,
}

/// Marks the faces that touch a solid's as unclean, and the faces of sheets that cut each other.
struct Contacts<'a> {
    weights: &'a [Weight],
    /// `None` if no face is to be clean.
    is_unclean: Option<Vec<AtomicBool>>,
    is_cut: Vec<AtomicBool>,
    /// For each face of a solid, a bit for each corner that rests on the front of a sheet.
    rests: Vec<AtomicU8>,
    triangles: &'a [Triangle],
    counts_inwards: bool,
}

impl Contacts<'_> {
    fn note_resting(&self, solid: usize, sheet: usize) {
        let (own, ground) = (&self.triangles[solid], &self.triangles[sheet]);
        let counts = self.weights[solid].count * self.weights[sheet].count;
        let sense = f64::from(if self.counts_inwards { -counts } else { counts }.signum());
        if sense * own.normal.dot(ground.normal) < -0.99 {
            let near = RESTS * own.width_and_length().1;
            let rests = |i: usize| u8::from(ground.closest(own.corners[i]).distance <= near) << i;
            self.rests[solid].fetch_or((0..3).map(rests).sum(), Relaxed);
        }
    }
}

impl contact::Search for Contacts<'_> {
    const GIVES_UP: bool = true;

    fn is_settled(&self, face: usize) -> bool {
        let is_unclean = self.is_unclean.as_ref().is_none_or(|flags| flags[face].load(Relaxed));
        is_unclean && self.weights[face].group == SOLIDS
    }

    fn pair(&self, pair: Pair<'_>) {
        let [a, b] = pair.faces;
        let is_solid = |face: usize| self.weights[face].group == SOLIDS;
        if is_solid(a) != is_solid(b) {
            if is_solid(a) { self.note_resting(a, b) } else { self.note_resting(b, a) }
        }
        let (marks, wanted) = match &self.is_unclean {
            _ if !is_solid(a) && !is_solid(b) => (&self.is_cut, [true; 2]),
            Some(touches) => (touches, [is_solid(b), is_solid(a)]),
            None => return,
        };
        let unmarked = || {
            [a, b]
                .into_iter()
                .zip(wanted)
                .filter(|&(face, wanted)| wanted && !marks[face].load(Relaxed))
        };
        if unmarked().next().is_some()
            && if is_solid(a) || is_solid(b) { pair.touch() } else { pair.cut() }
        {
            unmarked().for_each(|(face, _)| marks[face].store(true, Relaxed));
        }
    }
}

/// What a face's own shape and edges say of it. Bit `i` is for the edge that leaves corner `i`.
#[derive(Clone, Copy, Default)]
struct Shape {
    is_sliver: bool,
    /// The edges with no single face beyond them, or with one that counts otherwise.
    unjoined: u8,
    /// The edges that are free, or are so but for a crack.
    free: u8,
    /// The edges at which the surface folds back.
    folded: u8,
}

fn shape(mesh: Stitched<'_>, normals: &Normals, weights: &[Weight], face: usize) -> Shape {
    let (width, length) = mesh.triangles[face].width_and_length();
    let mut shape = Shape {
        is_sliver: width <= SLIVER * length || !mesh.topology.proper[face],
        ..Shape::default()
    };
    let along_normal = |face: usize| {
        let Weight { count, group } = weights[face];
        (if mesh.turned()[face] { -count } else { count }, group)
    };
    let own = normals.of_face(mesh.triangles, face as u32);
    for (i, half_edge) in (3 * face as u32..).take(3).enumerate() {
        let partner = mesh.partner(half_edge);
        shape.free |= u8::from(mesh.topology.is_free(half_edge)) << i;
        if partner == NONE {
            shape.unjoined |= 1 << i;
            continue;
        }
        let other = partner as usize / 3;
        let normal = normals.of_face(mesh.triangles, partner / 3);
        let is_twisted = !mesh.topology.is_consistent
            && mesh.topology.across[half_edge as usize] != NONE
            && (mesh.topology.corners.ascends(half_edge) == mesh.topology.corners.ascends(partner))
                == (mesh.turned()[face] == mesh.turned()[other]);
        shape.unjoined |= u8::from(is_twisted || along_normal(face) != along_normal(other)) << i;
        let folds = (own + normal).length_sq() <= (2.0 * WEAK).powi(2)
            || (width < THIN * length && own.dot(normal) < -0.5);
        shape.folded |= u8::from(folds) << i;
    }
    shape
}

impl Sides {
    pub(crate) fn is_riddled(boundary_edges: usize, faces: usize) -> bool {
        boundary_edges * RIDDLED > faces
    }

    /// `None` if all the faces are solids', and none would be clean.
    pub(crate) fn new(surface: &Surface) -> Option<Self> {
        let pieces = surface.pieces();
        let winding = pieces.winding(surface);
        let solid_faces =
            winding.weights.par_iter().filter(|weight| weight.group == SOLIDS).count();
        let has_solids = solid_faces > 0;
        let is_riddled = Self::is_riddled(winding.boundary_edges(SOLIDS), solid_faces);
        if is_riddled && pieces.sheets == 0 {
            return None;
        }
        let mesh = surface.stitched();
        let faces = surface.triangles.len();
        let (normals, _) = peaks::join_if_room(faces, || surface.normals(), || surface.bvh());
        peaks::CONTACTS.require(faces);
        let weights = &winding.weights[..];
        let count = surface.triangles.len();
        let faces = || (0..count).into_par_iter().with_checkpoints();
        let (shapes, reaches) = join(
            || collect_large(faces().map(|face| shape(mesh, normals, weights, face))),
            || (has_solids && !is_riddled).then(|| reaches(surface, winding)),
        );
        let unreliable = reaches.as_ref().map(|_| weak_vertices(surface, &shapes));
        let is_unclean = reaches.as_ref().zip(unreliable.as_ref()).map(|(reaches, unreliable)| {
            let is_sound =
                |face: usize| is_sound(mesh, weights[face], shapes[face], unreliable, face);
            collect_large(
                faces().map(|face| (reaches[face].load(Relaxed) == 0 || !is_sound(face)).into()),
            )
        });
        let contacts = Contacts {
            weights,
            is_unclean,
            is_cut: large_zeroed(count),
            rests: large_zeroed(if has_solids && pieces.sheets > 0 { count } else { 0 }),
            triangles: &surface.triangles,
            counts_inwards: pieces.counts_inwards,
        };
        let is_complete = contact::find(surface, &contacts);

        let side = Side { flags: 0, solid_reach: UNLIMITED_REACH, sheet_reach: UNLIMITED_REACH };
        let mut sides = collect_large(faces().map(|_| side));
        match (contacts.is_unclean, reaches, unreliable) {
            (Some(is_unclean), Some(reaches), Some(unreliable)) if is_complete => {
                mark_solids(surface, winding, &is_unclean, &unreliable, &reaches, &mut sides);
            }
            _ if has_solids => sides.par_iter_mut().for_each(|side| side.solid_reach = 0),
            _ => {}
        }
        if pieces.sheets > 0 {
            let is_cut = |face: usize| !is_complete || contacts.is_cut[face].load(Relaxed);
            mark_sheets(surface, weights, &shapes, is_cut, &mut sides);
        }
        // Under a solid that stands on a sheet, the two are equally close, and the sheet counts.
        let resting = sides.iter_mut().zip(&contacts.rests);
        for (own, _) in resting.filter(|(_, corners)| is_complete && corners.load(Relaxed) == 7) {
            *own = Side { flags: flag::FRONT_INSIDE | flag::BACK_NEGATIVE, ..side };
        }
        Some(Self { faces: sides })
    }
}

/// The two vertices of each edge in `edges`.
fn ends(corners: [u32; 3], edges: u8) -> impl Iterator<Item = usize> {
    let at_corners = edges | edges << 1 | edges >> 2;
    (0..3).filter(move |i| at_corners >> i & 1 != 0).map(move |i| corners[i] as usize)
}

/// Whether the normals about each vertex nearly cancel, or the surface folds back there.
fn weak_vertices(surface: &Surface, shapes: &[Shape]) -> Vec<AtomicBool> {
    let corners = &surface.stitched().corners().0;
    let stars = &surface.normals().stars;
    let weak = collect_large(stars.par_iter().map(|&star| AtomicBool::new(star == Star::Weak)));
    let folded = shapes.par_iter().zip(corners).filter(|(shape, _)| shape.folded != 0);
    folded.for_each(|(shape, &corners)| {
        ends(corners, shape.folded).for_each(|at| weak[at].store(true, Relaxed))
    });
    weak
}

/// Whether a face is clean, as far as that shows without its contacts. A sheet's face is no part of
/// the solids, so only their faces can spoil it.
#[inline(always)]
fn is_sound(
    mesh: Stitched<'_>,
    weight: Weight,
    shape: Shape,
    weak: &[AtomicBool],
    face: usize,
) -> bool {
    let Shape { is_sliver, unjoined, free, .. } = shape;
    if weight.group != SOLIDS {
        return mesh.topology.proper[face]
            && unjoined & !free == 0
            && !mesh.corners().is_collapsed(face);
    }
    let is_weak = mesh.corners().0[face].iter().any(|&vertex| weak[vertex as usize].load(Relaxed));
    !is_sliver && unjoined | free == 0 && !is_weak
}

fn mark_solids(
    surface: &Surface,
    winding: &Winding,
    is_unclean: &[AtomicBool],
    unreliable: &[AtomicBool],
    reaches: &[AtomicU16],
    sides: &mut [Side],
) {
    let mesh = surface.stitched();
    let stars = &surface.normals().stars;
    let weights = &winding.weights;
    let corners = &mesh.corners().0;
    let across = &mesh.topology.across;
    let mark_unreliable = |vertex: usize| unreliable[vertex].store(true, Relaxed);
    let faces = || (0..sides.len()).into_par_iter().with_checkpoints();
    let clean = collect_large(is_unclean.par_iter().map(|is_unclean| !is_unclean.load(Relaxed)));

    // The rounded winding number in front of each clean face.
    let pieces = surface.pieces();
    let is_lone = mesh.topology.shells.count == 1
        && pieces.plainest() == SignMethod::Winding
        && winding.boundary_edges(SOLIDS) == 0;
    let fronts: Vec<Option<i32>> = if is_lone && !clean.contains(&false) {
        vec![Some(-i32::from(pieces.inside_out)); clean.len()]
    } else {
        measure_patches(surface, winding, &Components::new(across, &clean))
    };

    let unknown = faces().filter(|&face| fronts[face].is_none());
    unknown.for_each(|face| ends(corners[face], 7).for_each(mark_unreliable));
    sides.par_iter_mut().enumerate().with_checkpoints().for_each(|(face, side)| {
        let Some(front) = fronts[face] else { return side.solid_reach = 0 };
        let count = weights[face].count_in(SOLIDS);
        let back = front + if mesh.turned()[face] { -count } else { count };
        side.solid_reach = reaches[face].load(Relaxed);
        side.flags |= flag::FRONT_INSIDE * u32::from(front != 0);
        side.flags |= flag::BACK_NEGATIVE * u32::from(back != 0);
        for (i, vertex) in corners[face].into_iter().map(|vertex| vertex as usize).enumerate() {
            let is_unsure = unreliable[vertex].load(Relaxed) || stars[vertex] != Star::Simple;
            let beyond = fronts.get(across[3 * face + i] as usize / 3);
            side.flags |= (flag::UNRELIABLE * u32::from(is_unsure)) << i;
            side.flags |=
                (flag::UNRELIABLE * u32::from(beyond == Some(&None))) << (FIRST_EDGE as usize + i);
        }
    });
}

fn mark_sheets(
    surface: &Surface,
    weights: &[Weight],
    shapes: &[Shape],
    is_cut: impl Fn(usize) -> bool + Sync,
    sides: &mut [Side],
) {
    let mesh = surface.stitched();
    let stars = &surface.normals().stars;
    let corners = &mesh.corners().0;
    let sheet_faces = &surface.pieces().sheet_faces;
    let ragged = collect_large(stars.par_iter().map(|&star| AtomicBool::new(star == Star::Weak)));
    let is_unsound = |face: usize| {
        let is_opposed = (weights[face].count < 0) != mesh.turned()[face];
        shapes[face].is_sliver || is_opposed || weights[face].count == 0 || is_cut(face)
    };
    let is_sheet = |face: usize| weights[face].group != SOLIDS;
    let faces = (0..shapes.len()).into_par_iter().with_checkpoints();
    faces.filter(|&face| is_sheet(face) && mesh.topology.proper[face]).for_each(|face| {
        let edges = if is_cut(face) { 7 } else { shapes[face].unjoined | shapes[face].folded };
        ends(corners[face], edges).for_each(|vertex| ragged[vertex].store(true, Relaxed));
    });
    let sides = sides.par_iter_mut().enumerate().with_checkpoints();
    sides.filter(|(face, _)| is_sheet(*face)).for_each(|(face, side)| {
        let entry = sheet_faces[face];
        let Shape { unjoined, folded, .. } = shapes[face];
        side.flags |=
            flag::SHEET | flag::BACK_NEGATIVE | (flag::ENCLOSES * u32::from(entry.encloses));
        if entry.reach < f64::INFINITY {
            side.sheet_reach = Side::reach(entry.reach * surface.space.scale);
        }
        side.flags |= flag::RAGGED * flag::ALL_FEATURES * u32::from(is_unsound(face));
        for (i, vertex) in corners[face].into_iter().enumerate() {
            let partner = mesh.partner((3 * face + i) as u32);
            let is_rough = (unjoined | folded) >> i & 1 != 0 || is_cut(partner as usize / 3);
            side.flags |= (flag::RAGGED * u32::from(ragged[vertex as usize].load(Relaxed))) << i;
            side.flags |= (flag::RAGGED * u32::from(is_rough)) << (FIRST_EDGE as usize + i);
        }
    });
}

/// For each face, the rounded winding number in front of its patch, if the patch's probes agree.
fn measure_patches(surface: &Surface, winding: &Winding, patches: &Components) -> Vec<Option<i32>> {
    // Each patch's first, middle and last face, by a count and a second pass.
    let mut numbers = vec![NONE; patches.label.len()];
    let mut sizes = Vec::<usize>::with_capacity(patches.count);
    for (face, &first) in patches.label.iter().enumerate().filter(|&(_, &first)| first != NONE) {
        if first as usize == face {
            numbers[face] = sizes.len() as u32;
            sizes.push(0);
        }
        numbers[face] = numbers[first as usize];
        sizes[numbers[face] as usize] += 1;
    }
    let mut probed = vec![([NONE; PROBES], 0, 0); sizes.len()];
    for (&patch, face) in numbers.iter().zip(0..).filter(|&(&patch, _)| patch != NONE) {
        let (faces, chosen, seen) = &mut probed[patch as usize];
        if *seen * PROBES >= *chosen * sizes[patch as usize] {
            faces[*chosen] = face;
            *chosen += 1;
        }
        *seen += 1;
    }
    let level = SimdLevel::for_building();
    let front = |(faces, chosen, _): &([u32; PROBES], usize, usize)| {
        let mut readings =
            faces[..*chosen].iter().filter_map(|&face| probe(surface, winding, face, level));
        readings.next().filter(|&first| readings.all(|reading| reading == first))
    };
    let fronts: Vec<Option<i32>> = probed.par_iter().with_checkpoints().map(front).collect();
    numbers.par_iter().map(|&patch| *fronts.get(patch as usize)?).collect()
}

/// The rounded winding number just in front of a face, unless something else is in the way.
fn probe(surface: &Surface, winding: &Winding, face: u32, level: Level) -> Option<i32> {
    let triangle = &surface.triangles[face as usize];
    let normal = surface.normals().of_face(&surface.triangles, face);
    let point = triangle.at(1.0 / 3.0, 1.0 / 3.0) + normal * (1e-3 * triangle.width_and_length().0);
    let search = Search { sign: SignMethod::Unsigned, max_distance: f64::INFINITY, faces: true };
    let closest = triangle.closest(point);
    let mut is_nearest = false;
    nearest_faces(level, surface, &[point], search, &mut |_, _, nearest| {
        is_nearest = nearest == face
    });
    let is_in_front = closest.feature == FACE
        && (point - triangle.corners[0]).dot(normal) > 0.5 * closest.distance;
    let goal = Goal::Within(PROBE_TOLERANCE);
    (is_nearest && is_in_front)
        .then(|| dispatch!(level, simd => winding_number(simd, surface, winding, SOLIDS, point, goal)))
        .filter(|number| (number - number.round()).abs() < 0.5 - PROBE_TOLERANCE)
        .map(|number| number.round() as i32)
}
