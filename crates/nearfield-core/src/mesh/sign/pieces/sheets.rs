//! Groups the open fragments into sheets and stray faces, and finds the distance up to which a
//! sheet's pseudonormals are reliable.

use super::bodies::SMALL_SHARE;
use super::fragments::{Fragments, Measure};
use crate::mesh::NONE;
use crate::runtime::prelude::*;

/// Beside solids, a fragment is stray with less than the first share of their area. If it is under
/// half their size, the second suffices, and for one or two faces the third.
const STRAY_SHARES: [f64; 3] = [0.001, 0.05, 0.2];
/// A sheet is ragged if the square of its boundary's length is this many times its area. A square's
/// is 16 times.
pub const RAGGED: f64 = 600.0;
/// An unreliable face or shell decides signs only within this many times its size.
pub const TRUSTED_SIZES: f64 = 2.0;
/// On a sheet that is flatter than this, a face that opposes its mean normal is a flap.
pub const MIN_FLAP_FLATNESS: f64 = 0.5;

/// Fragments that have a front and a back.
pub struct Sheet {
    pub fragments: Vec<usize>,
    pub measure: Measure,
    pub is_room: bool,
}

impl Sheet {
    pub fn add(&mut self, all: &Fragments<'_>, fragment: usize) {
        self.fragments.push(fragment);
        self.measure = self.measure.plus(all.measures[fragment]);
    }

    pub fn free_length(&self, all: &Fragments<'_>) -> f64 {
        let borders = self.fragments.iter().flat_map(|&fragment| all.borders(fragment));
        borders.map(|border| border.free_length).sum()
    }

    pub fn is_ragged(&self, all: &Fragments<'_>) -> bool {
        self.free_length(all).powi(2) > RAGGED * self.measure.area
    }
}

fn is_stray(own: &Measure, solids: &Measure) -> bool {
    let is_compact = own.diagonal() < 0.5 * solids.diagonal();
    let allowed = match own.faces {
        ..=2 if own.diagonal() < solids.diagonal() => STRAY_SHARES[2],
        _ => STRAY_SHARES[usize::from(is_compact)],
    };
    own.area <= allowed * solids.area
}

/// Adds the `loose` fragments, largest first, to the `sheets`. The rest are stray faces of solids.
pub fn gather(
    all: &Fragments<'_>,
    loose: &[usize],
    solids: Option<Measure>,
    sheets: &mut Vec<Sheet>,
) {
    let area = |fragment: &usize| all.measures[*fragment].area;
    let is_stray =
        |fragment: &usize| solids.is_some_and(|solids| is_stray(&all.measures[*fragment], &solids));
    let rooms: f64 = sheets.iter().map(|room| room.measure.area).sum();
    let min_area = SMALL_SHARE * (loose.iter().map(area).sum::<f64>() + rooms);
    let (large, small) =
        loose.split_at(loose.partition_point(|one| area(one) >= min_area && area(one) > 0.0));
    let sheet = |fragments: Vec<usize>| Sheet {
        measure: all.measure(&fragments),
        fragments,
        is_room: false,
    };
    sheets.extend(large.iter().filter(|one| !is_stray(one)).map(|&one| sheet(vec![one])));
    if small.is_empty() {
        return;
    }

    // Small fragments are a sheet of their own if together they outweigh what they could belong to.
    let pool = all.measure(small);
    let sheet_area: f64 = sheets.iter().map(|sheet| sheet.measure.area).sum();
    let near_solids =
        solids.map(|solids| (solids.bounds, pool.area <= STRAY_SHARES[2] * solids.area));
    if !near_solids.is_some_and(|(_, are_stray)| are_stray) && pool.area >= sheet_area {
        return sheets.push(sheet(small.to_vec()));
    }
    let boxes: Vec<_> = sheets.iter().map(|sheet| sheet.measure.bounds).collect();
    let nearest = |&fragment: &usize| {
        let own = all.measures[fragment].bounds;
        let (gap, sheet) = (boxes.iter().map(|bounds| bounds.gap_sq(own)).zip(0..))
            .min_by(|a, b| a.0.total_cmp(&b.0))?;
        let belongs_to_solids = |(bounds, are_stray): (crate::geometry::Bounds, bool)| {
            are_stray && bounds.gap_sq(own) <= gap
        };
        (!near_solids.is_some_and(belongs_to_solids)).then_some((fragment, sheet))
    };
    let nearest_sheets: Vec<(usize, usize)> =
        small.par_iter().with_checkpoints().filter_map(nearest).collect();
    nearest_sheets.into_iter().for_each(|(fragment, sheet)| sheets[sheet].add(all, fragment));
}

