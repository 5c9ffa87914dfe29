//! Surfels for a scan of any density, with none where it has no surface.
//!
//! Each is the mean of a voxel's points. Where its neighbours are only one line of the scanner, as
//! on far ground, the voxels are doubled until other lines are among them. So they are, a few times,
//! where the noise is greater than elsewhere.

use nearfield_core::bvh::order::Order;
use nearfield_core::runtime::parallel::*;

use super::resolution::Resolution;
use super::surfels::{NEIGHBORS, PART, SURFEL_BYTES, Spread, Surfels, fit_within};
use super::voxels::{self, Voxel};
use crate::base::{Error, Vec3, memory, progress};
use crate::device::IndexOptions;
use crate::index::{CloudIndex, Queries};

/// How often the voxels are doubled.
const LEVELS: i32 = 7;
/// How often for noise. Beyond that a surfel must also be planar, or it might bridge two objects.
const NOISE_LEVELS: i32 = 2;
/// The neighbours that must lie well to the side of a surfel's own line.
const MIN_ASIDE: usize = 6;
/// A neighbourhood that is thinner than this, for its width, is a surface or a crease.
const MAX_THICKNESS: f64 = 0.45;
/// The share of a surfel's neighbours that must be so.
const MIN_SURFACE_SHARE: f64 = 0.4;
/// A surfel outside its neighbours' plane is an outlier, unless so many have it for a neighbour.
const MIN_MUTUAL: usize = 5;
/// With so many neighbours that are within a volume of points, a surfel is only on its edge.
const MAX_INNER: usize = 4;
/// What the neighbours of a part, and the rays that orient the surfels, take at most.
pub const FIXED_BYTES: u128 = 48 << 20;

pub struct Multiscale {
    pub surfels: Surfels,
    /// The points that each surfel stands for.
    pub weights: Vec<f64>,
    /// How far its neighbours lie off its plane.
    pub reliefs: Vec<f64>,
    /// The share of the surfels that are only the edge of a volume of points.
    pub backed_share: f64,
}

/// A voxel's neighbourhood. The radius is zero until it has one.
#[derive(Clone, Copy, Default)]
struct Fit {
    normal: Vec3,
    radius: f64,
    relief: f64,
    neighbors: [u32; NEIGHBORS],
    is_planar: bool,
    is_surface: bool,
    /// Whether it has neighbours both above and below its plane.
    is_stacked: bool,
}

impl Fit {
    /// `None` if the neighbours, of which the surfel is the first, are a line.
    fn new(
        near: &[Vec3],
        neighbors: [u32; NEIGHBORS],
        weights: &[f64],
        radius: f64,
        noise: f64,
    ) -> Option<Self> {
        let whole = Spread::of(near)?;
        let offsets = near.iter().map(|&point| point - near[0]);
        let is_aside =
            |offset: &Vec3| whole.major.cross(*offset).length_sq() > 0.04 * radius * radius;
        if offsets.clone().filter(is_aside).count() < MIN_ASIDE.min(near.len() / 3) {
            return None;
        }
        let (normal, is_planar) = fit_within(whole, near, noise);
        // A layer with others on both sides is a slice of a volume, unless those are the tails of noise.
        let weight = |at: usize| weights[neighbors[at] as usize];
        let is_stacked = [normal, -normal].into_iter().all(|side| {
            let is_off = |&at: &usize| side.dot(near[at] - near[0]) > 0.3 * radius;
            (0..near.len()).filter(is_off).filter(|&at| 4.0 * weight(at) >= weight(0)).count() >= 2
        });
        let is_planar = is_planar && !is_stacked;
        let relief = offsets.map(|offset| normal.dot(offset).abs()).fold(0.0, f64::max);
        let is_surface = is_planar || whole.thickness < MAX_THICKNESS * whole.width;
        Some(Self { normal, radius, relief, neighbors, is_planar, is_surface, is_stacked })
    }

    fn is_among_surfaces(&self, fits: &[Self]) -> bool {
        let surfaces = self.neighbors.iter().filter(|&&other| fits[other as usize].is_surface);
        surfaces.count() as f64 >= MIN_SURFACE_SHARE * NEIGHBORS as f64
    }
}

