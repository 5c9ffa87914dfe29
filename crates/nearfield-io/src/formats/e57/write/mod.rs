//! Writes a cloud in two passes: the first measures each scan, and the second packs it.

mod describe;
mod partition;
mod plan;

use std::fs::File;

use super::packets::Packer;
use super::pages::PageWriter;
use super::xml::can_hold;
use crate::error::Result;
use crate::writer::{Losses, Stored};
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
    let xml = describe::document(schema, partition.project, scans, &pages.guid());
    pages.finish(&xml, headers)
}
