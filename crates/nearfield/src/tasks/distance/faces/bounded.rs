//! The points of a mesh that are farthest from a reference on each of its sides, by branch and bound.
//!
//! The distance to any one face or point of the reference is convex, so over a triangle it is
//! largest at a corner. That bounds the triangle, and one that passes through no face of a closed
//! solid has only one side. Those that could still beat the farthest point so far are cut, the most
//! promising first. Where signs may jump, only the larger of the two extremes is proven.

use nearfield_core::geometry::{Triangle, Vec3};
use nearfield_core::mesh::surface::Need;
use nearfield_core::runtime::parallel::*;

use super::Extremes;
use super::pieces::{Corners, Cut, centroid};
use crate::base::{Error, memory, progress};
use crate::index::{DistanceOptions, Reference, Sign};
use crate::tasks::distance::DeviationOptions;
use crate::tasks::thickness::halves;

/// The share by which the true extreme may exceed the result.
pub const ACCURACY: f64 = 1e-6;
/// The pieces that are tried at once.
const ROUND_PIECES: usize = 1 << 15;
/// The pieces that are tried before the search gives up: so many, and more for each face or point.
const MAX_PIECES: usize = 1 << 21;
const MAX_PIECES_PER_ELEMENT: usize = 64;
/// What a piece takes while it is tried, with its samples and the pieces that it is cut into.
const PIECE_BYTES: usize = 1024;
/// In one of so many generations the pieces are halved, as the other cuts need not shrink them.
const HALVING_PERIOD: u8 = 4;
/// A piece whose samples are excluded is given up once it is so many times its size from the mesh.
const EXCLUDED_SIZES: f64 = 4.0;
/// A piece in which the sign jumps is left to the samples once it is so many times its size away.
const JUMP_SIZES: f64 = 32.0;
/// A piece that is so many times as large as what is near it is halved: exact cuts would only splinter it.
const COARSE_SIZES: f64 = 4.0;

/// Whether a sign can change elsewhere than on a face, as it does beyond a free edge and in a hole.
pub fn signs_may_jump(reference: Reference<'_>, sign: Sign) -> bool {
    let Reference::Mesh(mesh) = reference else { return false };
    sign != Sign::None && !(mesh.outline().closed && mesh.sign_rule(sign) == Sign::Winding)
}

#[derive(Clone, Copy)]
struct Piece {
    corners: Corners,
    /// No point of it is farther on the negative side, and on the positive.
    depths: [f64; 2],
    generation: u8,
}

/// What is nearest to a point.
#[derive(Clone, Copy)]
struct Sample {
    point: Vec3,
    distance: f64,
    /// 1 if the distance is positive.
    side: usize,
    /// The face, or the point as a triangle.
    element: Triangle,
    /// Whether it is on a free edge, and those are left out.
    is_excluded: bool,
}

/// A piece while it is tried.
struct Trial {
    piece: Piece,
    centre: Sample,
    radius: f64,
    /// Of its corners, from the element that is nearest to its centre.
    distances: [f64; 3],
    /// The face that it passes through, if that matters.
    passed: Option<Triangle>,
}

pub struct Search<'a> {
    reference: Reference<'a>,
    options: &'a DeviationOptions,
    extremes: &'a mut Extremes,
    may_jump: bool,
    /// The pieces that may hold a farther point, and are yet to be tried.
    open: Vec<Piece>,
}

impl<'a> Search<'a> {
    pub fn new(
        reference: Reference<'a>,
        options: &'a DeviationOptions,
        extremes: &'a mut Extremes,
    ) -> Self {
        let may_jump = signs_may_jump(reference, options.sign);
        Self { reference, options, extremes, may_jump, open: Vec::new() }
    }

    /// Widens the extremes. Gives the lowest and the highest value that it could not rule out, if it
    /// had to give up.
    pub fn run(mut self, faces: &[Triangle]) -> Result<Option<[f64; 2]>, Error> {
        let (elements, is_signed) = match self.reference {
            Reference::Mesh(mesh) => (mesh.counts()[1], self.options.sign != Sign::None),
            Reference::Cloud(cloud) => (cloud.len(), false),
        };
        let cutoff = self.cutoff();
        let depths = [if is_signed { cutoff } else { 0.0 }, cutoff];
        for some in faces.chunks(4 * ROUND_PIECES) {
            let whole = |face: &Triangle| Piece { corners: face.corners, depths, generation: 0 };
            self.try_all(some.iter().map(whole).collect())?;
        }
        let mut budget = MAX_PIECES + MAX_PIECES_PER_ELEMENT * (faces.len() + elements);
        loop {
            let limits = self.limits();
            let excess =
                |piece: &Piece| (piece.depths[0] - limits[0]).max(piece.depths[1] - limits[1]);
            self.open.retain(|piece| excess(piece) > 0.0);
            if self.open.is_empty() || budget == 0 {
                break;
            }
            let len = self.open.len();
            let rest = len.saturating_sub(ROUND_PIECES.max(len / 16).min(budget));
            self.open.select_nth_unstable_by(rest, |a, b| excess(a).total_cmp(&excess(b)));
            budget -= len - rest;
            let round = self.open.split_off(rest);
            self.try_all(round)?;
        }
        let deepest =
            |side: usize| self.open.iter().map(|piece| piece.depths[side]).fold(0.0, f64::max);
        Ok((!self.open.is_empty()).then(|| [-deepest(0), deepest(1)]))
    }