impl Multiscale {
    /// Of finite points. There may be no surfel.
    pub fn new(
        scan: &[Vec3],
        resolution: Resolution,
        options: IndexOptions,
    ) -> Result<Self, Error> {
        let Resolution { voxel, noise, .. } = resolution;
        let pool = options.pool();
        let voxels = pool.run(|| {
            let voxels = voxels::means(scan, voxel);
            let means: Vec<_> = voxels.iter().map(|voxel| voxel.mean.to_array()).collect();
            let order = Order::new((&means).into(), None).indices;
            order.par_iter().map(|&at| voxels[at as usize]).collect::<Vec<Voxel>>()
        })?;
        let len = voxels.len();
        let advice = "choose a larger spacing, or thin the scan";
        memory::admit(
            FIXED_BYTES + len as u128 * 3 * SURFEL_BYTES,
            format_args!("{len} normals"),
            advice,
        )?;
        let mut points: Vec<Vec3> = voxels.iter().map(|voxel| voxel.mean).collect();
        let mut weights: Vec<f64> = voxels.iter().map(|voxel| voxel.count).collect();

        let mut fits = vec![Fit::default(); len];
        // The voxel that stands for each, once it has been merged into a larger one.
        let mut heirs: Vec<u32> = (0..len as u32).collect();
        let (mut pending, mut fitted) = (heirs.clone(), Vec::new());
        let all = CloudIndex::with_options(Vec3::as_rows(&points), options)?;
        for level in 0..LEVELS {
            if level > 0 {
                let side = voxel * f64::from(1 << level);
                let firsts = voxels::firsts(&points, &pending, side);
                for (&own, first) in pending.iter().zip(firsts).filter(|(own, first)| *own != first)
                {
                    heirs[own as usize] = first;
                    let [own, first] = [own, first].map(|at| at as usize);
                    weights[first] += weights[own];
                    let share = weights[own] / weights[first];
                    points[first] = points[first] + (points[own] - points[first]) * share;
                }
                pending.retain(|&own| heirs[own as usize] == own);
                fitted = voxels::thin(&points, fitted.into_iter(), side);
            }
            let members = [&pending[..], &fitted].concat();
            let places: Vec<Vec3> = members.iter().map(|&own| points[own as usize]).collect();
            let coarse =
                (level > 0).then(|| CloudIndex::with_options(Vec3::as_rows(&places), options));
            let coarse = coarse.transpose()?;
            let index = coarse.as_ref().unwrap_or(&all);
            fit_first(index, (&places, &members), pending.len(), &weights, noise, &mut fits)?;
            let is_unfit = |&own: &u32| match &fits[own as usize] {
                fit if level > NOISE_LEVELS => !fit.is_planar,
                fit => !fit.is_surface && level < NOISE_LEVELS && !fit.is_among_surfaces(&fits),
            };
            let unfit: Vec<bool> = pool.run(|| pending.par_iter().map(is_unfit).collect())?;
            for (&own, _) in pending.iter().zip(unfit).filter(|own| own.1) {
                fits[own as usize] = Fit::default();
            }
            let is_fitted = |own: &u32| fits[*own as usize].radius > 0.0;
            fitted.extend(pending.iter().copied().filter(is_fitted));
            pending.retain(|own| !is_fitted(own));
            if pending.is_empty() {
                break;
            }
        }

        let heir = |mut own: u32| {
            while heirs[own as usize] != own {
                own = heirs[own as usize];
            }
            own as usize
        };
        let is_kept: Vec<bool> = pool.run(|| {
            (0..len).into_par_iter().map(|own| is_on_surface(own, &fits, &points, heir)).collect()
        })?;
        let kept: Vec<usize> = (0..len).filter(|&own| is_kept[own]).collect();
        let mut numbers = vec![0; len];
        kept.iter().zip(0..).for_each(|(&own, number)| numbers[own] = number);
        let renumbered = |&own: &usize| {
            let number = |other: usize| numbers[if is_kept[other] { other } else { own }];
            fits[own].neighbors.map(heir).map(number)
        };
        let neighbors = pool.run(|| kept.par_iter().map(renumbered).collect())?;
        let points: Vec<Vec3> = kept.iter().map(|&own| points[own]).collect();
        let fits = kept.iter().map(|&own| &fits[own]);
        let surfels = Surfels {
            rows: kept.iter().map(|&own| voxels[own].row).collect(),
            index: CloudIndex::with_options(Vec3::as_rows(&points), options)?,
            points,
            normals: fits.clone().map(|fit| fit.normal).collect(),
            is_planar: fits.clone().map(|fit| fit.is_planar).collect(),
            radii: fits.clone().map(|fit| fit.radius).collect(),
            neighbors,
            noise,
            max_step: 0.5 * resolution.wall,
        };
        let weights = kept.iter().map(|&own| weights[own]).collect();
        let backed_share = backed_share(&surfels, &all)?;
        Ok(Self { surfels, backed_share, weights, reliefs: fits.map(|fit| fit.relief).collect() })
    }
}

