//! Looks on along the normal of a core point whose cylinder holds nothing of the second epoch,
//! or only the rim of a gap in it.
//!
//! The ground there has either moved far, or was not seen again. The first surface that the normal
//! meets is taken for it only if something links the two, and nothing says that it is another one.

use nearfield_core::cloud::probe::{BALL_SUMS, CYLINDER_SUMS, Probe};
use nearfield_core::geometry::{Bounds, Pca, Vec3};

use super::sizes::Sizes;
use crate::base::{Error, progress};
use crate::index::CloudIndex;

/// Fewer points than this, within two radii, are strays and no surface.
const MIN_SURFACE_POINTS: f64 = 8.0;
/// The normal only grazes a surface whose own normal has a smaller cosine with it: 80 degrees.
const MIN_COSINE: f64 = 0.17;
/// Both surfaces have an upper side if their normals rise by more than this.
const MIN_RISE: f64 = 0.2;
/// How many radii beyond the edge of the gap the second epoch is tested for two layers.
const BEYOND_EDGE_RADII: f64 = 4.0;
/// The same from the centroid of a rim, whose place is known better.
const BEYOND_RIM_RADII: [f64; 2] = [1.25, 2.5];
/// In a wide gap the far surface is nearer than the edge, which is then sought from so many depths
/// behind the core point. The last finds it up to three depths aside.
const EDGE_SETBACKS: [f64; 3] = [0.0, 1.0, 4.0];
/// The edge belongs to the core point's surface if it is no farther off its plane than this slope.
const MAX_EDGE_SLOPE: f64 = 0.3;
/// Ground, which moves up and down, has normals that rise by more than this: slopes of 60 degrees.
const MIN_GROUND_RISE: f64 = 0.5;
/// A surface goes on in its own plane if its points spread less along the normal, in radii.
const MAX_EDGE_SPREAD: f64 = 0.25;
/// Points may be a rim if their centroid is so many radii aside. That of half a disc is 0.42.
const MIN_RIM_OFFSET: f64 = 0.25;
/// The gap opposite a rim has room for a ball of so many radii, with hardly a point in it.
const GAP_RADII: f64 = 0.7;
const MAX_GAP_POINTS: f64 = 1.0;

pub type Sums = [f64; CYLINDER_SUMS];

/// A cylinder that has been moved along the normal of a core point.
#[derive(Clone, Copy)]
pub struct Shifted {
    /// Which of the caller's core points it belongs to.
    pub row: usize,
    core: Vec3,
    normal: Vec3,
    pub shift: f64,
    /// Of the second epoch, about its own centre.
    pub sums: Sums,
    /// Whether something says that the second epoch covers the core point's place.
    is_covered: bool,
    /// The centroid of the second epoch's points in the first cylinder, if they are the rim of a gap.
    rim: Option<Vec3>,
}

impl Shifted {
    pub fn new(row: usize, core: Vec3, normal: Vec3) -> Self {
        Self { row, core, normal, shift: 0.0, sums: Sums::default(), is_covered: false, rim: None }
    }

    pub fn moved_to(self, shift: f64) -> Self {
        Self { shift, ..self }
    }

    /// On a slope, the floor of a pit with upright walls lies this far under its rim, as seen along
    /// the normal.
    fn undercut(&self) -> f64 {
        let Vec3 { x, y, z } = self.normal;
        let slope = ((x * x + y * y) / (z * z)).sqrt();
        if slope <= 1.0 { slope * self.shift.abs() } else { 0.0 }
    }

    fn centre(&self) -> Vec3 {
        self.core + self.normal * self.shift
    }
}

pub struct Search<'a> {
    epochs: [&'a CloudIndex; 2],
    probe: Probe,
    /// The reach is doubled so often.
    doublings: i32,
    /// The whole epoch is taken to have moved, so that it covers every place.
    is_whole_shift: bool,
}

