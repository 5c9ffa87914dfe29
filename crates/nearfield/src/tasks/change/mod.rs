//! The change between two scans of one place, along its normals.

mod farther;
mod heaps;
mod job;
mod m3c2;
mod page;
mod raster;
mod sizes;

use std::ops::ControlFlow;
use std::path::Path;

use nearfield_io::raster::{RasterWriter, names_raster};
use nearfield_io::{Attribute, Column, ScalarType};

pub use job::ChangeJob;

use crate::base::options::{check_length, check_not_negative, options};
use crate::base::{Error, Points, Progress, memory};
use crate::device::{Device, main_device};
use crate::files::{Crs, Unit};
use crate::index::{CloudIndex, NormalOptions, Orientation};
use crate::pipeline::{Facing, Frame, Input, Pipeline, outcome};
use crate::report::HtmlReport;
use crate::statistics::Statistics;
use crate::tasks::declared::{Output, results};
use m3c2::{Accumulator, Measured};

options! {
    /// The settings of [`change`](change). Every size is a radius, never a diameter.
    #[derive(PartialEq)]
    pub struct ChangeOptions {
        /// Fit normals within this radius; of several, within the most planar.
        /// If unset: from the spacing.
        ///
        /// That is twice the radius that holds 25 points. Normals are those of the first epoch.
        normal_radius: Vec<f64> = Vec::new() => { value_name: "R[,R...]", label: "Normal radius" },
        /// The radius of the cylinder. If unset: what holds 25 points.
        ///
        /// They are counted in the sparser epoch.
        cylinder_radius: Option<f64> = None => { value_name: "R", label: "Cylinder radius" },
        /// How far the cylinder reaches to either side. If unset: ten radii, and farther where
        /// that finds nothing.
        ///
        /// A surface that is found farther must be new, and must not go on over ground that is
        /// still there.
        max_distance: Option<f64> = None => { value_name: "D", label: "Reach to either side" },
        /// The error of the alignment, which raises the level of detection.
        ///
        /// It is added to the error of the means.
        registration_error: f64 = 0.0 => { value_name: "E", label: "Registration error" },
        /// The size of a raster's cells, and of those of the report's map.
        /// If unset: from the spacing.
        cell: Option<f64> = None => { value_name: "D", label: "Cell" },
        /// The side to which normals point, and so the side of a positive change.
        orientation: Orientation = Orientation::default(),
        /// Whether normals point to the scanners that the first epoch's file declares, unless the
        /// orientation is another than the default.
        face_scanners: bool = true,
        /// Whether to prepare an [`HtmlReport`](crate::report::HtmlReport). A job goes by its own
        /// `report` instead.
        report: bool = false,
    }
}

impl ChangeOptions {
    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        self.normal_radius
            .iter()
            .try_for_each(|&radius| check_length("normal_radius", Some(radius)))?;
        check_length("cylinder_radius", self.cylinder_radius)?;
        check_length("max_distance", self.max_distance)?;
        check_length("cell", self.cell)?;
        check_not_negative("registration_error", Some(self.registration_error))?;
        NormalOptions::default().orientation(self.orientation).check().map(drop)
    }
}

results! {
    /// The summary of a change.
    pub struct ChangeReport {
        /// Of the distances that were measured.
        pub statistics: Statistics,
        /// Of their levels of detection.
        pub level_of_detection: Statistics => median,
        /// The distances that exceed their level of detection.
        pub significant: u64,
        /// The core points that are withheld or not finite.
        pub skipped: u64,
        /// The core points that have no normal.
        pub degenerate: u64,
        /// The core points whose cylinder holds no point of one epoch.
        pub beyond: u64,
        /// The core points that were measured beyond the `max_distance`, as none was given.
        pub farther: u64,
        /// The radii that were used for the normals.
        pub normal_radius: Vec<f64> => Output::list,
        /// The radius that was used for the cylinders.
        pub cylinder_radius: f64,
        /// How far they reached to either side.
        pub max_distance: f64,
        /// The size of the cells, if there is a raster or a map.
        pub cell: Option<f64>,
        /// The device that measured the most core points.
        pub device: Device,
        /// The unit of the lengths, if an input declares one.
        pub unit: Option<Unit>,
        /// What the user should know.
        pub warnings: Vec<String>,
    }
}

results! {
    /// The outcome of [`change`](change): one row a core point, with NaN where a value could
    /// not be measured. Pairs are for the epoch before, and after.
    pub struct Change {
        /// The mean position along the normal after, less that before.
        pub distance: Vec<f64>,
        /// 1.96 (sqrt(s1^2 / n1 + s2^2 / n2) + the registration error). It needs two points of each
        /// epoch.
        pub level_of_detection: Vec<f64>,
        /// Whether the distance's magnitude exceeds that level.
        pub significant: Vec<bool>,
        /// The standard deviations s1 and s2 along the normal, with n - 1 in the divisor.
        pub spread: Vec<[f64; 2]>,
        /// The points n1 and n2 in the cylinder.
        pub count: Vec<[u64; 2]>,
        /// The unit normal.
        pub normal: Vec<[f64; 3]>,
        /// The statistics, the counts, and the sizes that were used.
        pub summary: ChangeReport => Output::inline,
        /// The page, if it was asked for.
        pub report: Option<HtmlReport>,
    }
}

fn median(statistics: Statistics) -> Output {
    statistics.percentile(50.0).into()
}

