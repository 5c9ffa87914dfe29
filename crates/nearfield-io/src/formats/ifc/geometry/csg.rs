//! The primitives and half-spaces of constructive solid geometry.

use std::f64::consts::{FRAC_PI_2, TAU};

use nearfield_core::geometry::{Bounds, Vec3};

use super::curve::Curve;
use super::placement::{corners, position};
use super::{Affine, Fineness};
use crate::formats::ifc::file::{Entity, Result};
use crate::formats::ifc::solid::{self, Operator, Shell};

impl Fineness<'_> {
    fn block(self, entity: &Entity, Bounds { min, max }: Bounds) -> Result<Shell> {
        let base = [[min.x, min.y], [max.x, min.y], [max.x, max.y], [min.x, max.y]];
        let base = base.map(|[x, y]| Vec3::new(x, y, 0.0));
        self.prism(entity, &vec![base.into()], [min.z, max.z].map(|z| Vec3::AXES[2] * z))
    }

    /// An `IfcCsgPrimitive3D` or an `IfcBoundingBox`.
    pub(super) fn primitive(self, entity: &Entity) -> Result<Shell> {
        let [x, _, z] = Vec3::AXES;
        let first = entity.number(1)?;
        let size = || Ok(Vec3::new(first, entity.number(2)?, entity.number(3)?));
        let pointed = |base: Vec<Vec3>, apex: Vec3| {
            let region = vec![base];
            self.loft(entity, &region, (2, false), &|end, _, at| [region[0][at], apex][end])
        };
        let shell = match entity.name() {
            "IfcBoundingBox" => {
                let min = entity.point(0)?;
                return self.block(entity, Bounds { min, max: min + size()? });
            }
            "IfcBlock" => self.block(entity, Bounds { min: Vec3::ZERO, max: size()? })?,
            "IfcRectangularPyramid" => {
                let Vec3 { x, y, z } = size()?;
                let base =
                    [[0.0, 0.0], [x, 0.0], [x, y], [0.0, y]].map(|[x, y]| Vec3::new(x, y, 0.0));
                pointed(base.into(), Vec3::new(x / 2.0, y / 2.0, z))?
            }
            "IfcRightCircularCylinder" => {
                self.prism(entity, &self.annulus(entity.number(2)?, 0.0), [Vec3::ZERO, z * first])?
            }
            "IfcRightCircularCone" => {
                pointed(self.ellipse(entity.number(2)?, entity.number(2)?), z * first)?
            }
            "IfcSphere" => {
                // It is curved both ways, and needs finer steps to keep its volume.
                let fineness = Self { max_turn: self.max_turn / 1.5, ..self.both_ways() };
                let frame = Affine { axes: [x * first, z * first, Vec3::ZERO], origin: Vec3::ZERO };
                let meridian =
                    vec![Curve::ellipse(frame, [-FRAC_PI_2, FRAC_PI_2]).points(fineness)];
                let steps = fineness.steps(first, TAU);
                self.loft(entity, &meridian, (steps, true), &|step, _, at| {
                    let (sin, cos) = (TAU * step as f64 / steps as f64).sin_cos();
                    let point = meridian[0][at];
                    Vec3::new(point.x * cos, point.x * sin, point.z)
                })?
            }
            _ => return Err(entity.unsupported()),
        };
        Ok(shell.placed(&position(entity, 0)?))
    }

    /// As much of an `IfcHalfSpaceSolid` as matters to a solid within `bounds`.
    pub(super) fn half_space(self, entity: &Entity, bounds: Bounds) -> Result<Shell> {
        let surface = entity.entity(0)?;
        if !surface.is("IfcPlane") {
            return Err(surface.unsupported());
        }
        let seen_from = |frame: &Affine, bounds: Bounds| {
            let own = Bounds::around(corners(bounds).map(|corner| frame.local(corner)));
            let margin = Vec3::new(0.137, 0.113, 0.129) * own.size().length();
            Bounds { min: own.min - margin, max: own.max + margin }
        };
        let mut prism = None;
        if entity.is("IfcPolygonalBoundedHalfSpace") {
            let frame = position(entity, 2)?;
            let Bounds { min, max } = seen_from(&frame, bounds);
            let outline = vec![self.curve(&entity.entity(3)?)?.ring(self)];
            let ends = [min.z, max.z].map(|z| Vec3::AXES[2] * z);
            prism = Some(self.prism(entity, &outline, ends)?.placed(&frame));
        }
        let frame = position(&surface, 0)?;
        let mut block = seen_from(&frame, prism.as_ref().map_or(bounds, Shell::bounds));
        // If the flag is true, the normal points away from the material.
        if entity.says(1, "F") {
            block.min.z = block.min.z.max(0.0);
        } else {
            block.max.z = block.max.z.min(0.0);
        }
        if block.min.z >= block.max.z {
            return Ok(Shell::default());
        }
        let block = self.block(entity, block)?.placed(&frame);
        let Some(prism) = prism else { return Ok(block) };
        solid::combine(Operator::Intersection, prism, &[block], self.per_metre())
            .map_err(|cause| entity.flaw(cause))
    }
}
