//! Curves as chains of lines, arcs and splines: how they are read, trimmed and cut into chords.

use std::f64::consts::TAU;
use std::rc::Rc;

use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::shortage;
use stepmesh::p21::Value;

use super::placement::{position, sin_cos};
use super::spline::SplineCurve;
use super::{Affine, Fineness};
use crate::formats::exchange::number;
use crate::formats::ifc::file::{Entity, Result};

/// The most curves and segments that one curve may consist of.
const MAX_SPANS: usize = 1 << 20;
/// An arc or a spline counts as so many, for its chords.
const CURVED_WEIGHT: usize = 16;
const MAX_CURVE_DEPTH: usize = 16;

#[derive(Clone)]
enum Basis {
    /// The points at 0 and 1.
    Line([Vec3; 2]),
    /// The image of the unit circle.
    Ellipse(Affine),
    Spline(Rc<SplineCurve>),
}

/// The stretch of a basis between two parameters, in either order.
#[derive(Clone)]
struct Span {
    basis: Basis,
    range: [f64; 2],
    /// How much of its curve's parameter it takes, in the file's terms.
    extent: f64,
}

#[derive(Clone, Default)]
pub(super) struct Curve {
    spans: Vec<Span>,
}

/// A point of a curve, with the unit tangents that arrive and leave.
#[derive(Clone, Copy)]
pub(super) struct Station {
    pub(super) point: Vec3,
    pub(super) tangents: [Vec3; 2],
}

#[derive(Clone, Copy)]
pub(super) enum Trim {
    Parameter(f64),
    Point(Vec3),
}

fn lerp([from, to]: [f64; 2], share: f64) -> f64 {
    if share == 1.0 { to } else { from + (to - from) * share }
}

impl Span {
    fn line(from: Vec3, to: Vec3) -> Self {
        Self { basis: Basis::Line([from, to]), range: [0.0, 1.0], extent: 1.0 }
    }

    /// The circular arc through three points, or two lines if they are in a row.
    fn arc([a, b, c]: [Vec3; 3]) -> Vec<Self> {
        let (u, v) = (b - a, c - a);
        let normal = u.cross(v);
        if normal.length() <= 1e-9 * u.length() * v.length() {
            return [[a, b], [b, c]].map(|[p, q]| Self { extent: 0.5, ..Self::line(p, q) }).into();
        }
        let to_centre = (v * u.length_sq() - u * v.length_sq()).cross(normal);
        let x = to_centre / (-2.0 * normal.length_sq());
        let frame = Affine { axes: [x, normal.unit_or_zero().cross(x), Vec3::ZERO], origin: a - x };
        let end = frame.local(c);
        let range = [0.0, end.y.atan2(end.x).rem_euclid(TAU)];
        vec![Self { basis: Basis::Ellipse(frame), range, extent: 1.0 }]
    }

    /// The point so far along it, from 0 to 1.
    fn at(&self, share: f64) -> Vec3 {
        let t = lerp(self.range, share);
        match &self.basis {
            Basis::Line([_, to]) if t == 1.0 => *to,
            Basis::Line([from, to]) => *from + (*to - *from) * t,
            Basis::Ellipse(frame) => frame.apply(Vec3::new(sin_cos(t).1, sin_cos(t).0, 0.0)),
            Basis::Spline(spline) => spline.at(t),
        }
    }

    fn tangent(&self, share: f64) -> Vec3 {
        let (sin, cos) = sin_cos(lerp(self.range, share));
        let sense = self.range[1] - self.range[0];
        match &self.basis {
            Basis::Line([from, to]) => (*to - *from) * sense,
            Basis::Ellipse(frame) => frame.turn(Vec3::new(-sin, cos, 0.0)) * sense,
            Basis::Spline(_) => self.at((share + 1e-6).min(1.0)) - self.at((share - 1e-6).max(0.0)),
        }
        .unit_or_zero()
    }

    fn part(&self, shares: [f64; 2]) -> Self {
        let extent = self.extent * (shares[1] - shares[0]).abs();
        Self { basis: self.basis.clone(), range: shares.map(|it| lerp(self.range, it)), extent }
    }

    /// Rising shares from 0 to 1, between which it is nearly straight.
    fn seeds(&self) -> Vec<f64> {
        let [from, to] = self.range;
        let inner: Vec<f64> = match &self.basis {
            Basis::Line(_) => Vec::new(),
            Basis::Ellipse(_) => (1..16).map(|step| f64::from(step) / 16.0).collect(),
            Basis::Spline(it) => {
                it.knots.samples().iter().map(|t| (t - from) / (to - from)).collect()
            }
        };
        let mut seeds = vec![0.0, 1.0];
        seeds.extend(inner.into_iter().filter(|share| (1e-6..1.0 - 1e-6).contains(share)));
        seeds.sort_by(f64::total_cmp);
        seeds
    }

