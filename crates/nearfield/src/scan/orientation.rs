//! Makes the normals of surfels agree, and turns them to the side from which they were seen.
//!
//! Smooth links join surfels into patches. Patches are then joined across creases, the best
//! supported first, by the reflection test of Xie, Wang, Hua, Qin and Kaufman (2003). What a model
//! or the file says decides the side of each joined part, and keeps a doubtful crease from
//! overruling it.

use foldhash::HashMap;
use nearfield_core::runtime::cancel::{Checkpoints, polled};
use nearfield_core::runtime::parallel::*;

use super::Hint;
use super::surfels::Surfels;
use crate::base::{Error, Vec3};

/// A crease with less support, counted in links, cannot turn a patch that lies wholly on the model.
const STRONG_CREASE: f64 = 3.0;
/// Hints are believed if this share of them agrees with the propagated normals.
pub const MIN_HINT_AGREEMENT: f64 = 0.9;
/// The rounds in which the patches of rooms hear their neighbours, and the score of a sure one.
const MAJORITY_ROUNDS: usize = 8;
const SURE_SCORE: f64 = 10.0;

/// Disjoint sets in which each member knows whether it is turned against its root.
pub struct Sets {
    parents: Vec<u32>,
    is_turned: Vec<bool>,
}

impl Sets {
    pub fn new(len: usize) -> Self {
        Self { parents: (0..len as u32).collect(), is_turned: vec![false; len] }
    }

    pub fn find(&mut self, mut member: usize) -> (usize, bool) {
        let mut is_turned = false;
        while self.parents[member] as usize != member {
            let parent = self.parents[member] as usize;
            self.is_turned[member] ^= self.is_turned[parent];
            self.parents[member] = self.parents[parent];
            is_turned ^= self.is_turned[member];
            member = self.parents[member] as usize;
        }
        (member, is_turned)
    }

    /// Some members, divided by their sets. Each group keeps their order; the groups have none.
    pub fn groups(
        mut self,
        members: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = Vec<usize>> {
        let mut groups = HashMap::<usize, Vec<usize>>::default();
        members.for_each(|own| groups.entry(self.find(own).0).or_default().push(own));
        groups.into_values()
    }

    /// The lower root stays.
    pub fn join(&mut self, a: usize, b: usize, are_opposed: bool) {
        let [(a, a_turned), (b, b_turned)] = [a, b].map(|member| self.find(member));
        if a != b {
            self.parents[a.max(b)] = a.min(b) as u32;
            self.is_turned[a.max(b)] = a_turned ^ b_turned ^ are_opposed;
        }
    }
}

/// What the model says of some surfels. Each count is of those whose normals it takes to point
/// outwards, less those whose normals point inwards.
#[derive(Clone, Copy, Default)]
pub struct Votes {
    /// They lie on a face, and can belong to no other.
    pub certain: i32,
    /// They lie on a face.
    pub on_face: i32,
    /// They are nearest to a face.
    pub nearest: i32,
}

impl Votes {
    fn plus(self, other: Self, is_turned: bool) -> Self {
        let sign = sign(is_turned) as i32;
        Self {
            certain: self.certain + sign * other.certain,
            on_face: self.on_face + sign * other.on_face,
            nearest: self.nearest + sign * other.nearest,
        }
    }

    /// The side that a crease cannot change for a part of this size, or zero.
    fn fixed(self, size: i32, is_strong: bool) -> i32 {
        match self {
            Self { certain, .. } if certain.abs() >= (size / 50).max(5) => certain.signum(),
            Self { on_face, .. } if !is_strong && on_face.abs() >= (size - size / 5).max(3) => {
                on_face.signum()
            }
            _ => 0,
        }
    }

