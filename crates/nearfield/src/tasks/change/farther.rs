//! Looks on along the normal of a core point whose cylinder holds nothing of the second epoch.
//!
//! The ground there has either moved far, or was not seen again. The first surface that the normal
//! meets is taken for it only if nothing says that it is another one.

use nearfield_core::cloud::probe::{CYLINDER_SUMS, Probe};
use nearfield_core::geometry::{Bounds, Pca, Vec3};

use super::sizes::Sizes;
use crate::base::Error;
use crate::index::CloudIndex;

/// Fewer points than this, within two radii, are strays and no surface.
const MIN_SURFACE_POINTS: f64 = 8.0;
/// The normal only grazes a surface whose own normal has a smaller cosine with it: 80 degrees.
const MIN_COSINE: f64 = 0.17;
/// Both surfaces have an upper side if their normals rise by more than this.
const MIN_RISE: f64 = 0.2;
/// How many radii beyond the edge of the gap the second epoch is tested for two layers.
const BEYOND_EDGE_RADII: f64 = 4.0;
/// The edge is sought from this many depths behind the core point. That finds it up to 3 depths aside.
const EDGE_SETBACK: f64 = 4.0;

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
}

impl Shifted {
    pub fn new(row: usize, core: Vec3, normal: Vec3) -> Self {
        Self { row, core, normal, shift: 0.0, sums: Sums::default() }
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
}

impl<'a> Search<'a> {
    /// It reaches about as far as the smaller epoch is wide. Samples leave most strays out of that.
    pub fn new(epochs: [&'a CloudIndex; 2], sizes: &Sizes) -> Self {
        let width = |sample: &Vec<Vec3>| Bounds::around(sample.iter().copied()).size().length();
        let width = sizes.samples.iter().map(width).fold(f64::INFINITY, f64::min);
        let doublings = libm::frexp(width / sizes.reach).1.clamp(1, 40);
        Self { epochs, probe: Probe::cylinder(sizes.cylinder_radius, sizes.reach), doublings }
    }

    /// The cylinder in which each core point is found again, for those that are.
    pub fn find(&self, lost: &[Shifted]) -> Result<Vec<Shifted>, Error> {
        let mut found = self.first_surfaces(lost)?;
        self.keep_surfaces(&mut found)?;
        self.keep_new(&mut found)?;
        self.keep_unlayered(&mut found)?;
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
        let centres = Vec::from_iter(centres.map(Vec3::to_array));
        let axes = Vec::from_iter(cylinders.iter().map(|it| it.normal.to_array()));
        Ok(self.epochs[epoch].backend().cylinder_sums((&centres).into(), (&axes).into(), probe)?)
    }

    /// To either side, the cylinder about the first points that the normal meets, by bisection.
    fn first_surfaces(&self, lost: &[Shifted]) -> Result<Vec<Shifted>, Error> {
        let Probe { radius, reach, scale, .. } = self.probe;
        let mut half = libm::scalbn(reach, self.doublings - 1);
        let sides = lost.iter().flat_map(|&it| [half, -half].map(|shift| Shifted { shift, ..it }));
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
        let around_first = after(&all, reach)?;
        for (it, [count, sum, _]) in all.iter_mut().zip(around_first) {
            it.shift += if count > 0.0 { sum / count / scale } else { 0.0 };
        }
        let centred = after(&all, reach)?;
        all.iter_mut().zip(centred).for_each(|(it, sums)| it.sums = sums);
        all.retain(|it| it.sums[0] > 0.0);
        Ok(all)
    }

    /// Drops strays, surfaces that are only grazed, and the slope across a gorge.
    fn keep_surfaces(&self, found: &mut Vec<Shifted>) -> Result<(), Error> {
        if found.is_empty() {
            return Ok(());
        }
        let ball = Probe::ball(2.0 * self.probe.radius);
        let centres = Vec::from_iter(found.iter().map(|it| it.centre().to_array()));
        let sums = self.epochs[1].backend().ball_sums((&centres).into(), ball)?;
        let is_surface = |(it, sums): (&Shifted, &[f64; _])| {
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
    /// a pile's top end where the gap does.
    fn keep_unlayered(&self, found: &mut Vec<Shifted>) -> Result<(), Error> {
        if found.is_empty() {
            return Ok(());
        }
        let Probe { radius, reach, .. } = self.probe;
        let probe = Probe::cylinder(radius, reach / 2.0);
        let edges = self.edges(found)?;
        let beyond = Vec::from_iter(found.iter().zip(edges).map(|(it, edge)| {
            let aside = (edge - it.core) - it.normal * (edge - it.core).dot(it.normal);
            edge + aside.unit_or_zero() * (BEYOND_EDGE_RADII * radius)
        }));
        let far = found
            .iter()
            .zip(&beyond)
            .map(|(it, &place)| place + it.normal * (it.centre() - place).dot(it.normal));
        let far = Vec::from_iter(far);
        let near_sums = self.sums(1, found, beyond.iter().copied(), probe)?;
        let far_sums = self.sums(1, found, far.iter().copied(), probe)?;
        let has_two_layers = |at: usize| {
            let mean = |[count, sum, _]: Sums| sum / count / probe.scale;
            let apart = (far[at] - beyond[at]).dot(found[at].normal);
            (apart + mean(far_sums[at]) - mean(near_sums[at])).abs() > reach / 2.0
                && near_sums[at][0].min(far_sums[at][0]) >= 2.0
        };
        let verdicts = Vec::from_iter((0..found.len()).map(|at| !has_two_layers(at)));
        keep(found, verdicts.into_iter());
        Ok(())
    }

    /// Where the second epoch resumes beside each core point. It is sought from behind the core
    /// point, as in a wide gap the far surface itself would be the nearest.
    fn edges(&self, found: &[Shifted]) -> Result<Vec<Vec3>, Error> {
        let behind =
            found.iter().map(|it| (it.core - it.normal * (EDGE_SETBACK * it.shift)).to_array());
        let nearest = self.epochs[1].nearest(&Vec::from_iter(behind), 1, None)?;
        let points = self.epochs[1].points()?;
        let point =
            |(it, &index): (&Shifted, &i64)| *points.get(index as usize).unwrap_or(&it.core);
        Ok(found.iter().zip(&nearest.index).map(point).collect())
    }
}

fn keep(cylinders: &mut Vec<Shifted>, mut verdicts: impl Iterator<Item = bool>) {
    cylinders.retain(|_| verdicts.next() == Some(true));
}
