//! Cuts a triangle along the lines where another face of the reference becomes the nearest.

use nearfield_core::geometry::{Triangle, Vec3};

pub type Corners = [Vec3; 3];

pub fn centroid(&[a, b, c]: &Corners) -> Vec3 {
    a + ((b - a) + (c - a)) / 3.0
}

/// A linear function on a triangle, by its values at the corners. The cut is where it is zero.
#[derive(Clone, Copy)]
pub struct Cut([f64; 3]);

impl Cut {
    /// Unless it would cut off no more than `rounding`.
    fn new(values: [f64; 3], rounding: f64) -> Option<Self> {
        let values = values.map(|value| if value.abs() > rounding { value } else { 0.0 });
        let has = |sign: f64| values.iter().any(|value| value * sign > 0.0);
        (has(1.0) && has(-1.0)).then_some(Self(values))
    }

    /// Along the plane of a face.
    pub fn by_plane(corners: &Corners, face: &Triangle, rounding: f64) -> Option<Self> {
        Self::new(corners.map(|at| (at - face.corners[0]).dot(face.normal)), rounding)
    }

    /// Along the wall of the prism over a face that a corner is farthest beyond.
    pub fn by_prism(
        corners: &Corners,
        corner: usize,
        face: &Triangle,
        rounding: f64,
    ) -> Option<Self> {
        let wall = |edge: usize| {
            let start = face.corners[edge];
            let outward = (face.corners[(edge + 1) % 3] - start).cross(face.normal).unit_or_zero();
            Self::new(corners.map(|at| (at - start).dot(outward)), rounding)
        };
        let beyond = (0..3).filter_map(wall).filter(|cut| cut.0[corner] > 0.0);
        beyond.max_by(|a, b| a.0[corner].total_cmp(&b.0[corner]))
    }

    /// Where two elements are equally far, given the distances of the corners from each. That is
    /// exact for two planes, and with `squares` for two points.
    pub fn by_bisector(
        [first, second]: [[f64; 3]; 2],
        squares: bool,
        rounding: f64,
    ) -> Option<Self> {
        let Self(gaps) = Self::new([0, 1, 2].map(|at| first[at] - second[at]), rounding)?;
        let weight = |at: usize| if squares { first[at] + second[at] } else { 1.0 };
        Some(Self([0, 1, 2].map(|at| gaps[at] * weight(at))))
    }

    /// The two or three triangles that it leaves.
    pub fn apply(self, corners: &Corners) -> impl Iterator<Item = Corners> + use<> {
        let Self(values) = self;
        let sign = |at: usize| values[at % 3].partial_cmp(&0.0);
        let alone = (0..3).find(|&at| sign(at + 1) == sign(at + 2));
        let first = alone.or_else(|| values.iter().position(|&value| value == 0.0)).unwrap_or(0);
        let [i, j, k] = [first, (first + 1) % 3, (first + 2) % 3];
        let crossing = |from: usize, to: usize| {
            corners[from]
                + (corners[to] - corners[from]) * (values[from] / (values[from] - values[to]))
        };
        let [a, b, c] = [corners[i], corners[j], corners[k]];
        let (pieces, count) = if alone.is_none() {
            let across = crossing(j, k);
            ([[a, b, across], [a, across, c], [a; 3]], 2)
        } else {
            let (on_b, on_c) = (crossing(i, j), crossing(i, k));
            match (c - on_b).length_sq() < (b - on_c).length_sq() {
                true => ([[a, on_b, on_c], [on_b, b, c], [on_b, c, on_c]], 3),
                false => ([[a, on_b, on_c], [on_b, b, on_c], [b, c, on_c]], 3),
            }
        };
        pieces.into_iter().take(count)
    }
}
