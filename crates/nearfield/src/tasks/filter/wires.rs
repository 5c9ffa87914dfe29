//! Finds wires among sparse points. A scanner hits a wire so seldom that a point's nearest
//! neighbours are on other wires or on the ground, so lines are sought among many more (RANSAC,
//! with each near neighbour as the second point).

use crate::base::Vec3;

/// The sparse points that are searched for a line through one.
pub const NEIGHBORS: usize = 64;
/// So many of them are tried for its direction.
const DIRECTIONS: usize = 24;
/// The radius of a wire with its noise and sag: of the neighbourhood's radius, and in usual spacings.
const THICKNESS: f64 = 0.04;
const MAX_THICKNESS: f64 = 0.4;
/// The neighbourhood's diameter is cut into so many stretches, so that a clump counts once.
const STRETCHES: f32 = 48.0;
/// A wire has points in so many of them.
const MIN_STRETCHES: u32 = 7;

/// Which of `near` are on a wire with the first, as bits. They are in the order of their distance from it.
pub fn wire_through(near: &[Vec3], usual_spacing: f64) -> u64 {
    let Some(reach) = near.last().map(|&last| (last - near[0]).length()) else { return 0 };
    // Columns of float32 with a fixed length, in units of the reach, are tested in vectors.
    let mut columns = [[f32::NAN; NEIGHBORS]; 4];
    for (at, &point) in near.iter().enumerate() {
        let offset = (point - near[0]) / reach;
        let values = [offset.x, offset.y, offset.z, offset.length_sq()];
        columns.iter_mut().zip(values).for_each(|(column, value)| column[at] = value as f32);
    }
    let [x, y, z, length_sq] = &columns;
    let thickness_sq = THICKNESS.min(MAX_THICKNESS * usual_spacing / reach).powi(2) as f32;
    // A near point gives too rough a direction.
    let seconds = (1..near.len()).filter(|&at| length_sq[at] > 16.0 * thickness_sq);
    for second in seconds.take(DIRECTIONS) {
        let axis = [x, y, z].map(|column| column[second] / length_sq[second].sqrt());
        let along = |at: usize| x[at] * axis[0] + y[at] * axis[1] + z[at] * axis[2];
        let is_on = |at: usize| length_sq[at] - along(at) * along(at) <= thickness_sq;
        if (0..NEIGHBORS).map(|at| u32::from(is_on(at))).fold(0, u32::wrapping_add) < MIN_STRETCHES
        {
            continue;
        }
        let members = || (0..NEIGHBORS).filter(|&at| is_on(at));
        let stretch = |at: usize| 1_u64 << ((along(at) + 1.0) * STRETCHES / 2.0) as u32;
        if members().fold(0, |bits, at| bits | stretch(at)).count_ones() >= MIN_STRETCHES {
            return members().fold(0, |bits, at| bits | 1 << at);
        }
    }
    0
}
