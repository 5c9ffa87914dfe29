//! Measures walls by the largest balls that touch them from inside.
//!
//! A contact counts only if it lies far enough round from the probe. Any other is beside the probe,
//! as at an edge, where the ball would collapse. There the solid's widths limit it instead, so that a
//! plate's edge reads as the plate does. So they do at a buried face.

use super::walls::{Exit, MAX_ROUNDS, Material, OPPOSED, Probe, RAY_BYTES, Ray};
use crate::base::{Error, Vec3, memory, progress};
use crate::index::{DistanceOptions, Reference, Sign};

/// A ball that shrinks by less than this share has come to rest.
const SETTLED: f64 = 1e-9;

/// A line across the solid, with the row of its probe.
#[derive(Clone, Copy)]
struct Chord {
    row: usize,
    ray: Ray,
    ends: [Exit; 2],
}

impl Chord {
    /// The middle of a ball that lies against the near end.
    fn centre(&self, diameter: f64) -> Vec3 {
        let [back, ahead] = self.ends.map(|end| end.length);
        self.ray.at(0.5 * diameter.min(back + ahead) - back)
    }
}

fn chords(material: &Material<'_>, rays: Vec<(usize, Ray)>) -> Result<Vec<Chord>, Error> {
    let ends = material.chords(&Vec::from_iter(rays.iter().map(|own| own.1)))?;
    Ok(rays.into_iter().zip(ends).map(|((row, ray), ends)| Chord { row, ray, ends }).collect())
}

/// Halfway from a point of a face to where its plane meets that of another. That is within the
/// material unless the two are the faces of one sharp edge, and not, say, the back of a plate and
/// the root of its rib.
fn towards_edge((point, normal): (Vec3, Vec3), (other, other_normal): (Vec3, Vec3)) -> Vec3 {
    let way = other_normal - normal * normal.dot(other_normal);
    point + way * (0.5 * other_normal.dot(other - point) / other_normal.dot(way))
}

/// Limits the diameters to the chords, or to the walls whose edges they cut across.
fn limit(material: &Material<'_>, chords: &[Chord], diameters: &mut [f64]) -> Result<(), Error> {
    let length = |chord: &Chord| chord.ends[0].length + chord.ends[1].length;
    let chords: Vec<&Chord> =
        chords.iter().filter(|chord| length(chord) < diameters[chord.row]).collect();
    let over_faces = chords.iter().flat_map(|&&Chord { ray, ends: [back, ahead], .. }| {
        let ends = [(ray.at(-back.length), back.normal), (ray.at(ahead.length), ahead.normal)];
        [0, 1].map(|own| {
            let (place, (point, normal)) = (towards_edge(ends[own], ends[1 - own]), ends[own]);
            let is_oblique = back.normal.dot(ahead.normal) > OPPOSED;
            place + normal * if is_oblique { 0.15 * (place - point).length() } else { f64::NAN }
        })
    });
    let inside = material.contains(over_faces)?;
    let mut across_edges = Vec::new();
    for (chord, inside) in chords.into_iter().zip(inside.chunks(2)) {
        match inside.contains(&true) && chord.ray.is_enclosed {
            true => diameters[chord.row] = diameters[chord.row].min(length(chord)),
            false => across_edges.push(chord),
        }
    }
    let (rays, ends) = across_edges.iter().map(|chord| (chord.ray, chord.ends)).unzip();
    for (chord, width) in across_edges.iter().zip(material.widths(rays, ends)?) {
        diameters[chord.row] = diameters[chord.row].min(width);
    }
    Ok(())
}

/// Where a ball meets a face.
struct Contact {
    row: usize,
    point: Vec3,
    /// From there through the ball's centre.
    ray: Ray,
    /// With the probe, as seen from the centre.
    cosine: f64,
}

