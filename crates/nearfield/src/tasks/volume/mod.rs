//! Cut and fill between two epochs, each a cloud, a mesh or a raster.
//!
//! Each epoch becomes a [`Surface`]. Their difference is integrated over a grid that suits the data,
//! its noise is estimated, and the regions of significant change are summed.

mod differences;
mod facets;
mod grid;
mod job;
mod lattice;
mod layout;
mod noise;
mod page;
mod pixels;
mod raster;
mod significance;
mod surface;
mod tin;
mod voxels;

use std::ops::ControlFlow;
use std::path::Path;

use nearfield_io::raster::{Band, RasterLayout, RasterWriter};

pub use job::VolumeJob;

use crate::base::options::{check_length, options};
use crate::base::{Error, Points, Progress, Threads, ensure, progress};
use crate::device::{Device, IndexOptions};
use crate::files::{Polygon, Transform, Unit, hold};
use crate::index::{CloudIndex, MeshIndex};
use crate::pipeline::{Edits, Input, Pipeline, outcome};
use crate::report::HtmlReport;
use crate::statistics::numbers::coordinate;
use crate::tasks::declared::{Output, results};
use differences::Differences;
use grid::{Grid, Rect};
use lattice::Lattice;
use layout::Layout;
use raster::DifferenceRaster;
use significance::Trend;
use surface::{Reading, Surface};

/// The ground around a polygon tells the noise: so many spacings of it, or this share of its width.
const MARGIN_SPACINGS: f64 = 16.0;
const MARGIN_SHARE: f64 = 0.1;
/// A cloud whose points were merged is read again if less than this share of it is needed.
const CROP_SHARE: f64 = 0.25;
/// The places that tell the area which only one epoch has.
const AREA_PLACES: usize = 1 << 20;
/// Heights that differ by this share of the greatest coordinate are equal.
const ROUNDING: f64 = 1e-14;
/// A cloud is a wall if its area in plan is less than this share of its height times its length.
const UPRIGHT: f64 = 0.01;

options! {
    /// The settings of [`volume`](volume).
    #[derive(PartialEq)]
    pub struct VolumeOptions {
        /// The side of the raster's cells, which does not change the volumes.
        /// If unset: from the spacing.
        cell: Option<f64> = None => { value_name: "D", label: "Cell" },
        /// The error in height of the alignment. Change within 1.96 times it does not count.
        ///
        /// It also widens the uncertainty, as no average removes it.
        registration_error: f64 = 0.0 => { value_name: "E", label: "Registration error" },
        /// Measures only within this region, in the coordinates of the first epoch.
        polygon: Option<Polygon> = None,
        /// Whether to prepare an [`HtmlReport`](crate::report::HtmlReport). A job goes by its own
        /// `report` instead.
        report: bool = false,
    }
}

impl VolumeOptions {
    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        let error = self.registration_error;
        let is_sound = error >= 0.0 && error.is_finite();
        ensure!(is_sound, "registration_error must be finite and zero or more, not {error}");
        check_length("cell", self.cell)
    }
}

results! {
    /// The volumes and the areas. Areas are in plan, and all are within the polygon if there is one.
    pub struct VolumeReport {
        /// The volume by which the ground has risen.
        pub fill: f64,
        /// The volume by which it has sunk, which is positive too.
        pub cut: f64,
        /// The fill less the cut.
        pub net: f64,
        /// Half the width of the 95% interval of each of the three.
        pub uncertainty: f64,
        /// The area that both epochs cover, over which they were compared.
        pub area: f64,
        /// The part of that area which counts as fill.
        pub fill_area: f64,
        /// The part which counts as cut.
        pub cut_area: f64,
        /// The area that only the first epoch covers.
        pub only_before: f64,
        /// The area that only the second epoch covers.
        pub only_after: f64,
        /// The area of the polygon that neither covers, if there is a polygon.
        pub unseen: Option<f64>,
        /// The side of the raster's cells.
        pub cell: f64,
        /// The points of both epochs that are withheld or not finite.
        pub skipped: u64,
        /// The points that were left out as they stand far above or below their surroundings.
        pub outliers: u64,
        /// The farthest that a triangle lies from its curved face, if an input has any.
        pub tessellation: Option<f64>,
        /// The unit of the lengths, if an input declares one. Areas and volumes are in its powers.
        pub unit: Option<Unit>,
        /// What the user should know.
        pub warnings: Vec<String>,
    }
}

