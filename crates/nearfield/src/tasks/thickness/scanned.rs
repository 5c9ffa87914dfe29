//! What the mesh of a scan needs: it may be a room with hardly a hole, walls that are only sheets,
//! or have folds where its points were few.

use super::pieces::Piece;
use super::walls::OPPOSED;
use crate::base::{Error, Vec3};
use crate::index::MeshIndex;
use crate::index::area::spread_over;
use crate::scan::orientation::Sets;
use crate::scan::scene::Scale;

/// The share of the area that a floor, a ceiling and the walls each have at least.
const MIN_SHARE: f64 = 0.1;
/// The sine by which their faces may tilt.
const MAX_TILT: f64 = 0.15;
/// The floor of a scan has more different heights, and that of a designed part fewer.
const MIN_HEIGHTS: usize = 200;
/// Sheets have walls if this share of their area has a back face within as large a share of their size.
const MIN_WALL_SHARE: f64 = 0.03;
/// A stretch of like thickness is a fold if it has fewer faces, and less of the mesh's area.
const MIN_WALL_FACES: u32 = 48;
const MIN_WALL_AREA: f64 = 1e-3;
const LIKE_RATIO: f64 = 1.1;

/// Whether a solid that is inside out has an uneven floor, and a ceiling at the height of a room.
pub fn is_whole_room(mesh: &MeshIndex, scale: Scale) -> bool {
    if !mesh.description().inside_out {
        return false;
    }
    let (mut floor, mut ceiling, mut walls) = (Vec::new(), Vec::new(), 0.0);
    for face in &mesh.surface().triangles {
        let [a, b, c] = face.corners;
        let (up, level) = ((b - a).cross(c - a).unit_or_zero().z, (a.z, face.area()));
        match up * up {
            up_sq if up_sq < MAX_TILT * MAX_TILT => walls += face.area(),
            up_sq if 1.0 - up_sq > MAX_TILT * MAX_TILT => {}
            _ if up > 0.0 => floor.push(level),
            _ => ceiling.push(level),
        }
    }
    let least = MIN_SHARE * mesh.outline().area;
    // The height below which half of the faces' area lies, if there is enough of it.
    let height = |faces: &mut Vec<(f64, f64)>| {
        faces.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let area: f64 = faces.iter().map(|face| face.1).sum();
        let mut below = 0.0;
        let middle = faces.iter().find(|face| {
            below += face.1;
            below >= 0.5 * area
        });
        middle.filter(|_| area >= least).map(|face| face.0)
    };
    let Some((low, high)) = height(&mut floor).zip(height(&mut ceiling)) else { return false };
    floor.dedup_by_key(|face| face.0);
    walls >= least
        && scale.has_headroom(high - low)
        && (floor.len() >= MIN_HEIGHTS || !mesh.outline().closed)
}

/// Whether sheets lie back to back, as those of a house that was scanned from inside and outside.
pub fn has_walls(mesh: &MeshIndex) -> Result<bool, Error> {
    const PROBES: usize = 2000;
    let (surface, fronts) = (mesh.surface(), mesh.fronts());
    let Ok(probes) = spread_over(surface.triangles.iter().zip(fronts), PROBES) else {
        return Ok(false);
    };
    let ray = |(place, &front): (Vec3, &Vec3)| (place - front * mesh.contact_gap(), -front);
    let (origins, ways): (Vec<Vec3>, Vec<Vec3>) = probes.map(ray).unzip();
    let hits = mesh.first_hits(Vec3::as_rows(&origins).into(), Vec3::as_rows(&ways).into())?;
    let is_wall = |&ray: &usize| {
        hits.distance[ray] < MIN_WALL_SHARE * surface.diagonal
            && fronts.get(hits.face[ray] as usize).is_some_and(|far| far.dot(-ways[ray]) <= OPPOSED)
    };
    Ok((0..PROBES).filter(is_wall).count() as f64 >= MIN_WALL_SHARE * PROBES as f64)
}

/// The pieces among the `open` ones, whose material is no solid's inside, that are only of a fold.
pub fn folds(
    mesh: &MeshIndex,
    faces: &[[u32; 3]],
    (pieces, values): (&[Piece], &[f64]),
    open: &[usize],
) -> Vec<usize> {
    let mut at_vertices: Vec<(u32, f64, usize)> = Vec::new();
    for (place, &own) in open.iter().enumerate() {
        at_vertices
            .extend(faces[pieces[own].face as usize].map(|corner| (corner, values[own], place)));
    }
    at_vertices.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let mut stretches = Sets::new(open.len());
    for pair in at_vertices.windows(2) {
        if pair[0].0 == pair[1].0 && pair[1].1 <= LIKE_RATIO * pair[0].1 {
            stretches.join(pair[0].2, pair[1].2, false);
        }
    }
    let mut sizes = vec![(0, 0.0); open.len()];
    for (place, &own) in open.iter().enumerate() {
        let size = &mut sizes[stretches.find(place).0];
        *size = (size.0 + 1, size.1 + pieces[own].area);
    }
    let least = MIN_WALL_AREA * mesh.outline().area;
    let has_no_wall = sizes.iter().map(|size| size.1).sum::<f64>() < least;
    let is_fold = |&place: &usize| {
        let (count, area) = sizes[stretches.find(place).0];
        has_no_wall || count < MIN_WALL_FACES && area < least
    };
    (0..open.len()).filter(is_fold).map(|place| open[place]).collect()
}
