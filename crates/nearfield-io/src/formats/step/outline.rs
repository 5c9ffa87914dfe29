//! Lays the boundary of a face out in the plane of its parameters, as polygons with the face on
//! their left.
//!
//! Exporters differ on whether a face that goes round its surface has a seam edge. So seam edges are
//! dropped, and every such face is cut open here along a seam of its own.

use std::collections::HashMap;

use nearfield_core::geometry::Vec3;
use stepmesh::internals::{Face, Loop, Surface};

use super::chart::{Chart, Pole, Uv, between};
use super::edge::Polyline;
use super::ring::{Chord, Node, Ring, Side, cut_open};

/// The samples of each edge.
pub(super) type Polylines = HashMap<u64, Polyline>;
/// An edge, and whether a loop runs along it.
type Use = (u64, bool);
/// Why a face has no outline, as a predicate.
type Laid<T> = Result<T, &'static str>;

pub(super) struct Outline<'a> {
    pub(super) chart: Chart<'a>,
    /// Closed polygons, once `close` has made them.
    pub(super) rings: Vec<Ring>,
    /// The first `shared` are samples of edges.
    pub(super) vertices: Vec<Vec3>,
    pub(super) shared: usize,
    /// The farthest that a sample is from the surface.
    pub(super) gap: f64,
    /// Whether the polygons run against the loops of the face.
    pub(super) is_reversed: bool,
}

/// The loops of a face without the edges that it runs along both ways, and whether there were any.
fn seamless_loops(face: &Face) -> (Vec<Vec<Use>>, bool) {
    let (mut uses, mut next) = (Vec::new(), Vec::new());
    for (bound, is_forward) in &face.loops {
        let Loop::Edges(edges) = bound else { continue };
        let first = uses.len();
        uses.extend(edges.iter().map(|&(id, is_along)| (id, is_along == *is_forward)));
        if !is_forward {
            uses[first..].reverse();
        }
        next.extend((first + 1..uses.len()).chain([first]));
    }
    let (mut mates, mut unpaired) = (vec![None; uses.len()], HashMap::new());
    for (at, &(id, is_along)) in uses.iter().enumerate() {
        match unpaired.remove(&(id, !is_along)) {
            Some(mate) => (mates[at], mates[mate]) = (Some(mate), Some(at)),
            None => _ = unpaired.insert((id, is_along), at),
        }
    }
    let (mut loops, mut is_taken) = (Vec::new(), vec![false; uses.len()]);
    for mut at in 0..uses.len() {
        let mut edges = Vec::new();
        while !std::mem::replace(&mut is_taken[at], true) {
            edges.extend(mates[at].is_none().then_some(uses[at]));
            at = next[mates[at].unwrap_or(at)];
        }
        loops.extend((!edges.is_empty()).then_some(edges));
    }
    (loops, mates.iter().any(Option::is_some))
}

impl<'a> Outline<'a> {
    /// Finds the parameters of the samples. Those that miss the surface by `slack` are sought twice.
    pub(super) fn trace(face: &'a Face, polylines: &Polylines, slack: f64) -> Self {
        let (loops, has_seam) = seamless_loops(face);
        let mut vertices = Vec::new();
        let mut add_loop = |edges: &Vec<Use>| {
            let mut nodes = Vec::new();
            for &(edge, is_along) in edges {
                let Polyline { points, is_straight, .. } = &polylines[&edge];
                for step in 0..points.len() - 1 {
                    let index = if is_along { step } else { points.len() - 2 - step };
                    let side = Side::Edge(Chord { edge, index, is_straight: *is_straight });
                    nodes.push(Node { uv: [0.0; 2], vertex: vertices.len(), side });
                    vertices.push(points[index + usize::from(!is_along)]);
                }
            }
            nodes
        };
        let loops = Vec::from_iter(loops.iter().map(&mut add_loop));
        let chart = Chart::new(&face.surface, &vertices, has_seam);
        let (shared, is_reversed) = (vertices.len(), face.same_sense == chart.is_swapped);
        let mut it = Self { chart, rings: Vec::new(), vertices, shared, gap: 0.0, is_reversed };
        for nodes in loops {
            let mut ring = Ring { nodes, lap: [0.0; 2] };
            if is_reversed {
                ring.reverse();
            }
            let located = it.locate(ring.nodes, slack);
            it.rings.push(it.unwrapped(&located));
        }
        it
    }

