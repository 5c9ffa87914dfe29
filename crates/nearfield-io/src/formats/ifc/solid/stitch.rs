//! Makes loose triangles a closed, outward shell, as far as they allow.

use foldhash::HashMap;
use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::runtime::{cancel, shortage};

use super::bvh::{Bvh, overlap};
use super::{Shell, area_vector, edges};

/// The widths in metres of the cracks that are closed, one after another.
const CRACKS: [f64; 3] = [1e-7, 2e-6, 3e-5];
/// The most corners of a crack that is filled with triangles.
const MAX_CRACK_CORNERS: usize = 256;

/// An edge of a face: its two vertices in rising order, the face, and whether the face runs that way.
type Side = ([u32; 2], u32, bool);

impl Shell {
    /// Welds and orients what a file gives as one shell. True if that is closed.
    pub(in super::super) fn mend(&mut self, per_metre: f64) -> bool {
        self.weld();
        let mut is_closed = self.open_edges().is_empty();
        if !is_closed {
            self.make_consistent();
            is_closed = self.close_cracks(per_metre);
        }
        if !is_closed && self.make_consistent() {
            is_closed = self.close_cracks(per_metre);
        }
        self.turn_outwards(is_closed);
        is_closed
    }

    /// Joins equal vertices, and drops those that no face uses.
    pub(super) fn weld(&mut self) {
        // It covers the steps that follow a weld too.
        shortage::require(160 * self.faces.len(), format_args!("the edges of a solid"));
        let mut numbers = HashMap::default();
        numbers.reserve(self.vertices.len().min(self.faces.len()));
        let mut vertices = Vec::new();
        for corner in self.faces.as_flattened_mut() {
            let vertex = self.vertices[*corner as usize] + Vec3::ZERO;
            *corner = *numbers.entry(vertex.to_array().map(f64::to_bits)).or_insert_with(|| {
                vertices.push(vertex);
                vertices.len() as u32 - 1
            });
        }
        self.vertices = vertices;
        self.drop_collapsed();
    }

    fn drop_collapsed(&mut self) {
        self.faces.retain(|[a, b, c]| a != b && b != c && c != a);
    }

    fn sides(&self) -> Vec<Side> {
        let mut sides = Vec::with_capacity(3 * self.faces.len());
        for (number, face) in self.faces.iter().enumerate() {
            sides.extend(edges(face).map(|[a, b]| ([a.min(b), a.max(b)], number as u32, a < b)));
        }
        sides.sort_unstable();
        sides
    }

    /// The directed edges that no opposite edge cancels.
    pub(in super::super) fn open_edges(&self) -> Vec<[u32; 2]> {
        let mut open = Vec::new();
        for shared in self.sides().chunk_by(|a, b| a.0 == b.0) {
            let rising = shared.iter().filter(|side| side.2).count();
            let (falling, [low, high]) = (shared.len() - rising, shared[0].0);
            let edge = if rising > falling { [low, high] } else { [high, low] };
            open.extend(std::iter::repeat_n(edge, rising.abs_diff(falling)));
        }
        open
    }

    /// Closes cracks and T-junctions. True if no edge stays open.
    pub(super) fn close_cracks(&mut self, per_metre: f64) -> bool {
        let mut open = self.open_edges();
        let was_closed = open.is_empty();
        for width in CRACKS.map(|width| width * per_metre) {
            for step in [Self::merge_near, Self::split_at_junctions, Self::fill_slits] {
                if !open.is_empty() && step(self, &open, width) {
                    cancel::checkpoint();
                    self.drop_collapsed();
                    open = self.open_edges();
                }
            }
        }
        if !was_closed {
            self.weld();
        }
        open.is_empty()
    }

    /// The vertices of these edges, and a BVH over them.
    fn index_ends(&self, open: &[[u32; 2]]) -> (Vec<u32>, Bvh) {
        let mut ends = open.as_flattened().to_vec();
        ends.sort_unstable();
        ends.dedup();
        let boxes: Vec<Bounds> =
            ends.iter().map(|&end| Bounds::around([self.vertices[end as usize]])).collect();
        (ends, Bvh::new(&boxes))
    }

    fn merge_near(&mut self, open: &[[u32; 2]], width: f64) -> bool {
        let (ends, bvh) = self.index_ends(open);
        let mut merged = HashMap::default();
        for &end in &ends {
            if !merged.contains_key(&end) {
                let near = bvh.near(Bounds::around([self.vertices[end as usize]]), width);
                for other in near.map(|at| ends[at]).filter(|&other| other > end) {
                    merged.entry(other).or_insert(end);
                }
            }
        }
        for corner in self.faces.as_flattened_mut() {
            *corner = merged.get(corner).copied().unwrap_or(*corner);
        }
        !merged.is_empty()
    }

