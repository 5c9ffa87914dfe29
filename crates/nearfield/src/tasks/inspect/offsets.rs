//! Finds the parts that are displaced as a whole.
//!
//! The surfels that lie on no face vote for a translation of each part near them, one direction
//! after another, since a wall fixes only one and a column two. A surfel counts only for a face
//! that looks its way, so an offset may exceed the part's thickness. Furniture votes too, but loses
//! to what is seen of the part in its place, or covers too little of it.

use nearfield_core::backend::NO_FACE;

use super::Subject;
use super::assembly::{Assembly, Member};
use super::skin::Skin;
use crate::base::{Bounds, Error, Vec3, median, progress};
use crate::index::{DistanceOptions, FacingOptions, MeshIndex};
use crate::scan::sides::Contact;
use crate::scan::voxels::scattered;
use crate::statistics::Tolerance;

/// The surfels that stand for those near a part, and for those that lie on it.
const MAX_VOTERS: usize = 3000;
/// The surfels that each propose a step.
const SEEDS: usize = 48;
/// Fewer surfels move no part.
const MIN_SUPPORT: usize = 10;
/// Among furniture and in a sparse scan, more are needed.
const MIN_BUILDING_SUPPORT: usize = 30;
/// A surfel belongs to a face whose normal is within so many degrees of its own.
const MAX_ANGLE: f64 = 25.0;
/// The area that a step gains must be so many times the area that it contradicts.
const MAJORITY: f64 = 6.0;
/// A part that is bent, turned or too thick has this much area just off the fit, for each unit on it.
const MAX_NEAR_MISSES: f64 = 0.6;
/// The most area that may be seen within the moved part, for each unit on it.
const MAX_INTRUSION: f64 = 0.1;
/// A place is vacant if under this share of the part is seen, and within it the second share of that
/// and of its two ends.
pub const MAX_VACANT_COVER: f64 = 0.25;
const VACANT: f64 = 0.15;
/// Consecutive surfels are near each other, and so many share a box.
const RUN: usize = 256;

/// A surfel that stands for an area.
#[derive(Clone, Copy)]
struct Voter {
    surfel: usize,
    area: f64,
}

/// A voter over a face of the moved part.
struct Vote {
    voter: Voter,
    front: Vec3,
    height: f64,
}

struct Fit {
    offset: Vec3,
    /// The area that lies on the moved part and not on the model.
    support: f64,
}

struct Search<'a> {
    skin: &'a Skin,
    model: &'a MeshIndex,
    subject: Subject,
    tolerance: Tolerance,
    /// How far from a face its own surfels may lie.
    band: f64,
    /// The box of each run of surfels.
    runs: Vec<Bounds>,
    /// Whether a surfel has a normal, and lies on no part so far.
    is_free: Vec<bool>,
}

/// Sets the offsets of the assembly, and which places are vacant.
pub fn find(
    assembly: &mut Assembly,
    skin: &Skin,
    model: &MeshIndex,
    subject: Subject,
    tolerance: Tolerance,
) -> Result<(), Error> {
    let surfels = &skin.surfels;
    let is_free = |own: usize| {
        let is_on_model = match surfels.is_planar[own] {
            true => skin.is_in_place(own, tolerance),
            false => tolerance.contains(skin.deviations[own]),
        };
        !is_on_model && skin.normals[own] != Vec3::ZERO
    };
    let mut search = Search {
        skin,
        model,
        subject,
        tolerance,
        band: (3.0 * surfels.noise).max(0.5 * tolerance.half_width()),
        runs: surfels.points.chunks(RUN).map(|run| Bounds::around(run.iter().copied())).collect(),
        is_free: (0..surfels.len()).map(is_free).collect(),
    };
    let in_place = assembly.in_place(skin, tolerance);
    let mut fits = Vec::new();
    for (part, member) in assembly.members.iter().enumerate().filter(|own| own.1.is_closed) {
        progress::report()?;
        if let Some(fit) = search.fit(member, &in_place[part])? {
            let nearness = 1.0 - 0.5 * (fit.offset.length() / member.reach(tolerance)).min(1.0);
            fits.push((fit.support * nearness, part));
        }
        // A cupboard may stand with its back on the face of a wall that was never built.
        let seen: f64 = in_place[part].iter().map(|&own| surfels.area(own)).sum();
        let is_anothers =
            |own: usize| skin.is_in_place(own, tolerance) && skin.parts[own] as usize != part;
        assembly.is_vacant[part] = seen < MAX_VACANT_COVER * member.area
            && search.near(member.bounds, search.band).next().is_some()
            && search.intrusion(member, &member.index(model)?, Vec3::ZERO, is_anothers)?
                > VACANT * seen.max(2.0 * member.extents[0] * member.extents[1]);
    }
    // A surface is of one part only, so the best supported choose first.
    fits.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (_, part) in fits {
        let member = &assembly.members[part];
        if let Some(Fit { offset, .. }) = search.fit(member, &in_place[part])? {
            assembly.offsets[part] = Some(offset);
            search.claim(member, offset)?;
        }
    }
    Ok(())
}

