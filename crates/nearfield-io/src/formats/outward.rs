//! Turns each body of a model outwards, and its voids inwards.
//!
//! The default sign judges the shells of a whole mesh together, so it would take a body that is inside
//! out within another for a cavity. Here each body is judged alone. Their winding numbers then add up
//! to their union, also in any file that the faces are written to.

use std::io;

use nearfield_core::mesh::sign::PieceKind;
use nearfield_core::mesh::surface::Surface;
use nearfield_core::runtime::cancel::checkpoint;
use nearfield_core::runtime::threads::Threads;
use rayon::prelude::*;

use crate::{ErrorKind, Fault, Result};

/// Vertices, and faces that count them from zero.
pub(super) type Body<'a> = (&'a [[f64; 3]], &'a mut [[u32; 3]]);

pub(super) fn turn(bodies: Vec<Body<'_>>) -> Result<()> {
    let work = || bodies.into_par_iter().for_each(turn_one);
    if rayon::current_thread_index().is_some() {
        work();
        return Ok(());
    }
    let shortage = ErrorKind::Os(io::ErrorKind::OutOfMemory);
    Threads::default().run(work).map_err(|error| Fault::new(shortage, error.message))
}

fn turn_one((vertices, faces): Body<'_>) {
    checkpoint();
    // What is no surface here is refused by whoever measures against it.
    let Ok(surface) = Surface::new(vertices.into(), faces) else { return };
    let fronts = surface.fronts();
    // Positive for a face that is right. An open body that faces inwards is no room.
    let sense = |face: usize| {
        let sense = fronts.normals[face].dot(surface.triangles[face].normal);
        if fronts.kinds[face] == PieceKind::Room { -sense } else { sense }
    };
    if (0..faces.len()).all(|face| sense(face) >= 0.0) {
        return;
    }
    // Faces that count for nothing, such as slivers and copies, follow most of their shell.
    let shells = &surface.pieces().shell;
    let mut votes = vec![0.0; faces.len()];
    (0..faces.len()).for_each(|face| votes[shells[face] as usize] += sense(face));
    let overall: f64 = votes.iter().sum();
    for (face, corners) in faces.iter_mut().enumerate() {
        let senses = [sense(face), votes[shells[face] as usize], overall];
        if senses.into_iter().find(|&sense| sense != 0.0).is_some_and(|sense| sense < 0.0) {
            corners.swap(1, 2);
        }
    }
}
