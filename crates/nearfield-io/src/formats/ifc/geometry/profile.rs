//! The cross-sections that are swept: rings in the plane z = 0.

use std::f64::consts::TAU;

use nearfield_core::geometry::Vec3;

use super::curve::Curve;
use super::placement::{operator, position};
use super::{Affine, Fineness};
use crate::formats::ifc::file::{Entity, Result};
use crate::formats::ifc::solid::area_vector;

const MAX_PROFILE_DEPTH: usize = 4;
const MAX_REGIONS: usize = 4096;

/// An anticlockwise ring, and the clockwise rings of its holes.
pub(super) type Region = Vec<Vec<Vec3>>;

/// A corner's x and y, and the radius to which it is rounded.
type Corner = [f64; 3];

fn oriented(mut region: Region) -> Region {
    for (at, ring) in region.iter_mut().enumerate() {
        if (area_vector(ring).z < 0.0) == (at == 0) && !ring.is_empty() {
            ring[1..].reverse();
        }
    }
    region
}

fn mapped(mut regions: Vec<Region>, map: &Affine) -> Vec<Region> {
    regions.iter_mut().flatten().flatten().for_each(|point| *point = map.apply(*point));
    regions.into_iter().map(oriented).collect()
}

/// The corners, and then their images in reverse order, with the coordinate `axis` negated.
fn mirrored(corners: &[Corner], axis: usize) -> Vec<Corner> {
    let images = corners.iter().rev().copied().map(|mut corner| {
        corner[axis] = -corner[axis];
        corner
    });
    corners.iter().copied().chain(images).collect()
}