/// A shift of the scan that leaves fewer parts displaced, if there is one. An alignment goes by
/// points, so one wall with a scanner on each side can outweigh two that are right. A tie goes to
/// the shift that takes the scan back to where it lay before it was `moved`.
pub fn recentring(
    assembly: &Assembly,
    skin: &Skin,
    moved: Vec3,
    tolerance: Tolerance,
) -> Option<Vec3> {
    let offsets = Vec::from_iter(assembly.offsets.iter().flatten().copied());
    let in_place = assembly.in_place(skin, tolerance).into_iter().zip(&assembly.offsets);
    let sample = |(own, _): (Vec<usize>, _)| scattered(&own, SEEDS);
    let placed = Vec::from_iter(in_place.filter(|own| own.1.is_none()).map(sample));
    let is_near = |a: Vec3, b: Vec3| (a - b).length() <= tolerance.half_width();
    let gain = |offset: Vec3| {
        let is_off = |&&own: &&usize| !tolerance.contains(-skin.contacts[own].front.dot(offset));
        let is_lost = |surfels: &&Vec<usize>| surfels.iter().filter(is_off).count() >= MIN_SUPPORT;
        let gained = offsets.iter().filter(|&&other| is_near(other, offset)).count();
        let way = offset.unit_or_zero();
        let goes_back = is_near(way * way.dot(moved), offset);
        2 * (gained as i64 - placed.iter().filter(is_lost).count() as i64) + i64::from(goes_back)
    };
    let mut gains = Vec::from_iter(offsets.iter().map(|&offset| (gain(offset), offset)));
    gains.sort_by_key(|own| -own.0);
    let mut shift = Vec3::ZERO;
    for (_, offset) in gains.into_iter().take_while(|own| own.0 > 0) {
        let is_across = shift.unit_or_zero().dot(offset.unit_or_zero()).abs() < 0.1;
        shift = if is_across { shift - offset } else { shift };
    }
    (shift != Vec3::ZERO).then_some(shift)
}

fn area<'a>(votes: impl IntoIterator<Item = &'a Vote>) -> f64 {
    votes.into_iter().map(|vote| vote.voter.area).sum()
}

