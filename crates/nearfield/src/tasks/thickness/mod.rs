//! The thickness of a solid's walls, or of a room's.

mod balls;
mod buried;
mod job;
mod page;
pub(super) mod pieces;
mod scanned;
mod walls;

use std::ops::ControlFlow;
use std::path::Path;

use nearfield_core::geometry::Vec3;
use nearfield_core::mesh::sign::PieceKind;
use nearfield_core::mesh::surface::{Need, Surface};
use nearfield_io::{Attribute, Column, ScalarType};

pub use job::ThicknessJob;
pub(super) use pieces::halves;

use crate::base::options::{Kind, check_count, check_length, named, options};
use crate::base::{Error, Points, Progress, memory, progress};
use crate::device::{Device, IndexOptions, in_chunks, main_device};
use crate::files::Unit;
use crate::index::MeshIndex;
use crate::pipeline::{Input, Pipeline, outcome};
use crate::report::HtmlReport;
use crate::scan::scene::Scale;
use crate::statistics::check::check_required;
use crate::statistics::{Check, Statistics, Tolerance};
use crate::tasks::declared::results;
use buried::{BURIED_SHELL, Buried};
use pieces::Piece;
use walls::{Material, Sample};

/// What a wall's thickness means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ThicknessMethod {
    /// How far a ray along the inward normal runs until it leaves the solid.
    #[default]
    Ray,
    /// The diameter of the largest ball that touches the point from inside.
    Sphere,
}

named!(ThicknessMethod, "method", Ray = "ray", Sphere = "sphere");

options! {
    /// The settings of [`thickness`](thickness).
    #[derive(Copy, PartialEq)]
    pub struct ThicknessOptions {
        /// Along the inward normal, or by the largest ball that fits.
        method: ThicknessMethod = ThicknessMethod::Ray => { value_name: "METHOD", label: "Method" },
        /// Cut large faces until there are about so many samples; each face gets at least one.
        samples: usize = 100_000 => { value_name: "N", label: "Samples asked for" },
        /// Contacts less far round from the sample do not collapse a ball; 0 gives the plain
        /// inscribed one.
        ///
        /// It is in degrees, as seen from the ball's centre. Such a contact only limits the ball to
        /// the solid's width there. The default keeps it from collapsing into right-angled edges.
        angle: f64 = 100.0 => { value_name: "DEGREES", label: "Least angle of a contact" },
        /// Measure the other side of the faces: the gaps about a solid, or the space of a room.
        flip: bool = false => { label: "Other side" },
        /// The least thickness that is acceptable.
        ///
        /// A wall that misses it by no more than the rounding of the coordinates reads as just this.
        minimum: Option<f64> = None => { value_name: "T", label: "Minimum" },
        /// The share of the area that must reach the minimum. If unset: all.
        require: Option<f64> = None => {
            kind: Kind::Share, value_name: "SHARE", requires: "minimum", label: "Required share",
        },
        /// Whether to prepare an [`HtmlReport`](crate::report::HtmlReport). A job goes by its own
        /// `report` instead.
        report: bool = false,
        /// The device and the threads.
        index_options: IndexOptions = IndexOptions::default(),
    }
}

impl ThicknessOptions {
    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        if !(0.0..=180.0).contains(&self.angle) {
            return Err(Error::Argument(format!(
                "angle must be from 0 to 180 degrees, not {}",
                self.angle
            )));
        }
        check_count("samples", self.samples, 1..=1 << 30)?;
        check_length("minimum", self.minimum)?;
        check_required(self.require, self.minimum.is_none().then_some("minimum"))
    }
}

results! {
    /// The outcome of [`thickness`](thickness).
    pub struct Thickness {
        /// For each vertex, the least of the samples that are nearest to it; NaN if there is none.
        pub vertex: Vec<f64>,
        /// For each face, the least of its samples; NaN if there is none.
        pub face: Vec<f64>,
        /// By area: they are of as many samples of equal area, and of the two extremes.
        pub statistics: Statistics,
        /// Where the least sample lies.
        pub thinnest: [f64; 3],
        /// The samples that are on no wall: they are buried or stray, or have only open space behind.
        pub skipped: u64,
        /// The samples of a sheet beside a solid, and any whose ray found no end. They never reach the minimum.
        pub beyond: u64,
        /// The verdict, if there is a minimum.
        pub check: Option<Check>,
        /// The device that measured the most samples.
        pub device: Device,
        /// The unit of the lengths, if an input declares one.
        pub unit: Option<Unit>,
        /// The farthest that a triangle lies from the curved face that it stands for, if an input has any.
        pub tessellation: Option<f64>,
        /// What the user should know.
        pub warnings: Vec<String>,
        /// The page, if it was asked for.
        pub report: Option<HtmlReport>,
    }
}