    fn split_at_junctions(&mut self, open: &[[u32; 2]], width: f64) -> bool {
        let (ends, bvh) = self.index_ends(open);
        let mut chains: HashMap<[u32; 2], Vec<u32>> = HashMap::default();
        for edge in open {
            // Both directions get one chain, so that edges that cancel still do.
            let edge = [edge[0].min(edge[1]), edge[0].max(edge[1])];
            let [from, to] = edge.map(|end| self.vertices[end as usize]);
            let along = (to - from).unit_or_zero();
            let station = |end: u32| (self.vertices[end as usize] - from).dot(along);
            let is_on_edge = |&end: &u32| {
                let off = (self.vertices[end as usize] - from).cross(along).length_sq();
                off <= width * width && station(end) > 0.0 && station(end) < station(edge[1])
            };
            let near = bvh.near(Bounds::around([from, to]), width).map(|at| ends[at]);
            let mut chain: Vec<u32> = near.filter(is_on_edge).collect();
            if !chain.is_empty() {
                chain.sort_by(|&a, &b| station(a).total_cmp(&station(b)));
                chain.insert(0, edge[0]);
                chain.push(edge[1]);
                chains.insert([edge[1], edge[0]], chain.iter().rev().copied().collect());
                chains.insert(edge, chain);
            }
        }
        if chains.is_empty() {
            return false;
        }
        let mut pending = Vec::new();
        for face in std::mem::take(&mut self.faces) {
            // With each face go those of its edges that are still whole edges of the first.
            pending.push((face, [true; 3]));
            while let Some((face, is_whole)) = pending.pop() {
                let chain = |at: usize| chains.get(&[face[at], face[(at + 1) % 3]]);
                let found = (0..3).filter(|&at| is_whole[at]).find_map(|at| Some((at, chain(at)?)));
                let Some((at, chain)) = found else {
                    self.faces.push(face);
                    continue;
                };
                for (step, link) in chain.windows(2).enumerate() {
                    let next = step + 2 == chain.len() && is_whole[(at + 1) % 3];
                    let previous = step == 0 && is_whole[(at + 2) % 3];
                    pending.push(([link[0], link[1], face[(at + 2) % 3]], [false, next, previous]));
                }
            }
        }
        true
    }

    /// Fills the holes that triangles no higher than `width` can fill.
    fn fill_slits(&mut self, open: &[[u32; 2]], width: f64) -> bool {
        let earlier = self.faces.len();
        let mut onward: HashMap<u32, Vec<u32>> = HashMap::default();
        open.iter().for_each(|&[from, to]| onward.entry(from).or_default().push(to));
        for &[start, _] in open {
            let mut path = vec![start];
            let mut positions = HashMap::from_iter([(start, 0)]);
            while let Some(next) = onward.get_mut(&path[path.len() - 1]).and_then(Vec::pop) {
                if let Some(&position) = positions.get(&next) {
                    let ring = path.split_off(position);
                    ring.iter().for_each(|corner| _ = positions.remove(corner));
                    let filling = self.slit_filling(ring, 2.0 * width);
                    self.faces.extend(filling.into_iter().flatten());
                }
                positions.insert(next, path.len());
                path.push(next);
            }
        }
        self.faces.len() > earlier
    }

    fn slit_filling(&self, mut ring: Vec<u32>, width: f64) -> Option<Vec<[u32; 3]>> {
        let mut filling = Vec::new();
        while (3..=MAX_CRACK_CORNERS).contains(&ring.len()) {
            let ear = |at: usize| [at + 1, at, at + ring.len() - 1].map(|it| ring[it % ring.len()]);
            let height = |at: usize| thickness(&self.corners(ear(at)));
            let at = (0..ring.len()).min_by(|&a, &b| height(a).total_cmp(&height(b)))?;
            if height(at) > width {
                return None;
            }
            filling.push(ear(at));
            ring.remove(at);
        }
        Some(filling)
    }