/// The fields under CloudCompare's names. The normal follows them.
const FIELDS: [(&str, ScalarType); 7] = [
    ("M3C2 distance", ScalarType::F64),
    ("distance uncertainty", ScalarType::F64),
    ("significant change", ScalarType::U8),
    ("STD_cloud1", ScalarType::F64),
    ("STD_cloud2", ScalarType::F64),
    ("Npoints_cloud1", ScalarType::U32),
    ("Npoints_cloud2", ScalarType::U32),
];

outcome!(Change: summary.warnings, report);

/// Measures the change by M3C2 at the `core` points, or else at every point of `before`. It is an
/// error if none of them can be measured.
pub fn change(
    before: &CloudIndex,
    after: &CloudIndex,
    core: Option<Points<'_>>,
    options: &ChangeOptions,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Change, Error> {
    let epochs = [before, after].map(Input::index);
    Pipeline::in_memory(before.options())
        .run(progress, |pipeline| run(pipeline, epochs, core.map(Input::points), options, None))
}

/// The task. An `output` takes the core points of a file with the change at each, or else it is a
/// GeoTIFF of the change in plan.
pub fn run(
    pipeline: &mut Pipeline,
    [before, after]: [Input<'_>; 2],
    core: Option<Input<'_>>,
    options: &ChangeOptions,
    output: Option<&Path>,
) -> Result<Change, Error> {
    options.check()?;
    let mut before = before.called("Before", "the first epoch");
    let mut after = after.called("After", "the second epoch");
    let mut core = core.map(|core| core.called("Core points", "the core points"));
    pipeline.declare_measured([&mut before, &mut after].into_iter().chain(&mut core))?;
    let mut source = pipeline.source(core.as_ref().unwrap_or(&before))?;
    // A fault in an epoch's header shows before a large cloud is read.
    pipeline.source(&before).and(pipeline.source(&after))?;
    let stretch = core.as_ref().unwrap_or(&before).stretch();
    let fields = FIELDS.map(|(name, kind)| Attribute::new(name, kind));
    let (geotiff, output) = match output {
        Some(path) if names_raster(path) => {
            (Some(pipeline.start(path, None, RasterWriter::create)?), None)
        }
        _ => (None, output),
    };
    let file = pipeline.output(output, &source, &[&fields[..], &Attribute::normal()].concat())?;
    let (before, frame_before) = pipeline.cloud_index(&before)?;
    let (after, frame_after) = pipeline.cloud_index(&after)?;

    let mut facing = Facing::new(options.orientation, options.face_scanners, &frame_before);
    if core.is_some() {
        facing.scanners = facing.scanners.without_rows();
    }
    let mut accumulator = Accumulator::new([&before, &after], options, facing)?;
    let mut rows: Vec<Measured> = memory::rows(source.known_len().unwrap_or(0), 2)?;
    let keeps_rows = pipeline.keeps_rows();
    let mut cores = (geotiff.is_some() || options.report).then(raster::Cores::default);
    pipeline.stream(&mut source, file, |stream| {
        stream.each(|points| {
            let measured = accumulator.measure(points)?;
            cores.iter_mut().try_for_each(|cores| cores.add(points, &measured))?;
            if keeps_rows {
                rows.extend_from_slice(&measured);
            }
            Ok((output.map_or(Vec::new(), |_| columns(&measured)), before.device()))
        })
    })?;
    pipeline.check_match(&frame_before, &frame_after, accumulator.rms())?;
    let (mut summary, mut report) =
        accumulator.finish(main_device(before.device()), pipeline.unit())?;
    report.iter_mut().for_each(|page| page.set_stretches([stretch]));
    let index_options = before.options();
    drop((before, after));
    if let Some(cores) = cores {
        let raster = cores.rasterize(options.cell, summary.cylinder_radius, index_options)?;
        summary.cell = Some(raster.cell());
        report.iter_mut().for_each(|page| page::add_map(page, &raster));
        if let Some(writer) = geotiff {
            let (layout, unit) = (raster.layout, summary.unit);
            let crs = system([frame_before, frame_after], unit);
            pipeline.stage(move || writer.stage(&layout, crs.as_ref(), &raster.into_bands(unit)));
        }
    }
    Ok(Change {
        distance: rows.iter().map(|row| row.distance).collect(),
        level_of_detection: rows.iter().map(|row| row.level_of_detection).collect(),
        significant: rows.iter().map(Measured::is_significant).collect(),
        spread: rows.iter().map(|row| row.spread).collect(),
        count: rows.iter().map(|row| row.count).collect(),
        normal: rows.iter().map(|row| row.normal).collect(),
        summary,
        report,
    })
}

/// The coordinate system of an epoch that is in the unit of measuring, or else only that unit.
fn system(frames: [Frame; 2], unit: Option<Unit>) -> Option<Crs> {
    let holds =
        |crs: &Crs| !crs.is_local() && crs.units().is_none_or(|own| Some(own.horizontal) == unit);
    let declared = frames.into_iter().filter_map(|frame| frame.crs).find(holds);
    declared.or_else(|| unit.map(|unit| Crs::local(unit.into())))
}

fn columns(rows: &[Measured]) -> Vec<Column> {
    let numbers = |value: &dyn Fn(&Measured) -> f64| Column::F64(rows.iter().map(value).collect());
    let significant = Column::U8(rows.iter().map(|row| row.is_significant().into()).collect());
    let mut columns =
        vec![numbers(&|row| row.distance), numbers(&|row| row.level_of_detection), significant];
    columns.extend([0, 1].map(|epoch| numbers(&|row| row.spread[epoch])));
    columns.extend(
        [0, 1].map(|epoch| Column::U32(rows.iter().map(|row| row.count[epoch] as u32).collect())),
    );
    columns.extend([0, 1, 2].map(|axis| numbers(&|row| row.normal[axis])));
    columns
}
