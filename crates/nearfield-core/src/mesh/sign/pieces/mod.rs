//! Classifies the connected components of a mesh as solids or sheets, and weights their faces.
//!
//! [`fragments`] hang together by edges and cracks. Those that enclose a volume form [`bodies`], whose
//! [`nesting`] tells solids from cavities and rooms. The rest are [`sheets`], or stray faces.

mod bodies;
mod counts;
mod fragments;
mod nesting;
pub mod open_shell;
mod sheets;

use std::borrow::Cow;
use std::sync::OnceLock;

pub use bodies::CLOSURE_SAMPLES;
pub(crate) use sheets::SheetFace;
pub use sheets::TRUSTED_SIZES;

use super::SignMethod;
use crate::geometry::{Triangle, Vec3};
use crate::mesh::peaks;
use crate::mesh::surface::{Surface, lazily};
use crate::mesh::topology::{Seams, Stitched, Topology, Twins, Weight, weld_near};
use crate::mesh::{SOLIDS, Winding};
use crate::runtime::prelude::*;
use bodies::Body;
use fragments::{Fragments, Measure};
use nesting::{Role, Storage};
use sheets::Sheet;

/// A body with less than this share of the surrounding area is a speck of noise.
const SPECK_SHARE: f64 = 0.001;
/// A piece whose side is undefined is worth a warning with this share of the mesh's area.
const NOTABLE_SHARE: f64 = 0.1;
/// If its cracks seem to be paired wrongly, a mesh is welded by this share of its faces' mean size.
const WELD_SHARE: f64 = 3e-4;

/// Why much of a mesh has no side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undefined {
    /// It is not orientable, as a Moebius strip is not.
    OneSided,
    /// It is a soup of unconnected faces.
    Loose,
    /// It is a sheet that is stored once each way.
    DoubleSided,
}

/// The solids and the sheets of a mesh.
pub struct Pieces {
    /// The number of solids, cavities included.
    pub solids: usize,
    /// The number of sheets, rooms included.
    pub sheets: usize,
    /// The loops of the boundary that are neither cracks nor a fragment's outer border.
    pub holes: usize,
    /// Whether the solids' faces mostly point inwards. Small ones in a large sheet do not count.
    pub inside_out: bool,
    /// Why the signs are arbitrary, if they are.
    pub undefined: Option<Undefined>,
    /// Whether the mesh is one sheet in one plane, whose solid angle and normals give the same sides.
    pub(crate) is_flat: bool,
    /// Whether the solids' faces point inwards as they count.
    pub(crate) counts_inwards: bool,
    /// Whether much of the area is closed, and yet is no solid or has no volume. Where more than two
    /// faces meet at a crack, the wrong ones may have been joined.
    is_miscounted: bool,
    /// The solids are one group, and each sheet is another. `None` if all the faces are the solids',
    /// and count as in the mesh's own winding number.
    weights: Option<Vec<Weight>>,
    winding: OnceLock<Winding>,
    /// Empty if there is no sheet.
    pub(crate) sheet_faces: Vec<SheetFace>,
    /// For each face its shell, as joined across cracks and with twins counted once.
    pub shell: Vec<u32>,
    /// The number of cracks. It is counted eagerly only if double-sided faces hide them from the
    /// mesh's own seams.
    cracks: OnceLock<usize>,
}

impl Pieces {
    pub(crate) fn new(surface: &Surface) -> Self {
        let (triangles, topology) = (&surface.triangles, surface.topology());
        let is_cracked = || !surface.stitched().seams.is_empty();
        let mut pieces = match Twins::find(triangles, topology) {
            None => Self::of(surface, surface.stitched(), &[]),
            Some(twins) => {
                let once = Self::single_sided(surface, topology, &twins);
                // Where cracks part a wall's two sides from their bodies, they look like loose flaps.
                let are_few =
                    3 * twins.is_kept.iter().filter(|&&kept| kept).count() < triangles.len();
                let as_walls = (once.sheets > 0 && are_few && is_cracked())
                    .then(|| Self::single_sided(surface, topology, &twins.as_walls()));
                as_walls.filter(|walls| walls.solids > once.solids).unwrap_or(once)
            }
        };
        if pieces.is_miscounted {
            let area = triangles.iter().map(Triangle::area).sum::<f64>() / triangles.len() as f64;
            let (corners, count) = weld_near(triangles, &surface.faces, WELD_SHARE * area.sqrt());
            let topology = &Topology::new(corners, count);
            let welded = match Twins::find(triangles, topology) {
                Some(twins) => Self::single_sided(surface, topology, &twins),
                None => {
                    let seams = &Seams::new(triangles, topology);
                    Self::of(surface, Stitched { triangles, topology, seams }, &[])
                }
            };
            if welded.solids > 0 && (welded.sheets < pieces.sheets || !welded.is_miscounted) {
                pieces = Self { cracks: OnceLock::new(), ..welded };
            }
        }
        pieces
    }