/// Whether each contact is with the far side of a wall.
fn are_across(
    material: &Material<'_>,
    probes: &[Probe],
    contacts: &[Contact],
    cosine: f64,
) -> Result<Vec<bool>, Error> {
    let mut are_across: Vec<bool> =
        contacts.iter().map(|contact| contact.cosine <= cosine).collect();
    let is_oblique = |&at: &usize| are_across[at] && cosine < 0.0 && contacts[at].cosine > OPPOSED;
    let oblique: Vec<usize> = (0..contacts.len()).filter(is_oblique).collect();
    // The second place is straight towards the probe's plane. It is on an edge that runs there.
    let places = |&at: &usize| {
        let Contact { row, point, ray, .. } = contacts[at];
        let probe = probes[row].ray;
        let depth = probe.direction.dot(point - probe.point);
        let towards = towards_edge((point, -ray.direction), (probe.point, -probe.direction));
        [towards, point - probe.direction * (0.5 * depth)]
    };
    let places: Vec<[Vec3; 2]> = oblique.iter().map(places).collect();
    let distances = Reference::Mesh(material.mesh)
        .distances(Vec3::as_rows(places.as_flattened()).into(), None)?;
    let inside = material.contains(places.iter().map(|both| both[0]))?;
    for (row, at) in oblique.into_iter().enumerate() {
        let Contact { point, ray, .. } = contacts[at];
        let is_clear = |i: usize, share: f64| {
            distances[2 * row + i] > share * (places[row][i] - point).length()
        };
        are_across[at] = inside[row] == ray.is_enclosed && is_clear(0, 0.02) && is_clear(1, 0.4);
    }
    if material.may_be_buried {
        let beyond =
            contacts.iter().map(|contact| contact.point - contact.ray.direction * material.gap);
        for ((is_across, is_buried), contact) in
            are_across.iter_mut().zip(material.contains(beyond)?).zip(contacts)
        {
            *is_across &= !(is_buried && contact.ray.is_enclosed);
        }
    }
    Ok(are_across)
}

/// Shrinks balls of these `diameters`, which touch the probes, until each is empty. A contact counts
/// if, seen from the centre, its cosine with the probe is at most `cosine`.
pub fn by_ball(
    material: &Material<'_>,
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
        progress::report()?;
        memory::require_for(open.len(), 2 * RAY_BYTES, "balls");
        let centres: Vec<_> = open.iter().map(|&row| probes[row].ray.at(radii[row])).collect();
        let found = material
            .mesh
            .closest(Vec3::as_rows(&centres), DistanceOptions::default().sign(Sign::None))?;
        let mut contacts = Vec::new();
        for (at, row) in std::mem::take(&mut open).into_iter().enumerate() {
            let (Probe { ray, nudge }, radius) = (probes[row], radii[row]);
            let (point, distance) = (Vec3::from(found.point[at]), found.distance[at]);
            let offset = point - ray.point;
            let next = offset.length_sq() / (2.0 * ray.direction.dot(offset));
            if distance < radius * (1.0 - SETTLED) - nudge && next > 0.0 && next < radius {
                radii[row] = next;
                open.push(row);
                let cosine = (radius - ray.direction.dot(offset)) / distance;
                let ray = Ray {
                    point: centres[at],
                    direction: (centres[at] - point).unit_or_zero(),
                    ..ray
                };
                contacts.extend((distance > nudge).then_some(Contact { row, point, ray, cosine }));
            }
        }
        let mut beside = Vec::new();
        for (&Contact { row, ray, .. }, is_across) in
            contacts.iter().zip(are_across(material, probes, &contacts, cosine)?)
        {
            if is_across {
                (diameters[row], latest[row]) = (2.0 * radii[row], None);
            } else {
                beside.push((row, ray));
            }
        }
        let beside = chords(material, beside)?;
        limit(material, &beside, diameters)?;
        beside.into_iter().for_each(|chord| latest[chord.row] = Some(chord));
    }
    limit_along_edges(material, probes, latest.into_iter().flatten().collect(), diameters)?;
    // A neck farther in is no limit to a ball that ends before it.
    for (diameter, radius) in diameters.iter_mut().zip(radii) {
        *diameter = diameter.max(2.0 * radius);
    }
    Ok(())
}

/// A probe and a contact beside it leave one direction untried: that of the edge between them. A
/// ball that is nestled into the edge must fit that way too.
fn limit_along_edges(
    material: &Material<'_>,
    probes: &[Probe],
    beside: Vec<Chord>,
    diameters: &mut [f64],
) -> Result<(), Error> {
    let nestled = |chord: &Chord, direction: Vec3| {
        (chord.row, Ray { point: chord.centre(diameters[chord.row]), direction, ..chord.ray })
    };
    let inwards = beside.iter().map(|chord| nestled(chord, probes[chord.row].ray.direction));
    let inwards = chords(material, inwards.collect())?;
    let along = inwards.iter().zip(&beside).map(|(chord, across)| {
        nestled(chord, chord.ray.direction.cross(across.ray.direction).unit_or_zero())
    });
    limit(material, &chords(material, along.collect())?, diameters)
}