impl Search<'_> {
    fn near(&self, bounds: Bounds, reach: f64) -> impl Iterator<Item = usize> {
        let points = &self.skin.surfels.points;
        let is_near = move |other: Bounds| bounds.gap_sq(other) <= reach * reach;
        let runs = self.runs.iter().enumerate().filter(move |run| is_near(*run.1));
        let rows = runs.flat_map(|(run, _)| run * RUN..points.len().min((run + 1) * RUN));
        rows.filter(move |&own| is_near(Bounds::around([points[own]])))
    }

    fn voters(&self, surfels: &[usize]) -> Vec<Voter> {
        let weight = (surfels.len() as f64 / MAX_VOTERS as f64).max(1.0);
        let voter = |surfel| Voter { surfel, area: weight * self.skin.surfels.area(surfel) };
        scattered(surfels, MAX_VOTERS).into_iter().map(voter).collect()
    }

    /// The voters that lie squarely over or under a face that looks their way.
    fn votes(
        &self,
        part: &MeshIndex,
        voters: &[Voter],
        offset: Vec3,
        reach: f64,
    ) -> Result<Vec<Vote>, Error> {
        let Skin { surfels, normals, .. } = self.skin;
        let moved = |own: &Voter| (surfels.points[own.surfel] - offset, normals[own.surfel]);
        let (points, normals): (Vec<Vec3>, Vec<Vec3>) = voters.iter().map(moved).unzip();
        let options = FacingOptions::default().max_angle(MAX_ANGLE).max_distance(reach);
        let [rows, ways] = [&points, &normals].map(|all| Vec3::as_rows(all).into());
        let found = part.nearest_facing(rows, ways, options)?;
        let contacts = Contact::all(part, &points, &found)?;
        let vote = |row: usize| {
            let front = part.fronts()[found.face[row] as usize];
            let rise = points[row] - contacts[row].point;
            let height = front.dot(rise);
            let is_square = (rise - front * height).length() <= self.band + 0.2 * height.abs();
            is_square.then_some(Vote { voter: voters[row], front, height })
        };
        Ok((0..voters.len()).filter(|&row| found.face[row] != NO_FACE).filter_map(vote).collect())
    }

    fn fit(&self, member: &Member, in_place: &[usize]) -> Result<Option<Fit>, Error> {
        let reach = member.reach(self.tolerance);
        // A sparse scan does not tell the two skins of a door apart.
        let is_other_skin = |own: usize| {
            let thickness = member.extents[0];
            (self.skin.deviations[own] + thickness).abs() <= self.band
                && thickness < 0.5 * self.skin.surfels.radii[own]
        };
        let is_free = |&own: &usize| self.is_free[own] && !is_other_skin(own);
        let free: Vec<usize> = self.near(member.bounds, reach).filter(is_free).collect();
        if free.len() < MIN_SUPPORT {
            return Ok(None);
        }
        let voters = [self.voters(&free), self.voters(in_place)].concat();
        let part = member.index(self.model)?;
        let mut offset = Vec3::ZERO;
        // The directions that are fixed so far, at right angles.
        let mut fixed = Vec::new();
        let poll = |offset: Vec3| self.outer(self.votes(&part, &voters, offset, reach)?, offset);
        let mut votes = poll(offset)?;
        while fixed.len() < 3
            && let Some(step) = self.step(member, &votes, &fixed)
        {
            fixed.push(step.unit_or_zero());
            offset = offset + step;
            for _ in 0..3 {
                offset = offset + self.least_squares(&poll(offset)?);
            }
            votes = poll(offset)?;
        }
        let is_support = |vote: &&Vote| {
            vote.height.abs() <= self.band && !self.tolerance.contains(vote.front.dot(offset))
        };
        let support = self.off_flanks(&part, votes.iter().filter(is_support).collect())?;
        let least =
            if self.subject == Subject::Building { MIN_BUILDING_SUPPORT } else { MIN_SUPPORT };
        if fixed.is_empty() || support.len() < least {
            return Ok(None);
        }
        let support = area(support);
        let widest = (2.0 * offset.length()).min(member.extents[0]).max(2.0 * self.band);
        let is_near_miss = |vote: &&Vote| {
            (self.band..self.band + widest).contains(&vote.height.abs())
                && vote.front.dot(offset).abs() > self.band
        };
        let is_rigid = area(votes.iter().filter(is_near_miss)) < MAX_NEAR_MISSES * support
            && self.intrusion(member, &part, offset, |_| true)? < MAX_INTRUSION * support;
        Ok(is_rigid.then_some(Fit { offset, support }))
    }

    /// The best move at right angles to the `fixed` directions, if the votes carry one.
    fn step(&self, member: &Member, votes: &[Vote], fixed: &[Vec3]) -> Option<Vec3> {
        let is_on = |vote: &Vote| {
            vote.height.abs() <= self.band
                || fixed.is_empty() && self.tolerance.contains(vote.height)
        };
        let off: Vec<&Vote> = votes.iter().filter(|vote| !is_on(vote)).collect();
        let judge = |seed: &Vote| {
            let free = fixed.iter().fold(seed.front, |way, &axis| way - axis * axis.dot(way));
            let step = (free.length() > 0.5).then(|| free * (seed.height / free.length_sq()))?;
            let band = self.band + 0.05 * step.length();
            let (mut gain, mut loss, mut count) = (0.0, 0.0, 0);
            for vote in votes {
                let rise = vote.front.dot(step);
                let after = vote.height - rise;
                // No surface is seen behind a face, within the part.
                let is_buried = after < 0.0 && rise > band && vote.height > -member.extents[0];
                if after.abs() <= band && !is_on(vote) {
                    (gain, count) = (gain + vote.voter.area, count + 1);
                } else if after.abs() > band && rise.abs() > self.band && (is_on(vote) || is_buried)
                {
                    loss += vote.voter.area;
                }
            }
            (count >= MIN_SUPPORT && gain > MAJORITY * loss).then_some((gain, step))
        };
        let mut steps: Vec<_> = scattered(&off, SEEDS).into_iter().filter_map(judge).collect();
        steps.sort_by(|a, b| b.0.total_cmp(&a.0));
        let covers = |&(gain, step): &(f64, Vec3)| {
            let side = member.side(self.model, step.unit_or_zero());
            // A shim may slide in its plane, but what stands at the end of a wall is furniture.
            let may_slide = self.subject == Subject::Object || !fixed.is_empty();
            gain >= member.required_cover(step.length(), self.tolerance) * side
                && (may_slide || member.is_main(side))
        };
        steps.into_iter().find(covers).map(|(_, step)| step)
    }

    /// The translation that fits the votes on the part best. What they leave free stays zero.
    fn least_squares(&self, votes: &[Vote]) -> Vec3 {
        let (mut rows, mut right, mut count) = ([Vec3::ZERO; 3], Vec3::ZERO, 0.0);
        for Vote { front, height, .. } in votes.iter().filter(|own| own.height.abs() <= self.band) {
            let parts = front.to_array();
            rows = [0, 1, 2].map(|axis| rows[axis] + *front * parts[axis]);
            (right, count) = (right + *front * *height, count + 1.0);
        }
        let [a, b, c] = [0, 1, 2].map(|axis| rows[axis] + Vec3::AXES[axis] * (1.0 + 0.02 * count));
        let columns = [b.cross(c), c.cross(a), a.cross(b)];
        Vec3::from(columns.map(|column| column.dot(right))) / a.dot(columns[0])
    }

    /// The votes whose faces are in the open. The end of a wall that abuts another looks at the far
    /// side of that wall, and must not follow it.
    fn outer(&self, votes: Vec<Vote>, offset: Vec3) -> Result<Vec<Vote>, Error> {
        let ahead = |vote: &Vote| {
            let point = self.skin.surfels.points[vote.voter.surfel];
            point - offset + vote.front * (self.band - vote.height)
        };
        let ahead: Vec<Vec3> = votes.iter().map(ahead).collect();
        let is_buried = self.model.contains(Vec3::as_rows(&ahead))?;
        Ok(votes.into_iter().zip(is_buried).filter(|own| !own.1).map(|own| own.0).collect())
    }

    /// Without the votes that lie on a flank of the unmoved part. A flank that is seen at a grazing
    /// angle is scanned as lines, whose normals may point anywhere.
    fn off_flanks<'a>(
        &self,
        part: &MeshIndex,
        votes: Vec<&'a Vote>,
    ) -> Result<Vec<&'a Vote>, Error> {
        let surfels = &self.skin.surfels;
        let points = Vec::from_iter(votes.iter().map(|vote| surfels.points[vote.voter.surfel]));
        let near = DistanceOptions::default().max_distance(0.5 * self.band);
        let faces = part.nearest(Vec3::as_rows(&points).into(), near, true)?.face;
        let is_off = |(vote, face): &(&Vote, u32)| {
            part.fronts().get(*face as usize).is_none_or(|front| front.dot(vote.front).abs() > 0.5)
        };
        Ok(votes.into_iter().zip(faces).filter(is_off).map(|own| own.0).collect())
    }

    /// The area of the scan that would be hidden if the part stood there, as the floor under a wall,
    /// of the surfels that `counts` picks.
    fn intrusion(
        &self,
        member: &Member,
        part: &MeshIndex,
        offset: Vec3,
        counts: impl Fn(usize) -> bool,
    ) -> Result<f64, Error> {
        let Skin { surfels, normals, .. } = self.skin;
        let bounds = Bounds::around([member.bounds.min + offset, member.bounds.max + offset]);
        let near = self.near(bounds, self.band).filter(|&own| surfels.is_planar[own]);
        let voters = self.voters(&Vec::from_iter(near));
        let ahead = |own: &Voter| {
            surfels.points[own.surfel] - offset + normals[own.surfel] * (2.0 * self.band)
        };
        let ahead: Vec<Vec3> = voters.iter().map(ahead).collect();
        let distances = part.distance(Vec3::as_rows(&ahead), DistanceOptions::default())?;
        let within =
            voters.iter().zip(distances).filter(|own| own.1 < -self.band && counts(own.0.surfel));
        // Where the scan is sparse, a few surfels at a crease stand for much.
        let most = 3.0 * median(voters.iter().map(|own| own.area)).unwrap_or(0.0);
        Ok(within.map(|own| own.0.area.min(most)).sum())
    }

    /// Takes the surfels on a moved part out of the vote.
    fn claim(&mut self, member: &Member, offset: Vec3) -> Result<(), Error> {
        let near = self.near(member.bounds, offset.length() + 2.0 * self.band);
        let voters: Vec<Voter> = near.map(|surfel| Voter { surfel, area: 0.0 }).collect();
        for vote in self.votes(&member.index(self.model)?, &voters, offset, 2.0 * self.band)? {
            self.is_free[vote.voter.surfel] = false;
        }
        Ok(())
    }
}
