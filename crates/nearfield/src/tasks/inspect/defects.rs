//! Averages the noise out of the deviations, and finds the regions that exceed the tolerance.
//!
//! A narrow window shows small defects, and a wide one those that are only a little out. A region
//! counts if somewhere one of the two exceeds a limit by more than its noise could.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nearfield_core::runtime::parallel::*;

use super::assembly::Assembly;
use super::coverage::Coverage;
use super::reading::Reading;
use super::skin::Skin;
use super::{Defect, Subject, edges};
use crate::base::{Error, Vec3};
use crate::files::Stretch;
use crate::index::MeshIndex;
use crate::scan::centroid;
use crate::scan::orientation::Sets;
use crate::statistics::Tolerance;

/// The narrow window has enough points to bring the noise down to this share of the tolerance, but
/// their number is in this range.
const SMOOTHED_NOISE: f64 = 1.0 / 13.0;
const WINDOW: [usize; 2] = [7, 64];
/// Fewer points may all be outliers.
const MIN_WINDOW: usize = 5;
/// The standard error of a median, over that of a mean.
const MEDIAN_ERROR: f64 = 1.25;
/// Noise exceeds so many standard errors at three places in a million.
const SIGNIFICANT: f64 = 4.5;
/// Two places belong to one defect if all between them is within this share of the limit.
const BRIDGE: f64 = 0.75;
/// A region is a fragment of one beside it that has so many times its surfels.
const FRAGMENT: usize = 20;
/// A defect across parts is also that of each on which one in so many of its surfels lie.
const SHARED: usize = 8;

pub struct Regions {
    /// The median about each surfel; NaN if it is not of the model.
    smoothed: Vec<f64>,
    /// Whether enough points have gone into that.
    is_sound: Vec<bool>,
    /// The most that noise adds to it.
    doubts: Vec<f64>,
    /// The surfels of each defect.
    regions: Vec<Vec<usize>>,
    tolerance: Tolerance,
}

/// The median of the nearest points on a surfel's side, and their number.
fn narrow(
    reading: &Reading,
    skin: &Skin,
    own: usize,
    window: usize,
    values: &mut Vec<f64>,
) -> (f64, usize) {
    values.clear();
    values.extend(reading.values(own));
    if values.is_empty() {
        return (f64::NAN, 0);
    }
    let mut others = skin.same_side(own);
    while values.len() < window
        && let Some(other) = others.next()
    {
        values.extend(reading.values(other));
    }
    values.sort_unstable_by(f64::total_cmp);
    (values[values.len() / 2].midpoint(values[(values.len() - 1) / 2]), values.len())
}

/// Joins each small region to a far larger one beside it, as the edge of a bent flange to the
/// flange. They come largest first.
fn without_fragments(regions: Vec<Vec<usize>>, skin: &Skin) -> Vec<Vec<usize>> {
    let mut kept = Vec::<Vec<usize>>::new();
    let mut numbers = vec![usize::MAX; skin.surfels.len()];
    for region in regions {
        let beside = region.iter().flat_map(|&own| skin.surfels.links(own));
        let near = beside.flat_map(|own| skin.surfels.links(own)).map(|own| numbers[own]);
        let is_small = kept.first().is_some_and(|largest| FRAGMENT * region.len() < largest.len());
        let larger = near.take_while(|_| is_small).min();
        let larger = larger
            .filter(|&at| kept.get(at).is_some_and(|own| FRAGMENT * region.len() < own.len()));
        region.iter().for_each(|&own| numbers[own] = larger.unwrap_or(kept.len()));
        match larger {
            Some(number) => kept[number].extend(region),
            None => kept.push(region),
        }
    }
    kept
}

/// The parts that a region lies on, each with the number of its surfels there, most first.
fn parts_of(region: &[usize], skin: &Skin) -> Vec<(usize, usize)> {
    let mut counts = BTreeMap::<usize, usize>::new();
    region.iter().for_each(|&own| *counts.entry(skin.parts[own] as usize).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|own| Reverse(own.1));
    counts
}