    fn cutoff(&self) -> f64 {
        self.options.max_distance.unwrap_or(f64::INFINITY)
    }

    /// On each side, the depth beyond which a point would change the result or the verdict.
    fn limits(&self) -> [f64; 2] {
        let ([min, max], tolerance) = (self.extremes.values(), self.options.tolerance);
        let allowed = tolerance.map_or([f64::INFINITY; 2], |own| [-own.lower, own.upper]);
        [(-min, allowed[0]), (max, allowed[1])].map(|(found, allowed)| {
            let found = found.max(0.0);
            let limit = found * (1.0 + ACCURACY);
            self.extremes.rounding + if found <= allowed { limit.min(allowed) } else { limit }
        })
    }

    /// Bounds each piece by what is nearest to its centroid, and then to its worst corner.
    fn try_all(&mut self, pieces: Vec<Piece>) -> Result<(), Error> {
        progress::report()?;
        memory::require_for(pieces.len(), PIECE_BYTES, "pieces of faces");
        let centres =
            self.sample(&Vec::from_iter(pieces.iter().map(|own| centroid(&own.corners))))?;
        let (limits, cutoff) = (self.limits(), self.cutoff());
        let is_open = |trial: &Trial| (0..2).any(|side| trial.piece.depths[side] > limits[side]);
        let trials = pieces
            .into_iter()
            .zip(centres)
            .map(|(piece, centre)| Trial::new(piece, centre, self.may_jump));
        let trials = trials.filter(|trial| trial.centre.distance - trial.radius <= cutoff);
        let mut trials = Vec::from_iter(trials.filter(is_open));
        self.find_passages(&mut trials, limits)?;
        trials.retain(is_open);
        let worst = trials.iter().map(|trial| trial.piece.corners[trial.worst_corner()]);
        let corners = self.sample(&Vec::from_iter(worst))?;
        memory::grow(&mut self.open, 3 * trials.len())?;
        trials.into_iter().zip(corners).for_each(|(trial, corner)| self.cut(trial, corner));
        Ok(())
    }

    /// Settles the other side of each piece that passes through no face.
    fn find_passages(&self, trials: &mut [Trial], limits: [f64; 2]) -> Result<(), Error> {
        let mut doubtful = Vec::from_iter(trials.iter_mut().filter(|trial| {
            // One that is open on its own side is cut anyway, and may be too large for this search.
            let ([own, other], depths) =
                ([trial.centre.side, 1 - trial.centre.side], trial.piece.depths);
            depths[own] <= limits[own] && depths[other] > limits[other]
        }));
        let (Reference::Mesh(mesh), false) = (self.reference, doubtful.is_empty()) else {
            return Ok(());
        };
        let (surface, rounding) = (mesh.prepared(Need::Bvh), self.extremes.rounding);
        let search = |some: &mut [&mut Trial]| {
            let triangles = Vec::from_iter(some.iter().map(|own| Triangle::new(own.piece.corners)));
            for (trial, face) in some.iter_mut().zip(surface.faces_passed(&triangles, rounding)) {
                trial.passed = face.map(|face| surface.triangles[face as usize]);
                if face.is_none() {
                    trial.piece.depths[1 - trial.centre.side] = 0.0;
                }
            }
        };
        Ok(mesh.options().pool().run(|| doubtful.par_chunks_mut(64).for_each(search))?)
    }

