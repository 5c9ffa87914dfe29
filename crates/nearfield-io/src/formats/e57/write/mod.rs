//! Writes a cloud in two passes: the first measures each scan, and the second packs it.

mod partition;
mod plan;

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;

use super::field::{COLOURS, Encoding, Field, LABELS, SCANNER, SCANNER_AXES};
use super::packets::Packer;
use super::pages::{PageWriter, physical};
use super::project::Project;
use super::scan::Pose;
use super::xml::{Element, can_hold};
use crate::{Crs, Losses, Result, Schema, Stored, Unit, Units, room};
use partition::ScanPartition;
use plan::Plan;

pub(crate) fn write(file: &mut File, stored: &mut Stored, losses: &mut Losses) -> Result<()> {
    let schema = stored.schema;
    let (partition, scan_stats) = ScanPartition::choose(schema, stored)?;
    partition.note_losses(&scan_stats, losses);
    let names = schema.attributes.iter().map(|attribute| attribute.name.as_str());
    let crs = schema.metadata.crs.iter().map(|crs| crs.text());
    if !names.chain(crs).flat_map(str::chars).all(can_hold) {
        losses.add("the control characters in names");
    }
    if let Some(units) = other_units(schema) {
        losses.add(format!("the unit {units} for other programs, which take all E57 for metres"));
    }
    let plans = scan_stats.into_iter().map(|stats| Plan::new(schema, &partition, stats, losses));
    let plans = plans.collect::<Result<Vec<_>>>()?;

    let mut pages = PageWriter::new(file);
    let start = |plan: &Plan, pages: &mut PageWriter| {
        let encodings: Vec<_> = plan.fields.iter().map(|(field, _)| field.encoding).collect();
        Packer::start(pages, &encodings, plan.stats.records)
    };
    let mut packers = vec![start(&plans[0], &mut pages)?];
    let is_whole = partition.for_each_run(stored, |run| {
        if run.scan != plans[packers.len() - 1].stats.scan {
            packers
                .push(start(plans.get(packers.len()).ok_or_else(partition::changed)?, &mut pages)?);
        }
        let current = packers.len() - 1;
        if run.scan != plans[current].stats.scan {
            return Err(partition::changed());
        }
        let codes = run.rows.len() * plans[current].fields.len();
        room::admit(codes * size_of::<u64>(), "the buffers for writing E57")?;
        packers[current].write(&mut pages, &plans[current].encode(run))
    })?;
    let is_short = packers.iter().any(|packer| packer.records_left > 0);
    if !is_whole || is_short || packers.len() != plans.len() {
        return Err(partition::changed());
    }

    let ends = packers.iter().skip(1).map(|packer| packer.offset).chain([pages.position]);
    let headers =
        packers.iter().zip(ends).map(|(packer, end)| (packer.offset, packer.header(end))).collect();
    let scans = plans.iter().zip(packers.iter().map(|packer| packer.offset));
    let xml = document(schema, partition.project, scans, &pages.guid());
    pages.finish(&xml, headers)
}

/// The units of the coordinates, unless they are the standard's metres.
fn other_units(schema: &Schema) -> Option<Units> {
    schema.metadata.units().filter(|&units| units != Unit::METRE.into())
}

const STANDARD: &str = "http://www.astm.org/COMMIT/E57/2010-e57-v1.0";
const EXTENSIONS: [(&str, &str); 2] = [
    ("xmlns:nearfield", "urn:nearfield:e57:1"),
    ("xmlns:nor", "http://www.libe57.org/E57_NOR_surface_normals.txt"),
];

/// The XML of an output. Each scan comes with the logical offset of its section.
fn document<'a>(
    schema: &Schema,
    project: Option<&Arc<Project>>,
    scans: impl Iterator<Item = (&'a Plan<'a>, u64)>,
    guid: &str,
) -> String {
    let crs = schema.metadata.crs.clone().or_else(|| other_units(schema).map(Crs::local));
    let mut children = vec![
        Element::string("formatName", "ASTM E57 3D Imaging Data File"),
        Element::string("guid", guid),
        Element::new("versionMajor", "Integer").holding(1),
        Element::new("versionMinor", "Integer").holding(0),
        Element::string("e57LibraryVersion", concat!("nearfield ", env!("CARGO_PKG_VERSION"))),
        Element::string("coordinateMetadata", crs.as_ref().map_or("", Crs::text)),
    ];
    children.extend(project.iter().flat_map(|project| project.details.clone()));
    let full = schema.colours.map(|colours| f64::from(colours.full));
    let scans = scans.zip(1_u32..).map(|((plan, offset), number)| {
        let start = u32::from_str_radix(&guid[1..9], 16).unwrap_or_default().wrapping_add(number);
        scan(plan, offset, full, &format!("{{{start:08x}{}", &guid[9..]))
    });
    children.push(Element::vector("data3D", scans.collect()));
    children.push(Element::vector("images2D", Vec::new()));

    let mut namespaces = BTreeMap::new();
    namespaces.extend(EXTENSIONS.map(|(name, address)| (name.into(), address.into())));
    namespaces.extend(project.iter().flat_map(|project| project.namespaces.clone()));
    let mut root = Element::structure("e57Root", children).with("xmlns", STANDARD);
    root.attributes.extend(namespaces);
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{root}")
}

