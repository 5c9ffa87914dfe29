//! Proposes poses by the votes of point pairs, after Drost, Ulrich, Navab and Ilic (2010).
//!
//! Two patches have a distance and three angles that no motion changes. Each pair of the scene
//! looks up the pairs of the model that are like it, and votes for the patch of the model that its
//! first one would be, and for the turn about that patch's normal.

use nearfield_core::geometry::{Motion, Vec3};
use rayon::prelude::*;

use super::patches::Patches;

/// The steps of a cosine from 0 to 1.
const STEPS: usize = 6;
/// The kinds of pair at each distance.
const KINDS: usize = (2 * STEPS + 1) * (STEPS + 1) * (STEPS + 1);
/// The longest pair, in cells.
const LONGEST: usize = 96;
/// The turns that are told apart.
const TURNS: usize = 32;
/// Pairs within a plane are all alike. Only so many of a kind are kept.
const MAX_ALIKE: usize = 512;
/// The patches of the scene that propose a pose, and the most partners of each.
const PROPOSERS: usize = 160;
const PARTNERS: usize = 1500;

/// The motion that takes a patch to the origin, and its normal onto z.
fn frame(centre: Vec3, normal: Vec3) -> Motion {
    let across = normal.perpendicular();
    let turn = Motion { rows: [across, normal.cross(across), normal], shift: Vec3::ZERO };
    Motion { shift: -turn.turn(centre), ..turn }
}

/// The angle of (x, y) in 256ths of a turn, to a fifth of one.
fn bearing(x: f64, y: f64) -> u8 {
    let ratio = x.abs().min(y.abs()) / x.abs().max(y.abs());
    let octant = ratio * (32.0 + 11.1 * (1.0 - ratio));
    let quadrant = if y.abs() > x.abs() { 64.0 - octant } else { octant };
    let half = if x < 0.0 { 128.0 - quadrant } else { quadrant };
    (half.copysign(y) + 256.5) as u32 as u8
}

/// The kind of the pair that a patch forms with that of a frame, and its bearing there. The kind
/// does not depend on the side of this patch's normal.
fn describe(frame: &Motion, centre: Vec3, normal: Vec3, cell: f64) -> Option<(usize, u8)> {
    let (offset, normal) = (frame.apply(centre), frame.turn(normal));
    let length = offset.length();
    let cells = Some((length / cell) as usize).filter(|cells| (1..LONGEST).contains(cells))?;
    let step = |cosine: f64| (cosine * STEPS as f64 + 0.5) as usize;
    let own = step(offset.z / length + 1.0);
    let (other, between) = (step(offset.dot(normal).abs() / length), step(normal.z.abs()));
    let kind = cells * KINDS + (own * (STEPS + 1) + other) * (STEPS + 1) + between;
    Some((kind, bearing(offset.x, offset.y)))
}

/// The model's pairs by kind: the first patch of each, and the bearing of the second.
fn table(model: &Patches, cell: f64) -> Vec<Vec<(u16, u8)>> {
    let of_patch = |first: usize| -> Vec<(u32, u8)> {
        let own = frame(model.centres[first], model.normals[first]);
        let others = model.centres.iter().zip(&model.normals);
        let pairs = others.filter_map(|(&centre, &normal)| describe(&own, centre, normal, cell));
        pairs.map(|(kind, bearing)| (kind as u32, bearing)).collect()
    };
    let pairs: Vec<_> = (0..model.len()).into_par_iter().map(of_patch).collect();
    let mut table = vec![Vec::new(); LONGEST * KINDS];
    for (pairs, first) in pairs.into_iter().zip(0..=u16::MAX) {
        pairs.into_iter().for_each(|(kind, bearing)| table[kind as usize].push((first, bearing)));
    }
    for alike in table.iter_mut().filter(|alike| alike.len() > MAX_ALIKE) {
        *alike = alike.iter().copied().step_by(alike.len().div_ceil(MAX_ALIKE)).collect();
    }
    table
}

/// Motions that take the model onto the scene. It runs on the current thread pool.
pub fn propose(model: &Patches, scene: &Patches, cell: f64) -> Vec<Motion> {
    let table = table(model, cell);
    let proposal = |(first, side): (usize, f64)| {
        let own = frame(scene.centres[first], scene.normals[first] * side);
        let mut votes = vec![[0u32; TURNS]; model.len()];
        let others =
            scene.centres.iter().zip(&scene.normals).step_by(scene.len().div_ceil(PARTNERS));
        for (kind, bearing) in
            others.filter_map(|(&centre, &normal)| describe(&own, centre, normal, cell))
        {
            for &(patch, its_bearing) in &table[kind] {
                votes[usize::from(patch)]
                    [usize::from(bearing.wrapping_sub(its_bearing)) * TURNS / 256] += 1;
            }
        }
        // A true turn may lie between two bins.
        let both = |at: usize| [at, at + 1].map(|turn| votes[at / TURNS][turn % TURNS]);
        let best = (0..model.len() * TURNS).max_by_key(|&at| both(at)[0] + both(at)[1])?;
        let ([here, next], patch) = (both(best).map(f64::from), best / TURNS);
        let turns = ((best % TURNS) as f64 + 0.4375 + next / (here + next)) / TURNS as f64;
        let (sine, cosine) = libm::sincos(std::f64::consts::TAU * turns);
        let rows = [Vec3::new(cosine, -sine, 0.0), Vec3::new(sine, cosine, 0.0), Vec3::AXES[2]];
        let turned = Motion { rows, shift: Vec3::ZERO }
            .after(&frame(model.centres[patch], model.normals[patch]));
        (here + next > 0.0).then(|| own.inverse().after(&turned))
    };
    // A larger scene needs more, as fewer of them lie on the model.
    let count = (PROPOSERS * scene.len() / model.len()).min(4 * PROPOSERS).min(scene.len());
    let proposers = (0..2 * count).into_par_iter();
    proposers
        .map(|at| (at / 2 * scene.len() / count, [1.0, -1.0][at % 2]))
        .filter_map(proposal)
        .collect()
}
