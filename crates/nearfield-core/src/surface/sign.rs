//! The sign of a distance, as far as the closest feature can tell it.

use super::{Face, Surface, flag};
use crate::geometry::{Foot, Vec3};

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
    /// For a closed mesh: by pseudonormals where they agree with the winding number, else by that.
    Shortcut,
}

impl Surface {
    /// The unit pseudonormal of one of a face's features, or zero.
    #[inline(always)]
    pub fn pseudonormal(&self, face: &Face, feature: u32) -> Vec3 {
        let (outward, is_unit) = self.outward(face, feature);
        if is_unit { outward } else { outward.unit_or_zero() }
    }

    /// A vector along the pseudonormal, and whether it is that itself.
    #[inline(always)]
    fn outward(&self, face: &Face, feature: u32) -> (Vec3, bool) {
        match face.pseudonormals.get(feature as usize) {
            None | Some(&Face::OWN_NORMAL) => (face.normal(), true),
            Some(&index @ Face::NEIGHBOUR..) => {
                (face.normal() + self.faces[(index - Face::NEIGHBOUR) as usize].normal(), false)
            }
            Some(&index) => (self.pseudonormals[index as usize], true),
        }
    }

    #[inline(always)]
    fn is_behind(&self, face: &Face, feature: u32, point: Vec3) -> bool {
        self.outward(face, feature).0.dot(face.triangle.offset(point, feature)) < 0.0
    }

    /// Whether the distance from `point` to its nearest face is negative. `None` leaves it to the
    /// winding number.
    #[inline(always)]
    pub fn is_negative(&self, by: SignMethod, point: Vec3, face: u32, foot: Foot) -> Option<bool> {
        let face = &self.faces[face as usize];
        match by {
            _ if foot.distance == 0.0 => Some(false),
            SignMethod::Unsigned => Some(false),
            SignMethod::Normal => Some(self.is_behind(face, foot.feature, point)),
            SignMethod::Winding => None,
            // From far enough away all faces tie, and the nearest says nothing.
            SignMethod::Shortcut if foot.distance > self.diagonal => Some(false),
            SignMethod::Shortcut if face.has(flag::DOUBTFUL << foot.feature) => None,
            SignMethod::Shortcut => Some(face.has(if self.is_behind(face, foot.feature, point) {
                flag::BACK_INSIDE
            } else {
                flag::FRONT_INSIDE
            })),
        }
    }
}
