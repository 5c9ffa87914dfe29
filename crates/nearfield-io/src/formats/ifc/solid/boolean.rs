//! Boolean operations by boundary evaluation. Each face is cut where another operand meets it, and
//! a cell is kept if the result is solid on just one of its sides. All operands are taken at once,
//! so that no rounding builds up over the hundred openings of a wall.

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::runtime::{cancel, shortage};

use super::bvh::{Bvh, overlap, padded};
use super::split::{Plane, Segment, cells};
use super::stitch::thickness;
use super::{Shell, area_vector, edges};
use crate::formats::ifc::geometry::Affine;

/// The distances in metres within which a point is in a plane: each is tried until one closes.
const EPSILONS: [f64; 3] = [1e-8, 3e-10, 4e-7];
/// If none closes, an operand may touch or cross itself, or edges may nearly meet. So the next
/// attempts cut each operand by itself too, and move the operands by up to so many metres.
const ATTEMPTS: [(bool, f64); 4] = [(false, 0.0), (true, 0.0), (true, 1e-6), (true, 1e-5)];
/// An operand's face within this many metres of an earlier one's is meant to be flush with it.
const FLUSH: f64 = 1e-4;
/// Faces of two solids within this many metres touch.
const CONTACT: f64 = 1e-5;
/// The cosine above which two normals are parallel.
const PARALLEL: f64 = 1.0 - 1e-6;
/// The most pairs of faces, and faces for a cell, that one operation examines.
const MAX_TESTS: usize = 200_000_000;
/// The tests for each face after which the solids of an element keep the faces at which they touch.
const CONTACT_TESTS: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub(in super::super) enum Operator {
    Difference,
    Union,
    Intersection,
}

struct Face {
    corners: [Vec3; 3],
    plane: Plane,
    bounds: Bounds,
}

struct Operand {
    /// Without the slivers, which have no reliable plane.
    faces: Vec<Face>,
    bvh: Bvh,
    is_closed: bool,
}

impl Operand {
    fn new(shell: &Shell, epsilon: f64) -> Self {
        shortage::require(600 * shell.faces.len(), format_args!("the faces of a solid"));
        let corners = shell.faces.iter().map(|&face| shell.corners(face));
        let faces = corners.filter(|corners| thickness(corners) > epsilon).map(|corners| {
            let plane = Plane { normal: area_vector(&corners).unit_or_zero(), origin: corners[0] };
            Face { corners, plane, bounds: Bounds::around(corners) }
        });
        let faces: Vec<Face> = faces.collect();
        let bvh = Bvh::new(&faces.iter().map(|face| face.bounds).collect::<Vec<_>>());
        Self { faces, bvh, is_closed: shell.open_edges().is_empty() }
    }

    fn near(&self, bounds: Bounds, margin: f64) -> impl Iterator<Item = &Face> {
        self.bvh.near(bounds, margin).map(|at| &self.faces[at])
    }

    /// By the winding number: counted along a ray, or as a solid angle if the shell has holes.
    fn contains(&self, point: Vec3, tests: &mut usize) -> bool {
        // No building has a face or an edge along it.
        const RAY: Vec3 = Vec3::new(0.476_231_897_3, 0.591_837_264_1, 0.650_329_418_7);
        if !self.is_closed {
            *tests += self.faces.len();
            let half_angle = |face: &Face| {
                let [a, b, c] = face.corners.map(|corner| (corner - point).unit_or_zero());
                a.dot(b.cross(c)).atan2(1.0 + a.dot(b) + b.dot(c) + c.dot(a))
            };
            return self.faces.iter().map(half_angle).sum::<f64>() > std::f64::consts::PI;
        }
        let is_hit = |bounds: &Bounds| {
            let [near, far] = [bounds.min - point, bounds.max - point];
            let entry = (near.x / RAY.x).max(near.y / RAY.y).max(near.z / RAY.z).max(0.0);
            let exit = (far.x / RAY.x).min(far.y / RAY.y).min(far.z / RAY.z);
            entry <= exit * (1.0 + 1e-12)
        };
        let mut winding = 0;
        for face in self.bvh.find(is_hit).map(|at| &self.faces[at]) {
            *tests += 1;
            let [a, b, c] = face.corners.map(|corner| corner - point);
            let turns = [a.cross(b), b.cross(c), c.cross(a)].map(|normal| normal.dot(RAY));
            let depth = -face.plane.height(point);
            winding += i32::from(depth > 0.0 && turns.iter().all(|&turn| turn > 0.0));
            winding -= i32::from(depth < 0.0 && turns.iter().all(|&turn| turn < 0.0));
        }
        winding > 0
    }
}