    fn are_against(self) -> bool {
        let [certain, on_face, nearest] = [self.certain, self.on_face, self.nearest].map(i64::from);
        20 * certain + 3 * on_face + nearest < 0
    }
}

fn sign(is_turned: bool) -> f64 {
    if is_turned { -1.0 } else { 1.0 }
}

/// The smooth patches of some surfels.
pub struct Patches {
    /// For each surfel, the first of its patch.
    pub patch: Vec<u32>,
    /// For the first surfel of each patch, their number.
    pub sizes: Vec<i32>,
    /// The normals, which agree within each patch.
    pub normals: Vec<Vec3>,
    /// Two patches and the support for their normals' agreeing, which is negative if they do not.
    pub creases: Vec<([u32; 2], f64)>,
    is_furnished: bool,
}

impl Patches {
    pub fn new(surfels: &Surfels) -> Result<Self, Error> {
        // For each surfel, a bit for each neighbour: the smooth links, those among them whose normals
        // are opposed, and the rough links.
        let classify = |a: usize| {
            let (mut smooth, mut opposed, mut rough) = (0u16, 0u16, 0u16);
            for (place, &b) in surfels.neighbors[a].iter().enumerate() {
                let (b, bit) = (b as usize, 1 << place);
                if !surfels.is_linked(a, b) {
                    continue;
                }
                *(if surfels.is_smooth(a, b) { &mut smooth } else { &mut rough }) |= bit;
                opposed |= if surfels.normals[a].dot(surfels.normals[b]) < 0.0 { bit } else { 0 };
            }
            [smooth, opposed, rough]
        };
        let all = || (0..surfels.len()).into_par_iter().with_checkpoints().map(classify).collect();
        let links: Vec<[u16; 3]> = surfels.index.options().pool().run(all)?;
        let mut sets = Sets::new(surfels.len());
        let mut rough = Vec::new();
        for (a, [smooth, opposed, others]) in polled(links.into_iter().enumerate()) {
            for (place, &b) in surfels.neighbors[a].iter().enumerate() {
                if smooth >> place & 1 != 0 && sets.parents[a] != sets.parents[b as usize] {
                    sets.join(a, b as usize, opposed >> place & 1 != 0);
                } else if others >> place & 1 != 0 {
                    rough.push([a as u32, b]);
                }
            }
        }
        let mut sizes = vec![0; surfels.len()];
        let settled = (0..surfels.len()).map(|own| {
            let (root, is_turned) = sets.find(own);
            sizes[root] += 1;
            (root as u32, surfels.normals[own] * sign(is_turned))
        });
        let (patch, normals): (Vec<u32>, Vec<Vec3>) = settled.unzip();

        let mut sums = HashMap::<[u32; 2], [f64; 2]>::default();
        for [a, b] in polled(rough.into_iter()).map(|link| link.map(|end| end as usize)) {
            let are_planar = surfels.is_planar[a] && surfels.is_planar[b];
            let cosine = normals[a].dot(normals[b]);
            let chord = surfels.points[b] - surfels.points[a];
            let is_step = normals[a].dot(chord).abs() > 4.0 * surfels.noise + 0.2 * chord.length();
            // Two parallel layers may be a step as well as a wall.
            if patch[a] != patch[b] && !((are_planar || is_step) && cosine.abs() > 0.92) {
                let chord = chord.unit_or_zero();
                let support = cosine - 2.0 * normals[a].dot(chord) * normals[b].dot(chord);
                let support = if are_planar { support } else { 0.8 * support };
                let sum = sums.entry([patch[a].min(patch[b]), patch[a].max(patch[b])]).or_default();
                *sum = [sum[0] + support, sum[1] + support.abs()];
            }
        }
        let clear = sums.into_iter().filter(|(_, [net, all])| net.abs() > (0.5 * all).max(0.6));
        let mut creases: Vec<_> = clear.map(|(ends, [net, _])| (ends, net)).collect();
        creases.sort_unstable_by(|a, b| b.1.abs().total_cmp(&a.1.abs()).then(a.0.cmp(&b.0)));
        Ok(Self { patch, sizes, normals, creases, is_furnished: false })
    }

    /// Those of furnished rooms, which are oriented one by one. There a radiator may stand just
    /// where a wall's other side should be, and one false crease must not turn a whole room.
    pub fn furnished(self) -> Self {
        Self { is_furnished: true, ..self }
    }

