//! The broad phase for two leaves: float32 tests of one face against sixteen.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};

use crate::bvh::mesh::{Block, Column, LocalSpace, OrientedBox, RAY_MARGIN, WIDTH};
use crate::cpu::scores::{self, Positions};
use crate::cpu::set_bits;
use crate::geometry::Vec3;
use crate::mesh::{NONE, Stitched};
use crate::runtime::memory::prefetch;

/// The corners of a leaf's faces.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Corners {
    /// Relative to the leaf's anchor, by corner and axis.
    positions: [[Column; 3]; 3],
    vertices: [[u32; WIDTH]; 3],
    /// The largest of those coordinates.
    reach: f32,
    /// A bit for each face that takes part, and for each that is in a large fan.
    pub used: u32,
    pub in_fan: u32,
}

impl Corners {
    /// `role` gives `None` for a face that takes no part, and else whether it is in a large fan.
    pub fn new(
        mesh: Stitched<'_>,
        space: LocalSpace,
        leaf: &Block,
        role: impl Fn(usize) -> Option<bool>,
    ) -> Self {
        let mut corners = Self { vertices: [[NONE; _]; _], ..Self::default() };
        let vertices = &mesh.corners().0;
        let mut reach = 0f64;
        leaf.used_links().for_each(|face| prefetch(&mesh.triangles[face as usize]));
        for (lane, face) in leaf.used_links().map(|face| face as usize).enumerate() {
            let Some(is_in_fan) = role(face) else { continue };
            corners.used |= 1 << lane;
            corners.in_fan |= u32::from(is_in_fan) << lane;
            for (i, &corner) in mesh.triangles[face].corners.iter().enumerate() {
                let position = space.position(corner) - leaf.anchor.into();
                let [x, y, z] = &mut corners.positions[i];
                [x[lane], y[lane], z[lane]] = position.to_f32();
                corners.vertices[i][lane] = vertices[face][i];
                reach = reach.max(position.max_abs());
            }
        }
        Self { reach: reach as f32, ..corners }
    }
}

/// A leaf with all that is known of it.
#[derive(Clone, Copy)]
pub struct Leaf<'a> {
    pub block: &'a Block,
    pub corners: &'a Corners,
    pub bounds: &'a OrientedBox,
}

impl Leaf<'_> {
    /// The lanes whose faces may reach into another leaf's box.
    #[inline(always)]
    fn reaching<S: Simd>(self, simd: S, bounds: &OrientedBox, margin: f32) -> u32 {
        let (centre, mut gap) =
            (bounds.centre - self.block.anchor.into(), f32x16::splat(simd, 0.0));
        for (axis, half) in bounds.axes.into_iter().zip(bounds.half) {
            let ([x, y, z], middle) = (axis.to_f32(), axis.dot(centre) as f32);
            let mut along = [gap; 3];
            for (along, [xs, ys, zs]) in along.iter_mut().zip(&self.corners.positions) {
                let with_x = f32x16::load_array_ref(simd, xs).mul_add(x, -middle);
                let with_y = f32x16::load_array_ref(simd, ys).mul_add(y, with_x);
                *along = f32x16::load_array_ref(simd, zs).mul_add(z, with_y);
            }
            let [a, b, c] = along;
            gap = gap.max(a.min(b).min(c).max(-a.max(b).max(c)) - half as f32);
        }
        gap.simd_le(margin).to_bitmask() as u32 & self.corners.used
    }

    /// The lanes that share no vertex with a face of another leaf, and that neither their planes nor
    /// their edges keep apart from it. `shift` leads from this anchor to the other.
    #[inline(always)]
    fn not_apart<S: Simd>(
        self,
        simd: S,
        other: &Corners,
        lane: usize,
        shift: [f32; 3],
        margin: f32,
    ) -> u32 {
        let zero = f32x16::splat(simd, 0.0);
        let (mut corners, mut shares): ([Positions<S>; 3], _) = ([[zero; 3]; 3], zero.simd_ne(0.0));
        for (i, corner) in corners.iter_mut().enumerate() {
            let [x, y, z] = &other.positions[i];
            let position = [x[lane] + shift[0], y[lane] + shift[1], z[lane] + shift[2]];
            *corner = scores::in_frames(simd, self.block, position);
            for vertices in &self.corners.vertices {
                shares |= u32x16::load_array_ref(simd, vertices).simd_eq(other.vertices[i][lane]);
            }
        }
        let ([a, b, c], [left, right, height]) = (corners, &self.block.shape);
        let off_plane = a[2].min(b[2]).min(c[2]).max(-a[2].max(b[2]).max(c[2]));
        let mut is_apart = off_plane.max(-a[1].max(b[1]).max(c[1])).simd_gt(margin);
        let height = f32x16::load_array_ref(simd, height);
        for (width, rise) in [(left, -height), (right, height)] {
            let width = f32x16::load_array_ref(simd, width);
            let beyond = (a[0].mul_add(rise, a[1] * width))
                .min(b[0].mul_add(rise, b[1] * width))
                .min(c[0].mul_add(rise, c[1] * width));
            is_apart |= beyond.simd_gt(width.mul_add(height, (width + height) * margin));
        }
        !(is_apart | shares).to_bitmask() as u32 & self.corners.used
    }
}

/// Calls `found` with each pair of faces, one of each leaf, that share no vertex and may touch,
/// unless both are in large fans. A leaf may be paired with itself.
#[inline(always)]
pub fn candidates<S: Simd>(simd: S, own: Leaf<'_>, other: Leaf<'_>, found: &impl Fn(u32, u32)) {
    let shift = Vec3::from(own.block.anchor) - other.block.anchor.into();
    let reach = shift.max_abs() as f32 + own.corners.reach + other.corners.reach;
    let margin = 4.0 * RAY_MARGIN * reach + own.block.slack + other.block.slack;
    let is_same = std::ptr::eq(own.block, other.block);
    let (own_lanes, other_lanes) = match is_same {
        true => (own.corners.used, own.corners.used),
        false => {
            (own.reaching(simd, other.bounds, margin), other.reaching(simd, own.bounds, margin))
        }
    };
    // For each face of the other leaf the faces of this one that it may touch, once that is needed.
    let (mut seen_from_own, mut is_known) = ([0; WIDTH], 0u32);
    for lane in set_bits(if other_lanes == 0 { 0 } else { own_lanes }).map(|lane| lane % WIDTH) {
        let in_fan = if own.corners.in_fan >> lane & 1 != 0 { other.corners.in_fan } else { 0 };
        let wanted = other_lanes & !in_fan & if is_same { !1 << lane } else { !0 };
        if wanted == 0 {
            continue;
        }
        let left = wanted & other.not_apart(simd, own.corners, lane, shift.to_f32(), margin);
        for theirs in set_bits(left).map(|lane| lane % WIDTH) {
            if is_known >> theirs & 1 == 0 {
                is_known |= 1 << theirs;
                seen_from_own[theirs] =
                    own.not_apart(simd, other.corners, theirs, (-shift).to_f32(), margin);
            }
            if seen_from_own[theirs] >> lane & 1 != 0 {
                found(own.block.links[lane], other.block.links[theirs]);
            }
        }
    }
}
