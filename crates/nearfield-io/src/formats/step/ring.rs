//! Polygons in a plane of parameters that may repeat.

use super::chart::{Uv, between};

/// A hole is sought this many periods away at most, as in a thread of so many turns.
const MAX_LAPS: f64 = 1000.0;

/// A segment of an edge's polyline.
#[derive(Clone, Copy)]
pub(super) struct Chord {
    pub(super) edge: u64,
    pub(super) index: usize,
    pub(super) is_straight: bool,
}

/// What leads from a node to the next.
#[derive(Clone, Copy)]
pub(super) enum Side {
    Edge(Chord),
    /// A line of parameters that is one point in space.
    Pole,
    /// A cut through the face, which the polygon runs along once each way.
    Seam,
}

#[derive(Clone, Copy)]
pub(super) struct Node {
    pub(super) uv: Uv,
    pub(super) vertex: usize,
    pub(super) side: Side,
}

#[derive(Clone)]
pub(super) struct Ring {
    pub(super) nodes: Vec<Node>,
    /// How far from its first node it ends. Zero, unless it goes round the surface.
    pub(super) lap: Uv,
}

/// Twice the signed area of a triangle.
fn turn(a: Uv, b: Uv, c: Uv) -> f64 {
    (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
}

impl Ring {
    /// Counts on past the last node.
    fn node(&self, at: usize) -> Node {
        let (node, laps) = (self.nodes[at % self.nodes.len()], (at / self.nodes.len()) as f64);
        Node { uv: [0, 1].map(|axis| node.uv[axis] + laps * self.lap[axis]), ..node }
    }

    pub(super) fn segments(&self) -> impl Iterator<Item = [Node; 2]> {
        let next = self.nodes[1..].iter().copied().chain([self.node(self.nodes.len())]);
        self.nodes.iter().zip(next).map(|(&from, to)| [from, to])
    }

    pub(super) fn area(&self) -> f64 {
        self.segments().map(|[a, b]| turn(self.nodes[0].uv, a.uv, b.uv)).sum::<f64>() / 2.0
    }

    /// The mean of its second parameter.
    pub(super) fn level(&self) -> f64 {
        if self.lap[0] == 0.0 {
            return self.nodes.iter().map(|node| node.uv[1]).sum::<f64>() / self.nodes.len() as f64;
        }
        let strips = self.segments().map(|[a, b]| (b.uv[0] - a.uv[0]) * (a.uv[1] + b.uv[1]) / 2.0);
        strips.sum::<f64>() / self.lap[0]
    }

    /// The least and the greatest corner of its box.
    pub(super) fn corners(&self) -> [Uv; 2] {
        corners(&self.nodes)
    }

    pub(super) fn reverse(&mut self) {
        let last = self.nodes[self.nodes.len() - 1].side;
        self.nodes.iter_mut().fold(last, |before, node| std::mem::replace(&mut node.side, before));
        self.nodes.reverse();
        self.lap = self.lap.map(|length| -length);
    }

    pub(super) fn swap(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.uv.reverse());
        self.lap.reverse();
    }

    pub(super) fn shift(&mut self, by: Uv) {
        self.nodes.iter_mut().for_each(|node| node.uv = [node.uv[0] + by[0], node.uv[1] + by[1]]);
    }

    /// How often it runs anticlockwise round a point.
    pub(super) fn winding(&self, point: Uv) -> i32 {
        let crossings =
            self.segments().map(|[a, b]| match (a.uv[1] <= point[1], b.uv[1] <= point[1]) {
                (true, false) => i32::from(turn(a.uv, b.uv, point) > 0.0),
                (false, true) => -i32::from(turn(a.uv, b.uv, point) < 0.0),
                _ => 0,
            });
        crossings.sum()
    }

    /// Moves it by whole periods to lie inside `outer`, and says whether it now does.
    pub(super) fn move_into(&mut self, outer: &Self, periods: [Option<f64>; 2]) -> bool {
        let probes = [0, 1, 2].map(|third| {
            let at = third * self.nodes.len() / 3;
            between(self.node(at).uv, self.node(at + 1).uv, 0.5)
        });
        let [low, high] = outer.corners();
        let shifts = |axis: usize| {
            let laps =
                |to: f64| periods[axis].map_or(0.0, |period| (to - probes[0][axis]) / period);
            let [first, last] = [low, high].map(|to| laps(to[axis]).clamp(-MAX_LAPS, MAX_LAPS));
            let range = first.floor() as i32..=last.ceil() as i32;
            range.map(move |laps| f64::from(laps) * periods[axis].unwrap_or(0.0))
        };
        let found = shifts(0).flat_map(|u| shifts(1).map(move |v| [u, v])).find(|by| {
            let is_inside = |it: &&Uv| outer.winding([it[0] + by[0], it[1] + by[1]]) != 0;
            probes.iter().filter(is_inside).count() >= 2
        });
        found.inspect(|&by| self.shift(by)).is_some()
    }

    fn top(&self) -> usize {
        (0..self.nodes.len())
            .max_by(|&a, &b| self.nodes[a].uv[1].total_cmp(&self.nodes[b].uv[1]))
            .unwrap_or(0)
    }

    /// Appends the nodes from one to another, moved along the first axis. A seam leaves the last.
    fn walk(&self, [from, to]: [usize; 2], shift: f64, nodes: &mut Vec<Node>) {
        let to = if to > from { to } else { to + self.nodes.len() };
        nodes.extend((from..=to).map(|at| {
            let Node { uv: [u, v], vertex, side } = self.node(at);
            Node { uv: [u + shift, v], vertex, side: if at == to { Side::Seam } else { side } }
        }));
    }
}

