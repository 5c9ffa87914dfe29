//! The sign of a distance, by pseudonormals and generalized winding numbers.
//!
//! By default a point is negative if it is inside a solid, or else if its closest face is a sheet's
//! and it is behind that. [`Pieces`] says which faces are which, and [`Sides`] where the closest
//! feature's pseudonormal settles it. Any other point needs a winding number.
//!
//! A solid encloses a volume, though it may have holes and cracks. A sheet is an open surface with
//! a front and a back. A room is a shell with openings that faces inwards, and counts as a sheet.

mod fronts;
mod normals;
mod pieces;
mod reach;
mod sides;

pub use fronts::{Fronts, PieceKind};
pub(crate) use normals::Star;
pub use normals::{Links, Normals};
pub use pieces::{Pieces, Undefined};
pub use sides::{Side, Sides, flag};

use super::surface::Surface;
use super::winding::{Goal, SOLIDS, Winding};
use crate::backend::is_inside;
use crate::geometry::{Closest, Vec3};
use crate::runtime::memory::prefetch_line;

/// The winding number of a room's faces at which its inside begins.
pub const ROOM_LEVEL: f64 = -0.5;

/// How a distance gets its sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum SignMethod {
    /// It gets none.
    Unsigned,
    /// By the pseudonormal of the closest feature.
    Normal,
    /// By the winding number.
    Winding,
    /// By the kind of each piece.
    Auto,
}

/// All that a method reads, for one mesh.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Signer<'a> {
    Unsigned,
    Normal(&'a Normals),
    /// By the number of the group [`SOLIDS`].
    Winding(&'a Winding),
    Sides(&'a Normals, &'a Sides, &'a Winding),
}

impl Surface {
    /// What signs distances by a method.
    #[inline(always)]
    pub fn signer(&self, method: SignMethod) -> Signer<'_> {
        match method {
            SignMethod::Unsigned => Signer::Unsigned,
            SignMethod::Normal => Signer::Normal(self.normals()),
            SignMethod::Winding => Signer::Winding(self.winding()),
            SignMethod::Auto if self.pieces().is_flat => Signer::Normal(self.normals()),
            SignMethod::Auto => {
                let winding = self.pieces().winding(self);
                let with_sides = |sides| Signer::Sides(self.normals(), sides, winding);
                self.sides().map_or(Signer::Winding(winding), with_sides)
            }
        }
    }
}

impl Signer<'_> {
    /// Prefetches what a face's sign will read.
    #[inline(always)]
    pub fn prefetch(self, face: u32) {
        if let Self::Normal(normals) | Self::Sides(normals, ..) = self {
            prefetch_line(normals.links.as_ptr().wrapping_add(face as usize));
        }
        if let Self::Sides(_, sides, _) = self {
            prefetch_line(sides.faces.as_ptr().wrapping_add(face as usize));
        }
    }

    /// Whether the distance from `point` to its nearest face is negative. `number` gives a group's
    /// winding number there.
    #[inline(always)]
    pub fn is_negative(
        self,
        surface: &Surface,
        point: Vec3,
        (face, closest): (u32, Closest),
        number: impl Fn(&Winding, u32, Goal) -> f64,
    ) -> bool {
        let (normals, sides, winding) = match self {
            _ if closest.distance == 0.0 => return false,
            Self::Unsigned => return false,
            Self::Normal(normals) => {
                return normals.is_behind(&surface.triangles, face, closest.feature, point);
            }
            Self::Winding(winding) => return is_inside(number(winding, SOLIDS, Goal::Inside)),
            Self::Sides(normals, sides, winding) => (normals, sides, winding),
        };
        let is_behind = normals.is_behind(&surface.triangles, face, closest.feature, point);
        let (side, reach) =
            (sides.faces[face as usize], Side::reach(closest.distance * surface.space.scale));
        let is_unreliable =
            side.has(flag::UNRELIABLE << closest.feature) | (reach >= side.solid_reach);
        let is_ragged = side.has(flag::RAGGED << closest.feature) | (reach >= side.sheet_reach);
        if !(is_unreliable | is_ragged) {
            return side.has(flag::FRONT_INSIDE << u32::from(is_behind));
        }
        let is_in_solid = match is_unreliable {
            true => is_inside(number(winding, SOLIDS, Goal::Inside)),
            false => side.has(flag::FRONT_INSIDE),
        };
        if is_in_solid || !side.has(flag::SHEET) {
            return is_in_solid;
        }
        if !is_ragged {
            return is_behind;
        }
        let (group, level) = (winding.weights[face as usize].group, side.level());
        let angle = number(winding, group, Goal::Level(level));
        if angle == level { is_behind } else { angle > level }
    }
}
