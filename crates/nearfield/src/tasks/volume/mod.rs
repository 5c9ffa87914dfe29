//! Cut and fill between two epochs, each a cloud, a mesh or a raster.
//!
//! Each epoch becomes a surface. Their difference is integrated over a grid that suits the data,
//! its noise is estimated, and the regions of significant change are summed.

mod details;
mod differences;
mod epochs;
mod facets;
mod grid;
mod holes;
mod job;
mod lattice;
mod layout;
mod noise;
mod page;
mod parts;
mod pixels;
mod plane;
mod raster;
mod scatter;
mod sheets;
mod significance;
mod surface;
mod tin;
mod voxels;

use std::ops::ControlFlow;
use std::path::Path;

use nearfield_io::raster::RasterWriter;

pub use job::VolumeJob;

use crate::base::options::{check_length, options};
use crate::base::{Error, Points, Progress, Threads, ensure, progress};
use crate::device::IndexOptions;
use crate::files::{Polygon, Transform, Unit};
use crate::index::{CloudIndex, MeshIndex};
use crate::pipeline::{Edits, Input, Pipeline, outcome};
use crate::report::HtmlReport;
use crate::statistics::numbers::significant;
use crate::tasks::declared::{Output, results};
use details::Details;
use differences::Differences;
use epochs::{Epochs, Sources};
use grid::{Grid, Rect};
use holes::Hidden;
use layout::Layout;
use noise::Witness;
use raster::DifferenceRaster;
use sheets::{Cover, Sheet};
use significance::{Totals, Trend};

