//! Seeded samples for training: near a field's surface, and through a box.

use std::path::Path;

use nearfield_core::backend::NeighborBackend;
use nearfield_core::field::mls::MlsField;
use nearfield_core::geometry::{Bounds, Triangle, Vec3};
use nearfield_core::runtime::parallel::*;
use nearfield_io::{GridContents, GridWriter};

use super::{Descriptor, Region, Resolution, Sampler, SurfaceOptions, check_region};
use crate::base::random::Rng;
use crate::base::{Error, ensure, memory, options, progress};

/// The grid for marching cubes, if a field has no mesh or cloud of its own to sample.
const SURFACE_RESOLUTION: Resolution = Resolution::Longest(192);
/// The default spread, as a share of the box's diagonal.
const DEFAULT_SPREAD: f64 = 0.005;

options! {
    /// How training samples are drawn.
    #[derive(Copy, PartialEq)]
    pub struct SampleOptions {
        /// The share that lies near the surface. The rest is uniform in the box.
        near: f64 = 0.9,
        /// The standard deviation of their offsets from the surface, on each axis. If unset: 0.5%
        /// of the box's diagonal.
        spread: Option<f64> = None,
        /// The same seed gives the same samples on every machine and device.
        seed: u64 = 0,
    }
}

impl SampleOptions {
    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(self) -> Result<Self, Error> {
        ensure!((0.0..=1.0).contains(&self.near), "near must be from 0 to 1, not {}", self.near);
        let spread = self.spread.unwrap_or(0.0);
        let fits = (0.0..f64::INFINITY).contains(&spread);
        ensure!(fits, "spread must be finite and not negative, not {spread}");
        Ok(self)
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
        let SampleOptions { near, spread, seed } = options.check()?;
        let size = Bounds::from(check_region(region)?).size();
        memory::admit(32 * count as u128, format_args!("{count} samples"), "choose fewer")?;
        let near = (near * count as f64).round() as usize;
        let spread = spread.unwrap_or(DEFAULT_SPREAD * size.length());
        self.observed(|| {
            let surface = match near {
                0 => SurfaceSampler::Points(Vec::new()),
                _ => self.surface_sampler(region)?,
            };
            if near > 0 && surface.is_empty() {
                let cause = "no part of the surface lies in the box, so no sample can lie near it";
                return Err(Error::Argument(cause.into()));
            }
            let draw = |sample: usize| {
                let draws = &mut Rng::new(seed, sample);
                if sample < near {
                    let on_surface = surface.draw(draws);
                    let noise = Vec3::from([(); 3].map(|()| draws.normal()));
                    return (on_surface + noise * spread).to_array();
                }
                [0, 1, 2].map(|axis| region.min[axis] + draws.uniform() * size.to_array()[axis])
            };
            let points: Vec<_> =
                self.threads().run(|| (0..count).into_par_iter().map(draw).collect())?;
            Ok(Samples { values: self.values(&points)?, points, near, seed })
        })
    }

    fn surface_sampler(&self, region: Region) -> Result<SurfaceSampler, Error> {
        let surface = match self.field().descriptor() {
            Descriptor::Distance(field) | Descriptor::Mls(MlsField { distance: field, .. }) => {
                &field.surface
            }
            Descriptor::Winding(field) => &field.surface,
            Descriptor::Cloud(field) => {
                return Ok(SurfaceSampler::points(field.cloud.points()?, region));
            }
            _ => {
                let layout = SURFACE_RESOLUTION.over(region)?;
                let options = SurfaceOptions::default().cap(false);
                let mesh = progress::uncounted(|| self.surface(layout, options))?;
                let corners = |face: &[u32; 3]| face.map(|at| mesh.vertices[at as usize].into());
                return Ok(SurfaceSampler::faces(mesh.faces.iter().map(corners), region));
            }
        };
        Ok(SurfaceSampler::faces(surface.triangles.iter().map(|face| face.corners), region))
    }
}

/// Draws random points from the part of a surface that lies within a box.
enum SurfaceSampler {
    /// Triangles with their cumulative area.
    Faces(Vec<([Vec3; 3], f64)>),
    Points(Vec<Vec3>),
}

impl SurfaceSampler {
    fn faces(triangles: impl Iterator<Item = [Vec3; 3]>, region: Region) -> Self {
        let mut faces = Vec::new();
        let mut area = 0.0;
        for polygon in triangles.map(|corners| clipped(corners, region)) {
            for edge in polygon.windows(2).skip(1) {
                let corners = [polygon[0], edge[0], edge[1]];
                area += Triangle::new(corners).area();
                faces.push((corners, area));
            }
        }
        Self::Faces(faces)
    }

    fn points(mut points: Vec<Vec3>, Region { min, max }: Region) -> Self {
        points.retain(|point| (0..3).all(|i| (min[i]..=max[i]).contains(&point.to_array()[i])));
        Self::Points(points)
    }

    fn is_empty(&self) -> bool {
        match self {
            Self::Faces(faces) => faces.is_empty(),
            Self::Points(points) => points.is_empty(),
        }
    }

    /// One point, uniform by area or among the points. The sampler must not be empty.
    fn draw(&self, draws: &mut Rng) -> Vec3 {
        match self {
            Self::Points(points) => points[(draws.uniform() * points.len() as f64) as usize],
            Self::Faces(faces) => {
                let last = faces.len() - 1;
                let share = draws.uniform();
                let [a, b, c] =
                    faces[faces[..last].partition_point(|face| face.1 <= share * faces[last].1)].0;
                let (out, aside) = (draws.uniform().sqrt(), draws.uniform());
                a + ((b - a) + (c - b) * aside) * out
            }
        }
    }
}

/// The corners of the part of a triangle that lies within a box, by Sutherland-Hodgman.
fn clipped(corners: [Vec3; 3], region: Region) -> Vec<Vec3> {
    let mut polygon = corners.to_vec();
    for axis in 0..3 {
        for (plane, inwards) in [(region.min[axis], 1.0), (region.max[axis], -1.0)] {
            let depth = |point: Vec3| (point.to_array()[axis] - plane) * inwards;
            if polygon.iter().all(|&corner| depth(corner) >= 0.0) {
                continue;
            }
            let whole = std::mem::take(&mut polygon);
            for (&from, &to) in whole.iter().zip(whole.iter().cycle().skip(1)) {
                let (start, end) = (depth(from), depth(to));
                polygon.extend((start >= 0.0).then_some(from));
                if (start < 0.0) != (end < 0.0) {
                    polygon.push(from + (to - from) * (start / (start - end)));
                }
            }
        }
    }
    polygon
}
