//! Describes the sign rule that applies to a mesh, and warns of its flaws.

use nearfield_core::mesh::sign::{SignFlaws, SignMethod, Undefined};
use nearfield_core::mesh::surface::Need;

use super::{MeshIndex, or_shortage};
use crate::device::Device;
use crate::index::Sign;

impl Sign {
    pub(crate) fn method(self) -> SignMethod {
        match self {
            Self::Auto => SignMethod::Auto,
            Self::Normal => SignMethod::Normal,
            Self::Winding => SignMethod::Winding,
            Self::None => SignMethod::Unsigned,
        }
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The flaws in words.
pub fn sign_warnings(flaws: SignFlaws) -> Vec<String> {
    if let Some(undefined) = flaws.undefined {
        let cause = match undefined {
            Undefined::OneSided => "has only one side, as a Moebius strip does",
            Undefined::Loose => "is a heap of loose faces that enclose nothing",
            Undefined::DoubleSided => "is a sheet that is stored facing both ways",
        };
        return vec![format!(
            "the mesh {cause}, so its signs are repeatable but mean nothing; `--sign none` \
             (sign=\"none\") leaves them out"
        )];
    }
    let mut warnings = Vec::new();
    if let Some([turned, faces]) = flaws.turned {
        warnings.push(format!(
            "faces that disagree with the rest of their shell were turned for the sign: \
             {turned} of {faces}"
        ));
    }
    if flaws.inside_out {
        warnings.push(
            "the mesh is inside out; distances are negative inside it all the same, and the \
             sign rule `normal` follows its faces instead"
                .into(),
        );
    }
    warnings
}

impl MeshIndex {
    /// The rule whose answers `sign` gives on this mesh. It is [`Sign::Auto`] only if no other gives
    /// just the same signs.
    pub fn sign_rule(&self, sign: Sign) -> Sign {
        if sign != Sign::Auto {
            return sign;
        }
        match self.prepared(Need::Pieces).pieces().plainest() {
            SignMethod::Normal => Sign::Normal,
            SignMethod::Winding => Sign::Winding,
            _ => Sign::Auto,
        }
    }

    /// How `sign` decides on this mesh, in one line for people.
    pub fn sign_summary(&self, sign: Sign) -> String {
        let surface = match sign {
            Sign::None => return "unsigned".into(),
            Sign::Normal => return "negative behind the closest faces".into(),
            Sign::Winding => return "negative where the winding number says inside".into(),
            Sign::Auto => self.prepared(Need::Cracks),
        };
        let pieces = surface.pieces();
        let listed = |counts: [(usize, &str, &str); 2], joint: &str| {
            let some = counts.into_iter().filter(|(count, ..)| *count > 0);
            let words =
                some.map(|(count, before, noun)| format!("{before}{}", counted(count, noun)));
            words.collect::<Vec<_>>().join(joint)
        };
        let places = [(pieces.solids, "inside ", "solid"), (pieces.sheets, "behind ", "sheet")];
        let flaws =
            listed([(pieces.cracks(surface), "", "crack"), (pieces.holes, "", "hole")], " and ");
        let across = if flaws.is_empty() { flaws } else { format!(", across {flaws}") };
        format!("negative {}{across}", listed(places, " or "))
    }

    /// What a user should know of the signs that `sign` gives on this mesh.
    pub fn warnings(&self, sign: Sign) -> Vec<String> {
        let method = sign.method();
        // A GPU that has answered knows them too, and the host may not have the mesh.
        let on_gpu = self.placed.on_any_gpu().filter(|_| self.device() == Device::Cuda);
        let flaws = on_gpu.and_then(|mesh| mesh.arrays().ok()?.flaws(method).ok());
        sign_warnings(
            flaws.unwrap_or_else(|| {
                or_shortage(self.surface().flaws(method, self.options().pool()))
            }),
        )
    }

    /// As [`MeshIndex::warnings`], with those that apply only to a field.
    #[doc(hidden)]
    pub fn field_warnings(&self, sign: Sign) -> Vec<String> {
        let mut warnings = self.warnings(sign);
        let pieces = (sign == Sign::Auto).then(|| self.prepared(Need::Pieces).pieces());
        if pieces.is_some_and(|pieces| pieces.sheets > 0 && pieces.undefined.is_none()) {
            let open = "the mesh is open, with a sheet that has no inside, so the sign also changes \
                        beyond its border; the sign rule `none` leaves it unsigned";
            warnings.push(open.into());
        }
        warnings
    }
}
