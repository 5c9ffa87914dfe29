//! Measures points against their own side of a wall, although the other side may be nearer.

use nearfield_core::backend::{Found, NO_FACE};
use nearfield_core::geometry::Motion;
use nearfield_core::mesh::surface::{Need, Surface};
use nearfield_core::runtime::parallel::*;

use super::Hint;
use super::orientation::{Patches, Votes};
use super::surfels::Surfels;
use crate::base::{Error, Vec3, progress};
use crate::index::{DistanceOptions, FacingOptions, MeshIndex};

/// The surfels about a place that show whether a face was seen there.
const WITNESSES: usize = 8;
/// The normals of a smaller patch move no point to another face.
const MIN_PATCH: i32 = 8;
/// The two sides of a thinner wall cannot be told apart.
const MIN_WALL_IN_NOISES: f64 = 5.0;
/// The surfels that are asked about at once.
const PART: usize = 1 << 17;

/// The closest point of a face, and the unit direction out of the model there.
#[derive(Clone, Copy)]
pub struct Contact {
    pub point: Vec3,
    pub front: Vec3,
}

impl Contact {
    /// For a point at a signed `distance`. The surface has its normals and its fronts.
    pub fn new(surface: &Surface, point: Vec3, face: u32, distance: f64) -> Self {
        let Some(triangle) = surface.triangles.get(face as usize) else {
            return Self { point, front: Vec3::ZERO };
        };
        let feature = triangle.closest(point).feature;
        let closest = triangle.closest_point(point, feature).0;
        let (normals, front) = (surface.normals(), surface.fronts().normals[face as usize]);
        let front = match normals.of_face(&surface.triangles, face).dot(front) {
            0.0 => (point - closest).unit_or_zero() * distance.signum(),
            sense => normals.of_feature(&surface.triangles, face, feature) * sense.signum(),
        };
        Self { point: closest, front }
    }

    pub fn all(mesh: &MeshIndex, points: &[Vec3], found: &Found) -> Result<Vec<Self>, Error> {
        mesh.prepared(Need::Fronts);
        let surface = mesh.prepared(Need::Normals);
        let rows = points.par_iter().zip(&found.face).zip(&found.distance).with_min_len(1024);
        let contact = |((&point, &face), &distance)| Self::new(surface, point, face, distance);
        Ok(mesh.options().pool().run(|| rows.map(contact).collect())?)
    }
}

/// For each contact, the nearest face within `reach` that faces the other way.
pub fn opposite_faces(
    mesh: &MeshIndex,
    points: &[Vec3],
    contacts: &[Contact],
    reach: f64,
) -> Result<Found, Error> {
    let backs: Vec<Vec3> = contacts.iter().map(|contact| -contact.front).collect();
    facing(mesh, points, &backs, reach)
}

/// The nearest faces within `reach` that agree with the normals.
pub fn facing(
    mesh: &MeshIndex,
    points: &[Vec3],
    normals: &[Vec3],
    reach: f64,
) -> Result<Found, Error> {
    let [points, normals] = [points, normals].map(|all| Vec3::as_rows(all).into());
    mesh.nearest_facing(points, normals, FacingOptions::default().max_distance(reach))
}

/// The surfels of a scan that lies on a model, with their sides.
pub struct Sides {
    /// In the model's frame, and pointing outwards.
    pub normals: Vec<Vec3>,
    /// Whether the points about a surfel may go to another face than their nearest. They may not
    /// where the scan shows both sides of the wall in place.
    may_cross: Vec<bool>,
    reach: f64,
    /// Of the surfels that lie on a face, the share that point into it.
    pub opposed_share: f64,
}

