//! Scalar fields, and the grids and marching cubes that sample them through the [`Field`] trait.

mod distance;
pub mod expression;
pub mod grid;
mod interval;
pub mod marching_cubes;
pub mod mls;
pub mod point_mls;
mod stored;

use std::any::Any;
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::backend::DeviceError;
use crate::geometry::{Bounds, Vec3};
pub use distance::{CloudField, DistanceField, WindingField};
pub use interval::Interval;
pub use stored::StoredField;

/// A box with its faces along the axes.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Region {
    /// The lowest corner.
    pub min: [f64; 3],
    /// The highest corner.
    pub max: [f64; 3],
}

impl Region {
    /// The middle.
    pub fn center(&self) -> [f64; 3] {
        Bounds::from(*self).centre().to_array()
    }

    /// A distance from [`Region::center`] that no point of the box exceeds, rounding included.
    pub fn radius(&self) -> f64 {
        let centre = self.center();
        let reach = [0, 1, 2].map(|i| (centre[i] - self.min[i]).max(self.max[i] - centre[i]));
        Vec3::from(reach).length() * (1.0 + 8.0 * f64::EPSILON)
    }

    /// The box with `margin` added on every side.
    #[must_use]
    pub fn padded(&self, margin: f64) -> Self {
        Self { min: self.min.map(|low| low - margin), max: self.max.map(|high| high + margin) }
    }
}

impl From<Bounds> for Region {
    fn from(Bounds { min, max }: Bounds) -> Self {
        Self { min: min.to_array(), max: max.to_array() }
    }
}

#[doc(hidden)]
impl From<Region> for Bounds {
    fn from(Region { min, max }: Region) -> Self {
        Self { min: min.into(), max: max.into() }
    }
}

/// A function of position. Any `Fn([f64; 3]) -> f64` is one.
///
/// A field holds no parallel code: it is called from many threads at once, each with a small block
/// of points that lie close together. The value at a point must not depend on the rest of its block.
pub trait Field: Send + Sync {
    /// Writes the value at each point. Both slices have the same length. NaN means no value.
    fn evaluate(&self, points: &[[f64; 3]], values: &mut [f64]);

    /// A range that holds every value within `region`, or `None` if none is known or a value may be
    /// NaN. Surfaces, bands and pictures skip the regions that this rules out.
    fn bound(&self, _region: Region) -> Option<RangeInclusive<f64>> {
        None
    }

    /// The box around what the field describes, if it has one.
    fn extent(&self) -> Option<Region> {
        None
    }

    /// The level whose surface is meant when none is named.
    fn level(&self) -> f64 {
        0.0
    }

    /// Whether the higher values lie inside the surface, as those of a winding number do.
    fn rises_inwards(&self) -> bool {
        false
    }

    /// As `bound`, for many regions that lie close together.
    #[doc(hidden)]
    fn bounds(&self, regions: &[Region], ranges: &mut [Interval]) -> Result<(), DeviceError> {
        for (region, range) in regions.iter().zip(ranges) {
            *range = self.bound(*region).into();
        }
        Ok(())
    }

    /// What a device needs to compute the field itself.
    #[doc(hidden)]
    fn descriptor(&self) -> Descriptor<'_> {
        Descriptor::Host
    }
}

impl<F: Fn([f64; 3]) -> f64 + Send + Sync> Field for F {
    fn evaluate(&self, points: &[[f64; 3]], values: &mut [f64]) {
        points.iter().zip(values).for_each(|(point, value)| *value = self(*point));
    }
}

/// `bound`, for a field that has its own `bounds`.
pub fn bound_by_batch(field: &impl Field, region: Region) -> Option<RangeInclusive<f64>> {
    let mut range = [Interval::UNKNOWN];
    field.bounds(&[region], &mut range).ok()?;
    range[0].into()
}

/// Calls `work` to write the values of each run of finite points. The other points get NaN.
fn where_finite(points: &[[f64; 3]], mut values: &mut [f64], work: impl Fn(&[Vec3], &mut [f64])) {
    let points: &[Vec3] = bytemuck::cast_slice(points);
    for run in points.chunk_by(|a, b| a.is_finite() == b.is_finite()) {
        let (written, rest) = values.split_at_mut(run.len());
        if run[0].is_finite() {
            work(run, written);
        } else {
            written.fill(f64::NAN);
        }
        values = rest;
    }
}

/// The value at the middle of each region.
fn at_centres(field: &impl Field, regions: &[Region]) -> Vec<f64> {
    let centres: Vec<_> = regions.iter().map(Region::center).collect();
    let mut values = vec![0.0; regions.len()];
    field.evaluate(&centres, &mut values);
    values
}

/// What a field is made of.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Descriptor<'a> {
    /// A user's code, which only the CPU can run.
    Host,
    /// A user's code, which only a device can run. That device knows the type.
    Device(&'a dyn Any),
    Distance(&'a DistanceField),
    Winding(&'a WindingField),
    Mls(&'a mls::MlsField),
    Cloud(&'a CloudField),
    Stored(&'a StoredField),
    Expression(&'a expression::Program, &'a [Arc<dyn Field>]),
}

impl Descriptor<'_> {
    /// Whether this or any of its leaves passes a test.
    pub fn any(self, test: &impl Fn(Descriptor<'_>) -> bool) -> bool {
        match self {
            Self::Expression(_, leaves) => leaves.iter().any(|leaf| leaf.descriptor().any(test)),
            _ => test(self),
        }
    }

    /// The rough cost of a value, where a distance to a mesh costs 1.
    pub fn cost(self) -> f64 {
        match self {
            Self::Host | Self::Device(_) | Self::Distance(_) | Self::Cloud(_) => 1.0,
            Self::Winding(field) => {
                0.5 + field.surface.exact_winding().loops.steps.len() as f64 / 10.0
            }
            Self::Mls(field) => field.cost(),
            Self::Stored(_) => 0.05,
            Self::Expression(program, leaves) => {
                let own = program.steps.len() as f64 / 500.0;
                leaves.iter().map(|leaf| leaf.descriptor().cost()).sum::<f64>() + own
            }
        }
    }
}
