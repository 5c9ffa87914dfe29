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
pub use normals::{Links, Normals, WEAK};
pub use pieces::{CLOSURE_SAMPLES, Pieces, TRUSTED_SIZES, Undefined, open_shell};
pub use sides::{GRAZING_REACH, PROBE_TOLERANCE, SLIVER, Side, Sides, THIN, UNLIMITED_REACH, flag};

pub use super::contact::CONTACT;

use super::surface::{Need, Surface};
use super::winding::{Goal, SOLIDS, Winding};
use crate::backend::{DeviceResult, is_inside};
use crate::geometry::{Closest, Vec3};
use crate::runtime::memory::prefetch_line;
use crate::runtime::threads::Threads;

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

/// What a user should know of the signs that a method gives on a mesh.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SignFlaws {
    /// Why they are arbitrary, if they are.
    pub undefined: Option<Undefined>,
    /// If any faces were turned, how many, and of how many.
    pub turned: Option<[usize; 2]>,
    /// Whether the solids' faces mostly point inwards.
    pub inside_out: bool,
}

impl Surface {
    /// Works out as much as the method's own signs need.
    pub fn flaws(&self, method: SignMethod, threads: Threads) -> DeviceResult<SignFlaws> {
        let is_auto = method == SignMethod::Auto;
        if is_auto {
            self.prepare(Need::Pieces, threads)?;
        }
        self.prepare(Need::Turned(method), threads)?;
        let turned = self.turned_faces(method);
        Ok(SignFlaws {
            undefined: is_auto.then(|| self.pieces().undefined).flatten(),
            turned: (turned > 0).then_some([turned, self.triangles.len()]),
            inside_out: is_auto && self.pieces().inside_out,
        })
    }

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
        let grazes = (reach < GRAZING_REACH) & (side.solid_reach != UNLIMITED_REACH);
        let is_unreliable =
            side.has(flag::UNRELIABLE << closest.feature) | (reach >= side.solid_reach) | grazes;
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
