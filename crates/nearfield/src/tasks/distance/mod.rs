//! Distances to a reference, judged against a tolerance.

mod accumulator;
pub mod faces;
mod fields;
mod job;
mod page;
pub mod sides;
pub mod tolerance;
mod vertical;

use std::ops::ControlFlow;
use std::path::Path;

use nearfield_core::geometry::Bounds;
use nearfield_io::Parts;

pub use fields::ExtraField;
pub use job::DistanceJob;

use crate::base::options::{Kind, options};
use crate::base::{Error, Points, Progress, ensure, memory};
use crate::device::{Device, main_device};
use crate::files::Unit;
use crate::index::{CloudDistanceOptions, MeshDescription, Reference, Sign};
use crate::pipeline::{Input, Pipeline, outcome};
use crate::report::HtmlReport;
use crate::statistics::check::check_required;
use crate::statistics::{Check, Statistics, Tolerance};
use crate::tasks::declared::{Output, results};
use accumulator::{Accumulator, Target};
use faces::{Faces, Vertices};
use vertical::Ground;

options! {
    /// The settings of [`distance`](distance).
    #[derive(Copy, PartialEq)]
    pub struct DeviationOptions {
        /// How distances get their sign; auto is negative inside solids and behind sheets.
        ///
        /// Distances to a cloud have none.
        sign: Sign = Sign::Auto => { value_name: "RULE", label: "Sign rule" },
        /// Swap the signs, so that inside is positive.
        flip: bool = false => { label: "Signs flipped" },
        /// Measure heights above a mesh or a raster, and not distances.
        ///
        /// Of several layers, the nearest that faces up counts. Points over a hole or off the edge
        /// get NaN, and are never within the tolerance.
        vertical: bool = false => { label: "Vertical" },
        /// Give farther points NaN, and count them apart.
        ///
        /// They are never within the tolerance.
        max_distance: Option<f64> = None => { value_name: "D", label: "Cut-off" },
        /// Measure to a plane through the K nearest points of a cloud.
        ///
        /// It is [`CloudDistanceOptions::plane`].
        plane: Option<usize> = None => { value_name: "K", label: "Points of a plane" },
        /// The distances that are acceptable.
        tolerance: Option<Tolerance> = None => {
            value_name: "T",
            label: "Tolerance",
            get: |own| tolerance::get(own.tolerance, own.tolerance_unit),
            set: |own, value| tolerance::set(&mut own.tolerance, &mut own.tolerance_unit, value),
        },
        /// The unit of the tolerance, if it has its own. An input must then declare a unit too.
        tolerance_unit: Option<Unit> = None,
        /// The share of the points that must be within the tolerance, from 0 to 1.
        ///
        /// Of a mesh, that share of the area must be too.
        require: Option<f64> = None => {
            kind: Kind::Share, value_name: "SHARE", requires: "tolerance", label: "Required share",
        },
        /// Leave out the points whose closest point is on a free edge of the mesh.
        ///
        /// Those within the cut-off get NaN, and count for no share. With `vertical`, these are the
        /// points over a hole or off the edge.
        exclude_boundary: bool = false => { label: "Free edges excluded" },
        /// Whether to prepare an [`HtmlReport`](crate::report::HtmlReport). A job goes by its own
        /// `report` instead.
        report: bool = false,
    }
}

impl DeviationOptions {
    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        self.of_cloud().check()?;
        let is_by_side = !matches!(self.sign, Sign::Auto | Sign::None);
        ensure!(
            !(self.vertical && is_by_side),
            "heights are positive above, so `vertical` takes no sign rule `{}`",
            self.sign
        );
        self.tolerance.map(Tolerance::check).transpose()?;
        check_required(self.require, self.tolerance.is_none().then_some("tolerance"))
    }

    /// A setting that is for the other kind of reference.
    pub(crate) fn misfit(&self, is_mesh: bool) -> Option<String> {
        Some(match self.sign {
            _ if is_mesh => return self.plane.map(|_| "`plane` needs a cloud".into()),
            _ if self.vertical => {
                "`vertical` needs a mesh or a raster; `reconstruct` makes a mesh of it".into()
            }
            _ if self.flip => "its distances have no sign to `flip`".into(),
            _ if self.exclude_boundary => "it has no boundary to exclude".into(),
            Sign::Auto | Sign::None => return None,
            sign => format!("the sign rule `{sign}` needs a mesh"),
        })
    }

    fn of_cloud(&self) -> CloudDistanceOptions {
        CloudDistanceOptions { max_distance: self.max_distance, plane: self.plane }
    }
}

