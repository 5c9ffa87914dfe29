//! Joins the smooth patches of a scan into sheets whose normals agree, when no model helps.
//!
//! Small patches join first, so that all the evidence along a crease between two large ones has
//! been summed when they meet. A doubtful crease is left for [`visibility`](super::visibility).

use nearfield_core::runtime::parallel::*;

use super::orientation::{Patches, Sets};
use super::surfels::Surfels;
use crate::base::Vec3;

/// The share by which the evidence along a crease must lean one way.
const MIN_CLARITY: f64 = 0.4;
/// The least support that joins a sheet, for each surfel along a side of it.
const MIN_SUPPORT: f64 = 0.2;
/// What a surfel counts for that has a parallel layer right behind it.
const WALL_SUPPORT: f64 = 1.0;

pub struct Sheets {
    /// The number of each surfel's sheet.
    pub sheet: Vec<u32>,
    pub count: usize,
    /// They agree within each sheet.
    pub normals: Vec<Vec3>,
}

/// Two sheets, the support for their normals' agreeing, and all the evidence either way.
#[derive(Clone, Copy)]
struct Crease([u32; 2], f64, f64);

impl Sheets {
    pub fn new(surfels: &Surfels, patches: &Patches) -> Self {
        let len = surfels.len();
        let (mut sets, mut sizes) = (Sets::new(len), patches.sizes.clone());
        let walls = walls(surfels, patches);
        let creases = patches.creases.iter().copied().chain(walls);
        let mut creases: Vec<_> = creases.map(|(ends, net)| Crease(ends, net, net.abs())).collect();
        let mut max_size = 1;
        loop {
            creases = summed(creases, &mut sets);
            let smaller = |[a, b]: [u32; 2]| (sizes[a as usize], a).min((sizes[b as usize], b));
            let is_due = |&&Crease(ends, net, all): &&Crease| {
                let (size, _) = smaller(ends);
                let least = (MIN_CLARITY * all).max(MIN_SUPPORT * f64::from(size).sqrt());
                size <= max_size && net.abs() > least
            };
            let mut best: Vec<_> =
                creases.iter().filter(is_due).map(|&own| (smaller(own.0).1, own)).collect();
            best.par_sort_by(|a, b| a.0.cmp(&b.0).then(b.1.1.abs().total_cmp(&a.1.1.abs())));
            best.dedup_by_key(|own| own.0);
            if best.is_empty() && max_size as usize >= len {
                break;
            }
            for (_, Crease(ends, net, _)) in best {
                let [a, b] = ends.map(|end| sets.find(end as usize).0);
                sizes[a.min(b)] += if a == b { 0 } else { sizes[a.max(b)] };
                sets.join(ends[0] as usize, ends[1] as usize, net < 0.0);
            }
            max_size = max_size.saturating_mul(4);
        }

        let (mut numbers, mut count) = (vec![u32::MAX; len], 0);
        let settled = patches.patch.iter().zip(&patches.normals).map(|(&patch, &normal)| {
            let (root, is_turned) = sets.find(patch as usize);
            if numbers[root] == u32::MAX {
                numbers[root] = count;
                count += 1;
            }
            (numbers[root], if is_turned { -normal } else { normal })
        });
        let (sheet, normals) = settled.unzip();
        Self { sheet, normals, count: count as usize }
    }
}

/// One crease for each two sets that touch.
fn summed(mut creases: Vec<Crease>, sets: &mut Sets) -> Vec<Crease> {
    creases.retain_mut(|Crease(ends, net, _)| {
        let [(a, a_turned), (b, b_turned)] = ends.map(|end| sets.find(end as usize));
        *ends = [a.min(b) as u32, a.max(b) as u32];
        *net = if a_turned == b_turned { *net } else { -*net };
        a != b
    });
    creases.par_sort_by_key(|crease| crease.0);
    creases.dedup_by(|next, sum| {
        let is_same = next.0 == sum.0;
        if is_same {
            (sum.1, sum.2) = (sum.1 + next.1, sum.2 + next.2);
        }
        is_same
    });
    creases
}

/// Two layers that lie on each other are the sides of a wall, and so face away from each other.
fn walls(surfels: &Surfels, patches: &Patches) -> Vec<([u32; 2], f64)> {
    let Patches { patch, normals, .. } = patches;
    let of_surfel = |own: usize| {
        let is_behind = |&other: &usize| {
            let chord = surfels.points[other] - surfels.points[own];
            let height = normals[own].dot(chord).abs();
            patch[other] != patch[own]
                && surfels.is_planar[own]
                && surfels.is_planar[other]
                && normals[own].dot(normals[other]).abs() > 0.92
                && height > 4.0 * surfels.noise + 0.1 * chord.length()
                && chord.length_sq() - height * height < 0.16 * surfels.radii[own].powi(2)
        };
        let other = surfels.neighbors[own].iter().map(|&other| other as usize).find(is_behind)?;
        Some(([patch[own], patch[other]], -WALL_SUPPORT * normals[own].dot(normals[other])))
    };
    let found: Vec<_> = (0..surfels.len()).into_par_iter().map(of_surfel).collect();
    found.into_iter().flatten().collect()
}
