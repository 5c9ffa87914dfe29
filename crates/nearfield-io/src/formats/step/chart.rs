//! A surface as a map from the plane of its parameters, with its periods and its poles.

use std::borrow::Cow;
use std::f64::consts::TAU;
use std::sync::OnceLock;

use nearfield_core::geometry::{Bounds, Vec3};
use stepmesh::internals::{Frame, Surface};

use super::edge::{degree, stations};

pub(super) type Uv = [f64; 2];

/// Two sides of a spline are one, or one side is a point, within this share of its size...
const COINCIDENT_SHARE: f64 = 1e-3;
/// ...and within so many millimetres.
const COINCIDENT_LENGTH: f64 = 0.01;
/// The nearest points of the lattice from which a search of the whole surface starts.
const SEARCH_STARTS: usize = 6;
const MAX_NEWTON_STEPS: usize = 40;

pub(super) fn between(from: Uv, to: Uv, share: f64) -> Uv {
    [0, 1].map(|axis| from[axis] + share * (to[axis] - from[axis]))
}

/// A side of the parameter range that is one point in space, such as the apex of a cone.
#[derive(Clone, Copy)]
pub(super) struct Pole {
    /// The parameter that is constant along the side.
    pub(super) axis: usize,
    pub(super) value: f64,
    pub(super) is_upper: bool,
    pub(super) point: Vec3,
    pub(super) radius: f64,
}

/// If only one parameter is periodic, it is the first.
pub(super) struct Chart<'a> {
    pub(super) surface: Cow<'a, Surface>,
    pub(super) periods: [Option<f64>; 2],
    pub(super) poles: Vec<Pole>,
    /// Whether the parameters are those of the surface in the other order, which turns its normal.
    pub(super) is_swapped: bool,
    ranges: [(f64, f64); 2],
    lattice: OnceLock<Vec<(Uv, Vec3)>>,
}

impl<'a> Chart<'a> {
    /// For a face with these points on its boundary. One that `has_seam` uses an edge twice.
    pub(super) fn new(surface: &'a Surface, boundary: &[Vec3], has_seam: bool) -> Self {
        let surface = match *surface {
            Surface::Sphere { ref frame, r } => {
                Cow::Owned(Surface::Sphere { frame: clear_frame(frame, boundary), r })
            }
            _ => Cow::Borrowed(surface),
        };
        let mut ranges = surface.param_bounds();
        if let Surface::Cone { r, half_angle, .. } = *surface
            && half_angle < 0.0
        {
            ranges[1].1 = -r / half_angle.tan();
        }
        let (periods, poles) = (surface.period().into(), Vec::new());
        let mut chart =
            Self { surface, periods, poles, is_swapped: false, ranges, lattice: OnceLock::new() };
        if !matches!(
            *chart.surface,
            Surface::Plane(_) | Surface::Cylinder { .. } | Surface::Torus { .. }
        ) {
            let size = Bounds::around(boundary.iter().copied()).size().length();
            (0..2).for_each(|axis| chart.examine_sides(axis, size, has_seam));
        }
        if chart.periods[0].is_none() && chart.periods[1].is_some() {
            chart.swap();
        }
        chart
    }

    /// Finds whether the two sides on which `axis` is constant are poles, or are the same curve.
    fn examine_sides(&mut self, axis: usize, face_size: f64, has_seam: bool) {
        let ((low, high), (first, last)) = (self.ranges[axis], self.ranges[1 - axis]);
        if !(last - first).is_finite() {
            return;
        }
        let line = |value: f64| {
            [0.0, 0.2, 0.45, 0.7, 1.0].map(|share| {
                let mut uv = [first + share * (last - first); 2];
                uv[axis] = value;
                self.point(uv)
            })
        };
        let size = |line: [Vec3; 5]| Bounds::around(line).size().length();
        let middle = (high - low).is_finite().then(|| line((low + high) / 2.0));
        let slack = |size: f64| (COINCIDENT_SHARE * size).min(COINCIDENT_LENGTH);
        let pole = |(value, is_upper): (f64, bool)| {
            let side = value.is_finite().then(|| line(value))?;
            let radius = 2.0 * size(side) + 0.1 * slack(face_size);
            let is_point = size(side) <= slack(middle.map_or(face_size, size));
            is_point.then_some(Pole { axis, value, is_upper, point: side[2], radius })
        };
        let poles = Vec::from_iter([(low, false), (high, true)].into_iter().filter_map(pole));
        let closes = |middle: [Vec3; 5]| {
            let gaps = line(low).into_iter().zip(line(high)).map(|(a, b)| (a - b).length());
            gaps.fold(0.0, f64::max) <= slack((middle[2] - line(low)[2]).length())
        };
        if !poles.is_empty() {
            self.periods[axis] = None;
        } else if has_seam && middle.is_some_and(closes) {
            self.periods[axis] = Some(high - low);
        }
        self.poles.extend(poles);
    }

