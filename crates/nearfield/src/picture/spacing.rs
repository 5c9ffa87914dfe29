//! How large the points of a cloud must be to close the surface that they sample.

use std::f64::consts::PI;

use nearfield_core::geometry::Vec3;

use crate::{CloudIndex, Device, Error, IndexOptions, Queries};

/// A larger cloud is thinned to about this many points.
const SAMPLE: usize = 100_000;
const NEIGHBORS: usize = 8;
/// In spacings. Half a diagonal closes a square grid, and scans are less even.
const RADIUS: f64 = 0.8;

/// The radius for the cloud's median density. It is infinite if no points are apart.
pub fn ball_radius(points: &[[f64; 3]], options: IndexOptions) -> Result<f64, Error> {
    let share = (SAMPLE as f64 / points.len() as f64).min(1.0);
    // A stride would keep step with the lines of a scan.
    let is_kept = |index: u64| {
        let mixed = index.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (mixed ^ mixed >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15)
            <= (share * u64::MAX as f64) as u64
    };
    let kept = points.iter().zip(0..).filter(|&(_, index)| is_kept(index));
    let sample: Vec<_> =
        kept.map(|(&point, _)| point).filter(|&point| Vec3::from(point).is_usable()).collect();

    let k = NEIGHBORS.min(sample.len().saturating_sub(1)).max(1);
    let index = CloudIndex::with_options(&sample, options.device(Device::Cpu))?;
    let nearest = index.nearest(Queries::OWN_EXCLUDING_SELF, k, None)?;
    let mut reaches: Vec<_> =
        nearest.distance.chunks(k).map(|row| row[k - 1]).filter(|&reach| reach > 0.0).collect();
    if reaches.is_empty() {
        return Ok(f64::INFINITY);
    }
    let middle = reaches.len() / 2;
    let reach = *reaches.select_nth_unstable_by(middle, f64::total_cmp).1;
    // A disc of that reach holds k / share points of the whole cloud.
    Ok(RADIUS * reach * (PI * share / k as f64).sqrt())
}