results! {
    /// The outcome of [`volume`](volume), with a raster of square cells, row by row from the north-west.
    pub struct Volume {
        /// Each cell's mean height after less that before, or NaN if most of it was not measured.
        pub difference: Vec<f64>,
        /// Whether a cell counts as cut or fill.
        pub significant: Vec<bool>,
        /// The cells in a row.
        pub columns: usize,
        /// The x and y of the raster's outer corner.
        pub north_west: [f64; 2] => |corner: [f64; 2]| Output::Tuple(corner.into()),
        /// The volumes and the areas.
        pub summary: VolumeReport => Output::inline,
        /// The page, if it was asked for.
        pub report: Option<HtmlReport>,
    }
}

outcome!(Volume: summary.warnings, report);

/// One state of the ground, with z up. [`VolumeJob`] also takes rasters.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Epoch<'a> {
    /// The points of a scan.
    Points(Points<'a>),
    /// Those of an index.
    Cloud(&'a CloudIndex),
    /// A surface or a solid.
    Mesh(&'a MeshIndex),
}

impl<'a> From<&'a [[f64; 3]]> for Epoch<'a> {
    fn from(points: &'a [[f64; 3]]) -> Self {
        Self::Points(points.into())
    }
}

impl<'a> From<&'a Vec<[f64; 3]>> for Epoch<'a> {
    fn from(points: &'a Vec<[f64; 3]>) -> Self {
        Self::Points(points.into())
    }
}

impl<'a> From<&'a CloudIndex> for Epoch<'a> {
    fn from(cloud: &'a CloudIndex) -> Self {
        Self::Cloud(cloud)
    }
}

impl<'a> From<&'a MeshIndex> for Epoch<'a> {
    fn from(mesh: &'a MeshIndex) -> Self {
        Self::Mesh(mesh)
    }
}

/// Measures cut and fill, on the CPU. It is an error if the epochs share no ground.
///
/// ```
/// use std::ops::ControlFlow::Continue;
///
/// use nearfield::MeshIndex;
/// use nearfield::inspection::{VolumeOptions, volume};
///
/// let level = |z| MeshIndex::new(&[[0.0, 0.0, z], [4.0, 0.0, z], [0.0, 3.0, z]], &[[0, 1, 2]]);
/// let found = volume(&level(1.0)?, &level(1.5)?, &VolumeOptions::default(), |_| Continue(()))?;
/// assert!((found.summary.fill - 3.0).abs() < 1e-3 && found.summary.cut == 0.0);
/// # Ok::<(), nearfield::Error>(())
/// ```
pub fn volume<'a>(
    before: impl Into<Epoch<'a>>,
    after: impl Into<Epoch<'a>>,
    options: &VolumeOptions,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Volume, Error> {
    let epochs = [before.into(), after.into()].map(|epoch| match epoch {
        Epoch::Points(points) => Input::points(points),
        Epoch::Cloud(cloud) => Input::index(cloud),
        Epoch::Mesh(mesh) => Input::index(mesh),
    });
    Pipeline::in_memory(IndexOptions::default())
        .run(progress, |pipeline| run(pipeline, epochs, options, Files::default()))
}