    pub(super) fn swap(&mut self) {
        self.is_swapped ^= true;
        self.periods.reverse();
        self.ranges.reverse();
        self.poles.iter_mut().for_each(|pole| pole.axis = 1 - pole.axis);
        self.lattice = OnceLock::new();
    }

    fn ordered<T>(&self, [first, second]: [T; 2]) -> [T; 2] {
        if self.is_swapped { [second, first] } else { [first, second] }
    }

    /// Whether nearest points have a closed form.
    pub(super) fn is_elementary(&self) -> bool {
        use Surface::{Cone, Cylinder, Plane, Sphere, Torus};
        matches!(
            *self.surface,
            Plane(_) | Cylinder { .. } | Cone { .. } | Sphere { .. } | Torus { .. }
        )
    }

    pub(super) fn is_plane(&self) -> bool {
        matches!(*self.surface, Surface::Plane(_))
    }

    /// The point, and its derivative by each parameter.
    pub(super) fn jet(&self, uv: Uv) -> (Vec3, [Vec3; 2]) {
        let [u, v] = self.ordered([0, 1].map(|axis| {
            let (low, high) = self.ranges[axis];
            match self.periods[axis] {
                Some(period) if !(low..=high).contains(&uv[axis]) => {
                    low + (uv[axis] - low).rem_euclid(period)
                }
                _ => uv[axis],
            }
        }));
        let (point, along_u, along_v) = self.surface.derivs(u, v);
        (point.into(), self.ordered([along_u.into(), along_v.into()]))
    }

    pub(super) fn point(&self, uv: Uv) -> Vec3 {
        self.jet(uv).0
    }

    /// The same point, moved by whole periods to be nearest to `near`.
    pub(super) fn unwrapped(&self, uv: Uv, near: Uv) -> Uv {
        [0, 1].map(|axis| match self.periods[axis] {
            Some(period) => uv[axis] + ((near[axis] - uv[axis]) / period).round() * period,
            None => uv[axis],
        })
    }

    /// Values of a parameter over a range, close enough for no bend to hide between two.
    pub(super) fn stations(&self, axis: usize, [low, high]: [f64; 2]) -> Vec<f64> {
        let knots = &self.ordered(self.surface.breaks())[axis];
        let period = self.periods[axis].map(|length| (self.ranges[axis].0, length));
        let laps = period.map_or(0.0, |(_, length)| (high - low) / length);
        let least = ((2.0 * TAU * laps) as usize).max(if self.is_elementary() { 2 } else { 8 });
        let steps = self.ordered(degrees(&self.surface))[axis].max(3) - 1;
        stations(knots, period, [low, high], [steps, least])
    }

    /// The nearest point of the surface, and its distance. One that is found from `hint` and misses
    /// by no more than `slack` will do.
    pub(super) fn locate(&self, point: Vec3, hint: Option<Uv>, slack: f64) -> (Uv, f64) {
        let projected = || {
            let found = self.surface.project(point.to_array(), None);
            self.ordered(
                found.unwrap_or((self.ranges[0].0.max(0.0), self.ranges[1].0.max(0.0))).into(),
            )
        };
        if self.is_elementary() {
            let uv = projected();
            return (uv, (self.point(uv) - point).length());
        }
        let near = hint.map(|hint| self.descend(point, hint, 0.0));
        if let Some(near) = near.filter(|near| near.1 <= slack) {
            return near;
        }
        let is_bounded = self.ranges.iter().all(|(low, high)| (high - low).is_finite());
        let starts = if is_bounded { self.nearest_of_lattice(point) } else { vec![projected()] };
        let found = starts.into_iter().map(|start| self.descend(point, start, 0.0));
        let first = near.unwrap_or(([0.0; 2], f64::INFINITY));
        found.fold(first, |best, other| if other.1 < 0.9 * best.1 { other } else { best })
    }

