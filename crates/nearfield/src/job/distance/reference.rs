//! What a distance job measures against.

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_io::Kind;

use super::DistanceJob;
use super::fields::Details;
use crate::job::files::{IndexedCloud, open_second};
use crate::job::mismatch::Frame;
use crate::job::pace::Pace;
use crate::{Device, Error, MeshIndex, Sign};

pub enum Reference {
    Mesh(Box<IndexedMesh>),
    Cloud(Box<IndexedCloud>),
}

pub struct IndexedMesh {
    pub index: MeshIndex,
    frame: Frame,
    warnings: Vec<String>,
}

impl Reference {
    pub fn load(job: &DistanceJob, kind: Kind, pace: &mut Pace<'_>) -> Result<Self, Error> {
        let (path, options) = (&job.reference, job.index_options);
        if kind == Kind::Mesh {
            let mesh = nearfield_io::read_mesh(path)?;
            let index = MeshIndex::with_options(&mesh.vertices, &mesh.faces, options);
            let index = index.map_err(|error| error.in_file(path))?;
            let bounds =
                Bounds::around([index.description().min, index.description().max].map(Vec3::from));
            let frame = Frame { path: path.clone(), crs: mesh.crs, bounds };
            return Ok(Self::Mesh(IndexedMesh { index, frame, warnings: mesh.warnings }.into()));
        }
        let cloud = IndexedCloud::load(open_second(path, options)?, options, pace)?;
        if cloud.finite == 0 {
            return Err(Error::input(path, "the reference has no face and no finite point"));
        }
        Ok(Self::Cloud(cloud.into()))
    }

    /// Where it lies, and the warnings of its file.
    pub fn file(&self) -> (&Frame, &[String]) {
        match self {
            Self::Mesh(mesh) => (&mesh.frame, &mesh.warnings),
            Self::Cloud(cloud) => (&cloud.frame, &cloud.warnings),
        }
    }

    /// The distances, and the details if the job writes any.
    pub fn measure(
        &self,
        job: &DistanceJob,
        points: &[[f64; 3]],
    ) -> Result<(Vec<f64>, Details), Error> {
        let plain = job.extras.is_empty() || job.output.is_none();
        let (mut distances, details) = match self {
            Self::Mesh(mesh) if plain => {
                (mesh.index.distance(points, job.distance_options)?, Details::default())
            }
            Self::Mesh(mesh) => {
                let found = mesh.index.closest(points, job.distance_options)?;
                (found.distance, Details { closest: found.point, element: found.face })
            }
            Self::Cloud(cloud) if plain => {
                (cloud.index.distance(points, job.cloud_options())?, Details::default())
            }
            Self::Cloud(cloud) => {
                let found =
                    cloud.index.map_targets(points.into(), job.cloud_options(), |target| {
                        (target.distance, target.point, target.index)
                    })?;
                let (distances, closest, element) = found.into_iter().collect();
                (distances, Details { closest, element })
            }
        };
        if job.flip && job.distance_options.sign != Sign::None {
            // Zero stays positive, and NaN keeps its bits.
            distances.iter_mut().filter(|distance| distance.abs() > 0.0).for_each(|d| *d = -*d);
        }
        Ok((distances, details))
    }

    /// The device that answered the latest query.
    pub fn device(&self) -> Device {
        match self {
            Self::Mesh(mesh) => mesh.index.device(),
            Self::Cloud(cloud) => cloud.index.device(),
        }
    }
}