    /// Unless it has hints, a patch goes with most of its creases and votes (iterated conditional
    /// modes; Besag, 1986). `sums` and `hinted` are for each patch, and `hints` for each surfel.
    fn by_majority(&self, sums: &[Votes], hinted: &[i32], hints: &[Hint]) -> Vec<Vec3> {
        let weight = |net: i32| f64::from(net.signum()) * f64::from(net.abs()).sqrt();
        let on_face = sums.iter().zip(hinted).filter(|own| *own.1 != 0);
        let (net, all) = on_face.fold((0.0, 0.0), |(net, all), (votes, hint)| {
            (net + f64::from(votes.on_face * hint.signum()), all + f64::from(votes.on_face.abs()))
        });
        let trusts_hints = net >= 0.5 * all;
        let own = |(votes, &hint): (&Votes, &i32)| match hint {
            hint if trusts_hints && hint != 0 => f64::from(hint) * f64::INFINITY,
            _ => weight(votes.on_face) + 0.01 * weight(votes.nearest),
        };
        let own: Vec<f64> = sums.iter().zip(hinted).map(own).collect();
        let mut scores = own.clone();
        for _ in 0..MAJORITY_ROUNDS {
            // A patch that is in doubt has less say, so two that meet do not swap for ever.
            let say = |patch: u32| (scores[patch as usize] / SURE_SCORE).clamp(-1.0, 1.0);
            let mut next = own.clone();
            for &([a, b], support) in polled(self.creases.iter()) {
                next[a as usize] += support * say(b);
                next[b as usize] += support * say(a);
            }
            scores = next.into_iter().zip(scores).map(|(new, old)| new.midpoint(old)).collect();
        }
        // In a sparse scan, a patch may run round a door onto its other side.
        let outward = |own: usize| match hints[own].direction().dot(self.normals[own]) {
            cosine if trusts_hints && cosine.abs() > 0.3 => self.normals[own] * cosine.signum(),
            _ => self.normals[own] * sign(scores[self.patch[own] as usize] < 0.0),
        };
        (0..self.patch.len()).map(outward).collect()
    }

    /// The normals that point outwards. `votes` and `hints` are for each surfel, and the votes are
    /// about [`Patches::normals`].
    pub fn oriented(&self, votes: &[Votes], hints: &[Hint]) -> Vec<Vec3> {
        let len = self.patch.len();
        let mut sums = vec![Votes::default(); len];
        let mut hinted = vec![0; len];
        let mut hint_count = 0;
        for (own, &patch) in self.patch.iter().enumerate() {
            let patch = patch as usize;
            sums[patch] = sums[patch].plus(votes[own], false);
            let cosine = hints[own].direction().dot(self.normals[own]);
            if cosine.abs() > 0.1 {
                hinted[patch] += cosine.signum() as i32;
                hint_count += 1;
            }
        }
        if self.is_furnished {
            return self.by_majority(&sums, &hinted, hints);
        }
        let (mut sets, mut sizes) = (Sets::new(len), self.sizes.clone());
        for &(ends, support) in polled(self.creases.iter()) {
            let [(a, a_turned), (b, b_turned)] = ends.map(|end| sets.find(end as usize));
            let are_opposed = a_turned ^ b_turned ^ (support < 0.0);
            let fixed = |root: usize| sums[root].fixed(sizes[root], support.abs() >= STRONG_CREASE);
            if a != b && fixed(a) * fixed(b) * sign(are_opposed) as i32 >= 0 {
                let [kept, other] = [a.min(b), a.max(b)];
                sums[kept] = sums[kept].plus(sums[other], are_opposed);
                sizes[kept] += sizes[other];
                sets.join(a, b, are_opposed);
            }
        }

        // Many programs write normals that point to either side, or all upwards.
        let mut net_hints = vec![0i32; len];
        for (patch, &net) in hinted.iter().enumerate() {
            let (root, is_turned) = sets.find(patch);
            net_hints[root] += net * sign(is_turned) as i32;
        }
        let net: f64 = net_hints.iter().map(|net| f64::from(net.abs())).sum();
        let trusts_hints = net >= (2.0 * MIN_HINT_AGREEMENT - 1.0) * f64::from(hint_count);
        let outward = |(&patch, &normal): (&u32, &Vec3)| {
            let (root, is_turned) = sets.find(patch as usize);
            match hinted[patch as usize] {
                net if trusts_hints && net != 0 => normal * sign(net < 0),
                _ => normal * sign(is_turned ^ sums[root].are_against()),
            }
        };
        self.patch.iter().zip(&self.normals).map(outward).collect()
    }
}