/// Joins a ragged scan's islands into one sheet, whose solid angle is more reliable than theirs.
pub fn join_if_ragged(all: &Fragments<'_>, sheets: &mut Vec<Sheet>) {
    let open = || sheets.iter().filter(|sheet| !sheet.is_room);
    let length: f64 = open().map(|sheet| sheet.free_length(all)).sum();
    if length * length > RAGGED * open().map(|sheet| sheet.measure.area).sum::<f64>() {
        let open = sheets.extract_if(.., |sheet| !sheet.is_room);
        let fragments: Vec<usize> = open.flat_map(|sheet| sheet.fragments).collect();
        sheets.push(Sheet { measure: all.measure(&fragments), fragments, is_room: false });
    }
}

/// What decides the side of a sheet's face.
#[derive(Clone, Copy)]
pub struct SheetFace {
    /// The distance up to which its pseudonormals tell the side.
    pub reach: f64,
    /// Whether it is a room's, and clear of the large openings. In front of it is then the room's
    /// inside, and not just where the solid angle has that sign.
    pub encloses: bool,
    pub is_room: bool,
}

/// The [`SheetFace`] of each face. It means nothing for a solid's face.
pub fn faces(all: &Fragments<'_>, sheets: &[Sheet]) -> Vec<SheetFace> {
    let mesh = all.mesh;
    let corners = &all.mesh.corners().0;
    // The rings of faces between a vertex and the boundary, up to two.
    let mut rings = vec![2u8; mesh.topology.vertex_count];
    let mut at_opening = vec![false; rings.len()];
    let mut sheet_of = vec![NONE; all.measures.len()];
    for (sheet, number) in sheets.iter().zip(0..) {
        for &fragment in &sheet.fragments {
            sheet_of[fragment] = number;
            for border in all.borders(fragment).filter(|border| border.is_opening) {
                for vertex in border.edges.iter().map(|edge| edge.ends(mesh.corners()).0 as usize) {
                    rings[vertex] = 0;
                    at_opening[vertex] |= border.area > SMALL_SHARE * sheet.measure.area;
                }
            }
        }
    }
    let is_outermost = |face: &&[u32; 3]| face.iter().any(|&vertex| rings[vertex as usize] == 0);
    let outermost: Vec<&[u32; 3]> = corners.par_iter().filter(is_outermost).collect();
    outermost
        .into_iter()
        .flatten()
        .for_each(|&vertex| rings[vertex as usize] = rings[vertex as usize].min(1));

    let are_ragged: Vec<bool> = sheets.iter().map(|sheet| sheet.is_ragged(all)).collect();
    let entry = |(face, corners): (usize, &[u32; 3])| {
        let weight = all.weights[face];
        let triangle = &mesh.triangles[face];
        let number = sheet_of[weight.group as usize] as usize;
        let Some(Sheet { measure, is_room, .. }) = sheets.get(number) else {
            return SheetFace { reach: f64::INFINITY, encloses: false, is_room: false };
        };
        let is_flap = || {
            measure.flatness() > MIN_FLAP_FLATNESS
                && f64::from(weight.count) * triangle.normal.dot(measure.flux) < 0.0
        };
        let shell_area = all.shell_areas[all.shell[face] as usize];
        let size = if corners.iter().any(|&vertex| rings[vertex as usize] < 2)
            && (are_ragged[number] || is_flap())
        {
            triangle.width_and_length().1
        } else if shell_area < SMALL_SHARE * measure.area {
            shell_area.sqrt()
        } else {
            f64::INFINITY
        };
        let encloses = *is_room && !corners.iter().any(|&vertex| at_opening[vertex as usize]);
        SheetFace { reach: TRUSTED_SIZES * size, encloses, is_room: *is_room }
    };
    corners.par_iter().enumerate().with_checkpoints().map(entry).collect()
}
