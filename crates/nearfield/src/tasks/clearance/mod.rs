//! The clearance between two meshes, in one pose or along a path, held to a minimum.

mod curved;
mod job;

pub use job::ClearanceJob;

use self::curved::{Contact, Judge, MAX_ROUNDS, Model};
use crate::base::options::{Kind, Settable, Value, check_not_negative, options};
use crate::base::{Error, ensure};
use crate::device::{Device, in_chunks, main_device};
use crate::files::model::coarser;
use crate::files::{Stretch, Transform, Unit};
use crate::index::MeshIndex;
use crate::index::mesh::clearance::Clearance;
use crate::pipeline::{Input, Pipeline, outcome};
use crate::statistics::Tolerance;
use crate::tasks::declared::{Output, results};
use crate::tasks::distance::tolerance;
use crate::tasks::thickness::{MINIMUM_SHARE, rounding};
use nearfield_core::geometry::Motion;

options! {
    /// The settings of a [`ClearanceJob`].
    #[derive(Copy, PartialEq)]
    pub struct ClearanceOptions {
        /// The least clearance that is acceptable. Meshes that intersect never have it.
        ///
        /// A gap that misses it by no more than the rounding of the coordinates has it.
        minimum: Option<f64> = None => {
            kind: Kind::Text,
            value_name: "D",
            label: "Minimum",
            get: |own| match own.minimum.zip(own.minimum_unit) {
                Some((minimum, unit)) => Value::Name(format!("{minimum} {unit}")),
                None => own.minimum.to_value(),
            },
            set: |own, value| own.set_minimum(value),
        },
        /// The unit of the minimum, if it has its own. An input must then declare a unit too.
        minimum_unit: Option<Unit> = None,
        /// Measure between the surfaces alone, as for a rod in a pipe: a solid holds nothing.
        surfaces_only: bool = false => { label: "Surfaces only" },
    }
}

impl ClearanceOptions {
    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        check_not_negative("minimum", self.minimum)?;
        ensure!(self.minimum != Some(f64::INFINITY), "minimum must be finite");
        Ok(())
    }

    fn set_minimum(&mut self, value: Value) -> Result<(), Error> {
        let malformed = || Error::Argument("minimum must be a length, such as 0.5 or 2mm".into());
        (self.minimum, self.minimum_unit) = match value {
            Value::Name(text) => {
                let length = Unit::split_length(&text).ok_or_else(malformed)?;
                length.map(|(minimum, unit)| (Some(minimum), unit)).map_err(Error::Argument)?
            }
            value => (Settable::from_value(value)?, None),
        };
        Ok(())
    }
}

results! {
    /// The outcome of a [`ClearanceJob`]. Points are in the stored coordinates of the first mesh.
    pub struct ClearanceReport {
        /// That of the first of the poses in which the meshes are nearest.
        pub nearest: Clearance => Output::inline,
        /// The place of that pose in the path, from 0.
        pub pose: usize,
        /// The name of the part that holds its face, if the first mesh has parts.
        pub part: Option<String> => Output::optional,
        /// Likewise of the second mesh.
        pub other_part: Option<String> => Output::optional,
        /// The clearance in each pose.
        pub poses: Vec<Clearance> => Output::list,
        /// The minimum, in the unit of the lengths.
        pub minimum: Option<f64>,
        /// The poses that do not keep it, or are undecided.
        pub failed_poses: Vec<usize> => Output::list,
        /// The poses that are within the triangles' error of the minimum, or with none of contact.
        pub undecided_poses: Vec<usize> => Output::list,
        /// Whether all poses keep it, if there is one.
        pub passed: Option<bool> => Output::optional,
        /// The device that measured the most poses.
        pub device: Device,
        /// The unit of the lengths, if an input declares one.
        pub unit: Option<Unit>,
        /// The farthest that a triangle lies from the curved face that it stands for, if an input has any.
        pub tessellation: Option<f64>,
        /// What the user should know.
        pub warnings: Vec<String>,
    }
}

outcome!(ClearanceReport: warnings);

