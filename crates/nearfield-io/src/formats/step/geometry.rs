//! Curves and surfaces. Those that `stepmesh` does not decode become others of the same shape.

use std::f64::consts::{FRAC_PI_2, PI};

use nearfield_core::geometry::Vec3;
use stepmesh::internals::{
    Curve, Frame, Nurbs1, Surface, Units, decode_curve, decode_surface, expand_knots,
};

use super::chart::Chart;
use super::entity::{Decoded, Entity, Flaw, MAX_WRAPPERS};
use crate::formats::exchange::number;

/// An angle, or a share of a length, that is only the rounding of a file.
const ALIGNED: f64 = 1e-7;

/// The curve of an edge between these ends, and whether it runs as the entity does.
pub(super) fn curve(
    mut entity: Entity<'_>,
    ends: [Vec3; 2],
    units: Units,
) -> Decoded<(Curve, bool)> {
    let mut agrees = true;
    for _ in 0..MAX_WRAPPERS {
        let curve = match entity.kind() {
            "SURFACE_CURVE" | "SEAM_CURVE" | "INTERSECTION_CURVE" | "TRIMMED_CURVE" => {
                agrees ^= entity.kind() == "TRIMMED_CURVE" && !entity.flag(4)?;
                entity = entity.link(1)?;
                continue;
            }
            "POLYLINE" => polyline(entity, units)?,
            "HYPERBOLA" | "PARABOLA" => open_conic(entity, ends, units)?,
            _ => {
                decode_curve(entity.file, entity.id, units).map_err(|it| Flaw::of(it, entity.id))?
            }
        };
        return Ok((curve, agrees));
    }
    Err(entity.flaw("is a curve that is defined by itself"))
}

fn weighted(point: Vec3, weight: f64) -> [f64; 4] {
    [point.x * weight, point.y * weight, point.z * weight, weight]
}

/// Bézier segments of this degree, end to end.
fn segments(degree: usize, ctrl: Vec<[f64; 4]>) -> Curve {
    let count = (ctrl.len() - 1) / degree;
    let repeats: Vec<_> = (0..=count).map(|at| degree + usize::from(at % count == 0)).collect();
    let knots: Vec<_> = (0..=count).map(|at| at as f64).collect();
    Curve::Nurbs(Nurbs1 { degree, knots: expand_knots(&repeats, &knots), ctrl })
}

fn polyline(entity: Entity<'_>, units: Units) -> Decoded<Curve> {
    let points = entity.links(1)?.into_iter().map(|it| Ok(weighted(it.point(units)?, 1.0)));
    let ctrl = points.collect::<Decoded<Vec<_>>>()?;
    if ctrl.len() < 2 { Err(entity.lacks("two points or more", 1)) } else { Ok(segments(1, ctrl)) }
}

/// The arc of a hyperbola or a parabola between two points, as a rational quadratic.
fn open_conic(entity: Entity<'_>, ends: [Vec3; 2], units: Units) -> Decoded<Curve> {
    let frame = entity.link(1)?.frame(units)?;
    let length = |at| Ok(entity.number(at)? * units.length_mm);
    let at = |x, y, weight| weighted(frame.to_world([x, y, 0.0]).into(), weight);
    let [first, second] = ends.map(|end| (end - frame.origin.into()).dot(frame.y.into()));
    let (low, high) = (first.min(second), first.max(second));
    let ctrl = if entity.kind() == "PARABOLA" {
        let focal: f64 = length(2)?;
        let blossom = |s: f64, t: f64| at(s * t / (4.0 * focal), (s + t) / 2.0, 1.0);
        vec![blossom(low, low), blossom(low, high), blossom(high, high)]
    } else {
        let (a, b) = (length(2)?, length(3)?);
        let (from, to) = ((low / b).asinh(), (high / b).asinh());
        let control = |t: f64, weight| at(a * t.cosh() / weight, b * t.sinh() / weight, weight);
        let middle = control((from + to) / 2.0, ((to - from) / 2.0).cosh());
        vec![control(from, 1.0), middle, control(to, 1.0)]
    };
    match ctrl.as_flattened().iter().all(|value| value.is_finite()) {
        true => Ok(segments(2, ctrl)),
        false => Err(entity.lacks("a positive length", 2)),
    }
}

