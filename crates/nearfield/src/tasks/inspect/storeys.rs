//! Divides a building into the storeys that a report shows.

use super::PartSummary;
use super::assembly::{Assembly, Member};
use crate::base::Vec3;
use crate::index::MeshIndex;
use crate::report::Storey;

/// A storey is cut at this share of its height, which is above its doors and below its ceiling.
const CUT: f64 = 0.8;
/// More storeys are not pictured. Those with faults go first.
const MAX_STOREYS: usize = 12;

/// The value at the middle of the weights.
fn weighted_median(mut values: Vec<(f64, f64)>) -> Option<f64> {
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = 0.5 * values.iter().map(|own| own.1).sum::<f64>();
    values.into_iter().find_map(|(value, weight)| {
        left -= weight;
        (left <= 0.0).then_some(value)
    })
}

/// Those of which anything was seen, lowest first. They are found from the walls and the columns,
/// and named as most of those are.
pub fn of(mesh: &MeshIndex, assembly: &Assembly, parts: &[PartSummary]) -> Vec<Storey> {
    // IFC has z upwards. Other files may have y, and floors have more area than any walls.
    let total = |axis: usize| {
        assembly.members.iter().map(|own| own.side(mesh, Vec3::AXES[axis])).fold(0.0, f64::max)
    };
    let up = if parts[0].guid.is_none() && total(1) > 1.5 * total(2) { 1 } else { 2 };
    let span =
        |member: &Member| [member.bounds.min, member.bounds.max].map(|end| end.to_array()[up]);
    let is_upright =
        |own: &(&Member, &PartSummary)| 4.0 * own.0.side(mesh, Vec3::AXES[up]) < own.0.area;
    let mut upright: Vec<_> = assembly.members.iter().zip(parts).filter(is_upright).collect();
    if upright.is_empty() {
        upright.extend(assembly.members.iter().zip(parts));
    }
    let height_of = |member: &Member| span(member)[1] - span(member)[0];
    let usual = weighted_median(upright.iter().map(|own| (height_of(own.0), own.0.area)).collect())
        .unwrap_or(0.0);
    upright.retain(|own| height_of(own.0) >= 0.5 * usual);
    upright.sort_by(|a, b| span(a.0)[0].total_cmp(&span(b.0)[0]));

    let mut storeys = Vec::new();
    let mut rest = &upright[..];
    while let Some(lowest) = rest.first() {
        let lowest_height = height_of(lowest.0).min(usual);
        let count =
            rest.partition_point(|own| span(own.0)[0] <= span(lowest.0)[0] + 0.6 * lowest_height);
        let (own, above) = rest.split_at(count);
        let middle = |end: usize| {
            weighted_median(own.iter().map(|own| (span(own.0)[end], own.0.area)).collect())
        };
        let [floor, top] = [0, 1].map(|end| middle(end).unwrap_or(0.0));
        // Outer walls may run through all the storeys.
        let next = above
            .iter()
            .map(|own| span(own.0)[0])
            .find(|&level| level > floor + 0.6 * lowest_height);
        let top = top.min(next.unwrap_or(top));
        let names = own.iter().filter_map(|own| own.1.storey.as_ref());
        let name =
            names.clone().max_by_key(|&name| names.clone().filter(|&other| other == name).count());
        let name = name.cloned().unwrap_or_else(|| format!("Storey {}", storeys.len() + 1));
        let has = |statuses: &[&str]| own.iter().any(|own| statuses.contains(&own.1.status));
        let storey = Storey { name, up, floor, cut: floor + CUT * (top - floor), top };
        storeys.push((storey, has(&["within", "out", "missing"]), has(&["out", "missing"])));
        rest = above;
    }
    storeys.retain(|own| own.1);
    storeys.sort_by_key(|own| !own.2);
    storeys.truncate(MAX_STOREYS);
    storeys.sort_by(|a, b| a.0.floor.total_cmp(&b.0.floor));
    storeys.into_iter().map(|own| own.0).collect()
}