/// The share of a minimum that counts as the tolerance for tessellating. Both sides of a wall are
/// cut, so a tenth of the minimum itself would fail a tube that exceeds it by a fifth.
pub(super) const MINIMUM_SHARE: f64 = 0.1;

outcome!(Thickness: warnings, report);

/// Measures the walls of a solid or a room at the centroids of its faces, or of pieces of large
/// ones. It may have cracks and holes. A mesh that is only a sheet is an error.
pub fn thickness<'a>(
    vertices: impl Into<Points<'a>>,
    faces: &[[u32; 3]],
    options: &ThicknessOptions,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Thickness, Error> {
    let vertices: Points<'_> = vertices.into();
    Pipeline::in_memory(options.index_options)
        .run(progress, |pipeline| run(pipeline, Input::mesh(vertices, faces), options, None))
}

/// The task. An `output` takes the mesh of a file, with the thickness at each vertex.
pub fn run(
    pipeline: &mut Pipeline,
    mesh: Input<'_>,
    options: &ThicknessOptions,
    output: Option<&Path>,
) -> Result<Thickness, Error> {
    options.check()?;
    let mut mesh = mesh.called("Mesh", "the mesh");
    pipeline.declare_measured([&mut mesh])?;
    if let Some(minimum) = options.minimum {
        pipeline.tessellate_for(
            [&mut mesh],
            Tolerance::symmetric(MINIMUM_SHARE * minimum)?,
            None,
        )?;
    }
    let mut source = output.map(|_| pipeline.source(&mesh)).transpose()?;
    let field = [Attribute::new("thickness", ScalarType::F64)];
    let file =
        source.as_ref().map_or(Ok(None), |source| pipeline.output(output, source, &field))?;
    let scale = pipeline.unit().map_or(Scale::Unknown, |unit| Scale::Metres(unit.metres()));
    let mut done = pipeline.with_mesh(&mesh, |mesh, faces| measure(mesh, faces, scale, options))?;
    done.thinnest = mesh.stretch().undo(done.thinnest);
    done.unit = pipeline.unit();
    if let Some(source) = &mut source {
        let mut values = done.vertex.iter().copied();
        progress::start_pass(1.0);
        pipeline.stream(source, file, |stream| {
            stream.each(|points| {
                let column = Column::F64(values.by_ref().take(points.len()).collect());
                Ok((vec![column], done.device))
            })
        })?;
    }
    Ok(done)
}

fn measure(
    mesh: MeshIndex,
    faces: &[[u32; 3]],
    scale: Scale,
    options: &ThicknessOptions,
) -> Result<Thickness, Error> {
    let kinds = &mesh.prepared(Need::Fronts).fronts().kinds;
    if kinds.iter().all(|&kind| kind == PieceKind::Sheet) && !scanned::has_walls(&mesh)? {
        let cause = match mesh.outline().boundary_edges {
            0 => "encloses no volume".into(),
            edges => format!("is open, with {edges} free edges, and neither a solid nor a room"),
        };
        return Err(Error::Unfit(format!("the mesh {cause}, so it has no wall to measure")));
    }
    let material = Material::new(&mesh, options.flip != scanned::is_whole_room(&mesh, scale));
    let max_pieces = (2 * options.samples + faces.len()) as u128;
    memory::admit(max_pieces * 128, format_args!("{} samples", options.samples), "choose fewer")?;
    let pieces = pieces::cut(mesh.surface(), options.samples);
    let mut values = Vec::with_capacity(pieces.len());
    let mut buried = Buried::default();
    let (mut is_counted, mut open) = (Vec::with_capacity(pieces.len()), Vec::new());
    let (minimum, nearly) = options.minimum.map_or((0.0, 0.0), |minimum| {
        (minimum, minimum - rounding(mesh.surface()).min(1e-4 * minimum))
    });
    in_chunks(pieces.len(), |rows| {
        let pieces = &pieces[rows];
        let samples = material.samples(pieces)?;
        buried.add(&mesh, pieces, &samples)?;
        for (sample, found) in samples.iter().zip(measure_samples(&material, &samples, options)?) {
            if found.is_some() && matches!(sample, Sample::Surface(own) if !own.ray.is_enclosed) {
                open.push(values.len());
            }
            let value = found.unwrap_or(f64::NAN);
            is_counted.push(found.is_some());
            values.push(if value >= nearly { value.max(minimum) } else { value });
        }
        Ok(mesh.device())
    })?;
    if !mesh.outline().closed {
        for own in scanned::folds(&mesh, faces, (&pieces, &values), &open) {
            (values[own], is_counted[own]) = (f64::NAN, false);
        }
    }
    let skipped = is_counted.iter().filter(|&&is_counted| !is_counted).count() as u64;
    let area_of = |test: &dyn Fn(usize) -> bool| -> f64 {
        (0..pieces.len()).filter(|&own| test(own)).map(|own| pieces[own].area).sum()
    };
    let (area, area_within) =
        (area_of(&|own| is_counted[own]), area_of(&|own| values[own] >= nearly));

    let limits = options.minimum.map(|lower| Tolerance { lower, upper: f64::INFINITY });
    let mut statistics = Statistics::with_tolerance(limits);
    statistics.add_for_job(&by_area(&pieces, &values), options.index_options)?;
    let least = statistics.min();
    let Some(thinnest) = values.iter().position(|&value| value == least) else {
        return Err(Error::Unfit(
            "no two faces of the mesh have a wall between them on the side that was measured, so it \
             encloses no volume there; --flip (in Python, flip=True) takes the other side".into(),
        ));
    };
    let mut vertex = vec![f64::NAN; mesh.counts()[0]];
    let mut face = vec![f64::NAN; faces.len()];
    for (piece, &value) in pieces.iter().zip(&values) {
        face[piece.face as usize] = face[piece.face as usize].min(value);
        for corner in (0..3).filter(|corner| piece.serves >> corner & 1 == 1) {
            let own = &mut vertex[faces[piece.face as usize][corner] as usize];
            *own = own.min(value);
        }
    }
    let beyond = values.len() as u64 - skipped - statistics.count();
    let has_buried_shell = buried.has_whole_shell();
    let judged = |check: Check| match check.by_area(area_within / area) {
        check if has_buried_shell => check.failing(BURIED_SHELL),
        check => check,
    };
    let warnings = [
        has_buried_shell.then(|| BURIED_SHELL.into()),
        (buried.overlapped > 0).then(|| {
            format!(
                "{} samples lie within another body, as shells overlap, and were not measured",
                buried.overlapped
            )
        }),
        (beyond > 0)
            .then(|| format!("{beyond} samples have no thickness, as on a sheet beside the solid")),
    ];
    let mut done = Thickness {
        vertex,
        face,
        check: Check::new(&statistics, beyond, options.require.or(Some(1.0))).map(judged),
        statistics,
        thinnest: pieces[thinnest].centroid().to_array(),
        skipped,
        beyond,
        device: main_device(mesh.device()),
        unit: None,
        tessellation: mesh.tessellation(),
        warnings: warnings.into_iter().flatten().collect(),
        report: None,
    };
    done.report = options.report.then(|| page::of(&done, options, &pieces, &values));
    Ok(done)
}

