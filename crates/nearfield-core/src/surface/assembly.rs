//! Makes the record of each face, in one pass.

use bytemuck::Zeroable;
use fearless_simd::{Simd, dispatch};
use rayon::prelude::*;

use super::packs::Pack;
use super::{Face, flag};
use crate::cpu::SimdLevel;
use crate::geometry::lanes::LANES;
use crate::geometry::{Triangle, Vec3};
use crate::memory::{collect_large, large_zeroed};
use crate::points::Points;
use crate::stop::Stoppable;
use crate::topology::{NONE, Topology};

/// What adds up over the faces. Sums of fixed runs come out the same on any number of threads.
#[derive(Clone, Copy, Default)]
pub struct Sums {
    pub area: f64,
    /// Three times the volume of the cones from one point to the faces, signed and unsigned.
    pub volume: f64,
    pub cones: f64,
    pub degenerate: usize,
}

/// What a face adds to the pseudonormals of its vertices.
#[derive(Clone, Copy, Zeroable)]
pub struct Share {
    /// Zero unless the face is proper.
    pub angles: [f64; 3],
    pub normal: Vec3,
}

/// The faces, with all but the pseudonormals of their odd edges and the flags of a closed mesh.
pub struct Assembly {
    pub faces: Vec<Face>,
    /// Apart from the faces, so that far less memory is read at random.
    pub shares: Vec<Share>,
    pub sums: Sums,
}

struct Source<'a> {
    vertices: Points<'a>,
    faces: &'a [[u32; 3]],
    topology: &'a Topology,
    apex: Vec3,
}

impl Source<'_> {
    /// The faces from `first` on. Spare lanes repeat the last.
    #[inline(always)]
    fn pack<S: Simd>(
        &self,
        simd: S,
        first: usize,
        shares: &mut [Share],
        sums: &mut Sums,
    ) -> [Face; LANES] {
        let Topology { corners: welded, across, turned, copies, proper, on_boundary, .. } =
            self.topology;
        let id = |lane: usize| (first + lane).min(self.faces.len() - 1);
        let mut corners = [[Vec3::ZERO; 3]; LANES];
        for (lane, corners) in corners.iter_mut().enumerate() {
            for (corner, index) in corners.iter_mut().zip(self.faces[id(lane)]) {
                *corner = self.vertices.at(index as usize);
            }
        }
        let Pack { normals: [x, y, z], angles: [at_a, at_b, at_c], areas } =
            Pack::new(simd, &corners);
        std::array::from_fn(
            #[inline(always)]
            |lane| {
                let (id, normal) = (id(lane), Vec3::new(x[lane], y[lane], z[lane]));
                let (triangle, vertices) =
                    (Triangle { corners: corners[lane], normal }, welded.0[id]);
                let weight = if turned[id] { -(copies[id] as i32) } else { copies[id] as i32 };
                let flags = flag::TURNED * u32::from(turned[id]);
                let mut face =
                    Face { triangle, pseudonormals: [Face::OWN_NORMAL; 6], weight, flags };
                for (i, &partner) in across[3 * id..][..3].iter().enumerate() {
                    face.pseudonormals[i] = vertices[i];
                    face.flags |=
                        (flag::BOUNDARY * u32::from(on_boundary[vertices[i] as usize])) << i;
                    if partner != NONE {
                        face.pseudonormals[3 + i] = Face::NEIGHBOUR | (partner / 3);
                    }
                }
                let angles =
                    if proper[id] { [at_a[lane], at_b[lane], at_c[lane]] } else { [0.0; 3] };
                shares[lane] = Share { angles, normal: face.normal() };
                if id == first + lane {
                    let cone =
                        f64::from(weight) * areas[lane] * normal.dot(corners[lane][0] - self.apex);
                    let degenerate = usize::from(triangle.is_degenerate());
                    *sums = sums.plus(Sums {
                        area: areas[lane],
                        volume: cone,
                        cones: cone.abs(),
                        degenerate,
                    });
                }
                face
            },
        )
    }
}

impl Sums {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self {
            area: self.area + other.area,
            volume: self.volume + other.volume,
            cones: self.cones + other.cones,
            degenerate: self.degenerate + other.degenerate,
        }
    }
}

impl Assembly {
    pub fn new(vertices: Points<'_>, faces: &[[u32; 3]], topology: &Topology) -> Self {
        let apex = vertices.at(faces[faces.len() / 2][0] as usize);
        let (source, level) =
            (Source { vertices, faces, topology, apex }, SimdLevel::for_building());
        let packs = faces.len().div_ceil(LANES);
        let (mut shares, mut sums) = (large_zeroed(LANES * packs), vec![Sums::default(); packs]);
        let rooms = shares.par_chunks_mut(LANES).zip(&mut sums).enumerate().stoppable();
        let packs = collect_large(rooms.map(|(pack, (shares, sums))| {
            dispatch!(level, simd => source.pack(simd, pack * LANES, shares, sums))
        }));
        let mut all = packs.into_flattened();
        all.truncate(faces.len());
        let total = |some: &[Sums]| some.iter().copied().fold(Sums::default(), Sums::plus);
        let sums = total(&sums.chunks(512).map(total).collect::<Vec<_>>());
        Self { faces: all, shares, sums }
    }
}
