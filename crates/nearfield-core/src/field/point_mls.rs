//! The moving-least-squares (MLS) field of oriented points, on the blocks of a grid that they reach.
//! point_mls.cu repeats it. Lengths are in cells.
//!
//! The value is a weighted mean of the heights above the points' planes (Kolluri, 2005). Each plane
//! is turned halfway to the mean normal, which makes it right on a sphere to second order. Points
//! beyond a crease, and those on the far side of a wall, are averaged apart. Their solids are then
//! intersected or united, which keeps the crease sharp and the wall thin.

use bytemuck::{Pod, Zeroable};

use super::grid::indices;
use super::marching_cubes::sparse::{BLOCK_LEN, BLOCK_SIDE, Blocks};
use crate::cpu::SimdLevel;
use crate::geometry::Vec3;
use crate::runtime::prelude::*;

/// A normal with a lower cosine to that of the heaviest splat is beyond a crease.
pub const CREASE_COSINE: f64 = 0.4;
/// With a lower one it faces the other way.
pub const OPPOSED_COSINE: f64 = -0.5;
/// No two normals form a crease if each has at least this cosine to one direction.
const AGREEING_COSINE: f64 = 0.84;
/// Another side is ignored if it has less than this share of the near side's weight.
pub const MIN_FAR_WEIGHT: f64 = 0.002;
/// A thinner wall is made this thick, as marching cubes would leave holes in it.
pub const MIN_WALL: f64 = 1.5;

/// A point whose weight falls to zero on an ellipsoid about its normal. The layout is that of
/// `Splat` in point_mls.cu.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Splat {
    pub centre: Vec3,
    pub normal: Vec3,
    pub weight: f64,
    pub per_radius_sq: f64,
    /// What the square of a height counts more than that of a distance along the plane.
    pub per_height_sq: f64,
}

/// The weighted sums of 1, the normal, the centre, and the product of those two.
type Sums = [f64; 8];

impl Splat {
    /// It reaches `radius` along its plane, and `height`, which is no more, along its unit normal.
    /// The ellipsoid must lie at positive coordinates.
    pub fn new(centre: Vec3, normal: Vec3, weight: f64, radius: f64, height: f64) -> Self {
        let per_radius_sq = 1.0 / (radius * radius);
        let per_height_sq = 1.0 / (height * height) - per_radius_sq;
        Self { centre, normal, weight, per_radius_sq, per_height_sq }
    }

    fn height_sq(&self) -> f64 {
        1.0 / (self.per_height_sq + self.per_radius_sq)
    }

    /// The first sample of the box around the ellipsoid, and the end of its samples.
    #[inline(always)]
    fn samples(&self) -> [[u32; 3]; 2] {
        let (radius_sq, height_sq) = (1.0 / self.per_radius_sq, self.height_sq());
        let reach = |part: f64| 1.0001 * (radius_sq + (height_sq - radius_sq) * part * part).sqrt();
        let reach = Vec3::from(self.normal.to_array().map(reach));
        [self.centre - reach, self.centre + reach].map(|at| at.to_array().map(|at| at as u32 + 1))
    }

    fn blocks(&self) -> impl Iterator<Item = [u32; 3]> {
        let [first, end] = self.samples();
        let half = 0.5 * f64::from(BLOCK_SIDE - 1);
        let Vec3 { x, y, z } = self.normal;
        let reach = 1.0001 * (self.height_sq().sqrt() + half * (x.abs() + y.abs() + z.abs()));
        let all = indices(first.map(|at| at / BLOCK_SIDE), end.map(|at| at.div_ceil(BLOCK_SIDE)));
        all.filter(move |&block| {
            let middle = corner_of(block) + Vec3::new(half, half, half);
            self.normal.dot(middle - self.centre).abs() <= reach
        })
    }

    /// Relative to a block's first sample, where the sums lose least to rounding.
    #[inline(always)]
    fn within(&self, block: [u32; 3]) -> Self {
        Self { centre: self.centre - corner_of(block), ..*self }
    }

    #[inline(always)]
    fn weight_at(&self, place: Vec3) -> f64 {
        let offset = place - self.centre;
        let height = offset.dot(self.normal);
        let rest =
            1.0 - (offset.length_sq() * self.per_radius_sq + height * height * self.per_height_sq);
        let rest = if rest > 0.0 { rest } else { 0.0 };
        self.weight * ((rest * rest) * (rest * rest))
    }

    #[inline(always)]
    fn terms(&self) -> Sums {
        let Self { centre, normal, .. } = *self;
        [1.0, normal.x, normal.y, normal.z, centre.x, centre.y, centre.z, normal.dot(centre)]
    }

