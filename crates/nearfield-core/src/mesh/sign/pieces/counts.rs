//! The multiplicity of each face, chosen to balance the non-manifold edges.

use foldhash::HashMap;

use crate::mesh::topology::{Topology, UnionFind};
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

/// A repeated face counts once, unless its copies belong to several bodies.
fn counted_once(mesh: Stitched<'_>, shell: &[u32], shell_count: usize) -> Vec<Weight> {
    let topology = mesh.topology;
    let turned = mesh.turned();
    let once = |face: usize| i32::from(topology.proper[face]) * if turned[face] { -1 } else { 1 };
    let faces = shell.par_iter().enumerate().with_checkpoints();
    let mut weights =
        collect_large(faces.map(|(face, &group)| Weight { count: once(face), group }));
    let mut copies = HashMap::<usize, i32>::default();
    let originals = topology.repeats().map(|repeat| repeat.original as usize);
    for face in originals.filter(|&face| topology.proper[face]) {
        *copies.entry(face).or_insert(1) += 1;
    }
    let Some(&some) = copies.values().next() else { return weights };
    let is_all_repeated = copies.values().all(|&own| own == some)
        && copies.len() == topology.proper.iter().filter(|&&proper| proper).count();
    if is_all_repeated {
        return weights;
    }
    // Copies that leave no edge open are of closed bodies. All count, so that each void stays in step
    // with its body.
    let has_copies = |uses| topology.proper_faces(uses).any(|face| copies.contains_key(&face));
    if topology.odd.iter().any(|uses| !topology.is_balanced(uses) && has_copies(uses)) {
        if topology.non_manifold_edges == 0 {
            return weights;
        }
        let is_needed = needed_copies(topology, &weights, &copies, shell_count);
        copies.retain(|&face, _| is_needed[face]);
    }
    copies.into_iter().for_each(|(face, copies)| weights[face].count *= copies);
    weights
}

/// The repeated faces whose copies help to balance the edges, as where two bodies share a face.
fn needed_copies(
    topology: &Topology,
    once: &[Weight],
    copies: &HashMap<usize, i32>,
    shell_count: usize,
) -> Vec<bool> {
    let repeated = |uses| topology.proper_faces(uses).filter(|face| copies.contains_key(face));
    let edges = || topology.odd.iter().filter(|&uses| repeated(uses).next().is_some());
    // Whether an edge is unbalanced if the copies of some faces count.
    let is_open = |uses: &[u32], counts_copies: &dyn Fn(usize) -> bool| {
        let step = |&used: &u32| {
            let face = used as usize / 3;
            let count =
                once[face].count * copies.get(&face).filter(|_| counts_copies(face)).unwrap_or(&1);
            if topology.corners.ascends(used) { count } else { -count }
        };
        i64::from(uses.iter().map(step).sum::<i32>() != 0)
    };
    let mut votes = vec![0; shell_count];
    for uses in edges().filter(|uses| uses.len() > 2) {
        let vote = is_open(uses, &|_| false) - is_open(uses, &|_| true);
        repeated(uses).for_each(|face| votes[once[face].group as usize] += vote);
    }
    let is_voted = |face: usize| votes[once[face].group as usize] > 0;

    // Among three bodies a shell may balance either way, and yet not with its neighbors' choices.
    // So the repeated faces that hang together also try to count all their copies at once.
    let clusters = UnionFind::new(once.len());
    for uses in edges() {
        repeated(uses).reduce(|first, other| (clusters.unite(first as u32, other as u32), first).1);
    }
    let mut gains = HashMap::<u32, i64>::default();
    for (uses, face) in edges().filter_map(|uses| Some((uses, repeated(uses).next()?))) {
        *gains.entry(clusters.root(face as u32)).or_default() +=
            is_open(uses, &is_voted) - is_open(uses, &|_| true);
    }
    let gains = |face: usize| gains.get(&clusters.root(face as u32)).is_some_and(|&gain| gain > 0);
    (0..once.len()).map(|face| is_voted(face) || gains(face)).collect()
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