    /// Leaves the parts of a piece open, unless its worst `corner` has settled it.
    fn cut(&mut self, trial: Trial, corner: Sample) {
        let worst = trial.worst_corner();
        let Trial { mut piece, centre, radius, distances, passed } = trial;
        let (corners, rounding) = (&piece.corners, self.extremes.rounding);
        let others = corners.map(|at| corner.element.closest(at).distance);
        piece.depths = piece.depths.map(|depth| depth.min(Vec3::from(others).max_abs()));
        self.note_cutoff(centre, corner);
        let limits = self.limits();
        let prism = Cut::by_prism(corners, worst, &centre.element, rounding);
        let is_nearest = corner.distance >= distances[worst] - rounding;
        let is_excluded = centre.is_excluded
            && ((is_nearest && prism.is_none())
                || (corner.is_excluded && EXCLUDED_SIZES * radius <= centre.distance));
        let jumps = self.may_jump
            && corner.side != centre.side
            && JUMP_SIZES * radius <= centre.distance
            && piece.depths[centre.side] <= limits[0].max(limits[1]);
        if is_excluded || jumps || (0..2).all(|side| piece.depths[side] <= limits[side]) {
            return;
        }
        let is_point = matches!(self.reference, Reference::Cloud(_));
        let cut = (passed.and_then(|face| Cut::by_plane(corners, &face, rounding)))
            .or(prism)
            .or_else(|| {
                Cut::by_prism(corners, Vec3::from(others).major_axis(), &corner.element, rounding)
            })
            .or_else(|| Cut::by_bisector([distances, others], is_point, rounding));
        let generation = (piece.generation + 1) % HALVING_PERIOD;
        // The two elements settle most parts of an exact cut, with no further query.
        let part = |corners: Corners| {
            let bound = |sample: &Sample| {
                Vec3::from(corners.map(|at| sample.element.closest(at).distance)).max_abs()
            };
            let bound = bound(&centre).min(bound(&corner));
            let depths = piece.depths.map(|depth| depth.min(bound));
            (0..2).any(|side| depths[side] > limits[side]).then_some(Piece {
                corners,
                depths,
                generation,
            })
        };
        let near = centre.element.width_and_length().1 + centre.distance.max(corner.distance);
        match cut.filter(|_| generation > 0 && radius < COARSE_SIZES * near) {
            Some(cut) => self.open.extend(cut.apply(corners).filter_map(part)),
            None => self.open.extend(halves(corners).into_iter().filter_map(part)),
        }
    }

    /// Between a point within the cut-off and one beyond it, another is just that far.
    fn note_cutoff(&mut self, first: Sample, second: Sample) {
        let cutoff = self.cutoff();
        let straddles = (first.distance > cutoff) != (second.distance > cutoff);
        if straddles && first.side == second.side && !(first.is_excluded || second.is_excluded) {
            let share = (cutoff - first.distance) / (second.distance - first.distance);
            let point = first.point + (second.point - first.point) * share;
            self.extremes.add(point, [-cutoff, cutoff][first.side]);
        }
    }

    /// Measures some points, and adds them to the extremes.
    fn sample(&mut self, points: &[Vec3]) -> Result<Vec<Sample>, Error> {
        let DeviationOptions { sign, flip, exclude_boundary, .. } = *self.options;
        let (rows, mut excluded) = (Vec3::as_rows(points), Vec::new());
        let (values, elements): (_, Vec<Triangle>) = match self.reference {
            _ if points.is_empty() => return Ok(Vec::new()),
            Reference::Mesh(mesh) => {
                let (options, faces) =
                    (DistanceOptions::default().sign(sign), &mesh.surface().triangles);
                if exclude_boundary {
                    let found = mesh.closest(rows, options)?;
                    excluded = found.on_boundary;
                    (found.distance, found.face.iter().map(|&face| faces[face as usize]).collect())
                } else {
                    let found = mesh.nearest(rows.into(), options, true)?;
                    (found.distance, found.face.iter().map(|&face| faces[face as usize]).collect())
                }
            }
            Reference::Cloud(cloud) => {
                let (found, all) = (cloud.nearest(rows, 1, None)?, cloud.points()?);
                let as_triangle = |&index: &i64| Triangle {
                    corners: [all[index as usize]; 3],
                    normal: Vec3::ZERO,
                };
                (found.distance, found.index.iter().map(as_triangle).collect())
            }
        };
        let (cutoff, flips) = (self.cutoff(), flip && sign != Sign::None);
        let sample = |(row, element): (usize, Triangle)| {
            let (point, value) = (points[row], if flips { 0.0 - values[row] } else { values[row] });
            let is_excluded = excluded.get(row) == Some(&true);
            if value.abs() > cutoff {
                self.extremes.has_unmeasured = true;
            } else if !is_excluded {
                self.extremes.add(point, value);
            }
            Sample {
                point,
                distance: value.abs(),
                side: usize::from(value >= 0.0),
                element,
                is_excluded,
            }
        };
        Ok(elements.into_iter().enumerate().map(sample).collect())
    }
}

impl Trial {
    fn new(mut piece: Piece, centre: Sample, may_jump: bool) -> Self {
        if may_jump {
            // Its parent may have been taken to keep off this side.
            piece.depths[centre.side] = piece.depths[0].max(piece.depths[1]);
        }
        let distances = piece.corners.map(|corner| centre.element.closest(corner).distance);
        let radius =
            Vec3::from(piece.corners.map(|at| (at - centre.point).length_sq())).max_abs().sqrt();
        piece.depths = piece.depths.map(|depth| depth.min(Vec3::from(distances).max_abs()));
        let other = &mut piece.depths[1 - centre.side];
        *other = other.min(radius - centre.distance);
        Self { piece, centre, radius, distances, passed: None }
    }

    fn worst_corner(&self) -> usize {
        Vec3::from(self.distances).major_axis()
    }
}
