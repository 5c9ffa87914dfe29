//! The fields that run on every device.

use std::sync::Arc;

use nearfield_core::cpu::SimdLevel;
use nearfield_core::field::expression::{ExpressionField, is_reserved};
use nearfield_core::field::mls::MlsField;
use nearfield_core::field::{CloudField, Descriptor, DistanceField, WindingField};
use nearfield_core::mesh::surface::Need;

use super::{Field, delegate};
use crate::base::{Error, ensure};
use crate::index::{CloudIndex, MeshIndex, Sign};

delegate!(MeshDistance, WindingNumber, IntegralMls, CloudDistance, Expression);

/// The signed distance field (SDF) of a mesh: the same bits as [`MeshIndex::distance`].
pub struct MeshDistance {
    inner: DistanceField,
}

impl MeshDistance {
    /// Shares the index's BVH.
    pub fn new(mesh: &MeshIndex, sign: Sign) -> Result<Self, Error> {
        let surface = mesh.surface().clone();
        let sign = sign.method();
        for need in [Need::Bvh, Need::Signs(sign)] {
            surface.prepare(need, mesh.options().pool())?;
        }
        Ok(Self { inner: DistanceField { surface, sign, simd: SimdLevel::chosen()? } })
    }
}

/// The same bits as [`MeshIndex::winding_number`]. Its surface, at 0.5, closes a mesh's holes.
pub struct WindingNumber {
    inner: WindingField,
}

impl WindingNumber {
    /// Shares the index's BVH.
    pub fn new(mesh: &MeshIndex) -> Result<Self, Error> {
        for need in [Need::Bvh, Need::ExactWinding, Need::Winding] {
            mesh.surface().prepare(need, mesh.options().pool())?;
        }
        let surface = mesh.surface().clone();
        Ok(Self { inner: WindingField { surface, simd: SimdLevel::chosen()? } })
    }
}

/// Integral moving least squares (MLS): the mean distance to the planes of a mesh's faces, each
/// weighted by the integral of the inverse cube of the distance over it. It is smooth, and zero on
/// the mesh.
pub struct IntegralMls {
    inner: MlsField,
}

impl IntegralMls {
    /// `sign` multiplies the mean, and [`Sign::None`] leaves it as published. With no `tolerance`,
    /// every face is summed. With one, from 1e-9 to 0.5, a BVH keeps the relative error within it.
    pub fn new(mesh: &MeshIndex, sign: Sign, tolerance: Option<f64>) -> Result<Self, Error> {
        let tolerance = tolerance.map_or(Ok(0.0), Self::check_tolerance)?;
        let distance = MeshDistance::new(mesh, sign)?.inner;
        let inner = mesh.options().pool().run(|| MlsField::new(distance, tolerance))?;
        Ok(Self { inner: inner.ok_or(Error::Argument("no face of the mesh has an area".into()))? })
    }

    pub(super) fn check_tolerance(tolerance: f64) -> Result<f64, Error> {
        let fits = (1e-9..=0.5).contains(&tolerance);
        ensure!(fits, "tolerance must be from 1e-9 to 0.5, not {tolerance}");
        Ok(tolerance)
    }
}

/// The distance to the nearest point of a cloud. It has a surface at any positive level.
pub struct CloudDistance {
    inner: CloudField,
}

impl CloudDistance {
    /// Shares the index's BVH if that is on the CPU.
    pub fn new(cloud: &CloudIndex) -> Result<Self, Error> {
        cloud.check_open("a field")?;
        let inner = CloudField::new(cloud.backend().host_bvh()?);
        Ok(Self { inner: inner.ok_or(Error::Argument("the cloud has no finite point".into()))? })
    }
}

/// A formula in x, y, z and other fields. `docs/fields.md` lists its functions.
///
/// ```
/// use nearfield::field::{Expression, Sampler};
///
/// let ball = Sampler::new(Expression::new("length(x, y, z) - 1")?)?;
/// assert_eq!(ball.values(&[[3.0, 4.0, 0.0]])?, [4.0]);
/// # Ok::<(), nearfield::Error>(())
/// ```
pub struct Expression {
    inner: ExpressionField,
}

impl Expression {
    /// A faulty text is an error that gives the column and the cause.
    pub fn new(text: &str) -> Result<Self, Error> {
        Self::with_leaves(text, [])
    }

    /// As [`Expression::new`], where each of the `leaves` stands by its name.
    pub fn with_leaves<'a>(
        text: &str,
        leaves: impl IntoIterator<Item = (&'a str, Arc<dyn Field>)>,
    ) -> Result<Self, Error> {
        let leaves: Vec<_> = leaves.into_iter().collect();
        for (place, &(name, _)) in leaves.iter().enumerate() {
            let is_word = name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
                && name.starts_with(|first: char| first.is_alphabetic() || first == '_');
            let cause = match name {
                _ if !is_word => "a name is a letter or _, and then letters, digits or _",
                _ if is_reserved(name) => "a coordinate, a constant or a function has that name",
                _ if leaves[..place].iter().any(|earlier| earlier.0 == name) => {
                    "another has that name"
                }
                _ => continue,
            };
            return Err(Error::Argument(format!("a leaf cannot be named {name:?}: {cause}")));
        }
        let inner = ExpressionField::new(text, &leaves, SimdLevel::chosen()?);
        let inner = inner.map_err(|fault| Error::Argument(fault.to_string()))?;
        ensure!(
            parts(inner.descriptor()) <= MAX_PARTS,
            "an expression is made of at most {MAX_PARTS} fields, with those of its leaves"
        );
        Ok(Self { inner })
    }
}

/// Bounds the work and the depth of expressions that are leaves of each other.
const MAX_PARTS: usize = 1024;

fn parts(descriptor: Descriptor<'_>) -> usize {
    let Descriptor::Expression(_, leaves) = descriptor else { return 1 };
    1 + leaves.iter().map(|leaf| parts(leaf.descriptor())).sum::<usize>()
}
