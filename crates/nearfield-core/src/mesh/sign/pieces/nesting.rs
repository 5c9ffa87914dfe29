//! The nesting of bodies, which tells cavities from inverted solids and from rooms.
//!
//! A body that lies wholly within larger ones keeps its direction relative to them. Any other is
//! solid whichever way it faces, unless it is a room.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::HashMap;

use super::SPECK_SHARE;
use super::bodies::Body;
use super::fragments::{Fragments, Measure};
use crate::bvh::mesh::Bvh;
use crate::cpu::{SimdLevel, crossings};
use crate::geometry::{Bounds, Triangle, Vec3};
use crate::mesh::contact::{self, Pair, Search};
use crate::mesh::{Goal, NONE, Surface, Weight, Winding};
use crate::runtime::prelude::*;

/// A body that faces inwards is a room if it lacks more than this share of its area.
pub const MIN_ROOM_OPENING: f64 = 0.01;
/// How many of a body's faces are probed: of those that cut another body, and again of all.
const PROBED_FACES: usize = 24;
/// A winding number of this magnitude is within a body, also near one of its holes.
const MIN_INSIDE: f64 = 0.25;
/// A front and its back differ by at most this share of their size.
const ONE_SURFACE: f64 = 1e-6;

/// What a body turns out to be.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Solid,
    /// A solid whose faces must count the other way round.
    Reversed,
    /// The back of a double-sided solid, with other vertices than its front.
    Back,
    Room,
}

/// How a body is stored.
#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    OneWay,
    /// Once each way, with all the first copies facing alike.
    BothWays,
    /// Once each way, in no order.
    Shuffled,
}

/// Marks the faces that cut another body.
struct Cuts<'a> {
    body_of: &'a (dyn Fn(usize) -> u32 + Sync),
    cuts: Vec<AtomicBool>,
}

impl Search for Cuts<'_> {
    const GIVES_UP: bool = true;

    fn pair(&self, pair: Pair<'_>) {
        let [a, b] = pair.faces.map(self.body_of);
        if a != b && a != NONE && b != NONE && pair.cut() {
            pair.faces.into_iter().for_each(|face| self.cuts[face].store(true, Relaxed));
        }
    }
}

/// Points just within a body, near the corners where it is most likely to stick out of another.
fn probes(all: &Fragments<'_>, body: &Body, cuts: &[AtomicBool]) -> Vec<Vec3> {
    let triangles = all.mesh.triangles;
    let bounds = body.measure.bounds;
    let faces =
        body.fragments.iter().flat_map(|&fragment| all.faces(fragment)).map(|&face| face as usize);
    let faces: Vec<usize> = faces
        .filter(|&face| all.weights[face].count != 0 && !triangles[face].is_degenerate())
        .collect();
    let cutting: Vec<usize> = faces
        .iter()
        .copied()
        .filter(|&face| cuts.get(face).is_some_and(|cuts| cuts.load(Relaxed)))
        .collect();
    let outermost = (0..6).filter_map(|side| {
        let end = [bounds.min, bounds.max][side / 3].to_array()[side % 3];
        faces
            .iter()
            .find(|&&face| triangles[face].corners.iter().any(|at| at.to_array()[side % 3] == end))
    });
    let spread = |faces| <[usize]>::iter(faces).step_by(1 + faces.len() / PROBED_FACES);
    let near_corners = |&face: &usize| {
        let triangle = &triangles[face];
        let count = f64::from(all.weights[face].count);
        let depth = (1e-3 * triangle.width_and_length().0).copysign(-count * body.measure.volume());
        [(0.01, 0.01), (0.98, 0.01), (0.01, 0.98)]
            .map(|(u, v)| triangle.at(u, v) + triangle.normal * depth)
    };
    outermost.chain(spread(&cutting)).chain(spread(&faces)).flat_map(near_corners).collect()
}

