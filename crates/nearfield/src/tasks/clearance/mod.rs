//! The clearance between two meshes, in one pose or along a path, held to a minimum.

mod job;

pub use job::ClearanceJob;

use crate::base::options::{Kind, Settable, Value, check_not_negative, options};
use crate::base::{Error, ensure};
use crate::device::{Device, in_chunks, main_device};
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
        /// The poses that do not keep it.
        pub failed_poses: Vec<usize> => Output::list,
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

/// The task. With no `transforms`, the second mesh stays where it is.
fn run(
    pipeline: &mut Pipeline,
    [a, b]: [Input<'_>; 2],
    transforms: &[Transform],
    options: &ClearanceOptions,
) -> Result<ClearanceReport, Error> {
    options.check()?;
    let mut inputs = [a.called("A", "A"), b.called("B", "B")];
    pipeline.declare_measured(&mut inputs)?;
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
    let own = pipeline.with_mesh(&inputs[0], |mesh, _| Ok(mesh))?;
    let other = pipeline.with_mesh(&inputs[1], |mesh, _| Ok(mesh))?;
    let frames = [(&inputs[0], &own), (&inputs[1], &other)];
    let [frame, other_frame] = frames.map(|(input, mesh)| input.frame(mesh.surface().bounds));
    if transforms.is_empty() {
        pipeline.check_systems(&other_frame, &frame);
    }
    let motions = motions(transforms, &other, [frame.stretch, other_frame.stretch])?;

    let mut poses = Vec::new();
    in_chunks(motions.len(), |rows| {
        poses.extend(own.clearances(&other, &motions[rows])?);
        Ok(own.device())
    })?;
    for found in &mut poses {
        [found.point, found.other_point] =
            [found.point, found.other_point].map(|point| frame.stretch.undo(point));
    }
    let blur = rounding(own.surface()) + rounding(other.surface());
    let fails = |found: &Clearance| {
        minimum.is_some_and(|least| {
            found.intersects || found.distance < least - blur.min(1e-4 * least)
        })
    };
    let failed_poses = Vec::from_iter((0..poses.len()).filter(|&pose| fails(&poses[pose])));
    let nearer = |a: &usize, b: &usize| poses[*a].distance.total_cmp(&poses[*b].distance);
    let pose = (0..poses.len()).min_by(nearer).expect("there is a pose");
    Ok(ClearanceReport {
        nearest: poses[pose],
        pose,
        part: part_of(&own, poses[pose].face),
        other_part: part_of(&other, poses[pose].other_face),
        poses,
        minimum,
        passed: minimum.map(|_| failed_poses.is_empty()),
        failed_poses,
        device: main_device(own.device()),
        unit: pipeline.unit(),
        tessellation: pipeline.tessellation(),
        warnings: Vec::new(),
    })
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
