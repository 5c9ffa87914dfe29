//! A mesh from a cloud: marching cubes on the moving-least-squares field of its points.

mod job;
mod mesh;
mod trim;

use std::ops::ControlFlow;

pub use job::ReconstructJob;

use crate::base::options::{check_length, options};
use crate::base::{Error, Points, Progress, Vec3, ensure, memory, progress};
use crate::device::{Device, IndexOptions};
use crate::files::{Mesh, Unit};
use crate::pipeline::{Input, Pipeline, outcome};
use crate::scan::Hint;
use crate::scan::distinct::keep_distinct;
use crate::scan::oriented::{OrientedScan, Sightings};
use crate::scan::resolution::Detail;
use crate::scan::scene::{Scale, SceneKind};
use crate::statistics::numbers::rounded;
use crate::tasks::declared::{Output, results};

/// A cloud has no surface if a lesser share of its points lies on one, as happens by chance.
const MIN_SURFACE_SHARE: f64 = 0.05;
/// Nor has it if more of that surface is only the edge of a volume.
const MAX_BACKED_SHARE: f64 = 0.6;

options! {
    /// The settings of [`reconstruct`](reconstruct).
    #[derive(PartialEq)]
    pub struct ReconstructOptions {
        /// The size of the mesh's cells. If unset: from the points' spacing and noise.
        spacing: Option<f64> = None => { value_name: "D" },
        /// Turn the faces to the other side.
        flip: bool = false => {},
        /// Where the scanners stood, if the cloud does not say. The faces are turned to them.
        viewpoints: Vec<[f64; 3]> = Vec::new(),
        /// The device and the threads.
        index_options: IndexOptions = IndexOptions::default(),
    }
}

impl ReconstructOptions {
    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        for &place in &self.viewpoints {
            ensure!(Vec3::from(place).is_finite(), "viewpoint must be finite, not {place:?}");
        }
        check_length("spacing", self.spacing)
    }
}

results! {
    /// The summary of a reconstruction.
    pub struct ReconstructReport {
        /// The number of vertices.
        pub vertices: usize,
        /// The number of triangles.
        pub triangles: usize,
        /// The size of the cells.
        pub spacing: f64,
        /// The standard deviation of the points about their surface.
        pub noise: f64,
        /// The points that the mesh rests on.
        pub count: u64,
        /// The points that lie on no surface, such as outliers, wires and leaves, and duplicates.
        pub ignored: u64,
        /// What the cloud was taken for, if no scanner and no normal told the side that was seen.
        pub scene: Option<SceneKind> => name_of,
        /// The points that are withheld or not finite.
        pub skipped: u64,
        /// The points that a job left out for their class.
        pub other_classes: u64,
        /// The device that computed the field.
        pub device: Device,
        /// The unit of the lengths, if the cloud declares one.
        pub unit: Option<Unit>,
        /// What the user should know.
        pub warnings: Vec<String>,
    }
}

results! {
    /// The outcome of [`reconstruct`](reconstruct).
    pub struct Reconstruction {
        /// In the cloud's coordinates. It faces the side from which the cloud was seen.
        pub mesh: Mesh => Output::omitted,
        /// The sizes and the counts.
        pub summary: ReconstructReport => Output::inline,
    }
}

fn name_of(scene: Option<SceneKind>) -> Output {
    Output::optional(scene.map(SceneKind::name))
}

outcome!(Reconstruction: summary.warnings);

/// Meshes the surfaces that some points lie on. It is an error if they lie on none.
pub fn reconstruct<'a>(
    points: impl Into<Points<'a>>,
    options: &ReconstructOptions,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Reconstruction, Error> {
    Pipeline::in_memory(options.index_options)
        .run(progress, |pipeline| run(pipeline, Input::points(points), options))
}

/// The task.
pub fn run(
    pipeline: &mut Pipeline,
    cloud: Input<'_>,
    options: &ReconstructOptions,
) -> Result<Reconstruction, Error> {
    let cloud = declare(pipeline, cloud, options)?;
    of_declared(pipeline, &cloud, options)
}

