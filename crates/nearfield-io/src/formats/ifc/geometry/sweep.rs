//! Solids that a profile sweeps out: along a line, about an axis, or along a curve.

use std::cell::Cell;
use std::f64::consts::TAU;

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::runtime::shortage;

use super::curve::{Curve, Station, Trim};
use super::placement::position;
use super::profile::Region;
use super::surface::Surface;
use super::{Affine, Fineness, MAX_ELEMENT_TRIANGLES};
use crate::formats::exchange::number;
use crate::formats::ifc::file::{Entity, Result};
use crate::formats::ifc::solid::{self, Operator, Shell, area_vector, edges};

/// The most slices of a tapered extrusion whose sides twist.
const MAX_SLICES: f64 = 256.0;

/// How far the two triangles of a quadrilateral are from the saddle that it spans.
fn twist([a, b, c, d]: [Vec3; 4]) -> f64 {
    (a - b + c - d).dot(area_vector(&[a, b, c, d]).unit_or_zero()).abs() / 4.0
}

impl Fineness<'_> {
    /// One shell for each region of the profile.
    pub(super) fn swept(self, entity: &Entity) -> Result<Vec<Shell>> {
        let shells = match entity.name() {
            "IfcExtrudedAreaSolid" | "IfcExtrudedAreaSolidTapered" => self.extruded(entity)?,
            "IfcRevolvedAreaSolid" | "IfcRevolvedAreaSolidTapered" => {
                self.both_ways().revolved(entity)?
            }
            "IfcSurfaceCurveSweptAreaSolid" | "IfcFixedReferenceSweptAreaSolid" => {
                self.both_ways().along_directrix(entity)?
            }
            _ => return Err(entity.unsupported()),
        };
        let place = position(entity, 1)?;
        Ok(shells.iter().map(|shell| shell.placed(&place)).collect())
    }

    /// Joins `count` sections of a region, and caps the ends unless the last leads to the first.
    /// `place` gives a point from the number of its section, of its ring, and within the ring.
    pub(super) fn loft(
        self,
        entity: &Entity,
        region: &Region,
        (count, is_loop): (usize, bool),
        place: &dyn Fn(usize, usize, usize) -> Vec3,
    ) -> Result<Shell> {
        let mut shell = Shell::default();
        if region[0].len() < 3 || count < 2 {
            return Ok(shell);
        }
        let triangles = 2 * count * region.iter().map(Vec::len).sum::<usize>();
        if triangles > MAX_ELEMENT_TRIANGLES {
            return Err(super::too_large(entity));
        }
        shortage::require(128 * triangles, format_args!("the triangles of #{}", entity.id));
        let mut caps = [Vec::new(), Vec::new()];
        for (number, ring) in region.iter().enumerate().filter(|(_, ring)| ring.len() >= 3) {
            let first = shell.vertices.len();
            for section in 0..count {
                shell.vertices.extend((0..ring.len()).map(|at| place(section, number, at)));
            }
            let vertex = |section: usize, at: usize| {
                (first + section % count * ring.len() + at % ring.len()) as u32
            };
            for section in 0..count - usize::from(!is_loop) {
                for at in 0..ring.len() {
                    let (a, c) = (vertex(section, at), vertex(section + 1, at + 1));
                    shell
                        .faces
                        .extend([[a, vertex(section, at + 1), c], [a, c, vertex(section + 1, at)]]);
                }
            }
            caps[0].push(shell.vertices[first..][..ring.len()].iter().rev().copied().collect());
            caps[1].push(shell.vertices[shell.vertices.len() - ring.len()..].to_vec());
        }
        if !is_loop && !caps.iter().all(|cap| shell.add_polygon(cap)) {
            return Err(entity.flaw("has a profile that crosses itself"));
        }
        shell.mend(self.per_metre());
        Ok(shell)
    }

    pub(super) fn prism(self, entity: &Entity, region: &Region, ends: [Vec3; 2]) -> Result<Shell> {
        let of = |it: &Region| {
            self.loft(entity, it, (2, false), &|end, ring, at| it[ring][at] + ends[end])
        };
        let whole = of(region);
        if region.len() == 1 || whole.as_ref().is_ok_and(|shell| shell.open_edges().is_empty()) {
            return whole;
        }
        // Holes may cross the outline, or each other.
        let mut rings: Vec<Shell> =
            region.iter().map(|ring| of(&vec![ring.clone()])).collect::<Result<_>>()?;
        solid::combine(Operator::Difference, rings.remove(0), &rings, self.per_metre())
            .map_err(|cause| entity.flaw(cause))
    }

    /// The regions at the start and at the end, whose points correspond.
    fn end_profiles(self, entity: &Entity) -> Result<Vec<[Region; 2]>> {
        if !entity.has(4) {
            return Ok(self
                .profile(&entity.entity(0)?)?
                .into_iter()
                .map(|it| [it.clone(), it])
                .collect());
        }
        let read =
            |it: Self| Ok([it.profile(&entity.entity(0)?)?, it.profile(&entity.entity(4)?)?]);
        let rough = read(self)?;
        let radius =
            Bounds::around(rough.iter().flatten().flatten().flatten().copied()).size().length();
        // Arcs get as many chords at both ends if the angle decides, and not the radius.
        let [start, end] = read(Self { max_turn: self.turn_for(radius), ..self })?;
        let sizes = |regions: &[Region]| -> Vec<Vec<usize>> {
            regions.iter().map(|region| region.iter().map(Vec::len).collect()).collect()
        };
        if sizes(&start) != sizes(&end) {
            return Err(entity.flaw("has two profiles whose corners do not correspond"));
        }
        Ok(start.into_iter().zip(end).map(<[Region; 2]>::from).collect())
    }

    fn extruded(self, entity: &Entity) -> Result<Vec<Shell>> {
        let direction = entity.direction(2)?.ok_or_else(|| entity.flaw("has no direction"))?;
        let offset = direction * entity.number(3)?;
        if !entity.has(4) {
            let regions = self.profile(&entity.entity(0)?)?;
            return regions.iter().map(|it| self.prism(entity, it, [Vec3::ZERO, offset])).collect();
        }
        let fineness = self.both_ways();
        let tapered = |[start, end]: &[Region; 2]| {
            let sides = start.iter().zip(end).flat_map(|(a, b)| edges(a).zip(edges(b)));
            let twists = sides.map(|([a, b], [d, c])| twist([a, b, c + offset, d + offset]));
            let twist = twists.fold(0.0, f64::max);
            let slices = (twist / fineness.allowed()).ceil().clamp(1.0, MAX_SLICES);
            fineness.note(twist / slices);
            self.loft(entity, start, (slices as usize + 1, false), &|slice, ring, at| {
                start[ring][at]
                    + (end[ring][at] + offset - start[ring][at]) * (slice as f64 / slices)
            })
        };
        fineness.end_profiles(entity)?.iter().map(tapered).collect()
    }

    fn revolved(self, entity: &Entity) -> Result<Vec<Shell>> {
        let Affine { axes: [.., axis], origin } = position(entity, 2)?;
        let angle = (entity.number(3)? * self.units.radians).clamp(-TAU, TAU);
        let is_loop = angle.abs() > TAU - 1e-5 && !entity.has(4);
        let radius = |point: Vec3| (point - origin).cross(axis).length();
        let revolve = |ends: &[Region; 2]| {
            let widest = ends.iter().flatten().flatten().map(|&it| radius(it)).fold(0.0, f64::max);
            let steps = self.steps(widest, angle);
            let shares = (0..=steps).map(|step| step as f64 / steps as f64);
            let turns: Vec<_> =
                shares.map(|it| (it, Affine::rotation(origin, axis, angle * it))).collect();
            self.loft(
                entity,
                &ends[0],
                (steps + usize::from(!is_loop), is_loop),
                &|step, ring, at| {
                    let (share, turn) = &turns[step];
                    let point =
                        ends[0][ring][at] + (ends[1][ring][at] - ends[0][ring][at]) * *share;
                    if radius(point) < self.gap() / 100.0 { point } else { turn.apply(point) }
                },
            )
        };
        self.end_profiles(entity)?.iter().map(revolve).collect()
    }

    /// The curve in one attribute, between the parameters in two others.
    fn directrix(self, entity: &Entity, slot: usize, trims_slot: usize) -> Result<Curve> {
        let curve = entity.entity(slot)?;
        let trims = [trims_slot, trims_slot + 1].map(|slot| number(entity.value(slot)));
        let is_bounded = curve.is("IfcBoundedCurve");
        match trims {
            // A trimmed curve has its ends, and exporters disagree on what the parameters then mean.
            _ if curve.is("IfcTrimmedCurve") => self.curve(&curve),
            [Some(0.0), Some(to)] if is_bounded && !curve.is("IfcBSplineCurve") => {
                let whole = self.curve(&curve)?;
                let points = whole.points(Fineness { error: &Cell::default(), ..self });
                let length: f64 = points.windows(2).map(|pair| (pair[1] - pair[0]).length()).sum();
                // They also give the whole of a chain as its share, its segments or its length.
                if to == 1.0 || to == whole.end() || (to / length - 1.0).abs() < 0.01 {
                    return Ok(whole);
                }
                self.trimmed(&curve, [0.0, to].map(Trim::Parameter), true)
            }
            [Some(from), Some(to)] => self.trimmed(&curve, [from, to].map(Trim::Parameter), true),
            [None, None] if !curve.is("IfcLine") => self.curve(&curve),
            [from, to] if is_bounded => {
                let trims = [from.unwrap_or(f64::MIN), to.unwrap_or(f64::MAX)];
                self.trimmed(&curve, trims.map(Trim::Parameter), true)
            }
            _ => Err(entity.flaw("has a directrix without ends")),
        }
    }

    /// Carries a region along the stations, with mitres at corners. `x_axis` gives the direction
    /// for the profile's x from a station's point and the direction that would not twist.
    fn carried(
        self,
        entity: &Entity,
        region: &Region,
        stations: &[Station],
        x_axis: &dyn Fn(Vec3, Vec3) -> Vec3,
    ) -> Result<Shell> {
        let mut stations = stations.to_vec();
        let Some(&last) = stations.last() else { return Ok(Shell::default()) };
        let is_ring = stations.len() > 3 && (last.point - stations[0].point).length() <= self.gap();
        if is_ring {
            let end = stations.len() - 1;
            stations[0].tangents[0] = last.tangents[0];
            stations[end].tangents[1] = stations[0].tangents[1];
        }
        // The least rotation between two tangents, as a reflection in their bisecting plane.
        let carry = |x: Vec3, from: Vec3, to: Vec3| {
            x - (from + to) * (x.dot(to) / (1.0 + from.dot(to)).max(1e-9))
        };
        let mut tangent = stations[0].tangents[0];
        let mut x = tangent.perpendicular();
        let mut frames = Vec::new();
        for &Station { point, tangents: [arriving, leaving] } in &stations {
            if arriving.dot(leaving) < -0.999 {
                return Err(entity.flaw("has a directrix that doubles back"));
            }
            let mut frame =
                Affine::frame(point, arriving, x_axis(point, carry(x, tangent, arriving)));
            (x, tangent) = (carry(frame.axes[0], arriving, leaving), leaving);
            let mitre = arriving + leaving;
            frame.axes =
                frame.axes.map(|axis| axis - arriving * (axis.dot(mitre) / arriving.dot(mitre)));
            frames.push(frame);
        }
        let is_loop =
            is_ring && (frames[0].axes[0] - frames[frames.len() - 1].axes[0]).length() < 1e-6;
        let count = frames.len() - usize::from(is_loop);
        self.loft(entity, region, (count, is_loop), &|at, ring, point| {
            frames[at].apply(region[ring][point])
        })
    }

    fn along_directrix(self, entity: &Entity) -> Result<Vec<Shell>> {
        let regions = self.profile(&entity.entity(0)?)?;
        let reach = regions.iter().flatten().flatten().map(|it| it.length()).fold(0.0, f64::max);
        let stations = self.directrix(entity, 2, 3)?.stations(Self { reach, ..self });
        let reference = entity.entity(5)?;
        let x_axis: Box<dyn Fn(Vec3, Vec3) -> Vec3> = if reference.is("IfcDirection") {
            let x = reference.coordinates()?.unit_or_zero();
            Box::new(move |_, _| x)
        } else if reference.is("IfcPlane") {
            let x = position(&reference, 0)?.axes[2];
            Box::new(move |_, _| x)
        } else {
            let points: Vec<Vec3> = stations.iter().map(|station| station.point).collect();
            let surface = Surface::through(&reference, &points, self)?
                .ok_or_else(|| entity.flaw("has a directrix that does not lie on its surface"))?;
            Box::new(move |point, _| surface.normal(surface.locate(point)))
        };
        regions.iter().map(|region| self.carried(entity, region, &stations, &x_axis)).collect()
    }

    /// An `IfcSweptDiskSolid`: a pipe or a bar.
    pub(super) fn pipe(self, entity: &Entity) -> Result<Shell> {
        let (radius, inner) = (entity.number(1)?, entity.number_or(2, 0.0)?);
        if radius <= 0.0 || inner >= radius {
            return Err(entity.flaw("needs a positive radius, larger than its inner one"));
        }
        let mut curve = self.directrix(entity, 0, 3)?;
        if entity.number_or(5, 0.0)? > 0.0 {
            let fillet = entity.number(5)?;
            curve =
                Curve::filleted(&Vec::from_iter(curve.points(self).iter().map(|&it| (it, fillet))));
        }
        let fineness = if curve.is_straight() { self } else { self.both_ways() };
        let stations = curve.stations(Self { reach: radius, ..fineness });
        self.carried(entity, &fineness.annulus(radius, inner), &stations, &|_, untwisted| untwisted)
    }
}