    /// The shares at which its chords end.
    fn chord_ends(&self, fineness: Fineness) -> Vec<f64> {
        match &self.basis {
            Basis::Line(_) => vec![1.0],
            Basis::Ellipse(frame) => {
                let radius = frame.axes[0].length().max(frame.axes[1].length());
                let steps = fineness.steps(radius, self.range[1] - self.range[0]);
                (1..=steps).map(|step| step as f64 / steps as f64).collect()
            }
            Basis::Spline(_) => {
                let mut ends = Vec::new();
                for pair in self.seeds().windows(2) {
                    self.bisect([pair[0], pair[1]], fineness, fineness.max_halvings(), &mut ends);
                }
                ends
            }
        }
    }

    fn bisect(&self, shares: [f64; 2], fineness: Fineness, halvings: u32, ends: &mut Vec<f64>) {
        let [from, to] = shares.map(|share| self.at(share));
        let (chord, along) = ((to - from).length(), (to - from).unit_or_zero());
        let off = |share: f64| {
            let offset = self.at(lerp(shares, share)) - from;
            (offset - along * offset.dot(along).clamp(0.0, chord)).length()
        };
        // The margin covers what lies between the samples.
        let sagitta = 1.15 * [0.25, 0.5, 0.75].map(off).into_iter().fold(0.0, f64::max);
        let turn = (8.0 * sagitta / chord).min(TAU);
        let error = sagitta + fineness.reach * turn * turn / 8.0;
        let is_fine = error <= fineness.allowed() && turn <= fineness.max_turn;
        if is_fine || halvings == 0 || sagitta <= 1e-9 * fineness.units.per_metre {
            fineness.note(if sagitta <= 1e-9 * fineness.units.per_metre { sagitta } else { error });
            ends.push(shares[1]);
        } else {
            let middle = lerp(shares, 0.5);
            self.bisect([shares[0], middle], fineness, halvings - 1, ends);
            self.bisect([middle, shares[1]], fineness, halvings - 1, ends);
        }
    }

    /// The share at which it is nearest to a point.
    fn nearest(&self, point: Vec3) -> f64 {
        if let Basis::Line(_) = self.basis {
            let (from, step) = (self.at(0.0), self.at(1.0) - self.at(0.0));
            return ((point - from).dot(step) / step.length_sq().max(f64::MIN_POSITIVE))
                .clamp(0.0, 1.0);
        }
        let gap = |share: f64| (self.at(share) - point).length_sq();
        let narrow = |pair: &[f64]| {
            let mut range = [pair[0], pair[1]];
            for _ in 0..56 {
                let [low, high] = [0.38, 0.62].map(|share| lerp(range, share));
                range = if gap(low) < gap(high) { [range[0], high] } else { [low, range[1]] };
            }
            lerp(range, 0.5)
        };
        // Only a stretch that is no farther than it is long can hold a point nearer than a seed.
        let seeds = self.seeds();
        let least = seeds.iter().map(|&seed| gap(seed)).fold(f64::INFINITY, f64::min).sqrt();
        let may_hold = |pair: &&[f64]| {
            gap(pair[0]).sqrt() <= least + 2.0 * (self.at(pair[1]) - self.at(pair[0])).length()
        };
        let found = seeds.windows(2).filter(may_hold).map(narrow);
        [0.0, 1.0]
            .into_iter()
            .chain(found)
            .min_by(|&a, &b| gap(a).total_cmp(&gap(b)))
            .unwrap_or(0.0)
    }
}

impl Curve {
    pub(super) fn polyline(points: &[Vec3]) -> Self {
        Self { spans: points.windows(2).map(|pair| Span::line(pair[0], pair[1])).collect() }
    }

    /// The image under `frame` of an arc of the unit circle.
    pub(super) fn ellipse(frame: Affine, range: [f64; 2]) -> Self {
        let extent = (range[1] - range[0]).abs();
        Self { spans: vec![Span { basis: Basis::Ellipse(frame), range, extent }] }
    }

