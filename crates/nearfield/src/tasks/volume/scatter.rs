//! Tells an epoch's noise from its relief, by its own measurements.
//!
//! Noise is what does not carry on from one point to the next. At each of some points, a filter
//! whose weights have unit length removes all that is smooth, and so keeps just that variance.

use nearfield_core::runtime::cancel::{checkpoint, polled};
use nearfield_core::runtime::parallel::*;

use super::facets::{distance, longest_edge, signed_area};
use super::plane::Plane;
use crate::base::random::scrambled;
use crate::base::{median, memory};

/// Every point is probed up to so many, and then one in [`SPARSEST`] up to [`MAX_PROBES`].
const PROBES: usize = 10_000;
const SPARSEST: usize = 16;
const MAX_PROBES: usize = 250_000;
/// The points under the filter, and the fewest that will do.
const TAPS: usize = 16;
const MIN_TAPS: usize = 8;
/// Keeps the filter's equations regular.
const RIDGE: f64 = 1e-7;
/// The area over which an error of interpolation is alike, as a share of the longest edge squared.
pub const ERROR_AREA: f64 = 0.5;
/// The median of the magnitude of a standard normal value.
pub const MEDIAN_MAGNITUDE: f64 = 0.6745;

/// What was found at one measurement. Only the median of many means anything.
#[derive(Clone, Copy)]
pub struct Probe {
    pub place: [f64; 2],
    /// The standard deviation of its noise.
    pub deviation: f32,
    /// Times the spacing, the root of the variance that this gives a volume for each unit of area.
    pub noise: f32,
    /// The same for the noise and the relief together, about a plane through the nearest measurements.
    pub roughness: f32,
}

/// The medians of the deviation, the noise and the roughness.
pub fn typical<'a>(probes: impl Iterator<Item = &'a Probe> + Clone) -> Option<[f64; 3]> {
    let of = |figure: fn(&Probe) -> f32| median(probes.clone().map(|own| figure(own).into()));
    Some([of(|own| own.deviation)?, of(|own| own.noise)?, of(|own| own.roughness)?])
}

/// The indices below `len` to probe, which do not keep step with a scan's lines.
pub fn chosen(len: usize) -> impl Iterator<Item = usize> {
    let stride = (len / PROBES).clamp(1, SPARSEST).max(len / MAX_PROBES);
    (0..len / stride).map(move |at| at * stride + (scrambled(at as u64) >> 20) as usize % stride)
}

/// Probes the vertices of some triangles. Call it on a pool.
pub fn of_faces(vertices: &[[f64; 3]], faces: &[[u32; 3]]) -> Vec<Probe> {
    memory::require_for(faces.len(), 16, "faces");
    let mut starts = vec![0usize; vertices.len() + 1];
    faces.as_flattened().iter().for_each(|&vertex| starts[vertex as usize] += 1);
    (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
    let mut incident = vec![0; 3 * faces.len()];
    for (number, face) in polled(faces.iter().enumerate()) {
        for &vertex in face {
            starts[vertex as usize] -= 1;
            incident[starts[vertex as usize]] = number as u32;
        }
    }
    let point = |vertex: u32| vertices[vertex as usize];
    let fan = |vertex: u32| {
        let numbers = &incident[starts[vertex as usize]..starts[vertex as usize + 1]];
        numbers.iter().map(|&number| faces[number as usize])
    };
    // The centre of a fan may have any number of faces, of which a few are enough.
    let widened = |ring: &[u32]| {
        let faces = ring.iter().flat_map(|&vertex| fan(vertex).take(TAPS));
        let mut wider = Vec::from_iter(faces.flatten());
        wider.sort_unstable();
        wider.dedup();
        wider
    };
    let probe = |&vertex: &u32| {
        checkpoint();
        let own = point(vertex);
        let ring = widened(&[vertex]);
        let plane =
            Plane::through(own, ring.iter().filter(|&&at| at != vertex).map(|&at| point(at)))?;
        let offset = |at: u32| {
            let [x, y, _] = point(at);
            [x - own[0], y - own[1], point(at)[2] - plane.height([x, y])]
        };
        let mut near = Vec::from_iter(widened(&ring).into_iter().map(offset));
        near.sort_by(|a, b| (a[0] * a[0] + a[1] * a[1]).total_cmp(&(b[0] * b[0] + b[1] * b[1])));
        near.truncate(TAPS);
        let area = fan(vertex).map(|face| signed_area(face.map(point)).abs()).sum::<f64>() / 3.0;
        let spacing = median(fan(vertex).map(|face| longest_edge(face.map(point))))?;
        let deviation = unpredictable(&near)?.abs() / MEDIAN_MAGNITUDE;
        Some(Probe {
            place: [own[0], own[1]],
            deviation: deviation as f32,
            noise: (deviation * area.sqrt() / spacing) as f32,
            roughness: (ERROR_AREA.sqrt() * plane.deviation) as f32,
        })
    };
    let chosen = Vec::from_iter(chosen(vertices.len()).map(|vertex| vertex as u32));
    let probes: Vec<_> = chosen.par_iter().map(probe).collect();
    probes.into_iter().flatten().collect()
}

/// By how much the others mispredict the height of the first point, which is the origin, when they
/// are kriged with a Gaussian covariance. It is scaled to keep the variance of independent heights.
fn unpredictable(near: &[[f64; 3]]) -> Option<f64> {
    let count = near.len();
    let reach_sq = near.iter().map(|[x, y, _]| x * x + y * y).sum::<f64>() / count as f64;
    // Cholesky's factor, with the first point last.
    let mut factor = [[0.0; TAPS]; TAPS];
    let point = |at: usize| near[count - 1 - at];
    for row in 0..count {
        for column in 0..=row {
            let apart = distance(point(row), point(column));
            let known: f64 = (0..column).map(|at| factor[row][at] * factor[column][at]).sum();
            let rest = libm::exp(-0.25 * apart * apart / reach_sq) - known;
            factor[row][column] =
                if column == row { (rest + RIDGE).sqrt() } else { rest / factor[column][column] };
        }
    }
    let mut weights = [0.0; TAPS];
    weights[count - 1] = 1.0;
    for row in (0..count - 1).rev() {
        let known: f64 = (row + 1..count).map(|at| factor[at][row] * weights[at]).sum();
        weights[row] = -known / factor[row][row];
    }
    let length = weights.iter().map(|weight| weight * weight).sum::<f64>().sqrt();
    let response = (0..count).map(|at| weights[at] * point(at)[2]).sum::<f64>() / length;
    (count >= MIN_TAPS && response.is_finite()).then_some(response)
}