    fn single_sided(surface: &Surface, topology: &Topology, twins: &Twins) -> Self {
        let triangles = &surface.triangles;
        let topology = &twins.single_sided(topology);
        let mesh = Stitched { triangles, topology, seams: &Seams::new(triangles, topology) };
        Self { cracks: mesh.count_cracks().into(), ..Self::of(surface, mesh, &twins.is_kept) }
    }

    fn of(surface: &Surface, mesh: Stitched<'_>, is_twin: &[bool]) -> Self {
        let (faces, shells) = (mesh.triangles.len(), mesh.topology.shells.count);
        // A shell of one face takes less than the others.
        peaks::PIECES.require_with(faces, peaks::SHELL * shells.min(faces * 2 / 3));
        let all = Fragments::new(mesh);
        let (bodies, loose) = bodies::find(&all);
        let storage: Vec<_> =
            bodies.iter().map(|body| storage(&all, &body.fragments, is_twin)).collect();
        let roles = nesting::roles(surface, &all, &bodies, &storage);

        let mut solids = Vec::new();
        let mut sheets = Vec::new();
        let mut volume = 0.0;
        let mut is_in_body = vec![false; all.measures.len()];
        let mut counts = vec![Weight { count: 1, group: SOLIDS }; all.measures.len()];
        for ((body, role), storage) in bodies.into_iter().zip(roles).zip(storage) {
            is_in_body[body.fragments[0]] = true;
            if role == Role::Room {
                let Body { fragments, measure, .. } = body;
                sheets.push(Sheet { fragments, measure, is_room: true });
            } else if role == Role::Back {
                // This cancels a front's negative volume: a double-sided solid is not inside out.
                volume += 2.0 * body.measure.volume().max(0.0);
                body.fragments.iter().for_each(|&fragment| counts[fragment].count = 0);
            } else {
                volume += if storage == Storage::OneWay { body.measure.volume() } else { 0.0 };
                solids.push((body, role));
            }
        }
        let measure = solids.iter().map(|solid| solid.0.measure).reduce(Measure::plus);
        sheets::gather(&all, &loose, measure, &mut sheets);
        sheets::join_if_ragged(&all, &mut sheets);
        absorb_specks(&all, &mut solids, &mut sheets);

        let as_counted = |(body, role): &(Body, Role)| match role {
            Role::Reversed => -body.measure.volume(),
            _ => body.measure.volume(),
        };
        let counts_inwards = solids.iter().map(as_counted).sum::<f64>() < 0.0;
        for (body, _) in solids.iter().filter(|solid| solid.1 == Role::Reversed) {
            body.fragments.iter().for_each(|&fragment| counts[fragment].count = -1);
        }
        for (sheet, group) in sheets.iter().zip(SOLIDS + 1..) {
            sheet.fragments.iter().for_each(|&fragment| counts[fragment].group = group);
        }
        let openings = |fragment: usize| {
            let openings = all.borders(fragment).filter(|border| border.is_opening).count();
            openings.saturating_sub(usize::from(!is_in_body[fragment]))
        };
        let holes = (0..counts.len()).into_par_iter().map(openings).sum();
        let undefined = undefined(&all, &sheets, &loose, is_twin);
        let is_flat = is_flat(&all, &sheets);
        let sheet_faces = if sheets.is_empty() { Vec::new() } else { sheets::faces(&all, &sheets) };

        let is_miscounted = !surface.stitched().seams.is_empty() && is_miscounted(&all, &sheets);
        let Fragments { mut weights, shell, .. } = all;
        weights.par_iter_mut().for_each(|weight| {
            let Weight { count, group } = counts[weight.group as usize];
            *weight = Weight { count: count * weight.count, group };
        });
        let is_plain = sheets.is_empty() && weights == surface.topology().weights();
        let sheet_area: f64 = sheets.iter().map(|sheet| sheet.measure.area).sum();
        let solids_matter =
            measure.is_some_and(|solids| solids.area > bodies::SMALL_SHARE * sheet_area);
        let scale = measure.map_or(0.0, |all| all.area * all.diagonal());
        Self {
            solids: solids.len(),
            sheets: sheets.len(),
            holes,
            inside_out: solids_matter && volume < -1e-12 * scale,
            undefined,
            is_flat: is_flat && solids.is_empty(),
            counts_inwards,
            is_miscounted,
            weights: (!is_plain).then_some(weights),
            winding: OnceLock::new(),
            sheet_faces,
            shell,
            cracks: OnceLock::new(),
        }
    }

    /// The simplest method that gives the same signs as the default.
    pub fn plainest(&self) -> SignMethod {
        match self.weights {
            _ if self.is_flat => SignMethod::Normal,
            None => SignMethod::Winding,
            Some(_) => SignMethod::Auto,
        }
    }