#[doc(hidden)]
impl From<Clearance> for Output {
    fn from(found: Clearance) -> Self {
        Self::record(vec![
            ("distance", found.distance.into()),
            ("point", found.point.into()),
            ("other_point", found.other_point.into()),
            ("face", u64::try_from(found.face).ok().into()),
            ("other_face", u64::try_from(found.other_face).ok().into()),
            ("intersects", found.intersects.into()),
        ])
    }
}

/// The task. With no transforms, the second mesh stays where it is.
fn run(pipeline: &mut Pipeline, job: &ClearanceJob) -> Result<ClearanceReport, Error> {
    let ClearanceJob { transforms, options, model_options: model, other_parts, .. } = job;
    options.check()?;
    let mut inputs = [Input::file(&job.a).called("A", "A"), Input::file(&job.b).called("B", "B")];
    pipeline.declare_measured(&mut inputs)?;
    if !other_parts.is_empty() {
        inputs.iter_mut().for_each(|input| input.model.clone_from(model));
        inputs[1].model.parts.clone_from(other_parts);
        inputs[1].model.skip_parts.clear();
    }
    let is_fixed = model.tessellation.is_some();
    let factor = tolerance::factor("minimum", options.minimum_unit, pipeline.unit())?;
    let minimum = options.minimum.map(|minimum| minimum * factor);
    if let Some(minimum) = minimum {
        pipeline.tessellate_for(
            &mut inputs,
            Tolerance::symmetric(MINIMUM_SHARE * minimum)?,
            None,
        )?;
    }
    for input in &inputs {
        if !input.is_mesh()? {
            let cause = "it has no face, and a clearance is between two meshes; `distance` measures a cloud";
            return Err(input.refuse(cause.into()));
        }
    }
    let [a, b] = inputs;
    let mut models = [Model::read(pipeline, a, is_fixed)?, Model::read(pipeline, b, is_fixed)?];
    let [frame, other_frame] =
        models.each_ref().map(|model| model.input().frame(model.mesh.surface().bounds));
    if transforms.is_empty() {
        pipeline.check_systems(&other_frame, &frame);
    }
    let motions = motions(transforms, &models[1].mesh, [frame.stretch, other_frame.stretch])?;
    let rows = settle(pipeline, &mut models, &motions, minimum, options.surfaces_only)?;

    let stored = |row: &Row| {
        let mut found = row.found;
        [found.point, found.other_point] =
            [found.point, found.other_point].map(|point| frame.stretch.undo(point));
        found
    };
    let poses = Vec::from_iter(rows.iter().map(stored));
    let those =
        |is: &dyn Fn(&Row) -> bool| Vec::from_iter((0..rows.len()).filter(|&at| is(&rows[at])));
    let failed_poses = those(&|row| minimum.is_some() && row.keeps != Some(true));
    let undecided_poses = those(&|row| row.keeps.is_none());
    let nearer = |a: &usize, b: &usize| poses[*a].distance.total_cmp(&poses[*b].distance);
    let pose = (0..poses.len()).min_by(nearer).expect("there is a pose");
    let error = models[0].error() + models[1].error();
    let doubt =
        || doubt(undecided_poses.len(), error, minimum, is_fixed, &model.spell("tessellation"));
    let [part, other_part] = rows[pose].parts.clone().map(|name| name.as_deref().map(Into::into));
    Ok(ClearanceReport {
        nearest: poses[pose],
        pose,
        part,
        other_part,
        poses,
        minimum,
        passed: minimum.map(|_| failed_poses.is_empty()),
        failed_poses,
        warnings: Vec::from_iter((!undecided_poses.is_empty()).then(doubt)),
        undecided_poses,
        device: main_device(models[0].mesh.device()),
        unit: pipeline.unit(),
        tessellation: rows.iter().filter_map(|row| row.tessellation).reduce(f64::max),
    })
}

/// A pose, as it was last measured.
struct Row {
    found: Clearance,
    /// Whether it keeps the minimum, or with none is free. `None` if that is undecided.
    keeps: Option<bool>,
    parts: [Option<String>; 2],
    tessellation: Option<f64>,
}

