//! From a raw scan to a verdict on a part.
//!
//! `placing` finds the scan's unit and pose. `skin` lays its surfels on the model, and `reading`
//! measures each point against its own side, once `material` has told the part from its table and clamps. `defects` are found where the
//! deviation, without the noise, exceeds the tolerance, and at the `edges` of thin walls that end
//! too soon. `coverage` is what the scan has seen.
//!
//! In an `assembly` of parts, those that have `offsets` or are `missing` are found first, and the
//! scan is measured against the rest as it was built. In a `building`, `furniture` is told from
//! the walls by rules of its own. `parts` sums up each one.

mod assembly;
mod building;
mod coverage;
mod defects;
mod edges;
mod furniture;
mod job;
mod load;
mod material;
mod missing;
mod offsets;
mod page;
mod parts;
mod placing;
mod reading;
mod section;
mod skin;
mod storeys;

use std::ops::ControlFlow;
use std::path::Path;

use nearfield_io::{Attribute, Column, Part, ScalarType};

pub use job::InspectJob;
pub use parts::PartSummary;
pub use section::SectionPlane;

use super::align::Alignment;
use super::distance::tolerance;
use crate::base::options::{Kind, named, options};
use crate::base::{Error, Points, Progress, Vec3, ensure, progress};
use crate::device::{Device, main_device};
use crate::files::{Transform, Unit};
use crate::index::{MeshIndex, Reference, Sign};
use crate::pipeline::{self, Edits, Input, Pipeline, outcome};
use crate::report::HtmlReport;
use crate::statistics::numbers::rounded;
use crate::statistics::{Statistics, Tolerance};
use crate::tasks::declared::{Output, results};
use assembly::Assembly;
use coverage::Coverage;
use defects::Regions;
use load::{Scan, load};
use reading::Reading;
use skin::Built;

/// The share of the outer area that must be seen, unless another is asked for.
const USUAL_COVERAGE: f64 = 0.45;
/// From within, under half of a building's area can be seen, and furniture hides some of that.
const BUILDING_COVERAGE: f64 = 0.3;
/// Fewer points show no surface.
const MIN_POINTS: usize = 100;
/// Half the tolerance's width must be so many times the noise.
const MIN_TOLERANCE_IN_NOISES: f64 = 1.5;
/// And it must be under this share of the model's diagonal.
const MAX_TOLERANCE: f64 = 0.1;
/// A defect is gross from this share of the model's diagonal, and so many tolerances. More than
/// two, on a scan that fits only in part, are those of another design.
const GROSS: [f64; 2] = [0.005, 3.0];
const MAX_GROSS: usize = 2;

options! {
    /// The settings of [`inspect`](inspect).
    pub struct InspectOptions {
        /// The deviations that are acceptable. It must be set.
        tolerance: Option<Tolerance> = None => {
            value_name: "T",
            label: "Tolerance",
            get: |own| tolerance::get(own.tolerance, own.tolerance_unit),
            set: |own, value| tolerance::set(&mut own.tolerance, &mut own.tolerance_unit, value),
        },
        /// The unit of the tolerance, if it has its own. An input must then declare a unit too.
        tolerance_unit: Option<Unit> = None,
        /// The share of the model's outer area that must be seen. If unset: 45%, or 30% of a building.
        coverage: Option<f64> = None => {
            kind: Kind::Share, value_name: "SHARE", label: "Required coverage",
        },
        /// What is scanned: in a building, furniture and people are set aside.
        /// If unset: a building for IFC, and for a model of several parts that is scanned from within.
        subject: Option<Subject> = None => { value_name: "KIND", label: "Subject" },
        /// Moves the scan first. The alignment then starts from there, and searches no further.
        transform: Option<Transform> = None,
        /// Whether to align the scan with the model.
        align: bool = true,
        /// Where the scanner stood, in the scan's coordinates. They go before what its file says.
        viewpoints: Vec<[f64; 3]> = Vec::new(),
        /// The planes along which a report cuts the model.
        sections: Vec<SectionPlane> = Vec::new(),
        /// The title of a report.
        title: Option<String> = None,
        /// Whether to prepare an [`HtmlReport`](crate::report::HtmlReport). A job goes by its own
        /// `report` instead.
        report: bool = false,
    }
}