    /// Drops the pairs of faces that have the same corners and opposite directions.
    pub(super) fn cancel_opposites(&mut self) {
        let key = |face: &[u32; 3]| {
            let mut sorted = *face;
            sorted.sort_unstable();
            (sorted, if edges(face).filter(|[a, b]| a < b).count() == 2 { 1 } else { -1 })
        };
        let mut surplus: HashMap<[u32; 3], i32> = HashMap::default();
        self.faces.iter().map(key).for_each(|(it, sign)| *surplus.entry(it).or_default() += sign);
        self.faces.retain(|face| {
            let (corners, sign) = key(face);
            surplus
                .get_mut(&corners)
                .filter(|left| **left * sign > 0)
                .map(|left| *left -= sign)
                .is_some()
        });
        self.weld();
    }

    /// The sets of faces that edges of exactly two faces connect. With each face goes whether it
    /// runs against the first of its set.
    fn patches(&self) -> Vec<Vec<(u32, bool)>> {
        let mut neighbours = vec![[None; 3]; self.faces.len()];
        for shared in self.sides().chunk_by(|a, b| a.0 == b.0) {
            if let [a, b] = shared {
                for (own, other) in [(a.1, b.1), (b.1, a.1)] {
                    let free = neighbours[own as usize].iter_mut().find(|slot| slot.is_none());
                    free.into_iter().for_each(|slot| *slot = Some((other, a.2 == b.2)));
                }
            }
        }
        let mut is_seen = vec![false; self.faces.len()];
        let mut patches = Vec::new();
        for seed in 0..self.faces.len() {
            if std::mem::replace(&mut is_seen[seed], true) {
                continue;
            }
            let mut patch = vec![(seed as u32, false)];
            let mut done = 0;
            while let Some(&(face, is_against)) = patch.get(done) {
                for &(other, disagrees) in neighbours[face as usize].iter().flatten() {
                    if !std::mem::replace(&mut is_seen[other as usize], true) {
                        patch.push((other, is_against != disagrees));
                    }
                }
                done += 1;
            }
            patches.push(patch);
        }
        patches
    }

    /// Turns the faces that run against most of their patch. True if there were any.
    fn make_consistent(&mut self) -> bool {
        let mut has_turned = false;
        for patch in self.patches() {
            let is_majority = 2 * patch.iter().filter(|face| face.1).count() > patch.len();
            for &(face, _) in patch.iter().filter(|face| face.1 != is_majority) {
                self.faces[face as usize].swap(1, 2);
                has_turned = true;
            }
        }
        has_turned
    }

    /// Turns a shell that is inside out, and those closed pieces of it that are and lie in no other.
    fn turn_outwards(&mut self, is_closed: bool) {
        let areas = self.faces.iter().map(|&face| area_vector(&self.corners(face)));
        let (net, total) =
            areas.fold((Vec3::ZERO, 0.0), |sum, it| (sum.0 + it, sum.1 + it.length()));
        // A sheet has no inside, and keeps the side that the file gives it.
        if !is_closed && net.length() > 0.02 * total {
            return;
        }
        if self.volume_of(&self.faces) < 0.0 {
            self.flip();
        }
        // Two closed pieces need eight faces.
        let patches = if is_closed && self.faces.len() >= 8 { self.patches() } else { Vec::new() };
        if patches.len() < 2 {
            return;
        }
        let pieces = patches.iter().map(|patch| {
            let faces = patch.iter().map(|face| self.faces[face.0 as usize]).collect();
            Self { vertices: Vec::new(), faces }
        });
        let pieces: Vec<Self> = pieces.collect();
        let around =
            |piece: &Self| Bounds::around(piece.faces.iter().flat_map(|&it| self.corners(it)));
        let boxes: Vec<Bounds> = pieces.iter().map(around).collect();
        let bvh = Bvh::new(&boxes);
        for (at, piece) in pieces.iter().enumerate() {
            let holds = |outer: &Bounds| {
                [boxes[at].min, boxes[at].max]
                    .iter()
                    .all(|&it| overlap(outer, &Bounds::around([it])))
            };
            if self.volume_of(&piece.faces) < 0.0
                && bvh.find(holds).all(|other| other == at)
                && piece.open_edges().is_empty()
            {
                patches[at].iter().for_each(|face| self.faces[face.0 as usize].swap(1, 2));
            }
        }
    }
}

/// A triangle's height over its longest edge.
pub(super) fn thickness(triangle: &[Vec3; 3]) -> f64 {
    let longest_sq = edges(triangle).map(|[a, b]| (b - a).length_sq()).fold(0.0, f64::max);
    (area_vector(triangle).length_sq() / longest_sq.max(f64::MIN_POSITIVE)).sqrt()
}