impl Sides {
    /// `pose` takes the surfels onto the mesh, and no wall is thicker than `reach`. `hints` are
    /// for each surfel.
    pub fn new(
        (surfels, patches): (&Surfels, &Patches),
        hints: &[Hint],
        pose: Motion,
        mesh: &MeshIndex,
        reach: f64,
    ) -> Result<Self, Error> {
        let points: Vec<Vec3> = surfels.points.iter().map(|&point| pose.apply(point)).collect();
        let found =
            mesh.nearest(Vec3::as_rows(&points).into(), DistanceOptions::default(), true)?;
        let contacts = Contact::all(mesh, &points, &found)?;
        let back = pose.inverse();

        let (mut votes, mut may_cross) = (Vec::new(), Vec::new());
        for first in (0..points.len()).step_by(PART) {
            progress::report()?;
            let rows = first..points.len().min(first + PART);
            let part = &points[rows.clone()];
            let opposite = opposite_faces(mesh, part, &contacts[rows.clone()], reach)?;
            let beyond = Contact::all(mesh, part, &opposite)?;
            let place = |(contact, &face): (&Contact, &u32)| match face {
                NO_FACE => [f64::NAN; 3],
                _ => back.apply(contact.point).to_array(),
            };
            let places: Vec<_> = beyond.iter().zip(&opposite.face).map(place).collect();
            let witnesses = surfels.index.nearest(&places, WITNESSES, None)?;
            for (at, own) in rows.enumerate() {
                let (contact, distance) = (contacts[own], found.distance[own].abs());
                let is_wall = opposite.face[at] != NO_FACE;
                let gap = if is_wall { (beyond[at].point - contact.point).length() } else { reach };
                let sees_it = |entry: &usize| {
                    let other = witnesses.index[*entry] as usize;
                    witnesses.distance[*entry] <= surfels.radii[own].max(0.25 * gap)
                        && contacts[other].front.dot(beyond[at].front) > 0.5
                        && pose.turn(patches.normals[other]).dot(beyond[at].front).abs() > 0.5
                        && found.distance[other].abs() < 0.25 * gap
                };
                let is_seen = witnesses.row(at).filter(sees_it).count() >= 2;
                let cosine = contact.front.dot(pose.turn(patches.normals[own]));
                let vote = |counts: bool| {
                    i32::from(counts && surfels.is_planar[own] && cosine.abs() > 0.8)
                        * cosine.signum() as i32
                };
                votes.push(Votes {
                    certain: vote(distance < 0.25 * gap && (is_seen || !is_wall)),
                    on_face: vote(distance <= (4.0 * surfels.noise).max(0.05 * gap)),
                    nearest: vote(true),
                });
                let is_in_patch = patches.sizes[patches.patch[own] as usize] >= MIN_PATCH;
                may_cross.push(
                    is_wall && !is_seen && is_in_patch && gap > MIN_WALL_IN_NOISES * surfels.noise,
                );
            }
        }
        let normals = patches.oriented(&votes, hints).into_iter().map(|normal| pose.turn(normal));
        let normals: Vec<Vec3> = normals.collect();
        let on_face = || (0..points.len()).filter(|&own| votes[own].on_face != 0);
        let opposed = on_face().filter(|&own| normals[own].dot(contacts[own].front) < 0.0).count();
        // A patch that has run round onto the other skin is wrong somewhere, and tells nothing.
        let mut errors = vec![0; points.len()];
        for own in (0..points.len()).filter(|&own| votes[own].certain != 0) {
            errors[patches.patch[own] as usize] +=
                i32::from(normals[own].dot(contacts[own].front) < 0.0);
        }
        for (may_cross, &patch) in may_cross.iter_mut().zip(&patches.patch) {
            *may_cross &= errors[patch as usize] <= patches.sizes[patch as usize] / 50;
        }
        let opposed_share = opposed as f64 / on_face().count().max(1) as f64;
        Ok(Self { normals, may_cross, reach, opposed_share })
    }

    /// Moves each point whose nearest face looks the other way to the nearest face on its own side,
    /// and gives their rows. The surfels are in the model's frame, and `nearest` has each point's.
    pub fn correct(
        &self,
        (surfels, mesh): (&Surfels, &MeshIndex),
        points: &[Vec3],
        nearest: &[i64],
        found: &mut Found,
    ) -> Result<Vec<usize>, Error> {
        let (surface, fronts) = (mesh.prepared(Need::Normals), mesh.fronts());
        let opposed = |row: usize| {
            let own = usize::try_from(nearest[row]).ok().filter(|&own| self.may_cross[own])?;
            let (point, face, normal) = (points[row], found.face[row], self.normals[own]);
            let is_opposed = fronts.get(face as usize)?.dot(normal) < 0.5
                && surfels.holds(own, point)
                && Contact::new(surface, point, face, found.distance[row]).front.dot(normal) < -0.5;
            is_opposed.then_some((row, (point, normal)))
        };
        let (rows, (points, normals)): (Vec<usize>, (Vec<Vec3>, Vec<Vec3>)) =
            (0..points.len()).filter_map(opposed).unzip();
        let own = facing(mesh, &points, &normals, self.reach)?;
        let contacts = Contact::all(mesh, &points, &own)?;
        let mut moved = Vec::new();
        for (at, row) in rows.into_iter().enumerate().filter(|(at, _)| own.face[*at] != NO_FACE) {
            // What lies beside a face, as a table beside a sheet, is not of it.
            let front = fronts[own.face[at] as usize];
            let height = front.dot(points[at] - contacts[at].point);
            if height.abs() >= 0.85 * own.distance[at].abs() && front.dot(normals[at]) > 0.9 {
                (found.distance[row], found.face[row]) = (own.distance[at], own.face[at]);
                moved.push(row);
            }
        }
        Ok(moved)
    }
}
