//! The multiplicity of each face, chosen to balance the non-manifold edges.

use foldhash::HashMap;

use crate::mesh::{NONE, Stitched, Weight};
use crate::runtime::prelude::*;

/// A shell is framed by others if it has this many times as many non-manifold edges as free ones.
const FRAMED: i32 = 4;
/// Leaving out one partition may show another, so all are tried this often.
const PASSES: usize = 3;

/// For each face its count, and its shell as the group.
pub fn weights(mesh: Stitched<'_>, shell: &[u32], shell_count: usize) -> Vec<Weight> {
    let mut weights = counted_once(mesh, shell, shell_count);
    if mesh.topology.non_manifold_edges > 0 {
        leave_out_partitions(mesh, &mut weights, shell_count);
    }
    weights
}

/// A repeated face counts once, unless its copies balance the edges of its shell, as where two
/// bodies share a face.
fn counted_once(mesh: Stitched<'_>, shell: &[u32], shell_count: usize) -> Vec<Weight> {
    let topology = mesh.topology;
    let turned = mesh.turned();
    let once = |face: usize| i32::from(topology.proper[face]) * if turned[face] { -1 } else { 1 };
    let faces = shell.par_iter().enumerate().with_checkpoints();
    let mut weights =
        collect_large(faces.map(|(face, &group)| Weight { count: once(face), group }));
    let mut copies = HashMap::<usize, i32>::default();
    topology.repeats().for_each(|repeat| *copies.entry(repeat.original as usize).or_insert(1) += 1);
    if copies.is_empty() || topology.non_manifold_edges == 0 {
        return weights;
    }
    let mut votes = vec![0i64; shell_count];
    for uses in topology.odd.iter().filter(|uses| uses.len() > 2) {
        let (mut single, mut multiple) = (0, 0);
        for &used in uses {
            let face = used as usize / 3;
            let step = if topology.corners.ascends(used) { once(face) } else { -once(face) };
            (single, multiple) = (single + step, multiple + step * copies.get(&face).unwrap_or(&1));
        }
        for face in topology.proper_faces(uses).filter(|face| copies.contains_key(face)) {
            votes[shell[face] as usize] += i64::from(single != 0) - i64::from(multiple != 0);
        }
    }
    for (face, copies) in copies.into_iter().filter(|&(face, _)| votes[shell[face] as usize] > 0) {
        weights[face].count *= copies;
    }
    weights
}

/// A wall that two cells of a solid share, and that is stored only once, counts for nothing. It is
/// the smallest of the shells whose loss would balance their edges.
fn leave_out_partitions(mesh: Stitched<'_>, weights: &mut [Weight], shell_count: usize) {
    let topology = mesh.topology;
    let shell_of = |face: usize| weights[face].group as usize;
    let edges = || topology.odd.iter().filter(|uses| topology.proper_faces(uses).count() > 2);
    let (mut free, mut non_manifold) = (vec![0; shell_count], vec![0; shell_count]);
    let unmated = topology.free.iter().filter(|&&edge| mesh.partner(edge) == NONE);
    unmated.for_each(|&edge| free[shell_of(edge as usize / 3)] += 1);
    edges()
        .flat_map(|uses| topology.proper_faces(uses))
        .for_each(|face| non_manifold[shell_of(face)] += 1);
    let is_framed = |face: usize| FRAMED * free[shell_of(face)] <= non_manifold[shell_of(face)];

    // For each edge its imbalance, and what each shell adds to it.
    let mut balances = Vec::new();
    let mut steps = HashMap::<(usize, usize), i32>::default();
    for uses in edges().filter(|uses| topology.proper_faces(uses).all(is_framed)) {
        let mut balance = 0;
        for &used in uses {
            let Weight { count, group } = weights[used as usize / 3];
            let step = if topology.corners.ascends(used) { count } else { -count };
            *steps.entry((group as usize, balances.len())).or_default() += step;
            balance += step;
        }
        balances.push(balance);
    }
    if balances.iter().all(|&balance| balance == 0) {
        return;
    }
    let mut steps: Vec<_> = steps.into_iter().collect();
    steps.par_sort_unstable();
    let mut areas = vec![0.0; shell_count];
    (0..weights.len()).for_each(|face| areas[shell_of(face)] += mesh.triangles[face].area());
    let mut shells: Vec<_> =
        steps.chunk_by(|a, b| a.0.0 == b.0.0).map(|own| (own[0].0.0, own)).collect();
    shells.sort_by(|a, b| areas[a.0].total_cmp(&areas[b.0]));

    let mut is_left_out = vec![false; shell_count];
    for &(shell, own) in shells.iter().cycle().take(PASSES * shells.len()) {
        checkpoint();
        let gain = |&((_, edge), step): &((usize, usize), i32)| {
            i32::abs(balances[edge]) - i32::abs(balances[edge] - step)
        };
        let unseen = (non_manifold[shell] - own.len() as i32).max(0) + free[shell];
        if !is_left_out[shell] && own.iter().map(gain).sum::<i32>() > unseen {
            own.iter().for_each(|&((_, edge), step)| balances[edge] -= step);
            is_left_out[shell] = true;
        }
    }
    let left_out = weights.par_iter_mut().filter(|weight| is_left_out[weight.group as usize]);
    left_out.for_each(|weight| weight.count = 0);
}
