//! The boundary representation of a body: shells of faces, whose loops share edges.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::cancel;
use stepmesh::internals::{Curve, Edge, Face, Frame, Loop, Surface, Units};
use stepmesh::p21::Exchange;

use super::entity::{Decoded, Entity};
use super::geometry;
use super::pieces::Item;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Outer,
    Void,
    Sheet,
}

pub(super) struct Shell {
    pub(super) id: u64,
    pub(super) role: Role,
    /// Its range of the body's faces.
    pub(super) faces: std::ops::Range<usize>,
}

#[derive(Default)]
pub(super) struct Brep {
    pub(super) shells: Vec<Shell>,
    pub(super) faces: Vec<Face>,
    pub(super) edges: BTreeMap<u64, Edge>,
}

/// The edges of a face in the order of its loops, each with whether the loop runs along it.
pub(super) fn edges_of(face: &Face) -> impl Iterator<Item = (u64, bool)> {
    face.loops.iter().flat_map(|(bound, _)| match bound {
        Loop::Edges(edges) => edges.iter().copied(),
        Loop::Vertex(_) => [].iter().copied(),
    })
}

/// Bounds what is decoded of a file, in which each of many entities may refer to the same long list.
pub(super) struct Budget(AtomicUsize);

impl Budget {
    pub(super) fn of(file: &Exchange) -> Self {
        Self(AtomicUsize::new(8 * file.entities.len() + (1 << 21)))
    }

    pub(super) fn spend(&self, entity: Entity<'_>, count: usize) -> Decoded<()> {
        cancel::checkpoint();
        match self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(count)) {
            Ok(_) => Ok(()),
            Err(_) => Err(entity.flaw("is used far more often than the size of the file explains")),
        }
    }
}

impl Brep {
    /// A solid, or a closed shell.
    pub(super) fn solid((entity, units): Item<'_>, budget: &Budget) -> Decoded<Self> {
        let mut reader = Reader::new(budget);
        if entity.kind().ends_with("SHELL") {
            reader.add_shell((entity, units), Role::Outer)?;
            return Ok(reader.brep);
        }
        let outer = entity.base("MANIFOLD_SOLID_BREP").link(usize::from(!entity.is_complex()))?;
        reader.add_shell((outer, units), Role::Outer)?;
        if let Some(voids) = entity.as_a("BREP_WITH_VOIDS") {
            for void in voids.links(if entity.is_complex() { 0 } else { 2 })? {
                reader.add_shell((void, units), Role::Void)?;
            }
        }
        Ok(reader.brep)
    }

    pub(super) fn sheet(shells: &[Item<'_>], budget: &Budget) -> Decoded<Self> {
        let mut reader = Reader::new(budget);
        shells.iter().try_for_each(|&shell| reader.add_shell(shell, Role::Sheet))?;
        Ok(reader.brep)
    }
}

struct Reader<'a> {
    brep: Brep,
    budget: &'a Budget,
    /// The edges that stand for the sides of polygons, by their points.
    sides: HashMap<[u64; 2], u64>,
}

/// What an oriented shell or face wraps, and whether it keeps its side.
fn unwrapped(entity: Entity<'_>) -> Decoded<(Entity<'_>, bool)> {
    match entity.kind().starts_with("ORIENTED_") {
        true => Ok((entity.link(2)?, entity.flag(3)?)),
        false => Ok((entity, true)),
    }
}

fn control_points(curve: &Curve) -> usize {
    if let Curve::Nurbs(spline) = curve { spline.ctrl.len() } else { 0 }
}

fn control_net(surface: &Surface) -> usize {
    match surface {
        Surface::Nurbs(spline) => spline.ctrl.iter().map(Vec::len).sum(),
        Surface::Extrusion { curve, .. } | Surface::Revolution { curve, .. } => {
            control_points(curve)
        }
        Surface::Offset { basis, .. } => control_net(basis),
        _ => 0,
    }
}

impl<'a> Reader<'a> {
    fn new(budget: &'a Budget) -> Self {
        Self { brep: Brep::default(), budget, sides: HashMap::new() }
    }

    fn add_shell(&mut self, (entity, units): Item<'_>, role: Role) -> Decoded<()> {
        let (shell, keeps_side) = unwrapped(entity)?;
        if !["CLOSED_SHELL", "OPEN_SHELL", "CONNECTED_FACE_SET"].contains(&shell.kind()) {
            return Err(shell.unread());
        }
        let first = self.brep.faces.len();
        let mut seen = HashSet::new();
        for entity in shell.links(1)?.into_iter().filter(|face| seen.insert(face.id)) {
            let (entity, is_forward) = unwrapped(entity)?;
            let mut face = self.face(entity, units)?;
            if is_forward != keeps_side {
                face.same_sense ^= true;
                face.loops.iter_mut().for_each(|(_, is_forward)| *is_forward ^= true);
            }
            self.brep.faces.push(face);
        }
        self.brep.shells.push(Shell { id: shell.id, role, faces: first..self.brep.faces.len() });
        Ok(())
    }

