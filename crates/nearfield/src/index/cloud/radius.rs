//! One radius for all queries, or one for each.

use nearfield_core::cloud;

use super::check_radius;
use crate::base::{Error, ensure};

/// How far queries look: an `f64` for all, or a borrowed list with one for each. It is inclusive.
///
/// ```
/// let cloud = nearfield::CloudIndex::new(&[[0.0], [1.0], [3.0]])?;
/// assert_eq!(cloud.count_within(&[[0.0], [0.0]], &[1.0, 3.0])?, [2, 3]);
/// # Ok::<(), nearfield::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Radius<'a>(cloud::Radius<'a>);

impl<'a> Radius<'a> {
    /// For so many queries.
    pub(super) fn check(self, rows: usize) -> Result<cloud::Radius<'a>, Error> {
        match self.0 {
            cloud::Radius::Same(radius) => _ = check_radius(radius)?,
            cloud::Radius::Each(radii) => {
                let len = radii.len();
                ensure!(
                    len == rows,
                    "radius must be one number, or one for each of the {rows} queries, not {len}"
                );
                if let Some(row) = radii.iter().position(|radius| radius.is_nan() || *radius < 0.0)
                {
                    let cause =
                        format!("radius must be zero or more, not {} for query {row}", radii[row]);
                    return Err(Error::Argument(cause));
                }
            }
        }
        Ok(self.0)
    }
}

impl From<f64> for Radius<'_> {
    fn from(radius: f64) -> Self {
        Self(cloud::Radius::Same(radius))
    }
}

impl<'a> From<&'a [f64]> for Radius<'a> {
    fn from(radii: &'a [f64]) -> Self {
        Self(cloud::Radius::Each(radii))
    }
}

impl<'a> From<&'a Vec<f64>> for Radius<'a> {
    fn from(radii: &'a Vec<f64>) -> Self {
        radii.as_slice().into()
    }
}

impl<'a, const N: usize> From<&'a [f64; N]> for Radius<'a> {
    fn from(radii: &'a [f64; N]) -> Self {
        radii.as_slice().into()
    }
}