    /// A polyline whose corners are rounded, each to its radius. Roundings that would overlap on a
    /// line share it.
    pub(super) fn filleted(corners: &[(Vec3, f64)]) -> Self {
        let arms = |at: usize| [at - 1, at + 1].map(|other| corners[other].0 - corners[at].0);
        let turn = |at: usize| {
            let [back, on] = arms(at);
            back.cross(on).length().atan2(-back.dot(on))
        };
        let setback = |at: usize| match at == 0 || at + 1 == corners.len() {
            true => 0.0,
            false => corners[at].1.max(0.0) * (turn(at) / 2.0).tan(),
        };
        let mut curve = Self::default();
        let Some(&(mut end, _)) = corners.first() else { return curve };
        for (at, &(corner, radius)) in corners.iter().enumerate().skip(1) {
            let mut start = corner;
            let mut arc = None;
            if setback(at) > 1e-6 * radius.abs() && turn(at) < 3.1 {
                let [back, on] = arms(at);
                let fit = |arm: Vec3, other: usize| arm.length() / (setback(at) + setback(other));
                let share = fit(back, at - 1).min(fit(on, at + 1)).min(1.0);
                let (back, radius) = (back.unit_or_zero(), radius * share);
                let inward = (on - back * on.dot(back)).unit_or_zero() * radius;
                start = corner + back * (setback(at) * share);
                let axes = [-inward, -back * radius, Vec3::ZERO];
                arc = Some(Self::ellipse(Affine { axes, origin: start + inward }, [0.0, turn(at)]));
            }
            if (start - end).length() > 1e-9 * (corner - corners[at - 1].0).length() {
                curve.spans.push(Span::line(end, start));
            }
            end = arc.as_ref().map_or(corner, |arc| arc.at(1.0));
            curve.spans.extend(arc.into_iter().flat_map(|arc| arc.spans));
        }
        curve
    }

    /// A position on a curve is the number of a span plus a share of that span.
    pub(super) fn end(&self) -> f64 {
        self.spans.len() as f64
    }

    pub(super) fn at(&self, position: f64) -> Vec3 {
        let span = (position as usize).min(self.spans.len() - 1);
        self.spans[span].at(position - span as f64)
    }

    pub(super) fn seeds(&self) -> Vec<f64> {
        let spans = self.spans.iter().enumerate();
        spans
            .flat_map(|(at, span)| span.seeds().into_iter().map(move |it| at as f64 + it))
            .collect()
    }

    pub(super) fn is_straight(&self) -> bool {
        matches!(self.spans[..], [Span { basis: Basis::Line(_), .. }])
    }

    pub(super) fn reversed(self) -> Self {
        Self { spans: self.spans.iter().rev().map(|span| span.part([1.0, 0.0])).collect() }
    }

    fn position_of(&self, trim: Trim) -> f64 {
        match trim {
            Trim::Point(point) => {
                let spans = self.spans.iter().enumerate();
                let found = spans.map(|(at, span)| at as f64 + span.nearest(point));
                let gap = |&position: &f64| (self.at(position) - point).length_sq();
                found.min_by(|a, b| gap(a).total_cmp(&gap(b))).unwrap_or(0.0)
            }
            Trim::Parameter(mut left) => {
                if let [Span { basis: Basis::Spline(_), range, .. }] = &self.spans[..] {
                    left -= range[0].min(range[1]);
                }
                for (at, span) in self.spans.iter().enumerate() {
                    if left < span.extent {
                        return at as f64 + left.max(0.0) / span.extent.max(f64::MIN_POSITIVE);
                    }
                    left -= span.extent;
                }
                self.end()
            }
        }
    }

    fn between(&self, from: f64, to: f64) -> Vec<Span> {
        let spans = self.spans.iter().enumerate();
        let shares =
            spans.map(|(at, span)| (span, [from, to].map(|it| (it - at as f64).clamp(0.0, 1.0))));
        shares.filter(|(_, [a, b])| b - a > 1e-9).map(|(span, shares)| span.part(shares)).collect()
    }

    /// The stretch from one trim to the other. A closed curve is followed forwards or backwards.
    fn trimmed(&self, trims: [Trim; 2], is_forward: bool, gap: f64) -> Self {
        let [from, to] = trims.map(|trim| self.position_of(trim));
        let is_closed = (self.at(0.0) - self.at(self.end())).length() <= gap;
        let is_forward = if is_closed || from == to { is_forward } else { from < to };
        let [from, to] = if is_forward { [from, to] } else { [to, from] };
        let mut spans = self.between(from, to);
        if spans.is_empty() && is_closed {
            spans = [self.between(from, self.end()), self.between(0.0, to)].concat();
        }
        if spans.is_empty() {
            spans = if is_closed {
                self.spans.clone()
            } else {
                vec![Span::line(self.at(from), self.at(to))]
            };
        }
        if is_forward { Self { spans } } else { Self { spans }.reversed() }
    }

