//! M3C2 (Lague, Brodu and Leroux, 2013) on a stream of core points.

use nearfield_core::cloud::probe::Probe;
use nearfield_core::geometry::{Pca, Vec3};
use nearfield_core::runtime::parallel::*;

use super::farther::{Search, Shifted, Sums};
use super::heaps::Heaps;
use super::sizes::{self, Sizes};
use super::{ChangeOptions, ChangeReport, page};
use crate::base::{Error, Points};
use crate::device::Device;
use crate::files::Unit;
use crate::index::{CloudIndex, Orientation, Reference};
use crate::pipeline::Facing;
use crate::report::{HtmlReport, ValueSample, Worst};
use crate::scan::normals::SurfaceSides;
use crate::scan::scene::Scale;
use crate::statistics::{Statistics, numbers};

/// The normal distribution's two-sided bound at 95%.
const CONFIDENCE: f64 = 1.96;
/// The fewest rows that are worth handing to a thread.
const MIN_TASK_ROWS: usize = 1024;
/// Noise may turn a normal to the other side if its cosine with the axis is less than this.
const SIDEWAYS_COSINE: f64 = 0.05;
/// Epochs meet if this share of the first is measured within the reach.
const MEETING_SHARE: f64 = 0.01;

/// All that is known at one core point. Pairs are for the epoch before, and after.
#[derive(Clone, Copy)]
pub struct Measured {
    pub normal: [f64; 3],
    pub distance: f64,
    pub level_of_detection: f64,
    pub spread: [f64; 2],
    pub count: [u64; 2],
    /// Whether the second epoch was found only beyond the reach.
    is_farther: bool,
}

impl Measured {
    /// The second epoch's cylinder has been moved along the normal by `shift`.
    fn new(
        normal: [f64; 3],
        sums: [Sums; 2],
        shift: f64,
        Probe { scale, reach, .. }: Probe,
        registration_error: f64,
    ) -> Self {
        let [before, after] = sums.map(|[count, sum, squares]| {
            let variance = (squares - sum * sum / count).max(0.0) / (count - 1.0);
            (sum / count, if count >= 2.0 { variance } else { f64::NAN }, count)
        });
        let error = (before.1 / before.2 + after.1 / after.2).sqrt() / scale;
        // The sign of a NaN from arithmetic varies with the processor.
        let plain = |value: f64| if value.is_nan() { f64::NAN } else { value };
        Self {
            normal,
            distance: plain((after.0 - before.0) / scale + shift),
            level_of_detection: plain(CONFIDENCE * (error + registration_error)),
            spread: [before, after].map(|epoch| plain(epoch.1.sqrt() / scale)),
            count: [before, after].map(|epoch| epoch.2 as u64),
            is_farther: shift.abs() > reach,
        }
    }

    /// Takes its own normal, or the opposite one. Only the distance's sign depends on which.
    fn face(&mut self, normal: [f64; 3]) {
        if Vec3::from(normal).dot(self.normal.into()) < 0.0 && self.distance.abs() > 0.0 {
            self.distance = -self.distance;
        }
        self.normal = normal;
    }

    pub fn is_significant(&self) -> bool {
        self.distance.abs() > self.level_of_detection
    }
}

/// What is measured at a place, which depends on nothing else.
struct M3c2<'a> {
    epochs: [&'a CloudIndex; 2],
    sizes: Sizes,
    orientation: Orientation,
    registration_error: f64,
    /// Unless the reach was given.
    search: Option<Search<'a>>,
}

