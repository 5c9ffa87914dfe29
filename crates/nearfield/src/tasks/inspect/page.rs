//! The report of an inspection.

use super::section::Cut;
use super::{InspectOptions, Inspection, PartSummary, Subject, Verdict};
use crate::base::Vec3;
use crate::files::Stretch;
use crate::report::{
    self, Drawing, Figure, Flag, Grade, HtmlReport, Painted, PartRow, Section, ValueSample, Worst,
};
use crate::statistics::numbers::{count, rounded, share};

/// What the page shows besides the result.
pub struct Findings<'a> {
    /// That of the model's file.
    pub name: &'a str,
    pub worst: f64,
    pub painted: Painted,
    pub cuts: Vec<Cut>,
}

pub fn of(
    done: &Inspection,
    options: &InspectOptions,
    Findings { name, worst, painted, cuts }: Findings<'_>,
    stretch: Stretch,
) -> HtmlReport {
    let title = options.title.clone().unwrap_or_else(|| format!("Inspection of {name}"));
    let noun = if done.subject == Subject::Building { "building" } else { "part" };
    let mut report =
        HtmlReport::new(&title, format!("How far the scanned {noun} is from its model."));
    let grade = match done.verdict {
        Verdict::Passed => Grade::Passed,
        Verdict::Failed => Grade::Failed,
        Verdict::Incomplete => Grade::Incomplete,
    };
    let reason = done.reason();
    let text = format!("{}{}.", reason[..1].to_uppercase(), &reason[1..]);
    report.verdict = report::Verdict { grade, text };
    report.figures = vec![
        ("Tolerance".into(), Figure::Limits(done.tolerance)),
        ("Worst deviation".into(), Figure::Rough(worst)),
        ("Defects".into(), Figure::Text(count(done.defects.len() as u64))),
        ("Coverage".into(), Figure::Text(format!("{}%", done.coverage_percent()))),
        ("Scanner's noise".into(), Figure::Rough(done.noise)),
    ];
    if let missing @ 1.. = done.count_parts("missing") {
        report.figures.insert(3, ("Missing parts".into(), Figure::Text(count(missing as u64))));
    }
    report.facts = vec![("Alignment".into(), alignment(done))];
    report.definitions = [
        "A point's deviation is its distance from the model on the side of the wall that was \
         scanned. Positive is excess material.",
        "The pictures show the deviation with the scanner's noise averaged out. A defect is a \
         connected region in which that exceeds the tolerance. The histogram and the tables are of \
         single points, which noise alone may put beyond a limit.",
        "Coverage is the share of the model's outer area that was seen. Nothing is known of the \
         rest, which is grey.",
    ]
    .map(String::from)
    .into();
    let has_parts = done.parts.len() > 1;
    if has_parts {
        report.definitions.push(
            "A part is missing if a scanner saw through its place, and unseen if none could see it \
             or their positions are not known. An offset is given where a part is displaced as a whole."
                .into(),
        );
    }
    report.set("Subject", Some(done.subject));
    report.set(
        "Required coverage",
        Some(format!("{}%", rounded(100.0 * done.required_coverage, 14))),
    );
    report.set("Device", Some(done.device));

    let flag = |defect: &super::Defect| Flag {
        at: Vec3::from(stretch.apply(defect.place)),
        value: defect.worst,
        area: defect.area,
        part: has_parts.then(|| defect.part.clone()),
    };
    let profiles = cuts.iter().map(|cut| cut.profile(&painted)).collect();
    let sample = ValueSample::new(Worst::Outside(done.tolerance));
    let section =
        Section::new("Deviation", "Deviation", &done.statistics, sample, Drawing::Painted(painted));
    let counts = [("Not of the model", done.ignored), ("Withheld or not finite", done.skipped)];
    let defects = Some(done.defects.iter().map(flag).collect());
    report.sections.push(Section {
        defects,
        parts: done.parts.iter().filter(|_| has_parts).map(row).collect(),
        profiles,
        has_rows: false,
        ..section.leaving_out(0, &counts)
    });
    report
}

fn row(part: &PartSummary) -> PartRow {
    let labels = [&part.kind, &part.storey, &part.guid].into_iter().flatten().cloned();
    PartRow {
        name: part.name.clone(),
        details: labels.collect::<Vec<_>>().join(" · "),
        status: part.status,
        points: part.points,
        coverage: part.coverage,
        lengths: [part.median, part.worst, part.displacement().unwrap_or(f64::NAN)],
    }
}

fn alignment(done: &Inspection) -> Vec<(String, Figure)> {
    let text = |name: &str, text: String| (name.to_owned(), Figure::Text(text));
    let mut rows = match &done.alignment {
        None => vec![text("Method", "None: the scan was measured where it lay".into())],
        Some(found) => {
            let free: Vec<String> = found.free.iter().map(ToString::to_string).collect();
            let on_model = share(found.inliers, found.count);
            vec![
                text("Method", "Best fit, which defects and other things do not pull".into()),
                ("RMS of the fit".into(), Figure::Rough(found.rms)),
                text(
                    "Points that fit",
                    format!("{on_model} of a sample of {}", count(found.count)),
                ),
                text(
                    "Left open by the shape",
                    if free.is_empty() { "Nothing".into() } else { free.join(", ") },
                ),
            ]
        }
    };
    rows.extend(
        (done.scale != 1.0).then(|| text("Scale of the scan", (done.scale as f32).to_string())),
    );
    let matrix = done.transform.rows().map(|row| {
        let [a, b, c, shift] = row;
        format!("{a:.10} {b:.10} {c:.10} {}", rounded(shift, 12))
    });
    rows.push(("From scan to model".into(), Figure::Code(matrix[..3].join("\n"))));
    rows
}