/// What bears only on files.
#[derive(Clone, Copy, Default)]
pub struct Files<'a> {
    /// The GeoTIFF to write.
    pub output: Option<&'a Path>,
    /// Those of the epochs that are clouds.
    pub classes: Option<&'a [u8]>,
    /// Moves the second epoch.
    pub transform: Option<&'a Transform>,
}

/// The task.
pub fn run<'a>(
    pipeline: &mut Pipeline,
    [before, after]: [Input<'a>; 2],
    options: &VolumeOptions,
    files: Files<'a>,
) -> Result<Volume, Error> {
    options.check()?;
    let IndexOptions { device, threads, .. } = pipeline.index_options();
    let is_on_gpu = matches!(device, Device::Cuda | Device::Vulkan);
    ensure!(!is_on_gpu, "volumes are measured on the CPU, not on the device {device}");
    let threads = Threads(threads);
    let polygon = options.polygon.as_ref();
    let mut before = before.called("Before", "the first epoch");
    let mut after = after.called("After", "the second epoch");
    // A pipe is held before it is asked what it has. Data in memory has no file to hold.
    let _held = [&before, &after].map(|input| hold(input.name()).ok());
    let is_mesh = [before.is_mesh()?, after.is_mesh()?];
    let has_cloud = is_mesh.contains(&false);
    ensure!(files.classes.is_none() || has_cloud, "classes were chosen, but no epoch is a cloud");
    let edits = |epoch: usize| Edits {
        classes: files.classes.filter(|_| !is_mesh[epoch]),
        scale: None,
        transform: files.transform.filter(|_| epoch == 1),
    };
    (before, after) = (before.edits(edits(0)), after.edits(edits(1)));
    pipeline.protect("Polygon", polygon.and_then(Polygon::source));
    pipeline.declare_measured([&mut before, &mut after])?;
    let inputs = [before, after];
    // A fault in an epoch's header shows before a large cloud is read.
    for epoch in (0..2).filter(|&epoch| !is_mesh[epoch]) {
        pipeline.source(&inputs[epoch])?;
    }
    let create = |path| pipeline.start(path, None, RasterWriter::create);
    let writer = files.output.map(create).transpose()?;

    let mut read = |epoch: usize| {
        progress::start_pass(0.35 * (epoch + 1) as f64);
        let input = &inputs[epoch];
        let (surface, reading) = match is_mesh[epoch] {
            true => Surface::of_model(pipeline, input, edits(epoch).transform)?,
            false => {
                Surface::of_cloud(pipeline, input, None, options.cell, edits(epoch).transform)?
            }
        };
        check_has_ground(input, &surface, is_mesh[epoch])?;
        Ok::<_, Error>((surface, reading))
    };
    let [(before, first), (after, second)] = [read(0)?, read(1)?];
    let (mut surfaces, readings) = ([before, after], [first, second]);
    if let [Surface::Pixels(before), Surface::Pixels(after)] = &mut surfaces {
        let is_paired = before.is_aligned_with(after);
        (before.is_paired, after.is_paired) = (is_paired, is_paired);
    }
    let shared = surfaces[0].rect().intersection(surfaces[1].rect());
    if shared.is_empty() {
        return Err(no_overlap(pipeline, &readings));
    }
    let miss = |polygon: &Polygon| {
        let [min, max] = [shared.min, shared.max].map(|[x, y]| [x, y, 0.0].into());
        polygon.missed(crate::base::Bounds { min, max })
    };
    let wanted = polygon.map_or(shared, |polygon| shared.intersection(polygon.bounds().into()));
    if let Some(polygon) = polygon.filter(|_| wanted.is_empty()) {
        return Err(miss(polygon));
    }
    progress::start_pass(0.75);
    let [only_before, only_after] =
        [0, 1].map(|epoch| area_of_only(&surfaces, epoch, polygon, threads));
    let [only_before, only_after] = [only_before?, only_after?];
    let unseen =
        polygon.map(|own| area_where(&surfaces, own.bounds().into(), polygon, [false; 2], threads));
    let unseen = unseen.transpose()?;

    let sparsest = surfaces.iter().filter_map(Surface::spacing).fold(0.0, f64::max);
    let margin = (MARGIN_SPACINGS * sparsest).max(MARGIN_SHARE * wanted.area().sqrt());
    let region = wanted.grown(margin).intersection(shared);
    for (epoch, reading) in readings.iter().enumerate() {
        let crop = region.grown(MARGIN_SPACINGS * sparsest);
        if let (Surface::Facets(facets), Some(_)) = (&surfaces[epoch], reading.voxel)
            && facets.share_in(crop) < CROP_SHARE
        {
            let again = || {
                Surface::of_cloud(
                    pipeline,
                    &inputs[epoch],
                    Some(crop),
                    options.cell,
                    edits(epoch).transform,
                )
            };
            surfaces[epoch] = progress::uncounted(again)?.0;
        }
    }
    let layout = Layout::new(&surfaces, region);
    let lattice = layout.raster(wanted, options.cell)?;

    progress::start_pass(0.9);
    let differences = Differences::sample(&surfaces, &layout.working(), polygon, threads)?;
    if differences.area() == 0.0 {
        return Err(polygon.map_or_else(|| no_overlap(pipeline, &readings), miss));
    }
    let corners = surfaces.iter().map(Surface::bounds).flat_map(|own| [own.min, own.max]);
    let rounding = ROUNDING * corners.map(|corner| corner.max_abs()).fold(0.0, f64::max);
    let (trends, totals) = threads.run(|| {
        let noises = noise::estimate(&differences);
        let error = options.registration_error;
        let trends = significance::trends(&differences, &noises, error, rounding);
        let totals = significance::totals(&differences, &noises, &trends, error);
        (trends, totals)
    })?;
    if let Some(polygon) = polygon.filter(|_| totals.area == 0.0) {
        return Err(miss(polygon));
    }
    let working = differences.grid;
    drop(differences);
    let mean_change = (totals.fill + totals.cut) / totals.area;
    pipeline.check_match(&readings[0].frame, &readings[1].frame, mean_change)?;

    let summary = VolumeReport {
        fill: totals.fill,
        cut: totals.cut,
        net: totals.fill - totals.cut,
        uncertainty: totals.uncertainty,
        area: totals.area,
        fill_area: totals.fill_area,
        cut_area: totals.cut_area,
        only_before,
        only_after,
        unseen,
        cell: lattice.grid.cell,
        skipped: readings.iter().map(|reading| reading.skipped).sum(),
        outliers: readings.iter().map(|reading| reading.outliers).sum(),
        tessellation: pipeline.tessellation(),
        unit: pipeline.unit(),
        warnings: Vec::new(),
    };
    let Grid { north_west, cell, columns, rows } = lattice.grid;
    let mut done = Volume {
        difference: Vec::new(),
        significant: Vec::new(),
        columns,
        north_west,
        summary,
        report: None,
    };

    progress::start_pass(1.0);
    let is_significant = |place| trends[working.cell_at(place)] != Trend::Level;
    let sample =
        |lattice| DifferenceRaster::sample(&surfaces, lattice, polygon, is_significant, threads);
    if options.report {
        // The map is as sharp as the data, whatever the raster's cell.
        let lattice = Lattice::new(
            Grid::over(wanted, working.cell, working.north_west),
            wanted,
            0.5 * working.cell,
        );
        let raster =
            DifferenceRaster::sample(&surfaces, &lattice, polygon, is_significant, threads)?;
        done.report = Some(page::of(&done.summary, options, &raster));
    }
    if writer.is_none() && !pipeline.keeps_rows() {
        return Ok(done);
    }
    let raster = sample(&lattice)?;
    if pipeline.keeps_rows() {
        done.difference = raster.values.iter().map(|&value| value.into()).collect();
        done.significant.clone_from(&raster.significant);
    }
    if let Some(writer) = writer {
        // A system is that of the raster only if the lengths are in its unit.
        let frames = readings.iter().map(|reading| &reading.frame);
        let crs =
            frames.filter(|own| own.stretch.horizontal == 1.0).find_map(|own| own.crs.clone());
        let marks = Band { name: "significant change".into(), unit: None, values: raster.marks() };
        let values =
            Band { name: "after less before".into(), unit: pipeline.unit(), values: raster.values };
        let layout = RasterLayout::north_up(north_west, cell, columns, rows);
        pipeline.stage(move || writer.stage(&layout, crs.as_ref(), &[values, marks]));
    }
    Ok(done)
}

