//! Streams a cloud from its file, past a mesh, into another file.

mod fields;

use std::ops::ControlFlow;
use std::path::PathBuf;

use nearfield_core::geometry::Vec3;
use nearfield_io::{Chunk, CloudReader, CloudWriter, Column};

pub use fields::Extra;

use crate::{
    Device, DistanceOptions, Error, IndexOptions, MeshDescription, MeshIndex, Sign, Statistics,
    Transform,
};

/// The points that are in memory at once.
const CHUNK: usize = 1 << 20;

/// Measures every point of a cloud file against a mesh file. Memory depends on the mesh alone.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DistanceJob {
    /// The file with the points.
    pub cloud: PathBuf,
    /// The file with the mesh.
    pub reference: PathBuf,
    /// Where to write the points with their attributes and distances. It is never an input.
    pub output: Option<PathBuf>,
    /// Whether an existing output may be replaced.
    pub overwrite: bool,
    /// What to write besides the distance.
    pub extras: Vec<Extra>,
    /// Moves the cloud before it is measured and written.
    pub transform: Option<Transform>,
    /// Whether to swap the two signs.
    pub flip: bool,
    /// The sign rule and the cut-off.
    pub distance: DistanceOptions,
    /// The device and the threads.
    pub index: IndexOptions,
}

/// How far a job has come.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// The points that are done.
    pub points: u64,
    /// The share of the cloud's file that is done, from 0 to 1.
    pub share: f64,
}

/// The outcome of a [`DistanceJob`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DistanceReport {
    /// The distances that were measured.
    pub statistics: Statistics,
    /// The points that are not finite.
    pub skipped: u64,
    /// The points beyond the cut-off.
    pub beyond: u64,
    /// The device that measured the most points.
    pub device: Device,
    /// The rule that gave the signs: never [`Sign::Auto`].
    pub sign: Sign,
    /// What the mesh is like.
    pub mesh: MeshDescription,
    /// What the user should know.
    pub warnings: Vec<String>,
}

impl DistanceJob {
    /// A job with the default settings, which writes nothing.
    pub fn new(cloud: impl Into<PathBuf>, reference: impl Into<PathBuf>) -> Self {
        Self {
            cloud: cloud.into(),
            reference: reference.into(),
            output: None,
            overwrite: false,
            extras: Vec::new(),
            transform: None,
            flip: false,
            distance: DistanceOptions::default(),
            index: IndexOptions::default(),
        }
    }

    /// Does the work. `progress` is called between chunks, and can cancel it.
    pub fn run(
        &self,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<DistanceReport, Error> {
        self.distance.check()?;
        let mut reader = CloudReader::open(&self.cloud)?;
        let mut writer = self.create_output(&reader)?;
        let index = self.load_reference()?;

        let (mut statistics, mut skipped, mut on_cuda) = (Statistics::default(), 0, 0);
        let mut done = Progress::default();
        loop {
            if progress(done).is_break() {
                return Err(Error::Cancelled);
            }
            let Some(mut chunk) = reader.read(CHUNK)? else { break };
            if let Some(transform) = &self.transform {
                transform.apply_to_chunk(&mut chunk, reader.attributes());
            }
            let (distances, extras) = self.measure(&index, &chunk)?;
            statistics.add(&distances);
            skipped += chunk.points.iter().filter(|&&p| !Vec3::from(p).is_usable()).count() as u64;
            if let Some(writer) = &mut writer {
                let columns: Vec<Column> =
                    [Column::F64(distances)].into_iter().chain(extras).collect();
                writer.write(&chunk, &columns)?;
            }
            let count = chunk.points.len() as u64;
            on_cuda += if index.device() == Device::Cuda { count } else { 0 };
            done = Progress { points: done.points + count, share: reader.progress() };
        }
        if done.points == 0 {
            return Err(Error::unsuitable(&self.cloud, "the cloud has no point"));
        }

        let of_mesh = index.warnings(self.distance.sign).into_iter();
        let mut warnings = reader.warnings().to_vec();
        warnings.extend(of_mesh.map(|warning| format!("{}: {warning}", self.reference.display())));
        if let Some(writer) = writer {
            warnings.extend_from_slice(writer.warnings());
            writer.finish()?;
        }
        Ok(DistanceReport {
            beyond: done.points - skipped - statistics.count(),
            statistics,
            skipped,
            device: match index.device() {
                Device::Brute => Device::Brute,
                _ if 2 * on_cuda >= done.points => Device::Cuda,
                _ => Device::Cpu,
            },
            sign: index.sign_rule(self.distance.sign),
            mesh: index.description().clone(),
            warnings,
        })
    }

    fn create_output(&self, reader: &CloudReader) -> Result<Option<CloudWriter>, Error> {
        let Some(output) = &self.output else { return Ok(None) };
        let is_output =
            |input| output.is_file() && same_file::is_same_file(input, output).unwrap_or(false);
        if is_output(&self.cloud) || is_output(&self.reference) {
            return Err(Error::unsuitable(output, "the output would replace an input"));
        }
        let fields = fields::attributes(self.distance.sign, &self.extras);
        Ok(Some(CloudWriter::create(output, reader.attributes(), &fields, self.overwrite)?))
    }

    fn load_reference(&self) -> Result<MeshIndex, Error> {
        let mesh = crate::read_mesh(&self.reference)?;
        MeshIndex::with_options(&mesh.vertices, &mesh.faces, self.index)
            .map_err(|error| error.in_file(&self.reference))
    }

    fn measure(&self, index: &MeshIndex, chunk: &Chunk) -> Result<(Vec<f64>, Vec<Column>), Error> {
        let (mut distances, extras) = if self.extras.is_empty() || self.output.is_none() {
            (index.distance(&chunk.points, self.distance)?, Vec::new())
        } else {
            let closest = index.closest(&chunk.points, self.distance)?;
            let extras = fields::columns(&self.extras, &chunk.points, &closest);
            (closest.distance, extras)
        };
        if self.flip && self.distance.sign != Sign::None {
            // Zero stays positive, and NaN keeps its bits.
            distances.iter_mut().filter(|distance| distance.abs() > 0.0).for_each(|d| *d = -*d);
        }
        Ok((distances, extras))
    }
}