impl Face {
    /// Whether the two are parallel, and one lies within `gap` of the other's plane.
    fn is_level_with(&self, other: &Self, gap: f64) -> bool {
        let lies_in =
            |a: &Self, b: &Self| a.corners.iter().all(|&it| b.plane.height(it).abs() <= gap);
        self.plane.normal.dot(other.plane.normal).abs() > PARALLEL
            && (lies_in(self, other) || lies_in(other, self))
    }

    fn covers(&self, point: Vec3) -> bool {
        edges(&self.corners).all(|edge| Plane::beside(edge, self.plane.normal).height(point) <= 0.0)
    }
}

fn centre(ring: &[Vec3]) -> Vec3 {
    ring[0] + ring.iter().fold(Vec3::ZERO, |sum, &it| sum + (it - ring[0])) / ring.len() as f64
}

/// The mean thickness of a solid that is much wider than thick.
fn mean_thickness(shell: &Shell) -> f64 {
    let areas = shell.faces.iter().map(|&face| area_vector(&shell.corners(face)).length());
    shell.volume_of(&shell.faces).abs() / (1.5 * areas.sum::<f64>())
}

/// Moves those faces of `shell` that are nearly flush with `earlier` ones into their plane, or just
/// past them if they are uneven. Otherwise the rounding in a file leaves a skin over a window.
fn make_flush(shell: &mut Shell, earlier: &[&Operand], gap: f64, epsilon: f64) {
    let own = Operand::new(shell, epsilon);
    let mut levels: Vec<(&Face, Vec<&Face>)> = Vec::new();
    for face in &own.faces {
        let near = earlier.iter().flat_map(|operand| operand.near(face.bounds, gap));
        let flush: Vec<&Face> = near.filter(|other| face.is_level_with(other, gap)).collect();
        if flush.is_empty() {
            continue;
        }
        let is_same = |other: &Face| {
            face.is_level_with(other, gap) && face.plane.normal.dot(other.plane.normal) > 0.0
        };
        match levels.iter_mut().find(|level| is_same(level.0)) {
            Some(level) => level.1.extend(flush),
            None => levels.push((face, flush)),
        }
    }
    // For each vertex: the directions in which it has been fixed, at right angles to each other.
    let mut fixed = vec![Vec::<Vec3>::new(); shell.vertices.len()];
    let original = shell.vertices.clone();
    for (face, flush) in levels {
        let width = |face: &Face| thickness(&face.corners);
        let widest = flush.iter().fold(flush[0], |a, &b| if width(b) > width(a) { b } else { a });
        let mut plane = widest.plane;
        plane.normal = plane.normal * plane.normal.dot(face.plane.normal).signum();
        let heights = flush.iter().flat_map(|face| face.corners).map(|it| plane.height(it));
        let (low, high) = heights.fold((0.0, 0.0), |all, it| (it.min(all.0), it.max(all.1)));
        let lift = if high - low > epsilon / 4.0 { high + 16.0 * epsilon } else { 0.0 };
        for (at, vertex) in shell.vertices.iter_mut().enumerate() {
            if face.plane.height(original[at]).abs() > gap {
                continue;
            }
            let free = fixed[at].iter().fold(plane.normal, |free, &it| free - it * it.dot(free));
            let step = (lift - plane.height(*vertex)) / free.length();
            if free.length() > 0.02 && step.abs() <= 4.0 * gap {
                fixed[at].push(free.unit_or_zero());
                // A move at the level of rounding would only spoil round numbers.
                if step.abs() > epsilon / 64.0 {
                    *vertex = *vertex + free.unit_or_zero() * step;
                }
            }
        }
    }
}

