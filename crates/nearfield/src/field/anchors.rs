//! The places on a surface from which training samples start.

use nearfield_core::geometry::{Triangle, Vec3};

use super::Region;
use crate::base::random::Draws;

/// Those within a box.
pub enum Anchors {
    /// With the area of each and of all before it.
    Faces(Vec<([Vec3; 3], f64)>),
    Points(Vec<Vec3>),
}

impl Anchors {
    pub fn faces(triangles: impl Iterator<Item = [Vec3; 3]>, region: Region) -> Self {
        let (mut faces, mut area) = (Vec::new(), 0.0);
        for polygon in triangles.map(|corners| clipped(corners, region)) {
            for edge in polygon.windows(2).skip(1) {
                let corners = [polygon[0], edge[0], edge[1]];
                area += Triangle::new(corners).area();
                faces.push((corners, area));
            }
        }
        Self::Faces(faces)
    }

    pub fn points(mut points: Vec<Vec3>, Region { min, max }: Region) -> Self {
        points.retain(|point| (0..3).all(|i| (min[i]..=max[i]).contains(&point.to_array()[i])));
        Self::Points(points)
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Faces(faces) => faces.is_empty(),
            Self::Points(points) => points.is_empty(),
        }
    }

    /// One of them, evenly by area. There must be some.
    pub fn draw(&self, draws: &mut Draws) -> Vec3 {
        match self {
            Self::Points(points) => points[(draws.uniform() * points.len() as f64) as usize],
            Self::Faces(faces) => {
                let (last, share) = (faces.len() - 1, draws.uniform());
                let [a, b, c] =
                    faces[faces[..last].partition_point(|face| face.1 <= share * faces[last].1)].0;
                let (out, aside) = (draws.uniform().sqrt(), draws.uniform());
                a + ((b - a) + (c - b) * aside) * out
            }
        }
    }
}

/// The corners of the part of a triangle that lies within a box.
fn clipped(corners: [Vec3; 3], region: Region) -> Vec<Vec3> {
    let mut polygon = corners.to_vec();
    for axis in 0..3 {
        for (plane, inwards) in [(region.min[axis], 1.0), (region.max[axis], -1.0)] {
            let depth = |point: Vec3| (point.to_array()[axis] - plane) * inwards;
            if polygon.iter().all(|&corner| depth(corner) >= 0.0) {
                continue;
            }
            let whole = std::mem::take(&mut polygon);
            for (&from, &to) in whole.iter().zip(whole.iter().cycle().skip(1)) {
                let (start, end) = (depth(from), depth(to));
                polygon.extend((start >= 0.0).then_some(from));
                if (start < 0.0) != (end < 0.0) {
                    polygon.push(from + (to - from) * (start / (start - end)));
                }
            }
        }
    }
    polygon
}
