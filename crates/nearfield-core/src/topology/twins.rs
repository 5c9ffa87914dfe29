//! Finds the faces that are stored once each way, as a double-sided model's are.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use rayon::prelude::*;

use super::{Corners, Forest, NONE, Topology};
use crate::geometry::Triangle;
use crate::stop::{Stoppable, checkpoint};

/// Double-sided flaps matter if they have this share of the area.
const NOTABLE: f64 = 0.01;

/// The faces that have a reversed twin and are no wall between two bodies. They count once.
pub struct Twins {
    /// Whether a face is the later one of such a pair, a copy of it, or a wall among such pairs.
    pub is_dropped: Vec<bool>,
    /// Whether it is the earlier one.
    pub is_kept: Vec<bool>,
}

impl Twins {
    /// `None` if there are none, or only a few loose flaps, which do no harm as they cancel.
    pub fn find(triangles: &[Triangle], topology: &Topology) -> Option<Self> {
        let (twins, is_later) = pair_faces(topology)?;
        let has_twin = |face: usize| twins[face] != NONE;

        // A wall ends where two other faces meet, and a double-sided part where fewer do.
        let (parts, mut votes) = (Forest::new(twins.len()), Vec::new());
        for face in (0..twins.len()).filter(|&face| has_twin(face)) {
            parts.unite(face as u32, twins[face]);
            let partners = topology.across[3 * face..][..3].iter().map(|partner| partner / 3);
            votes.extend(partners.filter(|&other| other == twins[face]).map(|_| (face, -1)));
        }
        for uses in topology.odd.iter() {
            let mut twinned = topology.proper_faces(uses).filter(|&face| has_twin(face));
            let Some(first) = twinned.next() else { continue };
            let count = 1 + twinned.map(|other| parts.unite(first as u32, other as u32)).count();
            if count == 2 {
                votes.push((first, if topology.proper_faces(uses).count() >= 4 { 2 } else { -2 }));
            }
        }
        // For each part the balance of its votes, and by how much its faces outnumber them.
        let (mut wall_votes, mut surplus) = (vec![0i64; twins.len()], vec![0i64; twins.len()]);
        for (face, vote) in votes {
            let part = parts.root(face as u32) as usize;
            wall_votes[part] += vote;
            surplus[part] -= i64::abs(vote);
        }

        let mut has_single = vec![false; twins.len()];
        let mut copies = vec![1; twins.len()];
        topology.repeats().for_each(|repeat| copies[repeat.original as usize] += 1);
        for face in (0..twins.len()).filter(|&face| has_twin(face) && copies[face] == 1) {
            has_single[parts.root(face as u32) as usize] = true;
        }
        let is_double =
            |face: usize| has_twin(face) && wall_votes[parts.root(face as u32) as usize] <= 0;
        // Within a double-sided assembly, a wall is stored twice each way, and none of it is kept.
        let is_wall =
            |face: usize| copies[face] == 2 && has_single[parts.root(face as u32) as usize];
        let faces = || (0..twins.len()).into_par_iter().stoppable();
        let is_kept: Vec<bool> =
            faces().map(|face| is_double(face) && !is_later[face] && !is_wall(face)).collect();
        let mut is_dropped: Vec<bool> =
            faces().map(|face| is_double(face) && !is_kept[face]).collect();
        for repeat in topology.repeats() {
            is_dropped[repeat.face as usize] = is_dropped[repeat.original as usize];
        }
        // A part may enclose a volume if it has clearly more faces than edges at its border.
        for face in (0..twins.len()).filter(|&face| is_kept[face]) {
            surplus[parts.root(face as u32) as usize] += 2;
        }
        let encloses =
            |face: usize| is_kept[face] && surplus[parts.root(face as u32) as usize] >= 8;
        let is_notable = || {
            let kept = triangles.iter().zip(&is_kept).filter(|(_, is_kept)| **is_kept);
            let kept: f64 = kept.map(|(triangle, _)| triangle.area()).sum();
            kept > 0.0 && kept > NOTABLE * triangles.iter().map(Triangle::area).sum::<f64>()
        };
        ((0..twins.len()).any(encloses) || is_notable()).then_some(Self { is_dropped, is_kept })
    }

    /// The topology of the faces that are left. The others are collapsed into their first corners.
    pub fn single_sided(&self, topology: &Topology) -> Topology {
        let faces = topology.corners.0.par_iter().zip(&self.is_dropped);
        let left =
            faces.map(|(&corners, &dropped)| if dropped { [corners[0]; 3] } else { corners });
        Topology::new(Corners(left.collect()), topology.stars.vertex_count())
    }
}

/// For each proper face its twin or [`NONE`], and whether it is the later one. The two sides of a
/// polygon may be cut into triangles differently; each face then has the first of the other side.
fn pair_faces(topology: &Topology) -> Option<(Vec<u32>, Vec<bool>)> {
    let Topology { corners, across, shells, .. } = topology;
    let is_unjoined =
        |half_edge: usize| across[half_edge] == NONE && !topology.is_free(half_edge as u32);
    let may_have_twin = |&face: &usize| {
        let is_pillow =
            across[3 * face] != NONE && across[3 * face] / 3 == across[3 * face + 1] / 3;
        topology.proper[face] && (is_pillow || (3 * face..3 * face + 3).any(is_unjoined))
    };
    let faces: Vec<usize> =
        (0..corners.0.len()).into_par_iter().stoppable().filter(may_have_twin).collect();
    if faces.is_empty() {
        return None;
    }
    let (mut twins, mut by_corners) = (vec![NONE; corners.0.len()], HashMap::default());
    let mut is_later = vec![false; twins.len()];
    by_corners.reserve(faces.len());
    for &face in &faces {
        checkpoint();
        let mut key = corners.0[face];
        key.sort_unstable();
        // Two proper faces with the same corners walk them in opposite directions.
        if let Some(other) = by_corners.insert(key, face) {
            (twins[face], twins[other]) = (other as u32, face as u32);
            is_later[face] = true;
        }
    }

    // For each shell its faces, its border's edges, and a hash of that border each way round.
    let mut borders = HashMap::<u32, (Vec<usize>, usize, [u64; 2])>::default();
    for &face in faces.iter().filter(|&&face| twins[face] == NONE) {
        let (members, edges, hashes) = borders.entry(shells.label[face]).or_default();
        members.push(face);
        for half_edge in (3 * face..3 * face + 3).filter(|&half_edge| is_unjoined(half_edge)) {
            let (from, to) = corners.ends(half_edge as u32);
            for (hash, edge) in hashes.iter_mut().zip([(from, to), (to, from)]) {
                *hash = hash.wrapping_add(FixedState::default().hash_one(edge));
            }
            *edges += 1;
        }
    }
    let mut polygons: Vec<_> =
        borders.into_values().filter(|(members, edges, _)| *edges == members.len() + 2).collect();
    polygons.sort_unstable();
    let mut by_border = HashMap::<u64, &[usize]>::default();
    for (members, _, [forwards, backwards]) in &polygons {
        match by_border.remove(backwards) {
            Some(earlier) => {
                earlier.iter().for_each(|&face| twins[face] = members[0] as u32);
                for &face in members {
                    (twins[face], is_later[face]) = (earlier[0] as u32, true);
                }
            }
            None => _ = by_border.insert(*forwards, members),
        }
    }
    Some((twins, is_later))
}