impl Regions {
    /// They are found on the `mesh` as it was built, and so without the offsets of its parts.
    pub fn find(
        reading: &Reading,
        mesh: &MeshIndex,
        subject: Subject,
        tolerance: Tolerance,
    ) -> Result<Self, Error> {
        let options = mesh.options();
        let Some(skin) = &reading.skin else {
            let (smoothed, is_sound, doubts, regions) = Default::default();
            return Ok(Self { smoothed, is_sound, doubts, regions, tolerance });
        };
        let all = || (0..skin.surfels.len()).into_par_iter().with_min_len(1024);
        let error = |count: usize| MEDIAN_ERROR * reading.noise / (count as f64).sqrt();
        let window = (error(1) / (SMOOTHED_NOISE * tolerance.half_width())).powi(2) as usize;
        let window = window.clamp(WINDOW[0], WINDOW[1]);
        let medians =
            all().map_init(Vec::new, |values, own| narrow(reading, skin, own, window, values));
        let (mut smoothed, counts): (Vec<f64>, Vec<usize>) =
            options.pool().run(|| medians.unzip())?;
        let mut is_sound: Vec<bool> = counts.iter().map(|&count| count >= MIN_WINDOW).collect();

        // Clamped, so that the wide window does not smear a deep defect.
        let clamped = |own: usize| {
            let margin = 3.0 * error(counts[own]);
            smoothed[own].clamp(tolerance.lower - margin, tolerance.upper + margin)
        };
        let around =
            |own: usize| [own].into_iter().chain(skin.same_side(own)).filter(|&at| is_sound[at]);
        let mean = |own: usize, value: &dyn Fn(usize) -> f64| {
            around(own).map(value).sum::<f64>() / around(own).count() as f64
        };
        let once: Vec<f64> =
            options.pool().run(|| all().map(|own| mean(own, &clamped)).collect())?;
        let judge = |own: usize| {
            let wide = mean(own, &|at| once[at]);
            let points = 2 * around(own).map(|at| reading.values(at).len()).sum::<usize>();
            let beyond = [(smoothed[own], counts[own]), (wide, points)]
                .map(|(value, count)| (tolerance.excess(value), SIGNIFICANT * error(count)));
            let is_out = beyond[0].0 > 0.0 || beyond[1].0 > 0.0;
            (is_sound[own] && is_out, is_sound[own] && beyond.iter().any(|own| own.0 > own.1))
        };
        let (mut is_out, mut is_certain): (Vec<bool>, Vec<bool>) =
            options.pool().run(|| all().map(judge).unzip())?;

        let mut sets = Sets::new(smoothed.len());
        let edges = (subject == Subject::Object).then(|| edges::find(reading, mesh, tolerance));
        for edge in edges.transpose()?.into_iter().flatten() {
            for &own in &edge.surfels {
                smoothed[own] = edge.deviation;
                (is_sound[own], is_out[own], is_certain[own]) = (true, true, true);
                sets.join(own, edge.surfels[0], false);
            }
        }

        let bridge = (BRIDGE - 1.0) * tolerance.half_width();
        let is_high =
            |own: usize| smoothed[own] - tolerance.upper > tolerance.lower - smoothed[own];
        let joins = |own: usize| is_out[own] || tolerance.excess(smoothed[own]) > bridge;
        for own in (0..smoothed.len()).filter(|&own| joins(own)) {
            let alike =
                skin.surfels.links(own).filter(|&at| joins(at) && is_high(at) == is_high(own));
            alike.for_each(|other| sets.join(own, other, false));
        }
        let regions = sets.groups((0..smoothed.len()).filter(|&own| is_out[own]));
        let mut regions: Vec<_> =
            regions.filter(|all| all.iter().any(|&own| is_certain[own])).collect();
        regions.sort_unstable_by_key(|region| (Reverse(region.len()), region[0]));
        let regions = without_fragments(regions, skin);
        let doubts = counts.into_iter().map(|count| SIGNIFICANT * error(count)).collect();
        Ok(Self { smoothed, is_sound, doubts, regions, tolerance })
    }

    /// Adds the offsets of the displaced parts to their deviations, and makes each such part one
    /// region. Its offset is known far better than any one place, so noise adds nothing to it.
    pub fn with_offsets(mut self, skin: Option<&Skin>, assembly: &Assembly) -> Self {
        let Some(skin) = skin else { return self };
        let is_moved = |own: usize| assembly.offset(skin.parts[own]) != Vec3::ZERO;
        for region in &mut self.regions {
            let len = region.len();
            region.retain(|&own| !is_moved(own));
            region.truncate(if 2 * region.len() < len { 0 } else { len });
        }
        let mut moved = vec![Vec::new(); assembly.offsets.len()];
        for own in (0..self.smoothed.len()).filter(|&own| is_moved(own)) {
            let (part, rest) = (skin.parts[own], self.smoothed[own]);
            let shift = skin.contacts[own].front.dot(assembly.offset(part));
            self.smoothed[own] = shift + (rest - rest.clamp(-self.doubts[own], self.doubts[own]));
            if self.is_sound[own] && self.tolerance.excess(self.smoothed[own]) > 0.0 {
                moved[part as usize].push(own);
            }
        }
        self.regions.extend(moved);
        self.regions.retain(|region| !region.is_empty());
        self
    }