    /// Its chords' ends. A gap between two spans is bridged.
    pub(super) fn stations(&self, fineness: Fineness) -> Vec<Station> {
        let mut stations: Vec<Station> = Vec::new();
        for span in self.spans.iter().filter(|span| span.tangent(0.5) != Vec3::ZERO) {
            let station =
                |share| Station { point: span.at(share), tangents: [span.tangent(share); 2] };
            let mut first = station(0.0);
            match stations.last_mut() {
                Some(last) if (last.point - first.point).length() <= fineness.gap() => {
                    last.tangents[1] = first.tangents[1];
                    // A line's end is a number of the file, and an arc's is computed.
                    if let Basis::Line(_) = span.basis {
                        last.point = first.point;
                    }
                }
                last => {
                    // Turning to follow a narrow gap would give a sweep a kink.
                    let is_wide = |it: &&mut Station| {
                        (first.point - it.point).length() > 100.0 * fineness.gap()
                    };
                    if let Some(last) = last.filter(is_wide) {
                        first.tangents[0] = (first.point - last.point).unit_or_zero();
                        last.tangents[1] = first.tangents[0];
                    }
                    stations.push(first);
                }
            }
            let ends = span.chord_ends(fineness);
            shortage::grow(&mut stations, ends.len() + 1)
                .unwrap_or_else(|shortage| shortage.raise());
            stations.extend(ends.into_iter().map(station));
        }
        stations
    }

    pub(super) fn points(&self, fineness: Fineness) -> Vec<Vec3> {
        self.stations(fineness).iter().map(|station| station.point).collect()
    }

    /// Its points as a ring, in which the first is not repeated.
    pub(super) fn ring(&self, fineness: Fineness) -> Vec<Vec3> {
        let mut ring = self.points(fineness);
        if ring.len() > 1 && (ring[0] - ring[ring.len() - 1]).length() <= fineness.gap() {
            ring.pop();
        }
        ring
    }

    /// Adds a segment, turned round if the file has its sense wrong.
    fn extend(&mut self, mut next: Self, gap: f64, is_second: bool) {
        if !self.spans.is_empty() {
            let meets = |point: Vec3, other: Vec3| (point - other).length() <= gap;
            let (start, end) = (next.at(0.0), next.at(next.end()));
            let joins = |point: Vec3| meets(point, start) || meets(point, end);
            if is_second && !joins(self.at(self.end())) && joins(self.at(0.0)) {
                *self = std::mem::take(self).reversed();
            }
            if !meets(self.at(self.end()), start) && meets(self.at(self.end()), end) {
                next = next.reversed();
            }
        }
        self.spans.extend(next.spans);
    }
}

