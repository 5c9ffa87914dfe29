//! Tells the surfaces of a building from its furniture and people.
//!
//! What stands on a machined part is likely to be a defect, and what stands in a room is not. So a
//! lump of surfels that is off its element counts only if the element runs on into it, as into a
//! bulge or a lean; if it lies within the element, as a niche; or if it takes the place of the
//! element's side. A picture does none of these.

use std::ops::RangeInclusive;

use super::assembly::{Assembly, Member, NO_PART};
use super::building::scatter;
use super::material::{Material, limits};
use super::skin::{Built, Skin};
use crate::base::{Bounds, Error, Vec3, median};
use crate::index::{DistanceOptions, MeshIndex};
use crate::scan::orientation::Sets;
use crate::scan::sides::Contact;
use crate::statistics::Tolerance;

/// Lumps are cut at these shares of the limits. The lower cut finds the step round a board that is
/// about as thick as the tolerance.
const CONTOURS: [f64; 2] = [0.5, 1.0];
/// Fewer surfels are no surface.
const MIN_LUMP: usize = 6;
/// Nor is a strip along an edge, in which no surfel has so many of its neighbours.
const MIN_CORE_LINKS: usize = 9;
/// An element runs on across a step of this share of the tolerance, and up this slope.
const MAX_STEP: f64 = 0.15;
const MAX_SLOPE: f64 = 0.05;
/// A lump in the place of a side is so many times larger than what is seen of that side about it.
const MAJORITY: f64 = 6.0;
/// It covers this share of the side, if little is seen of the element in its place.
const MIN_LONE_COVER: f64 = 0.5;

/// The material of each surfel, which is the part's or other.
pub fn classify(
    skin: &mut Skin,
    built: Built<'_>,
    (model, assembly): (&MeshIndex, &Assembly),
    tolerance: Tolerance,
) -> Result<Vec<Material>, Error> {
    let (len, scatter) = (skin.surfels.len(), scatter(skin, tolerance));
    let nearest =
        built.mesh.distance(Vec3::as_rows(&skin.surfels.points), DistanceOptions::default())?;
    let [lower, upper] = limits(tolerance, skin.surfels.noise);
    let is_sunk = |own: usize| nearest[own] < lower;
    // Where the other side of a thin wall is scanned more densely, this one has no normals.
    let is_on =
        |own: usize| !skin.surfels.is_planar[own] && skin.deviations[own].abs() <= 3.0 * scatter;
    let mut in_place = assembly.in_place(skin, tolerance);
    (0..len).filter(|&own| is_on(own)).for_each(|own| in_place[skin.parts[own] as usize].push(own));
    let mut verdicts: Vec<Option<bool>> =
        (0..len).map(|own| skin.is_in_place(own, tolerance).then_some(true)).collect();

    for share in CONTOURS {
        let contour = share * lower..=share * upper;
        let is_off = |own: usize| {
            // The side of a cupboard touches a wall, and is not that wall's far end.
            let is_over = skin.agrees(own) && nearest[own].abs() > 3.0 * scatter;
            let is_beyond = !contour.contains(&skin.deviations[own]);
            (is_over && is_beyond || is_sunk(own)) && verdicts[own] != Some(false)
        };
        let is_off: Vec<bool> = (0..len).map(is_off).collect();
        let mut sets = Sets::new(len);
        for own in (0..len).filter(|&own| is_off[own]) {
            let is_alike = |&other: &usize| {
                let (step, run) = step(skin, own, other);
                let is_level = is_beside(skin, own, other) && step <= 5.0 * scatter + 0.3 * run;
                let are_sunk = is_sunk(own) && is_sunk(other);
                is_off[other] && (is_level || are_sunk && skin.parts[own] == skin.parts[other])
            };
            skin.surfels.links(own).filter(is_alike).for_each(|other| sets.join(own, other, false));
        }
        for surfels in sets.groups((0..len).filter(|&own| is_off[own])) {
            let count =
                |test: &dyn Fn(usize) -> bool| surfels.iter().filter(|&&at| test(at)).count();
            let part = skin.parts[surfels[0]] as usize;
            let (member, in_place) = (&assembly.members[part], &in_place[part][..]);
            let lump = Lump { skin, tolerance, surfels: &surfels, is_off: &is_off, in_place };
            let is_hollow = count(&is_sunk) >= (surfels.len() / 2).max(MIN_LUMP)
                && in_place.len() > surfels.len()
                && !member.is_glazed;
            let is_own = match (lump.runs_on(&contour), lump.is_surface()) {
                _ if is_hollow => true,
                // Noise makes specks of a wall that is near the contour.
                (runs_on, false) => share < 1.0 && runs_on == Some(true),
                (runs_on, true) => runs_on.unwrap_or(share < 1.0) || lump.is_a_side(member, model),
            };
            if !is_own || share == 1.0 {
                surfels.iter().for_each(|&own| verdicts[own] = Some(is_own));
            }
        }
    }
    let is_part = with_fringes(skin, &verdicts, tolerance);
    Ok(is_part.into_iter().map(|own| if own { Material::Part } else { Material::Other }).collect())
}

/// Whether two surfels are over the same side of one element.
fn is_beside(skin: &Skin, own: usize, other: usize) -> bool {
    skin.parts[own] == skin.parts[other]
        && skin.contacts[own].front.dot(skin.contacts[other].front) > 0.9
}