results! {
    /// The outcome of a [`DistanceJob`](crate::DistanceJob), and the summary of a
    /// [`distance`](crate::inspection::distance).
    pub struct DistanceReport {
        /// The distances that were measured. Of a mesh they are those of its vertices, but the lowest
        /// and the highest are of its faces too.
        pub statistics: Statistics,
        /// The faces that were measured; none of a cloud.
        pub faces: u64,
        /// Where a mesh has its lowest distance, in the coordinates that an output has.
        pub min_at: Option<[f64; 3]> => Output::optional,
        /// Likewise its highest.
        pub max_at: Option<[f64; 3]> => Output::optional,
        /// The share of a mesh's area that is within the tolerance: under 1 if any point is not.
        pub area_share: Option<f64>,
        /// The points that are withheld or not finite.
        pub skipped: u64,
        /// The points beyond the cut-off.
        pub beyond: u64,
        /// The points that have no height, as they are over a hole or off the edge.
        pub outside: u64,
        /// The points that were left out as their closest point is on a free edge.
        pub boundary: u64,
        /// The points that are within the tolerance only of the far side of a thin wall. They count
        /// as above or below, as they are on their own side.
        pub wrong_side: u64,
        /// The verdict, if there is a tolerance.
        pub check: Option<Check>,
        /// The points that were left out for their class.
        pub other_classes: u64,
        /// The device that measured the most points.
        pub device: Device,
        /// The rule that gave the signs: [`Sign::Auto`] only if no simpler rule is equivalent.
        pub sign: Sign,
        /// How the signs were decided, in one line for people.
        pub sign_summary: String,
        /// The reference, if it is a mesh. The description's optional fields are left empty.
        pub mesh: Option<MeshDescription> => Output::omitted,
        /// The finite points of the reference, if it is a cloud.
        pub reference_points: Option<u64> => Output::omitted,
        /// The unit of the lengths, if an input declares one.
        pub unit: Option<Unit>,
        /// The farthest that a triangle lies from the curved face that it stands for, if an input has any.
        pub tessellation: Option<f64>,
        /// What the user should know.
        pub warnings: Vec<String>,
    }
}

results! {
    /// The outcome of [`distance`](distance).
    pub struct Deviation {
        /// The distance of each point; NaN where it was not measured.
        pub distance: Vec<f64>,
        /// The statistics, the counts and the verdict.
        pub summary: DistanceReport => Output::inline,
        /// The page, if it was asked for.
        pub report: Option<HtmlReport>,
    }
}

outcome!(Deviation: summary.warnings, report);

/// Measures `points` against `reference`, and sums the distances up.
pub fn distance<'a>(
    points: impl Into<Points<'a>>,
    reference: impl Into<Reference<'a>>,
    options: &DeviationOptions,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Deviation, Error> {
    let reference = reference.into();
    Pipeline::in_memory(reference.options()).run(progress, |pipeline| {
        run(pipeline, Input::points(points), Input::index(reference), options, None, &[])
    })
}

/// As [`distance`](distance) for a mesh. It has a row for each vertex, but its lowest and highest
/// distance and its verdict cover the faces too.
pub fn mesh_distance<'a>(
    vertices: impl Into<Points<'a>>,
    faces: &'a [[u32; 3]],
    reference: impl Into<Reference<'a>>,
    options: &DeviationOptions,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Deviation, Error> {
    let reference = reference.into();
    Pipeline::in_memory(reference.options()).run(progress, |pipeline| {
        run(pipeline, Input::mesh(vertices, faces), Input::index(reference), options, None, &[])
    })
}