impl InspectOptions {
    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(&self) -> Result<Tolerance, Error> {
        let share = self.coverage.unwrap_or(USUAL_COVERAGE);
        let is_share = (0.0..=1.0).contains(&share);
        ensure!(is_share, "coverage must be a share from 0 to 1, such as 0.8, not {share}");
        let is_place = |&place: &[f64; 3]| Vec3::from(place).is_finite();
        ensure!(self.viewpoints.iter().all(is_place), "a viewpoint must be three finite numbers");
        let missing = || Error::Argument("an inspection needs a tolerance".into());
        let tolerance = self.tolerance.ok_or_else(missing)?.check()?;
        ensure!(
            tolerance.half_width() > 0.0,
            "the tolerance must have a width, and a finite limit"
        );
        Ok(tolerance)
    }
}

named! {
    /// What a scan is of. It decides which things near the model are taken for its own material.
    pub enum Subject as "subject" {
        /// A part or an assembly, on which a bump is a defect.
        #[default]
        Object = "object",
        /// A building, in which furniture and people are no defects.
        Building = "building",
    }
}

named! {
    /// The outcome of an inspection.
    pub enum Verdict as "verdict" {
        /// There is no defect, and enough of the model was seen.
        Passed = "passed",
        /// There is a defect, or a part is missing.
        Failed = "failed",
        /// There is no defect in what was seen, but that is too little, or a part seems to be absent.
        #[default]
        Incomplete = "incomplete",
    }
}

results! {
    /// A connected region whose deviation, with the noise averaged out, exceeds the tolerance.
    pub struct Defect {
        /// Its greatest deviation. Positive is excess material.
        pub worst: f64,
        /// Where that is on the model, in the coordinates that the model stores.
        pub place: [f64; 3],
        /// The area of the model that it takes.
        pub area: f64,
        /// The name of the model's part.
        pub part: String,
        /// Its place among the parts, as several may share a name.
        pub part_index: usize,
    }
}

results! {
    /// The outcome of [`inspect`](inspect).
    pub struct Inspection {
        /// Whether the part has passed.
        pub verdict: Verdict => |verdict: Verdict| Output::from(verdict.name()),
        /// The share of the model's outer area that was seen, from 0 to 1.
        pub coverage: f64,
        /// The share that had to be seen.
        pub required_coverage: f64,
        /// Worst first.
        pub defects: Vec<Defect> => Output::list,
        /// The parts of the model.
        pub parts: Vec<PartSummary> => Output::list,
        /// The unseen parts that seem to be absent, as the scan runs on through their places.
        #[doc(hidden)]
        pub vacant: Vec<usize> => |_| Output::Omitted,
        /// What the scan was taken to be of.
        pub subject: Subject => |subject: Subject| Output::from(subject.name()),
        /// The farthest that the model's triangles lie from its curved faces, if it was cut from such.
        pub tessellation: Option<f64>,
        /// From the scan to the model as they are stored, with any change of unit.
        pub transform: Transform,
        /// The factor by which the scan was found to be in another unit, or 1.
        pub scale: f64,
        /// How well the scan was aligned, if it was.
        pub alignment: Option<Alignment> => Output::optional,
        /// The deviation of each point from its own side; NaN for one that is not of the model. A
        /// job leaves it empty.
        pub distance: Vec<f64>,
        /// Of those deviations, noise included.
        pub statistics: Statistics,
        /// The limits, in the unit of the lengths.
        pub tolerance: Tolerance => |own: Tolerance| Output::from(Some([own.lower, own.upper])),
        /// The standard deviation of the scanner's noise.
        pub noise: f64,
        /// The points that are not of the model, such as those of a table or a clamp.
        pub ignored: u64,
        /// The points that are withheld or not finite.
        pub skipped: u64,
        /// The device that measured the most points.
        pub device: Device,
        /// The unit of the lengths, which is the model's, if it is known.
        pub unit: Option<Unit>,
        /// What the user should know.
        pub warnings: Vec<String>,
        /// The page, if it was asked for.
        pub report: Option<HtmlReport>,
    }
}

outcome!(Inspection: warnings, report);

