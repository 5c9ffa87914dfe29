//! The default test for outliers, which holds a point against its own surroundings.
//!
//! A point's *spacing* is its mean distance to its k nearest. The *usual* spacing around it is the
//! median over some hundreds of points, which a sample of *anchors* gives cheaply. Only the few
//! points that are much sparser than is usual, or far from every anchor, get a closer look. They stay
//! if they continue a line or a plane, as a pole, an edge and a scan's far rings do, or lie on a
//! small object or a wire.

use std::ops::Range;

use nearfield_core::runtime::parallel::*;

use super::nearby::Nearby;
use super::shape::{Shape, is_smooth};
use super::wires;
use crate::base::random::scrambled;
use crate::base::{Error, Vec3, memory, progress};
use crate::device::in_chunks;
use crate::index::CloudIndex;

/// One point in so many is an anchor, unless that gives fewer than [`MIN_ANCHORS`].
const POINTS_PER_ANCHOR: usize = 64;
const MIN_ANCHORS: usize = 128;
/// The anchors whose median spacing is the usual one.
const NEAR_ANCHORS: usize = 11;
/// A wider look, with one anchor in so many, finds noise that fills the air far from any surface.
const ANCHORS_PER_LANDMARK: usize = 12;

/// A stray has over so many times the usual spacing. Foliage seldom has, and a corner has twice.
const SPARSE: f64 = 2.5;
/// The same for one that hovers over a plane. That is about two point spacings above it.
const HOVERING: f64 = 1.6;
/// The same for the wider look.
const VERY_SPARSE: f64 = 8.0;
/// A point with under so many times the usual spacing at some anchor near it is sound.
const ORDINARY: f64 = 1.35;
/// If over one anchor in so many is in a clump, the cloud consists of clumps, as where a sensor
/// that stands still repeats its rays.
const ANCHORS_PER_CLUMP: usize = 5;
/// A point continues no shape whose spacing is so many times less than its distance. The middle of
/// the hole under a tripod is on the ground's plane too.
const HOLE: f64 = 4.0;
/// A clump ends where the next neighbour is so many times as far as the last.
const GAP: f64 = 2.5;
/// A clump is detached if all else is so many usual spacings away.
const DETACHED: f64 = 2.0 * SPARSE;
/// In usual spacings: on a surface, hardly any point is this far from an anchor, and hardly any anchor
/// from most of its near ones.
const ANCHOR_GAP: f64 = 6.5;
const ANCHOR_REACH: f64 = 11.0;
/// A clump has up to so many times k points.
const CLUMP_PER_K: usize = 4;
/// One point in so many is tried for such a clump, as one is enough to find it.
const CLUMP_SAMPLING: u64 = 4;
/// The nearest points that are tried for a shape before all of them are.
const SHAPE_POINTS: [usize; 2] = [4, 9];
const MIN_NEIGHBORS: usize = 16;

/// Distinct points, with their index.
pub struct Surroundings<'a> {
    pub points: &'a [Vec3],
    pub index: &'a CloudIndex,
    pub spacings: &'a [f64],
    pub k: usize,
}

/// A point that gets a closer look.
#[derive(Clone, Copy)]
struct Suspect {
    row: usize,
    usual: f64,
    /// Whether it is far from the anchors, as a clump of more than k points is.
    is_apart: bool,
}

#[derive(Clone, PartialEq)]
enum Verdict {
    Sound,
    /// It is in a clump of these points, which all go.
    Clump(Vec<u32>),
    /// A stray, unless two of these nearest neighbours are sound and about as sparse. The others
    /// are the point itself.
    Doubtful([u32; 4]),
}

impl Verdict {
    fn accept_clump(&mut self) {
        if matches!(self, Self::Clump(_)) {
            *self = Self::Sound;
        }
    }
}

/// The anchors that are no strays themselves.
struct Anchors {
    sample: Sample,
    /// Each one's place, and the usual spacing there.
    usual: Vec<(Vec3, f64)>,
    are_clumps: bool,
}

/// Some of the points, with an index of their own.
struct Sample {
    rows: Vec<usize>,
    index: CloudIndex,
}