    fn face(&mut self, entity: Entity<'_>, units: Units) -> Decoded<Face> {
        if !["ADVANCED_FACE", "FACE_SURFACE", "FACE"].contains(&entity.kind()) {
            return Err(entity.unread());
        }
        let (mut loops, mut outer, mut vertices) = (Vec::new(), None, Vec::new());
        for bound in entity.links(1)? {
            match bound.kind() {
                "FACE_OUTER_BOUND" => outer = outer.or(Some(loops.len())),
                "FACE_BOUND" => (),
                _ => return Err(bound.unread()),
            }
            loops.push((self.bound(bound.link(1)?, units, &mut vertices)?, bound.flag(2)?));
        }
        let (surface, same_sense) = if entity.kind() == "FACE" {
            (self.plane_of(&loops).ok_or_else(|| entity.flaw("is a face without area"))?, true)
        } else {
            let (surface, agrees) = geometry::surface(entity.link(2)?, &vertices, units)?;
            (surface, agrees == entity.flag(3)?)
        };
        self.budget.spend(entity, 8 + control_net(&surface) / 4)?;
        Ok(Face { id: entity.id, surface, same_sense, outer, loops })
    }

    /// The plane of a face that is only polygons, by Newell's normal.
    fn plane_of(&self, loops: &[(Loop, bool)]) -> Option<Surface> {
        let (mut origin, mut normal) = (None, Vec3::ZERO);
        for (bound, is_forward) in loops {
            let Loop::Edges(edges) = bound else { continue };
            for (id, is_along) in edges {
                let Edge { start, end, .. } = self.brep.edges[id];
                let origin = Vec3::from(*origin.get_or_insert(start));
                let area = (Vec3::from(start) - origin).cross(Vec3::from(end) - origin);
                normal = if is_along == is_forward { normal + area } else { normal - area };
            }
        }
        Frame::new(origin?, normal.to_array(), [0.0; 3]).map(Surface::Plane)
    }

    /// A loop. Its vertices are appended to `vertices`.
    fn bound(
        &mut self,
        entity: Entity<'_>,
        units: Units,
        vertices: &mut Vec<Vec3>,
    ) -> Decoded<Loop> {
        let edges = match entity.kind() {
            "VERTEX_LOOP" => {
                return Ok(Loop::Vertex(entity.link(1)?.link(1)?.point(units)?.to_array()));
            }
            "EDGE_LOOP" => {
                let uses = entity.links(1)?.into_iter().map(|used| {
                    let used = used.expect("ORIENTED_EDGE")?;
                    Ok((self.edge(used.link(3)?, units)?, used.flag(4)?))
                });
                let uses = uses.collect::<Decoded<Vec<_>>>()?;
                self.mend_ends(&uses);
                uses
            }
            "POLY_LOOP" => {
                let points = entity.links(1)?;
                let pairs = points.iter().zip(points.iter().cycle().skip(1));
                pairs.map(|(&from, &to)| self.side([from, to], units)).collect::<Decoded<_>>()?
            }
            _ => return Err(entity.unread()),
        };
        self.budget.spend(entity, edges.len())?;
        for (id, _) in &edges {
            vertices.extend([self.brep.edges[id].start, self.brep.edges[id].end].map(Vec3::from));
        }
        if edges.is_empty() { Err(entity.flaw("is an empty loop")) } else { Ok(Loop::Edges(edges)) }
    }

    /// Some exporters give an edge its vertices in the wrong order, which its neighbours then show.
    fn mend_ends(&mut self, uses: &[(u64, bool)]) {
        for (at, &(id, _)) in uses.iter().enumerate().filter(|_| uses.len() > 2) {
            let [before, own, after] = [at + uses.len() - 1, at, at + 1].map(|at| {
                let (id, is_along) = uses[at % uses.len()];
                let Edge { start, end, .. } = self.brep.edges[&id];
                if is_along { [start, end] } else { [end, start] }
            });
            if !before.contains(&own[0]) && before.contains(&own[1]) && after.contains(&own[0]) {
                self.brep
                    .edges
                    .entry(id)
                    .and_modify(|it| std::mem::swap(&mut it.start, &mut it.end));
            }
        }
    }

    fn edge(&mut self, entity: Entity<'_>, units: Units) -> Decoded<u64> {
        if !self.brep.edges.contains_key(&entity.id) {
            let entity = entity.expect("EDGE_CURVE")?;
            let (from, to) = (entity.link(1)?, entity.link(2)?);
            let point = |vertex: Entity<'_>| vertex.expect("VERTEX_POINT")?.link(1)?.point(units);
            let ends = [point(from)?, point(to)?];
            let (curve, agrees) = geometry::curve(entity.link(3)?, ends, units)?;
            self.budget.spend(entity, control_points(&curve) / 4)?;
            let [start, end] = ends.map(Vec3::to_array);
            let same_sense = agrees == entity.flag(4)?;
            let edge =
                Edge { curve, start, end, start_vertex: from.id, end_vertex: to.id, same_sense };
            self.brep.edges.insert(entity.id, edge);
        }
        Ok(entity.id)
    }

    /// The side of a polygon as an edge, numbered down from the largest number, which no file uses.
    fn side(&mut self, [from, to]: [Entity<'_>; 2], units: Units) -> Decoded<(u64, bool)> {
        if let Some(&id) = self.sides.get(&[to.id, from.id]) {
            return Ok((id, false));
        }
        let (start, end) = (from.point(units)?, to.point(units)?);
        let curve =
            Curve::Line { origin: start.to_array(), dir: (end - start).unit_or_zero().to_array() };
        let [start, end] = [start, end].map(Vec3::to_array);
        let id = u64::MAX - self.brep.edges.len() as u64;
        let edge =
            Edge { curve, start, end, start_vertex: from.id, end_vertex: to.id, same_sense: true };
        self.brep.edges.insert(id, edge);
        self.sides.insert([from.id, to.id], id);
        Ok((id, true))
    }
}
