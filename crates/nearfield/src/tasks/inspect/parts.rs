//! The findings part by part, and their table.

use std::path::Path;

use nearfield_io::{Part, WholeFile, csv_cell};

use super::assembly::Assembly;
use super::coverage::Coverage;
use super::defects::Regions;
use super::offsets::MAX_VACANT_COVER;
use super::reading::Reading;
use crate::base::{Error, Vec3, median};
use crate::statistics::Statistics;
use crate::statistics::numbers::exact;
use crate::tasks::declared::{Output, results};

/// A part is unseen with fewer points than the first. Under `MIN_COVERAGE` it needs the second, as
/// its edges alone may be seen beside its neighbours.
const MIN_POINTS: [usize; 2] = [10, 2000];
const MIN_COVERAGE: f64 = 0.05;

results! {
    /// A part of the model, and how it was found.
    pub struct PartSummary {
        /// A model that names no parts is one, which is called as its file is.
        pub name: String,
        /// The type of an IFC element. In JSON it is `type`.
        pub kind: Option<String> => |kind| Output::Inline(vec![("type", Output::optional(kind))]),
        /// The GUID of an IFC element.
        pub guid: Option<String> => Output::optional,
        /// The storey of an IFC element.
        pub storey: Option<String> => Output::optional,
        /// `within`, `out` if it has a defect, `missing` if a scanner saw through its place, or `unseen`.
        pub status: &'static str,
        /// The points that were measured against it.
        pub points: u64,
        /// The share of its outer area that was seen.
        pub coverage: f64,
        /// The median of its points' deviations. For a displaced part, of those on the side that has most.
        pub median: f64,
        /// Its greatest deviation, with the noise averaged out.
        pub worst: f64,
        /// From its place in the model to where it was found, if it is displaced as a whole.
        pub offset: Option<[f64; 3]> => Output::optional,
    }
}

impl PartSummary {
    /// One of which nothing is known.
    pub(super) fn unseen(part: &Part) -> Self {
        let Part { name, kind, guid, storey, .. } = part.clone();
        let (median, worst) = (f64::NAN, f64::NAN);
        Self {
            name,
            kind,
            guid,
            storey,
            status: "unseen",
            points: 0,
            coverage: 0.0,
            median,
            worst,
            offset: None,
        }
    }

    /// The length of its offset.
    pub fn displacement(&self) -> Option<f64> {
        self.offset.map(|offset| Vec3::from(offset).length())
    }
}

/// Of a model that is one `part`.
pub fn only(
    part: &Part,
    statistics: &Statistics,
    regions: &Regions,
    coverage: &Coverage,
) -> PartSummary {
    PartSummary {
        status: match coverage.share {
            _ if !regions.is_empty() => "out",
            0.0 => "unseen",
            _ => "within",
        },
        points: statistics.count(),
        coverage: coverage.share,
        median: statistics.percentile(50.0),
        worst: regions.worst(),
        ..PartSummary::unseen(part)
    }
}

/// Of a model that has parts.
pub fn summaries(
    (parts, assembly): (&[Part], &Assembly),
    reading: &Reading,
    regions: &Regions,
    coverage: &Coverage,
) -> Vec<PartSummary> {
    let mut values = vec![Vec::new(); parts.len()];
    for (&part, &value) in reading.parts.iter().zip(&reading.distance) {
        values.get_mut(part as usize).into_iter().for_each(|own| own.push(value));
    }
    let findings = values.into_iter().zip(regions.by_part(reading.skin.as_ref(), parts.len()));
    let summary = |(part, (mut values, (worst, has_defect))): (usize, (Vec<f64>, (f64, bool)))| {
        let (unseen, offset) = (PartSummary::unseen(&parts[part]), assembly.offsets[part]);
        let (points, coverage) = (values.len(), coverage.parts[part]);
        let is_seen = coverage > 0.0
            && (!assembly.is_vacant[part] || coverage >= MAX_VACANT_COVER)
            && points >= MIN_POINTS[usize::from(coverage < MIN_COVERAGE)];
        let status = match offset {
            _ if assembly.is_missing[part] => return PartSummary { status: "missing", ..unseen },
            None if !has_defect && !is_seen => {
                return PartSummary { points: points as u64, coverage, ..unseen };
            }
            None if !has_defect => "within",
            _ => "out",
        };
        // Its front and its back deviate in opposite senses, and have no common middle.
        if let Some(least) = offset.map(|offset| 0.5 * offset.length()) {
            let count = |sense: f64| values.iter().filter(|&&own| sense * own > least).count();
            let sense = if count(1.0) >= count(-1.0) { 1.0 } else { -1.0 };
            values.retain(|&own| sense * own > least);
        }
        let median = median(values.into_iter()).unwrap_or(f64::NAN);
        let offset = offset.map(|offset| offset.to_array());
        PartSummary { status, points: points as u64, coverage, median, worst, offset, ..unseen }
    };
    findings.enumerate().map(summary).collect()
}

/// Starts the file of a table.
pub fn create_table(path: &Path, overwrite: bool) -> Result<WholeFile, Error> {
    if !path.extension().is_some_and(|own| own.eq_ignore_ascii_case("csv")) {
        return Err(Error::input(path, "a table is written as CSV, so its name must end in .csv"));
    }
    Ok(WholeFile::create(path, overwrite)?)
}

/// A row for each part. What was not measured is an empty cell.
pub fn table(parts: &[PartSummary]) -> String {
    let mut text = String::from(
        "name,type,guid,storey,status,points,coverage,median,worst,offset,offset_x,offset_y,offset_z\n",
    );
    for part in parts {
        let labels =
            [Some(&part.name), part.kind.as_ref(), part.guid.as_ref(), part.storey.as_ref()];
        let labels = labels.map(|label| csv_cell(label.map_or("", String::as_str)));
        let [x, y, z] = part.offset.unwrap_or([f64::NAN; 3]);
        let numbers = [
            part.coverage,
            part.median,
            part.worst,
            part.displacement().unwrap_or(f64::NAN),
            x,
            y,
            z,
        ];
        let numbers =
            numbers.map(|value| if value.is_nan() { String::new() } else { exact(value) });
        let cells =
            [&labels[..], &[part.status.into(), part.points.to_string()], &numbers].concat();
        text += &(cells.join(",") + "\n");
    }
    text
}
