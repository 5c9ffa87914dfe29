//! `nearfield info`.

use std::path::Path;

use nearfield::field::Grid;
use nearfield::{Crs, Error, FileInfo, TextOptions};
use serde_json::json;

use crate::arguments::Shared;
use crate::report::{Report, count, figure};

pub fn run(file: &Path, text: &TextOptions, shared: &Shared) -> Result<Report, Error> {
    if Grid::is_in(file)? {
        return super::sdf::info(file);
    }
    let FileInfo { format, points, skipped, min, max, attributes, crs, mesh, warnings, .. } =
        nearfield::info_with(file, text, shared.index_options())?;
    let kind = if mesh.is_some() { "mesh" } else { "cloud" };
    let json = json!({
        "kind": kind, "format": format, "points": points, "skipped": skipped, "min": min, "max": max,
        "attributes": attributes, "crs": crs.as_ref().map(Crs::text), "warnings": warnings,
    });

    let mut report = Report::new(json, warnings);
    report.line("kind", kind);
    report.line("format", format);
    report.line("points", count(points));
    report.skipped(skipped);
    if points > 0 {
        report.line("min", min.map(|value| format!("{value:?}")).join("  "));
        report.line("max", max.map(|value| format!("{value:?}")).join("  "));
    }
    report.line(
        "attributes",
        if attributes.is_empty() { "none".into() } else { attributes.join(", ") },
    );
    if let Some(crs) = crs {
        report.line("crs", crs);
    }

    let Some(mesh) = mesh else { return Ok(report) };
    report.line("triangles", count(mesh.triangles));
    report.line("area", figure(mesh.area));
    let answer = |is_so: bool| if is_so { "yes" } else { "no" };
    report.line("closed", answer(mesh.closed));
    let inside_out = if mesh.inside_out { ", but inside out" } else { "" };
    report.line("solid", format!("{}{inside_out}", answer(mesh.solid == Some(true))));
    report.line("shells", count(mesh.shells));
    let pieces = [
        ("solids", mesh.solids),
        ("sheets", mesh.sheets),
        ("cracks", mesh.cracks),
        ("holes", mesh.holes),
    ];
    for (name, value) in pieces {
        report.line(name, count(value.unwrap_or_default()));
        report.json[name] = value.into();
    }
    report.line("cuts itself", answer(mesh.self_intersecting == Some(true)));
    report.json["solid"] = mesh.solid.into();
    report.json["self_intersecting"] = mesh.self_intersecting.into();
    report.json["triangles"] = mesh.triangles.into();
    report.json["area"] = mesh.area.into();
    report.json["closed"] = mesh.closed.into();
    report.json["inside_out"] = mesh.inside_out.into();
    report.json["shells"] = mesh.shells.into();
    report.json["distinct_vertices"] = mesh.distinct_vertices.into();

    let edges = [("boundary", mesh.boundary_edges), ("non-manifold", mesh.non_manifold_edges)];
    let faces = [
        ("degenerate", mesh.degenerate_faces),
        ("repeated", mesh.repeated_faces),
        ("turned", mesh.turned_faces),
    ];
    for (label, counts) in [("edges", &edges[..]), ("faces", &faces)] {
        for &(kind, value) in counts {
            report.json[format!("{}_{label}", kind.replace('-', "_"))] = value.into();
        }
        let parts: Vec<_> =
            counts.iter().map(|&(kind, value)| format!("{} {kind}", count(value))).collect();
        report.line(label, parts.join(", "));
    }
    Ok(report)
}
