//! Holds a field's surface to its points: cuts it back to where they end, and gives thin walls,
//! which the field has thickened, their own thickness.

use nearfield_core::field::marching_cubes::Contour;
use nearfield_core::field::point_mls::{MIN_WALL, OPPOSED_COSINE};
use nearfield_core::runtime::cancel::polled;
use nearfield_core::runtime::parallel::*;

use crate::base::{Error, Vec3, progress};
use crate::scan::orientation::Sets;
use crate::scan::oriented::OrientedScan;
use crate::scan::surfels::{PART, Surfels};

/// A vertex may lie this many cells beyond the last surfel, which is itself within the last points.
const MARGIN: f64 = 0.65;
/// A piece with fewer faces, beside one with many more, is a bubble or a flake of the field.
const MIN_FACES: u32 = 48;

#[derive(Clone, Copy, PartialEq)]
enum Support {
    /// It lies among the surfels.
    Within,
    /// They all lie to one side of it, as beyond the edge of the scan or in a gap.
    Beyond,
    /// It is in the plane of none, as where the field changes sign between two surfaces.
    Off,
}

pub fn trim(contour: &mut Contour, oriented: &OrientedScan, cell: f64) -> Result<(), Error> {
    let surfels = &oriented.scan.surfels;
    let pool = surfels.index.options().pool();
    let is_wall: Vec<bool> = pool.run(|| {
        (0..surfels.len()).into_par_iter().map(|own| is_thin_wall(surfels, own, cell)).collect()
    })?;
    let fronts = if is_wall.contains(&true) { vertex_normals(contour) } else { Vec::new() };
    let reached = pool.run(|| reached_from_afar(oriented))?;
    let mut support = Vec::with_capacity(contour.vertices.len());
    for (part, first) in contour.vertices.chunks_mut(4 * PART).zip((0..).step_by(4 * PART)) {
        progress::report()?;
        let nearest = surfels.index.nearest(&*part, 1, None)?.index;
        let judge = |(row, (vertex, &own)): (usize, (&mut [f64; 3], &i64))| {
            let own = own as usize;
            if is_wall[own] {
                *vertex = on_own_side(surfels, own, (*vertex).into(), fronts[first + row], cell)
                    .to_array();
            }
            support_of(oriented, &reached, own, (*vertex).into(), cell)
        };
        let rows = part.par_iter_mut().zip(&nearest).enumerate().with_min_len(256);
        pool.run(|| support.par_extend(rows.map(judge)))?;
    }
    let is_cut = cut(contour, &support);
    contour.faces.retain(|face| face.iter().all(|&corner| !is_cut[corner as usize]));
    let is_crumb = crumbs(contour);
    contour.retain(|_, face| !is_crumb[face[0] as usize]);
    Ok(())
}

fn neighbors(surfels: &Surfels, own: usize) -> impl Iterator<Item = usize> + Clone {
    surfels.neighbors[own].iter().map(|&other| other as usize)
}

fn is_thin_wall(surfels: &Surfels, own: usize, cell: f64) -> bool {
    let normal = surfels.normals[own];
    neighbors(surfels, own).any(|other| {
        let depth = normal.dot(surfels.points[own] - surfels.points[other]);
        normal.dot(surfels.normals[other]) < OPPOSED_COSINE
            && (0.0..MIN_WALL * cell).contains(&depth)
    })
}

fn vertex_normals(contour: &Contour) -> Vec<Vec3> {
    let mut sums = vec![Vec3::ZERO; contour.vertices.len()];
    for face in &contour.faces {
        let [a, b, c] = face.map(|corner| Vec3::from(contour.vertices[corner as usize]));
        let normal = (b - a).cross(c - a);
        face.iter().for_each(|&corner| sums[corner as usize] = sums[corner as usize] + normal);
    }
    sums
}

/// Moves a vertex back onto the planes of the surfels that face as it does.
fn on_own_side(surfels: &Surfels, own: usize, vertex: Vec3, front: Vec3, cell: f64) -> Vec3 {
    let front = front.unit_or_zero();
    let (mut shift, mut weights) = (Vec3::ZERO, 0.0);
    for other in neighbors(surfels, own) {
        let (normal, offset) = (surfels.normals[other], vertex - surfels.points[other]);
        let reach_sq = offset.length_sq() + cell * cell;
        let weight = normal.dot(front).max(0.0).powi(2) / (reach_sq * reach_sq);
        shift = shift + normal * (weight * normal.dot(offset).clamp(-cell, cell));
        weights += weight;
    }
    if weights > 0.0 { vertex - shift / weights } else { vertex }
}