/// The difference of two surfels' deviations, and their distance.
fn step(skin: &Skin, own: usize, other: usize) -> (f64, f64) {
    let run = (skin.surfels.points[own] - skin.surfels.points[other]).length();
    ((skin.deviations[own] - skin.deviations[other]).abs(), run)
}

/// Whether each surfel is of the model. Those at steps, creases and edges have no verdict, and go
/// with a neighbour that is level with them.
fn with_fringes(skin: &mut Skin, verdicts: &[Option<bool>], tolerance: Tolerance) -> Vec<bool> {
    let scatter = scatter(skin, tolerance);
    let (anchors, mut verdicts) = (verdicts, verdicts.to_vec());
    for own in (0..anchors.len()).filter(|&own| anchors[own].is_none()) {
        let rise = |other: usize| {
            let run = skin.surfels.points[own] - skin.surfels.points[other];
            skin.contacts[other].front.dot(run)
        };
        let is_level = |&other: &usize| {
            anchors[other].is_some()
                && rise(other).abs() <= 4.0 * scatter
                && (!skin.agrees(own) || is_beside(skin, own, other))
        };
        if skin.deviations[own].abs() <= 3.0 * scatter {
            verdicts[own] = Some(skin.parts[own] != NO_PART);
            continue;
        }
        let Some(other) = skin.surfels.links(own).find(is_level) else { continue };
        verdicts[own] = anchors[other];
        let (front, deviation) = (skin.contacts[other].front, skin.deviations[other] + rise(other));
        let point = skin.surfels.points[own] - front * deviation;
        (skin.deviations[own], skin.contacts[own]) = (deviation, Contact { point, front });
        skin.parts[own] = skin.parts[other];
    }
    let is_close = |own: usize| tolerance.contains(skin.deviations[own]);
    let is_clear = |own: usize| is_close(own) && verdicts[own] != Some(false);
    let by_itself = |own: usize| is_close(own) && skin.surfels.links(own).all(is_clear);
    (0..verdicts.len()).map(|own| verdicts[own].unwrap_or_else(|| by_itself(own))).collect()
}

/// Connected surfels that are off one element.
struct Lump<'a> {
    skin: &'a Skin,
    tolerance: Tolerance,
    surfels: &'a [usize],
    /// Whether each surfel of the scan is in any lump.
    is_off: &'a [bool],
    /// The surfels that lie on the element.
    in_place: &'a [usize],
}

impl Lump<'_> {
    fn is_surface(&self) -> bool {
        let links = |own: usize| self.skin.surfels.links(own).filter(|&other| self.is_off[other]);
        self.surfels.len() >= MIN_LUMP
            && self.surfels.iter().any(|&own| links(own).count() >= MIN_CORE_LINKS)
    }

    /// Whether most of its seam with the element is no step. `None` if it has no seam.
    fn runs_on(&self, contour: &RangeInclusive<f64>) -> Option<bool> {
        let skin = self.skin;
        // In a sparse scan any step looks like a slope.
        let most_rise = 0.4 * self.tolerance.half_width();
        let excesses = |&own: &usize| {
            let is_seam = move |&other: &usize| {
                contour.contains(&skin.deviations[other])
                    && skin.agrees(other)
                    && is_beside(skin, own, other)
            };
            let steps = skin.surfels.links(own).filter(is_seam).map(move |at| step(skin, own, at));
            steps.map(move |(step, run)| step - (MAX_SLOPE * run).min(most_rise))
        };
        let allowed = MAX_STEP * self.tolerance.half_width() + 2.0 * skin.surfels.noise;
        median(self.surfels.iter().flat_map(excesses)).map(|excess| excess <= allowed)
    }

    /// Whether it lies where a side of the element is not seen, as that of a wall that is too thick.
    fn is_a_side(&self, member: &Member, model: &MeshIndex) -> bool {
        let Self { in_place, tolerance, .. } = *self;
        let Skin { surfels, deviations, contacts, .. } = self.skin;
        let area = |own: &usize| surfels.area(*own);
        let own: f64 = self.surfels.iter().map(area).sum();
        let level = median(self.surfels.iter().map(|&own| deviations[own])).unwrap_or(0.0);
        let front = contacts[self.surfels[self.surfels.len() / 2]].front;
        // An element that is seen in its place is taken to be at most twice as thick as it should.
        let (least, highest) = match 4.0 * in_place.iter().map(area).sum::<f64>() < own {
            true => (MIN_LONE_COVER, member.reach(tolerance)),
            false => (0.0, member.extents[0].max(3.0 * tolerance.reach())),
        };
        let cover = member.required_cover(level, tolerance).max(least);
        // Whatever stands in a doorway covers its reveal.
        let side = member.side(model, front);
        if level.abs() > highest || own < cover * side || !member.is_main(side) {
            return false;
        }
        let footprint = Bounds::around(self.surfels.iter().map(|&own| contacts[own].point));
        let radius = median(self.surfels.iter().map(|&own| surfels.radii[own])).unwrap_or(0.0);
        let margin = 2.0 * level.abs() + 0.1 * footprint.size().length() + radius;
        let step = 0.5 * tolerance.half_width();
        let contradicts = |other: &&usize| {
            let Contact { point, front: its } = contacts[**other];
            its.dot(front) > 0.9
                && (deviations[**other] - level).abs() > step
                && footprint.gap_sq(Bounds::around([point])) <= margin * margin
        };
        own > MAJORITY * in_place.iter().filter(contradicts).map(area).sum::<f64>()
    }
}
