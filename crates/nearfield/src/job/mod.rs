//! Streams a cloud from its file, past a mesh, into another file.

mod fields;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Instant;

use nearfield_core::geometry::Vec3;
use nearfield_io::{Chunk, CloudReader, CloudWriter, Column};

use same_file::is_same_file;

pub use fields::ExtraField;

use crate::{
    Device, DistanceOptions, Error, IndexOptions, MeshDescription, MeshIndex, Sign, Statistics,
    Transform,
};

/// The most points that are in memory at once.
const LARGEST_CHUNK: usize = 1 << 20;
const FIRST_CHUNK: usize = 256;
/// Chunks grow until one takes this long, so that progress shows and a cancel is heard.
const CHUNK_SECONDS: f64 = 0.5;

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
    pub extras: Vec<ExtraField>,
    /// Moves the cloud before it is measured and written.
    pub transform: Option<Transform>,
    /// Whether to swap the two signs.
    pub flip: bool,
    /// The sign rule and the cut-off.
    pub distance_options: DistanceOptions,
    /// The device and the threads.
    pub index_options: IndexOptions,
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
            distance_options: DistanceOptions::default(),
            index_options: IndexOptions::default(),
        }
    }

    /// Does the work. `progress` is called between chunks, and can cancel it.
    pub fn run(
        &self,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<DistanceReport, Error> {
        self.distance_options.check()?;
        let mut reader = CloudReader::open(&self.cloud)?;
        let mut writer = self.create_output(&reader)?;
        let (index, mut warnings) = self.load_reference()?;

        let (mut statistics, mut skipped, mut on_cuda) = (Statistics::default(), 0, 0);
        let (mut done, mut chunk_len) = (Progress::default(), FIRST_CHUNK);
        loop {
            if progress(done).is_break() {
                return Err(Error::Cancelled);
            }
            let start = Instant::now();
            let Some(mut chunk) = reader.read(chunk_len)? else { break };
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
            let growth = (CHUNK_SECONDS / start.elapsed().as_secs_f64()).min(16.0);
            chunk_len = ((chunk_len as f64 * growth) as usize).clamp(FIRST_CHUNK, LARGEST_CHUNK);
        }
        if done.points == 0 {
            return Err(Error::input(&self.cloud, "the cloud has no point"));
        }

        let of_mesh = index.warnings(self.distance_options.sign).into_iter();
        warnings.extend_from_slice(reader.warnings());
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
            sign: index.sign_rule(self.distance_options.sign),
            mesh: index.description().clone(),
            warnings,
        })
    }

    fn create_output(&self, reader: &CloudReader) -> Result<Option<CloudWriter>, Error> {
        let Some(output) = &self.output else { return Ok(None) };
        let matrix = self.transform.as_ref().and_then(Transform::source);
        let mut inputs = [&self.cloud, &self.reference].into_iter().chain(matrix);
        if output.is_file() && inputs.any(|input| is_same_file(input, output).unwrap_or(false)) {
            return Err(Error::input(output, "the output would replace an input"));
        }
        let fields = fields::attributes(self.distance_options.sign, &self.extras);
        Ok(Some(CloudWriter::create(output, reader.attributes(), &fields, self.overwrite)?))
    }

    /// The index, and the warnings of its file.
    fn load_reference(&self) -> Result<(MeshIndex, Vec<String>), Error> {
        let mesh = crate::read_mesh(&self.reference)?;
        let index = MeshIndex::with_options(&mesh.vertices, &mesh.faces, self.index_options);
        Ok((index.map_err(|error| error.in_file(&self.reference))?, mesh.warnings))
    }

    fn measure(&self, index: &MeshIndex, chunk: &Chunk) -> Result<(Vec<f64>, Vec<Column>), Error> {
        let (mut distances, extras) = if self.extras.is_empty() || self.output.is_none() {
            (index.distance(&chunk.points, self.distance_options)?, Vec::new())
        } else {
            let closest = index.closest(&chunk.points, self.distance_options)?;
            let extras = fields::columns(&self.extras, &chunk.points, &closest);
            (closest.distance, extras)
        };
        if self.flip && self.distance_options.sign != Sign::None {
            // Zero stays positive, and NaN keeps its bits.
            distances.iter_mut().filter(|distance| distance.abs() > 0.0).for_each(|d| *d = -*d);
        }
        Ok((distances, extras))
    }
}
