//! Holds what a mesh's index knows of its edges to a plain count.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;

use bytemuck::cast_slice;
use fastrand::Rng;
use nearfield_core::mesh::sign::{Normals, SignMethod, Signer};
use nearfield_core::mesh::surface::Surface;
use nearfield_core::runtime::threads::Threads;

use crate::shapes::Shape;

fn prepared(shape: &Shape, threads: usize) -> Surface {
    let build = || {
        let surface = Surface::new((&shape.vertices).into(), &shape.faces).unwrap();
        surface.description();
        surface.signer(SignMethod::Auto);
        surface
    };
    Threads(NonZeroUsize::new(threads)).run(build).unwrap()
}

/// The edges with one face and with more than two. Repeated and collapsed faces do not count.
fn odd_edges(shape: &Shape) -> (usize, usize) {
    let mut cycles = HashSet::new();
    let mut uses = HashMap::new();
    for face in 0..shape.faces.len() {
        let [a, b, c] = shape.corners(face).map(|at| at.to_array().map(|x| (x + 0.0).to_bits()));
        if a != b && b != c && c != a && cycles.insert([a, b, c].min([b, c, a]).min([c, a, b])) {
            for (from, to) in [(a, b), (b, c), (c, a)] {
                *uses.entry((from.min(to), from.max(to))).or_insert(0) += 1;
            }
        }
    }
    (uses.values().filter(|&&n| n == 1).count(), uses.values().filter(|&&n| n > 2).count())
}

/// A torus with holes, and with faces that are repeated, turned, collapsed or drawn to one vertex.
fn damaged(rng: &mut Rng, around: u32) -> Shape {
    let mut shape = Shape::torus(around, 12);
    for _ in 0..around {
        let at = rng.usize(..shape.faces.len());
        let [a, b, c] = shape.faces[at];
        match rng.u8(..6) {
            0 => drop(shape.faces.swap_remove(at)),
            1 => shape.faces.push([a, b, c]),
            2 => shape.faces.push([c, b, a]),
            3 => shape.faces[at] = [c, b, a],
            4 => shape.faces.push([a, b, a]),
            _ => shape.faces.push([a, b, 0]),
        }
    }
    shape.shuffled(rng)
}

fn a_damaged_mesh_has_the_same_edges_and_bits_on_any_number_of_threads() {
    for (seed, around) in (0..).zip([4, 5, 9, 30, 200, 3000]) {
        let shape = damaged(&mut Rng::with_seed(seed), around);
        let [one, many] = [1, 5].map(|threads| prepared(&shape, threads));
        let found = (one.description().boundary_edges, one.description().non_manifold_edges);
        assert_eq!(found, odd_edges(&shape), "{around} around");
        assert_eq!(one.description(), many.description());
        let bytes = |surface: &Surface| {
            let sides = match surface.signer(SignMethod::Auto) {
                Signer::Sides(_, sides, _) => &sides.faces[..],
                _ => &[],
            };
            let Normals { links, table, .. } = surface.normals();
            [cast_slice::<_, u8>(links), cast_slice(table), cast_slice(sides)].concat()
        };
        assert!(bytes(&one) == bytes(&many));
    }
}

fn a_moebius_strip_is_one_open_shell_with_one_edge() {
    let found = prepared(&Shape::moebius_strip(), 2).description().clone();
    assert_eq!((found.shells, found.boundary_edges, found.closed), (1, 80, false));
}

tests! {
    ONCE:
        a_damaged_mesh_has_the_same_edges_and_bits_on_any_number_of_threads,
        a_moebius_strip_is_one_open_shell_with_one_edge;
}
