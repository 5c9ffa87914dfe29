//! Whose neighbours are wanted.

use nearfield_core::cloud;

use crate::base::Points;

/// The points whose neighbours are wanted. Whatever converts into [`Points`] converts into this.
#[derive(Clone, Copy, Debug)]
pub struct Queries<'a>(pub(super) cloud::Queries<'a>);

impl Queries<'static> {
    /// Each point of the cloud, in its order. This is faster than passing the points again.
    pub const OWN: Self = Self(cloud::Queries::Own { exclude_self: false });

    /// As [`Queries::OWN`], but row `i` leaves out point `i`. Other points at its place stay.
    pub const OWN_EXCLUDING_SELF: Self = Self(cloud::Queries::Own { exclude_self: true });
}

impl<'a, T: Into<Points<'a>>> From<T> for Queries<'a> {
    fn from(points: T) -> Self {
        Self(cloud::Queries::Given(points.into()))
    }
}