/// What the rounding of a mesh's coordinates may take off a wall. If all are float32 numbers, as in
/// an STL file, they count as rounded to those.
pub(super) fn rounding(surface: &Surface) -> f64 {
    let mut coordinates =
        surface.triangles.iter().flat_map(|face| face.corners).flat_map(Vec3::to_array);
    let is_single = coordinates.all(|at| f64::from(at as f32) == at);
    let share = if is_single { 2.0 * f64::from(f32::EPSILON) } else { 64.0 * f64::EPSILON };
    share * surface.bounds.min.max_abs().max(surface.bounds.max.max_abs())
}

/// `None` for a sample that is on no wall.
fn measure_samples(
    material: &Material<'_>,
    samples: &[Sample],
    options: &ThicknessOptions,
) -> Result<Vec<Option<f64>>, Error> {
    let probe =
        |sample: &Sample| if let Sample::Surface(probe) = *sample { Some(probe) } else { None };
    let probes: Vec<_> = samples.iter().filter_map(probe).collect();
    let mut values = material.by_ray(&probes)?;
    if options.method == ThicknessMethod::Sphere {
        balls::by_ball(material, &probes, libm::cos(options.angle.to_radians()), &mut values)?;
    }
    let mut values = values.into_iter();
    let value = |sample: &Sample| match sample {
        Sample::Surface(own) => {
            values.next().filter(|value| own.ray.is_enclosed || !value.is_nan())
        }
        Sample::Sheet => Some(f64::NAN),
        Sample::Buried(_) | Sample::Stray => None,
    };
    Ok(samples.iter().map(value).collect())
}

/// As many values as were measured, at equal steps of their area. The extremes stay.
fn by_area(pieces: &[Piece], values: &[f64]) -> Vec<f64> {
    let measured = values.iter().zip(pieces).filter(|row| !row.0.is_nan());
    let mut sorted: Vec<(f64, f64)> = measured.map(|(&value, piece)| (value, piece.area)).collect();
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let step = sorted.iter().map(|own| own.1).sum::<f64>() / sorted.len() as f64;
    let (mut even, mut covered) = (Vec::with_capacity(sorted.len()), 0.0);
    for &(value, area) in &sorted {
        covered += area / step;
        even.resize((covered.round() as usize).min(sorted.len()), value);
    }
    if let Some(last) = sorted.len().checked_sub(1) {
        even.resize(sorted.len(), sorted[last].0);
        (even[last], even[0]) = (sorted[last].0, sorted[0].0);
    }
    even
}
