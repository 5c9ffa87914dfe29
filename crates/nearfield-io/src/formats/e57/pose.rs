//! Where a scan stands in the file's coordinate system.

use super::xml::Element;
use crate::error::Result;
use crate::formats::Notes;

/// A part that is `None` leaves every bit of a point as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Pose {
    /// The rows of a matrix.
    pub(super) rotation: Option<[[f64; 3]; 3]>,
    translation: Option<[f64; 3]>,
}

impl Pose {
    pub(super) fn of(pose: &Element, notes: &mut Notes) -> Result<Self> {
        let translation = parts(pose.child("translation"), ["x", "y", "z"])?;
        let mut quaternion = parts(pose.child("rotation"), ["w", "x", "y", "z"])?;
        if quaternion.take_if(|parts| *parts == [0.0; 4]).is_some() {
            notes.warn("a scan's rotation is all zeros, and is taken as no rotation");
        }
        let rotation = quaternion.filter(|parts| parts[1..] != [0.0; 3]).map(matrix);
        Ok(Self { rotation, translation: translation.filter(|parts| *parts != [0.0; 3]) })
    }

    #[inline]
    pub(super) fn place(&self, point: [f64; 3]) -> [f64; 3] {
        let [x, y, z] = self.turn(point);
        self.translation.map_or([x, y, z], |by| [x + by[0], y + by[1], z + by[2]])
    }

    #[inline]
    pub(super) fn turn(&self, [x, y, z]: [f64; 3]) -> [f64; 3] {
        self.rotation.map_or([x, y, z], |rows| rows.map(|row| row[0] * x + row[1] * y + row[2] * z))
    }

    pub(super) fn turn_back(&self, [x, y, z]: [f64; 3]) -> [f64; 3] {
        self.rotation
            .map_or([x, y, z], |[a, b, c]| [0, 1, 2].map(|i| a[i] * x + b[i] * y + c[i] * z))
    }
}

fn parts<const N: usize>(parent: Option<&Element>, tags: [&str; N]) -> Result<Option<[f64; N]>> {
    let Some(parent) = parent else { return Ok(None) };
    let mut values = [0.0; N];
    for (value, tag) in values.iter_mut().zip(tags) {
        *value =
            parent.child(tag).ok_or_else(|| parent.fault(format!("has no {tag}")))?.number()?;
    }
    Ok(Some(values))
}

/// Files round their quaternions, so the length is divided out.
fn matrix(quaternion: [f64; 4]) -> [[f64; 3]; 3] {
    let largest = quaternion.iter().fold(0.0, |largest, part| part.abs().max(largest));
    let [w, x, y, z] = quaternion.map(|part| part / largest);
    let s = 2.0 / (w * w + x * x + y * y + z * z);
    [
        [1.0 - s * (y * y + z * z), s * (x * y - w * z), s * (x * z + w * y)],
        [s * (x * y + w * z), 1.0 - s * (x * x + z * z), s * (y * z - w * x)],
        [s * (x * z - w * y), s * (y * z + w * x), 1.0 - s * (x * x + y * y)],
    ]
}