impl Inspection {
    /// Rounded down, so that too little never reads as enough.
    fn coverage_percent(&self) -> f64 {
        (1000.0 * self.coverage).floor() / 10.0
    }

    /// The number of parts that have this status.
    pub fn count_parts(&self, status: &str) -> usize {
        self.parts.iter().filter(|part| part.status == status).count()
    }

    /// The reason for the verdict, with the coverage, in one line for people.
    pub fn reason(&self) -> String {
        let mut seen = format!("{}% of the model was seen", self.coverage_percent());
        if let (unseen @ 1.., all @ 2..) = (self.count_parts("unseen"), self.parts.len()) {
            seen += &format!(" ({unseen} of its {all} parts not at all)");
        }
        let counted = |count: usize, noun: &str| match count {
            0 => None,
            1 => Some(format!("1 {noun}")),
            _ => Some(format!("{count} {noun}s")),
        };
        let faults = [
            counted(self.defects.len(), "defect"),
            counted(self.count_parts("missing"), "missing part"),
        ];
        match self.verdict {
            Verdict::Failed => {
                format!("{}; {seen}", Vec::from_iter(faults.into_iter().flatten()).join(" and "))
            }
            Verdict::Passed => format!("no defect; {seen}"),
            _ if !self.vacant.is_empty() => {
                let more = counted(self.vacant.len() - 1, "other part");
                let more = more.map_or(String::new(), |more| format!(" and {more}"));
                format!(
                    "the scan runs on through the place of {}{more}, which only a scanner's viewpoint \
                     can show to be missing; {seen}",
                    self.parts[self.vacant[0]].name
                )
            }
            _ if self.coverage >= self.required_coverage => {
                format!("a tile of the scan could not be read; {seen}")
            }
            _ => {
                format!("only {seen}, and {}% must be", rounded(100.0 * self.required_coverage, 14))
            }
        }
    }
}

/// Inspects a part: aligns its `scan` with the `model`, sets aside what is not of the model, and
/// finds the defects and the coverage. `progress` is called between steps, and can cancel.
///
/// A scan that fits the model in no pose, and a tolerance within the scan's noise, are errors.
pub fn inspect<'a>(
    scan: impl Into<Points<'a>>,
    model: &'a MeshIndex,
    options: &InspectOptions,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Inspection, Error> {
    Pipeline::in_memory(model.options()).run(progress, |pipeline| {
        run(pipeline, Input::points(scan), Input::index(model), options, Files::default())
    })
}

/// The files that an inspection writes, besides its page.
#[derive(Clone, Copy, Default)]
pub struct Files<'a> {
    /// The aligned points of a file, with their deviations.
    pub output: Option<&'a Path>,
    /// The findings part by part, as CSV.
    pub table: Option<&'a Path>,
}

