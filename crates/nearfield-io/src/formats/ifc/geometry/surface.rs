//! Curved surfaces: their points by parameters, and the parameters of a point.

use std::f64::consts::{FRAC_PI_2, TAU};

use nearfield_core::geometry::{Bounds, Vec3};

use super::curve::Curve;
use super::placement::position;
use super::spline::SplineSurface;
use super::{Affine, Fineness};
use crate::formats::ifc::file::{Entity, Result};

pub(super) type Uv = [f64; 2];

enum Form {
    /// u runs along the curve, and v along the unit vector.
    Extrusion(Curve, Vec3),
    /// u is the angle about the axis through the point, and v runs along the curve.
    Revolution(Curve, Vec3, Vec3),
    Spline(SplineSurface),
}

pub(super) struct Surface {
    form: Form,
    place: Affine,
    /// The range of each parameter, which may be infinite.
    pub(super) domain: [[f64; 2]; 2],
    /// The period of each parameter in which the surface closes.
    pub(super) periods: [Option<f64>; 2],
    /// Points from which a search can start, in the surface's own frame.
    seeds: Vec<(Uv, Vec3)>,
}

/// Some versions of Revit place a swept surface's curve or direction, and still give its position.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Standard,
    CurvePlaced,
    AllPlaced,
}

const ENDLESS: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

impl Fineness<'_> {
    /// How far a bound or a directrix with these points may miss its surface. Revit gives a curved
    /// edge as a few chords.
    pub(super) fn max_gap(self, points: impl Iterator<Item = Vec3>) -> f64 {
        (0.05 * Bounds::around(points).size().length()).max(100.0 * self.gap())
    }
}

impl Surface {
    pub(super) fn read(entity: &Entity, fineness: Fineness) -> Result<Self> {
        Self::read_as(entity, fineness, Reading::Standard)
    }

    /// The surface on which these points lie, if they do.
    pub(super) fn through(
        entity: &Entity,
        points: &[Vec3],
        fineness: Fineness,
    ) -> Result<Option<Self>> {
        let samples = || points.iter().step_by(points.len().div_ceil(8).max(1));
        let gap = |it: &Self| samples().map(|&point| it.distance_to(point)).fold(0.0, f64::max);
        let mut surface = Self::read(entity, fineness)?;
        let mut least = gap(&surface);
        for reading in [Reading::CurvePlaced, Reading::AllPlaced] {
            if entity.is("IfcSweptSurface") && least > fineness.gap() {
                let other = Self::read_as(entity, fineness, reading)?;
                if gap(&other) < 0.1 * least {
                    (least, surface) = (gap(&other), other);
                }
            }
        }
        Ok((least <= fineness.max_gap(points.iter().copied())).then_some(surface))
    }

    fn distance_to(&self, point: Vec3) -> f64 {
        (self.at(self.locate(point)) - point).length()
    }

