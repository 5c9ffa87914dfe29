//! A face laid out in a plane, as a constrained Delaunay triangulation of its bounds.

use nearfield_core::geometry::Vec3;
use spade::{ConstrainedDelaunayTriangulation, Point2, Triangulation};

use crate::formats::ifc::solid::{Shell, edges};

/// A point of a bound: its place in the plane, and the position that it shares with the next face.
pub(super) type Node = ([f64; 2], Vec3);

pub(super) struct Layout {
    pub(super) cdt: ConstrainedDelaunayTriangulation<Point2<f64>>,
    /// Of the first vertices, which are those of the bounds.
    positions: Vec<Vec3>,
}

impl Layout {
    /// `None` if a point is out of range, or the rings cross and may not.
    pub(super) fn new(rings: &[Vec<Node>], may_cross: bool) -> Option<Self> {
        let mut cdt = ConstrainedDelaunayTriangulation::new();
        let (mut positions, mut sides) = (Vec::new(), Vec::new());
        for ring in rings {
            let mut handles = Vec::new();
            for &(place, position) in ring {
                handles.push(cdt.insert(spade::mitigate_underflow(place.into())).ok()?);
                positions.resize(cdt.num_vertices(), position);
            }
            sides.extend(edges(&handles).filter(|[from, to]| from != to));
        }
        for [from, to] in sides {
            if may_cross {
                cdt.add_constraint_and_split(from, to, |crossing| crossing);
            } else {
                cdt.try_add_constraint(from, to).first()?;
            }
        }
        Some(Self { cdt, positions })
    }

    /// For each face, whether an odd number of bounds lie between it and the outside.
    pub(super) fn inside_faces(&self) -> Vec<bool> {
        let cdt = &self.cdt;
        let mut sides = vec![None; cdt.num_all_faces()];
        let mut pending: Vec<_> = cdt.convex_hull().map(|edge| (edge, false)).collect();
        while let Some((edge, is_inside)) = pending.pop() {
            let is_inside = is_inside != edge.is_constraint_edge();
            if let Some(face) =
                edge.rev().face().as_inner().filter(|face| sides[face.index()].is_none())
            {
                sides[face.index()] = Some(is_inside);
                pending.extend(face.adjacent_edges().map(|edge| (edge, is_inside)));
            }
        }
        sides.into_iter().map(|side| side == Some(true)).collect()
    }

    /// The triangles inside. `lift` gives the position of a vertex that is none of the bounds'.
    pub(super) fn into_shell(self, lift: impl Fn([f64; 2]) -> Vec3) -> Shell {
        let is_inside = self.inside_faces();
        let Self { cdt, positions: mut vertices } = self;
        let added = cdt.vertices().skip(vertices.len());
        vertices.extend(added.map(|vertex| lift(vertex.position().into())));
        let faces = cdt.inner_faces().filter(|face| is_inside[face.index()]);
        let faces = faces.map(|face| face.vertices().map(|it| it.index() as u32)).collect();
        Shell { vertices, faces }
    }
}