/// The task.
pub fn run(
    pipeline: &mut Pipeline,
    scan: Input<'_>,
    model: Input<'_>,
    options: &InspectOptions,
    Files { output, table }: Files<'_>,
) -> Result<Inspection, Error> {
    let limits = options.check()?;
    let stored = scan.called("Scan", "the scan");
    let mut inputs = [model.called("Model", "the model"), stored.clone()];
    pipeline.declare_moved(&mut inputs, 1, options.transform.as_ref())?;
    pipeline.tessellate_for(&mut inputs[..1], limits, options.tolerance_unit)?;
    pipeline.protect("Start", options.transform.as_ref().and_then(Transform::source));
    let [model, scan] = &inputs;
    let fields = [("C2M signed distances", ScalarType::F64), ("set aside", ScalarType::U8)]
        .map(|(name, kind)| Attribute::new(name, kind));
    if output.is_some() {
        // A trial, so that a bad output is refused before the work.
        pipeline.output(output, &pipeline.source(&stored)?, &fields)?;
    }
    let table = table.map(|path| pipeline.start(path, None, parts::create_table)).transpose()?;
    let no_mesh = || {
        let cause = "the model has no face, so it is a cloud, and has neither sides nor an area to \
                     cover; give the scan first and then a mesh, or use `align` and `distance`";
        model.refuse(cause.into())
    };
    if !model.is_mesh()? {
        return Err(no_mesh());
    }
    let (index, frame) = pipeline.index(model)?;
    let Reference::Mesh(mesh) = index.reference() else { return Err(no_mesh()) };
    let without_zones = assembly::without_zones(mesh)?;
    let mesh = without_zones.as_ref().unwrap_or(mesh);
    let cuts = options.sections.iter().map(|plane| plane.cut(mesh, model.stretch()));
    let cuts = cuts.collect::<Result<Vec<_>, _>>()?;

    let mut points = load(pipeline, scan, options)?;
    let start = scan.stretch().after(&options.transform.clone().unwrap_or_default())?;
    points.transform(&start);
    let placed = placing::place(&points, mesh, options).map_err(|error| scan.blame(error))?;
    pipeline.rescale(&frame, placed.scale);
    let tolerance = tolerance::in_unit(limits, options.tolerance_unit, pipeline.unit())?;
    let diagonal = mesh.surface().diagonal;
    ensure!(
        tolerance.half_width() < MAX_TOLERANCE * diagonal,
        "a tolerance of {tolerance} would pass anything, as the model's diagonal is {}; it is in the \
         model's unit unless one follows, as in 15mm",
        rounded(diagonal, 3)
    );
    let motion = placed.centred(&points, mesh, tolerance)?;
    points.transform(&motion);
    if let Some(whole) = pipeline.with_all_parts(model)? {
        let without_zones = assembly::without_zones(&whole)?;
        points.leave_out(without_zones.as_ref().unwrap_or(&whole), mesh, tolerance)?;
    }
    let centre = mesh.surface().bounds.centre();
    let aligned_by = Vec3::from(motion.apply(centre.to_array())) - centre;

    progress::start_pass(if output.is_some() { 0.5 } else { 1.0 });
    let mut assembly = Assembly::new(mesh);
    let subject = match options.subject {
        Some(subject) => subject,
        None => building::subject_of(&points, mesh, tolerance)?,
    };
    if assembly.members.is_empty() && subject == Subject::Building {
        assembly = Assembly::whole(mesh);
    }
    let reading = Reading::new(
        points,
        (mesh, &mut assembly),
        subject,
        tolerance,
        placed.alignment.is_some().then_some(aligned_by),
    )?;
    let motion = motion.followed_by(&reading.recentred);
    let transform = model.stretch().undone_after(&start.then(&motion))?;
    if MIN_TOLERANCE_IN_NOISES * reading.noise > tolerance.half_width() {
        let [noise, least] =
            [1.0, MIN_TOLERANCE_IN_NOISES].map(|by| rounded(by * reading.noise, 2));
        return Err(scan.blame(Error::Unfit(format!(
            "the scan's noise is {noise}, so it cannot judge a tolerance of {tolerance}; that must \
             be at least {least} each way"
        ))));
    }
    let is_moved = assembly.offsets.iter().any(Option::is_some);
    let moved = is_moved.then(|| assembly.select(mesh, |_| true)).transpose()?.flatten();
    let shown = moved.as_ref().map_or(mesh, |moved| &moved.mesh);
    let regions = Regions::find(&reading, shown, subject, tolerance)?
        .with_offsets(reading.skin.as_ref(), &assembly);
    let built = Built { mesh: shown, face_part: &mesh.parts().face_part };
    let coverage =
        Coverage::new(&reading, built, &assembly.is_missing).map_err(|error| model.blame(error))?;
    let name = model.name().file_stem().unwrap_or_default().to_string_lossy();
    let whole = [Part::named(name.clone())];
    let listed = if assembly.members.is_empty() || mesh.parts().list.is_empty() {
        &whole[..]
    } else {
        &mesh.parts().list
    };
    let defects = regions.defects(&reading, (&coverage, &assembly), model.stretch(), |part| {
        listed[part].name.clone()
    });

    let least = (GROSS[0] * diagonal).max(GROSS[1] * tolerance.half_width());
    let is_gross = |defect: &&Defect| {
        let is_displaced = assembly.offset(defect.part_index as u32) != Vec3::ZERO;
        tolerance.excess(defect.worst) > least && !is_displaced && subject == Subject::Object
    };
    let gross = defects.iter().filter(is_gross).count();
    let is_partial = |found: &Alignment| !found.is_close || coverage.share < USUAL_COVERAGE;
    if gross > MAX_GROSS && placed.alignment.as_ref().is_some_and(is_partial) {
        return Err(scan.blame(Error::Unfit(format!(
            "the scan seems to be of another part: it has some faces in common with the model, but \
             differs grossly in {gross} places; to measure it all the same, align it first and give \
             --no-align (in Python, align=False)"
        ))));
    }

    let mut statistics = Statistics::with_tolerance(tolerance);
    statistics.add_for_job(&reading.distance, mesh.options())?;
    let usual = if subject == Subject::Building { BUILDING_COVERAGE } else { USUAL_COVERAGE };
    let required_coverage = options.coverage.unwrap_or(usual);
    let parts = match assembly.members.is_empty() {
        true => vec![parts::only(&listed[0], &statistics, &regions, &coverage)],
        false => parts::summaries((listed, &assembly), &reading, &regions, &coverage),
    };
    // Glass, and a door that stands open, leave their places vacant too.
    let is_doubtful = |&at: &usize| {
        let member = &assembly.members[at];
        assembly.is_vacant[at]
            && parts[at].status == "unseen"
            && !member.is_glazed
            && !member.is_door
    };
    let vacant = Vec::from_iter((0..assembly.members.len()).filter(is_doubtful));
    let verdict = match coverage.share {
        _ if pipeline.has_failed_tiles() => Verdict::Incomplete,
        _ if parts.iter().any(|part| matches!(part.status, "out" | "missing")) => Verdict::Failed,
        share if share == 0.0 || share < required_coverage => Verdict::Incomplete,
        _ if !vacant.is_empty() => Verdict::Incomplete,
        _ => Verdict::Passed,
    };
    pipeline.warn(mesh.warnings(Sign::Auto).into_iter().map(|text| model.about(text)));
    let mut done = Inspection {
        verdict,
        coverage: coverage.share,
        required_coverage,
        defects,
        parts,
        vacant,
        subject,
        tessellation: pipeline.tessellation(),
        transform,
        scale: placed.scale,
        warnings: placed.warnings().into_iter().chain(coverage.warning.clone()).collect(),
        alignment: placed.alignment.map(|own| Alignment { unit: pipeline.unit(), ..own }),
        distance: Vec::new(),
        ignored: reading.distance.len() as u64 - reading.skipped - statistics.count(),
        skipped: reading.skipped,
        statistics,
        tolerance,
        noise: reading.noise,
        device: main_device(mesh.device()),
        unit: pipeline.unit(),
        report: None,
    };
    if let Some(alignment) = &mut done.alignment {
        alignment.transform = done.transform.clone();
    }
    if options.report {
        let mut painted = coverage.painted(shown, &regions.sound_values(), &reading.ignored);
        let is_absent = |&part: &u32| assembly.is_missing.get(part as usize) == Some(&true);
        painted.absent = mesh.parts().face_part.iter().map(is_absent).collect();
        if subject == Subject::Building {
            painted.storeys = storeys::of(mesh, &assembly, &done.parts);
        }
        let findings = page::Findings { name: &name, worst: regions.worst(), painted, cuts };
        done.report = Some(page::of(&done, options, findings, model.stretch()));
    }
    if let Some(file) = table {
        let text = parts::table(&done.parts);
        pipeline.stage(move || file.stage(text.as_bytes()));
    }
    if let Some(path) = output {
        let moved = stored.edits(Edits { transform: Some(&done.transform), ..Edits::default() });
        let mut source = pipeline.source(&moved)?;
        source.moved_into = frame.crs;
        let file = pipeline::Output::create(path, &source, &fields, pipeline.overwrites())?;
        let mut values = reading.distance.iter().copied();
        progress::start_pass(1.0);
        pipeline.stream(&mut source, Some(file), |stream| {
            stream.each(|points| {
                let distances: Vec<f64> = values.by_ref().take(points.len()).collect();
                let ignored =
                    distances.iter().map(|distance| u8::from(distance.is_nan())).collect();
                Ok((vec![Column::F64(distances), Column::U8(ignored)], done.device))
            })
        })?;
    }
    if pipeline.keeps_rows() {
        done.distance = reading.distance;
    }
    Ok(done)
}