    pub fn is_empty(&self) -> bool {
        self.regions.is_empty()
    }

    /// Each surfel's deviation with the noise averaged out, or NaN if too few points give it.
    pub fn sound_values(&self) -> Vec<f64> {
        let sound = |(&value, &is_sound): (&f64, &bool)| if is_sound { value } else { f64::NAN };
        self.smoothed.iter().zip(&self.is_sound).map(sound).collect()
    }

    fn worst_of(&self, surfels: impl Iterator<Item = usize>) -> f64 {
        let values = surfels.filter(|&own| self.is_sound[own]).map(|own| self.smoothed[own]);
        let excess = |value: &f64| self.tolerance.excess(*value);
        values.max_by(|a, b| excess(a).total_cmp(&excess(b))).unwrap_or(f64::NAN)
    }

    /// The deviation that is farthest out of the tolerance, or nearest to a limit.
    pub fn worst(&self) -> f64 {
        self.worst_of(0..self.smoothed.len())
    }

    /// For each of `count` parts, the same of its own surfels, and whether it has a defect.
    pub fn by_part(&self, skin: Option<&Skin>, count: usize) -> Vec<(f64, bool)> {
        let Some(skin) = skin else { return vec![(f64::NAN, false); count] };
        let mut surfels = vec![Vec::new(); count];
        for (own, &part) in skin.parts.iter().enumerate().filter(|own| self.is_sound[own.0]) {
            surfels[part as usize].push(own);
        }
        let mut is_out = vec![false; count];
        for region in &self.regions {
            for (rank, (part, share)) in parts_of(region, skin).into_iter().enumerate() {
                let is_notable = SHARED * share >= region.len().min(surfels[part].len());
                is_out[part] |= rank == 0 || is_notable && share >= MIN_WINDOW;
            }
        }
        // The fringe of a neighbour's defect is not a part's own worst.
        let mut is_foreign = vec![false; self.smoothed.len()];
        for &own in self.regions.iter().flatten() {
            is_foreign[own] = !is_out[skin.parts[own] as usize];
        }
        let worst =
            |own: Vec<usize>| self.worst_of(own.into_iter().filter(|&own| !is_foreign[own]));
        surfels.into_iter().map(worst).zip(is_out).collect()
    }

    /// Worst first. `name` gives that of a part.
    pub fn defects(
        &self,
        reading: &Reading,
        (coverage, assembly): (&Coverage, &Assembly),
        stretch: Stretch,
        name: impl Fn(usize) -> String,
    ) -> Vec<Defect> {
        let Some(skin) = &reading.skin else { return Vec::new() };
        let excess = |value: f64| self.tolerance.excess(value);
        let defect = |region: &Vec<usize>| {
            let worst = self.worst_of(region.iter().copied());
            // The middle of a flat bottom, where noise alone would choose any place.
            let slack = (0.1 * excess(worst).abs()).max(reading.noise);
            let bottom =
                region.iter().filter(|&&own| excess(self.smoothed[own]) >= excess(worst) - slack);
            let places: Vec<Vec3> = bottom
                .map(|&own| skin.contacts[own].point - assembly.offset(skin.parts[own]))
                .collect();
            let middle = centroid(&places);
            let nearer = |a: Vec3, b: Vec3| {
                if (b - middle).length_sq() < (a - middle).length_sq() { b } else { a }
            };
            let place = stretch.undo(places.iter().copied().fold(places[0], nearer).to_array());
            let area: f64 = region.iter().map(|&own| coverage.areas[own]).sum();
            // A defect may be smaller than a texel.
            let least = skin.surfels.area(region[0]);
            let part_index = parts_of(region, skin)[0].0;
            Defect { worst, place, area: area.max(least), part: name(part_index), part_index }
        };
        let mut defects: Vec<Defect> = self.regions.iter().map(defect).collect();
        defects.sort_by(|a, b| excess(b.worst).total_cmp(&excess(a.worst)));
        defects
    }
}