/// Each surfel, and one that has it for a neighbour from beyond its own radius, as the next line of
/// a scanner does on far ground. They are sorted.
fn reached_from_afar(oriented: &OrientedScan) -> Vec<[u32; 2]> {
    let surfels = &oriented.scan.surfels;
    let mut pairs = Vec::new();
    for own in oriented.surface() {
        let is_afar = |&other: &usize| {
            let reach = 1.2 * surfels.radii[other];
            surfels.radii[own] > reach
                && (surfels.points[other] - surfels.points[own]).length_sq() > reach * reach
        };
        pairs.extend(
            neighbors(surfels, own).filter(is_afar).map(|other| [other as u32, own as u32]),
        );
    }
    pairs.par_sort_unstable();
    pairs
}

/// `own` is the surfel that is nearest to the vertex.
fn support_of(
    oriented: &OrientedScan,
    reached: &[[u32; 2]],
    own: usize,
    vertex: Vec3,
    cell: f64,
) -> Support {
    let surfels = &oriented.scan.surfels;
    let offset = vertex - surfels.points[own];
    if offset.length_sq() <= (MARGIN * cell).powi(2) && !oriented.is_scrap[own] {
        return Support::Within;
    }
    let near = neighbors(surfels, own).filter(|&other| !oriented.is_scrap[other]);
    let slack = 0.5 * cell + 2.0 * surfels.noise;
    let is_in_plane = |other: usize| {
        let offset = vertex - surfels.points[other];
        surfels.normals[other].dot(offset).abs() <= slack + 0.3 * offset.length()
    };
    if !near.clone().take(3).any(is_in_plane) {
        return Support::Off;
    }
    let normal = surfels.normals[own];
    let away = near.clone().fold(Vec3::ZERO, |sum, other| sum + (vertex - surfels.points[other]));
    let is_passed = |way: Vec3| {
        let of = |other: usize| {
            let first = reached.partition_point(|pair| (pair[0] as usize) < other);
            reached[first..].iter().take_while(move |pair| pair[0] as usize == other)
        };
        let afar = near.clone().flat_map(of).map(|pair| pair[1] as usize);
        let way = way.unit_or_zero();
        near.clone()
            .chain(afar)
            .all(|other| way.dot(vertex - surfels.points[other]) > MARGIN * cell)
    };
    let ways = [offset, offset - normal * normal.dot(offset), away - normal * normal.dot(away)];
    if ways.into_iter().any(is_passed) { Support::Beyond } else { Support::Within }
}

/// The vertices to drop. A gap among the points stays closed, unless it reaches a free edge.
fn cut(contour: &Contour, support: &[Support]) -> Vec<bool> {
    let len = support.len();
    // About a vertex that is on no free edge, each neighbour follows it once and precedes it once.
    let mut balance = vec![0u32; len];
    let mut regions = Sets::new(len);
    for &[a, b, c] in &contour.faces {
        for [own, next, previous] in [[a, b, c], [b, c, a], [c, a, b]] {
            if support[own as usize] != Support::Within {
                balance[own as usize] ^= next ^ previous;
                if support[next as usize] != Support::Within {
                    regions.join(own as usize, next as usize, false);
                }
            }
        }
    }
    let mut is_open = vec![false; len];
    for own in (0..len).filter(|&own| balance[own] != 0 || support[own] == Support::Off) {
        is_open[regions.find(own).0] = true;
    }
    (0..len).map(|own| is_open[regions.find(own).0]).collect()
}

/// Whether each vertex is of a piece that is too small.
fn crumbs(contour: &Contour) -> Vec<bool> {
    let len = contour.vertices.len();
    let (mut pieces, mut sizes) = (Sets::new(len), vec![0u32; len]);
    for [a, b, c] in polled(contour.faces.iter()).map(|face| face.map(|corner| corner as usize)) {
        pieces.join(a, b, false);
        pieces.join(a, c, false);
        sizes[a] += 1;
    }
    let roots: Vec<usize> = (0..len).map(|own| pieces.find(own).0).collect();
    for (own, &root) in roots.iter().enumerate().filter(|(own, root)| own != *root) {
        sizes[root] += sizes[own];
    }
    let least = MIN_FACES.min(contour.faces.len() as u32 / 100);
    roots.into_iter().map(|root| sizes[root] < least).collect()
}
