//! Files that other programs wrote, against what established readers find in them.

use std::path::{Path, PathBuf};

use nearfield_io::{Kind, kind_of, read_mesh};
use serde_json::{Map, Value};

use crate::parts::extents;
use crate::scratch::{Cloud, area_vectors};

#[test]
#[ignore = "needs NEARFIELD_FORMATS, a folder of sample files with an expected.json"]
fn they_match_established_readers() {
    check_folder("NEARFIELD_FORMATS", check);
}

#[test]
#[ignore = "needs NEARFIELD_CAD, a folder of STEP, IFC and 3MF files with an expected.json"]
fn models_match_established_readers() {
    check_folder("NEARFIELD_CAD", check_model);
}

fn check_folder(variable: &str, check: fn(&Path, &Value)) {
    let folder = std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set"));
    let folder = PathBuf::from(folder);
    let files: Map<_, _> =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    assert!(!files.is_empty(), "expected.json lists no file");
    for (name, expected) in &files {
        check(&folder.join(name), expected);
    }
}

/// Every part has its box. Solids have their volumes to 0.5%, and nine in ten elements to 1%.
fn check_model(path: &Path, expected: &Value) {
    let name = path.display();
    let mesh = read_mesh(path).unwrap();
    let (listed, volume_error, share) = match expected.get("elements") {
        Some(elements) => (elements, 0.01, 0.9),
        None => (&expected["solids"], 0.005, 1.0),
    };
    let listed = listed.as_array().unwrap();
    let mut left: Vec<_> = mesh.parts.list.iter().zip(extents(&mesh)).collect();
    assert_eq!(left.len(), listed.len(), "{name}");
    let mut volumes_agree = Vec::new();
    for wanted in listed {
        let corners = wanted.get("mesh_box").unwrap_or(&wanted["box"]);
        let corners = serde_json::from_value(corners.clone()).unwrap();
        let candidates =
            (0..left.len()).filter(|&at| left[at].0.guid.as_deref() == wanted["guid"].as_str());
        let nearest = candidates
            .min_by(|&a, &b| left[a].1.misses(corners).total_cmp(&left[b].1.misses(corners)));
        let (part, extent) =
            left.swap_remove(nearest.unwrap_or_else(|| panic!("{name} lacks {wanted}")));
        let context = format!("{name}: {part:?} with {extent:?} is not {wanted}");
        // Both readers cut corners off curved faces.
        let slack = mesh.tessellation.unwrap_or(0.0) + 1e-3 * extent.diagonal();
        assert!(extent.misses(corners) <= slack, "{context}");
        assert_eq!(part.kind.as_deref(), wanted["type"].as_str(), "{context}");
        let unnumbered = part.name.rsplit_once(':').map_or(&*part.name, |(name, _)| name);
        // OpenCASCADE calls a solid without a name SOLID, below its product.
        let mut labels = wanted["path"].as_array().into_iter().flatten().chain([&wanted["name"]]);
        assert!(
            wanted["name"].as_str().is_none_or(str::is_empty)
                || labels.any(|label| *label == *part.name || *label == *unnumbered),
            "{context}"
        );
        volumes_agree.extend(
            wanted["volume"].as_f64().map(|it| (extent.volume / it - 1.0).abs() <= volume_error),
        );
    }
    let right = volumes_agree.iter().filter(|&&agrees| agrees).count();
    assert!(right as f64 >= share * volumes_agree.len() as f64, "{name}: {volumes_agree:?}");
}

fn check(path: &Path, expected: &Value) {
    let name = path.display();
    let mut points = Cloud::read(path).unwrap().chunk.points;
    if kind_of(path).unwrap() == Kind::Mesh {
        let mesh = read_mesh(path).unwrap();
        assert_eq!(expected["triangles"], mesh.faces.len(), "{name}");
        assert!(mesh.vertices == points, "{name}: the mesh and the cloud differ");
        let area: f64 = area_vectors(&mesh).map(|[x, y, z]| x.hypot(y).hypot(z)).sum();
        let error = (area / expected["area"].as_f64().unwrap() - 1.0).abs();
        assert!(error <= expected["area_rel_tol"].as_f64().unwrap_or(1e-9), "{name}: area {area}");
    } else {
        let stored = expected.get("records_in_file").unwrap_or(&expected["points"]);
        assert_eq!(*stored, points.len(), "{name}");
        points.retain(|point| point.iter().all(|value| value.is_finite()));
        assert_eq!(expected["points"], points.len(), "{name}");
    }
    // Poses and node transforms may be multiplied out in another order.
    let size = points.as_flattened().iter().fold(0.0, |size, value| value.abs().max(size));
    for axis in 0..3 {
        let values = || points.iter().map(|point| point[axis]);
        let min = values().fold(f64::INFINITY, f64::min);
        for (key, found) in [("min", min), ("max", values().fold(min, f64::max))] {
            let wanted = expected[key][axis].as_f64().unwrap();
            assert!((found - wanted).abs() <= 1e-14 * size, "{name}: {found} is not {wanted}");
        }
    }
}
