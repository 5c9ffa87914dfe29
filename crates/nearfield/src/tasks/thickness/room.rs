//! Tells the mesh of a room that was scanned with hardly a shadow from a solid that is inside out.

use crate::index::MeshIndex;
use crate::scan::STOREYS;

/// The share of the area that a floor, a ceiling and the walls each have at least.
const MIN_SHARE: f64 = 0.1;
/// The sine by which their faces may tilt.
const MAX_TILT: f64 = 0.15;
/// The floor of a scan has more different heights, and that of a designed part fewer.
const MIN_HEIGHTS: usize = 200;

/// Whether it faces inwards, with an uneven floor and a ceiling at the height of a storey.
pub fn is_whole_room(mesh: &MeshIndex) -> bool {
    if !mesh.outline().inside_out {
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
        && STOREYS.iter().any(|heights| heights.contains(&(high - low)))
        && (floor.len() >= MIN_HEIGHTS || !mesh.outline().closed)
}
