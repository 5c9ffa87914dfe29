//! An epoch as heights over the map, be it a cloud, a mesh or a raster.

use super::facets::Facets;
use super::grid::Rect;
use super::lattice::Lattice;
use super::pixels::Pixels;
use super::scatter::Probe;
use super::tin::triangulate;
use super::voxels::{MAX_POINTS, Voxels};
use crate::base::{Bounds, Error, Vec3};
use crate::device::Device;
use crate::files::{Stretch, Transform};
use crate::index::Reference;
use crate::pipeline::{Frame, Input, Pipeline};

/// What a surface has at one place.
#[derive(Clone, Copy)]
pub struct Sample {
    /// NaN where there is no surface.
    pub height: f64,
    /// The distance between the measurements around the place. It is zero for a design.
    pub spacing: f32,
    /// How far curvature may have put the height off, with a sign, so that noise averages out of it.
    pub curvature_error: f32,
    /// How far a step between two rows of a regular scan may have put it off.
    pub step_error: f32,
    /// The root of the greatest variance that a cloud's roughness gives a volume, for each unit of area.
    pub roughness: f32,
    /// The height of the outliers that were removed around the place.
    pub clutter: f32,
}

impl Sample {
    pub const NONE: Self = Self {
        height: f64::NAN,
        spacing: 0.0,
        curvature_error: 0.0,
        step_error: 0.0,
        roughness: 0.0,
        clutter: 0.0,
    };
}

/// Gives the samples of a lattice's band, row by row.
pub type Sampler<'a> = Box<dyn Fn(usize) -> Vec<Sample> + Sync + 'a>;

pub enum Surface {
    Facets(Facets),
    Pixels(Pixels),
}

/// What reading an epoch has found out, besides its surface.
pub struct Reading {
    pub frame: Frame,
    /// The points that are withheld or not finite.
    pub skipped: u64,
    /// The points that stand far above or below their surroundings.
    pub outliers: u64,
    /// Whether it had so many points that some were merged.
    pub is_merged: bool,
    pub probes: Vec<Probe>,
}

impl Surface {
    /// Streams a cloud, leaving out what is beyond `crop`. No points are merged over more than `cell`.
    pub fn of_cloud(
        pipeline: &mut Pipeline,
        input: &Input<'_>,
        crop: Option<Rect>,
        cell: Option<f64>,
        transform: Option<&Transform>,
    ) -> Result<(Self, Reading), Error> {
        let mut source = pipeline.source(input)?;
        // The pipeline moves only the points of a file.
        let transform = transform.filter(|_| source.known_len().is_some());
        let mut voxels = Voxels::new(MAX_POINTS, cell);
        let mut skipped = 0;
        pipeline.stream(&mut source, None, |stream| {
            stream.each(|points| {
                for point in (0..points.len()).map(|row| points.at(row).to_array()) {
                    let point = Vec3::from(moved(point, input.stretch(), transform));
                    if !point.is_finite() {
                        skipped += 1;
                    } else if crop.is_none_or(|crop| crop.contains([point.x, point.y])) {
                        voxels.add(point.to_array());
                    }
                }
                Ok((Vec::new(), Device::Cpu))
            })
        })?;
        let is_merged = voxels.has_merged();
        let threads = pipeline.threads();
        let (facets, outliers) = threads.run(|| triangulate(voxels.into_points()))?;
        let surface = Self::Facets(facets);
        let frame = Frame { bounds: surface.bounds(), ..source.frame() };
        let probes = threads.run(|| surface.probes())?;
        Ok((surface, Reading { frame, skipped, outliers, is_merged, probes }))
    }

    /// Reads a mesh or a raster. A raster that is moved is the mesh of its cells' centres.
    pub fn of_model(
        pipeline: &mut Pipeline,
        input: &Input<'_>,
        transform: Option<&Transform>,
    ) -> Result<(Self, Reading), Error> {
        let raster = if transform.is_none() { pipeline.raster(input)? } else { None };
        let surface = if let Some((raster, frame)) = raster {
            Self::Pixels(Pixels::new(raster, frame.bounds))
        } else {
            let (index, _) = pipeline.index(input)?;
            let Reference::Mesh(mesh) = index.reference() else {
                return Err(input.refuse("it has no faces".into()));
            };
            let mut vertices = mesh.vertices();
            vertices.iter_mut().for_each(|own| *own = moved(*own, input.stretch(), transform));
            Self::Facets(Facets::of_mesh(vertices, mesh.faces().into()))
        };
        let frame = input.frame(surface.bounds());
        let probes = pipeline.threads().run(|| surface.probes())?;
        Ok((surface, Reading { frame, skipped: 0, outliers: 0, is_merged: false, probes }))
    }

    pub fn bounds(&self) -> Bounds {
        match self {
            Self::Facets(facets) => facets.bounds,
            Self::Pixels(pixels) => pixels.bounds,
        }
    }

    pub fn rect(&self) -> Rect {
        self.bounds().into()
    }

    /// The mean distance between its measurements, or `None` for a design, which is exact.
    pub fn spacing(&self) -> Option<f64> {
        match self {
            Self::Facets(facets) => facets.spacing,
            Self::Pixels(pixels) => Some(pixels.spacing()),
        }
    }

    /// Whether its heights count as they are, noise and all.
    pub fn is_exact(&self) -> bool {
        matches!(self, Self::Facets(facets) if facets.is_exact)
    }

    /// Call it on a pool.
    pub fn probes(&self) -> Vec<Probe> {
        match self {
            Self::Facets(facets) => facets.probes(),
            Self::Pixels(pixels) => pixels.probes(),
        }
    }

    /// In plan, or more than that.
    pub fn area(&self) -> f64 {
        match self {
            Self::Facets(facets) => facets.area,
            Self::Pixels(_) => self.rect().area(),
        }
    }

    /// Visits the rectangle around each face or cell.
    pub fn for_each_piece(&self, visit: impl FnMut(Rect)) {
        match self {
            Self::Facets(facets) => facets.rects().for_each(visit),
            Self::Pixels(pixels) => pixels.rects().for_each(visit),
        }
    }

    pub fn sampler<'a>(&'a self, lattice: &'a Lattice) -> Sampler<'a> {
        match self {
            Self::Facets(facets) => facets.sampler(lattice),
            Self::Pixels(pixels) => Box::new(|band| {
                let places = lattice.band(band).flat_map(|row| lattice.places(row));
                places.map(|place| pixels.sample(place)).collect()
            }),
        }
    }
}

/// Moves a point that is in the unit of measuring by a transform of its stored coordinates.
fn moved(point: [f64; 3], stretch: Stretch, transform: Option<&Transform>) -> [f64; 3] {
    transform.map_or(point, |transform| stretch.apply(transform.apply(stretch.undo(point))))
}

impl From<Bounds> for Rect {
    fn from(Bounds { min, max }: Bounds) -> Self {
        let [min, max] = [min, max].map(|Vec3 { x, y, .. }| [x, y]);
        Self { min, max }
    }
}
