//! Warns of attributes that a job carries over although they no longer hold.

use std::path::Path;

use nearfield_io::Attribute;

use super::source::Edits;

fn is_distance(attribute: &Attribute) -> bool {
    let key = attribute.key();
    key.starts_with("c2") && key.ends_with("distances")
}

/// `fields` are computed anew, and replace their namesakes.
pub fn warning(
    path: &Path,
    attributes: &[Attribute],
    fields: &[Attribute],
    edits: Edits,
) -> Option<String> {
    let (is_scaled, is_turned) = (edits.scale.is_some(), edits.transform.is_some());
    let was_measured = attributes.iter().any(is_distance);
    let is_measured = fields.iter().any(is_distance);
    let has_new_normal =
        Attribute::find_normal(attributes).or(Attribute::find_normal(fields)).is_some();
    let is_stale = |attribute: &&Attribute| {
        let key = attribute.key();
        match key.as_str() {
            _ if fields.iter().any(|field| field.key() == key) => false,
            "closestx" | "closesty" | "closestz" | "offsetx" | "offsety" | "offsetz" => {
                was_measured && (is_scaled || is_turned || is_measured)
            }
            "face" | "nearestindex" => was_measured && is_measured,
            // The direction of a LAS waveform.
            "xt" | "yt" | "zt" => is_scaled || is_turned,
            _ if attribute.normal_axis().is_some() => is_turned && !has_new_normal,
            _ => is_distance(attribute) && is_scaled,
        }
    };
    let names: Vec<_> =
        attributes.iter().filter(is_stale).map(|a| format!("{:?}", a.name)).collect();
    (!names.is_empty()).then(|| {
        format!(
            "{}: the old values of {} are kept, and may no longer hold",
            path.display(),
            names.join(", ")
        )
    })
}