impl<'a> M3c2<'a> {
    fn new(
        epochs: [&'a CloudIndex; 2],
        options: &ChangeOptions,
        orientation: Orientation,
    ) -> Result<Self, Error> {
        let sizes = sizes::choose(epochs, options)?;
        let registration_error = options.registration_error;
        let mut m3c2 = Self { epochs, sizes, orientation, registration_error, search: None };
        if options.max_distance.is_some() {
            return Ok(m3c2);
        }
        let is_whole_shift = m3c2.share_measured()? < MEETING_SHARE;
        m3c2.search = Some(Search::new(epochs, &m3c2.sizes, is_whole_shift)?);
        // Epochs that do not meet are of two places, which may well face each other, unless most of
        // the first is found again.
        if is_whole_shift && m3c2.share_measured()? < 0.5 {
            m3c2.search = None;
        }
        Ok(m3c2)
    }

    /// Of the first epoch's sample.
    fn share_measured(&self) -> Result<f64, Error> {
        let rows = self.measure(Vec3::as_rows(&self.sizes.samples[0]).into())?;
        Ok(rows.iter().filter(|row| !row.distance.is_nan()).count() as f64 / rows.len() as f64)
    }

    fn measure(&self, core: Points<'_>) -> Result<Vec<Measured>, Error> {
        let normals = self.normals(core)?;
        let probe = Probe::cylinder(self.sizes.cylinder_radius, self.sizes.reach);
        let [before, after] =
            self.epochs.map(|epoch| epoch.backend().cylinder_sums(core, (&normals).into(), probe));
        let (before, mut after, mut shifts) = (before?, after?, vec![0.0; core.len()]);
        if let Some(search) = &self.search {
            // A surface at the very end of the cylinder is cut off, so it is sought too.
            let (mut lost, mut held) = (Vec::new(), Vec::new());
            for row in (0..core.len()).filter(|&row| before[row][0] > 0.0) {
                let cylinder = Shifted::new(row, core.at(row), normals[row].into());
                let mean = after[row][1] / after[row][0] / probe.scale;
                match mean.abs() < probe.reach - probe.radius {
                    true => held.push(cylinder.moved_to(mean)),
                    false => lost.push(cylinder),
                }
            }
            let past_rims = search.find(&search.at_rims(&held)?)?;
            for found in search.find(&lost)?.into_iter().chain(past_rims) {
                (after[found.row], shifts[found.row]) = (found.sums, found.shift);
            }
        }
        let rows = (normals, before, after, shifts).into_par_iter().with_min_len(MIN_TASK_ROWS);
        let error = self.registration_error;
        let rows = rows.map(|(normal, before, after, shift)| {
            Measured::new(normal, [before, after], shift, probe, error)
        });
        Ok(self.epochs[0].options().pool().run(|| rows.collect())?)
    }

    /// The normal of each core point, at the radius where the first epoch is most planar.
    fn normals(&self, core: Points<'_>) -> Result<Vec<[f64; 3]>, Error> {
        let mut normals = vec![[f64::NAN; 3]; core.len()];
        let mut planarities = vec![0.0; core.len()];
        for probe in self.sizes.normal_radius.iter().map(|&radius| Probe::ball(radius)) {
            let sums = self.epochs[0].backend().ball_sums(core, probe)?;
            let rows = (&mut normals, &mut planarities, sums)
                .into_par_iter()
                .enumerate()
                .with_min_len(MIN_TASK_ROWS);
            let improve =
                |(row, (normal, planarity, sums)): (usize, (&mut [f64; 3], &mut f64, _))| {
                    let rounding = 2.0 * f64::EPSILON * core.at(row).max_abs() * probe.scale;
                    if let Some(spread) =
                        Pca::of(&sums, rounding).filter(|spread| spread.planarity > *planarity)
                    {
                        *normal = self.orientation.turn(spread.normal, spread.tilt, core.at(row));
                        *planarity = spread.planarity;
                    }
                };
            self.epochs[0].options().pool().run(|| rows.for_each(improve))?;
        }
        Ok(normals)
    }
}

pub struct Accumulator<'a> {
    m3c2: M3c2<'a>,
    heaps: Heaps<Measured>,
    options: &'a ChangeOptions,
    facing: Facing,
    /// Those of the first epoch, if they orient the normals.
    sides: Option<SurfaceSides>,
    summary: ChangeReport,
    sample: Option<ValueSample>,
    /// The measured core points whose normal is nearly square to the axis.
    sideways: u64,
}