/// What holes hide is allowed for so many times, since their middle may lie higher than their rim.
const HIDDEN_MARGIN: f64 = 1.5;
/// A warning says so if that is more than this share of the volumes.
const NOTABLE: f64 = 0.02;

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
    /// The patterns of the parts to read of each epoch, in place of those that both share.
    pub parts: [&'a [String]; 2],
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
    ensure!(!device.is_gpu(), "volumes are measured on the CPU, not on the device {device}");
    let threads = Threads(threads);
    let polygon = options.polygon.as_ref();
    let edits = Edits { classes: files.classes, ..Edits::default() };
    let mut inputs = [
        before.called("Before", "the first epoch").edits(edits),
        after
            .called("After", "the second epoch")
            .edits(Edits { transform: files.transform, ..edits }),
    ];
    for (input, parts) in inputs.iter_mut().zip(files.parts) {
        input.model.parts = parts.to_vec();
    }
    pipeline.protect("Polygon", polygon.and_then(Polygon::source));
    pipeline.declare_measured(&mut inputs)?;
    parts::choose(&mut inputs, files.transform.is_some())?;
    let writer = files.output.map(|path| pipeline.start(path, None, RasterWriter::create));
    let writer = writer.transpose()?;

    let has_classes = files.classes.is_some();
    let sources =
        Sources { inputs: &inputs, has_classes, transform: files.transform, cell: options.cell };
    let mut epochs = Epochs::read(pipeline, sources)?;
    let shared = epochs.shared();
    let wanted = polygon.map_or(shared, |polygon| shared.intersection(polygon.bounds().into()));
    if wanted.is_empty() {
        return Err(epochs.nothing_shared(pipeline, polygon));
    }
    let only_before = epochs.area_of_only(0, polygon, threads)?;
    let only_after = epochs.area_of_only(1, polygon, threads)?;
    let unseen = polygon.map(|polygon| epochs.area_of_neither(polygon, threads)).transpose()?;
    epochs.focus(pipeline, sources, wanted)?;

    let cover = Cover::new(&epochs.surfaces, wanted);
    if cover.area() == 0.0 {
        return Err(epochs.nothing_shared(pipeline, polygon));
    }
    // The ground around a small polygon is sampled as well, and must not take all the cells.
    let grown = epochs.surroundings(wanted).intersection(shared).area() / wanted.area();
    let layout = Layout::new(&epochs.surfaces, cover.area() * grown);
    let lattice = layout.raster(wanted, options.cell)?;
    let details = Details::find(&epochs.surfaces, &layout, wanted, cover.area());
    let sheets = cover.sheets(layout.cell, layout.anchor);
    let (totals, hidden, trends) =
        measure(&epochs, &layout, &sheets, details.as_ref(), options, threads)?;
    let (area, [fill, cut]) = (totals.whole_area(), totals.volumes());
    if area == 0.0 {
        return Err(epochs.nothing_shared(pipeline, polygon));
    }
    let readings @ [before, after] = &epochs.readings;
    pipeline.check_match(&before.frame, &after.frame, (fill + cut) / area)?;
    let uncertainty = totals.uncertainty(options.registration_error);
    if hidden.volume > uncertainty.max(NOTABLE * (fill + cut)) {
        let [area, volume] = [hidden.area, hidden.volume].map(|own| significant(own, 3));
        pipeline.warn(Some(format!(
            "holes with an area of {area} lie within the change and hide a volume of about {volume}, \
             which is in the uncertainty but not in the fill or the cut; add points there, or give a \
             mesh that spans them"
        )));
    }
    let summary = VolumeReport {
        fill,
        cut,
        net: fill - cut,
        uncertainty: uncertainty + HIDDEN_MARGIN * hidden.volume,
        area,
        fill_area: totals.area(Trend::Fill),
        cut_area: totals.area(Trend::Cut),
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

    progress::start_pass(1.0);
    let is_significant = |place| {
        let own = trends.iter().find(|(own, ..)| own.holds(place));
        own.is_some_and(|(_, grid, trends)| trends[grid.cell_at(place)] != Trend::Level)
    };
    let sample = |lattice| {
        DifferenceRaster::sample(&epochs.surfaces, &lattice, polygon, is_significant, threads)
    };
    let map = options.report.then(|| progress::uncounted(|| sample(layout.map(wanted))));
    let report = map.transpose()?.map(|map| page::of(&summary, options, &map));
    let Grid { north_west, columns, .. } = lattice.grid;
    let (mut difference, mut significant) = (Vec::new(), Vec::new());
    if writer.is_some() || pipeline.keeps_rows() {
        let raster = sample(lattice)?;
        if pipeline.keeps_rows() {
            difference = raster.values.iter().map(|&value| value.into()).collect();
            significant.clone_from(&raster.significant);
        }
        if let Some(writer) = writer {
            let (crs, unit) = (epochs.crs(), pipeline.unit());
            pipeline.stage(move || raster.stage(writer, crs.as_ref(), unit));
        }
    }
    Ok(Volume { difference, significant, columns, north_west, summary, report })
}

/// A sheet's own part of the map, its grid, and the trend of each cell.
type Trends = (Rect, Grid, Vec<Trend>);

/// The sheets of the details come first among the trends, as the others lie under them.
fn measure(
    epochs: &Epochs,
    layout: &Layout,
    sheets: &[Sheet],
    details: Option<&Details>,
    options: &VolumeOptions,
    threads: Threads,
) -> Result<(Totals, Hidden, Vec<Trends>), Error> {
    /// The shares of the work at which this starts and ends.
    const SHARES: [f64; 2] = [0.7, 0.95];
    let (mut totals, mut hidden, mut all) = (Totals::default(), Hidden::default(), Vec::new());
    let around = |sheet: &Sheet| epochs.surroundings(sheet.ground).intersection(epochs.shared());
    let fine_sheets = details.map_or(&[][..], |details| &details.sheets);
    let finer =
        details.map(|_| layout.finer(fine_sheets.iter().map(|own| around(own).area()).sum()));
    let witnesses =
        [0, 1].map(|at| Witness::new(&epochs.readings[at].probes, epochs.surfaces[at].is_exact()));
    let count = fine_sheets.len() + sheets.len();
    for (sheet, done) in fine_sheets.iter().chain(sheets).zip(1..) {
        progress::start_pass(SHARES[0] + (SHARES[1] - SHARES[0]) * done as f64 / count as f64);
        let is_fine = done <= fine_sheets.len();
        let layout = finer.as_ref().filter(|_| is_fine).unwrap_or(layout);
        let rect = around(sheet);
        let polygon = options.polygon.as_ref();
        let counts = |place| {
            sheet.own.holds(place)
                && (is_fine || details.is_none_or(|details| !details.holds(place)))
                && polygon.is_none_or(|own| own.contains(place))
        };
        let differences =
            Differences::sample(&epochs.surfaces, &layout.working(rect), counts, threads)?;
        let rounding = epochs.rounding();
        let trends = threads.run(|| {
            let noises = noise::estimate(&differences, witnesses);
            let trends =
                significance::trends(&differences, &noises, options.registration_error, rounding);
            totals.add(&differences, &noises, &trends);
            trends
        })?;
        hidden += holes::hidden(&epochs.surfaces, &differences, &trends, counts, threads)?;
        all.push((sheet.own, differences.grid, trends));
    }
    Ok((totals, hidden, all))
}