pub(super) fn corners<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> [Uv; 2] {
    nodes.into_iter().fold([[f64::MAX; 2], [f64::MIN; 2]], |[low, high], Node { uv, .. }| {
        [[low[0].min(uv[0]), low[1].min(uv[1])], [high[0].max(uv[0]), high[1].max(uv[1])]]
    })
}

/// The polygon of the band between two rings that go round a surface. Its seam climbs from the top
/// of `lower`, and through those of the `holes` that are in its way, which it takes out.
pub(super) fn cut_open(lower: &Ring, upper: Ring, holes: &mut Vec<Ring>) -> Option<Ring> {
    let period = lower.lap[0];
    let start = lower.top();
    let (mut rising, mut route) = (Vec::new(), Vec::new());
    lower.walk([start; 2], 0.0, &mut rising);
    holes.insert(0, upper);
    loop {
        let from = rising[rising.len() - 1].uv;
        if let [pole @ Node { side: Side::Pole, .. }] = &mut holes[0].nodes[..] {
            pole.uv[0] = from[0];
        }
        let (at, entry) = visible_above(from, holes, period)?;
        let ring = holes.swap_remove(at);
        let shift = ((from[0] - ring.nodes[entry].uv[0]) / period).round() * period;
        if at == 0 {
            ring.walk([entry; 2], shift, &mut rising);
            break;
        }
        ring.walk([entry, ring.top()], shift, &mut rising);
        route.push((ring, entry, shift - period));
    }
    for (ring, entry, shift) in route.into_iter().rev() {
        ring.walk([ring.top(), entry], shift, &mut rising);
    }
    Some(Ring { nodes: rising, lap: [0.0; 2] })
}

/// A ring and a node of it that a straight line reaches from a point below, and most steeply.
fn visible_above(from: Uv, rings: &[Ring], period: f64) -> Option<(usize, usize)> {
    let [low, high] = corners(rings.iter().flat_map(|ring| &ring.nodes));
    let height = (high[1] - from[1]).max(high[1] - low[1]);
    // In these coordinates `from` is the origin, and the period and the band are about one long.
    let local = |uv: Uv| [(uv[0] - from[0]) / period, (uv[1] - from[1]) / height];
    let nearby = |[a, b]: [Node; 2]| {
        let (a, b) = (local(a.uv), local(b.uv));
        let laps = ((a[0] + b[0]) / 2.0).round();
        [a, b].map(|[u, v]| [u - laps, v])
    };
    const HAIR: f64 = 1e-9;
    let segments = Vec::from_iter(rings.iter().flat_map(Ring::segments).map(nearby));
    let overhead = segments.iter().filter(|[a, b]| a[0].min(b[0]) <= 0.0 && a[0].max(b[0]) >= 0.0);
    let ceiling = overhead.map(|[a, b]| a[1].max(b[1])).filter(|&it| it > HAIR).fold(1.0, f64::min);
    let mut candidates = Vec::new();
    for (at, ring) in rings.iter().enumerate() {
        let exit = (at > 0).then(|| ring.top());
        for (entry, node) in ring.nodes.iter().enumerate().filter(|it| Some(it.0) != exit) {
            let [u, v] = local(node.uv);
            let u = u - u.round();
            if (v > HAIR && v <= ceiling + HAIR) || u.abs().max(v.abs()) <= HAIR {
                candidates.push((u.abs() + 1e-3 * v, [u, v], (at, entry)));
            }
        }
    }
    candidates.sort_by(|a, b| a.0.total_cmp(&b.0));
    let blocks = |&[a, b]: &[Uv; 2], to: Uv| {
        let ends_there =
            [a, b].iter().any(|it| (it[0] - to[0]).abs().max((it[1] - to[1]).abs()) <= HAIR);
        !ends_there
            && turn(a, b, [0.0; 2]) * turn(a, b, to) < 0.0
            && turn([0.0; 2], to, a) * turn([0.0; 2], to, b) <= 0.0
    };
    let free =
        candidates.into_iter().find(|it| !segments.iter().any(|segment| blocks(segment, it.1)));
    free.map(|it| it.2)
}
