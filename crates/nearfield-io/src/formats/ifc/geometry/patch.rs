//! Triangulates a curved face. Its bounds are unrolled into the plane of the surface's parameters,
//! where a constrained Delaunay triangulation is refined until it keeps to the surface.
//!
//! The STEP reader's tessellator is not used, as it refuses many of the looser faces that Revit writes.

use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::cancel;
use spade::{Point2, Triangulation};

use super::Fineness;
use super::layout::{Layout, Node};
use super::surface::{Surface, Uv};
use crate::formats::ifc::solid::{Shell, edges};

/// Refinement stops at this many points in a face, and the error that is left is stated.
const MAX_POINTS: usize = 200_000;
const MAX_ROUNDS: usize = 24;
pub(super) const OFF_SURFACE: &str = "has bounds that do not lie on its surface";

/// A bound in parameters, and by how much these have changed when it is back at its start.
struct Unrolled {
    nodes: Vec<Node>,
    drift: Uv,
}

fn twice_area(nodes: &[Node]) -> f64 {
    edges(nodes).map(|[(a, _), (b, _)]| (a[0] - b[0]) * (a[1] + b[1] - 2.0 * nodes[0].0[1])).sum()
}

fn range(nodes: &[Node], axis: usize) -> [f64; 2] {
    let values = nodes.iter().map(|node| node.0[axis]);
    values.fold([f64::INFINITY, f64::NEG_INFINITY], |all, it| [all[0].min(it), all[1].max(it)])
}

fn middle(nodes: &[Node], axis: usize) -> f64 {
    range(nodes, axis).iter().sum::<f64>() / 2.0
}

fn with(mut uv: Uv, axis: usize, value: f64) -> Uv {
    uv[axis] = value;
    uv
}

struct Patch<'a> {
    surface: &'a Surface,
    fineness: Fineness<'a>,
}