    /// Calls `visit` with the number and the weight of each sample of a block that it reaches.
    #[inline(always)]
    fn each_sample(&self, block: [u32; 3], mut visit: impl FnMut(usize, f64)) {
        let clip = |at: [u32; 3]| {
            [0, 1, 2].map(|axis| at[axis].saturating_sub(block[axis] * BLOCK_SIDE).min(BLOCK_SIDE))
        };
        let [first, end] = self.samples().map(clip);
        let local = self.within(block);
        for i in first[0]..end[0] {
            for j in first[1]..end[1] {
                let mut weights = [0.0; BLOCK_SIDE as usize];
                for (weight, k) in weights.iter_mut().zip(0..BLOCK_SIDE) {
                    *weight = local.weight_at(Vec3::new(i.into(), j.into(), k.into()));
                }
                let row = ((i * BLOCK_SIDE + j) * BLOCK_SIDE) as usize;
                for k in first[2] as usize..end[2] as usize {
                    visit((row + k) % BLOCK_LEN, weights[k % weights.len()]);
                }
            }
        }
    }
}

#[inline(always)]
fn corner_of(block: [u32; 3]) -> Vec3 {
    block.map(|at| f64::from(at * BLOCK_SIDE)).into()
}

#[inline(always)]
fn place_of(sample: usize) -> Vec3 {
    let side = BLOCK_SIDE as usize;
    [sample / (side * side), sample / side % side, sample % side].map(|at| at as f64).into()
}

#[inline(always)]
fn add(sums: &mut Sums, terms: &Sums, weight: f64) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += term * weight;
    }
}

/// The place among a sample's sums of a normal with this cosine to the heaviest.
#[inline(always)]
fn group_of(cosine: f64) -> usize {
    usize::from(cosine < CREASE_COSINE) + usize::from(cosine < OPPOSED_COSINE)
}

/// The fit to the splats that face one way.
struct Side {
    value: f64,
    normal: Vec3,
    centroid: Vec3,
}

impl Side {
    #[inline(always)]
    fn new(&[weight, nx, ny, nz, x, y, z, product]: &Sums, place: Vec3) -> Self {
        let (normals, per_weight) = (Vec3::new(nx, ny, nz), 1.0 / weight);
        let (normal, centroid) = (normals.unit_or_zero(), Vec3::new(x, y, z) * per_weight);
        let mean_height = (place.dot(normals) - product) * per_weight;
        Self { value: 0.5 * (mean_height + normal.dot(place - centroid)), normal, centroid }
    }

    /// How far each of two sides lies behind the other, the lesser first.
    #[inline(always)]
    fn depths(&self, other: &Self) -> [f64; 2] {
        let between = self.centroid - other.centroid;
        let (first, second) = (self.normal.dot(between), -other.normal.dot(between));
        [first.min(second), first.max(second)]
    }
}

/// Splats, sorted into the blocks that they reach.
pub struct PointMls {
    /// In the order in which they are summed.
    pub splats: Vec<Splat>,
    /// In rising order.
    pub blocks: Vec<[u32; 3]>,
    /// Where each block's splats start among the `members`, and then where the last end.
    pub starts: Vec<u64>,
    /// Places among the splats.
    pub members: Vec<u32>,
    /// Two sides that are nearer than this are one surface, of which some normals are wrong.
    pub min_gap: f64,
}

impl PointMls {
    /// On the current thread pool.
    pub fn new(splats: Vec<Splat>, min_gap: f64) -> Self {
        const PART: usize = 1 << 12;
        let of_part = |(part, splats): (usize, &[Splat])| {
            let mut pairs = Vec::new();
            for (splat, number) in splats.iter().zip((part * PART) as u32..) {
                let packed = |[i, j, k]: [u32; 3]| {
                    [i, j, k, number].into_iter().fold(0, |key, at| key << 32 | u128::from(at))
                };
                splat.blocks().for_each(|block| pairs.push(packed(block)));
            }
            pairs.sort_unstable();
            pairs
        };
        let parts: Vec<_> =
            splats.par_chunks(PART).enumerate().with_checkpoints().map(of_part).collect();
        let mut runs: Vec<&[u128]> =
            parts.iter().flat_map(|pairs| pairs.chunk_by(|a, b| a >> 32 == b >> 32)).collect();
        runs.par_sort_unstable_by_key(|run| run[0]);
        let (mut blocks, mut starts) = (Vec::new(), Vec::new());
        let mut members = large_vec(parts.iter().map(Vec::len).sum());
        for run in runs {
            let block = [96, 64, 32].map(|shift| (run[0] >> shift) as u32);
            if blocks.last() != Some(&block) {
                blocks.push(block);
                starts.push(members.len() as u64);
            }
            members.extend(run.iter().map(|&pair| pair as u32));
        }
        starts.push(members.len() as u64);
        Self { splats, blocks, starts, members, min_gap }
    }

