//! Measures walls along rays from points of a mesh's faces.
//!
//! A wall lies between faces that oppose each other. A ray that ends on any other face has only cut
//! across an edge, as beside a draft or a chamfer, so it is moved away from that edge until it
//! crosses a wall, or the widest place.

use nearfield_core::mesh::sign::PieceKind;

use super::pieces::Piece;
use crate::base::{Error, Vec3, memory, progress};
use crate::index::MeshIndex;

/// The most buried faces that a ray passes, and the most times that a ball shrinks or a ray moves.
pub const MAX_ROUNDS: usize = 64;
/// A ray is at the widest place once so many moves have not lengthened it.
const MAX_STALLS: u8 = 3;
/// The most that the arrays of one step take for each of its rays.
pub const RAY_BYTES: usize = 384;
/// Faces oppose each other if the cosine of their normals is below this: within 40 degrees.
pub const OPPOSED: f64 = -0.766;

/// A point within the material or on its surface, and a unit direction.
#[derive(Clone, Copy)]
pub struct Ray {
    pub point: Vec3,
    pub direction: Vec3,
    /// Whether the material is a solid's inside, and not the unbounded space behind a room's faces.
    pub is_enclosed: bool,
}

impl Ray {
    pub fn at(&self, depth: f64) -> Vec3 {
        self.point + self.direction * depth
    }

    fn from(self, point: Vec3) -> Self {
        Self { point, ..self }
    }

    /// The unit vector at a right angle to it that is nearest to `way`, or zero.
    fn across(&self, way: Vec3) -> Vec3 {
        let aside = way - self.direction * self.direction.dot(way);
        if aside.length() > 1e-3 { aside.unit_or_zero() } else { Vec3::ZERO }
    }

    fn along(self, direction: Vec3) -> Self {
        Self { direction, ..self }
    }
}

/// A point of the surface, with the direction into the material.
#[derive(Clone, Copy)]
pub struct Probe {
    pub ray: Ray,
    /// A step that surely leaves the point's own face: 64 roundings of its corners.
    pub nudge: f64,
}

/// What a piece of a face is.
#[derive(Clone, Copy)]
pub enum Sample {
    Surface(Probe),
    /// It has material on both sides, and this place behind it.
    Buried(Vec3),
    /// It has material on neither side, or is a copy.
    Stray,
    /// It is a sheet's, beside a solid, and so has no thickness.
    Sheet,
}

/// Where a ray leaves the material.
#[derive(Clone, Copy)]
pub struct Exit {
    /// NaN if it does not.
    pub length: f64,
    /// The unit normal out of the material.
    pub normal: Vec3,
    /// Whether it leaves by a face, and not by a hole.
    is_face: bool,
}

const NO_EXIT: Exit = Exit { length: f64::NAN, normal: Vec3::ZERO, is_face: false };

/// The side of a mesh that is measured.
pub struct Material<'a> {
    pub mesh: &'a MeshIndex,
    is_flipped: bool,
    /// Bodies that are no farther apart are one.
    pub gap: f64,
    /// Whether a face may have material on both sides.
    pub may_be_buried: bool,
}

impl<'a> Material<'a> {
    pub fn new(mesh: &'a MeshIndex, is_flipped: bool) -> Self {
        let description = mesh.description();
        let shells = &mesh.surface().pieces().shell;
        let may_be_buried = shells.iter().any(|&shell| shell != shells[0])
            || description.non_manifold_edges > 0
            || description.self_intersecting == Some(true);
        Self { mesh, is_flipped, gap: mesh.contact_gap(), may_be_buried }
    }

    pub fn contains(&self, points: impl Iterator<Item = Vec3>) -> Result<Vec<bool>, Error> {
        progress::report()?;
        self.mesh.contains(Vec3::as_rows(&Vec::from_iter(points)))
    }

