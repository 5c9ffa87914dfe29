//! Judges a fit, and says what the user should know of it.

use nearfield_core::geometry::{Motion, Vec3};

use super::icp::CUTOFF_IN_MEDIANS;
use super::likeness::Likeness;
use super::sample::Centred;
use super::stages::Fitted;
use super::{AlignOptions, Alignment, FreeMotion};
use crate::base::{Error, median};
use crate::device::Device;
use crate::index::{CloudIndex, NormalOptions, Orientation, Queries, Reference};
use crate::statistics::Statistics;

/// The points of each cloud that show its roughness.
const ROUGHNESS_SAMPLES: usize = 1 << 16;

pub fn conclude(
    Fitted { outcome, distances, free, is_ambiguous, likeness, extent }: Fitted,
    cloud: &Centred,
    reference: Reference<'_>,
    options: &AlignOptions,
) -> Result<Alignment, Error> {
    let has_shape = likeness != Likeness::None;
    let device = reference.device();
    let mut warnings = Vec::new();
    let mut inliers = Statistics::default();
    inliers.add(&distances);
    let medians = outcome.noise.map(|limit| limit / CUTOFF_IN_MEDIANS);
    let small = 0.01 * extent;
    let is_large = [medians[0] > small, medians[1] > 3.0 * small];
    let is_poor = is_large.contains(&true) && {
        let fair = explained(cloud, reference)?;
        // Noise of a tenth of the size leaves no shape, and so excuses nothing.
        medians[0] > 10.0 * small || (0..2).any(|i| is_large[i] && medians[i] > fair[i])
    };
    if is_poor {
        let distance = medians[1];
        warnings.push(format!(
            "no pose was found that fits: the median distance is {distance:.2e}, far above a \
             scan's noise; the two may not overlap, or differ in shape or unit"
        ));
    } else if !has_shape {
        warnings.push(
            "no pose was found that fits: at the best, much of the cloud runs through the reference \
             or on past its edges; the two may differ in shape or unit"
                .into(),
        );
    } else if !outcome.converged {
        warnings.push(format!("the alignment did not converge in {} iterations", outcome.steps));
    }
    let is_poor = is_poor || !has_shape;
    if 4 * distances.len() < cloud.points.len() {
        let percent = 100.0 * distances.len() as f64 / cloud.points.len() as f64;
        warnings.push(format!(
            "only {percent:.1}% of the points lie on the reference; check the result"
        ));
    }
    if !free.is_empty() {
        let motions: Vec<_> = free.iter().map(FreeMotion::to_string).collect();
        warnings.push(format!(
            "the shape leaves these motions free, or nearly so: {}",
            motions.join(", ")
        ));
    } else if is_ambiguous && options.transform.is_none() && !is_poor {
        warnings.push("another pose fits as well: the shape may be symmetric, so that a start must choose, or \
             the two may not belong together".into());
    }
    let motion = outcome.pose.after(&Motion::shifting(-cloud.centre));
    Ok(Alignment {
        transform: options.transform.clone().unwrap_or_default().followed_by(&motion),
        unit: None,
        tessellation: None,
        rms: inliers.rms(),
        converged: outcome.converged && !is_poor,
        count: cloud.points.len() as u64,
        inliers: inliers.count(),
        inlier_distance: outcome.noise[1],
        iterations: outcome.steps,
        free,
        is_close: likeness == Likeness::Close,
        device,
        warnings,
    })
}

/// The residual and the distance that noise and coarse sampling explain. The first is how far a
/// point usually lies from the tangent plane at its neighbour, in the rougher of the clouds. The
/// second adds the gaps between a reference's points.
fn explained(cloud: &Centred, reference: Reference<'_>) -> Result<[f64; 2], Error> {
    let theirs = if let Reference::Cloud(_) = reference {
        reference.sample(ROUGHNESS_SAMPLES)?
    } else {
        Vec::new()
    };
    let mut roughness = 0.0f64;
    let mut spacing = 0.0;
    for points in [&cloud.points[..cloud.points.len().min(ROUGHNESS_SAMPLES)], &theirs] {
        let index = CloudIndex::with_options(
            Vec3::as_rows(points),
            reference.options().device(Device::Cpu),
        )?;
        let normals =
            index.normals(Queries::OWN, NormalOptions::default().orientation(Orientation::UP))?;
        // The eighth, as the nearest of a noisy point tends to share its error.
        let neighbors = index.nearest(Queries::OWN_EXCLUDING_SELF, 8, None)?;
        let heights = neighbors.index.chunks(8).zip(points).zip(normals).filter_map(
            |((row, &point), normal)| {
                Some(Vec3::from(normal).dot(*points.get(row[7] as usize)? - point).abs())
            },
        );
        roughness = roughness.max(median(heights).unwrap_or(0.0));
        spacing = median(neighbors.distance.chunks(8).map(|row| row[7])).unwrap_or(0.0);
    }
    Ok([3.0 * roughness, 3.0 * roughness + spacing])
}