/// The task. An `output` takes the points of a file with their distances and the `extras`.
pub fn run(
    pipeline: &mut Pipeline,
    cloud: Input<'_>,
    reference: Input<'_>,
    options: &DeviationOptions,
    output: Option<&Path>,
    extras: &[ExtraField],
) -> Result<Deviation, Error> {
    options.check()?;
    let [mut cloud, mut reference] = declare(pipeline, cloud, reference)?;
    let options = &options.in_unit(pipeline.unit())?;
    if let Some(tolerance) = options.tolerance {
        pipeline.tessellate_for([&mut cloud, &mut reference], tolerance, None)?;
    }
    let mut source = pipeline.source(&cloud)?;
    let is_mesh = reference.is_mesh()?;
    check_kind(&reference, is_mesh, options, extras)?;
    // The sides of tiles are judged together, by their caller.
    if is_mesh && options.tolerance.is_some() && !options.vertical && !cloud.is_tile() {
        source.keep_sample();
    }
    let holds_text = output.is_some_and(fields::holds_text);
    let attributes = fields::attributes(is_mesh, options.sign, extras, holds_text);
    let file = pipeline.output(output, &source, &attributes)?;

    let mut distance = memory::rows(source.known_len().unwrap_or(0), 1)?;
    let mut accumulator = Accumulator::new(*options);
    let mut vertices = cloud.has_measured_faces()?.then(Vertices::default);
    let keeps_rows = pipeline.keeps_rows();
    let wants_details = output.is_some() && !extras.is_empty();
    let (index, frame, device) = pipeline.stream(&mut source, file, |stream| {
        let pipeline = &mut *stream.pipeline;
        let (mut raster, mut index) = (None, None);
        let cells = if options.vertical { pipeline.raster(&reference)? } else { None };
        let (target, frame) = match cells {
            Some((cells, frame)) => {
                pipeline.index_options().device.check()?;
                (
                    Target::Ground(Ground::Raster(raster.insert(cells), pipeline.index_options())),
                    frame,
                )
            }
            None => {
                let (built, frame) = pipeline.index(&reference)?;
                match index.insert(built).reference().check("the reference")? {
                    Reference::Mesh(mesh) if options.vertical => {
                        (Target::Ground(Ground::of_mesh(mesh)?), frame)
                    }
                    any => (Target::Closest(any), frame),
                }
            }
        };
        let parts = parts_for(&target, extras).map_err(|cause| reference.refuse(cause.into()))?;
        stream.each(|points| {
            let (distances, details) = accumulator.measure(&target, points, wants_details)?;
            vertices.iter_mut().for_each(|vertices| vertices.add(points, &distances));
            if keeps_rows {
                distance.extend_from_slice(&distances);
            }
            let mut columns = Vec::new();
            if output.is_some() {
                columns = fields::columns(extras, points, distances, &details, cloud.stretch());
                columns.extend(parts.map(|parts| fields::part_column(parts, &details, holds_text)));
            }
            Ok((columns, target.device()))
        })?;
        let device = main_device(target.device());
        if let Some(Vertices { extremes, is_skipped }) = vertices
            && let Some(mesh) =
                stream.pipeline.measured_mesh(&cloud, &is_skipped, target.options())?
        {
            let mut faces = Faces { target: &target, options: *options, extremes, warning: None };
            let sums = faces.run(&mesh)?;
            accumulator.add_faces(mesh.counts()[1], sums, &faces, cloud.stretch());
            stream.pipeline.warn(faces.warning.map(|text| cloud.about(text)));
        }
        drop(target);
        Ok((index, frame, device))
    })?;

    let typical = accumulator.statistics.rms();
    pipeline.check_match(&source.frame(), &frame, typical)?;
    let target = index.as_ref().map(|index| index.reference());
    if let Some(Reference::Mesh(mesh)) = target.filter(|_| !options.vertical) {
        pipeline.warn(mesh.warnings(options.sign).into_iter().map(|text| reference.about(text)));
        if let Some(tolerance) = options.tolerance
            && !cloud.is_tile()
            && sides::has_thin_walls(mesh, tolerance)?
            && let Some(sample) = source.take_sample()
            && let Some(found) = sides::WrongSides::find(sample, mesh, *options)?
        {
            accumulator.count_as_out(found.count_all(pipeline, &cloud)?);
        }
    }
    let misses_all = accumulator.misses_all() && !cloud.is_tile();
    let mut done = accumulator.finish(target, device, pipeline.unit());
    done.summary.check = done.summary.check.map(|check| pipeline.judge(check));
    done.summary.other_classes = source.other_classes;
    done.summary.tessellation = pipeline.tessellation();
    if let Some(target) = target {
        pipeline.check_vertical([&cloud, &reference], target, typical)?;
    }
    if misses_all {
        return Err(vertical::no_overlap(&source.frame(), &frame));
    }
    Ok(Deviation { distance, ..done })
}