impl Surroundings<'_> {
    /// Whether each point is a stray.
    pub fn strays(&self) -> Result<Vec<bool>, Error> {
        let anchors = self.anchors()?;
        let suspects = self.suspects(&anchors)?;
        let mut verdicts = self.judge(&suspects)?;
        if anchors.are_clumps {
            verdicts.iter_mut().for_each(Verdict::accept_clump);
        }
        let mut is_stray = vec![false; self.points.len()];
        for (suspect, verdict) in suspects.iter().zip(&verdicts) {
            is_stray[suspect.row] = *verdict != Verdict::Sound;
        }
        let is_vouched_for = |verdict: &Verdict| match verdict {
            Verdict::Doubtful(peers) => {
                peers.iter().filter(|&&peer| !is_stray[peer as usize]).count() >= 2
            }
            _ => false,
        };
        let cleared = Vec::from_iter(verdicts.iter().map(is_vouched_for));
        for (suspect, is_cleared) in suspects.iter().zip(cleared) {
            is_stray[suspect.row] &= !is_cleared;
        }
        for verdict in &verdicts {
            if let Verdict::Clump(rows) = verdict {
                rows.iter().for_each(|&row| is_stray[row as usize] = true);
            }
        }
        self.spare_wires(&suspects, &mut is_stray)?;
        Ok(is_stray)
    }

    /// Clears the strays that are in line with other suspects.
    fn spare_wires(&self, suspects: &[Suspect], is_stray: &mut [bool]) -> Result<(), Error> {
        let strays = Vec::from_iter(suspects.iter().filter(|suspect| is_stray[suspect.row]));
        if strays.is_empty() {
            return Ok(());
        }
        let sparse = self.sample(suspects.iter().map(|suspect| suspect.row))?;
        let k = sparse.index.clamped_k(wires::NEIGHBORS).min(wires::NEIGHBORS);
        for part in strays.chunks(1 << 13) {
            progress::report()?;
            let rows = Vec::from_iter(part.iter().map(|suspect| suspect.row));
            let found = sparse.index.nearest(&self.points_at(&rows), k, None)?;
            let near = |at| found.index[found.row(at)].iter().map(|&it| sparse.rows[it as usize]);
            let wire = |at: usize| {
                let points = Vec::from_iter(near(at).map(|row| self.points[row]));
                wires::wire_through(&points, part[at].usual)
            };
            let all = || (0..part.len()).into_par_iter().with_min_len(32).map(wire).collect();
            let all: Vec<u64> = self.index.options().pool().run(all)?;
            for (at, members) in all.into_iter().enumerate() {
                let members = near(at).enumerate().filter(|(bit, _)| members >> bit & 1 == 1);
                members.for_each(|(_, row)| is_stray[row] = false);
            }
        }
        Ok(())
    }

    fn suspects(
        &self,
        Anchors { sample: anchors, usual, .. }: &Anchors,
    ) -> Result<Vec<Suspect>, Error> {
        // A point that is as dense as any is in doubt only as one of a clump.
        let dense = HOVERING * usual.iter().map(|it| it.1).fold(f64::INFINITY, f64::min);
        let stands_for_clump =
            |row: usize| scrambled(row as u64) >> 32 < (1 << 32) / CLUMP_SAMPLING;
        let nearby = Nearby::new(usual.iter().copied());
        // The sparsest anchors may be noise in the air, which is held against the surface nearest to it.
        let mut spacings = Vec::from_iter(usual.iter().map(|it| it.1));
        let sparse = *spacings.select_nth_unstable_by(usual.len() * 9 / 10, f64::total_cmp).1;
        let is_ordinary = |row: usize| {
            let (point, spacing) = (self.points[row], self.spacings[row]);
            let (anchor, usual) = usual[nearby.guess(point, spacing)];
            let reach = ANCHOR_GAP * usual;
            (spacing <= ORDINARY * usual)
                & (usual <= sparse)
                & ((point - anchor).length_sq() <= reach * reach)
        };
        let needs_search =
            |row: usize| ((self.spacings[row] > dense) | stands_for_clump(row)) & !is_ordinary(row);
        let mut suspects = Vec::new();
        progress::start_pass(0.85);
        in_chunks(self.points.len(), |rows| {
            let rows = self.rows_where(rows, needs_search)?;
            let found = anchors.index.nearest(&self.points_at(&rows), 1, None)?;
            let mut near_surface = Vec::new();
            for (&row, (&anchor, &gap)) in rows.iter().zip(found.index.iter().zip(&found.distance))
            {
                // Coordinates that are too large for any distance find nothing.
                let usual = usual.get(anchor as usize).map_or(0.0, |it| it.1);
                let spacing = self.spacings[row];
                let is_apart =
                    gap > (ANCHOR_GAP * usual).max(GAP * spacing) && stands_for_clump(row);
                let suspect = Suspect { row, usual, is_apart };
                if is_apart || spacing > SPARSE * usual {
                    memory::push(&mut suspects, suspect);
                } else if spacing > HOVERING * usual {
                    near_surface.push(suspect);
                }
            }
            // One that hovers is nearly as far from its nearest neighbour as from the rest.
            let rows = Vec::from_iter(near_surface.iter().map(|suspect| suspect.row));
            let found = self.index.nearest(&self.points_at(&rows), 2, None)?;
            for (suspect, gaps) in near_surface.into_iter().zip(found.distance.chunks(2)) {
                if gaps[1] > 0.6 * self.spacings[suspect.row] {
                    memory::push(&mut suspects, suspect);
                }
            }
            Ok(self.index.device())
        })?;
        Ok(suspects)
    }

    fn anchors(&self) -> Result<Anchors, Error> {
        let len = self.points.len();
        let all = self.sample(one_in((len / MIN_ANCHORS).clamp(1, POINTS_PER_ANCHOR), len))?;
        let near = self.usual_spacings(&all, &all.rows)?;
        let landmarks = one_in(ANCHORS_PER_LANDMARK, all.rows.len()).map(|at| all.rows[at]);
        let landmarks = self.sample(landmarks)?;
        // Only an anchor that is very sparse beside some landmark can be so beside those around it.
        let densest =
            landmarks.rows.iter().map(|&row| self.spacings[row]).fold(f64::INFINITY, f64::min);
        let is_sparse = |row: &usize| self.spacings[*row] > VERY_SPARSE * densest;
        let sparse = Vec::from_iter(all.rows.iter().copied().filter(is_sparse));
        let mut wide = self.usual_spacings(&landmarks, &sparse)?.into_iter();

        let mut suspects = Vec::new();
        for (&row, &(usual, reach)) in all.rows.iter().zip(&near) {
            let spacing = self.spacings[row];
            let usual = match is_sparse(&row).then(|| wide.next()).flatten() {
                Some((wide, _)) if spacing > VERY_SPARSE * wide => wide.min(usual),
                _ => usual,
            };
            let is_apart = reach > ANCHOR_REACH * usual.min(spacing);
            if is_apart || spacing > SPARSE * usual {
                suspects.push(Suspect { row, usual, is_apart });
            }
        }
        let mut verdicts = self.judge(&suspects)?;
        let clumps = verdicts.iter().filter(|it| matches!(it, Verdict::Clump(_))).count();
        let are_clumps = ANCHORS_PER_CLUMP * clumps > all.rows.len();
        if are_clumps {
            verdicts.iter_mut().for_each(Verdict::accept_clump);
        }
        let verdicts = suspects.iter().zip(verdicts);
        let unsound = verdicts.filter(|(_, verdict)| *verdict != Verdict::Sound);
        let unsound = Vec::from_iter(unsound.map(|(suspect, _)| suspect.row));
        let is_sound =
            |row: &usize| unsound.len() == all.rows.len() || unsound.binary_search(row).is_err();
        let usual = all.rows.iter().zip(near).filter(|(row, _)| is_sound(row));
        let usual = usual.map(|(&row, (usual, _))| (self.points[row], usual)).collect();
        let sample = self.sample(all.rows.iter().copied().filter(is_sound))?;
        Ok(Anchors { sample, usual, are_clumps })
    }

    /// With no branch on the test, which is hard to predict.
    fn rows_where(
        &self,
        rows: Range<usize>,
        test: impl Fn(usize) -> bool + Sync,
    ) -> Result<Vec<usize>, Error> {
        const BLOCK: usize = 4096;
        let of_block = |block: usize| {
            let first = rows.start + block * BLOCK;
            let (mut passed, mut count) = (vec![0; BLOCK], 0);
            for row in first..rows.end.min(first + BLOCK) {
                passed[count] = row;
                count += usize::from(test(row));
            }
            passed[..count].to_vec()
        };
        let blocks = (0..rows.len().div_ceil(BLOCK)).into_par_iter().map(of_block);
        Ok(self.index.options().pool().run(|| blocks.collect::<Vec<_>>())?.concat())
    }

    fn sample(&self, rows: impl Iterator<Item = usize>) -> Result<Sample, Error> {
        let rows = Vec::from_iter(rows);
        let index = CloudIndex::with_options(&self.points_at(&rows), self.index.options())?;
        Ok(Sample { rows, index })
    }

    fn points_at(&self, rows: &[usize]) -> Vec<[f64; 3]> {
        rows.iter().map(|&row| self.points[row].to_array()).collect()
    }

    /// For some points, the median spacing of the nearest in a sample, and the median distance to those.
    fn usual_spacings(&self, sample: &Sample, rows: &[usize]) -> Result<Vec<(f64, f64)>, Error> {
        let found = sample.index.nearest(&self.points_at(rows), NEAR_ANCHORS, None)?;
        let of_row = |at: usize| {
            let near = &found.index[found.row(at)];
            let mut spacings = [f64::INFINITY; NEAR_ANCHORS];
            for (spacing, &other) in spacings.iter_mut().zip(near) {
                *spacing = self.spacings[sample.rows[other as usize]];
            }
            let reach = found.distance[at * NEAR_ANCHORS + near.len() / 2];
            (*spacings.select_nth_unstable_by(near.len() / 2, f64::total_cmp).1, reach)
        };
        let all = || (0..rows.len()).into_par_iter().with_min_len(256).map(of_row).collect();
        Ok(self.index.options().pool().run(all)?)
    }

    fn judge(&self, suspects: &[Suspect]) -> Result<Vec<Verdict>, Error> {
        let mut verdicts = vec![Verdict::Sound; suspects.len()];
        let k = self.k.max(MIN_NEIGHBORS);
        for (is_apart, k) in [(false, k), (true, CLUMP_PER_K * k)] {
            let group = (0..suspects.len()).filter(|&at| suspects[at].is_apart == is_apart);
            let k = self.index.clamped_k(k + 1);
            for part in Vec::from_iter(group).chunks(((1 << 19) / k).max(1)) {
                progress::report()?;
                let rows = Vec::from_iter(part.iter().map(|&at| suspects[at].row));
                let found = self.index.nearest(&self.points_at(&rows), k, None)?;
                let of_row = |near: &mut Vec<Vec3>, at: usize| {
                    let entries = found.row(at);
                    let (rows, distances) =
                        (&found.index[entries.clone()], &found.distance[entries]);
                    near.clear();
                    near.extend(rows.iter().map(|&row| self.points[row as usize]));
                    self.verdict(suspects[part[at]], near, rows, distances)
                };
                let all =
                    (0..part.len()).into_par_iter().with_min_len(64).map_init(Vec::new, of_row);
                let all: Vec<_> = self.index.options().pool().run(|| all.collect())?;
                part.iter().zip(all).for_each(|(&at, verdict)| verdicts[at] = verdict);
            }
        }
        Ok(verdicts)
    }

    /// From the suspect's nearest points, of which it is the first.
    fn verdict(&self, suspect: Suspect, near: &[Vec3], rows: &[i64], distances: &[f64]) -> Verdict {
        let Suspect { row, usual, .. } = suspect;
        let (point, spacing) = (self.points[row], self.spacings[row]);
        let is_gap = |&at: &usize| distances[at] > (GAP * distances[at - 1]).max(HOVERING * usual);
        let clump = (2..near.len()).rfind(is_gap).unwrap_or(1).min(near.len());
        let is_detached = clump > 2 && distances[clump] > DETACHED * usual;
        if spacing <= HOVERING * usual && !is_detached {
            return Verdict::Sound;
        }
        // A pole, a target or a piece of wall that stands alone, but not too far out.
        if clump > SHAPE_POINTS[0]
            && distances[clump] <= 2.0 * clump as f64 * distances[clump - 1]
            && is_smooth(&near[..clump])
        {
            return Verdict::Sound;
        }

        let others = clump..near.len().min(clump + self.k.max(MIN_NEIGHBORS));
        let spacing_of = |other: &i64| self.spacings[*other as usize];
        let spacings = rows[others.clone()].iter().map(spacing_of);
        let others = &near[others];
        // A patch of a dense surface and a few more strays would pass for a shape of their own.
        let is_dense = |own: f64| SPARSE * own < spacing;
        let dense = others.iter().zip(spacings.clone()).filter(|&(_, own)| is_dense(own));
        let dense = Vec::from_iter(dense.map(|(&point, _)| point));
        let whole = Shape::of(if 2 * dense.len() > others.len() { &dense } else { others });
        let is_hovering = whole.as_ref().is_some_and(|shape| shape.is_under(point));
        let limit = if is_hovering { HOVERING } else { SPARSE };
        if spacing <= limit * usual && !is_detached {
            return Verdict::Sound;
        }
        let holds = |shape: &Shape| shape.holds(point);
        // Noise in the air is often straight or flat over a few points.
        let holds_nearby = |count: usize| {
            spacing <= VERY_SPARSE * usual
                && 2 * spacings.clone().take(count).filter(|&own| is_dense(own)).count() < count
                && others.get(..count).and_then(Shape::of).as_ref().is_some_and(holds)
        };
        let gap = distances.get(clump).map_or(spacing, |gap| gap.max(spacing));
        if gap <= HOLE * spacings.clone().fold(0.0, f64::max)
            && (whole.as_ref().is_some_and(holds) || SHAPE_POINTS.into_iter().any(holds_nearby))
        {
            return Verdict::Sound;
        }
        if is_detached {
            return Verdict::Clump(rows[..clump].iter().map(|&row| row as u32).collect());
        }
        Verdict::Doubtful(std::array::from_fn(|at| {
            let peer = rows.get(at + 1).filter(|peer| spacing <= limit * spacing_of(peer));
            peer.map_or(row as u32, |&peer| peer as u32)
        }))
    }
}

/// One of each `step` numbers below `len`, in step with no scan line.
fn one_in(step: usize, len: usize) -> impl Iterator<Item = usize> {
    let pick = move |first: usize| (scrambled(first as u64) >> 32) as usize % step.min(len - first);
    (0..len).step_by(step).map(move |first| first + pick(first))
}