fn scan(plan: &Plan, offset: u64, full: Option<f64>, guid: &str) -> Element {
    let details = plan.source.map(|scan| scan.details.children.clone());
    let mut scan = Element::structure("vectorChild", details.unwrap_or_default());
    if scan.child("guid").is_none() {
        scan.children.insert(0, Element::string("guid", guid));
    }
    if plan.copied.is_none() {
        scan.children.retain(|child| !["pose", "sphericalBounds"].contains(&child.tag.as_str()));
    }
    let posed = plan.copied.filter(|scan| scan.pose != Pose::default()).map(|s| s.pose.origin());
    if let Some(position) = plan.scanner.filter(|&position| Some(position) != posed) {
        let part = |(tag, value)| Element::new(tag, "Float").holding(value);
        let parts = SCANNER_AXES.into_iter().zip(position).map(part).collect();
        scan.children.push(Element::structure(SCANNER, parts));
    }
    scan.take("cartesianBounds");
    let axes = ["x", "y", "z"].into_iter().zip(plan.stats.axes);
    let bounds = axes.filter_map(|(axis, span)| Some(limits(axis, Encoding::Double, span.ends()?)));
    let bounds: Vec<_> = bounds.flatten().collect();
    if !bounds.is_empty() {
        scan.children.push(Element::structure("cartesianBounds", bounds));
    }
    let indices = [("row", "rowIndex"), ("column", "columnIndex"), ("return", "returnIndex")];
    set_limits(&mut scan, "indexBounds", plan, &indices, None);
    set_limits(&mut scan, "intensityLimits", plan, &[("intensity", "intensity")], None);
    if plan.copied.is_none() && plan.source.is_some_and(|scan| scan.full.map(f64::from) != full) {
        scan.take("colorLimits");
    }
    let full = plan.copied.map_or(full, |scan| scan.full.map(f64::from).or(full));
    set_limits(&mut scan, "colorLimits", plan, &COLOURS.map(|tag| (tag, tag)), full);

    let fields = || plan.fields.iter().map(|(field, _)| field);
    let labels: Vec<_> = fields().filter_map(Field::label).collect();
    if !labels.is_empty() {
        scan.children.push(Element::vector(LABELS, labels));
    }
    let prototype = fields().map(|field| field.encoding.declare(&field.tag)).collect();
    let mut points = Element::new("points", "CompressedVector")
        .with("fileOffset", physical(offset))
        .with("recordCount", plan.stats.records);
    points.children =
        vec![Element::structure("prototype", prototype), Element::vector("codecs", Vec::new())];
    scan.children.push(points);
    scan
}

/// The input's limits describe the sensor, so they stay while they enclose the values.
///
/// Each part is the stem of a pair of limits and the tag of its field.
fn set_limits(
    scan: &mut Element,
    tag: &str,
    plan: &Plan,
    parts: &[(&str, &str)],
    full: Option<f64>,
) {
    let found: Vec<_> =
        parts.iter().filter_map(|&(stem, tag)| Some((stem, plan.find(tag)?))).collect();
    let encloses = |given: &Element| {
        let limit = |stem, end| given.child(&format!("{stem}{end}"))?.number().ok();
        found.iter().all(|(stem, (_, [min, max]))| {
            limit(stem, "Minimum").is_some_and(|limit| limit <= *min)
                && limit(stem, "Maximum").is_some_and(|limit| limit >= *max)
        })
    };
    if scan.child(tag).is_some_and(encloses) {
        return;
    }
    scan.take(tag);
    if !found.is_empty() {
        let pairs = found.into_iter().flat_map(|(stem, (field, [min, max]))| {
            let ends = full.map_or([min, max], |full| [min.min(0.0), max.max(full)]);
            limits(stem, field.encoding, ends)
        });
        scan.children.push(Element::structure(tag, pairs.collect()));
    }
}

fn limits(stem: &str, encoding: Encoding, [min, max]: [f64; 2]) -> [Element; 2] {
    [("Minimum", min), ("Maximum", max)].map(|(end, value)| {
        let tag = format!("{stem}{end}");
        match encoding {
            Encoding::Integer { .. } => Element::new(&tag, "Integer").holding(value as i64),
            _ => Element::new(&tag, "Float").holding(value),
        }
    })
}
