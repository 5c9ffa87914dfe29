//! Samples an edge, once for both of its faces, so that their triangles meet.

use std::collections::BTreeMap;
use std::f64::consts::FRAC_PI_2;

use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::cancel;
use nearfield_core::runtime::shortage::require;
use stepmesh::internals::{Curve, Edge};

/// The most that an edge or a face turns between two vertices, in radians.
pub(super) const MAX_TURN: f64 = 0.5;
/// A chord is halved this often at most for its turn alone, which never ends at a corner.
const MAX_TURN_DEPTH: u32 = 6;
const MAX_DEPTH: u32 = 200;
/// What a sample takes by the time its faces are cut.
const SAMPLE_BYTES: usize = 1000;

/// Points from the start of an edge to its end, which are its vertices.
pub(super) struct Polyline {
    pub(super) points: Vec<Vec3>,
    parameters: Vec<f64>,
    pub(super) is_straight: bool,
}

impl Polyline {
    /// No chord is farther than `tolerance` from the curve, or cuts off more than `turn` of it.
    pub(super) fn of(edge: &Edge, tolerance: f64, turn: f64) -> Self {
        cancel::checkpoint();
        let (from, to) = span(edge);
        let parameters = match edge.curve {
            Curve::Line { .. } => vec![from, to],
            Curve::Circle { r, .. } => arc(from, to, tolerance / r, turn),
            Curve::Ellipse { a, b, .. } => arc(from, to, tolerance / a.max(b), turn),
            Curve::Nurbs(_) => bisected(&edge.curve, from, to, tolerance, turn),
        };
        let inner = parameters[1..parameters.len() - 1].iter().map(|&at| point(edge, at));
        let points = [edge.start.into()].into_iter().chain(inner).chain([edge.end.into()]);
        let is_straight = matches!(edge.curve, Curve::Line { .. });
        Self { points: points.collect(), parameters, is_straight }
    }

    /// Divides some chords, each into its number of `pieces`.
    pub(super) fn split(&mut self, edge: &Edge, pieces: &BTreeMap<usize, usize>) {
        require(
            pieces.values().sum::<usize>() * SAMPLE_BYTES,
            format_args!("the points of an edge"),
        );
        let (mut points, mut parameters) = (Vec::new(), Vec::new());
        for (chord, &from) in self.parameters.iter().enumerate() {
            points.push(self.points[chord]);
            parameters.push(from);
            let count = pieces.get(&chord).copied().unwrap_or(1);
            for piece in 1..count {
                let at = from + (self.parameters[chord + 1] - from) * piece as f64 / count as f64;
                points.push(point(edge, at));
                parameters.push(at);
            }
        }
        (self.points, self.parameters) = (points, parameters);
    }
}

fn point(edge: &Edge, at: f64) -> Vec3 {
    match edge.curve {
        Curve::Line { .. } => Vec3::from(edge.start) * (1.0 - at) + Vec3::from(edge.end) * at,
        _ => edge.curve.point(at).into(),
    }
}

/// The parameters of the start and the end.
fn span(edge: &Edge) -> (f64, f64) {
    let curve = &edge.curve;
    if let Curve::Line { .. } = curve {
        return (0.0, 1.0);
    }
    let (from, to) = (curve.project(edge.start), curve.project(edge.end));
    let sense = if edge.same_sense { 1.0 } else { -1.0 };
    if let Some(period) = curve.period() {
        let length = (sense * (to - from)).rem_euclid(period);
        return (from, from + sense * if length == 0.0 { period } else { length });
    } else if sense * (to - from) > 0.0 {
        return (from, to);
    }
    // Where a curve all but closes, a vertex may be nearest to its wrong end.
    let (low, high) = curve.param_range();
    let (first, last) = if edge.same_sense { (low, high) } else { (high, low) };
    let length = |a: f64, b: f64| (point(edge, a) - point(edge, b)).length();
    if length(low, high) > 0.01 * length(low, (low + high) / 2.0) {
        return (from, to);
    }
    let is_at = |at: f64, end: f64| (at - end).abs() < 0.01 * (high - low);
    match (is_at(from, last), is_at(to, first)) {
        (true, false) if edge.start != edge.end => (first, to),
        (false, true) if edge.start != edge.end => (from, last),
        _ if edge.start == edge.end || is_at(from, last) => (first, last),
        _ => (from, to),
    }
}

