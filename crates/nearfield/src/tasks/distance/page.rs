//! The report of a deviation.

use super::{DeviationOptions, DistanceReport};
use crate::index::Sign;
use crate::report::{Drawing, HtmlReport, Section, ValueSample, Verdict};
use crate::statistics::numbers::count;

pub fn of(done: &DistanceReport, options: &DeviationOptions, sample: ValueSample) -> HtmlReport {
    let (target, meaning) = match (&done.mesh, options.plane) {
        (Some(_), _) if options.vertical => {
            ("a mesh", "the mesh straight below or above it".into())
        }
        (None, _) if options.vertical => {
            ("a raster", "the raster straight below or above it".into())
        }
        (Some(_), _) => ("a mesh", "its closest point on the mesh".into()),
        (None, None) => ("a cloud", "the nearest point of the reference".into()),
        (None, Some(k)) => {
            ("a cloud", format!("a plane through the {k} nearest points of the reference"))
        }
    };
    let mut report =
        HtmlReport::new("Distance", format!("The distance of each point from {target}."));
    report.verdict = Verdict::of(done.check, "No tolerance was set.");
    report.definitions.push(format!("A point's distance is that from {meaning}."));

    report.definitions.extend((done.faces > 0).then(|| {
        "The points are the vertices of a mesh. The lowest and the highest distance and the verdict \
         cover its faces too."
            .into()
    }));

    let is_signed = done.sign != Sign::None;
    let side = if options.flip { "negative" } else { "positive" };
    report.definitions.extend(match done.sign {
        Sign::Auto if options.vertical => Some(format!("It is {side} above the reference.")),
        Sign::Winding => Some(format!("It is {side} outside the mesh.")),
        Sign::Auto => Some(format!("It is {side} outside the solids, and in front of the sheets.")),
        _ => is_signed.then(|| format!("It is {side} on the side to which the faces point.")),
    });
    report.definitions.extend((done.wrong_side > 0).then(|| {
        format!(
            "{} points are close only to the far side of a thin wall. They count as above or below, \
             by their own side, though the pictures show their nearest distance.",
            count(done.wrong_side)
        )
    }));
    report.list_options(&options.sign(done.sign).flip(options.flip && is_signed), None);
    report.set("Device", Some(done.device));

    let counts = [
        ("Beyond the cut-off", done.beyond),
        ("Over a hole or off the edge", done.outside),
        (
            if options.vertical {
                "Excluded, as over a hole or off the edge"
            } else {
                "Closest to a free edge"
            },
            done.boundary,
        ),
        ("Withheld or not finite", done.skipped),
    ];
    let quantity = match (is_signed, options.vertical) {
        (true, true) => "Height above the reference",
        (true, false) => "Signed distance",
        (false, _) => "Distance",
    };
    let section = Section::new("Deviation", quantity, &done.statistics, sample, Drawing::Points);
    report.sections.push(section.leaving_out(done.beyond + done.outside, &counts));
    report
}
