//! Shapes that are given by their faces: B-reps, surface models and face sets.

use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::shortage;

use super::curve::Trim;
use super::layout::Layout;
use super::placement::position;
use super::surface::Surface;
use super::{Affine, Fineness, MAX_ELEMENT_TRIANGLES, patch, too_large};
use crate::formats::ifc::file::{Entity, Result};
use crate::formats::ifc::solid::{Shell, area_vector};

/// The most corners of a face whose bounds cross, as each pair of its edges may.
const MAX_TANGLED_CORNERS: usize = 2048;

/// Adds a flat face whose largest ring is the outer one, whatever the file calls it.
fn add_flat(shell: &mut Shell, face: &Entity, mut rings: Vec<Vec<Vec3>>) -> Result<()> {
    if rings.len() > 1 {
        rings.sort_by(|a, b| area_vector(b).length_sq().total_cmp(&area_vector(a).length_sq()));
    }
    let earlier = shell.faces.len();
    if shell.add_polygon(&rings) {
        return Ok(());
    }
    // Exporters give islands as the bounds of one face, and holes that stick out of it.
    shell.faces.truncate(earlier);
    let added = even_odd(&rings).ok_or_else(|| face.flaw("has bounds that cross each other"))?;
    shell.append(&added);
    Ok(())
}

/// The triangles within an odd number of the flat rings, which face as the first does.
fn even_odd(rings: &[Vec<Vec3>]) -> Option<Shell> {
    let normal = area_vector(&rings[0]).unit_or_zero();
    let plane = Affine::frame(rings[0][0], normal, Vec3::AXES[0]);
    let flat = |ring: &Vec<Vec3>| {
        let local = ring.iter().map(|&point| (plane.local(point), point));
        local.map(|(local, point)| ([local.x, local.y], point)).collect()
    };
    if normal == Vec3::ZERO || rings.iter().map(Vec::len).sum::<usize>() > MAX_TANGLED_CORNERS {
        return None;
    }
    let layout = Layout::new(&rings.iter().map(flat).collect::<Vec<_>>(), true)?;
    Some(layout.into_shell(|[x, y]| plane.apply(Vec3::new(x, y, 0.0))))
}

/// Whether all the bounds lie within `width` of one line, so that no surface can be told from them.
fn is_sliver(rings: &[Vec<Vec3>], width: f64) -> bool {
    let [ring] = rings else { return false };
    let arms = || ring.iter().map(|&point| point - ring[0]);
    let longest = arms().max_by(|a, b| a.length_sq().total_cmp(&b.length_sq()));
    let along = longest.unwrap_or_default().unit_or_zero();
    arms().all(|arm| arm.cross(along).length() <= width)
}

