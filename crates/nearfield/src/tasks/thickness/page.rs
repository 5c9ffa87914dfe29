//! The report of a wall's thickness.

use nearfield_core::geometry::Vec3;

use super::pieces::Piece;
use super::{Thickness, ThicknessMethod, ThicknessOptions};
use crate::report::{Drawing, Figure, HtmlReport, Section, ValueSample, Verdict, Worst};

/// More pieces are smaller than a pixel, and are drawn as points.
const MAX_DRAWN: usize = 1 << 20;

pub fn of(
    done: &Thickness,
    options: &ThicknessOptions,
    pieces: &[Piece],
    values: &[f64],
) -> HtmlReport {
    let is_sphere = options.method == ThicknessMethod::Sphere;
    let subject = format!("The thickness of a mesh's walls, by {}.", options.method);
    let mut report = HtmlReport::new("Wall thickness", subject);
    report.verdict = Verdict::of(done.check, "No minimum was set.");
    report.figures.push(("Thinnest wall".into(), Figure::Length(done.statistics.min())));
    report.definitions = vec![
        "Each face is sampled at its centroid. Large faces are first cut into pieces of like area. The tables and the verdict go by area."
            .into(),
        if is_sphere {
            format!(
                "The thickness is the diameter of the largest ball that touches the sample from inside. \
                 Contacts less than {} degrees from the sample, as seen from the centre, only limit it \
                 to the width of the solid there.",
                options.angle
            )
        } else {
            "The thickness is how far a ray along the inward normal runs until it leaves the solid."
                .into()
        },
        "A wall lies between faces that oppose each other, to within 40 degrees. Beside a draft or a \
         chamfer, the thickness is that of the wall to which the edge belongs."
            .into(),
    ];
    let used = options.require(done.check.and_then(|check| check.required));
    report.list_options(&used, (!is_sphere).then_some("angle"));
    report.set("Device", Some(done.device));

    let mut sample = ValueSample::new(Worst::Lowest);
    let centroids: Vec<Vec3> = pieces.iter().map(Piece::centroid).collect();
    sample.add(Vec3::as_rows(&centroids).into(), values);
    let drawing = match pieces.len() {
        len @ ..=MAX_DRAWN => Drawing::Mesh {
            vertices: pieces.iter().flat_map(|piece| piece.corners.map(Vec3::to_array)).collect(),
            faces: (0..len as u32)
                .map(|piece| [0, 1, 2].map(|corner| 3 * piece + corner))
                .collect(),
            values: values.iter().flat_map(|&value| [value; 3]).collect(),
        },
        _ => Drawing::Points,
    };
    let counts = [("With no thickness", done.beyond), ("On no wall", done.skipped)];
    let section = Section::new("Walls", "Thickness", &done.statistics, sample, drawing);
    report.sections.push(Section { has_rows: false, ..section.leaving_out(done.beyond, &counts) });
    report
}