impl Fineness<'_> {
    /// A curve of at least one span.
    pub(super) fn curve(self, entity: &Entity) -> Result<Curve> {
        self.nested_curve(entity, 0, &mut 0)
    }

    /// The stretch of any curve between two trims.
    pub(super) fn trimmed(
        self,
        entity: &Entity,
        trims: [Trim; 2],
        is_forward: bool,
    ) -> Result<Curve> {
        Ok(self.trim(entity, self.curve(entity)?, trims, is_forward))
    }

    fn trim(self, entity: &Entity, mut curve: Curve, trims: [Trim; 2], is_forward: bool) -> Curve {
        let span = &mut curve.spans[0];
        match &span.basis {
            Basis::Line([from, to]) if entity.is("IfcLine") => {
                span.range = trims.map(|trim| match trim {
                    Trim::Parameter(t) => t,
                    Trim::Point(it) => (it - *from).dot(*to - *from) / (*to - *from).length_sq(),
                });
                span.extent = (span.range[1] - span.range[0]).abs();
            }
            Basis::Ellipse(frame) if entity.is("IfcConic") => {
                let [from, to] = trims.map(|trim| match trim {
                    Trim::Parameter(angle) => angle * self.units.radians,
                    Trim::Point(point) => {
                        let [x, y, _] =
                            frame.axes.map(|it| it.dot(point - frame.origin) / it.length_sq());
                        y.atan2(x)
                    }
                });
                let sense = if is_forward { 1.0 } else { -1.0 };
                let sweep = ((to - from) * sense).rem_euclid(TAU);
                let is_full = sweep * frame.stretch() < self.gap() / 10.0 && sweep < 1e-5;
                let sweep = if is_full { TAU } else { sweep };
                span.range = [from, from + sweep * sense];
                span.extent = sweep / self.units.radians;
            }
            _ => return curve.trimmed(trims, is_forward, self.gap()),
        }
        curve
    }

    fn nested_curve(self, entity: &Entity, depth: usize, count: &mut usize) -> Result<Curve> {
        if depth > MAX_CURVE_DEPTH || *count > MAX_SPANS {
            return Err(
                entity.flaw("is part of itself, or of a curve that is too deep or too long")
            );
        }
        let mut inner = |entity: &Entity| self.nested_curve(entity, depth + 1, count);
        let curve = match entity.name() {
            "IfcPolyline" => Curve::polyline(&entity.points(entity.value(0))?),
            "IfcIndexedPolyCurve" => indexed_curve(entity)?,
            "IfcLine" => {
                let (origin, vector) = (entity.point(0)?, entity.entity(1)?);
                let step = vector.direction(0)?.unwrap_or_default() * vector.number(1)?;
                if step == Vec3::ZERO {
                    return Err(vector.flaw("has no length"));
                }
                Curve::polyline(&[origin, origin + step])
            }
            "IfcCircle" | "IfcEllipse" => {
                let mut frame = position(entity, 0)?;
                let radii = [entity.number(1)?, entity.number_or(2, entity.number(1)?)?];
                if radii[0].min(radii[1]) <= 0.0 {
                    return Err(entity.flaw("needs a positive radius"));
                }
                frame.axes = [frame.axes[0] * radii[0], frame.axes[1] * radii[1], Vec3::ZERO];
                let mut curve = Curve::ellipse(frame, [0.0, TAU]);
                curve.spans[0].extent /= self.units.radians;
                curve
            }
            "IfcTrimmedCurve" => {
                let basis = entity.entity(0)?;
                let trims = [trim_of(entity, 1)?, trim_of(entity, 2)?];
                self.trim(&basis, inner(&basis)?, trims, !entity.says(3, "F"))
            }
            "IfcSurfaceCurve" | "IfcSeamCurve" | "IfcIntersectionCurve" => {
                inner(&entity.entity(0)?)?
            }
            "IfcGradientCurve" | "IfcSegmentedReferenceCurve" => return Err(entity.unsupported()),
            _ if entity.is("IfcCompositeCurve") => {
                let mut curve = Curve::default();
                for (at, segment) in entity.entities(0)?.iter().enumerate() {
                    if !segment.is("IfcCompositeCurveSegment") {
                        return Err(segment.unsupported());
                    }
                    let mut next = inner(&segment.entity(2)?)?;
                    if let Ok(length) = segment.number(3) {
                        let scale = length / next.spans.iter().map(|it| it.extent).sum::<f64>();
                        next.spans.iter_mut().for_each(|span| span.extent *= scale);
                    }
                    let next = if segment.says(1, "F") { next.reversed() } else { next };
                    curve.extend(next, 10.0 * self.gap(), at == 1);
                }
                curve
            }
            _ if entity.is("IfcBSplineCurve") => {
                let spline = SplineCurve::read(entity)?;
                let range = spline.knots.domain();
                let basis = Basis::Spline(spline.into());
                Curve { spans: vec![Span { basis, range, extent: range[1] - range[0] }] }
            }
            _ => return Err(entity.unsupported()),
        };
        let weight = |span: &Span| if let Basis::Line(_) = span.basis { 1 } else { CURVED_WEIGHT };
        *count += curve.spans.iter().map(weight).sum::<usize>();
        if curve.spans.is_empty() { Err(entity.flaw("has no segment")) } else { Ok(curve) }
    }
}

/// Of a point and a parameter, the one that the curve prefers.
fn trim_of(curve: &Entity, slot: usize) -> Result<Trim> {
    let given = curve.list(slot)?;
    let point = given.iter().find(|value| matches!(value, Value::Ref(_)));
    match (point, given.iter().find_map(number)) {
        (_, Some(t)) if point.is_none() || curve.says(4, "PARAMETER") => Ok(Trim::Parameter(t)),
        (Some(point), _) => Ok(Trim::Point(curve.follow(point)?.coordinates()?)),
        _ => Err(curve.flaw("lacks a trim")),
    }
}

fn indexed_curve(entity: &Entity) -> Result<Curve> {
    let points = entity.point_list(0)?;
    if entity.list(1)?.is_empty() {
        return Ok(Curve::polyline(&points));
    }
    let mut spans = Vec::new();
    for segment in entity.list(1)? {
        let is_arc = matches!(segment, Value::Typed(name, _) if name == "IFCARCINDEX");
        match entity.pick(segment, &points)?[..] {
            [a, b, c] if is_arc => spans.extend(Span::arc([a, b, c])),
            _ if is_arc => return Err(entity.flaw("has an arc of other than three points")),
            ref line => spans.extend(Curve::polyline(line).spans),
        }
    }
    Ok(Curve { spans })
}
