//! A square of a grid of levels has two diagonals, and the Delaunay triangles take either by chance.
//! A point in its middle gives it the mean of its corners instead, as in the grid method.

use spade::Triangulation;

use super::super::facets::{Lie, distance};
use super::Tin;

/// Diagonals are alike if their lengths and their middles differ by less than this share of one.
const ALIKE: f64 = 0.02;

/// The faces that are kept, with four for each square. Its middle is added to `vertices` and `lies`.
pub fn quartered(
    tin: &Tin,
    is_kept: &[bool],
    vertices: &mut Vec<[f64; 3]>,
    lies: &mut Vec<Lie>,
) -> Vec<[u32; 3]> {
    let (mut is_open, mut faces) = (is_kept.to_vec(), Vec::new());
    let middle = |a: [f64; 3], b: [f64; 3]| [0, 1, 2].map(|axis| a[axis].midpoint(b[axis]));
    for edge in tin.delaunay.undirected_edges().map(|edge| edge.as_directed()) {
        let sides = [edge, edge.rev()].map(|own| own.face().index());
        if sides.iter().all(|&side| is_open[side]) {
            let corners = [edge.from(), edge.rev().next().to(), edge.to(), edge.next().to()];
            let [a, b, c, d] = corners.map(|own| own.data().place);
            let unlike = (distance(a, c) - distance(b, d)).abs();
            if unlike.max(distance(middle(a, c), middle(b, d))) < ALIKE * distance(a, c) {
                let corner = |at: usize| corners[at % 4].index() as u32;
                faces.extend((0..4).map(|at| [corner(at), corner(at + 1), vertices.len() as u32]));
                vertices.push(middle(middle(a, c), middle(b, d)));
                lies.push(lies[corner(0) as usize]);
                sides.iter().for_each(|&side| is_open[side] = false);
            }
        }
    }
    let rest = tin.delaunay.inner_faces().filter(|face| is_open[face.index()]);
    faces.extend(rest.map(|face| face.vertices().map(|own| own.index() as u32)));
    faces
}
