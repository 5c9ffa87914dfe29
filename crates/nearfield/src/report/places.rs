//! Finds the worst places: the points that are worse than all others around them.

use foldhash::HashSet;

use super::sample::{Spot, Survey, cube};

const MAX_PLACES: usize = 10;
/// How far a place's surroundings reach, as a share of the diagonal of all the points.
pub const REACH: f64 = 0.04;

/// The worst first. A dent of any width gives one place, as its other points have a worse one near.
pub fn worst_places(survey: &Survey) -> Vec<Spot> {
    let mut spots: Vec<_> = survey.candidates().collect();
    let severity = |spot: &Spot| survey.rule.severity(spot.value);
    spots.sort_unstable_by(|a, b| severity(b).total_cmp(&severity(a)).then(a.row.cmp(&b.row)));
    let reach = REACH * survey.bulk().size().length();
    if reach > 0.0 {
        // Only the worst of each small cube can be a place, and the pairs of those are few.
        let mut seen = HashSet::default();
        spots.retain(|spot| seen.insert(cube(spot.at, 2.0 / reach)));
    }
    let is_peak = |&(rank, spot): &(usize, &Spot)| {
        spots[..rank].iter().rev().all(|worse| (worse.at - spot.at).length_sq() > reach * reach)
    };
    spots.iter().enumerate().filter(is_peak).map(|(_, &spot)| spot).take(MAX_PLACES).collect()
}