/// Fits the first `count` of an index's `places`, which are those of some `members` of the voxels.
fn fit_first(
    index: &CloudIndex,
    (places, members): (&[Vec3], &[u32]),
    count: usize,
    weights: &[f64],
    noise: f64,
    fits: &mut [Fit],
) -> Result<(), Error> {
    let options = index.options();
    for first in (0..count).step_by(PART) {
        progress::report()?;
        let rows = first..count.min(first + PART);
        let found = index.part(Queries::OWN, rows.clone()).nearest(NEIGHBORS, None)?;
        let fit = |row: usize| {
            let entries = found.row(row - first);
            let mut near = [row; NEIGHBORS];
            near.iter_mut()
                .zip(&found.index[entries.clone()])
                .for_each(|(to, &at)| *to = at as usize);
            let (neighbors, radius) = (near.map(|at| members[at]), found.distance[entries.end - 1]);
            Fit::new(&near.map(|at| places[at])[..entries.len()], neighbors, weights, radius, noise)
        };
        let each = rows.clone().into_par_iter().with_min_len(128);
        let found: Vec<_> = options.pool().run(|| each.map(fit).collect())?;
        for (&own, fit) in members[rows].iter().zip(found) {
            fits[own as usize] = fit.unwrap_or_default();
        }
    }
    Ok(())
}

/// False for an outlier, and among leaves or dust, where a neighbourhood is flat only by chance.
fn is_on_surface(
    own: usize,
    fits: &[Fit],
    points: &[Vec3],
    heir: impl Fn(u32) -> usize + Copy,
) -> bool {
    let is_mutual = |&other: &usize| {
        other != own && (points[other] - points[own]).length_sq() <= fits[other].radius.powi(2)
    };
    let mutual = fits[own].neighbors.map(heir).into_iter().filter(is_mutual);
    let (count, surfaces) =
        (mutual.clone().count(), mutual.filter(|&at| fits[at].is_surface).count());
    let is_inner = |&other: &usize| {
        let Fit { radius, is_stacked, is_surface, .. } = fits[other];
        radius == 0.0 || is_stacked && !is_surface
    };
    let inner = fits[own].neighbors.map(heir).into_iter().filter(is_inner).count();
    fits[own].radius > 0.0
        && (inner < MAX_INNER || fits[own].relief < 0.3 * fits[own].radius)
        && count >= if fits[own].is_planar { 2 } else { MIN_MUTUAL }
        && surfaces as f64 >= MIN_SURFACE_SHARE * count as f64
}

/// Behind a surface there is at most the other side of its wall, and then empty space.
fn backed_share(surfels: &Surfels, voxels: &CloudIndex) -> Result<f64, Error> {
    const DEPTHS: [f64; 6] = [0.8, 1.4, 2.0, -0.8, -1.4, -2.0];
    let chosen: Vec<usize> = (0..surfels.len()).step_by(surfels.len() / 400 + 1).collect();
    let around = |&own: &usize| {
        DEPTHS
            .map(|depth| surfels.points[own] + surfels.normals[own] * (depth * surfels.radii[own]))
    };
    let places: Vec<Vec3> = chosen.iter().flat_map(around).collect();
    let gaps = voxels.nearest(Vec3::as_rows(&places), 1, None)?.distance;
    let is_backed = |&(&own, gaps): &(&usize, &[f64])| {
        gaps.chunks(3).any(|side| side.iter().all(|&gap| gap < 0.6 * surfels.radii[own]))
    };
    let backed = chosen.iter().zip(gaps.chunks(DEPTHS.len())).filter(is_backed).count();
    Ok(backed as f64 / chosen.len().max(1) as f64)
}