    pub fn samples(&self, pieces: &[Piece]) -> Result<Vec<Sample>, Error> {
        memory::require_for(pieces.len(), RAY_BYTES, "samples");
        let (surface, fronts) = (self.mesh.surface(), self.mesh.fronts());
        let kind = |piece: &Piece| surface.fronts().kinds[piece.face as usize];
        let probe = |piece: &Piece| {
            let corners = surface.triangles[piece.face as usize].corners;
            let size = corners.map(Vec3::max_abs).into_iter().fold(0.0, f64::max);
            let is_enclosed = kind(piece) == PieceKind::Solid && !self.is_flipped;
            let ray = Ray {
                point: piece.centroid(),
                direction: -fronts[piece.face as usize],
                is_enclosed,
            };
            Probe { ray, nudge: 64.0 * f64::EPSILON * size }
        };
        let probes: Vec<Probe> = pieces.iter().map(probe).collect();
        let depths =
            |probe: &Probe| [probe.nudge, -probe.nudge, -self.gap].map(|depth| probe.ray.at(depth));
        let inside = self.contains(probes.iter().flat_map(depths))?;
        let has_solids = surface.pieces().solids > 0;
        let sample = |((mut probe, piece), inside): ((Probe, &Piece), &[bool; 3])| {
            let [behind, ahead, beyond_gap] = inside.map(|is_inside| is_inside && has_solids);
            let is_turned = match kind(piece) {
                _ if probe.ray.direction == Vec3::ZERO => return Sample::Stray,
                _ if behind && (ahead || beyond_gap) => {
                    return Sample::Buried(probe.ray.at(4.0 * self.gap));
                }
                PieceKind::Solid if behind == ahead => return Sample::Stray,
                PieceKind::Solid => ahead != self.is_flipped,
                PieceKind::Sheet if has_solids => return Sample::Sheet,
                _ => self.is_flipped,
            };
            probe.ray.direction = probe.ray.direction * if is_turned { -1.0 } else { 1.0 };
            Sample::Surface(probe)
        };
        Ok(probes.into_iter().zip(pieces).zip(inside.as_chunks().0).map(sample).collect())
    }

    /// The thickness at each probe.
    pub fn by_ray(&self, probes: &[Probe]) -> Result<Vec<f64>, Error> {
        memory::require_for(probes.len(), RAY_BYTES, "rays");
        let rays: Vec<Ray> = probes.iter().map(|own| own.ray.from(own.ray.at(own.nudge))).collect();
        let ends = self.exits(&rays)?.into_iter().zip(probes);
        let ends = ends.map(|(exit, own)| {
            [Exit { length: own.nudge, normal: -own.ray.direction, is_face: true }, exit]
        });
        self.widths(rays, ends.collect())
    }

    /// Where the line of each ray leaves the material, behind its point and ahead.
    pub fn chords(&self, rays: &[Ray]) -> Result<Vec<[Exit; 2]>, Error> {
        let both: Vec<Ray> =
            rays.iter().flat_map(|&ray| [ray.along(-ray.direction), ray]).collect();
        Ok(self.exits(&both)?.as_chunks().0.to_vec())
    }

    /// The length of each chord, once it has been moved away from any edge that it cuts across.
    pub fn widths(&self, mut rays: Vec<Ray>, mut ends: Vec<[Exit; 2]>) -> Result<Vec<f64>, Error> {
        let length = |[back, ahead]: [Exit; 2]| back.length + ahead.length;
        let mut widths: Vec<f64> = ends.iter().map(|&ends| length(ends)).collect();
        let mut stalls = vec![0; rays.len()];
        let mut rows: Vec<usize> = (0..rays.len()).collect();
        for _ in 0..MAX_ROUNDS {
            let away = |((row, ray), [back, ahead]): ((usize, Ray), [Exit; 2])| {
                let way = ray.across(-(back.normal + ahead.normal));
                let is_wall =
                    back.is_face && ahead.is_face && back.normal.dot(ahead.normal) <= OPPOSED;
                let middle = ray.from(ray.at(0.5 * (ahead.length - back.length)));
                (!is_wall
                    && stalls[row] < MAX_STALLS
                    && middle.point.is_finite()
                    && way != Vec3::ZERO)
                    .then(|| (row, (middle, middle.along(way))))
            };
            let mut slides: Vec<Ray>;
            (rows, (rays, slides)) = rows.into_iter().zip(rays).zip(ends).filter_map(away).unzip();
            if rows.is_empty() {
                break;
            }
            // Near a corner, a third face is in the way.
            let mut free = self.exits(&slides)?;
            let blocked: Vec<usize> =
                (0..rows.len()).filter(|&at| free[at].length < 0.5 * widths[rows[at]]).collect();
            for &at in &blocked {
                slides[at].direction = rays[at].across(slides[at].direction - free[at].normal);
            }
            let again = self.exits(&Vec::from_iter(blocked.iter().map(|&at| slides[at])))?;
            blocked.into_iter().zip(again).for_each(|(at, exit)| free[at] = exit);
            for (at, ray) in rays.iter_mut().enumerate() {
                ray.point = slides[at].at((0.25 * widths[rows[at]]).min(0.5 * free[at].length));
            }
            ends = self.chords(&rays)?;
            for ((&row, &ends), ray) in rows.iter().zip(&ends).zip(&rays) {
                let (before, now) = (widths[row], length(ends));
                widths[row] = if now.is_nan() && !ray.is_enclosed { now } else { before.max(now) };
                stalls[row] = if now > 1.02 * before { 0 } else { stalls[row] + 1 };
            }
        }
        Ok(widths)
    }

