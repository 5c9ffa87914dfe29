//! Measures a closed mesh's wall along rays from points of its faces.

use nearfield_core::geometry::Vec3;
use nearfield_core::mesh::surface::Need;

use super::pieces::Piece;
use crate::base::Error;
use crate::index::MeshIndex;

/// The most buried faces that a ray passes, and the most times that a ball shrinks.
pub const MAX_ROUNDS: usize = 64;
/// A ray goes on this share past a face, and a ball that shrinks by less has come to rest.
pub const SETTLED: f64 = 1e-9;

/// A point of the surface, and the unit direction into the solid.
#[derive(Clone, Copy)]
pub struct Probe {
    pub point: Vec3,
    pub inward: Vec3,
    /// A step that surely leaves the point's own face: 64 roundings of its corners.
    pub nudge: f64,
}

impl Probe {
    pub fn at(&self, depth: f64) -> [f64; 3] {
        (self.point + self.inward * depth).to_array()
    }
}

/// `None` for a piece that has solid on both sides, or on neither, and so is no part of the surface.
pub fn probes(mesh: &MeshIndex, pieces: &[Piece]) -> Result<Vec<Option<Probe>>, Error> {
    let surface = mesh.prepared(Need::Normals);
    let probe = |piece: &Piece| {
        let face = &surface.triangles[piece.face as usize];
        let inward = -surface.normals().of_face(&surface.triangles, piece.face);
        let size = face.corners.map(Vec3::max_abs).into_iter().fold(0.0, f64::max);
        Probe { point: piece.centroid(), inward, nudge: 64.0 * f64::EPSILON * size }
    };
    let probes: Vec<Probe> = pieces.iter().map(probe).collect();
    let sides: Vec<_> =
        probes.iter().flat_map(|probe| [probe.at(probe.nudge), probe.at(-probe.nudge)]).collect();
    let inside = mesh.contains(&sides)?;
    let turned = |(probe, inside): (Probe, &[bool])| {
        (inside[0] != inside[1])
            .then(|| Probe { inward: probe.inward * if inside[0] { 1.0 } else { -1.0 }, ..probe })
    };
    Ok(probes.into_iter().zip(inside.chunks(2)).map(turned).collect())
}

/// How far each probe's ray runs until it leaves the solid.
pub fn by_ray(mesh: &MeshIndex, probes: &[Probe]) -> Result<Vec<f64>, Error> {
    let description = mesh.description();
    let may_be_buried = description.shells > 1
        || description.non_manifold_edges > 0
        || description.self_intersecting == Some(true);
    let mut lengths = vec![f64::NAN; probes.len()];
    let mut open: Vec<(usize, f64)> = probes.iter().map(|probe| probe.nudge).enumerate().collect();
    for _ in 0..MAX_ROUNDS {
        let starts = |open: &[(usize, f64)]| -> Vec<_> {
            open.iter().map(|&(row, depth)| probes[row].at(depth)).collect()
        };
        let directions: Vec<_> =
            open.iter().map(|&(row, _)| probes[row].inward.to_array()).collect();
        let hits = mesh.ray_distances(&starts(&open), &directions)?;
        for ((row, depth), hit) in open.iter_mut().zip(hits) {
            lengths[*row] = *depth + hit;
            *depth = lengths[*row] * (1.0 + SETTLED) + probes[*row].nudge;
        }
        let inside = if may_be_buried { mesh.contains(&starts(&open))? } else { Vec::new() };
        open = open
            .into_iter()
            .zip(inside)
            .filter_map(|(ray, inside)| inside.then_some(ray))
            .collect();
        if open.is_empty() {
            break;
        }
    }
    open.into_iter().for_each(|(row, _)| lengths[row] = f64::NAN);
    Ok(lengths)
}