/// Measures all poses, and then again on finer cuts those that the triangles leave in doubt.
fn settle(
    pipeline: &mut Pipeline,
    models: &mut [Model<'_>; 2],
    motions: &[Motion],
    minimum: Option<f64>,
    surfaces_only: bool,
) -> Result<Vec<Row>, Error> {
    let mut rows = Vec::new();
    let mut open = Vec::from_iter(0..motions.len());
    for round in 0..=MAX_ROUNDS {
        let [own, other] = models.each_ref().map(|model| &model.mesh);
        let judge = Judge {
            meshes: [own, other],
            error: models[0].error() + models[1].error(),
            blur: rounding(own.surface()) + rounding(other.surface()),
            surfaces_only,
        };
        let tessellation = coarser(own.tessellation(), other.tessellation());
        let asked = std::mem::take(&mut open);
        let mut measure = |asked: &[usize]| {
            let poses = Vec::from_iter(asked.iter().map(|&pose| motions[pose]));
            let found = own.clearances(other, &poses, surfaces_only)?;
            let contacts = judge.contacts(&found, &poses)?;
            for ((&pose, found), contact) in asked.iter().zip(found).zip(contacts) {
                let keeps = judge.keeps(minimum.unwrap_or(0.0), &found, contact);
                // A second cut shows that a flush contact is no chance.
                let is_first_touch = contact == Contact::Flush && round == 0;
                if keeps.is_none() || contact == Contact::Doubtful || is_first_touch {
                    open.push(pose);
                }
                let parts = [part_of(own, found.face), part_of(other, found.other_face)];
                let row = Row { found, keeps, parts, tessellation };
                match rows.get_mut(pose) {
                    Some(earlier) => *earlier = row,
                    None => rows.push(row),
                }
            }
            Ok(own.device())
        };
        in_chunks(asked.len(), |chunk| measure(&asked[chunk]))?;
        let is_last = open.is_empty() || round == MAX_ROUNDS;
        if is_last || !(models[0].refine(pipeline)? | models[1].refine(pipeline)?) {
            break;
        }
    }
    Ok(rows)
}

/// Why some poses are undecided, and what settles them.
fn doubt(poses: usize, error: f64, minimum: Option<f64>, is_fixed: bool, option: &str) -> String {
    let poses = if poses == 1 { "1 pose is".into() } else { format!("{poses} poses are") };
    let (limit, otherwise) = match minimum.filter(|&minimum| minimum > 0.0) {
        Some(_) => (
            "the minimum",
            "; if the gap is just the minimum by design, lower the minimum by twice that",
        ),
        None => ("contact", "; faces that are meant to touch stay undecided"),
    };
    let remedy = match is_fixed {
        true => format!("lower {option}, or leave it out"),
        false => format!("{option} below that may settle it, unless the file's gaps are as wide"),
    };
    format!(
        "{poses} undecided: the result is within {error:.2e} of {limit}, which is the error of \
         the triangles that stand for curved faces; {remedy}{otherwise}"
    )
}

fn part_of(mesh: &MeshIndex, face: i64) -> Option<String> {
    let part = mesh.parts().face_part.get(usize::try_from(face).ok()?)?;
    Some(mesh.parts().list[*part as usize].name.clone())
}

/// The poses in the unit of measuring. A transform acts on the stored coordinates of the `moved`
/// mesh, and leaves them in that mesh's unit or in the first's, whichever makes it rigid.
fn motions(
    transforms: &[Transform],
    moved: &MeshIndex,
    [first, second]: [Stretch; 2],
) -> Result<Vec<Motion>, Error> {
    if transforms.is_empty() {
        return Ok(vec![Motion::IDENTITY]);
    }
    let motion = |(pose, transform): (usize, &Transform)| {
        let into = |target: Stretch| {
            let mut rows = transform.rows();
            for (row, factor) in rows.iter_mut().zip(target.apply([1.0; 3])) {
                let [x, y, z] = second.undo([factor; 3]);
                *row = [row[0] * x, row[1] * y, row[2] * z, row[3] * factor];
            }
            moved.pose(&rows)
        };
        into(second).or_else(|fault| into(first).map_err(|_| fault)).map_err(|fault| {
            let cause = match transforms.len() {
                1 => format!("the transform {fault}"),
                _ => format!("the transform of pose {pose}, counted from 0, {fault}"),
            };
            transform
                .source()
                .map_or(Error::Argument(cause.clone()), |path| Error::input(path, cause))
        })
    };
    transforms.iter().enumerate().map(motion).collect()
}
