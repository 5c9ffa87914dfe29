//! Measures a closed mesh's wall by the largest balls that touch it from inside.
//!
//! A contact counts only if it lies far enough round from the probe. Any other is beside the probe,
//! as at an edge, where the ball would collapse. There the solid's widths limit it instead, so that a
//! plate's edge reads as the plate does.

use nearfield_core::geometry::Vec3;

use super::walls::{MAX_ROUNDS, Probe, SETTLED};
use crate::base::Error;
use crate::index::{DistanceOptions, MeshIndex, Sign};

/// A point within the solid, on a line across it.
#[derive(Clone, Copy)]
struct Chord {
    /// The row of its probe.
    row: usize,
    point: Vec3,
    direction: Vec3,
}

impl Chord {
    /// The middle of a ball that lies against the near end, from the lengths to both ends.
    fn centre(&self, [back, ahead]: [f64; 2], diameter: f64) -> Vec3 {
        self.point + self.direction * (0.5 * diameter.min(back + ahead) - back)
    }
}

/// How far each chord runs back, and ahead.
fn lengths(mesh: &MeshIndex, chords: &[Chord]) -> Result<Vec<[f64; 2]>, Error> {
    let origins: Vec<_> = chords.iter().flat_map(|chord| [chord.point; 2]).collect();
    let ways: Vec<_> =
        chords.iter().flat_map(|chord| [-chord.direction, chord.direction]).collect();
    let found = mesh.ray_distances(Vec3::as_rows(&origins), Vec3::as_rows(&ways))?;
    Ok(found.as_chunks().0.to_vec())
}

/// Shrinks balls of these `diameters`, which touch the probes, until each is empty. A contact counts
/// if, seen from the centre, its cosine with the probe is at most `cosine`.
pub fn by_ball(
    mesh: &MeshIndex,
    probes: &[Probe],
    cosine: f64,
    diameters: &mut [f64],
) -> Result<(), Error> {
    let mut radii: Vec<f64> = diameters.iter().map(|diameter| 0.5 * diameter).collect();
    let mut open: Vec<usize> = (0..radii.len()).filter(|&row| radii[row] > 0.0).collect();
    let mut latest = vec![None; radii.len()];
    for _ in 0..MAX_ROUNDS {
        if open.is_empty() {
            break;
        }
        let centres: Vec<_> = open.iter().map(|&row| probes[row].at(radii[row])).collect();
        let found = mesh.closest(&centres, DistanceOptions::default().sign(Sign::None))?;
        let mut beside = Vec::new();
        for (at, row) in std::mem::take(&mut open).into_iter().enumerate() {
            let Probe { point, inward, nudge } = probes[row];
            let radius = radii[row];
            let contact = Vec3::from(found.point[at]);
            let distance = found.distance[at];
            let offset = contact - point;
            let next = offset.length_sq() / (2.0 * inward.dot(offset));
            if !(distance < radius * (1.0 - SETTLED) - nudge && next > 0.0 && next < radius) {
                continue;
            }
            if radius - inward.dot(offset) <= cosine * distance {
                diameters[row] = 2.0 * next;
                latest[row] = None;
            } else if distance > nudge {
                let point = Vec3::from(centres[at]);
                beside.push(Chord { row, point, direction: (point - contact).unit_or_zero() });
            }
            radii[row] = next;
            open.push(row);
        }
        for (chord, ends) in beside.iter().zip(lengths(mesh, &beside)?) {
            diameters[chord.row] = diameters[chord.row].min(ends[0] + ends[1]);
            latest[chord.row] = Some((*chord, ends));
        }
    }
    limit_along_edges(mesh, probes, latest.into_iter().flatten().collect(), diameters)?;
    // A neck farther in is no limit to a ball that ends before it.
    for (diameter, radius) in diameters.iter_mut().zip(radii) {
        *diameter = diameter.max(2.0 * radius);
    }
    Ok(())
}

/// A probe and a contact beside it leave one direction untried: that of the edge between them. A
/// ball that is nestled into the edge must fit that way too.
fn limit_along_edges(
    mesh: &MeshIndex,
    probes: &[Probe],
    beside: Vec<(Chord, [f64; 2])>,
    diameters: &mut [f64],
) -> Result<(), Error> {
    let inwards = beside.iter().map(|&(chord @ Chord { row, .. }, ends)| Chord {
        row,
        point: chord.centre(ends, diameters[row]),
        direction: probes[row].inward,
    });
    let inwards: Vec<_> = inwards.collect();
    let rows = inwards.iter().zip(lengths(mesh, &inwards)?).zip(&beside);
    let along = rows.map(|((chord, ends), (across, _))| Chord {
        row: chord.row,
        point: chord.centre(ends, diameters[chord.row]),
        direction: chord.direction.cross(across.direction).unit_or_zero(),
    });
    let along: Vec<_> = along.collect();
    for (chord, [back, ahead]) in along.iter().zip(lengths(mesh, &along)?) {
        diameters[chord.row] = diameters[chord.row].min(back + ahead);
    }
    Ok(())
}
