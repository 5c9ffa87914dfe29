//! `nearfield info`.

use std::path::PathBuf;

use clap::Args;
use nearfield::field::Grid;
use nearfield::{Crs, FileInfo, MeshDescription, PartDescription, Units};
use serde_json::json;

use crate::Failure;
use crate::arguments::{Model, Shared, Text};
use crate::report::{Report, count, figure, yes_or_no};

/// The most parts that the text lists.
const MAX_LISTED: usize = 40;

/// Describe a cloud, a mesh, a raster or a grid
#[derive(Args)]
pub struct Info {
    /// A cloud, a mesh, a raster or a dense grid, in any format that is read
    file: PathBuf,
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    text: Text,
}

impl Info {
    pub fn run(self, shared: &Shared) -> Result<Report, Failure> {
        let mut report = Report::default();
        let _held = nearfield::hold(&self.file)?;
        if Grid::is_in(&self.file)? {
            describe_grid(&mut report, &Grid::read(&self.file)?);
        } else {
            let (text, model) = (self.text.into(), self.model.into());
            let info =
                nearfield::info_with_options(&self.file, &text, &model, shared.index_options())?;
            describe_geometry(&mut report, info, shared.json);
        }
        Ok(report)
    }
}

fn describe_grid(report: &mut Report, grid: &Grid) {
    let values = grid.values();
    let undefined = values.iter().filter(|value| value.is_nan()).count();
    report.key("kind", "grid");
    report.line("kind", "grid");
    report.layout(grid.layout());
    report.samples(values.len(), undefined, grid.range());
    report.key("warnings", grid.warnings());
}

fn describe_geometry(report: &mut Report, info: FileInfo, as_json: bool) {
    let FileInfo { format, points, skipped, min, max, attributes, crs, mesh, warnings, .. } = info;
    let kind = match (info.cells, &mesh) {
        (Some(_), _) => "raster",
        (None, Some(_)) => "mesh",
        (None, None) => "cloud",
    };
    report.keys(json!({
        "kind": kind, "format": format, "points": points, "skipped": skipped, "min": min,
        "max": max, "attributes": attributes, "crs": crs.as_ref().map(Crs::text),
        "warnings": warnings,
    }));
    report.keys(json!({
        "unit": info.units.map(|units| units.horizontal.to_string()),
        "height_unit": info.units.map(|units| units.vertical.to_string()),
        "scanners": info.scanners,
        "tessellation": info.tessellation,
    }));
    report.line("kind", kind);
    report.line("format", format);
    if let Some(tiles) = info.tiles {
        report.key("tiles", tiles);
        report.line("tiles", count(tiles));
    }
    if let Some((cells @ [columns, rows], size @ [width, height])) = info.cells.zip(info.cell_size)
    {
        report.keys(json!({ "cells": cells, "cell_size": size }));
        let [width, height] = [width, height].map(figure);
        report.line(
            "cells",
            format!("{} by {}, each {width} by {height}", count(columns), count(rows)),
        );
    }
    report.line("points", count(points));
    report.skipped(skipped);
    if points > 0 {
        report.line("min", min.map(|value| format!("{value:?}")).join("  "));
        report.line("max", max.map(|value| format!("{value:?}")).join("  "));
    }
    let attributes = if attributes.is_empty() { "none".into() } else { attributes.join(", ") };
    report.line("attributes", attributes);
    if let Some(crs) = crs.filter(|crs| !crs.is_local()) {
        report.line("crs", crs);
    }
    if let Some(Units { horizontal, vertical }) = info.units {
        let heights = format!(", with heights in {vertical}");
        report.line(
            "unit",
            format!("{horizontal}{}", if vertical == horizontal { "" } else { &heights }),
        );
    }
    match info.scanners[..] {
        [] => {}
        [only] => report.line("scanner", only.map(|value| format!("{value:?}")).join("  ")),
        ref several => report.line("scanners", count(several.len())),
    }
    if let Some(mesh) = mesh {
        report.tessellation(info.tessellation);
        describe_mesh(report, &mesh);
    }
    // A record takes a kilobyte or two, and a model may have millions of parts.
    if as_json {
        record_parts(report, &info.parts);
    }
    list_parts(report, &info.parts);
}

fn record_parts(report: &mut Report, parts: &[PartDescription]) {
    let record = |PartDescription { part, triangles, volume, min, max, .. }: &PartDescription| {
        json!({
            "name": part.name, "type": part.kind, "guid": part.guid, "storey": part.storey,
            "triangles": triangles, "volume": volume, "min": min, "max": max,
        })
    };
    report.key("parts", Vec::from_iter(parts.iter().map(record)));
}

fn list_parts(report: &mut Report, parts: &[PartDescription]) {
    if parts.is_empty() {
        return;
    }
    report.line("parts", count(parts.len()));
    report.text.push('\n');
    for (number, PartDescription { part, triangles, volume, .. }) in
        parts.iter().enumerate().take(MAX_LISTED)
    {
        let labels = [&part.kind, &part.storey, &part.guid].into_iter().flatten();
        let labels = Vec::from_iter(labels.map(String::as_str)).join(", ");
        let labels = if labels.is_empty() { labels } else { format!(" ({labels})") };
        let volume = volume.map_or("open".into(), |volume| format!("volume {}", figure(volume)));
        let text = format!("{}{labels}: {} triangles, {volume}", part.name, count(*triangles));
        report.line(&format!("part {number}"), text);
    }
    report.some("and", parts.len().saturating_sub(MAX_LISTED) as u64, "more, which --json lists");
}

fn describe_mesh(report: &mut Report, mesh: &MeshDescription) {
    report.line("triangles", count(mesh.triangles));
    report.line("area", figure(mesh.area));
    report.line("closed", yes_or_no(mesh.closed));
    let inside_out = if mesh.inside_out { ", but inside out" } else { "" };
    report.line("solid", format!("{}{inside_out}", yes_or_no(mesh.solid == Some(true))));
    report.line("shells", count(mesh.shells));
    let pieces = [
        ("solids", mesh.solids),
        ("sheets", mesh.sheets),
        ("cracks", mesh.cracks),
        ("holes", mesh.holes),
    ];
    for (name, value) in pieces {
        report.line(name, count(value.unwrap_or_default()));
        report.key(name, value);
    }
    report.line("cuts itself", yes_or_no(mesh.self_intersecting == Some(true)));
    report.keys(json!({
        "solid": mesh.solid, "self_intersecting": mesh.self_intersecting, "area": mesh.area,
        "triangles": mesh.triangles, "closed": mesh.closed, "inside_out": mesh.inside_out,
        "shells": mesh.shells, "distinct_vertices": mesh.distinct_vertices,
    }));

    let edges = [("boundary", mesh.boundary_edges), ("non-manifold", mesh.non_manifold_edges)];
    let faces = [
        ("degenerate", mesh.degenerate_faces),
        ("repeated", mesh.repeated_faces),
        ("turned", mesh.turned_faces),
    ];
    for (label, counts) in [("edges", &edges[..]), ("faces", &faces)] {
        for &(kind, value) in counts {
            report.key(&format!("{}_{label}", kind.replace('-', "_")), value);
        }
        let parts: Vec<_> =
            counts.iter().map(|&(kind, value)| format!("{} {kind}", count(value))).collect();
        report.line(label, parts.join(", "));
    }
}
