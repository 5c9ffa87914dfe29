//! Mesh against mesh: the nearest points of two surfaces, and whether one solid holds the other.

mod holes;

use nearfield_core::backend::clearance::FacePair;
use nearfield_core::geometry::Motion;
use nearfield_core::geometry::triangle_pair::TrianglePair;
use nearfield_core::mesh::surface::{Landmark, Need, Surface};
use nearfield_core::runtime::cancel::polled;

use self::holes::Cube;
use super::MeshIndex;
use crate::base::{Bounds, Error, Vec3, memory};

/// A rotation that is typed with six decimals has a skew of up to 2e-6.
const MAX_SKEW: f64 = 1e-5;
/// A matrix that was inverted in float32 has some noise in its last row.
const MAX_LAST_ROW_ERROR: f64 = 1e-6;
/// The corners that are gathered for one inside test.
const MAX_TESTED_CORNERS: usize = 1 << 18;

/// Where two meshes are nearest. Both points are in the coordinates of the mesh that stays.
///
/// If the meshes intersect, the two points are one that they have in common. Of a shell that lies
/// within a solid and touches none of its faces, that is a point of it, and the solid's face is -1.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Clearance {
    /// The least distance between them; zero if they intersect.
    pub distance: f64,
    /// The nearest point of this mesh.
    pub point: [f64; 3],
    /// The nearest point of the other mesh, once that is moved.
    pub other_point: [f64; 3],
    /// The face that holds `point`; of faces at the same distance, the lowest.
    pub face: i64,
    /// The face that holds `other_point`; the lowest at that distance from `face`.
    pub other_face: i64,
    /// Whether the surfaces cross or touch, or a shell of one lies within a solid of the other.
    pub intersects: bool,
}

impl Clearance {
    fn new([own, other]: [&Surface; 2], pair: FacePair, pose: &Motion) -> Self {
        let FacePair { distance, faces: [face, other_face] } = pair;
        let moved = pose.apply_to_triangle(&other.triangles[other_face as usize]);
        let points = TrianglePair([&own.triangles[face as usize], &moved]).points();
        let ([point, other_point], intersects) = (points.map(Vec3::to_array), distance == 0.0);
        let other_point = if intersects { point } else { other_point };
        let [face, other_face] = [face, other_face].map(i64::from);
        Self { distance, point, other_point, face, other_face, intersects }
    }

    fn nested(point: Vec3, [face, other_face]: [i64; 2]) -> Self {
        let point = point.to_array();
        Self { distance: 0.0, point, other_point: point, face, other_face, intersects: true }
    }
}

/// The motion of a matrix, or why it is not rigid.
fn rigid_motion(matrix: &[[f64; 4]; 4]) -> Result<Motion, String> {
    if !matrix.as_flattened().iter().all(|value| value.is_finite()) {
        return Err("has a number that is not finite".into());
    }
    let mut last_row = matrix[3].iter().zip([0.0, 0.0, 0.0, 1.0]);
    if last_row.any(|(value, expected)| (value - expected).abs() > MAX_LAST_ROW_ERROR) {
        return Err("must end in the row 0 0 0 1, with the shift in the last column".into());
    }
    let motion = Motion {
        rows: [0, 1, 2].map(|i| Vec3::new(matrix[i][0], matrix[i][1], matrix[i][2])),
        shift: Vec3::new(matrix[0][3], matrix[1][3], matrix[2][3]),
    };
    let lengths = motion.rows.map(Vec3::length);
    let stretch = lengths.into_iter().find(|length| (length * length - 1.0).abs() > MAX_SKEW);
    let fault = match stretch {
        Some(length) => format!("it scales lengths, by {length:.7}"),
        None if motion.skew() > MAX_SKEW => "it shears".into(),
        None if motion.determinant() < 0.0 => return Err("is not rigid: it mirrors".into()),
        None => return Ok(motion),
    };
    let is_rounded = motion.skew() < 2e-2 && lengths.iter().all(|length| length.is_finite());
    let advice = if is_rounded { "; a rotation needs six decimals or more" } else { "" };
    Err(format!("is not rigid: {fault}{advice}"))
}