/// A BVH of the faces that a vertical ray could cross from the probes of bodies with these boxes.
fn bvh_in_line_with(surface: &Surface, boxes: impl Iterator<Item = Bounds>) -> Bvh {
    const CELLS: usize = u128::BITS as usize;
    let (origin, scale) = (surface.bounds.min, CELLS as f64 / surface.bounds.size().max_abs());
    // The rows of a grid that a box covers, and a bit for each of its columns.
    let cells = |Bounds { min, max }: Bounds| {
        let [left, right, first, last] =
            [min.x - origin.x, max.x - origin.x, min.y - origin.y, max.y - origin.y]
                .map(|offset| ((offset * scale) as usize).min(CELLS - 1));
        (first..=last, u128::MAX << left & u128::MAX >> (CELLS - 1 - right))
    };
    let mut grid = [0; CELLS];
    for bounds in boxes {
        let margin = Vec3::new(1.0, 1.0, 0.0)
            * (bounds.size().length() / 64.0 + 1e-12 * bounds.min.max_abs());
        let (rows, columns) = cells(Bounds { min: bounds.min - margin, max: bounds.max + margin });
        grid[rows].iter_mut().for_each(|row| *row |= columns);
    }
    let is_left_out = |(face, triangle): (usize, &Triangle)| {
        let (rows, columns) = cells(Bounds::around(triangle.corners));
        surface.is_duplicate.get(face) == Some(&true)
            || grid[rows].iter().all(|row| row & columns == 0)
    };
    let faces = surface.triangles.par_iter().enumerate().with_checkpoints();
    Bvh::new(&surface.triangles, &collect_large(faces.map(is_left_out)), surface.space)
}

/// Whether two bodies are one surface, stored once each way. However thin the wall about a cavity
/// is, the cavity's box lies strictly within the other.
fn are_front_and_back(outer: &Measure, inner: &Measure) -> bool {
    let margins = [inner.bounds.min - outer.bounds.min, outer.bounds.max - inner.bounds.max];
    let thickness = (outer.volume() + inner.volume()).abs() / outer.area;
    thickness.max(margins[0].max_abs()).max(margins[1].max_abs()) <= ONE_SURFACE * outer.diagonal()
        && margins.iter().flat_map(|margin| margin.to_array()).any(|margin| margin <= 0.0)
}

