//! Lays a scan on its model, in whichever usual unit it fits.

use nearfield_core::geometry::Motion;

use super::{InspectOptions, Scan};
use crate::base::sample::Reservoir;
use crate::base::{Bounds, Error, Vec3, median};
use crate::files::Transform;
use crate::index::{DistanceOptions, MeshIndex, Reference};
use crate::pipeline::mismatch::UNITS;
use crate::scan::sides::Contact;
use crate::scan::voxels::scattered;
use crate::scan::{Hint, tables};
use crate::statistics::Tolerance;
use crate::tasks::align::{self, AlignOptions, Alignment, principal_axes};

/// The points that are aligned, most of which may be a table's.
const SAMPLES: usize = 400_000;
const PROBES: usize = 1 << 14;
/// Another unit is tried if it makes the scan the model's size, to within this factor.
const SIZE_SLACK: f64 = 2.5;
const MAX_OTHER_UNITS: usize = 3;

pub struct Placed {
    /// The scale and then the motion.
    transform: Transform,
    pub scale: f64,
    pub alignment: Option<Alignment>,
}

impl Placed {
    pub fn warnings(&self) -> Vec<String> {
        let is_its = |ratio: f64| ratio == self.scale || 1.0 / ratio == self.scale;
        let scaled = UNITS.into_iter().find(|units| is_its(units.0)).map(|(_, units)| {
            let scale = self.scale as f32;
            format!(
                "the scan fits once it is multiplied by {scale}, as between {units}, and so it was"
            )
        });
        scaled
            .into_iter()
            .chain(self.alignment.iter().flat_map(|own| own.warnings.clone()))
            .collect()
    }

    /// The transform. A robust fit lays a part that is a little large or small on one of two
    /// opposite faces, and leaves the whole difference to the other. Where both can be within the
    /// tolerance, this shares it out.
    pub fn centred(
        &self,
        scan: &Scan,
        mesh: &MeshIndex,
        tolerance: Tolerance,
    ) -> Result<Transform, Error> {
        if self.alignment.is_none() {
            return Ok(self.transform.clone());
        }
        let moved = |point: Vec3| Vec3::from(self.transform.apply(point.to_array()));
        let points: Vec<Vec3> =
            scattered(&scan.points, 4 * PROBES).into_iter().map(moved).collect();
        let near = DistanceOptions::default().max_distance(2.5 * tolerance.half_width());
        let found = mesh.nearest(Vec3::as_rows(&points).into(), near, true)?;
        let contacts = Contact::all(mesh, &points, &found)?;
        let shift_along = |axis: Vec3| {
            let [ahead, behind] = [axis, -axis].map(|way| {
                let rows =
                    contacts.iter().zip(&found.distance).filter(|row| row.0.front.dot(way) > 0.95);
                median(rows.clone().map(|row| *row.1)).filter(|_| rows.count() >= 30)
            });
            let (ahead, behind) = ahead.zip(behind)?;
            let each = 0.5 * (ahead + behind);
            let shift = (0.5 * (behind - ahead)).clamp(-each.abs(), each.abs());
            let is_needed =
                !(tolerance.contains(1.25 * ahead) && tolerance.contains(1.25 * behind));
            (is_needed && tolerance.contains(1.25 * each)).then(|| axis * shift)
        };
        let axes = principal_axes(contacts.iter().map(|contact| contact.front));
        let shift = axes.into_iter().filter_map(shift_along).fold(Vec3::ZERO, |sum, own| sum + own);
        Ok(self.transform.followed_by(&Motion::shifting(shift)))
    }
}

fn other_scales() -> impl Iterator<Item = f64> {
    UNITS.into_iter().flat_map(|(ratio, _)| [ratio, 1.0 / ratio])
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
    let mut as_it_is = (0.3 * diameter..100.0 * diameter).contains(&width).then(|| attempt(1.0));
    // A scan that is far too small fits on any flat face.
    let firmness = |placed: &Placed| {
        let firm = placed.alignment.as_ref().filter(|found| found.free.len() < 3);
        firm.map_or(0.0, |found| found.inliers as f64 / found.count as f64)
    };
    let mut best = None;
    if !matches!(&as_it_is, Some(Ok(placed)) if firmness(placed) >= 0.5) {
        for scale in likely_scales(&probes, width, diameter, mesh)? {
            let to_beat =
                best.iter().chain(as_it_is.iter().flatten()).map(firmness).fold(0.0, f64::max);
            match attempt(scale) {
                Ok(placed) if firmness(&placed) > to_beat => best = Some(placed),
                Ok(_) | Err(Error::Unfit(_)) => {}
                Err(error) => return Err(error),
            }
            if best.as_ref().is_some_and(|placed| firmness(placed) >= 0.5) {
                break;
            }
        }
    }
    best.map_or_else(|| as_it_is.take().unwrap_or_else(|| attempt(1.0)), Ok)
}

/// The scales that give the scan, or what stands on its table, about the model's size.
fn likely_scales(
    probes: &[Vec3],
    width: f64,
    diameter: f64,
    mesh: &MeshIndex,
) -> Result<Vec<f64>, Error> {
    let planes = tables::find(probes, 0.6 * width, mesh.options())?;
    let is_off = |point: &&Vec3| planes.iter().all(|plane| !plane.holds(**point));
    let rest: Vec<Vec3> = probes.iter().filter(is_off).copied().collect();
    let widths = [width, if rest.len() < 16 { width } else { tables::width(&rest) }];
    let misfit = |scale: f64| {
        widths
            .map(|width| (scale * width / diameter).ln().abs())
            .into_iter()
            .fold(f64::INFINITY, f64::min)
    };
    let mut scales: Vec<f64> =
        other_scales().filter(|&scale| misfit(scale) < SIZE_SLACK.ln()).collect();
    scales.sort_by(|&a, &b| misfit(a).total_cmp(&misfit(b)));
    scales.truncate(MAX_OTHER_UNITS);
    Ok(scales)
}

/// The scale at which a scan that is in the model's frame lies on the most of it.
fn scale_in_place(probes: &[Vec3], mesh: &MeshIndex) -> Result<f64, Error> {
    let probes = scattered(probes, 1024);
    let near = 0.01 * mesh.surface().diagonal;
    let score = |scale: f64| -> Result<f64, Error> {
        let scaled: Vec<Vec3> = probes.iter().map(|&point| point * scale).collect();
        let distances =
            Reference::Mesh(mesh).distances(Vec3::as_rows(&scaled).into(), Some(near))?;
        let on = scaled.iter().zip(distances).filter(|row| !row.1.is_nan()).map(|row| *row.0);
        let on: Vec<Vec3> = on.collect();
        let is_wide = on.len() >= 16 && Bounds::trimmed(&on, 0.05).size().length() > 20.0 * near;
        Ok(if is_wide { on.len() as f64 } else { 0.0 })
    };
    let mut best = (1.0, 4.0 * score(1.0)?);
    for scale in other_scales() {
        let own = score(scale)?;
        best = if own > best.1 { (scale, own) } else { best };
    }
    Ok(best.0)
}
