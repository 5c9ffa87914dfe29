//! Keeps the error of a model's triangles out of the verdict.

use nearfield_core::geometry::Motion;
use nearfield_core::mesh::surface::Need;

use crate::base::{Error, Vec3};
use crate::index::mesh::clearance::Clearance;
use crate::index::{DistanceOptions, MeshIndex};
use crate::pipeline::{Input, Pipeline};

/// How often the models are cut finer, and by how much at most each time.
pub(super) const MAX_ROUNDS: usize = 4;
const MAX_RATIO: f64 = 10.0;
/// No cut is tried that may take more triangles.
const MAX_TRIANGLES: f64 = 2e6;
/// The share of a minimum that the rounding of coordinates may take off a gap.
const ROUNDING_SHARE: f64 = 1e-4;
/// How often the way from a contact to a corner of its face is halved, for points to probe.
const HALVINGS: i32 = 12;
const PROBES: usize = 4 * HALVINGS as usize;
/// The poses that are probed together.
const MAX_PROBED: usize = 4096;

/// A mesh, with the means to cut it finer.
pub(super) struct Model<'a> {
    input: Input<'a>,
    pub mesh: MeshIndex,
    /// Whether a finer cut may lessen its error.
    may_refine: bool,
}

impl<'a> Model<'a> {
    /// A model `is_fixed` if the user has chosen its tessellation.
    pub fn read(pipeline: &mut Pipeline, input: Input<'a>, is_fixed: bool) -> Result<Self, Error> {
        let mesh = pipeline.with_mesh(&input, |mesh, _| Ok(mesh))?;
        Ok(Self { may_refine: !is_fixed && mesh.tessellation().is_some(), input, mesh })
    }

    pub fn input(&self) -> &Input<'a> {
        &self.input
    }

    pub fn error(&self) -> f64 {
        self.mesh.tessellation().unwrap_or(0.0)
    }

    /// Whether it could be cut finer.
    pub fn refine(&mut self, pipeline: &mut Pipeline) -> Result<bool, Error> {
        // On a face that is curved both ways, the triangles grow as the error falls.
        let ratio = MAX_RATIO.min(MAX_TRIANGLES / self.mesh.faces().len() as f64);
        if !self.may_refine || ratio < 2.0 {
            return Ok(false);
        }
        let stored = self.error() / Vec3::from(self.input.stretch().apply([1.0; 3])).max_abs();
        self.input.model.tessellation = Some(stored / ratio);
        self.input.model.tessellation_unit = None;
        match pipeline.with_mesh(&self.input, |mesh, _| Ok(mesh)) {
            Ok(mesh) if mesh.tessellation().is_some_and(|error| error < 0.9 * self.error()) => {
                self.mesh = mesh;
            }
            // The file's gaps set a limit, or it cannot be cut so finely. The last cut still holds.
            Ok(_) | Err(Error::File(_) | Error::Memory(_)) => self.may_refine = false,
            Err(error) => return Err(error),
        }
        Ok(self.may_refine)
    }
}

/// What the triangles prove about whether the true faces meet.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Contact {
    /// They are apart, or overlap, by more than the error.
    Certain,
    /// They touch and do not cross, as plane faces do. Chords would do so only by chance.
    Flush,
    /// The error may hide a gap, or an overlap.
    Doubtful,
}

/// Judges the clearances of two meshes.
pub(super) struct Judge<'a> {
    pub meshes: [&'a MeshIndex; 2],
    /// The sum of their tessellations.
    pub error: f64,
    /// That of the rounding of their coordinates.
    pub blur: f64,
    pub surfaces_only: bool,
}

impl Judge<'_> {
    /// Whether the true faces keep a minimum. `None` if the triangles cannot tell.
    pub fn keeps(&self, minimum: f64, found: &Clearance, contact: Contact) -> Option<bool> {
        let slack = ROUNDING_SHARE * minimum;
        let (blur, excess) = (self.blur.min(slack), found.distance - minimum);
        if found.intersects {
            return (contact != Contact::Doubtful || minimum > self.error).then_some(false);
        }
        // Plane faces may be just the minimum apart, which no cut would prove.
        let is_exact = excess.abs() <= blur && self.error <= 2.5 * slack;
        if is_exact || excess + blur >= self.error {
            return Some(true);
        }
        (excess + blur < -self.error).then_some(false)
    }

    pub fn contacts(&self, found: &[Clearance], poses: &[Motion]) -> Result<Vec<Contact>, Error> {
        let by_gap = |found: &Clearance| match self.error == 0.0 || found.distance > self.error {
            true => Contact::Certain,
            false => Contact::Doubtful,
        };
        let mut contacts = Vec::from_iter(found.iter().map(by_gap));
        let is_probed = |&row: &usize| found[row].intersects && self.error > 0.0;
        for rows in Vec::from_iter((0..found.len()).filter(is_probed)).chunks(MAX_PROBED) {
            let [own, other] = [0, 1].map(|side| self.depths(side, rows, found, poses));
            for ((&row, own), other) in rows.iter().zip(own?).zip(other?) {
                let is_nested = found[row].face < 0 || found[row].other_face < 0;
                let is_deep = |[low, high]: [f64; 2], side: usize| {
                    let holds = !self.surfaces_only
                        && self.meshes[side].prepared(Need::Pieces).pieces().solids > 0;
                    low < -self.error && (holds || high > self.error)
                };
                if is_deep(own, 0) || is_deep(other, 1) {
                    contacts[row] = Contact::Certain;
                } else if !is_nested && self.is_flush(own) && self.is_flush(other) {
                    contacts[row] = Contact::Flush;
                }
            }
        }
        Ok(contacts)
    }

    fn is_flush(&self, [low, high]: [f64; 2]) -> bool {
        low >= -self.blur || high <= self.blur && low < -self.error
    }

    /// For each of the `rows`, the least and the greatest signed distance from the mesh on one
    /// `side` to the other mesh's face at the contact.
    fn depths(
        &self,
        side: usize,
        rows: &[usize],
        found: &[Clearance],
        poses: &[Motion],
    ) -> Result<Vec<[f64; 2]>, Error> {
        let mut probes = Vec::with_capacity(PROBES * rows.len());
        for &row in rows {
            let Clearance { point, face, other_face, .. } = found[row];
            let (face, into, start) = match side {
                0 => (other_face, poses[row], Vec3::from(point)),
                _ => {
                    let back = poses[row].affine_inverse();
                    (face, back, back.apply(point.into()))
                }
            };
            let triangles = &self.meshes[1 - side].surface().triangles;
            let corners = |face: usize| triangles[face].corners.map(|corner| into.apply(corner));
            let [a, b, c] = usize::try_from(face).map_or([start; 3], corners);
            for end in [a, b, c, (a + b + c) / 3.0] {
                probes.extend((0..HALVINGS).map(|at| start + (end - start) * 0.5_f64.powi(at)));
            }
        }
        let depths =
            self.meshes[side].distance(Vec3::as_rows(&probes), DistanceOptions::default())?;
        let range =
            |own: &[f64]| [f64::min, f64::max].map(|pick| own.iter().copied().fold(0.0, pick));
        Ok(depths.chunks(PROBES).map(range).collect())
    }
}