/// The role of each body.
pub fn roles(
    surface: &Surface,
    all: &Fragments<'_>,
    bodies: &[Body],
    storage: &[Storage],
) -> Vec<Role> {
    let volumes: Vec<f64> = bodies.iter().map(|body| body.measure.volume()).collect();
    let is_inward = |body: usize| volumes[body] < 0.0;
    let may_be_room = |body: usize| {
        is_inward(body)
            && bodies[body].open_share > MIN_ROOM_OPENING
            && storage[body] == Storage::OneWay
    };
    let numbers = || 0..bodies.len();
    let is_known = |body: usize| storage[body] != Storage::Shuffled || bodies.len() == 1;
    if numbers().all(|body| is_inward(body) == is_inward(0) && is_known(body)) {
        return numbers()
            .map(|body| if may_be_room(body) { Role::Room } else { Role::Solid })
            .collect();
    }

    let mut body_of_fragment = vec![NONE; all.measures.len()];
    for (body, number) in bodies.iter().zip(0..) {
        body.fragments.iter().for_each(|&fragment| body_of_fragment[fragment] = number);
    }
    let body_of = &|face: usize| body_of_fragment[all.weights[face].group as usize];
    // For each body and each of its probes, the winding numbers of the larger bodies about it.
    let weight = |(face, own): (usize, &Weight)| match body_of(face) {
        NONE => Weight { count: 0, group: 0 },
        group => Weight { group, ..*own },
    };
    let winding =
        Winding::new(all.mesh, all.weights.par_iter().enumerate().map(weight).collect(), false);
    let level = SimdLevel::for_building();
    let largest = numbers().min_by(|&a, &b| volumes[b].abs().total_cmp(&volumes[a].abs()));
    let probed = numbers().filter(|&body| Some(body) != largest);
    // A GPU has a BVH of its own, and the probed bodies are mostly specks.
    let partial = (!surface.has_bvh())
        .then(|| bvh_in_line_with(surface, probed.map(|body| bodies[body].measure.bounds)));
    let bvh = partial.as_ref().unwrap_or_else(|| surface.bvh());
    let around = |body: usize, cuts: &[AtomicBool]| {
        let is_larger = |other: usize| (volumes[other].abs(), body) > (volumes[body].abs(), other);
        let points =
            if Some(body) == largest { Vec::new() } else { probes(all, &bodies[body], cuts) };
        let mut counts = HashMap::<usize, Vec<i32>>::default();
        for (at, &point) in points.iter().enumerate() {
            dispatch!(level, simd => crossings(simd, surface, bvh, point, &mut |face, sign| {
                let other = body_of(face as usize);
                if other != NONE && is_larger(other as usize) {
                    let counts = counts.entry(other as usize).or_insert_with(|| vec![0; points.len()]);
                    counts[at] += sign * all.weights[face as usize].count;
                }
            }));
        }
        let mut around: Vec<(usize, Vec<f64>)> = Vec::new();
        for (other, counts) in counts {
            if bodies[other].measure.bounds.gap_sq(bodies[body].measure.bounds) == 0.0 {
                let group = other as u32;
                let goal = Goal::Within(0.25 * MIN_INSIDE);
                let number = |(&point, count)| dispatch!(level, simd => winding.number(simd, group, point, count, goal));
                around.push((other, points.iter().zip(counts).map(number).collect()));
            }
        }
        around.sort_unstable_by_key(|larger| larger.0);
        around
    };
    let all_around = |cuts| {
        numbers().into_par_iter().with_checkpoints().map(|body| around(body, cuts)).collect()
    };
    let mut around: Vec<Vec<_>> = all_around(&[]);
    // A body that seems to be a cavity may yet stick out between its probes.
    let min_area = SPECK_SHARE * bodies.iter().map(|body| body.measure.area).sum::<f64>();
    let may_be_cavity = |body: usize| {
        let is_opposed = |larger: &(usize, _)| is_inward(larger.0) != is_inward(body);
        bodies[body].measure.faces >= PROBED_FACES
            && bodies[body].measure.area > min_area
            && around[body].iter().any(is_opposed)
    };
    let cuts;
    if numbers().any(may_be_cavity) {
        surface.bvh();
        let search = Cuts { body_of, cuts: large_zeroed(all.weights.len()) };
        if contact::find(surface, &search) && search.cuts.iter().any(|cuts| cuts.load(Relaxed)) {
            cuts = search.cuts;
            around = all_around(&cuts);
        }
    }

    // Larger bodies come first, so that each sees those about it as they finally count.
    let mut order: Vec<usize> = numbers().collect();
    order.sort_by(|&a, &b| volumes[b].abs().total_cmp(&volumes[a].abs()));
    let mut roles = vec![Role::Solid; bodies.len()];
    for body in order {
        let sense = |other: usize| match roles[other] {
            Role::Solid => 1.0,
            Role::Reversed => -1.0,
            Role::Back | Role::Room => 0.0,
        };
        let (around, probes) =
            (&around[body], around[body].first().map_or(0, |larger| larger.1.len()));
        let total = |at: usize| {
            around.iter().map(|(other, numbers)| sense(*other) * numbers[at]).sum::<f64>()
        };
        let is_within = probes > 0 && (0..probes).all(|at| total(at) >= MIN_INSIDE);
        let holders =
            around.iter().filter(|(other, numbers)| sense(*other) * numbers[0] >= MIN_INSIDE);
        let holder = holders
            .map(|larger| larger.0)
            .min_by(|&a, &b| volumes[a].abs().total_cmp(&volumes[b].abs()));
        let holder = holder.filter(|_| is_within);
        let is_reversed = match (holder, storage[body]) {
            (None, _) if may_be_room(body) => {
                roles[body] = Role::Room;
                continue;
            }
            (None, _) => is_inward(body),
            (Some(holder), _)
                if are_front_and_back(&bodies[holder].measure, &bodies[body].measure) =>
            {
                roles[body] = Role::Back;
                continue;
            }
            // What is stored both ways within a plain body is an insert and its cavity.
            (Some(holder), Storage::BothWays | Storage::Shuffled)
                if storage[holder] == Storage::OneWay =>
            {
                is_inward(body)
            }
            (Some(_), Storage::Shuffled) => !is_inward(body),
            (Some(holder), _) => roles[holder] == Role::Reversed,
        };
        roles[body] = if is_reversed { Role::Reversed } else { Role::Solid };
    }
    // Turning all the solids changes no sign.
    if !roles.contains(&Role::Solid) {
        let reversed = roles.iter_mut().filter(|role| **role == Role::Reversed);
        reversed.for_each(|role| *role = Role::Solid);
    }
    roles
}
