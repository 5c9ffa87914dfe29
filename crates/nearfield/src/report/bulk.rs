//! The box around a cloud or a mesh, without its strays.

use nearfield_core::geometry::{Bounds, Vec3};

/// The share of the whole at each end of an axis that may be strays.
const STRAYS: f64 = 0.01;
const PROBES: f64 = 16_384.0;

/// Each part has its corners and a weight.
pub fn bulk<const N: usize>(parts: impl Iterator<Item = ([Vec3; N], f64)> + Clone) -> Bounds {
    let step = parts.clone().map(|part| part.1).sum::<f64>() / PROBES;
    if !step.is_normal() {
        return Bounds::around(parts.flat_map(|part| part.0));
    }
    let (mut probes, mut covered) = (Vec::new(), 0.0);
    for (corners, weight) in parts {
        covered += weight / step;
        probes.resize(covered.round() as usize, corners);
    }
    Bounds::trimmed(probes.as_flattened(), STRAYS)
}

/// Goes by area, as the vertices of a machined part crowd into its details.
pub fn bulk_of_mesh(vertices: &[[f64; 3]], faces: &[[u32; 3]]) -> Bounds {
    bulk(faces.iter().map(|face| {
        let corners @ [a, b, c] = face.map(|vertex| Vec3::from(vertices[vertex as usize]));
        (corners, (b - a).cross(c - a).length())
    }))
}
