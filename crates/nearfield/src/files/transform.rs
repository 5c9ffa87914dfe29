//! The matrix that moves a cloud onto its reference.

use std::path::{Path, PathBuf};

use nearfield_core::geometry::{Motion, Vec3};
use nearfield_io::{Attribute, Chunk, Column, HeldInput, WholeFile};

use super::reader::hold;
use crate::base::{Error, Threads, ensure};

/// An invertible affine map. The default is the identity.
#[derive(Clone, Debug)]
pub struct Transform {
    linear: [Vec3; 3],
    shift: Vec3,
    /// The file that it was read from, which a job must not replace.
    source: Option<PathBuf>,
    /// A pipe's content is kept for a report's checksum, as it cannot be read again.
    _piped: Option<HeldInput>,
}

impl Default for Transform {
    fn default() -> Self {
        Self { linear: Vec3::AXES, shift: Vec3::ZERO, source: None, _piped: None }
    }
}

impl Transform {
    /// From the rows of a matrix that multiplies the column (x, y, z, 1).
    pub fn new(rows: [[f64; 4]; 4]) -> Result<Self, Error> {
        let is_finite = rows.as_flattened().iter().all(|value| value.is_finite());
        ensure!(is_finite, "the transform has a number that is not finite");
        // A matrix that was inverted in float32 has some noise in this row.
        let expected = [0.0, 0.0, 0.0, 1.0];
        ensure!(
            rows[3].iter().zip(expected).all(|(value, expected)| (value - expected).abs() <= 1e-6),
            "the transform must end in the row 0 0 0 1, with the shift in the last column"
        );
        let linear = [0, 1, 2].map(|i| Vec3::new(rows[i][0], rows[i][1], rows[i][2]));
        let transform = Self {
            linear,
            shift: Vec3::new(rows[0][3], rows[1][3], rows[2][3]),
            ..Self::default()
        };
        let is_invertible = transform.determinant() != 0.0;
        ensure!(is_invertible, "the transform flattens space: its determinant is zero");
        Ok(transform)
    }

    /// Reads four rows of four numbers: as a table, on one line, as NumPy or MATLAB print them, or
    /// from JSON or NPY. The last row may be left out.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let held = hold(path)?;
        let rows = Threads::default().run(|| nearfield_io::read_matrix(path))??;
        let transform = Self::new(rows).map_err(|error| Error::input(path, error))?;
        Ok(Self { source: Some(path.into()), _piped: held.is_pipe().then_some(held), ..transform })
    }

    /// Reads the poses of a path, or a single one: matrices one after the other in the forms of
    /// [`Transform::read`], or a row of 16 or 12 numbers for each.
    pub fn read_all(path: impl AsRef<Path>) -> Result<Vec<Self>, Error> {
        let path = path.as_ref();
        let _held = hold(path)?;
        let all = Threads::default().run(|| nearfield_io::read_matrices(path))??;
        let read = |(pose, &rows)| {
            let named = |error| {
                if all.len() > 1 { format!("pose {pose}: {error}") } else { format!("{error}") }
            };
            let transform = Self::new(rows).map_err(|error| Error::input(path, named(error)))?;
            Ok(Self { source: Some(path.into()), ..transform })
        };
        all.iter().enumerate().map(read).collect()
    }

    /// Writes what [`Transform::read`] reads back to the last bit. The file appears whole or not at
    /// all, and replaces one only with `overwrite`.
    pub fn write(&self, path: impl AsRef<Path>, overwrite: bool) -> Result<(), Error> {
        Ok(WholeFile::create(path.as_ref(), overwrite)?.finish(self.text().as_bytes())?)
    }

    pub(crate) fn text(&self) -> String {
        self.rows().map(|row| row.map(|value| format!("{value:?}")).join(" ") + "\n").concat()
    }

    /// The rows of its matrix.
    pub fn rows(&self) -> [[f64; 4]; 4] {
        let [x, y, z] = self.linear;
        let row = |row: Vec3, shift: f64| [row.x, row.y, row.z, shift].map(|value| value + 0.0);
        [row(x, self.shift.x), row(y, self.shift.y), row(z, self.shift.z), [0.0, 0.0, 0.0, 1.0]]
    }

    pub(crate) fn scaling(factor: f64) -> Self {
        Self { linear: Vec3::AXES.map(|axis| axis * factor), ..Self::default() }
    }

    pub(crate) fn followed_by(&self, motion: &Motion) -> Self {
        let Motion { rows, shift } = motion.after(&Motion { rows: self.linear, shift: self.shift });
        Self { linear: rows, shift, ..Self::default() }
    }

    pub(crate) fn then(&self, next: &Self) -> Self {
        self.followed_by(&Motion { rows: next.linear, shift: next.shift })
    }

    pub(crate) fn source(&self) -> Option<&PathBuf> {
        self.source.as_ref()
    }

    /// Where a point goes.
    #[inline]
    pub fn apply(&self, point: [f64; 3]) -> [f64; 3] {
        Motion { rows: self.linear, shift: self.shift }.apply(point.into()).to_array()
    }

    pub(crate) fn mirrors(&self) -> bool {
        self.determinant() < 0.0
    }

    fn determinant(&self) -> f64 {
        self.linear[0].dot(self.linear[1].cross(self.linear[2]))
    }

    /// Multiplies a normal by the inverse transpose, and keeps its length.
    pub(crate) fn apply_to_normal(&self, normal: Vec3) -> Vec3 {
        let [a, b, c] = self.linear;
        let turned = Vec3::from([b.cross(c), c.cross(a), a.cross(b)].map(|row| row.dot(normal)));
        (turned / self.determinant()).unit_or_zero() * normal.length()
    }

    /// Moves a chunk's points, and turns its normals if it has them.
    pub(crate) fn apply_to_chunk(&self, chunk: &mut Chunk, attributes: &[Attribute]) {
        chunk.points.iter_mut().for_each(|point| *point = self.apply(*point));
        Attribute::find_normals(attributes).for_each(|columns| self.turn_normal(chunk, columns));
    }

    fn turn_normal(&self, chunk: &mut Chunk, [x, y, z]: [usize; 3]) {
        for row in 0..chunk.points.len() {
            let normal =
                [x, y, z].map(|column| chunk.columns[column].number(row).unwrap_or(f64::NAN));
            let turned = self.apply_to_normal(normal.into()).to_array();
            for (column, value) in [x, y, z].into_iter().zip(turned) {
                match &mut chunk.columns[column] {
                    Column::F32(values) => values[row] = value as f32,
                    Column::F64(values) => values[row] = value,
                    _ => {}
                }
            }
        }
    }
}
