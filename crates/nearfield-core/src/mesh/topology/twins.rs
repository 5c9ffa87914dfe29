//! Finds double-sided faces: twins that are stored once with each orientation.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::{Corners, NONE, Topology, UnionFind};
use crate::geometry::Triangle;
use crate::mesh::peaks;
use crate::runtime::prelude::*;

/// Double-sided flaps matter if they have this share of the area.
const MIN_FLAP_SHARE: f64 = 0.01;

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
        peaks::PIECES.require_for(topology);
        let pairs = pair_faces(topology);
        let mut faces: Vec<usize> = pairs.keys().copied().collect();
        faces.par_sort_unstable();
        let member = |face: usize| faces.binary_search(&face).ok().map(|at| at as u32);

        // A wall ends where two other faces meet, and a double-sided part where fewer do.
        let parts = UnionFind::new(faces.len());
        let mut votes = Vec::new();
        for (&face, own) in faces.iter().zip(0..) {
            checkpoint();
            let twin = pairs[&face].twin;
            parts.unite(own, member(twin)?);
            let partners = topology.across[3 * face..][..3].iter().map(|&edge| edge as usize / 3);
            votes.extend(partners.filter(|&other| other == twin).map(|_| (own, -1)));
        }
        for uses in topology.odd.iter().filter(|uses| uses.len() > 1 && !faces.is_empty()) {
            let mut twinned = topology.proper_faces(uses).filter_map(member);
            let Some(first) = twinned.next() else { continue };
            if twinned.map(|other| parts.unite(first, other)).count() == 1 {
                votes.push((first, if topology.proper_faces(uses).count() >= 4 { 2 } else { -2 }));
            }
        }
        let part = |member: usize| parts.root(member as u32) as usize;
        // For each part the balance of its votes, and by how much its faces outnumber them.
        let (mut wall_votes, mut surplus) = (vec![0i64; faces.len()], vec![0i64; faces.len()]);
        for (member, vote) in votes {
            wall_votes[part(member as usize)] += vote;
            surplus[part(member as usize)] -= i64::abs(vote);
        }

        let mut copies = vec![1; faces.len()];
        let mut has_single = vec![false; faces.len()];
        let originals = topology.repeats().filter_map(|repeat| member(repeat.original as usize));
        originals.for_each(|member| copies[member as usize] += 1);
        (0..faces.len()).filter(|&at| copies[at] == 1).for_each(|at| has_single[part(at)] = true);
        // Where more closed bodies coincide, as two inserts do with their cavity, twins leave faces over
        // at most of their edges. They cancel as walls do.
        let (mut overlaid, mut is_open) = (vec![0i64; faces.len()], vec![false; faces.len()]);
        let cancelled = |at: u32| {
            let twin = member(pairs[&faces[at as usize]].twin).unwrap_or(at);
            usize::min(copies[at as usize], copies[twin as usize])
        };
        for uses in topology.odd.iter().filter(|uses| uses.len() > 1 && !faces.is_empty()) {
            let twinned = || topology.proper_faces(uses).filter_map(member);
            let Some(own) = twinned().next().map(|first| part(first as usize)) else { continue };
            let whole = uses.iter().filter(|&&at| !topology.corners.is_collapsed(at as usize / 3));
            overlaid[own] += if whole.count() > twinned().map(cancelled).sum() { 1 } else { -1 };
            is_open[own] |= !topology.is_balanced(uses);
        }
        let cancels = |part: usize| wall_votes[part] > 0 || (overlaid[part] > 0 && !is_open[part]);
        // Within a double-sided assembly, a wall is stored twice each way, and none of it is kept.
        let is_wall = |at: usize| copies[at] == 2 && has_single[part(at)];
        let (kept, dropped): (Vec<_>, Vec<_>) = (0..faces.len())
            .filter(|&at| !cancels(part(at)))
            .partition(|&at| !pairs[&faces[at]].is_later && !is_wall(at));

        // A part may enclose a volume if it has clearly more faces than edges at its border.
        kept.iter().for_each(|&at| surplus[part(at)] += 2);
        let is_notable = || {
            let kept: f64 = kept.iter().map(|&at| triangles[faces[at]].area()).sum();
            let sums = triangles.par_chunks(4096).map(|some| some.iter().map(Triangle::area).sum());
            kept > 0.0 && kept > MIN_FLAP_SHARE * sums.collect::<Vec<f64>>().iter().sum::<f64>()
        };
        if kept.is_empty() || !(kept.iter().any(|&at| surplus[part(at)] >= 8) || is_notable()) {
            return None;
        }
        let [is_kept, mut is_dropped] = [kept, dropped].map(|members| {
            let mut flags = vec![false; triangles.len()];
            members.into_iter().for_each(|at| flags[faces[at]] = true);
            flags
        });
        for repeat in topology.repeats() {
            let original = repeat.original as usize;
            is_dropped[repeat.face as usize] = is_dropped[original];
        }
        Some(Self { is_dropped, is_kept })
    }

    /// The same pairs taken for walls, of which neither side is kept.
    pub fn as_walls(&self) -> Self {
        let both = self.is_dropped.iter().zip(&self.is_kept).map(|(dropped, kept)| dropped | kept);
        Self { is_dropped: both.collect(), is_kept: vec![false; self.is_kept.len()] }
    }

    /// The topology of the faces that are left. The others are collapsed into their first corners.
    pub fn single_sided(&self, topology: &Topology) -> Topology {
        let faces = topology.corners.0.par_iter().zip(&self.is_dropped);
        let left =
            faces.map(|(&corners, &dropped)| if dropped { [corners[0]; 3] } else { corners });
        // Each vertex of a topology has a face, so those that are left are numbered anew.
        let (mut left, mut count): (Vec<_>, _) = (left.collect(), 0);
        let mut numbers = vec![NONE; topology.vertex_count];
        for vertex in left.as_flattened_mut() {
            let number = &mut numbers[*vertex as usize];
            if *number == NONE {
                (*number, count) = (count, count + 1);
            }
            *vertex = *number;
        }
        Topology::new(Corners(left), count as usize)
    }
}

