//! Cuts a mesh into connected fragments, and integrates their area, normal and volume.
//!
//! A fragment is a shell that is closed by itself, or the open shells that share edges.

use super::counts;
use super::open_shell::ShellSums;
use crate::geometry::{Bounds, Triangle, Vec3};
use crate::mesh::topology::{Edge, Loops, NONE, Stitched, UnionFind, Weight};
use crate::mesh::winding::curtain::BoundaryLoops;
use crate::runtime::prelude::*;

/// The faces of one task. Sums of fixed runs come out the same on any number of threads.
const TASK_FACES: usize = 4096;

/// Integrals over a set of faces.
#[derive(Clone, Copy)]
pub struct Measure {
    pub faces: usize,
    pub area: f64,
    /// The integral of the normal, which is zero on a closed surface.
    pub flux: Vec3,
    pub bounds: Bounds,
    /// A point near the faces, and about it the integrals of the position and of its normal part.
    origin: Vec3,
    moment: Vec3,
    cones: f64,
}

impl Measure {
    #[inline(always)]
    fn of(triangle: &Triangle, count: i32) -> Self {
        let (origin, [a, b, c]) = (triangle.corners[0], triangle.corners);
        let (faces, area) = (count.unsigned_abs() as usize, triangle.area());
        Self {
            faces,
            area: area * faces as f64,
            flux: triangle.normal * (area * f64::from(count)),
            bounds: Bounds::around(triangle.corners),
            origin,
            moment: ((b - a) + (c - a)) * (area * faces as f64 / 3.0),
            cones: 0.0,
        }
    }

    /// One that is only to be read, as it knows neither its origin nor its number of faces.
    pub fn of_shell(ShellSums { area, cones, flux, moment }: ShellSums, bounds: Bounds) -> Self {
        Self { faces: 0, area, flux, bounds, origin: Vec3::ZERO, moment, cones }
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        let shift = other.origin - self.origin;
        Self {
            faces: self.faces + other.faces,
            area: self.area + other.area,
            flux: self.flux + other.flux,
            bounds: self.bounds.union(other.bounds),
            origin: self.origin,
            moment: self.moment + other.moment + shift * other.area,
            cones: self.cones + other.cones + shift.dot(other.flux),
        }
    }

    /// The signed volume of the cones from the centroid to the faces.
    pub fn volume(&self) -> f64 {
        (self.cones - self.flux.dot(self.moment / self.area.max(f64::MIN_POSITIVE))) / 3.0
    }

    /// From 0 for a closed surface to 1 for a flat one.
    pub fn flatness(&self) -> f64 {
        if self.area > 0.0 { self.flux.length() / self.area } else { 1.0 }
    }

    pub fn diagonal(&self) -> f64 {
        self.bounds.size().length()
    }
}

/// A loop of a fragment's boundary.
pub struct Border<'a> {
    pub edges: &'a [Edge],
    /// The length of the edges that have no other along them.
    pub free_length: f64,
    /// The least area that spans it.
    pub area: f64,
    /// Whether it is free for most of its length, and so no crack.
    pub is_opening: bool,
}

impl<'a> Border<'a> {
    pub fn new(mesh: Stitched<'_>, edges: &'a [Edge]) -> Self {
        let position = |at: usize| mesh.position(edges[at % edges.len()].start());
        let mut lengths = [0.0; 2];
        let mut twice_area = Vec3::ZERO;
        for (at, edge) in edges.iter().enumerate() {
            let (from, to) = (position(at) - position(0), position(at + 1) - position(0));
            let is_free = mesh.partner(edge.half_edge()) == NONE;
            lengths[usize::from(is_free)] += (to - from).length();
            twice_area = twice_area + from.cross(to);
        }
        let area = 0.5 * twice_area.length();
        let [joined, free_length] = lengths;
        Self { edges, free_length, area, is_opening: free_length > joined }
    }
}