impl MeshIndex {
    /// The least distance to another mesh, with the nearest point and face of each.
    ///
    /// `transform` moves `other`. It has the rows of a rigid matrix that multiplies the column
    /// (x, y, z, 1). This index's device answers, and both meshes must be in one unit.
    ///
    /// ```
    /// use nearfield::MeshIndex;
    ///
    /// let floor = MeshIndex::new(&[[0.0; 3], [9.0, 0.0, 0.0], [0.0, 9.0, 0.0]], &[[0, 1, 2]])?;
    /// let wall = MeshIndex::new(&[[1.0, 1.0, 2.0], [1.0, 1.0, 5.0], [2.0, 1.0, 5.0]], &[[0, 1, 2]])?;
    /// assert_eq!(floor.clearance(&wall, None)?.distance, 2.0);
    ///
    /// let down = [[1., 0., 0., 0.], [0., 1., 0., 0.], [0., 0., 1., -3.], [0., 0., 0., 1.]];
    /// assert!(floor.clearance(&wall, Some(down))?.intersects);
    /// # Ok::<(), nearfield::Error>(())
    /// ```
    pub fn clearance(
        &self,
        other: &Self,
        transform: Option<[[f64; 4]; 4]>,
    ) -> Result<Clearance, Error> {
        self.clearance_with(other, transform, false)
    }

    /// As [`MeshIndex::clearance`]. With `surfaces_only` a solid holds nothing, so a rod in a pipe
    /// or a part in a housing gets its distance to the walls.
    pub fn clearance_with(
        &self,
        other: &Self,
        transform: Option<[[f64; 4]; 4]>,
        surfaces_only: bool,
    ) -> Result<Clearance, Error> {
        let pose = transform.map_or(Ok(Motion::IDENTITY), |matrix| other.pose(&matrix));
        let pose = pose.map_err(|fault| Error::Argument(format!("transform {fault}")))?;
        Ok(self.clearances(other, &[pose], surfaces_only)?[0])
    }

    /// As [`MeshIndex::clearance`], with a row for each pose of a path. Nothing is built again.
    /// What lies between two poses is not checked.
    pub fn clearance_along(
        &self,
        other: &Self,
        transforms: &[[[f64; 4]; 4]],
    ) -> Result<Vec<Clearance>, Error> {
        self.clearance_along_with(other, transforms, false)
    }

    /// As [`MeshIndex::clearance_with`], with a row for each pose of a path.
    pub fn clearance_along_with(
        &self,
        other: &Self,
        transforms: &[[[f64; 4]; 4]],
        surfaces_only: bool,
    ) -> Result<Vec<Clearance>, Error> {
        let rows = transforms.len();
        let bytes = rows as u128 * size_of::<(Motion, FacePair, [Clearance; 2])>() as u128;
        memory::admit(bytes, format_args!("the results of {rows} transforms"), "ask in parts")?;
        let pose = |(row, matrix)| {
            other.pose(matrix).map_err(|fault| Error::Argument(format!("transform[{row}] {fault}")))
        };
        let poses: Result<Vec<_>, _> = polled(transforms.iter().enumerate()).map(pose).collect();
        self.clearances(other, &poses?, surfaces_only)
    }

    /// The motion that a matrix gives this mesh, or what is wrong with it.
    pub(crate) fn pose(&self, matrix: &[[f64; 4]; 4]) -> Result<Motion, String> {
        let ([min, max], motion) = (self.bounds().map(Vec3::from), rigid_motion(matrix)?);
        let Bounds { min, max } = motion.apply_to_bounds(Bounds { min, max });
        let too_far = || "moves the other mesh beyond 1e75, which counts as not finite".into();
        (min.is_finite() && max.is_finite()).then_some(motion).ok_or_else(too_far)
    }