    fn splats_of(&self, block: usize) -> impl Iterator<Item = &Splat> + Clone {
        let members = &self.members[self.starts[block] as usize..self.starts[block + 1] as usize];
        members.iter().map(|&member| &self.splats[member as usize])
    }

    /// NaN where no splat reaches.
    #[inline(always)]
    fn value(&self, [near, beside, far]: [&Sums; 3], place: Vec3) -> f64 {
        if near[0] == 0.0 {
            return f64::NAN;
        }
        let mut own = Side::new(near, place);
        if beside[0] >= MIN_FAR_WEIGHT * near[0] {
            let other = Side::new(beside, place);
            own.value = match own.depths(&other) {
                [least, _] if least > self.min_gap => own.value.max(other.value),
                [_, most] if most < -self.min_gap => own.value.min(other.value),
                _ => Side::new(&std::array::from_fn(|at| near[at] + beside[at]), place).value,
            };
        }
        if far[0] < MIN_FAR_WEIGHT * near[0] {
            return own.value;
        }
        let other = Side::new(far, place);
        match own.depths(&other) {
            [least, most] if least > self.min_gap => {
                own.value.max(other.value) - 0.5 * (MIN_WALL - most).max(0.0)
            }
            [_, most] if most < -self.min_gap => own.value.min(other.value),
            _ if near[0] >= far[0] => own.value,
            _ => other.value,
        }
    }

    /// The values of all blocks, on the current thread pool.
    pub fn sample(&self, simd: SimdLevel) -> Blocks {
        self.fill(|block, values| dispatch!(simd.level, _ => self.scatter(block, values)))
    }

    /// The same by the definition: each sample against every splat.
    pub fn sample_by_brute_force(&self) -> Blocks {
        self.fill(|block, values| {
            let splats = self.splats.iter().map(|splat| splat.within(self.blocks[block]));
            let splats: Vec<_> = splats.collect();
            for (sample, value) in values.iter_mut().enumerate() {
                let place = place_of(sample);
                let weighed = splats.iter().map(|splat| (splat.weight_at(place), splat));
                let weighed: Vec<_> = weighed.filter(|pair| pair.0 > 0.0).collect();
                let heaviest = weighed.iter().reduce(|a, b| if b.0 > a.0 { b } else { a });
                let facing = heaviest.map_or(Vec3::ZERO, |pair| pair.1.normal);
                let mut sums = [[0.0; 8]; 3];
                for (weight, splat) in weighed {
                    add(&mut sums[group_of(splat.normal.dot(facing))], &splat.terms(), weight);
                }
                *value = self.value(sums.each_ref(), place);
            }
        })
    }

    fn fill(&self, work: impl Fn(usize, &mut [f64]) + Sync) -> Blocks {
        let mut values = large_zeroed(self.blocks.len() * BLOCK_LEN);
        let blocks = values.par_chunks_mut(BLOCK_LEN).enumerate().with_max_len(64);
        blocks.with_checkpoints().for_each(|(block, values)| work(block, values));
        Blocks { places: self.blocks.clone(), values }
    }

    /// Each splat adds itself to its own samples, which are few of the block's.
    #[inline(always)]
    fn scatter(&self, number: usize, values: &mut [f64]) {
        let (block, splats) = (self.blocks[number], self.splats_of(number));
        let mean = splats.clone().fold(Vec3::ZERO, |sum, splat| sum + splat.normal).unit_or_zero();
        if splats.clone().all(|splat| splat.normal.dot(mean) >= AGREEING_COSINE) {
            let mut near = [[0.0; 8]; BLOCK_LEN];
            for splat in splats {
                let terms = splat.within(block).terms();
                splat.each_sample(block, |sample, weight| add(&mut near[sample], &terms, weight));
            }
            for (sample, value) in values.iter_mut().enumerate() {
                *value = self.value([&near[sample], &[0.0; 8], &[0.0; 8]], place_of(sample));
            }
            return;
        }
        let mut heaviest = [(0.0, &Vec3::ZERO); BLOCK_LEN];
        for splat in splats.clone() {
            splat.each_sample(block, |sample, weight| {
                let best = &mut heaviest[sample];
                let own = (weight, &splat.normal);
                *best = std::hint::select_unpredictable(weight > best.0, own, *best);
            });
        }
        let mut sums = vec![[[0.0; 8]; 3]; BLOCK_LEN];
        for splat in splats {
            let terms = splat.within(block).terms();
            splat.each_sample(block, |sample, weight| {
                let group = group_of(splat.normal.dot(*heaviest[sample].1));
                add(&mut sums[sample][group], &terms, weight);
            });
        }
        for (sample, value) in values.iter_mut().enumerate() {
            *value = self.value(sums[sample].each_ref(), place_of(sample));
        }
    }
}