/// The sample of this number on a face, with the normal of that face as it counts.
pub fn sample_on(triangle: &Triangle, number: usize, count: i32) -> (Vec3, Vec3) {
    // Multiples of these two fill the unit square evenly (Roberts, 2018).
    let [u, v] =
        [0.754_877_666, 0.569_840_291].map(|stride: f64| (0.3 + stride * number as f64).fract());
    let (u, v) = if u + v > 1.0 { (1.0 - u, 1.0 - v) } else { (u, v) };
    (triangle.at(u, v), triangle.normal * f64::from(count.signum()))
}

/// The fragments of a mesh, numbered in the order of their first faces.
pub struct Fragments<'a> {
    pub mesh: Stitched<'a>,
    /// For each face its count, and its fragment as the group.
    pub weights: Vec<Weight>,
    /// For each face its shell, as joined across cracks, and each shell's area.
    pub shell: Vec<u32>,
    pub shell_areas: Vec<f64>,
    pub measures: Vec<Measure>,
    /// For each fragment the length of the edges at which no reorientation makes its faces agree.
    pub twist: Vec<f64>,
    /// The non-manifold edges of the boundary.
    pub non_manifold_edges: usize,
    loops: Loops,
    /// Where each fragment's loops start, and its faces in `members`.
    first_loops: Vec<u32>,
    first_members: Vec<u32>,
    members: Vec<u32>,
    areas: Vec<f64>,
}

/// CSR offsets: where the run of each key starts among the sorted keys, and where the last ends.
fn starts(keys: impl Iterator<Item = u32>, count: usize) -> Vec<u32> {
    let mut starts = vec![0; count + 1];
    keys.for_each(|key| starts[key as usize + 1] += 1);
    (0..count).for_each(|key| starts[key + 1] += starts[key]);
    starts
}

impl<'a> Fragments<'a> {
    pub fn new(mesh: Stitched<'a>) -> Self {
        let topology = mesh.topology;
        let (shell, shell_count) = mesh.shells().numbered();
        let mut weights = counts::weights(mesh, &shell, shell_count);
        let (mut boundary, (shells, areas)) =
            join(|| mesh.boundary(&weights), || measure(mesh, &weights, shell_count));

        let forest = UnionFind::new(shell_count);
        let mut is_open = vec![false; shell_count];
        boundary.iter().for_each(|edge| is_open[shell[edge.face()] as usize] = true);
        if topology.non_manifold_edges > 0 {
            for uses in topology.odd.iter() {
                let shells = topology.proper_faces(uses).map(|face| shell[face]);
                let open = shells.filter(|&shell| is_open[shell as usize]);
                open.reduce(|first, other| (forest.unite(first, other), first).1);
            }
        }
        let (fragment, count) = forest.numbered();
        if count < shell_count {
            weights
                .par_iter_mut()
                .for_each(|weight| weight.group = fragment[weight.group as usize]);
            boundary = mesh.boundary(&weights);
        }
        let measures = sum_by_group(fragment.iter().copied().zip(shells.iter().copied()), count);

        let loops = mesh.loops(&boundary, &weights);
        let mut twist = vec![0.0; count];
        for pair in boundary.windows(2).filter(|pair| pair[0].half_edge() == pair[1].half_edge()) {
            let weight = weights[pair[0].face()];
            let half_edge = pair[0].half_edge();
            if weight.count.abs() == 1 && mesh.partner(half_edge) != NONE {
                let [a, b] = crate::mesh::topology::segment(mesh.triangles, half_edge);
                twist[weight.group as usize] += (b - a).length();
            }
        }
        let is_non_manifold = |edge: &&Edge| {
            !topology.is_free(edge.half_edge()) && mesh.partner(edge.half_edge()) == NONE
        };
        let non_manifold_edges = boundary.iter().filter(is_non_manifold).count();
        let first_loops = starts(loops.iter().map(|edges| weights[edges[0].face()].group), count);
        let first_members = match count {
            1 => vec![0, weights.len() as u32],
            _ => starts(weights.iter().map(|weight| weight.group), count),
        };
        let mut members = collect_large((0..weights.len() as u32).into_par_iter());
        if count > 1 {
            let mut next = first_members.clone();
            for (weight, face) in weights.iter().zip(0..) {
                members[next[weight.group as usize] as usize] = face;
                next[weight.group as usize] += 1;
            }
        }
        let shell_areas = shells.iter().map(|shell| shell.area).collect();
        Self {
            mesh,
            weights,
            shell,
            shell_areas,
            measures,
            twist,
            non_manifold_edges,
            loops,
            first_loops,
            first_members,
            members,
            areas,
        }
    }

