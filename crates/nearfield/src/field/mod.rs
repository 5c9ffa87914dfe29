//! Fields: functions of position, with their grids, surfaces and pictures.
//!
//! A [`Field`] is one function. A [`Sampler`] runs it on every core or on the GPU, at points, on a
//! [`Grid`], or wherever its surface may lie, and
//! [`Layer::field`](crate::picture::Layer::field) draws it.
//!
//! ```
//! use nearfield::field::{Region, Resolution, Sampler, SurfaceOptions};
//!
//! let ball = Sampler::new(|[x, y, z]: [f64; 3]| x * x + y * y + z * z - 1.0)?;
//! assert_eq!(ball.values(&[[2.0, 0.0, 0.0]])?, [3.0]);
//! let layout = Resolution::Longest(64).over(Region { min: [-2.0; 3], max: [2.0; 3] })?;
//! let mesh = ball.surface(layout, SurfaceOptions::default())?;
//! assert_eq!(2 * mesh.vertices.len(), mesh.faces.len() + 4);
//! # Ok::<(), nearfield::Error>(())
//! ```

mod band;
mod builtin;
#[cfg(feature = "cuda")]
mod cuda;
mod extent;
mod grid;
mod sampler;
mod source;
mod surface;
mod training;
mod walls;
pub(crate) mod warnings;

pub(crate) use crate::base::range_of;
pub use band::Band;
pub use builtin::{CloudDistance, Expression, IntegralMls, MeshDistance, WindingNumber};
#[cfg(feature = "cuda")]
pub use cuda::CudaField;
use extent::layout_over;
pub use extent::region_around;
pub use grid::{Grid, Resolution};
pub(crate) use grid::{check_region, corners_of, lattice_of, samples_of};
use nearfield_core::field::grid::{Block, Lattice};
use nearfield_core::field::{Descriptor, Interval};
pub use nearfield_core::field::{Field, Region};
pub use nearfield_io::GridLayout;
pub use sampler::Sampler;
pub(crate) use source::OpenedSource;
pub use source::{Definition, FieldKind, Source};
pub(crate) use surface::Level;
pub use surface::{SurfaceOptions, marching_cubes};
pub use training::{SampleOptions, Samples};

/// Implements [`Field`] and `Debug` for a wrapper, by forwarding to its member `inner`.
macro_rules! delegate {
    ($($type:ident),+) => {$(
        impl $crate::field::Field for $type {
            fn evaluate(&self, points: &[[f64; 3]], values: &mut [f64]) {
                self.inner.evaluate(points, values);
            }

            fn bound(&self, region: $crate::field::Region) -> Option<std::ops::RangeInclusive<f64>> {
                self.inner.bound(region)
            }

            fn extent(&self) -> Option<$crate::field::Region> {
                self.inner.extent()
            }

            fn level(&self) -> f64 {
                self.inner.level()
            }

            fn rises_inwards(&self) -> bool {
                self.inner.rises_inwards()
            }

            fn bounds(
                &self,
                regions: &[$crate::field::Region],
                ranges: &mut [$crate::field::Interval],
            ) -> Result<(), nearfield_core::backend::DeviceError> {
                self.inner.bounds(regions, ranges)
            }

            fn descriptor(&self) -> $crate::field::Descriptor<'_> {
                self.inner.descriptor()
            }
        }

        impl std::fmt::Debug for $type {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let extent = $crate::field::Field::extent(self);
                formatter.debug_struct(stringify!($type)).field("extent", &extent).finish_non_exhaustive()
            }
        }
    )+};
}
use delegate;