/// `first` less, with or within all the `others`. An error ends a sentence about the result.
pub(in super::super) fn combine(
    operator: Operator,
    first: Shell,
    others: &[Shell],
    per_metre: f64,
) -> Result<Shell, &'static str> {
    let bounds = first.bounds();
    let matters =
        |other: &&Shell| operator != Operator::Difference || overlap(&bounds, &other.bounds());
    let others: Vec<&Shell> = others.iter().filter(matters).collect();
    if others.is_empty() {
        return Ok(first);
    }
    // Far from the origin, floats are too coarse for the smallest epsilon.
    let is_far = !first.faces.is_empty() && bounds.min.max_abs() > 1e3 * per_metre;
    let origin = if is_far { bounds.min.to_array().map(f64::round).into() } else { Vec3::ZERO };
    let shells = [&first].into_iter().chain(others).map(|it| it.placed(&Affine::shift(-origin)));
    let shells: Vec<Shell> = shells.collect();
    for (is_tangled, nudge) in ATTEMPTS {
        // Each operand in a direction of its own, which is that of no face.
        let moved = shells.iter().enumerate().map(|(at, shell)| {
            let step = Vec3::from([0.7, 1.9, 4.3].map(|rate| (rate * at as f64).sin()));
            shell.placed(&Affine::shift(step * (nudge * per_metre)))
        });
        let moved: Vec<Shell> = moved.collect();
        for epsilon in EPSILONS {
            if let Some(shell) =
                evaluate(operator, &moved, is_tangled, epsilon * per_metre, per_metre)?
            {
                return Ok(shell.placed(&Affine::shift(origin)));
            }
        }
    }
    Err("has an opening or a Boolean operation that leaves no closed solid")
}

/// `None` if closed operands give a result that is not closed.
fn evaluate(
    operator: Operator,
    shells: &[Shell],
    is_tangled: bool,
    epsilon: f64,
    per_metre: f64,
) -> Result<Option<Shell>, &'static str> {
    let flush = FLUSH * per_metre;
    let boxes: Vec<Bounds> =
        shells.iter().map(|shell| padded(shell.bounds(), 4.0 * flush)).collect();
    let bvh = Bvh::new(&boxes);
    let first_thickness = mean_thickness(&shells[0]);
    let mut operands = vec![Operand::new(&shells[0], epsilon)];
    for (at, shell) in shells.iter().enumerate().skip(1) {
        cancel::checkpoint();
        let earlier = bvh.near(boxes[at], 0.0).filter(|&other| other < at);
        let earlier: Vec<&Operand> = earlier.map(|other| &operands[other]).collect();
        // Both sides of a foil must not move into one plane.
        let gap = flush.min(mean_thickness(shell).min(first_thickness) / 8.0).max(4.0 * epsilon);
        let mut shell = shell.clone();
        make_flush(&mut shell, &earlier, gap, epsilon);
        operands.push(Operand::new(&shell, epsilon));
    }

    // From whether the first operand holds a point, and how many others do.
    let is_solid = |(first, others): (bool, usize)| match operator {
        Operator::Difference => first && others == 0,
        Operator::Union => first || others > 0,
        Operator::Intersection => first && others + 1 == operands.len(),
    };
    let mut result = Shell::default();
    let mut tests = 0;
    for (own, operand) in operands.iter().enumerate() {
        for face in &operand.faces {
            if own > 0 && operator != Operator::Union && !overlap(&face.bounds, &boxes[0]) {
                continue;
            }
            let others = |bounds| bvh.near(bounds, 0.0).filter(|&other| is_tangled || other != own);
            let near = others(face.bounds).flat_map(|it| operands[it].near(face.bounds, epsilon));
            let near = near.inspect(|_| tests += 1);
            let segments: Vec<Segment> =
                near.filter_map(|other| face.plane.section(&other.corners, epsilon)).collect();
            for mut cell in cells(&face.corners, face.plane.normal, &segments, epsilon) {
                let (centre, step) = (centre(&cell), face.plane.normal * epsilon);
                let [mut behind, mut ahead] = [(false, 0); 2];
                if !is_tangled {
                    behind = (own == 0, usize::from(own > 0));
                }
                let mut is_repeat = false;
                for other in others(Bounds::around([centre])) {
                    let holds = [centre - step, centre + step]
                        .map(|point| operands[other].contains(point, &mut tests));
                    // Of faces that coincide, the earliest operand's stands for all.
                    is_repeat |= other < own && holds[0] != holds[1];
                    is_repeat |= other == own && holds[0] == holds[1];
                    for (side, holds) in [&mut behind, &mut ahead].into_iter().zip(holds) {
                        side.0 |= holds && other == 0;
                        side.1 += usize::from(holds && other > 0);
                    }
                }
                if !is_repeat && is_solid(behind) != is_solid(ahead) {
                    if is_solid(ahead) {
                        cell.reverse();
                    }
                    result.add_convex(&cell);
                }
                if tests > MAX_TESTS {
                    return Err("has openings or Boolean operations that are too intricate");
                }
            }
        }
    }
    result.weld();
    let is_closed = result.close_cracks(per_metre);
    result.cancel_opposites();
    Ok((is_closed || operands.iter().any(|operand| !operand.is_closed)).then_some(result))
}