/// What a face is paired with.
struct Pairing {
    twin: usize,
    is_later: bool,
}

/// The proper faces that have a twin. The two sides of a polygon may be cut into triangles
/// differently; each face then has the first of the other side.
fn pair_faces(topology: &Topology) -> HashMap<usize, Pairing> {
    let Topology { corners, across, shells, .. } = topology;
    let is_unjoined =
        |half_edge: usize| across[half_edge] == NONE && !topology.is_free(half_edge as u32);
    let may_have_twin = |&face: &usize| {
        let is_pillow =
            across[3 * face] != NONE && across[3 * face] / 3 == across[3 * face + 1] / 3;
        topology.proper[face] && (is_pillow || (3 * face..3 * face + 3).any(is_unjoined))
    };
    let faces: Vec<usize> =
        (0..corners.0.len()).into_par_iter().with_checkpoints().filter(may_have_twin).collect();
    let (mut pairs, mut by_corners) = (HashMap::default(), HashMap::default());
    by_corners.reserve(faces.len());
    for &face in &faces {
        checkpoint();
        let mut key = corners.0[face];
        key.sort_unstable();
        // Two proper faces with the same corners have opposite orientations.
        if let Some(other) = by_corners.insert(key, face) {
            pairs.insert(other, Pairing { twin: face, is_later: false });
            pairs.insert(face, Pairing { twin: other, is_later: true });
        }
    }

    // For each shell its faces, its border's edges, and a hash of that border each way round.
    let mut borders = HashMap::<u32, (Vec<usize>, usize, [u64; 2])>::default();
    for &face in faces.iter().filter(|face| !pairs.contains_key(*face)) {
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
                for (own, other, is_later) in
                    [(earlier, &members[..], false), (members, earlier, true)]
                {
                    pairs.extend(
                        own.iter().map(|&face| (face, Pairing { twin: other[0], is_later })),
                    );
                }
            }
            None => _ = by_border.insert(*forwards, members),
        }
    }
    pairs
}