    fn exits(&self, rays: &[Ray]) -> Result<Vec<Exit>, Error> {
        memory::require_for(rays.len(), RAY_BYTES, "rays");
        let (surface, fronts) = (self.mesh.surface(), self.mesh.fronts());
        let is_closed = self.mesh.outline().closed;
        let mut exits = vec![NO_EXIT; rays.len()];
        let mut open: Vec<(usize, f64)> = (0..rays.len()).map(|row| (row, 0.0)).collect();
        let mut leaks = Vec::new();
        for _ in 0..MAX_ROUNDS {
            progress::report()?;
            let (starts, directions): (Vec<_>, Vec<_>) =
                open.iter().map(|&(row, depth)| (rays[row].at(depth), rays[row].direction)).unzip();
            let hits = self
                .mesh
                .first_hits(Vec3::as_rows(&starts).into(), Vec3::as_rows(&directions).into())?;
            // For each ray in a solid: its row, where it started, and places before and past its hit.
            let mut enclosed = Vec::new();
            for (((row, depth), hit), face) in open.drain(..).zip(hits.distance).zip(hits.face) {
                let Ray { direction, is_enclosed, .. } = rays[row];
                let normal =
                    surface.triangles.get(face as usize).map_or(Vec3::ZERO, |face| face.normal);
                let cosine = normal.dot(direction);
                let faces_out = |front: &Vec3| (front.dot(direction) > 0.0) != self.is_flipped;
                let faces_out = fronts.get(face as usize).is_some_and(faces_out);
                if is_enclosed || faces_out {
                    exits[row] = Exit {
                        length: depth + hit,
                        normal: normal * cosine.signum(),
                        is_face: true,
                    };
                }
                if is_enclosed && (self.may_be_buried || !faces_out) {
                    let (end, gap) = (
                        depth + hit.min(2.0 * surface.diagonal),
                        self.gap / cosine.abs().max(0.05),
                    );
                    enclosed.push((row, depth, [(end - gap).max(depth.midpoint(end)), end + gap]));
                }
            }
            let places =
                enclosed.iter().flat_map(|&(row, _, ends)| ends.map(|end| rays[row].at(end)));
            let inside = self.contains(places)?;
            for (&(row, depth, [before, past]), inside) in enclosed.iter().zip(inside.chunks(2)) {
                if !inside[0] && !is_closed {
                    leaks.push((row, [depth, before]));
                } else if inside[1] {
                    exits[row] = NO_EXIT;
                    open.push((row, past));
                }
            }
            if open.is_empty() {
                break;
            }
        }
        let leaking: Vec<_> = leaks.iter().map(|&(row, range)| (rays[row], range)).collect();
        leaks
            .iter()
            .zip(self.through_holes(&leaking)?)
            .for_each(|(leak, exit)| exits[leak.0] = exit);
        Ok(exits)
    }

    /// Where rays leave a solid by a hole or a crack, between two depths. Two rays beside each give
    /// the slope there.
    fn through_holes(&self, rays: &[(Ray, [f64; 2])]) -> Result<Vec<Exit>, Error> {
        const ASIDE: f64 = 1e-3;
        let lengths = self.bisect(rays.to_vec(), 40)?;
        let across = |ray: &Ray| {
            [ray.direction.perpendicular(), ray.direction.cross(ray.direction.perpendicular())]
        };
        let beside = rays.iter().zip(&lengths).flat_map(|((ray, _), &length)| {
            across(ray).map(|way| {
                (ray.from(ray.point + way * (ASIDE * length)), [0.98 * length, 1.02 * length])
            })
        });
        let others = self.bisect(beside.collect(), 12)?;
        let exit = |(((ray, _), length), others): ((&(Ray, _), f64), &[f64])| {
            let [u, v] = [0, 1].map(|i| across(ray)[i] * ((others[i] - length) / (ASIDE * length)));
            // A ray that has started outside leaves nothing.
            let length = if length > self.gap { length } else { f64::NAN };
            Exit { length, normal: (ray.direction - u - v).unit_or_zero(), is_face: false }
        };
        Ok(rays.iter().zip(lengths).zip(others.chunks(2)).map(exit).collect())
    }

    fn bisect(&self, mut rays: Vec<(Ray, [f64; 2])>, steps: usize) -> Result<Vec<f64>, Error> {
        for _ in 0..if rays.is_empty() { 0 } else { steps } {
            let inside =
                self.contains(rays.iter().map(|(ray, [low, high])| ray.at(low.midpoint(*high))))?;
            for ((_, range), is_inside) in rays.iter_mut().zip(inside) {
                range[usize::from(!is_inside)] = range[0].midpoint(range[1]);
            }
        }
        Ok(rays.into_iter().map(|ray| ray.1[1]).collect())
    }
}