    /// How each face counts, and for which piece.
    pub(crate) fn weights(&self, surface: &Surface) -> Cow<'_, [Weight]> {
        self.weights.as_deref().map_or_else(|| surface.topology().weights().into(), Cow::from)
    }

    /// The winding numbers of the solids and of each sheet.
    pub fn winding<'a>(&'a self, surface: &'a Surface) -> &'a Winding {
        match &self.weights {
            Some(weights) => {
                lazily(&self.winding, || Winding::new(surface.stitched(), weights.clone(), false))
            }
            None => surface.winding(),
        }
    }

    /// The number of connected seams along which boundary edges nearly meet.
    pub fn cracks(&self, surface: &Surface) -> usize {
        *lazily(&self.cracks, || surface.stitched().count_cracks())
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.weights.as_ref().map_or(0, bytes_of)
            + self.winding.get().map_or(0, Winding::memory_bytes)
            + bytes_of(&self.sheet_faces)
            + bytes_of(&self.shell)
    }
}

fn storage(all: &Fragments<'_>, fragments: &[usize], is_twin: &[bool]) -> Storage {
    if is_twin.is_empty() {
        return Storage::OneWay;
    }
    let (mut faces, mut twins, mut turned) = (0, 0, 0);
    for &face in fragments.iter().flat_map(|&fragment| all.faces(fragment)) {
        let count = all.weights[face as usize].count;
        faces += usize::from(count != 0);
        twins += usize::from(is_twin[face as usize]);
        turned += usize::from(count < 0);
    }
    match (2 * twins >= faces, turned) {
        (false, _) => Storage::OneWay,
        (true, 0) => Storage::BothWays,
        (true, _) => Storage::Shuffled,
    }
}

/// Merges tiny solids into a ragged scan, or every point nearest to one would be positive.
fn absorb_specks(all: &Fragments<'_>, solids: &mut Vec<(Body, Role)>, sheets: &mut [Sheet]) {
    let largest = sheets.iter_mut().max_by(|a, b| a.measure.area.total_cmp(&b.measure.area));
    let Some(sheet) = largest.filter(|sheet| !solids.is_empty() && sheet.is_ragged(all)) else {
        return;
    };
    let max_area = SPECK_SHARE * sheet.measure.area;
    for (speck, _) in solids.extract_if(.., |solid| solid.0.measure.area < max_area) {
        speck.fragments.into_iter().for_each(|fragment| sheet.add(all, fragment));
    }
}

fn is_miscounted(all: &Fragments<'_>, sheets: &[Sheet]) -> bool {
    let is_empty = |own: &&Measure| {
        own.flatness() < 0.01 && own.volume().abs() <= 1e-6 * own.area * own.area.sqrt()
    };
    let is_shut = |sheet: &&Sheet| sheet.free_length(all).powi(2) < sheet.measure.area;
    let shut =
        sheets.iter().filter(|sheet| !sheet.is_room).filter(is_shut).map(|sheet| &sheet.measure);
    all.measures.iter().filter(is_empty).chain(shut).map(|own| own.area).sum::<f64>()
        > NOTABLE_SHARE * all.measures.iter().map(|own| own.area).sum::<f64>()
}

fn is_flat(all: &Fragments<'_>, sheets: &[Sheet]) -> bool {
    let [Sheet { measure, .. }] = sheets else { return false };
    let (normal, origin) = (measure.flux.unit_or_zero(), all.mesh.triangles[0].corners[0]);
    let is_level =
        |corner: &Vec3| (*corner - origin).dot(normal).abs() <= 1e-14 * measure.diagonal();
    let is_in_plane = |face: &Triangle| face.corners.iter().all(is_level) && !face.is_degenerate();
    measure.flatness() > 1.0 - 1e-12 && all.mesh.triangles.iter().all(is_in_plane)
}

fn undefined(
    all: &Fragments<'_>,
    sheets: &[Sheet],
    loose: &[usize],
    is_twin: &[bool],
) -> Option<Undefined> {
    let total: f64 = all.measures.iter().map(|measure| measure.area).sum();
    // A twist counts if it runs across the whole width of its fragment, and not about a small flaw.
    let is_one_sided = |(fragment, &twist): (usize, &f64)| {
        let area = all.measures[fragment].area;
        let free = || all.borders(fragment).map(|border| border.free_length).sum::<f64>();
        area >= NOTABLE_SHARE * total
            && twist > 0.01 * area.sqrt()
            && (free() == 0.0 || twist * free() >= area)
    };
    if all.twist.iter().enumerate().any(is_one_sided) {
        return Some(Undefined::OneSided);
    }
    if !sheets.is_empty() && all.non_manifold_edges > all.weights.len() / 4 + 4 {
        return Some(Undefined::Loose);
    }
    let is_double = |sheet: &&Sheet| storage(all, &sheet.fragments, is_twin) != Storage::OneWay;
    if sheets.iter().filter(is_double).map(|sheet| sheet.measure.area).sum::<f64>()
        > NOTABLE_SHARE * total
    {
        return Some(Undefined::DoubleSided);
    }
    let lone: Vec<usize> =
        loose.iter().copied().filter(|&one| all.measures[one].faces <= 2).collect();
    let soup = (lone.len() > 2 && !sheets.is_empty()).then(|| all.measure(&lone))?;
    (soup.area > 0.5 * total && soup.flatness() < 0.7).then_some(Undefined::Loose)
}