impl Patch<'_> {
    /// The parameter that does not move this point, if it is a pole.
    fn idle_axis(&self, uv: Uv) -> Option<usize> {
        (0..2).find(|&axis| {
            let [low, high] = self.surface.domain[axis];
            let at = |share: f64| self.surface.at(with(uv, axis, low + (high - low) * share));
            let stays =
                |share: f64| (at(share) - self.surface.at(uv)).length() <= self.fineness.gap();
            low.is_finite() && [0.1, 0.45, 0.8].into_iter().all(stays)
        })
    }

    /// The copy of `uv`, whole periods away, that is nearest to `near`.
    fn nearest_copy(&self, uv: Uv, near: Uv) -> Uv {
        [0, 1].map(|axis| match self.surface.periods[axis] {
            Some(period) => uv[axis] + ((near[axis] - uv[axis]) / period).round() * period,
            None => uv[axis],
        })
    }

    /// The face lies to the left of `ring`. A pole becomes a line of nodes.
    fn unroll(&self, ring: &[Vec3]) -> Option<Unrolled> {
        let located = ring.iter().map(|&point| (self.surface.locate(point), point));
        let mut located: Vec<_> = located.map(|node| (node, self.idle_axis(node.0))).collect();
        // Starting after a pole lets that pole take up the drift.
        let count = located.len();
        let after_pole = (0..count)
            .find(|&at| located[at].1.is_none() && located[(at + count - 1) % count].1.is_some());
        let first = after_pole.or(located.iter().position(|it| it.1.is_none()))?;
        located.rotate_left(first);
        let start = located[0].0;
        let mut nodes = vec![start];
        let mut pole: Option<(Node, usize)> = None;
        for (at, &((uv, point), idle)) in located.iter().chain(&located[..1]).enumerate().skip(1) {
            let previous = nodes[nodes.len() - 1].0;
            let mut uv = self.nearest_copy(uv, previous);
            if let Some(axis) = idle {
                pole = Some(((uv, point), axis));
                continue;
            }
            if let Some(((pole, pole_point), axis)) = pole.take() {
                if at == count {
                    uv[axis] = start.0[axis];
                } else if let Some(period) = self.surface.periods[axis] {
                    let sense = if (pole[1 - axis] > previous[1 - axis]) == (axis == 0) {
                        -1.0
                    } else {
                        1.0
                    };
                    let step =
                        ((uv[axis] - previous[axis]) * sense - 1e-6 * period).rem_euclid(period);
                    uv[axis] = previous[axis] + (step + 1e-6 * period) * sense;
                }
                let [low, high] = self.surface.domain[axis];
                let steps =
                    (36.0 * (uv[axis] - previous[axis]).abs() / (high - low)).ceil().max(1.0);
                let along = |step: usize| {
                    previous[axis] + (uv[axis] - previous[axis]) * step as f64 / steps
                };
                nodes.extend(
                    (0..=steps as usize).map(|step| (with(pole, axis, along(step)), pole_point)),
                );
            }
            nodes.push((uv, point));
        }
        let (end, _) = nodes.pop()?;
        let whole = self.nearest_copy(start.0, end);
        Some(Unrolled { nodes, drift: [0, 1].map(|axis| whole[axis] - start.0[axis]) })
    }

    /// The inner nodes of a straight line in parameters.
    fn seam(&self, from: Uv, to: Uv) -> Vec<Node> {
        let node = |share: f64| {
            let uv = [0, 1].map(|axis| from[axis] + (to[axis] - from[axis]) * share);
            (uv, self.surface.at(uv))
        };
        let mut steps = 1;
        loop {
            let share = |step: usize| step as f64 / steps as f64;
            let (mut worst, mut is_smooth) = (0.0_f64, true);
            for step in 0..steps {
                let [a, b] = [node(share(step)), node(share(step + 1))];
                let error = self.deviation(a.0, b.0);
                is_smooth &= 8.0 * error <= self.fineness.max_turn * (b.1 - a.1).length();
                worst = worst.max(error);
            }
            if worst <= self.fineness.allowed() && is_smooth || steps >= 512 {
                self.fineness.note(worst);
                return (1..steps).map(|step| node(share(step))).collect();
            }
            steps *= 2;
        }
    }

    /// How far the middle of a chord is from the surface.
    fn deviation(&self, from: Uv, to: Uv) -> f64 {
        let middle = [0, 1].map(|axis| (from[axis] + to[axis]) / 2.0);
        let offset = self.surface.at(middle) - (self.surface.at(from) + self.surface.at(to)) / 2.0;
        offset.dot(self.surface.normal(middle)).abs()
    }

    /// Makes one ring of two bounds that go round the surface, or of one and the pole to its left.
    fn cut_open(&self, first: Unrolled, second: Option<Unrolled>) -> Option<Vec<Node>> {
        let axis = usize::from(first.drift[0] == 0.0);
        let (across, drift) = (1 - axis, first.drift[axis]);
        let left = if (drift > 0.0) == (axis == 0) { 1.0 } else { -1.0 };
        let start = first.nodes[0];
        let mut back = match second {
            Some(Unrolled { mut nodes, drift: own }) => {
                if own[axis] * drift > 0.0 {
                    nodes.reverse();
                }
                let off = |at: usize| {
                    (self.nearest_copy(nodes[at].0, start.0)[axis] - start.0[axis]).abs()
                };
                let nearest = (0..nodes.len()).min_by(|&a, &b| off(a).total_cmp(&off(b)))?;
                nodes.rotate_left(nearest);
                let side = start.0[across]
                    + left * self.surface.periods[across].unwrap_or(0.0) * 0.500_001;
                let mut near = with(with(start.0, axis, start.0[axis] + drift), across, side);
                for node in &mut nodes {
                    node.0 = self.nearest_copy(node.0, near);
                    near = node.0;
                }
                nodes
            }
            None => {
                let ends = self.surface.domain[across].map(|end| with(start.0, across, end));
                let ends = if left > 0.0 { [ends[1], ends[0]] } else { ends };
                let is_pole = |uv: &Uv| uv[across].is_finite() && self.idle_axis(*uv) == Some(axis);
                let pole = ends.into_iter().find(is_pole).or_else(|| self.apex(start.0))?;
                let along = |step: u8| start.0[axis] + drift * f64::from(36 - step) / 36.0;
                (0..36).map(|step| (with(pole, axis, along(step)), self.surface.at(pole))).collect()
            }
        };
        let moved = |(uv, point): Node, by: f64| (with(uv, axis, uv[axis] + by), point);
        let seam = self.seam(moved(start, drift).0, back[0].0);
        back.push(moved(back[0], -drift));
        let down = seam.iter().rev().map(|&node| moved(node, -drift)).collect();
        Some([first.nodes, vec![moved(start, drift)], seam, back, down].concat())
    }

    /// The tip of a cone, on the straight line through `uv`.
    fn apex(&self, uv: Uv) -> Option<Uv> {
        let [near, far] = [0.0, 1.0].map(|step| self.surface.tangents([uv[0], uv[1] + step])[0]);
        let apex = [uv[0], uv[1] - near.dot(far - near) / (far - near).length_sq()];
        (apex[1].is_finite() && self.idle_axis(apex) == Some(0)).then_some(apex)
    }

    /// The whole of a closed surface, which has no bound but a point.
    fn whole(&self) -> Option<Vec<Node>> {
        let [[left, right], [bottom, top]] = self.surface.domain;
        let corners = [[left, bottom], [right, bottom], [right, top], [left, top]];
        let side = |[from, to]: [Uv; 2]| {
            let mut nodes = vec![(from, self.surface.at(from))];
            if self.idle_axis(from).is_some_and(|axis| from[axis] != to[axis]) {
                let along = |step: u8| {
                    [0, 1].map(|it| from[it] + (to[it] - from[it]) * f64::from(step) / 36.0)
                };
                nodes.extend((1..36).map(|step| (along(step), self.surface.at(from))));
            } else {
                nodes.extend(self.seam(from, to));
            }
            nodes
        };
        (left + bottom).is_finite().then(|| edges(&corners).flat_map(side).collect())
    }

    /// The outer ring in parameters, and then the holes.
    fn outline(&self, rings: &[Vec<Vec3>]) -> Option<Vec<Vec<Node>>> {
        let unrolled: Vec<Unrolled> =
            rings.iter().map(|it| self.unroll(it)).collect::<Option<_>>()?;
        let (flat, round): (Vec<_>, Vec<_>) =
            unrolled.into_iter().partition(|it| it.drift == [0.0; 2]);
        let mut outline: Vec<Vec<Node>> = flat.into_iter().map(|ring| ring.nodes).collect();
        outline.sort_by(|a, b| twice_area(b).abs().total_cmp(&twice_area(a).abs()));
        let mut round = round.into_iter();
        match round.next() {
            Some(first) => outline.insert(0, self.cut_open(first, round.next())?),
            None if outline.is_empty() => outline.push(self.whole()?),
            None => {}
        }
        let centre = [0, 1].map(|axis| middle(&outline[0], axis));
        for hole in &mut outline[1..] {
            let own = [0, 1].map(|axis| middle(hole, axis));
            let copy = self.nearest_copy(own, centre);
            hole.iter_mut()
                .for_each(|(uv, _)| *uv = [0, 1].map(|it| uv[it] + (copy[it] - own[it])));
        }
        round.next().is_none().then_some(outline)
    }

    /// How many chords the box needs along each parameter. Lengths in these steps make Delaunay
    /// triangles long where the surface is straight.
    fn steps(&self, ranges: [[f64; 2]; 2]) -> Uv {
        const SAMPLES: usize = 8;
        let at = |axis: usize, step: f64| {
            ranges[axis][0] + (ranges[axis][1] - ranges[axis][0]) * step / SAMPLES as f64
        };
        [0, 1].map(|axis| {
            let needs = (0..SAMPLES * SAMPLES).map(|cell| {
                let (along, across) = ((cell / SAMPLES) as f64, (cell % SAMPLES) as f64 + 0.5);
                let [from, to] = [along, along + 1.0]
                    .map(|step| with([at(1 - axis, across); 2], axis, at(axis, step)));
                let error = self.deviation(from, to);
                let turn = 8.0 * error
                    / (self.surface.at(to) - self.surface.at(from))
                        .length()
                        .max(self.fineness.gap());
                (error / self.fineness.allowed()).sqrt().max(turn / self.fineness.max_turn)
            });
            (SAMPLES as f64 * needs.fold(0.0, f64::max)).clamp(0.25, 256.0)
        })
    }

    fn triangulate(&self, outline: &[Vec<Node>]) -> Option<Shell> {
        let ranges = [0, 1].map(|axis| range(&outline[0], axis));
        let steps = self.steps(ranges);
        let scales = [0, 1].map(|axis| steps[axis] / (ranges[axis][1] - ranges[axis][0]));
        let to_plane = |&(uv, point): &Node| {
            ([0, 1].map(|axis| (uv[axis] - ranges[axis][0]) * scales[axis]), point)
        };
        let to_uv = |at: [f64; 2]| [0, 1].map(|axis| ranges[axis][0] + at[axis] / scales[axis]);
        let rings: Vec<_> = outline.iter().map(|it| it.iter().map(to_plane).collect()).collect();
        let mut layout = Layout::new(&rings, false)?;
        // Within a triangle the error is at most 4/3 of that at the middle of an edge.
        let allowed = 1.5 * self.fineness.allowed();
        let mut round = 0;
        loop {
            cancel::checkpoint();
            let is_inside = layout.inside_faces();
            let cdt = &mut layout.cdt;
            let mut worst = 0.0_f64;
            let mut coarse = Vec::new();
            for edge in cdt.undirected_edges().filter(|edge| !edge.is_constraint_edge()) {
                let [a, b] = edge.positions();
                if is_inside[edge.as_directed().face().index()] {
                    let error = self.deviation(to_uv(a.into()), to_uv(b.into()));
                    worst = worst.max(error);
                    let is_long = (a.x - b.x).abs().max((a.y - b.y).abs()) > 1.3;
                    if error > allowed || is_long {
                        coarse.push((edge.length_2(), edge.vertices().map(|it| it.fix()), [a, b]));
                    }
                }
            }
            if coarse.is_empty() || round == MAX_ROUNDS || cdt.num_vertices() > MAX_POINTS {
                self.fineness.note(worst / 1.5);
                return Some(layout.into_shell(|at| self.surface.at(to_uv(at))));
            }
            coarse.sort_by(|a, b| b.0.total_cmp(&a.0));
            for (_, [from, to], [a, b]) in coarse {
                // An earlier point may have flipped it away.
                if cdt.get_edge_from_neighbors(from, to).is_some() {
                    cdt.insert(Point2::new((a.x + b.x) / 2.0, (a.y + b.y) / 2.0)).ok()?;
                }
            }
            round += 1;
        }
    }
}

/// The face of `surface` to the left of the rings. `fineness` is that of the rings, which is half
/// of what the face may have. An error ends a sentence about the face.
pub(super) fn triangulate(
    surface: &Surface,
    rings: &[Vec<Vec3>],
    fineness: Fineness,
) -> Result<Shell, &'static str> {
    let patch = Patch { surface, fineness };
    let outline = patch.outline(rings).ok_or("has bounds that enclose no part of its surface")?;
    let nodes = || outline.iter().flatten();
    let gap = fineness.max_gap(nodes().map(|node| node.1));
    if nodes().any(|&(uv, point)| (surface.at(uv) - point).length() > gap) {
        return Err(OFF_SURFACE);
    }
    let mut shell = patch.triangulate(&outline).ok_or("has bounds that cross each other")?;
    if twice_area(&outline[0]) < 0.0 {
        shell.flip();
    }
    Ok(shell)
}