impl Fineness<'_> {
    /// An `IfcManifoldSolidBrep`, with any voids.
    pub(super) fn brep(self, entity: &Entity) -> Result<Shell> {
        let mut solid = self.face_set(&entity.entity(0)?)?;
        for void in entity.entities(1)? {
            let mut void = self.face_set(&void)?;
            void.flip();
            solid.append(&void);
        }
        Ok(solid)
    }

    /// An `IfcConnectedFaceSet`.
    pub(super) fn face_set(self, entity: &Entity) -> Result<Shell> {
        if !entity.is("IfcConnectedFaceSet") {
            return Err(entity.unsupported());
        }
        let mut shell = Shell::default();
        for face in entity.set(0)? {
            self.add_face(&mut shell, &face?)?;
            if shell.faces.len() > MAX_ELEMENT_TRIANGLES {
                return Err(too_large(entity));
            }
        }
        shell.mend(self.per_metre());
        Ok(shell)
    }

    pub(super) fn add_face(self, shell: &mut Shell, face: &Entity) -> Result<()> {
        if !face.is("IfcFace") {
            return Err(face.unsupported());
        }
        let fineness = self.both_ways();
        let mut rings = Vec::new();
        for bound in face.set(0)? {
            let bound = bound?;
            let mut ring = fineness.bound(&bound.entity(0)?)?;
            if bound.says(1, "F") {
                ring.reverse();
            }
            rings.extend((ring.len() > 1).then_some(ring));
        }
        let Some(surface) = face.optional(1)?.filter(|surface| !surface.is("IfcPlane")) else {
            return add_flat(shell, face, rings);
        };
        if is_sliver(&rings, self.gap()) {
            return add_flat(shell, face, rings);
        }
        let is_reversed = face.says(2, "F");
        if is_reversed {
            rings.iter_mut().for_each(|ring| ring.reverse());
        }
        let surface = Surface::through(&surface, &rings.concat(), self)?;
        let surface = surface.ok_or(patch::OFF_SURFACE);
        let patch = surface.and_then(|surface| patch::triangulate(&surface, &rings, fineness));
        let mut patch = patch.map_err(|cause| face.flaw(cause))?;
        if is_reversed {
            patch.flip();
        }
        shell.append(&patch);
        Ok(())
    }

    /// The points of an `IfcLoop`.
    fn bound(self, entity: &Entity) -> Result<Vec<Vec3>> {
        let mut ring = Vec::new();
        match entity.name() {
            "IfcPolyLoop" => ring = entity.points(entity.value(0))?,
            "IfcVertexLoop" => {}
            "IfcEdgeLoop" => {
                for oriented in entity.entities(0)? {
                    let mut points = self.edge(&oriented.entity(2)?)?;
                    let end = ring.last();
                    let is_reversed = match (end == points.first(), end == points.last()) {
                        (starts, ends) if starts != ends => ends,
                        _ => oriented.says(3, "F"),
                    };
                    if is_reversed {
                        points.reverse();
                    }
                    shortage::grow(&mut ring, points.len()).unwrap_or_else(|it| it.raise());
                    ring.extend(points);
                }
            }
            _ => return Err(entity.unsupported()),
        }
        ring.dedup();
        if ring.first() == ring.last() {
            ring.pop();
        }
        Ok(ring)
    }

    /// The points from an edge's first vertex to its second, which both of its faces get alike.
    fn edge(self, edge: &Entity) -> Result<Vec<Vec3>> {
        let ends = [edge.entity(0)?.point(0)?, edge.entity(1)?.point(0)?];
        if !edge.is("IfcEdgeCurve") {
            return Ok(ends.into());
        }
        let curve = self.trimmed(&edge.entity(2)?, ends.map(Trim::Point), !edge.says(3, "F"))?;
        let points = curve.points(self);
        let inner = points.get(1..points.len().saturating_sub(1)).unwrap_or_default();
        Ok([&ends[..1], inner, &ends[1..]].concat())
    }

    /// An `IfcTessellatedFaceSet`.
    pub(super) fn tessellated(self, entity: &Entity) -> Result<Shell> {
        let mut points = entity.point_list(0)?;
        let is_polygonal = entity.is("IfcPolygonalFaceSet");
        let index_slot = if is_polygonal { 3 } else { 4 };
        // In the first release of IFC4 this attribute lists triples, for the normals.
        if entity.list(index_slot)?.first().is_some_and(|it| entity.members(it).is_err()) {
            points = entity.pick(entity.value(index_slot), &points)?;
        }
        let mut shell = Shell::default();
        if is_polygonal {
            for face in entity.set(2)? {
                let face = face?;
                let rings = [face.value(0)].into_iter().chain(face.list(1)?);
                let rings = rings.map(|ring| face.pick(ring, &points)).collect::<Result<_>>()?;
                add_flat(&mut shell, &face, rings)?;
            }
        } else {
            // A network of terrain marks the triangles of its voids and holes by negative flags.
            let flags = if entity.has(5) { entity.numbers(entity.value(5))? } else { Vec::new() };
            for (at, corners) in entity.list(3)?.iter().enumerate() {
                if flags.get(at).is_none_or(|&flag| flag >= 0.0) {
                    add_flat(&mut shell, entity, vec![entity.pick(corners, &points)?])?;
                }
            }
        }
        shell.mend(self.per_metre());
        Ok(shell)
    }

    /// A surface that is an item by itself.
    pub(super) fn sheet(self, entity: &Entity) -> Result<Shell> {
        let mut shell = Shell::default();
        match entity.name() {
            "IfcCurveBoundedPlane" => {
                let curves = [vec![entity.entity(1)?], entity.entities(2)?].concat();
                let rings = curves.iter().map(|curve| Ok(self.curve(curve)?.ring(self)));
                add_flat(&mut shell, entity, rings.collect::<Result<_>>()?)?;
                shell = shell.placed(&position(&entity.entity(0)?, 0)?);
            }
            "IfcSurfaceOfLinearExtrusion" => {
                let offset = entity.direction(2)?.unwrap_or_default() * entity.number(3)?;
                for pair in self.curve(&entity.entity(0)?.entity(2)?)?.points(self).windows(2) {
                    shell.add_convex(&[pair[0], pair[1], pair[1] + offset, pair[0] + offset]);
                }
                shell = shell.placed(&position(entity, 1)?);
            }
            _ if entity.is("IfcFace") => self.add_face(&mut shell, entity)?,
            _ => {
                let surface = Surface::read(entity, self)?.bounded();
                let whole = patch::triangulate(&surface, &[], self.both_ways());
                shell = whole.map_err(|cause| entity.flaw(cause))?;
            }
        }
        shell.mend(self.per_metre());
        Ok(shell)
    }
}