impl Fineness<'_> {
    pub(super) fn profile(self, entity: &Entity) -> Result<Vec<Region>> {
        self.nested_profile(entity, 0)
    }

    fn nested_profile(self, entity: &Entity, depth: usize) -> Result<Vec<Region>> {
        let too_deep =
            || entity.flaw("is part of itself, or of a profile that is too deep or too large");
        if depth > MAX_PROFILE_DEPTH {
            return Err(too_deep());
        }
        let ring = |curve: &Entity| Ok(self.curve(curve)?.ring(self));
        let region = match entity.name() {
            "IfcArbitraryClosedProfileDef" | "IfcArbitraryProfileDefWithVoids" => {
                let curves = [vec![entity.entity(2)?], entity.entities(3)?].concat();
                curves.iter().map(ring).collect::<Result<_>>()?
            }
            "IfcCenterLineProfileDef" => vec![self.thickened(entity)?],
            "IfcCompositeProfileDef" => {
                let mut regions = Vec::new();
                for member in entity.entities(2)? {
                    regions.extend(self.nested_profile(&member, depth + 1)?);
                    if regions.len() > MAX_REGIONS {
                        return Err(too_deep());
                    }
                }
                return Ok(regions);
            }
            "IfcDerivedProfileDef" | "IfcMirroredProfileDef" => {
                let mut map = Affine::IDENTITY;
                match entity.is("IfcMirroredProfileDef") {
                    true => map.axes[0] = -map.axes[0],
                    false => map = operator(&entity.entity(3)?)?,
                }
                let parent =
                    self.magnified(map.stretch()).nested_profile(&entity.entity(2)?, depth + 1)?;
                return Ok(mapped(parent, &map));
            }
            _ => return Ok(mapped(vec![self.parameterized(entity)?], &position(entity, 2)?)),
        };
        Ok(vec![oriented(region)])
    }

    pub(super) fn ellipse(self, x: f64, y: f64) -> Vec<Vec3> {
        let axes = [Vec3::AXES[0] * x, Vec3::AXES[1] * y, Vec3::ZERO];
        Curve::ellipse(Affine { axes, origin: Vec3::ZERO }, [0.0, TAU]).ring(self)
    }

    /// The outline of a centre line of some thickness.
    fn thickened(self, entity: &Entity) -> Result<Vec<Vec3>> {
        let half = entity.number(3)? / 2.0;
        let stations = self.curve(&entity.entity(2)?)?.stations(Self { reach: half, ..self });
        let side = |offset: f64| {
            stations.iter().map(move |station| {
                let [arriving, leaving] = station.tangents;
                let mitre = (arriving + leaving) / (1.0 + arriving.dot(leaving)).max(1e-3);
                station.point + Vec3::AXES[2].cross(mitre) * offset
            })
        };
        Ok(side(-half).chain(side(half).rev()).collect())
    }

    fn rounded(self, corners: &[Corner]) -> Vec<Vec3> {
        let corners = corners.iter().map(|&[x, y, radius]| (Vec3::new(x, y, 0.0), radius));
        let mut corners: Vec<(Vec3, f64)> = corners.collect();
        if corners.iter().all(|corner| corner.1 <= 0.0) {
            return corners.into_iter().map(|corner| corner.0).collect();
        }
        // It starts and ends at a sharp corner, or else in the middle of an edge.
        let sharp = corners.iter().position(|corner| corner.1 <= 0.0);
        corners.rotate_left(sharp.unwrap_or(0));
        if sharp.is_none() {
            corners.insert(0, ((corners[0].0 + corners[corners.len() - 1].0) / 2.0, 0.0));
        }
        corners.push(corners[0]);
        Curve::filleted(&corners).ring(self)
    }

    /// A standard shape, centred on its bounding box.
    fn parameterized(self, entity: &Entity) -> Result<Region> {
        if !entity.is("IfcParameterizedProfileDef") {
            return Err(entity.unsupported());
        }
        let size = |slot: usize| match entity.number(slot)? {
            size if size < 0.0 => Err(entity.flaw("has a negative size")),
            size => Ok(size),
        };
        let option = |slot: usize| entity.number_or(slot, 0.0);
        let slope = |slot: usize| Ok((option(slot)? * self.units.radians).tan());
        let rectangle = |x: f64, y: f64, radius: f64| {
            self.rounded(&[[-x, -y, radius], [x, -y, radius], [x, y, radius], [-x, y, radius]])
        };
        let first = size(3)?;
        let corners = match entity.name() {
            "IfcCircleProfileDef" => return Ok(vec![self.ellipse(first, first)]),
            "IfcEllipseProfileDef" => return Ok(vec![self.ellipse(first, size(4)?)]),
            "IfcCircleHollowProfileDef" => return Ok(self.annulus(first, first - size(4)?)),
            "IfcRectangleProfileDef" | "IfcRoundedRectangleProfileDef" => {
                return Ok(vec![rectangle(first / 2.0, size(4)? / 2.0, option(5)?)]);
            }
            "IfcRectangleHollowProfileDef" => {
                let (x, y, wall) = (first / 2.0, size(4)? / 2.0, size(5)?);
                let mut region = vec![rectangle(x, y, option(7)?)];
                if wall < x.min(y) {
                    region.push(rectangle(x - wall, y - wall, option(6)?));
                }
                return Ok(region);
            }
            "IfcTrapeziumProfileDef" => {
                let (top, y, offset) = (size(4)?, size(5)? / 2.0, entity.number(6)?);
                let left = -(offset.min(0.0) + first.max(offset + top)) / 2.0;
                let corners = [[0.0, -y], [first, -y], [offset + top, y], [offset, y]];
                corners.map(|[x, y]| [left + x, y, 0.0]).into()
            }
            "IfcIShapeProfileDef" | "IfcAsymmetricIShapeProfileDef" => {
                let (y, web) = (size(4)? / 2.0, size(5)? / 2.0);
                // Width, thickness, fillet radius, edge radius and slope.
                let mut flanges = [[first, size(6)?, option(7)?, 0.0, 0.0]; 2];
                if entity.name() == "IfcIShapeProfileDef" {
                    flanges = [[first, size(6)?, option(7)?, option(8)?, slope(9)?]; 2];
                } else {
                    flanges[1] = [size(8)?, entity.number_or(9, size(6)?)?, option(10)?, 0.0, 0.0];
                    // IFC2X3 has fewer attributes, and a centre of gravity here.
                    if entity.attribute_count() > 12 {
                        [flanges[0][3], flanges[0][4]] = [option(11)?, slope(12)?];
                        [flanges[1][3], flanges[1][4]] = [option(13)?, slope(14)?];
                    }
                }
                let [bottom, top] = flanges.map(|[width, thickness, fillet, edge, slope]| {
                    let (x, inner) = (width / 2.0, y - thickness);
                    let rise = slope * (x - web) / 2.0;
                    [[web, inner - rise, fillet], [x, inner + rise, edge], [x, y, 0.0]]
                });
                let bottom = bottom.into_iter().rev().map(|[x, y, radius]| [x, -y, radius]);
                mirrored(&bottom.chain(top).collect::<Vec<_>>(), 0)
            }
            "IfcLShapeProfileDef" => {
                let (y, x, thickness) = (first / 2.0, entity.number_or(4, first)? / 2.0, size(5)?);
                let (edge, slope) = (option(7)?, slope(8)?);
                // The legs have their nominal thickness halfway along.
                let (inner_x, inner_y) = (thickness - x, thickness - y);
                let root_x = (inner_x - slope * inner_y) / (1.0 - slope * slope);
                let root = [root_x, inner_y - slope * root_x, option(6)?];
                let tips = [[x, inner_y - slope * x, edge], [inner_x - slope * y, y, edge]];
                vec![[-x, -y, 0.0], [x, -y, 0.0], tips[0], root, tips[1], [-x, y, 0.0]]
            }
            "IfcUShapeProfileDef" => {
                let (y, x, web, slope) = (first / 2.0, size(4)? / 2.0, size(5)?, slope(9)?);
                let inner = y - size(6)?;
                let root = [web - x, inner - slope * (x - web), option(7)?];
                mirrored(&[root, [x, inner + slope * x, option(8)?], [x, y, 0.0], [-x, y, 0.0]], 1)
            }
            "IfcCShapeProfileDef" => {
                let (y, x, wall, girth) = (first / 2.0, size(4)? / 2.0, size(5)?, size(6)?);
                let inner = option(7)?;
                let outer = if inner > 0.0 { inner + wall } else { 0.0 };
                let half = [
                    [wall - x, y - wall, inner],
                    [x - wall, y - wall, inner],
                    [x - wall, y - girth, 0.0],
                    [x, y - girth, 0.0],
                    [x, y, outer],
                    [-x, y, outer],
                ];
                mirrored(&half, 1)
            }
            "IfcTShapeProfileDef" => {
                let (y, x, web) = (first / 2.0, size(4)? / 2.0, size(5)? / 2.0);
                let (inner, web_slope, slope) = (y - size(6)?, slope(10)?, slope(11)?);
                let root_y = (inner + slope * (web - x / 2.0)) / (1.0 - slope * web_slope);
                let half = [
                    [web - web_slope * y, -y, option(9)?],
                    [web + web_slope * root_y, root_y, option(7)?],
                    [x, inner + slope * x / 2.0, option(8)?],
                    [x, y, 0.0],
                ];
                mirrored(&half, 0)
            }
            "IfcZShapeProfileDef" => {
                let (y, web) = (first / 2.0, size(5)? / 2.0);
                let (x, inner) = (size(4)? - web, size(6)? - y);
                let half = [
                    [-web, -y, 0.0],
                    [x, -y, 0.0],
                    [x, inner, option(8)?],
                    [web, inner, option(7)?],
                ];
                half.into_iter().chain(half.map(|[x, y, radius]| [-x, -y, radius])).collect()
            }
            _ => return Err(entity.unsupported()),
        };
        Ok(vec![self.rounded(&corners)])
    }

    /// Both circles get the same chords, so that a thin wall keeps its thickness.
    pub(super) fn annulus(self, outer: f64, inner: f64) -> Region {
        let ring = self.ellipse(outer, outer);
        let hole =
            (inner > 0.0).then(|| ring.iter().map(|&point| point * (inner / outer)).collect());
        oriented([ring].into_iter().chain(hole).collect())
    }
}