    fn read_as(entity: &Entity, fineness: Fineness, reading: Reading) -> Result<Self> {
        let [x, y, z] = Vec3::AXES;
        let circle = |origin: Vec3, up: Vec3, radius: f64, range: [f64; 2]| {
            Curve::ellipse(Affine { axes: [x * radius, up * radius, Vec3::ZERO], origin }, range)
        };
        let generator = || {
            let profile = entity.entity(0)?;
            match profile.name() {
                "IfcArbitraryOpenProfileDef" | "IfcArbitraryClosedProfileDef" => {
                    fineness.curve(&profile.entity(2)?)
                }
                _ => Err(profile.unsupported()),
            }
        };
        let (mut form, place_slot) = match entity.name() {
            "IfcCylindricalSurface" => {
                (Form::Extrusion(circle(Vec3::ZERO, y, entity.number(1)?, [0.0, TAU]), z), Some(0))
            }
            "IfcSphericalSurface" => {
                let meridian = circle(Vec3::ZERO, z, entity.number(1)?, [-FRAC_PI_2, FRAC_PI_2]);
                (Form::Revolution(meridian, Vec3::ZERO, z), Some(0))
            }
            "IfcToroidalSurface" => {
                let tube = circle(x * entity.number(1)?, z, entity.number(2)?, [0.0, TAU]);
                (Form::Revolution(tube, Vec3::ZERO, z), Some(0))
            }
            "IfcSurfaceOfLinearExtrusion" => {
                (Form::Extrusion(generator()?, entity.direction(2)?.unwrap_or(z)), Some(1))
            }
            "IfcSurfaceOfRevolution" => {
                let axis = position(entity, 2)?;
                (Form::Revolution(generator()?, axis.origin, axis.axes[2]), Some(1))
            }
            _ if entity.is("IfcBSplineSurface") => {
                (Form::Spline(SplineSurface::read(entity)?), None)
            }
            _ => return Err(entity.unsupported()),
        };
        let mut place = place_slot.map_or(Ok(Affine::IDENTITY), |slot| position(entity, slot))?;
        if reading != Reading::Standard {
            if let (Form::Extrusion(_, direction), Reading::CurvePlaced) = (&mut form, reading) {
                *direction = place.turn(*direction);
            }
            place = Affine::IDENTITY;
        }
        let along = |curve: &Curve| if curve.is_straight() { ENDLESS } else { [0.0, curve.end()] };
        let (domain, samples) = match &form {
            Form::Extrusion(curve, _) => ([along(curve), ENDLESS], [curve.seeds(), vec![0.0]]),
            Form::Revolution(curve, ..) => ([[0.0, TAU], along(curve)], [vec![0.0], curve.seeds()]),
            Form::Spline(it) => (
                it.knots.each_ref().map(|it| it.domain()),
                it.knots.each_ref().map(|it| it.samples()),
            ),
        };
        // Seeds lie between the samples, as a search cannot start at a pole or a seam.
        let samples = samples.map(|samples| {
            let stride = samples.len().div_ceil(64);
            let within = |pair: &[f64]| [0.25, 0.75].map(|it| pair[0] + (pair[1] - pair[0]) * it);
            let inner: Vec<f64> = samples.windows(2).flat_map(within).step_by(stride).collect();
            if inner.is_empty() { samples } else { inner }
        });
        let mut surface = Self { form, place, domain, periods: [None; 2], seeds: Vec::new() };
        let grid = samples[0].iter().flat_map(|&u| samples[1].iter().map(move |&v| [u, v]));
        surface.seeds = grid.map(|uv| (uv, surface.local(uv))).collect();
        surface.periods = [0, 1].map(|axis| {
            let [low, high] = domain[axis];
            let meets = |&other: &f64| {
                let end = |t: f64| surface.local(if axis == 0 { [t, other] } else { [other, t] });
                (end(low) - end(high)).length() <= fineness.gap()
            };
            (low.is_finite() && samples[1 - axis].iter().all(meets)).then_some(high - low)
        });
        Ok(surface)
    }

    /// A straight generator is endless for a face, whose bounds may pass it, and else has its ends.
    pub(super) fn bounded(mut self) -> Self {
        if let Form::Revolution(curve, ..) = &self.form {
            self.domain[1] = [0.0, curve.end()];
        }
        self
    }

    fn local(&self, uv: Uv) -> Vec3 {
        let [u, v] = [0, 1].map(|axis| match self.periods[axis] {
            Some(period) => {
                self.domain[axis][0] + (uv[axis] - self.domain[axis][0]).rem_euclid(period)
            }
            None => uv[axis],
        });
        match &self.form {
            Form::Extrusion(curve, direction) => curve.at(u) + *direction * v,
            Form::Revolution(curve, pivot, axis) => {
                Affine::rotation(*pivot, *axis, u).apply(curve.at(v))
            }
            Form::Spline(spline) => spline.at([u, v]),
        }
    }

    pub(super) fn at(&self, uv: Uv) -> Vec3 {
        self.place.apply(self.local(uv))
    }