fn check_has_ground(input: &Input<'_>, surface: &Surface, is_mesh: bool) -> Result<(), Error> {
    let rect = surface.rect();
    let side_view = surface.bounds().size().z * rect.longer_side();
    let is_wall = matches!(surface, Surface::Facets(own) if own.area < UPRIGHT * side_view);
    let cause = match (is_mesh, rect.is_empty()) {
        (true, true) => "all its faces are upright, so it covers no ground; z must be up",
        (false, true) => {
            "its points form no surface: they are too few, scattered, or in one line in plan"
        }
        (false, false) if is_wall => {
            "its points stand upright and cover no ground; turn z up, or measure a wall with `change`"
        }
        _ => return Ok(()),
    };
    Err(Error::input(input.name(), cause))
}

/// The area of the polygon, or of all the map, that one epoch covers and the other does not.
fn area_of_only(
    surfaces: &[Surface; 2],
    epoch: usize,
    polygon: Option<&Polygon>,
    threads: Threads,
) -> Result<f64, Error> {
    let own = surfaces[epoch].rect();
    let rect = polygon.map_or(own, |polygon| own.intersection(polygon.bounds().into()));
    area_where(surfaces, rect, polygon, [epoch == 0, epoch == 1], threads)
}

/// The area of the polygon within `rect` where each epoch is or is not, as `covered` says.
fn area_where(
    surfaces: &[Surface; 2],
    rect: Rect,
    polygon: Option<&Polygon>,
    covered: [bool; 2],
    threads: Threads,
) -> Result<f64, Error> {
    let grid = Grid {
        north_west: [rect.min[0], rect.max[1]],
        cell: rect.longer_side(),
        columns: 1,
        rows: 1,
    };
    let lattice = Lattice::new(grid, rect, rect.side_for(AREA_PLACES));
    let count = |count: &mut u64, place, samples: [&surface::Sample; 2]| {
        let is_met = samples.map(|sample| !sample.height.is_nan()) == covered;
        *count += u64::from(is_met && polygon.is_none_or(|polygon| polygon.contains(place)));
    };
    let counts = progress::uncounted(|| lattice.sum(surfaces, threads, count))?;
    Ok(counts[0] as f64 * lattice.area())
}

/// The error for epochs that share no ground, with its cause if their declarations show it.
fn no_overlap(pipeline: &mut Pipeline, [before, after]: &[Reading; 2]) -> Error {
    let known = pipeline.warnings().len();
    if let Err(misdeclared) = pipeline.check_match(&before.frame, &after.frame, f64::INFINITY) {
        return misdeclared;
    }
    let [before, after] = [before, after].map(|Reading { frame, .. }| {
        let rect @ Rect { min, max } = frame.bounds.into();
        let [west, east, south, north] =
            [min[0], max[0], min[1], max[1]].map(|at| coordinate(at, 1e3 * rect.longer_side()));
        format!("{} (x {west} to {east}, y {south} to {north})", frame.path.display())
    });
    let cause = match &pipeline.warnings()[known..] {
        [] => "they must be in one coordinate system, or be aligned first".into(),
        doubts => doubts.join("; "),
    };
    Error::Unfit(format!("{before} and {after} do not overlap; {cause}"))
}