fn declare<'a>(
    pipeline: &mut Pipeline,
    cloud: Input<'a>,
    options: &ReconstructOptions,
) -> Result<Input<'a>, Error> {
    options.check()?;
    options.index_options.device.backend()?.point_mls()?;
    options.index_options.device.check()?;
    let mut cloud = cloud.called("Cloud", "the cloud");
    pipeline.declare_measured([&mut cloud])?;
    Ok(cloud)
}

fn of_declared(
    pipeline: &mut Pipeline,
    cloud: &Input<'_>,
    options: &ReconstructOptions,
) -> Result<Reconstruction, Error> {
    let mut source = pipeline.source(cloud)?;
    let (mut points, mut hints, mut skipped) = (Vec::new(), Vec::new(), 0);
    let has_hints = options.viewpoints.is_empty();
    pipeline.drain_hinted(&mut source, |part, hint| {
        let rows = (0..part.len()).filter(|&row| part.at(row).is_finite());
        let before = points.len();
        memory::grow(&mut points, part.len())?;
        points.extend(rows.clone().map(|row| part.at(row)));
        skipped += (before + part.len() - points.len()) as u64;
        if has_hints {
            memory::grow(&mut hints, part.len())?;
            hints.extend(rows.map(hint));
        }
        Ok(())
    })?;
    let finite = points.len() as u64;
    let duplicates = keep_distinct(&mut points, options.index_options.pool())?;
    let mut repeated = duplicates.iter().map(|pair| pair[0]).peekable();
    let mut rows = 0..;
    hints.retain(|_| rows.next().and_then(|row| repeated.next_if_eq(&row)).is_none());
    let given = options.viewpoints.iter().map(|&place| cloud.stretch().apply(place).into());
    let mut viewpoints: Vec<Vec3> = given.collect();
    if viewpoints.is_empty() {
        viewpoints.extend(source.scanners().places());
    } else if let [only] = viewpoints[..] {
        hints = points.iter().map(|&point| Hint::towards(only - point)).collect();
    }
    let scale = pipeline.unit().map_or(Scale::Unknown, |unit| Scale::Metres(unit.metres()));
    let sightings = Sightings {
        hints: &hints,
        are_sure: !viewpoints.is_empty(),
        viewpoints: &viewpoints,
        scale,
    };

    let index_options = options.index_options;
    let no_surface = || {
        let or = options.spacing.map(|spacing| format!("; or a spacing of {spacing} is too large"));
        cloud.blame(Error::Unfit(format!(
            "the cloud has no surface in it: its {finite} points are too few, lie along lines or at \
             one place, or fill a volume{}",
            or.unwrap_or_default()
        )))
    };
    let detail = options.spacing.map_or(Detail::Full, Detail::Voxel);
    let oriented = OrientedScan::new(&points, sightings, detail, index_options)?;
    let oriented = oriented.ok_or_else(no_surface)?;
    let count: f64 = oriented.surface().map(|own| oriented.scan.weights[own]).sum();
    let backed = oriented.scan.backed_share;
    if backed > MAX_BACKED_SHARE || count < MIN_SURFACE_SHARE * points.len() as f64 {
        return Err(no_surface());
    }
    let cell = mesh::cell_for(&oriented, points.len(), options.spacing)?;
    let mut contour = mesh::contour(&oriented, cell, index_options)?;
    trim::trim(&mut contour, &oriented, cell)?;
    progress::report()?;
    if contour.faces.is_empty() {
        return Err(no_surface());
    }
    if options.flip {
        contour.faces.iter_mut().for_each(|face| face.swap(1, 2));
    }
    cloud.stretch().undo_for_all(&mut contour.vertices);
    let summary = ReconstructReport {
        vertices: contour.vertices.len(),
        triangles: contour.faces.len(),
        spacing: cell,
        noise: rounded(oriented.resolution.noise, 2),
        count: count as u64,
        ignored: finite - count as u64,
        scene: oriented.scene,
        skipped,
        other_classes: source.other_classes,
        device: index_options.device.backend()?.device(),
        unit: pipeline.unit(),
        warnings: Vec::new(),
    };
    let mut mesh = Mesh::new(contour.vertices, contour.faces);
    mesh.metadata.crs = source.frame().crs;
    Ok(Reconstruction { mesh, summary })
}