/// Equal steps on a circle, with a `sagitta` in radii.
fn arc(from: f64, to: f64, sagitta: f64, turn: f64) -> Vec<f64> {
    let step = (8.0 * sagitta).sqrt().min(turn).min(FRAC_PI_2);
    let count = (((to - from).abs() / step).ceil() as usize).max(1);
    require(count.saturating_mul(SAMPLE_BYTES), format_args!("the points of an edge"));
    (0..=count).map(|at| from + (to - from) * at as f64 / count as f64).collect()
}

/// Ascending parameters from `low` to `high`: `steps` between any two knots, and `least` in all.
pub(super) fn stations(
    knots: &[f64],
    period: Option<(f64, f64)>,
    [low, high]: [f64; 2],
    [steps, least]: [usize; 2],
) -> Vec<f64> {
    let mut breaks = vec![low, high];
    match period {
        Some((start, length)) if !knots.is_empty() => {
            let lap = |at: f64| ((at - start) / length).floor() as i32;
            for shift in (lap(low)..=lap(high)).map(|lap| f64::from(lap) * length) {
                breaks.extend(knots.iter().chain([&start]).map(|knot| knot + shift));
            }
        }
        _ => breaks.extend(knots),
    }
    breaks.retain(|at| (low..=high).contains(at));
    breaks.sort_by(f64::total_cmp);
    let between = breaks.windows(2).filter(|pair| pair[0] < pair[1]).flat_map(|pair| {
        let (from, length) = (pair[0], pair[1] - pair[0]);
        let count = steps.max((least as f64 * length / (high - low)).ceil() as usize);
        (0..count).map(move |at| from + length * at as f64 / count as f64)
    });
    between.chain([high]).collect()
}

/// A span of a spline may bend about as often as this.
pub(super) fn degree(curve: &Curve) -> usize {
    if let Curve::Nurbs(spline) = curve { spline.degree } else { 1 }
}

/// The distance from a point to the chord between two others.
pub(super) fn off_chord(point: Vec3, [from, to]: [Vec3; 2]) -> f64 {
    let along = (point - from).dot(to - from) / (to - from).length_sq().max(f64::MIN_POSITIVE);
    (point - from - (to - from) * along.clamp(0.0, 1.0)).length()
}

/// Douglas and Peucker's division, which probes each chord at its quarters and in every knot span.
fn bisected(curve: &Curve, from: f64, to: f64, tolerance: f64, turn: f64) -> Vec<f64> {
    let probe = |at: f64| (at, Vec3::from(curve.point(at)));
    let period = curve.period().map(|length| (curve.param_range().0, length));
    let ends = [from.min(to), from.max(to)];
    let fixed = Vec::from_iter(
        stations(&curve.breaks(), period, ends, [degree(curve).max(3), 8]).into_iter().map(probe),
    );
    let mut parameters = vec![ends[0]];
    let mut chords = vec![(probe(ends[0]), probe(ends[1]), 0)];
    while let Some((start, end, depth)) = chords.pop() {
        let quarters = [0.25, 0.5, 0.75].map(|share| probe(start.0 + share * (end.0 - start.0)));
        let within = &fixed[fixed.partition_point(|it| it.0 <= start.0)..];
        let probes = quarters.iter().chain(within.iter().take_while(|it| it.0 < end.0));
        let offsets = probes.map(|&it| (off_chord(it.1, [start.1, end.1]), it));
        let (offset, farthest) = offsets.fold((0.0, start), |a, b| if b.0 > a.0 { b } else { a });
        let length = (end.1 - start.1).length();
        let is_bent = depth < MAX_TURN_DEPTH && offset > length * turn / 8.0;
        // The farthest point may lie between two probes.
        if depth < MAX_DEPTH && (is_bent || offset > 0.9 * tolerance) {
            chords.extend([(farthest, end, depth + 1), (start, farthest, depth + 1)]);
        } else {
            parameters.push(end.0);
            if parameters.len().is_multiple_of(1 << 14) {
                cancel::checkpoint();
                require(parameters.len() * SAMPLE_BYTES, format_args!("the points of an edge"));
            }
        }
    }
    if to < from {
        parameters.reverse();
    }
    parameters
}