    /// Gives each node its parameters, and says whether it is at a pole. The first is not.
    fn locate(&mut self, nodes: Vec<Node>, slack: f64) -> Vec<(Node, bool)> {
        let (mut located, mut hint) = (Vec::new(), None);
        for node in nodes {
            let point = self.vertices[node.vertex];
            let (uv, miss) = self.chart.locate(point, hint, slack.max(2.0 * self.gap));
            let is_near = |pole: &Pole| (pole.point - point).length() <= pole.radius + 2.0 * miss;
            let is_at_pole = self.chart.poles.iter().any(is_near);
            hint = (!is_at_pole).then_some(uv);
            self.gap = self.gap.max(miss);
            located.push((Node { uv, ..node }, is_at_pole));
        }
        match located.iter().position(|it| !it.1) {
            Some(regular) => located.rotate_left(regular),
            None => located.iter_mut().for_each(|it| it.1 = false),
        }
        located
    }

    /// A ring that does not jump by periods. At a pole it runs along that side of the range.
    fn unwrapped(&self, located: &[(Node, bool)]) -> Ring {
        let chart = &self.chart;
        let first = located[0].0.uv;
        let (mut nodes, mut last, mut last_jump) = (Vec::<Node>::new(), first, None);
        for (at, &(node, is_at_pole)) in located.iter().enumerate() {
            if !is_at_pole {
                last = chart.unwrapped(node.uv, last);
            } else if !located[at - 1].1 {
                let point = self.vertices[node.vertex];
                let key = |pole: &&Pole| {
                    let is_far = (pole.point - point).length() > pole.radius + 2.0 * self.gap;
                    if is_far { f64::MAX } else { (pole.value - last[pole.axis]).abs() }
                };
                let nearest = chart.poles.iter().min_by(|a, b| key(a).total_cmp(&key(b)));
                if let Some(&Pole { axis, value, is_upper, .. }) = nearest {
                    last[axis] = value;
                    nodes.push(Node { uv: last, side: Side::Pole, ..node });
                    let next = located[at..].iter().find(|it| !it.1).map_or(first, |it| it.0.uv);
                    let jump = next[1 - axis] - last[1 - axis];
                    last[1 - axis] += match chart.periods[1 - axis] {
                        Some(period) if is_upper => -(-jump).rem_euclid(period),
                        Some(period) => jump.rem_euclid(period),
                        None => jump,
                    };
                    last_jump = Some(nodes.len());
                }
            }
            nodes.push(Node { uv: last, ..node });
        }
        let again = chart.unwrapped(first, last);
        let mut lap = [again[0] - first[0], again[1] - first[1]];
        // A loop through a pole need not go round it.
        if let Some(jump) = last_jump {
            let excess = std::mem::take(&mut lap[0]);
            nodes[jump..].iter_mut().for_each(|node| node.uv[0] -= excess);
        }
        Ring { nodes, lap }
    }

    fn reverse(&mut self) {
        self.is_reversed ^= true;
        self.rings.iter_mut().for_each(Ring::reverse);
    }

    pub(super) fn add_vertex(&mut self, uv: Uv) -> usize {
        self.vertices.push(self.chart.point(uv));
        self.vertices.len() - 1
    }

    /// Makes the rings one outer polygon and its holes. On a surface that has two sides to a loop,
    /// as a sphere does, only the loop's direction tells which is the face. On any other, a
    /// direction that disagrees with the face's normal is put down to that normal.
    pub(super) fn close(&mut self, face: &Face) -> Laid<()> {
        let goes_round =
            |rings: &[Ring], axis: usize| rings.iter().any(|ring| ring.lap[axis] != 0.0);
        if goes_round(&self.rings, 1) {
            if goes_round(&self.rings, 0) {
                return Err("has a boundary that winds round its surface both ways");
            }
            self.chart.swap();
            self.rings.iter_mut().for_each(Ring::swap);
            self.reverse();
        }
        let largest = self.rings.iter().map(Ring::area).enumerate();
        let largest = largest.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
        let [has_lower, has_upper] = [false, true].map(|is_upper| self.pole(is_upper).is_some());
        let is_closed = self.chart.periods[1].is_some() || (has_lower && has_upper);
        let has_no_outside = matches!(face.surface, Surface::Sphere { .. } | Surface::Torus { .. })
            || (is_closed && face.outer.is_none());
        let outer = match (largest, self.chart.periods[0]) {
            (Some((_, area)), Some(period))
                if goes_round(&self.rings, 0) || (has_no_outside && area < 0.0) =>
            {
                self.band(period)?
            }
            (Some((at, area)), _) => {
                if area < 0.0 {
                    self.reverse();
                }
                self.rings.swap_remove(at)
            }
            (None, Some(period)) => self.band(period)?,
            (None, None) => return Err("has no boundary"),
        };
        for hole in &mut self.rings {
            if hole.move_into(&outer, self.chart.periods) && hole.area() > 0.0 {
                hole.reverse();
            }
        }
        self.rings.insert(0, outer);
        Ok(())
    }

