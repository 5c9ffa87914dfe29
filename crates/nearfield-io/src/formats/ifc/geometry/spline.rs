//! Rational B-spline curves and surfaces, read into the form that `stepmesh` evaluates.

use nearfield_core::geometry::Vec3;
use stepmesh::internals::{Nurbs1, Nurbs2, Surface};

use crate::formats::ifc::file::{Entity, Result};

/// The highest that `stepmesh` evaluates.
const MAX_DEGREE: usize = 16;

/// A control point times its weight, and the weight.
type Weighted = [f64; 4];

pub(super) struct Knots {
    degree: usize,
    values: Vec<f64>,
}

impl Knots {
    /// `slots` are those of the degree, the multiplicities and the knots.
    fn read(entity: &Entity, slots: [usize; 3], points: usize) -> Result<Self> {
        let degree = entity.number(slots[0])? as usize;
        let flaw = || entity.flaw("has knots that do not fit its degree and control points");
        if !(1..=MAX_DEGREE).contains(&degree) || points <= degree {
            return Err(flaw());
        }
        let mut values = Vec::new();
        let counts = entity.numbers(entity.value(slots[1]))?;
        for (count, knot) in counts.into_iter().zip(entity.numbers(entity.value(slots[2]))?) {
            values.extend(std::iter::repeat_n(knot, (count as usize).min(degree + 1)));
        }
        let fits = values.len() == points + degree + 1 && values.is_sorted();
        if fits && values[degree] < values[points] {
            Ok(Self { degree, values })
        } else {
            Err(flaw())
        }
    }

    fn inner(&self) -> &[f64] {
        &self.values[self.degree..self.values.len() - self.degree]
    }

    pub(super) fn domain(&self) -> [f64; 2] {
        [self.inner()[0], self.inner()[self.inner().len() - 1]]
    }

    /// Rising parameters over the domain, so many that no wave can hide between two.
    pub(super) fn samples(&self) -> Vec<f64> {
        let spans = self.inner().windows(2).filter(|span| span[0] < span[1]);
        let within = spans.flat_map(|span| {
            let share = move |step| step as f64 / self.degree as f64;
            (0..self.degree).map(move |step| span[0] + (span[1] - span[0]) * share(step))
        });
        within.chain([self.domain()[1]]).collect()
    }
}

fn weighted(
    entity: &Entity,
    points: Vec<Vec3>,
    weights: Option<Vec<f64>>,
) -> Result<Vec<Weighted>> {
    let weights = weights.unwrap_or_else(|| vec![1.0; points.len()]);
    if weights.len() != points.len() || weights.iter().any(|&weight| weight <= 0.0) {
        return Err(entity.flaw("needs a positive weight for each control point"));
    }
    Ok(points
        .into_iter()
        .zip(weights)
        .map(|(point, weight)| [point.x * weight, point.y * weight, point.z * weight, weight])
        .collect())
}

pub(super) struct SplineCurve {
    pub(super) knots: Knots,
    nurbs: Nurbs1,
}

impl SplineCurve {
    pub(super) fn read(entity: &Entity) -> Result<Self> {
        let points = entity.points(entity.value(1))?;
        let (knots, weights_slot) = if entity.is("IfcBezierCurve") {
            (bezier_knots(entity, points.len())?, 5)
        } else {
            (Knots::read(entity, [0, 5, 6], points.len())?, 8)
        };
        let weights = entity.has(weights_slot).then(|| entity.numbers(entity.value(weights_slot)));
        let ctrl = weighted(entity, points, weights.transpose()?)?;
        let nurbs = Nurbs1 { degree: knots.degree, knots: knots.values.clone(), ctrl };
        Ok(Self { knots, nurbs })
    }

    pub(super) fn at(&self, t: f64) -> Vec3 {
        self.nurbs.derivs(t).0.into()
    }
}

fn bezier_knots(entity: &Entity, points: usize) -> Result<Knots> {
    let degree = entity.number(0)? as usize;
    if !(1..=MAX_DEGREE).contains(&degree)
        || points <= degree
        || !(points - 1).is_multiple_of(degree)
    {
        return Err(entity.flaw("has a degree that does not fit its control points"));
    }
    let last = (points - 1) / degree;
    let knots = (0..=points + degree).map(|at| (at.saturating_sub(1) / degree).min(last) as f64);
    Ok(Knots { degree, values: knots.collect() })
}

pub(super) struct SplineSurface {
    pub(super) knots: [Knots; 2],
    nurbs: Surface,
}

impl SplineSurface {
    pub(super) fn read(entity: &Entity) -> Result<Self> {
        let mut rows = Vec::new();
        for (at, row) in entity.list(2)?.iter().enumerate() {
            let weights = entity.list(12)?.get(at).map(|row| entity.numbers(row)).transpose()?;
            rows.push(weighted(entity, entity.points(row)?, weights)?);
        }
        let width = rows.first().map_or(0, Vec::len);
        if rows.iter().any(|row| row.len() != width) {
            return Err(entity.flaw("has rows of control points that differ in length"));
        }
        let knots =
            [Knots::read(entity, [0, 7, 9], rows.len())?, Knots::read(entity, [1, 8, 10], width)?];
        let [(du, ku), (dv, kv)] = knots.each_ref().map(|it| (it.degree, it.values.clone()));
        let nurbs = Nurbs2 { du, dv, ku, kv, ctrl: rows, closed_u: false, closed_v: false };
        Ok(Self { knots, nurbs: Surface::Nurbs(nurbs) })
    }

    pub(super) fn at(&self, [u, v]: [f64; 2]) -> Vec3 {
        self.nurbs.point(u, v).into()
    }

    /// The parameters of the nearest point, by a slow search of the whole surface.
    pub(super) fn project(&self, point: Vec3) -> Option<[f64; 2]> {
        self.nurbs.project(point.to_array(), None).map(Into::into)
    }
}