    pub fn is_closed(&self, fragment: usize) -> bool {
        self.first_loops[fragment] == self.first_loops[fragment + 1]
    }

    pub fn faces(&self, fragment: usize) -> &[u32] {
        &self.members
            [self.first_members[fragment] as usize..self.first_members[fragment + 1] as usize]
    }

    fn loops(&self, fragment: usize) -> impl Iterator<Item = &[Edge]> {
        (self.first_loops[fragment]..self.first_loops[fragment + 1])
            .map(|at| self.loops.get(at as usize))
    }

    pub fn borders(&self, fragment: usize) -> impl Iterator<Item = Border<'_>> {
        self.loops(fragment).map(|edges| Border::new(self.mesh, edges))
    }

    /// The sum of at least one fragment's measures.
    pub fn measure(&self, fragments: &[usize]) -> Measure {
        let rest = fragments[1..].iter().map(|&fragment| self.measures[fragment]);
        rest.fold(self.measures[fragments[0]], Measure::plus)
    }

    /// The boundary of some fragments, which gives the fractional part of their winding number.
    pub fn boundary_loops(&self, fragments: impl Iterator<Item = usize>) -> BoundaryLoops {
        let loops = fragments.flat_map(|fragment| self.loops(fragment)).inspect(|_| checkpoint());
        BoundaryLoops::new(
            loops.map(|edges| edges.iter().map(|edge| self.mesh.position(edge.start()))),
        )
    }

    /// `count` points spread evenly by area over some fragments, each with its face's normal.
    pub fn samples(&self, fragments: &[usize], count: usize) -> Vec<(Vec3, Vec3)> {
        let step = self.measure(fragments).area / count as f64;
        let mut samples = Vec::with_capacity(count);
        let mut covered = 0.0;
        for &face in fragments.iter().flat_map(|&fragment| self.faces(fragment)) {
            covered += self.areas[face as usize];
            while (samples.len() as f64 + 0.5) * step < covered && samples.len() < count {
                let triangle = &self.mesh.triangles[face as usize];
                samples.push(sample_on(triangle, samples.len(), self.weights[face as usize].count));
            }
        }
        samples
    }
}

/// The measure of each group, and each face's area as often as it counts.
fn measure(mesh: Stitched<'_>, weights: &[Weight], count: usize) -> (Vec<Measure>, Vec<f64>) {
    let mut areas = large_zeroed(weights.len());
    let tasks = mesh.triangles.par_chunks(TASK_FACES).zip(weights.par_chunks(TASK_FACES));
    let runs = tasks.zip(areas.par_chunks_mut(TASK_FACES)).with_checkpoints().map(
        |((triangles, weights), areas)| {
            let mut runs: Vec<(u32, Measure)> = Vec::new();
            for ((triangle, weight), area) in triangles.iter().zip(weights).zip(areas) {
                let own = Measure::of(triangle, weight.count);
                *area = own.area;
                match runs.iter_mut().rev().take(8).find(|run| run.0 == weight.group) {
                    Some((_, sum)) => *sum = sum.plus(own),
                    None => runs.push((weight.group, own)),
                }
            }
            runs
        },
    );
    (sum_by_group(runs.collect::<Vec<_>>().into_iter().flatten(), count), areas)
}

/// The sum of each of `count` groups, which are numbered in the order of their first parts.
fn sum_by_group(parts: impl Iterator<Item = (u32, Measure)>, count: usize) -> Vec<Measure> {
    let mut sums: Vec<Measure> = Vec::with_capacity(count);
    for (group, part) in parts {
        match sums.get_mut(group as usize) {
            Some(sum) => *sum = sum.plus(part),
            None => sums.push(part),
        }
    }
    sums
}