    fn pole(&self, is_upper: bool) -> Option<Pole> {
        self.chart.poles.iter().find(|pole| pole.axis == 1 && pole.is_upper == is_upper).copied()
    }

    /// The polygon of a face that goes round its surface, between two rings, poles or seams.
    fn band(&mut self, period: f64) -> Laid<Ring> {
        const UNBOUNDED: &str = "has a boundary that encloses no part of its surface";
        let laps = |rings: &[Ring]| {
            [1.0, -1.0]
                .map(|sign| rings.iter().position(|ring| (ring.lap[0] / period).round() == sign))
        };
        let is_upside_down = match laps(&self.rings) {
            _ if self.chart.periods[1].is_some() => false,
            [Some(lower), Some(upper)] => self.rings[lower].level() > self.rings[upper].level(),
            [lower, upper] => lower != upper && self.pole(lower.is_some()).is_none(),
        };
        if is_upside_down {
            self.reverse();
        }
        let [lower, upper] =
            [0, 1].map(|end| laps(&self.rings)[end].map(|at| self.rings.swap_remove(at)));
        if self.rings.iter().any(|ring| ring.lap[0] != 0.0) {
            return Err(UNBOUNDED);
        }
        let Some(height) = self.chart.periods[1] else {
            let nodes = self.rings.iter().chain(&upper).flat_map(|ring| &ring.nodes);
            let lowest =
                nodes.min_by(|a, b| a.uv[1].total_cmp(&b.uv[1])).map_or(0.0, |it| it.uv[0]);
            let mut pole_ring = |is_upper: bool| {
                let uv = [lowest, self.pole(is_upper)?.value];
                let nodes = vec![Node { uv, vertex: self.add_vertex(uv), side: Side::Pole }];
                Some(Ring { nodes, lap: [if is_upper { -period } else { period }, 0.0] })
            };
            let ends = lower.or_else(|| pole_ring(false)).zip(upper.or_else(|| pole_ring(true)));
            return ends
                .and_then(|(lower, upper)| cut_open(&lower, upper, &mut self.rings))
                .ok_or(UNBOUNDED);
        };
        let (lower, mut upper) = match (lower, upper) {
            (Some(lower), Some(upper)) => (lower, upper),
            (None, None) => {
                let lower = self.girdle(period, height).ok_or(UNBOUNDED)?;
                let mut upper = lower.clone();
                upper.reverse();
                upper.shift([0.0, height]);
                (lower, upper)
            }
            _ => return Err(UNBOUNDED),
        };
        let below = |level: f64| ((lower.level() - level) / height + 1e-9).floor() + 1.0;
        for ring in self.rings.iter_mut().chain([&mut upper]) {
            ring.shift([0.0, below(ring.level()) * height]);
        }
        cut_open(&lower, upper, &mut self.rings).ok_or(UNBOUNDED)
    }

    /// A seam round a torus that is as far from its holes as any.
    fn girdle(&mut self, period: f64, height: f64) -> Option<Ring> {
        let boxes = Vec::from_iter(self.rings.iter().map(Ring::corners));
        let clearance = |level: f64| {
            let gaps = boxes.iter().map(|&[low, high]| {
                let middle = self.chart.unwrapped(between(low, high, 0.5), [0.0, level])[1];
                (middle - level).abs() - (high[1] - low[1]) / 2.0
            });
            gaps.fold(height, f64::min)
        };
        let levels = (0..64).map(|at| f64::from(at) / 64.0 * height).map(|it| (clearance(it), it));
        let (_, level) = levels.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 > 0.0)?;
        let nodes = (0..4).map(|at| {
            let uv = [f64::from(at) / 4.0 * period, level];
            Node { uv, vertex: self.add_vertex(uv), side: Side::Seam }
        });
        Some(Ring { nodes: nodes.collect(), lap: [period, 0.0] })
    }
}