impl<'a> Accumulator<'a> {
    pub fn new(
        epochs: [&'a CloudIndex; 2],
        options: &'a ChangeOptions,
        facing: Facing,
    ) -> Result<Self, Error> {
        Reference::Cloud(epochs[0]).check("the epoch before")?;
        Reference::Cloud(epochs[1]).check("the epoch after")?;
        let m3c2 = M3c2::new(epochs, options, facing.orientation)?;
        let summary = ChangeReport {
            statistics: Statistics::default(),
            level_of_detection: Statistics::default(),
            significant: 0,
            skipped: 0,
            degenerate: 0,
            beyond: 0,
            farther: 0,
            normal_radius: m3c2.sizes.normal_radius.clone(),
            cylinder_radius: m3c2.sizes.cylinder_radius,
            max_distance: m3c2.sizes.reach,
            cell: None,
            device: Device::Cpu,
            unit: None,
            warnings: Vec::new(),
        };
        let sides = (facing.orientation == Orientation::Surface)
            .then(|| SurfaceSides::new(epochs[0], Scale::Site));
        Ok(Self {
            m3c2,
            sides: sides.transpose()?,
            heaps: Heaps::new(),
            options,
            facing,
            summary,
            sideways: 0,
            sample: options.report.then(|| ValueSample::new(Worst::Farthest)),
        })
    }

    /// The root mean square of the changes so far.
    pub fn rms(&self) -> f64 {
        self.summary.statistics.rms()
    }

    /// Measures the next core points.
    pub fn measure(&mut self, core: Points<'_>) -> Result<Vec<Measured>, Error> {
        let mut rows = self.heaps.measure(core, |new| self.m3c2.measure(new))?;
        let mut normals = Vec::from_iter(rows.iter().map(|row| row.normal));
        if let Some(sides) = &self.sides {
            sides.turn(&mut normals, core)?;
        }
        self.facing.turn_next(&mut normals, core);
        rows.iter_mut().zip(normals).for_each(|(row, normal)| row.face(normal));

        let index_options = self.m3c2.epochs[0].options();
        let summary = &mut self.summary;
        for (row, found) in rows.iter().enumerate() {
            summary.farther += u64::from(found.is_farther);
            match found.distance.is_nan() {
                false => summary.significant += u64::from(found.is_significant()),
                true if !core.at(row).is_finite() => summary.skipped += 1,
                true if found.normal[0].is_nan() => summary.degenerate += 1,
                true => summary.beyond += 1,
            }
        }
        if let (Orientation::Axis(axis), true) =
            (self.facing.orientation, self.facing.scanners.is_empty())
        {
            let axis = Vec3::from(axis).unit_or_zero();
            let is_sideways = |row: &&Measured| {
                !row.distance.is_nan() && axis.dot(row.normal.into()).abs() < SIDEWAYS_COSINE
            };
            self.sideways += rows.iter().filter(is_sideways).count() as u64;
        }
        let (distances, levels): (Vec<_>, Vec<_>) =
            rows.iter().map(|row| (row.distance, row.level_of_detection)).unzip();
        summary.statistics.add_for_job(&distances, index_options)?;
        summary.level_of_detection.add_for_job(&levels, index_options)?;
        self.sample.iter_mut().for_each(|sample| sample.add(core, &distances));
        Ok(rows)
    }

    /// It is an error if no core point could be measured.
    pub fn finish(
        self,
        device: Device,
        unit: Option<Unit>,
    ) -> Result<(ChangeReport, Option<HtmlReport>), Error> {
        let mut summary = ChangeReport { device, unit, ..self.summary };
        let ChangeReport { degenerate, beyond, cylinder_radius, max_distance, .. } = summary;
        let count = summary.statistics.count();
        let radius = summary.normal_radius.iter().copied().fold(0.0, f64::max);
        let cause = match beyond >= degenerate {
            true if beyond == 0 => "none is finite".into(),
            true => format!(
                "the epochs do not overlap within a cylinder of radius {cylinder_radius} that \
                 reaches {max_distance} to either side; check that they are aligned, or give a \
                 larger max distance"
            ),
            false => format!("the first epoch has too few points for a normal within {radius}"),
        };
        if count == 0 {
            return Err(Error::Unfit(format!("no core point could be measured: {cause}")));
        }
        let all = count + beyond + degenerate;
        let or_else = match self.options.max_distance {
            Some(reach) => format!(", or the change exceeds the max distance of {reach}"),
            None => String::new(),
        };
        summary.warnings.extend((100 * beyond > all).then(|| format!(
            "{} of the core points have no point of one epoch in their cylinder: the epochs do not \
             overlap there{or_else}",
            numbers::share(beyond, all)
        )));
        summary.warnings.extend((10 * degenerate > all).then(|| {
            format!(
                "{} of the core points have too few points for a normal within {radius}",
                numbers::share(degenerate, all)
            )
        }));
        summary.warnings.extend((5 * self.sideways > count).then(|| format!(
            "{} of the normals are nearly square to the axis, as on a wall, so the sign of their \
             change is arbitrary; give a viewpoint or another axis",
            numbers::share(self.sideways, count)
        )));
        let report = self.sample.map(|sample| {
            page::of(&summary, self.options, !self.facing.scanners.is_empty(), sample)
        });
        Ok((summary, report))
    }
}
