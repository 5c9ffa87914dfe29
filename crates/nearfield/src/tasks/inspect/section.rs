//! Cuts the model with a plane, for a report's sections.

use std::fmt;
use std::str::FromStr;

use crate::base::{Error, Vec3};
use crate::files::Stretch;
use crate::index::MeshIndex;
use crate::report::{Painted, Profile, ProfileSegment};
use crate::statistics::numbers::exact;

const AXES: [&str; 3] = ["x", "y", "z"];
/// The deviations that are read along a line as long as the model's diagonal.
const READINGS: f64 = 400.0;

/// A plane across an axis of the model. It is written as `x=10`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SectionPlane {
    axis: usize,
    at: f64,
}

impl FromStr for SectionPlane {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let plane = text.split_once('=').and_then(|(name, at)| {
            let axis = AXES.iter().position(|axis| axis.eq_ignore_ascii_case(name.trim()))?;
            Some(Self { axis, at: at.trim().parse().ok().filter(|at: &f64| at.is_finite())? })
        });
        plane.ok_or_else(|| {
            Error::Argument(format!(
                "a section must be an axis and a place, such as x=10, not '{text}'"
            ))
        })
    }
}

impl fmt::Display for SectionPlane {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} = {}", AXES[self.axis], exact(self.at))
    }
}

/// Where a plane crosses a face: at each end, the weights of the face's corners.
struct Crossing {
    face: u32,
    ends: [[f64; 3]; 2],
    points: [Vec3; 2],
    front: Vec3,
}

pub struct Cut {
    plane: SectionPlane,
    crossings: Vec<Crossing>,
    step: f64,
}

impl SectionPlane {
    /// A plane that misses the model is an error.
    pub(super) fn cut(self, mesh: &MeshIndex, stretch: Stretch) -> Result<Cut, Error> {
        let (level, fronts) = (stretch.apply([self.at; 3])[self.axis], mesh.fronts());
        let crossing = |(corners, face): ([[f64; 3]; 3], u32)| {
            let heights = corners.map(|corner| corner[self.axis] - level);
            let mut ends = (0..3).filter_map(|from| {
                let to = (from + 1) % 3;
                let share = heights[from] / (heights[from] - heights[to]);
                let mut weights = [0.0; 3];
                (weights[from], weights[to]) = (1.0 - share, share);
                let [start, end] = [from, to].map(|corner| Vec3::from(corners[corner]));
                ((heights[from] > 0.0) != (heights[to] > 0.0))
                    .then(|| (weights, start + (end - start) * share))
            });
            let ((first, start), (second, end)) = (ends.next()?, ends.next()?);
            let front = Some(fronts[face as usize]).filter(|&front| front != Vec3::ZERO)?;
            Some(Crossing { face, ends: [first, second], points: [start, end], front })
        };
        let crossings: Vec<_> = mesh.triangles().zip(0..).filter_map(crossing).collect();
        if crossings.is_empty() {
            let [low, high] = mesh.bounds().map(|corner| stretch.undo(corner)[self.axis] as f32);
            let axis = AXES[self.axis];
            return Err(Error::Argument(format!(
                "the section {self} cuts no face of the model, whose {axis} runs from {low} to {high}"
            )));
        }
        Ok(Cut { plane: self, crossings, step: mesh.surface().diagonal / READINGS })
    }
}

impl Cut {
    pub fn profile(&self, painted: &Painted) -> Profile {
        let axes = [[1, 2], [0, 2], [0, 1]][self.plane.axis];
        let flat = |vector: Vec3| axes.map(|axis| vector.to_array()[axis]);
        let mut segments = Vec::new();
        for Crossing { face, ends: [first, second], points: [start, end], front } in &self.crossings
        {
            let [x, y] = flat(*front);
            let outward = [x, y].map(|part| part / libm::hypot(x, y));
            let pieces = ((*end - *start).length() / self.step).ceil();
            segments.extend((0..pieces as u32).map(|piece| {
                let [from, middle, to] = [0.0, 0.5, 1.0].map(|at| (f64::from(piece) + at) / pieces);
                let weights = [0, 1, 2].map(|i| first[i] + (second[i] - first[i]) * middle);
                let ends = [from, to].map(|share| flat(*start + (*end - *start) * share));
                ProfileSegment {
                    ends,
                    outward,
                    value: painted.values[painted.atlas.texel_at(*face, weights)],
                }
            }));
        }
        Profile { name: self.plane.to_string(), axes: axes.map(|axis| AXES[axis]), segments }
    }
}
