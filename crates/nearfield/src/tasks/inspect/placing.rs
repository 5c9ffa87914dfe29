//! Lays a scan on its model, in whichever usual unit it fits.

use nearfield_core::geometry::Motion;

use super::{InspectOptions, Scan};
use crate::base::sample::Reservoir;
use crate::base::{Error, Vec3, memory};
use crate::files::Transform;
use crate::index::{DistanceOptions, MeshIndex};
use crate::pipeline::mismatch::UNITS;
use crate::scan::surfels::Spread;
use crate::scan::voxels::{occupied, scattered};
use crate::scan::{Hint, tables};
use crate::statistics::Tolerance;
use crate::tasks::align::{self, AlignOptions, Alignment};

/// The points that are aligned, most of which may be a table's.
const SAMPLES: usize = 400_000;
const PROBES: usize = 1 << 14;
/// Another unit is tried if it makes the scan the model's size, to within this factor.
const SIZE_SLACK: f64 = 2.5;
const MAX_OTHER_UNITS: usize = 4;
/// These ratios are too near to others for sizes to tell them apart, but a fit does.
const CLOSE_UNITS: [(f64, &str); 2] = [(12.0, "inches and feet"), (30.48, "centimetres and feet")];
/// The voxels into which the model's area falls, to see how much of it a scan lies on.
const CELLS_IN_PLACE: f64 = 400.0;

pub struct Placed {
    /// The scale and then the motion.
    transform: Transform,
    pub scale: f64,
    pub alignment: Option<Alignment>,
}

impl Placed {
    pub fn warnings(&self) -> Vec<String> {
        let is_its = |ratio: f64| ratio == self.scale || 1.0 / ratio == self.scale;
        let scaled =
            UNITS.into_iter().chain(CLOSE_UNITS).find(|units| is_its(units.0)).map(|(_, units)| {
                let scale = self.scale as f32;
                format!("the scan was multiplied by {scale} to fit the model, as between {units}")
            });
        scaled
            .into_iter()
            .chain(self.alignment.iter().flat_map(|own| own.warnings.clone()))
            .collect()
    }

    /// The transform. A robust fit lays a part that is a little large or small on one of two
    /// opposite faces, and leaves the whole difference to the other. If least squares share it out
    /// so that all is within the tolerance, their pose is taken. It is not for a bend, whose
    /// deviations they would scatter to both sides.
    pub fn centred(
        &self,
        scan: &Scan,
        mesh: &MeshIndex,
        tolerance: Tolerance,
    ) -> Result<Transform, Error> {
        let Some(alignment) = &self.alignment else { return Ok(self.transform.clone()) };
        let reach = 3.0 * tolerance.half_width();
        let deviations = |points: &[Vec3], motion: &Motion| {
            let moved: Vec<Vec3> = points.iter().map(|&point| motion.apply(point)).collect();
            mesh.distance(Vec3::as_rows(&moved), DistanceOptions::default().max_distance(reach))
        };
        let moved = |point: Vec3| Vec3::from(self.transform.apply(point.to_array()));
        let some: Vec<Vec3> = scattered(&scan.points, 4 * PROBES).into_iter().map(moved).collect();
        let near =
            some.iter().zip(deviations(&some, &Motion::IDENTITY)?).filter(|row| !row.1.is_nan());
        let (points, before): (Vec<Vec3>, Vec<f64>) = near.unzip();
        let out = |all: &[f64]| all.iter().filter(|&&own| !tolerance.contains(1.1 * own)).count();
        if alignment.inlier_distance >= reach || 100 * out(&before) <= points.len() {
            return Ok(self.transform.clone());
        }
        let motion = align::least_squares(&points, mesh, reach)?;
        let after = deviations(&points, &motion)?;
        let notable = || after.iter().filter(|own| own.abs() > 0.3 * tolerance.half_width());
        let is_of_size =
            notable().sum::<f64>().abs() > 0.6 * notable().map(|own| own.abs()).sum::<f64>();
        let is_better = is_of_size && 4 * out(&after) < out(&before);
        Ok(self.transform.followed_by(if is_better { &motion } else { &Motion::IDENTITY }))
    }
}

fn other_scales() -> impl Iterator<Item = f64> {
    UNITS.into_iter().chain(CLOSE_UNITS).flat_map(|(ratio, _)| [ratio, 1.0 / ratio])
}