    fn clamped(&self, uv: Uv) -> Uv {
        [0, 1].map(|axis| match self.periods[axis] {
            Some(_) => uv[axis],
            None => uv[axis].clamp(self.domain[axis][0], self.domain[axis][1]),
        })
    }

    /// The derivatives by u and v, in the surface's own frame.
    pub(super) fn tangents(&self, uv: Uv) -> [Vec3; 2] {
        [0, 1].map(|axis| {
            let extent = self.domain[axis][1] - self.domain[axis][0];
            let step = if extent.is_finite() { 1e-6 * extent } else { 1.0 };
            let [low, high] = [-step, step].map(|step| {
                let mut moved = uv;
                moved[axis] += step;
                self.clamped(moved)
            });
            (self.local(high) - self.local(low)) / (high[axis] - low[axis])
        })
    }

    pub(super) fn normal(&self, uv: Uv) -> Vec3 {
        let [du, dv] = self.tangents(uv);
        self.place.turn(du.cross(dv).unit_or_zero())
    }

    /// The parameters of the point of the surface that is nearest to `point`, which is close to it.
    pub(super) fn locate(&self, point: Vec3) -> Uv {
        let point = self.place.local(point);
        let starts = self.seeds.iter().map(|&([u, v], seed)| match &self.form {
            Form::Extrusion(_, direction) => {
                ([u, (point - seed).dot(*direction)], (point - seed).cross(*direction).length_sq())
            }
            Form::Revolution(_, pivot, axis) => {
                let [from, to] = [seed, point].map(|it| axis.cross(it - *pivot));
                let [out, up] = [to.length() - from.length(), (point - seed).dot(*axis)];
                ([from.cross(to).dot(*axis).atan2(from.dot(to)), v], out * out + up * up)
            }
            Form::Spline(_) => ([u, v], (point - seed).length_sq()),
        });
        let mut starts: Vec<(Uv, f64)> = starts.collect();
        let mut best = (starts[0].0, f64::INFINITY);
        let seed_gap_sq = starts.iter().map(|start| start.1).fold(f64::INFINITY, f64::min);
        // On a thin or folded surface the nearest seed may lie on the wrong side.
        for _ in 0..starts.len().min(6) {
            let nearest = (0..starts.len()).min_by(|&a, &b| starts[a].1.total_cmp(&starts[b].1));
            let (start, start_gap_sq) = starts.swap_remove(nearest.unwrap_or(0));
            let found = self.descend(start, point);
            best = if found.1 < best.1 { found } else { best };
            if best.1 <= 1e-6 * start_gap_sq {
                break;
            }
        }
        let found = match &self.form {
            Form::Spline(spline) if best.1 > 1e-2 * seed_gap_sq => spline.project(point),
            _ => None,
        };
        let found = found.map(|uv| self.clamped(uv));
        found.filter(|&uv| (self.local(uv) - point).length_sq() < best.1).unwrap_or(best.0)
    }

    /// Gauss-Newton steps towards a point, which also give the squared distance that is left.
    fn descend(&self, mut uv: Uv, point: Vec3) -> (Uv, f64) {
        let mut offset = point - self.local(uv);
        for _ in 0..24 {
            let [du, dv] = self.tangents(uv);
            let (a, b, c) = (du.length_sq(), du.dot(dv), dv.length_sq());
            let (p, q) = (du.dot(offset), dv.dot(offset));
            let joint = [c * p - b * q, a * q - b * p].map(|it| it / (a * c - b * b));
            // At a border or a pole only one parameter can move.
            let steps = [joint, joint.map(|it| it / 4.0), [p / a, 0.0], [0.0, q / c]];
            let trials = steps.into_iter().filter(|step| (step[0] + step[1]).is_finite());
            let trials = trials.map(|step| self.clamped([uv[0] + step[0], uv[1] + step[1]]));
            let mut trials = trials.map(|uv| (uv, point - self.local(uv)));
            let Some(better) = trials.find(|it| it.1.length_sq() < 0.98 * offset.length_sq())
            else {
                break;
            };
            (uv, offset) = better;
        }
        (uv, offset.length_sq())
    }
}