impl<'a> Search<'a> {
    /// It reaches across both epochs.
    pub fn new(
        epochs: [&'a CloudIndex; 2],
        sizes: &Sizes,
        is_whole_shift: bool,
    ) -> Result<Self, Error> {
        let width = match is_whole_shift {
            // Epochs that are farther apart than the smaller is wide are of two places. Samples leave
            // most strays out of that.
            true => {
                let width =
                    |sample: &Vec<_>| Bounds::around(sample.iter().copied()).size().length();
                sizes.samples.iter().map(width).fold(f64::INFINITY, f64::min)
            }
            false => {
                let [a, b] = [epochs[0].bounds()?, epochs[1].bounds()?];
                Bounds::around([a.min, a.max, b.min, b.max]).size().length()
            }
        };
        let doublings = libm::frexp(width / sizes.reach).1.clamp(1, 40);
        let probe = Probe::cylinder(sizes.cylinder_radius, sizes.reach);
        Ok(Self { epochs, probe, doublings, is_whole_shift })
    }

    /// Of cylinders that hold the second epoch about `shift`, those that hold only a rim of it.
    pub fn at_rims(&self, held: &[Shifted]) -> Result<Vec<Shifted>, Error> {
        let radius = self.probe.radius;
        let ball = Probe::ball(radius);
        let sums = self.balls(held.iter().map(Shifted::centre), ball)?;
        let lopsided = |(it, sums): (&Shifted, [f64; BALL_SUMS])| {
            let offset = Vec3::new(sums[1], sums[2], sums[3]) / (sums[0] * ball.scale);
            let aside = offset - it.normal * offset.dot(it.normal);
            (aside.length() > MIN_RIM_OFFSET * radius)
                .then(|| Shifted { rim: Some(it.centre() + aside), ..*it })
        };
        let mut rims = Vec::from_iter(held.iter().zip(sums).filter_map(lopsided));
        let gap = Probe::ball(GAP_RADII * radius);
        let opposite = |it: &Shifted| {
            it.rim.map(|rim| it.centre() + (it.centre() - rim).unit_or_zero() * gap.radius)
        };
        let sums = self.balls(rims.iter().filter_map(opposite), gap)?;
        keep(&mut rims, sums.iter().map(|sums| sums[0] <= MAX_GAP_POINTS));
        Ok(rims)
    }

    /// The cylinder in which each core point is found again, for those that are. Either all of them
    /// are at rims, or none is.
    pub fn find(&self, lost: &[Shifted]) -> Result<Vec<Shifted>, Error> {
        if lost.is_empty() {
            return Ok(Vec::new());
        }
        let mut found = self.first_surfaces(lost)?;
        self.keep_nearer_axis(&mut found)?;
        self.keep_surfaces(&mut found)?;
        self.keep_new(&mut found)?;
        if lost[0].rim.is_some() {
            for radii in BEYOND_RIM_RADII {
                self.keep_unlayered(&mut found, 0.0, radii)?;
            }
        } else {
            for setback in EDGE_SETBACKS {
                self.keep_unlayered(&mut found, setback, BEYOND_EDGE_RADII)?;
            }
        }
        self.keep_covered(&mut found)?;
        found.sort_by(|a, b| a.row.cmp(&b.row).then(a.shift.abs().total_cmp(&b.shift.abs())));
        found.dedup_by_key(|cylinder| cylinder.row);
        Ok(found)
    }

    /// The sums of an epoch along the normals of some cylinders, but at other centres.
    fn sums(
        &self,
        epoch: usize,
        cylinders: &[Shifted],
        centres: impl Iterator<Item = Vec3>,
        probe: Probe,
    ) -> Result<Vec<Sums>, Error> {
        if cylinders.is_empty() {
            return Ok(Vec::new());
        }
        progress::report()?;
        let centres = Vec::from_iter(centres.map(Vec3::to_array));
        let axes = Vec::from_iter(cylinders.iter().map(|it| it.normal.to_array()));
        Ok(self.epochs[epoch].backend().cylinder_sums((&centres).into(), (&axes).into(), probe)?)
    }

    /// The sums of the second epoch.
    fn balls(
        &self,
        centres: impl Iterator<Item = Vec3>,
        ball: Probe,
    ) -> Result<Vec<[f64; BALL_SUMS]>, Error> {
        let centres = Vec::from_iter(centres.map(Vec3::to_array));
        if centres.is_empty() {
            return Ok(Vec::new());
        }
        progress::report()?;
        Ok(self.epochs[1].backend().ball_sums((&centres).into(), ball)?)
    }

    /// To either side, the cylinder about the first points that the normal meets, by bisection.
    fn first_surfaces(&self, lost: &[Shifted]) -> Result<Vec<Shifted>, Error> {
        let Probe { radius, reach, scale, .. } = self.probe;
        let mut half = self.half_length();
        // A rim must stay out of the search, and out of the last cylinder.
        let (start, last) = if lost[0].rim.is_some() { (reach, reach / 2.0) } else { (0.0, reach) };
        let sides =
            lost.iter().flat_map(|&it| [1.0, -1.0].map(|side| it.moved_to(side * (start + half))));
        let mut all = Vec::from_iter(sides);
        let after = |all: &[Shifted], half| {
            self.sums(1, all, all.iter().map(Shifted::centre), Probe::cylinder(radius, half))
        };
        let whole = after(&all, half)?;
        keep(&mut all, whole.iter().map(|sums| sums[0] > 0.0));
        while half > reach / 4.0 {
            half /= 2.0;
            all.iter_mut().for_each(|it| it.shift -= half.copysign(it.shift));
            let nearer_halves = after(&all, half)?;
            for (it, _) in all.iter_mut().zip(nearer_halves).filter(|(_, sums)| sums[0] == 0.0) {
                it.shift += (2.0 * half).copysign(it.shift);
            }
        }
        // The second cylinder is centred on the surface, which it then holds whole.
        let last = Probe { reach: last, ..self.probe };
        let about_centres =
            |all: &[Shifted]| self.sums(1, all, all.iter().map(Shifted::centre), last);
        let around_first = about_centres(&all)?;
        for (it, [count, sum, _]) in all.iter_mut().zip(around_first) {
            it.shift += if count > 0.0 { sum / count / scale } else { 0.0 };
        }
        let centred = about_centres(&all)?;
        all.iter_mut().zip(centred).for_each(|(it, sums)| it.sums = sums);
        all.retain(|it| it.sums[0] > 0.0);
        Ok(all)
    }

    /// Drops a surface beyond a rim unless it comes nearer to the axis than the rim does.
    fn keep_nearer_axis(&self, found: &mut Vec<Shifted>) -> Result<(), Error> {
        if found.first().is_none_or(|it| it.rim.is_none()) {
            return Ok(());
        }
        let places = found.iter().flat_map(|it| {
            let rim = it.rim.map_or(0.0, |rim| (rim - it.core).dot(it.normal));
            [it.moved_to(rim).centre().to_array(), it.centre().to_array()]
        });
        let gaps = self.epochs[1].nearest(&Vec::from_iter(places), 1, None)?.distance;
        keep(found, gaps.chunks(2).map(|gaps| gaps[1] < gaps[0]));
        Ok(())
    }

    /// Drops strays, surfaces that are only grazed, and the slope across a gorge.
    fn keep_surfaces(&self, found: &mut Vec<Shifted>) -> Result<(), Error> {
        let ball = Probe::ball(2.0 * self.probe.radius);
        let sums = self.balls(found.iter().map(Shifted::centre), ball)?;
        let is_surface = |(it, sums): (&Shifted, &[f64; BALL_SUMS])| {
            let rounding = 2.0 * f64::EPSILON * it.centre().max_abs() * ball.scale;
            let fit = Pca::of(sums, rounding).filter(|_| sums[0] >= MIN_SURFACE_POINTS);
            fit.is_some_and(|Pca { normal, .. }| {
                let cosine = normal.dot(it.normal);
                let have_tops = normal.z.abs().min(it.normal.z.abs()) > MIN_RISE;
                cosine.abs() >= MIN_COSINE && !(have_tops && cosine * normal.z * it.normal.z < 0.0)
            })
        };
        let verdicts = Vec::from_iter(found.iter().zip(&sums).map(is_surface));
        keep(found, verdicts.into_iter());
        Ok(())
    }

    /// Drops what the first epoch has too, such as the ceiling over a floor that is now hidden.
    fn keep_new(&self, found: &mut Vec<Shifted>) -> Result<(), Error> {
        let wide = Probe::cylinder(2.0 * self.probe.radius, self.probe.reach / 2.0);
        let before = self.sums(0, found, found.iter().map(Shifted::centre), wide)?;
        keep(found, before.iter().map(|sums| sums[0] < 2.0));
        Ok(())
    }

    /// Drops a surface that goes on over ground which the second epoch still has. A pit's floor and
    /// a pile's top end where the gap does, and the ground that goes on alone marks them as covered.
    fn keep_unlayered(
        &self,
        found: &mut Vec<Shifted>,
        setback: f64,
        radii: f64,
    ) -> Result<(), Error> {
        if found.is_empty() {
            return Ok(());
        }
        let Probe { radius, reach, .. } = self.probe;
        let behind = found.iter().map(|it| it.core - it.normal * (setback * it.shift));
        let behind = Vec::from_iter(behind.map(Vec3::to_array));
        let nearest = self.epochs[1].nearest(&behind, 1, None)?.index;
        let points = self.epochs[1].points()?;
        // Cylinders just beyond the edge, whose rows are those among `found`.
        let beyond = found.iter().zip(nearest).enumerate().filter_map(|(row, (it, edge))| {
            let edge = it.rim.or(points.get(edge as usize).copied())?;
            let along = (edge - it.core).dot(it.normal);
            let aside = (edge - it.core) - it.normal * along;
            let core = edge + aside.unit_or_zero() * (radii * radius + it.undercut());
            let is_level = along.abs() <= reach / 2.0 + MAX_EDGE_SLOPE * aside.length();
            is_level.then_some(Shifted::new(row, core, it.normal).moved_to(it.shift - along))
        });
        let beyond = Vec::from_iter(beyond);
        let probe = Probe::cylinder(radius, reach / 2.0);
        let near = self.sums(1, &beyond, beyond.iter().map(|it| it.core), probe)?;
        let far = self.sums(1, &beyond, beyond.iter().map(Shifted::centre), probe)?;
        let mean = |[count, sum, _]: Sums| sum / count / probe.scale;
        // A rim must be seen to go on alone, or else it is itself the ground.
        let mut is_single = Vec::from_iter(found.iter().map(|it| it.rim.is_none()));
        for ((it, near), far) in beyond.iter().zip(near).zip(far) {
            let apart = (it.shift + mean(far) - mean(near)).abs();
            is_single[it.row] |= near[0] >= MIN_SURFACE_POINTS;
            is_single[it.row] &= !(near[0].min(far[0]) >= 2.0 && apart > reach / 2.0);
            let spread_sq =
                near[2] / near[0] / (probe.scale * probe.scale) - mean(near) * mean(near);
            let is_flat = spread_sq.max(0.0).sqrt() <= MAX_EDGE_SPREAD * radius;
            found[it.row].is_covered |= near[0] >= MIN_SURFACE_POINTS && is_flat;
        }
        keep(found, is_single.into_iter());
        Ok(())
    }

    /// Drops what lies past the end of the second epoch, such as the wall across a room of which
    /// each epoch saw a half. Ground is also covered by anything plumb below or above it.
    fn keep_covered(&self, found: &mut Vec<Shifted>) -> Result<(), Error> {
        if self.is_whole_shift {
            return Ok(());
        }
        let half = self.half_length();
        let plumb = |it: &Shifted| {
            let side = Vec3::new(0.0, 0.0, (it.shift * it.normal.z).signum());
            Shifted::new(it.row, it.core, side).moved_to(half)
        };
        let plumb = Vec::from_iter(found.iter().map(plumb));
        let probe = Probe::cylinder(self.probe.radius, half);
        let sums = self.sums(1, &plumb, plumb.iter().map(Shifted::centre), probe)?;
        for (it, sums) in found.iter_mut().zip(sums) {
            it.is_covered |= it.normal.z.abs() > MIN_GROUND_RISE && sums[0] >= 2.0;
        }
        found.retain(|it| it.is_covered);
        Ok(())
    }

    /// Half of the way that is searched to either side.
    fn half_length(&self) -> f64 {
        libm::scalbn(self.probe.reach, self.doublings - 1)
    }
}

fn keep(cylinders: &mut Vec<Shifted>, mut verdicts: impl Iterator<Item = bool>) {
    cylinders.retain(|_| verdicts.next() == Some(true));
}