    pub(crate) fn clearances(
        &self,
        other: &Self,
        poses: &[Motion],
        surfaces_only: bool,
    ) -> Result<Vec<Clearance>, Error> {
        self.placed.check_clearance()?;
        let mut rows = self.between_surfaces(other, poses)?;
        if surfaces_only {
            return Ok(rows);
        }
        self.find_nested(other, &mut rows, &|row| poses[row], &|corner, moved| {
            Clearance::nested(moved, [-1, corner.face.into()])
        })?;
        other.find_nested(self, &mut rows, &|row| poses[row].affine_inverse(), &|corner, _| {
            Clearance::nested(corner.point, [corner.face.into(), -1])
        })?;
        Ok(rows)
    }

    /// The nearest faces in each pose, whether or not a solid holds a shell.
    pub(crate) fn between_surfaces(
        &self,
        other: &Self,
        poses: &[Motion],
    ) -> Result<Vec<Clearance>, Error> {
        let surfaces = [&**self.try_surface()?, &**other.try_surface()?];
        let pairs = self.placed.nearest_pairs(&other.placed, surfaces, poses)?;
        let each = polled(pairs.into_iter().zip(poses));
        Ok(each.map(|(pair, pose)| Clearance::new(surfaces, pair, pose)).collect())
    }

    /// Replaces each row that is clear, if any of `inner` lies within a solid of this mesh once
    /// it is in that row's `pose`. Nothing is built for meshes whose boxes are apart.
    fn find_nested(
        &self,
        inner: &Self,
        rows: &mut [Clearance],
        pose: &dyn Fn(usize) -> Motion,
        nested: &dyn Fn(Landmark, Vec3) -> Clearance,
    ) -> Result<(), Error> {
        let (own, shells) = (self.try_surface()?, inner.try_surface()?);
        let meets = |bounds: Bounds| own.bounds.gap_sq(bounds) == 0.0;
        let (mut corners, mut points) = (Vec::new(), Vec::new());
        let mut near_holes = Vec::new();
        for row in polled(0..rows.len()) {
            let pose = pose(row);
            if !rows[row].intersects && meets(pose.apply_to_bounds(shells.bounds)) {
                own.prepare(Need::Pieces, self.options().pool())?;
                // A sheet holds nothing, even if it is a room.
                if own.pieces().solids == 0 {
                    return Ok(());
                }
                shells.prepare(Need::Landmarks, inner.options().pool())?;
                // Through a hole, a shell may reach in with only one end.
                let tested = if own.pieces().holes > 0 { 6 } else { 1 };
                if tested > 1 {
                    memory::push(&mut near_holes, row);
                }
                for &corner in shells.landmarks().iter().flat_map(|shell| &shell[..tested]) {
                    let point = pose.apply(corner.point);
                    if meets(Bounds { min: point, max: point }) {
                        memory::push(&mut corners, (row, corner));
                        memory::push(&mut points, point);
                    }
                }
            }
            if points.len() >= MAX_TESTED_CORNERS || (row + 1 == rows.len() && !points.is_empty()) {
                let inside = self.contains(Vec3::as_rows(&points))?;
                let tests = corners.drain(..).zip(points.drain(..)).zip(inside);
                for (((row, corner), point), is_inside) in tests {
                    if is_inside && !rows[row].intersects {
                        rows[row] = nested(corner, point);
                    }
                }
            }
        }
        near_holes.retain(|&row| !rows[row].intersects);
        let holes = if near_holes.is_empty() { &[] } else { self.holes()? };
        let mut cubes = Vec::new();
        for (at, &row) in polled(near_holes.iter().enumerate()) {
            let reach = pose(row).apply_to_bounds(shells.bounds);
            // A hole that is narrower than the gap lets nothing through.
            let is_wide = |hole: &&Bounds| hole.size().length() >= rows[row].distance;
            let around = holes.iter().filter(is_wide).map(|&hole| Cube::around(hole, row));
            cubes.extend(around.filter(|cube| cube.bounds().gap_sq(reach) == 0.0));
            if cubes.len() >= MAX_TESTED_CORNERS || at + 1 == near_holes.len() {
                self.search_holes(inner, &cubes, pose, &mut |row, point, moved| {
                    if !rows[row].intersects {
                        rows[row] = nested(point, moved);
                    }
                })?;
                cubes.clear();
            }
        }
        Ok(())
    }
}