/// The surface of a face with these vertices, and whether its normal is the entity's.
pub(super) fn surface(
    mut entity: Entity<'_>,
    vertices: &[Vec3],
    units: Units,
) -> Decoded<(Surface, bool)> {
    let mut agrees = true;
    for _ in 0..MAX_WRAPPERS {
        let decoded =
            || decode_surface(entity.file, entity.id, units).map_err(|it| Flaw::of(it, entity.id));
        let surface = match entity.kind() {
            "RECTANGULAR_TRIMMED_SURFACE" => {
                agrees ^= entity.flag(6)? != entity.flag(7)?;
                entity = entity.link(1)?;
                continue;
            }
            "TOROIDAL_SURFACE" | "DEGENERATE_TOROIDAL_SURFACE" => {
                let (torus, is_outward) = torus(entity, vertices, units)?;
                agrees ^= !is_outward;
                torus
            }
            "SURFACE_OF_REVOLUTION" => {
                let (whole, trimmed) = (decoded()?, entity.link(1)?.as_a("TRIMMED_CURVE"));
                agrees ^= trimmed.is_some_and(|curve| matches!(curve.flag(4), Ok(false)));
                let angle = trimmed.and_then(|curve| trimmed_middle(curve, units));
                sheet(&whole, vertices, angle.unwrap_or(0.0)).unwrap_or(whole)
            }
            _ => decoded()?,
        };
        return Ok((surface, agrees));
    }
    Err(entity.flaw("is a surface that is defined by itself"))
}

/// A torus, and whether the entity's normal points away from the centre of its tube. One that
/// crosses its axis has two sheets, the outer "apple" and the inner "lemon", and a face lies on one.
fn torus(entity: Entity<'_>, vertices: &[Vec3], units: Units) -> Decoded<(Surface, bool)> {
    let frame = entity.link(1)?.frame(units)?;
    let (major, minor) = (entity.number(2)? * units.length_mm, entity.number(3)? * units.length_mm);
    if minor <= 0.0 {
        return Err(entity.lacks("a positive length", 3));
    } else if major.abs() > minor * (1.0 + 1e-9) {
        return Ok((Surface::Torus { frame, major: major.abs(), minor }, major > 0.0));
    }
    let misfit = |major: f64| {
        let off = vertices.iter().map(|&vertex| {
            let offset = vertex - frame.origin.into();
            let radius = offset.cross(frame.z.into()).length();
            ((radius - major).hypot(offset.dot(frame.z.into())) - minor).abs()
        });
        off.fold(0.0, f64::max)
    };
    // A lemon is declared by a flag, by a negative radius, or not at all.
    let declared = if entity.has(4) && !entity.flag(4)? { -major.abs() } else { major };
    let is_other = misfit(-declared) + 1e-6 * minor < 0.5 * misfit(declared);
    Ok((spindle(&frame, if is_other { -declared } else { declared }, minor), !is_other))
}

/// An arc from pole to pole about a centre at `major` from the axis, turned about that axis.
fn spindle(frame: &Frame, major: f64, minor: f64) -> Surface {
    let reach = (-major / minor).clamp(-1.0, 1.0).acos();
    let centre = frame.to_world([major, 0.0, 0.0]).into();
    let curve =
        arc([centre, Vec3::from(frame.x) * minor, Vec3::from(frame.z) * minor], -reach, reach);
    Surface::Revolution { curve, axis_origin: frame.origin, axis_dir: frame.z }
}

/// An arc of an ellipse, between two angles, as a rational quadratic.
fn arc([centre, x, y]: [Vec3; 3], from: f64, to: f64) -> Curve {
    let steps = 2 * ((to - from) / FRAC_PI_2).ceil().max(1.0) as usize;
    let step = (to - from) / steps as f64;
    let control = |at: usize| {
        let weight = if at % 2 == 1 { step.cos() } else { 1.0 };
        let (sine, cosine) = (from + at as f64 * step).sin_cos();
        weighted(centre + (x * cosine + y * sine) / weight, weight)
    };
    segments(2, (0..=steps).map(control).collect())
}

