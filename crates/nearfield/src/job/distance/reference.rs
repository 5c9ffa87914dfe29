//! What a distance job measures against.

use nearfield_io::Kind;

use super::DistanceJob;
use super::fields::Details;
use crate::job::files::IndexedCloud;
use crate::job::pace::Pace;
use crate::{Device, Error, MeshIndex, Sign};

pub enum Reference {
    Mesh(Box<MeshIndex>),
    Cloud(Box<IndexedCloud>),
}

impl Reference {
    /// The index, and the warnings of its file.
    pub fn load(
        job: &DistanceJob,
        kind: Kind,
        pace: &mut Pace<'_>,
    ) -> Result<(Self, Vec<String>), Error> {
        let path = &job.reference;
        if kind == Kind::Mesh {
            let mesh = crate::read_mesh(path)?;
            let index = MeshIndex::with_options(&mesh.vertices, &mesh.faces, job.index_options);
            let index = index.map_err(|error| error.in_file(path))?;
            return Ok((Self::Mesh(index.into()), mesh.warnings));
        }
        let (cloud, warnings) = IndexedCloud::load(path, job.index_options, pace)?;
        if cloud.finite == 0 {
            return Err(Error::input(path, "the reference has no face and no finite point"));
        }
        Ok((Self::Cloud(cloud.into()), warnings))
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
                (mesh.distance(points, job.distance_options)?, Details::default())
            }
            Self::Mesh(mesh) => {
                let found = mesh.closest(points, job.distance_options)?;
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
            Self::Mesh(mesh) => mesh.device(),
            Self::Cloud(cloud) => cloud.index.device(),
        }
    }
}
