//! Draws a cloud as splats that close into a surface: balls of one radius, each with a PCA normal.

use std::f64::consts::PI;
use std::sync::{Arc, OnceLock};

use nearfield_core::picture::View;
use nearfield_core::picture::splat::BallSize;
use nearfield_core::runtime::cancel::polled;
use nearfield_core::runtime::progress::MAX_DEVICES;

use super::RenderOptions;
use crate::base::random::scrambled;
use crate::base::{Error, Points, Vec3, ensure, median, memory};
use crate::device::capabilities::Splats;
use crate::device::{Device, IndexOptions};
use crate::index::cloud::{CloudIndex, check_len};
use crate::index::{NormalOptions, Orientation};

/// A larger cloud is thinned to about this many points, which is as fine as a picture is.
const MAX_SAMPLE_POINTS: usize = 1 << 20;
/// About this many points measure the density.
const DENSITY_PROBES: usize = 10_000;
const DENSITY_NEIGHBORS: usize = 8;
/// Half a cell's diagonal, 0.71, would close a square grid. Scans are less even.
const RADIUS_IN_SPACINGS: f64 = 0.8;
/// How much of a ball's own roundness shows beside the normal of its surface.
const ROUNDNESS: f64 = 0.35;

pub struct Balls {
    pub points: Arc<Vec<[f64; 3]>>,
    /// For the cloud's median density. It is infinite if no points are apart.
    pub radius: f64,
    /// Scaled to a length of 127, or zero where the neighbours determine no plane.
    normals: Vec<[i8; 3]>,
    /// The points on each device that has drawn them.
    splats: [OnceLock<Splats>; MAX_DEVICES],
}

impl Balls {
    pub fn new(points: Arc<Vec<[f64; 3]>>, options: IndexOptions) -> Result<Self, Error> {
        let len = check_len(points.len())?;
        let finite =
            || polled(points.iter().copied()).filter(|&point| Vec3::from(point).is_finite());
        let share = (MAX_SAMPLE_POINTS as f64 / finite().count() as f64).min(1.0);
        let bytes = 3 * len + 2 * size_of::<Vec3>() * len.min(MAX_SAMPLE_POINTS);
        memory::admit(bytes as u128, format_args!("the normals of {len} points"), "draw fewer")?;
        let kept = finite().zip(0..).filter(|&(_, index)| is_kept(index, share));
        let sample: Vec<_> = kept.map(|(point, _)| point).collect();
        ensure!(!sample.is_empty(), "the cloud has no finite point to draw");
        let device = if options.device == Device::Brute { Device::Cpu } else { options.device };
        let index = CloudIndex::with_options(&sample, options.device(device))?;

        let mut normals = Vec::with_capacity(len);
        for part in points.chunks(MAX_SAMPLE_POINTS) {
            let found =
                index.normals(part, NormalOptions::default().orientation(Orientation::UP))?;
            // NaN casts to zero.
            normals.extend(found.iter().map(|normal| normal.map(|x| (127.0 * x).round() as i8)));
        }
        let radius = RADIUS_IN_SPACINGS * spacing(&index, &sample)? * share.sqrt();
        Ok(Self { points, radius, normals, splats: Default::default() })
    }

    /// The key of the ball in front at each pixel, and the device that found them. `auto` stays on
    /// the CPU, where drawing a point costs about as much as copying it to a GPU.
    pub fn nearest(
        &self,
        size: BallSize,
        view: &View,
        options: &RenderOptions,
    ) -> Result<(Vec<u64>, Device), Error> {
        let options = options.index_options;
        let slot = &self.splats[options.device as usize];
        let draw = match slot.get() {
            Some(draw) => draw,
            None => {
                let draw = options.device.backend()?.splats(&self.points, options.pool())?;
                slot.get_or_init(|| draw)
            }
        };
        let is_host = matches!(options.device, Device::Auto | Device::Brute);
        Ok((draw(view, size, options.pool())?, if is_host { Device::Cpu } else { options.device }))
    }

    /// The shading normal where a ray along `sight` hits a ball whose normal there is `own`.
    pub fn normal(&self, index: u32, own: Vec3, sight: Vec3) -> Vec3 {
        let surface = Vec3::from(self.normals[index as usize].map(f64::from)) / 127.0;
        let surface = if surface.dot(sight) > 0.0 { -surface } else { surface };
        (surface + own * ROUNDNESS).unit_or_zero()
    }
}

/// Subsamples by a hash, as a stride would alias with the lines of a scan.
fn is_kept(index: u64, share: f64) -> bool {
    scrambled(index) <= (share * u64::MAX as f64) as u64
}

/// The step of a square grid with the median density of these points.
fn spacing(index: &CloudIndex, points: &[[f64; 3]]) -> Result<f64, Error> {
    let probes = Points::from(points).sample(DENSITY_PROBES);
    let k = DENSITY_NEIGHBORS.min(points.len() - 1);
    // Each probe finds itself first.
    let nearest = index.nearest(Vec3::as_rows(&probes), k + 1, None)?;
    let radii = nearest.distance.chunks(k + 1).map(|row| row[k]).filter(|&radius| radius > 0.0);
    Ok(median(radii).map_or(f64::INFINITY, |radius| radius * (PI / k as f64).sqrt()))
}