/// The solids of one element as one shell, without the faces at which they touch.
pub(in super::super) fn join(mut shells: Vec<Shell>, per_metre: f64) -> Shell {
    shells.retain(|shell| !shell.faces.is_empty());
    if shells.len() < 2 {
        return shells.pop().unwrap_or_default();
    }
    let operands: Vec<Operand> =
        shells.iter().map(|shell| Operand::new(shell, EPSILONS[0] * per_metre)).collect();
    let bvh = Bvh::new(&shells.iter().map(Shell::bounds).collect::<Vec<_>>());
    let [mut apart, mut touching, mut trimmed, mut sheets] = [(); 4].map(|()| Shell::default());
    let faces: usize = shells.iter().map(|shell| shell.faces.len()).sum();
    let mut tests_left = (CONTACT_TESTS * faces).clamp(1 << 20, 1 << 25);
    for (own, shell) in shells.iter().enumerate() {
        cancel::checkpoint();
        if !operands[own].is_closed {
            sheets.append(shell);
        } else if let Some(rest) =
            without_contacts(own, &operands, &bvh, per_metre, &mut tests_left)
        {
            touching.append(shell);
            trimmed.append(&rest);
        } else {
            apart.append(shell);
        }
    }
    trimmed.weld();
    // Contacts do not cancel where a solid is given twice. The whole solids are then still right.
    let is_closed = trimmed.close_cracks(per_metre);
    apart.append(if is_closed && !trimmed.faces.is_empty() { &trimmed } else { &touching });
    // Some exporters give each face of a solid as an item of its own.
    sheets.mend(per_metre);
    apart.append(&sheets);
    apart
}

/// What is left of an operand's faces where no other lies against them, if any other does.
fn without_contacts(
    own: usize,
    operands: &[Operand],
    bvh: &Bvh,
    per_metre: f64,
    tests_left: &mut usize,
) -> Option<Shell> {
    let gap = CONTACT * per_metre;
    let mut rest = Shell::default();
    let mut is_touched = false;
    for face in &operands[own].faces {
        if *tests_left == 0 {
            return None;
        }
        let others = bvh.near(face.bounds, gap).filter(|&it| it != own && operands[it].is_closed);
        let near = others
            .flat_map(|it| operands[it].near(face.bounds, gap))
            .inspect(|_| *tests_left = tests_left.saturating_sub(1));
        let opposite = near.filter(|other| face.plane.normal.dot(other.plane.normal) < 0.0);
        let against: Vec<&Face> = opposite.filter(|it| face.is_level_with(it, gap)).collect();
        let segments: Vec<Segment> = against.iter().flat_map(|it| edges(&it.corners)).collect();
        let earlier = (rest.vertices.len(), rest.faces.len());
        let mut is_covered = false;
        for cell in cells(&face.corners, face.plane.normal, &segments, EPSILONS[0] * per_metre) {
            let centre = centre(&cell);
            *tests_left = tests_left.saturating_sub(against.len());
            if against.iter().any(|other| other.covers(centre)) {
                is_covered = true;
            } else {
                rest.add_convex(&cell);
            }
        }
        if !is_covered {
            rest.vertices.truncate(earlier.0);
            rest.faces.truncate(earlier.1);
            rest.add_convex(&face.corners);
        }
        is_touched |= is_covered;
    }
    is_touched.then_some(rest)
}