/// A line or an ellipse that crosses its axis sweeps two sheets. This is the one with the vertices,
/// or else with the `angle` of the ellipse, so that the surface ends at its poles.
fn sheet(surface: &Surface, vertices: &[Vec3], angle: f64) -> Option<Surface> {
    let &Surface::Revolution { ref curve, axis_origin, axis_dir } = surface else { return None };
    let (base, axis) = (Vec3::from(axis_origin), Vec3::from(axis_dir));
    let (frame, a, b) = match *curve {
        Curve::Line { origin, dir } => {
            return cone([origin.into(), dir.into()], [base, axis], vertices);
        }
        Curve::Circle { ref frame, r } => (frame, r, r),
        Curve::Ellipse { ref frame, a, b } => (frame, a, b),
        Curve::Nurbs(_) => return None,
    };
    let conic @ [centre, x, y] =
        [frame.origin.into(), Vec3::from(frame.x) * a, Vec3::from(frame.y) * b];
    let (normal, outwards) = (Vec3::from(frame.z), axis.cross(frame.z.into()));
    let (offset, swing) = ((centre - base).dot(outwards), x.dot(outwards).hypot(y.dot(outwards)));
    let is_coplanar =
        normal.dot(axis).abs() < ALIGNED && normal.dot(centre - base).abs() < ALIGNED * a;
    if !is_coplanar || offset.abs() > swing * (1.0 + ALIGNED) {
        return None;
    }
    let middle = y.dot(outwards).atan2(x.dot(outwards));
    let reach = (-offset / swing).clamp(-1.0, 1.0).acos();
    let mut arcs = [(middle, reach), (middle + PI, PI - reach)];
    if (angle - middle).cos() < reach.cos() {
        arcs.reverse();
    }
    let sheets = arcs.into_iter().filter(|it| it.1 > ALIGNED.sqrt()).map(|(middle, reach)| {
        let curve = arc(conic, middle - reach, middle + reach);
        let sheet = Surface::Revolution { curve, axis_origin, axis_dir };
        let chart = Chart::new(&sheet, vertices, false);
        (vertices.iter().map(|&it| chart.locate(it, None, 0.0).1).fold(0.0, f64::max), sheet)
    });
    sheets
        .reduce(|it, other| if other.0 + ALIGNED * a < 0.5 * it.0 { other } else { it })
        .map(|it| it.1)
}

/// What a line sweeps on the side of the vertices, if it meets the axis.
fn cone([point, along]: [Vec3; 2], [base, axis]: [Vec3; 2], vertices: &[Vec3]) -> Option<Surface> {
    let normal = axis.cross(along);
    let apex = base + axis * ((point - base).cross(along).dot(normal) / normal.length_sq());
    let miss = (apex - point).cross(along).length();
    if normal.length() < ALIGNED.sqrt() || miss > ALIGNED * (1.0 + (apex - point).length()) {
        return None;
    }
    let height: f64 = vertices.iter().map(|&vertex| (vertex - apex).dot(axis)).sum();
    let frame = Frame::new(apex.to_array(), (axis * height.signum()).to_array(), along.to_array())?;
    Some(match along.dot(axis).abs() {
        ..ALIGNED => Surface::Plane(frame),
        cosine => Surface::Cone { frame, r: 0.0, half_angle: normal.length().atan2(cosine) },
    })
}

/// The angle halfway along a trimmed conic.
fn trimmed_middle(curve: Entity<'_>, units: Units) -> Option<f64> {
    let [first, second] = [2, 3].map(|at| curve.list(at).ok()?.iter().find_map(number));
    let (first, second) = (first? * units.angle_rad, second? * units.angle_rad);
    let (from, to) = if curve.flag(4).ok()? { (first, second) } else { (second, first) };
    Some(from + (to - from).rem_euclid(2.0 * PI) / 2.0)
}
