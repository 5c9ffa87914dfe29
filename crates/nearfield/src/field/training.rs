//! Seeded samples for training: near a field's surface, and through a box.

use std::path::Path;

use nearfield_core::backend::NeighborBackend;
use nearfield_core::field::Descriptor;
use nearfield_core::field::mls::MlsField;
use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_io::{GridContents, GridWriter};
use rayon::prelude::*;

use super::anchors::Anchors;
use super::{Region, Resolution, Sampler, SurfaceOptions, check_region};
use crate::base::options::setters;
use crate::base::random::Draws;
use crate::base::{Error, memory, progress};

/// Of the surface that is sampled, for a field that has no mesh or cloud of its own.
const RESOLUTION: Resolution = Resolution::Longest(192);
/// The default spread, as a share of the box's diagonal.
const SPREAD: f64 = 0.005;

/// How training samples are drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SampleOptions {
    /// The share that lies near the surface; by default 0.9. The rest is uniform in the box.
    pub near: f64,
    /// The standard deviation of those from the surface, on each axis; by default 0.5% of the box's
    /// diagonal.
    pub spread: Option<f64>,
    /// The same seed gives the same samples on every machine and device.
    pub seed: u64,
}

impl Default for SampleOptions {
    fn default() -> Self {
        Self { near: 0.9, spread: None, seed: 0 }
    }
}

impl SampleOptions {
    setters! {
        near: f64,
        spread: impl Into<Option<f64>>,
        seed: u64,
    }

    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(self) -> Result<Self, Error> {
        Err(Error::Argument(match self.spread {
            _ if !(0.0..=1.0).contains(&self.near) => {
                format!("near must be from 0 to 1, not {}", self.near)
            }
            Some(spread) if !(0.0..f64::INFINITY).contains(&spread) => {
                format!("spread must be finite and not negative, not {spread}")
            }
            _ => return Ok(self),
        }))
    }
}

/// Points with a field's values.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Samples {
    /// First those near the surface, and then those through the box.
    pub points: Vec<[f64; 3]>,
    /// The value at each.
    pub values: Vec<f64>,
    /// How many lie near the surface.
    pub near: usize,
    /// The seed that they were drawn with.
    pub seed: u64,
}

impl Samples {
    /// Writes a `.npz` file. It appears whole or not at all, and replaces one only with `overwrite`.
    pub fn write(&self, path: impl AsRef<Path>, overwrite: bool) -> Result<(), Error> {
        let writer = GridWriter::create(path.as_ref(), GridContents::Samples, overwrite)?;
        Ok(writer.samples(&self.points, &self.values, self.near, self.seed)?)
    }
}

impl Sampler {
    /// `count` points with their values. Those near the surface start within `region`, evenly over
    /// a mesh's area or a cloud's points, or over the marching-cubes surface of any other field.
    pub fn training_samples(
        &self,
        count: usize,
        region: Region,
        options: SampleOptions,
    ) -> Result<Samples, Error> {
        self.observed(|| {
            let (SampleOptions { near, spread, seed }, size) =
                (options.check()?, Bounds::from(check_region(region)?).size());
            memory::admit(32 * count as u128, format_args!("{count} samples"), "choose fewer")?;
            let (near, spread) =
                ((near * count as f64).round() as usize, spread.unwrap_or(SPREAD * size.length()));
            let anchors =
                if near > 0 { self.anchors(region)? } else { Anchors::Points(Vec::new()) };
            if near > 0 && anchors.is_empty() {
                let cause = "no part of the surface lies in the box, so no sample can lie near it";
                return Err(Error::Argument(cause.into()));
            }
            let draw = |sample: usize| {
                let draws = &mut Draws::new(seed, sample);
                if sample < near {
                    return (anchors.draw(draws)
                        + Vec3::from([(); 3].map(|()| draws.normal())) * spread)
                        .to_array();
                }
                [0, 1, 2].map(|axis| region.min[axis] + draws.uniform() * size.to_array()[axis])
            };
            let points: Vec<_> =
                self.threads().run(|| (0..count).into_par_iter().map(draw).collect())?;
            Ok(Samples { values: self.values(&points)?, points, near, seed })
        })
    }

    fn anchors(&self, region: Region) -> Result<Anchors, Error> {
        let surface = match self.field().descriptor() {
            Descriptor::Distance(field) | Descriptor::Mls(MlsField { distance: field, .. }) => {
                &field.surface
            }
            Descriptor::Winding(field) => &field.surface,
            Descriptor::Cloud(field) => return Ok(Anchors::points(field.cloud.points()?, region)),
            _ => {
                let (layout, options) =
                    (RESOLUTION.over(region)?, SurfaceOptions::default().cap(false));
                let mesh = progress::uncounted(|| self.surface(layout, options))?;
                let corners = |face: &[u32; 3]| face.map(|at| mesh.vertices[at as usize].into());
                return Ok(Anchors::faces(mesh.faces.iter().map(corners), region));
            }
        };
        Ok(Anchors::faces(surface.triangles.iter().map(|face| face.corners), region))
    }
}