pub fn place(scan: &Scan, mesh: &MeshIndex, options: &InspectOptions) -> Result<Placed, Error> {
    let mut picks = Reservoir::new(SAMPLES);
    picks.add_with(scan.points.iter().copied(), |row| scan.hints[row]);
    let sample = picks.into_pairs();
    let probes: Vec<Vec3> = scattered(&sample, PROBES).into_iter().map(|own| own.0).collect();
    if !options.align {
        let scale = if options.transform.is_some() { 1.0 } else { scale_in_place(&probes, mesh)? };
        return Ok(Placed { transform: Transform::scaling(scale), scale, alignment: None });
    }
    let start = options.transform.as_ref().map(|_| Transform::default());
    let attempt = |scale: f64| {
        memory::require_for(sample.len(), size_of::<(Vec3, Hint)>(), "samples");
        let scaled: Vec<(Vec3, Hint)> =
            sample.iter().map(|&(at, hint)| (at * scale, hint)).collect();
        let found =
            align::fit(scaled, mesh.into(), &AlignOptions::default().transform(start.clone()))?;
        if !found.converged {
            let cause = found.warnings.first().map_or("", String::as_str);
            return Err(Error::Unfit(format!(
                "the scan cannot be aligned with the model, as {cause}"
            )));
        }
        let transform = Transform::scaling(scale).then(&found.transform);
        Ok(Placed { transform, scale, alignment: Some(found) })
    };
    if start.is_some() {
        return attempt(1.0);
    }

    let diameter = align::diameter(mesh.into())?;
    let width = tables::width(&probes);
    let is_close = |placed: &Placed| placed.alignment.as_ref().is_some_and(|found| found.is_close);
    let as_it_is = match (0.3 * diameter..100.0 * diameter).contains(&width).then(|| attempt(1.0)) {
        Some(Ok(placed)) if is_close(&placed) => return Ok(placed),
        tried => tried,
    };
    // At some scale, something of any scan fits, so another unit must leave no doubt.
    let is_sure = |own: &Placed| own.alignment.iter().all(|found| found.warnings.is_empty());
    let mut likely = None;
    for scale in likely_scales(&probes, width, diameter, mesh)? {
        match attempt(scale) {
            Ok(placed) if is_close(&placed) && is_sure(&placed) => return Ok(placed),
            Ok(placed) if is_close(&placed) => likely = likely.or(Some(placed)),
            Ok(_) | Err(Error::Unfit(_)) => {}
            Err(error) => return Err(error),
        }
    }
    likely.map(Ok).or(as_it_is).unwrap_or_else(|| attempt(1.0))
}

/// The scales that give the scan, or what stands on its table, about the model's size.
fn likely_scales(
    probes: &[Vec3],
    width: f64,
    diameter: f64,
    mesh: &MeshIndex,
) -> Result<Vec<f64>, Error> {
    let planes = tables::find(probes, 0.6 * width, mesh.options())?;
    let is_off = |point: &&Vec3| planes.iter().all(|plane| !plane.is_near(**point));
    let rest: Vec<Vec3> = probes.iter().filter(is_off).copied().collect();
    let widths = [width, if rest.len() < 16 { width } else { tables::width(&rest) }];
    let misfits = |scale: f64| widths.map(|width| (scale * width / diameter).ln().abs());
    let is_likely = |&scale: &f64| misfits(scale).iter().any(|&misfit| misfit < SIZE_SLACK.ln());
    // A table fits on any face at its own scale, so what stands on it goes first.
    let rank = |scale: f64| (misfits(scale)[0] + 0.5).min(misfits(scale)[1]);
    let mut scales: Vec<f64> = other_scales().filter(is_likely).collect();
    scales.sort_by(|&a, &b| rank(a).total_cmp(&rank(b)));
    scales.truncate(MAX_OTHER_UNITS);
    Ok(scales)
}

/// The scale at which a scan that is in the model's frame lies on the most of it. A plane fits at
/// any scale, and so tells of none.
fn scale_in_place(probes: &[Vec3], mesh: &MeshIndex) -> Result<f64, Error> {
    let cell = (mesh.outline().area / CELLS_IN_PLACE).sqrt();
    let cells_at = |scale: f64| -> Result<usize, Error> {
        let scaled: Vec<Vec3> = probes.iter().map(|&point| point * scale).collect();
        let near = DistanceOptions::default().max_distance(0.1 * cell);
        let closest = mesh.closest(Vec3::as_rows(&scaled), near)?.point.into_iter().map(Vec3::from);
        let on: Vec<Vec3> = closest.filter(|point| point.is_finite()).collect();
        let is_plane = Spread::of(&on).is_none_or(|spread| spread.thickness < 0.01 * spread.width);
        Ok(if is_plane && scale != 1.0 { 0 } else { occupied(&on, cell) })
    };
    let mut best = (1.0, (3 * cells_at(1.0)?).max((0.2 * CELLS_IN_PLACE) as usize));
    for scale in other_scales() {
        let cells = cells_at(scale)?;
        best = if cells > best.1 { (scale, cells) } else { best };
    }
    Ok(best.0)
}