/// The parts of the reference, if their field is among the `extras`.
fn parts_for<'a>(
    target: &Target<'a>,
    extras: &[ExtraField],
) -> Result<Option<&'a Parts>, &'static str> {
    let mesh = match *target {
        Target::Closest(Reference::Mesh(mesh)) | Target::Ground(Ground::Mesh(mesh, _)) => {
            Some(mesh)
        }
        _ => None,
    };
    match mesh.map(|mesh| mesh.parts()) {
        None if extras.contains(&ExtraField::Face) => {
            Err("heights above a raster have no field `face`")
        }
        _ if !extras.contains(&ExtraField::Part) => Ok(None),
        Some(parts) if !parts.list.is_empty() => Ok(Some(parts)),
        _ => Err("the reference names no parts, so it has no field `part`"),
    }
}

/// As [`run`] for a file whose `distances` to a cloud are known, since that cloud is spread over a
/// cluster. Of the `reference` only the origin counts, and its points lie between two `corners`.
pub fn run_measured(
    pipeline: &mut Pipeline,
    cloud: Input<'_>,
    reference: Input<'_>,
    corners: [[f64; 3]; 2],
    mut distances: &[f64],
    options: &DeviationOptions,
    output: &Path,
) -> Result<Deviation, Error> {
    let [cloud, reference] = declare(pipeline, cloud, reference)?;
    let options = &options.in_unit(pipeline.unit())?;
    let mut source = pipeline.source(&cloud)?;
    let file = pipeline.output(
        Some(output),
        &source,
        &fields::attributes(false, Sign::None, &[], false),
    )?;
    let changed = || cloud.refuse("it could not be read twice with the same points".into());
    let mut accumulator = Accumulator::new(*options);
    let index_options = pipeline.index_options();
    pipeline.stream(&mut source, file, |stream| {
        stream.each(|points| {
            let own = distances.split_off(..points.len()).ok_or_else(changed)?;
            accumulator.add(points, own, index_options)?;
            Ok((
                fields::columns(&[], points, own.to_vec(), &Default::default(), cloud.stretch()),
                Device::Cpu,
            ))
        })
    })?;
    if !distances.is_empty() {
        return Err(changed());
    }
    let [min, max] = corners.map(Into::into);
    let frame = reference.frame(Bounds { min, max });
    pipeline.check_match(&source.frame(), &frame, accumulator.statistics.rms())?;
    Ok(accumulator.finish(None, Device::Cpu, pipeline.unit()))
}

fn declare<'a>(
    pipeline: &mut Pipeline,
    cloud: Input<'a>,
    reference: Input<'a>,
) -> Result<[Input<'a>; 2], Error> {
    let mut inputs =
        [cloud.called("Cloud", "the cloud"), reference.called("Reference", "the reference")];
    pipeline.declare_measured(&mut inputs)?;
    Ok(inputs)
}

/// Refuses a setting for the other kind of reference: the input is then not what the user thinks.
fn check_kind(
    reference: &Input<'_>,
    is_mesh: bool,
    options: &DeviationOptions,
    extras: &[ExtraField],
) -> Result<(), Error> {
    let cause = match options.misfit(is_mesh) {
        Some(cause) => cause,
        None if is_mesh && extras.contains(&ExtraField::Index) => {
            "it has the field `face`, not `index`".into()
        }
        None if !is_mesh && extras.contains(&ExtraField::Face) => {
            "it has the field `index`, not `face`".into()
        }
        None if !is_mesh && extras.contains(&ExtraField::Part) => "it has no parts".into(),
        None => return Ok(()),
    };
    let kind = if is_mesh { "is a mesh" } else { "has no face, so it is a cloud" };
    Err(reference.refuse(format!("the reference {kind}, and {cause}")))
}