    fn nearest_of_lattice(&self, point: Vec3) -> Vec<Uv> {
        let lattice = self.lattice.get_or_init(|| {
            // The middles of the cells, as no search leaves a pole.
            let [us, vs] = [0, 1].map(|axis| {
                let stations = self.stations(axis, self.ranges[axis].into());
                Vec::from_iter(stations.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0))
            });
            us.iter().flat_map(|&u| vs.iter().map(move |&v| ([u, v], self.point([u, v])))).collect()
        });
        let mut ranked =
            Vec::from_iter(lattice.iter().map(|&(uv, at)| ((at - point).length_sq(), uv)));
        ranked.select_nth_unstable_by(SEARCH_STARTS, |a, b| a.0.total_cmp(&b.0));
        ranked[..SEARCH_STARTS].iter().map(|it| it.1).collect()
    }

    /// Gauss–Newton from `start` towards the nearest point, until one is within `enough`. Wherever
    /// that ends, its distance bounds that of the surface.
    pub(super) fn descend(&self, point: Vec3, start: Uv, enough: f64) -> (Uv, f64) {
        let enough = enough.max(1e-13 * point.max_abs());
        let (mut best, mut trial) = ((start, f64::INFINITY), start);
        let mut step_length = 0.0;
        for _ in 0..MAX_NEWTON_STEPS {
            let (at, tangents) = self.jet(trial);
            let miss = (point - at).length();
            if miss < best.1 {
                best = (trial, miss);
                trial = self.newton_step(trial, point - at, tangents);
                let [along_u, along_v] =
                    [0, 1].map(|axis| tangents[axis] * (trial[axis] - best.0[axis]));
                step_length = (along_u + along_v).length();
            } else {
                trial = between(best.0, trial, 0.5);
                step_length /= 2.0;
            }
            if best.1 <= enough || step_length <= 0.02 * best.1 {
                break;
            }
        }
        best
    }

    fn newton_step(&self, from: Uv, residual: Vec3, tangents: [Vec3; 2]) -> Uv {
        let limited = |axis: usize, step: f64| {
            let (low, high) = self.ranges[axis];
            let reach = (high - low) / 4.0;
            let to = from[axis] + if step.is_finite() { step.clamp(-reach, reach) } else { 0.0 };
            if self.periods[axis].is_some() { to } else { to.clamp(low, high) }
        };
        let [a, b] = tangents;
        let normal = a.cross(b);
        let steps =
            [residual.cross(b), a.cross(residual)].map(|it| it.dot(normal) / normal.length_sq());
        let mut to = [0, 1].map(|axis| limited(axis, steps[axis]));
        // Where one parameter is held back, the other makes the best of it.
        if let Some(held) = (0..2).find(|&axis| to[axis] != from[axis] + steps[axis]) {
            let (rest, free) =
                (residual - tangents[held] * (to[held] - from[held]), tangents[1 - held]);
            to[1 - held] = limited(1 - held, rest.dot(free) / free.length_sq());
        }
        to
    }
}

fn degrees(surface: &Surface) -> [usize; 2] {
    match surface {
        Surface::Nurbs(spline) => [spline.du, spline.dv],
        Surface::Extrusion { curve, .. } => [degree(curve), 1],
        Surface::Revolution { curve, .. } => [1, degree(curve)],
        Surface::Offset { basis, .. } => degrees(basis),
        _ => [1, 1],
    }
}

/// A frame for a sphere whose poles keep clear of a boundary.
fn clear_frame(frame: &Frame, boundary: &[Vec3]) -> Frame {
    const CLEAR_COSINE: f64 = 0.95;
    let directions =
        Vec::from_iter(boundary.iter().map(|&it| (it - frame.origin.into()).unit_or_zero()));
    let nearness =
        |axis: Vec3| directions.iter().map(|it| it.dot(axis).abs()).fold(CLEAR_COSINE, f64::max);
    // A Fibonacci spiral from the frame's own pole to its equator.
    let axes = (0..32).map(|at| {
        let (height, (sine, cosine)) =
            (1.0 - f64::from(at) / 32.0, (2.4 * f64::from(at)).sin_cos());
        let radius = (1.0 - height * height).sqrt();
        Vec3::from(frame.x) * (radius * cosine)
            + Vec3::from(frame.y) * (radius * sine)
            + Vec3::from(frame.z) * height
    });
    let best = axes.map(|axis| (nearness(axis), axis)).min_by(|a, b| a.0.total_cmp(&b.0));
    best.and_then(|(_, axis)| Frame::new(frame.origin, axis.to_array(), frame.x))
        .unwrap_or(frame.clone())
}
