//! Tells an object from a room and from open ground, by what the rays from its surfels meet.
//!
//! A room and a block can have one shape, so the test takes any of several signs of a room.

use super::multiscale::Multiscale;
use super::surfels::Surfels;
use super::visibility::{Probe, mean_of};
use crate::base::{Error, Vec3, median, named};

/// The least height of a room, in metres.
const MIN_HEADROOM: f64 = 2.05;
/// The greatest that is taken for one in metres or feet, if the unit is unknown.
const MAX_HEADROOM: f64 = 15.0;
/// Fewer surfels are too coarse to show a narrow slot.
const MIN_SURFELS: usize = 2000;

named! {
    /// What a scan is of, which tells the side from which it was seen.
    pub enum SceneKind as "scene" {
        /// It was seen from outside.
        #[default]
        Object = "object",
        /// It was seen from within, as a tunnel is too.
        Room = "room",
        /// It was seen from above.
        Ground = "ground",
    }
}

/// What is known of a scan's size.
#[derive(Clone, Copy, Default)]
pub enum Scale {
    #[default]
    Unknown,
    /// The metres in its unit.
    Metres(f64),
    /// It is of a site, so whatever has a floor is a room.
    Site,
}

impl Scale {
    /// Whether a space with a level floor has the size of a room, and not that of a plate or a cube.
    fn fits_a_room(self, Vec3 { x, y, z }: Vec3) -> bool {
        match self {
            Self::Site => true,
            Self::Metres(_) => self.has_headroom(z),
            Self::Unknown => {
                (MIN_HEADROOM..MAX_HEADROOM).contains(&z)
                    && x.max(y) > 1.3 * z
                    && x.min(y) < 5.0 * z
            }
        }
    }

    /// Whether a ceiling may be this high, in any usual unit.
    pub fn has_headroom(self, height: f64) -> bool {
        match self {
            Self::Metres(metres) => height * metres >= MIN_HEADROOM,
            _ => (MIN_HEADROOM..MAX_HEADROOM).contains(&height) || height >= 100.0 * MIN_HEADROOM,
        }
    }
}

impl SceneKind {
    /// `size` is that of the scan's box, and `up` the mean of its largest sheet's normals along z.
    pub fn of(
        scan: &Multiscale,
        probes: &[Probe],
        size: Vec3,
        up: f64,
        scale: Scale,
    ) -> Result<Self, Error> {
        let share = |test: &dyn Fn(&Probe, [f64; 2]) -> bool| {
            mean_of(probes, |probe| test(probe, probe.escapes()).into())
        };
        let has_ground = share(&|probe, [front, back]| {
            let [above, below] = if probe.normal.z > 0.0 { [front, back] } else { [back, front] };
            probe.normal.z.abs() > 0.8 && below > 0.9 && above > 0.55
        }) > 0.05;
        // A level face with the scan on one side of it, and nothing on the other.
        let bounds_it = |probe: &Probe, way: f64| {
            let ([front, back], z) = (probe.escapes(), probe.normal.z);
            z.abs() > 0.97 && (back - front) * z * way > 0.5
        };
        let shares = [1.0, -1.0].map(|way| share(&|own, _| bounds_it(own, way)));
        let [has_floor, has_ceiling] = shares.map(|share| share > 0.04);
        let [floor, ceiling] =
            [1.0, -1.0].map(|way| probes.iter().filter(move |own| bounds_it(own, way)));
        // A box that was scanned all round has no gaps in its base.
        let is_known = !matches!(scale, Scale::Unknown);
        let is_vaulted = shares[1] < 0.6 * shares[0];
        let may_be_floor = is_known || is_vaulted || has_shadows(&scan.surfels, floor, ceiling)?;
        let encloses = share(&|_, [front, back]| front.min(back) < 0.4) > 0.6;
        let is_hidden = |[front, back]: [f64; 2]| front.max(back) < 0.2;
        let hides = share(&|_, escapes| is_hidden(escapes)) > 0.02;
        // No scanner sees into a deep, narrow slot. An object with thin walls has them outside too.
        let has_partitions = scan.surfels.len() >= MIN_SURFELS
            && share(&|own, escapes| own.wall != 0.0 && is_hidden(escapes)) > 0.03
            && share(&|own, escapes| own.wall != 0.0 && !is_hidden(escapes)) < 0.1;
        let is_room = has_partitions
            || (hides || has_floor) && is_from_a_tripod(scan)
            || has_floor && may_be_floor && scale.fits_a_room(size);
        Ok(if encloses && is_room && (has_ceiling || !has_ground) {
            Self::Room
        } else if has_ground || up.abs() > 0.2 {
            Self::Ground
        } else {
            Self::Object
        })
    }
}

/// Whether a floor is missing under some of its ceiling, as under a tripod or behind furniture.
fn has_shadows<'a>(
    surfels: &Surfels,
    floor: impl Iterator<Item = &'a Probe>,
    ceiling: impl Iterator<Item = &'a Probe>,
) -> Result<bool, Error> {
    let z = median(floor.map(|probe| surfels.points[probe.surfel].z)).unwrap_or(f64::NAN);
    let below: Vec<Vec3> =
        ceiling.map(|probe| Vec3 { z, ..surfels.points[probe.surfel] }).collect();
    let found = surfels.index.nearest(Vec3::as_rows(&below), 1, None)?;
    let is_gap = |&(&own, &gap): &(&i64, &f64)| own >= 0 && gap > surfels.radii[own as usize];
    Ok(50 * found.index.iter().zip(&found.distance).filter(is_gap).count() > below.len())
}

/// Whether the density has a high peak and falls off widely, as it does with the range.
pub fn is_from_a_tripod(Multiscale { surfels, weights, .. }: &Multiscale) -> bool {
    let density = |own: usize| {
        let near = surfels.neighbors[own].iter().map(|&other| weights[other as usize]);
        near.sum::<f64>() / surfels.area(own)
    };
    let step = surfels.len().div_ceil(20_000);
    let mut densities: Vec<f64> = (0..surfels.len()).step_by(step).map(density).collect();
    densities.sort_unstable_by(f64::total_cmp);
    let at = |per_mille: usize| densities[densities.len() * per_mille / 1000];
    at(995) > 5.0 * at(500) && at(900) > 3.0 * at(100)
}
